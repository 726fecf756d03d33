//! The sled database of one run.

use std::cell::OnceCell;
use std::io;
use std::ops::Deref;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use crate::support::{IoContext, Result};

/// How long a run's new owner waits for sled's threads or a video helper of the previous owner to
/// finish.
pub(crate) const HANDOVER_TIMEOUT: Duration = Duration::from_secs(30);

const CACHE_BYTES: u64 = 256 << 10;
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A sled database that refuses further writes once one has failed.
///
/// After a failed write, as on a full disk, sled may block for ever in its next flush.
pub(crate) struct Database {
    /// This is `None` only during `drop`.
    database: Option<sled::Db>,
    failure: OnceCell<(io::ErrorKind, String)>,
}

impl Database {
    /// Opens the database and waits for sled's own lock. The previous owner may release that lock
    /// later than the lock on the run's folder, from one of sled's threads or as it dies.
    pub fn open(path: &Path) -> Result<Self> {
        let config = sled::Config::new()
            .path(path)
            .cache_capacity(CACHE_BYTES)
            .flush_every_ms(None);
        let deadline = Instant::now() + HANDOVER_TIMEOUT;
        let database = loop {
            match config.open() {
                Err(error) if is_locked(&error) && Instant::now() < deadline => {
                    thread::sleep(LOCK_POLL_INTERVAL)
                }
                opened => break opened.while_trying("open the log", path)?,
            }
        };
        Ok(Self {
            database: Some(database),
            failure: OnceCell::new(),
        })
    }

    /// Runs a write, or repeats the error of the first write that failed.
    pub fn write<T>(&self, work: impl FnOnce(&sled::Db) -> sled::Result<T>) -> io::Result<()> {
        if let Some((kind, message)) = self.failure.get() {
            return Err(io::Error::new(*kind, message.clone()));
        }
        if let Err(error) = work(self) {
            let error = io::Error::from(error);
            self.failure.set((error.kind(), error.to_string())).ok();
            return Err(error);
        }
        Ok(())
    }
}

impl Deref for Database {
    type Target = sled::Db;

    fn deref(&self) -> &sled::Db {
        self.database
            .as_ref()
            .expect("the log has not been dropped")
    }
}

impl Drop for Database {
    /// Closing the database flushes it, which may block after a failure. A detached thread closes it then.
    fn drop(&mut self) {
        if self.failure.get().is_some() {
            let database = self.database.take();
            thread::spawn(move || drop(database));
        }
    }
}

fn is_locked(error: &sled::Error) -> bool {
    error.to_string().contains("could not acquire lock")
}
