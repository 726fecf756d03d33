//! Builds steps from the arguments of session commands.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use retap_engine::screen::sign_in::Credentials;
use retap_engine::support::Context;
use retap_store::text::static_regex;
use retap_store::{
    Action, Error, FailureCode, Locator, Platform, Point, Purpose, Result, Step, variable_marker,
};
use std::sync::LazyLock;

use crate::script::document::Place;
use crate::script::{Bindings, Script};

/// How long a step waits for its target. The caller has just seen a settled screen, so a missing
/// target is unlikely to appear.
pub(super) const TARGET_TIMEOUT_MS: u64 = 2000;
pub(super) const EMAIL_VARIABLE: &str = "$TEST_EMAIL";
pub(super) const PASSWORD_VARIABLE: &str = "$TEST_PASSWORD";

/// Builds a sign-in. Without credentials, it uses those that the session was started with.
pub fn login(credentials: Option<Credentials>) -> Action {
    match credentials {
        Some(Credentials { email, password }) => Action::Login { email, password },
        None => Action::Login {
            email: EMAIL_VARIABLE.into(),
            password: PASSWORD_VARIABLE.into(),
        },
    }
}

/// Builds a tap. A phrase such as `120,48` is a point.
pub fn tap(target: Locator) -> Action {
    if let Locator::Phrase(phrase) = &target
        && let Some(point) = Point::parse(phrase)
    {
        return Action::TapAt { point };
    }
    Action::Tap { target }
}

/// Builds the typing of a text, followed by Enter if `submit` is set.
pub fn typing(target: Option<Locator>, text: String, submit: bool) -> Vec<Action> {
    let mut actions = vec![Action::Type { target, text }];
    if submit {
        actions.push(Action::Press {
            key: "Enter".into(),
            target: None,
            times: 1,
        });
    }
    actions
}

/// Builds an upload. The paths are made absolute, because the session may have another working
/// directory.
pub fn upload(target: Locator, files: &[PathBuf]) -> Result<Action> {
    let absolute = |file: &PathBuf| {
        let found = fs::canonicalize(file).map_err(|error| {
            Error::input(
                FailureCode::FileUnreadable,
                format!("cannot upload: {error}: {}", file.display()),
            )
            .hint("check the path")
        })?;
        Ok(found.to_string_lossy().into_owned())
    };
    Ok(Action::Upload {
        target,
        files: files.iter().map(absolute).collect::<Result<_>>()?,
    })
}

/// Reads a ref, a phrase, or a map as a Flow writes it.
pub fn selector(text: &str) -> Result<Locator> {
    let invalid = || {
        Error::input(FailureCode::ConfigInvalid, "the target is empty")
            .hint("name an element by its ref or label")
    };
    if text.trim().is_empty() {
        return Err(invalid());
    }
    let is_map = text.starts_with('{') && text.ends_with('}');
    if !is_map {
        return Ok(text.into());
    }
    let written = [format!("assert_exists: {{target: {text}}}")];
    let steps = compile(Path::new("target"), &written, PathBuf::new(), Platform::Web)?;
    steps
        .iter()
        .find_map(|step| step.action.locators().first().copied().cloned())
        .ok_or_else(invalid)
}

/// Reads steps as a Flow writes them, one in each text. They may call the project's Tasks.
pub fn parse(context: &Context, written: &[String]) -> Result<Vec<Step>> {
    let project = context.project();
    let path = project.inputs().join("steps");
    let compile_for = |platform| compile(&path, written, project.dir.clone(), platform);
    if let Ok(steps) = compile_for(Platform::Web) {
        let is_same_on = |platform| compile_for(platform).is_ok_and(|other| other == steps);
        if is_same_on(Platform::Android) && is_same_on(Platform::Ios) {
            return Ok(steps);
        }
    }
    compile_for(live_platform(context)?)
}

/// Returns the live session's platform.
///
/// This copies the live run, so it is called only for steps that differ between platforms.
fn live_platform(context: &Context) -> Result<Platform> {
    let entries = context.catalogue.list();
    let live = entries
        .iter()
        .find(|entry| entry.is_for(Purpose::Session) && entry.is_owned());
    match live {
        Some(entry) => Ok(entry.manifest()?.provenance.platform),
        None => Ok(Platform::Web),
    }
}

/// Binds each upper-case variable to its marker, since an earlier command of the session may have set it.
fn earlier_variables(written: &[String]) -> Vec<(String, String)> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| static_regex(r"\$\{?([A-Z][A-Z0-9_]+)\b"));
    let mut variables = Vec::new();
    for reference in written
        .iter()
        .flat_map(|step| REFERENCE.captures_iter(step))
    {
        let name = &reference[1];
        if !name.starts_with("DOLLAR") && !name.starts_with("TEST_") {
            variables.push((name.to_owned(), variable_marker(name)));
        }
    }
    variables
}

fn compile(
    path: &Path,
    written: &[String],
    project: PathBuf,
    platform: Platform,
) -> Result<Vec<Step>> {
    // The session fills in the credentials later, so their variables are bound to their own names.
    let bindings = Bindings {
        project,
        email: Some(EMAIL_VARIABLE.to_owned()),
        password: Some(PASSWORD_VARIABLE.to_owned()),
        platform: Some(platform),
        variables: earlier_variables(written),
        ..Bindings::default()
    };
    let items: String = written
        .iter()
        .map(|step| format!("\n- {}", step.replace('\n', "\n  ")))
        .collect();
    let Script {
        mut steps, secrets, ..
    } = Script::parse(path, &format!("steps:{items}"), &bindings)
        .map_err(|error| without_place(error, path))?;
    for step in &mut steps {
        step.source = None;
        if let Action::Type { text, .. } | Action::Login { password: text, .. } = &mut step.action {
            *text = secrets.reveal(text).into_owned();
        }
    }
    Ok(steps)
}

/// The steps came from arguments, so an error must not point to a line of `path`, which does not exist.
fn without_place(mut error: Error, path: &Path) -> Error {
    let file = format!("{}:", Place::start_of(path).file());
    if let Some(after_file) = error.message.strip_prefix(&file)
        && let Some((_line, problem)) = after_file.split_once(": ")
    {
        error.message = problem.to_owned();
    }
    error
}
