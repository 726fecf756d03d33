//! `shrink`: its arguments, and how its result is shown.

use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::request::{Shrink, secret_values};
use retap_replay::run::shrink::{self, Shrunk};
use retap_store::Result;
use retap_store::text::counted;

use crate::args::shared::{LoginArgs, SurfaceArgs};
use crate::terminal::output::{Output, Present, Terminal, Tone};
use crate::terminal::verdict;

/// Turn a finding or a failed run into the shortest Flow that still shows it
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  retap shrink latest --finding 3fa2c1 --out .retap/flows/cart-crash.yml"
)]
pub struct Args {
    /// `latest`, a run id or a prefix of one, or a .retap file
    #[arg(default_value = "latest")]
    run: String,
    /// The finding's id, a prefix of it, or its type [default: the failed step, else the most severe finding]
    #[arg(long, value_name = "ID")]
    finding: Option<String>,
    /// Where to write the Flow
    #[arg(long, value_name = "FLOW")]
    out: PathBuf,
    /// Overwrite a file that is there
    #[arg(long)]
    replace: bool,
    /// Move the run to another origin
    #[arg(long)]
    url: Option<String>,
    /// Give a secret that the run typed; without a value, it is read from the environment
    #[arg(long = "secret", visible_alias = "var", value_name = "NAME[=VALUE]")]
    secrets: Vec<String>,
    /// How long to look for a shorter Flow
    #[arg(long, value_name = "SECONDS", default_value_t = shrink::DEFAULT_TIMEOUT.as_secs())]
    timeout: u64,
    #[command(flatten)]
    login: LoginArgs,
    #[command(flatten)]
    surface: SurfaceArgs,
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        let request = Shrink {
            run: self.run,
            finding: self.finding,
            out: self.out,
            replace: self.replace,
            url: self.url,
            secrets: secret_values(&self.secrets)?,
            timeout_seconds: Some(self.timeout),
            login: self.login.login(),
            launch: self.surface.launch_options(),
        };
        output.show(&request.run(context).await?)
    }
}

impl Present for Shrunk {
    fn present(&self, out: &mut Terminal) {
        let summary = format!(
            "Shrunk {} to {}: ",
            counted(self.steps_before, "step"),
            self.steps_after
        );
        out.styled(Tone::Strong, summary).lines(&self.title);
        for step in &self.steps {
            out.line(format_args!("  {step}"));
        }
        let replays = counted(self.confirmations, "replay");
        let tally = format!("showed in {} of {replays}.", self.confirmed);
        if self.flaky {
            let warning = format!("Flaky: it does not show every time, and {tally}");
            out.styled(Tone::Warning, warning).end();
        } else {
            out.line(format_args!("It {tally}"));
        }
        if !self.minimal {
            out.styled(
                Tone::Warning,
                "The time ran out, so a shorter Flow may exist; raise --timeout.",
            )
            .end();
        }
        verdict::not_carried_over(out, &self.not_carried_over);
        out.line(format_args!("Flow: {}", self.flow.display()));
        let command = format!(
            "  retap export {} --playwright bug.spec.ts    makes a Playwright test of it",
            self.run_id
        );
        out.styled(Tone::Faint, command).end();
    }
}
