//! Everything particular to systemd.

use std::path::Path;
use std::process::Command;

use crate::core::forge::ForgeKind;

/// Under systemd, the commands that start `program` outside our own cgroup, to be tried in order.
pub fn in_own_scope(program: &str) -> Vec<Command> {
    // By default one out-of-memory kill stops a whole scope. Before version 253, systemd refuses the setting.
    let choices: [&[&str]; 2] = [&["--property=OOMPolicy=continue"], &[]];
    let scoped = |properties| {
        let mut command = Command::new("systemd-run");
        command.args(["--user", "--scope", "--collect", "--quiet"]).args(properties).arg(program);
        command
    };
    std::env::var_os("INVOCATION_ID").map_or_else(Vec::new, |_| choices.map(scoped).into())
}

/// A user unit under which a restart leaves the sessions running. The file of `secrets` need not exist.
pub fn unit(
    forge: ForgeKind,
    program: &Path,
    configuration: &Path,
    environment: &[(String, String)],
    secrets: &Path,
) -> String {
    // This path is a pattern, and cannot be quoted. `?` matches each character that could not stand for itself.
    let secrets = secrets.to_string_lossy().replace('%', "%%").replace(['\n', '\r', '\\', '[', '*'], "?");
    // `$` expands in a command's arguments, and nowhere else.
    let argument = quoted(&configuration.to_string_lossy()).replace('$', "$$");
    let program = quoted(&program.to_string_lossy());
    let environment: String = environment
        .iter()
        .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
        .collect();
    format!(
        "[Unit]\n\
         Description=robot-army: {forge} issues into Claude Code sessions\n\
         \n\
         [Service]\n\
         ExecStart={program} run --config {argument}\n\
         ExecReload={program} reload --yes --config {argument}\n\
         {environment}\
         EnvironmentFile=-{secrets}\n\
         # Only the daemon is stopped. Its sessions live on, and the next daemon finds them.\n\
         KillMode=process\n\
         OOMPolicy=continue\n\
         Restart=on-failure\n\
         RestartSec=10\n\
         # A wrong configuration does not mend itself.\n\
         RestartPreventExitStatus=2\n\
         \n\
         [Install]\n\
         WantedBy=default.target\n"
    )
}

fn quoted(word: &str) -> String {
    let escaped = word.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('%', "%%");
    format!("\"{escaped}\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_values_stay_text() {
        let environment = [("PATH".into(), "/a \"b\"\n$c".into())];
        let unit = unit(
            ForgeKind::GitHub,
            "/opt/my tools/ra".as_ref(),
            "/c/100% $HOME.toml".as_ref(),
            &environment,
            "/5% a\nb".as_ref(),
        );
        assert!(unit.contains("EnvironmentFile=-/5%% a?b\n"), "{unit}");
        assert!(unit.contains("ExecStart=\"/opt/my tools/ra\" run --config \"/c/100%% $$HOME.toml\"\n"), "{unit}");
        assert!(unit.contains("ExecReload=\"/opt/my tools/ra\" reload --yes --config \"/c/100%% $$H"), "{unit}");
        assert!(unit.contains("Environment=\"PATH=/a \\\"b\\\"\\n$c\"\n"), "{unit}");
    }
}
