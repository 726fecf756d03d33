//! The loop: choose the move that promises most, get to it, make it, and look at what came of it.

mod arrival;
mod travel;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use retap_store::{
    Action, DialogAnswer, EventKind, Explored, Exploring, FailureCode, Locator, Query, Result,
    Signal, Step,
};
use retap_store::{Hazard, StepStatus, StopReason, Tree};
use tokio::time::{Duration, Instant};

use super::examiner::{Examiner, LinkLimits, explained};
use super::frontier::{Frontier, News, Position, Route};
use super::goal::GoalQuery;
use super::result::is_action;
use super::{entrance, progress};
use crate::runner::Runner;
use crate::screen::hazards;
use crate::screen::moves::{self, Kind, Move};
use crate::screen::page::{Page, address, local_part};
use crate::screen::sign_in::Credentials;
use crate::screen::state::{Atlas, StateId};

/// The screen is at rest when a move is chosen, so its target is either there at once or not at all.
const STEP_PATIENCE_MS: u64 = 600;
const LINKS: LinkLimits = LinkLimits {
    on_a_page: 40,
    of_a_kind: 12,
    at_once: 4,
};
/// Behind a login wall lie at most a few public pages, such as the terms of use.
const MAX_PAGES_BESIDE_A_WALL: usize = 3;

/// How the screen was arrived at.
enum Via<'a> {
    /// By a launch or an address, so it can be had again at once.
    Start(Option<String>),
    Move(&'a Move),
    /// By something that is no move, such as signing in.
    Aside,
}

pub(super) struct Explorer<'a> {
    runner: &'a mut Runner,
    terms: Exploring,
    credentials: Option<&'a Credentials>,
    wish: Option<&'a GoalQuery>,
    deadline: Instant,
    atlas: Atlas,
    frontier: Frontier,
    examiner: Examiner,
    actions: usize,
    stop: Option<StopReason>,
    /// The origin or the package of the app.
    app: String,
    tree: Arc<Tree>,
    state: StateId,
    page: String,
    is_covered: bool,
    /// The latest step found something in the way of its target.
    was_blocked: bool,
    vain_dismissals: HashMap<String, usize>,
    available: HashMap<String, Move>,
    revealed: HashSet<String>,
    unfinished: Option<String>,
    /// All that was done since the latest start.
    trail: Route,
    /// What each screen that Back would return to offered, nearest last.
    history: Vec<HashSet<String>>,
    has_crashed: bool,
    /// How many tabs the app has opened above the first.
    tabs: usize,
    /// The lowest of them that a script opened.
    popup: Option<usize>,
    /// Since the current move began.
    news: News,
    sign_ins: usize,
    sign_in_page: Option<String>,
    open_pages: HashSet<String>,
}

fn app_of(location: &str) -> String {
    address(location).map_or(location.split('/').next().unwrap_or("").to_owned(), |url| {
        url.origin().ascii_serialization()
    })
}

impl<'a> Explorer<'a> {
    pub fn new(
        runner: &'a mut Runner,
        terms: Exploring,
        timeout: Duration,
        credentials: Option<&'a Credentials>,
        wish: Option<&'a GoalQuery>,
    ) -> Self {
        let deadline = super::deadline_after(timeout);
        let mut frontier = Frontier::default();
        frontier.seed = terms.seed;
        Self {
            runner,
            terms,
            credentials,
            wish,
            deadline,
            atlas: Atlas::default(),
            frontier,
            examiner: Examiner::new(LINKS, deadline),
            actions: 0,
            stop: None,
            app: String::new(),
            tree: Arc::default(),
            state: 0,
            page: String::new(),
            is_covered: false,
            was_blocked: false,
            vain_dismissals: HashMap::new(),
            available: HashMap::new(),
            revealed: HashSet::new(),
            unfinished: None,
            trail: Route::default(),
            history: Vec::new(),
            has_crashed: false,
            tabs: 0,
            popup: None,
            news: News::default(),
            sign_ins: 0,
            sign_in_page: None,
            open_pages: HashSet::new(),
        }
    }

