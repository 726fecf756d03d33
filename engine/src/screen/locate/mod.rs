//! Finds the element that a locator means. All of this is a pure function of one observation.

mod choose;
mod coverage;
mod describe;
mod lasting;
pub mod layout;
mod nearest;
mod phrase;
mod query;
mod roles;
#[cfg(test)]
pub(crate) mod tests;
mod wanted;
mod words;

use retap_store::{Action, Element, Locator, Tree};
use unicode_normalization::UnicodeNormalization;

pub use choose::{Choice, Refusal, choose};
pub use coverage::{is_covered, sought_by};
pub use describe::describe;

pub use lasting::{describe_lasting, make_lasting};
pub use nearest::not_found;
pub use roles::ROLES;
pub use words::contains_whole;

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
            Action::Hover { .. } | Action::Reveal { .. } | Action::Swipe { .. } => Self::Anything,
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

/// The first of the locator's best matches. An action must [`choose`] instead, which refuses to guess.
pub fn resolve(locator: &Locator, tree: &Tree, need: Need) -> Option<usize> {
    finalists(locator, tree, need).first().copied()
}

/// The matches that a person could mean: those in front, in sight and enabled, if there are any such.
fn finalists(locator: &Locator, tree: &Tree, need: Need) -> Vec<usize> {
    let candidates = matches(locator, tree, need);
    if candidates.len() < 2 {
        return candidates;
    }
    let dialog = tree
        .elements
        .iter()
        .rposition(Element::is_dialog)
        .map_or(0..0, |dialog| tree.descendants(dialog));
    let is_dialog_in_front = tree.elements[dialog.clone()]
        .iter()
        .any(|element| element.hittable);
    let parents = tree.parents();
    let lineage = |index: usize| std::iter::successors(Some(index), |&inner| parents[inner]);
    let handicaps = |index: usize| {
        let element = &tree.elements[index];
        let in_dialog = dialog.contains(&index);
        // What is only scrolled out of view in the front dialog is not behind anything.
        let is_behind = tree.overlaid && !element.hittable && !(in_dialog && is_dialog_in_front);
        let is_disabled = need != Need::Anything && !element.enabled;
        // A closed drawer is parked beside the screen, where no scrolling reaches it.
        let is_parked = element.bounds.x.saturating_add(element.bounds.width) < 0
            && !lineage(index).any(|outer| tree.elements[outer].scrollable);
        let is_out_of_sight = element.bounds.is_empty() || is_parked;
        // A native tab's caption often reads the same as the screen's title.
        let takes_no_taps =
            need == Need::Tap && !lineage(index).any(|outer| tree.elements[outer].is_control());
        [
            is_behind,
            !in_dialog,
            is_disabled,
            is_out_of_sight,
            takes_no_taps,
        ]
    };
    let fewest = candidates.iter().map(|&index| handicaps(index)).min();
    candidates
        .into_iter()
        .filter(|&index| Some(handicaps(index)) == fewest)
        .collect()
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
