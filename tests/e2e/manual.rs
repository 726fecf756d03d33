//! Runs the manual's tutorials, and validates the scripts that the manual shows.
//!
//! The tutorials use the app in `tests/demo`, which retap itself serves on a free port.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use retap_tests::{Outcome, Sandbox, binary, repository};
use walkdir::WalkDir;

/// Stands for any text in the output that a page shows.
const ELLIPSIS: &str = "...";
/// Follows a command whose exit code is not 0.
const EXIT_CODE_COMMENT: &str = "# exits ";
const LOCAL_ORIGIN: &str = "http://127.0.0.1:";

/// Returns the content of each code block in that language.
fn code_blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let mut blocks = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        let (block_language, content) = block.split_once('\n').unwrap();
        if block_language == language {
            blocks.push(content);
        }
    }
    blocks
}

/// A command in a `console` block, with what the page says about its result.
struct Example<'a> {
    command: &'a str,
    exit_code: i32,
    shown_lines: Vec<&'a str>,
}

fn examples(page: &str) -> Vec<Example<'_>> {
    let mut examples: Vec<Example> = Vec::new();
    for line in code_blocks(page, "console")
        .into_iter()
        .flat_map(str::lines)
    {
        let Some(command) = line.strip_prefix("$ ") else {
            examples.last_mut().unwrap().shown_lines.push(line);
            continue;
        };
        let exit_code = match command.split_once(EXIT_CODE_COMMENT) {
            Some((_, code)) => code.parse().unwrap(),
            None => 0,
        };
        examples.push(Example {
            command,
            exit_code,
            shown_lines: Vec::new(),
        });
    }
    examples
}

/// A reader's terminal. It starts in a stand-in for the checkout, with retap on `PATH`.
struct Terminal {
    sandbox: Sandbox,
    directory: PathBuf,
}

impl Terminal {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        symlink(repository("tests"), sandbox.path("tests")).unwrap();
        let directory = sandbox.path("");
        Self { sandbox, directory }
    }

    /// Returns a shell that runs the line in the environment that the sandbox gives retap.
    fn shell(&self, line: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]);
        shell.current_dir(&self.directory).stdin(Stdio::null());
        for (name, value) in self.sandbox.command(&[]).get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        let retap = binary().canonicalize().unwrap();
        let mut search_path = vec![retap.parent().unwrap().to_owned()];
        search_path.extend(env::split_paths(&env::var_os("PATH").unwrap()));
        shell.env("PATH", env::join_paths(search_path).unwrap());
        shell
    }

    fn run(&mut self, example: &Example) {
        // Each command has a shell of its own, so a `cd` in it would not last.
        if let Some(folder) = example.command.strip_prefix("cd ") {
            self.directory = self.directory.join(folder).canonicalize().unwrap();
            return;
        }
        println!("$ {}", example.command);
        let output = self.shell(example.command).output().unwrap();
        let outcome = Outcome::from(output).exits(example.exit_code);
        if let Some(line) = first_missing_line(&example.shown_lines, &outcome.stdout) {
            panic!(
                "the page shows this line:\n{line}\n\nbut `{}` printed:\n{}",
                example.command, outcome.stdout
            );
        }
    }
}

impl Drop for Terminal {
    /// Ends the background session that a failed tutorial may have left.
    fn drop(&mut self) {
        let _ = self.shell("retap session end").output();
    }
}

/// Looks for the shown lines in the output, in order. The output may have other lines between them.
fn first_missing_line<'a>(shown_lines: &[&'a str], output: &str) -> Option<&'a str> {
    let mut printed_lines = output.lines().map(stable_text);
    for shown_line in shown_lines {
        let pattern = stable_text(shown_line);
        if pattern.is_empty() || pattern == ELLIPSIS {
            continue;
        }
        if !printed_lines.any(|printed| line_matches(&pattern, &printed)) {
            return Some(shown_line);
        }
    }
    None
}

/// Compares a line with a pattern that may hold one ellipsis.
fn line_matches(pattern: &str, line: &str) -> bool {
    match pattern.split_once(ELLIPSIS) {
        Some((start, end)) => line.starts_with(start) && line.ends_with(end),
        None => line == pattern,
    }
}

