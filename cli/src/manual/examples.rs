//! Checks that the commands shown in `--help`, in the manual and in the skills are valid.

use std::fs;

use clap::{Command, CommandFactory, Parser};

use super::markdown::{self, Line};
use super::{commands_page, repository};
use crate::commands::Cli;

/// The words that end retap's own arguments in a line of shell.
const SEPARATORS: [&str; 4] = ["|", ">", "&&", "||"];

/// Returns each line of a code block that starts with `retap`. With `include_spans`, it also
/// returns each span of inline code that does.
pub fn commands_in(markdown: &str, include_spans: bool) -> Vec<String> {
    let without_continuations = markdown.replace("\\\n", " ");
    let mut code = Vec::new();
    for line in markdown::lines(&without_continuations) {
        match line {
            Line::Code(text) => code.push(text.trim_start_matches("$ ")),
            Line::Prose(text) if include_spans => code.extend(markdown::code_spans(text)),
            Line::Prose(_) => {}
        }
    }
    code.retain(|text| text.starts_with("retap "));
    code.into_iter().map(str::to_owned).collect()
}

/// Parses each call of retap in a line of shell, and returns the words of each call. `place` says
/// where the line is from.
#[track_caller]
pub fn assert_parses(line: &str, place: &str) -> Vec<Vec<String>> {
    let Some(words) = shlex::split(line) else {
        panic!("in {place}, `{line}` has an open quote");
    };
    let mut calls = Vec::new();
    for command in words.split(|word| SEPARATORS.contains(&word.as_str())) {
        let Some(command) = call_of_retap(command) else {
            continue;
        };
        // clap reports `--help` and `--version` as errors too, but prints them on stdout.
        if let Err(error) = Cli::try_parse_from(command)
            && error.use_stderr()
        {
            panic!("in {place}, `{line}`:\n{error}");
        }
        calls.push(command.to_vec());
    }
    calls
}

/// Returns the command if it calls retap, or the call that it hands to another program after `--`.
fn call_of_retap(command: &[String]) -> Option<&[String]> {
    if command.first()? == "retap" {
        return Some(command);
    }
    let dashes = command.iter().position(|word| word == "--")?;
    call_of_retap(&command[dashes + 1..])
}

/// Returns the lines under "Example:" in a command's help.
fn example_lines(command: &Command) -> Vec<String> {
    let Some(help) = command.get_after_help() else {
        return Vec::new();
    };
    help.to_string()
        .lines()
        .skip_while(|line| !line.starts_with("Example"))
        .skip(1)
        .take_while(|line| !line.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Checks the help of a command and of its visible subcommands.
fn check_help(command: &Command, parent_names: &[String]) {
    let mut names = parent_names.to_vec();
    names.push(command.get_name().to_owned());
    let place = format!("the help of `{}`", names.join(" "));

    let mut calls = Vec::new();
    for line in example_lines(command) {
        calls.extend(assert_parses(&line, &place));
    }
    assert!(
        calls.iter().any(|words| words.starts_with(&names)),
        "{place} has no example of it"
    );
    assert!(
        command.get_about().is_some(),
        "{place} does not say what it does"
    );

    for subcommand in command.get_subcommands() {
        if !subcommand.is_hide_set() {
            check_help(subcommand, &names);
        }
    }
}

#[test]
fn every_commands_help_has_an_example_of_it_and_every_example_parses() {
    Cli::command().debug_assert();
    check_help(&Cli::command(), &[]);
}

#[test]
fn every_command_in_a_code_block_of_the_manual_parses() {
    let mut call_count = 0;
    for page in repository::manual_pages() {
        // This page holds usage lines, and the examples that the test above has checked.
        if page.ends_with(commands_page::PATH) {
            continue;
        }
        let text = fs::read_to_string(&page).unwrap();
        for command in commands_in(&text, false) {
            call_count += assert_parses(&command, &page.to_string_lossy()).len();
        }
    }
    assert!(call_count > 50, "only {call_count} commands were found");
}
