//! Seals or reads a run that has no owner, because its process died or it is suspended.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, io};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::sealing;
use super::{Claim, LOG, Unsealed, seal};
use crate::event::{Ending, EventKind};
use crate::run::Run;
use crate::support::{ErrorKind, IoContext, Result};

/// Seals a run whose owner died. If the owner died after it had sealed the run, this removes the
/// folder.
pub(crate) fn recover(claim: Claim) -> Result<()> {
    let folder = claim.folder.clone();
    if folder.with_extension("retap").exists() {
        return claim.discard();
    }
    let (_log_copy, mut store) = Unsealed::open_log_copy(&folder, claim)?;
    if store.length == 0 {
        return store.discard();
    }
    store.end_as_interrupted()?;
    let view = store.snapshot().view()?;
    seal(&folder, view, || Ok(store))?;
    Ok(())
}

/// Returns a copy of a run that is suspended, or that cannot be sealed, as on a full or read-only
/// disk. Returns `None` if the run is sealed now.
pub(crate) fn read_unowned(claim: Claim) -> Result<Option<Run>> {
    let is_suspended = Claim::is_suspended(&claim.folder);
    if !is_suspended {
        let is_recovered = recover(claim.shared()?).is_ok();
        if is_recovered || claim.folder.with_extension("retap").exists() {
            return Ok(None);
        }
    }
    let (_log_copy, mut store) = Unsealed::open_log_copy(&env::temp_dir(), claim)?;
    if !is_suspended && store.length > 0 {
        store.end_as_interrupted()?;
    }
    Run::read(store.snapshot().copy()?).map(Some)
}

impl Unsealed {
    /// Opens the run with a copy of its log, made in a temporary folder inside `parent`. sled
    /// repairs a database as it opens it, and a crash during the repair can ruin the database.
    fn open_log_copy(parent: &Path, claim: Claim) -> Result<(TempDir, Self)> {
        let temporary = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent)
            .while_trying("write in", parent)?;
        let original = claim.folder.join(LOG);
        let log = temporary.path().join(LOG);
        // There is no log if the owner died right after it created the folder.
        if original.exists() {
            copy_folder(&original, &log).while_trying("copy the log", &claim.folder)?;
        }
        Ok((temporary, Self::with_log_at(&log, claim)?))
    }

    /// Ends the log as interrupted. A power cut can keep an event and lose a file that it refers
    /// to; the log is then truncated before that event.
    fn end_as_interrupted(&mut self) -> Result<()> {
        let mut message = None;
        if let Some((seq, loss)) = self.first_loss()? {
            message = Some(format!(
                "the last {} events were lost: {loss}",
                self.length - seq
            ));
            // Events are removed from the end, so that the log has no gap if this process dies too.
            for lost in (seq..self.length).rev() {
                self.log
                    .write(|log| log.remove(lost.to_be_bytes()))
                    .while_trying("repair the log", self.folder())?;
            }
            self.recount()?;
        }
        self.end(self.last_ms, Ending::Interrupted, message)
    }

    /// The first event that names a blob or a video which is not as it was written, and what is wrong.
    fn first_loss(&self) -> Result<Option<(u64, String)>> {
        let mut checked = HashSet::new();
        for record in self.log.iter().values() {
            let event = self.decode(record)?;
            for hash in event.kind.blobs() {
                if !checked.insert(hash) {
                    continue;
                }
                match self.blob(hash) {
                    Ok(_) => {}
                    Err(error) if error.kind == ErrorKind::CheckFailed => {
                        return Ok(Some((event.seq, error.message)));
                    }
                    Err(error) => return Err(error),
                }
            }
            if let EventKind::Ended(ended) = &event.kind {
                let found = sealing::finished_videos(self.folder());
                if !ended.videos.iter().all(|video| found.contains(video)) {
                    return Ok(Some((event.seq, "a video is damaged".into())));
                }
            }
        }
        Ok(None)
    }
}

/// Copies a folder's content but not its permissions, so that the copies are writable.
fn copy_folder(source: &Path, destination: &Path) -> io::Result<()> {
    fs::create_dir(destination)?;
    for entry in WalkDir::new(source).min_depth(1) {
        let entry = entry?;
        let relative = entry
            .path()
            .strip_prefix(source)
            .map_err(io::Error::other)?;
        let copy = destination.join(relative);
        if entry.file_type().is_dir() {
            fs::create_dir(copy)?;
        } else {
            io::copy(&mut File::open(entry.path())?, &mut File::create(copy)?)?;
        }
    }
    Ok(())
}
