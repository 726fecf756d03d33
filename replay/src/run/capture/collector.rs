//! Seals each recording and writes its report while the tests go on, and keeps what the result needs of it.

use std::collections::HashSet;
use std::mem;
use std::path::Path;
use std::sync::{Arc, Mutex};

use retap_engine::checks::recheck;
use retap_engine::support::Context;
use retap_store::{CapturedTest, Finding, Result, Run, Scratch, TestOutcome, lock};
use tokio_util::task::TaskTracker;

use super::recording::Recording;
use super::{CapturedRun, Keep, Request, RunStatus, UnrecordedTest, command};
use crate::report::suite::SuiteEntry;

pub(super) struct Collector {
    context: Context,
    keep: Keep,
    pub baseline: Option<Vec<Finding>>,
    pub command_name: String,
    /// Holds the runs' reports until it is known where the suite's page goes.
    reports: Scratch,
    sealing: TaskTracker,
    collected: Mutex<Collected>,
}

#[derive(Default)]
pub(super) struct Collected {
    pub attempts: Vec<Attempt>,
    pub unrecorded: Vec<UnrecordedTest>,
    pub problems: Vec<String>,
    /// The ids of the baseline's findings whose triggers some test repeated.
    pub rechecked: HashSet<String>,
}

/// A sealed attempt at a test.
pub(super) struct Attempt {
    pub run: CapturedRun,
    pub findings: Vec<Finding>,
    pub is_kept: bool,
    pub report: Option<SuiteEntry>,
}

impl Collector {
    pub fn new(
        context: &Context,
        request: &Request,
        baseline: Option<Vec<Finding>>,
    ) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            keep: request.keep,
            baseline,
            command_name: command::name_of(&request.command),
            reports: context.catalogue.scratch()?,
            sealing: TaskTracker::new(),
            collected: Mutex::default(),
        })
    }

    pub fn reports_folder(&self) -> &Path {
        self.reports.path()
    }

    pub fn add_problem(&self, problem: String) {
        lock(&self.collected).problems.push(problem);
    }

    pub fn add_unrecorded(&self, name: String, reason: String) {
        let test = UnrecordedTest { name, reason };
        lock(&self.collected).unrecorded.push(test);
    }

    pub fn seal(self: &Arc<Self>, recording: Recording, test: CapturedTest) {
        let collector = Arc::clone(self);
        self.sealing.spawn_blocking(move || {
            if let Err(error) = collector.seal_now(recording, &test) {
                collector.add_unrecorded(test.name(), error.message);
            }
        });
    }

    fn seal_now(&self, recording: Recording, test: &CapturedTest) -> Result<()> {
        let has_steps = recording.has_steps();
        let run = recording.seal(test.outcome)?;
        if !has_steps {
            let id = run.id().to_owned();
            drop(run);
            return remove_runs(&self.context, &[id]);
        }
        let is_kept = self.keep == Keep::All || test.outcome != TestOutcome::Passed;
        let baseline = self.baseline.as_deref().unwrap_or_default();
        let rechecked = recheck::rechecked(&run, baseline)?;
        let (_, findings) = run.recorded_findings().unwrap_or_default();
        let attempt = Attempt {
            run: CapturedRun::of(&run),
            findings: findings.to_vec(),
            is_kept,
            report: is_kept.then(|| self.write_report(&run)).flatten(),
        };
        let mut collected = lock(&self.collected);
        collected.rechecked.extend(rechecked);
        collected.attempts.push(attempt);
        Ok(())
    }

    fn write_report(&self, run: &Run) -> Option<SuiteEntry> {
        SuiteEntry::write(&self.context, run, self.reports.path())
            .inspect_err(|error| {
                self.add_problem(format!("run {} has no report: {}", run.id(), error.message));
            })
            .ok()
    }

    /// Keeps each run that belongs to no test and did not fail by itself, since it may be why the command failed.
    pub fn keep_unjudged(&self, collected: &mut Collected) {
        for attempt in &mut collected.attempts {
            if attempt.run.test.file.is_some() || attempt.run.test.outcome != TestOutcome::Passed {
                continue;
            }
            attempt.run.status = RunStatus::Unknown;
            attempt.run.test.outcome = TestOutcome::Unknown;
            if attempt.is_kept {
                continue;
            }
            attempt.is_kept = true;
            let path = self.context.catalogue.sealed_path(&attempt.run.run_id);
            match Run::open(&path) {
                Ok(run) => attempt.report = self.write_report(&run),
                Err(error) => collected.problems.push(error.message),
            }
        }
        let problems = &mut lock(&self.collected).problems;
        collected.problems.append(problems);
    }

    /// Waits until every run is sealed. The attempts are in the order they began.
    pub async fn finish(&self) -> Collected {
        self.sealing.close();
        self.sealing.wait().await;
        let mut collected = mem::take(&mut *lock(&self.collected));
        let attempts = &mut collected.attempts;
        attempts.sort_by(|one, other| one.run.run_id.cmp(&other.run.run_id));
        collected
    }
}

pub(super) fn remove_runs(context: &Context, ids: &[String]) -> Result<()> {
    for entry in context.catalogue.list() {
        if ids.contains(&entry.id) {
            entry.remove()?;
        }
    }
    Ok(())
}
