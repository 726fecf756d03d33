//! Parses the XML of `uiautomator dump`, of u2.jar and of the UiAutomator2 server.
//!
//! The first two name each tag `node`, and the last names it after the view's class.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use retap_store::Rect;

use super::{Layout, Node};

/// The deepest nesting that is accepted. Android's own stack overflows on far shallower trees.
const MAX_DEPTH: u32 = 400;

pub fn parse(xml: &[u8]) -> Result<Layout, String> {
    let xml = String::from_utf8_lossy(xml);
    let mut reader = Reader::from_str(&xml);
    let mut layout: Option<Layout> = None;
    let mut depth: u32 = 0;
    loop {
        let position = reader.buffer_position();
        let located = |cause: String| format!("{cause} at byte {position}");
        let event = reader
            .read_event()
            .map_err(|error| located(error.to_string()))?;
        match (&event, &mut layout) {
            (Event::Start(tag) | Event::Empty(tag), None) => {
                layout = Some(root(tag).map_err(located)?)
            }
            (Event::Start(_) | Event::Empty(_) | Event::Decl(_), Some(_)) if depth == 0 => {
                return Err(located("a second document begins".into()));
            }
            (Event::Start(_), _) if depth > MAX_DEPTH => {
                return Err(located(format!("it nests deeper than {MAX_DEPTH}")));
            }
            (Event::Start(tag) | Event::Empty(tag), Some(layout)) => {
                layout.nodes.push(node(tag, depth - 1).map_err(located)?)
            }
            (Event::Eof, _) => {
                return match layout {
                    Some(layout) if depth == 0 => Ok(layout),
                    _ => Err(located("it ends early".into())),
                };
            }
            _ => {}
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
}

fn root(tag: &BytesStart<'_>) -> Result<Layout, String> {
    if tag.name().as_ref() != b"hierarchy" {
        return Err("its root is not <hierarchy>".into());
    }
    let rotation = tag
        .try_get_attribute("rotation")
        .map_err(|error| error.to_string())?;
    let turns = rotation.and_then(|rotation| String::from_utf8_lossy(&rotation.value).parse().ok());
    Ok(Layout {
        quarter_turns: turns.unwrap_or(0) % 4,
        nodes: Vec::new(),
    })
}

fn node(tag: &BytesStart<'_>, depth: u32) -> Result<Node, String> {
    let mut node = Node {
        depth,
        enabled: true,
        ..Node::default()
    };
    for attribute in tag.attributes().with_checks(false) {
        let attribute = attribute.map_err(|error| error.to_string())?;
        let value = attribute
            .unescape_value()
            .map_err(|error| error.to_string())?;
        match attribute.key.as_ref() {
            b"class" => node.class = value.into(),
            b"resource-id" => node.id = value.into(),
            b"text" => node.text = value.into(),
            b"content-desc" => node.description = value.into(),
            b"package" => node.package = value.into(),
            b"hint" => node.hint = Some(value.into()),
            b"bounds" => {
                node.bounds = bounds(&value).ok_or_else(|| format!("{value:?} are no bounds"))?
            }
            b"enabled" => node.enabled = value == "true",
            flag if value == "true" => node.set_flag(flag),
            _ => {}
        }
    }
    Ok(node)
}

/// Parses `[left,top][right,bottom]`.
///
/// A view that is scrolled out of sight has inverted bounds, which become an empty rectangle.
pub(super) fn bounds(text: &str) -> Option<Rect> {
    let [left, top, right, bottom] = numbers(text)?;
    Some(Rect {
        x: left,
        y: top,
        width: right.saturating_sub(left).max(0),
        height: bottom.saturating_sub(top).max(0),
    })
}

/// Returns the integers in a text, if there are exactly that many.
pub(super) fn numbers<const COUNT: usize>(text: &str) -> Option<[i32; COUNT]> {
    let words = text
        .split(|character: char| !character.is_ascii_digit() && character != '-')
        .filter(|word| !word.is_empty());
    let numbers: Vec<i32> = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
    numbers.try_into().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use retap_store::Size;

    use super::*;

    const DUMP: &str = r#"<?xml version='1.0' ?><hierarchy rotation="1"><node class="a.Row" clickable="true" bounds="[-20,0][100,50]"><node text='say "hi"&#10;&#128247;' bounds="[9,9][1,1]"/></node></hierarchy>"#;

    #[test]
    fn references_single_quotes_and_odd_bounds_are_read() {
        let layout = parse(DUMP.as_bytes()).unwrap();
        assert_eq!(
            (layout.quarter_turns, layout.nodes[1].text.as_str()),
            (1, "say \"hi\"\n📷")
        );
        assert_eq!(
            layout.nodes[0].bounds,
            Rect {
                x: -20,
                y: 0,
                width: 120,
                height: 50
            }
        );
        assert!(layout.nodes[1].bounds.is_empty());
    }

    #[test]
    fn a_byte_that_is_not_utf_8_is_replaced() {
        let layout = parse(b"<hierarchy><node text=\"Don\x92t\"/></hierarchy>").unwrap();
        assert_eq!(layout.nodes[0].text, "Don\u{fffd}t");
    }

    #[test]
    fn a_dump_that_is_cut_short_anywhere_or_nests_without_end_is_refused() {
        for length in 0..DUMP.len() {
            assert!(parse(&DUMP.as_bytes()[..length]).is_err(), "{length}");
        }
        assert!(
            parse(format!("<hierarchy>{}", "<node>".repeat(100_000)).as_bytes())
                .unwrap_err()
                .contains("nests")
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_damage_to_a_dump_panics(at in 0..DUMP.len(), junk in "[<>/\"&#;0-9\\[\\],a-]{0,12}") {
            if let Ok(layout) = parse(format!("{}{junk}{}", &DUMP[..at], &DUMP[at..]).as_bytes()) {
                let count = layout.nodes.len();
                let display = Size { width: 50, height: 100 };
                prop_assert_eq!(layout.into_tree(display, "").elements.len(), count);
            }
        }
    }
}
