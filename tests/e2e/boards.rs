//! Project boards and dependencies, as the daemon's polls bring them in.

use std::time::Duration;

use robot_army::sandbox::{FakeGitHub, Fault, PATIENCE};
use serde_json::Value;

use crate::support::{APP, World, assert_says, column};

const LIB: &str = "octo/lib";

fn linked(world: &World, repo: &str, columns: &[&str]) -> u32 {
    let board = world.github.add_board(FakeGitHub::LOGIN, "Plan", columns);
    world.github.link_board(board, repo);
    board
}

/// Enough slots that no cap hides a board's reason.
fn roomy(world: World) -> World {
    world.set("daemon.max_concurrent_sessions", 50).unwrap();
    world.set("dispatch.default_repo_max_sessions", 50).unwrap();
    world
}

fn board_after_poll(world: &World) -> Value {
    world.poll_only();
    world.get("status")["boards"][0].clone()
}

#[test]
fn a_board_ranks_within_its_repositorys_positions_and_parked_cards_stay_put() {
    let world = roomy(World::with(&[APP, LIB]));
    [APP, APP, LIB, APP, APP, APP].iter().for_each(|repo| _ = world.open_issue(repo, "Task"));
    let board = linked(&world, APP, &["Backlog", "To Do"]);
    let unlabelled = world.github.open_issue(APP, "A board admits nothing", "", &[]);
    for (repo, issue, column) in
        [(APP, unlabelled, "To Do"), (LIB, 1, "Backlog"), (APP, 1, "Backlog"), (APP, 3, "Backlog")]
    {
        world.github.place_bottom(board, repo, issue, column);
    }
    world.github.archive_card(board, APP, 3);
    world.github.place_bottom(board, APP, 5, "To Do");
    world.github.place_bottom(board, APP, 4, "To Do");
    world.poll_only();
    let rest = ["octo/app#5 next", "octo/lib#1 next", "octo/app#4 next", "octo/app#2 next", "octo/app#3 next"];
    assert_eq!(world.queue(), [&["octo/app#1 off_column"], &rest[..]].concat());
    assert_says(world.first_detail(), &["Backlog", "To Do", "project_ordering = false"]);

    world.github.place_top(board, APP, 4, "To Do");
    world.poll_only();
    assert_eq!(world.queue()[1], "octo/app#4 next");

    world.set_repo(APP, "project_ordering", false).unwrap();
    assert_eq!(column(&world.get("status")["queue"], "issue"), ["1", "2", "1", "3", "4", "5"]);
    world.set("dispatch.project_ordering", false).unwrap();
    let points = world.github.usage().graphql_points;
    world.poll_only();
    assert_eq!((world.github.usage().graphql_points, world.queue()[0].as_str()), (points, "octo/app#1 next"));
}

#[test]
fn nothing_is_guessed_and_the_configuration_settles_it() {
    let world = World::with_issues(1);
    let first = linked(&world, APP, &["Ready", "Todo", "Next"]);
    world.github.place_top(first, APP, 1, "Next");
    let board = board_after_poll(&world);
    assert_eq!((&board["governs"], world.queue()[0].as_str()), (&false.into(), "octo/app#1 next"));
    assert_says(&board["problem"], &["project_column"]);
    world.set_repo(APP, "project_column", "Soon").unwrap();
    assert_says(&board_after_poll(&world)["problem"], &["Soon", "Ready", "Todo", "Next"]);
    assert_says(world.exits(4, "doctor").stdout, &["Soon"]);
    world.set_repo(APP, "project_column", "Ready").unwrap();
    assert_eq!(board_after_poll(&world)["column"], "Ready");
    assert_eq!(world.queue(), ["octo/app#1 off_column"]);

    let second = linked(&world, APP, &["Ready"]);
    assert_says(&board_after_poll(&world)["problem"], &["projects/1", "projects/2", "`project"]);
    assert_eq!(world.queue(), ["octo/app#1 next"]);
    world.github.unlink_board(first, APP);
    world.github.close_board(second);
    assert_eq!(board_after_poll(&world)["governs"], false);
    for project in [Value::from(first), "https://github.com/users/octo/projects/1/views/4".into()] {
        world.set_repo(APP, "project", project).unwrap();
        assert_says(&board_after_poll(&world)["project"], &["projects/1"]);
        assert_eq!(world.queue(), ["octo/app#1 off_column"]);
    }
}

