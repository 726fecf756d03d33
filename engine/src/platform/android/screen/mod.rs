//! Reading the screen, by whichever backend.

pub mod android_cli;
mod elements;
pub mod hierarchy;
mod http;
pub mod uiautomator2;

use std::time::Duration;

use retap_store::{Error, FailureCode, Result, Size, Tree, UiBackend};
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep};

use self::android_cli::AndroidCli;
pub use self::elements::{Layout, Node};
use self::uiautomator2::Session;
use super::adb::Device;
use super::status::{self, MARKER, Status};
use super::{Backend, Idle, IdleStrategy, Ui};

const MIN_API_LEVEL: u32 = 26;
/// `uiautomator dump` gives up by itself after ten seconds, and its own words say more than a timeout.
const MIN_ATTEMPT_PATIENCE: Duration = Duration::from_secs(20);
const MIN_ATTEMPTS: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// What TapHound records for this backend, so that what it bound stays valid.
const DUMP_CONFIG_SHA256: &str = "e5118d7704efdbb4467d808f8ec08b799e73927326fa056fa89172895ae19a13";

enum Source {
    Dump,
    Server(Session),
    Cli(AndroidCli),
}

pub(super) struct Reader {
    device: Device,
    package: String,
    source: Source,
    counts_frames: bool,
    patience: Duration,
    api_level: u32,
    pub model: String,
    pub display: Size,
}

pub(super) struct Reading {
    pub tree: Tree,
    pub status: Status,
    pub quarter_turns: u8,
}

impl Reader {
    pub async fn open(device: &Device, package: &str, ui: Ui, idle: Idle) -> Result<Self> {
        let command = "getprop ro.build.version.sdk; getprop ro.product.model; wm size; command -v uiautomator";
        let facts = device.shell(command).await?;
        let text = facts.text();
        let mut lines = text.lines().map(str::trim);
        let api_level = lines
            .next()
            .and_then(|level| level.parse().ok())
            .unwrap_or(0);
        if api_level < MIN_API_LEVEL {
            let cause = format!("it has API level {api_level}, and retap needs {MIN_API_LEVEL}");
            return Err(unavailable(device, &cause).hint("use Android 8 or later"));
        }
        let mut reader = Self {
            device: device.clone(),
            package: package.to_owned(),
            source: Source::Dump,
            counts_frames: matches!(
                idle.strategy,
                IdleStrategy::Hybrid | IdleStrategy::FrameStats
            ),
            patience: Duration::from_millis(
                ui.snapshot_timeout_ms.unwrap_or(idle.timeout_ms).get(),
            ),
            api_level,
            model: lines.next().unwrap_or_default().to_owned(),
            display: status::display_size(&text).ok_or_else(|| {
                unavailable(device, "it reports no display").hint("wait until it has booted")
            })?,
        };
        reader.source = reader.choose(ui.backend, facts.status == 0).await?;
        Ok(reader)
    }

    /// A trial dump costs seconds, so `auto` makes one only if there is another backend to turn to.
    async fn choose(&mut self, backend: Backend, has_uiautomator: bool) -> Result<Source> {
        match (backend, AndroidCli::find(&self.device.serial)) {
            (Backend::AppiumUiautomator2, _) => Ok(Source::Server(Session::open(&self.device).await?)),
            (Backend::AndroidCli, Some(cli)) => Ok(Source::Cli(cli)),
            (Backend::AndroidCli, None) => {
                Err(unavailable(&self.device, "android-cli needs Google's `android` on PATH")
                    .hint("install the Android CLI, or choose another backend"))
            }
            (Backend::Auto, Some(cli)) => {
                let can_dump = has_uiautomator && self.read().await.is_ok();
                Ok(if can_dump || cli.layout(MIN_ATTEMPT_PATIENCE).await.is_err() {
                    Source::Dump
                } else {
                    Source::Cli(cli)
                })
            }
            _ if has_uiautomator => Ok(Source::Dump),
            _ => Err(unavailable(&self.device, "it has no `uiautomator` command")
                .hint("run `retap doctor android --install`, then pass --ui-backend appium-uiautomator2")),
        }
    }

    pub fn descriptor(&self) -> UiBackend {
        let hashed = |settings: &str| format!("{:x}", Sha256::digest(settings));
        let (id, config_sha256) = match self.source {
            Source::Dump => ("system-uiautomator", DUMP_CONFIG_SHA256.to_owned()),
            Source::Server(_) => ("appium-uiautomator2", hashed(uiautomator2::SETTINGS)),
            Source::Cli(_) => ("android-cli", hashed("layout")),
        };
        let engine_version = format!("android-api-{}", self.api_level);
        UiBackend {
            id: id.into(),
            adapter_version: format!("{id}-v1"),
            engine_version,
            config_sha256,
        }
    }

