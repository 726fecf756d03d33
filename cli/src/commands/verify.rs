//! `verify`: its arguments, and how its result is shown.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::request::{Verified, VerifiedRuns, Verify, VerifyRuns, secret_values};
use retap_replay::run::verify::Verification;
use retap_replay::taphound::journey;
use retap_store::Result;
use retap_store::secrets::PASSWORD;
use retap_store::text::counted;

use super::taphound::verify::JourneyArgs;
use crate::args::shared::{LoginArgs, SurfaceArgs};
use crate::terminal::output::{Output, Present, Terminal, Tone};
use crate::terminal::verdict;

/// Re-execute a recording and stop at the first divergence, or list what a new front end changes in many
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  retap verify latest --url http://127.0.0.1:8001\n  retap verify failure.retap --offline\n  retap verify recordings --offline --frontend dist\n  retap verify --journey .taphound/journeys/search.json"
)]
pub struct Args {
    /// `latest`, a run id or a prefix of one, or a .retap file. With --offline, also several of these, or a folder of them
    #[arg(default_value = "latest", value_name = "RUN")]
    runs: Vec<String>,
    /// Move the run to another origin
    #[arg(long)]
    url: Option<String>,
    /// Give a secret that the run typed; without a value, it is read from the environment
    #[arg(long = "secret", visible_alias = "var", value_name = "NAME[=VALUE]")]
    secrets: Vec<String>,
    /// Replay with no server: network, clock and randomness come from the log
    #[arg(long)]
    offline: bool,
    /// With no browser or device: check the log, and derive its results and findings again
    #[arg(long)]
    audit: bool,
    /// With --offline, take documents, scripts and styles from this new build: a server, or a folder such as dist
    #[arg(long, value_name = "URL|DIR")]
    frontend: Option<String>,
    /// With --frontend, make the new build's screens the baseline of these runs
    #[arg(long)]
    accept: bool,
    /// How many runs are replayed at once [default: one more than the cores, up to 8]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=64))]
    jobs: Option<u16>,
    /// With --offline, write the review page and its pictures to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// With --offline, stop after step N; on a terminal or with --watch, the browser stays open for DevTools
    #[arg(long, value_name = "N")]
    until: Option<usize>,
    #[command(flatten)]
    journey: JourneyArgs,
    #[command(flatten)]
    login: LoginArgs,
    #[command(flatten)]
    surface: SurfaceArgs,
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        let secrets = secret_values(&self.secrets)?;
        let login = self.login.login();
        let mut launch = self.surface.launch_options();
        if let Some(mut request) = self.journey.request(secrets.clone(), launch.clone()) {
            if let Some(credentials) = login.credentials(context)? {
                request
                    .secrets
                    .push((PASSWORD.to_owned(), credentials.password));
            }
            return output.show(&journey::verify(context, request).await?);
        }
        let is_interactive = io::stdin().is_terminal() && !output.json;
        if self.until.is_some() && is_interactive {
            launch.watch = true;
        }
        let options = Verify {
            run: String::new(),
            offline: self.offline,
            audit: self.audit,
            url: self.url,
            secrets,
            frontend: self.frontend,
            until: self.until,
            login,
            launch,
        };
        let request = VerifyRuns {
            runs: self.runs,
            accept: self.accept,
            jobs: self.jobs.map(usize::from),
            out: self.out,
            options,
        };
        output.show(&request.run(context).await?)
    }
}

impl Present for VerifiedRuns {
    fn present(&self, out: &mut Terminal) {
        match self {
            Self::One(verified) => verified.present(out),
            Self::Suite(regression) => regression.present(out),
        }
    }

    fn exit_code(&self) -> u8 {
        match self {
            Self::One(verified) => verified.exit_code(),
            Self::Suite(regression) => regression.exit_code(),
        }
    }
}

impl Present for Verified {
    fn present(&self, out: &mut Terminal) {
        match self {
            Self::Replayed(verification) => verification.present(out),
            Self::Audited(audit) => audit.present(out),
        }
    }

    fn exit_code(&self) -> u8 {
        match self {
            Self::Replayed(verification) => verification.exit_code(),
            Self::Audited(audit) => audit.exit_code(),
        }
    }
}

impl Present for Verification {
    fn present(&self, out: &mut Terminal) {
        let name = format!("replay of {}", self.verified_run_id);
        verdict::headline(out, &self.verdict, &name);
        verdict::details(out, &self.verdict, false);
        if let Some(reproduced) = self.reproduced {
            if reproduced {
                out.line("  this is the failure that was recorded");
            } else {
                out.line("  the recorded failure did not happen again");
            }
        }
        verdict::not_carried_over(out, &self.not_carried_over);
        if let Some(step) = self.stopped_after {
            out.line(format_args!("  stopped after step {step}"));
        }
        let Some(pixels) = &self.pixels else { return };
        out.plain(format_args!(
            "  {} compared",
            counted(pixels.screens_compared, "screen")
        ));
        match &pixels.pixels_not_compared {
            Some(reason) => out.line(format_args!(
                " by tree; pixels were not compared, since {reason}"
            )),
            None => out.line(format_args!(
                ", {} identical to the pixel, {} retaken",
                pixels.screens_identical,
                counted(pixels.screenshots_retaken, "screenshot")
            )),
        };
        if pixels.screens_without_screenshot > 0 {
            let count = pixels.screens_without_screenshot;
            out.line(format_args!(
                "  {count} of them had no screenshot to compare"
            ));
        }
        for difference in &pixels.pixel_differences {
            let index = difference.screen_index;
            let count = counted(difference.pixels as usize, "pixel");
            let verb = if difference.pixels == 1 {
                "differs"
            } else {
                "differ"
            };
            let summary = format!("  screen {index} ({}): {count} {verb}", difference.name);
            let image = format!("  {}", difference.image.display());
            out.styled(Tone::Warning, summary)
                .styled(Tone::Faint, image)
                .end();
        }
        if self.verdict.passed() && !pixels.pixel_differences.is_empty() {
            out.styled(
                Tone::Faint,
                "  pixels alone do not fail a replay; the pictures mark them in red",
            )
            .end();
        }
    }

    fn exit_code(&self) -> u8 {
        self.verdict.exit_code()
    }
}
