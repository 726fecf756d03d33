//! Tests that compile scripts from text, for each variation of the formats.

mod contracts;
mod flows;
mod mistakes;
mod round_trip;
mod tasks;

use std::fs;
use std::path::Path;

use super::*;

/// Loads the last of the files, from a project that holds them all.
fn load_with(files: &[(&str, &str)], bindings: Bindings) -> Result<Script> {
    let project = tempfile::tempdir().unwrap();
    let mut last = PathBuf::new();
    for (name, text) in files {
        last = project.path().join(".retap").join(name);
        fs::create_dir_all(last.parent().unwrap()).unwrap();
        fs::write(&last, text).unwrap();
    }
    Script::load(
        &last,
        &Bindings {
            project: project.path().to_owned(),
            ..bindings
        },
    )
    .map(|mut scripts| scripts.remove(0))
}

fn parse(name: &str, text: &str) -> Result<Script> {
    Script::parse(Path::new(name), text, &Bindings::default())
}

#[track_caller]
fn described_steps(script: Result<Script>) -> Vec<String> {
    script
        .map_err(|error| error.message)
        .unwrap()
        .all_steps()
        .map(|step| step.action.to_string())
        .collect()
}

#[track_caller]
fn assert_refused(script: Result<Script>, part: &str) {
    let message = script
        .err()
        .unwrap_or_else(|| panic!("it loaded, though: {part}"))
        .message;
    assert!(message.contains(part), "{message:?} lacks {part:?}");
}

fn task(name: &str, rest: &str) -> String {
    format!("kind: task\nversion: 1\nname: {name}\n{rest}")
}
