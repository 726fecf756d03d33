//! A project's runs. The folder listing is the whole index.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::bundle::{Archive, FORMAT_VERSION, Manifest};
use crate::event::{EventKind, Provenance, Purpose, Started, Tool};
use crate::log::chain::Depth;
use crate::recording::recorder::{Opening, Recorder};
use crate::recording::sharing;
use crate::recording::unsealed::{self, Claim, Unsealed};
use crate::run::Run;
use crate::secrets::Secrets;
use crate::support::{Error, FailureCode, IoContext, Project, Result, Scratch, files};

/// How long a reader waits for a run that is being sealed, and how often it looks.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(60);
const HANDOVER_POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Debug)]
pub struct Catalogue {
    home: PathBuf,
    folder: PathBuf,
    project: Project,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Recording,
    Suspended,
    Sealed,
}

/// A run's place in a catalogue. Ids sort by age.
#[derive(Clone, Debug)]
pub struct Entry {
    pub id: String,
    pub state: RunState,
    pub path: PathBuf,
}

impl Catalogue {
    /// Under `$RETAP_HOME`, else the user's data directory.
    pub fn of(project: Project) -> Result<Self> {
        let given = std::env::var_os("RETAP_HOME")
            .filter(|home| !home.is_empty())
            .map(PathBuf::from);
        let home = given
            .or_else(|| Some(dirs::data_dir()?.join("retap")))
            .ok_or_else(|| {
                Error::environment(
                    FailureCode::NoHome,
                    "there is no data directory to keep runs in",
                )
                .hint("set RETAP_HOME")
            })?;
        Ok(Self::at(
            std::path::absolute(&home).while_trying("find", &home)?,
            project,
        ))
    }

