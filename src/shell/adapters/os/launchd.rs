//! Everything particular to launchd.

use std::path::Path;

use super::subprocess::shell_word;
use crate::shell::error::{Error, Result};

pub const LABEL: &str = "local.robot-army";

/// launchd reads no file of variables. This exports each `NAME=value` line of `$1` as it stands, and runs the rest.
const WITH_SECRETS: &str = r#"if [ -f "$1" ]; then
  while IFS= read -r line || [ -n "$line" ]; do
    case ${line%%=*} in "$line" | "" | [0-9]* | *[!A-Za-z0-9_]*) ;; *) export "$line" ;; esac
  done < "$1"
fi
shift
exec "$@""#;

/// Where the user's agents run while they are logged in.
fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

/// launchd reads an agent's file only when it is loaded, so one that is loaded already must be unloaded first.
/// `bootout` returns before that is done.
pub fn start_commands(file: &Path, is_new: bool) -> Vec<String> {
    let unload = (!is_new).then(|| {
        format!(
            "launchctl bootout {0}/{LABEL}; while launchctl print {0}/{LABEL} >/dev/null 2>&1; do sleep 1; done",
            domain()
        )
    });
    unload.into_iter().chain([format!("launchctl bootstrap {} {}", domain(), shell_word(file))]).collect()
}

/// A property list under which a restart leaves the sessions running. The file of `secrets` need not exist.
pub fn agent(
    program: &Path,
    configuration: &Path,
    environment: &[(String, String)],
    secrets: &Path,
    log: &Path,
) -> Result<String> {
    let [program, configuration, secrets, log] = [program, configuration, secrets, log].map(Path::to_string_lossy);
    let words = ["/bin/sh", "-c", WITH_SECRETS, "robot-army", &secrets, &program, "run", "--config", &configuration];
    let argument = |word| Ok(format!("    <string>{}</string>\n", escaped(word)?));
    let variable = |(name, value): &(String, String)| {
        Ok(format!("    <key>{}</key><string>{}</string>\n", escaped(name)?, escaped(value)?))
    };
    let arguments = words.into_iter().map(argument).collect::<Result<String>>()?;
    let (environment, log) = (environment.iter().map(variable).collect::<Result<String>>()?, escaped(&log)?);
    Ok(format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array>
{arguments}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{environment}  </dict>
  <key>StandardErrorPath</key><string>{log}</string>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ThrottleInterval</key><integer>10</integer>
  <!-- Only the daemon is stopped. Its sessions live on, and the next daemon finds them. -->
  <key>AbandonProcessGroup</key><true/>
  <!-- Sessions inherit it, and launchd's own 256 is too few for a build. -->
  <key>SoftResourceLimits</key><dict><key>NumberOfFiles</key><integer>8192</integer></dict>
  <!-- Otherwise launchd throttles the daemon, and with it every session's builds. -->
  <key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
"#
    ))
}

fn escaped(text: &str) -> Result<String> {
    if text.contains(|c| matches!(c, '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}') && !matches!(c, '\t' | '\n' | '\r')) {
        return Err(Error::usage(format!("launchd's files cannot hold the control character in {text:?}"))
            .with_hint("rename that path, or unset that variable"));
    }
    Ok(text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\r', "&#13;"))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;
    use std::process::Command;
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::*;
    use crate::shell::adapters::os::subprocess::{run, run_with_input};

    const AWKWARD: &str = "Zoë's <a> &amp; ]]> \"$HOME\" `id` \r\n\t--> \\n";
    const PATIENCE: Duration = Duration::from_secs(120);

    fn parsed(agent: &str) -> Value {
        let script = "import json, plistlib, sys; json.dump(plistlib.loads(sys.stdin.buffer.read()), sys.stdout)";
        let done = run_with_input(Command::new("python3").args(["-c", script]), agent.as_bytes(), PATIENCE).unwrap();
        serde_json::from_slice(&done.stdout).unwrap_or_else(|_| panic!("{}", done.last_words()))
    }

    #[test]
    fn paths_and_values_stay_text() {
        let path = Path::new(AWKWARD);
        let mut read = parsed(&agent(path, path, &[(AWKWARD.into(), AWKWARD.into())], path, path).unwrap());
        let arguments = read["ProgramArguments"].take();
        assert_eq!(arguments.as_array().unwrap()[4..], [AWKWARD, AWKWARD, "run", "--config", AWKWARD]);
        let expected = json!({
            "Label": LABEL, "ProgramArguments": null, "EnvironmentVariables": {AWKWARD: AWKWARD},
            "StandardErrorPath": AWKWARD, "RunAtLoad": true, "KeepAlive": {"SuccessfulExit": false},
            "ThrottleInterval": 10, "AbandonProcessGroup": true, "ProcessType": "Interactive",
        "SoftResourceLimits": {"NumberOfFiles": 8192},
        });
        assert_eq!(read, expected);
        assert!(agent(path, "\x1b".as_ref(), &[], path, path).is_err());
    }

    #[test]
    fn its_command_gives_the_daemon_the_secrets_as_they_are_written_and_needs_none() {
        let directory = tempfile::tempdir().unwrap();
        let [program, secrets] = [AWKWARD, "my secrets"].map(|name| directory.path().join(name));
        // The shell takes the daemon's first argument for the name of a script.
        symlink("/bin/sh", &program).unwrap();
        fs::write(directory.path().join("run"), r#"printf '%s|' "$@" "$KEY" "$LAST""#).unwrap();
        let read = parsed(&agent(&program, "/c d".as_ref(), &[], &secrets, "/log".as_ref()).unwrap());
        let words: Vec<String> = serde_json::from_value(read["ProgramArguments"].clone()).unwrap();
        let printed = || {
            let mut command = Command::new(&words[0]);
            run(command.args(&words[1..]).env_clear().current_dir(&directory), PATIENCE).unwrap().last_words()
        };
        assert_eq!(printed(), "--config|/c d|||");
        fs::write(&secrets, "# KEY=no\n\nKEY=a=b $(echo c) \\d\nnot a name=x\n1=x\n=x\nalone\nLAST=z").unwrap();
        assert_eq!(printed(), "--config|/c d|a=b $(echo c) \\d|z|");
    }
}
