//! Parses YAML, including the anchors and merge keys that Tapp's parser accepts.

use std::collections::{HashMap, HashSet};
use std::slice;

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::truncation::{self, Cursor};
use super::{Entry, MAX_DEPTH, Node, Place, Problem, RepetitionLimit, Value, too_deep};

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    start: &'a Place,
    text: &'a str,
    /// The position at the end of the latest scalar.
    cursor: Cursor<'a>,
    anchors: HashMap<usize, Node>,
    repetition: RepetitionLimit,
}

pub(super) fn parse(start: &Place, text: &str) -> Result<Node, Problem> {
    let mut builder = Builder {
        parser: Parser::new_from_str(text),
        start,
        text,
        cursor: Cursor::new(text),
        anchors: HashMap::new(),
        repetition: RepetitionLimit::default(),
    };
    let mut root: Option<Node> = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return root.ok_or_else(|| start.problem("the file is empty")),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, place) => {
                let node = builder.build(event, &place, 0)?;
                if node.is_null() {
                    continue;
                }
                if root.is_some() {
                    let problem = place.problem("a second YAML document starts here");
                    return Err(problem.hint("keep one in each file"));
                }
                root = Some(node);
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
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Ok((Event::StreamEnd, self.start.clone())),
        }
    }

    fn syntax_error(&self, error: &ScanError) -> Problem {
        let error_line = error.marker().line();
        // The parser often fails several lines after a character that was pasted by mistake.
        for (number, line) in (1..=error_line).zip(self.text.lines()) {
            if let Some(problem) = pasting_mistake(line, &self.start.at(number)) {
                return problem;
            }
        }
        let message = format!("invalid YAML: {}", error.info());
        let hint = "indent with spaces, and quote any text that holds `: ` or starts with a symbol";
        self.start.at(error_line).problem(message).hint(hint)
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
                (anchor, scalar(place, &text, style, tag.as_deref())?)
            }
            Event::SequenceStart(anchor, _) => (anchor, Node::list(place, self.items(depth)?)),
            Event::MappingStart(anchor, _) => (anchor, map(place, self.pairs(depth)?)?),
            _ => return Err(place.problem("invalid YAML: a value is missing")),
        };
        // The parser gives 0 for a node without an anchor.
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
            let is_scalar = matches!(event, Event::Scalar(..));
            let item = self.build(event, &place, depth + 1)?;
            if is_scalar {
                truncation::check_comment(&item, self.cursor.rest())?;
            }
            items.push(item);
        }
    }

    /// Reads the keys and values of a map, up to its end.
    fn pairs(&mut self, depth: usize) -> Result<Vec<(Node, Node)>, Problem> {
        let mut pairs = Vec::new();
        loop {
            let (event, place) = self.next()?;
            if matches!(event, Event::MappingEnd) {
                return Ok(pairs);
            }
            let key = self.build(event, &place, depth + 1)?;
            let after_key = self.cursor.rest();
            let (event, place) = self.next()?;
            let is_scalar = matches!(event, Event::Scalar(..));
            let value = self.build(event, &place, depth + 1)?;
            if is_scalar && value.is_null() {
                let previous_value = pairs.last().map(|(_, value)| value);
                truncation::check_empty_value(&key, after_key, previous_value)?;
            } else if is_scalar && !truncation::is_descriptive(&key, depth) {
                truncation::check_comment(&value, self.cursor.rest())?;
            }
            pairs.push((key, value));
        }
    }
}

/// Detects what is often copied along with a file from a web page or a chat.
fn pasting_mistake(line: &str, place: &Place) -> Option<Problem> {
    const NO_BREAK_SPACE: char = '\u{a0}';
    if line.starts_with("```") {
        let problem = place.problem("invalid YAML: this line is a fence of Markdown");
        return Some(problem.hint("remove the fences around the file"));
    }
    let content = line.trim_start_matches([' ', '-']);
    let after_colon = content.split_once(':').map_or("", |(_, after)| after);
    if content.starts_with(NO_BREAK_SPACE) || after_colon.starts_with(NO_BREAK_SPACE) {
        let message = "invalid YAML: a no-break space (U+00A0) stands where a space is needed";
        return Some(place.problem(message).hint("type that space again"));
    }
    None
}

fn scalar(
    place: &Place,
    text: &str,
    style: ScalarStyle,
    tag: Option<&Tag>,
) -> Result<Node, Problem> {
    if let Some(tag) = tag
        && tag.handle == "!"
    {
        let message = format!("YAML takes `!{}` for a tag and drops it", tag.suffix);
        return Err(place.problem(message).hint("put the whole text in quotes"));
    }
    let is_tagged_as_text = tag.is_some_and(|tag| tag.suffix == "str");
    if style == ScalarStyle::Plain && !is_tagged_as_text {
        Ok(Node::bare(place, text))
    } else {
        Ok(Node::text(place, text))
    }
}

/// Builds a map and applies its `<<` merge keys. The map's own keys win over merged ones.
fn map(place: &Place, pairs: Vec<(Node, Node)>) -> Result<Node, Problem> {
    let mut entries = Vec::new();
    let mut merged = Vec::new();
    for (key, mut node) in pairs {
        let Value::Scalar { text, bare } = key.value else {
            let problem = key.place.problem("a key must be text");
            return Err(problem.hint("quote a value that starts with `{{`"));
        };
        if bare && &*text == "<<" {
            for source in node.as_list().unwrap_or(slice::from_ref(&node)) {
                let Some(source_entries) = source.entries() else {
                    return Err(key.place.problem("`<<` merges only maps"));
                };
                merged.extend_from_slice(source_entries);
            }
            continue;
        }
        // An empty value has no line of its own.
        if node.is_null() {
            node.place = key.place.clone();
        }
        entries.push(Entry {
            key: text,
            place: key.place,
            node,
        });
    }
    let mut keys: HashSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
    for entry in merged {
        if keys.insert(entry.key.clone()) {
            entries.push(entry);
        }
    }
    Node::distinct_map(place, entries)
}
