//! A full disk, and a database that is locked, damaged, replaced or of a newer format.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use robot_army::sandbox::Ran;

use crate::support::{APP, World, assert_says};
use crate::tools::{skipped_without, works};

/// Runs the test again in a mount namespace of its own, where it may mount what it likes. True in there.
fn in_own_namespace() -> bool {
    const INSIDE: &str = "ROBOT_ARMY_TEST_IN_NAMESPACE";
    if env::var_os(INSIDE).is_some() {
        return true;
    }
    let mounts = works("unshare", &["-Urm", "mount", "-t", "tmpfs", "tmpfs", "/tmp"]);
    if !skipped_without("`unshare -Urm`, to mount a small disk", mounts) {
        let mut again = Command::new("unshare");
        again.arg("-Urm").arg(env::current_exe().unwrap()).args(["--exact", thread::current().name().unwrap()]);
        assert_says(Ran::of(again.env(INSIDE, "1")).unwrap().stdout, &["ok. 1 passed"]);
    }
    false
}

/// 4 MiB, mounted over a directory and holding what that held.
struct SmallDisk(PathBuf);

impl SmallDisk {
    fn over(world: &World, directory: &Path) -> Self {
        world.sh(
            r#"mkdir -p "$1"; cp -a "$1" held; mount -t tmpfs -o size=4m tmpfs "$1"; cp -a held/. "$1""#,
            &[directory],
        );
        Self(directory.into())
    }

    fn fill(&self) {
        let full = fs::write(self.0.join("filler"), vec![1; 4 << 20]).unwrap_err();
        assert_eq!(full.kind(), std::io::ErrorKind::StorageFull);
    }

