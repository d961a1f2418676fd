//! Everything particular to systemd.

use std::path::Path;
use std::process::Command;

/// When we run as a service, a command that starts `program` outside the service's cgroup.
pub fn in_own_scope(program: &str) -> Option<Command> {
    std::env::var_os("INVOCATION_ID")?;
    let mut command = Command::new("systemd-run");
    command.args(["--user", "--scope", "--collect", "--quiet", program]);
    Some(command)
}

/// A user unit under which a restart leaves the sessions running.
pub fn unit(program: &Path, configuration: &Path, environment: &[(&str, String)]) -> String {
    // `$` expands in a command's arguments, and nowhere else.
    let argument = quoted(&configuration.to_string_lossy()).replace('$', "$$");
    let program = quoted(&program.to_string_lossy());
    let environment: String = environment
        .iter()
        .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
        .collect();
    format!(
        "[Unit]\n\
         Description=robot-army: GitHub issues into Claude Code sessions\n\
         \n\
         [Service]\n\
         ExecStart={program} run --config {argument}\n\
         {environment}\
         # Only the daemon is stopped. Its sessions live on, and the next daemon finds them.\n\
         KillMode=process\n\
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
        let unit = unit("/opt/my tools/ra".as_ref(), "/c/100% $HOME.toml".as_ref(), &[("PATH", "/a \"b\"\n$c".into())]);
        assert!(unit.contains("ExecStart=\"/opt/my tools/ra\" run --config \"/c/100%% $$HOME.toml\"\n"), "{unit}");
        assert!(unit.contains("Environment=\"PATH=/a \\\"b\\\"\\n$c\"\n"), "{unit}");
    }
}
