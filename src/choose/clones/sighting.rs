//! What this machine has seen of the original's Lease, in this run and in earlier ones.

use super::Suspicion;
use crate::{
    choose::fingerprint::{self, Likeness},
    model::{facts::Need, original::LeaseSeen},
};

impl<'a> Suspicion<'a, '_> {
    /// What tells this machine from the next one that the disk may be copied to.
    fn own_mark(&self) -> Result<String, Need> {
        let instance = self.lookup().known_server().map(|server| server.id);
        let fingerprint = fingerprint::of_machine(self.facts, self.cloud)?.value().cloned();
        Ok(if self.marks == Likeness::Different { fingerprint } else { instance }
            .unwrap_or_default())
    }

    pub(super) fn earlier_sighting(&self) -> Result<Option<&'a LeaseSeen>, Need> {
        let mark = self.own_mark()?;
        Ok(self.facts.saved.sighting.value().filter(|sighting| sighting.seen_from == mark))
    }

    /// The earlier sighting with this run's added. Kubelet does not run here, so whoever renews the
    /// Lease is another.
    pub(super) fn sighting(&self) -> Result<Option<LeaseSeen>, Need> {
        let earlier = self.earlier_sighting()?;
        let renewals = self.facts.original.value().map_or(&[][..], |original| &original.renewals);
        let Some(last) = renewals.last() else { return Ok(earlier.cloned()) };
        let has_moved_on =
            earlier.is_some_and(|it| it.is_original_alive || it.last_renewal != *last);
        let is_original_alive = has_moved_on || renewals.len() > 1;
        Ok(Some(LeaseSeen {
            seen_from: self.own_mark()?,
            last_renewal: last.clone(),
            is_original_alive,
        }))
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{original::LeaseSeen, paths},
        testing::table::run_changed,
    };

    /// Whether the original is now known to be alive, after this earlier sighting.
    fn is_alive(seen_from: &str, was_alive: bool, renewals: &str) -> bool {
        let earlier = LeaseSeen {
            seen_from: seen_from.into(),
            last_renewal: "1".into(),
            is_original_alive: was_alive,
        };
        let case = format!("protected cloned node original={renewals} | pre-start");
        let outcome = run_changed(&case, |world| {
            world.write(paths::SIGHTING, &serde_json::to_string(&earlier).unwrap());
        });
        outcome.decision.sighting.unwrap().is_original_alive
    }

    #[test]
    fn a_lease_that_has_moved_on_since_an_earlier_run_shows_a_live_original() {
        assert!(is_alive("machine-2", false, "2") && !is_alive("machine-2", false, "1"));
    }

    #[test]
    fn an_original_that_was_seen_alive_stays_so() {
        assert!(is_alive("machine-2", true, "1") && is_alive("machine-2", true, ""));
    }

    #[test]
    fn what_another_machine_has_seen_counts_for_nothing() {
        assert!(!is_alive("machine-3", true, "2"));
    }
}
