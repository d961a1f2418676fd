//! `service install`: a systemd user unit for the daemon.

use std::collections::BTreeMap;
use std::{env, fs};

use etcetera::BaseStrategy;

use crate::shell::adapters::config::Config;
use crate::shell::adapters::os::systemd;
use crate::shell::adapters::service_environment::{Treatment, treatment};
use crate::shell::error::{Context, Result};

pub fn install(config: &Config) -> Result<String> {
    let directories = etcetera::base_strategy::Xdg::new().context("cannot find your home directory")?;
    let directory = directories.config_dir().join("systemd/user");
    let file = directory.join("robot-army.service");
    let program = env::current_exe().context("cannot find robot-army's own program")?;
    let (recorded, withheld) = variables(config);
    let secrets = directories.config_dir().join("robot-army/service.env");
    let unit = systemd::unit(config.forge.kind, &program, &config.file, &recorded, &secrets);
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
    if !withheld.is_empty() {
        let (names, secrets) = (withheld.join(", "), secrets.display());
        lines.push(format!("  what may be secret ({names}): put NAME=value lines in {secrets}, with mode 0600"));
    }
    if let Some(fix) = config.forge.token_without_variables() {
        lines.push(format!("  a token from your shell's environment: {fix}"));
    }
    lines.push("  your SSH agent, if git needs one: `systemctl --user import-environment SSH_AUTH_SOCK`".into());
    lines.push("  life after you log out, unless you turn linger on: `loginctl enable-linger`".into());
    Ok(lines.join("\n"))
}

/// The variables to record, and the names of those that are left out although the service may need them.
fn variables(config: &Config) -> (Vec<(String, String)>, Vec<String>) {
    let (mut recorded, mut withheld) = (Vec::new(), Vec::new());
    let variables: BTreeMap<_, _> = env::vars_os().filter(|(_, value)| !value.is_empty()).collect();
    for (name, value) in variables {
        let Ok(name) = name.into_string() else { continue };
        let is_token = config.forge.is_token_variable(&name);
        match (treatment(&name, &value.to_string_lossy()), value.into_string()) {
            (Treatment::Ignore, _) if !is_token => {}
            (Treatment::Record, Ok(value)) if !is_token => recorded.push((name, value)),
            _ => withheld.push(name),
        }
    }
    (recorded, withheld)
}
