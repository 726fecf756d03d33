//! `application-model.json`: the apps that `init` found and the default among them, in Tapp's format.

use std::collections::BTreeSet;
use std::path::PathBuf;

use retap_store::{Error, FailureCode, Project, Result, files};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{App, Recipe};

const MAX_BYTES: u64 = 64 << 20;

/// The fields that Tapp wrote and retap does not use. They are written back unchanged.
type UnknownFields = Map<String, Value>;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Model {
    schema_version: u32,
    kind: String,
    application: Application,
    targets: Vec<Entry>,
    #[serde(flatten)]
    unknown_fields: UnknownFields,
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
    unknown_fields: UnknownFields,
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
    unknown_fields: UnknownFields,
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
    unknown_fields: UnknownFields,
}

pub(crate) fn path(project: &Project) -> PathBuf {
    project.inputs().join("application-model.json")
}

/// Reads the project's model, or returns an empty one if the project has none.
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
    fn new(app: &App) -> Self {
        Self {
            id: app.id.clone(),
            platform: app.platform.to_string(),
            source_path: app.source_path.clone(),
            ..Self::default()
        }
    }

    /// Whether this is the app's entry.
    fn describes(&self, app: &App) -> bool {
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
    pub fn has_id_for(&self, app: &App, id: &str) -> bool {
        self.targets
            .iter()
            .any(|entry| entry.id == id && entry.describes(app))
    }

    pub fn is_default(&self, app: &App) -> bool {
        self.application
            .default_target_id
            .as_ref()
            .is_some_and(|id| self.has_id_for(app, id))
    }

    /// The file's text once it lists these apps.
    pub fn updated(mut self, project: &Project, apps: &[App], default: &App) -> String {
        let targets: Vec<Entry> = apps.iter().map(|app| self.updated_entry(app)).collect();
        let default_entry = targets.iter().find(|entry| entry.describes(default));
        self.schema_version = 1;
        self.kind = "tapp-application-model".into();
        self.application = Application {
            name: project.name.clone(),
            platforms: targets.iter().map(|entry| entry.platform.clone()).collect(),
            target_ids: targets.iter().map(|entry| entry.id.clone()).collect(),
            default_target_id: default_entry.map(|entry| entry.id.clone()),
            unknown_fields: self.application.unknown_fields,
        };
        self.targets = targets;
        serde_json::to_string_pretty(&self).unwrap_or_default() + "\n"
    }

    /// The app's entry with what was detected now. An existing entry keeps its id and its unknown fields.
    fn updated_entry(&self, app: &App) -> Entry {
        let mut entry = match self.targets.iter().find(|entry| entry.describes(app)) {
            Some(existing) => existing.clone(),
            None => Entry::new(app),
        };
        entry.name.clone_from(&app.name);
        match app.recipe.clone() {
            Recipe::Hosted { url } => entry.runtime.owned_url = Some(url),
            Recipe::Gradle { application_id, .. } => entry.runtime.application_id = application_id,
            Recipe::Xcode { bundle_id, .. } => entry.runtime.bundle_id = bundle_id,
            _ => {}
        }
        entry
    }
}
