//! JSON. Each value is first taken as a slice of the file, which tells its line.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Entry, MAX_DEPTH, Node, Place, Problem, Value, too_deep};

struct Builder<'a> {
    start: &'a Place,
    text: &'a str,
    line_breaks: Vec<usize>,
}

pub(super) fn parse(start: &Place, text: &str) -> Result<Node, Problem> {
    let root = serde_json::from_str(text)
        .map_err(|error| invalid(&start.at(error.line().max(1)), &error))?;
    Builder {
        start,
        text,
        line_breaks: text.match_indices('\n').map(|(offset, _)| offset).collect(),
    }
    .build(root, 0)
}

fn invalid(place: &Place, error: &serde_json::Error) -> Problem {
    let cause = error.to_string();
    place
        .problem(format!(
            "invalid JSON: {}",
            cause.split(" at line ").next().unwrap_or_default()
        ))
        .hint("JSON has no comments or trailing commas, and its text is in double quotes")
}

impl<'a> Builder<'a> {
    fn build(&self, raw: &'a RawValue, depth: usize) -> Result<Node, Problem> {
        let source = raw.get();
        let offset = source.as_ptr().addr() - self.text.as_ptr().addr();
        let place = self.start.at(1 + self
            .line_breaks
            .partition_point(|&line_break| line_break < offset));
        if depth > MAX_DEPTH {
            return Err(too_deep(&place));
        }
        let invalid = |error| invalid(&place, &error);
        match source.as_bytes().first() {
            Some(b'{') => {
                let pairs = serde_json::Deserializer::from_str(source)
                    .deserialize_map(Pairs)
                    .map_err(invalid)?;
                let entries = pairs
                    .into_iter()
                    .map(|(key, raw)| Ok(Entry::new(&key, self.build(raw, depth + 1)?)));
                Node::distinct_map(&place, entries.collect::<Result<_, Problem>>()?)
            }
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(source).map_err(invalid)?;
                let items = items
                    .into_iter()
                    .map(|raw| self.build(raw, depth + 1))
                    .collect::<Result<_, _>>()?;
                Ok(Node {
                    place,
                    value: Value::List(items),
                })
            }
            Some(b'"') => Ok(Node::text(
                &place,
                &serde_json::from_str::<String>(source).map_err(invalid)?,
            )),
            _ => Ok(Node::bare(
                &place,
                if source == "null" { "" } else { source },
            )),
        }
    }
}

/// An object's members in order, repeated keys included.
struct Pairs;

impl<'a> Visitor<'a> for Pairs {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
