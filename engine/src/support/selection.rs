//! Holds the user's choice of an app or a device, and asks the user when it is ambiguous.

use retap_store::{Error, FailureCode, Platform, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::Context;

/// Asks a person for the index of one of the choices. It may block.
pub type Chooser = fn(&[Choice]) -> Option<usize>;

/// What the user has said about which app they mean.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Selection {
    /// An app's id, name or source path.
    pub target: Option<String>,
    pub platform: Option<Platform>,
    /// Whether to ignore the saved default.
    pub ignore_default: bool,
    #[serde(skip)]
    pub chooser: Option<Chooser>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Choice {
    pub platform: Platform,
    pub name: String,
    pub source_path: String,
    /// The value for `--target`.
    pub selector: String,
    /// The shell command that makes this choice.
    pub command: String,
}

impl Selection {
    /// Asks the user, and returns the index of the choice. If nobody can be asked, it returns an
    /// error that lists the choices.
    pub(crate) async fn ask(
        &self,
        context: &Context,
        cause: &str,
        choices: Vec<Choice>,
    ) -> Result<usize> {
        if let Some(chooser) = self.chooser {
            let offered = choices.clone();
            let asking = spawn_blocking(move || chooser(&offered));
            let Some(answer) = context.cancel.run_until_cancelled(asking).await else {
                return Err(Error::interrupted());
            };
            if let Ok(Some(index)) = answer {
                return Ok(index);
            }
        }
        let list: String = choices
            .iter()
            .map(|choice| {
                format!(
                    "\n{} ({}): {}",
                    choice.name, choice.platform, choice.command
                )
            })
            .collect();
        Err(Error::input(
            FailureCode::TargetSelectionRequired,
            format!("{cause}; choose one:{list}"),
        )
        .hint("run one of these commands, or add its choice to your own")
        .with("reason", "target-selection-required")
        .with("choices", choices))
    }
}
