//! What the user said about which app or device they mean, and asking them when that is not enough.

use retap_store::{Error, FailureCode, Platform, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Context;

/// Asks a person for the index of one of the choices. It may block.
pub type Chooser = fn(&[Choice]) -> Option<usize>;

/// What the user has said about which app they mean.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Selection {
    /// An app's id, name or source path.
    pub target: Option<String>,
    pub platform: Option<Platform>,
    /// Pass over the saved default.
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
    /// The index of the choice that a person made. With nobody to ask, an error that lists the choices.
    pub(crate) async fn ask(
        &self,
        context: &Context,
        cause: &str,
        choices: Vec<Choice>,
    ) -> Result<usize> {
        if let Some(chooser) = self.chooser {
            let offered = choices.clone();
            let asked = context
                .cancel
                .run_until_cancelled(tokio::task::spawn_blocking(move || chooser(&offered)));
            if let Ok(Some(index)) = asked.await.ok_or_else(Error::interrupted)? {
                return Ok(index);
            }
        }
        let list: String = choices
            .iter()
            .map(|it| format!("\n{} ({}): {}", it.name, it.platform, it.command))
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
