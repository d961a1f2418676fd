//! What the controls do.

use super::{Web, controls, section, world_with_an_interrupted_item};
use crate::support::{APP, World, assert_says, list};

#[test]
fn switches_are_set_and_lifted_and_logged_as_the_webs() {
    let world = world_with_an_interrupted_item();
    let web = Web::start(&world);
    for (prefix, on) in [("", true), ("un", false)] {
        for path in ["/pause", "/item/1/hold", "/item/1/keep", "/repo/octo/app/hold"] {
            let (subject, verb) = path.rsplit_once('/').unwrap();
            web.post(&format!("{subject}/{prefix}{verb}"), "").is(303);
        }
        let status = world.get("status");
        assert_eq!([&status["paused"], &status["items"][0]["held"], &status["items"][0]["kept"]], [on; 3]);
        assert_eq!(list(&world.get("holds")["holds"]).len(), if on { 2 } else { 0 });
    }
    assert_eq!(world.logged("repo.hold")[0]["source"], "web");
    for missing in ["/item/9/hold", "/item/9/cancel", "/item/1/explode", "/repo/octo/none/hold", "/repo/../x/hold"] {
        web.post(missing, "").is(404);
    }
}

#[test]
fn a_browser_returns_to_its_page_and_is_told_once_what_happened() {
    let world = World::with(&[APP]);
    let web = Web::start(&world);
    let cookie = web.sign_in();
    let done = web.send("POST /repo/octo/app/hold", &[&cookie], "back=%2Flog%3Fitem%3D1").is(303);
    assert_eq!(done.header("Location"), "/log?item=1");
    let next = web.send("GET /log", &[&format!("{cookie}; {}", done.cookie())], "");
    assert_says(&next.body, &["octo/app is held"]);
    assert_says(next.header("Set-Cookie"), &["-said=;", "Max-Age=0"]);
    for elsewhere in
        ["//elsewhere.invalid", "http://elsewhere.invalid/queue", "/%5Celsewhere", "/log%0D%0AX:1", "/pause"]
    {
        assert_eq!(web.post("/unpause", &format!("back={elsewhere}")).header("Location"), "/queue");
    }
}

#[test]
fn a_browser_is_asked_before_the_grave_verbs_and_a_script_is_not() {
    let world = World::with(&[APP]);
    world.open_issue(APP, "Mend the fence");
    let web = Web::start(&world);
    let cookie = web.sign_in();
    for scripted in [false, true] {
        world.once();
        for (verb, before, after) in [
            ("cancel", "active", "interrupted"),
            ("abandon", "interrupted", "abandoned"),
            ("reset", "abandoned", "ready"),
        ] {
            let path = format!("/item/1/{verb}");
            if scripted {
                web.post(&path, "").is(303);
            } else {
                let question = web.send(&format!("POST {path}"), &[&cookie], "").is(200).body;
                assert_says(&question, &["Mend the fence", &path, "name=\"confirmed\" value=\"yes\""]);
                assert_eq!(world.item(APP, 1)["state"], before);
                web.send(&format!("POST {path}"), &[&cookie], "confirmed=yes").is(303);
            }
            assert_eq!(world.item(APP, 1)["state"], after);
        }
    }
}

#[test]
fn resume_passes_its_message_on_and_restart_begins_afresh() {
    let world = world_with_an_interrupted_item();
    let web = Web::start(&world);
    assert_eq!(web.post("/item/1/resume", "message=--use+%24oak%0D%0Aplease").is(303).header("Location"), "/item/1");
    assert_says(&world.worker(APP, 1).unwrap().prompt, &["--use $oak\nplease"]);
    web.post("/item/1/cancel", "").is(303);
    web.post("/item/1/restart", "").is(303);
    assert_says(&world.worker(APP, 1).unwrap().prompt, &["Title: Mend the fence"]);
}

#[test]
fn a_closed_gate_cannot_be_forced_and_can_be_waited_for() {
    let world = world_with_an_interrupted_item();
    world.ok("pause");
    let web = Web::start(&world);
    let refusal = web.post("/item/1/resume?force=1", "force=1&message=go+on").is(409).body;
    let words = world.exits(3, "resume 1").stderr;
    assert_says(&refusal, &[words.lines().next().unwrap().strip_prefix("refused: ").unwrap()]);
    assert_says(section(&refusal, "problem"), &["name=\"wait\"", "name=\"message\" value=\"go on\"", "/item/1/resume"]);
    assert!(!refusal.contains("--force"));
    web.post("/item/1/resume", "wait=yes").is(303);
    assert_eq!(world.queue(), ["octo/app#1 paused"]);

    // Waiting does not make an illegal verb legal, so it is not offered.
    let illegal = web.post("/item/1/restart", "").is(409).body;
    assert_says(&illegal, &["cannot restart item 1 (octo/app#1): it is ready"]);
    assert!(controls(section(&illegal, "problem")).is_empty());
    assert_says(web.post("/item/1/attach", "").is(409).body, &["robot-army attach 1"]);

    web.post("/item/1/cancel", "").is(303);
    web.post("/resume-all", "").is(303);
    assert_eq!(world.get("status")["queue"][0]["relaunch"], true);
}

#[test]
fn reset_and_retry_are_refused_as_on_the_command_line() {
    let world = world_with_an_interrupted_item();
    let draft = world.worktree_of(APP, 1).join("draft.txt");
    std::fs::write(&draft, "the only copy").unwrap();
    world.github.open_issue_as("stranger", APP, "Not yours", "", &["robot-army"]);
    world.once();
    let web = Web::start(&world);
    assert_says(web.post("/item/1/reset", "force=1").is(409).body, &["would lose work"]);
    assert!(draft.exists());
    assert_says(section(&web.post("/item/2/retry", "").is(409).body, "problem"), &["stranger"]);
}

#[test]
fn a_page_goes_by_the_daemons_cap() {
    let world = world_with_an_interrupted_item();
    let web = Web::start(&world);
    world.start_own_session(world.root()).unwrap();
    world.set("daemon.max_concurrent_sessions", 1).unwrap();
    let _daemon = world.start_daemon().unwrap();
    world.set("daemon.max_concurrent_sessions", 2).unwrap();
    assert_says(web.page("/active"), &["daemon running", "SESSION CAP MISMATCH", "1 of 1 sessions"]);
    assert_says(web.post("/item/1/resume", "").is(409).body, &["global_cap: "]);
}

#[test]
fn an_anomaly_is_acknowledged() {
    let world = World::with(&[APP]);
    world.open_issue(APP, "Vanishes");
    world.once();
    world.github.delete_issue(APP, 1);
    world.once();
    let web = Web::start(&world);
    let page = web.page("/anomalies");
    assert_says(&page, &["issue_gone", "count urgent\">1<"]);
    web.post(controls(section(&page, "anomalies"))[0], "").is(303);
    assert!(list(&world.get("anomalies")["anomalies"]).is_empty());
    assert_says(web.post("/anomalies/99/ack", "").is(409).body, &["there is no anomaly 99"]);
}
