//! Performs the steps of a move, and reacts to the signals that they cause.

use std::collections::HashSet;
use std::sync::Arc;

use retap_store::text::counted;
use retap_store::{
    Action, DialogAnswer, EventKind, FailureCode, Hazard, LoggedEvent, Request, Result, Signal,
    Step, StepStatus, StopReason, Tree,
};
use tracing::debug;

use super::submit::Submission;
use super::{ArrivedBy, Explorer};
use crate::explore::{current_tree, is_action, optional_step, repetition};
use crate::screen::hazards;
use crate::screen::moves::{self, Intent, Move, MoveKind};
use crate::screen::page::{Page, address};
use crate::screen::state::Routes;
use crate::screen::volatile::stable_form;

/// The screen is idle when a move is chosen, so the target is either there at once or not at all.
const STEP_TIMEOUT_MS: u64 = 600;

/// What an app sent.
#[derive(Clone, Copy, Default)]
pub(super) struct Traffic {
    pub has_written: bool,
    /// Whether the tab's latest document came from a GET, so that its address can be opened again.
    pub has_loaded_page: bool,
    /// Whether a request had a method and a route that none had before.
    has_new_request: bool,
}

/// Why a move is made.
#[derive(Clone, Copy, PartialEq)]
enum Aim {
    Try,
    Travel,
}

