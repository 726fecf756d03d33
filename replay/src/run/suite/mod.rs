//! Running and validating scripts: `run` and `validate`.

pub(crate) mod discover;
mod perform;
mod placement;
mod proposal;
mod result;
mod schedule;
mod shard;
mod validate;

use std::path::PathBuf;
use std::sync::Arc;

use retap_engine::platform::LaunchOptions;
use retap_engine::support::Context;
use retap_engine::target::Launcher;
use retap_store::{Platform, Result};

pub(crate) use self::placement::Placed;
pub use self::proposal::Proposal;
pub(crate) use self::result::junit_suite;
pub use self::result::{FailedAttempt, ScriptResult, SuiteResult};
pub use self::schedule::Pace;
pub(crate) use self::schedule::perform_all;
pub use self::shard::Shard;
pub use self::validate::{Valid, ValidateRequest, Validation, validate};
use crate::report::junit;
use crate::script::{self, Bindings, Script};
use crate::support::outputs::{self, Format};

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
    pub pace: Pace,
    pub shard: Shard,
    /// Where to write JUnit XML.
    pub junit: Option<PathBuf>,
}

impl RunRequest {
    /// What the scripts are compiled with, including the platform that the request implies.
    pub fn effective_bindings(&self, context: &Context) -> Bindings {
        let platform = self
            .bindings
            .platform
            .or(self.launch.selection.platform)
            .or(self.url.as_ref().map(|_| Platform::Web));
        Bindings {
            project: context.project().dir.clone(),
            platform,
            ..self.bindings.clone()
        }
    }
}

/// Every script is loaded and given its target before anything starts.
pub async fn run(context: &Context, request: RunRequest) -> Result<SuiteResult> {
    outputs::check(context, request.junit.as_deref(), Format::Junit)?;
    let bindings = request.effective_bindings(context);
    let mut scripts = load_all(&discover::paths(&request.scripts)?, &bindings)?;
    scripts.extend(request.inline);
    let scripts = request.shard.take(scripts);
    require_met(&scripts)?;
    let warnings = scripts.iter().flat_map(Script::run_warnings).collect();
    let launcher = Arc::new(Launcher::new(context, request.launch));
    let placed = Placed::all(&launcher, scripts, request.url.as_deref()).await?;
    let result = SuiteResult::new(
        perform_all(&launcher, placed, request.pace).await?,
        warnings,
    );
    if let Some(path) = &request.junit {
        junit::write(path, &[junit_suite("scripts", &result.results)])?;
    }
    result.unless_nothing_ran()
}

pub(crate) fn require_met(scripts: &[Script]) -> Result<()> {
    script::together(
        scripts
            .iter()
            .flat_map(|script| script.unmet.clone())
            .collect(),
    )
}

/// Reports the problems of all the files together.
pub(crate) fn load_all(paths: &[PathBuf], bindings: &Bindings) -> Result<Vec<Script>> {
    let (mut scripts, mut errors) = (Vec::new(), Vec::new());
    for path in paths {
        match Script::load(path, bindings) {
            Ok(script) => scripts.push(script),
            Err(error) => errors.push(error),
        }
    }
    script::together(errors).map(|()| scripts)
}
