//! Trees for unit tests, written one element to a line: `button Save !disabled`, `link Home -> /`.

use retap_store::{Element, Field, Rect, Size, Tree};

pub(super) const ORIGIN: &str = "http://app.test";

pub fn sketch(location: &str, lines: &str) -> Tree {
    let absolute = |path: &str| {
        if path.starts_with('/') {
            format!("{ORIGIN}{path}")
        } else {
            path.to_owned()
        }
    };
    let element = |(row, line): (usize, &str)| {
        let (line, href) = line.split_once(" -> ").unwrap_or((line, ""));
        let (line, flag) = line.split_once(" !").unwrap_or((line, ""));
        let (kind, name) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        let editable = ["textbox", "password"].contains(&kind);
        let role = match kind {
            "h1" => "heading",
            "password" => "textbox",
            other => other,
        };
        Element {
            depth: (line.len() - line.trim_start().len()) as u32,
            role: role.into(),
            class: kind.into(),
            label: if kind == "text" {
                String::new()
            } else {
                name.into()
            },
            text: if editable { String::new() } else { name.into() },
            href: absolute(href),
            bounds: Rect {
                x: 0,
                y: row as i32 * 20,
                width: 100,
                height: 20,
            },
            enabled: flag != "disabled",
            selected: flag == "selected",
            hittable: true,
            clickable: ["button", "link", "tab", "checkbox"].contains(&kind),
            checked: (kind == "checkbox").then_some(flag == "checked"),
            secure: kind == "password",
            field: editable.then(|| {
                Box::new(Field {
                    kind: "text".into(),
                    ..Field::default()
                })
            }),
            editable,
            ..Element::default()
        }
    };
    Tree {
        location: absolute(location),
        viewport: Size {
            width: 800,
            height: 600,
        },
        elements: lines.lines().enumerate().map(element).collect(),
        ..Tree::default()
    }
}
