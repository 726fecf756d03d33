//! The record of one `ci` command: what it was asked to check, and the runs that it made.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Coverage, Finding, GatedForks, WorkingControl, is_default};
use crate::support::Hash;

/// The record of one shard. A verdict depends only on this and on the runs that it names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GateRecord {
    /// The shard's number, from 1.
    pub shard: usize,
    pub terms: GateSettings,
    pub exploration: Option<PinnedRun>,
    /// This shard's part of the selection.
    pub scripts: Vec<GatedScript>,
    /// Present if the scripts' runs were replayed with faults.
    #[serde(default, skip_serializing_if = "is_default")]
    pub chaos: Option<GatedForks>,
}

/// The settings that all the shards of one gate share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GateSettings {
    pub shards: usize,
    pub target_key: String,
    /// Other keys by which a baseline may know the same target.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target_aliases: Vec<String>,
    pub revision: Option<Revision>,
    pub explores: bool,
    /// The scripts of all shards, by their paths in the project.
    pub selected: Vec<String>,
    /// Each script that was left out on purpose, and why.
    #[serde(default, skip_serializing_if = "is_default")]
    pub left_out: Vec<String>,
    /// The policy that was asked for, if any was.
    pub fail_on: Option<String>,
    pub baseline: Option<GateBaseline>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Revision {
    pub sha: String,
    /// Tracked files had changes that were not committed.
    pub dirty: bool,
}

/// The parts of a baseline that the policy reads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GateBaseline {
    pub source: String,
    pub findings: Vec<Finding>,
    pub screens: Vec<String>,
    pub screen_element_counts: BTreeMap<String, usize>,
    /// For each screen, the page on which its elements were counted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fullest_pages: BTreeMap<String, String>,
    pub actions_performed: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub working_controls: Vec<WorkingControl>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub coverage: Coverage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GatedScript {
    pub script: String,
    /// `flow`, `task`, `scenario` or `release-contract`.
    #[serde(rename = "type")]
    pub kind: String,
    /// How many steps it has.
    pub total: usize,
    /// Oldest first.
    pub attempts: Vec<PinnedRun>,
}

/// A reference to a run. The head hash identifies its exact content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PinnedRun {
    pub run_id: String,
    pub head: Hash,
}
