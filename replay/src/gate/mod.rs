//! `ci`: the release gate.
//!
//! A gate runs the suites and an exploration, then seals a small log of its own that pins those
//! runs and holds its settings and its baseline. The verdict is derived from these logs alone, on
//! one machine or after a merge.
//!
//! - `selection` picks the scripts, asking `repository` for a pull request's changes.
//! - `baseline` finds the known findings, filed under a `target_key`; `write_baseline` records them.
//! - `forks` tries faults on the scripts' runs, for `--chaos`.
//! - `logs` reads the runs back, for the gate that has just run here or for a `merge` of shards.
//! - `policy` judges them, and `report` holds the result.
//! - `evidence` exports the bundles, and `markdown` and `junit` render the report.
//! - `install` writes a GitHub workflow that runs all this.

mod baseline;
mod evidence;
mod forks;
mod install;
mod junit;
mod logs;
mod markdown;
mod merge;
mod policy;
mod report;
mod repository;
mod selection;
mod target_key;
mod write_baseline;

use std::env;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use retap_engine::explore::{self, History, Limits};
use retap_engine::platform::LaunchOptions;
use retap_engine::screen::sign_in::Credentials;
use retap_engine::support::Context;
use retap_engine::target::doctor::video_notice;
use retap_engine::target::{Launcher, Target};
use retap_store::secrets::Secrets;
use retap_store::{
    Coverage, Ending, Error, ErrorKind, EventKind, GateRecord, GateSettings, GatedScript,
    PinnedRun, Purpose, Result, Run, RunOptions,
};
use tracing::debug;

use self::evidence::ExportScope;
pub use self::install::{InstallRequest, Installed, install};
use self::logs::GateLogs;
pub use self::merge::{MergeRequest, merge};
pub use self::policy::{FailOn, Outcome};
pub use self::report::{Outputs, Report};
pub use self::selection::{Changes, SuiteGlobs};
use self::target_key::TargetKey;
pub use self::write_baseline::{BaselineRequest, WrittenBaseline, write_baseline};
use crate::run::suite::{self, PlacedScript, Schedule, ScriptResult, Shard};
use crate::script::{Bindings, Script};
use crate::support::outputs::{self, Format};

/// The app, and how it is explored.
#[derive(Clone, Default)]
pub struct AppUnderTest {
    /// A `TARGET`. `None` means the project's.
    pub target: Option<String>,
    /// The name that the baseline is filed under, in place of the one that retap would choose.
    pub target_key: Option<String>,
    pub launch: LaunchOptions,
    pub bindings: Bindings,
    /// The exploration's budget; 0 runs the suites alone.
    pub actions: usize,
    pub timeout: Duration,
    /// `None` means the baseline's, so that an unchanged app is explored as it was then.
    pub seed: Option<u64>,
    /// Leaves for last the controls that earlier explorations tried.
    pub prefers_untried: bool,
    /// How long faults are tried on the runs of the scripts. `None` tries none.
    pub chaos_seconds: Option<u64>,
}

#[derive(Clone, Default)]
pub struct GateRequest {
    pub subject: AppUnderTest,
    pub suites: SuiteGlobs,
    pub changes: Changes,
    pub schedule: Schedule,
    /// The part to run, if the gate is split. A shard exports every bundle that [`merge`] needs,
    /// even if it is the only one.
    pub shard: Option<Shard>,
    pub baseline: Option<PathBuf>,
    pub fail_on: Option<FailOn>,
    pub outputs: Outputs,
}

