//! A screen that is too large is read in part. This says what to search the rest for, and whether a miss proves
//! anything.

use retap_store::{Action, Locator, Query, Sought, Tree};

use super::{Need, matches};

/// What the unread part of a screen must be searched for before this action is done or judged.
pub fn sought_by(action: &Action) -> Vec<Sought> {
    let mut sought = Vec::new();
    for locator in action.locators() {
        let mut next = Some(locator);
        while let Some(locator) = next {
            sought.extend(own_marks(locator));
            next = match locator {
                Locator::Query(query) => query.within.as_ref(),
                _ => None,
            };
        }
    }
    if let Action::AssertText { contains, .. } = action {
        sought.push(Sought::Text(contains.clone()));
    }
    sought
}

/// Whether every element that could match the locator is in the tree.
pub fn is_covered(locator: &Locator, tree: &Tree) -> bool {
    if !tree.is_partial() {
        return true;
    }
    let is_searched = |mark: &Sought| tree.searched.contains(mark);
    let Locator::Query(query) = locator else {
        return own_marks(locator).iter().any(is_searched);
    };
    let names = [&query.label, &query.text];
    let mut names = names.into_iter().flatten();
    if names.any(|name| is_searched(&Sought::Text(name.clone()))) {
        return true;
    }
    let is_read_whole = |locator: &Locator| {
        matches(locator, tree, Need::Anything)
            .into_iter()
            .all(|container| {
                let extent = container..tree.descendants(container).end;
                !tree.elements[extent].iter().any(|inner| inner.truncated)
            })
    };
    // Every element of its kind is listed, but the text may be in an unread part of one.
    let kind = Locator::from(Query {
        label: None,
        text: None,
        index: None,
        ..(**query).clone()
    });
    let has_name = query.label.is_some() || query.text.is_some();
    if own_marks(&kind).iter().any(is_searched) && (!has_name || is_read_whole(&kind)) {
        return true;
    }
    query
        .within
        .as_ref()
        .is_some_and(|within| is_covered(within, tree) && is_read_whole(within))
}

/// What every match of the locator bears, its scope aside.
fn own_marks(locator: &Locator) -> Vec<Sought> {
    let query: &Query = match locator {
        Locator::Phrase(text) => return vec![Sought::Text(text.clone())],
        Locator::Layout(_) => return Vec::new(),
        Locator::Query(query) => query,
    };
    let texts = [&query.label, &query.text, &query.id, &query.after];
    let mut marks: Vec<Sought> = texts
        .into_iter()
        .flatten()
        .map(|text| Sought::Text(text.clone()))
        .collect();
    marks.extend(query.css.clone().map(Sought::Css));
    marks.extend(query.role.clone().map(Sought::Role));
    marks
}
