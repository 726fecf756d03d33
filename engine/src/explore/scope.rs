//! Reads from the log what an exploration did and did not check.

use std::collections::BTreeSet;

use retap_store::text::counted;
use retap_store::{
    Avoided, EventKind, Exploring, FailureCode, Hazard, Platform, Run, Signal, StopReason,
};

use super::{Exploration, writes};

const LAST_STEP_LOST: &str =
    "what came of the last step: the app was still busy when the time ran out";

pub(super) struct Scope {
    pub settings: Exploring,
    pub stop_reason: StopReason,
    pub avoided: Vec<Avoided>,
    pub links_checked: usize,
    untried: usize,
    is_web: bool,
    was_inspected: bool,
    has_delegated_buttons: bool,
    unsettled_screens: usize,
    /// Descriptions of what was not recorded because it exceeded a limit.
    lost: BTreeSet<String>,
}

impl Scope {
    pub fn of(run: &Run) -> Self {
        let mut scope = Self {
            settings: Exploring::default(),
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
                EventKind::Exploring(settings) => {
                    scope.settings = settings.clone();
                    // This stands unless an `Explored` event follows.
                    scope.stop_reason = StopReason::Interrupted;
                }
                EventKind::Explored(end) => {
                    scope.stop_reason = end.reason;
                    scope.untried = end.untried;
                }
                EventKind::Avoided(avoided) => scope.avoided.push(avoided.clone()),
                EventKind::Link(_) => scope.links_checked += 1,
                EventKind::Screen(screen) if !screen.stable => scope.unsettled_screens += 1,
                EventKind::Signal(Signal::Dropped { what }) => {
                    scope.lost.insert(what.clone());
                }
                EventKind::Result(result) => {
                    if let Some(failure) = &result.failure
                        && failure.code == FailureCode::OutOfTime
                    {
                        scope.lost.insert(LAST_STEP_LOST.into());
                    }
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

    /// Lists the kinds of fault that the exploration looked for.
    pub fn checked_for(&self) -> Vec<String> {
        let mut checks = vec![
            "crashes",
            "blank screens and error screens",
            "empty panes, endless loading, garbled text and controls without a name",
        ];
        if !self.settings.read_only {
            checks.push("controls that do nothing when tapped");
            checks.push("dialogs that cannot be left, and forms that lose what was typed or saved");
        }
        if self.is_web {
            checks.push("uncaught exceptions");
            checks.push(
                "errors that the app caught and logged, and requests that are never answered",
            );
            checks.push("5xx answers, failed requests and missing assets");
        }
        if self.links_checked > 0 {
            checks.push("same-origin links that answer 404, 410 or 5xx");
        }
        if self.was_inspected {
            checks.push(
                "dead in-page anchors, placeholder links and aria-controls that name nothing",
            );
            checks.push("buttons with no handler, form or link");
            checks.push("controls that are covered or cut off");
            checks.push("broken images, mixed content and pages wider than the viewport");
        }
        checks.into_iter().map(str::to_owned).collect()
    }

    /// Lists what the exploration says nothing about.
    pub fn not_checked(&self, result: &Exploration) -> Vec<String> {
        let read_only = self.settings.read_only;
        let mut gaps = vec!["whether what the app shows is correct, and how it looks".to_owned()];
        if read_only {
            gaps.push("anything that needs a click, typing or a hover".into());
        }
        if self.is_web {
            gaps.push("other sites: links to them and requests to them".into());
        }
        if result.login_encountered && !result.credentials_used {
            gaps.push("whatever lies behind signing in".into());
        }
        if self.settings.has_credentials && !result.login_encountered {
            gaps.push("signing in: no sign-in form was found".into());
        }
        let harmful = self.count_avoided(|hazard| {
            ![Hazard::Robots, Hazard::LeavesApp, Hazard::Account].contains(&hazard)
        });
        if harmful > 0 {
            let controls = counted(harmful, "control");
            gaps.push(format!("{controls} that could do harm (see skipped)"));
        }
        let forbidden = self.count_avoided(|hazard| hazard == Hazard::Robots);
        if forbidden > 0 {
            let urls = counted(forbidden, "URL");
            gaps.push(format!("{urls} that robots.txt forbids"));
        }
        if self.untried > 0 {
            let untried = counted(self.untried, if read_only { "page" } else { "control" });
            gaps.push(format!("{untried} that the budget did not reach"));
        }
        if read_only && self.has_delegated_buttons {
            gaps.push("buttons that a handler further up the page may serve".into());
        }
        if self.unsettled_screens > 0 {
            let screens = counted(self.unsettled_screens, "screen");
            gaps.push(format!("the markup of {screens} that never came to rest"));
        }
        gaps.extend(writes::gaps(&result.held_back));
        gaps.extend(self.lost.iter().cloned());
        gaps
    }

    fn count_avoided(&self, counts: impl Fn(Hazard) -> bool) -> usize {
        self.avoided
            .iter()
            .filter(|avoided| counts(avoided.hazard))
            .count()
    }
}
