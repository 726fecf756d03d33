//! `ci`: the release gate.
//!
//! A gate runs the suites and an exploration, then seals a small log of its own that pins those runs and holds
//! its terms and its baseline. The verdict is derived from these logs alone, on one machine or after a merge.

mod baseline;
mod case;
mod install;
mod markdown;
mod merge;
mod policy;
mod report;
mod repository;
mod selection;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use retap_engine::explore::{self, Allowance};
use retap_engine::platform::LaunchOptions;
use retap_engine::screen::sign_in::Credentials;
use retap_engine::support::Context;
use retap_engine::target::{Launcher, Target};
use retap_store::secrets::Secrets;
use retap_store::{
    Ending, Error, ErrorKind, EventKind, GateRecord, GateTerms, GatedScript, Opening, PinnedRun,
    Purpose, Result, Run,
};

use self::baseline::TargetKey;
pub use self::baseline::{BaselineRequest, WrittenBaseline, write_baseline};
use self::case::Case;
pub use self::install::{InstallRequest, Installed, install};
pub use self::merge::{MergeRequest, merge};
pub use self::policy::{FailOn, Outcome};
pub use self::report::{Outputs, Report};
pub use self::selection::{Changes, SuiteGlobs};
use crate::run::suite::{self, Pace, Placed, ScriptResult, Shard};
use crate::script::Bindings;
use crate::support::outputs::Format;

/// The app, and how it is explored.
#[derive(Clone, Default)]
pub struct Subject {
    /// A `TARGET`; absent, the project's.
    pub target: Option<String>,
    /// What its baseline is filed under, if not what retap would choose.
    pub target_key: Option<String>,
    pub launch: LaunchOptions,
    pub bindings: Bindings,
    /// The exploration's budget; 0 runs the suites alone.
    pub actions: usize,
    pub timeout: Duration,
}

#[derive(Clone, Default)]
pub struct GateRequest {
    pub subject: Subject,
    pub suites: SuiteGlobs,
    pub changes: Changes,
    pub pace: Pace,
    pub shard: Shard,
    pub baseline: Option<PathBuf>,
    pub fail_on: Option<FailOn>,
    pub outputs: Outputs,
}

pub async fn run(context: &Context, request: GateRequest) -> Result<Report> {
    judge(context, request, false).await
}

/// As [`run`], and exports all that [`merge`] needs even if the gate has only one shard.
pub async fn run_shard(context: &Context, request: GateRequest) -> Result<Report> {
    judge(context, request, true).await
}

async fn judge(context: &Context, request: GateRequest, is_shard: bool) -> Result<Report> {
    let GateRequest {
        subject,
        suites,
        changes,
        pace,
        shard,
        baseline,
        fail_on,
        outputs,
    } = request;
    outputs.check(context)?;
    crate::support::outputs::check(context, changes.plan_out.as_deref(), Format::Json)?;
    let launcher = Arc::new(Launcher::new(context, subject.launch.clone()));
    let target = launcher.target(subject.target.as_deref()).await?;
    let key = TargetKey::of(context.project(), &subject, &target);
    let selection = selection::select(
        context,
        &suites,
        &changes,
        &subject.bindings,
        target.platform(),
    )
    .await?;
    let terms = GateTerms {
        shards: shard.count,
        baseline: baseline::find(
            context.project(),
            baseline.as_deref(),
            target.platform(),
            &key,
        )?,
        target_key: key.name,
        target_aliases: key.aliases,
        revision: repository::revision(context.project()).await,
        explores: subject.actions > 0,
        selected: selection
            .scripts
            .iter()
            .map(|script| selection::name_of(context.project(), &script.path))
            .collect(),
        left_out: selection.left_out,
        fail_on: fail_on.map(|policy| policy.to_string()),
    };
    let scripts = shard.take(selection.scripts);
    suite::require_met(&scripts)?;
    let mut warnings: Vec<_> = scripts
        .iter()
        .flat_map(|script| script.run_warnings())
        .collect();
    let placed = scripts
        .into_iter()
        .map(|script| Placed::on(script, &target))
        .collect::<Result<_>>()?;

    // The suites go first, since exploring changes the app's data. The last shard has the fewest scripts.
    let results = suite::perform_all(&launcher, placed, pace).await?;
    let explores_here = terms.explores && shard.index == shard.count;
    let (exploration, error) = match explores_here {
        true => explore_app(&launcher, &subject, &target)
            .await
            .map(|(run, error)| (Some(run), error))?,
        false => (None, None),
    };
    let errors = results
        .iter()
        .map(|result| result.error.clone())
        .chain(explores_here.then_some(error));
    if let Some(error) = errors
        .collect::<Option<Vec<_>>>()
        .and_then(|errors| errors.into_iter().next())
    {
        return Err(error);
    }

    let unfilmed = results
        .iter()
        .find_map(|result| result.video_notice.clone());
    warnings.extend(
        unfilmed.or_else(|| retap_engine::target::doctor::video_notice(exploration.as_ref()?)),
    );
    let record = GateRecord {
        shard: shard.index,
        terms,
        exploration: exploration.as_ref().map(pin),
        scripts: results
            .iter()
            .map(|result| gated(context, result))
            .collect::<Result<_>>()?,
    };
    let gate = seal(context, &target, record)?;
    let mut case = Case::of_one(context, gate, is_shard)?;
    // A proposal draws on this machine's earlier runs, so the logs cannot give it.
    for (derived, lived) in case.results.iter_mut().zip(results) {
        *derived = ScriptResult {
            script: derived.script.clone(),
            ..lived
        };
    }
    Report::publish(context, case, &outputs, warnings)
}

