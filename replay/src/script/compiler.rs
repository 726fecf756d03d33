//! Turns the steps of any kind of script into [`Step`]s.

use std::path::{self, Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use retap_engine::runner::variables::names_in;
use retap_store::secrets::PASSWORD;
use retap_store::text::static_regex;
use retap_store::{Action, Error, Guard, Platform, Result, Step};

use super::dialog::Dialog;
use super::document::{Node, Place, Problem, UnknownKey};
use super::environment::BUILT_IN_EMAIL;
use super::normalize::{NormalizedStep, StepOptions};
use super::project_config::ProjectConfig;
use super::task::Coverage;
use super::variables::{Expansion, TEST_EMAIL, TEST_PASSWORD, Variables};
use super::{Bindings, Kind, Script, combine_errors, validation};

const DEFAULT_WAIT_MS: u64 = 6000;
const MAX_STEPS: usize = 100_000;
const MAX_PROBLEMS: usize = 20;
/// Keys that Tapp's Flows have and that do nothing in retap.
const IGNORED_KEYS: [&str; 3] = ["continue", "version", "tags"];
/// The names of the folder that holds a project's scripts, in order of preference. The last is
/// Tapp's older one.
pub(crate) const INPUTS_FOLDER_NAMES: [&str; 3] = [".retap", ".tapp", ".autotap"];

/// The state of compiling one script. `calls`, `control`, `completion` and `environment` add methods to it.
pub(super) struct Compiler<'a> {
    pub bindings: &'a Bindings,
    pub path: &'a Path,
    /// The `.retap/`, or Tapp's folder, that the script belongs to.
    pub inputs_folder: PathBuf,
    pub platform: Option<Platform>,
    pub expansion: Expansion,
    /// See [`Script::unmet`].
    pub unmet: Vec<Error>,
    /// The variables that Task calls have saved, with their values.
    pub saved: Vec<(String, String)>,
    /// The files of the Tasks that have been called.
    pub task_files: Vec<PathBuf>,
    coverage: Coverage,
    warnings: Vec<String>,
    step_count: usize,
    /// How many conditions have been compiled.
    pub branch_count: u32,
}

/// What a step inherits from the script or the Task call around it.
#[derive(Clone, Default)]
pub(super) struct StepContext {
    pub actor: Option<String>,
    pub options: StepOptions,
    /// The Task calls that the step is inside, outermost first.
    pub calls: Vec<CallSite>,
    /// The branch of an `if` or a `repeat` that the step is in.
    pub guard: Option<Guard>,
}

