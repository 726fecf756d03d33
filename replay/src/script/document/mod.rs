//! Parses a user's file into a tree in which every node has its line number.
//!
//! `yaml`, `json` and `typescript` each build the same tree of [`Node`]s. `truncation` and
//! `repetition` hold checks that they apply while parsing. `reader` deserializes a node into a Rust
//! type, `wrappers` has two helper types for that, and `problem` is the error type of them all.
//! `spans` reads a file again to edit it.

mod json;
mod problem;
mod reader;
mod repetition;
pub mod spans;
mod truncation;
pub(crate) mod typescript;
mod wrappers;
mod yaml;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use retap_store::{Result, files};

pub use self::problem::{Place, Problem, closest};
pub use self::reader::UnknownKey;
use self::repetition::RepetitionLimit;
pub use self::wrappers::{Deferred, TextOr};

pub const MAX_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug)]
pub struct Node {
    pub place: Place,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// The text as it is written, so that `No` and `007` stay unchanged where text is expected.
    /// Only a `bare` (unquoted) scalar may also be read as null, or as a number or a boolean in the
    /// body of a request.
    Scalar {
        text: Arc<str>,
        bare: bool,
    },
    List(Arc<[Node]>),
    Map(Arc<[Entry]>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Arc<str>,
    pub place: Place,
    pub node: Node,
}

/// Reads and parses a file.
pub fn read(path: &Path) -> Result<Node> {
    let text = files::read_text(path, MAX_BYTES)?;
    Ok(parse(path, &text)?)
}

/// Parses `text` in the syntax that the path's extension names. The default is YAML.
pub fn parse(path: &Path, text: &str) -> Result<Node, Problem> {
    let start = Place::start_of(path);
    match extension(path).as_str() {
        "json" => json::parse(&start, text),
        _ if is_module(path) => typescript::parse(&start, text),
        _ => yaml::parse(&start, text),
    }
}

/// Whether the file is TypeScript or JavaScript.
pub fn is_module(path: &Path) -> bool {
    ["ts", "mts", "js", "mjs"].contains(&extension(path).as_str())
}

pub fn is_json(path: &Path) -> bool {
    extension(path) == "json"
}

fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase()
}

fn too_deep(place: &Place) -> Problem {
    place
        .problem(format!("this is nested more than {MAX_DEPTH} levels deep"))
        .hint("flatten it")
}

impl Node {
    pub fn text(place: &Place, text: &str) -> Self {
        Self {
            place: place.clone(),
            value: Value::Scalar {
                text: text.into(),
                bare: false,
            },
        }
    }

    fn bare(place: &Place, text: &str) -> Self {
        Self {
            place: place.clone(),
            value: Value::Scalar {
                text: text.into(),
                bare: true,
            },
        }
    }

    fn list(place: &Place, items: Vec<Node>) -> Self {
        Self {
            place: place.clone(),
            value: Value::List(items.into()),
        }
    }

    pub fn map(place: &Place, entries: Vec<Entry>) -> Self {
        Self {
            place: place.clone(),
            value: Value::Map(entries.into()),
        }
    }

    /// Builds a map from the entries of a file. A repeated key is refused, because one of its
    /// values would be lost silently.
    fn distinct_map(place: &Place, entries: Vec<Entry>) -> Result<Self, Problem> {
        let mut lines = HashMap::new();
        for entry in &entries {
            if let Some(line) = lines.insert(&entry.key, entry.place.line) {
                return Err(entry
                    .place
                    .problem(format!(
                        "the key `{}` was already given on line {line}",
                        entry.key
                    ))
                    .hint("remove one of the two, or start a new list item with `- `"));
            }
        }
        Ok(Self::map(place, entries))
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Value::Scalar { text, .. } = &self.value {
            Some(text)
        } else {
            None
        }
    }

    pub fn is_null(&self) -> bool {
        let Value::Scalar { text, bare: true } = &self.value else {
            return false;
        };
        matches!(&**text, "" | "~" | "null" | "Null" | "NULL")
    }

    pub fn entries(&self) -> Option<&[Entry]> {
        if let Value::Map(entries) = &self.value {
            Some(entries)
        } else {
            None
        }
    }

    /// Returns the value of a key, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let entry = self.entries()?.iter().find(|entry| entry.has_key(key))?;
        if entry.node.is_null() {
            return None;
        }
        Some(&entry.node)
    }

    /// Whether this is a map in which the key has a value other than null.
    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Returns the items of the list under a key, or none if there is no such list.
    pub fn items(&self, key: &str) -> &[Node] {
        self.get(key).and_then(Self::as_list).unwrap_or_default()
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        if let Value::List(items) = &self.value {
            Some(items)
        } else {
            None
        }
    }

    /// Returns the entries of the map under a key, or none if there is no such map.
    pub fn entries_of(&self, key: &str) -> &[Entry] {
        self.get(key).and_then(Self::entries).unwrap_or_default()
    }

    /// Returns the place of a key's value, or of this node if the key has none.
    pub fn place_of(&self, key: &str) -> &Place {
        &self.get(key).unwrap_or(self).place
    }

    /// Returns a copy in which each scalar is replaced by what `rewrite` returns for it, if
    /// anything. A replacement is always text, never a bare scalar.
    pub fn rewritten(
        &self,
        rewrite: &mut impl FnMut(&str, &Place) -> Result<Option<String>, Problem>,
    ) -> Result<Self, Problem> {
        match &self.value {
            Value::Scalar { text, .. } => match rewrite(text, &self.place)? {
                Some(replacement) => Ok(Self::text(&self.place, &replacement)),
                None => Ok(self.clone()),
            },
            Value::List(items) => {
                let mut rewritten = Vec::with_capacity(items.len());
                for item in items.iter() {
                    rewritten.push(item.rewritten(rewrite)?);
                }
                Ok(Self::list(&self.place, rewritten))
            }
            Value::Map(entries) => {
                let mut rewritten = entries.to_vec();
                for entry in &mut rewritten {
                    entry.node = entry.node.rewritten(rewrite)?;
                }
                Ok(Self::map(&self.place, rewritten))
            }
        }
    }
}

impl Entry {
    pub fn has_key(&self, key: &str) -> bool {
        *self.key == *key
    }

    #[must_use]
    pub fn with_key(self, key: &str) -> Self {
        Self {
            key: key.into(),
            ..self
        }
    }

    pub fn new(key: &str, node: Node) -> Self {
        Self {
            key: key.into(),
            place: node.place.clone(),
            node,
        }
    }
}
