//! `context refresh`: brings a context's hashes up to date.
//!
//! A change to more than comments and white space is accepted only if the caller says so.

use std::path::Path;

use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Result, files};
use serde::Serialize;

use super::load::Stored;
use super::{ContextRequest, Index, LoadedContext, Manifest, Module, Shard, Source, inventory};
use crate::taphound::authoring::{Digest, RelativePath};
use crate::taphound::journey::canonical;
use crate::taphound::journey::workspace::Workspace;

/// The kinds of change that the caller accepts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Acceptance {
    pub source_changes: bool,
    pub deletions: bool,
}

/// The result of `context refresh`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Refreshed {
    /// `refreshed`, `unchanged` or `blocked`.
    pub status: &'static str,
    pub index_hash: Digest,
    pub accepted_source_changes: bool,
    pub scopes: Vec<Scope>,
    pub blocked: Vec<Blocker>,
    pub exit_code: u8,
}

/// What the refresh found and did in the index or in one shard.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Scope {
    /// `index` or `module`.
    pub scope: &'static str,
    pub id: String,
    pub context_path: String,
    pub written: bool,
    pub semantic_backfilled: usize,
    pub formatting_rehashed: usize,
    pub semantic_changed: Vec<RelativePath>,
    pub unresolved: Vec<RelativePath>,
    pub pruned: usize,
    pub inventory_changed: bool,
}

/// A change that keeps the refresh from writing anything.
#[derive(Debug, Serialize)]
pub struct Blocker {
    pub code: FailureCode,
    /// `pruneDeleted`, `acceptSourceChanges` or `reanalyze`.
    pub resolution: &'static str,
    pub message: String,
}

/// Refreshes the index and the selected shards. It writes nothing if anything blocks it.
pub fn refresh(
    context: &Context,
    request: &ContextRequest,
    accepts: Acceptance,
) -> Result<Refreshed> {
    let workspace = Workspace::open(context.project())?;
    let loaded = LoadedContext::read(&workspace, request)?;
    let mut plan = RefreshPlan {
        root: &loaded.root,
        accepts,
        blocked: Vec::new(),
        writes: Vec::new(),
    };

    let mut index = loaded.index.content.clone();
    let mut index_scope = Scope {
        scope: "index",
        id: "index".into(),
        ..plan.rehash_manifest(&loaded.index.path, &mut index.manifest)
    };
    let mut module_scopes = Vec::new();
    for (module, shard) in &loaded.modules {
        module_scopes.push(plan.refresh_module(module, shard, &mut index)?);
    }
    index_scope.written = index != loaded.index.content;
    let mut index_hash = plan.write_if_changed(&loaded.index, &index);
    let mut scopes = vec![index_scope];
    scopes.extend(module_scopes);

    let (status, exit_code) = if !plan.blocked.is_empty() {
        for scope in &mut scopes {
            scope.written = false;
        }
        index_hash = loaded.index.sha256.clone();
        ("blocked", 1)
    } else if plan.writes.is_empty() {
        ("unchanged", 0)
    } else {
        plan.apply()?;
        ("refreshed", 0)
    };
    Ok(Refreshed {
        status,
        index_hash,
        accepted_source_changes: accepts.source_changes,
        scopes,
        blocked: plan.blocked,
        exit_code,
    })
}

/// The files that a refresh would write, and whatever blocks it.
struct RefreshPlan<'a> {
    root: &'a Path,
    accepts: Acceptance,
    blocked: Vec<Blocker>,
    /// The path and the new text of each file, in the order of writing.
    writes: Vec<(RelativePath, String)>,
}

impl RefreshPlan<'_> {
    /// Plans the refresh of one shard, and records the shard's new hash in `index`.
    fn refresh_module(
        &mut self,
        module: &Module,
        stored: &Stored<Shard>,
        index: &mut Index,
    ) -> Result<Scope> {
        let mut shard = stored.content.clone();
        let scope = self.rehash_manifest(&stored.path, &mut shard.manifest);
        shard.inventory.path_set_sha256 = inventory::hash(self.root, &shard)?;
        let inventory_changed = shard.inventory != stored.content.inventory;
        if inventory_changed {
            let message = format!("module {} has gained or lost source files", module.id);
            self.block_unless_accepted(FailureCode::ModuleInventoryChanged, message);
        }
        let sha256 = self.write_if_changed(stored, &shard);
        if let Some(entry) = index.modules.iter_mut().find(|entry| entry.id == module.id) {
            entry.sha256 = sha256;
        }
        Ok(Scope {
            scope: "module",
            id: module.id.clone(),
            inventory_changed,
            written: shard != stored.content,
            ..scope
        })
    }

    /// Plans to write `content` if it differs from what is stored. Returns the hash that the file will have.
    fn write_if_changed<T: PartialEq + Serialize>(
        &mut self,
        stored: &Stored<T>,
        content: &T,
    ) -> Digest {
        if *content == stored.content {
            return stored.sha256.clone();
        }
        let text = canonical::pretty(content);
        let sha256 = Digest::of_bytes(&text);
        self.writes.push((stored.path.clone(), text));
        sha256
    }

    /// Updates the hashes in the manifest of `file`, and drops the entries whose deletion is accepted.
    fn rehash_manifest(&mut self, file: &RelativePath, manifest: &mut Manifest) -> Scope {
        let mut scope = Scope {
            context_path: file.to_string(),
            ..Scope::default()
        };
        let mut kept = Vec::new();
        for source in &manifest.files {
            let error = match source.rehashed(self.root) {
                Ok(current) => {
                    self.note_change(source, &current, &mut scope);
                    kept.push(current);
                    continue;
                }
                Err(error) => error,
            };
            let is_deleted = error.code == FailureCode::EvidenceNotFound;
            if is_deleted && self.accepts.deletions {
                scope.pruned += 1;
                continue;
            }
            let resolution = if is_deleted {
                "pruneDeleted"
            } else {
                "reanalyze"
            };
            self.block_as_unresolved(resolution, error.message);
            scope.unresolved.push(source.path.clone());
            kept.push(source.clone());
        }
        if kept.is_empty() {
            self.block_as_unresolved(
                "reanalyze",
                format!("{file} would be left with no evidence"),
            );
        }
        manifest.files = kept;
        scope
    }

    /// Records in `scope` how a source file has changed, if it has.
    fn note_change(&mut self, recorded: &Source, current: &Source, scope: &mut Scope) {
        if recorded == current {
            return;
        }
        if recorded.sha256 == current.sha256 {
            scope.semantic_backfilled += 1;
        } else if recorded.has_same_meaning(current) {
            scope.formatting_rehashed += 1;
        } else {
            let message = format!("{} has changed", recorded.path);
            self.block_unless_accepted(FailureCode::EvidenceSemanticChanged, message);
            scope.semantic_changed.push(recorded.path.clone());
        }
    }

    fn block_unless_accepted(&mut self, code: FailureCode, message: String) {
        if !self.accepts.source_changes {
            self.blocked.push(Blocker {
                code,
                resolution: "acceptSourceChanges",
                message,
            });
        }
    }

    fn block_as_unresolved(&mut self, resolution: &'static str, message: String) {
        self.blocked.push(Blocker {
            code: FailureCode::EvidenceUnresolved,
            resolution,
            message,
        });
    }

    fn apply(&self) -> Result<()> {
        for (path, text) in &self.writes {
            files::write_atomically(&self.root.join(path), text.as_bytes()).map_err(|error| {
                Error {
                    hint: error.hint,
                    ..Error::input(FailureCode::ContextWriteFailed, error.message)
                }
            })?;
        }
        Ok(())
    }
}
