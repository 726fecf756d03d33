//! Reads TapHound's JSON files, in which an unknown key is an error.

use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::str::FromStr;

use retap_store::{Error, FailureCode, Result, files};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const MAX_FILE_BYTES: u64 = 4 << 20;

/// Reads a JSON file. Every error has that `code` and names the file.
pub fn read<T: DeserializeOwned>(path: &Path, code: FailureCode) -> Result<T> {
    let text = files::read_text(path, MAX_FILE_BYTES).map_err(|error| Error {
        code: code.clone(),
        ..error
    })?;
    parse(&text).map_err(|cause| invalid(path, code, cause))
}

/// Parses JSON. The error says where in the value the fault lies.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let mut json = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut json).map_err(|error| error.to_string())?;
    json.end().map_err(|error| error.to_string())?;
    Ok(value)
}

pub fn invalid(path: &Path, code: FailureCode, cause: impl fmt::Display) -> Error {
    Error::input(code, format!("{}: {cause}", path.display()))
        .hint("docs/reference/journeys.md describes the format")
}

/// The `version` of a format that has only one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Version<const NUMBER: u32>;

impl<const NUMBER: u32> TryFrom<u32> for Version<NUMBER> {
    type Error = String;

    fn try_from(found: u32) -> Result<Self, String> {
        if found == NUMBER {
            Ok(Self)
        } else {
            Err(format!("the version must be {NUMBER}, not {found}"))
        }
    }
}

impl<const NUMBER: u32> From<Version<NUMBER>> for u32 {
    fn from(_: Version<NUMBER>) -> Self {
        NUMBER
    }
}

/// A package or a class: two or more Java identifiers joined by dots.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
pub struct QualifiedName(String);

impl TryFrom<String> for QualifiedName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl FromStr for QualifiedName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim();
        if !name.contains('.') || !name.split('.').all(is_identifier) {
            return Err(format!(
                "{text:?} is not a whole name such as com.example.app"
            ));
        }
        Ok(Self(name.to_owned()))
    }
}

fn is_identifier(segment: &str) -> bool {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "_$".contains(character);
    segment.starts_with(|first: char| !first.is_ascii_digit()) && segment.chars().all(is_allowed)
}

impl QualifiedName {
    /// Returns a class of this package, given its whole name or a name that starts with a dot.
    pub fn class(&self, name: &str) -> Result<Self, String> {
        if name.starts_with('.') {
            format!("{self}{name}").parse()
        } else {
            name.parse()
        }
    }
}

impl Deref for QualifiedName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for QualifiedName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_two_or_more_java_identifiers() {
        assert!("com.example.Main$Tab".parse::<QualifiedName>().is_ok());
        for text in ["app", "com..app", "com.1app", "com.my app"] {
            assert!(text.parse::<QualifiedName>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_class_that_starts_with_a_dot_belongs_to_the_package() {
        let package: QualifiedName = "a.b".parse().unwrap();
        assert_eq!(&*package.class(".Main").unwrap(), "a.b.Main");
        assert_eq!(&*package.class("c.Main").unwrap(), "c.Main");
    }
}
