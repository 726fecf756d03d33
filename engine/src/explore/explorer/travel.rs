//! Gets to a move: along its route, by going back, or by closing what covers it.

use std::collections::HashSet;

use retap_store::{Action, Result, Tree};
use tracing::{debug, trace};

use super::{ArrivedBy, Explorer};
use crate::explore::frontier::Route;
use crate::explore::open_path;
use crate::screen::moves::{MoveKind, cover};
use crate::screen::page::{address, local_part};
use crate::screen::state::lasting_size;

/// After this many failures to close a cover on a page, the explorer assumes that the cover is not a popover.
const MAX_FAILED_DISMISSALS: usize = 4;
/// How many screens the explorer goes back to reach a route.
const MAX_BACK_STEPS: usize = 2;
const TRAVEL_REASON: &str = "on the way to something untried";

impl Explorer<'_> {
    /// Brings a move on screen, and returns whether that worked.
    ///
    /// The explorer joins the route as late as possible. If `is_strict`, it restarts and makes every move of the route.
    pub(super) async fn travel(
        &mut self,
        key: &str,
        route: &Route,
        is_strict: bool,
    ) -> Result<bool> {
        if !is_strict && self.is_route_covered(key, route) {
            self.dismiss_cover(Some(key)).await?;
        }
        let mut next_index = 0;
        let mut has_restarted = false;
        while !self.available.contains_key(key) && self.may_continue() {
            let mut on_screen = (next_index..route.moves.len())
                .filter(|&index| self.available.contains_key(&route.moves[index]));
            let join_at = if !is_strict {
                on_screen.next_back()
            } else if has_restarted {
                on_screen.next()
            } else {
                None
            };
            if let Some(index) = join_at {
                trace!(
                    index,
                    route_length = route.moves.len(),
                    "following the route to the move"
                );
                next_index = index + 1;
                self.pass_through(&route.moves[index], TRAVEL_REASON)
                    .await?;
            } else if has_restarted {
                debug!("the route no longer leads to the move");
                return Ok(false);
            } else if !is_strict && self.is_reachable_by_back(key, route) {
                trace!("going back to reach the move");
                self.back_stack.pop();
                self.act(Action::Back, TRAVEL_REASON).await?;
                self.handle_new_screen(ArrivedBy::OtherStep).await?;
            } else {
                trace!("restarting to reach the move");
                next_index = 0;
                has_restarted = true;
                self.depth = self.depth_of(route.moves.first().map_or(key, String::as_str));
                self.restart(route.start.clone(), TRAVEL_REASON).await?;
            }
        }
        Ok(self.available.contains_key(key))
    }

    /// Whether the move belongs to the current page, but a cover hides both the move and its whole route.
    fn is_route_covered(&self, key: &str, route: &Route) -> bool {
        let frontier = &self.shared.lock().frontier;
        let is_on_this_page = frontier
            .get(key)
            .is_some_and(|entry| entry.seen.page == self.page);
        let can_join_route = self.available.contains_key(key)
            || route
                .moves
                .iter()
                .any(|step| self.available.contains_key(step));
        self.is_covered && is_on_this_page && !can_join_route
    }

    pub(super) fn depth_of(&self, key: &str) -> usize {
        let frontier = &self.shared.lock().frontier;
        frontier.get(key).map_or(0, |entry| entry.origin.depth)
    }

    fn is_reachable_by_back(&self, key: &str, route: &Route) -> bool {
        let joins_route = |keys: &HashSet<String>| {
            keys.contains(key) || route.moves.iter().any(|step| keys.contains(step))
        };
        self.back_stack
            .iter()
            .rev()
            .take(MAX_BACK_STEPS)
            .any(joins_route)
    }

    /// Whether the latest step failed because something covers the move's control.
    pub(super) fn is_behind_cover(&self, key: &str) -> bool {
        let Some(blocked) = self.available.get(key) else {
            return false;
        };
        let is_leg = matches!(blocked.kind, MoveKind::Replay(_));
        self.was_covered && !is_leg && !cover::is_visually_hidden(&self.tree, blocked.element)
    }

    /// Tries to take away what covers a move. Returns whether the move should be made again.
    ///
    /// It should even if nothing was seen to close, since a second failure shows that nobody can use the control.
    pub(super) async fn uncover(&mut self, key: &str) -> Result<bool> {
        if !self.may_dismiss() {
            return Ok(false);
        }
        self.dismiss_cover(Some(key)).await?;
        Ok(self.available.contains_key(key))
    }

    /// After a tap on a dialog's closing control, tries the other ways out if the screen is as it was.
    pub(super) async fn leave_dialog_if_it_stayed(&mut self, before: &Tree) -> Result<()> {
        let dialogs_of = |tree: &Tree| -> Vec<String> {
            let dialogs = tree.elements.iter().filter(|element| element.is_dialog());
            dialogs.map(|dialog| dialog.name().to_owned()).collect()
        };
        let has_stayed = self.is_covered
            && dialogs_of(&self.tree) == dialogs_of(before)
            && lasting_size(&self.tree) == lasting_size(before);
        if has_stayed {
            self.dismiss_cover(None).await?;
        }
        Ok(())
    }

    /// A native app has Back for closing things.
    fn may_dismiss(&self) -> bool {
        address(&self.tree.location).is_some() && self.failures_to_dismiss() < MAX_FAILED_DISMISSALS
    }

    fn failures_to_dismiss(&self) -> usize {
        self.failed_dismissals.get(&self.page).copied().unwrap_or(0)
    }

    /// Tries to close what covers a web page, or only the move with this key.
    async fn dismiss_cover(&mut self, key: Option<&str>) -> Result<()> {
        if !self.may_dismiss() {
            return Ok(());
        }
        let failures = self.failures_to_dismiss();
        let page = self.page.clone();
        let elements_before = lasting_size(&self.tree);
        let was_covered = self.is_covered;
        for dismissal in cover::DISMISSALS {
            // The previous attempt may have opened a question, or led to another page.
            if self.page != page {
                break;
            }
            let Some(action) = dismissal(&self.tree) else {
                break;
            };
            self.act(action, "to close what covers the page").await?;
            self.handle_new_screen(ArrivedBy::OtherStep).await?;
            let has_closed =
                (was_covered && !self.is_covered) || lasting_size(&self.tree) < elements_before;
            if has_closed || key.is_some_and(|key| self.is_hittable(key)) {
                debug!("closed what covered the page");
                self.failed_dismissals.remove(&page);
                return Ok(());
            }
        }
        debug!(
            failures = failures + 1,
            "could not close what covers the page"
        );
        self.failed_dismissals.insert(page, failures + 1);
        Ok(())
    }

    fn is_hittable(&self, key: &str) -> bool {
        self.available
            .get(key)
            .and_then(|found| self.tree.elements.get(found.element))
            .is_some_and(|element| element.hittable)
    }

    /// Opens the path `start`, or launches the app if there is none. Returns whether that step passed.
    pub(super) async fn restart(&mut self, start: Option<String>, reason: &str) -> Result<bool> {
        if self.has_crashed && start.is_some() {
            debug!("relaunching the app after a crash");
            self.act(Action::Launch { reset: false }, "the app crashed")
                .await?;
        } else if self.popup_tab.is_some() && start.is_some() {
            // The page that opened the popup may rely on what the popup shows, so the popup is not reused.
            debug!("relaunching the app to close a popup");
            self.act(Action::Launch { reset: false }, "to close a popup")
                .await?;
        }
        let is_current =
            |path: &str| address(&self.tree.location).is_some_and(|url| local_part(&url) == path);
        let action = match &start {
            // Opening a URL that differs at most in its fragment would not load the page again.
            Some(path) if path.contains('#') && is_current(path) => Action::Reload,
            Some(path) => open_path(path),
            None => Action::Launch { reset: false },
        };
        let has_started = self.act(action, reason).await?;
        self.back_stack.clear();
        self.handle_new_screen(ArrivedBy::Start(start)).await?;
        Ok(has_started)
    }
}
