//! Completes the parts of an action that depend on the script around it: its files, secrets and variables.

use std::path::{self, Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use retap_engine::runner::variables::names_in;
use retap_store::secrets::PASSWORD;
use retap_store::text::static_regex;
use retap_store::{Action, Error, FailureCode, files, variable_marker};

use super::compiler::{Compiler, StepContext};
use super::document::{Place, Problem};
use super::normalize::check_duration;
use super::variables::Variables;
use super::verbs::Verb;

const MAX_STUB_FILE_BYTES: u64 = 8 << 20;

/// Matches `$NAME` and `${NAME}` in a command or a page script.
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"\$\{?([A-Za-z_][A-Za-z0-9_]*)"));

impl Compiler<'_> {
    pub fn complete_action(
        &mut self,
        action: &mut Action,
        context: &StepContext,
        variables: &Variables,
        place: &Place,
    ) -> Result<(), Problem> {
        match action {
            Action::Wait { ms } => check_duration(Some(*ms), place)?,
            Action::Stub(stub) => check_duration(Some(stub.delay_ms), place)?,
            // A password that the run reads is protected when it is typed.
            Action::Login { password, .. } if names_in(password).next().is_none() => {
                *password = self.expansion.secrets.protect(PASSWORD, password);
            }
            Action::Upload { files, .. } => {
                for file in files {
                    if let Some(found) = self.find_file(file, "upload", place) {
                        *file = found.to_string_lossy().into_owned();
                    }
                }
            }
            Action::Shell { .. } if !self.bindings.allows_shell && context.calls.is_empty() => {
                let problem = place.problem("a `shell` step must be in one of the project's files");
                return Err(problem.hint("put it in a Flow or a Task, and name that"));
            }
            Action::Shell { command, env, .. } => {
                self.add_references(command, env, variables, place)?
            }
            Action::Evaluate { script, .. } | Action::AssertScript { script, .. } => {
                self.add_references(&script.source, &mut script.variables, variables, place)?;
            }
            Action::AssertScreenshot { name, baseline, .. } => *baseline = self.baseline_path(name),
            _ => {}
        }
        Ok(())
    }

    /// Defines the variables that the action sets. Until the run gets there, each stands for itself.
    pub fn define_outputs(&mut self, action: &Action, variables: &mut Variables) {
        for name in action.outputs() {
            let marker = variable_marker(name);
            variables.define_literal(name, &marker);
            self.saved.push((name.to_owned(), marker));
        }
    }

    /// Puts the content of a stub's file into the step, so that a replay needs no file.
    pub fn load_stub_file(&mut self, verb: &mut Verb, place: &Place) -> Result<(), Problem> {
        let Verb::Stub(stub) = verb else {
            return Ok(());
        };
        let Some(path) = stub
            .file
            .clone()
            .and_then(|file| self.find_file(&file, "answer with", place))
        else {
            return Ok(());
        };
        let bytes = files::read(&path, MAX_STUB_FILE_BYTES)
            .map_err(|error| place.problem(error.message))?;
        self.expansion
            .charge(&String::from_utf8_lossy(&bytes), place)?;
        stub.use_file(&path, bytes)
            .map_err(|problem| problem.or_at(place))
    }

    /// Adds each of the script's variables that `code` mentions. Any other `$` belongs to the code's own language.
    fn add_references(
        &mut self,
        code: &str,
        values: &mut Vec<(String, String)>,
        variables: &Variables,
        place: &Place,
    ) -> Result<(), Problem> {
        for reference in REFERENCE.captures_iter(code) {
            let name = &reference[1];
            if variables.is_defined(name) && values.iter().all(|(known, _)| known != name) {
                let value =
                    variables.expand(&format!("${{{name}}}"), place, &mut self.expansion)?;
                values.push((name.to_owned(), value));
            }
        }
        Ok(())
    }

    /// Returns the absolute path of a file. If it is missing, this records that the script cannot run.
    pub fn find_file(&mut self, file: &str, purpose: &str, place: &Place) -> Option<PathBuf> {
        let script_folder = self.path.parent().unwrap_or(Path::new(""));
        let candidates = [script_folder.join(file), self.bindings.project.join(file)];
        if let Some(found) = candidates.iter().find(|candidate| candidate.is_file()) {
            return path::absolute(found).ok();
        }
        let message = format!("{place}: there is no file {file} to {purpose}");
        let error = Error::input(FailureCode::FileUnreadable, message)
            .hint("its path starts at the script's folder, or else at the project");
        self.unmet.push(error);
        None
    }

    /// Returns where the accepted picture of that name is, relative to the project.
    fn baseline_path(&self, name: &str) -> String {
        let script = path::absolute(self.path).unwrap_or_default();
        let folder = script.parent().unwrap_or(Path::new(""));
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        let in_project = folder
            .strip_prefix(&self.bindings.project)
            .unwrap_or(Path::new(".retap"));
        let stem = script.file_stem().unwrap_or_default();
        let path = in_project
            .join("screenshots")
            .join(stem)
            .join(format!("{}.png", files::slug(name)));
        path.to_string_lossy().into_owned()
    }
}
