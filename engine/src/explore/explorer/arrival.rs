//! Examines the screen that a step led to: its state, its faults, its moves and the route to it.

use std::collections::HashSet;
use std::sync::Arc;

use retap_store::{Action, Result, StopReason, Tree};
use tracing::debug;

use super::{ArrivedBy, Explorer, app_of};
use crate::explore::frontier::Route;
use crate::explore::{current_tree, login_form};
use crate::screen::locate::describe;
use crate::screen::moves::{self, Move, MoveKind, ScreenMoves};
use crate::screen::page::{Page, address};
use crate::screen::{hazards, state};

const MAX_SIGN_INS: usize = 12;
/// A consent prompt may need a second answer after `Manage preferences`.
const MAX_CONSENT_ANSWERS: usize = 2;
/// Once the route taken has this many moves, the shortest route replaces it.
const MAX_ROUTE_LENGTH: usize = 12;
/// The factor on the weight of a sign-in control while the credentials are still unused.
const SIGN_IN_BONUS: f64 = 5.0;

impl Explorer<'_> {
    /// Examines the screen, then answers a consent prompt and fills in a sign-in form if the screen shows them.
    pub(super) async fn handle_new_screen(&mut self, arrived_by: ArrivedBy<'_>) -> Result<()> {
        let followed_sign_in_control = matches!(&arrived_by, ArrivedBy::Move(made) if hazards::is_about_signing_in(&made.name));
        let mut consent_answer = self.examine_screen(&arrived_by).await?;
        for _ in 0..MAX_CONSENT_ANSWERS {
            let Some(element) = consent_answer else {
                break;
            };
            debug!("answering a consent prompt");
            let target = describe(&self.tree, element);
            self.act(Action::Tap { target }, "the choice that grants least")
                .await?;
            consent_answer = self.examine_screen(&ArrivedBy::OtherStep).await?;
        }
        self.sign_in_if_asked(followed_sign_in_control).await
    }

    /// Signs in at the first sign-in form, and again whenever the app has signed the explorer out.
    async fn sign_in_if_asked(&mut self, followed_sign_in_control: bool) -> Result<()> {
        let Some(credentials) = self.credentials else {
            return Ok(());
        };
        if !login_form::asks_to_sign_in(&self.tree) {
            return Ok(());
        }
        let page = self.state_index.routes.template(&self.tree.location).path;
        let was_signed_out = !followed_sign_in_control
            && self.sign_in_page.as_ref() == Some(&page)
            && login_form::is_login_wall(&self.tree);
        let should_sign_in = self.sign_ins == 0 || (was_signed_out && self.sign_ins < MAX_SIGN_INS);
        if !should_sign_in {
            return Ok(());
        }
        self.sign_ins += 1;
        self.sign_in_page = Some(page);
        debug!(attempt = self.sign_ins, "signing in");
        let login = Action::Login {
            email: credentials.email.clone(),
            password: credentials.password.clone(),
        };
        self.perform(&login.into()).await?;
        self.back_stack.clear();
        let start = self.current_path();
        self.route_taken = Route::starting_at(start.clone());
        self.examine_screen(&ArrivedBy::Start(start)).await?;
        Ok(())
    }

    /// Returns the path that opens the latest screen again, if there is one.
    fn current_path(&self) -> Option<String> {
        let location = &self.runner.observation()?.tree.location;
        let path = Page::of(location).path_to_open()?;
        let url = address(location)?.join(&path).ok()?;
        if self.frontier.refused.contains(&url) {
            return None;
        }
        Some(path)
    }

    /// Examines the screen and learns its moves. Returns the element that answers a consent prompt, if one shows.
    async fn examine_screen(&mut self, arrived_by: &ArrivedBy<'_>) -> Result<Option<usize>> {
        let previous_keys: HashSet<String> = self.available.drain().map(|(key, _)| key).collect();
        let previous_state = self.state;
        let has_scrolled =
            matches!(arrived_by, ArrivedBy::Move(made) if made.kind == MoveKind::Scroll);
        self.repeatable = None;
        if !has_scrolled {
            self.revealed.clear();
        }
        if !self.has_crashed {
            self.examiner.wait_for_rendering(self.runner).await?;
        }
        let Some(arrived) = self.tree_in_app() else {
            self.record_leaving_app(previous_keys);
            return Ok(None);
        };
        self.update_state(arrived_by, &arrived);
        let (tree, found) = self.check_and_find_moves(arrived).await?;
        for (control, hazard) in found.avoided {
            self.examiner.record_avoided(self.runner, control, hazard)?;
        }
        self.page = found.page;
        self.is_covered = found.is_covered;
        self.frontier.opened_panels.extend(found.open_panels);

        let shortest = self.update_route(arrived_by, &tree);
        let is_move = matches!(arrived_by, ArrivedBy::Move(_));
        if is_move && !has_scrolled && self.state != previous_state && !self.is_web() {
            self.back_stack.push(previous_keys.clone());
        }
        self.learn_moves(found.moves, &shortest, &previous_keys);
        if let Some(path) = self.current_path() {
            self.frontier.mark_redundant(&path);
        }
        if !tree.elements.iter().any(|element| element.secure) {
            self.screens_without_password
                .insert(self.state_index.states[self.state].name.clone());
        }
        if self.goal.is_some_and(|goal| goal.is_met(&tree)) {
            self.stop_reason = Some(StopReason::GoalReached);
        }
        self.tree = tree;
        Ok(found.consent_answer)
    }

    fn is_web(&self) -> bool {
        self.app.contains("://")
    }

    /// Returns the latest tree, unless the app has crashed or the tree belongs to another app or site.
    fn tree_in_app(&self) -> Option<Arc<Tree>> {
        if self.has_crashed {
            return None;
        }
        current_tree(self.runner).filter(|tree| app_of(&tree.location) == self.app)
    }

    fn record_leaving_app(&mut self, previous_keys: HashSet<String>) {
        debug!(
            has_crashed = self.has_crashed,
            "the app is no longer on screen"
        );
        self.back_stack.clear();
        // Back returns from another native app to the screen that opened it.
        if !self.has_crashed && !self.is_web() {
            self.back_stack.push(previous_keys);
        }
        self.tree = Arc::default();
        self.is_covered = false;
    }

    fn update_state(&mut self, arrived_by: &ArrivedBy<'_>, arrived: &Tree) {
        let source_list_key = match arrived_by {
            ArrivedBy::Move(made) => state::source_list_key(&self.tree, made.element),
            _ => None,
        };
        let known_states = self.state_index.states.len();
        self.state = self.state_index.place(arrived, source_list_key.as_deref());
        self.discovery.new_state |= self.state_index.states.len() > known_states;
    }

    /// Checks the screen for flaws and broken links, unless a goal is sought. Returns the tree after that, and
    /// its moves.
    async fn check_and_find_moves(
        &mut self,
        arrived: Arc<Tree>,
    ) -> Result<(Arc<Tree>, ScreenMoves)> {
        let found = moves::find(&arrived, &self.state_index.routes, &self.settings);
        if self.goal.is_none() {
            self.discovery.new_content |= self.examiner.inspect(self.runner).await?;
            let refused = self
                .examiner
                .check_links(self.runner, &found.links, &self.state_index.routes)
                .await?;
            self.frontier.refused.extend(refused);
        }
        // Scrolling a fault into view may have changed the screen.
        if let Some(tree) = current_tree(self.runner)
            && !Arc::ptr_eq(&tree, &arrived)
        {
            let found = moves::find(&tree, &self.state_index.routes, &self.settings);
            return Ok((tree, found));
        }
        Ok((arrived, found))
    }

    /// Makes the moves of the screen available, and adds those that have just appeared to the frontier.
    fn learn_moves(&mut self, found: Vec<Move>, shortest: &Route, previous_keys: &HashSet<String>) {
        let is_at_start = shortest.moves.is_empty();
        let has_unused_credentials = self.credentials.is_some() && self.sign_ins == 0;
        for mut candidate in found {
            // The pages of a popup may need the page that opened it, so none of them is opened by its URL.
            if self.popup_tab.is_some() && candidate.kind.is_link() {
                candidate.kind = MoveKind::Tap;
            }
            if has_unused_credentials && hazards::is_about_signing_in(&candidate.name) {
                candidate.weight *= SIGN_IN_BONUS;
            }
            if is_at_start || !previous_keys.contains(&candidate.key) {
                self.discovery.new_content |=
                    self.frontier.add(&candidate, shortest, &self.route_taken);
                if !is_at_start {
                    self.revealed.insert(candidate.key.clone());
                }
            }
            self.available
                .entry(candidate.key.clone())
                .or_insert(candidate);
        }
    }

    /// Updates the route taken, and returns the shortest route to whatever has just come on screen.
    fn update_route(&mut self, arrived_by: &ArrivedBy<'_>, tree: &Tree) -> Route {
        let made = match arrived_by {
            ArrivedBy::Start(start) => {
                self.route_taken = Route::starting_at(start.clone());
                return self.route_taken.clone();
            }
            ArrivedBy::OtherStep => return self.route_taken.clone(),
            ArrivedBy::Move(made) => made,
        };
        let has_followed_link = made.kind.is_link() && tree.location != self.tree.location;
        if has_followed_link && let Some(path) = self.current_path() {
            self.route_taken = Route::starting_at(Some(path));
            return self.route_taken.clone();
        }
        let shortest = match self.frontier.get(&made.key) {
            Some(entry) => entry.shortest.followed_by(&made.key),
            None => self.route_taken.followed_by(&made.key),
        };
        if self.route_taken.moves.len() < MAX_ROUTE_LENGTH {
            self.route_taken.moves.push(made.key.clone());
        } else {
            self.route_taken = shortest.clone();
        }
        shortest
    }
}
