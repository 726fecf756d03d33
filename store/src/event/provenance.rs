//! Where a run came from.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BrowserOptions, Size, StorageState, WritePolicy, is_default};
use crate::support::Project;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Platform {
    Web,
    Android,
    Ios,
}

impl Platform {
    pub const ALL: [Self; 3] = [Self::Web, Self::Android, Self::Ios];

    pub fn name(self) -> &'static str {
        match self {
            Self::Web => "web",
            Self::Android => "android",
            Self::Ios => "ios",
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// Why a run was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Explore,
    Script,
    Session,
    Look,
    Verify,
    Shrink,
    Generation,
    /// Another program drove the browser.
    Capture,
    /// The log in which `ci` names the runs that it judged.
    Gate,
}

impl fmt::Display for Purpose {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Provenance {
    pub purpose: Purpose,
    pub platform: Platform,
    /// The start URL or the app id.
    pub target: String,
    /// The script's name, or the id of the run being verified.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// The web app that retap started for the run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed: Option<RepositoryApp>,
    pub project: Project,
    pub tool: Tool,
    /// The browser or device build.
    pub build: String,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
}

/// Names an app in a repository. How to start it is read from the repository, never from a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RepositoryApp {
    /// The repository, relative to the project if it lies inside.
    pub dir: String,
    pub id: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tool {
    pub name: String,
    pub version: String,
}

/// One browser context or device that a run drives, and the settings that it took from its machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Surface {
    /// The actor's name, or `main`.
    pub name: String,
    pub platform: Platform,
    pub target: String,
    pub build: String,
    pub viewport: Size,
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_zone: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub locale: String,
    /// Equal on two machines that draw text alike.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fonts: String,
    /// Seeds the randomness that the app sees.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seed: String,
    /// Seeds the `crypto` API. It is replaced if the app may have generated a credential with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub crypto_seed: String,
    /// Which writes reach a server. If it is absent, all do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub writes: Option<WritePolicy>,
    /// The browser settings that the user chose, with placeholders for their secrets.
    #[serde(default, skip_serializing_if = "is_default")]
    pub browser: BrowserOptions,
    /// The cookies and storage that the browser started with, with placeholders for their secrets.
    #[serde(default, skip_serializing_if = "is_default")]
    pub storage: Option<StorageState>,
}

/// What a native app is given at each launch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LaunchArguments {
    pub args: Vec<String>,
    /// Pairs of name and value. In a map, the value of a name such as `role` would escape redaction.
    pub env: Vec<(String, String)>,
}
