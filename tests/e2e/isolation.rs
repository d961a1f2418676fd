//! Runs a test of real outside programs where they can reach nothing: no network, no other process and no variable.

use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use robot_army::sandbox::{PATIENCE, Ran, wait_for};

use crate::support::World;

const INSIDE: &str = "ROBOT_ARMY_TEST_IS_ISOLATED";

/// The machines are siblings, so none sees another's processes. Each other machine runs what is written to its pipe.
/// A first shell on each reaps its orphans. Slurm resolves no name while 127.0.0.1 is the only address.
/// Codex keeps sockets in /tmp whatever `TMPDIR` says, so that is new too, but for the programs under test.
const BOOT: &str = r#"
ip link set lo up
ip address add 127.0.0.2/8 dev lo
mkdir tmp
mount -t tmpfs tmpfs tmp
for programs in "${1%/deps/*}" "${AGENTS%/*}"; do
    case $programs in /tmp/*) mkdir -p ".$programs" && mount --rbind "$programs" ".$programs" ;; esac
done
mount --rbind tmp /tmp
machine() { unshare --pid --uts --fork --mount-proc sh -ec 'hostname "$0"; "$@"; exit' "$@"; }
for name in $0; do
    mkfifo "$name.pipe"
    machine "$name" sh -c 'exec sh <>"$0.pipe"' "$name" &
done
machine head "$@"
"#;

/// Runs the calling test again on a machine called `head`, beside `others`. True in there, where all that the test
/// starts ends with it, and where the temporary directory is its own.
pub fn is_isolated(others: &[&str]) -> bool {
    if env::var_os(INSIDE).is_some() {
        let links = Ran::of(Command::new("ip").args(["-brief", "link", "show", "up"])).unwrap().stdout;
        assert!(links.starts_with("lo ") && links.lines().count() == 1, "refusing to run with a network:\n{links}");
        return true;
    }
    // Not in /tmp, all of which Codex's sandbox may write.
    let scratch = tempfile::Builder::new().prefix("robot-army-").tempdir_in("/var/tmp").unwrap();
    let mut again = Command::new("timeout");
    again.args(["--foreground", "--signal=KILL", "900", "unshare", "--net", "--pid", "--kill-child", "--mount-proc"]);
    again.args((!rustix::process::getuid().is_root()).then_some("--map-root-user"));
    again.args(["sh", "-ec", BOOT, &others.join(" ")]).arg(env::current_exe().unwrap());
    again.args(["--ignored", "--exact", thread::current().name().unwrap()]);
    again.env_clear().envs(env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH" || name == "AGENTS"));
    again.env("PATH", format!("{}:/usr/sbin:/sbin", env::var("PATH").unwrap())).env(INSIDE, "1");
    let ran = again.env("TMPDIR", scratch.path()).current_dir(&scratch).stdin(Stdio::null()).output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&ran.stdout), String::from_utf8_lossy(&ran.stderr));
    assert!(stdout.contains("running 1 test"), "this test runs only in namespaces of its own:\n{stderr}");
    assert!(stdout.contains("ok. 1 passed"), "{stdout}{stderr}");
    false
}

/// One of the others.
#[derive(Clone, Copy)]
pub struct Machine<'a>(pub &'a str);

impl Machine<'_> {
    fn file(self, kind: &str) -> PathBuf {
        env::temp_dir().join(format!("{}.{kind}", self.0))
    }

    fn type_in(self, line: &str) {
        writeln!(fs::File::options().append(true).open(self.file("pipe")).unwrap(), "{line}").unwrap();
    }

    /// Gives what the script printed. It must succeed.
    #[track_caller]
    pub fn run(self, script: impl Display) -> String {
        let name = self.0;
        fs::write(self.file("sh"), script.to_string()).unwrap();
        self.type_in(&format!("sh -e {name}.sh </dev/null >{name}.out 2>&1; echo $? >{name}.code"));
        let ended = || fs::read_to_string(self.file("code")).ok().filter(|code| code.ends_with('\n'));
        let code = wait_for(&format!("{name} to run {script}"), ended).unwrap();
        fs::remove_file(self.file("code")).unwrap();
        let printed = fs::read_to_string(self.file("out")).unwrap();
        assert_eq!(code, "0\n", "{name}: {script}\n{printed}");
        printed
    }

    /// All of its processes die at once.
    pub fn kill(self) {
        self.type_in("exit");
    }
}

impl World {
    /// As `until`, for real programs: it waits longer, looks less often, and also shows the sessions' screens.
    #[track_caller]
    pub fn eventually(&self, what: &str, mut holds: impl FnMut() -> bool) {
        let began = Instant::now();
        while !holds() {
            assert!(began.elapsed() < PATIENCE * 3, "gave up waiting for {what}\n{}", self.account());
            thread::sleep(Duration::from_millis(250));
        }
    }

    /// Waits until an item's key has this value.
    #[track_caller]
    pub fn until_item(&self, repo: &str, issue: u32, key: &str, value: &str) {
        self.eventually(&format!("the {key} of {repo}#{issue} to be {value}"), || self.item(repo, issue)[key] == value);
    }

    /// Runs a verb on an issue's item, and gives how it ended.
    pub fn verb(&self, verb: &str, repo: &str, issue: u32, more: &[&str]) -> Ran {
        self.run(&[&[verb, &self.item(repo, issue)["id"].to_string()], more].concat()).unwrap()
    }

    /// The total, ours and the others.
    pub fn counted(&self) -> [u64; 3] {
        let capacity = &self.get("capacity")["capacity"];
        ["total", "ours", "others"].map(|term| capacity[term].as_u64().unwrap())
    }

    fn account(&self) -> String {
        let screens =
            r#"for pane in $(tmux -S "$1" list-panes -aF '#D'); do tmux -S "$1" capture-pane -pt $pane; done"#;
        let screens = self.sh(screens, &[&self.tmux_socket()]).stdout;
        let views =
            ["status", "items", "log"].map(|view| self.run(&[view]).unwrap()).map(|ran| ran.stdout + &ran.stderr);
        format!("{}\n{}", views.join("\n"), screens.trim_end())
    }
}
