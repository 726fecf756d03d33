//! Reads the screen through one of three backends.
//!
//! This file chooses the backend and runs `uiautomator dump`. [`uiautomator2`] talks to Appium's
//! server, through `http`, and [`android_cli`] runs Google's CLI. [`hierarchy`] parses the XML of the
//! first two, and `elements` turns any backend's layout into a tree.

pub mod android_cli;
mod elements;
pub mod hierarchy;
mod http;
pub mod uiautomator2;

use std::process;
use std::time::Duration;

use retap_store::{Error, FailureCode, Result, Size, Tree, UiBackend};
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep};
use tracing::debug;

use self::android_cli::AndroidCli;
pub use self::elements::{Layout, Node};
use self::uiautomator2::Session;
use super::adb::Device;
use super::status::{self, MARKER, Status};
use super::{Backend, Idle, IdleStrategy, Ui};

const MIN_API_LEVEL: u32 = 26;
/// The least time for one attempt. `uiautomator dump` gives up by itself after ten seconds, and its
/// message explains more than a timeout would.
const MIN_ATTEMPT_TIMEOUT: Duration = Duration::from_secs(20);
const MIN_ATTEMPTS: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// The hash that TapHound records for `uiautomator dump`. Using it keeps TapHound's bindings valid.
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
    /// How long a read keeps trying.
    timeout: Duration,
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
            timeout: Duration::from_millis(ui.snapshot_timeout_ms.unwrap_or(idle.timeout_ms).get()),
            api_level,
            model: lines.next().unwrap_or_default().to_owned(),
            display: status::display_size(&text).ok_or_else(|| {
                unavailable(device, "it reports no display").hint("wait until it has booted")
            })?,
        };
        // The exit status is that of the last command, which looks for `uiautomator`.
        let has_uiautomator = facts.status == 0;
        reader.source = reader.choose_source(ui.backend, has_uiautomator).await?;
        debug!(
            api_level,
            backend = reader.descriptor().id,
            "chose how to read the screen"
        );
        Ok(reader)
    }

    async fn choose_source(&mut self, backend: Backend, has_uiautomator: bool) -> Result<Source> {
        match (backend, AndroidCli::find(&self.device.serial)) {
            (Backend::AppiumUiautomator2, _) => {
                let session = Session::open(&self.device).await?;
                Ok(Source::Server(session))
            }
            (Backend::AndroidCli, Some(cli)) => Ok(Source::Cli(cli)),
            (Backend::AndroidCli, None) => {
                let cause = "android-cli needs Google's `android` on PATH";
                let hint = "install the Android CLI, or choose another backend";
                Err(unavailable(&self.device, cause).hint(hint))
            }
            // A trial dump takes seconds, so `auto` makes one only if it has another backend to try.
            (Backend::Auto, Some(cli)) => {
                if has_uiautomator && self.read().await.is_ok() {
                    return Ok(Source::Dump);
                }
                debug!("`uiautomator dump` does not work, so the Android CLI is tried");
                match cli.layout(MIN_ATTEMPT_TIMEOUT).await {
                    Ok(_) => Ok(Source::Cli(cli)),
                    Err(_) => Ok(Source::Dump),
                }
            }
            _ if has_uiautomator => Ok(Source::Dump),
            _ => {
                let hint = "run `retap doctor android --install`, then pass --ui-backend appium-uiautomator2";
                Err(unavailable(&self.device, "it has no `uiautomator` command").hint(hint))
            }
        }
    }

    /// Describes the backend for the log.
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

    /// Reads the screen, and tries again while it is unreadable, as it is between two activities.
    pub async fn read(&mut self) -> Result<Reading> {
        let deadline = Instant::now() + self.timeout;
        let mut attempts = 0;
        loop {
            attempts += 1;
            let error = match self.read_once().await {
                Ok(reading) => return Ok(reading),
                Err(error) => error,
            };
            let is_temporary = matches!(
                error.code,
                FailureCode::UiSnapshotFailed | FailureCode::UiSnapshotInvalid
            );
            let may_retry = attempts < MIN_ATTEMPTS || Instant::now() < deadline;
            if !is_temporary || !may_retry {
                return Err(error);
            }
            debug!(
                code = error.code.as_str(),
                attempts, "reading the screen again"
            );
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn read_once(&mut self) -> Result<Reading> {
        let request = ReadRequest {
            device: &self.device,
            status_command: Status::command(&self.package, self.counts_frames),
            timeout: self.timeout.max(MIN_ATTEMPT_TIMEOUT),
        };
        let (layout, status_output) = match &mut self.source {
            Source::Dump => request.through_dump().await?,
            Source::Server(session) => request.through_server(session).await?,
            Source::Cli(cli) => request.through_cli(cli).await?,
        };
        if layout.nodes.is_empty() {
            return Err(failed("no window is active"));
        }
        let status = Status::parse(&status_output, &self.package);
        let quarter_turns = layout.quarter_turns;
        Ok(Reading {
            tree: layout.into_tree(self.display, &status.location),
            status,
            quarter_turns,
        })
    }

    pub async fn close(&mut self) {
        if let Some(session) = self.server() {
            session.close().await;
        }
    }
}

/// One attempt to get a layout, together with the output of the status command.
struct ReadRequest<'a> {
    device: &'a Device,
    status_command: String,
    timeout: Duration,
}

