//! Reads the screen through one of four backends.
//!
//! `source` chooses the backend. This file reads through it, and runs `uiautomator dump` itself. `u2`
//! talks to the default reader, which `u2_jar` and `u2_patches` provide, and [`uiautomator2`] to Appium's
//! server, both through `http`. [`android_cli`] runs Google's CLI. [`hierarchy`] parses the XML of the first three,
//! `elements` turns any backend's layout into a tree, and `names` names what is in it.

pub mod android_cli;
mod elements;
pub mod hierarchy;
mod http;
mod names;
mod source;
mod u2;
mod u2_jar;
mod u2_patches;
pub mod uiautomator2;

use std::process;
use std::time::Duration;

use retap_store::{Error, FailureCode, Point, Result, Size, Tree, UiBackend};
use tokio::time::{Instant, sleep};
use tracing::debug;

use self::android_cli::AndroidCli;
pub use self::elements::{Layout, Node};
use self::http::RequestError;
use self::source::Source;
pub(super) use self::source::U2_HINT;
use self::u2::U2;
use self::uiautomator2::Session;
use super::adb::Device;
use super::status::{self, MARKER, Status};
use super::{Host, Idle, IdleStrategy, Ui};

const MIN_API_LEVEL: u32 = 26;
/// The least time for one attempt. `uiautomator dump` gives up by itself after ten seconds, and its
/// message explains more than a timeout would.
const MIN_ATTEMPT_TIMEOUT: Duration = Duration::from_secs(20);
const MIN_ATTEMPTS: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(100);
const NEVER_QUIET: &str =
    "it never goes quiet, which `uiautomator dump` waits for and a resident reader does not";
const OTHER_CLIENT: &str =
    "another UiAutomation client, such as Appium or Maestro, is using the device; stop it";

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
    /// Why the default reader is not the one in use, although no other was asked for.
    pub fallback_cause: Option<String>,
}

pub(super) struct Reading {
    pub tree: Tree,
    /// The package that owns the active window, or an empty string if the backend does not say.
    pub owner: String,
    pub status: Status,
    pub quarter_turns: u8,
}

