//! Quotes the lines of a script in which a step is written.
//!
//! A run names its own files, so they are read only for a run that this project recorded, and only inside the project.
//! `redact` keeps out of them whatever the log does not hold.

mod redact;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use retap_engine::support::Context;
use retap_store::{Purpose, Run, Step, files};
use serde::Serialize;

use self::redact::Cut;
use crate::script::written_at;

const MAX_SCRIPT_BYTES: u64 = 16 << 20;
const MAX_LINES: usize = 12;
/// A longer line holds a whole script, and says little about one step.
const MAX_LINE_BYTES: usize = 1000;

#[derive(Serialize)]
pub(super) struct Excerpt {
    first_line: usize,
    /// Empty if the file now has something else there.
    lines: Vec<String>,
    /// The file was written after the run began.
    has_changed: bool,
}

struct Script {
    lines: Vec<String>,
    has_changed: bool,
}

/// The scripts of one run. Each is read once.
pub(super) struct Scripts {
    /// Absent for a run that was recorded elsewhere, and for a captured test, of whose code `redact` would leave nothing.
    project: Option<PathBuf>,
    recorded_at: SystemTime,
    read: HashMap<String, Option<Script>>,
}

impl Scripts {
    pub fn new(context: &Context, run: &Run) -> Self {
        let is_quoted =
            context.catalogue.has_recorded(run) && run.provenance().purpose != Purpose::Capture;
        Self {
            project: is_quoted.then(|| context.project().dir.clone()),
            recorded_at: run.provenance().created_at.into(),
            read: HashMap::new(),
        }
    }

    pub fn excerpt(&mut self, step: &Step) -> Option<Excerpt> {
        let project = self.project.as_deref()?;
        let (file, first_line) = written_at(step)?;
        let script = self
            .read
            .entry(file.to_owned())
            .or_insert_with(|| Script::read(project, file, self.recorded_at))
            .as_ref()?;
        let written = lines_of_step(script.lines.get(first_line.checked_sub(1)?..)?)?;
        let redacted = redact::redact(&written, step);
        let mut lines: Vec<String> = redacted.text.lines().map(str::to_owned).collect();
        if script.has_changed && redacted.cut == Some(Cut::NotInLog) {
            lines.clear();
        }
        Some(Excerpt {
            first_line,
            lines,
            has_changed: script.has_changed,
        })
    }
}

impl Script {
    fn read(project: &Path, file: &str, recorded_at: SystemTime) -> Option<Self> {
        // The path is relative to the folder in which `retap run` was started, which is mostly the project's.
        let folders = [Some(project.to_owned()), env::current_dir().ok()];
        let path = folders
            .into_iter()
            .flatten()
            .filter_map(|folder| fs::canonicalize(folder.join(file)).ok())
            .find(|path| path.starts_with(project) && path.is_file())?;
        let modified_at = fs::metadata(&path).ok()?.modified().ok()?;
        let text = files::read_text(&path, MAX_SCRIPT_BYTES).ok()?;
        Some(Self {
            lines: text.lines().map(str::to_owned).collect(),
            has_changed: modified_at > recorded_at,
        })
    }
}

/// Returns some lines of a step without what its log does not hold.
pub(crate) fn redacted_source(written: &str, step: &Step) -> String {
    redact::redact(written, step).text
}

/// Joins the first line and those that are indented below it, and removes their common indentation.
fn lines_of_step(lines: &[String]) -> Option<String> {
    let indentation = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let (first, rest) = lines.split_first()?;
    let margin = indentation(first);
    let inner = rest.iter().take_while(|line| indentation(line) > margin);
    let own: Vec<&str> = [first]
        .into_iter()
        .chain(inner)
        .take(MAX_LINES)
        .map(|line| &line[margin..])
        .collect();
    if own.iter().any(|line| line.len() > MAX_LINE_BYTES) {
        return None;
    }
    Some(own.join("\n"))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_step_ends_where_the_indentation_does() {
        let lines = ["  - tap:", "      role: link", "  - back"].map(String::from);
        assert_eq!(lines_of_step(&lines).unwrap(), "- tap:\n    role: link");
    }

    #[test]
    fn no_path_or_link_leads_out_of_the_project() {
        let folder = tempfile::tempdir().unwrap();
        let root = fs::canonicalize(folder.path()).unwrap();
        let project = root.join("project");
        let outside = root.join("outside.yml");
        fs::create_dir(&project).unwrap();
        fs::write(&outside, "- back").unwrap();
        fs::write(project.join("inside.yml"), "- back").unwrap();
        symlink(&outside, project.join("link.yml")).unwrap();
        let can_read = |file: &str| Script::read(&project, file, SystemTime::now()).is_some();
        assert!(can_read("inside.yml"));
        for file in ["../outside.yml", "link.yml", outside.to_str().unwrap()] {
            assert!(!can_read(file), "{file}");
        }
    }
}
