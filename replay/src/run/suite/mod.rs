//! The `run` and `validate` commands.
//!
//! `discover` finds the scripts, `shard` picks this machine's part of them, and `placement` gives
//! each a target. `schedule` runs and retries them as `order` says, using `perform` for each attempt. `result`
//! holds the outcome, and `junit_case` converts it for CI systems. For a broken locator, `successor`
//! finds the element, `proposal` names it, and `repair` edits the script. `validate` only loads the scripts.

pub(crate) mod discover;
mod filter;
mod junit_case;
mod order;
mod perform;
mod placement;
mod proposal;
mod repair;
mod result;
mod schedule;
mod shard;
mod successor;
mod validate;

use std::path::PathBuf;
use std::sync::Arc;

use retap_engine::platform::LaunchOptions;
use retap_engine::runner::screenshots;
use retap_engine::support::Context;
use retap_engine::target::Launcher;
use retap_store::{Platform, Result};

pub use self::filter::Filter;
pub(crate) use self::junit_case::junit_suite;
pub(crate) use self::perform::steps_of;
pub(crate) use self::placement::PlacedScript;
pub use self::proposal::Proposal;
pub(crate) use self::result::error_if_all_stopped;
pub use self::result::{FailedAttempt, ScriptResult, SuiteResult};
pub use self::schedule::Schedule;
pub(crate) use self::schedule::{perform_all, recover_run};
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
    /// The app's URL, which overrides the one in the scripts.
    pub url: Option<String>,
    pub bindings: Bindings,
    pub launch: LaunchOptions,
    pub schedule: Schedule,
    pub shard: Shard,
    pub filter: Filter,
    /// Whether the pictures that `assert_screenshot` steps propose become their baselines.
    pub accepts_screenshots: bool,
    /// Whether the repairs that are proposed for broken selectors are written to the scripts.
    pub repairs: bool,
    /// Where to write JUnit XML.
    pub junit: Option<PathBuf>,
}

impl RunRequest {
    /// Returns the bindings to compile the scripts with, including the platform that the request
    /// implies.
    pub fn effective_bindings(&self, context: &Context) -> Bindings {
        let mut platform = self.bindings.platform.or(self.launch.selection.platform);
        if platform.is_none() && self.url.is_some() {
            platform = Some(Platform::Web);
        }
        Bindings {
            project: context.project().dir.clone(),
            platform,
            ..self.bindings.clone()
        }
    }
}

/// Runs the requested scripts. All are loaded and given a target before the first one starts.
pub async fn run(context: &Context, request: RunRequest) -> Result<SuiteResult> {
    outputs::check(context, request.junit.as_deref(), Format::Junit)?;
    let bindings = request.effective_bindings(context);
    let paths = discover::paths(&request.scripts)?;
    let mut scripts = load_all(&paths, &bindings)?;
    scripts.extend(request.inline);
    let scripts = request.shard.take(request.filter.apply(scripts)?);
    require_met(&scripts)?;
    let mut warnings: Vec<String> = scripts.iter().flat_map(Script::run_warnings).collect();
    let launcher = Arc::new(Launcher::new(context, request.launch));
    let placed = PlacedScript::all(&launcher, scripts, request.url.as_deref()).await?;
    let mut results = perform_all(&launcher, placed, request.schedule).await?;
    if request.accepts_screenshots {
        warnings.extend(accept_screenshots(context, &results)?);
    }
    if request.repairs {
        warnings.extend(repair::write_all(&mut results));
    }
    let result = SuiteResult::new(results, warnings);
    if let Some(path) = &request.junit {
        junit::write(path, &[junit_suite("scripts", &result.results)])?;
    }
    let errors = result.results.iter().map(|script| script.error.as_ref());
    match error_if_all_stopped(errors) {
        Some(error) => Err(error),
        None => Ok(result),
    }
}

/// Turns the proposed pictures into baselines, and returns a notice for each.
fn accept_screenshots(context: &Context, results: &[ScriptResult]) -> Result<Vec<String>> {
    let mut notices = Vec::new();
    for result in results {
        let run = context.catalogue.open(&result.verdict.run_id)?;
        for path in screenshots::accept_proposals(&context.project().dir, &run)? {
            notices.push(format!("accepted {}; run the script again", path.display()));
        }
    }
    Ok(notices)
}

/// Fails if any script lacks something that it needs in order to run, such as a variable.
pub(crate) fn require_met(scripts: &[Script]) -> Result<()> {
    let unmet = scripts.iter().flat_map(|script| script.unmet.clone());
    script::combine_errors(unmet.collect())
}

/// Loads the scripts. An error reports the problems of all the files together.
pub(crate) fn load_all(paths: &[PathBuf], bindings: &Bindings) -> Result<Vec<Script>> {
    let mut scripts = Vec::new();
    let mut errors = Vec::new();
    for path in paths {
        match Script::load(path, bindings) {
            Ok(loaded) => scripts.extend(loaded),
            Err(error) => errors.push(error),
        }
    }
    script::combine_errors(errors)?;
    Ok(scripts)
}
