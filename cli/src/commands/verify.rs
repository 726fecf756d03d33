use retap_engine::support::Context;
use retap_replay::request::{Verified, Verify, secret_values};
use retap_replay::run::verify::Verification;
use retap_store::Result;
use retap_store::secrets::PASSWORD;
use retap_store::text::counted;

use crate::args::shared::{LoginArgs, SurfaceArgs};
use crate::terminal::output::{Output, Present, Terminal, Tone};
use crate::terminal::verdict;

/// Re-execute a recording and stop at the first divergence
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  retap verify latest --url http://127.0.0.1:8001\n  retap verify failure.retap --offline\n  retap verify --journey .taphound/journeys/search.json"
)]
pub struct Args {
    /// `latest`, a run id or a prefix of one, or a .retap file
    #[arg(default_value = "latest")]
    run: String,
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
    /// With --offline, take documents, scripts and styles from this new build
    #[arg(long, value_name = "URL")]
    frontend: Option<String>,
    /// With --offline, stop after step N; on a terminal or with --watch, the browser stays open for DevTools
    #[arg(long, value_name = "N")]
    until: Option<usize>,
    #[command(flatten)]
    journey: crate::commands::taphound::verify::JourneyArgs,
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
            let password = login.credentials(context)?.map(|known| known.password);
            request
                .secrets
                .extend(password.map(|password| (PASSWORD.to_owned(), password)));
            return output.show(&retap_replay::taphound::journey::verify(context, request).await?);
        }
        let is_attended = std::io::IsTerminal::is_terminal(&std::io::stdin()) && !output.json;
        launch.watch |= self.until.is_some() && is_attended;
        let request = Verify {
            run: self.run,
            offline: self.offline,
            audit: self.audit,
            url: self.url,
            secrets,
            frontend: self.frontend,
            until: self.until,
            login,
            launch,
        };
        output.show(&request.run(context).await?)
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
        verdict::headline(
            out,
            &self.verdict,
            &format!("replay of {}", self.verified_run_id),
        );
        verdict::details(out, &self.verdict, false);
        match self.reproduced {
            Some(true) => out.line("  this is the failure that was recorded"),
            Some(false) => out.line("  the recorded failure did not happen again"),
            None => out,
        };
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
        for difference in &pixels.pixel_differences {
            let what = format!(
                "  screen {} ({}): {} differ",
                difference.screen_index,
                difference.name,
                counted(difference.pixels as usize, "pixel")
            );
            out.styled(Tone::Warning, what)
                .styled(
                    Tone::Faint,
                    format_args!("  {}", difference.image.display()),
                )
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
