//! Turns the target that a user gave, or left out, into an app that is ready to be driven.

use std::path::{Path, PathBuf};

use retap_store::{Error, FailureCode, Platform, Project, Result};
use tracing::debug;

use super::compile::{default_configuration, flutter_root};
use super::react_native::ReactNative;
use super::{App, BuildRequest, Built, Recipe, Selection, detect, flutter, gradle, has_extension};
use crate::platform::android;
use crate::platform::ios::xcode::Scheme;
use crate::platform::ios::{SPRINGBOARD, simctl};
use crate::target::{Launcher, Target};

impl Launcher {
    /// Resolves a command's target.
    ///
    /// A project's web app is started, and runs until this launcher is dropped. Its native app is
    /// built and installed, unless the `as_is` option is set.
    pub async fn target(&self, given: Option<&str>) -> Result<Target> {
        let given = given.filter(|given| !given.is_empty());
        let resolving = async {
            match given.or(self.options().app.as_deref()) {
                Some(name) => self.named_target(name).await,
                None => self.default_target().await,
            }
        };
        self.context().unless_cancelled(Box::pin(resolving)).await
    }

    /// The project's app for a script that is written for one platform.
    pub async fn target_on(&self, platform: Option<Platform>) -> Result<Target> {
        if self.names_app() {
            return self.target(None).await;
        }
        let mut selection = self.options().selection.clone();
        selection.platform = platform.or(selection.platform);
        let resolving = Box::pin(self.project_target(self.context().project(), &selection));
        self.context().unless_cancelled(resolving).await
    }

    /// Whether a flag such as `--bundle-id` has named the app.
    pub fn names_app(&self) -> bool {
        self.options().app.is_some()
    }

    /// The project's app or, if there is none, the simulator's screen where that is allowed.
    async fn default_target(&self) -> Result<Target> {
        let selection = &self.options().selection;
        let outcome = self
            .project_target(self.context().project(), selection)
            .await;
        if let Err(error) = &outcome
            && error.code == FailureCode::TargetNotFound
            && self.may_show_simulator().await
        {
            debug!("the project has no app, so the simulator's screen is the target");
            return Ok(Target::Ios(SPRINGBOARD.into()));
        }
        outcome
    }

    async fn named_target(&self, given: &str) -> Result<Target> {
        let path = Path::new(given);
        let is_app_bundle = has_extension(path, "app") && path.join("Info.plist").is_file();
        let is_apk = has_extension(path, "apk") && path.is_file();
        if is_app_bundle || is_apk {
            let built = Built::of(path.to_owned(), None)?;
            return self.installed_target(built).await;
        }
        if path.is_dir() {
            let project = Project::find(Some(path))?;
            return self
                .project_target(&project, &self.options().selection)
                .await;
        }
        if self.is_ios_app(given).await {
            return Ok(Target::Ios(given.to_owned()));
        }
        Target::parse(given)
    }

    /// Whether the text is an iOS bundle id. Android ids look the same, so the user's options
    /// decide first, then the project's files, and then the apps on the booted simulators.
    async fn is_ios_app(&self, text: &str) -> bool {
        let is_id_character =
            |character: char| character.is_ascii_alphanumeric() || ".-_".contains(character);
        let is_id = text.contains('.') && text.chars().all(is_id_character);
        if !is_id || text.ends_with(".apk") {
            return false;
        }
        let options = self.options();
        if let Some(platform) = options.selection.platform {
            return platform == Platform::Ios;
        }
        if options.ios.simulator.is_some() || options.ios.wda_url.is_some() {
            return true;
        }
        let mut apps_with_id = detect(self.context().project()).unwrap_or_default();
        apps_with_id.retain(|app| app.installed_id() == Some(text));
        if let [app] = apps_with_id.as_slice() {
            return app.platform == Platform::Ios;
        }
        let simulators = simctl::simulators().await.unwrap_or_default();
        for simulator in &simulators {
            if simulator.booted && simulator.app(text).await.is_ok() {
                return true;
            }
        }
        false
    }

    async fn may_show_simulator(&self) -> bool {
        let options = self.options();
        if !options.as_is || options.selection.target.is_some() {
            return false;
        }
        if let Some(platform) = options.selection.platform {
            return platform == Platform::Ios;
        }
        let simulators = simctl::simulators().await.unwrap_or_default();
        simulators.iter().any(|simulator| simulator.booted)
    }

    async fn project_target(&self, project: &Project, selection: &Selection) -> Result<Target> {
        let apps = detect(project)?;
        let app = match selection
            .choose(self.context(), project, &apps, "retap init")
            .await
        {
            Ok(app) => app,
            // TapHound's configuration names an installed app, whose sources may be elsewhere.
            Err(error)
                if error.code == FailureCode::TargetNotFound
                    && selection.allows_any(Platform::Android) =>
            {
                let configured = android::Config::of(project)?.ok_or(error)?;
                debug!("using the app that TapHound's configuration names");
                return Target::recorded(Platform::Android, &configured.run.package_name);
            }
            Err(error) => return Err(error),
        };
        let as_is = self.options().as_is;
        debug!(platform = %app.platform, as_is, "preparing the project's app");
        if app.platform == Platform::Web {
            return self.serve(project, &app, None).await;
        }
        let target = if as_is {
            let id = self.id_without_building(&project.dir, &app).await?;
            Target::recorded(app.platform, &id)?
        } else {
            let built = self
                .compile(&project.dir, &app, &BuildRequest::default())
                .await?;
            self.installed_target(built).await?
        };
        if let Some(sources) = ReactNative::of(&project.dir, &app) {
            self.note_sources(&target, sources).await;
        }
        Ok(target)
    }

    /// The id that a native app has when retap builds it.
    async fn id_without_building(&self, project: &Path, app: &App) -> Result<String> {
        let source = app.source_in(project);
        let configuration = default_configuration(project, app);
        let artifact = match (&app.recipe, flutter_root(project, app)) {
            (Recipe::Xcode { .. }, Some(root)) => flutter::simulator_app(&root),
            (Recipe::Xcode { .. }, None) if !source.exists() => {
                let message = format!("CocoaPods has not written {}", source.display());
                Err(Error::environment(FailureCode::BuildFailed, message))
            }
            (Recipe::Xcode { scheme, .. }, None) => {
                let udid = &self.simulator().await?.udid;
                let scheme = Scheme::of(source, scheme.clone(), Some(configuration.into())).await?;
                return Ok(scheme.product(Some(udid)).await?.bundle_id);
            }
            (_, Some(root)) => flutter::Build::for_android(root, &source, configuration)?.apk(),
            (_, None) => gradle::built_apk(&source, configuration),
        };
        built_id(artifact, app.installed_id())
    }

    /// Installs the app, unless the `as_is` option is set, and returns it as a target.
    async fn installed_target(&self, built: Built) -> Result<Target> {
        if !self.options().as_is {
            self.install(&built, false).await?;
        }
        self.note_build(&built).await;
        Target::recorded(built.platform, &built.app_id)
    }
}

/// The id of a build. It often has a suffix that only the build shows, so the id in the sources is used only if no
/// build can be read.
fn built_id(artifact: Result<PathBuf>, declared_id: Option<&str>) -> Result<String> {
    let built = artifact.and_then(|artifact| Built::of(artifact, None));
    match (built, declared_id) {
        (Ok(built), _) => Ok(built.app_id),
        (Err(error), Some(id)) => {
            debug!(code = %error.code, "no build can be read, so the id in the sources is used");
            Ok(id.to_owned())
        }
        (Err(error), None) => Err(error.hint("run `retap build` first")),
    }
}