/// Returns a line with single spaces, and with a mask over each value that differs between runs.
fn stable_text(line: &str) -> String {
    let words: Vec<&str> = line.split_whitespace().collect();
    let mut stable_words = Vec::new();
    for (index, word) in words.iter().enumerate() {
        // These are a time waited and a number of retaken screenshots.
        let counts_something_variable =
            matches!(words.get(index + 1), Some(&("ms)" | "screenshots")));
        if is_run_id(word) || is_duration(word) || counts_something_variable {
            stable_words.push("_".to_owned());
        } else if let Some(port_and_path) = word.strip_prefix(LOCAL_ORIGIN) {
            let path = port_and_path.trim_start_matches(|digit: char| digit.is_ascii_digit());
            stable_words.push(format!("{LOCAL_ORIGIN}_{path}"));
        } else {
            stable_words.push((*word).to_owned());
        }
    }
    stable_words.join(" ")
}

/// A run id starts with its date, as in `20261231-135654-273b79b-script`.
fn is_run_id(word: &str) -> bool {
    word.split_once('-')
        .is_some_and(|(date, _)| date.len() == 8 && date.parse::<u32>().is_ok())
}

/// A run's duration is printed like `1.8s,`.
fn is_duration(word: &str) -> bool {
    word.strip_suffix("s,")
        .is_some_and(|number| number.parse::<f64>().is_ok())
}

fn run_tutorial(path: &str) {
    let page = fs::read_to_string(repository(path)).unwrap();
    let examples = examples(&page);
    assert!(examples.len() > 10, "{path} has too few commands");
    let mut terminal = Terminal::new();
    for example in &examples {
        terminal.run(example);
    }
}

#[test]
fn getting_started_works_as_shown() {
    run_tutorial("docs/getting-started.md");
}

#[test]
fn the_guide_to_a_first_gate_works_as_shown() {
    run_tutorial("docs/guides/first-gate.md");
}

#[test]
fn shown_output_may_differ_only_in_ids_times_ports_and_omitted_text() {
    let output = "passed  3 steps in 0.9s, run 20270101-000000-aaaaaaa-script\n\
                  url: http://127.0.0.1:4000/cart\n\
                  wrote /tmp/shop/flow.yml";
    let shown = [
        "passed 3 steps in 1.8s, run 20261231-135654-273b79b-script",
        "url: http://127.0.0.1:35167/cart",
        "wrote .../flow.yml",
    ];
    assert_eq!(first_missing_line(&shown, output), None);

    let other_path = "url: http://127.0.0.1:4000/basket";
    assert_eq!(first_missing_line(&[other_path], output), Some(other_path));
    let out_of_order = [shown[1], shown[0]];
    assert_eq!(first_missing_line(&out_of_order, output), Some(shown[0]));
}

/// Writes the scripts of a page where a project would keep them, and returns their paths.
fn write_scripts(sandbox: &Sandbox, page: &str) -> Vec<PathBuf> {
    let mut scripts = Vec::new();
    for (index, block) in code_blocks(page, "yaml").into_iter().enumerate() {
        let script = if block.starts_with("kind: task") {
            sandbox.write(&format!(".retap/tasks/{index}.yml"), block)
        } else if block.starts_with("- ") {
            // A list of steps is checked as the steps of a Flow.
            let flow = format!("steps:\n{block}");
            sandbox.write(&format!(".retap/flows/{index}.yml"), flow)
        } else {
            sandbox.write(&format!(".retap/flows/{index}.yml"), block)
        };
        scripts.push(script);
    }
    let mut contracts = code_blocks(page, "ts");
    contracts.retain(|block| !block.contains("@playwright/test"));
    for (index, block) in contracts.into_iter().enumerate() {
        scripts.push(sandbox.write(&format!(".retap/contracts/{index}.contract.ts"), block));
    }
    scripts
}

#[test]
fn every_script_in_the_manual_is_valid() {
    let mut pages = vec![repository("README.md")];
    for entry in WalkDir::new(repository("docs")).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }

    let mut script_count = 0;
    for page in pages {
        println!("{}", page.display());
        // Each page is a project of its own, so it can call only the Tasks that it shows.
        let sandbox = Sandbox::new();
        for script in write_scripts(&sandbox, &fs::read_to_string(&page).unwrap()) {
            sandbox.json(0, &["validate", script.to_str().unwrap()]);
            script_count += 1;
        }
    }
    assert!(script_count > 10, "only {script_count} scripts were found");
}
