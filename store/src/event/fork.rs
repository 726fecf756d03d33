//! The events of a fork: an offline replay into which `chaos` injects one fault.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Finding, PinnedRun, SurfaceId};
use crate::support::Hash;

/// What goes wrong in a fork. The kinds that break apps most often come first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// The request is answered with 500.
    ServerError,
    /// The connection fails.
    CutOff,
    /// The control that sent the write is used again before the response has come.
    DoubleSubmit,
    /// The response arrives after one that it overlaps.
    Swap,
    /// The script is answered with 404.
    MissingScript,
    /// The socket or event stream breaks, and cannot be opened again.
    SocketDrop,
    /// The response's main list has no items.
    EmptyList,
    /// The response arrives after the user's next action.
    Late,
    /// The response's JSON breaks off half way.
    MalformedJson,
    /// The request is answered with 401.
    Unauthorized,
    /// The request is answered with 429.
    TooManyRequests,
    /// The request stays open for ever.
    NoAnswer,
}

/// One fault, at one request of a recording.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Fault {
    #[serde(rename = "type")]
    pub kind: FaultKind,
    pub method: String,
    pub url: String,
    pub surface: SurfaceId,
    /// The request's number on its surface, as `retap log` shows it for the recording.
    pub request: u64,
}

/// What makes a run the evidence of a chaos finding. It is logged when the fork has been judged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fork {
    pub fault: Fault,
    /// A blob that holds the bundle of the recording, so that the fork can be replayed without it.
    pub recording: Hash,
    /// They come from a comparison with an unfaulted replay, so this log alone does not give them.
    pub findings: Vec<Finding>,
}

/// What the forks of one shard of a gate found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GatedForks {
    /// Each fault that was tried, as in `GET /api/notes answers 500`.
    pub tried: Vec<String>,
    /// How many were not.
    pub not_tried: usize,
    pub findings: Vec<ForkFinding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ForkFinding {
    pub finding: Finding,
    /// The fork that confirmed it.
    pub run: PinnedRun,
}