    pub fn at(home: PathBuf, project: Project) -> Self {
        Self {
            folder: home.join("projects").join(project.folder_name()),
            home,
            project,
        }
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// The project's own folder under the home.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where a run's screenshots and pages are written. It is removed with the run.
    pub fn output_folder(&self, run_id: &str) -> Result<PathBuf> {
        let folder = self.folder.join("output").join(files::slug(run_id));
        files::create_private_folder(&folder)?;
        Ok(folder)
    }

    pub fn scratch(&self) -> Result<Scratch> {
        Scratch::sweep(&self.home.join("scratch"));
        Scratch::create(&self.home.join("scratch"))
    }

    /// Takes a named thing, such as a device, for as long as the file is open. `None` if another process has it.
    pub fn try_lock(&self, name: &str) -> Result<Option<File>> {
        let folder = self.home.join("locks");
        files::create_private_folder(&folder)?;
        let lock =
            File::create(folder.join(files::slug(name))).while_trying("write in", &folder)?;
        Ok(lock.try_lock().is_ok().then_some(lock))
    }

    /// Starts a run.
    pub fn record(&self, opening: Opening) -> Result<Recorder> {
        let created_at = Timestamp::now();
        // The milliseconds keep ids in order of age; the purpose lets `latest` be found without opening runs.
        let moment = created_at.strftime("%Y%m%d-%H%M%S-%3f");
        let id = format!("{moment}{:04x}-{}", rand::random::<u16>(), opening.purpose);
        let runs = self.folder.join("runs");
        files::create_private_folder(&runs)?;
        // Keeps readers from taking the folder for abandoned before it is locked and has its first event.
        let _creating = File::open(&runs)
            .and_then(|runs| runs.lock_shared().map(|()| runs))
            .while_trying("lock", &runs)?;
        let folder = runs.join(format!("{id}.live"));
        files::create_private_folder(&folder)?;
        let claim = Claim::take(&folder)
            .ok_or_else(|| Error::internal("a new run already has an owner"))?;
        let store = Unsealed::open(claim)?;
        let Opening {
            purpose,
            platform,
            target,
            name,
            managed,
            build,
            secrets,
        } = opening;
        let tool = Tool {
            name: "retap".into(),
            version: env!("CARGO_PKG_VERSION").into(),
        };
        let provenance = Provenance {
            purpose,
            platform,
            target,
            name,
            managed,
            project: self.project.clone(),
            tool,
            build,
            created_at,
        };
        let recorder = Recorder::new(
            id.clone(),
            store,
            secrets,
            elapsed_ms(created_at),
            &self.project.dir,
        );
        recorder.append(
            None,
            EventKind::Started(Box::new(Started {
                format: FORMAT_VERSION,
                run_id: id,
                provenance,
            })),
        )?;
        Ok(recorder)
    }

    /// Reopens a suspended run for appending; `None` while another process has it.
    pub fn resume(&self, entry: &Entry, secrets: Secrets) -> Result<Option<Recorder>> {
        let Some(store) = Claim::take(&entry.path).map(Unsealed::open).transpose()? else {
            return Ok(None);
        };
        let at_ms = elapsed_ms(store.provenance()?.created_at).max(store.last_ms);
        Ok(Some(Recorder::new(
            entry.id.clone(),
            store,
            secrets,
            at_ms,
            &self.project.dir,
        )))
    }

    /// Newest first. Runs that lost their owner are sealed on the way.
    pub fn list(&self) -> Vec<Entry> {
        Scratch::sweep(&self.home.join("scratch"));
        list_folder(&self.folder.join("runs"))
    }

    pub fn list_all_projects(&self) -> Vec<Entry> {
        let projects = fs::read_dir(self.home.join("projects"))
            .into_iter()
            .flatten()
            .flatten();
        let mut entries: Vec<_> = projects
            .flat_map(|project| list_folder(&project.path().join("runs")))
            .collect();
        entries.sort_by(|a, b| b.id.cmp(&a.id));
        entries
    }

    /// Opens `latest`, a run id or a unique prefix of one, or the path of a bundle.
    pub fn open(&self, name: &str) -> Result<Run> {
        self.open_to(name, Depth::Whole)
    }

    /// As [`Self::open`], chain check included, but far quicker on a long run: of the events between the first
    /// and the last it may keep only the surfaces, steps, screens and results.
    pub fn skim(&self, name: &str) -> Result<Run> {
        self.open_to(name, Depth::Landmarks)
    }

    fn open_to(&self, name: &str, depth: Depth) -> Result<Run> {
        if name != "latest"
            && (name.ends_with(".retap") || name.contains('/') || Path::new(name).is_file())
        {
            return Run::open_to(Path::new(name), depth);
        }
        Self::pick(self.list(), name)?.open_to(depth)
    }

    /// Picks `latest`, a run id or a unique prefix of one out of a listing.
    pub fn pick(entries: Vec<Entry>, name: &str) -> Result<Entry> {
        let not_found = |message: String, hint: &str| {
            Error::input(FailureCode::RunNotFound, message).hint(hint)
        };
        if name == "latest" {
            return entries
                .into_iter()
                .find(Entry::moves_latest)
                .ok_or_else(|| {
                    not_found(
                        "this project has no runs yet".into(),
                        "record one with `retap explore URL` or `retap run FLOW`",
                    )
                });
        }
        let mut matches: Vec<_> = entries
            .into_iter()
            .filter(|entry| !name.is_empty() && entry.id.starts_with(name))
            .collect();
        match matches.len() {
            0 => Err(not_found(
                format!("no run of this project is named {name:?}"),
                "`retap runs list` shows them",
            )),
            1 => Ok(matches.remove(0)),
            count => Err(Error::input(
                FailureCode::RunAmbiguous,
                format!("{count} runs have an id that starts with {name:?}"),
            )
            .hint("give more of the id; `retap runs list` shows them")),
        }
    }

    /// Whether the run is one that this project recorded, or a copy of one. What a bundle says of itself proves nothing.
    pub fn has_recorded(&self, run: &Run) -> bool {
        if run.path().is_none() {
            return true;
        }
        let manifest = run.manifest();
        // A run of format 1 that was imported has no mark, but names the folder that it was recorded in.
        let is_imported = self.import_mark(run.id()).exists()
            || (manifest.format == 1 && manifest.provenance.project.dir != self.project.dir);
        let own = File::open(self.sealed_path(run.id())).ok();
        let own = own.and_then(|file| Archive::open(file).ok()?.manifest().ok());
        !is_imported && own.is_some_and(|own| own.head == manifest.head)
    }

    /// Call before a run from elsewhere is put at its [`Self::sealed_path`].
    pub fn mark_imported(&self, run_id: &str) -> Result<()> {
        files::create_private_folder(&self.folder.join("imported"))?;
        files::write_atomically(&self.import_mark(run_id), b"")
    }

    fn import_mark(&self, run_id: &str) -> PathBuf {
        self.folder.join("imported").join(files::slug(run_id))
    }

    /// Where a sealed run with that id belongs.
    pub fn sealed_path(&self, run_id: &str) -> PathBuf {
        self.folder
            .join("runs")
            .join(format!("{}.retap", files::slug(run_id)))
    }
}

impl Entry {
    /// Told by the id, so the run need not be opened.
    pub fn is_for(&self, purpose: Purpose) -> bool {
        self.id.ends_with(&format!("-{purpose}"))
    }

    pub fn moves_latest(&self) -> bool {
        [Purpose::Explore, Purpose::Script, Purpose::Session]
            .into_iter()
            .any(|purpose| self.is_for(purpose))
    }

    /// Whether some process has the run open for appending at this moment.
    pub fn is_owned(&self) -> bool {
        self.state != RunState::Sealed
            && File::open(&self.path).is_ok_and(|folder| folder.try_lock_shared().is_err())
    }

