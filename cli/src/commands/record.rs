//! `record`: its arguments, and how a recorded Flow is shown.

use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::run::record::{self, RecordRequest, RecordedFlow};
use retap_store::Result;

use crate::commands::taphound;
use crate::terminal::output::{Output, Present, Terminal, Tone};

/// Record a Flow by using a web app in a window, or an Android Journey by picking each step
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  retap record http://127.0.0.1:8000/ --out .retap/flows/checkout.yml\n  \
                        retap record --name Search --output .taphound/journeys/search.json\n  \
                        retap record --from latest --output .taphound/journeys/search.json"
)]
pub struct Args {
    /// The page to start on. Without one, an Android Journey is recorded
    #[arg(requires = "out", conflicts_with_all = ["name", "output", "from", "config"])]
    url: Option<String>,
    /// The Flow to write when the window is closed, or on Ctrl-C
    #[arg(long, value_name = "FLOW", requires = "url")]
    out: Option<PathBuf>,
    /// Overwrite the Flow if it exists
    #[arg(long, requires = "url")]
    replace: bool,
    #[command(flatten, next_help_heading = "Android Journeys")]
    journey: taphound::record::JourneyArgs,
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        let (Some(url), Some(out)) = (self.url, self.out) else {
            return self.journey.run(context, output).await;
        };
        let request = RecordRequest {
            url,
            out,
            replace: self.replace,
        };
        output.show(&record::record(context, request).await?)
    }
}

impl Present for RecordedFlow {
    fn present(&self, out: &mut Terminal) {
        match &self.saved {
            Some(saved) => saved.present(out),
            None => {
                out.line("nothing was recorded, so no file was written");
            }
        }
        for warning in &self.warnings {
            out.styled(Tone::Warning, warning).end();
        }
    }
}
