//! What the program says of itself: the first page of `--help`, with the commands in groups, and `trellis completions`
//! and `man`.

use std::path::PathBuf;

use clap::{Command, CommandFactory};

use super::{Cli, output};
use crate::error::{Doing, Error, Result};
use crate::files;

/// Everyday ones first. A test sees to it that every command is in one.
pub const GROUPS: [(&str, &[&str]); 7] = [
    ("Every day", &["run", "diff", "revise", "land", "ui"]),
    (
        "Run many tasks",
        &["task", "plan", "reconcile", "watch", "report", "clean"],
    ),
    (
        "Answer a task that needs you",
        &[
            "approve", "retry", "pick", "attach", "suspend", "resume", "discard",
        ],
    ),
    (
        "Look closer",
        &["status", "preview", "logs", "graph", "context", "research"],
    ),
    (
        "Set up and check",
        &["init", "doctor", "spec", "validate", "verify", "demo"],
    ),
    (
        "For chats and other programs",
        &["journal", "hook", "schema", "completions"],
    ),
    ("Help", &["man", "help"]),
];

pub fn grouped(command: Command) -> Command {
    let heading = *command.get_styles().get_header();
    let literal = *command.get_styles().get_literal();
    let mut groups = String::new();
    for (title, names) in GROUPS {
        groups += &format!("{heading}{title}:{heading:#}\n");
        for name in names {
            let about = command.find_subcommand(name).and_then(Command::get_about);
            let about = about.map_or(
                "Print the help of a command".to_owned(),
                ToString::to_string,
            );
            groups += &format!("  {literal}{name:<12}{literal:#} {about}\n");
        }
        groups.push('\n');
    }
    command.help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{groups}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    ))
}

pub fn completions(shell: clap_complete::Shell) -> u8 {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "trellis", &mut script);
    output::raw(script);
    0
}

pub fn manual(into: Option<PathBuf>) -> Result<u8> {
    if let Some(dir) = into {
        files::create_dir(&dir)?;
        clap_mangen::generate_to(Cli::command(), &dir).doing("write", &dir)?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command())
            .render(&mut page)
            .map_err(Error::environment)?;
        output::raw(page);
    }
    Ok(0)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_is_in_one_group() {
        let mut cli = crate::cli::Cli::command();
        cli.build();
        let visible = cli
            .get_subcommands()
            .filter(|command| !command.is_hide_set());
        let mut commands: Vec<&str> = visible.map(clap::Command::get_name).collect();
        let mut listed = super::GROUPS.map(|(_, names)| names).concat();
        commands.sort_unstable();
        listed.sort_unstable();
        assert_eq!(commands, listed);
    }
}
