//! Working folders that go away even when their owner is killed.

use std::fs::{self, File};
use std::path::Path;

use tempfile::TempDir;

use crate::support::{IoContext, Result, files};

/// Removed on drop. It stays locked until then, so one that is not locked has lost its owner.
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub(crate) fn create(parent: &Path) -> Result<Self> {
        files::create_private_folder(parent)?;
        // Keeps a sweep from seeing the new folder before it is locked.
        let _creating = File::open(parent)
            .and_then(|parent| parent.lock_shared().map(|()| parent))
            .while_trying("lock", parent)?;
        let folder = tempfile::Builder::new()
            .prefix("")
            .tempdir_in(parent)
            .while_trying("write in", parent)?;
        let lock = File::open(folder.path())
            .and_then(|lock| lock.lock().map(|()| lock))
            .while_trying("lock", parent)?;
        Ok(Self {
            folder,
            _lock: lock,
        })
    }

    /// Removes the folders of dead owners. One that resists is left for the next sweep.
    pub(crate) fn sweep(parent: &Path) {
        let Some(_sweeping) = File::open(parent)
            .ok()
            .filter(|parent| parent.try_lock().is_ok())
        else {
            return;
        };
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            if File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
                fs::remove_dir_all(entry.path()).ok();
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}
