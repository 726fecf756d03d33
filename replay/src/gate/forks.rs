//! `ci --chaos`: tries faults on the runs of the scripts that passed.

use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Finding, ForkFinding, GatedForks, Platform, Result, Run};

use super::{AppUnderTest, pin};
use crate::run::chaos::{self, Outcome};
use crate::run::suite::ScriptResult;

/// Refuses `--chaos` for an app whose runs cannot be replayed offline. Call it before the work starts.
pub(super) fn check(subject: &AppUnderTest, platform: Platform) -> Result<()> {
    if subject.chaos_seconds.is_none() || platform == Platform::Web {
        return Ok(());
    }
    let message = format!("faults can be tried only on a web app, and this one is for {platform}");
    Err(Error::input(FailureCode::OfflineUnsupported, message).hint("leave out --chaos"))
}

/// Returns `None` if the gate was not asked to try faults. `known` are the baseline's findings.
pub(super) async fn try_faults(
    context: &Context,
    subject: &AppUnderTest,
    results: &[ScriptResult],
    known: &[Finding],
) -> Result<Option<GatedForks>> {
    let Some(seconds) = subject.chaos_seconds else {
        return Ok(None);
    };
    let verdicts = results.iter().map(|result| &result.verdict);
    let passed = verdicts.filter(|verdict| verdict.passed());
    let request = chaos::Request {
        runs: passed.map(|verdict| verdict.run_id.clone()).collect(),
        timeout_seconds: Some(seconds),
        known_ids: known.iter().map(|finding| finding.id.clone()).collect(),
        ..chaos::Request::default()
    };
    let mut forks = GatedForks::default();
    if request.runs.is_empty() {
        return Ok(Some(forks));
    }
    let result = chaos::chaos(context, request).await?;
    forks.not_tried = result.counts.not_tried;
    for row in &result.requests {
        let cells = row.faults.iter();
        let tried = cells.filter(|cell| cell.outcome != Outcome::NotTried);
        forks
            .tried
            .extend(tried.map(|cell| chaos::describe_fault(&row.request, cell.fault)));
    }
    for found in result.findings {
        forks.findings.push(ForkFinding {
            run: pin(&Run::open(&found.bundle)?),
            finding: found.finding,
        });
    }
    Ok(Some(forks))
}

/// Whether the fault was tried again that showed a finding of the baseline.
pub(super) fn has_rechecked(forks: &GatedForks, finding: &Finding) -> bool {
    let trigger = finding.trigger.as_ref();
    let fault = trigger.and_then(|trigger| trigger.action.as_ref());
    fault.is_some_and(|fault| forks.tried.contains(fault))
}
