use std::path::{Path, PathBuf};
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::file::{self, BaseDirs};
use super::settings::{AgentSection, DaemonSettings, Paths, RepoSettings, WebSettings};
use super::*;
use crate::core::agent::AgentKind::{Claude, Codex};
use crate::core::agent::PerAgent;
use crate::core::board::ProjectRef;
use crate::core::forge::ForgeKind;
use crate::core::item::job::Place;
use crate::core::notify::event::EventKind;
use crate::core::policy::{EffectLevel, Feedback, Order, Policy, RepoOverrides};
use crate::core::safety::remotes::Remote;
use crate::shell::error::{Kind, Result};

const AUTHOR: &str = "github.author = 'octo'\n";

fn dirs() -> BaseDirs {
    BaseDirs { home: "/home/me".into(), state_home: Some("/state".into()) }
}

fn parse(bytes: impl AsRef<[u8]>) -> Result<Config> {
    file::parse(bytes.as_ref(), Path::new("/conf/c.toml"), &dirs())
}

fn sound(text: &str) -> Config {
    parse(format!("{AUTHOR}{text}")).unwrap()
}

fn problems(bytes: impl AsRef<[u8]>) -> String {
    let error = parse(bytes).unwrap_err();
    assert_eq!(error.kind, Kind::Usage);
    error.to_string()
}

fn set(base: &Policy, sets: &[&str]) -> Result<Policy> {
    Overrides::parse(&sets.iter().map(|&set| set.to_owned()).collect::<Vec<_>>())?.apply(base)
}

