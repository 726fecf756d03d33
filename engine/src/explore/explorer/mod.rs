//! The explorer's loop: choose the best move, get to it, make it, and examine the result.
//!
//! This file holds the explorer's state and the loop. `travel` gets to a move, `perform` makes it step by step, and
//! `arrival` examines the screen that it led to. `submit` deals with forms, `record` with what they create, and
//! `replay` with the steps of recorded runs.

mod arrival;
mod perform;
mod record;
mod replay;
mod submit;
mod travel;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::pin::pin;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use retap_store::{
    Action, EventKind, Explored, Exploring, FailureCode, IoContext, Locator, Query, Result,
    Scratch, StopReason, Tree,
};
use tokio::time::{Duration, Instant, timeout_at};
use tracing::debug;

use self::perform::Traffic;
use self::record::OwnRecord;
use self::replay::LegMove;
use super::examiner::{Examiner, LinkLimits};
use super::frontier::{Discovery, Position, Route};
use super::goal::GoalQuery;
use super::shared::Shared;
use super::{deadline_after, login_form};
use crate::runner::Runner;
use crate::screen::forms::SAMPLES;
use crate::screen::hazards;
use crate::screen::moves::{self, Intent, Move, MoveKind};
use crate::screen::page::{address, local_part};
use crate::screen::sign_in::Credentials;
use crate::screen::state::{StateId, lasting_size};

const LINK_LIMITS: LinkLimits = LinkLimits {
    per_page: 40,
    per_route: 12,
    concurrent: 4,
};
/// An app with a login wall has at most a few public pages, such as its terms of use.
const MAX_PUBLIC_PAGES_WITH_LOGIN_WALL: usize = 3;
/// Repeating recorded runs may take one in this many actions.
const REPLAY_SHARE: usize = 3;
/// The time of the sample files, since the epoch.
const SAMPLE_AGE: Duration = Duration::from_secs(1_700_000_000);

/// How the explorer got to a screen.
enum ArrivedBy<'a> {
    /// By opening this path or, if there is none, by launching the app. One step gets there again.
    Start(Option<String>),
    Move(&'a Move),
    /// By a step that is not a move, such as going back or answering a prompt.
    OtherStep,
}

/// How to get to a move.
struct MovePlan {
    route: Route,
    /// The path to open, for a link that is followed that way.
    direct_path: Option<String>,
    is_retry: bool,
    depth: usize,
}

