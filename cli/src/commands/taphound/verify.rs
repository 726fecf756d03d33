//! `verify --journey`: its arguments, and how its verdict is shown.

use std::path::PathBuf;

use retap_engine::platform::LaunchOptions;
use retap_replay::taphound::journey::report::Outcome;
use retap_replay::taphound::journey::{JourneyFailure, JourneyRequest, JourneyVerdict};
use retap_store::text::counted;

use crate::terminal::output::{Present, Terminal, Tone};

#[derive(clap::Args)]
#[command(next_help_heading = "Android Journeys")]
pub struct JourneyArgs {
    /// Replay this Journey in place of a run, and publish its report
    #[arg(long, value_name = "FILE", conflicts_with_all = ["runs", "url", "offline", "audit", "frontend", "until", "accept", "jobs", "out"])]
    journey: Option<PathBuf>,
    /// The config [default: .taphound/config.json]
    #[arg(long, value_name = "FILE", requires = "journey")]
    config: Option<PathBuf>,
    /// The app, in place of the config's
    #[arg(long, requires = "journey")]
    package: Option<String>,
    /// The activity to launch, in place of the config's
    #[arg(long, requires = "journey")]
    activity: Option<String>,
    /// Where to publish the report's folder, in place of the config's `artifactsDir`
    #[arg(long, value_name = "DIR", requires = "journey")]
    reports: Option<PathBuf>,
}

impl JourneyArgs {
    /// Builds the request, or returns `None` if `--journey` was not given.
    pub fn request(
        self,
        secrets: Vec<(String, String)>,
        launch: LaunchOptions,
    ) -> Option<JourneyRequest> {
        let Self {
            journey,
            config,
            package,
            activity,
            reports,
        } = self;
        Some(JourneyRequest {
            journey: journey?,
            config,
            package,
            activity,
            reports,
            secrets,
            launch,
        })
    }
}

impl Present for JourneyVerdict {
    fn present(&self, out: &mut Terminal) {
        let report = &self.report;
        let tone = if self.status == Outcome::Passed {
            Tone::Good
        } else {
            Tone::Bad
        };
        out.styled(tone, self.status.name())
            .plain(format_args!(" {}  ", report.journey.name));
        let steps = counted(report.steps.len(), "step");
        let seconds = report.duration_ms as f64 / 1000.0;
        out.styled(Tone::Faint, format_args!("{steps} in {seconds:.1} s"))
            .end();
        if let Some(failure) = &report.primary_failure {
            present_failure(out, failure);
        }
        for failure in &report.secondary_errors {
            present_failure(out, failure);
        }
        if report.fallback_used {
            let warning = "  a locator failed, and its fallback label was used";
            out.styled(Tone::Warning, warning).end();
        }
        let report_line = format!("  report: {}", self.report_path.display());
        out.styled(Tone::Faint, report_line).end();
        let screens_line = format!("  screens: retap look {}", self.run_id);
        out.styled(Tone::Faint, screens_line).end();
    }

    fn exit_code(&self) -> u8 {
        self.exit_code
    }
}

fn present_failure(out: &mut Terminal, failure: &JourneyFailure) {
    out.plain("  ").styled(Tone::Strong, &failure.code);
    if let Some(index) = failure.step_index {
        out.plain(format_args!(" at step {}", index + 1));
    }
    out.plain(": ").lines(&failure.message);
}
