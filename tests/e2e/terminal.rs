//! A real terminal for commands that need one: a pane of a second tmux server, which stands for the user's own.

use std::path::Path;

use robot_army::sandbox::Ran;

use crate::support::{PROGRAM, World};

pub struct Terminal<'a>(&'a World);

impl<'a> Terminal<'a> {
    /// Runs robot-army, and then prints `exit=N`.
    pub fn run(world: &'a World, args: &[&str]) -> Self {
        Self::run_in(world, world.root(), args)
    }

    pub fn run_in(world: &'a World, directory: &Path, args: &[&str]) -> Self {
        Self::shell(world, directory, r#""$0" "$@"; echo "exit=$?"; exec sleep 600"#, args)
    }

    /// In the script, `$0` is robot-army.
    pub fn shell(world: &'a World, directory: &Path, script: &str, args: &[&str]) -> Self {
        let start =
            ["-f", "/dev/null", "new-session", "-d", "-x", "170", "-y", "60", "-c", directory.to_str().unwrap()];
        let terminal = Self(world);
        terminal.tmux(&[&start[..], &["sh", "-c", script, PROGRAM], args].concat());
        terminal
    }

    fn tmux(&self, args: &[&str]) -> String {
        Ran::of(self.0.tool("tmux").args(["-S", "user.sock"]).args(args)).unwrap().success().unwrap().stdout
    }

    pub fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    pub fn close(self) {
        self.tmux(&["kill-server"]);
    }

    /// With its colours as escape sequences.
    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-e"])
    }

    #[track_caller]
    pub fn until_shows(&self, text: &str) {
        self.0.until(&format!("{text:?} on the terminal"), || self.screen().contains(text));
    }
}
