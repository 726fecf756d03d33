//! Finds the element that a locator means. All of this is a pure function of one observation.

mod describe;
pub mod layout;
mod nearest;
mod phrase;
mod query;

use retap_store::{Action, Element, Locator, Tree};
use unicode_normalization::UnicodeNormalization;

pub use describe::describe;

pub use nearest::not_found;

/// What the step will do with the element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Anything,
    /// A control is preferred to text that reads the same.
    Tap,
    Type,
    Select,
}

impl Need {
    pub fn of(action: &Action) -> Self {
        match action {
            Action::Type { .. } => Self::Type,
            Action::Select { .. } => Self::Select,
            action if action.is_assertion() => Self::Anything,
            _ => Self::Tap,
        }
    }

    fn is_met_by(self, element: &Element) -> bool {
        match self {
            Self::Anything | Self::Tap => true,
            Self::Type => element.editable,
            Self::Select => {
                ["combobox", "listbox"].contains(&element.role.as_str())
                    || element.expanded.is_some()
            }
        }
    }
}

/// The index of the element that the locator means, if it matches any.
pub fn resolve(locator: &Locator, tree: &Tree, need: Need) -> Option<usize> {
    let candidates = matches(locator, tree, need);
    if candidates.len() < 2 {
        return candidates.first().copied();
    }
    let dialog = tree
        .elements
        .iter()
        .rposition(Element::is_dialog)
        .map(|dialog| tree.descendants(dialog));
    candidates.into_iter().min_by_key(|&index| {
        let element = &tree.elements[index];
        let in_dialog = dialog
            .as_ref()
            .is_some_and(|dialog| dialog.contains(&index));
        (
            tree.overlaid && !element.hittable,
            !in_dialog,
            need != Need::Anything && !element.enabled,
        )
    })
}

/// Every element that the locator's best rule matches, in document order.
pub fn matches(locator: &Locator, tree: &Tree, need: Need) -> Vec<usize> {
    let among = |need| match locator {
        Locator::Phrase(phrase) => phrase::matches(phrase, tree, need),
        Locator::Query(query) => query::matches(query, tree, need),
        Locator::Layout(target) => layout::resolve(target, tree)
            .iter()
            .map(|matched| matched.element)
            .collect(),
    };
    let direct = among(need);
    if !direct.is_empty() || !matches!(need, Need::Type | Need::Select) {
        return direct;
    }
    // Toolkits often put the name on a wrapper of the field, or on a hint inside it.
    let field_near = |named: usize| {
        let mut inside = tree
            .descendants(named)
            .filter(|&index| need.is_met_by(&tree.elements[index]));
        let only_one_inside = inside.next().filter(|_| inside.next().is_none());
        only_one_inside.or_else(|| {
            tree.ancestors(named)
                .find(|&index| need.is_met_by(&tree.elements[index]))
        })
    };
    among(Need::Anything)
        .into_iter()
        .filter_map(field_near)
        .collect()
}

/// Text as it is compared when case and spacing do not matter.
pub fn fold(text: &str) -> String {
    let text = if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.nfkc().collect::<String>().to_lowercase()
    };
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// How closely a name matches what was asked for, closest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    Exact,
    Folded,
    Contained,
}

struct Wanted<'a> {
    exact: &'a str,
    folded: String,
}

impl<'a> Wanted<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            exact: text.trim(),
            folded: fold(text),
        }
    }

    fn closeness(&self, name: &str) -> Option<Closeness> {
        if name.is_empty() || self.folded.is_empty() {
            return None;
        }
        if name == self.exact {
            return Some(Closeness::Exact);
        }
        let name = fold(name);
        // Forms decorate their labels, as in `Email: *`.
        if name == self.folded || name.trim_end_matches([':', '*', ' ']) == self.folded {
            return Some(Closeness::Folded);
        }
        name.contains(&self.folded).then_some(Closeness::Contained)
    }
}

fn has_id(element: &Element, id: &str) -> bool {
    !id.is_empty()
        && (element.id == id
            || element
                .id
                .rsplit_once(":id/")
                .is_some_and(|(_, short)| short == id))
}

/// Keeps the best-ranked elements, less any that holds another: a line is not meant if a word of it matches.
fn best<R: Ord + Copy>(tree: &Tree, ranked: Vec<(R, usize)>) -> Vec<usize> {
    let Some(top) = ranked.iter().map(|(rank, _)| *rank).min() else {
        return Vec::new();
    };
    let found: Vec<usize> = ranked
        .into_iter()
        .filter(|(rank, _)| *rank == top)
        .map(|(_, index)| index)
        .collect();
    let holds_next = |position: usize| {
        let (outer, next) = (found[position], found.get(position + 1));
        next.is_some_and(|&next| {
            (outer + 1..=next).all(|index| tree.elements[index].depth > tree.elements[outer].depth)
        })
    };
    (0..found.len())
        .filter(|&position| !holds_next(position))
        .map(|position| found[position])
        .collect()
}
