//! Findings, derived from a log and nothing else.

use retap_store::{Authority, Finding, Hash, Result, Run, Severity, Signal, StepStatus};

use crate::outline::mask;

/// Raised whenever a change to the checks could alter the findings of an existing log.
pub const RULES_VERSION: u32 = 1;

/// One finding for each cause, most severe first.
pub fn findings(run: &Run) -> Result<Vec<Finding>> {
    let timeline = run.timeline();
    let mut findings: Vec<Finding> = Vec::new();
    for span in &timeline.steps {
        let screen = timeline.screen_after(span);
        let signals = span.signals().filter_map(|(_, signal)| match signal {
            Signal::Exception { message, stack, .. } => Some(("js_exception", Severity::High, message.clone(), stack)),
            Signal::Crash { message, detail } => Some(("crash", Severity::Critical, message.clone(), detail)),
            _ => None,
        });
        let failed =
            span.result.filter(|result| result.status == StepStatus::Failed && span.step.action.is_assertion());
        let failure = failed.and_then(|result| result.failure.as_ref());
        let assertion =
            failure.map(|it| ("flow_assertion_failed", Severity::High, span.step.action.to_string(), &it.message));
        for (kind, severity, title, detail) in signals.chain(assertion) {
            let id = Hash::of(format!("{kind}|{}", mask(&title)).as_bytes()).short();
            match findings.iter_mut().find(|finding| finding.id == id) {
                Some(known) => known.occurrences += 1,
                None => findings.push(Finding {
                    id,
                    kind: kind.into(),
                    severity,
                    authority: Authority::Deterministic,
                    title,
                    screen: screen.map(|screen| screen.name.clone()),
                    target: None,
                    url: screen.map(|screen| screen.location.clone()),
                    detail: detail.clone(),
                    step: Some(span.index),
                    screen_index: screen.map(|screen| screen.index),
                    bounds: None,
                    occurrences: 1,
                }),
            }
        }
    }
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    Ok(findings)
}
