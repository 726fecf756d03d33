//! Examines the screen that a step led to: its state, its faults, its moves and the route to it.

use std::collections::HashSet;
use std::sync::Arc;

use retap_store::{Action, Result, StopReason, Tree};
use tracing::debug;

use super::{ArrivedBy, Explorer, app_of};
use crate::explore::frontier::{Origin, Route};
use crate::explore::{current_tree, login_form};
use crate::screen::locate::describe;
use crate::screen::moves::{self, Intent, Move, MoveKind, ScreenMoves};
use crate::screen::page::{Page, address};
use crate::screen::{hazards, state};

const MAX_SIGN_INS: usize = 12;
/// A consent prompt may need a second answer after `Manage preferences`.
const MAX_CONSENT_ANSWERS: usize = 2;
/// Once the route taken has this many moves, the shortest route replaces it.
const MAX_ROUTE_LENGTH: usize = 12;
/// A control that brings up more moves than this opens a panel, and not a menu.
const MAX_MENU_ENTRIES: usize = 25;
/// The factor on the weight of a sign-in control while the credentials are still unused.
const SIGN_IN_BONUS: f64 = 10.0;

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
        let page = self.route_of(&self.tree);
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
        if self.sign_ins == 1 {
            self.home.clone_from(&start);
            self.depth = 0;
        }
        self.route_taken = Route::starting_at(start.clone());
        self.examine_screen(&ArrivedBy::Start(start)).await?;
        Ok(())
    }

    fn route_of(&self, tree: &Tree) -> String {
        let routes = &self.shared.lock().state_index.routes;
        routes.template(&tree.location).path
    }

    /// Returns the path that opens the latest screen again, if there is one.
    fn current_path(&self) -> Option<String> {
        let location = &self.runner.observation()?.tree.location;
        let path = Page::of(location).path_to_open()?;
        let url = address(location)?.join(&path).ok()?;
        if self.shared.lock().frontier.refused.contains(&url) {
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
        let is_same_page = self.page == found.page;
        self.page = found.page;
        self.is_covered = found.is_covered;

        let shortest = self.update_route(arrived_by, &tree);
        let is_move = matches!(arrived_by, ArrivedBy::Move(_));
        if is_move && !has_scrolled && self.state != previous_state && !self.is_web() {
            self.back_stack.push(previous_keys.clone());
        }
        if let ArrivedBy::Move(made) = arrived_by {
            self.depth = self.depth_of(&made.key) + usize::from(!has_scrolled);
        }
        let origin = Origin {
            shortest,
            complete: self.route_taken.clone(),
            depth: self.depth,
            in_menu: is_same_page && self.has_opened_menu(arrived_by, &found.moves, &previous_keys),
        };
        self.learn_moves(found.moves, &origin, &previous_keys);
        if !is_same_page {
            self.revealed.clear();
        }
        self.offer_legs(arrived_by, &tree);
        self.note_visit(&tree, found.open_panels);
        if self.goal.is_some_and(|goal| goal.is_met(&tree)) {
            self.stop_reason = Some(StopReason::GoalReached);
        }
        self.tree = tree;
        Ok(found.consent_answer)
    }

    fn note_visit(&mut self, tree: &Tree, open_panels: Vec<String>) {
        let path = self.current_path();
        let route = self.route_of(tree);
        let mut known = self.shared.lock();
        known.frontier.opened_panels.extend(open_panels);
        known.frontier.visited_routes.insert(route);
        if let Some(path) = path {
            known.frontier.mark_redundant(&path);
        }
        if !tree.elements.iter().any(|element| element.secure) {
            let screen_name = known.state_index.states[self.state].name.clone();
            self.screens_without_password.insert(screen_name);
        }
    }

    /// Whether the latest move brought up a short list of commands and links, and little else.
    fn has_opened_menu(
        &self,
        arrived_by: &ArrivedBy<'_>,
        found: &[Move],
        previous_keys: &HashSet<String>,
    ) -> bool {
        let ArrivedBy::Move(opener) = arrived_by else {
            return false;
        };
        let may_open_menu = match opener.kind {
            MoveKind::Tap => {
                opener.intent != Intent::CloseDialog && !opener.wide_group.starts_with("tab ")
            }
            MoveKind::Hover | MoveKind::RightTap => true,
            _ => false,
        };
        let revealed = || {
            found
                .iter()
                .filter(|seen| !previous_keys.contains(&seen.key))
        };
        let entries =
            revealed().filter(|seen| matches!(seen.intent, Intent::Command | Intent::Navigate));
        let has_form = revealed().any(|seen| matches!(seen.kind, MoveKind::Submit(_)));
        may_open_menu && !has_form && entries.count() <= MAX_MENU_ENTRIES
    }

    pub(super) fn is_web(&self) -> bool {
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
            ArrivedBy::Move(made) if !matches!(made.kind, MoveKind::Replay(_)) => {
                state::source_list_key(&self.tree, made.element)
            }
            _ => None,
        };
        let state_index = &mut self.shared.lock().state_index;
        let known_states = state_index.states.len();
        self.state = state_index.place(arrived, source_list_key.as_deref());
        self.discovery.new_state |= state_index.states.len() > known_states;
    }

    /// Checks the screen for flaws and broken links, unless a goal is sought. Returns the tree after that, and
    /// its moves.
    async fn check_and_find_moves(
        &mut self,
        arrived: Arc<Tree>,
    ) -> Result<(Arc<Tree>, ScreenMoves)> {
        let routes = self.shared.lock().state_index.routes.clone();
        let affordances = self.runner.affordances().await;
        let found = moves::find(&arrived, &affordances, &routes, &self.settings);
        if self.goal.is_none() {
            self.discovery.new_content |= self.examiner.inspect(self.runner).await?;
            let refused = self
                .examiner
                .check_links(self.runner, &found.links, &routes)
                .await?;
            self.shared.lock().frontier.refused.extend(refused);
        }
        // Scrolling a fault into view may have changed the screen.
        if let Some(tree) = current_tree(self.runner)
            && !Arc::ptr_eq(&tree, &arrived)
        {
            let affordances = self.runner.affordances().await;
            let found = moves::find(&tree, &affordances, &routes, &self.settings);
            return Ok((tree, found));
        }
        Ok((arrived, found))
    }

    /// Makes the moves of the screen available, and adds those that have just appeared to the frontier.
    fn learn_moves(&mut self, found: Vec<Move>, origin: &Origin, previous_keys: &HashSet<String>) {
        let is_at_start = origin.shortest.moves.is_empty();
        let has_unused_credentials = self.credentials.is_some() && self.sign_ins == 0;
        let frontier = &mut self.shared.lock().frontier;
        for mut candidate in found {
            // The pages of a popup may need the page that opened it, so none of them is opened by its URL.
            if self.popup_tab.is_some() && candidate.kind.is_link() {
                candidate.key = format!("in popup {}", candidate.key);
                candidate.kind = MoveKind::Tap;
            }
            if has_unused_credentials && hazards::is_about_signing_in(&candidate.name) {
                candidate.weight *= SIGN_IN_BONUS;
                candidate.intent = Intent::Navigate;
            }
            if is_at_start || !previous_keys.contains(&candidate.key) {
                frontier.add(&candidate, origin, &mut self.discovery);
                if !is_at_start {
                    self.revealed.insert(candidate.key.clone());
                }
            } else {
                frontier.refresh(&candidate);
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
        let has_loaded_page =
            self.traffic.has_loaded_page && self.popup_tab.is_none() && !self.was_in_popup;
        // A fragment that only marks a section would not bring back what else is open on the page.
        let is_other_page = !Page::of(&tree.location)
            .shares_document_with(&Page::of(&self.tree.location))
            || self.route_of(tree) != self.route_of(&self.tree);
        let has_own_address = (made.kind.is_link() || has_loaded_page) && is_other_page;
        // The later steps of a recording may rely on the earlier ones, as those of a checkout do.
        let is_leg = matches!(made.kind, MoveKind::Replay(_));
        if has_own_address
            && !is_leg
            && let Some(path) = self.current_path()
        {
            self.route_taken = Route::starting_at(Some(path));
            return self.route_taken.clone();
        }
        let shortest = match self.shared.lock().frontier.get(&made.key) {
            Some(entry) => entry.origin.shortest.followed_by(&made.key),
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
