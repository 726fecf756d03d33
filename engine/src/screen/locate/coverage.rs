//! Handles a screen that is too large to read whole: what to search the rest for, and whether a miss proves absence.

use retap_store::{Action, Locator, Query, SearchTerm, TextCheck, TextPattern, Tree};

use super::{IntendedUse, matches};

/// Returns what the unread part of a screen must be searched for before this action is performed or judged.
pub fn sought_by(action: &Action) -> Vec<SearchTerm> {
    let mut sought = Vec::new();
    for locator in action.locators() {
        add_terms(locator, &mut sought);
    }
    if let Action::AssertText { check, .. } = action
        && let TextCheck::Contains(TextPattern::Text(text)) = check
    {
        sought.push(SearchTerm::Text(text.clone()));
    }
    sought
}

fn add_terms(locator: &Locator, sought: &mut Vec<SearchTerm>) {
    sought.extend(search_terms(locator));
    if let Locator::Query(query) = locator {
        for inner in query.inner_locators() {
            add_terms(inner, sought);
        }
    }
}

/// Whether every element that could match the locator is in the tree.
pub fn has_all_possible_matches(locator: &Locator, tree: &Tree) -> bool {
    if !tree.is_partial() {
        return true;
    }
    let is_searched = |term: &SearchTerm| tree.searched.contains(term);
    let Locator::Query(query) = locator else {
        return search_terms(locator).iter().any(is_searched);
    };
    let mut names = query.plain_names();
    let has_content = query.has.is_some() || query.has_not.is_some();
    if !has_content && names.any(|name| is_searched(&SearchTerm::Text(name.to_owned()))) {
        return true;
    }
    // A search by role, id or CSS lists every such element, but the text may be in an unread part of one.
    let kind = Locator::from(Query {
        label: None,
        text: None,
        regex: None,
        has: None,
        has_not: None,
        index: None,
        ..(**query).clone()
    });
    let has_name = query.depends_on_text();
    if search_terms(&kind).iter().any(is_searched)
        && (!has_name || are_matches_read_whole(&kind, tree))
    {
        return true;
    }
    query.within.as_ref().is_some_and(|within| {
        has_all_possible_matches(within, tree) && are_matches_read_whole(within, tree)
    })
}

fn are_matches_read_whole(locator: &Locator, tree: &Tree) -> bool {
    matches(locator, tree, IntendedUse::Anything)
        .into_iter()
        .all(|container| {
            let subtree = &tree.elements[container..tree.descendants(container).end];
            !subtree.iter().any(|element| element.truncated)
        })
}

/// Returns what every match of the locator must have, leaving out its `within`.
fn search_terms(locator: &Locator) -> Vec<SearchTerm> {
    let query: &Query = match locator {
        Locator::Phrase(text) => return vec![SearchTerm::Text(text.clone())],
        Locator::Layout(_) => return Vec::new(),
        Locator::Query(query) => query,
    };
    let texts = query
        .plain_names()
        .chain(query.id.as_deref())
        .chain(query.after.as_deref());
    let mut terms: Vec<SearchTerm> = texts
        .map(|text| SearchTerm::Text(text.to_owned()))
        .collect();
    if let Some(css) = &query.css {
        terms.push(SearchTerm::Css(css.clone()));
    }
    if let Some(role) = &query.role {
        terms.push(SearchTerm::Role(role.clone()));
    }
    terms
}
