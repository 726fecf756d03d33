//! A generation's folder of evidence. It is drafted under a hidden name and published with one rename.

use std::fs;
use std::path::PathBuf;

use retap_engine::platform::android::strict::Version;
use retap_store::{IoContext, Result, files};
use serde::Serialize;

use super::meta::Meta;
use super::session::Session;
use super::state::{Change, Receipt};
use crate::taphound::authoring::Digest;
use crate::taphound::authoring::walk::{display_relative, files_below};
use crate::taphound::journey::{Journey, canonical};

const FOLDER: &str = ".taphound/build/generations";
const MANIFEST: &str = "manifest.json";
pub(super) const REPORT: &str = "verification/report.json";

/// Returns the path of the draft, relative to the project's folder.
pub(super) fn work_folder(id: &str) -> String {
    format!("{FOLDER}/.{id}.work")
}

/// The two places of a generation's evidence: the draft, and where it is published.
pub(super) struct Bundle {
    draft: PathBuf,
    pub published: PathBuf,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Manifest<'a> {
    version: Version<1>,
    generation_id: &'a str,
    files: Vec<ListedFile>,
}

#[derive(Serialize)]
struct ListedFile {
    path: String,
    bytes: usize,
    sha256: Digest,
}

impl Bundle {
    pub fn of(session: &Session) -> Self {
        let id = &session.state.id;
        Self {
            draft: session.workspace.path(work_folder(id)),
            published: session.workspace.path(format!("{FOLDER}/{id}")),
        }
    }

    pub fn write_report(&self, report: &[u8]) -> Result<()> {
        files::write_atomically(&self.draft.join(REPORT), report)
    }

    /// Returns whether the bundle still holds the exact report that `receipt` names.
    pub fn has_report_of(&self, receipt: &Receipt) -> bool {
        let folder = if self.published.exists() {
            &self.published
        } else {
            &self.draft
        };
        fs::read(folder.join(REPORT))
            .is_ok_and(|report| Digest::of_bytes(report) == receipt.report_sha256)
    }

    /// Completes the draft and publishes it. It does nothing if the bundle is published already.
    pub fn publish(
        &self,
        session: &Session,
        journey: &Journey,
        meta: &Meta,
        receipt: &Receipt,
    ) -> Result<()> {
        if self.published.exists() {
            return Ok(());
        }
        self.write("candidate/journey.json", journey)?;
        self.write("verified/journey.json", journey)?;
        self.write("meta.json", meta)?;
        self.write("generation-report.json", &session.state)?;
        self.write("verification/receipt.json", receipt)?;
        self.write_evidence(session)?;
        self.write_manifest(&session.state.id)?;
        fs::rename(&self.draft, &self.published).while_trying("publish", &self.published)
    }

    /// Lists every file of the draft with its hash, and removes what an interrupted attempt left behind.
    fn write_manifest(&self, generation_id: &str) -> Result<()> {
        let mut files = Vec::new();
        for file in files_below(&self.draft, &[])? {
            let path = display_relative(&self.draft, &file);
            let name = path.rsplit('/').next().unwrap_or_default();
            // Hidden files are the temporary files of writes that were cut off.
            if path == MANIFEST || name.starts_with('.') {
                fs::remove_file(&file).while_trying("remove", &file)?;
                continue;
            }
            let bytes = fs::read(&file).while_trying("read", &file)?;
            files.push(ListedFile {
                path,
                bytes: bytes.len(),
                sha256: Digest::of_bytes(bytes),
            });
        }
        let manifest = Manifest {
            version: Version,
            generation_id,
            files,
        };
        self.write(MANIFEST, &manifest)
    }

    /// Writes each challenge and each attempt at a step. The snapshots are in the draft already.
    fn write_evidence(&self, session: &Session) -> Result<()> {
        let mut attempt_folder = String::new();
        for event in session.recorder.events_since(0)? {
            match Change::of(&event)? {
                Some(Change::Challenged { challenge, .. }) => {
                    let path = format!("evidence/confirmations/{}.json", challenge.challenge_id);
                    self.write(&path, &challenge)?;
                }
                Some(Change::Began {
                    attempt, proposal, ..
                }) => {
                    attempt_folder = format!(
                        "evidence/steps/{}-{}",
                        attempt.step_index, attempt.attempt_id
                    );
                    self.write(&format!("{attempt_folder}/attempt.json"), &attempt)?;
                    self.write(&format!("{attempt_folder}/proposal.json"), &proposal)?;
                }
                Some(result @ (Change::Committed { .. } | Change::Failed { .. })) => {
                    self.write(&format!("{attempt_folder}/result.json"), &result)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn write(&self, path: &str, value: &impl Serialize) -> Result<()> {
        files::write_atomically(&self.draft.join(path), canonical::pretty(value).as_bytes())
    }
}
