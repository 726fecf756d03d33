//! Finds what a new build of the front end has changed, from the logs of its replays and of their baselines.
//!
//! A *sighting* is one difference at one step of one run. `walk` goes through a run and collects them: `behaviour` finds
//! exceptions and failed steps, `requests` what was sent otherwise, `content` what the screens say, and `appearance` how
//! they look. `walk` also decides which sightings only follow from an earlier one. `grouping` then merges the sightings
//! of all runs into *changes*, one for each cause.

mod appearance;
mod behaviour;
mod content;
mod grouping;
mod requests;
mod walk;

use std::fmt;
use std::path::PathBuf;

use retap_store::{Hash, SourceLocation};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use self::behaviour::own_failure;
pub(crate) use self::grouping::group;
pub(crate) use self::walk::{RunSightings, compare};
use crate::support::html::Mark;

/// The most serious kinds come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Exception,
    MissingFile,
    Step,
    NoEffect,
    Request,
    Location,
    Dialog,
    Text,
    Layout,
    Style,
}

/// One thing that a new build does differently, however many screens show it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub id: String,
    pub kind: ChangeKind,
    pub title: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    /// Where an exception was thrown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceLocation>,
    /// The first occurrence, in the baseline and in the new build.
    pub before: Shown,
    pub after: Shown,
    /// The id of a change that comes before this one in each run, and so may be its cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub may_follow: Option<String>,
    /// The steps that show it. The first shows it best.
    pub occurrences: Vec<Occurrence>,
}

/// One side of a change.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Shown {
    /// The lines of the screen's outline that only this side has.
    pub lines: Vec<String>,
    pub screenshot: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Occurrence {
    /// The run's position in `results`.
    pub result: usize,
    /// Null for the launch.
    pub step_number: Option<usize>,
    pub action: String,
    pub screen: String,
    /// The step differs only because of what went wrong at an earlier one.
    #[serde(skip_serializing_if = "retap_store::is_default")]
    pub is_consequence: bool,
    #[serde(skip)]
    pub(crate) log_index: usize,
    /// The baseline's screenshot, then the replay's.
    #[serde(skip)]
    pub(crate) screenshots: [Option<Hash>; 2],
    #[serde(skip)]
    pub(crate) marks: [Vec<Mark>; 2],
}

/// One difference at one step of one run.
#[derive(Clone)]
struct Sighting {
    kind: ChangeKind,
    /// Two sightings that share a key are of the same change.
    keys: Vec<String>,
    title: String,
    details: Vec<String>,
    source: Option<SourceLocation>,
    /// What only the baseline shows, then what only the replay shows. So it is with `marks`.
    lines: [Vec<String>; 2],
    marks: [Vec<Mark>; 2],
    /// The step's index in both logs.
    step: usize,
    /// The position among the run's sightings of an earlier one that explains this one.
    follows: Option<usize>,
    /// The position of the latest one after which the app's state may differ.
    comes_after: Option<usize>,
}

impl Sighting {
    fn new(kind: ChangeKind, key: &str, title: String) -> Self {
        Self {
            kind,
            keys: vec![format!("{kind}|{key}")],
            title,
            details: Vec::new(),
            source: None,
            lines: Default::default(),
            marks: Default::default(),
            step: 0,
            follows: None,
            comes_after: None,
        }
    }

    fn add_key(&mut self, key: &str) {
        self.keys.push(format!("{}|{key}", self.kind));
    }
}

impl Change {
    /// How many runs show it.
    pub fn run_count(&self) -> usize {
        let occurrences = self.occurrences.iter();
        let mut runs: Vec<usize> = occurrences.map(|occurrence| occurrence.result).collect();
        runs.sort_unstable();
        runs.dedup();
        runs.len()
    }
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Exception => "exception",
            Self::MissingFile => "missing file",
            Self::Step => "step",
            Self::NoEffect => "no effect",
            Self::Request => "request",
            Self::Location => "location",
            Self::Dialog => "dialog",
            Self::Text => "text",
            Self::Layout => "layout",
            Self::Style => "style",
        })
    }
}
