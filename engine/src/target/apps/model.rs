//! `application-model.json`: the apps that `init` found and the default among them, in Tapp's format.

use std::collections::BTreeSet;
use std::path::PathBuf;

use retap_store::{Error, FailureCode, Project, Result, files};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{App, Recipe};

const MAX_BYTES: u64 = 64 << 20;

/// What Tapp wrote and retap has no use for. It is written back as it was.
type Foreign = Map<String, Value>;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Model {
    schema_version: u32,
    kind: String,
    application: Application,
    targets: Vec<Entry>,
    #[serde(flatten)]
    foreign: Foreign,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Application {
    name: String,
    platforms: BTreeSet<String>,
    target_ids: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_target_id: Option<String>,
    #[serde(flatten)]
    foreign: Foreign,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Entry {
    id: String,
    platform: String,
    name: String,
    source_path: String,
    runtime: Runtime,
    #[serde(flatten)]
    foreign: Foreign,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Runtime {
    #[serde(skip_serializing_if = "Option::is_none")]
    owned_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    application_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bundle_id: Option<String>,
    #[serde(flatten)]
    foreign: Foreign,
}

pub(crate) fn path(project: &Project) -> PathBuf {
    project.inputs().join("application-model.json")
}

/// An empty model if the project has none.
pub(crate) fn read(project: &Project) -> Result<Model> {
    let path = path(project);
    if !path.exists() {
        return Ok(Model::default());
    }
    serde_json::from_str(&files::read_text(&path, MAX_BYTES)?).map_err(|error| {
        Error::input(
            FailureCode::ConfigInvalid,
            format!("cannot read the list of apps: {error}: {}", path.display()),
        )
        .hint("mend the file, or delete it and run `retap init`")
    })
}

impl Entry {
    fn is(&self, app: &App) -> bool {
        self.platform == app.platform.to_string() && self.source_path == app.source_path
    }
}

impl Model {
    /// The source path and URL of each web app that retap is not to start.
    pub fn hosted(self) -> impl Iterator<Item = (String, String)> {
        self.targets
            .into_iter()
            .filter_map(|entry| Some((entry.source_path, entry.runtime.owned_url?)))
    }

    /// Whether the model knows an app by this id, which may be one that Tapp gave it.
    pub fn calls(&self, app: &App, id: &str) -> bool {
        self.targets
            .iter()
            .any(|entry| entry.id == id && entry.is(app))
    }

    pub fn is_default(&self, app: &App) -> bool {
        self.application
            .default_target_id
            .as_ref()
            .is_some_and(|id| self.calls(app, id))
    }

    /// The file's text once it lists these apps.
    pub fn updated(mut self, project: &Project, apps: &[App], default: &App) -> String {
        let entry = |app: &App| {
            let mut entry = self
                .targets
                .iter()
                .find(|entry| entry.is(app))
                .cloned()
                .unwrap_or_else(|| Entry {
                    id: app.id.clone(),
                    platform: app.platform.to_string(),
                    source_path: app.source_path.clone(),
                    ..Entry::default()
                });
            entry.name.clone_from(&app.name);
            match app.recipe.clone() {
                Recipe::Hosted { url } => entry.runtime.owned_url = Some(url),
                Recipe::Gradle { application_id, .. } => {
                    entry.runtime.application_id = application_id
                }
                Recipe::Xcode { bundle_id, .. } => entry.runtime.bundle_id = bundle_id,
                _ => {}
            }
            entry
        };
        self.targets = apps.iter().map(entry).collect();
        (self.schema_version, self.kind) = (1, "tapp-application-model".into());
        self.application = Application {
            name: project.name.clone(),
            platforms: self
                .targets
                .iter()
                .map(|entry| entry.platform.clone())
                .collect(),
            target_ids: self.targets.iter().map(|entry| entry.id.clone()).collect(),
            default_target_id: self
                .targets
                .iter()
                .find(|entry| entry.is(default))
                .map(|entry| entry.id.clone()),
            foreign: self.application.foreign,
        };
        serde_json::to_string_pretty(&self).unwrap_or_default() + "\n"
    }
}
