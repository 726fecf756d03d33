//! Compiles a native app with the tool that its project is made for: Gradle, Xcode or Flutter.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::Instant;

use retap_store::{Error, FailureCode, IoContext, Result, files};
use tracing::debug;

use super::react_native::ReactNative;
use super::{App, BuildRequest, Built, FrameworkName, Recipe, flutter, gradle};
use crate::platform::ios::simctl;
use crate::platform::ios::xcode::Scheme;
use crate::support::Context;
use crate::support::process::{Supervised, WORK_TIMEOUT, command_line};
use crate::target::Launcher;

const MAX_ERRORS_SHOWN: usize = 8;

/// One build of one app.
struct Compilation<'a> {
    launcher: &'a Launcher,
    request: &'a BuildRequest,
    /// The Gradle module, or the Xcode project or workspace.
    source: PathBuf,
    configuration: &'a str,
    flutter_root: Option<PathBuf>,
    react_native: Option<ReactNative>,
    log: PathBuf,
}

impl Launcher {
    pub(super) async fn compile(
        &self,
        project: &Path,
        app: &App,
        request: &BuildRequest,
    ) -> Result<Built> {
        let log_name = format!("build-{}.log", files::slug(&app.id));
        let named = request.configuration.as_deref();
        let compilation = Compilation {
            launcher: self,
            request,
            source: app.source_in(project),
            configuration: named.unwrap_or_else(|| default_configuration(project, app)),
            flutter_root: flutter_root(project, app),
            react_native: ReactNative::of(project, app),
            log: self.context().catalogue.folder().join(log_name),
        };
        let artifact = match &app.recipe {
            Recipe::Gradle { root, task, .. } => {
                compilation.android(&project.join(root), task).await?
            }
            Recipe::Xcode { scheme, .. } => compilation.ios(scheme.clone()).await?,
            _ => return Err(Error::internal(format!("{} is not built", app.id))),
        };
        Built::of(artifact, Some(compilation.log))
    }
}

impl Compilation<'_> {
    async fn android(&self, gradle_root: &Path, debug_task: &str) -> Result<PathBuf> {
        let task = gradle::task_for_variant(debug_task, self.configuration);
        let gradle = gradle::command(gradle_root, &task);
        let Some(root) = &self.flutter_root else {
            self.install_dependencies().await?;
            self.run_native(gradle).await?;
            return gradle::built_apk(&self.source, self.configuration);
        };
        let build = flutter::Build::for_android(root.clone(), &self.source, self.configuration)?;
        // A project that keeps its Gradle wrapper may have its own way to find the SDK.
        let needs_flutter =
            flutter::find_flutter(root).is_some() || !gradle_root.join("gradlew").is_file();
        let command = if needs_flutter {
            build.command(&["apk"])?
        } else {
            gradle
        };
        run_logged(self.launcher.context(), command, &self.log).await?;
        build.apk()
    }

    async fn ios(&self, likely_scheme: Option<String>) -> Result<PathBuf> {
        simctl::require_xcode()?;
        let udid = if self.request.skip_install {
            None
        } else {
            Some(&*self.launcher.simulator().await?.udid)
        };
        let named_scheme = self.request.scheme.clone();
        if let Some(root) = &self.flutter_root {
            let build = flutter::Build::for_ios(
                root.clone(),
                named_scheme,
                likely_scheme,
                self.configuration,
            )?;
            let command = build.command(&["ios", "--simulator"])?;
            run_logged(self.launcher.context(), command, &self.log).await?;
            return flutter::simulator_app(root);
        }
        // CocoaPods writes the workspace, so it runs before Xcode is asked anything.
        self.install_dependencies().await?;
        let configuration = Some(self.configuration.to_owned());
        let scheme = Scheme::of(
            self.source.clone(),
            named_scheme.or(likely_scheme),
            configuration,
        )
        .await?;
        self.run_native(scheme.command(udid, &["build"])).await?;
        Ok(scheme.product(udid).await?.path)
    }

    async fn install_dependencies(&self) -> Result<()> {
        match &self.react_native {
            Some(project) => {
                project
                    .install_dependencies(self.launcher.context(), &self.source)
                    .await
            }
            None => Ok(()),
        }
    }

    /// Runs Gradle or xcodebuild.
    async fn run_native(&self, mut command: Command) -> Result<()> {
        if let Some(project) = &self.react_native {
            project.configure(&mut command)?;
        }
        run_logged(self.launcher.context(), command, &self.log).await
    }
}

/// The configuration that is built unless the user names one.
pub(super) fn default_configuration(project: &Path, app: &App) -> &'static str {
    if ReactNative::of(project, app).is_some_and(|sources| sources.has_dev_client()) {
        "Release"
    } else {
        "Debug"
    }
}

pub(super) fn flutter_root(project: &Path, app: &App) -> Option<PathBuf> {
    let framework = app.framework.as_ref()?;
    (framework.name == FrameworkName::Flutter).then(|| framework.root_in(project))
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
        if line.contains("error: ") || line.contains(": Error: ") || line.starts_with("e: ") {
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