    fn make_room(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
fn the_daemon_outlasts_a_full_disk_and_loses_no_exit() {
    if !in_own_namespace() {
        return;
    }
    let world = World::with(&[APP]);
    let disk = SmallDisk::over(&world, &world.state_dir());
    let (first, second) = (world.open_issue(APP, "First"), world.open_issue(APP, "Second"));
    let daemon = world.start_daemon().unwrap();
    world.until_state(APP, first, "active");
    disk.fill();
    world.worker(APP, first).unwrap().exit(0).unwrap();
    assert_says(world.exits(1, "pause").stderr, &["state.db", "disk is full", "check that its disk has room"]);
    world.ok("poll");
    world.until("the daemon to complain", || daemon.stderr().contains("disk is full"));
    assert_eq!((world.queue().len(), world.workers().len()), (1, 1));

    disk.make_room();
    world.until_state(APP, second, "active");
    assert_eq!(world.item(APP, first)["state"], "awaiting_review");
    assert_eq!(daemon.stop().unwrap().code, 0);
}

#[test]
fn status_and_cancel_work_on_a_full_disk_with_no_daemon() {
    if !in_own_namespace() {
        return;
    }
    let world = World::with(&[APP]);
    let disk = SmallDisk::over(&world, &world.state_dir());
    let issue = world.open_issue(APP, "Fills the disk");
    world.once();
    // There is then no room for a new journal.
    until_nobody_has_the_database_open(&world);
    disk.fill();
    assert_says(world.ok("status").stdout, &["Fills the disk"]);
    assert_says(world.exits(1, "run --once").stderr, &["state.db", "check that its disk has room"]);
    let worker = world.worker(APP, issue).unwrap();
    let cancelled = world.ok("cancel 1 --yes");
    assert_says(cancelled.stdout + &cancelled.stderr, &["is ended", "cannot be recorded yet", "disk has room"]);
    assert!(!worker.is_alive());

    disk.make_room();
    world.once();
    assert_eq!(world.item(APP, issue)["state"], "interrupted");
}

#[test]
fn a_full_disk_under_the_worktrees_fails_no_item() {
    if !in_own_namespace() {
        return;
    }
    let world = World::with(&[APP]);
    let disk = SmallDisk::over(&world, &world.root().join("worktrees"));
    let issue = world.open_issue(APP, "Waits for room");
    world.push_upstream(APP, "large", &"more than the disk has left\n".repeat(40_000));
    fs::write(disk.0.join("filler"), vec![1; (4 << 20) - (256 << 10)]).unwrap();
    assert_says(world.once().stderr, &["git worktree add failed", "check that the disk has room"]);
    assert_eq!(world.item(APP, issue)["state"], "ready");

    disk.make_room();
    let _daemon = world.start_daemon().unwrap();
    world.until_state(APP, issue, "active");
    assert_eq!(world.git(&world.worktree_of(APP, issue), &["status", "--porcelain"]).unwrap(), "");
}

#[test]
fn the_daemon_outlasts_a_locked_database_and_says_so() {
    let world = World::with(&[APP]);
    let (first, second) = (world.open_issue(APP, "First"), world.open_issue(APP, "Second"));
    let _daemon = world.start_daemon().unwrap();
    world.until_state(APP, first, "active");
    let holder = world.database();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    world.worker(APP, first).unwrap().exit(0).unwrap();
    let advice = ["state.db", "database is locked", "close the program that holds it"];
    assert_says(world.exits(1, "pause").stderr, &advice);
    world.until("the notice", || world.notices().contains("held up"));
    assert_says(world.exits(4, "health").stdout, &advice);
    assert_eq!(world.workers().len(), 1);

    drop(holder);
    world.until_state(APP, second, "active");
    assert_eq!(world.item(APP, first)["state"], "awaiting_review");
    world.ok("health");
}

/// The last to close the database copies its journal into the file, and removes it. That may be a pane, since
/// `run --once` can see a session register before its pane does.
fn until_nobody_has_the_database_open(world: &World) {
    let index = world.state_dir().join("state.db-shm");
    world.until("the journal to go", || world.ok("status").code == 0 && !index.exists());
}

/// Harms the database of a daemon that has a session and a queue. The daemon must stop, and the session live on.
#[track_caller]
fn stops_the_daemon(harm: impl FnOnce(&World, &Path), says: &[&str]) -> World {
    let world = World::with(&[APP]);
    let (first, _) = (world.open_issue(APP, "First"), world.open_issue(APP, "Second"));
    world.once();
    world.set("daemon.poll_seconds", 1).unwrap();
    // A page that is in the journal is not read from the file, and a pane that knows of no harm would write it there.
    until_nobody_has_the_database_open(&world);
    let (mut daemon, file) = (world.start_daemon().unwrap(), world.state_dir().join("state.db"));
    harm(&world, &file);
    let harmed = fs::read(&file).ok();
    robot_army::sandbox::wait_for("the daemon to stop", || (!daemon.is_running()).then_some(())).unwrap();
    let ran = daemon.wait().unwrap();
    assert_eq!(ran.code, 1, "{ran:?}");
    assert_says(ran.stderr, &[&["state.db"], says].concat());
    assert!(fs::read(&file).ok() == harmed, "the file was written to");
    assert!(world.workers().len() == 1 && world.worker(APP, first).unwrap().is_alive());
    world
}

#[track_caller]
fn is_refused_untouched(world: &World, says: &[&str]) {
    let file = world.state_dir().join("state.db");
    let before = fs::read(&file).unwrap();
    for line in ["run --once", "status"] {
        assert_says(world.exits(1, line).stderr, &[&["state.db", "left untouched"], says].concat());
    }
    assert!(fs::read(&file).unwrap() == before, "the file was written to");
}

#[test]
fn a_newer_database_stops_the_daemon_and_is_left_alone() {
    let says = ["format 999", "upgrade robot-army"];
    let world = stops_the_daemon(|world, _| world.database().pragma_update(None, "user_version", 999).unwrap(), &says);
    is_refused_untouched(&world, &says);
}

/// Overwrites the first page of a table, which must not be in the journal.
fn ruin(world: &World, table: &str) {
    let place = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = ?";
    let offset: u32 = world.database().query_row(place, [table], |row| row.get(0)).unwrap();
    let file = File::options().write(true).open(world.state_dir().join("state.db")).unwrap();
    file.write_all_at(&[0xff; 512], offset.into()).unwrap();
}

#[test]
fn damage_that_the_daemons_cache_hides_still_stops_it() {
    let world = stops_the_daemon(|world, _| ruin(world, "items_live"), &["Restore it from a backup"]);
    is_refused_untouched(&world, &["Restore it from a backup"]);
}

#[test]
fn damage_anywhere_keeps_the_daemon_from_starting() {
    let world = World::with(&[APP]);
    world.open_issue(APP, "Never starts");
    ruin(&world, "samples");
    assert_says(world.exits(1, "run --once").stderr, &["state.db", "left untouched", "Restore it from a backup"]);
    assert!(world.workers().is_empty());
}

#[test]
fn an_emptied_database_is_not_taken_for_a_new_one() {
    let world = stops_the_daemon(|_, file| fs::write(file, "").unwrap(), &["Restore it from a backup"]);
    is_refused_untouched(&world, &["has been emptied"]);
}

#[test]
fn a_database_that_is_swapped_under_the_daemon_stops_it() {
    let swap = |world: &World, file: &Path| drop(world.sh(r#"cp "$1" backup; mv backup "$1""#, &[file]));
    stops_the_daemon(swap, &["removed or replaced", "stop it before you restore a backup"]);
}
