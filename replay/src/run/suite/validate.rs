//! Checks scripts without a browser, a device or credentials.

use std::path::{Path, PathBuf};

use retap_engine::platform::android;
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
    /// Whether to include the compiled steps in the result.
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

/// Loads the named scripts and configuration files, and describes each script.
pub fn validate(context: &Context, request: ValidateRequest) -> Result<Validation> {
    let bindings = Bindings {
        project: context.project().dir.clone(),
        ..request.bindings
    };
    let (configs, paths): (Vec<_>, Vec<_>) = discover::paths(&request.scripts)?
        .into_iter()
        .partition(|path| ProjectConfig::is_config_file(path) || is_journey_config(path));
    for config in &configs {
        if is_journey_config(config) {
            android::Config::read(config)?;
        } else {
            ProjectConfig::of(config.parent().unwrap_or(Path::new("")))?;
        }
    }
    let mut scripts = load_all(&paths, &bindings)?;
    scripts.extend(request.inline);
    let results = scripts
        .into_iter()
        .map(|script| Valid::of(script, request.compile));
    Ok(Validation {
        status: Status::Passed,
        results: results.collect(),
        configs,
    })
}

impl Valid {
    fn of(script: Script, with_steps: bool) -> Self {
        let total = script.all_steps().count();
        let steps = if with_steps {
            script.all_steps().cloned().collect()
        } else {
            Vec::new()
        };
        let needs = script.unmet.into_iter().map(|error| error.message);
        Self {
            script: script.path,
            name: script.name,
            kind: script.kind,
            platform: script.platform,
            total,
            steps,
            warnings: script.warnings,
            needs: needs.collect(),
        }
    }
}

fn is_journey_config(path: &Path) -> bool {
    path.ends_with("config.json") || path.ends_with("taphound.config.json")
}
