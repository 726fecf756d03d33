//! Recognises a cookie banner or a permission prompt, and picks the answer that grants least.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::Tree;

use crate::screen::hazards::{pattern, words};
use crate::screen::state::Control;

/// How many elements may lie between the request and a control that answers it.
const MAX_DISTANCE: usize = 12;

static REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:uses?|using|accept|allow|essential|necessary|analytics|marketing|about|verwende[nt]|utilis\w+|usamos)\b.{0,40}\bcookies\b|\bcookies? (?:consent|settings|preferences|banner|notice|help)|\bconsent\b|your privacy|\b(?:allow|enable|turn on|send you)\b.{0,40}\b(?:notifications|location|to access|to track)\b",
    )
});
/// The names of answers, from the one that grants least to the one that grants most. An answer's rank is its index.
static CHOICES: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    [
        r"\b(?:reject|decline|deny|refuse|disagree|block|don t allow|do not (?:allow|accept)|without accepting|ablehnen|refuser|rechazar|rifiuta)\b",
        r"\b(?:necessary|essential|required|notwendige)\b",
        r"\b(?:not now|no thanks|later|never|close|dismiss)\b|^[×✕✖x]$",
        r"\b(?:save|confirm)\b",
        r"\b(?:manage|preferences|settings|customi[sz]e|options)\b",
        r"\b(?:accept|allow|agree|enable|ok|okay|got it|akzeptieren|accepter|aceptar)\b",
    ]
    .map(pattern)
});

/// The ranks up to this one refuse: "Reject" and "Necessary only".
const LAST_REFUSING_RANK: usize = 1;
/// The rank of "Accept", which is chosen only if nothing else will uncover the screen.
const ACCEPT_RANK: usize = 5;
/// The rank of a checkbox or a switch in the prompt's dialog, which is never chosen.
const TOGGLE_RANK: usize = 6;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Prompt {
    /// The element to tap.
    pub answer: Option<usize>,
    /// The elements that would grant more.
    pub others: Vec<usize>,
}

/// Finds the answers to a consent prompt. The result is empty if the screen shows no prompt.
pub(crate) fn prompt(tree: &Tree, controls: &[Control]) -> Prompt {
    let mut ranked = Vec::new();
    for control in controls {
        if control.destination.is_none()
            && let Some(rank) = rank_of(tree, control)
            && follows_request(tree, control)
        {
            ranked.push((rank, control.index));
        }
    }
    ranked.sort_unstable();
    // A page about privacy has such words too, but only a prompt has something to accept or to refuse.
    let is_prompt = ranked
        .iter()
        .any(|&(rank, _)| rank <= LAST_REFUSING_RANK || rank == ACCEPT_RANK);
    if !is_prompt {
        return Prompt::default();
    }
    let mut prompt = Prompt::default();
    let (best_rank, best_element) = ranked[0];
    if best_rank < ACCEPT_RANK || (best_rank == ACCEPT_RANK && tree.overlaid) {
        prompt.answer = Some(best_element);
    }
    for (rank, element) in ranked {
        if rank >= ACCEPT_RANK && prompt.answer != Some(element) {
            prompt.others.push(element);
        }
    }
    prompt
}

/// Returns how much the control would grant, or `None` if it does not look like an answer.
fn rank_of(tree: &Tree, control: &Control) -> Option<usize> {
    let element = &tree.elements[control.index];
    if element.checked.is_none() {
        let name = words(element.name());
        CHOICES.iter().position(|choice| choice.is_match(&name))
    } else if control.within.dialog.is_some() {
        Some(TOGGLE_RANK)
    } else {
        None
    }
}

/// Whether text that asks for consent comes before the control, in its dialog or nearby.
fn follows_request(tree: &Tree, control: &Control) -> bool {
    let nearby = control.index.saturating_sub(MAX_DISTANCE);
    let start = control.within.dialog.unwrap_or(nearby);
    tree.elements[start..=control.index].iter().any(|element| {
        element.role != "link"
            && element.checked.is_none()
            && REQUEST.is_match(&words(element.name()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;
    use crate::screen::state::controls;

    fn of(lines: &str) -> Prompt {
        let tree = sketch("/", lines);
        prompt(&tree, &controls(&tree, ""))
    }

    #[test]
    fn a_banner_is_left_by_the_choice_that_grants_least() {
        let banner =
            "text We use cookies.\nbutton Accept all\nbutton Manage\nbutton Accept necessary only";
        assert_eq!(
            of(banner),
            Prompt {
                answer: Some(3),
                others: vec![1]
            }
        );
        assert_eq!(
            of("text We use cookies.\nbutton Accept"),
            Prompt {
                answer: None,
                others: vec![1]
            }
        );
    }

    #[test]
    fn a_shop_that_sells_cookies_asks_for_no_consent() {
        assert_eq!(
            of("h1 Chocolate cookies\nbutton OK\nbutton Close"),
            Prompt::default()
        );
    }
}
