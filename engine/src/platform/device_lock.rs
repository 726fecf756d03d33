//! Keeps two runs from driving one device, whether they are in one process or in two.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use retap_store::{Error, FailureCode, Hash, Result};
use rustix::fs::{Mode, OFlags, open};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::timeout;
use tracing::debug;

use crate::support::Context;

/// How long a run waits for the others of its own command to finish.
const TURN_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// A command's hold on a device. The system releases it if the process dies.
pub(crate) struct DeviceLock {
    turn: Arc<Mutex<()>>,
    /// The lock in retap's home, which also holds between processes that have different temporary folders.
    _in_home: File,
    /// The lock in the temporary folder, which also holds between processes that have different homes.
    _on_machine: Option<TemporaryLock>,
}

/// One run's turn on the device.
pub(crate) type Turn = OwnedMutexGuard<()>;

impl DeviceLock {
    /// Locks the device that `key` identifies on this machine. `name` and `option` are for the error.
    pub fn take(context: &Context, key: &str, name: &str, option: &str) -> Result<Self> {
        let busy = || {
            let message = format!("another retap is driving {name}");
            let hint = format!(
                "wait for it, end its session with `retap session end`, or name another with {option}"
            );
            Error::environment(FailureCode::DeviceBusy, message).hint(hint)
        };
        let file_name = format!("retap-device-{}", Hash::of(key.as_bytes()).short());
        let in_home = context.catalogue.try_lock(&file_name)?.ok_or_else(busy)?;
        let path = env::temp_dir().join(file_name);
        let on_machine = match TemporaryLock::take(&path) {
            Ok(lock) => Some(lock.ok_or_else(busy)?),
            Err(_) => {
                debug!("the temporary folder takes no lock, so only retap's home has one");
                None
            }
        };
        Ok(Self {
            turn: Arc::default(),
            _in_home: in_home,
            _on_machine: on_machine,
        })
    }

    /// Waits until no other run of this command drives the device.
    pub async fn turn(&self) -> Result<Turn> {
        debug!("waiting for the device to be free");
        let locking = Arc::clone(&self.turn).lock_owned();
        timeout(TURN_TIMEOUT, locking).await.map_err(|_| {
            Error::environment(FailureCode::DeviceBusy, "a device drives one app at a time")
                .hint("run with --jobs 1")
        })
    }
}

/// A locked file that is removed when it is released.
struct TemporaryLock {
    path: PathBuf,
    _file: File,
}

impl TemporaryLock {
    /// Returns `None` if another process has the lock.
    fn take(path: &Path) -> io::Result<Option<Self>> {
        // The file may be another user's, so it is only read, and a link or a pipe in its place does no harm.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mode = Mode::from_raw_mode(0o644);
        let opened = open(path, flags, mode).or_else(|_| open(path, flags | OFlags::CREATE, mode));
        let file = File::from(opened?);
        if file.try_lock().is_err() {
            return Ok(None);
        }
        // Its last holder may have removed the file since it was opened.
        let inode = file.metadata()?.ino();
        if !fs::metadata(path).is_ok_and(|current| current.ino() == inode) {
            return Self::take(path);
        }
        Ok(Some(Self {
            path: path.to_owned(),
            _file: file,
        }))
    }
}

impl Drop for TemporaryLock {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}
