//! Starts, lists and opens a project's runs. There is no index besides the folder listing.

use std::env;
use std::fs::File;
use std::path::{self, Path, PathBuf};

use jiff::Timestamp;

use crate::bundle::{Archive, FORMAT_VERSION, Manifest};
use crate::event::{EventKind, Provenance, Started, Tool};
use crate::log::chain::Depth;
use crate::recording::entry::{self, Entry};
use crate::recording::recorder::{Recorder, RunOptions};
use crate::recording::unsealed::{Claim, Unsealed};
use crate::run::Run;
use crate::secrets::Secrets;
use crate::support::{Error, FailureCode, IoContext, Project, Result, Scratch, files};

/// The runs of one project, in a folder under retap's home.
#[derive(Clone, Debug)]
pub struct Catalogue {
    home: PathBuf,
    folder: PathBuf,
    project: Project,
}

impl Catalogue {
    /// The project's catalogue under `$RETAP_HOME`, else under the user's data directory.
    pub fn of(project: Project) -> Result<Self> {
        let home = home_folder()?;
        let home = path::absolute(&home).while_trying("find", &home)?;
        Ok(Self::at(home, project))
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

    /// Creates a temporary folder under the home.
    pub fn scratch(&self) -> Result<Scratch> {
        Scratch::under(&self.home.join("scratch"))
    }

    /// Locks a named resource, such as a device, for as long as the returned file is open. Returns
    /// `None` if another process has the lock.
    pub fn try_lock(&self, name: &str) -> Result<Option<File>> {
        let folder = self.home.join("locks");
        files::create_private_folder(&folder)?;
        let lock =
            File::create(folder.join(files::slug(name))).while_trying("write in", &folder)?;
        if lock.try_lock().is_err() {
            return Ok(None);
        }
        Ok(Some(lock))
    }

    /// Starts a run.
    pub fn record(&self, opening: RunOptions) -> Result<Recorder> {
        let created_at = Timestamp::now();
        // The milliseconds keep ids in order of age; the purpose lets `latest` be found without opening runs.
        let timestamp = created_at.strftime("%Y%m%d-%H%M%S-%3f");
        let id = format!(
            "{timestamp}{:04x}-{}",
            rand::random::<u16>(),
            opening.purpose
        );
        let runs = self.folder.join("runs");
        files::create_private_folder(&runs)?;
        // This lock keeps readers from treating the folder as abandoned before it is locked and has
        // its first event.
        let _runs_lock = files::open_locked_shared(&runs).while_trying("lock", &runs)?;
        let folder = runs.join(format!("{id}.live"));
        files::create_private_folder(&folder)?;
        let claim = Claim::take(&folder)
            .ok_or_else(|| Error::internal("a new run already has an owner"))?;
        let store = Unsealed::open(claim)?;
        let tool = Tool {
            name: "retap".into(),
            version: env!("CARGO_PKG_VERSION").into(),
        };
        let provenance = Provenance {
            purpose: opening.purpose,
            platform: opening.platform,
            target: opening.target,
            name: opening.name,
            managed: opening.managed,
            project: self.project.clone(),
            tool,
            build: opening.build,
            created_at,
        };
        let started = Started {
            format: FORMAT_VERSION,
            run_id: id.clone(),
            provenance,
        };
        let at_ms = elapsed_ms(created_at);
        let recorder = Recorder::new(id, store, opening.secrets, at_ms, &self.project.dir);
        recorder.append(None, EventKind::Started(Box::new(started)))?;
        Ok(recorder)
    }

    /// Reopens a suspended run for appending; `None` while another process has it.
    pub fn resume(&self, entry: &Entry, secrets: Secrets) -> Result<Option<Recorder>> {
        let Some(claim) = Claim::take(&entry.path) else {
            return Ok(None);
        };
        let store = Unsealed::open(claim)?;
        let at_ms = elapsed_ms(store.provenance()?.created_at).max(store.last_ms);
        Ok(Some(Recorder::new(
            entry.id.clone(),
            store,
            secrets,
            at_ms,
            &self.project.dir,
        )))
    }

    /// Lists the project's runs, newest first. It also seals any run whose recording process died.
    pub fn list(&self) -> Vec<Entry> {
        Scratch::sweep(&self.home.join("scratch"));
        entry::list_folder(&self.folder.join("runs"))
    }

    /// As [`Self::list`], for every project under the home.
    pub fn list_all_projects(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for project in files::children(&self.home.join("projects")) {
            entries.extend(entry::list_folder(&project.join("runs")));
        }
        entries.sort_by(|a, b| b.id.cmp(&a.id));
        entries
    }

    /// Opens `latest`, a run id or a unique prefix of one, or the path of a bundle.
    pub fn open(&self, name: &str) -> Result<Run> {
        self.open_with_depth(name, Depth::Whole)
    }

    /// As [`Self::open`], chain check included, but far quicker on a long run: of the events between the first
    /// and the last it may keep only the surfaces, steps, screens and results.
    pub fn skim(&self, name: &str) -> Result<Run> {
        self.open_with_depth(name, Depth::Outline)
    }

    fn open_with_depth(&self, name: &str, depth: Depth) -> Result<Run> {
        let looks_like_path =
            name.ends_with(".retap") || name.contains('/') || Path::new(name).is_file();
        if name != "latest" && looks_like_path {
            return Run::open_with_depth(Path::new(name), depth);
        }
        Self::pick(self.list(), name)?.open_with_depth(depth)
    }

    /// Picks `latest`, a run id or a unique prefix of one out of a listing.
    pub fn pick(entries: Vec<Entry>, name: &str) -> Result<Entry> {
        let not_found = |message: String, hint: &str| {
            Error::input(FailureCode::RunNotFound, message).hint(hint)
        };
        if name == "latest" {
            return entries
                .into_iter()
                .find(Entry::can_be_latest)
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

    /// Whether this project recorded the run, or the run that it is a copy of.
    ///
    /// A bundle's own provenance can be forged, so its head is compared with the project's copy.
    pub fn has_recorded(&self, run: &Run) -> bool {
        if run.path().is_none() {
            return true;
        }
        let manifest = run.manifest();
        // An imported run of format 1 has no marker file, but it names the folder that it was recorded in.
        let is_imported = self.import_marker(run.id()).exists()
            || (manifest.format == 1 && manifest.provenance.project.dir != self.project.dir);
        if is_imported {
            return false;
        }
        self.sealed_manifest(run.id())
            .is_some_and(|own| own.head == manifest.head)
    }

    fn sealed_manifest(&self, run_id: &str) -> Option<Manifest> {
        let file = File::open(self.sealed_path(run_id)).ok()?;
        Archive::open(file).ok()?.manifest().ok()
    }

    /// Marks a run as imported. Call it before the run is put at its [`Self::sealed_path`].
    pub fn mark_imported(&self, run_id: &str) -> Result<()> {
        files::create_private_folder(&self.folder.join("imported"))?;
        files::write_atomically(&self.import_marker(run_id), b"")
    }

    fn import_marker(&self, run_id: &str) -> PathBuf {
        self.folder.join("imported").join(files::slug(run_id))
    }

    /// Where a sealed run with that id belongs.
    pub fn sealed_path(&self, run_id: &str) -> PathBuf {
        self.folder
            .join("runs")
            .join(format!("{}.retap", files::slug(run_id)))
    }
}

fn home_folder() -> Result<PathBuf> {
    if let Some(home) = env::var_os("RETAP_HOME")
        && !home.is_empty()
    {
        return Ok(PathBuf::from(home));
    }
    let Some(data) = dirs::data_dir() else {
        let message = "there is no data directory to keep runs in";
        return Err(Error::environment(FailureCode::NoHome, message).hint("set RETAP_HOME"));
    };
    Ok(data.join("retap"))
}

fn elapsed_ms(since: Timestamp) -> u64 {
    u64::try_from(Timestamp::now().duration_since(since).as_millis()).unwrap_or(0)
}
