//! Saves a run as a Flow, keeping the steps that worked and giving them stable locators.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use retap_engine::screen::sign_in::{Form, is_surely_user_field};
use retap_engine::screen::{error_page, locate, name, volatile};
use retap_engine::support::Context;
use retap_store::{
    Action, Error, FailureCode, Locator, MARKER_START, Point, Purpose, Result, Run, Step, StepSpan,
    StepStatus, Timeline, Tree, files, secrets,
};
use schemars::JsonSchema;
use serde::Serialize;
use url::{Position, Url};

use super::no_session;
use super::steps::{EMAIL_VARIABLE, TARGET_TIMEOUT_MS};
use crate::run::verify::trust;
use crate::script::{Bindings, FlowHeader, Script, browser_for_flow, durable_action, write_flow};

/// Roles for which it does not matter where in the element a tap lands.
const WHOLE_TARGETS: &[&str] = &[
    "button", "link", "checkbox", "radio", "switch", "tab", "menuitem", "option", "textbox",
];

pub struct SaveRequest {
    /// `None` means the project's newest session.
    pub run: Option<String>,
    pub destination: Destination,
    /// Whether the Flow ends by asserting the name of the last screen.
    pub final_assertion: bool,
}

pub struct Destination {
    pub name: String,
    /// `None` means a file named after the Flow, among the project's inputs.
    pub out: Option<PathBuf>,
    pub replace: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SavedFlow {
    pub flow: PathBuf,
    /// The run that it was taken from; absent for a draft.
    pub run_id: Option<String>,
    pub steps: usize,
    /// How many steps were left out because they failed.
    pub left_out: usize,
    /// The assertions among those. The Flow does not check what they were meant to check.
    pub failed_assertions: Vec<String>,
    /// The variables that `run` must be given.
    pub variables: Vec<String>,
    pub yaml: String,
}

/// Writes the steps of a run as a Flow.
pub fn save_flow(context: &Context, request: SaveRequest) -> Result<SavedFlow> {
    let run = match &request.run {
        Some(run) => context.catalogue.open(run)?,
        None => newest_session(context)?,
    };
    trust::require_no_foreign_commands(context, &run, request.run.as_deref().unwrap_or_default())?;
    let timeline = run.timeline();
    let mut steps = durable_steps(context, &run, &timeline)?;
    // After a failed assertion the last screen is probably the wrong one, and must not become the expected one.
    let ends_on_failure = timeline.steps.last().is_some_and(is_failed_assertion);
    if request.final_assertion
        && !ends_on_failure
        && let Some(assertion) = last_screen_assertion(&run)?
        && steps.last() != Some(&assertion)
    {
        steps.push(assertion);
    }
    let email = name_credentials(&run, &timeline, &mut steps)?;
    let header = FlowHeader {
        name: request.destination.name.clone(),
        platform: run.provenance().platform,
        target: run.provenance().target.clone(),
        browser: browser_for_flow(context, &run)?,
        email,
        comment: None,
    };
    let saved = request
        .destination
        .write(context, "flows", &header, &steps)?;
    let left_out = timeline.steps.iter().filter(|span| !is_kept(span)).count();
    let failed_assertions = timeline
        .steps
        .iter()
        .filter(|span| is_failed_assertion(span))
        .map(|span| span.step.action.to_string())
        .collect();
    Ok(SavedFlow {
        run_id: Some(run.id().to_owned()),
        left_out,
        failed_assertions,
        ..saved
    })
}

pub(crate) fn is_failed_assertion(span: &StepSpan<'_>) -> bool {
    span.step.action.is_assertion() && !is_kept(span)
}

fn newest_session(context: &Context) -> Result<Run> {
    let entries = context.catalogue.list();
    let newest = entries.iter().find(|entry| entry.is_for(Purpose::Session));
    newest.ok_or_else(no_session)?.open()
}

fn last_screen_assertion(run: &Run) -> Result<Option<Step>> {
    let Some((_, screen)) = run.screens().last() else {
        return Ok(None);
    };
    let name = stable_name(&run.tree(screen.tree)?);
    Ok(name.map(|name| Action::AssertScreen { name }.into()))
}

impl Destination {
    /// Writes the Flow, after checking that it loads. `folder` is its default folder among the
    /// project's inputs.
    pub(crate) fn write(
        self,
        context: &Context,
        folder: &str,
        header: &FlowHeader,
        steps: &[Step],
    ) -> Result<SavedFlow> {
        let path = self.out.unwrap_or_else(|| {
            let name = format!("{}.yml", files::slug(&self.name));
            context.project().inputs().join(folder).join(name)
        });
        if path.is_file() && !self.replace {
            return Err(Error::input(
                FailureCode::FlowExists,
                format!("there is already a file at {}", path.display()),
            )
            .hint("choose another name, or overwrite it with --replace (`replace` over MCP)"));
        }
        let yaml = write_flow(header, steps)?;
        let script = require_valid(context, &path, &yaml)?;
        files::write_atomically(&path, yaml.as_bytes())?;
        let variables = variables_in(&(&header.browser, steps), &yaml);
        Ok(SavedFlow {
            flow: path,
            run_id: None,
            steps: script.steps.len(),
            left_out: 0,
            failed_assertions: Vec::new(),
            variables,
            yaml,
        })
    }
}

/// Compiles a Flow that is about to be written to `path`.
pub(crate) fn require_valid(context: &Context, path: &Path, yaml: &str) -> Result<Script> {
    let bindings = Bindings {
        project: context.project().dir.clone(),
        allows_shell: true,
        ..Bindings::default()
    };
    Script::parse(&path.with_extension("yml"), yaml, &bindings)
}

/// Whether the step passed, or could not be judged because no model is configured.
pub(crate) fn is_kept(span: &StepSpan<'_>) -> bool {
    span.result.is_some_and(|result| {
        let lacked_model = result
            .failure
            .as_ref()
            .is_some_and(|failure| failure.code == FailureCode::ModelUnconfigured);
        result.status == StepStatus::Passed || lacked_model
    })
}

fn durable_steps(context: &Context, run: &Run, timeline: &Timeline<'_>) -> Result<Vec<Step>> {
    let is_incidental = |action: &Action| {
        matches!(
            action,
            Action::Settle | Action::Screenshot { .. } | Action::If { .. }
        )
    };
    let spans = timeline.steps.iter();
    spans
        .filter(|span| is_kept(span) && !is_incidental(&span.step.action))
        .map(|span| durable_step(context, run, timeline, span))
        .collect()
}

/// Returns a recorded step as a test that is kept should have it.
pub(crate) fn durable_step(
    context: &Context,
    run: &Run,
    timeline: &Timeline<'_>,
    span: &StepSpan<'_>,
) -> Result<Step> {
    // A timeout is kept only if the caller gave it, and not the session or a script.
    let mut timeout_ms = span.step.timeout_ms;
    if timeout_ms == Some(TARGET_TIMEOUT_MS) || span.step.source.is_some() {
        timeout_ms = None;
    }
    let mut step = Step {
        action: durable_action(run, span)?,
        timeout_ms,
        template: None,
        ..span.step.clone()
    };
    trust::use_durable_uploads(context, run, span, &mut step.action)?;
    match &mut step.action {
        Action::TapAt { point } => {
            let mut earlier = timeline.steps.iter().take(span.index).rev();
            if let Some(seq) = earlier.find_map(|earlier| earlier.result?.observation)
                && let Some(target) = control_at(&run.observed(seq)?, *point)
            {
                step.action = Action::Tap { target };
            }
        }
        // Parsing the URL would percent-encode the marker of a variable.
        Action::Open { url } | Action::AssertUrl { url } if !url.contains(MARKER_START) => {
            *url = without_origin(url, &run.provenance().target)
        }
        Action::Upload { files, .. } => {
            for file in files {
                if let Ok(relative) = Path::new(file).strip_prefix(&context.project().dir) {
                    *file = relative.display().to_string();
                }
            }
        }
        _ => {}
    }
    Ok(step)
}

/// Returns a locator for the control at a point, if a tap anywhere on it has the same effect.
fn control_at(tree: &Tree, point: Point) -> Option<Locator> {
    let index = tree.elements.iter().rposition(|element| {
        element.hittable && element.is_control() && element.bounds.contains(point)
    })?;
    if !WHOLE_TARGETS.contains(&tree.elements[index].role.as_str()) {
        return None;
    }
    Some(locate::describe_durable(tree, index))
}

/// Turns a URL on the app's origin into a path, which also works when `run --url` moves the app.
pub(crate) fn without_origin(url: &str, target: &str) -> String {
    match (Url::parse(url), Url::parse(target)) {
        (Ok(url), Ok(target)) if url.origin() == target.origin() => {
            url[Position::BeforePath..].to_owned()
        }
        _ => url.to_owned(),
    }
}

/// Returns a name of the screen that has no changing parts. An error page must be named as one.
pub(crate) fn stable_name(tree: &Tree) -> Option<String> {
    name::all(tree)
        .into_iter()
        .filter(|name| error_page::cause(tree).is_none() || error_page::is_error_name(name))
        .find(|name| volatile::mask(name) == name.as_str())
}

struct SignIn {
    email: Option<String>,
    /// The password's placeholder.
    password: String,
}

/// Finds the credentials of the first successful sign-in, made with `login` or by typing.
///
/// A typed sign-in counts as successful once the password field is gone.
fn first_sign_in(run: &Run, timeline: &Timeline<'_>) -> Result<Option<SignIn>> {
    let mut email = None;
    let mut password = None;
    for span in timeline.steps.iter().filter(|span| is_kept(span)) {
        match (&span.step.action, span.aimed()) {
            (Action::Login { email, password }, _) => {
                return Ok(Some(SignIn {
                    email: Some(email.clone()),
                    password: password.clone(),
                }));
            }
            (Action::Type { text, .. }, Some(aimed)) => {
                let tree = run.observed(aimed.observation)?;
                let form = Form::find(&tree);
                if form.user == Some(aimed.element) && is_surely_user_field(&tree, aimed.element) {
                    email = Some(text.clone());
                } else if form.password == Some(aimed.element) {
                    password = Some(text.clone());
                }
            }
            (Action::Type { text, .. }, None) if secrets::names_in(text).next().is_some() => {
                password = Some(text.clone())
            }
            _ => {}
        }
        if password.is_some()
            && let Some(screen) = timeline.screen_after(span)
            && Form::find(&run.tree(screen.tree)?).password.is_none()
        {
            break;
        }
    }
    Ok(password.map(|password| SignIn { email, password }))
}

/// Names the password of the run's first successful sign-in, and returns its email address.
pub(crate) fn name_credentials<'a>(
    run: &Run,
    timeline: &Timeline<'_>,
    steps: impl IntoIterator<Item = &'a mut Step>,
) -> Result<Option<String>> {
    let Some(sign_in) = first_sign_in(run, timeline)? else {
        return Ok(None);
    };
    name_password(steps, &sign_in.password);
    Ok(sign_in.email)
}

/// Gives the name `PASSWORD` to the password that worked.
///
/// The log gives that name to the first password that was typed, even a wrong one.
fn name_password<'a>(steps: impl IntoIterator<Item = &'a mut Step>, working: &str) {
    let first = secrets::placeholder(secrets::PASSWORD);
    for step in steps {
        if let Action::Type { text, .. } | Action::Login { password: text, .. } = &mut step.action {
            if text == working {
                text.clone_from(&first);
            } else if *text == first {
                *text = secrets::placeholder("OTHER_PASSWORD");
            }
        }
    }
}

/// Lists the variables that a Flow needs. `content` is what its `yaml` was written from.
pub(crate) fn variables_in(content: &impl Serialize, yaml: &str) -> Vec<String> {
    let json = serde_json::to_string(content).unwrap_or_default();
    let mut names: BTreeSet<&str> = secrets::names_in(&json).collect();
    if names.remove(secrets::PASSWORD) {
        names.insert("TEST_PASSWORD");
    }
    if yaml.contains(EMAIL_VARIABLE) {
        names.insert("TEST_EMAIL");
    }
    names.into_iter().map(str::to_owned).collect()
}
