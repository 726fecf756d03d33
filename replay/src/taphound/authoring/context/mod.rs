//! The Project Context: an index and one shard for each Gradle module, tied to the sources by hashes.
//!
//! - `format` has the types of the files, `rules` checks them, and `load` reads them.
//! - `evidence` reads the source files that a context names. `semantic` hashes one without its
//!   comments, and `inventory` hashes which files a module has.
//! - `check` and `refresh` are the commands.

mod check;
mod evidence;
mod format;
mod inventory;
mod load;
mod refresh;
mod rules;
mod semantic;

use std::path::PathBuf;

use retap_store::{Project, Result};

use super::Digest;
use crate::taphound::journey::workspace::Workspace;

pub use check::{Checked, Freshness, Listed, list, status, validate};
pub use format::*;
pub(super) use load::LoadedContext;
pub use refresh::{Acceptance, Refreshed, refresh};

const INDEX_PATH: &str = ".taphound/context/project-context.json";

/// Says which context to read, and which of its modules.
#[derive(Clone, Debug, Default)]
pub struct ContextRequest {
    pub config: Option<PathBuf>,
    /// The index's file, if it is not the standard one.
    pub index: Option<PathBuf>,
    /// The ids of the modules to select. An empty list selects all.
    pub modules: Vec<String>,
}

/// Returns the `contextHash` that a generation would bind, even if the sources have changed.
pub fn hash(project: &Project, request: &ContextRequest) -> Result<Digest> {
    let workspace = Workspace::open(project)?;
    Ok(LoadedContext::read(&workspace, request)?.hash())
}
