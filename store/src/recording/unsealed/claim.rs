//! Who owns a run's folder.
//!
//! Whoever holds the lock on the folder does. The lock dies with its process, so a folder that can be locked,
//! and is not marked as suspended, is a run that was interrupted.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::recording::sharing;
use crate::support::{IoContext, Result};

const SUSPENDED: &str = "suspended";
const DISCARDED: &str = "discarded";

pub(crate) struct Claim {
    pub(super) folder: PathBuf,
    lock: File,
}

impl Claim {
    /// `None` if another process has the folder, or it has just been sealed. It writes nothing.
    pub fn take(folder: &Path) -> Option<Self> {
        let lock = File::open(folder)
            .ok()
            .filter(|lock| lock.try_lock().is_ok() && folder.exists())?;
        Some(Self {
            folder: folder.to_owned(),
            lock,
        })
    }

    /// The folder stays owned until both are dropped.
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

    /// The folder is renamed first, so that a death half way does not leave what looks like a damaged run.
    pub fn discard(self) -> Result<()> {
        sharing::remove_socket(&self.folder);
        let discarded = self.folder.with_extension(DISCARDED);
        // On a full disk even a new name may find no room.
        let doomed = fs::rename(&self.folder, &discarded).map_or(&self.folder, |()| &discarded);
        match fs::remove_dir_all(doomed) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.while_trying("remove", doomed),
        }
    }

    /// Finishes removing a folder whose owner died while it did.
    pub fn sweep(path: &Path) {
        if path
            .extension()
            .is_some_and(|extension| extension == DISCARDED)
            && let Some(claim) = Self::take(path)
        {
            fs::remove_dir_all(&claim.folder).ok();
        }
    }
}
