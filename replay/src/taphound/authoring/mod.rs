//! The commands that author Journeys.
//!
//! Nothing here calls a model. An agent proposes steps, and this module checks, executes and verifies them.
//!
//! - [`project`] and [`context`] describe the app and its sources.
//! - [`flows`] composes Journeys from reusable Flows, and [`align`] writes the Flow for a device's camera.
//! - [`generation`] builds a Journey one step at a time.
//! - [`ui_cache`] measures and clears TapHound's cache.
//! - `names`, `walk` and `words` are helpers that these share.

pub mod align;
pub mod context;
pub mod flows;
pub mod generation;
mod names;
pub mod project;
pub mod ui_cache;
mod walk;
mod words;

use std::collections::BTreeSet;
use std::fmt::Display;

use retap_engine::platform::android::strict;
use retap_store::{Error, FailureCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use names::{Digest, FlowName, RelativePath};

/// TapHound's `{code, message}`, for a failure that is part of a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self {
            code: error.code,
            message: error.message,
        }
    }
}

/// Creates the error for a file or an argument that does not have the right format.
fn malformed(code: FailureCode, file: impl Display, cause: impl Display) -> Error {
    Error::input(code, format!("{file}: {cause}"))
        .hint("docs/reference/journey-authoring.md describes the format")
}

/// Parses the bytes of a JSON file, which may start with a byte order mark.
fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let text = str::from_utf8(bytes).map_err(|_| "it is not UTF-8 text")?;
    strict::parse(text.trim_start_matches('\u{feff}'))
}

/// Returns the first item that equals an earlier one.
fn first_duplicate<T: Ord + Clone>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut seen = BTreeSet::new();
    items.into_iter().find(|item| !seen.insert(item.clone()))
}