    /// Explores from the screen that the runner shows, launching the app if it shows none.
    pub async fn run(mut self) -> Result<StopReason> {
        self.runner.note(EventKind::Exploring(self.terms.clone()))?;
        let is_launched = self.runner.observation().is_some();
        watch_markup(self.runner);
        let first = if is_launched {
            Action::Settle
        } else {
            Action::Launch { reset: false }
        };
        let first = self.runner.perform(&first.into()).await?;
        let code = first.failure.as_ref().map(|failure| failure.code.clone());
        if code == Some(FailureCode::OutOfTime) {
            self.stop = Some(StopReason::TimeBudgetExhausted);
        } else if code == Some(FailureCode::Crashed) || self.runner.observation().is_none() {
            self.stop = Some(StopReason::AppCrashed);
        } else {
            let location = self
                .runner
                .observation()
                .map(|seen| seen.tree.location.clone())
                .unwrap_or_default();
            self.app = app_of(&location);
            let start = address(&location)
                .filter(|_| is_launched)
                .map(|url| local_part(&url).to_owned());
            self.arrive(Via::Start(start)).await?;
        }
        let is_walled = self.credentials.is_none() && entrance::is_wall(&self.tree);
        while self.may_go_on() {
            let position = Position {
                state: self.state,
                page: &self.page,
                is_covered: self.is_covered,
                available: &self.available,
                revealed: &self.revealed,
                unfinished: self.unfinished.as_deref(),
            };
            match self.frontier.best(&position, self.wish) {
                Some(key) => self.pursue(&key).await?,
                None => self.stop = Some(StopReason::NoUnexploredInScopeControls),
            }
        }
        let reason = match self.stop.unwrap_or(StopReason::Completed) {
            reason @ (StopReason::AppCrashed | StopReason::GoalReached) => reason,
            _ if is_walled && self.open_pages.len() <= MAX_PAGES_BESIDE_A_WALL => {
                StopReason::LoginWallNoCredentials
            }
            reason => reason,
        };
        self.runner.note(EventKind::Explored(Explored {
            reason,
            untried: self.frontier.untried(),
        }))?;
        Ok(reason)
    }

    fn may_go_on(&mut self) -> bool {
        if self.stop.is_none() && self.actions >= self.terms.budget {
            self.stop = Some(StopReason::Completed);
        } else if self.stop.is_none() && Instant::now() >= self.deadline {
            self.stop = Some(StopReason::TimeBudgetExhausted);
        }
        self.stop.is_none()
    }

    /// Gets to a move and makes it.
    async fn pursue(&mut self, key: &str) -> Result<()> {
        let Some(known) = self.frontier.get(key) else {
            return Ok(());
        };
        let (offered, is_retry) = (known.offered.clone(), known.failures > 0);
        let route = if is_retry {
            known.complete.clone()
        } else {
            known.shortest.clone()
        };
        let direct = self
            .frontier
            .direct(&offered)
            .map(|url| local_part(url).to_owned());
        let is_made = match direct.filter(|_| is_retry || !self.available.contains_key(key)) {
            Some(path) => {
                self.news = News::default();
                let is_opened = self
                    .restart(Some(path), "a link that has not been followed")
                    .await?;
                is_opened.then_some(self.state)
            }
            None => match self.travel(key, &route, is_retry).await? {
                true => {
                    let state = self.state;
                    self.news = News::default();
                    let mut is_made = self.make(key, "not tried yet").await?;
                    if !is_made && self.is_behind_something(key) && self.dismiss(key).await? {
                        is_made = self.make(key, "no longer covered").await?;
                    }
                    is_made.then_some(state)
                }
                false => None,
            },
        };
        match is_made {
            Some(state) => self.frontier.tried(key, state, self.news),
            None if self.stop.is_none() => self.frontier.failed(key),
            None => {}
        }
        Ok(())
    }

