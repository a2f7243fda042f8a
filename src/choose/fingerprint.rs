//! Whether this is the machine that the record was made on, as far as can be told with no request.

use crate::{
    cloud,
    cloud::definition::Cloud,
    model::{BOARD_SERIAL, Fact, Facts, MACHINE_ID, Need, Record, asked, is_same_uuid},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    Same,
    Different,
    /// The record or the machine has no fingerprint, or theirs are not of one kind.
    Unknown,
}

/// This machine's fingerprint, of the kind that tells this cloud's instances apart.
pub fn of_machine<'a>(facts: &'a Facts, cloud: &Cloud) -> Result<&'a Fact<String>, Need> {
    if cloud.is_told_by_serial && !asked(&facts.serial, Need::Serial)?.is_absent() {
        return Ok(&facts.serial);
    }
    Ok(&facts.fingerprint)
}

pub fn compare(facts: &Facts, record: &Record) -> Result<Likeness, Need> {
    let both =
        record.fingerprint.as_ref().zip(of_machine(facts, cloud::get(&record.cloud))?.value());
    Ok(both.map_or(Likeness::Unknown, |(recorded, ours)| {
        compare_texts(recorded, ours, record.instance_id.is_some())
    }))
}

fn compare_texts(recorded: &str, ours: &str, has_instance_id: bool) -> Likeness {
    let kind =
        |mark: &str| [BOARD_SERIAL, MACHINE_ID].into_iter().find(|prefix| mark.starts_with(prefix));
    // A machine ID comes along with a copied disk, so it must not keep us from asking a cloud that
    // knows better.
    if kind(recorded) != kind(ours) || (has_instance_id && kind(ours) == Some(MACHINE_ID)) {
        Likeness::Unknown
    } else if is_same_uuid(recorded, ours) {
        Likeness::Same
    } else {
        Likeness::Different
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_fingerprints_of_one_kind_are_compared() {
        assert_eq!(compare_texts("machine-id:a", "machine-id:b", false), Likeness::Different);
        assert_eq!(compare_texts("board-serial:a", "board-serial:a", false), Likeness::Same);
        assert_eq!(compare_texts("machine-id:a", "board-serial:a", false), Likeness::Unknown);
        assert_eq!(
            compare_texts("03000200-0400-0500-0006-000700080009", "machine-id:a", false),
            Likeness::Unknown
        );
    }

    #[test]
    fn on_a_cloud_a_machine_id_settles_nothing() {
        assert_eq!(compare_texts("machine-id:a", "machine-id:a", true), Likeness::Unknown);
        assert_eq!(compare_texts("board-serial:a", "board-serial:a", true), Likeness::Same);
    }

    #[test]
    fn a_cloud_that_goes_by_the_serial_number_falls_back_without_one() {
        let mark = |serial| {
            let facts =
                Facts { serial, fingerprint: Fact::present("", "uuid".into()), ..Facts::default() };
            of_machine(&facts, &cloud::hetzner::CLOUD).unwrap().value().cloned().unwrap()
        };
        assert_eq!([mark(Fact::present("", "7".into())), mark(Fact::absent(""))], ["7", "uuid"]);
    }
}