/// The example with its commented keys switched on, apart from the one that excludes another.
fn every_key() -> String {
    let is_setting = |line: &str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
    let lines = example().lines().map(|line| line.strip_prefix("# ").filter(|line| is_setting(line)).unwrap_or(line));
    lines.filter(|line| !line.starts_with("token_env")).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_example_equals_the_defaults() {
    let config = parse(example()).unwrap();
    assert_eq!(config, parse("[github]\nauthor = 'your-login'").unwrap());
    assert_eq!(config.policy, Policy::new("your-login"));
    assert_eq!(config.paths.state_dir, Path::new("/state/robot-army"));
    assert_eq!(config.paths.repo_root, Path::new("/home/me/src"));
}

#[test]
fn the_example_and_the_manual_name_every_key_in_its_section() {
    let manual = include_str!("../../../../docs/configuration.md");
    for (section, key) in keys::known(ForgeKind::GitHub) {
        let part = |text: &'static str, heading: String, next| text.split_once(&heading).unwrap().1.split(next).next();
        assert!(part(example(), format!("[{section}]\n"), "\n\n").unwrap().contains(&format!("{key} = ")), "{key}");
        assert!(part(manual, format!("## `[{section}]`"), "\n## ").unwrap().contains(&format!("| `{key}` |")), "{key}");
    }
}

#[test]
fn every_key_can_be_written_out_again_and_layout_is_no_difference() {
    let config = parse(every_key()).unwrap();
    assert_eq!(parse(written::as_file(&config.written)).unwrap(), config);
    let spelled =
        sound("daemon.poll_seconds = 0x1e\ndaemon.replay_max_mib = 64\nrepos.'O/A'.env = { B = 'b', A = 'a' }");
    let respelled =
        sound("[daemon]\npoll_seconds = 30 # half\n[repos.\"o/a\".env]\nA = \"a\"\nB = \"b\"\n[repos.'o/b']");
    assert_eq!(spelled.settings(), respelled.settings());
}

#[test]
fn a_file_that_names_its_paths_says_the_same_from_any_home() {
    let text = format!(
        "{AUTHOR}paths = {{ repo_root = '/home/me/src', worktree_root = '/w', state_dir = '/state/robot-army' }}"
    );
    let elsewhere = BaseDirs { home: "/home/other".into(), state_home: None };
    let theirs = file::parse(text.as_bytes(), Path::new("/conf/c.toml"), &elsewhere).unwrap();
    assert_eq!(theirs.settings(), parse(&text).unwrap().settings());
}

#[test]
fn a_section_that_is_unknown_is_not_answered_with_other_agents_and_places() {
    assert!(!problems(format!("{AUTHOR}[colours]")).contains("codex"));
    assert!(problems(format!("{AUTHOR}[codexx]")).contains("did you mean `codex`?"));
}

#[test]
fn the_section_of_gitea_has_the_same_keys_and_no_boards() {
    let config =
        parse("[gitea]\nauthor = 'a'\nlabel = 'b'\napi_base = 'https://h.example/git/api/v1/'\ntoken_env = 'T'")
            .unwrap();
    let expected = ForgeSettings::at("https://h.example/git/api/v1").unwrap();
    assert_eq!(config.forge, ForgeSettings { kind: ForgeKind::Gitea, token: TokenSource::Env("T".into()), ..expected });
    assert_eq!(config.policy, Policy { forge: ForgeKind::Gitea, label: "b".into(), ..Policy::new("a") });
    assert!(!config.policy.for_repo(&"o/a".parse().unwrap()).project_ordering);
}

#[test]
fn a_section_must_be_alone_and_fit_its_address_and_its_problems_name_its_forge() {
    for (text, expected) in [
        ("github.author = 'a'\ngitea.author = 'a'", ":2: both [github] and [gitea] are set; keep one"),
        ("github = { author = 'a', api_base = 'https://h.example/api/v1' }", "call the section [gitea]"),
        (
            "gitea = { author = 'a', api_base = 'https://h.example' }",
            "gitea.api_base: is not Gitea's API; write https://HOST/api/v1",
        ),
        ("gitea.author = 'a'", "gitea.api_base: is required"),
    ] {
        assert!(problems(text).contains(expected), "{}", problems(text));
    }
    let all =
        problems("gitea = { author = '@a', label = 'a,b', api_base = 'h', token = 'x' }\ndaemon.label = 'a'\n[other]");
    assert!(
        all.contains("6 problems") && all.contains("under [gitea]") && !all.to_lowercase().contains("github"),
        "{all}"
    );
}

#[test]
fn every_global_key_reaches_its_setting() {
    let config = parse(
        r#"
        github = { author = "a", label = "b c", api_base = "https://h.example/api/v3/", timeout_seconds = 1, token_env = "T" }
        paths = { repo_root = "~", worktree_root = "./trees/", state_dir = "/s" }
        worker = { binary = "~/bin/w", permission_mode = "plan", args = ["--add-dir", "x"], model = "m", place = "slurm" }
        codex = { binary = "./c", args = ["--search"], model = "n" }
        slurm.args = ["-p", "build"]
        hooks.post_create = [{ run = "a" }, { run = "b", timeout = 9 }, { copy = "./.env" }, { link = "data/" }]
        cleanup.on_issue_close = true
        budget = { daily_usd = 50, usage_percent = 80, item_usd = 2.5 }
        web = { bind = "::1", port = 0, allowed_hosts = ["Box.Example"] }
        [notifications]
        events = ["needs_you"]
        max_per_cycle = 2
        webhook_url = "http://h.example/x"
        command = ["~/tell", "~"]
        [daemon]
        max_concurrent_sessions = 0x10
        poll_seconds = 3
        confirm_timeout_seconds = 4
        retire_idle_seconds = 0
        effect_level = "no-remote"
        replay_max_mib = 5
        [dispatch]
        order = "repo-priority"
        default_repo_max_sessions = 6
        wait_for_merge = true
        project_ordering = false
        respect_dependencies = true
        respect_usage_limit = false
        release_idle_seconds = 1_000
        hours = ["sun"]
        "#,
    );
    let secs = Duration::from_secs;
    let run = |command: &str, timeout| Step::Run { command: command.into(), timeout: secs(timeout) };
    let expected = Config {
        problem: None,
        written: config.as_ref().unwrap().written.clone(),
        file: "/conf/c.toml".into(),
        policy: Policy {
            forge: ForgeKind::GitHub,
            label: "b c".into(),
            max_concurrent_sessions: 16,
            retire_idle_seconds: 0,
            order: Order::RepoPriority,
            default_repo_max_sessions: 6,
            wait_for_merge: true,
            project_ordering: false,
            respect_dependencies: true,
            respect_usage_limit: false,
            release_idle_seconds: Some(1000),
            hours: vec!["sun".parse().unwrap()],
            budget: crate::core::budget::Budget {
                daily_usd: Some(50.0.into()),
                usage_percent: Some(80),
                item_usd: Some(2.5.into()),
            },
            ..Policy::new("a")
        },
        forge: ForgeSettings {
            kind: ForgeKind::GitHub,
            api_base: "https://h.example/api/v3".into(),
            timeout: secs(1),
            token: TokenSource::Env("T".into()),
        },
        paths: Paths { repo_root: "/home/me".into(), worktree_root: "/conf/trees".into(), state_dir: "/s".into() },
        daemon: DaemonSettings {
            poll: secs(3),
            confirm_timeout: secs(4),
            effect_level: EffectLevel::NoRemote,
            replay_max_bytes: 5 << 20,
        },
        agents: PerAgent::from_fn(|agent| match agent {
            Claude => AgentSection {
                binary: "/home/me/bin/w".into(),
                args: vec!["--add-dir".into(), "x".into()],
                model: Some("m".into()),
            },
            Codex => AgentSection { binary: "/conf/c".into(), args: vec!["--search".into()], model: Some("n".into()) },
        }),
        slurm_args: vec!["-p".into(), "build".into()],
        cleanup_on_issue_close: true,
        notifications: NotificationSettings {
            events: vec![EventKind::NeedsYou],
            max_per_cycle: 2,
            webhook_url: Some("http://h.example/x".into()),
            command: Some(vec!["/home/me/tell".into(), "~".into()]),
        },
        web: WebSettings { bind: "::1".parse().unwrap(), port: 0, allowed_hosts: vec!["box.example".into()] },
        permission_mode: "plan",
        place: Place::Slurm,
        post_create: vec![run("a", 300), run("b", 9), Step::Copy(".env".into()), Step::Link("data".into())],
        repos: [].into(),
    };
    assert_eq!(config.unwrap(), expected);
    let steps: Vec<_> = expected.post_create.iter().map(Step::to_string).collect();
    assert_eq!(steps, ["run a", "run b", "copy .env", "link data"]);
}

#[test]
fn a_section_overrides_the_globals_for_its_repository_in_any_case() {
    let config = parse(every_key()).unwrap();
    let name = "Owner/NAME".parse().unwrap();
    let expected = RepoSettings {
        path: Some("/home/me/code/name".into()),
        base_branch: Some("develop".into()),
        remote: Some(Remote("upstream".into())),
        push_remote: Some(Remote("mine".into())),
        place: Place::Slurm,
        post_create: vec![
            Step::Copy(".env".into()),
            Step::Run { command: "npm ci".into(), timeout: Duration::from_secs(300) },
        ],
        env: [("STAGE".into(), "test".into())].into(),
    };
    assert_eq!(config.repo(&name), expected);
    let expected = RepoOverrides {
        agent: Some(Claude),
        max_sessions: Some(2),
        priority: Some(10),
        wait_for_merge: Some(true),
        project_ordering: Some(true),
        project: Some(ProjectRef { owner: None, number: 3 }),
        project_column: Some("Next".into()),
        respect_dependencies: Some(true),
        release_idle_seconds: Some(600),
        nudge_idle_seconds: Some(120),
        release_stuck_seconds: Some(1800),
        feedback: Some(vec![Feedback::Checks]),
    };
    assert_eq!(config.policy.repos[&name], expected);
    let of = |agent, name: &str| {
        let settings = config.agent(agent, Some(&name.parse().unwrap()));
        (settings.model.unwrap(), settings.permission_mode)
    };
    assert_eq!(
        [of(Claude, "owner/name"), of(Claude, "o/other")],
        [("sonnet".into(), "acceptEdits"), ("opus".into(), "auto")]
    );
    assert_eq!(of(Codex, "owner/name").0, "name");
    assert_eq!(config.repo(&"o/other".parse().unwrap()).path, None);
}

#[test]
fn codex_on_a_cluster_and_an_argument_that_would_undo_a_job_are_refused() {
    for (text, expected) in [
        ("worker = { agent = 'codex', place = 'slurm' }", "worker.place: Codex cannot run on Slurm"),
        ("worker.place = 'slurm'\nrepos.'o/a'.agent = 'codex'", "Codex cannot run on Slurm"),
        ("worker.agent = 'codex'\nrepos.'o/a'.place = 'slurm'", "Codex cannot run on Slurm"),
        ("slurm.args = ['-N2']", "remove -N"),
        ("slurm.args = ['--job-name=mine']", "remove --job-name"),
    ] {
        let found = problems(format!("{AUTHOR}{text}"));
        assert!(found.contains(expected) && found.contains("1 problem"), "{found}");
    }
    assert!(sound("worker.place = 'slurm'\nrepos.'o/a' = { agent = 'codex', place = 'local' }").uses_a_cluster());
}

#[test]
fn an_empty_list_of_steps_switches_the_global_ones_off() {
    let config = sound("hooks.post_create = [{ run = 'a' }]\nrepos.'o/a'.post_create = []\nrepos.'o/b'.priority = -1");
    assert_eq!(["o/a", "o/b"].map(|name| config.repo(&name.parse().unwrap()).post_create.len()), [0, 1]);
}

#[test]
fn friendly_spellings_are_understood() {
    assert_eq!(sound("dispatch.hours = 'Sat, Sun'").policy, sound("dispatch.hours = ['sat,sun 00:00-24:00']").policy);
    assert_eq!(sound("budget.daily_usd = 1_000").policy, sound("budget.daily_usd = 1_000.00").policy);
    assert_eq!(sound("web.bind = 'localhost'").web.bind.to_string(), "127.0.0.1");
    assert_eq!(sound("worker.binary = 'claude-2'").agents[Claude].binary, Path::new("claude-2"));
    assert_eq!(sound("worker.binary = './claude'").agents[Claude].binary, Path::new("/conf/claude"));
    assert_eq!(sound("worker.args = ['--model', 'opus']").agents[Claude].args, ["--model", "opus"]);
    assert_eq!(sound("github.token_file = 'ghp_work.txt'").forge.token, TokenSource::File("/conf/ghp_work.txt".into()));
    assert_eq!(parse(format!("\u{feff}{}", every_key().replace('\n', "\r\n"))).unwrap(), parse(every_key()).unwrap());
}

#[test]
fn a_script_of_several_lines_loses_its_carriage_returns() {
    let config = sound("[[hooks.post_create]]\r\nrun = '''\r\nnpm ci\r\nnpm test'''\r\n");
    assert_eq!(config.post_create[0].to_string(), "run npm ci\nnpm test");
}

#[test]
fn each_mistake_gets_its_line_its_key_and_its_fix() {
    for (line, message) in [
        ("daemon.max_concurent_sessions = 3", "did you mean `max_concurrent_sessions`?"),
        ("daemon.max_sessions = 3", "`max_concurrent_sessions`, or `max_sessions` under [repos."),
        ("daemon.order = 'oldest-first'", "daemon.order: unknown key; did you mean `order` under [dispatch]?"),
        ("poll_seconds = 3", "`poll_seconds` under [daemon]"),
        ("deamon.poll_seconds = 3", "did you mean `daemon`?"),
        (
            "dispatch.hours = ['9-5']",
            r#""9-5" does not give two times on a 24-hour clock; write each span as a string"#,
        ),
        ("dispatch.hours = 22:00:00", r#"such as ["22:00-07:00", "sat,sun 00:00-24:00"]"#),
        ("budget.daily_usd = '$50'", "expected a number of dollars, such as 12.50"),
        ("budget.item_usd = nan", "must be at least 0.01"),
        ("budget.usage_percent = 101", "at most 100"),
        ("web.zzz = 1", "of bind, port, allowed_hosts"),
        ("daemon = 3", "expected a [section]"),
        ("daemon.max_concurrent_sessions = 0", "at least 1"),
        ("daemon.poll_seconds = '60'", "whole number, without quotes"),
        ("daemon.poll_seconds = 0.5", "whole number"),
        ("daemon.poll_seconds = 99999999999999999999", "at most 315360000"),
        ("daemon.retire_idle_seconds = -1", "at least 0"),
        ("daemon.replay_max_mib = 0", "at least 1"),
        ("dispatch.order = 'newest'", "\"newest\" is not known; use one of oldest-first, repo-priority"),
        ("dispatch.wait_for_merge = 'yes'", "true or false"),
        ("github.label = 'a,b'", "comma"),
        ("github.label = ' '", "is empty"),
        ("github.api_base = 'http://h.example'", "use https"),
        ("github.api_base = 'https://github.com'", "its API is"),
        ("paths.repo_root = '$HOME/src'", "not expanded"),
        ("paths.repo_root = '~other/src'", "your own home"),
        ("paths.repo_root = \"a\\tb\"", "control character"),
        ("worker.permission_mode = 'yolo'", "acceptEdits"),
        ("worker.args = ['--resume=x']", "remove --resume"),
        ("worker.args = ['-p']", "interactive"),
        ("worker.args = [\"\\u0000\"]", "NUL"),
        ("worker.args = '--verbose'", "a list"),
        ("worker = { args = ['--model=a'], model = 'b' }", "remove --model"),
        ("worker.model = '--x'", "option"),
        ("hooks.post_create = ['npm ci']", "{ run = \"command\" }"),
        ("hooks.post_create = [{ run = 'a', copy = 'b' }]", "exactly one thing"),
        ("hooks.post_create = [{ timeout = 3 }]", "exactly one thing"),
        ("hooks.post_create = [{ run = '' }]", "is empty"),
        ("hooks.post_create = [{ copy = 'a', timeout = 3 }]", "only a `run` step"),
        ("hooks.post_create = [{ run = 'a', timeout_seconds = 3 }]", "did you mean `timeout`"),
        ("hooks.post_create = [{ copy = 'a/../../b' }]", "not inside the clone"),
        ("hooks.post_create = [{ copy = '/a' }]", "not inside the clone"),
        ("hooks.post_create = [{ link = './.git/hooks' }]", "not inside the clone"),
        ("hooks.post_create = [{ link = '.' }]", "not inside the clone"),
        ("notifications.events = ['failure']", "set webhook_url or command"),
        ("notifications = { events = ['done'], command = ['x'] }", "completion"),
        ("notifications.command = []", "names no program"),
        ("web.port = 65536", "at most 65535"),
        ("web.bind = '127.0.0.1:80'", "without a port"),
        ("web.allowed_hosts = ['https://box']", "no scheme"),
        ("repos.app.priority = 1", "repos.app: is not a repository's name"),
        ("repos = { 'o/n' = {}, 'O/n' = {} }", "repos.\"O/n\": differs only in case from \"o/n\""),
        ("repos.'o/n'.base_branch = '-x'", "not a branch's name"),
        ("repos.'o/n'.base_branch = 'a..b'", "not a branch's name"),
        ("repos.'o/n'.project = 0", "at least 1"),
        ("repos.'o/n'.project = 'Roadmap'", "its URL"),
        ("repos.'o/n'.env.CLAUDE_CONFIG_DIR = 'x'", "could not be counted"),
        ("repos.'o/n'.env.PORT = 80", "repos.\"o/n\".env.PORT: expected a string"),
        ("[repos.o/n]", "put the name in quotes"),
        ("github.label = “x”", "straight quotes"),
        ("github.label\u{a0}= 'x'", "no-break"),
        ("github.author = 'twice'", "duplicate key"),
    ] {
        let report = problems(format!("{AUTHOR}{line}\n"));
        assert!(report.contains("1 problem\n  /conf/c.toml:2: ") && report.contains(message), "{line}\n{report}");
    }
}

#[test]
fn all_problems_come_at_once_in_the_order_of_the_file() {
    let text =
        "[web]\r\nport = -1\r\nallowed_hosts = [\r\n1,\r\n'*',\r\n]\r\n[github]\r\ntoken_env = 'A'\r\ntoken_file = 'b'";
    insta::assert_snapshot!(problems(text), @r#"
    the configuration has 5 problems
      /conf/c.toml:2: web.port: must be at least 0 and at most 65535
      /conf/c.toml:4: web.allowed_hosts: expected a string in quotes, found a number
      /conf/c.toml:5: web.allowed_hosts: "*" is not a host's name; write one, with no scheme, port or *
      /conf/c.toml:7: github.author: is required; write author = "your-login" under [github]
      /conf/c.toml:9: github: both token_env and token_file are set; keep one
    "#);
}

#[test]
fn syntax_errors_hide_neither_each_other_nor_the_rest() {
    let report = problems("[github]\nauthor = octo\nlabel = 'open\n[daemon]\npoll_seconds = 0\n");
    let lines: Vec<_> = report.lines().skip(1).map(|line| line.split(':').nth(1).unwrap()).collect();
    assert_eq!(lines, ["2", "3", "5"], "{report}");
}

#[test]
fn no_error_repeats_a_secret() {
    let token = format!("ghp_{}", "secret".repeat(6));
    for (line, message) in [
        ("github.token = 'secret'", "must not be written"),
        ("github.token_env = 'ghp_secret'", "must not be written"),
        ("github.token_file = 'github_pat_secret'", "must not be written"),
        (&format!("github.token_env = '{}'", "ab".repeat(20)), "must not be written"),
        (&format!("worker.args = ['--key={token}']"), "must not be written"),
        (&format!("dispatch.order = '{token}'"), "(a token)"),
        (&format!("{token} = 1"), "(a token)"),
        ("github.token = secret", "not valid TOML"),
        ("github.token_env = 'a-secret'", "name of a variable"),
        ("github.api_base = 'https://me:secret@h.example'", "credentials"),
        ("github.api_base = 'https://h.example?key=secret'", "query"),
        ("notifications.webhook_url = 'h.example/secret'", "web address"),
        ("repos.'o/n'.env = { A = ['secret'] }", "expected a string"),
        ("repos.'o/n'.env = { 'A=secret' = '' }", "variable's name"),
        ("repos.'o/n'.env = { A = \"secret }", "not valid TOML"),
    ] {
        let report = problems(format!("{AUTHOR}{line}\n"));
        assert!(report.contains(message) && !report.contains("secret"), "{line}\n{report}");
    }
}

#[test]
fn files_that_are_no_configuration_are_refused() {
    assert!(problems(b"[github]\nauthor = '\xe9'").contains("c.toml:2: is not UTF-8"));
    assert!(problems("github.author = '@me'").contains("without @"));
    assert!(problems("?\n".repeat(1500)).ends_with("and 500 more"));
    for deep in [format!("a = {}", "[".repeat(50_000)), format!("{}a = 1", "a.".repeat(50_000))] {
        assert!(problems(deep).contains("not valid TOML"));
    }
    let full = format!("{AUTHOR}{}", "#".repeat((1 << 20) - AUTHOR.len()));
    assert_eq!(parse(&full).unwrap().policy.author, "octo");
    assert!(problems(full + "#").contains("1 MiB"));
    let scratch = tempfile::tempdir().unwrap();
    for (path, message) in [
        (PathBuf::from("/dev/zero"), "1 MiB"),
        (scratch.path().join("absent"), "robot-army init"),
        (scratch.path().to_owned(), "cannot read"),
    ] {
        let error = file::load(&path, &dirs()).unwrap_err();
        assert!(error.kind == Kind::Usage && error.to_string().contains(message), "{error}");
    }
}

#[test]
fn plain_http_is_for_loopback_only() {
    for base in ["http://127.0.0.2:81", "http://localhost:81/api/v3", "http://[::1]:81", "https://h.example"] {
        assert_eq!(ForgeSettings::at(&format!("{base}/")).unwrap().api_base, base);
    }
    for base in ["http://localhost.example", "http://127.0.0.1.example", "http://127.0.0.1@h.example", "h.example", ""]
    {
        assert_eq!(ForgeSettings::at(base).unwrap_err().kind, Kind::Usage, "{base}");
    }
}

#[test]
fn the_starter_loads_whatever_it_is_given() {
    let worker = Path::new("/o'd \"d\" \\ é/claude");
    let config =
        parse(starter("octo", 4, &ForgeSettings::at("http://127.0.0.1:1").unwrap(), Claude, Some(worker))).unwrap();
    assert_eq!(config.policy.max_concurrent_sessions, 4);
    assert_eq!(
        (config.forge.api_base.as_str(), config.agents[Claude].binary.as_path()),
        ("http://127.0.0.1:1", worker)
    );
    let recommended =
        "dispatch = { release_idle_seconds = 120, nudge_idle_seconds = 120, release_stuck_seconds = 1800 }
                       feedback.deliver = ['checks', 'conflicts', 'reviews']";
    let codex = parse(starter("octo", 2, &ForgeSettings::default(), Codex, Some(worker))).unwrap();
    assert_eq!((codex.policy.agent, &*codex.agents[Codex].binary), (Codex, worker));
    assert_eq!(parse(starter("octo", 2, &ForgeSettings::default(), Claude, None)).unwrap(), sound(recommended));
}

#[test]
fn a_set_does_what_the_same_line_in_the_file_does() {
    let start = "repos.'o/n'.max_sessions = 3\n";
    for (argument, line) in [
        ("daemon.max_concurrent_sessions=5", "daemon.max_concurrent_sessions = 5"),
        (" dispatch.order = repo-priority ", "dispatch.order = 'repo-priority'"),
        ("dispatch.wait_for_merge=true", "dispatch.wait_for_merge = true"),
        ("github.label=1_0", "github.label = '1_0'"),
        ("github.label=true", "github.label = 'true'"),
        ("github.label=a=b #c", "github.label = 'a=b #c'"),
        ("github.label=\"x\"", "github.label = 'x'"),
        ("github.label=[bot]", "github.label = '[bot]'"),
        ("repos.\"o/n\".priority=5", "repos.'o/n'.priority = 5"),
        ("repos.O/N.priority=-5", "repos.'o/n'.priority = -5"),
        ("repos.o/a.b.priority=5", "repos.'o/a.b'.priority = 5"),
        ("repos.'o/a.env'.priority=5", "repos.'o/a.env'.priority = 5"),
        ("repos.o/n.project_column=2027", "repos.'o/n'.project_column = '2027'"),
        (
            "repos.o/n.project=https://h/orgs/o/projects/3/views/1",
            "repos.'o/n'.project = 'https://h/orgs/o/projects/3'",
        ),
        ("web.port=1", ""),
        ("notifications.events=['failure']", ""),
        ("repos.o/x.model=opus", ""),
        ("repos.o/a.b.env.PORT=80", ""),
    ] {
        assert_eq!(set(&sound(start).policy, &[argument]), Ok(sound(&format!("{start}{line}")).policy), "{argument}");
    }
    assert_eq!(&*set(&Policy::new("a"), &["github.label=x", "github.label=y"]).unwrap().label, "y");
}

#[test]
fn bad_sets_are_all_refused_when_parsed() {
    let sets = ["daemon.pol_seconds=1", "daemon.max_concurrent_sessions=0", "web.port=x", "order=x", "github.label"];
    let error = Overrides::parse(&sets.map(str::to_owned)).unwrap_err();
    assert_eq!(error.kind, Kind::Usage);
    insta::assert_snapshot!(error, @r"
    --set daemon.pol_seconds: unknown key; did you mean `poll_seconds`?
    --set daemon.max_concurrent_sessions: must be at least 1 and at most 4294967295
    --set web.port: expected a whole number, without quotes or a unit, found a string
    --set order: unknown key; did you mean `order` under [dispatch]?
    --set takes KEY=VALUE, such as daemon.max_concurrent_sessions=3
    ");
}

/// Text made of the pieces that mean something to one of the parsers.
fn noise() -> impl Strategy<Value = String> {
    let pieces = "[ ] [[ { } = . , \" ' \"\"\" \\ \\u0000 # / ~ - é \u{feff} \n \r \t 0 7 0x 1e9 99999999999999999999 \
                  2027-01-01 true repos o/n env run https:// users projects views ?";
    prop::collection::vec(select(pieces.split(' ').collect::<Vec<_>>()), 0..6).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_mutated_file_loads_or_is_reported(edits in prop::collection::vec((any::<Index>(), 0..9usize, noise()), 1..5)) {
        let settings = every_key();
        let settings: Vec<_> = settings.lines().map(|line| line.split('#').next().unwrap().trim()).collect();
        let mut bytes = settings.join("\n").into_bytes();
        for (at, length, text) in edits {
            let at = at.index(bytes.len() - length);
            bytes.splice(at..at + length, text.into_bytes());
        }
        match parse(&bytes) {
            Ok(config) => prop_assert!(config.paths.worktree_root.is_absolute()),
            Err(error) => prop_assert!(error.message.lines().skip(1).all(|line| line.starts_with("  /conf/c.toml:"))),
        }
    }

    #[test]
    fn a_set_that_parses_applies((section, key) in select(keys::known(ForgeKind::GitHub).collect::<Vec<_>>()), a in noise(), b in noise()) {
        for argument in [format!("{section}.{key}={a}"), format!("{a}={b}"), format!("repos.{a}.{key}={b}")] {
            match Overrides::parse(&[argument]) {
                Ok(overrides) => prop_assert!(overrides.apply(&Policy::new("a")).is_ok()),
                Err(error) => prop_assert!(error.message.lines().all(|line| line.starts_with("--set "))),
            }
        }
    }

    #[test]
    fn a_project_that_is_accepted_has_a_number_that_github_takes(owner in noise(), number in noise(), rest in noise()) {
        let argument = format!("repos.o/n.project=https://h/users/{owner}/projects/1{number}/views/{rest}");
        for repo in set(&Policy::new("a"), &[&argument]).iter().flat_map(|policy| policy.repos.values()) {
            prop_assert!((1..=i32::MAX.unsigned_abs()).contains(&repo.project.as_ref().unwrap().number));
        }
    }
}
