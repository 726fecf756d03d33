//! `build`: compiles a native app and installs it. Also lists and boots simulators.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use retap_store::{Error, FailureCode, IoContext, Platform, Project, Result, files};
use schemars::JsonSchema;
use serde::Serialize;

use super::gradle;
use super::{App, Recipe, detect};
use crate::platform::LaunchOptions;
use crate::platform::android::{AndroidApp, adb};
use crate::platform::ios::xcode::{self, Scheme};
use crate::platform::ios::{Simulator, simctl};
use crate::support::Context;
use crate::support::process::{Supervised, WORK_TIMEOUT, spelled};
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

#[derive(Debug, Serialize, JsonSchema)]
pub struct Simulators {
    pub simulators: Vec<Simulator>,
}

pub async fn simulators() -> Result<Simulators> {
    Ok(Simulators {
        simulators: simctl::simulators().await?,
    })
}

/// Boots the simulator of that name or UDID, and waits until it is usable.
pub async fn boot(context: &Context, simulator: &str) -> Result<Simulators> {
    context
        .unless_cancelled(async {
            Ok(Simulators {
                simulators: vec![simctl::named(simulator).await?.boot(context).await?],
            })
        })
        .await
}

pub async fn build(context: &Context, request: BuildRequest) -> Result<Built> {
    let launcher = Launcher::new(context, request.options.clone());
    context
        .unless_cancelled(async {
            let source = request.source.as_deref();
            let mut built = match (
                source,
                source.and_then(Path::extension).and_then(|it| it.to_str()),
            ) {
                (Some(artifact), Some("apk" | "app")) => Built::of(artifact.to_owned(), None)?,
                (Some(container), Some("xcodeproj" | "xcworkspace")) => {
                    let recipe = Recipe::Xcode {
                        scheme: xcode::shared_scheme(container),
                        bundle_id: None,
                    };
                    let app = App::new(
                        super::stem(container),
                        container.display().to_string(),
                        recipe,
                    );
                    launcher.compile(Path::new(""), &app, &request).await?
                }
                _ => {
                    let project = source.map_or(Ok(context.project().clone()), |dir| {
                        Project::find(Some(dir))
                    })?;
                    let mut apps = detect(&project)?;
                    apps.retain(|app| app.platform != Platform::Web);
                    if apps.is_empty() {
                        let message =
                            format!("found no Android or iOS app in {}", project.dir.display());
                        return Err(Error::input(FailureCode::TargetNotFound, message)
                            .hint("a web app needs no build: `retap explore` starts it"));
                    }
                    let app = request
                        .options
                        .selection
                        .choose(context, &project, &apps, "retap build")
                        .await?;
                    launcher.compile(&project.dir, &app, &request).await?
                }
            };
            if !request.skip_install {
                built.installed_on = Some(launcher.install(&built, request.clean_install).await?);
            }
            Ok(built)
        })
        .await
}

impl Built {
    pub(super) fn of(artifact: PathBuf, log: Option<PathBuf>) -> Result<Self> {
        let (platform, app_id) = match artifact
            .extension()
            .is_some_and(|extension| extension == "app")
        {
            true => (Platform::Ios, xcode::bundle_id_of(&artifact)?),
            false => (
                Platform::Android,
                AndroidApp::in_apk(&artifact)?.to_string(),
            ),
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
        let log = self
            .context()
            .catalogue
            .folder()
            .join(format!("build-{}.log", files::slug(&app.id)));
        let artifact = match &app.recipe {
            Recipe::Gradle {
                root: gradle_root,
                task,
                ..
            } => {
                let variant = request.configuration.as_deref().unwrap_or("Debug");
                let mut letters = variant.chars();
                let capitalised: String = letters
                    .next()
                    .map(|it| it.to_ascii_uppercase())
                    .into_iter()
                    .chain(letters)
                    .collect();
                let task = format!("{}{capitalised}", task.trim_end_matches("Debug"));
                run_logged(
                    self.context(),
                    gradle::command(&root.join(gradle_root), &task),
                    &log,
                )
                .await?;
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

    /// Returns the name of the device.
    pub(super) async fn install(&self, built: &Built, clean: bool) -> Result<String> {
        self.context()
            .progress(format!("installing {}", built.app_id));
        if built.platform == Platform::Android {
            let device = adb::Server::reach()
                .await?
                .device(self.options().device.as_deref())
                .await?;
            if clean {
                device.uninstall(&built.app_id).await?;
            }
            return device
                .install(&built.artifact)
                .await
                .map(|()| device.serial.clone());
        }
        let simulator = self.simulator().await?;
        if clean {
            simulator.uninstall(&built.app_id).await?;
        }
        simulator
            .install(&built.artifact)
            .await
            .map(|()| simulator.udid.clone())
    }
}

/// Compilers print their errors long before they end, so those are picked out as they pass.
async fn run_logged(context: &Context, command: Command, log: &Path) -> Result<()> {
    files::create_private_folder(context.catalogue.folder())?;
    let mut file = File::create(log).while_trying("write", log)?;
    let (words, (found, errors)) = (
        spelled(&command),
        std::sync::mpsc::sync_channel(MAX_ERRORS_SHOWN),
    );
    context.progress(format!("running {words}"));
    let process = Supervised::start_reading(command, move |line| {
        writeln!(file, "{line}").ok();
        if line.contains("error: ") || line.starts_with("e: ") {
            found.try_send(line.to_owned()).ok();
        }
    })?;
    let Err(cause) = process.succeeded(WORK_TIMEOUT).await else {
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
