//! Runs Metro, the server from which a debug build of React Native loads its JavaScript.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use retap_store::{Error, FailureCode, Result};
use serde::Deserialize;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tracing::debug;

use super::port::Port;
use super::{HOST, Package, READY_POLL_INTERVAL};
use crate::support::process::{Supervised, command_line, without_colour};
use crate::support::{Context, http};
use crate::target::apps::react_native::ReactNative;

/// Metro lists every file of the project before it answers.
const START_TIMEOUT: Duration = Duration::from_secs(180);
const STATUS_TIMEOUT: Duration = Duration::from_secs(5);
const BUNDLE_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_ANSWER_BYTES: u64 = 1 << 20;
/// How many lines of a compiler's message an error quotes.
const QUOTED_LINES: usize = 12;
/// With one of these, a `start` script has chosen where Metro listens, and retap's flags would clash.
const ADDRESS_FLAGS: [&str; 8] = [
    "--port",
    "-p",
    "--host",
    "--lan",
    "--localhost",
    "--tunnel",
    "--offline",
    "--https",
];

/// A Metro that serves a project. Dropping it stops the server, unless somebody else had started that.
pub(in crate::target::apps) struct Metro {
    pub port: u16,
    _process: Option<Supervised>,
    _reserved: Option<Port>,
}

/// What a running Metro says about itself.
struct Status {
    /// Old versions do not say it.
    project_root: Option<PathBuf>,
}

impl Metro {
    /// Uses the project's Metro if it runs, or else starts it. It returns once the app's JavaScript is compiled.
    pub async fn ensure(context: &Context, app: &ReactNative) -> Result<Self> {
        let port = app.metro_port()?;
        let metro = match status(port).await {
            Some(status) => Self::reuse(app, port, status)?,
            None => Self::start(context, app, port).await?,
        };
        if let Some(entry) = entry_module(app) {
            context.progress("waiting for Metro to compile the app");
            metro.compile(app, entry).await?;
        }
        Ok(metro)
    }

    fn reuse(app: &ReactNative, port: u16, status: Status) -> Result<Self> {
        if let Some(root) = status.project_root
            && root.canonicalize().ok() != app.root.canonicalize().ok()
        {
            let holder = format!("the Metro of another project, {}", root.display());
            return Err(port_busy(port, &holder));
        }
        debug!(port, "the project's Metro is already running");
        Ok(Self {
            port,
            _process: None,
            _reserved: None,
        })
    }

    async fn start(context: &Context, app: &ReactNative, port: u16) -> Result<Self> {
        app.install_packages(context).await?;
        let mut reserved = Port::claim(context, Some(port), &[])
            .map_err(|_| port_busy(port, "another program"))?;
        reserved.listener = None;
        let command = start_command(app, port)?;
        let words = command_line(&command);
        context.progress(format!("starting {words}"));
        let process = Supervised::start(command)?;
        let answers = async {
            while status(port).await.is_none() {
                sleep(READY_POLL_INTERVAL).await;
            }
        };
        let failure = tokio::select! {
            () = answers => None,
            status = process.exited() => Some(format!("ended before it answered ({status})")),
            () = sleep(START_TIMEOUT) => Some(format!("did not answer within {START_TIMEOUT:?}")),
        };
        if let Some(cause) = failure {
            let message = format!(
                "Metro, started as `{words}`, {cause}; {}",
                process.last_output()
            );
            return Err(Error::environment(FailureCode::ServerFailed, message).hint(
                "start Metro yourself and mend what it reports; retap uses one that is running",
            ));
        }
        debug!(port, "Metro answers");
        Ok(Self {
            port,
            _process: Some(process),
            _reserved: Some(reserved),
        })
    }

    /// Asks for the bundle as the app will. The first one takes longer than a launch may, and an error in it is a
    /// failed build rather than a fault of the running app.
    async fn compile(&self, app: &ReactNative, entry: &str) -> Result<()> {
        let url = format!(
            "http://{HOST}:{}/{entry}.bundle?platform={}&dev=true&lazy=true&minify=false",
            self.port, app.platform
        );
        let refusal = spawn_blocking(move || fetch_bundle(&url))
            .await
            .map_err(|error| Error::internal(error.to_string()))?
            .map_err(|error| {
                Error::environment(
                    FailureCode::ServerFailed,
                    format!("Metro sent no bundle: {error}"),
                )
                .hint("start Metro yourself and see what it reports")
            })?;
        let Some(refusal) = refusal else {
            return Ok(());
        };
        let text = without_colour(&refusal);
        let lines: Vec<&str> = text.lines().take(QUOTED_LINES).collect();
        let message = format!("Metro cannot compile the app:\n{}", lines.join("\n"));
        Err(Error::environment(FailureCode::BuildFailed, message).hint("mend the app's JavaScript"))
    }
}

