//! Authoring Journeys: what is known of the project, reusable Flows, and the generation of a Journey step by step.
//!
//! Nothing here calls a model. An agent proposes; this binds, guards, executes and verifies.

pub mod align;
pub mod context;
pub mod flows;
pub mod generation;
mod names;
pub mod project;
pub mod ui_cache;
mod walk;

use retap_store::Error;
use retap_store::FailureCode;

pub use names::{Digest, FlowName, RelativePath};

/// TapHound's `{code, message}`, for a fault that is part of a result.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Fault {
    pub code: FailureCode,
    pub message: String,
}

impl From<&Error> for Fault {
    fn from(error: &Error) -> Self {
        Self {
            code: error.code.clone(),
            message: error.message.clone(),
        }
    }
}

fn malformed(
    code: FailureCode,
    file: impl std::fmt::Display,
    cause: impl std::fmt::Display,
) -> Error {
    Error::input(code, format!("{file}: {cause}")).hint("docs/authoring.md describes the format")
}

/// The first item that comes twice.
fn repeated<T: Ord + Clone>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut seen = std::collections::BTreeSet::new();
    items.into_iter().find(|item| !seen.insert(item.clone()))
}
