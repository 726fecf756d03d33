//! Turns the steps of any kind of script into [`Step`]s.

use std::path::{Path, PathBuf};

use retap_store::secrets::PASSWORD;
use retap_store::{Action, Error, FailureCode, Platform, Result, Step};

use super::dialog::Dialog;
use super::document::{Node, Place, Problem, UnknownKey};
use super::shapes::{Shape, StepOptions, within_a_day};
use super::task::Coverage;
use super::variables::{DOLLAR, Expansion, TEST_EMAIL, TEST_PASSWORD, Variables};
use super::{Bindings, Kind, Script, names};
use crate::script::project_config::ProjectConfig;

const DEFAULT_WAIT_MS: u64 = 6000;
const MAX_STEPS: usize = 100_000;
const MAX_PROBLEMS: usize = 20;
const BUILT_IN_EMAIL: &str = "test@example.com";
/// Keys that Tapp's Flows have and that do nothing here.
const IGNORED_KEYS: [&str; 3] = ["continue", "version", "tags"];

pub(super) struct Compiler<'a> {
    pub bindings: &'a Bindings,
    pub path: &'a Path,
    /// The `.retap/` or `.tapp/` that the script belongs to.
    pub inputs: PathBuf,
    pub platform: Option<Platform>,
    pub expansion: Expansion,
    pub unmet: Vec<Error>,
    /// The variables that Task calls have saved, with their values.
    pub saved: Vec<(String, String)>,
    pub files: Vec<PathBuf>,
    coverage: Coverage,
    warnings: Vec<String>,
    count: usize,
}

/// Who a step is for, and what it takes from the script or the Task call around it.
#[derive(Clone, Default)]
pub(super) struct Frame {
    pub actor: Option<String>,
    pub options: StepOptions,
    /// The Tasks that it is inside, outermost first, and where each was called.
    pub calls: Vec<(String, Place)>,
}

impl<'a> Compiler<'a> {
    pub fn new(path: &'a Path, bindings: &'a Bindings) -> Self {
        let mut expansion = Expansion::default();
        if let Some(password) = &bindings.password {
            expansion.secrets.add(PASSWORD, password);
        }
        Self {
            bindings,
            path,
            inputs: inputs_of(path, &bindings.project),
            platform: None,
            expansion,
            unmet: Vec::new(),
            saved: Vec::new(),
            files: Vec::new(),
            coverage: Coverage::default(),
            warnings: Vec::new(),
            count: 0,
        }
    }

    /// A script with no steps yet, and with all that was learnt while compiling them.
    pub fn finish(self, name: String, kind: Kind) -> Script {
        let missing_credentials = self.expansion.used_built_in.map(|place| {
            format!(
                "{place}: no credentials were given, so the built-in ones are used ({BUILT_IN_EMAIL}); pass --email and \
                 --password, or set RETAP_EMAIL and RETAP_PASSWORD"
            )
        });
        Script {
            missing_credentials,
            name,
            kind,
            path: self.path.to_owned(),
            platform: self.platform,
            secrets: self.expansion.secrets,
            tasks: self.files,
            coverage: self.coverage,
            warnings: self.warnings,
            unmet: self.unmet,
            ..Script::default()
        }
    }

    /// A script's `url` and `app`, of which an address under `app` is really the first.
    pub fn locate(
        &mut self,
        url: Option<String>,
        app: Option<String>,
        variables: &Variables,
        place: &Place,
    ) -> Result<(Option<String>, Option<String>)> {
        let [url, app] = [url, app]
            .map(|text| text.map(|text| variables.expand(&text, place, &mut self.expansion)));
        let (url, app) = (url.transpose()?, app.transpose()?);
        let is_address = app
            .as_ref()
            .is_some_and(|app| app.starts_with("http://") || app.starts_with("https://"));
        Ok(if is_address {
            (url.or(app), None)
        } else {
            (url, app)
        })
    }

    pub fn decide_platform(
        &mut self,
        declared: Option<Platform>,
        url: Option<&str>,
        app: Option<&str>,
    ) {
        self.platform = declared
            .or(url.map(|_| Platform::Web))
            .or(app.map(|_| Platform::Ios))
            .or(self.bindings.platform);
    }

    pub fn cover(&mut self, coverage: &Coverage) {
        self.coverage.nodes.extend_from_slice(&coverage.nodes);
        self.coverage.edges.extend_from_slice(&coverage.edges);
        self.coverage
            .source_paths
            .extend_from_slice(&coverage.source_paths);
    }

