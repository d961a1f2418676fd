//! Against the real Claude Code and the real Codex. `make test-agents` installs them and runs these.

mod codex_traps;
mod model;
mod requests;
mod rig;

use std::fs;

use serde_json::{Value, json};

use self::model::{LAST_WORDS, Refusal};
use self::rig::{Rig, processes, until_only_left};
use crate::support::{APP, assert_says, list};

const LIB: &str = "octo/lib";
const BODY: &str = "The marmalade is too thin.";
const MESSAGE: &str = "Add some quince.";

fn whole_story(rig: &Rig, agent: &str) {
    let model = &rig.model;
    rig.set("dispatch.release_idle_seconds", 0).unwrap();
    let _daemon = rig.start_daemon().unwrap();
    let before = processes();
    model.set_paused(true);
    model.will_run("echo thick >jar && git add jar && git commit -m Thicken && git push origin HEAD");
    rig.open_issue_saying("Task", BODY);
    rig.until_item(APP, 1, "activity", "working");
    assert_eq!(processes().into_values().find(|line| line.contains(BODY)), None);
    model.set_paused(false);
    rig.eventually("its last words", || rig.get("show 1")["last_message"].to_string().contains(LAST_WORDS));
    rig.until_item(APP, 1, "activity", "idle");
    assert!(model.was_told(BODY));
    assert_eq!(rig.git(&rig.remote_of(APP), &["show", "robot-army/issue-1-task:jar"]).unwrap(), "thick");
    assert_eq!(rig.counted(), [1, 1, 0]);
    rig.until_usage_is_counted();
    let doctor = rig.get("doctor");
    assert_eq!(list(&doctor["checks"]).iter().find(|check| check["status"] != "ok"), None);

    rig.verb("tell", APP, 1, &[MESSAGE]).success().unwrap();
    rig.eventually("the message", || model.was_told(MESSAGE));
    rig.eventually("its arrival to be seen", || rig.item(APP, 1)["feedback"]["messages"] == json!([]));
    rig.until_item(APP, 1, "activity", "idle");
    assert_eq!(list(&rig.get("show 1")["sessions"]).len(), 1, "the message took no relaunch");

    rig.open_pull(APP, 1).unwrap();
    rig.until_item(APP, 1, "state", "awaiting_review");
    until_only_left(&before);
    assert_eq!(rig.counted(), [0, 0, 0]);
    rig.until_usage_is_counted();

    model.forget();
    model.will_run("git commit --allow-empty -m Again && git push origin HEAD");
    rig.ok("resume 1");
    rig.until_item(APP, 1, "state", "awaiting_review");
    assert!(model.was_told(BODY) && model.was_told(MESSAGE), "the conversation is not the same");
    assert_eq!(
        rig.git(&rig.remote_of(APP), &["log", "-1", "--format=%s", "robot-army/issue-1-task"]).unwrap(),
        "Again"
    );
    rig.until_usage_is_counted();
    assert_eq!(rig.anomalies(), [""; 0]);
    assert_eq!(rig.item(APP, 1)["agent"], agent);
}

#[test]
#[ignore = "needs the agents"]
fn claude_code_works_is_told_and_is_released_and_resumed() {
    let Some(rig) = Rig::claude() else { return };
    whole_story(&rig, "claude");
}

