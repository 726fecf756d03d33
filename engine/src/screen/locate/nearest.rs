//! Says what a locator came closest to matching.

use retap_store::{Failure, FailureCode, Locator, Tree};

use super::{Need, fold, is_covered, matches};

const MAX_NAMED: usize = 3;
const MIN_LIKENESS: f64 = 0.25;
const MAX_COMPARED: usize = 200;

/// The failure of a locator that matches nothing in this tree.
pub fn not_found(locator: &Locator, tree: &Tree, need: Need) -> Failure {
    let message = match locator {
        Locator::Query(query) => {
            match (&query.within, query.index) {
                (Some(within), _) if matches(within, tree, Need::Anything).is_empty() => {
                    Some(format!(
                        "nothing matches {within}, in which to look{}",
                        nearest(within, tree, Need::Anything)
                    ))
                }
                (_, Some(index)) => {
                    let count = matches(
                        &retap_store::Query {
                            index: None,
                            ..(**query).clone()
                        }
                        .into(),
                        tree,
                        need,
                    )
                    .len();
                    (count > 0).then(|| format!("{locator} asks for match {index}, counted from 0, but there are {count}"))
                }
                _ => None,
            }
        }
        Locator::Layout(target) => match super::layout::resolve(target, tree) {
            Err(failure) if failure.code != FailureCode::NotFound => return failure,
            outcome => outcome
                .err()
                .map(|failure| failure.message + &nearest(locator, tree, need)),
        },
        Locator::Phrase(_) => None,
    };
    let subject = match need {
        Need::Type => "no text field matches",
        Need::Select => "no list of options matches",
        Need::Anything | Need::Tap => "nothing matches",
    };
    let message =
        message.unwrap_or_else(|| format!("{subject} {locator}{}", nearest(locator, tree, need)));
    let limit = if is_covered(locator, tree) {
        ""
    } else {
        "; the screen is too large, and only a part of it was read"
    };
    Failure::new(FailureCode::NotFound, message + limit)
}

fn nearest(locator: &Locator, tree: &Tree, need: Need) -> String {
    let sought = fold(match locator {
        Locator::Phrase(phrase) => phrase,
        Locator::Layout(target) => {
            let fields = [
                &target.layout.resource_id,
                &target.layout.text,
                &target.layout.content_description,
            ];
            fields.into_iter().flatten().next().map_or("", |it| it)
        }
        Locator::Query(query) => [&query.label, &query.text, &query.id, &query.role]
            .into_iter()
            .flatten()
            .next()
            .map_or("", |it| it),
    });
    let likeness = |name: &str| {
        let name = fold(&name.chars().take(MAX_COMPARED).collect::<String>());
        strsim::sorensen_dice(&sought, &name)
            .max(strsim::normalized_damerau_levenshtein(&sought, &name))
    };
    let named = tree
        .elements
        .iter()
        .filter(|element| !element.name().is_empty() || !element.id.is_empty());
    let mut ranked: Vec<_> = named
        .map(|element| {
            let is_of_use =
                need != Need::Anything && element.is_control() && need.is_met_by(element);
            (
                likeness(element.name()).max(likeness(super::layout::resource_id(element)))
                    + if is_of_use { MIN_LIKENESS } else { 0.0 },
                element,
            )
        })
        .filter(|(likeness, _)| *likeness >= MIN_LIKENESS && !sought.is_empty())
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut names: Vec<String> = ranked
        .iter()
        .take(MAX_NAMED * 4)
        .map(|(_, element)| element.summary())
        .collect();
    names.dedup();
    names.truncate(MAX_NAMED);
    if names.is_empty() {
        String::new()
    } else {
        format!("; nearest: {}", names.join(", "))
    }
}
