//! Runs Google's `android` command for a layout, or for a label on an annotated screenshot.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use retap_store::{Point, Rect, Result};
use serde::Deserialize;
use tokio::fs;
use tokio::process::Command;
use tokio::time::timeout;

use super::hierarchy::{bounds, numbers};
use super::{Layout, Node, failed, invalid};
use crate::driver::Annotated;

const TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct AndroidCli {
    program: PathBuf,
    device_option: String,
}

/// One view in the output of `android layout`. The spelling of the keys depends on the version.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct View {
    #[serde(alias = "resourceId")]
    resource_id: String,
    text: String,
    #[serde(alias = "contentDesc")]
    content_desc: String,
    class: String,
    interactions: Vec<String>,
    state: Vec<String>,
    center: String,
    bounds: String,
    off_screen: bool,
}

pub fn parse(json: &[u8]) -> Result<Layout, String> {
    let views: Vec<View> = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    let on_screen = views.into_iter().filter(|view| !view.off_screen);
    Ok(Layout {
        quarter_turns: 0,
        nodes: on_screen.map(View::into_node).collect(),
    })
}

impl View {
    fn into_node(self) -> Node {
        let mut node = Node {
            bounds: self.area().unwrap_or_default(),
            id: self.resource_id,
            text: self.text,
            description: self.content_desc,
            class: self.class,
            enabled: true,
            ..Node::default()
        };
        for flag in self.interactions.iter().chain(&self.state) {
            node.set_flag(flag.as_bytes());
        }
        node
    }

    /// Returns the bounds or, if the view has none, the pixel at its center.
    fn area(&self) -> Option<Rect> {
        if let Some(bounds) = bounds(&self.bounds) {
            return Some(bounds);
        }
        let [x, y] = numbers(&self.center)?;
        Some(Rect {
            x,
            y,
            width: 1,
            height: 1,
        })
    }
}

impl AndroidCli {
    pub fn find(serial: &str) -> Option<Self> {
        Some(Self {
            program: which::which("android").ok()?,
            device_option: format!("--device={serial}"),
        })
    }

    pub async fn layout(&self, time_limit: Duration) -> Result<Layout> {
        let json = self
            .run(&["layout", &self.device_option], time_limit)
            .await
            .map_err(|cause| failed(&cause))?;
        parse(&json).map_err(invalid)
    }

    pub async fn find_label(&self, label: &str, folder: &Path) -> Annotated {
        let file = folder.join("annotated.png");
        let point = self.capture_and_resolve(label, &file).await;
        let screenshot = fs::read(&file).await.ok();
        Annotated { screenshot, point }
    }

    /// Writes an annotated screenshot to `file`, and asks where the label is on it.
    async fn capture_and_resolve(&self, label: &str, file: &Path) -> Result<Point, String> {
        let output = format!("--output={}", file.display());
        let capture = [
            "screen",
            "capture",
            &output,
            "--annotate",
            &self.device_option,
        ];
        self.run(&capture, TIMEOUT).await?;

        let screenshot = format!("--screenshot={}", file.display());
        let string = format!("--string={label}");
        let resolve = ["screen", "resolve", &screenshot, &string];
        let answer = self.run(&resolve, TIMEOUT).await?;
        let answer = String::from_utf8_lossy(&answer);
        match numbers(&answer) {
            Some([x, y]) if x >= 0 && y >= 0 => Ok(Point { x, y }),
            _ => Err(format!(
                "`android screen resolve` gave no point but {:?}",
                answer.trim()
            )),
        }
    }

    async fn run(&self, arguments: &[&str], time_limit: Duration) -> Result<Vec<u8>, String> {
        let running = Command::new(&self.program)
            .args(arguments)
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output();
        let cause = match timeout(time_limit, running).await {
            Ok(Ok(output)) if output.status.success() => return Ok(output.stdout),
            Ok(Ok(output)) => String::from_utf8_lossy(&[output.stderr, output.stdout].concat())
                .trim()
                .to_owned(),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it did not finish".into(),
        };
        Err(format!("`android {}` failed: {cause}", arguments[0]))
    }
}