impl ReadRequest<'_> {
    async fn through_dump(&self) -> Result<(Layout, String)> {
        // A dump that fails leaves an old file as it is, so the file must never outlive a read.
        let file = format!("/data/local/tmp/retap-{}.xml", process::id());
        let command = format!(
            "rm -f {file}; uiautomator dump {file}; cat {file}; rm -f {file}; {}",
            self.status_command
        );
        let Some(output) = self.device.shell_within(&command, self.timeout).await? else {
            return Err(failed("`uiautomator dump` did not finish"));
        };
        let status_start = output
            .stdout
            .windows(MARKER.len())
            .rposition(|window| window == MARKER.as_bytes());
        let (dump, status) = output.stdout.split_at(status_start.unwrap_or(0));
        let layout = parse_dump(dump, &output.stderr)?;
        Ok((layout, String::from_utf8_lossy(status).into_owned()))
    }

    async fn through_server(&self, session: &mut Session) -> Result<(Layout, String)> {
        let reading_xml = session.source(self.timeout);
        let reading_status = self.device.shell(&self.status_command);
        let (xml, status) = tokio::join!(reading_xml, reading_status);
        let status = status?.text();
        let layout = hierarchy::parse(xml?.as_bytes()).map_err(invalid)?;
        Ok((layout, status))
    }

    async fn through_cli(&self, cli: &AndroidCli) -> Result<(Layout, String)> {
        let layout = cli.layout(self.timeout).await;
        let command = format!("{}; {}", self.status_command, status::ROTATION_COMMAND);
        let output = self.device.shell(&command).await?.text();
        // The layout's error comes second, because a lost device would explain it.
        let mut layout = layout?;
        layout.quarter_turns = status::quarter_turns(&output);
        Ok((layout, output))
    }
}

/// Parses the output of `uiautomator dump`, which exits with 0 even when it fails.
fn parse_dump(stdout: &[u8], stderr: &[u8]) -> Result<Layout> {
    if let Some(start) = stdout.iter().position(|&byte| byte == b'<') {
        return hierarchy::parse(&stdout[start..]).map_err(invalid);
    }
    let output = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
    if output.contains("could not get idle state") {
        let cause = "it never goes quiet, which `uiautomator dump` waits for; --ui-backend appium-uiautomator2 does not";
        return Err(failed(cause));
    }
    if output.contains("Killed") || output.contains("already registered") {
        let cause =
            "another UiAutomation client, such as Appium or Maestro, is using the device; stop it";
        return Err(failed(cause));
    }
    let first_line = output
        .lines()
        .find(|line| !line.is_empty())
        .unwrap_or("nothing");
    Err(failed(&format!("`uiautomator dump` said: {first_line}")))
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
