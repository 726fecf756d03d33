use retap_replay::look::{self, RunLook, RunRequest, TargetRequest};
use retap_store::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::commands::look::Shown;
use crate::mcp::answer::Answer;
use crate::mcp::parameters::{Login, PICTURE_WIDTH, Surface};
use crate::mcp::tool::{Call, Tool};
use crate::output::{Present, Terminal};

/// A contact sheet holds several frames across.
const SHEET_WIDTH: u32 = 1400;

/// See one screen, with a screenshot: of an app now (target), or of a recorded run (run, with at or frames).
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Look {
    /// A URL, a project directory, an APK, an .app or an app id. Default: the project's.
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
    /// Contact sheets of the run.
    #[serde(default)]
    frames: bool,
    /// List every element.
    #[serde(default)]
    tree: bool,
    /// Of the picture, in pixels. Default: 700.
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

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Seen {
    Now(Shown),
    Recorded(RunLook),
}

impl Tool for Look {
    const NAME: &str = "look";
    const ALIASES: &[(&str, &str)] = &[("capture", "run"), ("url", "target")];
    const IGNORED: &[&str] = &["clearData"];
    type Output = Seen;

    async fn call(self, call: &Call) -> Result<Answer<Seen>> {
        let Self {
            target,
            tap: taps,
            wait_for,
            run,
            at,
            frames,
            tree,
            max_width,
            login,
            surface,
        } = self;
        let run = run.or(target.clone().filter(|target| look::names_run(target)));
        let seen = if run.is_some() || at.is_some() || frames {
            let at = at.map(|at| match at {
                Moment::Number(number) => number.to_string(),
                Moment::Text(text) => text,
            });
            let request = RunRequest {
                run: call.run(run),
                at,
                tree,
                frames,
                ..RunRequest::default()
            };
            Seen::Recorded(look::at_run(&call.context, &request)?)
        } else {
            let (options, credentials) = (
                surface.launch_options(call)?,
                login.credentials(&call.context)?,
            );
            let request = TargetRequest {
                target: call.target(target),
                options,
                credentials,
                taps,
                wait_for,
                out: None,
            };
            Seen::Now(Shown {
                tree,
                look: look::at_target(&call.context, request).await?,
            })
        };
        let width = max_width.unwrap_or(if frames { SHEET_WIDTH } else { PICTURE_WIDTH });
        Ok(Answer::quoting_app(seen).showing(width, |seen| match seen {
            Seen::Now(shown) => Vec::from_iter(shown.look.screenshot.clone()),
            Seen::Recorded(look) => look
                .screenshot
                .iter()
                .chain(look.sheets.iter().flatten())
                .cloned()
                .collect(),
        }))
    }
}

impl Present for Seen {
    fn present(&self, out: &mut Terminal) {
        match self {
            Self::Now(shown) => shown.present(out),
            Self::Recorded(look) => look.present(out),
        }
    }
}
