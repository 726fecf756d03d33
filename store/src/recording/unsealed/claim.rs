//! The lock that makes a process the owner of a run's folder.
//!
//! The lock is released when its process dies. So a folder that can be locked, and is not marked as
//! suspended, is a run that was interrupted.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::recording::sharing;
use crate::support::{IoContext, Result, files};

const SUSPENDED: &str = "suspended";
const DISCARDED: &str = "discarded";

pub(crate) struct Claim {
    pub(super) folder: PathBuf,
    lock: File,
}

impl Claim {
    /// Locks the folder without writing to it. Returns `None` if another process has it, or if it
    /// has just been sealed.
    pub fn take(folder: &Path) -> Option<Self> {
        let lock = files::try_open_locked(folder)?;
        if !folder.exists() {
            return None;
        }
        Some(Self {
            folder: folder.to_owned(),
            lock,
        })
    }

    /// Duplicates the claim. The folder stays locked until both are dropped.
    pub(super) fn shared(&self) -> Result<Self> {
        Ok(Self {
            folder: self.folder.clone(),
            lock: self.lock.try_clone().while_trying("lock", &self.folder)?,
        })
    }

    pub fn is_suspended(folder: &Path) -> bool {
        folder.join(SUSPENDED).exists()
    }

    pub(super) fn mark_suspended(&self) -> Result<()> {
        fs::write(self.folder.join(SUSPENDED), "").while_trying("write in", &self.folder)
    }

    /// Removes the folder. It is renamed first, so that a crash half way does not leave what looks
    /// like a damaged run.
    pub fn discard(self) -> Result<()> {
        sharing::remove_socket(&self.folder);
        let discarded = self.folder.with_extension(DISCARDED);
        // On a full disk even the rename can fail.
        let folder = match fs::rename(&self.folder, &discarded) {
            Ok(()) => &discarded,
            Err(_) => &self.folder,
        };
        match fs::remove_dir_all(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.while_trying("remove", folder),
        }
    }

    /// Finishes removing a folder whose owner died during [`Self::discard`].
    pub fn sweep(path: &Path) {
        let is_discarded = path
            .extension()
            .is_some_and(|extension| extension == DISCARDED);
        if is_discarded && let Some(claim) = Self::take(path) {
            fs::remove_dir_all(&claim.folder).ok();
        }
    }
}
