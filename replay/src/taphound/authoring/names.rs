//! The strings in TapHound's files that have a format of their own: hashes, paths and Flow names.

use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::taphound::journey::canonical;

/// Defines a string type that is trimmed and then checked by `$check` when it is parsed.
macro_rules! checked_string {
    ($(#[$doc:meta])* $name:ident, $check:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                $check(text.trim()).map(Self)
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }
    };
}

checked_string!(
    /// A SHA-256, in lowercase hex.
    Digest,
    digest
);
checked_string!(
    /// A path relative to the project's folder, with no `..` in it.
    RelativePath,
    relative_path
);
checked_string!(
    /// A Flow's name: ids joined by `/`. It is also the path of the Flow's file, without `.json`.
    FlowName,
    flow_name
);

impl Digest {
    pub fn of_bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self(canonical::sha256(bytes))
    }

    /// Returns TapHound's canonical hash of a value.
    pub fn of_value(value: &impl Serialize) -> Self {
        Self(canonical::hash(value))
    }
}

impl AsRef<Path> for RelativePath {
    fn as_ref(&self) -> &Path {
        self.0.as_ref()
    }
}

fn digest(text: &str) -> Result<String, String> {
    if !canonical::is_sha256(text) {
        return Err(format!("{text:?} is not 64 lowercase hex digits"));
    }
    Ok(text.to_owned())
}

fn relative_path(text: &str) -> Result<String, String> {
    let path = text.replace('\\', "/");
    let is_absolute = matches!(path.as_bytes(), [b'/', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':', ..]);
    let has_parent_segment = path.split('/').any(|segment| segment == "..");
    if path.is_empty() || is_absolute || has_parent_segment {
        return Err(format!(
            "{text:?} is not a relative path inside the project"
        ));
    }
    Ok(path)
}

fn flow_name(text: &str) -> Result<String, String> {
    if !text.split('/').all(is_flow_id) {
        return Err(format!("{text:?} is not a name such as chat/open-thread"));
    }
    Ok(text.to_owned())
}

fn is_flow_id(id: &str) -> bool {
    let is_alphanumeric = |character: char| character.is_ascii_alphanumeric();
    let is_allowed = |character: char| is_alphanumeric(character) || "._-".contains(character);
    id.starts_with(is_alphanumeric) && id.ends_with(is_alphanumeric) && id.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_or_name_can_leave_the_project() {
        for text in ["", "/etc/passwd", "C:\\app", "a/../../b", "..\\b"] {
            assert!(text.parse::<RelativePath>().is_err(), "{text}");
            assert!(text.parse::<FlowName>().is_err(), "{text}");
        }
        assert_eq!(
            &*" app\\src\\A..kt ".parse::<RelativePath>().unwrap(),
            "app/src/A..kt"
        );
    }
}
