//! Starts, finds and restarts the web apps that a launcher serves.

use retap_store::{Error, FailureCode, Platform, Project, Provenance, RepositoryApp, Result};
use tokio::net::TcpStream;
use tracing::debug;
use url::Url;

use super::{App, Recipe, Selection, Server, detect, relative};
use crate::target::{Launcher, Target};

impl Launcher {
    /// Starts the project's web app in place of a script's own URL, and returns the app's origin.
    ///
    /// It does so only if the URL is on this machine and no other server listens there. That is the
    /// case when the script was recorded on an app that retap had started.
    pub async fn serve_in_place_of(&self, url: &Url) -> Result<Option<String>> {
        let host = url.host_str().unwrap_or_default();
        let is_local = url.scheme() == "http" && matches!(host, "127.0.0.1" | "localhost");
        if !is_local {
            return Ok(None);
        }
        let port = url.port_or_known_default().unwrap_or_default();
        let is_managed = self.managed(&Target::Web(url.clone())).await.is_some();
        if !is_managed && TcpStream::connect((host, port)).await.is_ok() {
            debug!(
                port,
                "a server already listens at the script's URL, so no app is started"
            );
            return Ok(None);
        }
        match self.target_on(Some(Platform::Web)).await {
            Ok(target) => Ok(origin(&target)),
            Err(error) if error.code == FailureCode::TargetNotFound => {
                debug!(
                    port,
                    "the project has no web app to start for the script's URL"
                );
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Starts the web app that retap started for an earlier run, on the same port if that is free.
    /// Returns its origin, or `None` if retap did not start that run's app.
    pub async fn start_managed(&self, run: &Provenance) -> Result<Option<String>> {
        let Some(managed) = &run.managed else {
            return Ok(None);
        };
        let Ok(url) = Url::parse(&run.target) else {
            return Ok(None);
        };
        let starting = Box::pin(self.serve_recorded(managed, url.port()));
        let target = self.context().unless_cancelled(starting).await?;
        Ok(origin(&target))
    }

    async fn serve_recorded(
        &self,
        managed: &RepositoryApp,
        last_port: Option<u16>,
    ) -> Result<Target> {
        let project = project_inside(self.context().project(), &managed.dir)?;
        let selection = Selection {
            target: Some(managed.id.clone()),
            ..Selection::default()
        };
        let apps = detect(&project)?;
        let app = selection
            .choose(self.context(), &project, &apps, "retap init")
            .await?;
        self.serve(&project, &app, last_port).await
    }

    /// Gives each web app that this launcher started a new process, at the same address.
    pub async fn restart_managed(&self) -> Result<()> {
        let context = self.context();
        for server in self.servers.lock().await.iter_mut() {
            context.unless_cancelled(server.restart(context)).await?;
        }
        Ok(())
    }

    /// What a run records about the target, if this launcher started it.
    pub(crate) async fn managed(&self, target: &Target) -> Option<RepositoryApp> {
        let origin = target.url()?.origin();
        let servers = self.servers.lock().await;
        let server = servers
            .iter()
            .find(|server| server.url.origin() == origin)?;
        Some(server.managed.clone())
    }

    /// Starts a web app, unless it is hosted elsewhere or this launcher already serves it.
    pub(super) async fn serve(
        &self,
        project: &Project,
        app: &App,
        last_port: Option<u16>,
    ) -> Result<Target> {
        if let Recipe::Hosted { url } = &app.recipe {
            debug!("the app is hosted elsewhere, so it is not started");
            return Target::web(url);
        }
        let managed = RepositoryApp {
            dir: relative(&self.context().project().dir, &project.dir),
            id: app.id.clone(),
        };
        let mut servers = self.servers.lock().await;
        if let Some(running) = servers.iter().find(|server| server.managed == managed) {
            debug!(port = running.url.port(), "the app is already being served");
            return Ok(Target::Web(running.url.clone()));
        }
        let server = Server::start(self.context(), project, app, managed, last_port).await?;
        let url = server.url.clone();
        servers.push(server);
        Ok(Target::Web(url))
    }
}

/// Resolves the folder that a run names. The run may come from someone else, so it must not be able
/// to choose a folder outside the project, whose programs retap would then run.
fn project_inside(outer: &Project, dir: &str) -> Result<Project> {
    match Project::find(Some(&outer.dir.join(dir))) {
        Ok(project) if project.dir.starts_with(&outer.dir) => Ok(project),
        _ => {
            let message =
                format!("the run's app was started from {dir}, which is no folder of this project");
            Err(Error::input(FailureCode::TargetNotFound, message)
                .hint("start the app, and name it with --url"))
        }
    }
}

fn origin(target: &Target) -> Option<String> {
    target.url().map(|url| url.origin().ascii_serialization())
}
