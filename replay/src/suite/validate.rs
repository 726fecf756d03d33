//! Checks scripts without a browser, a device or credentials.

use std::path::PathBuf;

use retap_engine::Context;
use retap_store::{Platform, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::{discover, load_all};
use crate::script::{Bindings, Kind, Script};
use crate::verdict::Status;

#[derive(Clone, Default)]
pub struct ValidateRequest {
    /// Files, folders and globs.
    pub scripts: Vec<String>,
    /// Scripts that are not on disk; see [`Script::parse`].
    pub inline: Vec<Script>,
    pub bindings: Bindings,
}

/// An invalid script is an error that tells the problems of all the scripts.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Validation {
    pub status: Status,
    pub results: Vec<Valid>,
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
    pub warnings: Vec<String>,
    /// What it needs in order to run and does not have here.
    pub needs: Vec<String>,
}

pub fn validate(context: &Context, request: ValidateRequest) -> Result<Validation> {
    let bindings = Bindings { project: context.project().dir.clone(), ..request.bindings };
    let scripts = load_all(&discover::paths(&request.scripts)?, &bindings)?;
    let results = scripts.into_iter().chain(request.inline).map(|script| Valid {
        total: script.all_steps().count(),
        needs: script.unmet.into_iter().map(|error| error.message).collect(),
        script: script.path,
        name: script.name,
        kind: script.kind,
        platform: script.platform,
        warnings: script.warnings,
    });
    Ok(Validation { status: Status::Passed, results: results.collect() })
}
