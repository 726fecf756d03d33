//! The sled database of one run.

use std::cell::OnceCell;
use std::io;
use std::ops::Deref;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::support::{IoContext, Result};

/// How long a run's new owner waits for what the last one left running: sled's threads, or a video helper.
pub(crate) const HANDOVER_TIMEOUT: Duration = Duration::from_secs(30);

/// After a write has failed, as on a full disk, sled may wait for ever in its next flush. So it is given no more.
pub(crate) struct Log {
    /// Empty only while it is dropped.
    database: Option<sled::Db>,
    failure: OnceCell<(io::ErrorKind, String)>,
}

impl Log {
    /// sled has a lock of its own, which the last owner's threads, or its death, may release after the folder's.
    pub fn open(path: &Path) -> Result<Self> {
        let config = sled::Config::new()
            .path(path)
            .cache_capacity(256 << 10)
            .flush_every_ms(None);
        let deadline = Instant::now() + HANDOVER_TIMEOUT;
        loop {
            match config.open() {
                Err(error)
                    if error.to_string().contains("could not acquire lock")
                        && Instant::now() < deadline =>
                {
                    std::thread::sleep(Duration::from_millis(5));
                }
                opened => {
                    return Ok(Self {
                        database: Some(opened.while_trying("open the log", path)?),
                        failure: OnceCell::new(),
                    });
                }
            }
        }
    }

    pub fn write<T>(&self, work: impl FnOnce(&sled::Db) -> sled::Result<T>) -> io::Result<()> {
        if self.failure.get().is_none()
            && let Err(error) = work(self).map_err(io::Error::from)
        {
            self.failure.set((error.kind(), error.to_string())).ok();
            return Err(error);
        }
        self.failure.get().map_or(Ok(()), |(kind, message)| {
            Err(io::Error::new(*kind, message.clone()))
        })
    }
}

impl Deref for Log {
    type Target = sled::Db;

    fn deref(&self) -> &sled::Db {
        self.database
            .as_ref()
            .expect("the log has not been dropped")
    }
}

impl Drop for Log {
    /// Closing the database flushes it, so after a failure that is left to a thread which nobody waits for.
    fn drop(&mut self) {
        if let Some(database) = self.database.take_if(|_| self.failure.get().is_some()) {
            std::thread::spawn(move || drop(database));
        }
    }
}
