//! Turns a proposed locator into a change to the script's file, and writes it for `run --repair`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, iter};

use retap_store::text::clip;
use retap_store::{Error, FailureCode, Locator, Result, Step, files, secrets};

use super::ScriptResult;
use crate::report::redacted_source;
use crate::script::document::{self, Place};
use crate::script::selector_edit::{SelectorChange, Syntax, TextEdit};
use crate::script::{Script, written_at};

const BYTE_ORDER_MARK: &str = "\u{feff}";
const MAX_SHOWN_CHARS: usize = 500;

/// A change to one file.
#[derive(Clone, Debug)]
pub struct Repair {
    /// With links resolved, so that a file that several scripts share has one name.
    path: PathBuf,
    /// The file's text when the change was worked out, without its byte order mark.
    original: String,
    edit: TextEdit,
}

impl Repair {
    /// Returns the repair and its diff, or `None` if the step's file does not spell the locator out.
    pub(super) fn of(
        script: &Script,
        step: &Step,
        old: &Locator,
        new: &Locator,
    ) -> Option<(Self, String)> {
        // A secret would be written as a variable, which the script may not have.
        if secrets::names_in(&new.to_yaml()).next().is_some() {
            return None;
        }
        let (file, line) = written_at(step)?;
        let mut own_files = iter::once(&script.path).chain(&script.tasks);
        let path = own_files.find(|path| Place::start_of(path).file() == file)?;
        if document::is_module(path) {
            return None;
        }
        let original = files::read_text(path, document::MAX_BYTES).ok()?;
        let change = SelectorChange {
            text: &original,
            syntax: if document::is_json(path) {
                Syntax::Json
            } else {
                Syntax::Yaml
            },
            line,
            old,
            new,
        };
        let repair = Self {
            path: fs::canonicalize(path).ok()?,
            edit: change.edit()?,
            original,
        };
        document::parse(path, &apply(&repair.original, &[&repair.edit])).ok()?;

        let mut repaired_step = step.clone();
        for locator in repaired_step.action.locators_mut() {
            if locator == old {
                *locator = new.clone();
            }
        }
        let diff = repair.diff(file, step, &repaired_step);
        Some((repair, diff))
    }

    /// Shows the changed lines alone, and only what the log may hold of them. A line can spell out a password.
    fn diff(&self, file: &str, step: &Step, repaired_step: &Step) -> String {
        let Range { start, end } = self.edit.bytes;
        let text = &self.original;
        let before = text[..start].rsplit('\n').next().unwrap_or_default();
        let after = text[end..].lines().next().unwrap_or_default();
        let shown = |middle: &str, step: &Step, sign: char| -> Vec<String> {
            let written = format!("{before}{middle}{after}").replace('\r', "");
            let redacted = redacted_source(&written, step);
            let signed = |line| format!("{sign}{}\n", clip(line, MAX_SHOWN_CHARS));
            redacted.lines().map(signed).collect()
        };
        let removed = shown(&text[start..end], step, '-');
        let added = shown(&self.edit.replacement, repaired_step, '+');
        let line = text[..start].matches('\n').count() + 1;
        format!(
            "--- {file}\n+++ {file}\n@@ -{line},{} +{line},{} @@\n{}{}",
            removed.len(),
            added.len(),
            removed.concat(),
            added.concat()
        )
    }
}

/// Writes every proposed repair, and marks those that were written. Returns a warning for each file that was not.
pub(super) fn write_all(results: &mut [ScriptResult]) -> Vec<String> {
    let mut by_file: BTreeMap<PathBuf, Vec<Repair>> = BTreeMap::new();
    for proposal in results.iter().filter_map(|result| result.proposal.as_ref()) {
        if let Some(repair) = &proposal.repair {
            let repairs = by_file.entry(repair.path.clone()).or_default();
            repairs.push(repair.clone());
        }
    }
    let mut warnings = Vec::new();
    by_file.retain(|path, repairs| match write_file(path, repairs) {
        Ok(()) => true,
        Err(error) => {
            warnings.push(error.message);
            false
        }
    });
    for result in results {
        if let Some(proposal) = &mut result.proposal
            && let Some(repair) = &proposal.repair
        {
            proposal.written = by_file.contains_key(&repair.path);
        }
    }
    warnings
}

fn write_file(path: &Path, repairs: &[Repair]) -> Result<()> {
    let not_repaired = |cause: &str| {
        let message = format!("{} was not repaired: {cause}", path.display());
        Error::input(FailureCode::StepUnwritable, message)
    };
    let bytes = files::read(path, document::MAX_BYTES)?;
    let (mark, content) = match bytes.strip_prefix(BYTE_ORDER_MARK.as_bytes()) {
        Some(content) => (BYTE_ORDER_MARK, content),
        None => ("", bytes.as_slice()),
    };
    if repairs
        .iter()
        .any(|repair| repair.original.as_bytes() != content)
    {
        return Err(not_repaired("it changed during the run; run it again"));
    }
    let mut edits: Vec<&TextEdit> = repairs.iter().map(|repair| &repair.edit).collect();
    edits.sort_by_key(|edit| edit.bytes.start);
    // Every script that calls a broken Task proposes a change to it.
    edits.dedup();
    if edits
        .windows(2)
        .any(|two| two[0].bytes.end > two[1].bytes.start)
    {
        return Err(not_repaired(
            "the scripts that use it need different repairs; edit it yourself",
        ));
    }
    let repaired = apply(&repairs[0].original, &edits);
    files::write_atomically(path, format!("{mark}{repaired}").as_bytes())
}

/// The edits must be in order, and must not overlap.
fn apply(text: &str, edits: &[&TextEdit]) -> String {
    let mut edited = text.to_owned();
    for edit in edits.iter().rev() {
        edited.replace_range(edit.bytes.clone(), &edit.replacement);
    }
    edited
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORIGINAL: &str = "- tap: A\r\n- tap: B\r\n";

    fn repair(start: usize, replacement: &str) -> Repair {
        Repair {
            path: PathBuf::new(),
            original: ORIGINAL.into(),
            edit: TextEdit {
                bytes: start..start + 1,
                replacement: replacement.into(),
            },
        }
    }

    fn written(on_disk: &str, repairs: &[Repair]) -> (bool, String) {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, on_disk).unwrap();
        let is_written = write_file(file.path(), repairs).is_ok();
        (is_written, fs::read_to_string(&file).unwrap())
    }

    #[test]
    fn several_repairs_of_one_file_are_each_written_once() {
        let repairs = [repair(17, "Two"), repair(7, "One"), repair(17, "Two")];
        assert_eq!(
            written(&format!("\u{feff}{ORIGINAL}"), &repairs),
            (true, "\u{feff}- tap: One\r\n- tap: Two\r\n".into())
        );
    }

    #[test]
    fn a_file_that_changed_or_whose_repairs_disagree_is_left_alone() {
        let changed = "- tap: C\r\n- tap: B\r\n";
        assert_eq!(
            written(changed, &[repair(7, "One")]),
            (false, changed.into())
        );
        let repairs = [repair(7, "One"), repair(7, "Two")];
        assert_eq!(written(ORIGINAL, &repairs), (false, ORIGINAL.into()));
    }
}