/// An exploration that an error cut short comes back with that error.
async fn explore_app(
    launcher: &Launcher,
    subject: &Subject,
    target: &Target,
) -> Result<(Run, Option<Error>)> {
    let Bindings {
        email, password, ..
    } = subject.bindings.clone();
    let or_tapps = |given: Option<String>, name: &str| given.or_else(|| std::env::var(name).ok());
    let email = or_tapps(email, "OCQA_TEST_EMAIL").unwrap_or_default();
    let credentials =
        or_tapps(password, "OCQA_TEST_PASSWORD").map(|password| Credentials { email, password });
    let allowance = Allowance {
        actions: subject.actions,
        timeout: subject.timeout,
        credentials,
        ..Allowance::default()
    };
    let (context, request) = (
        launcher.context(),
        explore::Request {
            allowance,
            ..explore::Request::new(None)
        },
    );
    // Unlike a script, an exploration of the web must stay on its origin.
    let confined = Launcher::new(
        context,
        LaunchOptions {
            confine: true,
            ..subject.launch.clone()
        },
    );
    match explore::record(
        if target.url().is_some() {
            &confined
        } else {
            launcher
        },
        target.clone(),
        &request,
    )
    .await
    {
        Ok(run) => Ok((run, None)),
        Err(error) => match &error.run_id {
            Some(id) if error.kind != ErrorKind::Interrupted => {
                Ok((context.catalogue.open(id)?, Some(error)))
            }
            _ => Err(error),
        },
    }
}

fn pin(run: &Run) -> PinnedRun {
    PinnedRun {
        run_id: run.id().to_owned(),
        head: run.manifest().head,
    }
}

fn gated(context: &Context, result: &ScriptResult) -> Result<GatedScript> {
    let attempts = result
        .failed_attempts
        .iter()
        .map(|attempt| &attempt.run_id)
        .chain([&result.verdict.run_id]);
    Ok(GatedScript {
        script: selection::name_of(context.project(), &result.script),
        kind: result.kind.name().to_owned(),
        total: result.total,
        attempts: attempts
            .map(|id| Ok(pin(&Run::open(&context.catalogue.sealed_path(id))?)))
            .collect::<Result<_>>()?,
    })
}

fn seal(context: &Context, target: &Target, record: GateRecord) -> Result<Run> {
    let mut secrets = Secrets::default();
    let recorder = context.catalogue.record(Opening {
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

/// `ci` keeps Tapp's exit codes, in which 2 stands for whatever kept the gate from running.
pub fn could_not_run(error: Error) -> Error {
    match error.kind {
        ErrorKind::Interrupted => error,
        _ => Error {
            kind: ErrorKind::Input,
            ..error
        },
    }
}
