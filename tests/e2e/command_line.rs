//! How items are named, several at once, the filters, and what a terminal shows.

use std::fs;

use robot_army::sandbox::Ran;
use unicode_width::UnicodeWidthStr;

use crate::support::{APP, World, assert_says, column};
use crate::terminal::Terminal;

fn failed(count: u32) -> World {
    let (world, workers) = World::running(count);
    workers.iter().for_each(|worker| world.end(worker, 1));
    world.poll_only();
    world
}

#[test]
fn an_item_is_found_by_every_name_and_the_answer_names_its_issue() {
    let (world, workers) = World::running(1);
    workers[0].commit("file", "text").unwrap();
    workers[0].push().unwrap();
    let pull = world.open_pull(APP, 1).unwrap();
    world.once();
    let pull = format!("https://forge.example/octo/app/pulls/{pull}/files");
    for name in ["1", "octo/app#1", "APP#1", "https://forge.example/octo/app/issues/1#top", &pull] {
        for verb in ["hold", "unhold", "keep", "unkeep", "why", "show", "prompt"] {
            assert_says(world.ok(&format!("{verb} {name}")).stdout, &["octo/app#1"]);
        }
    }
    world.refuses("show https://forge.example/octo/app/pull/99", &["belongs to no item"]);
    world.refuses("show lib#1", &["no repository is called lib"]);

    world.add_onboarded(["acme/old"]).unwrap();
    world.open_issue("acme/old", "Namesake");
    world.poll_only();
    world.database().execute("UPDATE repos SET current_name = 'acme/app' WHERE name = 'acme/old'", []).unwrap();
    world.refuses("hold app#1", &["acme/old#1 or octo/app#1"]);
    world.refuses("items --repo app", &["acme/old or octo/app"]);
    assert_eq!(column(&world.get("items --repo acme/app")["items"], "title"), ["Namesake"]);
}

#[test]
fn of_several_items_none_is_touched_for_a_wrong_name_and_the_rest_go_on_after_a_refusal() {
    let world = failed(4);
    world.refuses("retry 1 app#99", &["octo/app#99"]);
    assert_eq!(column(&world.get("items --state failed")["items"], "id"), ["1", "2", "3", "4"]);
    assert_eq!(world.ok("retry 1 app#1 2").stdout.lines().count(), 2);
    world.refuses("retry 1 2", &["nothing was changed"]);
    let partly = world.exits(1, "retry 1 3 --json").json().unwrap();
    assert_eq!(column(&partly["items"], "outcome"), ["refused", "done"]);

    world.github.open_issue_as("stranger", APP, "Theirs", "", &["robot-army"]);
    world.poll_only();
    let all = world.ok("retry --all");
    assert_says(all.stdout, &["octo/app#4"]);
    assert_says(all.stderr, &["octo/app#5", "stranger"]);
    world.ok("abandon 1 2");
    assert_eq!(column(&world.get("items --state abandoned,failed")["items"], "id"), ["1", "2", "5"]);
}

#[test]
fn abandon_asks_a_person_with_the_title() {
    let world = World::with_issues(1);
    world.poll_only();
    let terminal = Terminal::run(&world, &["abandon", "1"]);
    terminal.until_shows("(octo/app#1), \"Task 1\"?");
    terminal.press(&["Enter"]);
    terminal.until_shows("exit=3");
    assert_eq!(world.item(APP, 1)["state"], "ready");
}

#[test]
fn a_dry_run_says_what_cleanup_then_does() {
    let world = failed(3);
    fs::write(world.worktree_of(APP, 2).join("draft"), "mine").unwrap();
    world.ok("abandon 1 2");
    let foreseen = world.get("cleanup --dry-run");
    assert_says(world.ok("cleanup --dry-run 1 2").stdout, &["would remove", "would keep"]);
    assert!(world.worktree_of(APP, 1).exists());
    assert_eq!(world.get("cleanup")["items"], foreseen["items"]);
    assert!(!world.worktree_of(APP, 1).exists());
    assert_says(world.exits(1, "cleanup 2 3").stdout, &["draft", "is failed"]);
}

#[test]
fn the_log_can_be_cut_to_its_last_records() {
    let world = failed(2);
    for (filter, count) in [("", 0), ("", 3), ("--item app#1", 2), ("--since 1h", 9999)] {
        let [all, last] = [String::new(), format!("-n {count}")].map(|n| world.ok(&format!("log {filter} {n}")).stdout);
        let all: Vec<&str> = all.lines().collect();
        assert_eq!(last.lines().collect::<Vec<_>>(), all[all.len().saturating_sub(count)..]);
    }
}

