//! What an exploration did and did not check, read from its log.

use std::collections::BTreeSet;

use retap_store::text::counted;
use retap_store::{
    Avoided, EventKind, Exploring, FailureCode, Hazard, Platform, Run, Signal, StopReason,
};

use super::Exploration;

pub(super) struct Scope {
    pub terms: Exploring,
    pub stop_reason: StopReason,
    pub avoided: Vec<Avoided>,
    pub links_checked: usize,
    untried: usize,
    is_web: bool,
    was_inspected: bool,
    has_delegated_buttons: bool,
    unsettled_screens: usize,
    /// What went past a limit.
    lost: BTreeSet<String>,
}

impl Scope {
    pub fn of(run: &Run) -> Self {
        let mut scope = Self {
            terms: Exploring::default(),
            stop_reason: StopReason::Completed,
            avoided: Vec::new(),
            links_checked: 0,
            untried: 0,
            is_web: run.provenance().platform == Platform::Web,
            was_inspected: false,
            has_delegated_buttons: false,
            unsettled_screens: 0,
            lost: BTreeSet::new(),
        };
        for event in run.events() {
            match &event.kind {
                EventKind::Exploring(terms) => {
                    (scope.terms, scope.stop_reason) = (terms.clone(), StopReason::Interrupted)
                }
                EventKind::Explored(end) => {
                    (scope.stop_reason, scope.untried) = (end.reason, end.untried)
                }
                EventKind::Avoided(avoided) => scope.avoided.push(avoided.clone()),
                EventKind::Link(_) => scope.links_checked += 1,
                EventKind::Screen(screen) => scope.unsettled_screens += usize::from(!screen.stable),
                EventKind::Signal(Signal::Dropped { what }) => {
                    scope.lost.insert(what.clone());
                }
                EventKind::Result(result)
                    if result
                        .failure
                        .as_ref()
                        .is_some_and(|it| it.code == FailureCode::OutOfTime) =>
                {
                    scope.lost.insert(
                        "what came of the last step: the app was still busy when the time ran out"
                            .into(),
                    );
                }
                EventKind::Inspection(inspection) => {
                    scope.was_inspected = true;
                    scope.has_delegated_buttons |= inspection.delegated > 0;
                }
                _ => {}
            }
        }
        scope
    }

    pub fn checked_for(&self) -> Vec<String> {
        let checks = [
            (true, "crashes"),
            (true, "blank screens and error screens"),
            (
                !self.terms.read_only,
                "controls that do nothing when tapped",
            ),
            (self.is_web, "uncaught exceptions"),
            (
                self.is_web,
                "5xx answers, failed requests and missing assets",
            ),
            (
                self.links_checked > 0,
                "same-origin links that answer 404, 410 or 5xx",
            ),
            (
                self.was_inspected,
                "dead in-page anchors, placeholder links and aria-controls that name nothing",
            ),
            (self.was_inspected, "buttons with no handler, form or link"),
            (
                self.was_inspected,
                "broken images, mixed content and pages wider than the viewport",
            ),
        ];
        checks
            .into_iter()
            .filter(|(ran, _)| *ran)
            .map(|(_, check)| check.to_owned())
            .collect()
    }

    pub fn not_checked(&self, result: &Exploration) -> Vec<String> {
        let read_only = self.terms.read_only;
        let avoided = |is_meant: fn(Hazard) -> bool| {
            self.avoided.iter().filter(|it| is_meant(it.hazard)).count()
        };
        let risky = avoided(|hazard| {
            ![Hazard::Robots, Hazard::LeavesApp, Hazard::Account].contains(&hazard)
        });
        let forbidden = avoided(|hazard| hazard == Hazard::Robots);
        let untried = counted(self.untried, if read_only { "page" } else { "control" });
        let gaps = [
            (
                true,
                "whether what the app shows is correct, and how it looks".to_owned(),
            ),
            (
                read_only,
                "anything that needs a click, typing or a hover".into(),
            ),
            (
                self.is_web,
                "other sites: links to them and requests to them".into(),
            ),
            (
                result.login_encountered && !result.credentials_used,
                "whatever lies behind signing in".into(),
            ),
            (
                self.terms.has_credentials && !result.login_encountered,
                "signing in: no sign-in form was found".into(),
            ),
            (
                risky > 0,
                format!(
                    "{} that could do harm (see skipped)",
                    counted(risky, "control")
                ),
            ),
            (
                forbidden > 0,
                format!("{} that robots.txt forbids", counted(forbidden, "URL")),
            ),
            (
                self.untried > 0,
                format!("{untried} that the budget did not reach"),
            ),
            (
                read_only && self.has_delegated_buttons,
                "buttons that a handler further up the page may serve".into(),
            ),
            (
                self.unsettled_screens > 0,
                format!(
                    "the markup of {} that never came to rest",
                    counted(self.unsettled_screens, "screen")
                ),
            ),
        ];
        gaps.into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, gap)| gap)
            .chain(super::writes::gaps(&result.held_back))
            .chain(self.lost.iter().cloned())
            .collect()
    }
}
