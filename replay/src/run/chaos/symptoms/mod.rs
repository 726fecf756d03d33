//! Compares a fork with its control, and says what the fault broke.
//!
//! `errors` finds exceptions and crashes, `screens` what is wrong with a screen, and `requests` what is wrong with what
//! the page sent. `writes` judges what follows a failed write, and `races` what follows a late response.

mod errors;
mod races;
mod requests;
mod screens;
#[cfg(test)]
mod tests;
mod writes;

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use retap_engine::screen::symptoms::{error_messages, is_announced, rejection_messages};
use retap_store::text::static_regex;
use retap_store::{
    Action, FaultKind, Locator, Query, Rect, Severity, SourceLocation, TextPattern, Tree,
};

use self::writes::CONFIRMATION;
use super::faults::Family;
use super::names::RequestName;
use super::trace::{Phase, Shown, Trace, line_of, lines};

/// Words with which an app tells of trouble. Only text that the fault brought on screen is searched for them.
static TROUBLE: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)\b(?:errors?|fail\w*|wrong|problem|sorry|oops|unable|unavailable|unreachable|offline|try again|retry\w*|reload|(?:re|dis)connect\w*|connection|not (?:saved|sent|loaded|available)|unsaved|expired|(?:sign|log)(?:ged|ed)? ?(?:in|out)|unauthori[sz]ed|denied|too many|timed? ?out|longer than|could not|cannot)\b|n['’]t\b",
    )
});

/// The types of finding. Where one fork shows several of one cause, the earliest here names the finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Crash,
    BlankScreen,
    Exception,
    RetryStorm,
    EndlessSpinner,
    FalseSuccess,
    StaleData,
    LostInput,
    DuplicateWrite,
    GarbledRequest,
    GarbledText,
}

/// One thing that is wrong in a fork and right in its control.
#[derive(Clone, Debug)]
pub(super) struct Symptom {
    pub kind: Kind,
    pub severity: Severity,
    /// The start of a sentence that goes on with `when` and the fault.
    pub title: String,
    pub detail: String,
    /// The index, in the fork's log, of the step that ended on the screen that shows it.
    pub step: usize,
    pub bounds: Option<Rect>,
    /// Where an exception was thrown, if a source map says.
    pub source: Option<Box<SourceLocation>>,
    /// Symptoms of different requests that have the same fingerprint have the same cause.
    pub fingerprint: Option<String>,
    /// The step of a Flow that fails for as long as the symptom shows.
    pub assertion: Option<Action>,
}

/// What the judgement needs to know of a fault.
pub(super) struct Circumstances<'a> {
    pub kind: FaultKind,
    pub name: &'a RequestName,
    pub method: &'a str,
    pub url: &'a str,
    pub is_write: bool,
    /// The request is the write that the user's action was for, and the fault kept it from taking effect.
    pub has_lost_main_write: bool,
    /// The typed texts that the request holds, and all that were typed into the page.
    pub carried_texts: &'a [String],
    pub typed_texts: &'a [String],
    /// The recorded response, if the fault only delays it.
    pub response_body: &'a str,
}

/// A fork beside its control.
struct Case<'a> {
    fault: &'a Circumstances<'a>,
    fork: &'a Trace,
    control: &'a Trace,
    /// Every line that the control showed.
    usual_lines: HashSet<String>,
    /// The step from which the fork waits for a request that the recording cannot answer. What it shows from then on
    /// is not what a user would see.
    stranded_at: Option<usize>,
}

pub(super) fn judge(fault: &Circumstances<'_>, fork: &Trace, control: &Trace) -> Vec<Symptom> {
    let control_trees = control.screens.iter().flat_map(|shown| &shown.tree);
    let case = Case {
        fault,
        fork,
        control,
        usual_lines: control_trees.flat_map(|tree| lines(tree)).collect(),
        stranded_at: requests::first_stranded_step(fault, fork, control),
    };
    let mut symptoms = Vec::from_iter(errors::new_error(&case));
    if Family::of(fault.kind) == Family::Repeat {
        symptoms.extend(requests::duplicate_write(&case));
    } else {
        symptoms.extend(screens::blank_screen(&case));
        symptoms.extend(screens::endless_spinner(&case));
        symptoms.extend(screens::garbled_text(&case));
        symptoms.extend(requests::garbled_request(&case));
        symptoms.extend(requests::retry_storm(&case));
        symptoms.extend(writes::false_success(&case));
        symptoms.extend(writes::lost_input(&case));
        symptoms.extend(races::stale_data(&case));
        symptoms.extend(races::overwritten_input(&case));
    }
    symptoms.sort_by_key(|symptom| symptom.kind);
    symptoms
}

