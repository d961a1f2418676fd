//! `service install`: a systemd user unit or a launchd agent for the daemon.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use etcetera::BaseStrategy;

use crate::core::forge::ForgeKind;
use crate::shell::adapters::config::Config;
use crate::shell::adapters::os::service::Manager;
use crate::shell::adapters::os::{launchd, process, systemd};
use crate::shell::adapters::service_environment::{Treatment, treatment};
use crate::shell::error::{Context, Result};

/// What a manager is to run, and for whom.
struct Service<'a> {
    forge: ForgeKind,
    program: &'a Path,
    configuration: &'a Path,
    recorded: &'a [(String, String)],
    secrets: &'a Path,
    home: &'a Path,
    config_home: &'a Path,
}

pub fn install(config: &Config) -> Result<String> {
    let directories = etcetera::base_strategy::Xdg::new().context("cannot find your home directory")?;
    let (recorded, withheld) = variables(config);
    let secrets = directories.config_dir().join("robot-army/service.env");
    let service = Service {
        forge: config.forge.kind,
        program: &process::installed_program().context("cannot find robot-army's own program")?,
        configuration: &config.file,
        recorded: &recorded,
        secrets: &secrets,
        home: directories.home_dir(),
        config_home: &directories.config_dir(),
    };
    let mut lines = service.write(Manager::HERE)?;
    lines.push("the service will lack:".into());
    if !withheld.is_empty() {
        let (names, secrets) = (withheld.join(", "), secrets.display());
        lines.push(format!("  what may be secret ({names}): put NAME=value lines in {secrets}, with mode 0600"));
    }
    if let Some(fix) = config.forge.token_without_variables() {
        lines.push(format!("  a token from your shell's environment: {fix}"));
    }
    lines.extend(lacks(Manager::HERE).map(|lack| format!("  {lack}")));
    Ok(lines.join("\n"))
}

fn lacks(manager: Manager) -> [&'static str; 2] {
    match manager {
        Manager::Systemd => [
            "your SSH agent, if git needs one: `systemctl --user import-environment SSH_AUTH_SOCK`",
            "life after you log out, unless you turn linger on: `loginctl enable-linger`",
        ],
        Manager::Launchd => [
            "any SSH agent but the system's own: name yours with `IdentityAgent` in ~/.ssh/config",
            "life after you log out, or while the Mac sleeps",
        ],
    }
}

impl Service<'_> {
    /// Says what it wrote, and how to start it.
    fn write(&self, manager: Manager) -> Result<Vec<String>> {
        let Self { forge, program, configuration, recorded, secrets, home, config_home } = *self;
        let (mut lines, commands) = match manager {
            Manager::Systemd => {
                let unit = systemd::unit(forge, program, configuration, recorded, secrets);
                let commands = ["systemctl --user daemon-reload", "systemctl --user enable --now robot-army"];
                let file = config_home.join("systemd/user/robot-army.service");
                (replace(&file, "unit", &unit)?, commands.map(String::from).into())
            }
            Manager::Launchd => {
                let (logs, agents) = (home.join("Library/Logs"), home.join("Library/LaunchAgents"));
                let (log, file) = (logs.join("robot-army.log"), agents.join(format!("{}.plist", launchd::LABEL)));
                let agent = launchd::agent(program, configuration, recorded, secrets, &log)?;
                fs::create_dir_all(&logs).context(format_args!("cannot create {}", logs.display()))?;
                let commands = launchd::start_commands(&file, !file.exists());
                let mut lines = replace(&file, "agent", &agent)?;
                lines.push(format!("it will log to {}", log.display()));
                (lines, commands)
            }
        };
        lines.push(format!("start it with:\n  {}", commands.join("\n  ")));
        Ok(lines)
    }
}

/// An earlier file that differs is kept beside it.
fn replace(file: &Path, what: &str, text: &str) -> Result<Vec<String>> {
    let mut lines = vec![format!("wrote {}", file.display())];
    let mut write = || {
        file.parent().map(fs::create_dir_all).transpose()?;
        if fs::read(file).is_ok_and(|earlier| earlier != text.as_bytes()) {
            let backup = file.with_added_extension("bak");
            fs::rename(file, &backup)?;
            lines.push(format!("the {what} that was there is now {}", backup.display()));
        }
        fs::write(file, text)
    };
    write().context(format_args!("cannot write {}", file.display())).map(|()| lines)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_written_where_launchd_looks_and_an_earlier_one_is_unloaded_and_kept() {
        let home = tempfile::TempDir::with_prefix("my home").unwrap();
        let install = |program: &str| {
            let (program, home, other) = (Path::new(program), home.path(), Path::new("/elsewhere"));
            let (forge, configuration, secrets, config_home) = (ForgeKind::default(), other, other, other);
            let service = Service { forge, program, configuration, recorded: &[], secrets, home, config_home };
            service.write(Manager::Launchd).unwrap().pop().unwrap()
        };
        let file = home.path().join("Library/LaunchAgents/local.robot-army.plist");
        let domain = format!("gui/{}", rustix::process::getuid().as_raw());
        let load = format!("launchctl bootstrap {domain} '{}'", file.display());
        assert_eq!(install("/old"), format!("start it with:\n  {load}"));
        let unloaded = format!("while launchctl print {domain}/local.robot-army >/dev/null 2>&1; do sleep 1; done");
        assert_eq!(
            install("/new"),
            format!("start it with:\n  launchctl bootout {domain}/local.robot-army; {unloaded}\n  {load}")
        );
        assert!(fs::read_to_string(&file).unwrap().contains("<string>/new</string>"));
        assert!(fs::read_to_string(file.with_extension("plist.bak")).unwrap().contains("<string>/old</string>"));
        assert!(home.path().join("Library/Logs").is_dir());
    }
}
