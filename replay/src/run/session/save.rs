//! Projects a run into a Flow: what worked, by selectors that last.

use std::path::{Path, PathBuf};

use retap_engine::screen::sign_in::Form;
use retap_engine::screen::{error_page, locate, name, volatile};
use retap_engine::support::Context;
use retap_store::{
    Action, Error, FailureCode, Locator, Point, Purpose, Result, Run, Step, StepSpan, StepStatus,
    Timeline, Tree, files, secrets,
};
use schemars::JsonSchema;
use serde::Serialize;
use url::Url;

use super::steps::{EMAIL_VARIABLE, TARGET_TIMEOUT_MS};
use crate::script::{Bindings, FlowHeader, Script, lasting_action, write_flow};

/// Roles for which it does not matter where in the element a tap lands.
const WHOLE_TARGETS: &[&str] = &[
    "button", "link", "checkbox", "radio", "switch", "tab", "menuitem", "option", "textbox",
];

pub struct SaveRequest {
    /// Absent, the project's newest session.
    pub run: Option<String>,
    pub destination: Destination,
    pub final_assertion: bool,
}

pub struct Destination {
    pub name: String,
    /// Absent, a file named after the Flow among the project's inputs.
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
    /// The variables that `run` must be given.
    pub variables: Vec<String>,
    pub yaml: String,
}

pub fn save_flow(context: &Context, request: SaveRequest) -> Result<SavedFlow> {
    let run = match &request.run {
        Some(run) => context.catalogue.open(run)?,
        None => {
            let newest = context
                .catalogue
                .list()
                .into_iter()
                .find(|entry| entry.is_for(Purpose::Session));
            newest.ok_or_else(super::no_session)?.open()?
        }
    };
    let (
        run,
        SaveRequest {
            destination,
            final_assertion,
            ..
        },
    ) = (&run, request);
    let timeline = run.timeline();
    let mut steps = lasting_steps(context, run, &timeline)?;
    if final_assertion {
        let last = run
            .screens()
            .last()
            .map(|(_, screen)| run.tree(screen.tree))
            .transpose()?;
        let closing = last
            .as_ref()
            .and_then(steady_name)
            .map(|name| Step::from(Action::AssertScreen { name }));
        steps.extend(closing.filter(|closing| steps.last() != Some(closing)));
    }
    let sign_in = first_sign_in(run, &timeline)?;
    if let Some(sign_in) = &sign_in {
        name_password(&mut steps, &sign_in.password);
    }
    let (platform, target) = (run.provenance().platform, run.provenance().target.clone());
    let (name, email) = (destination.name.clone(), sign_in.and_then(|it| it.email));
    let saved = destination.write(
        context,
        "flows",
        &FlowHeader {
            name,
            platform,
            target,
            email,
            comment: None,
        },
        &steps,
    )?;
    let left_out = timeline.steps.iter().filter(|span| !is_kept(span)).count();
    Ok(SavedFlow {
        run_id: Some(run.id().to_owned()),
        left_out,
        ..saved
    })
}

impl Destination {
    /// Writes only a Flow that loads. `folder` is its default place among the project's inputs.
    pub(super) fn write(
        self,
        context: &Context,
        folder: &str,
        header: &FlowHeader,
        steps: &[Step],
    ) -> Result<SavedFlow> {
        let named = || {
            context
                .project()
                .inputs()
                .join(folder)
                .join(format!("{}.yml", files::slug(&self.name)))
        };
        let path = self.out.clone().unwrap_or_else(named);
        if path.is_file() && !self.replace {
            return Err(Error::input(
                FailureCode::FlowExists,
                format!("there is already a file at {}", path.display()),
            )
            .hint("choose another name, or pass `replace` to overwrite it"));
        }
        let yaml = write_flow(header, steps)?;
        let bindings = Bindings {
            project: context.project().dir.clone(),
            ..Bindings::default()
        };
        let count = Script::parse(&path.with_extension("yml"), &yaml, &bindings)?
            .steps
            .len();
        files::write_atomically(&path, yaml.as_bytes())?;
        let variables = variables_in(steps, yaml.contains(EMAIL_VARIABLE));
        Ok(SavedFlow {
            flow: path,
            run_id: None,
            steps: count,
            left_out: 0,
            variables,
            yaml,
        })
    }
}

