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

/// One view in the output of `android layout`. The spelling of the keys and the flags depends on the version,
/// and so does whether views are nested.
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
    #[serde(alias = "offScreen")]
    off_screen: bool,
    #[serde(alias = "content", alias = "windows")]
    children: Vec<View>,
}

pub fn parse(json: &[u8]) -> Result<Layout, String> {
    let json = String::from_utf8_lossy(json);
    let roots = if json.trim_start().starts_with('{') {
        serde_json::from_str(&json).map(|root| vec![root])
    } else {
        serde_json::from_str(&json)
    };
    let roots: Vec<View> = roots.map_err(|error| error.to_string())?;
    let mut layout = Layout::default();
    for root in roots {
        root.add_to(&mut layout.nodes, 0);
    }
    if !layout.nodes.is_empty() && layout.nodes.iter().all(|node| node.bounds.is_empty()) {
        return Err("no view in it has a position".into());
    }
    Ok(layout)
}

impl View {
    /// The parser limits the nesting, and so the depth of this recursion.
    fn add_to(self, nodes: &mut Vec<Node>, depth: u32) {
        if self.off_screen {
            return;
        }
        let mut node = Node {
            depth,
            bounds: self.area().unwrap_or_default(),
            id: self.resource_id,
            text: self.text,
            description: self.content_desc,
            class: self.class,
            enabled: true,
            ..Node::default()
        };
        for flag in self.interactions.iter().chain(&self.state) {
            node.set_flag(flag.to_lowercase().replace('_', "-").as_bytes());
        }
        nodes.push(node);
        for child in self.children {
            child.add_to(nodes, depth + 1);
        }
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

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn nested_views_and_flags_in_capitals_are_read() {
        let list = r#"{"bounds": "[0,0][9,9]", "interactions": ["SCROLLABLE"], "children": [
            {"text": "Fern", "center": "[4,4]", "interactions": ["LONG_CLICKABLE"]}]}"#;
        for json in [list.to_owned(), format!("[{list}]")] {
            let nodes = parse(json.as_bytes()).unwrap().nodes;
            assert!(nodes[0].scrollable && nodes[1].long_clickable);
            assert_eq!((nodes[1].depth, nodes[1].text.as_str()), (1, "Fern"));
        }
    }

    #[test]
    fn an_unknown_shape_is_an_error_and_no_empty_screen() {
        assert!(parse(br#"{"views": [{"text": "Fern"}]}"#).is_err());
    }
}
