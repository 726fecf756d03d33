//! Performs the steps of a move, and reacts to the signals that they cause.

use std::sync::Arc;

use retap_store::text::counted;
use retap_store::{
    Action, DialogAnswer, EventKind, FailureCode, Hazard, Result, Signal, Step, StepStatus,
    StopReason, Tree,
};
use tracing::debug;

use super::{ArrivedBy, Explorer};
use crate::explore::{is_action, optional_step, repetition};
use crate::screen::hazards;
use crate::screen::moves::{self, Move, MoveKind};
use crate::screen::page::{Page, address};

/// The screen is idle when a move is chosen, so the target is either there at once or not at all.
const STEP_TIMEOUT_MS: u64 = 600;

impl Explorer<'_> {
    /// Makes a move that is on screen, and examines the result. Returns `false` if its last step failed without
    /// a crash.
    pub(super) async fn make_move(&mut self, key: &str, reason: &str) -> Result<bool> {
        let Some(chosen) = self.available.get(key).cloned() else {
            return Ok(false);
        };
        let tree_before = Arc::clone(&self.tree);
        let state_before = self.state;
        let tabs_before = self.extra_tabs;
        let has_passed = self.perform_actions(&chosen, &tree_before, reason).await?;
        if self.extra_tabs > tabs_before && !chosen.kind.is_link() {
            self.popup_tab.get_or_insert(self.extra_tabs);
        }
        let untried_before = self.frontier.untried();
        self.handle_new_screen(ArrivedBy::Move(&chosen)).await?;

        let is_same_state = self.state == state_before;
        for other in self.available.values() {
            if repetition::is_renamed(&chosen, &tree_before, other, &self.tree, is_same_state) {
                self.frontier.mark_redundant(&other.key);
            }
        }
        let is_repeatable = match chosen.kind {
            MoveKind::Scroll => self.frontier.untried() > untried_before,
            MoveKind::Follow(_) | MoveKind::Choose(_) => false,
            MoveKind::Tap | MoveKind::Submit(_) => {
                repetition::is_repeatable(&chosen, &tree_before, &self.tree)
            }
        };
        self.repeatable = if has_passed && is_repeatable {
            Some(key.to_owned())
        } else {
            None
        };
        Ok(has_passed || self.has_crashed)
    }

    /// Performs the actions of a move that was found in `tree`. Returns whether the last one performed passed.
    async fn perform_actions(
        &mut self,
        chosen: &Move,
        tree: &Arc<Tree>,
        reason: &str,
    ) -> Result<bool> {
        let password = self
            .credentials
            .map(|credentials| credentials.password.as_str());
        let page = Page::of(&tree.location);
        let mut has_passed = false;
        for mut action in chosen.actions(tree, password) {
            let Some(observation) = self.runner.observation() else {
                break;
            };
            // Filling a field may send the app to another page, where the same name could belong to another button.
            if !Page::of(&observation.tree.location).has_path_of(&page) {
                debug!("the page changed in the middle of a move; skipping its other actions");
                break;
            }
            if !Arc::ptr_eq(&observation.tree, tree) {
                moves::retarget(&mut action, tree, &observation.tree);
            }
            has_passed = self.act(action, reason).await?;
        }
        Ok(has_passed)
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
            self.actions_performed += 1;
        }
        self.report_progress(&step.action)?;
        let log_length = self.runner.recorder().length();
        let result = self.runner.perform(step).await?;
        let code = result.failure.as_ref().map(|failure| failure.code.clone());
        if let Some(code) = &code {
            debug!(?code, "a step of the exploration failed");
        }
        self.has_crashed = code == Some(FailureCode::Crashed);
        self.was_blocked = code == Some(FailureCode::NotHittable);
        if code == Some(FailureCode::AuthFailed) {
            self.stop_reason = Some(StopReason::AuthFailed);
        }
        for event in self.runner.recorder().events_since(log_length)? {
            if let EventKind::Signal(signal) = &event.kind {
                self.handle_signal(signal)?;
            }
        }
        Ok(result.status == StepStatus::Passed)
    }

    fn report_progress(&self, action: &Action) -> Result<()> {
        let redacted = self.runner.recorder().redact(action.clone())?;
        let states = counted(self.state_index.states.len(), "state");
        let message = format!("{states} · {redacted}");
        self.runner
            .context()
            .progress_at(self.actions_performed, self.settings.budget, message);
        Ok(())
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
            Signal::Request(request) if request.top_level => {
                let is_refused =
                    address(&request.url).is_some_and(|url| self.frontier.refused.contains(&url));
                self.frontier.is_refusal_final |= is_refused;
            }
            Signal::Exception { .. } => self.discovery.new_content = true,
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
