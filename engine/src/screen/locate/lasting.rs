//! Selectors for a Flow that is kept. On later data they must find the same control or none, never a neighbour's.

use retap_store::{Locator, Query, Tree};

use super::describe::{describe, descriptions, is_record, is_steady, record_scope};
use super::query::card_after;
use super::wanted::prose;
use super::{Need, choose, matches};

/// How far before a control its card's title is looked for.
const MAX_CARD_LENGTH: usize = 40;

/// As [`describe`], but a control in a row is always named by its row, and one in a card by the card's title.
/// Being the only "Unpublish" button today does not make it the same one tomorrow.
pub fn describe_lasting(tree: &Tree, element: usize) -> Locator {
    if let Some(in_record) = in_its_record(tree, element) {
        return in_record;
    }
    let described = describe(tree, element);
    if has_index(&described)
        && let Some(titled) = after_its_title(tree, element)
    {
        return titled;
    }
    described
}

/// What to save for a step whose locator, as it was `written`, chose this element.
pub fn make_lasting(written: &Locator, tree: &Tree, element: usize, need: Need) -> Locator {
    let described = describe_lasting(tree, element);
    let has_scope = |locator: &Locator| matches!(locator, Locator::Query(query) if query.within.is_some() || query.after.is_some() || query.css.is_some());
    // The author's own map is kept, unless it leaves out which row it means.
    let own = made_exact(written);
    let mut candidates = Vec::new();
    if has_scope(written) || !has_scope(&described) {
        candidates.extend(own.clone());
    }
    candidates.push(described.clone());
    candidates.extend(own);
    candidates.extend(descriptions(tree, element).into_iter().map(Locator::from));
    // A name that varies, such as `Order 1042`, is better matched in part than by its position.
    candidates.push(written.clone());
    let finds_it = |candidate: &Locator| {
        !has_index(candidate)
            && choose(candidate, tree, need).is_ok_and(|choice| choice.element == element)
    };
    if let Some(lasting) = candidates.into_iter().find(finds_it) {
        return lasting;
    }
    described
}

fn has_index(locator: &Locator) -> bool {
    let Locator::Query(query) = locator else {
        return false;
    };
    query.index.is_some() || query.within.as_ref().is_some_and(has_index)
}

/// A phrase has no exact form.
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

/// The ways to name the element itself, its bare role last.
fn own_queries(tree: &Tree, element: usize) -> Vec<Query> {
    let mut queries = descriptions(tree, element);
    queries.push(Query {
        role: Some(tree.elements[element].role.clone()),
        ..Query::default()
    });
    queries
}

fn finds_only(locator: &Locator, tree: &Tree, element: usize) -> bool {
    matches(locator, tree, Need::Anything) == [element]
}

fn in_its_record(tree: &Tree, element: usize) -> Option<Locator> {
    let record = tree
        .ancestors(element)
        .find(|&ancestor| is_record(tree, ancestor))?;
    let scope = record_scope(tree, record, element)?;
    // "Delete Milk" names its row already.
    if tree.elements[element]
        .name()
        .contains(scope.text.as_deref()?)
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
        .find(|locator| finds_only(locator, tree, element))
}

fn after_its_title(tree: &Tree, element: usize) -> Option<Locator> {
    let own = own_queries(tree, element).into_iter().next()?;
    let twins = matches(&own.clone().into(), tree, Need::Anything).len();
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
            && alike.count() >= twins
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
        .filter(|title| is_steady(title))
        .map(titled)
        .find(|locator| finds_only(locator, tree, element))
}