/// Runs the gate, or one shard of it, and judges the result.
pub async fn run(context: &Context, request: GateRequest) -> Result<Report> {
    let subject = &request.subject;
    let shard = request.shard.unwrap_or_default();
    request.outputs.check(context)?;
    outputs::check(context, request.changes.plan_out.as_deref(), Format::Json)?;
    let launcher = Arc::new(Launcher::new(context, subject.launch.clone()));
    let target = launcher.target(subject.target.as_deref()).await?;
    forks::check(subject, target.platform())?;
    let (terms, selected) = plan(context, &request, &target).await?;
    let scripts = shard.take(selected);
    debug!(%shard, selected = terms.selected.len(), in_shard = scripts.len(), "running a gate");
    let mut warnings: Vec<_> = scripts.iter().flat_map(Script::run_warnings).collect();

    // The suites go first, because exploring changes the app's data.
    let results = run_scripts(&launcher, scripts, &target, request.schedule).await?;
    let mut errors: Vec<_> = results.iter().map(|result| result.error.clone()).collect();
    let mut exploration = None;
    // The last shard explores, because it has the fewest scripts.
    if terms.explores && shard.index == shard.count {
        let coverage = terms.baseline.as_ref().map(|known| &known.coverage);
        let run_ids = results.iter().map(|result| result.verdict.run_id.clone());
        let history = history_of(context, subject, &Vec::from_iter(run_ids), coverage);
        let subject = AppUnderTest {
            seed: subject.seed.or(coverage.and_then(|coverage| coverage.seed)),
            ..subject.clone()
        };
        let (run, error) = explore_app(&launcher, &subject, &target, history).await?;
        exploration = Some(run);
        errors.push(error);
    }
    if let Some(error) = suite::error_if_all_stopped(errors.iter().map(Option::as_ref)) {
        return Err(error);
    }
    if let Some(notice) = first_video_notice(&results, exploration.as_ref()) {
        warnings.push(notice);
    }

    let known = terms.baseline.as_ref();
    let known = known.map_or(&[][..], |baseline| &baseline.findings);
    let chaos = forks::try_faults(context, subject, &results, known).await?;

    let pinned_scripts = results.iter().map(|result| pin_script(context, result));
    let record = GateRecord {
        shard: shard.index,
        terms,
        exploration: exploration.as_ref().map(pin),
        scripts: pinned_scripts.collect::<Result<_>>()?,
        chaos,
    };
    let gate = seal(context, &target, record)?;
    let mut logs = GateLogs::of_local(context, gate)?;
    // The direct results hold more than the logs do: a proposal draws on this machine's earlier
    // runs.
    for (from_logs, direct) in logs.results.iter_mut().zip(results) {
        *from_logs = ScriptResult {
            script: from_logs.script.clone(),
            ..direct
        };
    }
    let scope = match request.shard {
        Some(_) => ExportScope::All,
        None => ExportScope::Failures,
    };
    Report::publish(context, logs, &request.outputs, scope, warnings)
}

/// Returns the settings that all shards of the gate share, and the scripts of all shards.
async fn plan(
    context: &Context,
    request: &GateRequest,
    target: &Target,
) -> Result<(GateSettings, Vec<Script>)> {
    let project = context.project();
    let subject = &request.subject;
    let platform = target.platform();
    let key = TargetKey::of(project, subject, target);
    let selection = selection::select(
        context,
        &request.suites,
        &request.changes,
        &subject.bindings,
        platform,
    )
    .await?;
    let terms = GateSettings {
        shards: request.shard.unwrap_or_default().count,
        baseline: baseline::find(project, request.baseline.as_deref(), platform, &key)?,
        target_key: key.name,
        target_aliases: key.aliases,
        revision: repository::revision(project).await,
        explores: subject.actions > 0,
        selected: selection.names(project),
        left_out: selection.left_out,
        fail_on: request.fail_on.map(|policy| policy.to_string()),
    };
    Ok((terms, selection.scripts))
}

async fn run_scripts(
    launcher: &Arc<Launcher>,
    scripts: Vec<Script>,
    target: &Target,
    schedule: Schedule,
) -> Result<Vec<ScriptResult>> {
    suite::require_met(&scripts)?;
    let mut placed = Vec::new();
    for script in scripts {
        placed.push(PlacedScript::on(script, target)?);
    }
    suite::perform_all(launcher, placed, schedule).await
}

