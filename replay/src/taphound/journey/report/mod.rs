//! TapHound's `report.json`, version 3, and `summary.txt`, projected from a run's log.

mod steps;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use retap_engine::platform::android::logcat;
use retap_store::{
    Ending, Error, EventKind, FailureCode, Hash, JourneyRole, Result, Run, Signal, StepStatus,
    UiBackend,
};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::steps::StepReport;
use super::{JourneyFailure, Phase};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Passed,
    Failed,
    NotRun,
    /// A manual bridge was reached with nobody at the terminal.
    ManualRequired,
    /// Only of a whole run: something other than the app stopped it.
    Error,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::NotRun => "notRun",
            Self::ManualRequired => "manualRequired",
            Self::Error => "error",
        }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub schema_version: u32,
    /// TapHound's form of an id, which names the report's folder.
    pub run_id: String,
    pub status: Outcome,
    pub started_at: String,
    pub finished_at: String,
    pub duration_ms: u64,
    pub project: ReportedProject,
    pub journey: ReportedJourney,
    pub environment: Environment,
    pub layers: Layers,
    /// Only those that were begun.
    pub steps: Vec<StepReport>,
    pub artifacts: Artifacts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub primary_failure: Option<JourneyFailure>,
    pub secondary_errors: Vec<JourneyFailure>,
    pub fallback_used: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReportedProject {
    pub root: PathBuf,
    pub package_name: String,
    pub launch_activity: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportedJourney {
    pub name: String,
    pub sha256: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    pub device_serial: String,
    pub tools: BTreeMap<String, String>,
    pub ui_backend: UiBackend,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Layers {
    pub run: Outcome,
    pub structural: Outcome,
    pub activity_checkpoint: Outcome,
    pub explicit_expect: Outcome,
    pub collection: Outcome,
}

/// Paths are relative to `directory`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Artifacts {
    pub directory: PathBuf,
    pub report: &'static str,
    pub summary: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screenshot: Option<&'static str>,
    pub logcat: &'static str,
    pub step_logs: Vec<String>,
}

/// The files beside the report, by their paths in its folder.
pub type Attachments = Vec<(String, Vec<u8>)>;

impl Report {
    /// The report's folder will be in `reports`.
    pub fn of(run: &Run, project: &Path, reports: &Path) -> Result<(Self, Attachments)> {
        let bodies = || run.events().iter().map(|event| &event.kind);
        let journey = bodies().rev().find_map(|body| {
            if let EventKind::Journey(it) = body {
                Some(it)
            } else {
                None
            }
        });
        let device = bodies().rev().find_map(|body| {
            if let EventKind::Device(it) = body {
                Some(it)
            } else {
                None
            }
        });
        let (journey, device) = journey
            .zip(device)
            .ok_or_else(|| Error::internal("the run replayed no Journey"))?;
        let picture = bodies().rev().find_map(|body| {
            if let EventKind::Picture { screenshot } = body {
                *screenshot
            } else {
                None
            }
        });

        let mut attachments = vec![("logcat.txt".to_owned(), steps::logcat_text(run.events()))];
        attachments.extend(
            picture
                .map(|hash| run.blob(hash))
                .transpose()?
                .map(|png| ("screenshot.png".into(), png)),
        );
        let mut steps = steps::project(run, journey, device, &mut attachments)?;
        let lost_logcat =
            bodies().any(|body| matches!(body, EventKind::Signal(Signal::Dropped { what }) if what == logcat::STREAM_ENDED));
        let lacks = [
            (picture.is_none(), "the device gave no final screenshot"),
            (lost_logcat, "logcat ended before the run did"),
        ];
        let uncollected: Vec<_> = lacks
            .iter()
            .filter(|it| it.0)
            .map(|it| JourneyFailure::in_collecting(it.1))
            .collect();
        let failure = failure_of(run);
        let layers = Layers::of(run, failure.as_ref(), uncollected.is_empty());
        let mut failures = failure.into_iter().chain(uncollected);
        let primary_failure = failures.next();

        let provenance = run.provenance();
        let duration_ms = run.manifest().duration_ms;
        let moment = |after_ms: u64| {
            let moment = provenance
                .created_at
                .saturating_add(std::time::Duration::from_millis(after_ms));
            format!("{:.3}", moment.unwrap_or(provenance.created_at))
        };
        let run_id = format!("{}-{}", moment(0).replace(':', "-"), uuid_of(run.id()));
        let tools = [
            ("adb", &device.adb_version),
            ("retap", &provenance.tool.version),
        ];
        let is_manual = primary_failure
            .as_ref()
            .is_some_and(|failure| failure.code == FailureCode::ManualStepRequired);
        steps
            .last_mut()
            .filter(|_| is_manual)
            .into_iter()
            .for_each(|step| step.status = Outcome::ManualRequired);
        let report = Self {
            schema_version: 3,
            status: match primary_failure.as_ref().map(JourneyFailure::exit_code) {
                None => Outcome::Passed,
                Some(1) if is_manual => Outcome::ManualRequired,
                Some(1) => Outcome::Failed,
                Some(_) => Outcome::Error,
            },
            started_at: moment(0),
            finished_at: moment(duration_ms),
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
            environment: Environment {
                device_serial: device.serial.clone(),
                tools: tools
                    .map(|(name, version)| (name.to_owned(), version.clone()))
                    .into(),
                ui_backend: device.ui_backend.clone(),
            },
            layers,
            artifacts: Artifacts {
                directory: reports.join(&run_id),
                report: "report.json",
                summary: "summary.txt",
                screenshot: picture.map(|_| "screenshot.png"),
                logcat: "logcat.txt",
                step_logs: steps.iter().map(|step| step.logcat_path.clone()).collect(),
            },
            run_id,
            primary_failure,
            secondary_errors: failures.collect(),
            fallback_used: bodies().any(|body| matches!(body, EventKind::Fallback(_))),
            steps,
        };
        Ok((report, attachments))
    }

    pub fn summary(&self) -> String {
        let Layers {
            run,
            structural,
            activity_checkpoint,
            explicit_expect,
            collection,
        } = self.layers;
        let mut text = format!(
            "TapHound run {}: {}\nJourney: {}\nPackage: {}\nDevice: {}\n\nLayers:\n",
            self.run_id,
            self.status.name().to_uppercase(),
            self.journey.name,
            self.project.package_name,
            self.environment.device_serial,
        );
        let names = [
            "run",
            "structural",
            "activityCheckpoint",
            "explicitExpect",
            "collection",
        ];
        for (name, outcome) in names.into_iter().zip([
            run,
            structural,
            activity_checkpoint,
            explicit_expect,
            collection,
        ]) {
            writeln!(text, "- {name}: {}", outcome.name()).ok();
        }
        if let Some(failure) = &self.primary_failure {
            writeln!(
                text,
                "\nPrimary failure: {}: {}",
                failure.code, failure.message
            )
            .ok();
        }
        if !self.secondary_errors.is_empty() {
            text.push_str("\nSecondary errors:\n");
            text.extend(
                self.secondary_errors
                    .iter()
                    .map(|error| format!("- {}: {}\n", error.code, error.message)),
            );
        }
        text
    }
}

/// The first step that failed, else whatever cut the run short.
fn failure_of(run: &Run) -> Option<JourneyFailure> {
    let timeline = run.timeline();
    let failed = timeline.steps.iter().find_map(|span| {
        Some(JourneyFailure::of(
            span.step,
            span.result?.failure.as_ref()?,
        ))
    });
    failed.or_else(|| {
        let ended = run
            .ended()
            .filter(|ended| matches!(ended.outcome, Ending::Error | Ending::Interrupted))?;
        let code = run.events().iter().rev().find_map(|it| {
            if let EventKind::Aborted { code } = &it.kind {
                Some(code.clone())
            } else {
                None
            }
        });
        let code = code.filter(|code| {
            [
                FailureCode::DeviceUnavailable,
                FailureCode::UiBackendUnavailable,
                FailureCode::ManualStepRequired,
            ]
            .contains(code)
        });
        let place = timeline
            .steps
            .last()
            .and_then(|span| span.step.journey.as_ref());
        Some(JourneyFailure {
            code: code.unwrap_or(FailureCode::InternalError),
            message: ended.message.clone().unwrap_or("interrupted".into()),
            phase: Phase::Runtime,
            step_index: place
                .filter(|it| !matches!(it.role, JourneyRole::Launch | JourneyRole::Readiness))
                .map(|it| it.step),
        })
    })
}

impl Layers {
    fn of(run: &Run, failure: Option<&JourneyFailure>, is_collected: bool) -> Self {
        let was_ready = run.timeline().steps.iter().any(|span| {
            span.step
                .journey
                .as_ref()
                .is_some_and(|place| place.role == JourneyRole::Readiness)
                && span
                    .result
                    .is_some_and(|result| result.status == StepStatus::Passed)
        });
        let prefixes = ["APP_", "ACTIVITY_", "EXPECT_", ""];
        let failed = failure.and_then(|failure| {
            prefixes
                .into_iter()
                .find(|prefix| failure.code.as_str().starts_with(prefix))
        });
        let [run, activity_checkpoint, explicit_expect, structural] =
            prefixes.map(|prefix| match was_ready {
                _ if failed == Some(prefix) => Outcome::Failed,
                true => Outcome::Passed,
                false => Outcome::NotRun,
            });
        let collection = if is_collected {
            Outcome::Passed
        } else {
            Outcome::Failed
        };
        Self {
            run,
            structural,
            activity_checkpoint,
            explicit_expect,
            collection,
        }
    }
}

/// Derived from the run's own id, so that the same log always gives the same report.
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
