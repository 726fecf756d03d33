//! Managed web targets: install, start, wait until the app answers, and stop.

mod folder;
mod package;
mod port;
mod settings;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use retap_store::{Error, FailureCode, Managed, Project, Result};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

pub(super) use self::package::Package;
use self::port::Port;
pub use self::settings::WebSettings;
use super::{App, Recipe};
use crate::support::Context;
use crate::support::process::{Supervised, complete, spelled};

const HOST: &str = "127.0.0.1";
const DEFAULT_READY_MS: u32 = 60_000;
const READY_POLL: Duration = Duration::from_millis(40);

/// A web app that retap started. Dropping it stops the app.
pub(crate) struct Server {
    pub url: Url,
    /// What a run records, so that it can start the app again.
    pub managed: Managed,
    source: Source,
    ready_within: Duration,
    process: Option<Supervised>,
    _files: Option<AbortOnDropHandle<()>>,
    port: Port,
}

enum Source {
    Folder(PathBuf),
    Program(Box<dyn Fn(u16) -> Command + Send + Sync>),
}

/// What an app wants of its port.
#[derive(Default)]
struct Ports {
    required: Option<u16>,
    preferred: Option<u16>,
}

impl Server {
    /// `last_port` is the one on which a run that is now repeated found the app.
    pub async fn start(
        context: &Context,
        project: &Project,
        app: &App,
        managed: Managed,
        last_port: Option<u16>,
    ) -> Result<Self> {
        let settings = WebSettings::of(project)?;
        let folder = app.source_in(&project.dir);
        let (source, ports) = match (&app.recipe, settings.start) {
            (Recipe::Command, Some(start)) => (shell(start, folder), Ports::default()),
            (Recipe::Node, _) => prepare_package(context, &project.dir, folder).await?,
            _ => (Source::Folder(folder), Ports::default()),
        };
        let required = settings.port.map(u16::from).or(ports.required);
        let mut port = Port::claim(context, required, &[last_port, ports.preferred])?;
        let path = settings.path.unwrap_or_default();
        let url = Url::parse(&format!(
            "http://{HOST}:{}/{}",
            port.number,
            path.trim_start_matches('/')
        ))
        .map_err(|error| {
            Error::input(
                FailureCode::ConfigInvalid,
                format!("`web.path` is not a path: {error}"),
            )
        })?;
        let files = match (&source, port.listener.take()) {
            (Source::Folder(folder), Some(listener)) => Some(folder::serve(folder, listener)?),
            _ => None,
        };
        let ready_within =
            Duration::from_millis(settings.ready_timeout_ms.unwrap_or(DEFAULT_READY_MS).into());
        let mut server = Self {
            url,
            managed,
            source,
            ready_within,
            process: None,
            _files: files,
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
        let words = spelled(&command);
        context.progress(format!("starting {words}"));
        let process = self.process.insert(Supervised::start(command)?);
        let cause = tokio::select! {
            status = process.exited() => format!("ended before it answered ({status})"),
            answered = answers(&self.url, self.ready_within) => match answered {
                true => return Ok(()),
                false => format!("did not answer at {} within {:?}", self.url, self.ready_within),
            },
        };
        Err(Error::environment(FailureCode::ServerFailed, format!("`{words}` {cause}; {}", process.last_output())).hint(
            "in project.json, `web.start` sets the command, `web.port` its port and `web.readyTimeoutMs` the wait",
        ))
    }
}

fn shell(script: String, folder: PathBuf) -> Source {
    Source::Program(Box::new(move |_| {
        let mut command = Command::new("sh");
        command.args(["-c", &script]).current_dir(&folder);
        command
    }))
}

async fn prepare_package(
    context: &Context,
    root: &Path,
    folder: PathBuf,
) -> Result<(Source, Ports)> {
    let package = Package::read(&folder)?;
    let script = package.serve_script();
    if let Some(install) = package.install(root) {
        complete(context, FailureCode::InstallFailed, install).await?;
    }
    // A dev server builds as it goes.
    let builds = package.script("build").is_some()
        && script.as_ref().is_none_or(|script| script.name != "dev");
    if builds {
        complete(
            context,
            FailureCode::BuildFailed,
            package.run(root, "build", &[]),
        )
        .await?;
    }
    let Some(script) = script else {
        let built = ["dist", "build", "out"].into_iter().filter(|_| builds);
        let mut sites = built
            .chain([".", "public", "src", "dist", "build", "out"])
            .map(|name| folder.join(name));
        let site = sites.find(|site| site.join("index.html").is_file());
        return Ok((Source::Folder(site.unwrap_or(folder)), Ports::default()));
    };
    let ports = match script.default_port() {
        Some(default) => Ports {
            required: None,
            preferred: script.declared_port.or(Some(default)),
        },
        None => Ports {
            required: script.declared_port,
            preferred: None,
        },
    };
    let root = root.to_owned();
    Ok((
        Source::Program(Box::new(move |port| {
            package.run(&root, script.name, &script.flags(port))
        })),
        ports,
    ))
}

/// Any status is an answer. The first may take long, because a dev server compiles the page for it.
async fn answers(url: &Url, limit: Duration) -> bool {
    let deadline = Instant::now() + limit;
    while Instant::now() < deadline {
        let patience = deadline.saturating_duration_since(Instant::now());
        let request = crate::support::http::agent(url.as_str(), patience).get(url.as_str());
        if tokio::task::spawn_blocking(|| request.call().is_ok())
            .await
            .unwrap_or(false)
        {
            return true;
        }
        tokio::time::sleep(READY_POLL).await;
    }
    false
}
