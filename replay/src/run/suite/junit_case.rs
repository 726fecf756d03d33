//! Converts the results of scripts to JUnit test cases.

use retap_store::Failure;

use super::{FailedAttempt, ScriptResult};
use crate::inspect::verdict::Verdict;
use crate::report::junit::{Case, CaseProblem, RemarkKind, Suite};

pub(crate) fn junit_suite(name: &str, results: &[ScriptResult]) -> Suite {
    Suite {
        name: name.to_owned(),
        cases: results.iter().map(test_case).collect(),
    }
}

fn test_case(result: &ScriptResult) -> Case {
    let mut remarks = Vec::new();
    if result.flaky {
        for attempt in &result.failed_attempts {
            remarks.push(flaky_remark(result, attempt));
        }
    }
    if let Some(primary) = &result.verdict.primary_failure {
        remarks.push(failure_remark(result, &primary.failure));
    }
    Case {
        name: result.name.clone(),
        file: Some(result.script.display().to_string()),
        duration_ms: result.verdict.duration_ms,
        remarks,
        output: steps_and_findings(&result.verdict),
    }
}

fn flaky_remark(result: &ScriptResult, attempt: &FailedAttempt) -> CaseProblem {
    let failure = &attempt.primary_failure.failure;
    let divergence = result.divergence_sentence().unwrap_or_default();
    CaseProblem {
        kind: RemarkKind::Flaky,
        code: failure.code.to_string(),
        message: failure.message.clone(),
        detail: format!(
            "{divergence}\nretap diff {} {}",
            result.verdict.run_id, attempt.run_id
        ),
    }
}

fn failure_remark(result: &ScriptResult, failure: &Failure) -> CaseProblem {
    let mut lines = Vec::new();
    if let Some(sentence) = result.failure_sentence() {
        lines.push(sentence);
    }
    if let Some(step) = result.verdict.failed_step()
        && let Some(source) = &step.source
    {
        lines.push(format!("at {source}"));
    }
    if let Some(expected) = &failure.expected {
        lines.push(format!("expected: {expected}"));
    }
    if let Some(actual) = &failure.actual {
        lines.push(format!("actual: {actual}"));
    }
    if let Some(proposal) = &result.proposal {
        lines.push(format!("proposal: {proposal}"));
    }
    let kind = if result.verdict.was_cut_short() {
        RemarkKind::Error
    } else {
        RemarkKind::Failure
    };
    CaseProblem {
        kind,
        code: failure.code.to_string(),
        message: failure.message.clone(),
        detail: lines.join("\n"),
    }
}

fn steps_and_findings(verdict: &Verdict) -> String {
    let mut lines = vec![format!("run {}", verdict.run_id)];
    for step in &verdict.steps {
        lines.push(format!(
            "{} {:?}: {}",
            step.number, step.status, step.description
        ));
    }
    for finding in &verdict.findings {
        let note = if finding.expected { " (expected)" } else { "" };
        lines.push(format!(
            "{} {}: {}{note}",
            finding.severity, finding.kind, finding.title
        ));
        lines.extend(
            finding
                .source
                .iter()
                .map(|source| format!("    at {source}")),
        );
    }
    lines.join("\n")
}
