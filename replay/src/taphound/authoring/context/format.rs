//! The types of a context's files: the index and its shards.

use retap_engine::platform::android::strict::{QualifiedName, Version};
use retap_store::trimmed;
use serde::{Deserialize, Serialize};

use crate::taphound::authoring::{Digest, RelativePath};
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

/// The context's main file, which lists the modules.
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

/// The source files that the index or a shard was written from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub version: Version<1>,
    pub files: Vec<Source>,
}

/// A source file that the context was written from, with its hashes at that time.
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

/// The actions that a generation may perform, and those that need confirmation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Policy {
    pub allowed_actions: Vec<ActionName>,
    pub confirmation_required_actions: Vec<ActionName>,
    pub forbidden_actions: Vec<ActionName>,
}

/// The `action` of a step that is not a bridge.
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

/// The index's entry for a Gradle module.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Module {
    #[serde(deserialize_with = "trimmed")]
    pub id: String,
    pub project_dir: RelativePath,
    pub kind: ModuleKind,
    pub context_path: RelativePath,
    /// The hash of the shard's bytes.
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

/// How much of a module has been analyzed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Analysis {
    Complete,
    Partial,
    Unsupported,
    NotAnalyzed,
}

/// The file that describes one module.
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

/// The hash of the list of files that a module has in the given categories.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Inventory {
    /// The version, which a shard has and a selection does not.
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

/// What is known about a module's screens.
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

/// A module of a selection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Selected {
    pub id: String,
    pub sha256: Digest,
    pub project_dir: RelativePath,
    pub inventory: Inventory,
}
