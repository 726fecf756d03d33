//! `record` for an Android Journey: its arguments, and how its result is shown.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use retap_engine::platform::LaunchOptions;
use retap_engine::support::Context;
use retap_replay::taphound::journey::{self, RecordRequest, Recorded, Recording};
use retap_store::text::counted;
use retap_store::{Error, FailureCode, Result};

use crate::args::shared::DeviceArgs;
use crate::commands::taphound::picker;
use crate::terminal::output::{Output, Present, Terminal, Tone};

#[derive(clap::Args)]
pub struct JourneyArgs {
    /// The Journey's name
    #[arg(long, required_unless_present_any = ["from", "url"])]
    name: Option<String>,
    /// The file to write on Finish
    #[arg(long, value_name = "FILE", required_unless_present = "url")]
    output: Option<PathBuf>,
    /// Save the steps of a recording that was interrupted, with no device
    #[arg(long, value_name = "RUN")]
    from: Option<String>,
    /// The config [default: .taphound/config.json]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArgs,
}

impl JourneyArgs {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        let file = self.output.unwrap_or_default();
        if let Some(run) = &self.from {
            let saved = journey::save_recording(context, run, self.name.as_deref(), &file)?;
            return output.show(&saved);
        }
        if !io::stdin().is_terminal() {
            return Err(Error::input(
                FailureCode::ConfigInvalid,
                "`record` asks for each step, and its input is not a terminal",
            )
            .hint("run it in a terminal; an agent can use `retap session` instead"));
        }
        let DeviceArgs { device, ui_backend } = self.device;
        let launch = LaunchOptions {
            device,
            ui_backend,
            ..LaunchOptions::default()
        };
        let request = RecordRequest {
            name: self.name.unwrap_or_default(),
            output: file,
            config: self.config,
            launch,
        };
        let mut recording = Recording::start(context, request).await?;
        let is_finished = picker::pick_steps(context, &mut recording).await;
        output.show(&recording.end(is_finished).await?)
    }
}

impl Present for Recorded {
    fn present(&self, out: &mut Terminal) {
        let steps = counted(self.step_count, "step");
        match &self.journey_path {
            Some(path) => out
                .styled(Tone::Good, "saved")
                .line(format_args!(" {steps} to {}", path.display())),
            None if self.step_count == 0 => out.line("nothing was saved"),
            None => out.line(format_args!(
                "nothing was saved; `retap record --from {}` still has the {steps}",
                self.run_id
            )),
        };
    }
}
