//! From what a user wrote, or left out, to an app that is ready to be driven.

use std::path::Path;

use retap_store::{Error, FailureCode, Managed, Platform, Project, Provenance, Result};
use tokio::net::TcpStream;
use url::Url;

use super::{App, BuildRequest, Built, Recipe, Selection, Server, detect};
use crate::platform::android;
use crate::platform::ios::xcode::Scheme;
use crate::platform::ios::{SPRINGBOARD, simctl};
use crate::target::{Launcher, Target};

impl Launcher {
    /// Every command's way to its target. A project's web app is started, and runs until this launcher is
    /// dropped; its native app is built and installed, unless the options say to take things as they are.
    pub async fn target(&self, given: Option<&str>) -> Result<Target> {
        let resolving = async {
            match given
                .filter(|given| !given.is_empty())
                .or(self.options().app.as_deref())
            {
                Some(given) => self.named_target(given).await,
                None => match self
                    .project_target(self.context().project(), &self.options().selection)
                    .await
                {
                    Err(error)
                        if error.code == FailureCode::TargetNotFound
                            && self.may_show_simulator().await =>
                    {
                        Ok(Target::Ios(SPRINGBOARD.into()))
                    }
                    outcome => outcome,
                },
            }
        };
        self.context().unless_cancelled(Box::pin(resolving)).await
    }

    /// The project's app for a script that is written for one platform.
    pub async fn target_on(&self, platform: Option<Platform>) -> Result<Target> {
        let given = &self.options().selection;
        if self.options().app.is_some() {
            return self.target(None).await;
        }
        let selection = Selection {
            platform: platform.or(given.platform),
            ..given.clone()
        };
        self.context()
            .unless_cancelled(Box::pin(
                self.project_target(self.context().project(), &selection),
            ))
            .await
    }

    /// Whether a flag such as `--bundle-id` has named the app.
    pub fn names_app(&self) -> bool {
        self.options().app.is_some()
    }

    /// Starts the project's web app if a script's own URL is on this machine and nothing listens there, as when
    /// the script was recorded on a managed target. Returns the app's origin.
    pub async fn stand_in_for(&self, url: &Url) -> Result<Option<String>> {
        let is_local =
            url.scheme() == "http" && matches!(url.host_str(), Some("127.0.0.1" | "localhost"));
        let address = (
            url.host_str().unwrap_or_default(),
            url.port_or_known_default().unwrap_or_default(),
        );
        if !is_local
            || (self.managed(&Target::Web(url.clone())).await.is_none()
                && TcpStream::connect(address).await.is_ok())
        {
            return Ok(None);
        }
        match self.target_on(Some(Platform::Web)).await {
            Err(error) if error.code == FailureCode::TargetNotFound => Ok(None),
            started => Ok(origin(&started?)),
        }
    }

    /// Starts afresh the web app that retap started for a run, on the same port if that is free, and returns its
    /// origin. `None` if the run's app was not retap's to start.
    pub async fn start_managed(&self, run: &Provenance) -> Result<Option<String>> {
        let (Some(Managed { dir, id }), Ok(url)) = (&run.managed, Url::parse(&run.target)) else {
            return Ok(None);
        };
        let starting = async {
            let home = &self.context().project().dir;
            // A run may come from a stranger, and must not choose a folder whose programs are then run.
            let project = match Project::find(Some(&home.join(dir))) {
                Ok(project) if project.dir.starts_with(home) => project,
                _ => {
                    let message = format!(
                        "the run's app was started from {dir}, which is no folder of this project"
                    );
                    return Err(Error::input(FailureCode::TargetNotFound, message)
                        .hint("start the app, and name it with --url"));
                }
            };
            let selection = Selection {
                target: Some(id.clone()),
                ..Selection::default()
            };
            let app = selection
                .choose(self.context(), &project, &detect(&project)?, "retap init")
                .await?;
            Ok(origin(&self.serve(&project, &app, url.port()).await?))
        };
        self.context().unless_cancelled(Box::pin(starting)).await
    }

    /// Gives each web app that this launcher started a new process, at the same address.
    pub async fn restart_managed(&self) -> Result<()> {
        for server in self.servers.lock().await.iter_mut() {
            self.context()
                .unless_cancelled(server.restart(self.context()))
                .await?;
        }
        Ok(())
    }

    pub(crate) async fn managed(&self, target: &Target) -> Option<Managed> {
        let origin = target.url()?.origin();
        self.servers
            .lock()
            .await
            .iter()
            .find(|server| server.url.origin() == origin)
            .map(|it| it.managed.clone())
    }

