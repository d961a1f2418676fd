//! The lines here are shaped as Codex 0.177 writes them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::observer::{Conversation, entry_of};
use super::*;
use crate::core::checkup::CheckStatus::{Fail, Warn};
use crate::core::item::activity::{ErrorKind, Limit, Response, Status};
use crate::core::usage::{Tokens, Used};
use crate::shell::adapters::agent::Prompt;
use crate::shell::tests::fuzz;

/// Made on 2026-12-29, in UTC.
const ID: &str = "01a2c015-cf5c-7cd3-a8b4-eb08bf197c21";

fn at(second: i64) -> Timestamp {
    Timestamp::constant(1_798_518_984 + second, 0)
}

fn line(second: i64, kind: &str, mut payload: Value) -> String {
    let is_outermost = matches!(kind, "session_meta" | "token_usage_record");
    if !is_outermost {
        payload["type"] = kind.into();
    }
    format!(
        "{}\n",
        json!({"timestamp": at(second), "type": if is_outermost { kind } else { "event_msg" }, "payload": payload})
    )
}

fn bare(second: i64, kind: &str) -> String {
    line(second, kind, json!({}))
}

fn used(second: i64) -> String {
    let usage = json!({"input_tokens": 100, "cached_input_tokens": 40, "output_tokens": 10});
    line(second, "token_usage_record", json!({"response_id": "r", "usage": usage}))
}

fn refused(second: i64, info: Value) -> String {
    line(second, "task_complete", json!({"error": {"codex_error_info": info}}))
}

struct Scratch {
    folder: TempDir,
    home: CodexHome,
}

impl Scratch {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { home: CodexHome(folder.path().to_owned()), folder }
    }

    /// In the folder of the day before, as a clock in America would have it.
    fn rollout(&self, id: &str, lines: &[String]) -> PathBuf {
        let file = self.home.rollouts().join(format!("2026/12/28/rollout-2026-12-28T23-36-24-{id}.jsonl"));
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, lines.concat()).map(|()| file).unwrap()
    }

    /// Its program says that it is signed out.
    fn settings(&self, args: &[&str]) -> AgentSettings {
        let binary = self.folder.path().join("codex");
        if !binary.exists() {
            std::os::unix::fs::symlink(which::which("false").unwrap(), &binary).unwrap();
        }
        let args = args.iter().map(|&arg| arg.to_owned()).collect();
        AgentSettings {
            kind: AgentKind::Codex,
            binary,
            args,
            model: None,
            permission_mode: "auto",
            env: BTreeMap::new(),
        }
    }

    fn invocation(&self, resume: bool, prompt: &str) -> Invocation {
        let (settings, root, git_folders) =
            (&self.settings(&[]), self.folder.path(), &|| Ok(vec!["/c/.git/objects".into()]));
        let (files, prompt) = (&root.join("attempt"), prompt.to_owned());
        let launch = Launch {
            settings,
            conversation: ID,
            resume,
            name: "",
            prompt,
            clone: root,
            worktree: root,
            git_folders,
            approved: &[],
            files,
            terminal: None,
        };
        self.home.invocation(launch).unwrap()
    }
}

