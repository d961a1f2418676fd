//! What is made from the command line's definition: completions, man pages and the command reference.

use std::fs;
use std::path::Path;

use clap::CommandFactory;

use super::args::Cli;
use crate::shell::error::{Context, Result};

pub fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "robot-army", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

pub fn write_man_pages(directory: &Path) -> Result<String> {
    let written = fs::create_dir_all(directory).and_then(|()| clap_mangen::generate_to(Cli::command(), directory));
    written.context(format_args!("cannot write to {}", directory.display()))?;
    Ok(format!("wrote the man pages to {}", directory.display()))
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use clap::{Arg, Command};

    use super::*;

    fn describe(page: &mut String, arguments: &[&Arg]) {
        if !arguments.is_empty() {
            page.push_str("\n| | |\n|---|---|\n");
        }
        for argument in arguments {
            let values: Vec<String> =
                argument.get_possible_values().iter().map(|v| format!("`{}`", v.get_name())).collect();
            let values = (argument.get_action().takes_values() && !values.is_empty())
                .then(|| format!(": {}", values.join(", ")));
            writeln!(page, "| `{argument}` | {}{} |", argument.get_help().unwrap(), values.unwrap_or_default())
                .unwrap();
        }
    }

    fn sections(page: &mut String, parent: &Command) {
        for command in parent.get_subcommands().filter(|command| !command.is_hide_set() && command.get_name() != "help")
        {
            if command.has_subcommands() {
                sections(page, command);
                continue;
            }
            let name = command.get_bin_name().unwrap().trim_start_matches("robot-army ");
            let usage = command.clone().render_usage().to_string().replace("Usage: ", "");
            writeln!(page, "\n## {name}\n\n{}.\n\n    {usage}", command.get_about().unwrap()).unwrap();
            let own = |argument: &&Arg| !argument.is_global_set() && argument.get_id() != "help";
            describe(page, &command.get_arguments().filter(own).collect::<Vec<_>>());
        }
    }

    #[test]
    fn the_command_reference_is_current() {
        let mut cli = Cli::command();
        cli.build();
        let mut page = include_str!("reference.md").to_owned();
        describe(&mut page, &cli.get_arguments().filter(|argument| argument.is_global_set()).collect::<Vec<_>>());
        sections(&mut page, &cli);
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            fs::write(file, &page).unwrap();
        }
        assert!(fs::read_to_string(file).unwrap() == page, "docs/commands.md is out of date; run `make docs`");
    }

    #[test]
    fn every_visible_command_has_a_man_page() {
        let directory = tempfile::tempdir().unwrap();
        write_man_pages(directory.path()).unwrap();
        for command in Cli::command().get_subcommands() {
            let page = directory.path().join(format!("robot-army-{}.1", command.get_name()));
            assert_eq!(page.exists(), !command.is_hide_set(), "{page:?}");
        }
    }
}
