//! Parses WebDriverAgent's `/source`, as JSON or as XML.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Frame {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

/// One `XCUIElement`. The tree is a list, parents first.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Node {
    #[serde(skip)]
    pub depth: u32,
    /// The element type without its `XCUIElementType` prefix.
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(deserialize_with = "text")]
    pub raw_identifier: String,
    #[serde(deserialize_with = "text")]
    pub label: String,
    #[serde(deserialize_with = "text")]
    pub value: String,
    #[serde(deserialize_with = "text")]
    pub placeholder_value: String,
    /// The accessibility traits, such as `Button, Selected`.
    #[serde(deserialize_with = "text")]
    pub traits: String,
    pub rect: Frame,
    #[serde(deserialize_with = "flag")]
    pub is_enabled: bool,
    #[serde(deserialize_with = "flag")]
    pub is_visible: bool,
    #[serde(deserialize_with = "flag")]
    pub is_accessible: bool,
    children: Option<Vec<Node>>,
}

/// Reads an attribute as a string. It may be null, and older agents send numbers and booleans too.
fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    })
}

fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    let value = text(deserializer)?;
    Ok(value == "1" || value == "true")
}

/// Reads the JSON object of the application, or the XML document.
pub(super) fn nodes(source: &str) -> Result<Vec<Node>, String> {
    if source.trim_start().starts_with('<') {
        return from_xml(source).map_err(|error| error.to_string());
    }
    let root = serde_json::from_str(source).map_err(|error| error.to_string())?;
    Ok(flatten(root))
}

fn flatten(root: Node) -> Vec<Node> {
    let mut nodes = Vec::new();
    let mut pending = vec![root];
    while let Some(mut node) = pending.pop() {
        let children = node.children.take().unwrap_or_default();
        for mut child in children.into_iter().rev() {
            child.depth = node.depth + 1;
            pending.push(child);
        }
        nodes.push(node);
    }
    nodes
}

fn from_xml(source: &str) -> Result<Vec<Node>, quick_xml::Error> {
    let mut reader = Reader::from_str(source);
    let mut nodes = Vec::new();
    let mut depth: u32 = 0;
    loop {
        let event = reader.read_event()?;
        if let Event::Start(tag) | Event::Empty(tag) = &event
            && let Some(node) = node_of(tag, depth)?
        {
            nodes.push(node);
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth = depth.saturating_sub(1),
            Event::Eof => return Ok(nodes),
            _ => {}
        }
    }
}

/// Reads a tag as a node. Returns `None` for a wrapper such as `AppiumAUT`.
fn node_of(tag: &BytesStart, depth: u32) -> Result<Option<Node>, quick_xml::Error> {
    let Some(kind) = tag.name().into_inner().strip_prefix(b"XCUIElementType") else {
        return Ok(None);
    };
    let mut node = Node {
        depth,
        kind: String::from_utf8_lossy(kind).into_owned(),
        ..Node::default()
    };
    for attribute in tag.attributes() {
        let attribute = attribute?;
        let value = attribute.unescape_value()?.into_owned();
        let number = value.parse().unwrap_or_default();
        match attribute.key.as_ref() {
            b"name" => node.raw_identifier = value,
            b"label" => node.label = value,
            b"value" => node.value = value,
            b"placeholderValue" => node.placeholder_value = value,
            b"traits" => node.traits = value,
            b"enabled" => node.is_enabled = value == "true",
            b"visible" => node.is_visible = value == "true",
            b"accessible" => node.is_accessible = value == "true",
            b"x" => node.rect.x = number,
            b"y" => node.rect.y = number,
            b"width" => node.rect.width = number,
            b"height" => node.rect.height = number,
            _ => {}
        }
    }
    // Without an identifier, `name` repeats the label.
    if node.raw_identifier == node.label {
        node.raw_identifier.clear();
    }
    Ok(Some(node))
}
