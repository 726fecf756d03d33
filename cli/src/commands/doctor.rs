use retap_engine::support::Context;
use retap_engine::target::doctor::{self, Diagnosis, DoctorRequest, Status};
use retap_store::{ErrorKind, Platform, Result};

use crate::args::app::platform_parser;
use crate::terminal::output::{Output, Present, Terminal, Tone};

/// Check what this machine can drive, and how to mend what it cannot
#[derive(clap::Args)]
#[command(after_help = "Example:\n  retap doctor\n  retap doctor ios --install")]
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
    /// The Android device to check, if there are several
    #[arg(long, visible_alias = "serial", value_name = "SERIAL")]
    device: Option<String>,
    /// The Journeys' config [default: .taphound/config.json]
    #[arg(long, value_name = "FILE")]
    config: Option<std::path::PathBuf>,
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        let Self {
            platforms,
            install,
            wda_url,
            device,
            config,
        } = self;
        output.show(
            &doctor::doctor(
                context,
                DoctorRequest {
                    platforms,
                    install,
                    wda_url,
                    device,
                    config,
                },
            )
            .await?,
        )
    }
}

impl Present for Diagnosis {
    fn present(&self, out: &mut Terminal) {
        let mut platform = None;
        for check in &self.checks {
            if let Some(heading) = check.platform.filter(|_| check.platform != platform) {
                out.styled(Tone::Strong, heading).end();
            }
            platform = check.platform;
            let (tone, word) = match check.status {
                Status::Passed => (Tone::Good, "ok"),
                Status::Failed if check.required => (Tone::Bad, "failed"),
                Status::Failed => (Tone::Warning, "off"),
                Status::NotRun => (Tone::Faint, "not run"),
            };
            out.styled(tone, format_args!("  {word:<8}"))
                .plain(format_args!("{:<16}", check.name));
            let path = check.path.as_ref().map(|path| path.display().to_string());
            let found = check
                .version
                .iter()
                .cloned()
                .chain(path)
                .collect::<Vec<_>>()
                .join("  ");
            out.lines(check.message.as_deref().unwrap_or(&found));
            if let Some(hint) = &check.hint {
                out.plain(" ".repeat(26)).styled(Tone::Faint, hint).end();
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
