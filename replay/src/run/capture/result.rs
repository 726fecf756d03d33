//! What a capture comes to: its runs, their findings merged, its flaky tests, and the files that stay.

use std::fs;
use std::path::{self, Path, PathBuf};

use retap_engine::explore::baseline::{self, Regression};
use retap_engine::support::Context;
use retap_store::{
    CapturedTest, Error, EventKind, Finding, IoContext, Provenance, Result, Run, TestOutcome,
};
use schemars::JsonSchema;
use serde::Serialize;
use walkdir::WalkDir;

use super::collector::{self, Attempt, Collector};
use super::{Flake, Request, flake};
use crate::report::suite::{self, SuiteEntry};
use crate::run::verify::unrepeatable;

/// The finding that a failed assertion is. The test's own outcome says that already.
const FAILED_ASSERTION: &str = "flow_assertion_failed";

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Capture {
    /// The command's own.
    pub exit_code: u8,
    /// The runs that were kept, one for each attempt at a test.
    pub runs: Vec<CapturedRun>,
    /// How many passing runs `--keep failed` removed.
    pub discarded: usize,
    /// Those of all runs, kept or not, the most severe first.
    pub findings: Vec<SuiteFinding>,
    /// Present with a baseline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regression: Option<Regression>,
    pub flaky: Vec<Flake>,
    pub not_recorded: Vec<UnrecordedTest>,
    /// What else went wrong in retap. None of it reached the tests.
    pub problems: Vec<String>,
    /// The suite's page. It is null if there is nothing to show.
    pub report: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CapturedRun {
    pub run_id: String,
    /// The same for all attempts at a test.
    pub name: String,
    pub status: RunStatus,
    #[serde(flatten)]
    pub test: CapturedTest,
    pub bundle: Option<PathBuf>,
    pub report: Option<PathBuf>,
    /// What the test did that a replay cannot do.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unrepeatable: Vec<String>,
    pub provenance: Provenance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    /// Also a test that skipped itself.
    Passed,
    /// Also a test that was interrupted.
    Failed,
    /// The run belongs to no test that retap knows, and the command failed.
    Unknown,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SuiteFinding {
    /// As the first run that showed it has it, with the occurrences of all.
    #[serde(flatten)]
    pub finding: Finding,
    /// The names of the tests that showed it.
    pub tests: Vec<String>,
    /// The first run that showed it and was kept.
    pub run_id: Option<String>,
    /// Whether the baseline lacks it. Present with a baseline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_new: Option<bool>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct UnrecordedTest {
    pub name: String,
    pub reason: String,
}

impl Capture {
    /// The result of a command that ran without retap, because retap could not get ready.
    pub(super) fn unrecorded(exit_code: u8, error: &Error) -> Self {
        Self {
            exit_code,
            problems: vec![format!("nothing was recorded: {}", error.message)],
            ..Self::default()
        }
    }

    fn note(&mut self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.problems.push(error.message);
        }
    }

    fn compare_with(&mut self, known: &[Finding], collected: &collector::Collected) {
        let merged = self.findings.iter();
        let current: Vec<Finding> = merged.map(|merged| merged.finding.clone()).collect();
        let regression = baseline::compare(known, &current, &collected.rechecked);
        for merged in &mut self.findings {
            let mut new = regression.new.iter();
            merged.is_new = Some(new.any(|finding| finding.id == merged.finding.id));
        }
        self.regression = Some(regression);
    }

    /// Copies each run's bundle into the folder, and names the copies in place of the project's own.
    fn copy_bundles(&mut self, folder: &Path) -> Result<()> {
        let folder = path::absolute(folder).while_trying("find", folder)?;
        fs::create_dir_all(&folder).while_trying("create the folder", &folder)?;
        for run in &mut self.runs {
            let Some(bundle) = &run.bundle else { continue };
            let copy = folder.join(format!("{}.retap", run.run_id));
            fs::copy(bundle, &copy).while_trying("write", &copy)?;
            run.bundle = Some(copy);
        }
        Ok(())
    }

    fn write_page(
        &mut self,
        context: &Context,
        folder: &Path,
        entries: &[SuiteEntry],
    ) -> Result<()> {
        for run in &mut self.runs {
            let mut entries = entries.iter();
            let entry = entries.find(|entry| entry.run_id() == run.run_id);
            run.report = entry.map(|entry| entry.page(folder));
        }
        self.report = Some(suite::write_page(context, folder, entries, Some(&*self))?);
        Ok(())
    }
}

impl CapturedRun {
    pub(super) fn of(run: &Run) -> Self {
        let mut events = run.events().iter().rev();
        let test = events.find_map(|event| match &event.kind {
            EventKind::Test(test) => Some(CapturedTest::clone(test)),
            _ => None,
        });
        let test = test.unwrap_or_default();
        let status = match test.outcome {
            TestOutcome::Passed | TestOutcome::Skipped => RunStatus::Passed,
            TestOutcome::Unknown => RunStatus::Unknown,
            _ => RunStatus::Failed,
        };
        Self {
            run_id: run.id().to_owned(),
            name: test.name(),
            status,
            test,
            bundle: run.path().map(PathBuf::from),
            report: None,
            unrepeatable: unrepeatable(run),
            provenance: run.provenance().clone(),
        }
    }
}

pub(super) async fn conclude(
    context: &Context,
    request: &Request,
    collector: &Collector,
    exit_code: u8,
) -> Capture {
    let mut collected = collector.finish().await;
    if exit_code != 0 {
        collector.keep_unjudged(&mut collected);
    }
    let mut capture = Capture {
        exit_code,
        findings: merge_findings(&collected.attempts),
        not_recorded: collected.unrecorded.clone(),
        problems: collected.problems.clone(),
        ..Capture::default()
    };
    if let Some(baseline) = &collector.baseline {
        capture.compare_with(baseline, &collected);
    }
    let runs: Vec<&CapturedRun> = collected
        .attempts
        .iter()
        .map(|attempt| &attempt.run)
        .collect();
    capture.flaky = flake::explain_all(context, &runs, &mut capture.problems).await;

    let mut discarded = Vec::new();
    let mut entries = Vec::new();
    for attempt in collected.attempts.drain(..) {
        entries.extend(attempt.report);
        if attempt.is_kept {
            capture.runs.push(attempt.run);
        } else {
            discarded.push(attempt.run.run_id);
        }
    }
    capture.discarded = discarded.len();
    capture.note(collector::remove_runs(context, &discarded));
    if let Some(folder) = &request.evidence_dir {
        let copied = capture.copy_bundles(folder);
        capture.note(copied);
    }
    // The folder for evidence always gets a page, or else it would show that of an earlier capture.
    if !capture.runs.is_empty() || !capture.findings.is_empty() || request.evidence_dir.is_some() {
        let written = report_folder(context, request, &mut capture).and_then(|folder| {
            move_files(collector.reports_folder(), &folder)?;
            capture.write_page(context, &folder, &entries)
        });
        capture.note(written);
    }
    capture
}

fn merge_findings(attempts: &[Attempt]) -> Vec<SuiteFinding> {
    let mut merged: Vec<SuiteFinding> = Vec::new();
    for attempt in attempts {
        let run_id = attempt.is_kept.then(|| attempt.run.run_id.clone());
        for finding in &attempt.findings {
            if finding.kind == FAILED_ASSERTION {
                continue;
            }
            let name = &attempt.run.name;
            let Some(known) = merged
                .iter_mut()
                .find(|known| known.finding.id == finding.id)
            else {
                merged.push(SuiteFinding {
                    finding: finding.clone(),
                    tests: vec![name.clone()],
                    run_id: run_id.clone(),
                    is_new: None,
                });
                continue;
            };
            known.finding.occurrences += finding.occurrences;
            known.run_id = known.run_id.take().or(run_id.clone());
            if !known.tests.contains(name) {
                known.tests.push(name.clone());
            }
        }
    }
    merged.sort_by_key(|merged| std::cmp::Reverse(merged.finding.severity));
    merged
}

/// Without a folder for evidence, the page goes with the last run and is removed with it.
fn report_folder(context: &Context, request: &Request, capture: &mut Capture) -> Result<PathBuf> {
    if let Some(folder) = &request.evidence_dir {
        let Some(page) = suite::foreign_page(folder) else {
            return path::absolute(folder).while_trying("find", folder);
        };
        capture.problems.push(format!(
            "{} is no page of retap, so it stays and the suite's page is elsewhere; give --evidence-dir a folder of its own",
            page.display()
        ));
    }
    let owner = capture.runs.last().map_or("capture", |run| &run.run_id);
    Ok(context.catalogue.output_folder(owner)?.join("suite"))
}

/// Moves all that is inside one folder into another, which may be on another disk.
fn move_files(source: &Path, destination: &Path) -> Result<()> {
    for entry in WalkDir::new(source).into_iter().flatten() {
        let relative = entry.path().strip_prefix(source).unwrap_or(entry.path());
        let path = destination.join(relative);
        if entry.file_type().is_dir() {
            fs::create_dir_all(&path).while_trying("create the folder", &path)?;
        } else if fs::rename(entry.path(), &path).is_err() {
            fs::copy(entry.path(), &path).while_trying("write", &path)?;
        }
    }
    Ok(())
}
