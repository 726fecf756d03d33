//! A map selector, in which every part that is given must hold.

use retap_store::{Query, Tree};

use super::{Closeness, Need, Wanted, best, has_id};

pub(super) fn matches(query: &Query, tree: &Tree, need: Need) -> Vec<usize> {
    // An index counts the same elements whatever the step does with the one that it picks.
    if query.index.is_some() && need != Need::Anything {
        return matches(query, tree, Need::Anything)
            .into_iter()
            .filter(|&index| need.is_met_by(&tree.elements[index]))
            .collect();
    }
    let (label, text) = (
        query.label.as_deref().map(Wanted::new),
        query.text.as_deref().map(Wanted::new),
    );
    let names_a_kind = query.role.is_some() || query.css.is_some() || query.id.is_some();
    let rank = |index: usize| {
        let element = &tree.elements[index];
        let fits = need.is_met_by(element)
            && query
                .role
                .as_ref()
                .is_none_or(|role| is_role(&element.role, role))
            && query
                .id
                .as_ref()
                .is_none_or(|id| has_id(element, id) || element.test_id == *id)
            && query
                .css
                .as_ref()
                .is_none_or(|css| element.css.contains(css));
        if !fits {
            return None;
        }
        let by_label = label.as_ref().map_or(Some(Closeness::Exact), |label| {
            // Rows and list items are named by what they hold.
            let is_unnamed_container =
                element.label.is_empty() && names_a_kind && !element.is_control();
            label
                .closeness(&element.label)
                .or_else(|| label.closeness(element.placeholder()))
                .or_else(|| {
                    if is_unnamed_container {
                        label.closeness(&tree.text_of(index))
                    } else {
                        None
                    }
                })
        })?;
        let by_text = text
            .as_ref()
            .map_or(Some(Closeness::Exact), |text| match names_a_kind {
                true => text.closeness(&tree.text_of(index)),
                false => text.closeness(&element.text),
            })?;
        let closeness = by_label.max(by_text);
        let is_mere_text = !names_a_kind && need == Need::Tap && !element.is_control();
        (!query.exact || closeness == Closeness::Exact)
            .then_some(((closeness, is_mere_text), index))
    };
    let ranked: Vec<_> = scope(query, tree).into_iter().filter_map(rank).collect();
    let found = match label.is_some() || text.is_some() {
        true => best(tree, ranked),
        false => ranked.into_iter().map(|(_, index)| index).collect(),
    };
    match query.index {
        Some(index) => found.get(index).copied().into_iter().collect(),
        None => found,
    }
}

/// The elements inside anything that `within` matches.
fn scope(query: &Query, tree: &Tree) -> Vec<usize> {
    let Some(within) = &query.within else {
        return (0..tree.elements.len()).collect();
    };
    let mut inside: Vec<usize> = Vec::new();
    for container in super::matches(within, tree, Need::Anything) {
        if inside.last().is_none_or(|&last| last < container) {
            inside.extend(tree.descendants(container));
        }
    }
    inside
}

/// ARIA has two names for a picture, and the platforms differ in which they give.
fn is_role(actual: &str, wanted: &str) -> bool {
    let is_picture = |role: &str| {
        ["image", "img"]
            .iter()
            .any(|name| role.eq_ignore_ascii_case(name))
    };
    actual.eq_ignore_ascii_case(wanted) || (is_picture(actual) && is_picture(wanted))
}

#[test]
fn a_picture_answers_to_both_of_its_roles() {
    assert!(is_role("img", "image") && is_role("image", "IMG") && !is_role("button", "img"));
}
