//! A Journey as one of the scripts that `run` and `validate` take.

use std::num::NonZeroU64;
use std::path::Path;

use retap_engine::platform::android::{Config, Idle};
use retap_store::secrets::PASSWORD;
use retap_store::{Platform, Result, Step};

use super::workspace::{self, Workspace};
use super::{Journey, JourneyAction, compile_steps, is_attended, verify};
use crate::script::{Bindings, Kind, Script};
use crate::taphound::authoring::flows::inline_external_flows;

/// Its app comes from the project's config, or else is the project's Android app.
pub(crate) fn script(path: &Path, text: &str, bindings: &Bindings) -> Result<Script> {
    let (journey, config) = (
        Journey::parse(path, text)?,
        bindings.project.join(Config::PATH),
    );
    let config = config.exists().then(|| Config::read(&config)).transpose()?;
    let patience = config
        .as_ref()
        .map_or(Idle::default(), |config| config.idle)
        .timeout_ms;
    let mut script = Script {
        kind: Kind::Journey,
        path: path.to_owned(),
        platform: Some(Platform::Android),
        app: config.map(|config| config.run.package_name.to_string()),
        name: journey.name.clone(),
        ..Script::default()
    };
    match compile(&journey, script.app.as_deref(), &bindings.project, patience) {
        Ok(steps) => script.steps = steps,
        Err(error) => script.unmet.push(error),
    }
    let from_environment = bindings
        .secrets
        .iter()
        .filter_map(|name| Some((name.clone(), std::env::var(name).ok()?)));
    let given = bindings
        .variables
        .iter()
        .filter(|(name, _)| bindings.secrets.contains(name))
        .cloned();
    let password = bindings
        .password
        .clone()
        .map(|password| (PASSWORD.to_owned(), password));
    match verify::secrets_for(
        &script.steps,
        &given
            .chain(from_environment)
            .chain(password)
            .collect::<Vec<_>>(),
    ) {
        Ok(secrets) => script.secrets = secrets,
        Err(error) => script.unmet.push(error),
    }
    Ok(script)
}

/// Only a bridge needs to know the app before it runs.
fn compile(
    journey: &Journey,
    app: Option<&str>,
    project: &Path,
    patience: NonZeroU64,
) -> Result<Vec<Step>> {
    if app.is_none()
        && journey
            .steps
            .iter()
            .any(|step| matches!(step.deed, JourneyAction::Bridge(_)))
    {
        return Err(workspace::invalid(format!(
            "a Journey with a bridge needs {}",
            Config::PATH
        )));
    }
    journey
        .steps
        .iter()
        .enumerate()
        .try_for_each(|(index, step)| step.require_attendant(index, is_attended()))?;
    let steps = inline_external_flows(
        &Workspace {
            root: project.to_owned(),
        },
        &journey.steps,
    )?;
    compile_steps(&steps, app.unwrap_or_default(), patience)
}