impl Explorer<'_> {
    /// Makes a move for its own sake, and follows up on it. Returns `false` if it failed without a crash.
    pub(super) async fn try_once(&mut self, key: &str, reason: &str) -> Result<bool> {
        self.make_move(key, Aim::Try, reason).await
    }

    /// Makes a move on the way to another.
    pub(super) async fn pass_through(&mut self, key: &str, reason: &str) -> Result<()> {
        self.make_move(key, Aim::Travel, reason).await?;
        Ok(())
    }

    /// Makes a move that is on screen, and examines the result.
    async fn make_move(&mut self, key: &str, aim: Aim, reason: &str) -> Result<bool> {
        let Some(chosen) = self.available.get(key).cloned() else {
            return Ok(false);
        };
        let tree_before = Arc::clone(&self.tree);
        let state_before = self.state;
        let tabs_before = self.extra_tabs;
        self.was_in_popup = self.popup_tab.is_some();
        self.traffic = Traffic::default();
        let log_length = self.runner.recorder().length();
        let mut submission = Submission {
            form: Arc::clone(&tree_before),
            typed: Vec::new(),
            typing: Vec::new(),
            withholds_field: aim == Aim::Try && self.goal.is_none(),
        };
        let has_passed = match &chosen.kind {
            MoveKind::Submit(_) => {
                self.fill_and_submit(&chosen, &mut submission, None, reason)
                    .await?
            }
            MoveKind::Replay(actions) => self.replay(actions, reason).await?,
            _ => {
                self.perform_actions(chosen.actions(&tree_before), &tree_before, reason)
                    .await?
            }
        };
        if self.extra_tabs > tabs_before && !chosen.kind.is_link() {
            self.popup_tab.get_or_insert(self.extra_tabs);
        }
        let untried_before = self.shared.lock().frontier.untried();
        self.handle_new_screen(ArrivedBy::Move(&chosen)).await?;
        if let MoveKind::Follow(url) = &chosen.kind
            && chosen.is_scripted
            && !self.traffic.has_loaded_page
            && self.tree.location == url.as_str()
        {
            self.shared.lock().frontier.has_router = true;
        }
        if self.traffic.has_new_request {
            let is_submit = matches!(chosen.kind, MoveKind::Submit(_));
            self.discovery.new_request |= is_submit || self.has_tap_sent_request(log_length)?;
        }
        self.note_repetition(
            &chosen,
            &tree_before,
            self.state == state_before,
            untried_before,
        );
        if !has_passed {
            self.repeatable = None;
            return Ok(self.has_crashed);
        }

        if matches!(chosen.kind, MoveKind::Submit(_)) {
            let is_accepted = self.mend(&chosen, &mut submission).await?;
            if is_accepted && aim == Aim::Try && self.goal.is_none() {
                self.follow_up(&chosen, &submission).await?;
            }
        } else if chosen.intent == Intent::CloseDialog && aim == Aim::Try {
            self.leave_dialog_if_it_stayed(&tree_before).await?;
        }
        Ok(true)
    }

    /// Notes whether the move is worth making again, and which other move is the same one under a new name.
    fn note_repetition(
        &mut self,
        made: &Move,
        tree_before: &Tree,
        is_same_state: bool,
        untried_before: usize,
    ) {
        let frontier = &mut self.shared.lock().frontier;
        for other in self.available.values() {
            let is_twin = other.key != made.key
                && repetition::has_been_opened(other, tree_before, &self.tree);
            if is_twin
                || repetition::is_renamed(made, tree_before, other, &self.tree, is_same_state)
            {
                frontier.mark_redundant(&other.key);
            }
        }
        let is_repeatable = match made.kind {
            MoveKind::Scroll => frontier.untried() > untried_before,
            MoveKind::Tap | MoveKind::Submit(_) => {
                repetition::is_repeatable(made, tree_before, &self.tree)
            }
            _ => false,
        };
        if is_repeatable {
            self.repeatable = Some(made.key.clone());
        }
    }

    /// Performs actions that were written for `tree`. Returns whether the last one passed.
    pub(super) async fn perform_actions(
        &mut self,
        actions: Vec<Action>,
        tree: &Arc<Tree>,
        reason: &str,
    ) -> Result<bool> {
        let mut has_passed = false;
        for action in actions {
            has_passed = self.act_in(tree, action, reason).await? == Some(true);
        }
        Ok(has_passed)
    }

    /// Performs an action that was written for `tree`. Returns whether it passed, or `None` if that page has been left.
    pub(super) async fn act_in(
        &mut self,
        tree: &Arc<Tree>,
        mut action: Action,
        reason: &str,
    ) -> Result<Option<bool>> {
        let Some(now) = current_tree(self.runner) else {
            return Ok(None);
        };
        // Filling a field may send the app to another page, where the same name could belong to another button.
        if !Page::of(&now.location).has_path_of(&Page::of(&tree.location)) {
            debug!("the page changed in the middle of a move; skipping its other actions");
            return Ok(None);
        }
        if !Arc::ptr_eq(&now, tree) {
            moves::retarget(&mut action, tree, &now);
        }
        Ok(Some(self.act(action, reason).await?))
    }

    /// Performs one action as an optional step, and returns whether it passed.
    pub(super) async fn act(&mut self, action: Action, reason: &str) -> Result<bool> {
        let is_navigation = matches!(
            action,
            Action::Launch { .. } | Action::Open { .. } | Action::Reload | Action::Back
        );
        let mut step = optional_step(action, STEP_TIMEOUT_MS, reason);
        // On leaving a page, a dialog only asks about unsaved changes. Any other dialog may confirm something harmful.
        if !is_navigation && !self.settings.allow_destructive {
            step.dialog = DialogAnswer::Dismiss;
        }
        self.perform(&step).await
    }

    /// Performs a step unless the exploration has stopped, and returns whether it passed.
    pub(super) async fn perform(&mut self, step: &Step) -> Result<bool> {
        if !self.may_continue() {
            return Ok(false);
        }
        if is_action(&step.action) {
            self.shared.lock().actions_performed += 1;
        }
        self.steps_performed += 1;
        self.report_progress(&step.action)?;
        let log_length = self.runner.recorder().length();
        let result = self.runner.perform(step).await?;
        let code = result.failure.as_ref().map(|failure| failure.code.clone());
        if let Some(code) = &code {
            debug!(?code, "a step of the exploration failed");
        }
        self.has_crashed = code == Some(FailureCode::Crashed);
        self.was_covered = result.failure.as_ref().is_some_and(|failure| {
            failure.code == FailureCode::NotHittable && failure.message.contains("is covered")
        });
        self.discovery.new_code |= self.runner.has_run_new_code();
        if code == Some(FailureCode::AuthFailed) {
            self.stop_reason = Some(StopReason::AuthFailed);
        }
        let events = self.runner.recorder().events_since(log_length)?;
        self.note_requests(&events);
        for event in &events {
            if let EventKind::Signal(signal) = &event.kind {
                self.handle_signal(signal)?;
            }
        }
        Ok(result.status == StepStatus::Passed)
    }

    fn report_progress(&self, action: &Action) -> Result<()> {
        let redacted = self.runner.recorder().redact(action.clone())?;
        let known = self.shared.lock();
        let states = counted(known.state_index.states.len(), "state");
        let message = format!("{states} · {redacted}");
        self.runner.context().progress_in(
            self.runner.recorder().id(),
            known.actions_performed,
            self.settings.budget,
            message,
        );
        Ok(())
    }

    /// Notes the requests among a step's events, and whether the step brought each of them about.
    fn note_requests(&mut self, events: &[LoggedEvent]) {
        let mut reported = HashSet::new();
        for event in events {
            if let EventKind::Unprompted(unprompted) = &event.kind {
                let writes = unprompted.writes.iter();
                reported.extend(writes.map(|write| request_kind(&write.method, &write.url)));
            }
        }
        let mut is_in_input = false;
        for event in events {
            match &event.kind {
                EventKind::Intent { .. } => is_in_input = true,
                EventKind::Outcome { .. } => is_in_input = false,
                EventKind::Signal(Signal::Request(request)) => {
                    let kind = request_kind(&request.method, &request.url);
                    // An app may save both on a tap and on a timer, and only some runs have seen the timer yet.
                    let may_be_late = !is_in_input && self.unprompted_writes.contains(&kind);
                    self.note_request(request, may_be_late || reported.contains(&kind));
                }
                _ => {}
            }
        }
        self.unprompted_writes.extend(reported);
    }

    fn note_request(&mut self, request: &Request, is_unprompted: bool) {
        let Some(url) = address(&request.url) else {
            return;
        };
        let mut known = self.shared.lock();
        let is_read = ["GET", "HEAD", "OPTIONS"].contains(&request.method.as_str());
        if request.top_level {
            self.traffic.has_loaded_page = is_read;
            known.frontier.is_refusal_final |= known.frontier.refused.contains(&url);
        }
        let is_for_data = ["fetch", "xhr"].contains(&request.resource.as_str());
        if (!is_for_data && is_read) || is_unprompted {
            return;
        }
        let kind = request_kind(&request.method, &request.url);
        self.traffic.has_written |= !is_read && request.resource != "ping";
        self.traffic.has_new_request |= known.requests.insert(kind);
    }

    /// Whether the page says that the tap since this point of the log sent a request.
    ///
    /// A poll or an autosave falls into one step or another by the machine's speed, and must not steer the explorer.
    fn has_tap_sent_request(&self, log_length: u64) -> Result<bool> {
        let events = self.runner.recorder().events_since(log_length)?;
        Ok(events.iter().any(|event| match &event.kind {
            EventKind::Inspection(inspection) => {
                let mut effects = inspection.tap_effects.iter().flatten();
                effects.any(|effect| effect == "request")
            }
            _ => false,
        }))
    }

    fn handle_signal(&mut self, signal: &Signal) -> Result<()> {
        match signal {
            Signal::Dialog {
                message,
                dialog: DialogAnswer::Dismiss,
            } => {
                if let Some(hazard) = hazards::of_text(message) {
                    self.examiner.record_avoided(
                        self.runner,
                        format!("dialog {message:?}"),
                        hazard,
                    )?;
                }
            }
            Signal::NavigationBlocked { url } => {
                self.examiner
                    .record_avoided(self.runner, url.clone(), Hazard::LeavesApp)?;
            }
            Signal::Exception { message, .. } => {
                let is_new = self.shared.lock().exceptions.insert(stable_form(message));
                self.discovery.new_content |= is_new;
            }
            Signal::TabOpened { .. } => self.extra_tabs += 1,
            Signal::TabClosed => {
                self.extra_tabs = self.extra_tabs.saturating_sub(1);
                self.popup_tab = self.popup_tab.filter(|&tab| tab <= self.extra_tabs);
            }
            _ => {}
        }
        Ok(())
    }
}

/// Names a request by its method and route.
fn request_kind(method: &str, url: &str) -> String {
    format!("{method} {}", Routes::default().template(url).path)
}
