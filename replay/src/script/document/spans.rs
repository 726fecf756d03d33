//! Finds the bytes in which each value of a YAML or JSON file is written, so that one can be replaced in place.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use super::MAX_DEPTH;
use super::truncation::Cursor;

static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r#"^(?:"(?:[^"\\]|\\(?s:.))*"|'(?:[^']|'')*')"#));

pub struct Spanned {
    pub bytes: Range<usize>,
    pub line: usize,
    pub content: Content,
}

pub enum Content {
    Text(String),
    List(Vec<Spanned>),
    Map(Map),
    /// An alias, or a text that is folded over several lines. Its end is not known.
    Opaque,
}

pub struct Map {
    pub pairs: Vec<Pair>,
    /// Commas separate its pairs, and not line breaks.
    pub is_inline: bool,
}

pub struct Pair {
    pub key: Spanned,
    pub value: Spanned,
}

impl Spanned {
    pub fn as_text(&self) -> Option<&str> {
        if let Content::Text(text) = &self.content {
            Some(text)
        } else {
            None
        }
    }
}

impl Pair {
    pub fn name(&self) -> &str {
        self.key.as_text().unwrap_or_default()
    }

    pub fn bytes(&self) -> Range<usize> {
        self.key.bytes.start..self.value.bytes.end
    }
}

/// Returns the first document, or `None` if it is not valid.
pub fn parse(text: &str) -> Option<Spanned> {
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        cursor: Cursor::new(text),
        text,
    };
    loop {
        let start = reader.next()?;
        if !matches!(start.event, Event::StreamStart | Event::DocumentStart(_)) {
            return reader.value(start, false, 0);
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    cursor: Cursor<'a>,
    text: &'a str,
}

struct PlacedEvent<'a> {
    event: Event<'a>,
    offset: usize,
    line: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<PlacedEvent<'a>> {
        let (event, span) = self.parser.next_event()?.ok()?;
        self.cursor.advance_to(span.start.line(), span.start.col());
        Some(PlacedEvent {
            event,
            offset: self.text.len() - self.cursor.rest().len(),
            line: span.start.line(),
        })
    }

    fn value(&mut self, start: PlacedEvent<'a>, is_inline: bool, depth: usize) -> Option<Spanned> {
        if depth > MAX_DEPTH {
            return None;
        }
        let written = &self.text[start.offset..];
        let has_brackets = written.starts_with(['{', '[']);
        let is_inline = is_inline || has_brackets;
        let (end, content) = match start.event {
            Event::Scalar(text, style, ..) => match scalar_length(written, &text, style) {
                Some(length) => (start.offset + length, Content::Text(text.into_owned())),
                None => (start.offset, Content::Opaque),
            },
            Event::SequenceStart(..) => {
                let (items, end) = self.children(has_brackets, is_inline, depth)?;
                (end, Content::List(items))
            }
            Event::MappingStart(..) => {
                let (children, end) = self.children(has_brackets, is_inline, depth)?;
                let mut children = children.into_iter();
                let mut pairs = Vec::new();
                while let (Some(key), Some(value)) = (children.next(), children.next()) {
                    pairs.push(Pair { key, value });
                }
                (end, Content::Map(Map { pairs, is_inline }))
            }
            _ => (start.offset, Content::Opaque),
        };
        Some(Spanned {
            bytes: start.offset..end,
            line: start.line,
            content,
        })
    }

    /// Reads a list's items, or a map's keys and values in turn. Also returns where the collection ends.
    fn children(
        &mut self,
        has_brackets: bool,
        is_inline: bool,
        depth: usize,
    ) -> Option<(Vec<Spanned>, usize)> {
        let mut children: Vec<Spanned> = Vec::new();
        loop {
            let next = self.next()?;
            if matches!(next.event, Event::SequenceEnd | Event::MappingEnd) {
                let end = match children.last() {
                    Some(last) if !has_brackets => last.bytes.end,
                    _ => next.offset + self.text[next.offset..].find(['}', ']'])? + 1,
                };
                return Some((children, end));
            }
            children.push(self.value(next, is_inline, depth + 1)?);
        }
    }
}

/// The parser's own end of a quoted text lies after the spaces and the comment that follow it.
fn scalar_length(written: &str, text: &str, style: ScalarStyle) -> Option<usize> {
    match style {
        ScalarStyle::Plain if written.starts_with(text) => Some(text.len()),
        ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted => Some(QUOTED.find(written)?.len()),
        _ => None,
    }
}
