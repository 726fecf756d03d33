//! Loads a Journey as a script, which is what `run` and `validate` take.

use std::env;
use std::num::NonZeroU64;
use std::path::Path;

use retap_engine::platform::android::{Config, Idle};
use retap_store::secrets::PASSWORD;
use retap_store::{Platform, Result, Step};

use super::compile::compile_steps;
use super::workspace::{self, Workspace};
use super::{Journey, is_attended, secrets_for};
use crate::script::{Bindings, Kind, Script};
use crate::taphound::authoring::flows::inline_external_flows;

/// Parses a Journey into a script. Its app is the config's, or else the project's Android app.
pub(crate) fn script(path: &Path, text: &str, bindings: &Bindings) -> Result<Script> {
    let journey = Journey::parse(path, text)?;
    let config_path = bindings.project.join(Config::PATH);
    let config = if config_path.exists() {
        Some(Config::read(&config_path)?)
    } else {
        None
    };
    let idle = match &config {
        Some(config) => config.idle,
        None => Idle::default(),
    };
    let mut script = Script {
        kind: Kind::Journey,
        path: path.to_owned(),
        platform: Some(Platform::Android),
        app: config.map(|config| config.run.package_name.to_string()),
        name: journey.name.clone(),
        ..Script::default()
    };
    match compile(
        &journey,
        script.app.as_deref(),
        &bindings.project,
        idle.timeout_ms,
    ) {
        Ok(steps) => script.steps = steps,
        Err(error) => script.unmet.push(error),
    }
    match secrets_for(&script.steps, &given_secrets(bindings)) {
        Ok(secrets) => script.secrets = secrets,
        Err(error) => script.unmet.push(error),
    }
    Ok(script)
}

/// Collects the values of secrets from the variables, then the environment, then `--password`.
fn given_secrets(bindings: &Bindings) -> Vec<(String, String)> {
    let mut given = Vec::new();
    for (name, value) in &bindings.variables {
        if bindings.secrets.contains(name) {
            given.push((name.clone(), value.clone()));
        }
    }
    for name in &bindings.secrets {
        if let Ok(value) = env::var(name) {
            given.push((name.clone(), value));
        }
    }
    if let Some(password) = &bindings.password {
        given.push((PASSWORD.to_owned(), password.clone()));
    }
    given
}

fn compile(
    journey: &Journey,
    app: Option<&str>,
    project: &Path,
    timeout: NonZeroU64,
) -> Result<Vec<Step>> {
    // Only a bridge needs to know the app before it runs.
    let has_bridge = journey.steps.iter().any(|step| step.action.is_bridge());
    if has_bridge && app.is_none() {
        let message = format!("a Journey with a bridge needs {}", Config::PATH);
        return Err(workspace::invalid(message));
    }
    for (index, step) in journey.steps.iter().enumerate() {
        step.require_attended(index, is_attended())?;
    }
    let workspace = Workspace {
        root: project.to_owned(),
    };
    let steps = inline_external_flows(&workspace, &journey.steps)?;
    compile_steps(&steps, app.unwrap_or_default(), timeout)
}
