//! Runs a project's web app: installs it, starts it, waits until it answers, and stops it.
//!
//! `settings` and `package` say how to start the app, and `port` reserves its port. An app that has
//! no server of its own is served by `folder`. `metro` serves the JavaScript of a React Native app.

mod folder;
mod metro;
mod package;
mod port;
mod settings;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use retap_store::{Error, FailureCode, Project, RepositoryApp, Result};
use tokio::task::spawn_blocking;
use tokio_util::task::AbortOnDropHandle;
use tracing::debug;
use url::Url;

pub(super) use self::metro::Metro;
pub(super) use self::package::Package;
use self::port::Port;
pub use self::settings::WebSettings;
use super::{App, Recipe};
use crate::support::process::{Supervised, command_line, complete};
use crate::support::{Context, http};

const HOST: &str = "127.0.0.1";
const DEFAULT_READY_TIMEOUT_MS: u32 = 60_000;
const READY_POLL_INTERVAL: Duration = Duration::from_millis(40);

/// A web app that retap started. Dropping it stops the app.
pub(crate) struct Server {
    pub url: Url,
    /// What a run records, so that it can start the app again.
    pub managed: RepositoryApp,
    source: Source,
    ready_timeout: Duration,
    process: Option<Supervised>,
    _file_server: Option<AbortOnDropHandle<()>>,
    port: Port,
}

enum Source {
    /// Static files, which retap serves itself.
    Folder(PathBuf),
    /// Builds the command that serves the app on a given port.
    Program(Box<dyn Fn(u16) -> Command + Send + Sync>),
}

/// The port that an app must have, or would like to have.
#[derive(Default)]
struct PortNeeds {
    required: Option<u16>,
    preferred: Option<u16>,
}

impl Server {
    /// Starts the app and waits until it answers. `last_port` is the port that the app had in a run
    /// that is being replayed.
    pub async fn start(
        context: &Context,
        project: &Project,
        app: &App,
        managed: RepositoryApp,
        last_port: Option<u16>,
    ) -> Result<Self> {
        let settings = WebSettings::of(project)?;
        let folder = app.source_in(&project.dir);
        let (source, ports) = match (&app.recipe, settings.start) {
            (Recipe::Command, Some(start)) => (shell(start, folder), PortNeeds::default()),
            (Recipe::Node, _) => prepare_package(context, &project.dir, folder).await?,
            _ => (Source::Folder(folder), PortNeeds::default()),
        };
        let required = settings.port.map(u16::from).or(ports.required);
        let mut port = Port::claim(context, required, &[last_port, ports.preferred])?;
        let url = start_url(port.number, &settings.path.unwrap_or_default())?;
        let file_server = match (&source, port.listener.take()) {
            (Source::Folder(folder), Some(listener)) => {
                debug!(port = port.number, "serving static files");
                Some(folder::serve(folder, listener)?)
            }
            // The listener is closed here, so that the app's own server can bind the port.
            _ => None,
        };
        let ready_timeout_ms = settings
            .ready_timeout_ms
            .unwrap_or(DEFAULT_READY_TIMEOUT_MS);
        let ready_timeout = Duration::from_millis(ready_timeout_ms.into());
        let mut server = Self {
            url,
            managed,
            source,
            ready_timeout,
            process: None,
            _file_server: file_server,
            port,
        };
        server.restart(context).await?;
        Ok(server)
    }

