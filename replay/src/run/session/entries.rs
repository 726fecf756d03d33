//! A screen as short lines: one for each control or text, and one for each row of a table.

use std::collections::HashMap;
use std::fmt::Write;

use retap_engine::screen::locate::fold;
use retap_engine::screen::outline;
use retap_store::text::clip;
use retap_store::{Element, Tree};

use super::refs::{Refs, digest};
use super::shape::{Shape, is_item};

/// A row with more parts than this is a layout rather than a record.
const MAX_ROW_PARTS: usize = 12;
const MAX_OPTIONS: usize = 8;
const LONG_LIST: usize = 20;
const LANDMARKS: &[&str] = &["banner", "navigation", "complementary", "contentinfo"];

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub element: usize,
    pub text: String,
    pub number: Option<u32>,
    /// The number of the nearest control that it is in.
    pub holder: Option<u32>,
    pub kind: Kind,
    pub place: Place,
    pub ticking: bool,
    /// The long list that it is in, and the item of that list.
    pub item: Option<(usize, usize)>,
    /// The header, footer or navigation that it is in.
    pub landmark: Option<Landmark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Landmark {
    pub element: usize,
    /// Equal for two that read alike, whichever screens they are on.
    pub digest: u64,
}

/// Most worth showing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Notice,
    Control,
    Heading,
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    InView,
    OutOfView,
    /// Behind a dialog.
    Covered,
}

/// Each text is cut to `width` characters.
pub(super) fn entries(tree: &Tree, refs: &Refs, width: usize) -> Vec<Entry> {
    let shape = Shape::of(tree);
    let role = |index: usize| tree.elements[index].role.as_str();
    let mut items_in: HashMap<Option<usize>, usize> = HashMap::new();
    for index in (0..tree.elements.len()).filter(|&index| is_item(role(index))) {
        *items_in.entry(shape.parent(index)).or_default() += 1;
    }
    let landmark = |element: usize| {
        let lines = tree.elements[shape.extent(element)]
            .iter()
            .filter(|it| !it.ticking)
            .filter_map(outline::line);
        (
            element,
            Landmark {
                element,
                digest: digest(lines.collect::<Vec<_>>()),
            },
        )
    };
    let is_landmark = |index: &usize| LANDMARKS.contains(&role(*index));
    let landmarks: HashMap<usize, Landmark> = (0..tree.elements.len())
        .filter(is_landmark)
        .map(landmark)
        .collect();
    let entry = |index: usize| {
        let element = &tree.elements[index];
        let number = refs.number_of(index);
        if (number.is_none() && is_redundant(tree, &shape, index))
            || is_mere_wrapper(tree, &shape, index)
        {
            return None;
        }
        let lineage = || [index].into_iter().chain(shape.ancestors(index));
        let is_within = |roles: &[&str]| lineage().any(|it| roles.contains(&role(it)));
        let kind = match element.role.as_str() {
            "dialog" | "alertdialog" => Kind::Notice,
            _ if is_within(&["alert", "status"]) => Kind::Notice,
            _ if element.is_control() => Kind::Control,
            "heading" => Kind::Heading,
            _ => Kind::Text,
        };
        let place = match element.hittable {
            true => Place::InView,
            false if tree.overlaid && !is_within(&["dialog", "alertdialog"]) => Place::Covered,
            false => Place::OutOfView,
        };
        let item = lineage()
            .filter(|&it| is_item(role(it)) && items_in[&shape.parent(it)] > LONG_LIST)
            .last();
        let item = item.map(|item| (shape.parent(item).unwrap_or_default(), item));
        let text = line(element, number, width)?;
        let landmark = lineage()
            .find_map(|it| landmarks.get(&it).copied())
            .filter(|_| kind != Kind::Notice);
        let holder = shape
            .ancestors(index)
            .find_map(|ancestor| refs.number_of(ancestor));
        Some(Entry {
            element: index,
            text,
            number,
            holder,
            kind,
            place,
            ticking: element.ticking,
            item,
            landmark,
        })
    };
    let single: Vec<Entry> = (0..tree.elements.len()).filter_map(entry).collect();
    let row_of = |entry: &Entry| {
        shape
            .ancestors(entry.element)
            .find(|&ancestor| role(ancestor) == "row")
    };
    let rows = single.chunk_by(|one, next| row_of(one).is_some() && row_of(one) == row_of(next));
    rows.flat_map(|parts| {
        if (2..=MAX_ROW_PARTS).contains(&parts.len()) {
            vec![joined(parts)]
        } else {
            parts.to_vec()
        }
    })
    .collect()
}

