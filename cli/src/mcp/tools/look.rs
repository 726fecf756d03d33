//! The `retap_look` tool.

use std::path::PathBuf;

use retap_replay::request::{self, LookResult};
use retap_store::{Catalogue, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::mcp::answer::Answer;
use crate::mcp::parameters::{Login, PICTURE_WIDTH, Surface};
use crate::mcp::tool::{Call, Tool};

/// A contact sheet holds several frames across.
const SHEET_WIDTH: u32 = 1400;

/// See one screen, with a screenshot: of an app now (target), or of a recorded run (run, with step, at or frames).
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Look {
    /// A URL, project folder, APK, .app or app id. Default: the live session, else the project's app.
    target: Option<String>,
    /// First tap these labels or ids.
    #[serde(default)]
    tap: Vec<String>,
    /// Then wait for this text.
    wait_for: Option<String>,
    /// latest, a run id or a .retap file.
    run: Option<String>,
    /// A screen's number or name, or a time such as 12.5s.
    at: Option<Moment>,
    /// The screen that this step ended on.
    step: Option<usize>,
    /// The exact screenshot, not a video frame.
    #[serde(default)]
    lossless: bool,
    /// Contact sheets of the run.
    #[serde(default)]
    frames: bool,
    /// List every element.
    #[serde(default)]
    tree: bool,
    /// In pixels. Default: 700.
    max_width: Option<u32>,
    #[serde(flatten)]
    login: Login,
    #[serde(flatten)]
    surface: Surface,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a number or a string")]
enum Moment {
    Number(usize),
    Text(String),
}

impl Tool for Look {
    const NAME: &str = "look";
    const LISTS_SURFACE: bool = true;
    const ALIASES: &[(&str, &str)] = &[("capture", "run"), ("url", "target")];
    const IGNORED: &[&str] = &["clearData"];
    type Output = LookResult;

    async fn call(self, call: &Call) -> Result<Answer<LookResult>> {
        let at = self.at.map(|at| match at {
            Moment::Number(number) => number.to_string(),
            Moment::Text(text) => text,
        });
        let request = request::Look {
            target: call.target(self.target),
            run: self.run.map(|run| call.run(Some(run))),
            tree: self.tree,
            out: None,
            taps: self.tap,
            wait_for: self.wait_for,
            at,
            step: self.step,
            lossless: self.lossless,
            frames: self.frames,
            login: self.login.login(),
            launch: self.surface.launch_options(call)?,
        };
        // Looking at something else must not wait for the session's current step.
        let result = if request.may_show_session() {
            let mut session = call.session.lock().await;
            let project = session.host.catalogue().map(Catalogue::project);
            let is_other_project = call.has_project_dir && project != Some(call.context.project());
            let host = if is_other_project {
                None
            } else {
                Some(&mut session.host)
            };
            request.run(&call.context, host).await?
        } else {
            request.run(&call.context, None).await?
        };
        let default_width = if self.frames {
            SHEET_WIDTH
        } else {
            PICTURE_WIDTH
        };
        let width = self.max_width.unwrap_or(default_width);
        let pictures = pictures(&result);
        // A look does not move `latest`, so its id is the only way back to it.
        let note = match &result {
            LookResult::Now { look, .. } => Some(format!("run {}", look.run_id)),
            LookResult::Recorded(_) => None,
        };
        let answer = Answer::quoting_app(result).with_pictures(pictures, width);
        Ok(answer.with_note(note))
    }
}

fn pictures(result: &LookResult) -> Vec<PathBuf> {
    match result {
        LookResult::Now { look, .. } => Vec::from_iter(look.screenshot.clone()),
        LookResult::Recorded(look) => {
            let sheets = look.sheets.iter().flatten();
            look.screenshot.iter().chain(sheets).cloned().collect()
        }
    }
}