    /// Gives the app a new process on the same port. Static files have no state to lose.
    pub async fn restart(&mut self, context: &Context) -> Result<()> {
        let Source::Program(program) = &self.source else {
            return Ok(());
        };
        self.process = None;
        let mut command = program(self.port.number);
        command.env("PORT", self.port.number.to_string()).envs([
            ("HOST", HOST),
            ("BROWSER", "none"),
            ("CI", "true"),
        ]);
        let words = command_line(&command);
        context.progress(format!("starting {words}"));
        let process = self.process.insert(Supervised::start(command)?);
        let port = self.port.number;
        let started = Instant::now();
        debug!(port, timeout = ?self.ready_timeout, "waiting for the app's server to answer");
        let cause = tokio::select! {
            status = process.exited() => {
                debug!(port, %status, "the app's server exited before it answered");
                format!("ended before it answered ({status})")
            }
            has_answered = wait_for_answer(&self.url, self.ready_timeout) => {
                debug!(port, has_answered, waited = ?started.elapsed(), "stopped waiting for the app's server");
                if has_answered {
                    return Ok(());
                }
                format!("did not answer at {} within {:?}", self.url, self.ready_timeout)
            }
        };
        let message = format!("`{words}` {cause}; {}", process.last_output());
        let hint = "in project.json, `web.start` sets the command, `web.port` its port and `web.readyTimeoutMs` the wait";
        Err(Error::environment(FailureCode::ServerFailed, message).hint(hint))
    }
}

fn start_url(port: u16, path: &str) -> Result<Url> {
    let path = path.trim_start_matches('/');
    Url::parse(&format!("http://{HOST}:{port}/{path}")).map_err(|error| {
        Error::input(
            FailureCode::ConfigInvalid,
            format!("`web.path` is not a path: {error}"),
        )
    })
}

fn shell(script: String, folder: PathBuf) -> Source {
    Source::Program(Box::new(move |_| {
        let mut command = Command::new("sh");
        command.args(["-c", &script]).current_dir(&folder);
        command
    }))
}

/// Installs and builds a Node package as needed, and says how to serve it.
async fn prepare_package(
    context: &Context,
    root: &Path,
    folder: PathBuf,
) -> Result<(Source, PortNeeds)> {
    let package = Package::read(&folder)?;
    let script = package.serve_script();
    match package.install_command(root) {
        Some(install) => complete(context, FailureCode::InstallFailed, install).await?,
        None => debug!("skipping the install, because every dependency is present"),
    }
    // A dev server compiles on demand, so it needs no build.
    let has_dev_server = script.as_ref().is_some_and(|script| script.name == "dev");
    let needs_build = package.script("build").is_some() && !has_dev_server;
    debug!(
        needs_build,
        serve_script = script.as_ref().map(|script| script.name),
        "read the package's scripts"
    );
    if needs_build {
        let build = package.run_command(root, "build", &[]);
        complete(context, FailureCode::BuildFailed, build).await?;
    }
    let Some(script) = script else {
        let site = static_site(folder, needs_build);
        return Ok((Source::Folder(site), PortNeeds::default()));
    };
    // A known framework takes its port from a flag. Any other server may ignore `PORT`, so it needs
    // the port that it declares.
    let ports = match script.default_port() {
        Some(default) => PortNeeds {
            required: None,
            preferred: script.declared_port.or(Some(default)),
        },
        None => PortNeeds {
            required: script.declared_port,
            preferred: None,
        },
    };
    let root = root.to_owned();
    let command = move |port| package.run_command(&root, script.name, &script.flags(port));
    Ok((Source::Program(Box::new(command)), ports))
}

/// The folder of a package that holds its `index.html`. The output of a fresh build is preferred.
fn static_site(package_folder: PathBuf, was_built: bool) -> PathBuf {
    let names = if was_built {
        ["dist", "build", "out", ".", "public", "src"]
    } else {
        [".", "public", "src", "dist", "build", "out"]
    };
    for name in names {
        let site = package_folder.join(name);
        if site.join("index.html").is_file() {
            return site;
        }
    }
    package_folder
}

/// Polls the URL until it answers with any status, and returns whether it did so in time. One
/// request may use all the time that is left, because a dev server compiles the page for it.
async fn wait_for_answer(url: &Url, timeout: Duration) -> bool {
    let deadline = Instant::now() + timeout;
    while Instant::now() < deadline {
        let remaining = deadline.saturating_duration_since(Instant::now());
        let request = http::agent(url.as_str(), remaining).get(url.as_str());
        let has_answered = spawn_blocking(|| request.call().is_ok()).await;
        if has_answered.unwrap_or(false) {
            return true;
        }
        tokio::time::sleep(READY_POLL_INTERVAL).await;
    }
    false
}
