//! Checks that `--help` describes every command and argument that it lists.

use clap::builder::StyledStr;
use clap::{Arg, Command, CommandFactory};

use crate::commands::Cli;

/// A note in brackets, such as `[default: 5]`, is not a description.
fn is_description(help: Option<&StyledStr>) -> bool {
    let text = help.map(ToString::to_string).unwrap_or_default();
    !text.is_empty() && !text.starts_with('[')
}

/// Returns the visible commands and arguments that have no description. `name` is the full name of
/// `command`.
fn undescribed(command: &Command, name: &str) -> Vec<String> {
    let mut found = Vec::new();
    if !is_description(command.get_about()) {
        found.push(name.to_owned());
    }
    for argument in command.get_arguments() {
        if !argument.is_hide_set() && !is_description(argument.get_help()) {
            found.push(format!("{name}: {}", argument.get_id()));
        }
    }
    for subcommand in command.get_subcommands() {
        if !subcommand.is_hide_set() {
            let full_name = format!("{name} {}", subcommand.get_name());
            found.extend(undescribed(subcommand, &full_name));
        }
    }
    found
}

#[test]
fn every_visible_command_and_argument_has_help() {
    let missing = undescribed(&Cli::command(), "retap");
    assert!(missing.is_empty(), "no help for:\n{}", missing.join("\n"));
}

#[test]
fn a_default_alone_is_not_help_and_a_hidden_argument_needs_none() {
    let subcommand = Command::new("wait")
        .arg(Arg::new("timeout").help("[default: 5]"))
        .arg(Arg::new("legacy").hide(true));
    let root = Command::new("tool").about("A tool").subcommand(subcommand);
    assert_eq!(
        undescribed(&root, "tool"),
        ["tool wait", "tool wait: timeout"]
    );
}
