//! Reads a context's index and the shards that a request selects.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use retap_engine::platform::android::strict::{self, QualifiedName, Version};
use retap_store::{Error, FailureCode, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{
    ContextRequest, INDEX_PATH, Index, Inventory, Manifest, Module, ModuleKind, Policy, Selected,
    Selection, Shard, evidence,
};
use crate::taphound::authoring::walk::display_relative;
use crate::taphound::authoring::{Digest, RelativePath, malformed, parse_json};
use crate::taphound::journey::canonical::locale_order;
use crate::taphound::journey::workspace::Workspace;

/// A parsed file, with the hash of its bytes.
pub(in crate::taphound::authoring) struct Stored<T> {
    pub path: RelativePath,
    pub sha256: Digest,
    pub content: T,
}

/// A context's index with the selected shards.
pub(in crate::taphound::authoring) struct LoadedContext {
    pub root: PathBuf,
    pub index: Stored<Index>,
    /// The selected modules' entries in the index, in its order, each with its shard.
    pub modules: Vec<(Module, Stored<Shard>)>,
}

/// The value that a generation's `contextHash` is the canonical hash of.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HashedContext<'a> {
    version: Version<2>,
    package_name: &'a QualifiedName,
    launch_activity: &'a QualifiedName,
    manifest: Manifest,
    interaction_policy: &'a Policy,
    selection: Selection,
}

impl<T: DeserializeOwned> Stored<T> {
    fn read(
        root: &Path,
        path: RelativePath,
        check: impl Fn(&T) -> Result<(), String>,
    ) -> Result<Self> {
        let bytes = evidence::read(root, &path, strict::MAX_FILE_BYTES).map_err(|error| {
            Error::input(FailureCode::ContextInvalid, error.message)
                .hint("docs/reference/journey-authoring.md says how to write a context")
        })?;
        let invalid = |cause: String| malformed(FailureCode::ContextInvalid, &path, cause);
        let content = parse_json(&bytes).map_err(invalid)?;
        check(&content).map_err(invalid)?;
        Ok(Self {
            path,
            sha256: Digest::of_bytes(&bytes),
            content,
        })
    }
}

pub(super) fn read_index(workspace: &Workspace, request: &ContextRequest) -> Result<Stored<Index>> {
    let given = request.index.as_deref().unwrap_or(INDEX_PATH.as_ref());
    let path = display_relative(&workspace.root, &workspace.path(given))
        .parse()
        .map_err(|cause| malformed(FailureCode::ContextInvalid, "--context", cause))?;
    Stored::read(&workspace.root, path, Index::check)
}

impl LoadedContext {
    /// Reads the files and checks their format. It does not compare them with the sources.
    pub fn read(workspace: &Workspace, request: &ContextRequest) -> Result<Self> {
        let index = read_index(workspace, request)?;
        let mut modules = Vec::new();
        for module in select(&index.content, &request.modules)? {
            let path = module.context_path.clone();
            let shard = Stored::read(&workspace.root, path, |shard: &Shard| shard.check(module))?;
            modules.push((module.clone(), shard));
        }
        Ok(Self {
            root: workspace.root.clone(),
            index,
            modules,
        })
    }

    /// Returns the `contextSelection` that results and generations record.
    pub fn selection(&self) -> Selection {
        let selected = |(module, shard): &(Module, Stored<Shard>)| Selected {
            id: module.id.clone(),
            sha256: module.sha256.clone(),
            project_dir: module.project_dir.clone(),
            inventory: Inventory {
                version: None,
                ..shard.content.inventory.clone()
            },
        };
        Selection {
            bundle_version: Version,
            index_hash: self.index.sha256.clone(),
            modules: self.modules.iter().map(selected).collect(),
        }
    }

    /// Returns a generation's `contextHash`.
    pub fn hash(&self) -> Digest {
        let index = &self.index.content;
        Digest::of_value(&HashedContext {
            version: Version,
            package_name: &index.package_name,
            launch_activity: &index.launch_activity,
            manifest: self.merged_manifest(),
            interaction_policy: &index.interaction_policy,
            selection: self.selection(),
        })
    }

    /// Merges the manifests of the index and the shards. If several name a file, the last entry wins.
    fn merged_manifest(&self) -> Manifest {
        let mut manifests = vec![&self.index.content.manifest];
        for (_, shard) in &self.modules {
            manifests.push(&shard.content.manifest);
        }
        let mut by_path = BTreeMap::new();
        for file in manifests.into_iter().flat_map(|manifest| &manifest.files) {
            by_path.insert(&file.path, file.clone());
        }
        let mut files: Vec<_> = by_path.into_values().collect();
        files.sort_by(|left, right| locale_order(&left.path, &right.path));
        Manifest {
            version: Version,
            files,
        }
    }
}

/// Selects the named modules, every application, and all that those depend on. No names select all.
fn select<'a>(index: &'a Index, named: &[String]) -> Result<Vec<&'a Module>> {
    let by_id: BTreeMap<_, _> = index
        .modules
        .iter()
        .map(|module| (&module.id, module))
        .collect();
    let mut pending: Vec<&String> = named.iter().collect();
    for module in &index.modules {
        if named.is_empty() || module.kind == ModuleKind::Application {
            pending.push(&module.id);
        }
    }
    let mut selected = BTreeSet::new();
    while let Some(id) = pending.pop() {
        let Some(module) = by_id.get(id) else {
            let message = format!("the context has no module {id}");
            return Err(Error::input(FailureCode::ContextModuleNotFound, message)
                .hint("`retap context list` shows them"));
        };
        if selected.insert(id) {
            pending.extend(&module.depends_on);
        }
    }
    let modules = index
        .modules
        .iter()
        .filter(|module| selected.contains(&module.id));
    Ok(modules.collect())
}