    /// Makes a move that is on screen. `false` if its last step failed.
    async fn make(&mut self, key: &str, why: &str) -> Result<bool> {
        let Some(offered) = self.available.get(key).cloned() else {
            return Ok(false);
        };
        let (before, state, tabs) = (Arc::clone(&self.tree), self.state, self.tabs);
        let mut is_made = false;
        for mut action in offered.actions(&before, self.credentials.map(|it| it.password.as_str()))
        {
            // A field may send the app elsewhere, where the same name could belong to another button.
            let page = Page::of(&before.location);
            let Some(seen) = self
                .runner
                .observation()
                .filter(|seen| Page::of(&seen.tree.location).has_path_of(&page))
            else {
                break;
            };
            if !Arc::ptr_eq(&seen.tree, &before) {
                moves::keep_aim(&mut action, &before, &seen.tree);
            }
            is_made = self.act(action, why).await?;
        }
        if self.tabs > tabs && !matches!(offered.kind, Kind::Follow(_)) {
            self.popup.get_or_insert(self.tabs);
        }
        let known_moves = self.frontier.untried();
        self.arrive(Via::Move(&offered)).await?;
        let is_renamed = |it: &&Move| {
            progress::is_renamed(&offered, &before, it, &self.tree, self.state == state)
        };
        self.available
            .values()
            .filter(is_renamed)
            .for_each(|it| self.frontier.visited(&it.key));
        let goes_on = match offered.kind {
            Kind::Scroll => self.frontier.untried() > known_moves,
            Kind::Follow(_) | Kind::Choose(_) => false,
            Kind::Tap | Kind::Submit(_) => {
                progress::is_one_of_a_series(&offered, &before, &self.tree)
            }
        };
        self.unfinished = (is_made && goes_on).then(|| key.to_owned());
        Ok(is_made || self.has_crashed)
    }

    async fn act(&mut self, action: Action, why: &str) -> Result<bool> {
        let is_navigation = matches!(
            action,
            Action::Launch { .. } | Action::Open { .. } | Action::Reload | Action::Back
        );
        let mut step = explained(action, STEP_PATIENCE_MS, why);
        // Leaving a page may ask whether to lose its changes; any other question may be about harm.
        if !is_navigation && !self.terms.allow_destructive {
            step.dialog = DialogAnswer::Dismiss;
        }
        Ok(self
            .perform(&step)
            .await?
            .is_some_and(|status| status == StepStatus::Passed))
    }

    async fn perform(&mut self, step: &Step) -> Result<Option<StepStatus>> {
        if !self.may_go_on() {
            return Ok(None);
        }
        self.actions += usize::from(is_action(&step.action));
        let shown = self.runner.recorder().redact(step.action.clone())?;
        let message = format!("{} states · {shown}", self.atlas.states.len());
        self.runner
            .context()
            .progress_at(self.actions, self.terms.budget, message);
        let since = self.runner.recorder().length();
        let result = self.runner.perform(step).await?;
        let code = result.failure.as_ref().map(|failure| failure.code.clone());
        self.has_crashed = code == Some(FailureCode::Crashed);
        self.was_blocked = code == Some(FailureCode::NotHittable);
        if code == Some(FailureCode::AuthFailed) {
            self.stop = Some(StopReason::AuthFailed);
        }
        for event in self.runner.recorder().events_since(since)? {
            let avoided = match &event.kind {
                EventKind::Signal(Signal::Dialog {
                    message,
                    dialog: DialogAnswer::Dismiss,
                }) => {
                    hazards::of_text(message).map(|hazard| (format!("dialog {message:?}"), hazard))
                }
                EventKind::Signal(Signal::Request(request)) if request.top_level => {
                    let is_refused = address(&request.url)
                        .is_some_and(|url| self.frontier.refused.contains(&url));
                    self.frontier.is_refusal_final |= is_refused;
                    None
                }
                EventKind::Signal(Signal::Exception { .. }) => {
                    self.news.content = true;
                    None
                }
                EventKind::Signal(Signal::TabOpened { .. }) => {
                    self.tabs += 1;
                    None
                }
                EventKind::Signal(Signal::TabClosed) => {
                    self.tabs = self.tabs.saturating_sub(1);
                    self.popup = self.popup.filter(|&popup| popup <= self.tabs);
                    None
                }
                EventKind::Signal(Signal::NavigationBlocked { url }) => {
                    Some((url.clone(), Hazard::LeavesApp))
                }
                _ => None,
            };
            avoided.map_or(Ok(()), |(control, hazard)| {
                self.examiner.avoid(self.runner, control, hazard)
            })?;
        }
        Ok(Some(result.status))
    }
}

/// Has observations mark the controls whose markup says that they destroy something, or that a script opens them.
pub(super) fn watch_markup(runner: &mut Runner) {
    for selector in [hazards::DESTRUCTIVE_MARKUP, moves::SCRIPTED_LINKS] {
        let target: Locator = Query {
            css: Some(selector.into()),
            ..Query::default()
        }
        .into();
        runner.anticipate([&Action::AssertExists { target }.into()]);
    }
}
