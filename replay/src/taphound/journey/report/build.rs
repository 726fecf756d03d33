//! Derives a Journey's report from the log of its run.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use retap_engine::platform::android::logcat;
use retap_store::{
    DeviceOpened, Ending, Error, EventKind, FailureCode, Hash, JourneyOpened, JourneyRole, Result,
    Run, Signal, StepStatus,
};

use super::{
    Artifacts, Attachments, Environment, Layers, Outcome, Report, ReportedJourney, ReportedProject,
    steps,
};
use crate::taphound::journey::{JourneyFailure, Phase};

const LOGCAT_FILE: &str = "logcat.txt";
const SCREENSHOT_FILE: &str = "screenshot.png";

impl Report {
    /// Builds the report of `run` and the files that go beside it. Its folder will be in `reports`.
    pub(in crate::taphound::journey) fn of(
        run: &Run,
        project: &Path,
        reports: &Path,
    ) -> Result<(Self, Attachments)> {
        let log = LogFacts::of(run);
        let (Some(journey), Some(device)) = (log.journey, log.device) else {
            return Err(Error::internal("the run replayed no Journey"));
        };

        let mut attachments = vec![(LOGCAT_FILE.to_owned(), steps::logcat_text(run.events()))];
        let mut screenshot = None;
        if let Some(hash) = log.screenshot {
            attachments.push((SCREENSHOT_FILE.to_owned(), run.blob(hash)?));
            screenshot = Some(SCREENSHOT_FILE);
        }
        let mut steps = steps::step_reports(run, journey, device, &mut attachments)?;

        let run_failure = failed_step(run).or_else(|| abort_failure(run));
        let collection_failures = log.collection_failures();
        let layers = Layers::of(
            was_ready(run),
            run_failure.as_ref(),
            collection_failures.is_empty(),
        );
        let mut failures = run_failure.into_iter().chain(collection_failures);
        let primary_failure = failures.next();
        let status = status_of(primary_failure.as_ref());
        if status == Outcome::ManualRequired
            && let Some(last_step) = steps.last_mut()
        {
            last_step.status = Outcome::ManualRequired;
        }

        let duration_ms = run.manifest().duration_ms;
        let started_at = timestamp(run, 0);
        let run_id = format!("{}-{}", started_at.replace(':', "-"), uuid_of(run.id()));
        let report = Self {
            schema_version: 3,
            status,
            started_at,
            finished_at: timestamp(run, duration_ms),
            duration_ms,
            project: ReportedProject {
                root: project.to_owned(),
                package_name: journey.package_name.clone(),
                launch_activity: journey.launch_activity.clone(),
            },
            journey: ReportedJourney {
                name: journey.name.clone(),
                sha256: journey.sha256.clone().unwrap_or_default(),
            },
            environment: environment(run, device),
            layers,
            artifacts: Artifacts {
                directory: reports.join(&run_id),
                report: "report.json",
                summary: "summary.txt",
                screenshot,
                logcat: LOGCAT_FILE,
                step_logs: steps.iter().map(|step| step.logcat_path.clone()).collect(),
            },
            run_id,
            primary_failure,
            secondary_errors: failures.collect(),
            fallback_used: log.fallback_used,
            steps,
        };
        Ok((report, attachments))
    }
}

/// What the report needs from the log as a whole. Where an event repeats, the last one counts.
#[derive(Default)]
struct LogFacts<'a> {
    journey: Option<&'a JourneyOpened>,
    device: Option<&'a DeviceOpened>,
    screenshot: Option<Hash>,
    lost_logcat: bool,
    fallback_used: bool,
}

impl<'a> LogFacts<'a> {
    fn of(run: &'a Run) -> Self {
        let mut facts = Self::default();
        for event in run.events() {
            match &event.kind {
                EventKind::Journey(journey) => facts.journey = Some(journey),
                EventKind::Device(device) => facts.device = Some(device),
                EventKind::Picture {
                    screenshot: Some(hash),
                } => facts.screenshot = Some(*hash),
                EventKind::Signal(Signal::Dropped { what }) if what == logcat::STREAM_ENDED => {
                    facts.lost_logcat = true;
                }
                EventKind::Fallback(_) => facts.fallback_used = true,
                _ => {}
            }
        }
        facts
    }

    /// Returns a failure for each artifact that is missing or incomplete.
    fn collection_failures(&self) -> Vec<JourneyFailure> {
        let mut failures = Vec::new();
        if self.screenshot.is_none() {
            failures.push(JourneyFailure::collection_failed(
                "the device gave no final screenshot",
            ));
        }
        if self.lost_logcat {
            failures.push(JourneyFailure::collection_failed(
                "logcat ended before the run did",
            ));
        }
        failures
    }
}

fn status_of(primary_failure: Option<&JourneyFailure>) -> Outcome {
    match primary_failure {
        None => Outcome::Passed,
        Some(failure) if failure.code == FailureCode::ManualStepRequired => Outcome::ManualRequired,
        Some(failure) if failure.exit_code() == 1 => Outcome::Failed,
        Some(_) => Outcome::Error,
    }
}

