//! The steps behind those session verbs that are more than one plain action.

use std::path::{Path, PathBuf};

use retap_engine::screen::sign_in::Credentials;
use retap_engine::support::Context;
use retap_store::{Action, Error, FailureCode, Locator, Platform, Point, Purpose, Result, Step};

use crate::script::{Bindings, Script};

/// The caller has just seen a settled screen, so a target that is missing is unlikely to turn up.
pub(super) const TARGET_TIMEOUT_MS: u64 = 2000;
pub(super) const EMAIL_VARIABLE: &str = "$TEST_EMAIL";
pub(super) const PASSWORD_VARIABLE: &str = "$TEST_PASSWORD";

/// Without credentials, it takes those that the session was started with.
pub fn login(credentials: Option<Credentials>) -> Action {
    match credentials {
        Some(Credentials { email, password }) => Action::Login { email, password },
        None => Action::Login {
            email: EMAIL_VARIABLE.into(),
            password: PASSWORD_VARIABLE.into(),
        },
    }
}

/// A phrase such as `120,48` is a point.
pub fn tap(target: Locator) -> Action {
    if let Locator::Phrase(phrase) = &target
        && let Some(point) = Point::parse(phrase)
    {
        return Action::TapAt { point };
    }
    Action::Tap { target }
}

pub fn typing(target: Option<Locator>, text: String, submit: bool) -> Vec<Action> {
    let enter = submit.then(|| Action::Press {
        key: "Enter".into(),
        target: None,
        times: 1,
    });
    [Action::Type { target, text }]
        .into_iter()
        .chain(enter)
        .collect()
}

/// The session may have another working directory than its caller, so the paths are made absolute.
pub fn upload(target: Locator, files: &[PathBuf]) -> Result<Action> {
    let absolute = |file: &PathBuf| {
        let found = std::fs::canonicalize(file).map_err(|error| {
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
    if !(text.starts_with('{') && text.ends_with('}')) {
        return if text.trim().is_empty() {
            Err(invalid())
        } else {
            Ok(text.into())
        };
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
    let on = |platform| {
        compile(
            &project.inputs().join("steps"),
            written,
            project.dir.clone(),
            platform,
        )
    };
    let is_same_on = |steps: &[Step], platform| on(platform).is_ok_and(|theirs| theirs == steps);
    match on(Platform::Web) {
        Ok(steps) if is_same_on(&steps, Platform::Android) && is_same_on(&steps, Platform::Ios) => {
            Ok(steps)
        }
        _ => on(live_platform(context)?),
    }
}

/// This copies the live run, so it is asked only for steps that differ between platforms.
fn live_platform(context: &Context) -> Result<Platform> {
    let live = context
        .catalogue
        .list()
        .into_iter()
        .find(|entry| entry.is_for(Purpose::Session) && entry.is_owned());
    live.map_or(Ok(Platform::Web), |entry| {
        Ok(entry.manifest()?.provenance.platform)
    })
}

fn compile(
    place: &Path,
    written: &[String],
    project: PathBuf,
    platform: Platform,
) -> Result<Vec<Step>> {
    // The session fills the credentials in, so here they stand for themselves.
    let (email, password) = (
        Some(EMAIL_VARIABLE.to_owned()),
        Some(PASSWORD_VARIABLE.to_owned()),
    );
    let bindings = Bindings {
        project,
        email,
        password,
        platform: Some(platform),
        ..Bindings::default()
    };
    let items: String = written
        .iter()
        .map(|step| format!("\n- {}", step.replace('\n', "\n  ")))
        .collect();
    let Script {
        mut steps, secrets, ..
    } = Script::parse(place, &format!("steps:{items}"), &bindings)?;
    for step in &mut steps {
        step.source = None;
        if let Action::Type { text, .. } | Action::Login { password: text, .. } = &mut step.action {
            *text = secrets.reveal(text).into_owned();
        }
    }
    Ok(steps)
}
