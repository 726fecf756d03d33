//! The `build` command, which compiles a native app and installs it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use retap_store::{Error, FailureCode, Platform, Project, Result};
use schemars::JsonSchema;
use serde::Serialize;
use tracing::debug;

use super::{App, Recipe, detect, framework, has_extension, stem};
use crate::platform::LaunchOptions;
use crate::platform::android::AndroidApp;
use crate::platform::ios::xcode;
use crate::support::Context;
use crate::target::Launcher;

#[derive(Clone, Debug, Default)]
pub struct BuildRequest {
    /// A project folder, an `.xcodeproj` or an `.xcworkspace`; or an APK or `.app`, which is only installed.
    pub source: Option<PathBuf>,
    /// Which app, and which device or simulator.
    pub options: LaunchOptions,
    pub scheme: Option<String>,
    /// Xcode's configuration or Gradle's variant; `Debug` if absent.
    pub configuration: Option<String>,
    pub skip_install: bool,
    /// Uninstall first, so that the app's data goes too.
    pub clean_install: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Built {
    pub platform: Platform,
    /// The APK or the `.app`.
    pub artifact: PathBuf,
    pub app_id: String,
    /// The device's serial or the simulator's UDID.
    pub installed_on: Option<String>,
    /// All that the build printed.
    pub log: Option<PathBuf>,
}

pub async fn build(context: &Context, request: BuildRequest) -> Result<Built> {
    let launcher = Launcher::new(context, request.options.clone());
    context
        .unless_cancelled(build_and_install(&launcher, &request))
        .await
}

async fn build_and_install(launcher: &Launcher, request: &BuildRequest) -> Result<Built> {
    let source = request.source.as_deref();
    let extension = source.and_then(Path::extension).and_then(OsStr::to_str);
    let mut built = match (source, extension) {
        (Some(artifact), Some("apk" | "app")) => Built::of(artifact.to_owned(), None)?,
        (Some(container), Some("xcodeproj" | "xcworkspace")) => {
            let app = xcode_app(container);
            launcher.compile(Path::new(""), &app, request).await?
        }
        _ => {
            let context = launcher.context();
            let project = match source {
                Some(folder) => Project::find(Some(folder))?,
                None => context.project().clone(),
            };
            let apps = native_apps(&project)?;
            let selection = &request.options.selection;
            let app = selection
                .choose(context, &project, &apps, "retap build")
                .await?;
            launcher.compile(&project.dir, &app, request).await?
        }
    };
    if !request.skip_install {
        let device = launcher.install(&built, request.clean_install).await?;
        built.installed_on = Some(device);
    }
    Ok(built)
}

/// The app of an `.xcodeproj` or an `.xcworkspace` that the user named.
fn xcode_app(container: &Path) -> App {
    let recipe = Recipe::Xcode {
        scheme: xcode::shared_scheme(container),
        bundle_id: None,
    };
    App::new(stem(container), container.display().to_string(), recipe)
}

/// The project's Android and iOS apps. It is an error if there are none.
fn native_apps(project: &Project) -> Result<Vec<App>> {
    let mut apps = detect(project)?;
    apps.retain(|app| app.platform != Platform::Web);
    if apps.is_empty() {
        let message = format!("found no Android or iOS app in {}", project.dir.display());
        let hint = framework::missing_folders_hint(&project.dir)
            .unwrap_or("a web app needs no build: `retap explore` starts it");
        return Err(Error::input(FailureCode::TargetNotFound, message).hint(hint));
    }
    Ok(apps)
}

impl Built {
    pub(super) fn of(artifact: PathBuf, log: Option<PathBuf>) -> Result<Self> {
        let (platform, app_id) = if has_extension(&artifact, "app") {
            (Platform::Ios, xcode::bundle_id_of(&artifact)?)
        } else {
            (
                Platform::Android,
                AndroidApp::in_apk(&artifact)?.to_string(),
            )
        };
        Ok(Self {
            platform,
            artifact,
            app_id,
            installed_on: None,
            log,
        })
    }
}

impl Launcher {
    /// Installs the app, and returns the device's serial or the simulator's UDID.
    pub(super) async fn install(&self, built: &Built, clean: bool) -> Result<String> {
        self.context()
            .progress(format!("installing {}", built.app_id));
        debug!(platform = %built.platform, clean, "installing the app");
        if built.platform == Platform::Android {
            let device = &self.android_host().await?.device;
            if clean {
                device.uninstall(&built.app_id).await?;
            }
            device.install(&built.artifact).await?;
            return Ok(device.serial.clone());
        }
        let simulator = self.simulator().await?;
        self.simulator_lock().await?;
        if clean {
            simulator.uninstall(&built.app_id).await?;
        }
        simulator.install(&built.artifact).await?;
        Ok(simulator.udid.clone())
    }
}