impl Kind {
    /// The finding's `type`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Crash => "crash",
            Self::BlankScreen => "blank_screen",
            Self::Exception => "js_exception",
            Self::RetryStorm => "retry_storm",
            Self::EndlessSpinner => "endless_spinner",
            Self::FalseSuccess => "false_success",
            Self::StaleData => "stale_data",
            Self::LostInput => "lost_input",
            Self::DuplicateWrite => "duplicate_write",
            Self::GarbledRequest => "garbled_request",
            Self::GarbledText => "garbled_text",
        }
    }

    /// Whether `other`, in the same fork, is a consequence of this or has the same cause.
    pub fn explains(self, other: Self) -> bool {
        match self {
            Self::Crash => true,
            Self::BlankScreen => {
                [Self::Exception, Self::EndlessSpinner, Self::LostInput].contains(&other)
            }
            Self::Exception | Self::RetryStorm => other == Self::EndlessSpinner,
            Self::FalseSuccess | Self::StaleData => other == Self::LostInput,
            _ => false,
        }
    }
}

impl Symptom {
    fn new(
        kind: Kind,
        severity: Severity,
        step: usize,
        title: String,
        assertion: impl Into<Option<Action>>,
    ) -> Self {
        Self {
            kind,
            severity,
            title,
            detail: String::new(),
            step,
            bounds: None,
            source: None,
            fingerprint: None,
            assertion: assertion.into(),
        }
    }

    fn with_detail(self, detail: impl Into<String>) -> Self {
        Self {
            detail: detail.into(),
            ..self
        }
    }

    fn marking(self, tree: &Tree, element: usize) -> Self {
        Self {
            bounds: tree.elements[element].bounds.visible_in(tree.viewport),
            ..self
        }
    }
}

impl<'a> Case<'a> {
    /// Whether a screen of the fork is what a user would see, and has a counterpart in the control.
    fn can_judge(&self, shown: &Shown) -> bool {
        let is_stranded = self.stranded_at.is_some_and(|step| step <= shown.step);
        shown.phase != Phase::Before && !is_stranded && self.has_counterpart(shown)
    }

    fn has_counterpart(&self, shown: &Shown) -> bool {
        let last = self.control.screens.last();
        last.is_some_and(|last| shown.interaction <= last.interaction)
    }

    /// The screens that can be judged, with their trees.
    fn screens(&self) -> impl Iterator<Item = (&'a Shown, &'a Tree)> {
        let screens = self.fork.screens.iter();
        screens
            .filter(|shown| self.can_judge(shown))
            .filter_map(|shown| Some((shown, shown.tree.as_deref()?)))
    }

    /// The fork's screen once time has passed, with its tree and the control's.
    fn final_screens(&self) -> Option<(&'a Shown, &'a Tree, &'a Tree)> {
        let (shown, tree) = self
            .screens()
            .find(|(shown, _)| shown.phase == Phase::Waited)?;
        Some((shown, tree, self.control.tree(Phase::Waited)?))
    }

    /// Whether the text is on no screen of the control.
    fn is_unusual(&self, text: &str) -> bool {
        let line = line_of(text);
        !line.is_empty() && !self.usual_lines.contains(&line)
    }

    /// Whether the app told its user of trouble, at any time before the next action.
    fn shows_error(&self) -> bool {
        let mut dialogs = self.fork.dialogs.iter();
        if dialogs.any(|dialog| !self.control.dialogs.contains(dialog)) {
            return true;
        }
        let phases = Phase::Faulted..=Phase::Waited;
        let screens = self.fork.screens.iter();
        screens
            .filter(|shown| phases.contains(&shown.phase))
            .flat_map(|shown| &shown.tree)
            .any(|tree| self.has_error_message(tree))
    }

    fn has_error_message(&self, tree: &Tree) -> bool {
        let mut messages = error_messages(tree);
        messages.extend(rejection_messages(tree));
        let mut elements = tree.elements.iter().enumerate();
        elements.any(|(index, element)| {
            self.is_unusual(&element.text)
                && (messages.contains(&index)
                    || TROUBLE.is_match(&element.text)
                    || (is_announced(tree, index) && !CONFIRMATION.is_match(&element.text)))
        })
    }
}

/// The words of a text, in lower case.
pub(super) fn words(text: &str) -> HashSet<String> {
    let words = text.split(|character: char| !character.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Matches the elements that show exactly this text.
fn showing(text: &str) -> Locator {
    Locator::Query(Box::new(Query {
        text: Some(TextPattern::from(text.trim())),
        exact: true,
        ..Query::default()
    }))
}
