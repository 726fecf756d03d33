//! `doctor`: its arguments, and how its result is shown.

use std::path::PathBuf;

use retap_engine::platform::android::Backend;
use retap_engine::platform::ios::IosOptions;
use retap_engine::support::Context;
use retap_engine::target::LaunchOptions;
use retap_engine::target::doctor::{self, Diagnosis, DoctorRequest, Status};
use retap_replay::run::conformance::{self, Conformance, ConformanceRequest};
use retap_store::{ErrorKind, Platform, Result};

use crate::args::app::platform_parser;
use crate::terminal::output::{Output, Present, Terminal, Tone};

/// The width of the columns that hold the status and the name of a check.
const HINT_INDENT: usize = 26;

/// Check what this machine can drive, and how to mend what it cannot
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  retap doctor\n  retap doctor ios --install\n  retap doctor --conformance"
)]
pub struct Args {
    /// Check only these [default: check all, and fail only on the project's own]
    #[arg(value_name = "PLATFORM", value_parser = platform_parser())]
    platforms: Vec<Platform>,
    /// First install the helpers that devices need, the UiAutomator2 server and WebDriverAgent
    #[arg(long)]
    install: bool,
    /// Check this running WebDriverAgent in place of retap's own
    #[arg(long, env = "RETAP_WDA_URL", value_name = "URL")]
    wda_url: Option<String>,
    /// Drive the Settings app on each attached device or simulator, and say what works there
    #[arg(long, conflicts_with_all = ["install", "config"])]
    conformance: bool,
    /// With --conformance, drive this installed app in place of Settings
    #[arg(long, value_name = "ID", requires = "conformance")]
    app_id: Option<String>,
    /// The device or simulator to check, if there are several
    #[arg(long, visible_alias = "serial", value_name = "SERIAL")]
    device: Option<String>,
    /// With --conformance, read an Android screen with this backend
    #[arg(long, value_name = "BACKEND", requires = "conformance")]
    ui_backend: Option<Backend>,
    /// The Journeys' config [default: .taphound/config.json]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        if self.conformance {
            return output.show(&conformance::check(context, self.into_conformance()).await?);
        }
        let request = DoctorRequest {
            platforms: self.platforms,
            install: self.install,
            wda_url: self.wda_url,
            device: self.device,
            config: self.config,
        };
        output.show(&doctor::doctor(context, request).await?)
    }

    fn into_conformance(self) -> ConformanceRequest {
        let launch = LaunchOptions {
            device: self.device,
            ui_backend: self.ui_backend,
            ios: IosOptions {
                simulator: None,
                wda_url: self.wda_url,
            },
            ..LaunchOptions::default()
        };
        ConformanceRequest {
            platforms: self.platforms,
            app: self.app_id,
            launch,
        }
    }
}

impl Present for Conformance {
    fn present(&self, out: &mut Terminal) {
        for device in &self.devices {
            out.styled(Tone::Strong, device.platform)
                .plain(format_args!("  {}  {}", device.build, device.app))
                .end();
            for check in &device.checks {
                let (tone, word) = match check.status {
                    Status::Passed => (Tone::Good, "ok"),
                    Status::Failed => (Tone::Bad, "failed"),
                    Status::NotRun => (Tone::Faint, "not run"),
                };
                out.styled(tone, format_args!("  {word:<8}"))
                    .plain(format_args!("{:<16}", check.name))
                    .lines(&check.detail);
            }
            let evidence = format!("  `retap report {}` shows each step", device.run_id);
            out.styled(Tone::Faint, evidence).end();
        }
        for cause in &self.not_checked {
            out.styled(Tone::Faint, format_args!("not checked: {cause}"))
                .end();
        }
    }

    fn exit_code(&self) -> u8 {
        if self.status == Status::Passed {
            0
        } else {
            ErrorKind::CheckFailed as u8
        }
    }
}

impl Present for Diagnosis {
    fn present(&self, out: &mut Terminal) {
        let mut previous_platform = None;
        for check in &self.checks {
            if check.platform != previous_platform
                && let Some(platform) = check.platform
            {
                out.styled(Tone::Strong, platform).end();
            }
            previous_platform = check.platform;
            let (tone, word) = match check.status {
                Status::Passed => (Tone::Good, "ok"),
                Status::Failed if check.required => (Tone::Bad, "failed"),
                Status::Failed => (Tone::Warning, "off"),
                Status::NotRun => (Tone::Faint, "not run"),
            };
            out.styled(tone, format_args!("  {word:<8}"))
                .plain(format_args!("{:<16}", check.name));
            if let Some(message) = &check.message {
                out.lines(message);
            } else {
                let path = check.path.as_ref().map(|path| path.display().to_string());
                let version_and_path: Vec<String> =
                    check.version.iter().cloned().chain(path).collect();
                out.lines(&version_and_path.join("  "));
            }
            if let Some(hint) = &check.hint {
                out.plain(" ".repeat(HINT_INDENT))
                    .styled(Tone::Faint, hint)
                    .end();
            }
        }
    }

    fn exit_code(&self) -> u8 {
        if self.status == Status::Passed {
            0
        } else {
            ErrorKind::Environment as u8
        }
    }
}
