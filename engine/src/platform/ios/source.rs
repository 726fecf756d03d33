//! WebDriverAgent's `/source`, in either of its formats.

use quick_xml::events::{BytesStart, Event};
use serde::{Deserialize, Deserializer};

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
    /// As in `Button, Selected`.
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

/// Attributes are strings, but may be null, and older agents leave numbers and booleans as they are.
fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) => text,
        other => other.to_string(),
    })
}

fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(["1", "true"].contains(&&*text(deserializer)?))
}

/// Reads the JSON object of the application, or the XML document.
pub(super) fn nodes(source: &str) -> Result<Vec<Node>, String> {
    match source.trim_start().starts_with('<') {
        true => from_xml(source).map_err(|error| error.to_string()),
        false => serde_json::from_str(source)
            .map(flatten)
            .map_err(|error| error.to_string()),
    }
}

fn flatten(root: Node) -> Vec<Node> {
    let (mut nodes, mut pending) = (Vec::new(), vec![root]);
    while let Some(mut node) = pending.pop() {
        let children = node.children.take().into_iter().flatten().rev();
        pending.extend(children.map(|child| Node {
            depth: node.depth + 1,
            ..child
        }));
        nodes.push(node);
    }
    nodes
}

fn from_xml(source: &str) -> Result<Vec<Node>, quick_xml::Error> {
    let (mut reader, mut nodes, mut depth) =
        (quick_xml::Reader::from_str(source), Vec::new(), 0u32);
    loop {
        match reader.read_event()? {
            Event::Start(tag) => {
                nodes.extend(node_of(&tag, depth)?);
                depth += 1;
            }
            Event::Empty(tag) => nodes.extend(node_of(&tag, depth)?),
            Event::End(_) => depth = depth.saturating_sub(1),
            Event::Eof => return Ok(nodes),
            _ => {}
        }
    }
}

/// `None` for a wrapper such as `AppiumAUT`.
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
