//! Running and validating scripts: `run` and `validate`.

mod discover;
mod perform;
mod placement;
mod validate;

use std::path::PathBuf;

use retap_engine::{Context, LaunchOptions, Launcher};
use retap_store::{Platform, Result};
use schemars::JsonSchema;
use serde::Serialize;

use self::placement::Placed;
pub use self::validate::{Valid, ValidateRequest, Validation, validate};
use crate::script::{self, Bindings, Kind, Script};
use crate::verdict::{Status, Verdict};

#[derive(Clone, Default)]
pub struct RunRequest {
    /// Files, folders and globs.
    pub scripts: Vec<String>,
    /// Scripts that are not on disk; see [`Script::parse`].
    pub inline: Vec<Script>,
    /// Where the app is, if not where the scripts say.
    pub url: Option<String>,
    pub bindings: Bindings,
    pub launch: LaunchOptions,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SuiteResult {
    pub status: Status,
    /// That of the first script that failed, or else of the last.
    pub run_id: Option<String>,
    pub provenance: Option<retap_store::Provenance>,
    pub results: Vec<ScriptResult>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScriptResult {
    pub name: String,
    pub kind: Kind,
    pub script: PathBuf,
    /// How many steps the script has; `steps` holds those that ran.
    pub total: usize,
    #[serde(flatten)]
    pub verdict: Verdict,
    /// What its `screenshot` steps saved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub screenshots: Vec<PathBuf>,
}

/// Every script is loaded and given its target before anything starts.
pub async fn run(context: &Context, request: RunRequest) -> Result<SuiteResult> {
    let platform = request.bindings.platform.or(request.url.as_ref().map(|_| Platform::Web));
    let bindings = Bindings { project: context.project().dir.clone(), platform, ..request.bindings };
    let mut scripts = load_all(&discover::paths(&request.scripts)?, &bindings)?;
    scripts.extend(request.inline);
    script::together(scripts.iter().flat_map(|script| script.unmet.clone()).collect())?;
    let warnings = scripts.iter().flat_map(|script| script.warnings.clone()).collect();
    let placed = scripts.into_iter().map(|script| Placed::new(script, request.url.as_deref()));
    let placed = placed.collect::<Result<Vec<_>>>()?;
    let launcher = Launcher::new(context, request.launch);
    let mut results = Vec::new();
    for script in &placed {
        results.push(perform::perform(&launcher, script).await?);
    }
    let failed = results.iter().find(|result| !result.verdict.passed());
    let named = failed.or(results.last()).map(|result| &result.verdict);
    Ok(SuiteResult {
        status: if failed.is_some() { Status::Failed } else { Status::Passed },
        run_id: named.map(|verdict| verdict.run_id.clone()),
        provenance: named.map(|verdict| verdict.provenance.clone()),
        results,
        warnings,
    })
}

/// Reports the problems of all the files together.
fn load_all(paths: &[PathBuf], bindings: &Bindings) -> Result<Vec<Script>> {
    let (mut scripts, mut errors) = (Vec::new(), Vec::new());
    for path in paths {
        match Script::load(path, bindings) {
            Ok(script) => scripts.push(script),
            Err(error) => errors.push(error),
        }
    }
    script::together(errors).map(|()| scripts)
}