/// Formats the time `offset_ms` after the start of the run, to the millisecond.
fn timestamp(run: &Run, offset_ms: u64) -> String {
    let start = run.provenance().created_at;
    let time = start.saturating_add(Duration::from_millis(offset_ms));
    format!("{:.3}", time.unwrap_or(start))
}

fn environment(run: &Run, device: &DeviceOpened) -> Environment {
    Environment {
        device_serial: device.serial.clone(),
        tools: BTreeMap::from([
            ("adb".to_owned(), device.adb_version.clone()),
            ("retap".to_owned(), run.provenance().tool.version.clone()),
        ]),
        ui_backend: device.ui_backend.clone(),
    }
}

/// Returns the failure of the first step that failed.
fn failed_step(run: &Run) -> Option<JourneyFailure> {
    run.timeline().steps.iter().find_map(|span| {
        let failure = steps::failure(span)?;
        Some(JourneyFailure::of(span.step, failure))
    })
}

/// Returns a failure if an error or an interrupt cut the run short.
fn abort_failure(run: &Run) -> Option<JourneyFailure> {
    let ended = run.ended()?;
    if !matches!(ended.outcome, Ending::Error | Ending::Interrupted) {
        return None;
    }
    let abort_code = run
        .events()
        .iter()
        .rev()
        .find_map(|event| match &event.kind {
            EventKind::Aborted { code } => Some(code.clone()),
            _ => None,
        });
    let code = match abort_code {
        Some(
            code @ (FailureCode::DeviceUnavailable
            | FailureCode::UiBackendUnavailable
            | FailureCode::ManualStepRequired),
        ) => code,
        _ => FailureCode::InternalError,
    };
    let timeline = run.timeline();
    let last_place = timeline
        .steps
        .last()
        .and_then(|span| span.step.journey.as_ref());
    let step_index = match last_place {
        Some(place) if !steps::is_opening(place) => Some(place.step),
        _ => None,
    };
    Some(JourneyFailure {
        code,
        message: ended.message.clone().unwrap_or("interrupted".into()),
        phase: Phase::Runtime,
        step_index,
    })
}

/// Returns whether the app reached the activity on which the first step begins.
fn was_ready(run: &Run) -> bool {
    run.timeline().steps.iter().any(|span| {
        let role = span.step.journey.as_ref().map(|place| place.role);
        let has_passed = span
            .result
            .is_some_and(|result| result.status == StepStatus::Passed);
        role == Some(JourneyRole::Readiness) && has_passed
    })
}

impl Layers {
    fn of(was_ready: bool, failure: Option<&JourneyFailure>, is_collected: bool) -> Self {
        let unless_failed = if was_ready {
            Outcome::Passed
        } else {
            Outcome::NotRun
        };
        let mut layers = Self {
            run: unless_failed,
            structural: unless_failed,
            activity_checkpoint: unless_failed,
            explicit_expect: unless_failed,
            collection: if is_collected {
                Outcome::Passed
            } else {
                Outcome::Failed
            },
        };
        if let Some(failure) = failure {
            let code = failure.code.as_str();
            if code.starts_with("APP_") {
                layers.run = Outcome::Failed;
            } else if code.starts_with("ACTIVITY_") {
                layers.activity_checkpoint = Outcome::Failed;
            } else if code.starts_with("EXPECT_") {
                layers.explicit_expect = Outcome::Failed;
            } else {
                layers.structural = Outcome::Failed;
            }
        }
        layers
    }
}

/// Derives a UUID from the run's id, so that the same log always gives the same report.
fn uuid_of(run_id: &str) -> String {
    let hex = Hash::of(run_id.as_bytes()).to_string();
    format!(
        "{}-{}-4{}-8{}-{}",
        &hex[..8],
        &hex[8..12],
        &hex[12..15],
        &hex[15..18],
        &hex[18..30]
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(code: FailureCode) -> JourneyFailure {
        JourneyFailure {
            code,
            message: String::new(),
            phase: Phase::Replay,
            step_index: None,
        }
    }

    #[test]
    fn a_failure_fails_only_the_layer_of_its_code() {
        let layers = Layers::of(true, Some(&failure(FailureCode::ExpectElementFailed)), true);
        assert_eq!(layers.explicit_expect, Outcome::Failed);
        assert_eq!(layers.structural, Outcome::Passed);
    }

    #[test]
    fn the_other_layers_are_not_run_if_the_app_never_became_ready() {
        let layers = Layers::of(false, Some(&failure(FailureCode::AppLaunchFailed)), true);
        assert_eq!(layers.run, Outcome::Failed);
        assert_eq!(layers.structural, Outcome::NotRun);
    }

    #[test]
    fn a_lost_device_is_an_error_and_not_a_failure_of_the_app() {
        let status = |code| status_of(Some(&failure(code)));
        assert_eq!(status(FailureCode::DeviceUnavailable), Outcome::Error);
        assert_eq!(status(FailureCode::LocatorNotFound), Outcome::Failed);
    }
}
