use crate::core::item::leftovers::Role::{Foreign, InWindow, Marked, Root, Server, Unmarked};
use crate::core::item::leftovers::{Lineage, Role, started_by_session};

const OWN_WINDOW: Role = InWindow { for_session: true };
const OTHER_WINDOW: Role = InWindow { for_session: false };

/// Whether the last of a line of descent, eldest first, is the session's.
fn ends(line: &[Role]) -> bool {
    let table = (1..).zip(line).map(|(pid, &role)| (pid, Lineage { parent: pid - 1, role })).collect();
    started_by_session(&table, line.len() as u32)
}

#[test]
fn descent_or_the_mark_makes_a_process_the_sessions() {
    for line in [&[Server, Root][..], &[Server, Root, Unmarked], &[Unmarked, Marked], &[Foreign, Marked, Unmarked]] {
        assert!(ends(line), "{line:?}");
    }
    for line in [&[][..], &[Unmarked, Unmarked], &[Root, Marked, Foreign], &[Root, Foreign, Unmarked]] {
        assert!(!ends(line), "{line:?}");
    }
}

#[test]
fn of_a_terminal_server_only_the_sessions_own_windows_end() {
    for eldest in [Root, Unmarked] {
        assert!(ends(&[eldest, Server, OWN_WINDOW]) && ends(&[eldest, Server, OWN_WINDOW, OTHER_WINDOW]));
        for rest in [
            &[Server][..],
            &[Server, OTHER_WINDOW],
            &[Server, OTHER_WINDOW, OWN_WINDOW],
            &[Server, OTHER_WINDOW, Marked],
            &[Server, OWN_WINDOW, Foreign],
            &[OWN_WINDOW],
        ] {
            assert!(!ends(&[&[eldest], rest].concat()), "{eldest:?} {rest:?}");
        }
    }
}

#[test]
fn a_table_in_which_a_process_is_its_own_parent_still_has_an_answer() {
    assert!(!started_by_session(&[(1, Lineage { parent: 1, role: Unmarked })].into(), 1));
}
