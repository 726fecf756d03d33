//! `bundle`: a run as one file to hand over.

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
        let Manifest {
            format,
            run_id,
            provenance,
            head,
            events,
            screens,
            outcome,
            withheld,
            ..
        } = manifest;
        let path = path.map(Path::to_owned);
        Self {
            status: "passed",
            run_id,
            provenance,
            path,
            format,
            head,
            outcome,
            events,
            screens,
            withheld,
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
    // The copy of a run that has not ended holds a video that no event names yet, and that is not exported.
    if run.ended().is_some() || run.path().is_some() {
        run.verify()?;
    }
    Ok(Bundle::new(
        run.export(&request.out, request.no_network)?,
        Some(&request.out),
    ))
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
    let known = context
        .catalogue
        .list()
        .into_iter()
        .find(|entry| entry.id == run.id());
    // A copy that is damaged gives way to this one, which is not.
    if let Some(known) = known.and_then(|entry| entry.open().ok()) {
        let (ours, theirs) = (known.manifest(), run.manifest());
        let is_continued =
            known.path().is_some() && run.events().iter().any(|event| event.id == ours.head);
        if !is_continued {
            return Err(Error::input(
                FailureCode::RunExists,
                format!("the project has another run with the id {}", run.id()),
            )
            .hint("use the bundle by its path, or remove that run with `retap runs prune ID`"));
        }
        if ours.head == theirs.head
            && ours.withheld.len() <= theirs.withheld.len()
            && known.verify().is_ok()
        {
            return Ok(Bundle::new(ours.clone(), known.path()));
        }
    }
    context.catalogue.mark_imported(run.id())?;
    let path = context.catalogue.sealed_path(run.id());
    path.parent()
        .map(files::create_private_folder)
        .transpose()?;
    Ok(Bundle::new(run.export(&path, false)?, Some(&path)))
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
    if let Some(expected) = request
        .head
        .filter(|&expected| expected != run.manifest().head)
    {
        let message = format!(
            "the bundle's head is {}, not {expected}",
            run.manifest().head
        );
        return Err(
            Error::check_failed(FailureCode::HeadMismatch, message).hint(
                "this is another run, or the same one rewritten; get a fresh copy from its source",
            ),
        );
    }
    Ok(Bundle::new(run.manifest().clone(), run.path()))
}