/// A call of a Task, and where it is written.
#[derive(Clone)]
pub(super) struct CallSite {
    pub task: String,
    pub place: Place,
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
            inputs_folder: find_inputs_folder(path, &bindings.project),
            platform: None,
            expansion,
            unmet: Vec::new(),
            saved: Vec::new(),
            task_files: Vec::new(),
            coverage: Coverage::default(),
            warnings: Vec::new(),
            step_count: 0,
            branch_count: 0,
        }
    }

    /// Returns a script that holds all that the compiler collected. The caller adds the steps.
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
            tasks: self.task_files,
            coverage: self.coverage,
            warnings: self.warnings,
            unmet: self.unmet,
            ..Script::default()
        }
    }

    /// Expands a script's `url` and `app`, and returns them in that order. A web address under
    /// `app` counts as the `url`.
    pub fn expand_target(
        &mut self,
        url: Option<&str>,
        app: Option<&str>,
        variables: &Variables,
        place: &Place,
    ) -> Result<(Option<String>, Option<String>)> {
        let url = self.expand_optional(url, variables, place)?;
        let app = self.expand_optional(app, variables, place)?;
        if url
            .iter()
            .chain(&app)
            .any(|text| names_in(text).next().is_some())
        {
            let problem = place.problem("the start page cannot depend on a value of the run");
            return Err(problem.hint("use an `open` step").into());
        }
        let app_is_address = app
            .as_ref()
            .is_some_and(|app| app.starts_with("http://") || app.starts_with("https://"));
        if app_is_address {
            return Ok((url.or(app), None));
        }
        Ok((url, app))
    }

    fn expand_optional(
        &mut self,
        text: Option<&str>,
        variables: &Variables,
        place: &Place,
    ) -> Result<Option<String>, Problem> {
        text.map(|text| variables.expand(text, place, &mut self.expansion))
            .transpose()
    }

    pub fn decide_platform(
        &mut self,
        declared: Option<Platform>,
        url: Option<&str>,
        app: Option<&str>,
    ) {
        self.platform = if declared.is_some() {
            declared
        } else if url.is_some() {
            Some(Platform::Web)
        } else if app.is_some() {
            Some(Platform::Ios)
        } else {
            self.bindings.platform
        };
    }

    pub fn add_coverage(&mut self, coverage: &Coverage) {
        self.coverage.nodes.extend_from_slice(&coverage.nodes);
        self.coverage.edges.extend_from_slice(&coverage.edges);
        self.coverage
            .source_paths
            .extend_from_slice(&coverage.source_paths);
    }

    /// Compiles `setup` or `teardown`. With `may_inherit`, a web script that has neither takes
    /// those of `project.json`.
    pub fn compile_phase(
        &mut self,
        phase: &str,
        root: &Node,
        may_inherit: bool,
        context: &StepContext,
        variables: &mut Variables,
    ) -> Result<Vec<Step>> {
        let has_own = root.has("setup") || root.has("teardown");
        if may_inherit && !has_own && self.platform == Some(Platform::Web) {
            let project = ProjectConfig::of(&self.inputs_folder)?;
            return self.compile_preparations(phase, project.lifecycle(phase), context, variables);
        }
        self.compile_preparations(phase, root.items(phase), context, variables)
    }

    /// Compiles the steps of `setup` or `teardown`, which must not need the app's screen.
    fn compile_preparations(
        &mut self,
        phase: &str,
        nodes: &[Node],
        context: &StepContext,
        variables: &mut Variables,
    ) -> Result<Vec<Step>> {
        let is_preparation = |step: &Step| step.action.is_preparation();
        self.compile_each(nodes, |compiler, node, steps| {
            compiler.compile_step(node, context, variables, steps)?;
            if steps.iter().all(is_preparation) {
                return Ok(());
            }
            // The refused steps are removed so that later nodes are not blamed for them too.
            steps.retain(is_preparation);
            let problem = node.place.problem(format!(
                "`{phase}` takes only request, shell and stub steps"
            ));
            Err(problem
                .hint("write it like `- request: {path: /reset}`, or move it to `steps`")
                .into())
        })
    }

    /// Refuses a file's unknown keys. Keys that Tapp's own files have cause only a warning.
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
        combine_errors(errors)
    }

    /// Compiles each node with `compile`, and reports the problems of all of them in one error.
    pub fn compile_each(
        &mut self,
        nodes: &[Node],
        mut compile: impl FnMut(&mut Self, &Node, &mut Vec<Step>) -> Result<()>,
    ) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        let mut errors = Vec::new();
        for node in nodes {
            if let Err(error) = compile(self, node, &mut steps) {
                errors.push(error);
            }
            if errors.len() >= MAX_PROBLEMS || self.step_count > MAX_STEPS {
                break;
            }
        }
        combine_errors(errors)?;
        Ok(steps)
    }

    /// Compiles one written step and appends it to `steps`. A Task call appends several.
    pub fn compile_step(
        &mut self,
        node: &Node,
        context: &StepContext,
        variables: &mut Variables,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        self.step_count += 1;
        if self.step_count > MAX_STEPS {
            let problem = node
                .place
                .problem(format!("the script has more than {MAX_STEPS} steps"));
            return Err(problem
                .hint("split it, or have its Tasks call one another less")
                .into());
        }
        if node.has("task") && !node.has("action") {
            return self.compile_call(node, context, variables, steps);
        }
        if node.has("if") {
            return self.compile_if(node, context, variables, steps);
        }
        if node.has("repeat") {
            return self.compile_repeat(node, context, variables, steps);
        }
        let step = self.compile_action_step(node, context, variables)?;
        self.define_outputs(&step.action, variables);
        steps.push(step);
        Ok(())
    }

    pub fn compile_action_step(
        &mut self,
        node: &Node,
        context: &StepContext,
        variables: &Variables,
    ) -> Result<Step, Problem> {
        let mut step = NormalizedStep::of(node)?;
        let options = step.options.clone().or(&context.options);
        add_default_parameters(&mut step, &options, context, variables);

        let place = &step.place;
        let expanded = step.expand(variables, &mut self.expansion)?;
        let mut verb = step.read(&expanded)?;
        self.load_stub_file(&mut verb, place)?;
        let mut action = verb.into_action().map_err(|problem| problem.or_at(place))?;
        validation::check(&action, self.platform).map_err(|problem| problem.or_at(place))?;
        self.complete_action(&mut action, context, variables, place)?;

        let (dialog, prompt_text) = Dialog::into_parts(options.dialog);
        let prompt_text = self.expand_optional(prompt_text.as_deref(), variables, place)?;
        let timeout_ms = match action {
            Action::Wait { .. } => None,
            // A timeout for finding elements is too short for a command.
            Action::Shell { .. } => step.options.timeout_ms,
            _ => options.timeout_ms,
        };
        Ok(Step {
            timeout_ms,
            optional: options.optional.unwrap_or_default(),
            dialog,
            prompt_text,
            actor: context.actor.clone(),
            only_if: context.guard,
            source: Some(context.describe_source(place)),
            ..action.into()
        })
    }
}

