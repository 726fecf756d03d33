//! Temporary folders that are cleaned up even if the process that made them is killed.

use std::fs::{self, File};
use std::path::Path;

use tempfile::TempDir;

use crate::support::{IoContext, Result, files};

/// A temporary folder that is removed on drop. It stays locked until then, so an unlocked one
/// belongs to a process that died.
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    /// Creates a folder under `parent`, after removing those that dead processes left there.
    pub fn under(parent: &Path) -> Result<Self> {
        Self::sweep(parent);
        Self::create(parent)
    }

    fn create(parent: &Path) -> Result<Self> {
        files::create_private_folder(parent)?;
        // This lock keeps a sweep from seeing the new folder before it is locked.
        let _parent_lock = files::open_locked_shared(parent).while_trying("lock", parent)?;
        let folder = tempfile::Builder::new()
            .prefix("")
            .tempdir_in(parent)
            .while_trying("write in", parent)?;
        let lock = files::open_locked(folder.path()).while_trying("lock", parent)?;
        Ok(Self {
            folder,
            _lock: lock,
        })
    }

    /// Removes the folders of processes that died. One that cannot be removed is left for the next sweep.
    pub(crate) fn sweep(parent: &Path) {
        let Some(_parent_lock) = files::try_open_locked(parent) else {
            return;
        };
        for folder in files::children(parent) {
            let is_abandoned = files::try_open_locked(&folder).is_some();
            if is_abandoned {
                fs::remove_dir_all(folder).ok();
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}
