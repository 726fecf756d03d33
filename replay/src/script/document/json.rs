//! Parses JSON. Each value is first read as a slice of the file, whose offset gives the value's
//! line.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Entry, MAX_DEPTH, Node, Place, Problem, too_deep};

struct Builder<'a> {
    start: &'a Place,
    text: &'a str,
    /// The byte offset of each line break in `text`.
    line_breaks: Vec<usize>,
}

pub(super) fn parse(start: &Place, text: &str) -> Result<Node, Problem> {
    let root = serde_json::from_str(text)
        .map_err(|error| invalid(&start.at(error.line().max(1)), &error))?;
    let line_breaks = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let builder = Builder {
        start,
        text,
        line_breaks,
    };
    builder.build(root, 0)
}

fn invalid(place: &Place, error: &serde_json::Error) -> Problem {
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    place
        .problem(format!("invalid JSON: {cause}"))
        .hint("JSON has no comments or trailing commas, and its text is in double quotes")
}

impl<'a> Builder<'a> {
    /// Returns the place of `source`, which must be a slice of the file.
    fn place_of(&self, source: &str) -> Place {
        let offset = source.as_ptr().addr() - self.text.as_ptr().addr();
        let lines_before = self
            .line_breaks
            .partition_point(|&line_break| line_break < offset);
        self.start.at(lines_before + 1)
    }

    fn build(&self, raw: &'a RawValue, depth: usize) -> Result<Node, Problem> {
        let source = raw.get();
        let place = self.place_of(source);
        if depth > MAX_DEPTH {
            return Err(too_deep(&place));
        }
        let invalid = |error| invalid(&place, &error);
        match source.as_bytes().first() {
            Some(b'{') => {
                let mut deserializer = serde_json::Deserializer::from_str(source);
                let members = deserializer
                    .deserialize_map(MembersVisitor)
                    .map_err(invalid)?;
                let mut entries = Vec::new();
                for (key, raw) in members {
                    entries.push(Entry::new(&key, self.build(raw, depth + 1)?));
                }
                Node::distinct_map(&place, entries)
            }
            Some(b'[') => {
                let raw_items: Vec<&RawValue> = serde_json::from_str(source).map_err(invalid)?;
                let mut items = Vec::new();
                for raw in raw_items {
                    items.push(self.build(raw, depth + 1)?);
                }
                Ok(Node::list(&place, items))
            }
            Some(b'"') => {
                let text: String = serde_json::from_str(source).map_err(invalid)?;
                Ok(Node::text(&place, &text))
            }
            _ if source == "null" => Ok(Node::bare(&place, "")),
            _ => Ok(Node::bare(&place, source)),
        }
    }
}

/// Reads an object's members in order, including repeated keys.
struct MembersVisitor;

impl<'a> Visitor<'a> for MembersVisitor {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some(member) = map.next_entry()? {
            members.push(member);
        }
        Ok(members)
    }
}