fn joined(parts: &[Entry]) -> Entry {
    let texts: Vec<&str> = parts.iter().map(|part| part.text.as_str()).collect();
    let row = Entry {
        text: texts.join(" | "),
        ..parts[0].clone()
    };
    parts.iter().fold(row, |row, part| Entry {
        number: row.number.or(part.number),
        kind: row.kind.min(part.kind),
        place: row.place.min(part.place),
        ticking: row.ticking || part.ticking,
        ..row
    })
}

/// Whether all that the element says is also said by a control in, around or beside it.
fn is_redundant(tree: &Tree, shape: &Shape, index: usize) -> bool {
    let element = &tree.elements[index];
    if element.is_dialog() || element.value.is_some() {
        return false;
    }
    let is_frame = ["table", "row", "cell", "listitem"].contains(&element.role.as_str());
    if is_frame && element.text.is_empty() && shape.extent(index).len() > 1 {
        return true;
    }
    let said = letters(if element.text.is_empty() {
        &element.label
    } else {
        &element.text
    });
    if said.is_empty() {
        return element.text.trim().is_empty() || shape.extent(index).len() > 1;
    }
    let control = |index: usize| tree.elements.get(index).filter(|it| it.is_control());
    let inside = || {
        shape
            .extent(index)
            .skip(1)
            .filter_map(control)
            .map(|it| letters(it.name()))
            .collect::<String>()
    };
    let mut around = shape.ancestors(index).filter_map(control);
    let mut beside = (index.saturating_sub(1)..index + 3)
        .filter_map(control)
        .filter(|it| it.field.is_some());
    around.any(|it| letters(it.name()).contains(&said))
        || (element.role != "heading"
            && (beside.any(|it| letters(&it.label) == said) || inside() == said))
}

/// A nameless box that takes taps only because it holds controls.
fn is_mere_wrapper(tree: &Tree, shape: &Shape, index: usize) -> bool {
    let element = &tree.elements[index];
    let holds_control = || {
        tree.elements[shape.extent(index)][1..]
            .iter()
            .any(Element::is_control)
    };
    element.role == "generic" && element.name().is_empty() && !element.scrollable && holds_control()
}

fn letters(text: &str) -> String {
    fold(text)
        .chars()
        .filter(|character| character.is_alphanumeric())
        .collect()
}

/// As in `@4 checkbox "Remember me" checked`. Whatever the app wrote is quoted.
fn line(element: &Element, number: Option<u32>, width: usize) -> Option<String> {
    let short = Element {
        label: clip(&element.label, width),
        text: if element.label.contains(&element.text) {
            String::new()
        } else {
            clip(&element.text, width)
        },
        value: element.value.as_ref().map(|value| clip(value, width)),
        ..element.clone()
    };
    let Some(number) = number else {
        let line = outline::line(&short)?;
        let is_plain = [
            "text",
            "generic",
            "paragraph",
            "cell",
            "columnheader",
            "rowheader",
            "listitem",
        ]
        .contains(&element.role.as_str());
        let without_role = line
            .strip_prefix(&format!("{} ", element.role))
            .filter(|_| is_plain)
            .map(str::to_owned);
        return Some(without_role.unwrap_or(line));
    };
    let mut line = format!(
        "@{number} {}",
        outline::line(&short).unwrap_or_else(|| element.role.clone())
    );
    if element.name().is_empty() {
        let clues = [
            ("id", &element.test_id),
            ("id", &element.id),
            ("href", &element.href),
        ];
        if let Some((what, clue)) = clues.into_iter().find(|(_, clue)| !clue.is_empty()) {
            write!(line, " {what}={:?}", clip(clue, width)).ok();
        }
    }
    // An open list has lines of its own for its options.
    let closed = element.field.as_ref().filter(|_| element.role != "listbox");
    if let Some(options) = closed
        .map(|field| &field.options)
        .filter(|options| !options.is_empty())
    {
        let listed: Vec<String> = options
            .iter()
            .take(MAX_OPTIONS)
            .map(|option| clip(option, width / 2))
            .collect();
        write!(line, " options={listed:?}").ok();
        if options.len() > MAX_OPTIONS {
            write!(line, " +{}", options.len() - MAX_OPTIONS).ok();
        }
    }
    if element.scrollable && !element.editable {
        line.push_str(" scrollable");
    }
    Some(line)
}
