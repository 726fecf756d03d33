//! Google's `android` command: its layout, and the labels on its annotated screenshots.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use retap_store::{Point, Rect, Result};
use serde::Deserialize;
use tokio::process::Command;
use tokio::time::timeout;

use super::hierarchy::{bounds, numbers};
use super::{Layout, Node};
use crate::driver::Annotated;

const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct AndroidCli {
    program: PathBuf,
    device: String,
}

/// The keys are spelt in two ways, depending on the version.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Listed {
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
    let listed: Vec<Listed> = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    let node = |listed: Listed| {
        let at_center = || {
            numbers(&listed.center).map(|[x, y]| Rect {
                x,
                y,
                width: 1,
                height: 1,
            })
        };
        let mut node = Node {
            bounds: bounds(&listed.bounds)
                .or_else(at_center)
                .unwrap_or_default(),
            id: listed.resource_id,
            text: listed.text,
            description: listed.content_desc,
            class: listed.class,
            enabled: true,
            ..Node::default()
        };
        listed
            .interactions
            .iter()
            .chain(&listed.state)
            .for_each(|flag| node.set(flag.as_bytes()));
        node
    };
    Ok(Layout {
        quarter_turns: 0,
        nodes: listed
            .into_iter()
            .filter(|it| !it.off_screen)
            .map(node)
            .collect(),
    })
}

impl AndroidCli {
    pub fn find(serial: &str) -> Option<Self> {
        Some(Self {
            program: which::which("android").ok()?,
            device: format!("--device={serial}"),
        })
    }

    pub async fn layout(&self, patience: Duration) -> Result<Layout> {
        let json = self
            .run(&["layout", &self.device], patience)
            .await
            .map_err(|cause| super::failed(&cause))?;
        parse(&json).map_err(super::invalid)
    }

    pub async fn find_label(&self, label: &str, folder: &Path) -> Annotated {
        let file = folder.join("annotated.png");
        let find = async {
            let output = format!("--output={}", file.display());
            self.run(
                &["screen", "capture", &output, "--annotate", &self.device],
                PATIENCE,
            )
            .await?;
            let (screenshot, string) = (
                format!("--screenshot={}", file.display()),
                format!("--string={label}"),
            );
            let answer = self
                .run(&["screen", "resolve", &screenshot, &string], PATIENCE)
                .await?;
            let answer = String::from_utf8_lossy(&answer);
            let point = numbers(&answer)
                .filter(|&[x, y]| x >= 0 && y >= 0)
                .map(|[x, y]| Point { x, y });
            point.ok_or_else(|| {
                format!(
                    "`android screen resolve` gave no point but {:?}",
                    answer.trim()
                )
            })
        };
        Annotated {
            point: find.await,
            screenshot: tokio::fs::read(&file).await.ok(),
        }
    }

    async fn run(&self, arguments: &[&str], patience: Duration) -> Result<Vec<u8>, String> {
        let running = Command::new(&self.program)
            .args(arguments)
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output();
        let complaint = match timeout(patience, running).await {
            Ok(Ok(output)) if output.status.success() => return Ok(output.stdout),
            Ok(Ok(output)) => String::from_utf8_lossy(&[output.stderr, output.stdout].concat())
                .trim()
                .to_owned(),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it did not finish".into(),
        };
        Err(format!("`android {}` failed: {complaint}", arguments[0]))
    }
}
