//! A user's file as a tree whose every node knows its line, whatever syntax the file is in.

mod cut_short;
mod json;
mod problem;
mod reader;
mod repetition;
mod typescript;
mod yaml;

use std::path::Path;
use std::sync::Arc;

use retap_store::files;

pub use self::problem::{Place, Problem, closest};
pub use self::reader::{Later, TextOr, UnknownKey};
use self::repetition::Repetition;

pub const MAX_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug)]
pub struct Node {
    pub place: Place,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// The text as written, so that `No` and `007` stay what they are where text is wanted.
    /// Only a `bare` one may also be read as null, or as a number or boolean in a request's body.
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

/// Reads a file in the syntax that its extension names; any but those of JSON and TypeScript is YAML.
pub fn read(path: &Path) -> retap_store::Result<Node> {
    let text = files::read_text(path, MAX_BYTES)?;
    Ok(parse(path, &text)?)
}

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

    pub fn map(place: &Place, entries: Vec<Entry>) -> Self {
        Self {
            place: place.clone(),
            value: Value::Map(entries.into()),
        }
    }

    /// A map as its file spells it, where a repeated key would silently lose a value.
    fn distinct_map(place: &Place, entries: Vec<Entry>) -> Result<Self, Problem> {
        let mut lines = std::collections::HashMap::new();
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
        matches!(&self.value, Value::Scalar { text, bare: true } if ["", "~", "null", "Null", "NULL"].contains(&&**text))
    }

    pub fn entries(&self) -> Option<&[Entry]> {
        if let Value::Map(entries) = &self.value {
            Some(entries)
        } else {
            None
        }
    }

    /// The value of a key, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries()?
            .iter()
            .find(|entry| *entry.key == *key)
            .map(|entry| &entry.node)
            .filter(|node| !node.is_null())
    }

    /// The items of the list under a key; none if there is no such list.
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

    /// The entries of the map under a key; none if there is no such map.
    pub fn entries_of(&self, key: &str) -> &[Entry] {
        self.get(key).and_then(Self::entries).unwrap_or_default()
    }

    /// The place of a key's value, or else of this node.
    pub fn place_of(&self, key: &str) -> &Place {
        &self.get(key).unwrap_or(self).place
    }

    /// A copy in which `rewrite` has replaced scalars. What it replaces is text from then on.
    pub fn rewritten(
        &self,
        rewrite: &mut impl FnMut(&str, &Place) -> Result<Option<String>, Problem>,
    ) -> Result<Self, Problem> {
        let value = match &self.value {
            Value::Scalar { text, .. } => {
                return Ok(rewrite(text, &self.place)?
                    .map_or_else(|| self.clone(), |it| Self::text(&self.place, &it)));
            }
            Value::List(items) => Value::List(
                items
                    .iter()
                    .map(|it| it.rewritten(rewrite))
                    .collect::<Result<_, _>>()?,
            ),
            Value::Map(entries) => {
                let entry = |entry: &Entry| {
                    Ok(Entry {
                        node: entry.node.rewritten(rewrite)?,
                        ..entry.clone()
                    })
                };
                Value::Map(entries.iter().map(entry).collect::<Result<_, Problem>>()?)
            }
        };
        Ok(Self {
            place: self.place.clone(),
            value,
        })
    }
}

impl Entry {
    pub fn new(key: &str, node: Node) -> Self {
        Self {
            key: key.into(),
            place: node.place.clone(),
            node,
        }
    }
}
