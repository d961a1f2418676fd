//! `service install`: a systemd user unit for the daemon.

use std::{env, fs};

use etcetera::BaseStrategy;

use crate::shell::adapters::agent::claude::CONFIG_VARIABLE;
use crate::shell::adapters::config::{Config, TokenSource};
use crate::shell::adapters::os::systemd;
use crate::shell::error::{Context, Result};

/// What the daemon must agree on with the user's terminal. None of them is a secret.
const RECORDED: [&str; 4] = ["PATH", CONFIG_VARIABLE, "XDG_STATE_HOME", "LANG"];

pub fn install(config: &Config) -> Result<String> {
    let directories = etcetera::base_strategy::Xdg::new().context("cannot find your home directory")?;
    let directory = directories.config_dir().join("systemd/user");
    let file = directory.join("robot-army.service");
    let program = env::current_exe().context("cannot find robot-army's own program")?;
    let environment: Vec<_> = RECORDED.into_iter().filter_map(|name| Some((name, env::var(name).ok()?))).collect();
    let unit = systemd::unit(&program, &config.file, &environment);
    let mut lines = vec![format!("wrote {}", file.display())];
    let write = |lines: &mut Vec<String>| {
        fs::create_dir_all(&directory)?;
        if fs::read(&file).is_ok_and(|earlier| earlier != unit.as_bytes()) {
            let backup = file.with_extension("service.bak");
            fs::rename(&file, &backup)?;
            lines.push(format!("the unit that was there is now {}", backup.display()));
        }
        fs::write(&file, &unit)
    };
    write(&mut lines).context(format_args!("cannot write {}", file.display()))?;
    lines.push("start it with:\n  systemctl --user daemon-reload\n  systemctl --user enable --now robot-army".into());
    lines.push("the service will lack:".into());
    if !matches!(config.github.token, TokenSource::File(_)) {
        lines.push("  a token from your shell's environment: set `token_file`, or sign in with `gh auth login`".into());
    }
    lines.push("  your SSH agent, if git needs one: `systemctl --user import-environment SSH_AUTH_SOCK`".into());
    lines.push("  life after you log out, unless you turn linger on: `loginctl enable-linger`".into());
    Ok(lines.join("\n"))
}
