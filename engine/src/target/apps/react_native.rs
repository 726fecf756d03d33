//! What a React Native or Expo project needs around the build of its native app.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use retap_store::{Error, FailureCode, Platform, Result};

use super::serve::Package;
use super::{App, FrameworkName, gradle, has_extension};
use crate::support::Context;
use crate::support::process::complete;

const DEFAULT_METRO_PORT: u16 = 8081;
/// React Native's own tools read Metro's port from this variable.
const PORT_VARIABLE: &str = "RCT_METRO_PORT";
const PORT_PROPERTY: &str = "reactNativeDevServerPort";

/// A React Native project, as the app of one platform sees it.
#[derive(Clone)]
pub(super) struct ReactNative {
    /// The folder of retap's project. A workspace's lockfile may be anywhere up to it.
    pub project: PathBuf,
    /// The folder of `package.json`.
    pub root: PathBuf,
    pub is_expo: bool,
    pub platform: Platform,
}

impl ReactNative {
    pub fn of(project: &Path, app: &App) -> Option<Self> {
        let framework = app.framework.as_ref()?;
        framework.uses_metro().then(|| Self {
            project: project.to_owned(),
            root: framework.root_in(project),
            is_expo: framework.name == FrameworkName::Expo,
            platform: app.platform,
        })
    }

    /// Whether a debug build opens Expo's launcher, which waits for a person, in place of the app.
    pub fn has_dev_client(&self) -> bool {
        Package::read(&self.root).is_ok_and(|package| package.depends_on("expo-dev-client"))
    }

    /// The port at which a debug build looks for Metro.
    pub fn metro_port(&self) -> Result<u16> {
        let mut chosen = env::var(PORT_VARIABLE).ok().filter(|port| !port.is_empty());
        if chosen.is_none() && self.platform == Platform::Android {
            chosen = gradle::property(&self.root.join("android/gradle.properties"), PORT_PROPERTY);
        }
        let Some(text) = chosen else {
            return Ok(DEFAULT_METRO_PORT);
        };
        text.parse().ok().filter(|port| *port != 0).ok_or_else(|| {
            Error::input(
                FailureCode::ConfigInvalid,
                format!("{text:?} is not a port for Metro"),
            )
            .hint(format!(
                "set {PORT_VARIABLE} or Gradle's {PORT_PROPERTY} to a number such as 8082"
            ))
        })
    }

    /// Tells Gradle or Xcode where Metro will be.
    pub fn configure(&self, build: &mut Command) -> Result<()> {
        let port = self.metro_port()?;
        if self.platform == Platform::Ios {
            // Older projects have a build phase that starts Metro in a Terminal window, where it would stay.
            build.env("RCT_NO_LAUNCH_PACKAGER", "true");
        } else if port != DEFAULT_METRO_PORT {
            build.arg(format!("-P{PORT_PROPERTY}={port}"));
        }
        Ok(())
    }

    /// Installs what the native build reads: Gradle's plugin and the pods are both in `node_modules`.
    pub async fn install_dependencies(&self, context: &Context, source: &Path) -> Result<()> {
        let has_new_packages = self.install_packages(context).await?;
        let ios = self.root.join("ios");
        let uses_pods = self.platform == Platform::Ios && ios.join("Podfile").is_file();
        if uses_pods && (has_new_packages || !source.exists() || !has_current_pods(&ios)) {
            for command in self.pod_commands(&ios) {
                complete(context, FailureCode::InstallFailed, command).await?;
            }
        }
        Ok(())
    }

    /// Installs the JavaScript packages if any is missing, and returns whether it did.
    pub async fn install_packages(&self, context: &Context) -> Result<bool> {
        let Some(install) = Package::read(&self.root)?.install_command(&self.project) else {
            return Ok(false);
        };
        complete(context, FailureCode::InstallFailed, install).await?;
        Ok(true)
    }

    /// A Gemfile pins the version of CocoaPods, which Bundler then installs and runs.
    fn pod_commands(&self, ios: &Path) -> Vec<Command> {
        let has_gemfile = [ios, &self.root]
            .iter()
            .any(|folder| folder.join("Gemfile").is_file());
        let lines: &[&[&str]] = if has_gemfile && which::which("bundle").is_ok() {
            &[
                &["bundle", "install"],
                &["bundle", "exec", "pod", "install"],
            ]
        } else {
            &[&["pod", "install"]]
        };
        let mut commands = Vec::new();
        for words in lines {
            let mut command = Command::new(words[0]);
            // CocoaPods fails in a locale that is not UTF-8.
            command
                .args(&words[1..])
                .current_dir(ios)
                .env("LANG", "en_US.UTF-8");
            commands.push(command);
        }
        commands
    }
}

/// This is the test that CocoaPods adds to the Xcode build.
fn has_current_pods(ios: &Path) -> bool {
    let installed = fs::read(ios.join("Pods/Manifest.lock")).ok();
    installed.is_some() && installed == fs::read(ios.join("Podfile.lock")).ok()
}

/// Whether an APK or an `.app` holds its JavaScript, as a release build does.
pub(super) fn has_bundle(artifact: &Path) -> bool {
    if has_extension(artifact, "app") {
        return artifact.join("main.jsbundle").is_file();
    }
    let archive = File::open(artifact)
        .ok()
        .and_then(|apk| zip::ZipArchive::new(apk).ok());
    archive.is_some_and(|archive| {
        archive
            .index_for_name("assets/index.android.bundle")
            .is_some()
    })
}