fn is_kept(span: &StepSpan<'_>) -> bool {
    span.result.is_some_and(|result| {
        let was_not_asked = result
            .failure
            .as_ref()
            .is_some_and(|failure| failure.code == FailureCode::ModelUnconfigured);
        result.status == StepStatus::Passed || was_not_asked
    })
}

fn lasting_steps(context: &Context, run: &Run, timeline: &Timeline<'_>) -> Result<Vec<Step>> {
    let project = &context.project().dir;
    let (mut steps, mut last_seen) = (Vec::new(), None);
    for span in &timeline.steps {
        let seen_before = last_seen;
        last_seen = span
            .result
            .and_then(|result| result.observation)
            .or(last_seen);
        if !is_kept(span) || matches!(span.step.action, Action::Settle | Action::Screenshot { .. })
        {
            continue;
        }
        let timeout_ms = span
            .step
            .timeout_ms
            .filter(|&timeout| timeout != TARGET_TIMEOUT_MS && span.step.source.is_none());
        let mut step = Step {
            action: lasting_action(run, span)?,
            timeout_ms,
            ..span.step.clone()
        };
        crate::run::verify::trust::use_lasting_uploads(context, run, span, &mut step.action)?;
        match &mut step.action {
            Action::TapAt { point } => {
                let tree = seen_before.map(|seq| run.observed(seq)).transpose()?;
                if let Some(target) = tree.and_then(|tree| control_at(&tree, *point)) {
                    step.action = Action::Tap { target };
                }
            }
            Action::Open { url } | Action::AssertUrl { url } => {
                *url = without_origin(url, &run.provenance().target)
            }
            Action::Upload { files, .. } => {
                for file in files {
                    *file = Path::new(file)
                        .strip_prefix(project)
                        .map_or(file.clone(), |it| it.display().to_string());
                }
            }
            _ => {}
        }
        steps.push(step);
    }
    Ok(steps)
}

fn control_at(tree: &Tree, point: Point) -> Option<Locator> {
    let index = tree
        .elements
        .iter()
        .rposition(|it| it.hittable && it.is_control() && it.bounds.contains(point))?;
    WHOLE_TARGETS
        .contains(&tree.elements[index].role.as_str())
        .then(|| locate::describe_lasting(tree, index))
}

/// A path follows the app to wherever `run --url` says it is.
fn without_origin(url: &str, target: &str) -> String {
    match (Url::parse(url), Url::parse(target)) {
        (Ok(url), Ok(target)) if url.origin() == target.origin() => {
            url[url::Position::BeforePath..].to_owned()
        }
        _ => url.to_owned(),
    }
}

fn steady_name(tree: &Tree) -> Option<String> {
    name::all(tree)
        .into_iter()
        .filter(|name| error_page::cause(tree).is_none() || error_page::is_error_name(name))
        .find(|name| volatile::mask(name) == name.as_str())
}

struct SignIn {
    email: Option<String>,
    /// Its placeholder.
    password: String,
}

/// What was given to the first sign-in form that then went away, by `login` or by hand.
fn first_sign_in(run: &Run, timeline: &Timeline<'_>) -> Result<Option<SignIn>> {
    let (mut email, mut password) = (None, None);
    for span in timeline.steps.iter().filter(|span| is_kept(span)) {
        match (&span.step.action, span.aimed()) {
            (Action::Login { email, password }, _) => {
                return Ok(Some(SignIn {
                    email: Some(email.clone()),
                    password: password.clone(),
                }));
            }
            (Action::Type { text, .. }, Some(aimed)) => {
                let form = Form::find(&run.observed(aimed.observation)?);
                if form.user == Some(aimed.element) {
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
        if let Some(screen) = timeline.screen_after(span).filter(|_| password.is_some())
            && Form::find(&run.tree(screen.tree)?).password.is_none()
        {
            break;
        }
    }
    Ok(password.map(|password| SignIn { email, password }))
}

/// The log calls the first password `PASSWORD`, even a mistyped one. In the Flow that is the one that worked.
fn name_password(steps: &mut [Step], working: &str) {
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

fn variables_in(steps: &[Step], has_email: bool) -> Vec<String> {
    let written = serde_json::to_string(steps).unwrap_or_default();
    let names = secrets::names_in(&written).map(|name| {
        if name == secrets::PASSWORD {
            "TEST_PASSWORD"
        } else {
            name
        }
    });
    let names: std::collections::BTreeSet<&str> =
        names.chain(has_email.then_some("TEST_EMAIL")).collect();
    names.into_iter().map(str::to_owned).collect()
}
