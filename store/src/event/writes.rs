//! Which writes an exploration may send, and those that it held back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// What the guard lets through besides reads. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct WritePolicy {
    /// Signing in, and staying signed in.
    pub sign_in: bool,
    /// Writes to this machine.
    pub local: bool,
    /// Writes to any other host.
    pub remote: bool,
    /// Writes to these hosts.
    pub hosts: Vec<String>,
    /// Deletions, on the hosts that may be written to.
    pub deletions: bool,
}

impl WritePolicy {
    pub fn is_read_only(&self) -> bool {
        !self.local && !self.remote && self.hosts.is_empty()
    }

    pub fn may_write_to(&self, url: &Url) -> bool {
        let is_local = match url.host() {
            Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
            Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
            Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
            None => false,
        };
        let is_listed = self
            .hosts
            .iter()
            .any(|host| Some(host.as_str()) == url.host_str());
        if is_listed {
            return true;
        }
        if is_local { self.local } else { self.remote }
    }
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