    /// Setup and teardown. A script that has neither may take the project's.
    pub fn lifecycle(
        &mut self,
        root: &Node,
        inherits: bool,
        frame: &Frame,
        variables: &mut Variables,
    ) -> Result<[Vec<Step>; 2]> {
        let has_own = root.get("setup").or(root.get("teardown")).is_some();
        let inherits = inherits && !has_own && self.platform == Some(Platform::Web);
        let project = inherits
            .then(|| ProjectConfig::of(&self.inputs))
            .transpose()?;
        let [setup, teardown] = ["setup", "teardown"].map(|phase| {
            let nodes = project
                .as_ref()
                .map_or(root.items(phase), |project| project.lifecycle(phase));
            self.each(nodes, |compiler, node, steps| {
                compiler.step(node, frame, variables, steps)?;
                if steps
                    .extract_if(.., |step| !matches!(step.action, Action::Request(_)))
                    .count()
                    > 0
                {
                    let problem = node
                        .place
                        .problem(format!("`{phase}` takes only request steps"));
                    return Err(problem
                        .hint("write it like `- request: {path: /reset}`, or move it to `steps`")
                        .into());
                }
                Ok(())
            })
        });
        Ok([setup?, teardown?])
    }

    /// The variables that every script starts with. `secret` names those that the script declares so.
    pub fn given_variables(&self, secret: &[String]) -> Variables {
        let mut variables = Variables::default();
        variables.define_final(DOLLAR, "$");
        for (name, given, fallback, built_in) in [
            (
                TEST_EMAIL,
                &self.bindings.email,
                "OCQA_TEST_EMAIL",
                BUILT_IN_EMAIL,
            ),
            (
                TEST_PASSWORD,
                &self.bindings.password,
                "OCQA_TEST_PASSWORD",
                "TestPass123!",
            ),
        ] {
            // A CI secret that is missing arrives as an empty variable.
            let given = given.clone().or_else(|| std::env::var(fallback).ok());
            match given.filter(|value| !value.is_empty()) {
                Some(value) => variables.define_final(name, &value),
                None => variables.define_built_in(name, built_in),
            }
        }
        self.bindings
            .secrets
            .iter()
            .chain(secret)
            .for_each(|name| variables.make_secret(name));
        self.bindings
            .variables
            .iter()
            .for_each(|(name, value)| variables.pin(name, value));
        variables
    }

    /// Settles those that the script declares and those that the command line names.
    pub fn settle_secrets(
        &mut self,
        variables: &mut Variables,
        declared: &[String],
        place: &Place,
    ) -> Result<()> {
        self.bindings
            .secrets
            .iter()
            .chain(declared)
            .try_for_each(|name| self.settle_secret(variables, name, place))
    }

    /// Takes a secret from the environment if nothing else gave it, and registers it at once,
    /// since the app may show one that no step types.
    pub fn settle_secret(
        &mut self,
        variables: &mut Variables,
        name: &str,
        place: &Place,
    ) -> Result<()> {
        if !variables.knows(name) {
            self.import(variables, name, place);
        }
        variables.make_secret(name);
        Ok(variables
            .expand(&format!("${name}"), place, &mut self.expansion)
            .map(drop)?)
    }

    /// Defines a variable from the environment, or notes that the script cannot run without it.
    pub fn import(&mut self, variables: &mut Variables, name: &str, place: &Place) {
        match std::env::var(name).ok().filter(|value| !value.is_empty()) {
            Some(value) => variables.define_final(name, &value),
            None => {
                self.unmet.push(
                    Error::input(
                        FailureCode::VariableUnset,
                        format!("{place}: the environment variable {name} is not set"),
                    )
                    .hint(format!("export {name}, or pass --var {name}=VALUE")),
                );
                variables.define_final(name, &format!("${name}"));
            }
        }
    }

