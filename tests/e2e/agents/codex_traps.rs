//! Where Codex differs from Claude Code in ways that would lose work or a message.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;

use super::model::{LAST_WORDS, Refusal};
use super::rig::Rig;
use super::{BODY, MESSAGE};
use crate::support::{APP, assert_says};

#[test]
#[ignore = "needs the agents"]
fn codex_is_told_to_go_on_once_its_limit_resets() {
    let Some(rig) = Rig::codex() else { return };
    rig.model.refuse(Some(Refusal::UsageLimit { seconds: 10 }));
    rig.open_issue(APP, "Task");
    let _daemon = rig.start_daemon().unwrap();
    rig.eventually("the limit", || !rig.logged("usage_limit.reached").is_empty());
    rig.model.refuse(None);
    rig.until_item(APP, 1, "activity", "idle");
    assert!(rig.model.was_told("Carry on"));
}

#[test]
#[ignore = "needs the agents"]
fn a_conversation_that_never_read_its_issue_is_given_it_again() {
    let Some(rig) = Rig::codex() else { return };
    rig.model.refuse(Some(Refusal::SignedOut));
    rig.open_issue_saying("Task", BODY);
    let _daemon = rig.start_daemon().unwrap();
    rig.until_item(APP, 1, "activity", "needs_you");
    rig.ok("cancel 1 --yes");
    rig.model.refuse(None);
    rig.ok("resume 1");
    rig.eventually("the issue", || rig.model.was_told(BODY) && rig.model.was_told("Never merge"));
}

/// Escape has stalled the queue, which holds the message, and then the session is cancelled.
fn a_queued_message_arrives_once_after(verb: &str) {
    let Some(rig) = Rig::codex() else { return };
    rig.open_issue(APP, "Task");
    let _daemon = rig.start_daemon().unwrap();
    rig.until_item(APP, 1, "activity", "idle");
    rig.model.set_paused(true);
    rig.ok("tell 1 Wait");
    rig.until_item(APP, 1, "activity", "working");
    let terminal = crate::terminal::Terminal::run(&rig, &["attach", "1"]);
    terminal.until_shows("Wait");
    terminal.press(&["Escape"]);
    rig.until_item(APP, 1, "activity", "idle");
    rig.model.set_paused(false);
    rig.verb("tell", APP, 1, &[MESSAGE]).success().unwrap();
    let is_kept = "SELECT count(*) FROM messages WHERE instr(progress, 'kept')";
    rig.eventually("its queue to take it", || rig.database().query_row(is_kept, [], |row| row.get(0)) == Ok(1));
    rig.ok("cancel 1 --yes");
    assert_eq!(rig.item(APP, 1)["feedback"]["messages"], json!([MESSAGE]));

    rig.ok(&format!("{verb} 1"));
    rig.eventually("the message", || {
        rig.model.was_told(MESSAGE) && rig.item(APP, 1)["feedback"]["messages"] == json!([])
    });
    rig.ok("tell 1 Last");
    rig.eventually("all that was queued before this", || rig.model.was_told(r"says:\n\nLast"));
    assert_eq!((rig.model.times_told(MESSAGE), rig.model.was_told("Carry on")), (1, false));
}

#[test]
#[ignore = "needs the agents"]
fn a_message_left_in_the_queue_arrives_once_at_a_resume() {
    a_queued_message_arrives_once_after("resume");
}

#[test]
#[ignore = "needs the agents"]
fn a_message_left_in_the_queue_arrives_once_at_a_restart() {
    a_queued_message_arrives_once_after("restart");
}

#[test]
#[ignore = "needs the agents"]
fn a_worktree_is_not_vacant_while_the_users_codex_is_aimed_at_it_or_its_server_works_there() {
    let Some(rig) = Rig::codex() else { return };
    rig.open_issue(APP, "Task");
    let _daemon = rig.start_daemon().unwrap();
    rig.until_item(APP, 1, "activity", "idle");
    rig.ok("cancel 1 --yes");
    let terminal = rig.own_codex(&format!("--cd '{}' Hello", rig.worktree_of(APP, 1).display()));
    terminal.until_shows(LAST_WORDS);
    rig.refuses("reset 1 --yes", &["a Codex session", "is running in"]);

    rig.model.set_paused(true);
    terminal.press(&["Linger"]);
    terminal.until_shows("Linger");
    rig.eventually("its next turn", || {
        terminal.press(&["Enter"]);
        rig.model.was_told("Linger")
    });
    terminal.close();
    rig.eventually("its terminal to be gone", || rig.counted() == [0, 0, 0]);
    rig.refuses("reset 1 --yes", &["a Codex session", "is running in"]);
    rig.model.set_paused(false);
    rig.eventually("the turn's end to free it", || rig.verb("reset", APP, 1, &["--yes"]).code == 0);
}