    /// A run that has not ended is opened as it stands now.
    pub fn open(&self) -> Result<Run> {
        self.open_to(Depth::Whole)
    }

    fn open_to(&self, depth: Depth) -> Result<Run> {
        let (folder, sealed) = (
            self.path.with_extension("live"),
            self.path.with_extension("retap"),
        );
        let deadline = Instant::now() + HANDOVER_PATIENCE;
        // A run that is being sealed has stopped answering but has no file yet, and nothing signals the handover.
        while !sealed.exists() && folder.exists() {
            match sharing::fetch(&folder).map(Run::read) {
                Ok(Ok(run)) => return Ok(run),
                _ if Instant::now() > deadline => {
                    return Err(Error::environment(
                        FailureCode::RunBusy,
                        format!("the owner of run {} does not answer", self.id),
                    )
                    .hint("wait for it to end, or stop the retap process that records it"));
                }
                _ => match Claim::take(&folder)
                    .map(unsealed::read_unowned)
                    .transpose()?
                {
                    Some(Some(copy)) => return Ok(copy),
                    Some(None) => break,
                    None => std::thread::sleep(HANDOVER_POLL),
                },
            }
        }
        Run::read_at(self.hold_sealed()?, &sealed, depth)
    }

    /// While the file is open, pruning leaves the run and what is being written from it alone.
    fn hold_sealed(&self) -> Result<File> {
        let path = self.path.with_extension("retap");
        let held = File::open(&path).inspect(|file| drop(file.lock_shared()));
        if !path.exists() {
            return Err(Error::input(
                FailureCode::RunNotFound,
                format!("run {} has just been removed", self.id),
            )
            .hint("`retap runs list` shows the project's runs"));
        }
        held.while_trying("open", &path)
    }

    /// Cheap for a sealed run, whose events stay unread.
    pub fn manifest(&self) -> Result<Manifest> {
        match self.state {
            RunState::Sealed => Archive::open(self.hold_sealed()?)?.manifest(),
            _ => Ok(self.open()?.manifest().clone()),
        }
    }

    /// Removes a run and what was written from it, unless it is being recorded or read.
    pub fn remove(&self) -> Result<()> {
        let busy = || {
            Error::environment(FailureCode::RunBusy, format!("run {} is in use", self.id))
                .hint("let it end first")
        };
        let (folder, sealed) = (
            self.path.with_extension("live"),
            self.path.with_extension("retap"),
        );
        // A sealer that died may have left its folder, from which the run would be sealed again.
        match Claim::take(&folder) {
            Some(claim) => claim.discard()?,
            None if folder.exists() => return Err(busy()),
            None => {}
        }
        let file = File::open(&sealed).ok();
        if file
            .as_ref()
            .is_some_and(|file| matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)))
        {
            return Err(busy());
        }
        if let Some(project) = self.path.ancestors().nth(2) {
            fs::remove_dir_all(project.join("output").join(&self.id)).ok();
        }
        match fs::remove_file(&sealed) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            removed => removed.while_trying("remove", &sealed),
        }
    }
}

fn list_folder(runs: &Path) -> Vec<Entry> {
    let paths = || {
        fs::read_dir(runs)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    let is_live = |path: &PathBuf| {
        path.extension()
            .is_some_and(|extension| extension == "live")
    };
    let candidates: Vec<_> = {
        let _no_run_is_half_made = File::open(runs).and_then(|runs| runs.lock().map(|()| runs));
        paths().filter(is_live).collect()
    };
    paths().for_each(|path| Claim::sweep(&path));
    // A run that cannot be sealed now stays as it is, and is read from a copy.
    let is_over =
        |folder: &&PathBuf| !Claim::is_suspended(folder) || folder.with_extension("retap").exists();
    for claim in candidates
        .iter()
        .filter(is_over)
        .filter_map(|it| Claim::take(it))
    {
        unsealed::recover(claim).ok();
    }
    let entry = |path: PathBuf| {
        let state = match path.extension()?.to_str()? {
            "retap" => RunState::Sealed,
            "live" if !candidates.contains(&path) => return None,
            "live" if Claim::is_suspended(&path) => RunState::Suspended,
            "live" => RunState::Recording,
            _ => return None,
        };
        Some(Entry {
            id: path.file_stem()?.to_str()?.to_owned(),
            state,
            path,
        })
    };
    let mut entries: Vec<_> = paths().filter_map(entry).collect();
    entries.sort_by(|a, b| b.path.cmp(&a.path));
    entries.dedup_by(|a, b| a.id == b.id);
    entries
}

fn elapsed_ms(since: Timestamp) -> u64 {
    u64::try_from(Timestamp::now().duration_since(since).as_millis()).unwrap_or(0)
}
