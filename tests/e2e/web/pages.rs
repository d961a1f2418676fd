//! What the pages show.

use super::{Web, controls, section, world_with_an_interrupted_item};
use crate::support::{APP, World, assert_says, list};

const PAGES: [&str; 8] = ["/", "/report", "/queue", "/active", "/item/1", "/history", "/anomalies", "/log"];

/// Finds the open issues and starts none of them.
fn gather(world: &World) {
    world.ok("pause");
    world.once();
}

#[test]
fn a_fresh_installation_says_what_to_do_first() {
    let world = World::with(&[]);
    let web = Web::start(&world);
    assert_says(web.page("/"), &["The queue is empty", "robot-army onboard", "daemon not running"]);
    assert_says(web.page("/active"), &["No session is open"]);
    assert_says(web.page("/history"), &["No daemon has run"]);
    assert_says(web.page("/anomalies"), &["No anomalies"]);
    assert_says(web.page("/log"), &["No record matches"]);
    assert_says(web.get("/item/1").is(404).body, &["there is no item 1"]);
    assert_says(web.get("/item/1.json").is(404).body, &[r#""error":"there is no item 1""#]);
}

#[test]
fn every_page_shows_the_machine_and_keeps_issue_text_as_text() {
    let world = World::with(&[APP]);
    world.open_issue(APP, "<img src=x onerror=\"alert(1)\">");
    gather(&world);
    std::fs::remove_dir(world.claude_dir().join("sessions")).unwrap();
    let (web, capacity) = (Web::start(&world), world.get("status")["capacity"]["line"].as_str().unwrap().to_owned());
    for path in PAGES {
        let page = web.page(path);
        assert_says(
            &page,
            &[&capacity, "daemon not running", "paused for", "degraded", "class=\"meter\"", "Anomalies"],
        );
        assert_eq!(controls(&page)[0], "/unpause");
        for forbidden in ["<img src=x", " style=", "<style", "<script>", &web.token] {
            assert!(!page.contains(forbidden), "{forbidden} is in {path}");
        }
    }
    assert_says(web.page("/queue"), &["&#60;img src=x onerror=&#34;alert(1)&#34;&#62;"]);
}

#[test]
fn json_is_what_the_command_line_prints() {
    let world = world_with_an_interrupted_item();
    world.open_issue(APP, "Paint it");
    gather(&world);
    let web = Web::start(&world);
    for (path, command) in [("queue", "status"), ("active", "status"), ("item/1", "show 1"), ("anomalies", "anomalies")]
    {
        assert_eq!(web.json(&format!("/{path}.json")), world.get(command));
    }
    let mut pause = world.logged("dispatch.pause").remove(0);
    pause.as_object_mut().unwrap().remove("schema");
    assert_eq!(list(&web.json("/log.json?action=dispatch.pause")["records"]), [pause]);
}

#[test]
fn the_queue_lists_reasons_repositories_boards_and_what_is_blocked() {
    let world = World::with(&[APP, "octo/held", "octo/quiet"]);
    let board = world.github.add_board("octo", "Roadmap", &["Ready", "Done"]);
    world.github.link_board(board, APP);
    world.github.place_top(board, APP, world.open_issue(APP, "Waits"), "Ready");
    for title in ["From a stranger", "Given up"] {
        world.github.open_issue_as("stranger", APP, title, "", &["robot-army"]);
    }
    gather(&world);
    world.ok("abandon octo/app#3");
    world.ok("hold --repo octo/held");
    let page = Web::start(&world).page("/queue");
    assert_says(section(&page, "answer"), &["the daemon is not running"]);
    assert_says(section(&page, "why"), &["octo/app#1", "robot-army unpause"]);
    assert_says(section(&page, "queue"), &["Waits", "octo/app#1", ">paused<"]);
    assert_eq!(controls(section(&page, "repositories")), ["/repo/octo/app/hold", "/repo/octo/held/unhold"]);
    assert_says(section(&page, "boards"), &["Roadmap", "Ready", " ago"]);
    assert_says(section(&page, "blocked"), &["From a stranger"]);
    assert!(!page.contains("Given up"));
}

#[test]
fn a_long_queue_is_paged() {
    let world = World::with(&[APP]);
    (1..=501).for_each(|number| _ = world.open_issue(APP, &format!("Issue {number}")));
    gather(&world);
    let web = Web::start(&world);
    let (first, second) = (web.page("/queue"), web.page("/queue?page=2"));
    assert_eq!([&first, &second].map(|page| controls(section(page, "queue")).len()), [500, 1]);
    assert_says(first, &["href=\"/queue?page=2\""]);
    assert_says(second, &["Issue 501"]);
    web.get("/queue?page=last").is(400);
}

#[test]
fn active_sorts_sessions_from_kept_ones_and_decisions() {
    let world = World::with(&[APP]);
    world.set("daemon.max_concurrent_sessions", 3).unwrap();
    world.set_repo(APP, "max_sessions", 3).unwrap();
    let [asking, ..] = ["Asks", "Stays", "Stopped"].map(|title| world.open_issue(APP, title));
    world.once();
    let worker = world.worker(APP, asking).unwrap();
    worker.commit("fix.txt", "fixed").unwrap();
    let pull = world.open_pull(APP, asking).unwrap();
    worker.ask("permission prompt").unwrap();
    world.ok("keep octo/app#2");
    world.ok("cancel octo/app#3 --yes");
    world.once();
    let page = Web::start(&world).page("/active");
    let pull = format!("PR #{pull} ready");
    assert_says(section(&page, "sessions"), &["Asks", "needs_you", "permission prompt", "robot-army attach", &pull]);
    assert_says(section(&page, "kept"), &["Stays", "working"]);
    assert_says(section(&page, "undecided"), &["Stopped", "cancelled", "action=\"/resume-all\""]);
    assert_says(page, &["<title>(2) Active"]);
}

#[test]
fn an_item_has_a_button_for_each_legal_verb_and_no_other() {
    let world = World::with(&[APP]);
    ["First", "Second"].into_iter().for_each(|title| _ = world.open_issue(APP, title));
    world.once();
    let web = Web::start(&world);
    let offers = |id: u32, verbs: &[&str]| {
        let expected: Vec<String> = verbs.iter().map(|verb| format!("/item/{id}/{verb}")).collect();
        assert_eq!(controls(&web.page(&format!("/item/{id}")))[1..], expected);
    };
    offers(1, &["tell", "cancel", "keep", "hold"]);
    assert_says(web.page("/item/1"), &["robot-army attach 1", "working", "session.started"]);
    offers(2, &["tell", "abandon", "keep", "hold"]);
    assert_says(section(&web.page("/item/2"), "subject"), &["wait\">repo_cap", "max_sessions", "paused, held, "]);
    world.ok("cancel 1 --yes");
    world.ok("hold 1");
    offers(1, &["resume", "tell", "restart", "reset", "abandon", "keep", "unhold"]);
    world.ok("abandon 2");
    offers(2, &["reset"]);
}

#[test]
fn history_charts_the_samples_and_ends_where_a_killed_daemon_did() {
    let world = World::with(&[APP]);
    let hours_ago = |hours: i64| jiff::Timestamp::now().as_microsecond() - hours * 3_600_000_000;
    let load = r#"{"cap":4,"ours":3,"others":0,"simulated":0,"in_flight":0,"reasons":{"repo_cap":2}}"#;
    let (store, start) = (world.database(), hours_ago(4));
    for time in [start, start + 3_600_000_000] {
        store.execute("INSERT INTO samples VALUES (?, ?)", (time, load)).unwrap();
    }
    let web = Web::start(&world);
    let history = web.json("/history.json");
    assert_eq!(history["waits"], serde_json::json!([{"reason": "repo_cap", "seconds": 7200, "most_items": 2}]));
    assert_eq!(history["slots"][0]["ours"], 3.0);
    assert!(list(&history["slots"]).last().unwrap().is_null());
    assert_says(web.page("/history"), &["class=\"ours\" d=\"M0 4.00V1.00h60V4Z\"", "3.0 in use", "2h 0m"]);
    assert_says(web.page("/history?since=1h"), &["No daemon has run"]);
    assert_says(web.get("/history?since=soon").is(400).body, &["expected an age"]);
}

#[test]
fn the_log_is_filtered_and_paged() {
    let world = World::with(&[APP, "octo/other"]);
    (1..=130).for_each(|number| _ = world.open_issue(APP, &format!("Issue {number}")));
    gather(&world);
    world.ok("hold --repo octo/other");
    let store = world.database();
    store.execute("UPDATE log SET time = 0 WHERE action != 'repo.hold'", []).unwrap();
    let web = Web::start(&world);
    let count = |query: &str| list(&web.json(&format!("/log.json?{query}"))["records"]).len();
    let older = web.json("/log.json?action=item.found")["older"].clone();
    assert_eq!([count("action=item.found"), count(&format!("action=item.found&before={older}"))], [100, 30]);
    assert_says(web.page("/log?action=item.found"), &[&format!("/log?action=item.found&#38;before={older}")]);
    for one in ["item=7&repo=&since=", "item=octo/app%237", "repo=octo/other&action=repo.hold", "since=1h"] {
        assert_eq!(count(one), 1, "{one}");
    }
    assert_says(web.page("/log?action=%22%3E%3Cb%3E"), &["value=\"&#34;&#62;&#60;b&#62;\"", "No record matches"]);
    for bad in ["item=x", "repo=x", "since=x", "before=x"] {
        web.get(&format!("/log?{bad}")).is(400);
    }
}

#[test]
fn metrics_leave_out_what_is_not_known() {
    let world = World::with(&[APP]);
    let web = Web::start(&world);
    assert!(!web.page("/metrics").contains("\nrobot_army_last_poll_age_seconds"));
    ["First", "Second"].into_iter().for_each(|title| _ = world.open_issue(APP, title));
    world.once();
    let samples = [
        "\nrobot_army_sessions{term=\"ours\"} 1\n",
        "\nrobot_army_queue{reason=\"repo_cap\"} 1\n",
        "\nrobot_army_queue{reason=\"held\"} 0\n",
        "\nrobot_army_last_poll_age_seconds ",
        "\nrobot_army_github_quota_remaining{api=\"rest\"} ",
    ];
    assert_says(web.page("/metrics"), &samples);
}

#[test]
fn no_page_holds_a_character_that_reorders_text() {
    let world = World::with(&[APP]);
    let label = "a\u{202e}b\u{9b}c\u{2066}d";
    world.open_issue(APP, label);
    gather(&world);
    world.github.set_labels(APP, 1, &[label]);
    world.once();
    let web = Web::start(&world);
    assert_says(web.page("/log"), &["abcd"]);
    for path in PAGES.into_iter().chain(["/log.json", "/queue.json", "/log?action=%E2%80%AE", "/log?before=%C2%9B"]) {
        assert!(!web.get(path).body.contains(['\u{202e}', '\u{9b}', '\u{2066}']), "{path}");
    }
}

#[test]
fn a_waiting_relaunch_keeps_its_pull_request_in_sight() {
    let (world, workers) = World::running(1);
    world.open_pull(APP, 1).unwrap();
    world.github.fail_check(APP, 2, "test", "broken");
    world.end(&workers[0], 0);
    world.once();
    world.ok("pause");
    world.ok("tell 1 Again");
    let pull = &world.get("status")["queue"][0]["pull_request"];
    let expected = ["PR #2 checks_failed", "https://github.com/octo/app/pull/2"];
    assert_eq!([&pull["standing"], &pull["url"]], ["checks_failed", expected[1]]);
    for command in ["status", "why", "why 1"] {
        assert_says(&world.ok(command).stdout, &expected);
    }
    let web = Web::start(&world);
    for path in ["/queue", "/active"] {
        assert_says(web.page(path), &expected);
    }
}