#[test]
#[ignore = "needs the agents"]
fn the_offer_of_an_update_does_not_stop_a_resume() {
    let Some(rig) = Rig::codex() else { return };
    rig.configure_codex(&["check_for_update_on_startup"]);
    let newer = json!({"latest_version": "999.0.0", "last_checked_at": Timestamp::now()});
    rig.write(".codex/version.json", &newer.to_string());
    rig.open_issue(APP, "Task");
    let _daemon = rig.start_daemon().unwrap();
    rig.until_item(APP, 1, "activity", "idle");
    rig.ok("cancel 1 --yes");
    rig.verb("resume", APP, 1, &["--message", MESSAGE]).success().unwrap();
    rig.eventually("the message", || rig.model.was_told(MESSAGE));
}

#[test]
#[ignore = "needs the agents"]
fn codex_is_told_the_way_out_of_what_a_rebase_leaves_in_its_sandbox() {
    let Some(rig) = Rig::codex() else { return };
    rig.model.will_run(
        r#"touch jar && git add jar && git commit -m Jar && git rebase -f HEAD~1 && ! git merge origin/main &&
           rm "$(git rev-parse --git-path CHERRY_PICK_HEAD)" && git merge origin/main && touch merged"#,
    );
    rig.open_issue(APP, "Task");
    let _daemon = rig.start_daemon().unwrap();
    rig.until_item(APP, 1, "activity", "idle");
    assert!(rig.model.was_told(r#"run `rm \"$(git rev-parse --git-path CHERRY_PICK_HEAD)\"`"#));
    rig.eventually("the merge", || rig.worktree_of(APP, 1).join("merged").exists());
}

#[test]
#[ignore = "needs the agents"]
fn doctor_names_hooks_until_they_are_trusted() {
    let Some(rig) = Rig::codex() else { return };
    let events = "PermissionRequest PostCompact PostToolUse PreCompact PreToolUse SessionEnd SessionStart Stop \
                  SubagentStart SubagentStop UserPromptSubmit";
    let group = json!([{"hooks": [{"type": "command", "command": "true"}]}]);
    let hooks: BTreeMap<_, _> = events.split(' ').map(|event| (event, &group)).collect();
    let (hooks, clone) = (json!({"hooks": hooks}).to_string(), rig.clone_of(APP));
    rig.write(".codex/hooks.json", &hooks);
    rig.write(clone.join(".codex/hooks.json").to_str().unwrap(), &hooks);
    for git in [&["add", "."][..], &["commit", "-m", "Hooks"], &["push", "origin", "main"]] {
        rig.git(&clone, git).unwrap();
    }
    rig.onboard(APP).unwrap();
    assert_says(rig.exits(4, "doctor").stdout, &["run `codex` and trust", "hooks.json on its base branch"]);

    let terminal = rig.own_codex("--no-daemon Hello");
    terminal.until_shows("Hooks need review");
    rig.eventually("the dialog to be answered", || {
        terminal.press(&["2", "Enter"]);
        rig.model.was_told("Hello")
    });
    assert!(!rig.ok("doctor").stdout.contains("Hooks need review"));
}

#[test]
#[ignore = "needs the agents"]
fn doctor_names_a_setting_or_a_feature_that_codex_does_not_know() {
    let Some(rig) = Rig::codex() else { return };
    for (argument, name) in [("-cmodel_reasoning_efort=high", "model_reasoning_efort"), ("--enable=hoks", "hoks")] {
        rig.set("codex.args", ["--profile=night", argument]).unwrap();
        assert_says(rig.exits(4, "doctor").stdout, &["Codex refuses `[codex] args`", name]);
    }
    rig.write(".codex/night.config.toml", "[model_providers.own]\nname = 'own'\nbase_url = 'http://127.0.0.1:1'");
    rig.set("codex.args", ["--profile=night", "-c", "model_provider=own", "--enable", "hooks"]).unwrap();
    rig.ok("doctor");
}
