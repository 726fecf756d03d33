//! Finds the blank screens, endless spinners and garbled texts that a fault causes.

use std::sync::LazyLock;

use regex::Regex;
use retap_engine::screen::locate;
use retap_engine::screen::symptoms::{
    GarbledKind, empty_pane, garbled_texts, is_blank, loading_indicator,
};
use retap_engine::screen::volatile::stable_form;
use retap_store::text::{clip, static_regex};
use retap_store::{Action, Locator, PageScript, Query, Severity, TextCheck, Tree};

use super::{Case, Kind, Symptom, TROUBLE, showing};
use crate::run::chaos::faults::Family;
use crate::run::chaos::fork::WAIT_MS;

const MAX_QUOTED_CHARS: usize = 80;
const COUNT_SPINNERS: &str =
    "document.getAnimations().filter((a) => a.effect.getTiming().iterations === Infinity).length";

/// On any page this could be a heading, but not if only the fault brings it on screen.
static WORKING: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r"(?i)^(?:loading|saving|sending|searching|fetching|please wait)\b.{0,30}$")
});
static GARBLED_WORD: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"\b(?:undefined|NaN)\b|\[object Object\]"));
/// An app that has caught an error may show its message, in which `undefined` is a word.
pub(super) static ENGINE_MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)cannot (?:read|set|destructure|convert)|is not (?:an? \w+|iterable|valid JSON|defined)|expected\b.*\b(?:received|got)",
    )
});

pub(super) fn blank_screen(case: &Case<'_>) -> Option<Symptom> {
    let (shown, tree, usual) = case.final_screens()?;
    // A spinner that is drawn with styles alone is not in the tree.
    if case.fork.progress_indicators > case.control.progress_indicators {
        return None;
    }
    let any_text = Query {
        regex: Some(r"\S".into()),
        ..Query::default()
    };
    let symptom = |title: &str, query| {
        let target = Locator::Query(Box::new(query));
        let assertion = Action::AssertExists { target };
        Symptom::new(
            Kind::BlankScreen,
            Severity::High,
            shown.step,
            title.into(),
            assertion,
        )
    };
    if is_blank(tree) && !is_blank(usual) {
        let detail = "It shows no text, picture or control.";
        return Some(symptom("The screen is blank", any_text).with_detail(detail));
    }
    let pane = empty_pane(tree)?;
    let is_excused = Family::of(case.fault.kind) == Family::Empty || case.shows_error();
    if tree.elements[pane].role != "main" || empty_pane(usual).is_some() || is_excused {
        return None;
    }
    let text_in_main = Query {
        within: Some(with_role("main")),
        ..any_text
    };
    let symptom = symptom("The main area is blank", text_in_main);
    Some(symptom.with_detail("It shows nothing, and the page has no error message."))
}

pub(super) fn endless_spinner(case: &Case<'_>) -> Option<Symptom> {
    let (shown, tree, usual) = case.final_screens()?;
    if !case.fork.has_waited || case.shows_error() {
        return None;
    }
    let indicator = new_indicator(case, tree, usual);
    let assertion = match indicator.map(|index| tree.elements[index].text.as_str()) {
        Some("") => Action::AssertAbsent {
            target: with_role("progressbar"),
        },
        Some(text) => Action::AssertAbsent {
            target: showing(text),
        },
        None if case.fork.progress_indicators > case.control.progress_indicators => {
            Action::AssertScript {
                script: PageScript {
                    source: COUNT_SPINNERS.into(),
                    variables: Vec::new(),
                },
                check: TextCheck::Equals(case.control.progress_indicators.to_string().into()),
            }
        }
        None => return None,
    };
    let title = match indicator.map(|index| &tree.elements[index].text) {
        Some(text) if !text.is_empty() => format!("{} never goes away", quoted(text)),
        _ => "A spinner never ends".to_owned(),
    };
    let detail = format!(
        "After {} seconds the page still says that it is at work, and shows no error.",
        WAIT_MS / 1000
    );
    let symptom = Symptom::new(
        Kind::EndlessSpinner,
        Severity::Medium,
        shown.step,
        title,
        assertion,
    );
    let symptom = symptom.with_detail(detail);
    Some(match indicator {
        Some(index) => symptom.marking(tree, index),
        None => symptom,
    })
}

fn new_indicator(case: &Case<'_>, tree: &Tree, usual: &Tree) -> Option<usize> {
    if let Some(index) = loading_indicator(tree)
        && loading_indicator(usual).is_none()
    {
        return Some(index);
    }
    let mut elements = tree.elements.iter();
    elements.position(|element| WORKING.is_match(&element.text) && case.is_unusual(&element.text))
}

pub(super) fn garbled_text(case: &Case<'_>) -> Option<Symptom> {
    for (shown, tree) in case.screens() {
        let Some((element, text)) = new_garbled_text(case, tree) else {
            continue;
        };
        let title = format!("The screen shows {}", quoted(&text));
        let assertion = if tree.elements[element].editable {
            Action::AssertValue {
                target: locate::describe(tree, element),
                check: TextCheck::NotEquals(text.as_str().into()),
            }
        } else {
            Action::AssertAbsent {
                target: showing(&text),
            }
        };
        // An error message that is garbled still tells the user what matters.
        let severity = if TROUBLE.is_match(&text) {
            Severity::Low
        } else {
            Severity::Medium
        };
        let mut symptom = Symptom::new(Kind::GarbledText, severity, shown.step, title, assertion);
        // A bare `undefined` could be any value, but a whole sentence comes from one place in the code.
        if text.split_whitespace().count() > 2 {
            symptom.fingerprint = Some(stable_form(&text));
        }
        let detail = format!("A value is missing in {text:?}.");
        return Some(symptom.with_detail(detail).marking(tree, element));
    }
    None
}

/// Text that only the fault brings on screen is no manual, so a garbled word counts in any sentence.
fn new_garbled_text(case: &Case<'_>, tree: &Tree) -> Option<(usize, String)> {
    let values = garbled_texts(tree).into_iter();
    let values = values.filter(|garbled| garbled.kind == GarbledKind::Value);
    let elements = tree.elements.iter().enumerate();
    let sentences = elements
        .filter(|(_, element)| !element.editable && GARBLED_WORD.is_match(&element.text))
        .map(|(index, element)| (index, element.text.clone()));
    values
        .map(|garbled| (garbled.element, garbled.text))
        .chain(sentences)
        .find(|(_, text)| case.is_unusual(text) && !ENGINE_MESSAGE.is_match(text))
}

fn with_role(role: &str) -> Locator {
    Locator::Query(Box::new(Query {
        role: Some(role.into()),
        ..Query::default()
    }))
}

pub(super) fn quoted(text: &str) -> String {
    format!("{:?}", clip(text.trim(), MAX_QUOTED_CHARS))
}
