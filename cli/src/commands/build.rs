//! `build`: its arguments, and how its result is shown.

use std::path::PathBuf;

use retap_engine::platform::LaunchOptions;
use retap_engine::support::Context;
use retap_engine::target::apps::{BuildRequest, Built, Simulators};
use retap_replay::request::{Build, BuildResult};
use retap_store::Result;

use crate::args::app::ChoiceArgs;
use crate::terminal::output::{Output, Present, Terminal, Tone};

/// Build an Android or iOS app and install it; list and boot simulators
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  retap build --boot \"iPhone 16\"\n  retap build --platform ios"
)]
pub struct Args {
    /// A project folder, .xcodeproj or .xcworkspace; or an APK or .app to install [default: the project]
    source: Option<PathBuf>,
    /// The Xcode scheme [default: the one named like the project]
    #[arg(long)]
    scheme: Option<String>,
    /// The Xcode configuration or Gradle variant [default: Debug]
    #[arg(long, value_name = "NAME")]
    configuration: Option<String>,
    /// Build only
    #[arg(long)]
    no_install: bool,
    /// Uninstall the app first, so that its data goes too
    #[arg(long)]
    clean_install: bool,
    /// List the iOS simulators, and build nothing
    #[arg(long)]
    simulators: bool,
    /// Boot this simulator, and build nothing
    #[arg(long, value_name = "NAME|UDID")]
    boot: Option<String>,
    /// The Android device, if there are several
    #[arg(long, visible_alias = "serial", value_name = "SERIAL")]
    device: Option<String>,
    #[command(flatten)]
    choice: ChoiceArgs,
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        let request = Build {
            app: BuildRequest {
                source: self.source,
                options: LaunchOptions {
                    device: self.device,
                    ..self.choice.launch_options()
                },
                scheme: self.scheme,
                configuration: self.configuration,
                skip_install: self.no_install,
                clean_install: self.clean_install,
            },
            list_simulators: self.simulators,
            boot: self.boot,
        };
        output.show(&request.run(context).await?)
    }
}

impl Present for BuildResult {
    fn present(&self, out: &mut Terminal) {
        match self {
            Self::App(built) => built.present(out),
            Self::Simulators(simulators) => simulators.present(out),
        }
    }
}

impl Present for Built {
    fn present(&self, out: &mut Terminal) {
        out.styled(Tone::Strong, &self.app_id)
            .plain("  ")
            .line(self.artifact.display());
        if let Some(device) = &self.installed_on {
            out.styled(Tone::Good, "installed")
                .line(format_args!(" on {device}"));
        }
    }
}

impl Present for Simulators {
    fn present(&self, out: &mut Terminal) {
        for simulator in &self.simulators {
            out.styled(Tone::Faint, &simulator.udid).plain(format_args!(
                "  {:<10}{}",
                simulator.runtime, simulator.name
            ));
            if simulator.booted {
                out.styled(Tone::Good, "  booted");
            }
            out.end();
        }
        if self.simulators.is_empty() {
            out.line("there is no iOS simulator; `xcodebuild -downloadPlatform iOS` installs some");
        }
    }
}
