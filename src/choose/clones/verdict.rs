//! What a disk on another machine is: the table under "Clones" in the manual's rules.

use super::{Suspicion, inherited_names};
use crate::{
    choose::{
        alone::{is_in_tree, name_left_alone},
        fingerprint::Likeness,
        sources,
        state::Membership,
    },
    model::{
        fact::Fact,
        facts::{Facts, Need, asked},
        instance::Detail,
        is_same_uuid,
        name::NodeName,
        node::Node,
        source::Field,
        step::Step,
        values::{OnClone, ProviderIdOption},
    },
};

const ORIGINAL_IS_ALIVE: &str = "the original has been seen to renew its Lease";
const NODE_STILL_REPORTS: &str = "the cluster still counts the Node's last machine as alive; if it \
                                  is gone, a retry succeeds within a minute";

/// Each text says how we know.
pub enum Verdict {
    NewMachine,
    /// The operator has said with `apply --name` that the node moves here.
    Moved,
    Clone(String),
    NotYetKnown(String),
    Restore(String),
    /// A restore whose kubelet is already the Node.
    Restored,
}

impl<'a> Suspicion<'a, '_> {
    pub(super) fn verdict(&self) -> Step<Verdict> {
        match self.first_row_that_fits()? {
            Verdict::Restore(_) if self.on_clone() == OnClone::Refuse && self.has_changed()? => {
                Ok(Verdict::Clone("--on-clone is refuse".into()))
            }
            verdict => Ok(verdict),
        }
    }

    fn first_row_that_fits(&self) -> Step<Verdict> {
        let Some(name) = self.originals_name()? else { return Ok(Verdict::NewMachine) };
        // A name in kubelet's unit came along with the image, so only `apply` can say that a move
        // is meant.
        if !self.occasion.is_start
            && self.options.all.name.as_ref().is_some_and(|given| name.is(given))
        {
            return Ok(Verdict::Moved);
        }
        if !self.would_be_called(name)? && self.has_new_hostname()? {
            let joins_as_itself =
                self.installer().reissues_certificates() && self.on_clone() == OnClone::Auto;
            return Ok(if joins_as_itself {
                Verdict::NewMachine
            } else {
                Verdict::Clone("its hostname has changed too".into())
            });
        }
        if self.on_clone() == OnClone::Warn {
            return Ok(Verdict::Restore("--on-clone warn lets it start".into()));
        }
        if self.earlier_sighting()?.is_some_and(|sighting| sighting.is_original_alive) {
            return Ok(Verdict::Clone(ORIGINAL_IS_ALIVE.into()));
        }
        self.by_the_cluster(name)
    }

    fn by_the_cluster(&self, name: &NodeName) -> Step<Verdict> {
        asked(&self.facts.machine_uuid, Need::MachineUuid)?;
        let answer = asked(&self.facts.original, Need::Original(name.to_string()))?;
        let node = answer.value().and_then(|original| original.node.as_ref());
        let is_original_alive = self.sighting()?.is_some_and(|it| it.is_original_alive);
        Ok(match (node, answer) {
            (Some(node), _) if self.is_reported_by(node) => Verdict::Restored,
            _ if is_original_alive => Verdict::Clone(ORIGINAL_IS_ALIVE.into()),
            (Some(node), _) if node.is_reporting() => {
                Verdict::NotYetKnown(NODE_STILL_REPORTS.into())
            }
            (Some(_), _) => Verdict::Restore("its Node is silent".into()),
            (None, Fact::Failed(fault)) if self.is_harmless(name)? => {
                Verdict::Restore(format!("the cluster cannot be asked ({fault})"))
            }
            (None, Fact::Failed(fault)) => Verdict::Clone(format!(
                "the cluster cannot be asked whether the original is alive: {fault}"
            )),
            (None, _) => Verdict::Restore("its Node is gone".into()),
        })
    }

    /// `--on-clone refuse` lets a restore start only if it has kept its hostname, and no provider
    /// ID ties the Node to the old instance.
    fn has_changed(&self) -> Step<bool> {
        let is_declined = self.record.provider_id_option.known() == Some(&ProviderIdOption::None);
        let uses_id = self.record.provider_id.is_some()
            || self.has_controller()
            || !(self.cloud.is_optional() || is_declined);
        Ok(self.options.all.sets_hostname()
            || self.has_new_hostname()?
            || (self.is_on_cloud() && uses_id))
    }

    /// The original's name, if this machine has credentials to act under it. A token is good for
    /// any name, so with one the machine is new if its own hostname or its own instance gives it a
    /// name.
    fn originals_name(&self) -> Step<Option<&'a NodeName>> {
        let record = self.record;
        let is_named_by_machine =
            record.source_uses(|field| !field.is_hostname() && !matches!(field, Field::Tag(_)));
        let installers_name =
            self.facts.kubelet.installer_name.as_ref().and_then(|set| set.value.as_ref());
        Ok(match self.as_own.membership {
            Membership::Certified(name, _) => {
                inherited_names(self.facts, record).contains(name).then_some(name)
            }
            Membership::Joined if self.facts.kubelet.joined && installers_name.is_some() => {
                installers_name.filter(|name| record.name.is(name)).map(|_| &record.name)
            }
            Membership::Joined
                if self.facts.kubelet.joined
                    && (!is_named_by_machine || self.on_clone() == OnClone::Warn) =>
            {
                (!self.has_new_hostname()?).then_some(&record.name)
            }
            _ => None,
        })
    }

    /// Whether kubelet would take this name without us.
    fn would_be_called(&self, name: &NodeName) -> Step<bool> {
        if self.is_named_by_hostname() {
            sources::os_hostname(self.facts)?;
        }
        Ok(is_in_tree(self.facts)
            || name_left_alone(self.facts).is_none_or(|alone| name.is(&alone)))
    }

    fn is_named_by_hostname(&self) -> bool {
        let kubelet = &self.facts.kubelet;
        kubelet.installer_name.is_none()
            && (kubelet.flags.hostname_override.is_none() || kubelet.override_is_computed)
    }

    fn has_new_hostname(&self) -> Step<bool> {
        Ok(self.record.hostname.as_deref() != Some(sources::os_hostname(self.facts)?))
    }

    /// Whether a start does no more harm than it would without us, even if the original is alive. A
    /// hostname that we have set ourselves shows nothing.
    fn is_harmless(&self, name: &NodeName) -> Step<bool> {
        if !self.is_on_cloud() {
            return Ok(true);
        }
        let is_our_doing = self.options.all.sets_hostname() && self.is_named_by_hostname();
        Ok(self.would_be_called(name)?
            && !is_our_doing
            && (!self.has_controller() || self.has_same_provider_id()?))
    }

    /// As on GCE and Azure, where a VM that is made again under its name has the ID of the old one.
    pub(super) fn has_same_provider_id(&self) -> Result<bool, Need> {
        let Some(old) = self.record.cloud_provider_id.as_ref().filter(|_| self.is_on_cloud())
        else {
            return Ok(false);
        };
        let new = self
            .lookup()
            .try_server(&[Detail::ProviderId])?
            .ok()
            .and_then(|server| server.provider_id);
        Ok(new.is_some_and(|new| self.cloud.is_same_instance(old.as_str(), &new)))
    }

    /// By the very UUID that has changed or, on no cloud, by the boot ID. A machine ID came along
    /// with the disk.
    fn is_reported_by(&self, node: &Node) -> bool {
        let Facts { machine_uuid, fingerprint, boot_id, .. } = self.facts;
        let new_uuid = machine_uuid
            .value()
            .filter(|uuid| self.marks == Likeness::Different && Some(*uuid) == fingerprint.value());
        match new_uuid.zip(node.firmware_uuid()) {
            Some((ours, theirs)) => is_same_uuid(ours, theirs),
            None => {
                !self.is_on_cloud()
                    && node.boot_id.is_some()
                    && node.boot_id.as_ref() == boot_id.value()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        model::code::Code,
        testing::table::{each, run},
    };

    /// The code of what a copy's start says.
    fn verdict(case: &str) -> &'static str {
        let case = if case.contains('|') { case.into() } else { format!("{case} | pre-start") };
        let codes = [Code::Clone, Code::CloneCredentials, Code::BoardReplaced, Code::NodeMoved];
        let found =
            run(&case).decision.all_findings().find(|finding| codes.contains(&finding.code));
        found.map_or("none", |finding| finding.code.as_str())
    }

    const NEW: &str = "clone";
    const REFUSED: &str = "clone-credentials";
    const RESTORE: &str = "board-replaced";

    #[test]
    fn without_the_originals_credentials_it_is_a_new_machine() {
        each(
            verdict,
            &[
                ("applied cloned", NEW),
                ("protected cloned no-kubeconfig", NEW),
                ("protected cloned certificate=own", NEW),
            ],
        );
    }

    #[test]
    fn a_new_hostname_is_refused_unless_the_copy_can_join_as_itself() {
        each(
            verdict,
            &[
                ("protected cloned hostname=new", REFUSED),
                ("k3s protected cloned hostname=new", NEW),
                ("k3s --on-clone=refuse protected cloned hostname=new", REFUSED),
                ("kubeconfig applied cloned hostname=new", NEW),
                // The hostname has no part in these names.
                ("flag=a protected cloned hostname=new", RESTORE),
                ("kubespray=a kubeconfig applied cloned hostname=new", RESTORE),
            ],
        );
    }

    #[test]
    fn a_token_is_the_originals_only_if_the_copy_would_take_the_same_name() {
        each(
            verdict,
            &[
                ("kubeconfig applied cloned", RESTORE),
                ("kubespray=a kubeconfig applied cloned kubespray=b", NEW),
                ("hetzner kubeconfig applied cloned", NEW),
                ("hetzner kubeconfig --on-clone=warn applied cloned", RESTORE),
                ("aws tag=a kubeconfig --from=tag:A applied cloned", REFUSED),
            ],
        );
    }

    #[test]
    fn only_apply_can_say_that_the_node_moves_here() {
        each(
            verdict,
            &[
                ("protected cloned hostname=new | apply --name=host", "node-moved"),
                ("protected cloned hostname=new | pre-start --name=host", REFUSED),
            ],
        );
    }

    #[test]
    fn the_cluster_tells_a_clone_from_a_restore() {
        each(
            verdict,
            &[
                ("protected cloned node original=1,2", REFUSED),
                ("protected cloned node node.ready=Unknown original=1,2", REFUSED),
                ("protected cloned node original=1", REFUSED),
                ("protected cloned node node.ready=Unknown original=1", RESTORE),
                ("protected cloned no-node original", RESTORE),
                ("--on-clone=warn protected cloned node original=1,2", RESTORE),
            ],
        );
    }

    #[test]
    fn a_node_that_reports_this_machines_new_uuid_or_boot_is_restored() {
        let reporting = |machine: &str| verdict(&format!("{machine} original=1,2"));
        each(
            reporting,
            &[
                ("protected cloned uuid=machine-2 node node.uuid=machine-2", RESTORE),
                ("protected cloned uuid=machine-2 node node.uuid=machine-1", REFUSED),
                ("protected cloned uuid=shared node node.uuid=shared", REFUSED),
                ("protected cloned boot=b node node.boot=b", RESTORE),
                ("protected cloned boot=b node node.boot=c", REFUSED),
                ("protected cloned node", REFUSED),
                ("hetzner protected cloned boot=b node node.boot=b", REFUSED),
            ],
        );
    }

    #[test]
    fn where_the_cluster_cannot_be_asked_a_copy_starts_only_if_it_would_without_us() {
        each(
            verdict,
            &[
                ("--name=a protected cloned", RESTORE),
                ("--name=a protected cloned hetzner", RESTORE),
                ("hetzner protected cloned", REFUSED),
                ("hetzner hostname=vm protected cloned", RESTORE),
                ("hetzner hostname=vm external protected cloned", REFUSED),
                ("gce hostname=vm external protected cloned", RESTORE),
                ("aws in-tree --provider-id=none protected cloned", REFUSED),
                ("hetzner --set-hostname=true protected cloned", REFUSED),
                ("hetzner flag=vm --set-hostname=true protected cloned", RESTORE),
                ("hetzner computed=vm --set-hostname=true protected cloned", REFUSED),
            ],
        );
    }

    #[test]
    fn on_clone_refuse_lets_only_an_unchanged_restore_start() {
        let gone =
            |machine: &str| verdict(&format!("--on-clone=refuse {machine} no-node original"));
        each(
            gone,
            &[
                ("protected cloned", RESTORE),
                ("flag=a protected cloned hostname=new", REFUSED),
                ("--set-hostname=true protected cloned", REFUSED),
                ("hetzner protected cloned", REFUSED),
                ("hetzner clouds-id= protected cloned", REFUSED),
                ("hetzner --provider-id=none protected cloned", RESTORE),
                ("hetzner external --provider-id=none protected cloned", REFUSED),
                ("vsphere protected cloned", RESTORE),
            ],
        );
    }
}
