//! Writes locators for a Flow that is kept. On later data they must find the same control or none, never a neighbour.

use retap_store::{Locator, Query, Tree};

use super::closeness::prose;
use super::describe::{by_role, describe, descriptions, is_record, is_stable, record_scope};
use super::nearby::describe_by_caption;
use super::query::card_after;
use super::{IntendedUse, choose, matches, matches_only};
use crate::screen::icons;

/// How far before a control its card's title is looked for.
const MAX_CARD_LENGTH: usize = 40;

/// Like [`describe`], but it always names a control in a row by its row, and one in a card by the card's title.
///
/// The only "Unpublish" button today may not be the same button tomorrow.
pub fn describe_durable(tree: &Tree, element: usize) -> Locator {
    if let Some(in_record) = describe_in_record(tree, element) {
        return in_record;
    }
    let described = describe(tree, element);
    if has_index(&described)
        && let Some(titled) = describe_after_title(tree, element)
    {
        return titled;
    }
    if needs_caption(tree, element, &described)
        && let Some(captioned) = describe_by_caption(tree, element)
    {
        return captioned;
    }
    described
}

/// Whether the element is a control that nothing but its role and its place describes. In a row, the row names it.
fn needs_caption(tree: &Tree, element: usize, described: &Locator) -> bool {
    let is_nameless = tree.elements[element].is_control() && descriptions(tree, element).is_empty();
    let is_in_record = tree.ancestors(element).any(|outer| is_record(tree, outer));
    is_nameless && !(is_in_record && has_scope(described))
}

/// Returns the locator to save for a step whose `written` locator chose this element.
pub fn make_durable(written: &Locator, tree: &Tree, element: usize, need: IntendedUse) -> Locator {
    let described = describe_durable(tree, element);
    // The author's own query comes first, unless it leaves out which row it means.
    let mut candidates = vec![described.clone()];
    if let Some(exact) = made_exact(written) {
        if has_scope(written) || !has_scope(&described) {
            candidates.insert(0, exact);
        } else {
            candidates.push(exact);
        }
    }
    candidates.extend(descriptions(tree, element).into_iter().map(Locator::from));
    // A name that varies, such as `Order 1042`, is better matched in part than by its position.
    candidates.push(written.clone());
    let finds_element = |candidate: &Locator| {
        !has_index(candidate)
            && !icons::are_in(candidate)
            && choose(candidate, tree, need).is_ok_and(|choice| choice.element == element)
    };
    candidates
        .into_iter()
        .find(finds_element)
        .unwrap_or(described)
}

fn has_scope(locator: &Locator) -> bool {
    let Locator::Query(query) = locator else {
        return false;
    };
    query.within.is_some() || query.after.is_some() || query.css.is_some()
}

/// Whether the locator, or its scope, picks a match by its position.
pub fn has_index(locator: &Locator) -> bool {
    let Locator::Query(query) = locator else {
        return false;
    };
    query.index.is_some() || query.within.as_ref().is_some_and(has_index)
}

/// Returns the query with `exact` set at every level. A phrase has no exact form, and gives `None`.
fn made_exact(locator: &Locator) -> Option<Locator> {
    let Locator::Query(query) = locator else {
        return None;
    };
    let within = match &query.within {
        Some(within) => Some(made_exact(within)?),
        None => None,
    };
    let exact = Query {
        within,
        exact: query.label.is_some() || query.text.is_some(),
        ..(**query).clone()
    };
    Some(exact.into())
}

/// Returns the ways to name the element itself, with its bare role last.
fn own_queries(tree: &Tree, element: usize) -> Vec<Query> {
    let mut queries = descriptions(tree, element);
    queries.push(by_role(tree, element));
    queries
}

fn describe_in_record(tree: &Tree, element: usize) -> Option<Locator> {
    let record = tree
        .ancestors(element)
        .find(|&ancestor| is_record(tree, ancestor))?;
    let scope = record_scope(tree, record, element)?;
    // "Delete Milk" names its row already.
    if tree.elements[element]
        .name()
        .contains(scope.text.as_ref()?.as_text()?)
    {
        return None;
    }
    let scoped = |query: Query| {
        Locator::from(Query {
            within: Some(scope.clone().into()),
            ..query
        })
    };
    own_queries(tree, element)
        .into_iter()
        .map(scoped)
        .find(|locator| matches_only(locator, tree, element))
}

fn describe_after_title(tree: &Tree, element: usize) -> Option<Locator> {
    let own = own_queries(tree, element).into_iter().next()?;
    let lookalikes = matches(&own.clone().into(), tree, IntendedUse::Anything).len();
    let mut titles = Vec::new();
    for index in (element.saturating_sub(MAX_CARD_LENGTH)..element).rev() {
        let title = &tree.elements[index];
        // Every card has a title, whereas the page has only one.
        let alike = tree
            .elements
            .iter()
            .filter(|other| other.role == title.role && other.class == title.class);
        if title.role != "button"
            && card_after(tree, index).contains(&element)
            && alike.count() >= lookalikes
        {
            titles.push(prose(tree, index));
        }
    }
    let titled = |title: String| {
        Locator::from(Query {
            after: Some(title),
            ..own.clone()
        })
    };
    titles
        .into_iter()
        .rev()
        .filter(|title| is_stable(title))
        .map(titled)
        .find(|locator| matches_only(locator, tree, element))
}
