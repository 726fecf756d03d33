//! `bundle`: exports, imports and verifies a run as a single file.

use std::path::{Path, PathBuf};

use retap_engine::support::Context;
use retap_store::{Ending, Error, FailureCode, Hash, Manifest, Provenance, Result, Run, files};
use schemars::JsonSchema;
use serde::Serialize;

use crate::support::outputs::{self, Format};

/// A bundle whose every event, blob and video has just been checked.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bundle {
    /// Always `passed`: damage is an error.
    pub status: &'static str,
    pub run_id: String,
    pub provenance: Provenance,
    /// Absent for a run that is still recording or suspended.
    pub path: Option<PathBuf>,
    pub format: u32,
    pub head: Hash,
    /// Absent in a copy of a run that had not ended.
    pub outcome: Option<Ending>,
    pub events: usize,
    pub screens: usize,
    /// The network bodies that the bundle leaves out.
    pub withheld: Vec<Hash>,
}

impl Bundle {
    fn new(manifest: Manifest, path: Option<&Path>) -> Self {
        Self {
            status: "passed",
            run_id: manifest.run_id,
            provenance: manifest.provenance,
            path: path.map(Path::to_owned),
            format: manifest.format,
            head: manifest.head,
            outcome: manifest.outcome,
            events: manifest.events,
            screens: manifest.screens,
            withheld: manifest.withheld,
        }
    }
}

pub struct ExportRequest {
    pub run: String,
    pub out: PathBuf,
    /// Leave out the bodies of requests, responses and messages.
    pub no_network: bool,
}

pub fn export(context: &Context, request: &ExportRequest) -> Result<Bundle> {
    let run = context.catalogue.open(&request.run)?;
    if request.out.is_dir() {
        return Err(Error::input(
            FailureCode::ConfigInvalid,
            format!("--out is a folder: {}", request.out.display()),
        )
        .hint("name a file, such as failure.retap"));
    }
    outputs::check(context, Some(&request.out), Format::Bundle)?;
    // A run that has not ended cannot be verified: its copy holds a video that no event names yet.
    // That video is not exported.
    if run.ended().is_some() || run.path().is_some() {
        run.verify()?;
    }
    let manifest = run.export(&request.out, request.no_network)?;
    Ok(Bundle::new(manifest, Some(&request.out)))
}

/// Adds a bundle to the project's runs. Importing it again changes nothing.
pub fn import(context: &Context, file: &Path) -> Result<Bundle> {
    let run = Run::open(file)?;
    run.verify()?;
    if files::slug(run.id()) != run.id() {
        return Err(Error::input(
            FailureCode::RunIdInvalid,
            format!("{:?} is not an id that retap gives a run", run.id()),
        )
        .hint("use the bundle by its path"));
    }
    let entries = context.catalogue.list();
    // An existing copy that cannot be opened or verified is replaced by this intact one.
    if let Some(entry) = entries.into_iter().find(|entry| entry.id == run.id())
        && let Ok(existing) = entry.open()
    {
        check_same_run(&existing, &run)?;
        let stored = existing.manifest();
        let imported = run.manifest();
        let adds_nothing =
            stored.head == imported.head && stored.withheld.len() <= imported.withheld.len();
        if adds_nothing && existing.verify().is_ok() {
            return Ok(Bundle::new(stored.clone(), existing.path()));
        }
    }
    context.catalogue.mark_imported(run.id())?;
    let path = context.catalogue.sealed_path(run.id());
    if let Some(folder) = path.parent() {
        files::create_private_folder(folder)?;
    }
    Ok(Bundle::new(run.export(&path, false)?, Some(&path)))
}

/// Refuses to replace `existing` unless it is sealed and `imported` equals or continues it.
fn check_same_run(existing: &Run, imported: &Run) -> Result<()> {
    let existing_head = existing.manifest().head;
    if existing.path().is_some()
        && imported
            .events()
            .iter()
            .any(|event| event.id == existing_head)
    {
        return Ok(());
    }
    let message = format!("the project has another run with the id {}", imported.id());
    let hint = "use the bundle by its path, or remove that run with `retap runs prune ID`";
    Err(Error::input(FailureCode::RunExists, message).hint(hint))
}

pub struct VerifyRequest {
    pub run: String,
    /// The head that the run must have.
    pub head: Option<Hash>,
}

pub fn verify(context: &Context, request: &VerifyRequest) -> Result<Bundle> {
    let run = context.catalogue.open(&request.run)?;
    if run.path().is_none() {
        return Err(Error::input(
            FailureCode::RunNotSealed,
            format!("run {} has not ended, so it has no head yet", run.id()),
        )
        .hint("wait for it to end, or export a copy of it as it stands"));
    }
    run.verify()?;
    let head = run.manifest().head;
    if let Some(expected) = request.head
        && expected != head
    {
        let message = format!("the bundle's head is {head}, not {expected}");
        return Err(
            Error::check_failed(FailureCode::HeadMismatch, message).hint(
                "this is another run, or the same one rewritten; get a fresh copy from its source",
            ),
        );
    }
    Ok(Bundle::new(run.manifest().clone(), run.path()))
}
