//! The apps in a repository: finding them, choosing one, and getting it to run.
//!
//! Commands call [`Launcher::target`](crate::target::Launcher::target), which is in `resolve`. It
//! finds the apps with `detect` and picks one with `choose`, helped by the saved `model`. Then
//! `build` and `compile` make a native app, with `gradle`, `flutter` or `react_native`, or `managed` starts a web app
//! with `serve`. `script_servers` and `reverse` give a React Native app its Metro. `toolchain` serves `ci install`.

mod build;
mod choose;
mod compile;
mod detect;
mod flutter;
mod framework;
pub(crate) mod gradle;
mod managed;
pub(crate) mod model;
mod react_native;
mod resolve;
mod reverse;
mod script_servers;
mod serve;
mod simulators;
mod toolchain;

use std::path::{Path, PathBuf};

use retap_store::Platform;
use schemars::JsonSchema;
use serde::Serialize;

pub use crate::support::selection::{Choice, Chooser, Selection};
pub use build::{BuildRequest, Built, build};
pub use detect::detect;
pub use framework::{Framework, FrameworkName};
pub(crate) use script_servers::ScriptServers;
pub(crate) use serve::Server;
pub use serve::WebSettings;
pub use simulators::{Simulators, boot, simulators};
pub use toolchain::Toolchain;

/// An app that was found in a repository.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct App {
    /// The platform and the source path, as in `web:apps/shop`.
    pub id: String,
    pub platform: Platform,
    pub name: String,
    /// Relative to the project.
    pub source_path: String,
    #[serde(flatten)]
    pub recipe: Recipe,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub framework: Option<Framework>,
}

/// How an app is built or served.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(
    tag = "kind",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
pub enum Recipe {
    /// A folder with an `index.html`.
    Static,
    /// A folder with a `package.json`.
    Node,
    /// The start command in `project.json`.
    Command,
    /// An app that somebody else keeps running.
    Hosted { url: String },
    /// `root` is the folder, relative to the project, in which Gradle runs `task`.
    Gradle {
        root: String,
        task: String,
        application_id: Option<String>,
    },
    Xcode {
        scheme: Option<String>,
        bundle_id: Option<String>,
    },
}

impl App {
    pub(crate) fn new(name: String, source_path: String, recipe: Recipe) -> Self {
        let platform = match recipe {
            Recipe::Gradle { .. } => Platform::Android,
            Recipe::Xcode { .. } => Platform::Ios,
            Recipe::Static | Recipe::Node | Recipe::Command | Recipe::Hosted { .. } => {
                Platform::Web
            }
        };
        Self {
            id: format!("{platform}:{source_path}"),
            platform,
            name,
            source_path,
            recipe,
            framework: None,
        }
    }

    /// The app's source path under `root`, without a trailing `.`.
    fn source_in(&self, root: &Path) -> PathBuf {
        root.join(&self.source_path).components().collect()
    }

    /// The application id or bundle id, where the sources spell it out.
    fn installed_id(&self) -> Option<&str> {
        match &self.recipe {
            Recipe::Gradle {
                application_id: id, ..
            }
            | Recipe::Xcode { bundle_id: id, .. } => id.as_deref(),
            _ => None,
        }
    }
}

/// Formats a path relative to `root`, as in `apps/shop`, or as `.` for the root itself.
pub(crate) fn relative(root: &Path, path: &Path) -> String {
    let inside = path.strip_prefix(root).unwrap_or(path).to_string_lossy();
    if inside.is_empty() {
        ".".into()
    } else {
        inside.into_owned()
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}

fn stem(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