impl Reader {
    pub async fn open(host: &Host, package: &str, ui: Ui, idle: Idle) -> Result<Self> {
        let device = &host.device;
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
            fallback_cause: None,
            model: lines.next().unwrap_or_default().to_owned(),
            display: status::display_size(&text).ok_or_else(|| {
                unavailable(device, "it reports no display").hint("wait until it has booted")
            })?,
        };
        // The exit status is that of the last command, which looks for `uiautomator`.
        let has_uiautomator = facts.status == 0;
        reader.source = reader
            .choose_source(host, ui.backend, has_uiautomator)
            .await?;
        debug!(
            api_level,
            backend = reader.descriptor().id,
            "chose how to read the screen"
        );
        Ok(reader)
    }

    /// Describes the backend for the log.
    pub fn descriptor(&self) -> UiBackend {
        self.source.descriptor(self.api_level)
    }

    pub fn build(&self) -> String {
        let reader = self.source.id();
        format!(
            "{}, Android API {}, read by {reader}",
            self.model, self.api_level
        )
    }

    /// Whether a server on the device reads the screen. It can also type any text, and time a double tap.
    pub fn is_resident(&self) -> bool {
        matches!(self.source, Source::U2(_) | Source::Server(_))
    }

    /// Adds any text, in any script, to the focused field. The inner error says why it cannot.
    pub async fn append_text(&mut self, text: &str) -> Result<Result<(), String>> {
        let server = match &self.source {
            Source::U2(server) => server,
            Source::Server(session) => return Ok(session.append_text(text).await),
            _ => return Ok(Err("adb types only ASCII".into())),
        };
        // u2.jar can only replace a field's content, or paste, which would overwrite the user's clipboard.
        let xml = server.layout(true, MIN_ATTEMPT_TIMEOUT).await;
        let xml = xml.map_err(|error| failed(&error.cause()))?;
        let layout = hierarchy::parse(xml.as_bytes()).map_err(invalid)?;
        let elements = layout.into_tree(self.display, "").elements;
        let Some(field) = elements
            .iter()
            .find(|field| field.focused && field.editable)
        else {
            return Ok(Err("no field has the focus".into()));
        };
        let held = field.value.as_deref().unwrap_or_default();
        if field.secure && !held.is_empty() {
            return Ok(Err("text that is not ASCII cannot be added to a password; name the field, to replace it".into()));
        }
        Ok(server
            .set_text(&field.class, &format!("{held}{text}"))
            .await)
    }

    /// Returns `None` unless the reader is resident.
    pub async fn double_tap(&self, point: Point) -> Option<Result<(), String>> {
        match &self.source {
            Source::U2(server) => Some(server.double_tap(point).await),
            Source::Server(session) => Some(session.double_tap(point).await),
            _ => None,
        }
    }

    /// Returns the layouts of all windows together, which only u2.jar is asked for.
    pub async fn all_windows(&self) -> Option<Layout> {
        let Source::U2(server) = &self.source else {
            return None;
        };
        let xml = server.layout(false, MIN_ATTEMPT_TIMEOUT).await.ok()?;
        hierarchy::parse(xml.as_bytes()).ok()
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
            Source::U2(server) => request.through_u2(server).await?,
            Source::Server(session) => request.through_server(session).await?,
            Source::Cli(cli) => request.through_cli(cli).await?,
        };
        if layout.nodes.is_empty() {
            return Err(failed("no window is active"));
        }
        let status = Status::parse(&status_output, &self.package);
        let quarter_turns = layout.quarter_turns;
        let owner = layout.owner().to_owned();
        // The activity in front does not own a system dialog or an overlay that lies over it.
        let location =
            if owner.is_empty() || owner == status.package() || status.location.is_empty() {
                status.location.clone()
            } else {
                format!("{owner}/Window")
            };
        Ok(Reading {
            tree: layout.into_tree(self.display, &location),
            owner,
            status,
            quarter_turns,
        })
    }

    pub async fn close(&mut self) {
        match &mut self.source {
            Source::U2(server) => server.close().await,
            Source::Server(session) => session.close().await,
            Source::Dump | Source::Cli(_) => {}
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

    async fn through_u2(&self, server: &mut U2) -> Result<(Layout, String)> {
        let reading_xml = server.layout(true, self.timeout);
        let reading_status = self.device.shell(&self.status_command);
        let (xml, status) = tokio::join!(reading_xml, reading_status);
        let status = status?.text();
        let xml = match xml {
            Ok(xml) => xml,
            Err(RequestError::Refused(cause)) => return Err(failed(&cause)),
            Err(RequestError::Gone(cause)) => {
                debug!("u2.jar is gone, so it is started again");
                let started = server.start().await;
                started.map_err(|cause| unavailable(self.device, &cause).hint(U2_HINT))?;
                return Err(failed(&format!("u2.jar keeps dying: {cause}")));
            }
        };
        let mut layout = hierarchy::parse(xml.as_bytes()).map_err(invalid)?;
        if !layout.nodes.is_empty()
            && let Some(text) = server.take_toast().await
        {
            // The server does not say where or how long it shows, so it is part of this one reading.
            layout.nodes.push(Node {
                class: "android.widget.Toast".into(),
                text,
                enabled: true,
                ..Node::default()
            });
        }
        Ok((layout, status))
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
        return Err(failed(NEVER_QUIET));
    }
    if output.contains("Killed") || output.contains("already registered") {
        return Err(failed(OTHER_CLIENT));
    }
    let first_line = output
        .lines()
        .find(|line| !line.is_empty())
        .unwrap_or("nothing");
    Err(failed(&format!("`uiautomator dump` said: {first_line}")))
}

/// Says whether a failure to read is of the kind that an app which does not answer causes.
pub(super) fn may_be_frozen(error: &Error) -> bool {
    let has_other_cause =
        error.message.contains(NEVER_QUIET) || error.message.contains(OTHER_CLIENT);
    error.code == FailureCode::UiSnapshotFailed && !has_other_cause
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