#[test]
fn the_last_complete_read_stays_in_force_and_an_unread_board_has_no_say() {
    let world = World::with_issues(1);
    let board = linked(&world, APP, &["Backlog", "Ready"]);
    world.github.place_top(board, APP, 1, "Backlog");
    let broken = Fault::on("/graphql").answer(200, &[], r#"{"data":null,"errors":[{"message":"went wrong"}]}"#);
    world.github.fail(broken.clone());
    assert_says(&board_after_poll(&world)["problem"], &["went wrong"]);
    assert_eq!(world.queue(), ["octo/app#1 next"]);

    world.github.clear_faults();
    let read_at = board_after_poll(&world)["read_at"].clone();
    world.github.place_top(board, APP, 1, "Ready");
    world.github.fail(broken);
    world.once();
    let stale = &world.get("status")["boards"][0];
    assert_eq!((&stale["governs"], &stale["read_at"]), (&true.into(), &read_at));
    assert_eq!(world.queue(), ["octo/app#1 off_column"]);
    assert_says(world.ok("status").stdout, &[" ago: ", "went wrong"]);
}

#[test]
fn a_new_issue_whose_card_is_parked_does_not_start_while_the_board_is_slow() {
    let world = World::with(&[APP]);
    let board = linked(&world, APP, &["Backlog", "Ready"]);
    world.once();
    world.github.place_top(board, APP, world.open_issue(APP, "Parked"), "Backlog");
    world.github.fail(Fault::on("/graphql").hang(PATIENCE));
    let points = || world.github.requests().iter().filter(|request| request.target == "/graphql").count();
    let before = points();
    let _daemon = world.start_daemon().unwrap();
    world.until("the board to be asked for", || points() > before);
    assert_eq!(world.queue(), [""; 0]);
    world.github.clear_faults();
    world.until_queue(&["octo/app#1 off_column"]);
}

#[test]
fn a_parked_card_that_vanishes_from_a_paged_board_is_believed_at_the_second_read() {
    for (others, after_one_read) in [(99, "octo/app#1 next"), (150, "octo/app#1 off_column")] {
        let world = World::with_issues(1);
        let board = linked(&world, APP, &["Backlog", "Ready"]);
        for _ in 0..others {
            world.github.place_bottom(board, APP, world.github.open_issue(APP, "Other", "", &[]), "Ready");
        }
        world.github.place_bottom(board, APP, 1, "Backlog");
        world.once();
        assert_eq!(world.queue(), ["octo/app#1 off_column"]);
        world.github.remove_card(board, APP, 1);
        world.poll_only();
        assert_eq!(world.queue(), [after_one_read]);
        world.poll_only();
        assert_eq!(world.queue(), ["octo/app#1 next"]);
    }
}

#[test]
fn doctor_warns_of_a_sorted_view_only_if_it_reorders_the_dispatch_column() {
    let world = World::with_issues(2);
    let board = linked(&world, APP, &["Backlog", "Ready"]);
    world.github.place_top(board, APP, 1, "Backlog");
    world.github.place_top(board, APP, 2, "Ready");
    world.github.add_sorted_view(board, "By urgency", "Urgency");
    world.github.fill_field(board, APP, 1, "Urgency");
    assert!(!world.ok("doctor").stdout.contains("By urgency"));
    world.github.fill_field(board, APP, 2, "Urgency");
    assert_says(world.ok("doctor").stdout, &["\"By urgency\"", "\"Urgency\""]);
}

#[test]
fn an_issue_waits_for_its_last_blocker_and_a_failed_read_keeps_the_answer() {
    let world = World::with_issues(1);
    world.github.add_repo(LIB);
    let blockers = [APP, LIB].map(|repo| (repo, world.github.open_issue(repo, "First this", "", &[])));
    blockers.iter().for_each(|&(repo, issue)| world.github.block_on(APP, 1, repo, issue));
    world.poll_only();
    assert_eq!(world.queue(), ["octo/app#1 next"], "it is off by default");
    world.set_repo(APP, "respect_dependencies", true).unwrap();
    world.once();
    assert_says(world.first_detail(), &["octo/app#2", "octo/lib#1"]);

    world.github.close(APP, 2);
    world.github.fail(Fault::on("blocked_by").status(500));
    world.once();
    assert_eq!(world.queue(), ["octo/app#1 blocked_by"]);
    world.github.clear_faults();
    world.github.close(LIB, 1);
    world.once();
    assert_eq!(world.item(APP, 1)["state"], "active");
}

/// An hour at a poll a minute is six polls that look for every board, and 54 that read those with queued work.
#[test]
fn an_hour_of_250_repositories_and_25_boards_costs_under_1000_points() {
    let repos: Vec<String> = (0..250).map(|number| format!("octo/r{number:03}")).collect();
    let world = World::with(&[]);
    world.store_onboarded(&repos, |repo| Ok((world.github.add_repo(repo), world.clone_of(repo)))).unwrap();
    for repo in repos.iter().step_by(10) {
        let board = linked(&world, repo, &["Backlog", "Ready"]);
        world.github.place_top(board, repo, world.open_issue(repo, "Parked"), "Backlog");
    }
    let cost_of_a_poll = || {
        let before = world.github.usage();
        world.once();
        (world.github.usage().graphql_points - before.graphql_points, world.github.usage().rest - before.rest)
    };
    let (searching, _) = cost_of_a_poll();
    // Listings then come in over many seconds, and a batch of board reads waits for only one.
    world.github.set_latency(Duration::from_millis(300));
    let (steady, rest) = cost_of_a_poll();
    assert_eq!(world.get("capacity")["reasons"]["off_column"], 25);
    println!("a poll that searches: {searching} points; any other: {steady}");
    assert!(6 * searching + 54 * steady < 1000 && steady > 0, "{searching} and {steady}");
    assert_eq!(rest, 0, "an unchanged poll costs no REST quota, also after a restart");
    assert!(world.github.usage().max_concurrent <= 8);
}
