//! Holds the examples in `--help`, in the manual and in the skills to the real arguments.

use std::fs;
use std::path::Path;

use clap::{Command, CommandFactory, Parser};

use crate::Cli;

/// Each `retap ...` that starts a line in a fence or, if `in_spans`, a span of code.
pub fn commands_in(markdown: &str, in_spans: bool) -> Vec<String> {
    let text = markdown.replace("\\\n", " ");
    let (mut commands, mut is_fenced) = (Vec::new(), false);
    for line in text.lines().map(str::trim) {
        is_fenced ^= line.starts_with("```");
        let code: Vec<&str> = match is_fenced {
            true => vec![line.trim_start_matches("$ ")],
            false => line
                .split('`')
                .skip(1)
                .step_by(2)
                .filter(|_| in_spans)
                .collect(),
        };
        commands.extend(
            code.into_iter()
                .filter(|code| code.starts_with("retap "))
                .map(str::to_owned),
        );
    }
    commands
}

/// Checks each use of retap in a line of shell, and returns their words.
#[track_caller]
pub fn assert_parses(line: &str, place: &str) -> Vec<Vec<String>> {
    let words =
        shlex::split(line).unwrap_or_else(|| panic!("in {place}, `{line}` has an open quote"));
    let commands = words.split(|word| ["|", ">", "&&", "||", "--"].contains(&word.as_str()));
    let own: Vec<_> = commands
        .filter(|words| words.first().is_some_and(|it| it == "retap"))
        .map(Vec::from)
        .collect();
    for words in &own {
        if let Some(error) = Cli::try_parse_from(words)
            .err()
            .filter(clap::Error::use_stderr)
        {
            panic!("in {place}, `{line}`:\n{error}");
        }
    }
    own
}

fn check_help(command: &Command, above: &[String]) {
    let path = [above, &[command.get_name().to_owned()]].concat();
    let place = format!("the help of `{}`", path.join(" "));
    let help = command
        .get_after_help()
        .map(ToString::to_string)
        .unwrap_or_default();
    let lines = help
        .lines()
        .skip_while(|line| !line.starts_with("Example"))
        .skip(1);
    let examples: Vec<_> = lines
        .take_while(|line| !line.is_empty())
        .flat_map(|it| assert_parses(it, &place))
        .collect();
    assert!(
        examples.iter().any(|words| words.starts_with(&path)),
        "{place} has no example of it"
    );
    assert!(
        command.get_about().is_some(),
        "{place} does not say what it does"
    );
    command
        .get_subcommands()
        .filter(|below| !below.is_hide_set())
        .for_each(|below| check_help(below, &path));
}

#[test]
fn every_commands_help_has_an_example_of_it_and_every_example_parses() {
    Cli::command().debug_assert();
    check_help(&Cli::command(), &[]);
}

#[test]
fn every_command_that_the_manual_sets_apart_parses() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let pages = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut count = 0;
    for page in pages
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .chain([root.join("README.md")])
    {
        for command in commands_in(&fs::read_to_string(&page).unwrap(), false) {
            // Brackets mark a synopsis, which is no example.
            count += if command.contains(" [") {
                0
            } else {
                assert_parses(&command, &page.to_string_lossy()).len()
            };
        }
    }
    assert!(count > 50, "only {count} were found");
}
