//! `context refresh`: brings hashes up to date, and accepts a change of meaning only when told to.

use std::path::Path;

use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Result, files};
use serde::Serialize;

use super::{ContextRequest, Loaded, Manifest, inventory};
use crate::taphound::authoring::{Digest, RelativePath};
use crate::taphound::journey::canonical;
use crate::taphound::journey::workspace::Workspace;

#[derive(Clone, Copy, Debug, Default)]
pub struct Acceptance {
    pub source_changes: bool,
    pub deletions: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Refreshed {
    /// `refreshed`, `unchanged` or `blocked`.
    pub status: &'static str,
    pub index_hash: Digest,
    pub accepted_source_changes: bool,
    pub scopes: Vec<Scope>,
    pub blocked: Vec<Obstacle>,
    pub exit_code: u8,
}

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

#[derive(Debug, Serialize)]
pub struct Obstacle {
    pub code: FailureCode,
    /// `pruneDeleted`, `acceptSourceChanges` or `reanalyze`.
    pub resolution: &'static str,
    pub message: String,
}

struct Refresher<'a> {
    root: &'a Path,
    accepts: Acceptance,
    blocked: Vec<Obstacle>,
}

pub fn refresh(
    context: &Context,
    request: &ContextRequest,
    accepts: Acceptance,
) -> Result<Refreshed> {
    let Loaded {
        root,
        index,
        modules,
    } = Loaded::read(&Workspace::open(context.project())?, request)?;
    let mut refresher = Refresher {
        root: &root,
        accepts,
        blocked: Vec::new(),
    };
    let mut new_index = index.content.clone();
    let mut scopes = vec![Scope {
        scope: "index",
        id: "index".into(),
        ..refresher.renew(&index.path, &mut new_index.manifest)
    }];
    let mut writes = Vec::new();
    for (module, stored) in &modules {
        let mut shard = stored.content.clone();
        let scope = refresher.renew(&stored.path, &mut shard.manifest);
        shard.inventory.path_set_sha256 = inventory::hash(&root, &shard)?;
        let inventory_changed = shard.inventory != stored.content.inventory;
        if inventory_changed {
            refresher.change(
                FailureCode::ModuleInventoryChanged,
                format!("module {} has gained or lost source files", module.id),
            );
        }
        let text = (shard != stored.content).then(|| canonical::pretty(&shard));
        if let Some(entry) = new_index
            .modules
            .iter_mut()
            .find(|entry| entry.id == module.id)
        {
            entry.sha256 = text
                .as_ref()
                .map_or(stored.sha256.clone(), Digest::of_bytes);
        }
        scopes.push(Scope {
            scope: "module",
            id: module.id.clone(),
            inventory_changed,
            written: text.is_some(),
            ..scope
        });
        writes.extend(text.map(|text| (&stored.path, text)));
    }
    let index_text = (new_index != index.content).then(|| canonical::pretty(&new_index));
    let mut index_hash = index_text
        .as_ref()
        .map_or(index.sha256.clone(), Digest::of_bytes);
    scopes[0].written = index_text.is_some();
    writes.extend(index_text.map(|text| (&index.path, text)));

    let blocked = refresher.blocked;
    if !blocked.is_empty() {
        writes.clear();
        scopes.iter_mut().for_each(|scope| scope.written = false);
        index_hash = index.sha256.clone();
    }
    for (path, text) in &writes {
        files::write_atomically(&root.join(path), text.as_bytes()).map_err(|error| Error {
            hint: error.hint,
            ..Error::input(FailureCode::ContextWriteFailed, error.message)
        })?;
    }
    let (status, exit_code) = match (blocked.is_empty(), writes.is_empty()) {
        (false, _) => ("blocked", 1),
        (true, true) => ("unchanged", 0),
        (true, false) => ("refreshed", 0),
    };
    Ok(Refreshed {
        status,
        index_hash,
        accepted_source_changes: accepts.source_changes,
        scopes,
        blocked,
        exit_code,
    })
}

impl Refresher<'_> {
    fn renew(&mut self, file: &RelativePath, manifest: &mut Manifest) -> Scope {
        let mut scope = Scope {
            context_path: file.to_string(),
            ..Scope::default()
        };
        manifest.files.retain_mut(|source| {
            match source.rehashed(self.root) {
                Ok(now) => {
                    if source.sha256 == now.sha256 {
                        scope.semantic_backfilled += usize::from(*source != now);
                    } else if source.means_the_same(&now) {
                        scope.formatting_rehashed += 1;
                    } else {
                        self.change(
                            FailureCode::EvidenceSemanticChanged,
                            format!("{} has changed", source.path),
                        );
                        scope.semantic_changed.push(source.path.clone());
                    }
                    *source = now;
                }
                Err(error)
                    if error.code == FailureCode::EvidenceNotFound && self.accepts.deletions =>
                {
                    scope.pruned += 1;
                    return false;
                }
                Err(error) => {
                    self.unresolved(
                        if error.code == FailureCode::EvidenceNotFound {
                            "pruneDeleted"
                        } else {
                            "reanalyze"
                        },
                        error.message,
                    );
                    scope.unresolved.push(source.path.clone());
                }
            }
            true
        });
        if manifest.files.is_empty() {
            self.unresolved(
                "reanalyze",
                format!("{file} would be left with no evidence"),
            );
        }
        scope
    }

    fn change(&mut self, code: FailureCode, message: String) {
        if !self.accepts.source_changes {
            self.blocked.push(Obstacle {
                code,
                resolution: "acceptSourceChanges",
                message,
            });
        }
    }

    fn unresolved(&mut self, resolution: &'static str, message: String) {
        self.blocked.push(Obstacle {
            code: FailureCode::EvidenceUnresolved,
            resolution,
            message,
        });
    }
}
