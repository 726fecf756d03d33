//! Runs that have no owner: those that lost theirs, and those that are suspended.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use tempfile::TempDir;

use super::sealing;
use super::{Claim, LOG, Unsealed, seal};
use crate::event::{Ending, EventKind};
use crate::run::Run;
use crate::support::{ErrorKind, IoContext, Result};

/// Seals a run whose owner died, or finishes tidying up after one that died while it did.
pub(crate) fn recover(claim: Claim) -> Result<()> {
    let folder = claim.folder.clone();
    if folder.with_extension("retap").exists() {
        return claim.discard();
    }
    let (_spare, mut store) = Unsealed::copied_to(&folder, claim)?;
    if store.length == 0 {
        return store.discard();
    }
    store.end_as_interrupted()?;
    seal(&folder, store.contents().view()?, || Ok(store)).map(drop)
}

/// A copy of a run that is suspended or cannot be sealed, as on a full or read-only disk; `None` if it has been now.
pub(crate) fn read_unowned(claim: Claim) -> Result<Option<Run>> {
    let is_suspended = Claim::is_suspended(&claim.folder);
    if !is_suspended
        && (recover(claim.shared()?).is_ok() || claim.folder.with_extension("retap").exists())
    {
        return Ok(None);
    }
    let (_spare, mut store) = Unsealed::copied_to(&std::env::temp_dir(), claim)?;
    if !is_suspended && store.length > 0 {
        store.end_as_interrupted()?;
    }
    Run::read(store.contents().copy()?).map(Some)
}

impl Unsealed {
    /// sled repairs a database as it opens it, and a death during that can ruin it. So it is given a copy.
    fn copied_to(place: &Path, claim: Claim) -> Result<(TempDir, Self)> {
        let spare = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(place);
        let spare = spare.while_trying("write in", place)?;
        let (original, log) = (claim.folder.join(LOG), spare.path().join(LOG));
        // An owner that died at once has made none.
        if original.exists() {
            copy_folder(&original, &log).while_trying("copy the log", &claim.folder)?;
        }
        Ok((spare, Self::with_log_at(&log, claim)?))
    }

    /// A power cut can keep an event and lose a file that it names. The log is then cut short before that event.
    fn end_as_interrupted(&mut self) -> Result<()> {
        let mut message = None;
        if let Some((seq, loss)) = self.first_loss()? {
            message = Some(format!(
                "the last {} events were lost: {loss}",
                self.length - seq
            ));
            // From the end, so that the log has no gap if this is cut short too.
            for lost in (seq..self.length).rev() {
                self.log
                    .write(|log| log.remove(lost.to_be_bytes()))
                    .while_trying("repair the log", self.folder())?;
            }
            self.take_stock()?;
        }
        self.end(self.last_ms, Ending::Interrupted, message)
    }

    /// The first event that names a blob or a video which is not as it was written, and what is wrong.
    fn first_loss(&self) -> Result<Option<(u64, String)>> {
        let mut checked = HashSet::new();
        for record in self.log.iter().values() {
            let event = self.decoded(record)?;
            for hash in event
                .kind
                .blobs()
                .into_iter()
                .filter(|&hash| checked.insert(hash))
            {
                match self.blob(hash) {
                    Err(error) if error.kind == ErrorKind::CheckFailed => {
                        return Ok(Some((event.seq, error.message)));
                    }
                    read => drop(read?),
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

/// The copies can be written, whatever the permissions of the originals.
fn copy_folder(source: &Path, destination: &Path) -> io::Result<()> {
    fs::create_dir(destination)?;
    fs::read_dir(source)?.try_for_each(|entry| {
        let entry = entry?;
        let copy = destination.join(entry.file_name());
        match entry.file_type()?.is_dir() {
            true => copy_folder(&entry.path(), &copy),
            false => io::copy(
                &mut fs::File::open(entry.path())?,
                &mut fs::File::create(copy)?,
            )
            .map(drop),
        }
    })
}
