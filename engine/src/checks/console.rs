//! Finds programming errors that the app caught and only logged, as a framework's error boundary does.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Severity, Signal, step_name};

use super::log::Log;
use super::{Sighting, screens};
use crate::screen::page::address;
use crate::screen::volatile::{mask, without_numbers};

const CONSOLE_ERROR: &str = "console_error";

/// Matches the line of a logged text that names a programming error, or a framework's report of one.
static ERROR_LINE: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?m)(?:\b(?:Type|Reference|Range|Syntax|ChunkLoad)Error\b|Minified React error|Hydration (?:failed|completed but)|Maximum update depth exceeded|\[Vue warn\]: (?:Unhandled error|Error in)|\bNG0\d{3,4}\b|Error invoking action|Error connecting controller|^ERROR Error\b|React Router caught).*",
    )
});
/// An `Error` that is logged with its stack. Apps log these for expected failures too.
static LOGGED_ERROR: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?m)\b(\w*Error: .*)\n\s+at "));
/// A request that was cancelled or that failed rejects with these, which the network's check judges.
static ABOUT_A_REQUEST: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?i)Failed to fetch|Network ?Error|AbortError|cancell?ed"));

/// Adds a sighting for each action after which the app logged an error, unless the screen shows one too.
pub(super) fn check<'a>(log: &'a Log<'a>, sightings: &mut Vec<Sighting<'a>>) {
    for interaction in log.interactions() {
        let mut signals = interaction.signals();
        let has_thrown = signals.any(|signal| matches!(signal, Signal::Exception { .. }));
        let has_refusal = log.exchanges_of(&interaction).any(|exchange| {
            let is_refused = exchange
                .response
                .is_some_and(|response| response.status >= 400);
            let has_failed = exchange.failure.is_some_and(|(_, cancelled)| !cancelled);
            let is_needed =
                ["fetch", "xhr", "script"].contains(&exchange.request.resource.as_str());
            is_needed && (is_refused || has_failed)
        });
        if has_thrown || has_refusal {
            continue;
        }
        // A framework reports one error in several lines, of which the first says most.
        let first = interaction
            .signals()
            .find_map(|signal| logged_error(log, signal));
        let Some((headline, text)) = first else {
            continue;
        };
        let span = interaction.acting_step();
        let shown = sightings.iter_mut().find(|other| {
            other.step == Some(span.index) && screens::FAILED_SCREENS.contains(&other.kind)
        });
        if let Some(shown) = shown {
            shown.detail += &format!("\nThe app logged: {headline}");
            continue;
        }
        let target = mask(headline);
        let title = format!("The app logged an error: {headline}");
        let during = format!("During {}: {}", step_name(span.number), span.step.action);
        let sighting = Sighting::new(CONSOLE_ERROR, Severity::Medium, &target, title)
            .with_cause(format!("{CONSOLE_ERROR}|{}", without_numbers(&target)))
            .with_detail(format!("{during}\n{text}"))
            .with_doubt("the app caught the error, and may have recovered")
            .at(Some(span.index), interaction.screen);
        sightings.push(sighting);
    }
}

/// Returns the line that names the error, and the whole text.
fn logged_error<'a>(log: &Log<'_>, signal: &'a Signal) -> Option<(&'a str, &'a str)> {
    let Signal::Console { level, text, url } = signal else {
        return None;
    };
    let is_foreign = address(url).is_some_and(|script| !log.is_own(&script));
    if level != "error" || is_foreign {
        return None;
    }
    Some((error_line(text)?, text))
}

fn error_line(text: &str) -> Option<&str> {
    let found = match ERROR_LINE.find(text) {
        Some(found) => found,
        None => LOGGED_ERROR.captures(text)?.get(1)?,
    };
    let line = found.as_str();
    if ABOUT_A_REQUEST.is_match(line) {
        None
    } else {
        Some(line)
    }
}

#[cfg(test)]
mod tests {
    use super::error_line;

    #[test]
    fn a_caught_programming_error_counts_and_a_warning_or_a_lost_request_does_not() {
        assert_eq!(
            error_line("Render failed: TypeError: rows is null\n    at List (app.js:1:2)"),
            Some("TypeError: rows is null")
        );
        assert_eq!(error_line("Warning: Each child should have a key"), None);
        assert_eq!(error_line("TypeError: Failed to fetch"), None);
    }
}
