//! A generation's folder of evidence: drafted under a hidden name, and published by one rename.

use std::fs;
use std::path::PathBuf;

use retap_engine::platform::android::strict::Version;
use retap_store::{IoContext, Result, files};
use serde::Serialize;

use super::meta::Meta;
use super::session::Session;
use super::state::{Change, Proof};
use crate::taphound::authoring::Digest;
use crate::taphound::authoring::walk::{files_below, spelt_from};
use crate::taphound::journey::{Journey, canonical};

const FOLDER: &str = ".taphound/build/generations";
const MANIFEST: &str = "manifest.json";
pub(super) const REPORT: &str = "verification/report.json";

/// From the project's folder.
pub(super) fn work_folder(id: &str) -> String {
    format!("{FOLDER}/.{id}.work")
}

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
    pub fn of(
        Session {
            workspace, state, ..
        }: &Session,
    ) -> Self {
        Self {
            draft: workspace.path(work_folder(&state.id)),
            published: workspace.path(format!("{FOLDER}/{}", state.id)),
        }
    }

    pub fn keep_report(&self, report: &[u8]) -> Result<()> {
        files::write_atomically(&self.draft.join(REPORT), report)
    }

    pub fn has_report_of(&self, proof: &Proof) -> bool {
        let folder = if self.published.exists() {
            &self.published
        } else {
            &self.draft
        };
        fs::read(folder.join(REPORT))
            .is_ok_and(|report| Digest::of_bytes(report) == proof.report_sha256)
    }

    /// Does nothing if it is published already.
    pub fn publish(
        &self,
        session: &Session,
        journey: &Journey,
        meta: &Meta,
        proof: &Proof,
    ) -> Result<()> {
        if self.published.exists() {
            return Ok(());
        }
        self.write("candidate/journey.json", journey)?;
        self.write("verified/journey.json", journey)?;
        self.write("meta.json", meta)?;
        self.write("generation-report.json", &session.state)?;
        self.write("verification/receipt.json", proof)?;
        self.write_evidence(session)?;
        let mut files = Vec::new();
        for file in files_below(&self.draft, &[])? {
            let path = spelt_from(&self.draft, &file);
            // Hidden files are the drafts of writes that were cut off.
            if path == MANIFEST
                || path
                    .rsplit('/')
                    .next()
                    .is_some_and(|name| name.starts_with('.'))
            {
                fs::remove_file(&file).while_trying("remove", &file)?;
            } else {
                let bytes = fs::read(&file).while_trying("read", &file)?;
                files.push(ListedFile {
                    path,
                    bytes: bytes.len(),
                    sha256: Digest::of_bytes(bytes),
                });
            }
        }
        self.write(
            MANIFEST,
            &Manifest {
                version: Version,
                generation_id: &session.state.id,
                files,
            },
        )?;
        fs::rename(&self.draft, &self.published).while_trying("publish", &self.published)
    }

    /// Snapshots are there already; this adds each challenge and each attempt at a step.
    fn write_evidence(&self, session: &Session) -> Result<()> {
        let mut attempt_folder = String::new();
        for event in session.recorder.events_since(0)? {
            match Change::of(&event)? {
                Some(Change::Challenged { challenge, .. }) => {
                    self.write(
                        &format!("evidence/confirmations/{}.json", challenge.challenge_id),
                        &challenge,
                    )?;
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
