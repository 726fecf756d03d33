//! `retap record URL`: saves what a person does in a browser window as a Flow.
//!
//! `steps` turns each gesture into steps, with the selectors and assertions of `targets` and the tab switches of
//! `tabs`. `passwords` turns what must stay secret into variables, and `destination` writes the file.

mod destination;
mod passwords;
mod steps;
mod tabs;
mod targets;

use std::path::PathBuf;

use retap_engine::platform::web::record::{Gesture, RecordedWindow};
use retap_engine::support::Context;
use retap_engine::target::Target;
use retap_store::{Error, FailureCode, Result};
use serde::Serialize;

use self::steps::StepList;
use super::session::SavedFlow;

const INSTRUCTIONS: &str = "recording; to save the Flow, close the window or press Ctrl-C";
const FIRST_STATUS: &str = "Recording. To assert, choose a check here or with F8.";

pub struct RecordRequest {
    pub url: String,
    pub out: PathBuf,
    /// Whether a file that is already at `out` may be overwritten.
    pub replace: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedFlow {
    /// Absent if there was no step to save.
    #[serde(flatten)]
    pub saved: Option<SavedFlow>,
    /// What to look at before relying on the Flow.
    pub warnings: Vec<String>,
}

/// Opens a window, and records until it is closed or the command is cancelled. Either way, the Flow is saved.
pub async fn record(context: &Context, request: RecordRequest) -> Result<RecordedFlow> {
    let Target::Web(url) = Target::parse(&request.url)? else {
        let message = format!("{:?} is not a URL", request.url);
        return Err(Error::input(FailureCode::TargetInvalid, message).hint(
            "give one such as http://127.0.0.1:8000/; for an Android app, use --name and --output",
        ));
    };
    destination::check(&request)?;
    let opening = RecordedWindow::open(context.catalogue.scratch()?, &url);
    let mut window = context.unless_cancelled(opening).await?;
    window.show_status(FIRST_STATUS);
    context.progress(INSTRUCTIONS);

    let mut steps = StepList::new(url);
    while let Some(done) = window.next(&context.cancel).await {
        if matches!(done.gesture, Gesture::Finish) {
            break;
        }
        if let Some(status) = steps.add(done) {
            window.show_status(&status);
            context.progress(status);
        }
    }
    drop(window);
    destination::save(context, request, steps.finish()?)
}
