//! `align`: its arguments, and how its result is shown.

use std::path::PathBuf;

use retap_engine::platform::LaunchOptions;
use retap_engine::support::Context;
use retap_replay::taphound::authoring::align::{self, AlignRequest, Aligned};
use retap_store::text::counted;
use retap_store::{Error, FailureCode, Result};

use crate::args::shared::DeviceArgs;
use crate::terminal::output::{Output, Present, Terminal, Tone};
use crate::terminal::question;

/// Fit an External Flow to the apps of an Android device
#[derive(clap::Args)]
#[command(after_help = "Example:\n  retap align camera")]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Take one photo with the device's camera, and write camera/photo-capture for it. Asks first, unless --json
    #[command(after_help = "Example:\n  retap align camera --force --json")]
    Camera {
        /// Replace the project's Flow, if it has one
        #[arg(long)]
        force: bool,
        /// The config [default: .taphound/config.json]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
        #[command(flatten)]
        device: DeviceArgs,
    },
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        let Verb::Camera {
            force,
            config,
            device: DeviceArgs { device, ui_backend },
        } = self.verb;
        let request = AlignRequest {
            config,
            overwrites: force,
            launch: LaunchOptions {
                device,
                ui_backend,
                ..LaunchOptions::default()
            },
        };
        let destination = align::destination(context, &request)?;
        let question = format!(
            "Press the camera's shutter, and write {}?",
            destination.display()
        );
        if !output.json && !question::agrees(context, &question).await? {
            return Err(
                Error::input(FailureCode::Cancelled, "cancelled; nothing was written")
                    .hint("answer y, or pass --json not to be asked"),
            );
        }
        output.show(&align::camera(context, request).await?)
    }
}

impl Present for Aligned {
    fn present(&self, out: &mut Terminal) {
        let steps = counted(self.flow.steps, "step");
        out.styled(Tone::Good, "written").line(format_args!(
            " {steps} for {} to {}",
            self.probe.package_name,
            self.flow.path.display()
        ));
    }
}
