//! The `build` command, which compiles a native app and installs it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::Instant;

use retap_store::{Error, FailureCode, IoContext, Platform, Project, Result, files};
use schemars::JsonSchema;
use serde::Serialize;
use tracing::debug;

use super::{App, Recipe, detect, gradle, has_extension, stem};
use crate::platform::LaunchOptions;
use crate::platform::android::{AndroidApp, adb};
use crate::platform::ios::simctl;
use crate::platform::ios::xcode::{self, Scheme};
use crate::support::Context;
use crate::support::process::{Supervised, WORK_TIMEOUT, command_line};
use crate::target::Launcher;

const MAX_ERRORS_SHOWN: usize = 8;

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
        return Err(Error::input(FailureCode::TargetNotFound, message)
            .hint("a web app needs no build: `retap explore` starts it"));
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
    pub(super) async fn compile(
        &self,
        root: &Path,
        app: &App,
        request: &BuildRequest,
    ) -> Result<Built> {
        let source = app.source_in(root);
        let log_name = format!("build-{}.log", files::slug(&app.id));
        let log = self.context().catalogue.folder().join(log_name);
        let artifact = match &app.recipe {
            Recipe::Gradle {
                root: gradle_root,
                task,
                ..
            } => {
                let variant = request.configuration.as_deref().unwrap_or("Debug");
                let task = gradle::task_for_variant(task, variant);
                let command = gradle::command(&root.join(gradle_root), &task);
                run_logged(self.context(), command, &log).await?;
                gradle::built_apk(&source, variant)?
            }
            Recipe::Xcode { scheme, .. } => {
                simctl::require_xcode()?;
                let udid = if request.skip_install {
                    None
                } else {
                    Some(&*self.simulator().await?.udid)
                };
                let name = request.scheme.clone().or(scheme.clone());
                let scheme = Scheme::of(source, name, request.configuration.clone()).await?;
                run_logged(self.context(), scheme.command(udid, &["build"]), &log).await?;
                scheme.product(udid).await?.path
            }
            _ => return Err(Error::internal(format!("{} is not built", app.id))),
        };
        Built::of(artifact, Some(log))
    }

    /// Installs the app, and returns the device's serial or the simulator's UDID.
    pub(super) async fn install(&self, built: &Built, clean: bool) -> Result<String> {
        self.context()
            .progress(format!("installing {}", built.app_id));
        debug!(platform = %built.platform, clean, "installing the app");
        if built.platform == Platform::Android {
            let server = adb::Server::reach().await?;
            let device = server.device(self.options().device.as_deref()).await?;
            if clean {
                device.uninstall(&built.app_id).await?;
            }
            device.install(&built.artifact).await?;
            return Ok(device.serial.clone());
        }
        let simulator = self.simulator().await?;
        if clean {
            simulator.uninstall(&built.app_id).await?;
        }
        simulator.install(&built.artifact).await?;
        Ok(simulator.udid.clone())
    }
}

/// Runs a build and writes its output to `log`. Compilers print their errors long before they end,
/// so the first error lines are collected for the message.
async fn run_logged(context: &Context, command: Command, log: &Path) -> Result<()> {
    files::create_private_folder(context.catalogue.folder())?;
    let mut file = File::create(log).while_trying("write", log)?;
    let words = command_line(&command);
    let (error_sender, errors) = mpsc::sync_channel(MAX_ERRORS_SHOWN);
    let started = Instant::now();
    context.progress(format!("running {words}"));
    let process = Supervised::start_reading(command, move |line| {
        writeln!(file, "{line}").ok();
        if line.contains("error: ") || line.starts_with("e: ") {
            error_sender.try_send(line.to_owned()).ok();
        }
    })?;
    let outcome = process.succeeded(WORK_TIMEOUT).await;
    debug!(succeeded = outcome.is_ok(), elapsed = ?started.elapsed(), "the build ended");
    let Err(cause) = outcome else {
        return Ok(());
    };
    let errors = errors.try_iter().collect::<Vec<_>>().join("\n");
    let evidence = if errors.is_empty() {
        process.last_output()
    } else {
        format!("its first errors:\n{errors}")
    };
    Err(Error::environment(
        FailureCode::BuildFailed,
        format!("`{words}` {cause}; {evidence}"),
    )
    .hint(format!("all of its output is in {}", log.display())))
}
