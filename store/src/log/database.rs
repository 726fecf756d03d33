//! The sled database of one run.

use std::cell::OnceCell;
use std::fs;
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
    ///
    /// The caller holds the lock on the run's folder, so no other process is opening the database.
    pub fn open(path: &Path) -> Result<Self> {
        remove_unfinished_files(path).while_trying("repair the log", path)?;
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

/// Removes what a process left half written if it died inside `sled::Config::open`. sled would
/// report either file as corruption at every later attempt, and neither holds an event.
fn remove_unfinished_files(folder: &Path) -> io::Result<()> {
    if !folder.try_exists()? {
        return Ok(());
    }
    let has_data_file = folder.join("db").try_exists()?;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        // sled writes its settings and their checksum separately, and only then creates `db`.
        let is_unfinished_settings = path.ends_with("conf") && !has_data_file;
        // sled takes this draft for its newest snapshot. It keeps the previous snapshot, and the
        // data since, until it has renamed the draft.
        let is_snapshot_draft = path.extension().is_some_and(|end| end == "generating");
        if is_unfinished_settings || is_snapshot_draft {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

fn is_locked(error: &sled::Error) -> bool {
    error.to_string().contains("could not acquire lock")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn append(folder: &Path, key: u8) {
        let database = Database::open(folder).unwrap();
        database.write(|log| log.insert([key], "event")).unwrap();
        database.write(|log| log.flush()).unwrap();
    }

    fn keys(folder: &Path) -> Vec<u8> {
        let database = Database::open(folder).unwrap();
        database.iter().keys().map(|key| key.unwrap()[0]).collect()
    }

    #[test]
    fn a_log_whose_settings_lack_their_checksum_opens_empty() {
        let whole = tempfile::tempdir().unwrap();
        append(whole.path(), 0);
        let settings = fs::read(whole.path().join("conf")).unwrap();
        let killed = tempfile::tempdir().unwrap();
        fs::write(killed.path().join("conf"), &settings[..settings.len() - 4]).unwrap();
        assert!(keys(killed.path()).is_empty());
    }

    #[test]
    fn a_half_written_snapshot_loses_no_event() {
        let folder = tempfile::tempdir().unwrap();
        let draft = folder.path().join("snap.0000000000FFFFFF.generating");
        // There is no earlier snapshot in the first round, and there is one in the second.
        for (key, written) in [(0, 0), (1, 40)] {
            append(folder.path(), key);
            fs::write(&draft, vec![1; written]).unwrap();
            assert_eq!(keys(folder.path()), Vec::from_iter(0..=key));
        }
    }
}
