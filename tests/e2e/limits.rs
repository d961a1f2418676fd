//! Each stated limit, just inside and just past it, under a cap on memory and processor time.

use std::fs::{self, File};

use robot_army::sandbox::{Fault, Ran};

use crate::support::{APP, PROGRAM, World, assert_says};

const MIB: usize = 1 << 20;

/// Runs shell words in which `ra` is the program, with so many MiB to write to and a minute of processor time.
#[track_caller]
fn capped(world: &World, mib: usize, code: i32, line: &str) -> Ran {
    let script = format!(r#"ulimit -d {}; ulimit -t 60; ra() {{ "$0" "$@"; }}; {line}"#, mib << 10);
    let ran = Ran::of(world.tool("sh").args(["-c", &script, PROGRAM])).unwrap();
    assert_eq!(ran.code, code, "{line}\n{}", ran.stderr.lines().last().unwrap_or_default());
    ran
}

fn padded(text: &str, size: usize) -> String {
    text.to_owned() + &" ".repeat(size - text.len())
}

#[test]
fn a_configuration_may_have_1_mib() {
    let world = World::with(&[]);
    let settings = fs::read_to_string(world.config_file()).unwrap();
    fs::write(world.config_file(), padded(&settings, MIB)).unwrap();
    capped(&world, 64, 0, "ra status");
    fs::write(world.config_file(), padded(&settings, MIB + 1)).unwrap();
    for line in ["ra status", "ra status --config /dev/zero"] {
        assert_says(capped(&world, 64, 2, line).stderr, &["larger than the limit of 1 MiB"]);
    }
}

#[test]
fn a_response_may_have_32_mib() {
    let world = World::with(&[APP]);
    for (size, code) in [(32 * MIB, 0), (32 * MIB + 1, 1)] {
        world.github.fail(Fault::on("/issues?").times(1).answer(200, &[], padded("[]", size)));
        capped(&world, 64, code, "ra run --once");
    }
    assert_says(world.notices(), &["octo/app", "larger than 32 MiB", "check `api_base`"]);
}

#[test]
fn a_repository_may_have_10_000_labelled_issues() {
    let world = World::with(&[APP]);
    world.ok("pause");
    (0..10_001).for_each(|_| _ = world.github.open_issue(APP, "One of many", "", &["robot-army"]));
    let refused = capped(&world, 128, 1, "ra run --once");
    assert_says(refused.stderr, &["octo/app", "more than 10,000", "close or unlabel some"]);
    assert!(world.queue().is_empty());
    world.github.close(APP, 1);
    capped(&world, 128, 0, "ra run --once");
    assert_eq!(world.queue().len(), 10_000);
}

#[test]
fn a_board_may_have_50_000_cards_and_its_last_whole_read_stays_in_force() {
    let world = World::with(&[APP]);
    let (parked, board) =
        (world.open_issue(APP, "Parked"), world.github.add_board("octo", "Work", &["Ready", "Later"]));
    world.github.link_board(board, APP);
    world.github.add_archived_cards(board, APP, world.github.open_issue(APP, "Old", "", &[]), 49_999);
    world.github.place_bottom(board, APP, parked, "Later");
    capped(&world, 64, 0, "ra run --once");
    assert_eq!(world.queue(), ["octo/app#1 off_column"]);
    world.github.add_archived_cards(board, APP, parked + 1, 1);
    capped(&world, 64, 0, "ra run --once");
    assert_says(&world.get("status")["boards"][0]["problem"], &["more than 50,000 cards", "archive some"]);
    assert_eq!(world.queue(), ["octo/app#1 off_column"]);
}

#[test]
fn a_registry_file_may_have_1_mib_and_a_larger_one_still_holds_its_slot() {
    let world = World::with(&[APP]);
    let issue = world.open_issue(APP, "Running");
    world.once();
    let file = world.claude_dir().join(format!("sessions/{}.json", world.worker(APP, issue).unwrap().pid()));
    let entry = fs::read_to_string(&file).unwrap();
    let seen = || {
        let status = capped(&world, 64, 0, "ra status --json").json().unwrap();
        assert_eq!(status["capacity"]["total"], 1);
        status["items"][0]["activity"].clone()
    };
    for (size, activity) in [(MIB, "working"), (MIB + 1, "unknown")] {
        fs::write(&file, padded(&entry, size)).unwrap();
        assert_eq!(seen(), activity);
    }
    File::create(&file).unwrap().set_len(8 << 30).unwrap();
    assert_eq!(seen(), "unknown");
}

#[test]
fn a_snapshot_may_have_256_mib() {
    let world = World::with(&[APP]);
    let says = ["larger than the limit of 256 MiB"];
    File::create(world.root().join("large")).unwrap().set_len((256 << 20) + 1).unwrap();
    assert_says(capped(&world, 64, 2, "ra decide large").stderr, &says);
    assert_says(capped(&world, 320, 2, "ra decide < /dev/zero").stderr, &says);
    // At the limit it is read, and then refused for what it holds.
    File::create(world.root().join("large")).unwrap().set_len(256 << 20).unwrap();
    assert_says(capped(&world, 320, 2, "ra decide large").stderr, &["line 1"]);
}
