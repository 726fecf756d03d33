//! Reading an index and the shards that a request selects.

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
use crate::taphound::authoring::walk::spelt_from;
use crate::taphound::authoring::{Digest, RelativePath, malformed};
use crate::taphound::journey::canonical::locale_order;
use crate::taphound::journey::workspace::Workspace;

/// A parsed file, with the hash of its bytes.
pub(in crate::taphound::authoring) struct Stored<T> {
    pub path: RelativePath,
    pub sha256: Digest,
    pub content: T,
}

pub(in crate::taphound::authoring) struct Loaded {
    pub root: PathBuf,
    pub index: Stored<Index>,
    /// The selected modules as the index has them, in its order, each with its shard.
    pub modules: Vec<(Module, Stored<Shard>)>,
}

impl<T: DeserializeOwned> Stored<T> {
    fn read(
        root: &Path,
        path: RelativePath,
        complaint: impl Fn(&T) -> Option<String>,
    ) -> Result<Self> {
        let bytes = evidence::read(root, &path, strict::MAX_FILE_BYTES).map_err(|error| {
            Error::input(FailureCode::ContextInvalid, error.message)
                .hint("docs/authoring.md says how to write a context")
        })?;
        let text = str::from_utf8(&bytes)
            .map_err(|_| malformed(FailureCode::ContextInvalid, &path, "it is not UTF-8 text"))?;
        let content = strict::parse(text.trim_start_matches('\u{feff}'))
            .map_err(|cause| malformed(FailureCode::ContextInvalid, &path, cause))?;
        match complaint(&content) {
            Some(complaint) => Err(malformed(FailureCode::ContextInvalid, &path, complaint)),
            None => Ok(Self {
                path,
                sha256: Digest::of_bytes(&bytes),
                content,
            }),
        }
    }
}

pub(super) fn read_index(workspace: &Workspace, request: &ContextRequest) -> Result<Stored<Index>> {
    let path = spelt_from(
        &workspace.root,
        &workspace.path(request.index.as_deref().unwrap_or(INDEX_PATH.as_ref())),
    );
    Stored::read(
        &workspace.root,
        path.parse()
            .map_err(|cause| malformed(FailureCode::ContextInvalid, "--context", cause))?,
        Index::complaint,
    )
}

impl Loaded {
    /// Checks the files' form, and nothing that they say about the sources.
    pub fn read(workspace: &Workspace, request: &ContextRequest) -> Result<Self> {
        let index = read_index(workspace, request)?;
        let with_shard = |module: &Module| {
            let shard = Stored::read(
                &workspace.root,
                module.context_path.clone(),
                |shard: &Shard| shard.complaint(module),
            )?;
            Ok((module.clone(), shard))
        };
        let modules = select(&index.content, &request.modules)?
            .into_iter()
            .map(with_shard)
            .collect::<Result<_>>()?;
        Ok(Self {
            root: workspace.root.clone(),
            index,
            modules,
        })
    }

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

    /// A generation's `contextHash`.
    pub fn hash(&self) -> Digest {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Resolved<'a> {
            version: Version<2>,
            package_name: &'a QualifiedName,
            launch_activity: &'a QualifiedName,
            manifest: Manifest,
            interaction_policy: &'a Policy,
            selection: Selection,
        }
        let Index {
            package_name,
            launch_activity,
            manifest,
            interaction_policy,
            ..
        } = &self.index.content;
        let all = manifest.files.iter().chain(
            self.modules
                .iter()
                .flat_map(|(_, shard)| &shard.content.manifest.files),
        );
        let by_path: BTreeMap<_, _> = all.map(|file| (&file.path, file.clone())).collect();
        let mut files: Vec<_> = by_path.into_values().collect();
        files.sort_by(|a, b| locale_order(&a.path, &b.path));
        let (manifest, selection) = (
            Manifest {
                version: Version,
                files,
            },
            self.selection(),
        );
        Digest::of_value(&Resolved {
            version: Version,
            package_name,
            launch_activity,
            manifest,
            interaction_policy,
            selection,
        })
    }
}

/// The named modules, every application, and all that those depend on.
fn select<'a>(index: &'a Index, named: &[String]) -> Result<Vec<&'a Module>> {
    let by_id: BTreeMap<_, _> = index
        .modules
        .iter()
        .map(|module| (&module.id, module))
        .collect();
    let always = index
        .modules
        .iter()
        .filter(|module| named.is_empty() || module.kind == ModuleKind::Application);
    let (mut pending, mut chosen): (Vec<_>, _) = (
        named
            .iter()
            .chain(always.map(|module| &module.id))
            .collect(),
        BTreeSet::new(),
    );
    while let Some(id) = pending.pop() {
        let module = by_id.get(id).ok_or_else(|| {
            Error::input(
                FailureCode::ContextModuleNotFound,
                format!("the context has no module {id}"),
            )
            .hint("`retap context list` shows them")
        })?;
        if chosen.insert(id) {
            pending.extend(&module.depends_on);
        }
    }
    Ok(index
        .modules
        .iter()
        .filter(|module| chosen.contains(&module.id))
        .collect())
}
