//! The Project Context: an index and one shard for each Gradle module, tied to the sources by hashes.

mod check;
mod evidence;
mod format;
mod inventory;
mod load;
mod refresh;
mod semantic;

use std::path::PathBuf;

use retap_store::{Project, Result};

use super::Digest;
use crate::taphound::journey::workspace::Workspace;

pub use check::{Checked, Freshness, Listed, list, status, validate};
pub use format::*;
pub(super) use load::Loaded;
pub use refresh::{Acceptance, Refreshed, refresh};

pub const INDEX_PATH: &str = ".taphound/context/project-context.json";

#[derive(Clone, Debug, Default)]
pub struct ContextRequest {
    pub config: Option<PathBuf>,
    /// Absent, [`INDEX_PATH`].
    pub index: Option<PathBuf>,
    /// Empty for all.
    pub modules: Vec<String>,
}

/// The `contextHash` that a generation would bind, whatever has become of the sources.
pub fn hash(project: &Project, request: &ContextRequest) -> Result<Digest> {
    Ok(Loaded::read(&Workspace::open(project)?, request)?.hash())
}
