//! Writes the manual's command reference from clap's definitions.

use std::collections::BTreeMap;

use clap::{Arg, Command, CommandFactory};

use super::markdown;
use crate::commands::Cli;

pub const PATH: &str = "docs/reference/commands.md";

const GLOBAL_HEADING: &str = "Global options";

/// The help headings of options that many commands take. The page describes each such option once.
const SHARED_HEADINGS: [&str; 5] = [
    GLOBAL_HEADING,
    "Browser and device",
    "Signing in",
    "Variables",
    "Many scripts",
];

const INTRODUCTION: &str = "\
This page has the same text as `retap COMMAND --help`. Options that many commands take are described
once, under [Shared options](#shared-options). Every command takes the [global options](#global-options).";

const COLUMN_TITLES: [&str; 2] = ["Argument", "Meaning"];

type Row = [String; 2];

#[derive(Default)]
struct Page {
    paragraphs: Vec<String>,
    /// The rows of the shared options that have been seen so far, by help heading.
    shared_rows: BTreeMap<String, Vec<Row>>,
}

pub fn paragraphs() -> Vec<String> {
    let mut root = Cli::command();
    // This gives each subcommand its full name and the global options.
    root.build();

    let mut page = Page::default();
    page.add("# Commands");
    page.add(INTRODUCTION);
    page.add(index_table(&root));
    for command in visible_subcommands(&root) {
        page.add_command(command, "##");
    }
    page.add_shared_options();
    page.paragraphs
}

impl Page {
    fn add(&mut self, paragraph: impl Into<String>) {
        self.paragraphs.push(paragraph.into());
    }

    fn add_code_block(&mut self, text: &str) {
        self.add(format!("```text\n{}\n```", text.trim_end()));
    }

    /// Adds the section of a command, followed by those of its subcommands.
    fn add_command(&mut self, command: &Command, heading_marks: &str) {
        self.add(format!("{heading_marks} {}", full_name(command)));
        self.add(format!("{}.", summary(command)));
        self.add_code_block(&command.clone().render_usage().to_string());
        self.add_arguments(command);
        if let Some(examples) = command.get_after_help() {
            self.add_code_block(&examples.to_string());
        }
        for subcommand in visible_subcommands(command) {
            self.add_command(subcommand, "###");
        }
    }

    /// Adds a table of the command's own arguments, and a list of the shared options that it takes.
    fn add_arguments(&mut self, command: &Command) {
        let mut own_rows = Vec::new();
        let mut shared_flags: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for argument in command.get_arguments() {
            if argument.is_hide_set() || argument.get_id() == "help" {
                continue;
            }
            let row = [format!("`{argument}`"), meaning(argument)];
            let heading = argument.get_help_heading().unwrap_or_default();
            if let Some(long) = argument.get_long()
                && SHARED_HEADINGS.contains(&heading)
            {
                let flag = format!("`--{long}`");
                shared_flags.entry(heading).or_default().push(flag);
                self.keep_shared_row(heading, row);
            } else {
                own_rows.push(row);
            }
        }
        if !own_rows.is_empty() {
            self.add(markdown::table(COLUMN_TITLES, &own_rows));
        }

        shared_flags.remove(GLOBAL_HEADING);
        let mut list_items = Vec::new();
        for (heading, flags) in shared_flags {
            let anchor = markdown::anchor(heading);
            list_items.push(format!("- [{heading}](#{anchor}): {}", flags.join(", ")));
        }
        if !list_items.is_empty() {
            self.add(list_items.join("\n"));
        }
    }

    fn keep_shared_row(&mut self, heading: &str, row: Row) {
        let rows = self.shared_rows.entry(heading.to_owned()).or_default();
        if !rows.contains(&row) {
            rows.push(row);
        }
    }

    fn add_shared_options(&mut self) {
        self.add("## Shared options");
        for heading in SHARED_HEADINGS {
            let Some(rows) = self.shared_rows.remove(heading) else {
                panic!("no option has the help heading {heading:?}");
            };
            self.add(format!("### {heading}"));
            self.add(markdown::table(COLUMN_TITLES, &rows));
        }
    }
}

fn index_table(root: &Command) -> String {
    let mut rows = Vec::new();
    for command in visible_subcommands(root) {
        let anchor = markdown::anchor(full_name(command));
        let link = format!("[`{}`](#{anchor})", command.get_name());
        rows.push([link, summary(command)]);
    }
    markdown::table(["Command", "What it does"], &rows)
}

fn visible_subcommands(command: &Command) -> impl Iterator<Item = &Command> {
    command
        .get_subcommands()
        .filter(|subcommand| !subcommand.is_hide_set() && subcommand.get_name() != "help")
}

/// Returns a name such as `retap ci baseline`.
fn full_name(command: &Command) -> &str {
    command.get_bin_name().unwrap()
}

fn summary(command: &Command) -> String {
    command.get_about().unwrap().to_string()
}

/// Returns an argument's help, with the notes in brackets that `--help` adds. It names an
/// environment variable without its value, so the page is the same on every machine.
fn meaning(argument: &Arg) -> String {
    let mut parts = Vec::new();
    if let Some(help) = argument.get_help() {
        parts.push(help.to_string());
    }
    if argument.get_action().takes_values() {
        for default in argument.get_default_values() {
            parts.push(format!("[default: {}]", default.display()));
        }
        let values = argument.get_possible_values();
        let mut names = Vec::new();
        for value in &values {
            if !value.is_hide_set() {
                names.push(value.get_name());
            }
        }
        if !names.is_empty() {
            parts.push(format!("[possible values: {}]", names.join(", ")));
        }
    }
    if let Some(variable) = argument.get_env() {
        parts.push(format!("[env: {}]", variable.display()));
    }
    if let Some(short) = argument.get_short() {
        parts.push(format!("[short: `-{short}`]"));
    }
    for alias in argument.get_visible_aliases().unwrap_or_default() {
        parts.push(format!("[alias: `--{alias}`]"));
    }
    parts.join(" ")
}
