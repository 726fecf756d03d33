//! Finds and reads the baseline that belongs to a target.

use std::path::{Path, PathBuf};

use retap_engine::explore::baseline::Baseline;
use retap_store::{Error, FailureCode, GateBaseline, Platform, Project, Result, Run, files};
use serde::Deserialize;

use super::selection;
use super::target_key::{TargetKey, baseline_path, implied_key};

const MAX_BYTES: u64 = 64 << 20;
/// The `kind` of a file that `ci baseline` wrote.
pub(super) const KIND: &str = "retap-baseline";

/// What a report says about where it came from, beyond what [`Baseline`] reads.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Origin {
    kind: Option<String>,
    target: Option<String>,
    /// The run's id, which only retap's reports have.
    pub run_id: Option<String>,
    pub stop_reason: Option<String>,
}

impl Origin {
    /// Whether retap wrote the report.
    ///
    /// Tapp names screens and counts elements in its own way, so only its findings can be compared.
    pub fn is_retap(&self) -> bool {
        self.run_id.is_some() || self.kind.as_deref() == Some(KIND)
    }
}

/// A report or a run, read as a baseline.
pub(super) struct Source {
    pub baseline: Baseline,
    pub origin: Origin,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        if path
            .extension()
            .is_some_and(|extension| extension == "retap")
        {
            return Self::of(&Run::open(path)?);
        }
        let baseline = Baseline::read(path)?;
        let json = files::read_text(path, MAX_BYTES)?;
        let origin = serde_json::from_str(&json).unwrap_or_default();
        Ok(Self { baseline, origin })
    }

    pub fn of(run: &Run) -> Result<Self> {
        let origin = Origin {
            target: Some(run.provenance().target.clone()),
            run_id: Some(run.id().to_owned()),
            ..Origin::default()
        };
        Ok(Self {
            baseline: Baseline::of(run)?,
            origin,
        })
    }

    /// Returns the target key that the source states, or else the one that its target implies.
    pub fn key(&self) -> Option<String> {
        let stated = self.baseline.target_key.clone();
        stated.or_else(|| self.origin.target.as_deref().map(implied_key))
    }

    fn require_target(&self, path: &Path, platform: Platform, key: &TargetKey) -> Result<()> {
        let mismatch = |theirs: &str, ours: &str| {
            let message = format!(
                "the baseline is of another target: {} is for {theirs}, not {ours}",
                path.display()
            );
            Error::input(FailureCode::BaselineMismatch, message)
        };
        let platform = platform.to_string();
        if let Some(theirs) = &self.baseline.platform
            && *theirs != platform
        {
            let hint = "write this target's own with `retap ci baseline`";
            return Err(mismatch(theirs, &platform).hint(hint));
        }
        if let Some(theirs) = self.key()
            && !key.all().any(|ours| *ours == theirs)
        {
            let hint = format!(
                "if it is the same app, pass --target-key {theirs}; if not, run `retap ci baseline`"
            );
            return Err(mismatch(&theirs, &key.name).hint(hint));
        }
        Ok(())
    }
}

/// Reads the named baseline, or else the project's baseline for the target, if it has one.
pub(super) fn find(
    project: &Project,
    named: Option<&Path>,
    platform: Platform,
    key: &TargetKey,
) -> Result<Option<GateBaseline>> {
    let path = named
        .map(Path::to_owned)
        .or_else(|| project_baseline(project, platform, key));
    let Some(path) = path else {
        return Ok(None);
    };
    let source = Source::read(&path)?;
    source.require_target(&path, platform, key)?;
    let mut known = GateBaseline {
        source: selection::name_of(project, &path),
        findings: source.baseline.findings,
        ..GateBaseline::default()
    };
    if source.origin.is_retap() {
        known.screens = source.baseline.screens;
        known.screen_element_counts = source.baseline.screen_element_counts;
        known.fullest_pages = source.baseline.fullest_pages;
        known.actions_performed = source.baseline.actions_performed;
        known.working_controls = source.baseline.working_controls;
        known.coverage = source.baseline.coverage;
    }
    Ok(Some(known))
}

fn project_baseline(project: &Project, platform: Platform, key: &TargetKey) -> Option<PathBuf> {
    let platform = platform.to_string();
    let mut candidates: Vec<_> = key
        .all()
        .map(|key| baseline_path(project, &platform, key))
        .collect();
    candidates.push(project.inputs().join("baseline.json"));
    candidates.into_iter().find(|path| path.is_file())
}
