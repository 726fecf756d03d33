//! `verify --journey`: its arguments, and how its verdict is shown.

use std::path::PathBuf;

use retap_engine::platform::LaunchOptions;
use retap_replay::taphound::journey::report::Outcome;
use retap_replay::taphound::journey::{JourneyRequest, JourneyVerdict};
use retap_store::text::counted;

use crate::terminal::output::{Present, Terminal, Tone};

#[derive(clap::Args)]
#[command(next_help_heading = "Android Journeys")]
pub struct JourneyArgs {
    /// Replay this Journey in place of a run, and publish its report
    #[arg(long, value_name = "FILE", conflicts_with_all = ["run", "url", "offline", "audit", "frontend", "until"])]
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
    /// `None` without `--journey`.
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
        let seconds = report.duration_ms as f64 / 1000.0;
        out.styled(
            Tone::Faint,
            format_args!("{} in {seconds:.1} s", counted(report.steps.len(), "step")),
        )
        .end();
        for failure in report
            .primary_failure
            .iter()
            .chain(&report.secondary_errors)
        {
            let place = failure
                .step_index
                .map(|index| format!(" at step {}", index + 1))
                .unwrap_or_default();
            out.plain("  ")
                .styled(Tone::Strong, &failure.code)
                .plain(format_args!("{place}: "))
                .lines(&failure.message);
        }
        if report.fallback_used {
            out.styled(
                Tone::Warning,
                "  a locator failed, and its fallback label was used",
            )
            .end();
        }
        out.styled(
            Tone::Faint,
            format_args!("  report: {}", self.report_path.display()),
        )
        .end();
        out.styled(
            Tone::Faint,
            format_args!("  screens: retap look {}", self.run_id),
        )
        .end();
    }

    fn exit_code(&self) -> u8 {
        self.exit_code
    }
}
