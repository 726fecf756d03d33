//! YAML, with the anchors and merge keys that Tapp's parser takes.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use super::cut_short::{self, Cursor};
use super::{Entry, MAX_DEPTH, Node, Place, Problem, Repetition, Value, too_deep};

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    start: &'a Place,
    text: &'a str,
    /// Stands at the end of the latest scalar.
    cursor: Cursor<'a>,
    anchors: HashMap<usize, Node>,
    repetition: Repetition,
}

pub(super) fn parse(start: &Place, text: &str) -> Result<Node, Problem> {
    let mut builder = Builder {
        parser: Parser::new_from_str(text),
        start,
        text,
        cursor: Cursor::new(text),
        anchors: HashMap::new(),
        repetition: Repetition::default(),
    };
    let mut root: Option<Node> = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return root.ok_or_else(|| start.problem("the file is empty")),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, place) => {
                let node = builder.build(event, &place, 0)?;
                if !node.is_null() && root.replace(node).is_some() {
                    return Err(place
                        .problem("a second YAML document starts here")
                        .hint("keep one in each file"));
                }
            }
        }
    }
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Place), Problem> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                if matches!(event, Event::Scalar(..)) {
                    self.cursor.advance_to(span.end.line(), span.end.col());
                }
                Ok((event, self.start.at(span.start.line())))
            }
            Some(Err(error)) => Err(self.pasting_mistake(error.marker().line()).unwrap_or_else(|| {
                let problem = self.start.at(error.marker().line()).problem(format!("invalid YAML: {}", error.info()));
                problem.hint("indent with spaces, and quote any text that holds `: ` or starts with a symbol")
            })),
            None => Ok((Event::StreamEnd, self.start.clone())),
        }
    }

    /// What comes along when a file is copied from a page or a chat. The parser trips over it, often lines later.
    fn pasting_mistake(&self, last_line: usize) -> Option<Problem> {
        (1..=last_line)
            .zip(self.text.lines())
            .find_map(|(number, line)| {
                let rest = line.trim_start_matches([' ', '-']);
                let (cause, hint) = if line.starts_with("```") {
                    (
                        "this line is a fence of Markdown",
                        "remove the fences around the file",
                    )
                } else if rest.starts_with('\u{a0}')
                    || rest.split_once(':')?.1.starts_with('\u{a0}')
                {
                    (
                        "a no-break space (U+00A0) stands where a space is needed",
                        "type that space again",
                    )
                } else {
                    return None;
                };
                Some(
                    self.start
                        .at(number)
                        .problem(format!("invalid YAML: {cause}"))
                        .hint(hint),
                )
            })
    }

    fn build(&mut self, event: Event<'a>, place: &Place, depth: usize) -> Result<Node, Problem> {
        if depth > MAX_DEPTH {
            return Err(too_deep(place));
        }
        let (anchor, node) = match event {
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).ok_or_else(|| {
                    place
                        .problem("this alias refers to the value that holds it")
                        .hint("point it at an earlier value")
                })?;
                return self.repetition.repeat(node, place, depth);
            }
            Event::Scalar(text, style, anchor, tag) => {
                if let Some(tag) = tag.as_ref().filter(|tag| tag.handle == "!") {
                    let problem = place.problem(format!(
                        "YAML takes `!{}` for a tag and drops it",
                        tag.suffix
                    ));
                    return Err(problem.hint("put the whole text in quotes"));
                }
                let bare = style == ScalarStyle::Plain && tag.is_none_or(|tag| tag.suffix != "str");
                (
                    anchor,
                    if bare {
                        Node::bare(place, &text)
                    } else {
                        Node::text(place, &text)
                    },
                )
            }
            Event::SequenceStart(anchor, _) => (
                anchor,
                Node {
                    place: place.clone(),
                    value: Value::List(self.items(depth)?.into()),
                },
            ),
            Event::MappingStart(anchor, _) => (anchor, map(place, &self.keys_and_values(depth)?)?),
            _ => return Err(place.problem("invalid YAML: a value is missing")),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Node>, Problem> {
        let mut items = Vec::new();
        loop {
            let (event, place) = self.next()?;
            if matches!(event, Event::SequenceEnd) {
                return Ok(items);
            }
            let is_written_here = matches!(event, Event::Scalar(..));
            let item = self.build(event, &place, depth + 1)?;
            if is_written_here {
                cut_short::check_comment(&item, self.cursor.rest())?;
            }
            items.push(item);
        }
    }

    fn keys_and_values(&mut self, depth: usize) -> Result<Vec<Node>, Problem> {
        let mut items: Vec<Node> = Vec::new();
        loop {
            let (event, place) = self.next()?;
            if matches!(event, Event::MappingEnd) {
                return Ok(items);
            }
            let key = self.build(event, &place, depth + 1)?;
            let after_key = self.cursor.rest();
            let (event, place) = self.next()?;
            let is_written_here = matches!(event, Event::Scalar(..));
            let value = self.build(event, &place, depth + 1)?;
            if is_written_here && value.is_null() {
                cut_short::check_empty_value(&key, after_key, items.last())?;
            } else if is_written_here && !cut_short::is_only_a_remark(&key, depth) {
                cut_short::check_comment(&value, self.cursor.rest())?;
            }
            items.extend([key, value]);
        }
    }
}

/// `items` are keys and values in turn.
fn map(place: &Place, items: &[Node]) -> Result<Node, Problem> {
    let (mut entries, mut merged) = (Vec::new(), Vec::new());
    for [key, node] in items.as_chunks().0 {
        match &key.value {
            Value::Scalar { text, bare: true } if **text == *"<<" => {
                for source in node.as_list().unwrap_or(std::slice::from_ref(node)) {
                    merged.extend(
                        source
                            .entries()
                            .ok_or_else(|| key.place.problem("`<<` merges only maps"))?,
                    );
                }
            }
            Value::Scalar { text, .. } => {
                // An empty value has no line of its own.
                let node = Node {
                    place: if node.is_null() {
                        &key.place
                    } else {
                        &node.place
                    }
                    .clone(),
                    ..node.clone()
                };
                entries.push(Entry {
                    key: text.clone(),
                    place: key.place.clone(),
                    node,
                });
            }
            _ => {
                return Err(key
                    .place
                    .problem("a key must be text")
                    .hint("quote a value that starts with `{{`"));
            }
        }
    }
    let mut taken: HashSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
    entries.extend(
        merged
            .into_iter()
            .filter(|entry| taken.insert(entry.key.clone()))
            .cloned(),
    );
    Node::distinct_map(place, entries)
}