    async fn named_target(&self, given: &str) -> Result<Target> {
        let path = Path::new(given);
        let ends_in = |wanted: &str| {
            path.extension()
                .is_some_and(|extension| extension == wanted)
        };
        if (ends_in("app") && path.join("Info.plist").is_file())
            || (ends_in("apk") && path.is_file())
        {
            return self.ready(Built::of(path.to_owned(), None)?).await;
        }
        if path.is_dir() {
            return self
                .project_target(&Project::find(Some(path))?, &self.options().selection)
                .await;
        }
        if self.is_ios_app(given).await {
            return Ok(Target::Ios(given.to_owned()));
        }
        Target::parse(given)
    }

    /// Android and iOS spell ids alike. The user's word decides, then the project's files, then the simulator.
    async fn is_ios_app(&self, text: &str) -> bool {
        let is_id = text.contains('.')
            && text
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || ".-_".contains(it));
        let options = self.options();
        if !is_id || text.ends_with(".apk") {
            return false;
        }
        if let Some(platform) = options.selection.platform {
            return platform == Platform::Ios;
        }
        if options.ios.simulator.is_some() || options.ios.wda_url.is_some() {
            return true;
        }
        let mut own = detect(self.context().project()).unwrap_or_default();
        own.retain(|app| app.installed_id() == Some(text));
        if let [app] = own.as_slice() {
            return app.platform == Platform::Ios;
        }
        for simulator in simctl::simulators()
            .await
            .unwrap_or_default()
            .iter()
            .filter(|it| it.booted)
        {
            if simulator.app(text).await.is_ok() {
                return true;
            }
        }
        false
    }

    async fn may_show_simulator(&self) -> bool {
        let (options, selection) = (self.options(), &self.options().selection);
        let is_booted = async {
            simctl::simulators()
                .await
                .is_ok_and(|all| all.iter().any(|it| it.booted))
        };
        options.as_is
            && selection.target.is_none()
            && match selection.platform {
                Some(platform) => platform == Platform::Ios,
                None => is_booted.await,
            }
    }

    async fn project_target(&self, project: &Project, selection: &Selection) -> Result<Target> {
        let app = match selection
            .choose(self.context(), project, &detect(project)?, "retap init")
            .await
        {
            // TapHound's configuration names an installed app, whose sources need not be at hand.
            Err(error)
                if error.code == FailureCode::TargetNotFound
                    && selection.allows_any(Platform::Android) =>
            {
                let configured = android::Config::of(project)?.ok_or(error)?;
                return Target::recorded(Platform::Android, &configured.run.package_name);
            }
            chosen => chosen?,
        };
        match &app.recipe {
            Recipe::Gradle { application_id, .. } if self.options().as_is => {
                // A debug build often has a suffix to its id, which only the APK shows.
                let built = super::gradle::built_apk(&app.source_in(&project.dir), "debug");
                let built = built
                    .and_then(|apk| Built::of(apk, None))
                    .map(|built| built.app_id);
                let id = built.or_else(|error| {
                    application_id
                        .clone()
                        .ok_or(error.hint("run `retap build` first"))
                })?;
                Target::recorded(Platform::Android, &id)
            }
            Recipe::Xcode { scheme, .. } if self.options().as_is => {
                let udid = &self.simulator().await?.udid;
                let scheme = Scheme::of(app.source_in(&project.dir), scheme.clone(), None).await?;
                Ok(Target::Ios(scheme.product(Some(udid)).await?.bundle_id))
            }
            Recipe::Gradle { .. } | Recipe::Xcode { .. } => {
                self.ready(
                    self.compile(&project.dir, &app, &BuildRequest::default())
                        .await?,
                )
                .await
            }
            _ => self.serve(project, &app, None).await,
        }
    }

    async fn ready(&self, built: Built) -> Result<Target> {
        if !self.options().as_is {
            self.install(&built, false).await?;
        }
        Target::recorded(built.platform, &built.app_id)
    }

    async fn serve(&self, project: &Project, app: &App, last_port: Option<u16>) -> Result<Target> {
        if let Recipe::Hosted { url } = &app.recipe {
            return Target::web(url);
        }
        let managed = Managed {
            dir: super::relative(&self.context().project().dir, &project.dir),
            id: app.id.clone(),
        };
        let mut servers = self.servers.lock().await;
        if let Some(running) = servers.iter().find(|server| server.managed == managed) {
            return Ok(Target::Web(running.url.clone()));
        }
        let server = Server::start(self.context(), project, app, managed, last_port).await?;
        let url = server.url.clone();
        servers.push(server);
        Ok(Target::Web(url))
    }
}

fn origin(target: &Target) -> Option<String> {
    target.url().map(|url| url.origin().ascii_serialization())
}
