//! Strings of TapHound's files that have a form of their own.

use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::taphound::journey::canonical;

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
    /// A path from the project's folder whose spelling does not leave it.
    RelativePath,
    relative_path
);
checked_string!(
    /// Ids joined by `/`; also the path of the Flow's file, without `.json`.
    FlowName,
    flow_name
);

impl Digest {
    pub fn of_bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self(canonical::sha256(bytes))
    }

    /// TapHound's canonical hash.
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
    let is_digest = text.len() == 64
        && text
            .bytes()
            .all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
    is_digest
        .then(|| text.to_owned())
        .ok_or_else(|| format!("{text:?} is not 64 lowercase hex digits"))
}

fn relative_path(text: &str) -> Result<String, String> {
    let path = text.replace('\\', "/");
    let is_absolute = matches!(path.as_bytes(), [b'/', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':', ..]);
    let is_inside =
        !path.is_empty() && !is_absolute && path.split('/').all(|segment| segment != "..");
    is_inside
        .then_some(path)
        .ok_or_else(|| format!("{text:?} is not a relative path inside the project"))
}

fn flow_name(text: &str) -> Result<String, String> {
    let plain = |it: char| it.is_ascii_alphanumeric();
    let is_id = |id: &str| {
        id.starts_with(plain)
            && id.ends_with(plain)
            && id.chars().all(|it| plain(it) || "._-".contains(it))
    };
    text.split('/')
        .all(is_id)
        .then(|| text.to_owned())
        .ok_or_else(|| format!("{text:?} is not a name such as chat/open-thread"))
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