impl StepContext {
    /// Says where a step is written, as in `tasks/sign-in.yml:14 in signIn, from flows/smoke.yml:5`.
    pub fn describe_source(&self, place: &Place) -> String {
        match (self.calls.first(), self.calls.last()) {
            (Some(outermost), Some(innermost)) => {
                format!("{place} in {}, from {}", innermost.task, outermost.place)
            }
            _ => place.to_string(),
        }
    }
}

/// Reads the file and the line back from what [`StepContext::describe_source`] wrote.
pub(crate) fn written_at(step: &Step) -> Option<(&str, usize)> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| static_regex(r"^(.+?):([0-9]+)(?: in |$)"));
    let (_, [file, line]) = PLACE.captures(step.source.as_deref()?)?.extract();
    Some((file, line.parse().ok()?))
}

/// Fills in the credentials of a `login` and the duration of a `wait`, if the step leaves them out.
fn add_default_parameters(
    step: &mut NormalizedStep,
    options: &StepOptions,
    context: &StepContext,
    variables: &Variables,
) {
    match step.verb.as_str() {
        "login" => {
            let actor_has_credentials = context.actor.is_some()
                && variables.is_defined("EMAIL")
                && variables.is_defined("PASSWORD");
            if actor_has_credentials {
                step.default_to(&["email"], "$EMAIL");
                step.default_to(&["password"], "$PASSWORD");
            } else {
                step.default_to(&["email"], &format!("${TEST_EMAIL}"));
                step.default_to(&["password"], &format!("${TEST_PASSWORD}"));
            }
        }
        "wait" => {
            let ms = options.timeout_ms.unwrap_or(DEFAULT_WAIT_MS);
            step.default_to(&["ms", "value"], &ms.to_string());
        }
        _ => {}
    }
}

/// Returns the nearest inputs folder around or above the script, or else the project's.
fn find_inputs_folder(script: &Path, project: &Path) -> PathBuf {
    let script = path::absolute(script).unwrap_or_default();
    if let Some(folder) = script.parent() {
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        let is_inputs_folder = |folder: &&Path| {
            INPUTS_FOLDER_NAMES
                .iter()
                .any(|name| folder.ends_with(name))
        };
        if let Some(enclosing) = folder.ancestors().find(is_inputs_folder) {
            return enclosing.to_owned();
        }
        // A folder counts only if it has `tasks/`, because Tapp keeps its output in `~/.tapp`,
        // which lies above the project.
        let mut above = folder.ancestors().filter_map(inputs_folder_in);
        if let Some(inputs) = above.find(|inputs| inputs.join("tasks").is_dir()) {
            return inputs;
        }
    }
    inputs_folder_in(project).unwrap_or_else(|| project.join(INPUTS_FOLDER_NAMES[0]))
}

fn inputs_folder_in(folder: &Path) -> Option<PathBuf> {
    let mut candidates = INPUTS_FOLDER_NAMES.iter().map(|name| folder.join(name));
    candidates.find(|candidate| candidate.is_dir())
}