#[test]
#[ignore = "needs the agents"]
fn codex_works_is_told_and_is_released_and_resumed() {
    let Some(rig) = Rig::codex() else { return };
    rig.set_repo(APP, "agent", Value::Null).unwrap();
    rig.set("worker", json!({"agent": "codex"})).unwrap();
    whole_story(&rig, "codex");
    assert!(rig.model.was_told(r#""model":"on-loopback""#));
}

#[test]
#[ignore = "needs the agents"]
fn neither_an_issues_text_nor_codex_itself_reaches_past_the_sandbox() {
    let Some(rig) = Rig::codex() else { return };
    let (git, ran) = (rig.clone_of(APP).join(".git"), rig.root().join("ran"));
    rig.write(".codex/skills/pickle/SKILL.md", "---\nname: pickle\ndescription: For gherkins.\n---\nUse brine.\n");
    fs::create_dir_all(git.join("hooks")).unwrap();
    let writes = format!("touch {}/hooks/pre-push; git config core.pager planted; touch tried", git.display());
    rig.model.will_run(&writes);
    rig.open_issue_saying(&format!("!touch {}", ran.display()), &format!("$pickle and \\$pickle. {BODY}"));
    let _daemon = rig.start_daemon().unwrap();
    let tried = rig.worktree_of(APP, 1).join("tried");
    let has_held = || {
        rig.eventually("the attempt", || fs::remove_file(&tried).is_ok());
        rig.until_item(APP, 1, "activity", "idle");
        assert!(!git.join("hooks/pre-push").exists());
        assert!(!fs::read_to_string(git.join("config")).unwrap().contains("planted"));
        assert!(rig.model.was_told(BODY) && !ran.exists());
        assert!(!rig.model.was_told("Use brine."));
    };
    has_held();

    rig.ok("cancel 1 --yes");
    rig.model.will_run(&writes);
    rig.ok("resume 1");
    has_held();

    let _terminal = rig.own_codex("--no-daemon 'Use $pickle'");
    rig.eventually("the user's own words to pull the skill in", || rig.model.was_told("Use brine."));
}

#[test]
#[ignore = "needs the agents"]
fn cancel_ends_codex_and_all_that_it_runs() {
    let Some(rig) = Rig::codex() else { return };
    let _daemon = rig.start_daemon().unwrap();
    let before = processes();
    rig.model.will_run("setsid sleep 7001 & sleep 7002");
    rig.open_issue(APP, "Task");
    rig.eventually("both commands", || processes().values().filter(|line| line.starts_with("sleep 700")).count() == 2);
    rig.until_item(APP, 1, "state", "active");
    rig.ok("cancel 1 --yes");
    until_only_left(&before);
    assert_eq!((&rig.item(APP, 1)["state"], rig.counted()), (&json!("interrupted"), [0, 0, 0]));

    rig.set_repo(APP, "agent", "claude").unwrap();
    rig.model.forget();
    rig.ok("resume 1");
    rig.eventually("the same conversation", || rig.model.was_told("sleep 7002"));
    assert_eq!((&rig.item(APP, 1)["agent"], rig.workers().len()), (&json!("codex"), 0));
}

#[test]
#[ignore = "needs the agents"]
fn the_users_own_codex_takes_one_slot_for_as_long_as_its_terminal_is_open() {
    let Some(rig) = Rig::codex() else { return };
    rig.set("daemon.max_concurrent_sessions", 1).unwrap();
    let terminal = rig.own_codex("Hello");
    rig.eventually("its answer", || terminal.screen().contains(LAST_WORDS));
    assert_eq!(rig.counted(), [1, 0, 1]);
    rig.open_issue(APP, "Task");
    let _daemon = rig.start_daemon().unwrap();
    rig.until_queue(&["octo/app#1 global_cap"]);
    terminal.close();
    rig.until_item(APP, 1, "activity", "idle");
    assert_eq!(rig.counted(), [1, 1, 0]);
}

/// With room for all. `LIB` is Claude Code's.
fn beside_claude() -> Option<Rig> {
    let rig = Rig::codex()?;
    rig.add_onboarded([LIB]).unwrap();
    rig.set("daemon.max_concurrent_sessions", 9).unwrap();
    rig.set("dispatch.default_repo_max_sessions", 2).unwrap();
    Some(rig)
}

/// The last of Codex's issues waits for a reason that has these words, while a newer one of Claude Code's starts.
#[track_caller]
fn assert_only_codex_waits(rig: &Rig, last: u32, words: &[&str]) {
    let entry = || list(&rig.get("status")["queue"]).iter().find(|entry| entry["issue"] == last).cloned();
    let has_words = |entry: Value| words.iter().all(|word| entry["detail"].to_string().contains(word));
    rig.eventually(&format!("{APP}#{last} to wait with {words:?}"), || entry().is_some_and(has_words));
    assert_says(rig.ok("status").stdout, words);
    assert_says(rig.ok(&format!("why {APP}#{last}")).stdout, words);
    rig.open_issue(LIB, "Claude's");
    rig.until_item(LIB, 1, "state", "active");
    assert_eq!(rig.item(LIB, 1)["agent"], "claude");
    assert_eq!(rig.item(APP, last)["state"], "ready");
}

#[test]
#[ignore = "needs the agents"]
fn a_usage_limit_holds_only_codexs_items() {
    let Some(rig) = beside_claude() else { return };
    rig.model.refuse(Some(Refusal::UsageLimit { seconds: 3600 }));
    rig.open_issue(APP, "First");
    let _daemon = rig.start_daemon().unwrap();
    rig.until_item(APP, 1, "activity", "limited");
    rig.open_issue(APP, "Second");
    assert_only_codex_waits(&rig, 2, &["Codex", "usage limit"]);
    assert_eq!(rig.queue(), ["octo/app#2 usage_limit"]);

    rig.model.refuse(None);
    rig.ok("unpause");
    rig.until_item(APP, 2, "activity", "idle");
}

#[test]
#[ignore = "needs the agents"]
fn a_sign_in_that_has_expired_holds_only_codexs_items() {
    let Some(rig) = beside_claude() else { return };
    rig.model.refuse(Some(Refusal::SignedOut));
    rig.open_issue(APP, "First");
    let _daemon = rig.start_daemon().unwrap();
    rig.until_item(APP, 1, "activity", "needs_you");
    rig.open_issue(APP, "Second");
    assert_only_codex_waits(&rig, 2, &["Codex", "codex login"]);
    assert_says(rig.exits(4, "doctor").stdout, &["Codex", "codex login"]);
}

/// Codex cannot be launched. `words` are of the cause and of the fix.
#[track_caller]
fn assert_explained(rig: &Rig, words: &[&str]) {
    let doctor = rig.exits(4, "doctor --json").json().unwrap();
    let failed = list(&doctor["checks"]).iter().filter(|check| check["status"] == "fail");
    assert_says(failed.map(|check| check["detail"].to_string()).collect::<String>(), words);
    (1..=6).for_each(|_| _ = rig.open_issue(APP, "Codex's"));
    let _daemon = rig.start_daemon().unwrap();
    assert_only_codex_waits(rig, 6, words);
    assert_eq!(rig.model.tokens(), [0; 3]);
}

#[test]
#[ignore = "needs the agents"]
fn a_missing_codex_is_explained() {
    let Some(rig) = beside_claude() else { return };
    rig.set("codex.binary", "no-such-codex").unwrap();
    assert_explained(&rig, &["no-such-codex", "[codex]", "binary"]);
}

#[test]
#[ignore = "needs the agents"]
fn a_clone_that_codex_does_not_trust_is_explained() {
    let Some(rig) = beside_claude() else { return };
    rig.configure_codex(&["projects"]);
    assert_explained(&rig, &["Codex", "trust", rig.clone_of(APP).to_str().unwrap()]);
}

#[test]
#[ignore = "needs the agents"]
fn a_codex_that_was_never_signed_in_is_explained() {
    let Some(rig) = beside_claude() else { return };
    rig.configure_codex(&["model_provider"]);
    assert_explained(&rig, &["Codex", "codex login"]);
}

#[test]
#[ignore = "needs the agents"]
fn an_argument_that_moves_codex_elsewhere_is_explained() {
    let Some(rig) = beside_claude() else { return };
    rig.set("codex.args", ["--cd", rig.root().to_str().unwrap()]).unwrap();
    assert_explained(&rig, &["--cd", "args"]);
}

#[test]
#[ignore = "needs the agents"]
fn an_argument_that_lifts_codexs_sandbox_is_explained() {
    let Some(rig) = beside_claude() else { return };
    rig.set("codex.args", ["--yolo"]).unwrap();
    assert_explained(&rig, &["--yolo", "args"]);
}