pub(super) struct Explorer<'a> {
    runner: &'a mut Runner,
    settings: Exploring,
    credentials: Option<&'a Credentials>,
    goal: Option<&'a GoalQuery>,
    deadline: Instant,
    shared: &'a Shared,
    examiner: Examiner,
    /// How many steps this job has performed, waits included.
    steps_performed: usize,
    stop_reason: Option<StopReason>,
    /// The origin or the package of the app.
    app: String,
    /// The current screen. It is empty while the explorer is outside the app.
    tree: Arc<Tree>,
    state: StateId,
    page: String,
    /// Whether a dialog or a popover blocks taps on the rest of the screen.
    is_covered: bool,
    /// How many moves lie between the first screen and this one.
    depth: usize,
    /// Whether the latest step found something over its target.
    was_covered: bool,
    /// What the app has sent since the latest move, or its submit, began.
    traffic: Traffic,
    /// The kinds of write that the app has sent by itself, as an autosave does.
    unprompted_writes: HashSet<String>,
    own_record: Option<OwnRecord>,
    /// For each page, how many of its submits wrote something without being called a save.
    doubtful_reloads: HashMap<String, usize>,
    legs: Vec<LegMove>,
    has_leg_failed: bool,
    /// The path of the screen that the first sign-in led to.
    home: Option<String>,
    /// For each page, how often in a row the explorer has failed to close a cover.
    failed_dismissals: HashMap<String, usize>,
    /// The moves that are on screen, by key.
    available: HashMap<String, Move>,
    /// The keys of the moves that the latest move brought on screen without leaving the page.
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
    /// Whether the latest move began in a popup.
    was_in_popup: bool,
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
        shared: &'a Shared,
        settings: Exploring,
        timeout: Duration,
        credentials: Option<&'a Credentials>,
        goal: Option<&'a GoalQuery>,
    ) -> Self {
        let deadline = deadline_after(timeout);
        Self {
            runner,
            shared,
            settings,
            credentials,
            goal,
            deadline,
            examiner: Examiner::new(LINK_LIMITS, deadline),
            steps_performed: 0,
            stop_reason: None,
            app: String::new(),
            tree: Arc::default(),
            state: 0,
            page: String::new(),
            is_covered: false,
            depth: 0,
            was_covered: false,
            traffic: Traffic::default(),
            unprompted_writes: HashSet::new(),
            own_record: None,
            doubtful_reloads: HashMap::new(),
            legs: Vec::new(),
            has_leg_failed: false,
            home: None,
            failed_dismissals: HashMap::new(),
            available: HashMap::new(),
            revealed: HashSet::new(),
            repeatable: None,
            route_taken: Route::default(),
            back_stack: Vec::new(),
            has_crashed: false,
            extra_tabs: 0,
            popup_tab: None,
            was_in_popup: false,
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
        let _samples = self.write_samples()?;
        self.start().await?;
        let started_at_login_wall =
            self.credentials.is_none() && login_form::is_login_wall(&self.tree);
        while self.may_continue() {
            // This is made before choosing, so that a move which ends in between is not missed.
            let move_ended = pin!(self.shared.move_ended.notified());
            if let Some(key) = self.choose_move() {
                let outcome = self.try_move(&key).await;
                self.shared.lock().frontier.set_claimed(&key, false);
                self.shared.move_ended.notify_waiters();
                outcome?;
            } else if self.shared.lock().frontier.has_claims() {
                // The move that another job is making may bring up more.
                timeout_at(self.deadline, move_ended).await.ok();
            } else if !self.shared.lock().frontier.become_thorough() {
                self.stop_reason = Some(StopReason::NoUnexploredInScopeControls);
            }
        }
        let reason = self.final_stop_reason(started_at_login_wall);
        let known = self.shared.lock();
        let explored = Explored {
            reason,
            untried: known.frontier.untried(),
            coverage: known.frontier.coverage().clone(),
        };
        debug!(
            ?reason,
            actions = known.actions_performed,
            states = known.state_index.states.len(),
            untried = explored.untried,
            "the exploration stopped"
        );
        self.runner.note(EventKind::Explored(explored))?;
        Ok(reason)
    }

    /// Writes the files for uploads into a folder, which lasts as long as the value that is returned.
    fn write_samples(&mut self) -> Result<Scratch> {
        let folder = self.runner.context().catalogue.scratch()?;
        for sample in &SAMPLES {
            let path = folder.path().join(sample.name);
            File::create(&path)
                .and_then(|mut file| {
                    file.write_all(sample.content)?;
                    // A page can read this time, which must be the same in every run.
                    file.set_modified(UNIX_EPOCH + SAMPLE_AGE)
                })
                .while_trying("write", &path)?;
        }
        self.runner.upload_from(folder.path().to_owned());
        Ok(folder)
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
        let first_screen = match self.runner.observation() {
            Some(observation) if code != Some(FailureCode::Crashed) => {
                Arc::clone(&observation.tree)
            }
            _ => {
                self.stop_reason = Some(StopReason::AppCrashed);
                return Ok(());
            }
        };
        let location = &first_screen.location;
        let target = self.runner.recorder().provenance()?.target;
        // A device may show another app in front. A web app may redirect to the origin that it really has.
        self.app = if address(&target).is_some() {
            app_of(location)
        } else {
            app_of(&target)
        };
        self.learn_recordings(&first_screen, &target);
        let start = match address(location) {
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
        if self.shared.lock().actions_performed >= self.settings.budget {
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

    /// Chooses the next move, and keeps other jobs from choosing it too.
    fn choose_move(&mut self) -> Option<String> {
        let on_own_record = self.move_on_own_record();
        let mut known = self.shared.lock();
        let position = Position {
            state: self.state,
            page: &self.page,
            is_covered: self.is_covered,
            available: &self.available,
            revealed: &self.revealed,
            repeatable: self.repeatable.as_deref(),
            may_replay: known.actions_replayed * REPLAY_SHARE < self.settings.budget,
        };
        let mut key = on_own_record.or_else(|| known.frontier.best(&position, self.goal))?;
        // The first time, a list is left by choosing from it and a dialog by its own control, to see that they work.
        if self.goal.is_none() {
            if let Some(option) = known.frontier.first_choice(&position) {
                key = option;
            } else if !self.available.contains_key(&key)
                && let Some(closer) = known.frontier.untried_closer(&position)
            {
                key = closer;
            }
        }
        known.frontier.set_claimed(&key, true);
        Some(key)
    }

    /// Gets to a move, makes it, and records the outcome in the frontier.
    async fn try_move(&mut self, key: &str) -> Result<()> {
        let Some(plan) = self.plan_move(key) else {
            return Ok(());
        };
        let was_closed = self.is_closed_panel(key);
        let elements_before = lasting_size(&self.tree);
        let tried_in = match plan.direct_path {
            Some(path) => {
                self.depth = plan.depth + 1;
                self.open_link(path).await?
            }
            None => {
                self.travel_and_make(key, &plan.route, plan.is_retry)
                    .await?
            }
        };
        // While one menu is open, a tap on another may only close the first.
        let has_only_closed_another =
            was_closed && self.is_closed_panel(key) && lasting_size(&self.tree) < elements_before;
        let frontier = &mut self.shared.lock().frontier;
        if has_only_closed_another && frontier.give_second_chance(key) {
            return Ok(());
        }
        if let Some(state) = tried_in {
            debug!(
                new_state = self.discovery.new_state,
                new_content = self.discovery.new_content,
                new_request = self.discovery.new_request,
                new_code = self.discovery.new_code,
                "made the move"
            );
            frontier.record_try(key, state, self.discovery);
        } else if self.stop_reason.is_none() {
            debug!("could not reach or make the move");
            // A control that is still covered has been given every chance.
            frontier.record_failure(key, self.was_covered);
        }
        Ok(())
    }

    fn is_closed_panel(&self, key: &str) -> bool {
        let Some(opener) = self.available.get(key) else {
            return false;
        };
        if opener.kind != MoveKind::Tap {
            return false;
        }
        match self.tree.elements[opener.element].expanded {
            Some(is_expanded) => !is_expanded,
            None => opener.intent == Intent::Navigate,
        }
    }

    fn plan_move(&self, key: &str) -> Option<MovePlan> {
        let frontier = &self.shared.lock().frontier;
        let entry = frontier.get(key)?;
        let is_retry = entry.failures > 0;
        let is_on_screen = self.available.contains_key(key);
        let origin = &entry.origin;
        let route = if is_retry {
            &origin.complete
        } else {
            &origin.shortest
        };
        let direct_path = match frontier.direct_url(entry) {
            Some(url) if is_retry || !is_on_screen => Some(local_part(url).to_owned()),
            _ => None,
        };
        // The key holds a URL or text from the app, so only the kind is logged.
        debug!(
            kind = entry.seen.kind.name(),
            is_on_screen,
            is_retry,
            route_length = route.moves.len(),
            state = self.state,
            "chose a move"
        );
        Some(MovePlan {
            route: route.clone(),
            direct_path,
            is_retry,
            depth: origin.depth,
        })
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
        self.was_covered = false;
        if !self.travel(key, route, is_retry).await? {
            return Ok(None);
        }
        let state = self.state;
        self.discovery = Discovery::default();
        let mut is_made = self.try_once(key, "not tried yet").await?;
        if !is_made && self.is_behind_cover(key) && self.uncover(key).await? {
            is_made = self.try_once(key, "no longer covered").await?;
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
