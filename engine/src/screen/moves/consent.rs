//! Cookie banners and permission prompts, which are left by the choice that grants least.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::Tree;

use crate::screen::hazards::{pattern, words};
use crate::screen::state::Control;

/// How many elements may lie between the request and a control that answers it.
const REACH: usize = 12;

static REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:uses?|using|accept|allow|essential|necessary|analytics|marketing|about|verwende[nt]|utilis\w+|usamos)\b.{0,40}\bcookies\b|\bcookies? (?:consent|settings|preferences|banner|notice|help)|\bconsent\b|your privacy|\b(?:allow|enable|turn on|send you)\b.{0,40}\b(?:notifications|location|to access|to track)\b",
    )
});
/// Least granting first. The last is taken only if nothing else will clear the way.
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

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Prompt {
    /// The element to tap.
    pub answer: Option<usize>,
    /// The elements that would grant more.
    pub others: Vec<usize>,
}

pub(crate) fn prompt(tree: &Tree, controls: &[Control]) -> Prompt {
    let asks = |index: usize| {
        let element = &tree.elements[index];
        element.role != "link"
            && element.checked.is_none()
            && REQUEST.is_match(&words(element.name()))
    };
    let rank = |control: &Control| {
        let element = &tree.elements[control.index];
        let is_toggle = element.checked.is_some() && control.within.dialog.is_some();
        let choice = || {
            CHOICES
                .iter()
                .position(|choice| choice.is_match(&words(element.name())))
        };
        let rank = if is_toggle {
            Some(CHOICES.len())
        } else {
            choice().filter(|_| element.checked.is_none())
        }?;
        let start = control
            .within
            .dialog
            .unwrap_or(control.index.saturating_sub(REACH));
        (start..=control.index)
            .any(asks)
            .then_some((rank, control.index))
    };
    let mut answers: Vec<_> = controls
        .iter()
        .filter(|it| it.destination.is_none())
        .filter_map(rank)
        .collect();
    answers.sort_unstable();
    let granting = CHOICES.len() - 1;
    // A page about privacy has such words too; a prompt has something to grant or to refuse.
    if !answers
        .iter()
        .any(|(rank, _)| *rank < 2 || *rank == granting)
    {
        return Prompt::default();
    }
    let answer = answers
        .first()
        .filter(|(rank, _)| *rank < granting || (*rank == granting && tree.overlaid));
    let answer = answer.map(|(_, index)| *index);
    let others = answers
        .iter()
        .filter(|(rank, index)| *rank >= granting && Some(*index) != answer);
    Prompt {
        answer,
        others: others.map(|(_, index)| *index).collect(),
    }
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
