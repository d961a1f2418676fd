//! A world in which `APP`'s sessions are a real agent's, and talk to the model on loopback.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::PathBuf;
use std::{env, fs};

use robot_army::sandbox::{Background, Sandbox, wait_for};
use serde_json::{Value, json};

use super::model::Model;
use crate::isolation::is_isolated;
use crate::support::{APP, World};
use crate::terminal::Terminal;

pub struct Rig {
    pub model: Model,
    _remote: Background,
    world: World,
}

impl Deref for Rig {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

fn program(agent: &str) -> PathBuf {
    PathBuf::from(env::var_os("AGENTS").expect("AGENTS names their folder; run `make test-agents`")).join(agent)
}

/// The command line of each live process on this machine, by pid. A pane that tmux has yet to reap has none.
pub fn processes() -> BTreeMap<u32, String> {
    let described = |entry: fs::DirEntry| {
        let line = String::from_utf8_lossy(&fs::read(entry.path().join("cmdline")).ok()?).replace('\0', " ");
        Some((entry.file_name().to_str()?.parse().ok()?, line))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(described).filter(|(_, line)| !line.is_empty()).collect()
}

/// Waits until nothing runs that did not run `before`, except tmux.
#[track_caller]
pub fn until_only_left(before: &BTreeMap<u32, String>) {
    let mut left = BTreeMap::new();
    let is_tmux = |line: &str| line.split(' ').next().is_some_and(|program| program.ends_with("tmux"));
    let ended = wait_for("the session's processes to end", || {
        left = processes();
        left.retain(|pid, line| !before.contains_key(pid) && !is_tmux(line));
        left.is_empty().then_some(())
    });
    assert!(ended.is_ok(), "these are left: {left:#?}");
}

impl Rig {
    /// None outside the test's namespaces, once it has passed inside them.
    fn start() -> Option<Self> {
        let world = is_isolated(&[]).then(|| World::named("home-"))?;
        let (clone, remotes) = (world.add_repo(APP).unwrap(), world.root().join("remotes"));
        world.set("daemon.poll_seconds", 1).unwrap();
        world.set("daemon.confirm_timeout_seconds", 120).unwrap();
        // A push goes over the network, as one to a forge does.
        let mut serve = world.tool("git");
        serve.args(["daemon", "--listen=127.0.0.1", "--export-all", "--enable=receive-pack"]);
        let remote = world.spawn(serve.arg(format!("--base-path={}", remotes.display()))).unwrap();
        world.git(&clone, &["config", "url.git://127.0.0.1.pushInsteadOf", remotes.to_str().unwrap()]).unwrap();
        world.eventually("the remote", || world.git(&clone, &["push", "origin", "main"]).is_ok());
        Some(Self { model: Model::start(), _remote: remote, world })
    }

    pub fn claude() -> Option<Self> {
        let rig = Self::start()?;
        let worker = json!({"binary": program("claude"), "permission_mode": "manual", "args": ["--allowedTools=Bash"]});
        rig.set("worker", worker).unwrap();
        rig.set_variable("ANTHROPIC_BASE_URL", rig.model.url());
        rig.set_variable("ANTHROPIC_AUTH_TOKEN", "anything");
        rig.set_variable("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        rig.set_variable("SHELL", "/bin/bash");
        rig.onboard(APP).unwrap();
        Some(rig)
    }

    /// Any other repository's sessions are the stand-in's for Claude Code.
    pub fn codex() -> Option<Self> {
        let rig = Self::start()?;
        rig.set_repo(APP, "agent", "codex").unwrap();
        rig.set("codex", json!({"binary": program("codex"), "model": "on-loopback"})).unwrap();
        rig.configure_codex(&[]);
        rig.onboard(APP).unwrap();
        Some(rig)
    }

    /// Writes Codex's own settings, all but those keys.
    pub fn configure_codex(&self, without: &[&str]) {
        let provider = json!({"name": "test", "base_url": self.model.url() + "/v1", "stream_max_retries": 0});
        let mut settings = json!({
            "check_for_update_on_startup": false,
            "model_provider": "test",
            "model_providers": {"test": provider},
            "projects": {self.clone_of(APP).to_str().unwrap(): {"trust_level": "trusted"}},
        });
        settings.as_object_mut().unwrap().retain(|key, _| !without.contains(&key.as_str()));
        self.write(".codex/config.toml", &toml::to_string(&settings).unwrap());
    }

    /// The user starts Codex in the clone, with these shell words.
    pub fn own_codex(&self, words: &str) -> Terminal<'_> {
        let script = format!(r#"exec "$1" --model on-loopback {words}"#);
        Terminal::shell(self, &self.clone_of(APP), &script, &[program("codex").to_str().unwrap()])
    }

    /// A file in the home.
    pub fn write(&self, file: &str, text: &str) {
        let file = self.root().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    pub fn open_issue_saying(&self, title: &str, body: &str) {
        self.github.open_issue(APP, title, body, &[Sandbox::LABEL]);
    }

    /// Waits until the first item has used just what the model has served.
    #[track_caller]
    pub fn until_usage_is_counted(&self) {
        self.eventually(&format!("the usage to be {:?}", self.model.tokens()), || {
            let usage = &self.item(APP, 1)["usage"];
            let counted = ["input_tokens", "cache_read_tokens", "output_tokens"].map(|kind| usage[kind].clone());
            counted == self.model.tokens().map(Value::from)
        });
    }
}
