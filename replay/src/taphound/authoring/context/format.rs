//! The index and its shards as their files hold them.

use std::collections::BTreeSet;

use retap_engine::platform::android::strict::{QualifiedName, Version};
use retap_store::trimmed;
use serde::{Deserialize, Serialize};

use crate::taphound::authoring::{Digest, RelativePath, repeated};
use crate::taphound::journey::PatternKind;

const ACTIONS: [&str; 7] = [
    "click",
    "longClick",
    "inputText",
    "swipe",
    "scrollTo",
    "back",
    "wait",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Index {
    pub version: Version<2>,
    pub package_name: QualifiedName,
    pub launch_activity: QualifiedName,
    pub manifest: Manifest,
    pub interaction_policy: Policy,
    pub modules: Vec<Module>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub version: Version<1>,
    pub files: Vec<Source>,
}

/// A file that the context's claims rest on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Source {
    pub path: RelativePath,
    pub sha256: Digest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semantic_sha256: Option<Digest>,
    pub confidence: Confidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Confidence {
    SourceConfirmed,
    RuntimeConfirmed,
    Inferred,
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Policy {
    pub allowed_actions: Vec<ActionName>,
    pub confirmation_required_actions: Vec<ActionName>,
    pub forbidden_actions: Vec<ActionName>,
}

/// The `action` of a step that is no bridge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ActionName(pub String);

impl TryFrom<String> for ActionName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if ACTIONS.contains(&name.as_str()) {
            Ok(Self(name))
        } else {
            Err(format!("{name:?} is none of {}", ACTIONS.join(", ")))
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Module {
    #[serde(deserialize_with = "trimmed")]
    pub id: String,
    pub project_dir: RelativePath,
    pub kind: ModuleKind,
    pub context_path: RelativePath,
    /// Of the shard's bytes.
    pub sha256: Digest,
    pub features: Vec<String>,
    pub activities: Vec<QualifiedName>,
    pub depends_on: Vec<String>,
    pub status: Analysis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ModuleKind {
    Application,
    Feature,
    Library,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Analysis {
    Complete,
    Partial,
    Unsupported,
    NotAnalyzed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Shard {
    pub version: Version<2>,
    #[serde(deserialize_with = "trimmed")]
    pub module_id: String,
    pub project_dir: RelativePath,
    pub status: Analysis,
    pub inventory: Inventory,
    pub manifest: Manifest,
    pub summary: Summary,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Inventory {
    /// Present in a shard, absent in a selection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Version<2>>,
    pub path_set_sha256: Digest,
    pub categories: Vec<Category>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Category {
    Manifests,
    Sources,
    Layouts,
    Navigation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Summary {
    pub features: Vec<String>,
    pub activities: Vec<KnownActivity>,
    pub elements: Vec<KnownElement>,
    pub transitions: Vec<KnownTransition>,
    pub logcat: Vec<KnownLogLine>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KnownActivity {
    pub name: QualifiedName,
    pub entry_points: Vec<String>,
    pub screens: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KnownElement {
    pub screen: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_description: Option<String>,
    pub actions: Vec<ActionName>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KnownTransition {
    pub from_activity: QualifiedName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action_resource_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action_text: Option<String>,
    pub to_activity: QualifiedName,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownLogLine {
    pub tag: String,
    pub pattern: String,
    #[serde(rename = "match")]
    pub matching: PatternKind,
}

/// The part of a context that a command or a generation uses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Selection {
    pub bundle_version: Version<2>,
    pub index_hash: Digest,
    pub modules: Vec<Selected>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Selected {
    pub id: String,
    pub sha256: Digest,
    pub project_dir: RelativePath,
    pub inventory: Inventory,
}

type Complaint = Option<String>;

fn unless(holds: bool, complaint: &str) -> Complaint {
    (!holds).then(|| complaint.to_owned())
}

impl Manifest {
    fn complaint(&self) -> Complaint {
        let twice = repeated(self.files.iter().map(|file| &file.path));
        unless(!self.files.is_empty(), "manifest.files is empty")
            .or(twice.map(|path| format!("manifest.files has {path} twice")))
    }
}

impl Index {
    pub(super) fn complaint(&self) -> Complaint {
        let Policy {
            allowed_actions: allowed,
            confirmation_required_actions: confirmed,
            forbidden_actions: forbidden,
        } = &self.interaction_policy;
        let modules = || self.modules.iter();
        let ids: BTreeSet<_> = modules().map(|module| &module.id).collect();
        let stray_dependency = modules().find_map(|module| {
            let stray = module
                .depends_on
                .iter()
                .find(|id| **id == module.id || !ids.contains(id))?;
            Some(format!(
                "{} depends on {stray}, which is no other module",
                module.id
            ))
        });
        self.manifest
            .complaint()
            .or(forbidden
                .iter()
                .find(|it| allowed.contains(it))
                .map(|it| format!("{} is both allowed and forbidden", it.0)))
            .or(confirmed
                .iter()
                .find(|it| !allowed.contains(it))
                .map(|it| format!("{} needs confirmation but is not allowed", it.0)))
            .or(unless(
                modules().any(|module| module.kind == ModuleKind::Application),
                "no module is an application",
            ))
            .or(repeated(modules().map(|module| &module.id))
                .map(|id| format!("two modules have the id {id}")))
            .or(repeated(modules().map(|module| &module.context_path))
                .map(|path| format!("two modules have the shard {path}")))
            .or(stray_dependency)
    }
}

impl Shard {
    pub(super) fn complaint(&self, module: &Module) -> Complaint {
        let Summary {
            features,
            activities,
            elements,
            transitions,
            ..
        } = &self.summary;
        let is_named = |it: &KnownElement| {
            it.resource_id.is_some() || it.text.is_some() || it.content_description.is_some()
        };
        let has_trigger =
            |it: &KnownTransition| it.action_resource_id.is_some() || it.action_text.is_some();
        let agreements = [
            ("moduleId", self.module_id == module.id),
            ("projectDir", self.project_dir == module.project_dir),
            ("status", self.status == module.status),
            (
                "summary.features",
                BTreeSet::from_iter(features) == BTreeSet::from_iter(&module.features),
            ),
            (
                "summary.activities",
                BTreeSet::from_iter(activities.iter().map(|it| &it.name))
                    == BTreeSet::from_iter(&module.activities),
            ),
        ];
        self.manifest
            .complaint()
            .or(unless(
                self.inventory.version.is_some() && !self.inventory.categories.is_empty(),
                "the inventory needs a version and a category",
            ))
            .or(unless(
                elements.iter().all(is_named),
                "an element needs `resourceId`, `text` or `contentDescription`",
            ))
            .or(unless(
                elements.iter().all(|it| !it.actions.is_empty()),
                "an element needs an action",
            ))
            .or(unless(
                transitions.iter().all(has_trigger),
                "a transition needs `actionResourceId` or `actionText`",
            ))
            .or(agreements
                .iter()
                .find(|(_, agrees)| !agrees)
                .map(|(key, _)| format!("{key} disagrees with the index")))
    }
}
