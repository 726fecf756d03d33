//! Checks scripts without a browser, a device or credentials.

use std::path::{Path, PathBuf};

use retap_engine::support::Context;
use retap_store::{Platform, Result, Step};
use schemars::JsonSchema;
use serde::Serialize;

use super::{discover, load_all};
use crate::inspect::verdict::Status;
use crate::script::project_config::ProjectConfig;
use crate::script::{Bindings, Kind, Script};

#[derive(Clone, Default)]
pub struct ValidateRequest {
    /// Files, folders and globs.
    pub scripts: Vec<String>,
    /// Scripts that are not on disk; see [`Script::parse`].
    pub inline: Vec<Script>,
    pub bindings: Bindings,
    /// Give the compiled steps too.
    pub compile: bool,
}

/// An invalid script is an error that tells the problems of all the scripts.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Validation {
    pub status: Status,
    pub results: Vec<Valid>,
    /// Each `project.json` and Journey config that was named.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub configs: Vec<PathBuf>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Valid {
    pub script: PathBuf,
    pub name: String,
    pub kind: Kind,
    pub platform: Option<Platform>,
    /// How many steps it compiles to.
    pub total: usize,
    /// With its Tasks and variables expanded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    pub warnings: Vec<String>,
    /// What it needs in order to run and does not have here.
    pub needs: Vec<String>,
}

pub fn validate(context: &Context, request: ValidateRequest) -> Result<Validation> {
    let bindings = Bindings {
        project: context.project().dir.clone(),
        ..request.bindings
    };
    let (configs, paths): (Vec<_>, Vec<_>) = discover::paths(&request.scripts)?
        .into_iter()
        .partition(|path| ProjectConfig::is_its_file(path) || is_journey_config(path));
    for config in &configs {
        match is_journey_config(config) {
            true => drop(retap_engine::platform::android::Config::read(config)?),
            false => drop(ProjectConfig::of(config.parent().unwrap_or(Path::new("")))?),
        }
    }
    let scripts = load_all(&paths, &bindings)?;
    let results = scripts
        .into_iter()
        .chain(request.inline)
        .map(|script| Valid {
            total: script.all_steps().count(),
            steps: script
                .all_steps()
                .filter(|_| request.compile)
                .cloned()
                .collect(),
            needs: script
                .unmet
                .into_iter()
                .map(|error| error.message)
                .collect(),
            script: script.path,
            name: script.name,
            kind: script.kind,
            platform: script.platform,
            warnings: script.warnings,
        });
    Ok(Validation {
        status: Status::Passed,
        results: results.collect(),
        configs,
    })
}

fn is_journey_config(path: &Path) -> bool {
    path.ends_with("config.json") || path.ends_with("taphound.config.json")
}
