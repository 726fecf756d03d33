//! Turns the steps of any kind of script into [`Step`]s.

use std::path::{Path, PathBuf};

use retap_store::secrets::PASSWORD;
use retap_store::{Action, Error, Platform, Result, Step};

use super::Bindings;
use super::document::{Node, Place, Problem, UnknownKey};
use super::shapes::{Shape, StepOptions, within_a_day};
use super::variables::{Expansion, TEST_EMAIL, TEST_PASSWORD, Variables};

const DEFAULT_WAIT_MS: u64 = 6000;
const MAX_STEPS: usize = 100_000;
const MAX_PROBLEMS: usize = 20;

pub(super) struct Compiler<'a> {
    pub bindings: &'a Bindings,
    pub path: &'a Path,
    pub platform: Option<Platform>,
    pub expansion: Expansion,
    pub warnings: Vec<String>,
    pub unmet: Vec<Error>,
    count: usize,
}

/// Who a step is for, and what it takes from the script or the Task call around it.
#[derive(Clone, Default)]
pub(super) struct Frame {
    pub actor: Option<String>,
    pub options: StepOptions,
}

impl<'a> Compiler<'a> {
    pub fn new(path: &'a Path, bindings: &'a Bindings) -> Self {
        let mut expansion = Expansion::default();
        if let Some(password) = &bindings.password {
            expansion.secrets.add(PASSWORD, password);
        }
        Self { bindings, path, platform: None, expansion, warnings: Vec::new(), unmet: Vec::new(), count: 0 }
    }

    /// The variables that every script starts with. `secret` names those that the script declares so.
    pub fn given_variables(&self, secret: &[String]) -> Variables {
        let mut variables = Variables::default();
        let given = |value: &Option<String>, name: &str| value.clone().or_else(|| std::env::var(name).ok());
        let (email, password) =
            (given(&self.bindings.email, "OCQA_TEST_EMAIL"), given(&self.bindings.password, "OCQA_TEST_PASSWORD"));
        variables.define_final(TEST_EMAIL, email.as_deref().unwrap_or("test@example.com"));
        variables.define_final(TEST_PASSWORD, password.as_deref().unwrap_or("TestPass123!"));
        self.bindings.secrets.iter().chain(secret).for_each(|name| variables.make_secret(name));
        self.bindings.variables.iter().for_each(|(name, value)| variables.pin(name, value));
        variables
    }

    /// Takes from the environment the secrets that nothing else gave, and registers them all,
    /// since the app may show one that no step types.
    pub fn settle_secrets(&mut self, variables: &mut Variables, secret: &[String], place: &Place) -> Result<()> {
        for name in self.bindings.secrets.iter().chain(secret) {
            if !variables.knows(name) {
                self.import(variables, name, place);
            }
            variables.expand(&format!("${name}"), place, &mut self.expansion)?;
        }
        Ok(())
    }

    /// Defines a variable from the environment, or notes that the script cannot run without it.
    pub fn import(&mut self, variables: &mut Variables, name: &str, place: &Place) {
        match std::env::var(name).ok().filter(|value| !value.is_empty()) {
            Some(value) => variables.define_final(name, &value),
            None => {
                self.unmet.push(
                    Error::input("VARIABLE_UNSET", format!("{place}: the environment variable {name} is not set"))
                        .hint(format!("export {name}, or pass --var {name}=VALUE")),
                );
                variables.define_final(name, &format!("${name}"));
            }
        }
    }

    pub fn ignore(&mut self, keys: Vec<UnknownKey>) {
        // `x-` keys and those that start with a dot or an underscore are where YAML anchors are kept.
        let is_meant = |problem: &Problem| ["`x-", "`.", "`_"].iter().any(|start| problem.message.contains(start));
        self.warn(keys.into_iter().map(|key| key.problem).filter(|problem| !is_meant(problem)));
    }

    fn warn(&mut self, problems: impl IntoIterator<Item = Problem>) {
        for problem in problems {
            let warning = format!("{problem} (it is ignored)");
            if self.warnings.len() < MAX_PROBLEMS && !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }

    /// Compiles each node with `compile`, and reports the problems of all of them together.
    pub fn each(
        &mut self,
        nodes: &[Node],
        mut compile: impl FnMut(&mut Self, &Node, &mut Vec<Step>) -> Result<()>,
    ) -> Result<Vec<Step>> {
        let (mut steps, mut errors) = (Vec::new(), Vec::new());
        for node in nodes {
            errors.extend(compile(self, node, &mut steps).err());
            if errors.len() >= MAX_PROBLEMS || self.count > MAX_STEPS {
                break;
            }
        }
        super::together(errors).map(|()| steps)
    }

    pub fn step(&mut self, node: &Node, frame: &Frame, variables: &mut Variables, steps: &mut Vec<Step>) -> Result<()> {
        self.count += 1;
        if self.count > MAX_STEPS {
            let problem = node.place.problem(format!("the script has more than {MAX_STEPS} steps"));
            return Err(problem.hint("split it, or have its Tasks call one another less").into());
        }
        let mut shape = Shape::of(node)?;
        let options = shape.options.or(frame.options);
        match shape.verb.as_str() {
            "login" => {
                shape.default_to(&["email"], &format!("${TEST_EMAIL}"));
                shape.default_to(&["password"], &format!("${TEST_PASSWORD}"));
            }
            "wait" => shape.default_to(&["ms", "value"], &options.timeout_ms.unwrap_or(DEFAULT_WAIT_MS).to_string()),
            _ => {}
        }
        let (verb, warnings) = shape.read(&variables.expand_in(&shape.node(), &mut self.expansion)?)?;
        self.warn(warnings);
        let mut action = verb.into_action().map_err(|problem| problem.or_at(&shape.place))?;
        self.fit(&mut action, &shape.place)?;
        steps.push(Step {
            timeout_ms: options.timeout_ms.filter(|_| !matches!(action, Action::Wait { .. })),
            optional: options.optional.unwrap_or_default(),
            dialog: options.dialog.unwrap_or_default(),
            actor: frame.actor.clone(),
            source: Some(shape.place.to_string()),
            ..action.into()
        });
        Ok(())
    }

    /// Checks and completes what depends on the script around the action.
    fn fit(&mut self, action: &mut Action, place: &Place) -> Result<(), Problem> {
        match action {
            Action::Wait { ms } => within_a_day(Some(*ms), place)?,
            Action::Login { password, .. } => *password = self.expansion.secrets.protect(PASSWORD, password),
            Action::Upload { files, .. } => files.iter_mut().for_each(|file| *file = self.find_file(file, place)),
            Action::Request(_) if self.platform.is_some_and(|platform| platform != Platform::Web) => {
                return Err(place.problem("request steps work only on the web").hint("remove the step"));
            }
            _ => {}
        }
        Ok(())
    }

    fn find_file(&mut self, file: &str, place: &Place) -> String {
        let folders = [self.path.parent().unwrap_or(Path::new("")), &self.bindings.project];
        let found: Option<PathBuf> = folders.iter().map(|folder| folder.join(file)).find(|path| path.is_file());
        let Some(found) = found.and_then(|path| std::path::absolute(path).ok()) else {
            self.unmet.push(
                Error::input("FILE_UNREADABLE", format!("{place}: there is no file {file} to upload"))
                    .hint("its path starts at the script's folder, or else at the project"),
            );
            return file.to_owned();
        };
        found.to_string_lossy().into_owned()
    }
}
