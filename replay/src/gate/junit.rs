//! Writes a gate's report as JUnit XML.

use std::path::Path;

use retap_store::Result;

use super::policy::Reason;
use super::{Outcome, Report};
use crate::report::junit::{self, Case, CaseProblem, RemarkKind, Suite};
use crate::run::suite::junit_suite;

/// The codes of the reasons that a script's own test case already shows.
const SCRIPT_REASONS: [&str; 2] = ["script_failed", "script_not_run"];

/// Writes a test case for each script, and one for each of the gate's other reasons.
pub(super) fn write(path: &Path, report: &Report) -> Result<()> {
    let mut suites = vec![
        junit_suite("flows", &report.flows),
        junit_suite("scenarios", &report.scenarios),
        junit_suite("contracts", &report.contracts),
        gate_suite(report),
    ];
    suites.retain(|suite| !suite.cases.is_empty());
    junit::write(path, &suites)
}

fn gate_suite(report: &Report) -> Suite {
    let mut cases = Vec::new();
    for reason in &report.gate.reason_details {
        if !SCRIPT_REASONS.contains(&reason.code) {
            cases.push(reason_case(report, reason));
        }
    }
    if cases.is_empty()
        && let Some(exploration) = report.exploration()
    {
        cases.push(Case {
            name: "exploration".into(),
            duration_ms: exploration.duration_ms,
            output: exploration.headline.clone(),
            ..Case::default()
        });
    }
    Suite {
        name: "gate".into(),
        cases,
    }
}

fn reason_case(report: &Report, reason: &Reason) -> Case {
    let kind = if reason.kind == Outcome::Fail {
        RemarkKind::Failure
    } else {
        RemarkKind::Error
    };
    let bundle = report
        .bundles
        .iter()
        .find(|bundle| Some(&bundle.run_id) == reason.run_id.as_ref());
    let remark = CaseProblem {
        kind,
        code: reason.code.into(),
        message: reason.message.clone(),
        detail: bundle.map_or(String::new(), |bundle| bundle.command.clone()),
    };
    Case {
        name: reason.message.clone(),
        remarks: vec![remark],
        ..Case::default()
    }
}
