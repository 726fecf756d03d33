//! Tells which elements of a recorded screen a Playwright locator would match.
//!
//! Playwright refuses a locator with several matches, and its rules differ from retap's: it does not
//! prefer a closer match, and it does not look into frames. The tree lacks hidden elements and mere
//! wrappers, so this is an estimate.

use std::collections::BTreeSet;

use retap_engine::screen::locate::{contains_whole, fold};
use retap_engine::screen::patterns;
use retap_store::{Element, Tree};

use super::selector::{Call, Name, Selector};
use super::values::Values;

/// The roles that Playwright names after their content, and retap does not.
const ROLES_NAMED_BY_CONTENT: [&str; 2] = ["row", "tooltip"];

pub(super) struct Matcher<'a> {
    pub tree: &'a Tree,
    pub values: &'a Values,
}

impl Matcher<'_> {
    /// Returns the matches in document order.
    pub fn matches(&self, selector: &Selector) -> Vec<usize> {
        self.matches_in(selector, None)
    }

    /// `None` stands for the page.
    fn matches_in(&self, selector: &Selector, root: Option<usize>) -> Vec<usize> {
        let mut found: Vec<usize> = Vec::from_iter(root);
        for (position, call) in selector.0.iter().enumerate() {
            match call {
                Call::Frame | Call::Visible => {}
                Call::HasText(name) => found.retain(|&index| self.shows(index, name)),
                Call::HasNotText(name) => found.retain(|&index| !self.shows(index, name)),
                Call::Has(inner) => found.retain(|&index| self.holds(index, inner)),
                Call::HasNot(inner) => found.retain(|&index| !self.holds(index, inner)),
                Call::States(states) => {
                    found.retain(|&index| states.hold_for(&self.tree.elements[index]))
                }
                Call::And(other) => {
                    let others = self.matches_in(other, root);
                    found.retain(|index| others.contains(index));
                }
                Call::Or(other) => {
                    let union: BTreeSet<usize> = found
                        .into_iter()
                        .chain(self.matches_in(other, root))
                        .collect();
                    found = Vec::from_iter(union);
                }
                Call::Nth(wanted) => {
                    let from_start = if *wanted < 0 {
                        wanted + found.len().cast_signed()
                    } else {
                        *wanted
                    };
                    let chosen = usize::try_from(from_start)
                        .ok()
                        .and_then(|nth| found.get(nth));
                    found = Vec::from_iter(chosen.copied());
                }
                search => {
                    let is_from_page = position == 0 && root.is_none();
                    let scopes: Vec<Option<usize>> = if is_from_page {
                        vec![None]
                    } else {
                        found.into_iter().map(Some).collect()
                    };
                    found = self.search(search, &scopes);
                }
            }
        }
        found
    }

    fn holds(&self, index: usize, inner: &Selector) -> bool {
        !self.matches_in(inner, Some(index)).is_empty()
    }

    fn search(&self, call: &Call, scopes: &[Option<usize>]) -> Vec<usize> {
        let is_text = matches!(call, Call::Text(_));
        let mut candidates = BTreeSet::new();
        for &scope in scopes {
            candidates.extend(self.inside(scope));
            // A search for text also tries the element that it starts from.
            if is_text {
                candidates.extend(scope);
            }
        }
        candidates.retain(|&index| self.is_match(call, index));
        let is_innermost = |index: usize| {
            candidates
                .range(self.tree.descendants(index))
                .next()
                .is_none()
        };
        let found = candidates.iter().copied();
        found
            .filter(|&index| !is_text || is_innermost(index))
            .collect()
    }

    /// Lists the elements in a scope, without those in its frames.
    fn inside(&self, scope: Option<usize>) -> Vec<usize> {
        let range = scope.map_or(0..self.tree.elements.len(), |scope| {
            self.tree.descendants(scope)
        });
        let mut inside = Vec::new();
        let mut index = range.start;
        while index < range.end {
            inside.push(index);
            index = if is_frame(&self.tree.elements[index]) {
                self.tree.descendants(index).end
            } else {
                index + 1
            };
        }
        inside
    }

    fn is_match(&self, call: &Call, index: usize) -> bool {
        let element = &self.tree.elements[index];
        match call {
            Call::Role(role, name) => {
                role_of(element) == Some(role.as_str())
                    && name
                        .as_ref()
                        .is_none_or(|name| self.is_named(&self.accessible_name(index), name))
            }
            Call::TestId(id) => element.test_id == self.values.fill(id),
            Call::Id(id) => element.id == self.values.fill(id),
            Call::AnyId(id) => [&element.id, &element.test_id].contains(&&self.values.fill(id)),
            Call::Label(name) => has_label(element) && self.is_named(&element.label, name),
            Call::Placeholder(name) => self.is_named(element.placeholder(), name),
            Call::Title(name) => {
                element.label != element.text && self.is_named(&element.label, name)
            }
            Call::Text(name) => self.shows(index, name),
            Call::Css(css) => element.css.contains(&self.values.fill(css)),
            Call::Tag(tag) if tag == EDITOR => is_editor(element),
            Call::Tag(tag) if tag == FILE_INPUT => is_field_of_kind(element, "file"),
            Call::Tag(tag) => element.class == *tag,
            Call::Field(name) => element
                .field
                .as_ref()
                .is_some_and(|field| field.name == *name),
            _ => false,
        }
    }

    fn accessible_name(&self, index: usize) -> String {
        let element = &self.tree.elements[index];
        if !element.label.is_empty() {
            element.label.clone()
        } else if ROLES_NAMED_BY_CONTENT.contains(&element.role.as_str()) {
            self.tree.text_of(index)
        } else {
            element.placeholder().to_owned()
        }
    }

    /// Whether the element's content has the text. What was typed into a field is no content.
    fn shows(&self, index: usize, name: &Name) -> bool {
        let mut lines = vec![self.tree.elements[index].text.as_str()];
        if !is_frame(&self.tree.elements[index]) {
            let blocks = self
                .inside(Some(index))
                .into_iter()
                .map(|inner| &self.tree.elements[inner]);
            lines.extend(
                blocks
                    .filter(|inner| !inner.inline)
                    .map(|inner| inner.text.as_str()),
            );
        }
        lines.retain(|line| !line.is_empty());
        self.is_named(&lines.join(" "), name)
    }

    fn is_named(&self, actual: &str, name: &Name) -> bool {
        let folded = |text: &str| fold(&self.values.fill(text));
        let is_symbol = |character: char| !character.is_ascii_alphanumeric();
        match name {
            _ if actual.is_empty() => false,
            Name::Part(text) => actual
                .to_lowercase()
                .contains(&self.values.fill(text).to_lowercase()),
            Name::Words(text) => contains_whole(&fold(actual), &folded(text)),
            Name::Exact(text) => actual == self.values.fill(text),
            Name::AnyCase(text) => fold(actual) == folded(text),
            Name::Whole(text) => fold(actual)
                .split_once(&folded(text))
                .is_some_and(|(before, after)| before.chars().chain(after.chars()).all(is_symbol)),
            Name::Regex(regex, _) => patterns::is_match(&self.values.fill(regex), actual),
        }
    }
}