fn first_video_notice(results: &[ScriptResult], exploration: Option<&Run>) -> Option<String> {
    let of_scripts = results
        .iter()
        .find_map(|result| result.video_notice.clone());
    of_scripts.or_else(|| exploration.and_then(video_notice))
}

/// Returns what steers a gate's exploration. By default that is only what the repository and this gate hold, so that
/// every machine takes the same steps.
fn history_of(
    context: &Context,
    subject: &AppUnderTest,
    script_runs: &[String],
    baseline: Option<&Coverage>,
) -> History {
    let mut history = History::default();
    for run_id in script_runs {
        if let Ok(run) = context.catalogue.open(run_id) {
            history.add_recording(&run);
        }
    }
    if let Some(coverage) = baseline {
        history.add_baseline(coverage);
    }
    if subject.prefers_untried {
        history.put_tried_last(&context.catalogue, baseline);
    }
    history
}

/// Explores the app. Returns the run, and the error that cut it short if one did.
async fn explore_app(
    launcher: &Launcher,
    subject: &AppUnderTest,
    target: &Target,
    history: History,
) -> Result<(Run, Option<Error>)> {
    let context = launcher.context();
    let allowance = Limits {
        actions: subject.actions,
        timeout: subject.timeout,
        seed: subject.seed.unwrap_or(explore::DEFAULT_SEED),
        credentials: credentials(&subject.bindings),
        ..Limits::default()
    };
    let request = explore::Request {
        allowance,
        history,
        ..explore::Request::new(None)
    };
    // Unlike a script, an exploration of the web must stay on its origin.
    let options = LaunchOptions {
        confine: true,
        ..subject.launch.clone()
    };
    let confined = Launcher::new(context, options);
    let launcher = if target.url().is_some() {
        &confined
    } else {
        launcher
    };
    let outcome = explore::record(launcher, target.clone(), &request).await;
    suite::recover_run(context, outcome)
}

/// Returns the given credentials, falling back on Tapp's environment variables.
fn credentials(bindings: &Bindings) -> Option<Credentials> {
    let or_variable = |given: &Option<String>, name| given.clone().or_else(|| env::var(name).ok());
    Some(Credentials {
        email: or_variable(&bindings.email, "OCQA_TEST_EMAIL").unwrap_or_default(),
        password: or_variable(&bindings.password, "OCQA_TEST_PASSWORD")?,
    })
}

fn pin(run: &Run) -> PinnedRun {
    PinnedRun {
        run_id: run.id().to_owned(),
        head: run.manifest().head,
    }
}

fn pin_script(context: &Context, result: &ScriptResult) -> Result<GatedScript> {
    let failed_ids = result.failed_attempts.iter().map(|attempt| &attempt.run_id);
    let mut attempts = Vec::new();
    for run_id in failed_ids.chain([&result.verdict.run_id]) {
        let run = Run::open(&context.catalogue.sealed_path(run_id))?;
        attempts.push(pin(&run));
    }
    Ok(GatedScript {
        script: selection::name_of(context.project(), &result.script),
        kind: result.kind.name().to_owned(),
        total: result.total,
        attempts,
    })
}

/// Records and seals the gate's own log.
fn seal(context: &Context, target: &Target, record: GateRecord) -> Result<Run> {
    let mut secrets = Secrets::default();
    let recorder = context.catalogue.record(RunOptions {
        purpose: Purpose::Gate,
        platform: target.platform(),
        target: secrets.scrub_url(&target.to_string()),
        name: Some(format!("shard {}/{}", record.shard, record.terms.shards)),
        build: "no surface".into(),
        secrets,
        managed: None,
    })?;
    recorder.append(None, EventKind::Gate(Box::new(record)))?;
    recorder.seal(Ending::Completed, None)
}

/// Gives an error exit code 2, which in Tapp's `ci` stands for anything that kept the gate from
/// running.
pub fn could_not_run(error: Error) -> Error {
    match error.kind {
        ErrorKind::Interrupted => error,
        _ => Error {
            kind: ErrorKind::Input,
            ..error
        },
    }
}
