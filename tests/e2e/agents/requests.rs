//! What answering a request rests on in the real Claude Code.

use serde_json::{Value, json};

use super::rig::{Rig, processes};
use crate::answering::{announced, requests};
use crate::support::APP;
use crate::terminal::Terminal;

const BODY: &str = "The fence leans.";

/// Its session is allowed nothing beforehand.
fn asking() -> Option<Rig> {
    let rig = Rig::claude()?;
    rig.set("worker.args", json!([])).unwrap();
    rig.open_issue_saying("Task", BODY);
    Some(rig)
}

/// Gives the id of the request whose input has these words, once there are just `count` that can be answered.
fn until_asks(rig: &Rig, count: usize, words: &str) -> String {
    rig.until_item(APP, 1, "activity", "needs_you");
    let mut id = None;
    rig.eventually(words, || {
        let mut all = requests(rig);
        all.retain(|one| one["answerable"] == true);
        let found = all.iter().find(|one| all.len() == count && one["input"].to_string().contains(words));
        id = found.and_then(|one| one["id"].as_str()).map(str::to_owned);
        id.is_some()
    });
    id.unwrap()
}

#[test]
#[ignore = "needs the agents"]
fn subagents_are_answered_from_afar_and_in_the_terminal_of_whoever_attaches() {
    let names = ["allowed", "denied", "attended"];
    let task =
        |name| json!({"description": "Mend", "prompt": format!("Be {name}."), "subagent_type": "general-purpose"});
    let Some(rig) = asking() else { return };
    rig.model.will_call(BODY, &names.map(|name| ("Agent", task(name))));
    for name in names {
        rig.model.will_call(&format!("Be {name}."), &[("Bash", json!({"command": format!("touch {name}")}))]);
    }
    let _daemon = rig.start_daemon().unwrap();
    let is_made = |name| rig.worktree_of(APP, 1).join(name).exists();
    let id = until_asks(&rig, 3, "allowed");
    rig.eventually("the event", || announced(&rig).iter().any(Value::is_string));
    rig.ok(&format!("allow 1 --request {id}"));
    rig.eventually("the allowed command", || is_made("allowed"));
    rig.ok(&format!("deny 1 quince --request {}", until_asks(&rig, 2, "denied")));
    rig.eventually("the reason", || rig.model.was_told("quince"));

    let terminal = Terminal::run(&rig, &["attach", "1"]);
    terminal.until_shows("proceed?");
    rig.eventually("its request", || requests(&rig).iter().any(|one| one["input"]["command"] == "touch attended"));
    rig.eventually("the attended command", || {
        terminal.press(&["Enter"]);
        is_made("attended")
    });
    assert!(!is_made("denied"));
}

#[test]
#[ignore = "needs the agents"]
fn a_command_that_the_users_hook_has_approved_is_not_listed_beside_one_that_waits() {
    let Some(rig) = asking() else { return };
    let file = rig.root().join("outside");
    rig.write("outside", "text");
    let slow = json!({"command": format!("sleep 7003; cat '{}'", file.display())});
    rig.model.will_call(BODY, &[("Bash", slow), ("Read", json!({"file_path": file}))]);
    let verdict =
        json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}});
    let hook = json!({"matcher": "Bash", "hooks": [{"type": "command", "command": format!("echo '{verdict}'")}]});
    let settings = json!({"hooks": {"PermissionRequest": [hook]}});
    std::fs::write(rig.claude_dir().join("settings.json"), settings.to_string()).unwrap();
    let _daemon = rig.start_daemon().unwrap();
    rig.eventually("the command", || processes().values().any(|line| line.starts_with("sleep 7003")));
    rig.ok(&format!("deny 1 --request {}", until_asks(&rig, 1, "file_path")));
    assert_eq!(rig.logged("request.denied")[0]["detail"]["tool"], "Read");
}