pub(super) const EDITOR: &str = r#"[contenteditable]:not([contenteditable="false"])"#;
pub(super) const FILE_INPUT: &str = "input[type=file]";

pub(super) fn is_frame(element: &Element) -> bool {
    ["iframe", "frame"].contains(&element.class.as_str())
}

pub(super) fn is_editor(element: &Element) -> bool {
    element.editable && !["input", "textarea"].contains(&element.class.as_str())
}

pub(super) fn is_field_of_kind(element: &Element, kind: &str) -> bool {
    element
        .field
        .as_ref()
        .is_some_and(|field| field.kind == kind)
}

/// Whether the element's name comes from a `label` or from `aria-label`, as far as the tree tells.
pub(super) fn has_label(element: &Element) -> bool {
    let is_from_content = element.label == element.text;
    !element.label.is_empty() && !is_from_content && element.label != element.placeholder()
}

/// Returns the element's role, if Playwright is sure to give it the same one.
pub(super) fn role_of(element: &Element) -> Option<&str> {
    let is_unnamed_form = element.role == "form" && element.label.is_empty();
    if element.class == "summary" || is_unnamed_form || is_editor(element) {
        return None;
    }
    playwright_role(&element.role)
}

pub(super) fn playwright_role(role: &str) -> Option<&str> {
    match role {
        "text" | "generic" | "" => None,
        "image" => Some("img"),
        other => Some(other),
    }
}
