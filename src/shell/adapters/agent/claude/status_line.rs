//! The status line, whose input alone has the live cost and the subscription's allowances.
//!
//! Ours replaces the user's, so it runs theirs. The shell does that, and so no failure of the helper can hide it.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::{ClaudeHome, json, usage};
use crate::core::budget::{Allowance, Window};
use crate::core::usage::LiveFigures;
use crate::shell::adapters::agent::figures::FiguresFile;
use crate::shell::adapters::os::subprocess::shell_word;
use crate::shell::error::{Context, Result};

const PATIENCE: Duration = Duration::from_secs(3);

/// The user's `statusLine`: its command, and its other keys, such as `padding`.
#[derive(Default)]
pub struct StatusLine(Map<String, Value>);

impl ClaudeHome {
    /// As a session with these further arguments would find it in the user's, the project's and the local settings.
    pub fn status_line(&self, clone: &Path, worktree: &Path, arguments: &[String]) -> StatusLine {
        let by_rising_precedence = [
            ("user", self.directory().join("settings.json")),
            ("project", worktree.join(".claude/settings.json")),
            ("local", worktree.join(".claude/settings.local.json")),
            ("local", clone.join(".claude/settings.local.json")),
        ];
        let mut words = arguments.iter().flat_map(|argument| argument.splitn(2, '='));
        let sources = words.find(|&word| word == "--setting-sources").and_then(|_| words.next());
        let keys = |(source, file): (&str, PathBuf)| {
            let is_read = sources.is_none_or(|sources| sources.split(',').any(|named| named.trim() == source));
            let settings = (is_read && file.is_file()).then(|| fs::read(file).ok()).flatten()?;
            json::parse(&settings).ok()?["statusLine"].as_object().cloned()
        };
        StatusLine(by_rising_precedence.into_iter().filter_map(keys).flatten().collect())
    }
}

impl StatusLine {
    /// The setting that gives the same input first to `helper` and then to the user's command.
    pub(super) fn after(&self, helper: &str) -> Value {
        let own = self.0.get("command").and_then(Value::as_str).filter(|own| !own.contains('\0'));
        let own = shell_word(Path::new(own.unwrap_or(":")));
        // The full stop keeps the shell from dropping a final line feed.
        let feed = r#"printf %s "${input%.}""#;
        let command = format!("input=$(cat; echo .); {feed} | {helper} >/dev/null 2>&1; {feed} | eval {own}");
        let mut keys = self.0.clone();
        keys.extend([("type".into(), "command".into()), ("command".into(), command.into())]);
        keys.into()
    }
}

/// The helper's part: it adds what its input says to the session's figures.
pub(super) fn record(files: &Path) -> Result<()> {
    // The user's own line waits for this one, and a file system may hang.
    let give_up = || {
        thread::sleep(PATIENCE);
        std::process::exit(1)
    };
    thread::Builder::new().spawn(give_up).context("cannot start a thread")?;
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input).context("cannot read the status line's input")?;
    FiguresFile::among(files).update(|figures| note(figures, &input, Timestamp::now()))
}

fn note(figures: &mut LiveFigures, input: &[u8], now: Timestamp) {
    let input = json::parse(input).unwrap_or_default();
    // It comes to name a file.
    let conversation = input["session_id"].as_str().filter(|id| !id.contains('/'));
    let cost = input["cost"]["total_cost_usd"].as_f64().and_then(usage::dollars);
    if let Some((conversation, cost)) = conversation.zip(cost) {
        figures.note_cost(conversation, cost, now);
    }
    for (name, window) in [("five_hour", Window::FiveHour), ("seven_day", Window::Weekly)] {
        let limit = &input["rate_limits"][name];
        let resets_at = limit["resets_at"].as_f64().and_then(|time| Timestamp::from_second(time as i64).ok());
        if let Some((used, resets_at)) = limit["used_percentage"].as_f64().zip(resets_at) {
            // It was a fraction once, so 29 may arrive as 28.999999999999996.
            figures.note_allowance(Allowance { window, used_percent: (used + 1e-6) as u32, resets_at }, now);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use serde_json::json;

    use super::*;
    use crate::core::budget::Usd;

    #[test]
    fn each_key_comes_from_the_most_particular_settings_that_have_it() {
        let root = tempfile::tempdir().unwrap();
        let [home, clone, worktree] = ["home", "clone", "worktree"].map(|name| root.path().join(name));
        let claude = ClaudeHome { home: home.clone(), config_dir: None };
        let set = |folder: &Path, file: &str, text: &str| {
            fs::create_dir_all(folder.join(".claude")).unwrap();
            fs::write(folder.join(".claude").join(file), text).unwrap();
        };
        let found = |arguments: &[String]| Value::from(claude.status_line(&clone, &worktree, arguments).0);
        assert_eq!(found(&[]), json!({}));
        set(&home, "settings.json", r#"{"statusLine": {"command": "user", "padding": 2}}"#);
        set(&worktree, "settings.json", r#"{"statusLine": {"command": "project"}}"#);
        set(&clone, "settings.local.json", "{ malformed");
        assert_eq!(found(&[]), json!({"command": "project", "padding": 2}));
        set(&worktree, "settings.local.json", r#"{"statusLine": {"command": "local"}}"#);
        assert_eq!(found(&[])["command"], "local");
        assert_eq!(found(&["--setting-sources=user".into()])["command"], "user");
        assert_eq!(found(&["--setting-sources".into(), "project".into()]), json!({"command": "project"}));
    }

    #[test]
    fn the_users_line_gets_the_same_input_whatever_becomes_of_the_helper() {
        let shown = |own: Value, helper: &str| {
            let setting = StatusLine(own.as_object().unwrap().clone()).after(helper);
            assert_eq!(setting["padding"], own["padding"]);
            let line =
                format!("printf '%s\\n' '{{\"a\": \"\\n %s $HOME\"}}' | ({})", setting["command"].as_str().unwrap());
            let ran = Command::new("sh").args(["-c", &line]).output().unwrap();
            assert!(ran.status.success() && ran.stderr.is_empty(), "{ran:?}");
            String::from_utf8(ran.stdout).unwrap()
        };
        for helper in ["cat", "false", "/removed/robot-army"] {
            let own = json!({"command": "printf '<'; cat # it's a comment", "padding": 1});
            assert_eq!(shown(own, helper), "<{\"a\": \"\\n %s $HOME\"}\n");
            assert_eq!(shown(json!({}), helper), "");
        }
    }

    #[test]
    fn an_input_gives_what_it_has_and_a_bad_one_nothing() {
        let (mut figures, now) = (LiveFigures::default(), Timestamp::constant(5, 0));
        for bad in
            ["", "[]", r#"{"session_id": "../x", "cost": {"total_cost_usd": 1}, "rate_limits": {"five_hour": 3}}"#]
        {
            note(&mut figures, bad.as_bytes(), now);
        }
        assert_eq!(figures, LiveFigures::default());
        let limits = json!({"seven_day": {"used_percentage": 0.29 * 100.0, "resets_at": 9}});
        let input = json!({"session_id": "c", "cost": {"total_cost_usd": 1.5}, "rate_limits": limits});
        note(&mut figures, input.to_string().as_bytes(), now);
        assert_eq!((figures.costs["c"].usd, figures.costs["c"].at), (Usd(1_500_000), now));
        let weekly = Allowance { window: Window::Weekly, used_percent: 29, resets_at: Timestamp::constant(9, 0) };
        assert_eq!(figures.allowances.latest(), [weekly]);
    }
}