    pub fn build(&self) -> String {
        format!("{}, Android API {}", self.model, self.api_level)
    }

    pub fn server(&mut self) -> Option<&mut Session> {
        if let Source::Server(session) = &mut self.source {
            Some(session)
        } else {
            None
        }
    }

    pub async fn status(&self) -> Result<Status> {
        let output = self
            .device
            .shell(&Status::command(&self.package, self.counts_frames))
            .await?;
        Ok(Status::parse(&output.text(), &self.package))
    }

    /// Tries again while the screen is unreadable, as it is between two activities.
    pub async fn read(&mut self) -> Result<Reading> {
        let (deadline, mut attempts) = (Instant::now() + self.patience, 0);
        loop {
            attempts += 1;
            match self.attempt().await {
                Ok((layout, status)) => {
                    let quarter_turns = layout.quarter_turns;
                    return Ok(Reading {
                        tree: layout.into_tree(self.display, &status.location),
                        status,
                        quarter_turns,
                    });
                }
                Err(error)
                    if matches!(
                        error.code,
                        FailureCode::UiSnapshotFailed | FailureCode::UiSnapshotInvalid
                    ) && (attempts < MIN_ATTEMPTS || Instant::now() < deadline) =>
                {
                    sleep(RETRY_PAUSE).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn attempt(&mut self) -> Result<(Layout, Status)> {
        let patience = self.patience.max(MIN_ATTEMPT_PATIENCE);
        let status_command = Status::command(&self.package, self.counts_frames);
        let (layout, status) = match &mut self.source {
            Source::Dump => {
                // A dump that fails leaves its file alone, so the file must never outlive a read.
                let file = format!("/data/local/tmp/retap-{}.xml", std::process::id());
                let command = format!(
                    "rm -f {file}; uiautomator dump {file}; cat {file}; rm -f {file}; {status_command}"
                );
                let output = self.device.shell_within(&command, patience).await?;
                let output = output.ok_or_else(|| failed("`uiautomator dump` did not finish"))?;
                let split = output
                    .stdout
                    .windows(MARKER.len())
                    .rposition(|window| window == MARKER.as_bytes());
                let (dump, status) = output.stdout.split_at(split.unwrap_or(0));
                (
                    dumped(dump, &output.stderr)?,
                    String::from_utf8_lossy(status).into_owned(),
                )
            }
            Source::Server(session) => {
                let (source, status) =
                    tokio::join!(session.source(patience), self.device.shell(&status_command));
                let status = status?.text();
                (
                    hierarchy::parse(source?.as_bytes()).map_err(invalid)?,
                    status,
                )
            }
            Source::Cli(cli) => {
                let layout = cli.layout(patience).await;
                let status = self
                    .device
                    .shell(&format!("{status_command}; {}", status::ROTATION_COMMAND))
                    .await?
                    .text();
                (
                    Layout {
                        quarter_turns: status::quarter_turns(&status),
                        ..layout?
                    },
                    status,
                )
            }
        };
        if layout.nodes.is_empty() {
            return Err(failed("no window is active"));
        }
        Ok((layout, Status::parse(&status, &self.package)))
    }

    pub async fn close(&mut self) {
        if let Some(session) = self.server() {
            session.close().await;
        }
    }
}

/// `uiautomator dump` exits 0 even when it fails, so only its output tells.
fn dumped(stdout: &[u8], stderr: &[u8]) -> Result<Layout> {
    if let Some(start) = stdout.iter().position(|&byte| byte == b'<') {
        return hierarchy::parse(&stdout[start..]).map_err(invalid);
    }
    let said = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
    Err(failed(&if said.contains("could not get idle state") {
        "it never goes quiet, which `uiautomator dump` waits for; --ui-backend appium-uiautomator2 does not".into()
    } else if said.contains("Killed") || said.contains("already registered") {
        "another UiAutomation client, such as Appium or Maestro, is using the device; stop it"
            .into()
    } else {
        format!(
            "`uiautomator dump` said: {}",
            said.lines()
                .find(|line| !line.is_empty())
                .unwrap_or("nothing")
        )
    }))
}

fn failed(cause: &str) -> Error {
    Error::check_failed(
        FailureCode::UiSnapshotFailed,
        format!("cannot read the screen: {cause}"),
    )
    .hint("check that the device is awake and unlocked")
}

fn invalid(cause: String) -> Error {
    Error::check_failed(
        FailureCode::UiSnapshotInvalid,
        format!("the device gave a layout that is not valid: {cause}"),
    )
    .hint("try another --ui-backend")
}

fn unavailable(device: &Device, cause: &str) -> Error {
    Error::environment(
        FailureCode::UiBackendUnavailable,
        format!("cannot read the screen of {}: {cause}", device.serial),
    )
}
