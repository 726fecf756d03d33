//! The explorer's loop: choose the best move, get to it, make it, and examine the result.
//!
//! This file holds the explorer's state and the loop. `travel` gets to a move, `perform` makes it step by step, and
//! `arrival` examines the screen that it led to.

mod arrival;
mod perform;
mod travel;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use retap_store::{
    Action, EventKind, Explored, Exploring, FailureCode, Locator, Query, Result, StopReason, Tree,
};
use tokio::time::{Duration, Instant};
use tracing::debug;

use super::examiner::{Examiner, LinkLimits};
use super::frontier::{Discovery, Frontier, Position, Route};
use super::goal::GoalQuery;
use super::{deadline_after, login_form};
use crate::runner::Runner;
use crate::screen::hazards;
use crate::screen::moves::{self, Move};
use crate::screen::page::{address, local_part};
use crate::screen::sign_in::Credentials;
use crate::screen::state::{StateId, StateIndex};

const LINK_LIMITS: LinkLimits = LinkLimits {
    per_page: 40,
    per_route: 12,
    concurrent: 4,
};
/// An app with a login wall has at most a few public pages, such as its terms of use.
const MAX_PUBLIC_PAGES_WITH_LOGIN_WALL: usize = 3;

/// How the explorer got to a screen.
enum ArrivedBy<'a> {
    /// By opening this path or, if there is none, by launching the app. One step gets there again.
    Start(Option<String>),
    Move(&'a Move),
    /// By a step that is not a move, such as going back or answering a prompt.
    OtherStep,
}

pub(super) struct Explorer<'a> {
    runner: &'a mut Runner,
    settings: Exploring,
    credentials: Option<&'a Credentials>,
    goal: Option<&'a GoalQuery>,
    deadline: Instant,
    state_index: StateIndex,
    frontier: Frontier,
    examiner: Examiner,
    actions_performed: usize,
    stop_reason: Option<StopReason>,
    /// The origin or the package of the app.
    app: String,
    /// The current screen. It is empty while the explorer is outside the app.
    tree: Arc<Tree>,
    state: StateId,
    page: String,
    /// Whether a dialog or a popover blocks taps on the rest of the screen.
    is_covered: bool,
    /// Whether the latest step found something in the way of its target.
    was_blocked: bool,
    /// For each page, how often in a row the explorer has failed to close a cover.
    failed_dismissals: HashMap<String, usize>,
    /// The moves that are on screen, by key.
    available: HashMap<String, Move>,
    /// The keys of the moves that the latest move brought on screen.
    revealed: HashSet<String>,
    /// The key of the latest move, if it seems meant to be repeated.
    repeatable: Option<String>,
    /// Everything that was done since the latest start.
    route_taken: Route,
    /// The keys of the moves on each screen that Back would return to, nearest last.
    back_stack: Vec<HashSet<String>>,
    has_crashed: bool,
    /// How many tabs the app has opened above the first.
    extra_tabs: usize,
    /// The lowest of those tabs that a script opened.
    popup_tab: Option<usize>,
    /// What has been discovered since the current move began.
    discovery: Discovery,
    sign_ins: usize,
    sign_in_page: Option<String>,
    /// The names of the screens that have no password field.
    screens_without_password: HashSet<String>,
}

/// Returns the origin of a web location, or the package of a native one.
fn app_of(location: &str) -> String {
    match address(location) {
        Some(url) => url.origin().ascii_serialization(),
        None => location.split('/').next().unwrap_or("").to_owned(),
    }
}

impl<'a> Explorer<'a> {
    pub fn new(
        runner: &'a mut Runner,
        settings: Exploring,
        timeout: Duration,
        credentials: Option<&'a Credentials>,
        goal: Option<&'a GoalQuery>,
    ) -> Self {
        let deadline = deadline_after(timeout);
        Self {
            runner,
            frontier: Frontier::new(settings.seed),
            settings,
            credentials,
            goal,
            deadline,
            state_index: StateIndex::default(),
            examiner: Examiner::new(LINK_LIMITS, deadline),
            actions_performed: 0,
            stop_reason: None,
            app: String::new(),
            tree: Arc::default(),
            state: 0,
            page: String::new(),
            is_covered: false,
            was_blocked: false,
            failed_dismissals: HashMap::new(),
            available: HashMap::new(),
            revealed: HashSet::new(),
            repeatable: None,
            route_taken: Route::default(),
            back_stack: Vec::new(),
            has_crashed: false,
            extra_tabs: 0,
            popup_tab: None,
            discovery: Discovery::default(),
            sign_ins: 0,
            sign_in_page: None,
            screens_without_password: HashSet::new(),
        }
    }

    /// Explores from the screen that the runner shows, launching the app if it shows none.
    pub async fn run(mut self) -> Result<StopReason> {
        self.runner
            .note(EventKind::Exploring(self.settings.clone()))?;
        debug!(
            budget = self.settings.budget,
            seed = self.settings.seed,
            has_goal = self.goal.is_some(),
            "the exploration starts"
        );
        self.start().await?;
        let started_at_login_wall =
            self.credentials.is_none() && login_form::is_login_wall(&self.tree);
        while self.may_continue() {
            match self.choose_move() {
                Some(key) => self.try_move(&key).await?,
                None => self.stop_reason = Some(StopReason::NoUnexploredInScopeControls),
            }
        }
        let reason = self.final_stop_reason(started_at_login_wall);
        let untried = self.frontier.untried();
        debug!(
            ?reason,
            actions = self.actions_performed,
            states = self.state_index.states.len(),
            untried,
            "the exploration stopped"
        );
        self.runner
            .note(EventKind::Explored(Explored { reason, untried }))?;
        Ok(reason)
    }