#[test]
fn show_offers_a_verb_only_while_it_stands_a_chance() {
    let world = failed(2);
    let offered = |id: u32| world.get(&format!("show {id}"))["actions"].to_string();
    world.set_trust(&world.clone_of(APP), false).unwrap();
    assert_eq!(offered(1), r#"["abandon","keep"]"#);
    assert_eq!(world.get("why 1")["actions"].to_string(), offered(1));
    world.set_trust(&world.clone_of(APP), true).unwrap();
    assert_says(offered(1), &["retry", "reset"]);

    world.github.close(APP, 2);
    world.poll_only();
    assert_says(world.ok("show 2").stdout, &["you cannot", "reset: the issue is closed"]);
    world.github.reopen(APP, 2);
    world.poll_only();
    assert_eq!(offered(2), r#"["reset"]"#);
}

#[test]
fn a_running_step_is_shown_and_is_told_its_item() {
    let world = World::with_issues(1);
    let step = r#"echo "$ROBOT_ARMY_REPO $ROBOT_ARMY_ISSUE $ROBOT_ARMY_BRANCH" > told; sleep 600"#;
    world.set("hooks.post_create", serde_json::json!([{"run": "true"}, {"run": step}])).unwrap();
    let _daemon = world.start_daemon().unwrap();
    let told = || fs::read_to_string(world.worktree_of(APP, 1).join("told")).unwrap_or_default();
    world.until("the step to run", || told() == "octo/app 1 robot-army/issue-1-task-1\n");
    assert_says(world.ok("status").stdout, &["post_create step 2 of 2: run echo"]);
    world.ok("cancel 1 --yes");
}

#[test]
fn capacity_says_where_the_other_sessions_run() {
    let (world, _) = World::running(1);
    let own = world.start_own_session(&world.clone_of(APP)).unwrap();
    assert_eq!(column(&world.get("capacity")["other_sessions"], "pid"), [own.pid().to_string()]);
    assert_says(world.ok("capacity").stdout, &[world.clone_of(APP).to_str().unwrap()]);
}

#[test]
fn onboard_takes_a_path_or_a_url() {
    let world = World::with(&[]);
    let clone = world.add_repo(APP).unwrap();
    for name in [clone.to_str().unwrap(), "https://forge.example/octo/app/issues"] {
        assert_says(world.run(&["onboard", name, "--yes"]).unwrap().stdout, &["octo/app is onboarded"]);
    }
    world.exits(2, "onboard /no/such/clone --yes");
}

#[test]
fn init_offers_to_create_a_missing_label_once() {
    let world = World::with(&[]);
    let clone = world.add_repo(APP).unwrap();
    world.set("github.label", "night shift").unwrap();
    let init = || Ran::of(world.command(&["init", "--yes"]).current_dir(&clone)).unwrap();
    assert_says(init().stderr, &["created the label"]);
    let again = init();
    assert_says(again.stdout, &["\"night shift\" exists"]);
    assert!(!again.stderr.contains("created the label"));
}

#[test]
fn text_fits_eighty_columns_and_keeps_every_word() {
    let repo = "octo/a-repository-with-a-long-name";
    let world = World::with(&[repo]);
    for title in ["Fix the login redirect when the cookie has expired ".repeat(2), "ログイン後の転送を直す".repeat(6)]
    {
        (0..2).for_each(|_| _ = world.open_issue(repo, &title));
    }
    world.once();
    let said = |line: &str, columns: &str| {
        let mut command = world.command(&line.split(' ').collect::<Vec<_>>());
        let ran = Ran::of(command.env("COLUMNS", columns)).unwrap();
        ran.stdout + &ran.stderr
    };
    let lines =
        "status,capacity,items,show 1,why,why 3,what-if,log,repos,doctor,hold 4,holds,retry 1,--help,run --help";
    for line in lines.split(',') {
        let (narrow, wide) = (said(line, "80"), said(line, ""));
        let is_one_path = |row: &str| row.contains('/') && !row.trim().contains(' ');
        assert!(narrow.lines().all(|row| row.width() <= 80 || is_one_path(row)), "{line}:\n{narrow}");
        assert!(narrow.lines().all(|row| row.matches('`').count() % 2 == 0), "{line}:\n{narrow}");
        let letters = |text: &str| text.chars().filter(|c| c.is_alphabetic()).collect::<String>();
        assert_eq!(letters(&narrow), letters(&wide), "{line}");
    }
    assert!(!said("status", "").contains("Boards"));
}

#[test]
fn a_refusal_names_its_issue_once() {
    let (world, _) = World::running(1);
    world.ok("cancel 1 --yes");
    world.ok("pause");
    world.github.set_labels(APP, 1, &[]);
    for line in ["resume 1", "retry 1", "reset 1 --yes"] {
        assert_eq!(world.exits(3, line).stderr.matches("octo/app#1").count(), 1, "{line}");
    }
}