fn port_busy(port: u16, holder: &str) -> Error {
    let message = format!("the app looks for Metro on port {port}, which is taken by {holder}");
    Error::environment(FailureCode::PortBusy, message)
        .hint("stop that, or set RCT_METRO_PORT to a free port and build the app again")
}

/// The project's `start` script if that runs Metro, since it may set variables or a configuration; else Metro itself.
fn start_command(app: &ReactNative, port: u16) -> Result<Command> {
    let package = Package::read(&app.root)?;
    let last_command = last_start_command(&package);
    let is_expo = uses_expos_command(app, &package);
    let (tool, host_flags): (_, &[&str]) = if is_expo {
        ("expo", &["--localhost"])
    } else {
        ("react-native", &["--host", HOST])
    };
    let mut flags = vec!["--port".to_owned(), port.to_string()];
    flags.extend(host_flags.iter().map(|&flag| flag.to_owned()));

    let names_address = last_command
        .split([' ', '='])
        .any(|word| ADDRESS_FLAGS.contains(&word));
    if last_command.contains(&format!("{tool} start")) && !names_address {
        return Ok(package.run_command(&app.project, "start", &flags));
    }
    let mut command = Command::new("npx");
    command
        .args(["--no-install", tool, "start"])
        .args(flags)
        .current_dir(&app.root);
    Ok(command)
}

/// The last command of the `start` script, which is the one that gets extra flags.
fn last_start_command(package: &Package) -> &str {
    let script = package.script("start").unwrap_or_default();
    script.rsplit(['&', ';', '|']).next().unwrap_or_default()
}

/// A bare project may depend on Expo's modules and still use React Native's own command.
fn uses_expos_command(app: &ReactNative, package: &Package) -> bool {
    app.is_expo && !last_start_command(package).contains("react-native start")
}

/// The module that the app asks for, unless the project has moved it.
fn entry_module(app: &ReactNative) -> Option<&'static str> {
    if uses_expos_command(app, &Package::read(&app.root).ok()?) {
        return Some(".expo/.virtual-metro-entry");
    }
    let names = ["index.js", "index.jsx", "index.ts", "index.tsx"];
    let has_index = names.iter().any(|name| app.root.join(name).is_file());
    has_index.then_some("index")
}

/// Returns `None` if no Metro answers on the port.
async fn status(port: u16) -> Option<Status> {
    let asking = spawn_blocking(move || {
        let url = format!("http://{HOST}:{port}/status");
        let mut response = http::agent(&url, STATUS_TIMEOUT).get(&url).call().ok()?;
        let body = response.body_mut().with_config().limit(MAX_ANSWER_BYTES);
        if body.read_to_string().ok()? != "packager-status:running" {
            return None;
        }
        let header = response.headers().get("x-react-native-project-root");
        let encoded = header.and_then(|value| value.to_str().ok());
        let project_root =
            encoded.map(|root| PathBuf::from(&*percent_decode_str(root).decode_utf8_lossy()));
        Some(Status { project_root })
    });
    asking.await.ok()?
}

/// Reads a bundle to its end. If Metro cannot compile it, the result is Metro's message.
fn fetch_bundle(url: &str) -> Result<Option<String>, ureq::Error> {
    #[derive(Deserialize)]
    struct Refusal {
        message: String,
    }
    let mut response = http::agent(url, BUNDLE_TIMEOUT).get(url).call()?;
    if !response.status().is_server_error() {
        debug!(status = %response.status(), "Metro answered the request for a bundle");
        io::copy(&mut response.body_mut().as_reader(), &mut io::sink())?;
        return Ok(None);
    }
    let body = response
        .body_mut()
        .with_config()
        .limit(MAX_ANSWER_BYTES)
        .read_to_string()?;
    let refusal = serde_json::from_str::<Refusal>(&body);
    Ok(Some(refusal.map_or(body, |refusal| refusal.message)))
}