    /// Gets to the first screen and examines it, or sets the stop reason if the app does not start.
    async fn start(&mut self) -> Result<()> {
        let was_running = self.runner.observation().is_some();
        watch_markup(self.runner);
        let result = self
            .runner
            .perform(&first_action(was_running).into())
            .await?;
        let code = result.failure.as_ref().map(|failure| failure.code.clone());
        if code == Some(FailureCode::OutOfTime) {
            self.stop_reason = Some(StopReason::TimeBudgetExhausted);
            return Ok(());
        }
        let location = match self.runner.observation() {
            Some(observation) if code != Some(FailureCode::Crashed) => {
                observation.tree.location.clone()
            }
            _ => {
                self.stop_reason = Some(StopReason::AppCrashed);
                return Ok(());
            }
        };
        self.app = app_of(&location);
        let start = match address(&location) {
            Some(url) if was_running => Some(local_part(&url).to_owned()),
            _ => None,
        };
        self.handle_new_screen(ArrivedBy::Start(start)).await
    }

    /// Returns whether the exploration goes on. It sets the stop reason when the actions or the time have run out.
    fn may_continue(&mut self) -> bool {
        if self.stop_reason.is_some() {
            return false;
        }
        if self.actions_performed >= self.settings.budget {
            self.stop_reason = Some(StopReason::Completed);
        } else if Instant::now() >= self.deadline {
            self.stop_reason = Some(StopReason::TimeBudgetExhausted);
        }
        self.stop_reason.is_none()
    }

    fn final_stop_reason(&self, started_at_login_wall: bool) -> StopReason {
        let reason = self.stop_reason.unwrap_or(StopReason::Completed);
        if matches!(reason, StopReason::AppCrashed | StopReason::GoalReached) {
            return reason;
        }
        if started_at_login_wall
            && self.screens_without_password.len() <= MAX_PUBLIC_PAGES_WITH_LOGIN_WALL
        {
            return StopReason::LoginWallNoCredentials;
        }
        reason
    }

    fn choose_move(&self) -> Option<String> {
        let position = Position {
            state: self.state,
            page: &self.page,
            is_covered: self.is_covered,
            available: &self.available,
            revealed: &self.revealed,
            repeatable: self.repeatable.as_deref(),
        };
        self.frontier.best(&position, self.goal)
    }

    /// Gets to a move, makes it, and records the outcome in the frontier.
    async fn try_move(&mut self, key: &str) -> Result<()> {
        let Some(entry) = self.frontier.get(key) else {
            return Ok(());
        };
        // The key holds a URL or text from the app, so only the kind is logged.
        let kind = entry.first_seen.kind.name();
        let is_retry = entry.failures > 0;
        let is_on_screen = self.available.contains_key(key);
        let route = if is_retry {
            entry.complete.clone()
        } else {
            entry.shortest.clone()
        };
        debug!(
            kind,
            is_on_screen,
            is_retry,
            route_length = route.moves.len(),
            state = self.state,
            "chose a move"
        );

        let tried_in = match self.frontier.direct_url(&entry.first_seen) {
            Some(url) if is_retry || !is_on_screen => {
                let path = local_part(url).to_owned();
                self.open_link(path).await?
            }
            _ => self.travel_and_make(key, &route, is_retry).await?,
        };
        if let Some(state) = tried_in {
            debug!(
                kind,
                new_state = self.discovery.new_state,
                new_content = self.discovery.new_content,
                "made the move"
            );
            self.frontier.record_try(key, state, self.discovery);
        } else if self.stop_reason.is_none() {
            debug!(kind, "could not reach or make the move");
            self.frontier.record_failure(key);
        }
        Ok(())
    }

    /// Follows a link by opening its path. Returns the state that it led to, or `None` if it failed.
    async fn open_link(&mut self, path: String) -> Result<Option<StateId>> {
        self.discovery = Discovery::default();
        let is_opened = self
            .restart(Some(path), "a link that has not been followed")
            .await?;
        Ok(if is_opened { Some(self.state) } else { None })
    }

    /// Brings a move on screen and makes it. Returns the state in which it was made, or `None` if it failed.
    async fn travel_and_make(
        &mut self,
        key: &str,
        route: &Route,
        is_retry: bool,
    ) -> Result<Option<StateId>> {
        if !self.travel(key, route, is_retry).await? {
            return Ok(None);
        }
        let state = self.state;
        self.discovery = Discovery::default();
        let mut is_made = self.make_move(key, "not tried yet").await?;
        if !is_made && self.is_behind_cover(key) && self.dismiss_cover(key).await? {
            is_made = self.make_move(key, "no longer covered").await?;
        }
        Ok(if is_made { Some(state) } else { None })
    }
}

/// Returns the action that gets the first screen.
pub(super) fn first_action(is_running: bool) -> Action {
    if is_running {
        Action::Settle
    } else {
        Action::Launch { reset: false }
    }
}

/// Makes later observations mark the controls whose markup says that they destroy something, or that a script
/// opens them.
pub(super) fn watch_markup(runner: &mut Runner) {
    for selector in [hazards::DESTRUCTIVE_MARKUP, moves::SCRIPTED_LINKS] {
        let target = Locator::from(Query {
            css: Some(selector.into()),
            ..Query::default()
        });
        runner.watch_selectors_of([&Action::AssertExists { target }.into()]);
    }
}
