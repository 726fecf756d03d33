//! Trees for unit tests, written one element to a line: `button Save !disabled`, `link Home -> /`.

use retap_store::{Element, Field, Rect, Size, Tree};

pub(super) const ORIGIN: &str = "http://app.test";
const ROW_HEIGHT: i32 = 20;

/// Builds a tree from lines of the form `KIND NAME [!FLAG] [-> HREF]`. Each leading space is one
/// level of depth, and each element gets a row of its own.
pub fn sketch(location: &str, lines: &str) -> Tree {
    let elements = lines
        .lines()
        .enumerate()
        .map(|(row, line)| parse_element(row, line));
    Tree {
        location: absolute_url(location),
        viewport: Size {
            width: 800,
            height: 600,
        },
        elements: elements.collect(),
        ..Tree::default()
    }
}

fn absolute_url(path: &str) -> String {
    if path.starts_with('/') {
        format!("{ORIGIN}{path}")
    } else {
        path.to_owned()
    }
}

fn parse_element(row: usize, line: &str) -> Element {
    let (line, href) = line.split_once(" -> ").unwrap_or((line, ""));
    let (line, flag) = line.split_once(" !").unwrap_or((line, ""));
    let (kind, name) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
    let role = match kind {
        "h1" => "heading",
        "password" => "textbox",
        other => other,
    };
    let mut element = Element {
        depth: (line.len() - line.trim_start().len()) as u32,
        role: role.into(),
        class: kind.into(),
        label: name.into(),
        text: name.into(),
        href: absolute_url(href),
        bounds: Rect {
            x: 0,
            y: row as i32 * ROW_HEIGHT,
            width: 100,
            height: ROW_HEIGHT,
        },
        enabled: flag != "disabled",
        selected: flag == "selected",
        hittable: true,
        clickable: ["button", "link", "tab", "checkbox"].contains(&kind),
        secure: kind == "password",
        ..Element::default()
    };
    match kind {
        "text" => element.label.clear(),
        "checkbox" => element.checked = Some(flag == "checked"),
        "textbox" | "password" => {
            element.text.clear();
            element.editable = true;
            element.field = Some(Box::new(Field {
                kind: "text".into(),
                ..Field::default()
            }));
        }
        _ => {}
    }
    element
}