    /// Refuses a file's unknown keys, but for those that Tapp's own files have.
    pub fn check_keys(&mut self, keys: &[UnknownKey]) -> Result<()> {
        let mut errors = Vec::new();
        for key in keys.iter().take(MAX_PROBLEMS) {
            if IGNORED_KEYS.contains(&key.name.as_str()) {
                self.warnings
                    .push(format!("{} (it is ignored)", key.problem));
            } else {
                errors.push(key.problem.clone().into());
            }
        }
        super::together(errors)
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

    pub fn step(
        &mut self,
        node: &Node,
        frame: &Frame,
        variables: &mut Variables,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        self.count += 1;
        if self.count > MAX_STEPS {
            let problem = node
                .place
                .problem(format!("the script has more than {MAX_STEPS} steps"));
            return Err(problem
                .hint("split it, or have its Tasks call one another less")
                .into());
        }
        if node.get("task").is_some() && node.get("action").is_none() {
            return self.call(node, frame, variables, steps);
        }
        let mut shape = Shape::of(node)?;
        let options = shape.options.clone().or(&frame.options);
        match shape.verb.as_str() {
            "login" => {
                let has_own = frame.actor.is_some()
                    && variables.knows("EMAIL")
                    && variables.knows("PASSWORD");
                let (email, password) = if has_own {
                    ("EMAIL", "PASSWORD")
                } else {
                    (TEST_EMAIL, TEST_PASSWORD)
                };
                shape.default_to(&["email"], &format!("${email}"));
                shape.default_to(&["password"], &format!("${password}"));
            }
            "wait" => shape.default_to(
                &["ms", "value"],
                &options.timeout_ms.unwrap_or(DEFAULT_WAIT_MS).to_string(),
            ),
            _ => {}
        }
        let verb = shape.read(&variables.expand_in(&shape.node(), &mut self.expansion)?)?;
        let mut action = verb
            .into_action()
            .map_err(|problem| problem.or_at(&shape.place))?;
        names::check(&action, self.platform).map_err(|problem| problem.or_at(&shape.place))?;
        self.fit(&mut action, &shape.place)?;
        let (dialog, prompt_text) = Dialog::into_parts(options.dialog);
        let prompt_text = prompt_text
            .map(|text| variables.expand(&text, &shape.place, &mut self.expansion))
            .transpose()?;
        steps.push(Step {
            timeout_ms: options
                .timeout_ms
                .filter(|_| !matches!(action, Action::Wait { .. })),
            optional: options.optional.unwrap_or_default(),
            dialog,
            prompt_text,
            actor: frame.actor.clone(),
            source: Some(frame.source(&shape.place)),
            ..action.into()
        });
        Ok(())
    }

    /// Checks and completes what depends on the script around the action.
    fn fit(&mut self, action: &mut Action, place: &Place) -> Result<(), Problem> {
        match action {
            Action::Wait { ms } => within_a_day(Some(*ms), place)?,
            Action::Login { password, .. } => {
                *password = self.expansion.secrets.protect(PASSWORD, password)
            }
            Action::Upload { files, .. } => files
                .iter_mut()
                .for_each(|file| *file = self.find_file(file, place)),
            Action::Request(_)
                if self
                    .platform
                    .is_some_and(|platform| platform != Platform::Web) =>
            {
                return Err(place
                    .problem("request steps work only on the web")
                    .hint("remove the step"));
            }
            _ => {}
        }
        Ok(())
    }

    fn find_file(&mut self, file: &str, place: &Place) -> String {
        let folders = [
            self.path.parent().unwrap_or(Path::new("")),
            &self.bindings.project,
        ];
        let found: Option<PathBuf> = folders
            .iter()
            .map(|folder| folder.join(file))
            .find(|path| path.is_file());
        let Some(found) = found.and_then(|path| std::path::absolute(path).ok()) else {
            self.unmet.push(
                Error::input(
                    FailureCode::FileUnreadable,
                    format!("{place}: there is no file {file} to upload"),
                )
                .hint("its path starts at the script's folder, or else at the project"),
            );
            return file.to_owned();
        };
        found.to_string_lossy().into_owned()
    }
}

impl Frame {
    /// As in `tasks/sign-in.yml:14 in signIn, from flows/smoke.yml:5`.
    fn source(&self, place: &Place) -> String {
        match (self.calls.first(), self.calls.last()) {
            (Some((_, called_at)), Some((task, _))) => {
                format!("{place} in {task}, from {called_at}")
            }
            _ => place.to_string(),
        }
    }
}

/// The nearest `.retap/` or `.tapp/` around or above the script, or else the project's.
fn inputs_of(script: &Path, project: &Path) -> PathBuf {
    const NAMES: [&str; 2] = [".retap", ".tapp"];
    let below = |folder: &Path| {
        NAMES
            .iter()
            .map(|name| folder.join(name))
            .find(|inputs| inputs.is_dir())
    };
    let script = std::path::absolute(script).unwrap_or_default();
    let folder = script
        .parent()
        .map(|folder| folder.canonicalize().unwrap_or_else(|_| folder.to_owned()));
    let folders = || folder.iter().flat_map(|folder| folder.ancestors());
    let around = folders()
        .find(|folder| NAMES.iter().any(|name| folder.ends_with(name)))
        .map(Path::to_owned);
    // Above the project lies Tapp's own `~/.tapp`, which holds its output.
    let above = || {
        folders()
            .filter_map(below)
            .find(|inputs| inputs.join("tasks").is_dir())
    };
    around
        .or_else(above)
        .or_else(|| below(project))
        .unwrap_or_else(|| project.join(NAMES[0]))
}
