//! What is printed in place of running a command: the help, with the commands in their groups, and mistakes of usage.

use std::fmt::Write;
use std::io;
use std::process::ExitCode;

use anstyle::Style;
use clap::{Command, CommandFactory, Subcommand};

use super::args::{Act, Cli, Explain, Look, Operate, SetUp, Steer, Tidy};
use crate::core::text::printable;
use crate::shell::adapters::os::wrap;
use crate::shell::error::Kind;

const HEADING: Style = Style::new().bold().underline();
const NAME: Style = Style::new().bold();

/// Each with whether a command is in it.
type Group = (&'static str, fn(&str) -> bool);

const GROUPS: [Group; 7] = [
    ("Set up", SetUp::has_subcommand),
    ("Run", Operate::has_subcommand),
    ("Look", Look::has_subcommand),
    ("Steer", Steer::has_subcommand),
    ("Act on items", Act::has_subcommand),
    ("Tidy", Tidy::has_subcommand),
    ("Explain", Explain::has_subcommand),
];

fn grouped() -> Command {
    let cli = Cli::command();
    let width = cli.get_subcommands().map(|command| command.get_name().len()).max().unwrap_or(0);
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (heading, has) in GROUPS {
        let _ = writeln!(template, "\n{HEADING}{heading}:{HEADING:#}");
        for command in cli.get_subcommands().filter(|command| has(command.get_name())) {
            let (name, about) = (command.get_name(), command.get_about().unwrap_or_default());
            let _ = writeln!(template, "  {NAME}{name}{NAME:#}{:gap$}{about}", "", gap = width + 2 - name.len());
        }
    }
    cli.help_template(format!("{template}\n{HEADING}Options:{HEADING:#}\n{{options}}{{after-help}}"))
}

/// The arguments are parsed again, so that a command that runs does not pay for building the help.
pub fn instead(error: clap::Error) -> ExitCode {
    let error = grouped().try_get_matches().err().unwrap_or(error);
    if error.use_stderr() {
        let text = wrap::fit(&printable(&error.render().to_string()), 0, wrap::columns(io::stderr()));
        let _ = io::Write::write_all(&mut io::stderr(), text.as_bytes());
        return Kind::Usage.exit_code().into();
    }
    let text = wrap::fit(&error.render().ansi().to_string(), 0, wrap::columns(io::stdout()));
    let _ = io::Write::write_all(&mut anstream::stdout(), text.as_bytes());
    ExitCode::SUCCESS
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::cli::args::HelperCli;
    use crate::shell::cli::manual::completions;

    #[test]
    fn the_help_lists_every_command_once() {
        let help = grouped().render_help().to_string();
        for command in Cli::command().get_subcommands() {
            assert!(!command.is_hide_set(), "{command} belongs in `Helper`");
            assert_eq!(help.matches(&format!("\n  {command}  ")).count(), 1, "{command}");
        }
    }

    #[test]
    fn a_helper_is_never_suggested() {
        let script = completions(clap_complete::Shell::Bash);
        for helper in HelperCli::command().get_subcommands().map(Command::get_name) {
            let mistake = grouped().try_get_matches_from(["robot-army", &format!("{helper}x")]).unwrap_err();
            assert!(!mistake.to_string().contains(&format!("'{helper}'")), "{mistake}");
            assert!(!script.split(|c: char| !c.is_alphabetic()).any(|word| word == helper), "{helper}");
        }
    }
}