#[test]
fn a_prompt_is_in_a_private_file_and_only_a_conversation_at_rest_that_knows_its_task_is_sent_it() {
    let scratch = Scratch::new();
    let file = scratch.folder.path().join("attempt.md");
    let ended = |how| vec![used(0), bare(1, how)];
    for (resume, lines) in [
        (false, ended("task_complete")),
        (true, ended("turn_aborted")),
        (true, ended("task_started")),
        (true, vec![bare(1, "task_complete")]),
    ] {
        scratch.rollout(ID, &lines);
        let Invocation { arguments, prompt, .. } = scratch.invocation(resume, "!secret");
        assert!(!arguments.concat().contains("secret") && arguments.last().unwrap().contains(file.to_str().unwrap()));
        assert!(arguments.last().unwrap().contains("--git-path CHERRY_PICK_HEAD"));
        assert_eq!((prompt, fs::read_to_string(&file).unwrap()), (Prompt::Arranged, "!secret".into()));
    }
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    scratch.rollout(ID, &ended("task_complete"));
    let Invocation { arguments, prompt, .. } = scratch.invocation(true, "more");
    assert_eq!((prompt, arguments.contains(&"--".to_owned())), (Prompt::Message("more".into()), false));
    scratch.rollout(ID, &ended("turn_aborted"));
    assert!(scratch.invocation(true, "").arguments.last().unwrap().contains("do nothing yet"));
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

#[test]
fn an_argument_that_would_undo_the_launch_is_named_however_it_is_spelled() {
    let objection = |line| Options::of(&words(line)).objection(true);
    for (line, name) in [
        ("--cd=/x", "--cd"),
        ("-C/x", "-C"),
        ("-s read-only", "-s"),
        ("--search exec", "exec"),
        ("-m x", "-m"),
        ("-c sandbox_workspace_write.network_access=false", "-c sandbox_workspace_write.network_access"),
        ("-csandbox_workspace_write.exclude_slash_tmp=false", "-c sandbox_workspace_write.exclude_slash_tmp"),
        ("--config=sandbox_workspace_write\t={writable_roots=[]}", "--config sandbox_workspace_write"),
    ] {
        assert!(objection(line).unwrap().starts_with(&format!("remove {name} from")), "{line}");
    }
    assert_eq!(objection("-p night --search -c a=-s --add-dir /x --enable=y"), None);
    assert_eq!(objection("-c sandbox_workspace_write.writable_roots=['/network_access']"), None);
}

#[test]
fn only_its_command_says_that_a_process_is_no_session() {
    let lines = ["--no-daemon -- update", "-p sandbox", "exec login", "-c a=b app-server", "queue --thread=x"];
    assert_eq!(lines.map(|line| observer::is_a_session(&words(line))), [true, true, true, false, false]);
}

#[test]
fn trust_and_sign_in_go_by_every_layer_of_its_configuration() {
    let scratch = Scratch::new();
    let write = |name: &str, text: &str| fs::write(scratch.folder.path().join(name), text).unwrap();
    let obstacle = |args: &[&str]| match scratch.home.obstacle(&scratch.settings(args), Path::new("/src/app")).unwrap()
    {
        Some(Obstacle::AgentUnready { problem }) => problem,
        other => format!("{other:?}"),
    };
    assert!(obstacle(&[]).contains("login`"));
    write("auth.json", "{}");
    write(
        "config.toml",
        "\u{feff}projects.'/src'.trust_level = 'trusted'\r\nmodel_providers.own.env_key = 'A_KEY_THAT_IS_UNSET'",
    );
    write("night.config.toml", "projects.'/src/app'.trust_level = 'trusted'");
    assert!(obstacle(&[]).contains("Untrusted"));
    assert_eq!(
        [obstacle(&["-p", "night"]), obstacle(&["-c", r#"projects."/src/app".trust_level=trusted"#])],
        ["None", "None"]
    );
    assert!(obstacle(&["-cmodel_provider=own"]).contains("without A_KEY_THAT_IS_UNSET"));
    write("config.toml", "key = 'sk-secret");
    assert!(obstacle(&[]).contains("malformed") && !obstacle(&[]).contains("sk-secret"));
}

#[test]
fn a_session_does_what_its_own_turns_say_and_not_those_of_an_earlier_one() {
    let scratch = Scratch::new();
    let entry = |rollouts: &[(&str, &[String])], now| {
        let read = |&(id, lines): &(&str, &[String])| {
            let (file, mut conversation) = (scratch.rollout(id, lines), Conversation::default());
            conversation.read_on(&file, at(10)).map(|()| (file, conversation)).unwrap()
        };
        let entry = entry_of(&rollouts.iter().map(read).collect(), at(now)).unwrap();
        (entry.conversation.unwrap(), entry.report.status, entry.report.prompted)
    };
    let (busy, done) = ([bare(11, "task_started")], [bare(11, "task_started"), bare(12, "turn_aborted")]);
    assert_eq!(entry(&[(ID, &[bare(9, "task_started")])], 20), (ID.into(), Status::Idle, false));
    assert_eq!(entry(&[(ID, &done)], 20), (ID.into(), Status::Idle, true));
    let other = "01a2c015-cf5c-7cd3-a8b4-000000000000";
    assert_eq!(entry(&[(ID, &done), (other, &[bare(13, "task_started")])], 20), (other.into(), Status::Busy, true));
    let subagent = [line(13, "session_meta", json!({"source": {"subagent": {}}})), bare(13, "task_started")];
    assert_eq!(entry(&[(ID, &done), (other, &subagent)], 20), (ID.into(), Status::Busy, true));
    let call = json!({"call_id": "c", "arguments": r#"{"sandbox_permissions": "require_escalated"}"#});
    let asking = [busy[0].clone(), line(12, "function_call", call.clone()), line(19, "function_call_output", call)];
    let statuses = [(2, 13), (2, 20), (3, 20)].map(|(lines, now)| entry(&[(ID, &asking[..lines])], now).1);
    assert_eq!(statuses, [Status::Busy, Status::Waiting(Some("permission prompt".into())), Status::Busy]);
}

#[test]
fn a_limit_lasts_until_its_spent_window_resets_and_a_401_is_being_signed_out() {
    let scratch = Scratch::new();
    let window = |percent: f64, minutes: u32, resets| json!({"used_percent": percent, "window_minutes": minutes, "resets_at": at(resets).as_second()});
    let limits = json!({"rate_limits": {"limit_id": "codex", "primary": window(100.0, 300, 60), "secondary": window(60.0, 10080, 999)}});
    let limited = [used(0), line(1, "token_count", limits), refused(1, "usage_limit_exceeded".into())];
    let limit = Limit { hit_at: at(1), resets_at: Some(at(60)) };
    assert_eq!(rollout::responses(&scratch.rollout(ID, &limited)).last, Some(Response::Limited(limit)));
    let kind = |info| rollout::responses(&scratch.rollout(ID, &[used(0), refused(1, info)])).error.unwrap().kind;
    let failed = |code: Option<u32>| json!({"http_connection_failed": {"http_status_code": code}});
    let kinds = [failed(Some(401)), failed(Some(503)), failed(None), failed(Some(400)), "other".into()].map(kind);
    assert_eq!(
        kinds,
        [ErrorKind::SignedOut, ErrorKind::Passing, ErrorKind::Passing, ErrorKind::Lasting, ErrorKind::Lasting]
    );
}

#[test]
fn cached_input_is_counted_once() {
    let tokens = Tokens { input: 60, output: 10, cache_read: 40, cache_write: 0 };
    assert_eq!(
        rollout::usage(used(0).as_bytes(), at(5)),
        Some(Entry { at: at(0), used: Used::Response { id: "r".into(), tokens } })
    );
}

#[test]
fn doctor_warns_of_a_rollout_in_another_form_and_does_not_fail() {
    let scratch = Scratch::new();
    fs::write(scratch.folder.path().join("auth.json"), "{}").unwrap();
    let warns = |lines: &[String]| {
        let (file, mut checkup) = (scratch.rollout(ID, lines), Checkup::default());
        scratch.home.examine(&mut checkup, &[scratch.settings(&[])]);
        assert!(!checkup.has_failures());
        checkup.checks.iter().any(|check| check.detail.contains(file.to_str().unwrap()))
    };
    let said = line(1, "message", json!({"role": "assistant", "content": [{"text": "Done."}]}));
    let whole = [bare(0, "session_meta"), bare(0, "task_started"), said, used(1), bare(1, "task_complete")];
    assert!(!warns(&whole));
    assert_eq!(rollout::last_message(&scratch.home.transcript(Path::new(""), ID).unwrap()).as_deref(), Some("Done."));
    for renamed in ["session_meta", "task_started", "token_usage_record"] {
        assert!(warns(&whole.clone().map(|line| line.replace(renamed, "something_new"))), "{renamed}");
    }
}

#[test]
fn doctor_names_hooks_that_are_not_trusted_and_no_launch_waits_for_them() {
    let scratch = Scratch::new();
    let (root, clone) = (scratch.folder.path(), scratch.folder.path().join("app"));
    let hooks = json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "prompt"}, {"type": "command"}]}]}}).to_string();
    fs::create_dir_all(clone.join(".codex")).unwrap();
    for (file, text) in [("auth.json", "{}"), ("hooks.json", &hooks), ("app/.codex/hooks.json", &hooks)] {
        fs::write(root.join(file), text).unwrap();
    }
    let found = |more: &str, args: &[&str]| {
        fs::write(root.join("config.toml"), format!("projects.{clone:?}.trust_level = 'trusted'\n{more}")).unwrap();
        let (settings, mut checkup) = ([scratch.settings(args)], Checkup::default());
        assert_eq!(scratch.home.obstacle(&settings[0], &clone), Ok(None));
        scratch.home.examine(&mut checkup, &settings);
        let committed = |name: &str| (name == ".codex/hooks.json").then(|| hooks.clone().into());
        scratch.home.examine_files(&mut checkup, "clone", &committed);
        let named = checkup.checks.into_iter().filter(|check| check.detail.contains("Hooks need review"));
        named.map(|check| check.status).collect::<Vec<_>>()
    };
    let trust = |file| format!("hooks.state.'{}:pre_tool_use:0:1'.trusted_hash = ''\n", root.join(file).display());
    let (own, both) = (trust("hooks.json"), trust("hooks.json") + &trust("app/.codex/hooks.json"));
    assert_eq!(found("", &[]), [Fail, Warn]);
    assert_eq!([found(&own, &[]), found("", &["--disable", "hooks"])], [[Warn], [Warn]]);
    assert_eq!([found(&both, &[]), found("features.hooks = false", &[])], [[], []]);
    assert_eq!(found(&(both + "hooks.Stop = [{hooks = [{type = 'command'}]}]"), &[]), [Fail]);
}

proptest::proptest! {
    #![proptest_config(fuzz::seeded())]

    #[test]
    fn a_damaged_line_never_ends_a_turn_that_has_not_ended(bytes in fuzz::damaged(bare(0, "task_started"))) {
        assert!(matches!(rollout::event(&bytes), None | Some((_, rollout::Event::TurnBegan))));
    }
}
