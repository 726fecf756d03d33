//! A run as the catalogue lists it: its state, and how it is opened or removed in each state.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use crate::bundle::{Archive, Manifest};
use crate::event::Purpose;
use crate::log::chain::Depth;
use crate::recording::sharing;
use crate::recording::unsealed::{self, Claim};
use crate::run::Run;
use crate::support::{Error, FailureCode, IoContext, Result, files};

/// How long a reader waits for a run that is being sealed.
const SEALING_TIMEOUT: Duration = Duration::from_secs(60);
const SEALING_POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Recording,
    Suspended,
    Sealed,
}

/// A run in a catalogue's listing. Ids sort by age.
#[derive(Clone, Debug)]
pub struct Entry {
    pub id: String,
    pub state: RunState,
    pub path: PathBuf,
}

impl Entry {
    /// Whether the run has that purpose. The id ends with it, so the run is not opened.
    pub fn is_for(&self, purpose: Purpose) -> bool {
        self.id.ends_with(&format!("-{purpose}"))
    }

    /// Whether the name `latest` can refer to this run.
    pub fn can_be_latest(&self) -> bool {
        [
            Purpose::Explore,
            Purpose::Script,
            Purpose::Session,
            Purpose::Capture,
        ]
        .into_iter()
        .any(|purpose| self.is_for(purpose))
    }

    /// Whether some process has the run open for appending at this moment.
    pub fn is_owned(&self) -> bool {
        self.state != RunState::Sealed
            && File::open(&self.path).is_ok_and(|folder| folder.try_lock_shared().is_err())
    }

    /// Opens the run. One that has not ended is opened with the events that it has now.
    pub fn open(&self) -> Result<Run> {
        self.open_with_depth(Depth::Whole)
    }

    pub(super) fn open_with_depth(&self, depth: Depth) -> Result<Run> {
        let folder = self.live_folder();
        let sealed = self.sealed_file();
        let deadline = Instant::now() + SEALING_TIMEOUT;
        // While a run is being sealed, its owner no longer answers and its file does not exist yet.
        // Nothing signals the end of that, so this polls.
        while !sealed.exists() && folder.exists() {
            if let Ok(copy) = sharing::fetch(&folder)
                && let Ok(run) = Run::read(copy)
            {
                return Ok(run);
            }
            if Instant::now() > deadline {
                let message = format!("the owner of run {} does not answer", self.id);
                return Err(Error::environment(FailureCode::RunBusy, message)
                    .hint("wait for it to end, or stop the retap process that records it"));
            }
            let Some(claim) = Claim::take(&folder) else {
                thread::sleep(SEALING_POLL_INTERVAL);
                continue;
            };
            match unsealed::read_unowned(claim)? {
                Some(run) => return Ok(run),
                None => break,
            }
        }
        Run::read_at(self.open_sealed_file()?, &sealed, depth)
    }

    /// Opens the sealed file with a shared lock, which keeps pruning from removing the run and its output.
    fn open_sealed_file(&self) -> Result<File> {
        let path = self.sealed_file();
        let opened = File::open(&path);
        if let Ok(file) = &opened {
            file.lock_shared().ok();
        }
        if !path.exists() {
            let message = format!("run {} has just been removed", self.id);
            return Err(Error::input(FailureCode::RunNotFound, message)
                .hint("`retap runs list` shows the project's runs"));
        }
        opened.while_trying("open", &path)
    }

    /// Reads the manifest. This is cheap for a sealed run, whose events are not read.
    pub fn manifest(&self) -> Result<Manifest> {
        match self.state {
            RunState::Sealed => Archive::open(self.open_sealed_file()?)?.manifest(),
            _ => Ok(self.open()?.manifest().clone()),
        }
    }

    /// Removes a run and its output folder, unless it is being recorded or read.
    pub fn remove(&self) -> Result<()> {
        let busy = || {
            Error::environment(FailureCode::RunBusy, format!("run {} is in use", self.id))
                .hint("let it end first")
        };
        // A process that died while sealing may have left the folder, from which the run would be
        // sealed again.
        let folder = self.live_folder();
        match Claim::take(&folder) {
            Some(claim) => claim.discard()?,
            None if folder.exists() => return Err(busy()),
            None => {}
        }
        // The file stays locked until it has been removed.
        let sealed = self.sealed_file();
        let opened = File::open(&sealed);
        if let Ok(file) = &opened
            && matches!(file.try_lock(), Err(TryLockError::WouldBlock))
        {
            return Err(busy());
        }
        if let Some(project) = self.path.ancestors().nth(2) {
            fs::remove_dir_all(project.join("output").join(&self.id)).ok();
        }
        match fs::remove_file(&sealed) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.while_trying("remove", &sealed),
        }
    }

    fn live_folder(&self) -> PathBuf {
        self.path.with_extension("live")
    }

    fn sealed_file(&self) -> PathBuf {
        self.path.with_extension("retap")
    }
}

/// Lists the runs in a folder, newest first, after sealing those whose owner died.
pub(super) fn list_folder(runs: &Path) -> Vec<Entry> {
    let live_folders = live_folders(runs);
    for path in files::children(runs) {
        Claim::sweep(&path);
    }
    for folder in &live_folders {
        recover_if_abandoned(folder);
    }
    let mut entries: Vec<Entry> = files::children(runs)
        .into_iter()
        .filter_map(|path| entry_at(path, &live_folders))
        .collect();
    // A run that has both a file and a folder is listed once, as sealed: `.retap` sorts after `.live`.
    entries.sort_by(|a, b| b.path.cmp(&a.path));
    entries.dedup_by(|a, b| a.id == b.id);
    entries
}

/// The folders of unsealed runs. They are listed under a lock, so none of them is half created.
fn live_folders(runs: &Path) -> Vec<PathBuf> {
    let _runs_lock = files::open_locked(runs);
    let mut paths = files::children(runs);
    paths.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "live")
    });
    paths
}

fn recover_if_abandoned(folder: &Path) {
    let awaits_resumption = Claim::is_suspended(folder) && !folder.with_extension("retap").exists();
    if awaits_resumption {
        return;
    }
    if let Some(claim) = Claim::take(folder) {
        // A run that cannot be sealed now stays as it is, and readers get a copy of it.
        unsealed::recover(claim).ok();
    }
}

fn entry_at(path: PathBuf, live_folders: &[PathBuf]) -> Option<Entry> {
    let state = match path.extension()?.to_str()? {
        "retap" => RunState::Sealed,
        "live" if !live_folders.contains(&path) => return None,
        "live" if Claim::is_suspended(&path) => RunState::Suspended,
        "live" => RunState::Recording,
        _ => return None,
    };
    let id = path.file_stem()?.to_str()?.to_owned();
    Some(Entry { id, state, path })
}
