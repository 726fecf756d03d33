//! Which writes an exploration may send, and those that it held back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the guard lets through besides reads. The default is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct WritePolicy {
    /// Signing in, and staying signed in.
    pub sign_in: bool,
    /// Writes to this machine.
    pub local: bool,
    /// Writes to any other host.
    pub remote: bool,
    /// Deletions, on the hosts that may be written to.
    pub deletions: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HeldBack {
    /// The HTTP method, or `SEND` for a message on a WebSocket.
    pub method: String,
    pub url: String,
    #[serde(rename = "code")]
    pub reason: HoldReason,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum HoldReason {
    /// The pass was read-only.
    ReadOnly,
    /// The app is not on this machine, and writes to it were not allowed.
    RemoteHost,
    /// The request deletes something.
    Deletion,
}
