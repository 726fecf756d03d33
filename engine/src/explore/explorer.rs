//! The loop: choose the move that promises most, get to it, make it, and look at what came of it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use retap_store::{Action, Body, DialogAnswer, Explored, Exploring, Failure, Locator, Query, Result, Signal, Step};
use retap_store::{Hazard, StepStatus, StopReason, Tree};
use tokio::time::{Duration, Instant};

use super::examiner::{Examiner, LinkLimits, explained};
use super::frontier::{Frontier, News, Position, Route};
use super::goal::Wish;
use super::moves::{self, Kind, Move};
use super::result::is_action;
use super::{cover, entrance, progress, safety};
use crate::locate::describe;
use crate::state::{self, Atlas, StateId, address, local_part};
use crate::{Credentials, Runner};

/// The screen is at rest when a move is chosen, so its target is either there at once or not at all.
const STEP_PATIENCE_MS: u64 = 600;
const LINKS: LinkLimits = LinkLimits { on_a_page: 40, of_a_kind: 12, at_once: 4 };
const MAX_SIGN_INS: usize = 12;
/// A prompt may take a second answer after `Manage preferences`.
const MAX_REFUSALS: usize = 2;
/// After a page's covers have stayed this often, they are taken to be no popovers.
const MAX_VAIN_DISMISSALS: usize = 2;
const MAX_COMPLETE_ROUTE: usize = 12;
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
    wish: Option<&'a Wish>,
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
    address(location)
        .map_or(location.split('/').next().unwrap_or("").to_owned(), |url| url.origin().ascii_serialization())
}

impl<'a> Explorer<'a> {
    pub fn new(
        runner: &'a mut Runner,
        terms: Exploring,
        timeout: Duration,
        credentials: Option<&'a Credentials>,
        wish: Option<&'a Wish>,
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
        self.runner.note(Body::Exploring(self.terms.clone()))?;
        let is_launched = self.runner.observation().is_some();
        watch_markup(self.runner);
        let first = if is_launched { Action::Settle } else { Action::Launch { reset: false } };
        let first = self.runner.perform(&first.into()).await?;
        let code = first.failure.as_ref().map(|failure| failure.code.as_str());
        if code == Some(crate::OUT_OF_TIME) {
            self.stop = Some(StopReason::TimeBudgetExhausted);
        } else if code == Some(Failure::CRASHED) || self.runner.observation().is_none() {
            self.stop = Some(StopReason::AppCrashed);
        } else {
            let location = self.runner.observation().map(|seen| seen.tree.location.clone()).unwrap_or_default();
            self.app = app_of(&location);
            let start = address(&location).filter(|_| is_launched).map(|url| local_part(&url).to_owned());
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
            _ if is_walled && self.open_pages.len() <= MAX_PAGES_BESIDE_A_WALL => StopReason::LoginWallNoCredentials,
            reason => reason,
        };
        self.runner.note(Body::Explored(Explored { reason, untried: self.frontier.untried() }))?;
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
        let Some(known) = self.frontier.get(key) else { return Ok(()) };
        let (offered, is_retry) = (known.offered.clone(), known.failures > 0);
        let route = if is_retry { known.complete.clone() } else { known.shortest.clone() };
        let direct = self.frontier.direct(&offered).map(|url| local_part(url).to_owned());
        let is_made = match direct.filter(|_| is_retry || !self.available.contains_key(key)) {
            Some(path) => {
                self.news = News::default();
                let is_opened = self.restart(Some(path), "a link that has not been followed").await?;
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

    /// Brings a move on screen, joining its route as late as possible unless every step of it is to be made.
    async fn travel(&mut self, key: &str, route: &Route, is_strict: bool) -> Result<bool> {
        const WHY: &str = "on the way to something untried";
        let (mut made, mut has_restarted) = (0, false);
        let is_of_this_page = self.frontier.get(key).is_some_and(|known| known.offered.page == self.page);
        let is_at_hand = route.moves.iter().map(String::as_str).chain([key]).any(|it| self.available.contains_key(it));
        if self.is_covered && is_of_this_page && !is_at_hand && !is_strict {
            self.dismiss(key).await?;
        }
        while !self.available.contains_key(key) && self.may_go_on() {
            let mut ahead = (made..route.moves.len()).filter(|&index| self.available.contains_key(&route.moves[index]));
            let next = if is_strict { ahead.next().filter(|_| has_restarted) } else { ahead.next_back() };
            let leads_there =
                |offered: &HashSet<String>| offered.contains(key) || route.moves.iter().any(|it| offered.contains(it));
            match next {
                Some(index) => {
                    made = index + 1;
                    self.make(&route.moves[index], WHY).await?;
                }
                None if has_restarted => return Ok(false),
                None if !is_strict && self.history.iter().rev().take(2).any(leads_there) => {
                    self.history.pop();
                    self.act(Action::Back, WHY).await?;
                    self.arrive(Via::Aside).await?;
                }
                None => {
                    (made, has_restarted) = (0, true);
                    self.restart(route.start.clone(), WHY).await?;
                }
            }
        }
        Ok(self.available.contains_key(key))
    }

    fn is_behind_something(&self, key: &str) -> bool {
        self.was_blocked && self.available.get(key).is_some_and(|it| !cover::is_tucked_away(&self.tree, it.element))
    }

    /// Tries to close what covers a move on a page, and says whether anything closed. An app has Back for that.
    async fn dismiss(&mut self, key: &str) -> Result<bool> {
        let in_vain = self.vain_dismissals.get(&self.page).copied().unwrap_or(0);
        if address(&self.tree.location).is_none() || in_vain >= MAX_VAIN_DISMISSALS {
            return Ok(false);
        }
        let (page, before, was_covered) = (self.page.clone(), Arc::clone(&self.tree), self.is_covered);
        for way_out in cover::ways_out(&before) {
            self.act(way_out, "to close what covers the page").await?;
            self.arrive(Via::Aside).await?;
            let has_closed = (was_covered && !self.is_covered) || self.tree.elements.len() < before.elements.len();
            if has_closed || self.available.get(key).is_some_and(|it| self.tree.elements[it.element].hittable) {
                self.vain_dismissals.remove(&page);
                return Ok(true);
            }
        }
        self.vain_dismissals.insert(page, in_vain + 1);
        Ok(false)
    }

    async fn restart(&mut self, start: Option<String>, why: &str) -> Result<bool> {
        if self.has_crashed && start.is_some() {
            self.act(Action::Launch { reset: false }, "the app crashed").await?;
        } else if self.popup.is_some() && start.is_some() {
            // A popup's opener may count on what it shows.
            self.act(Action::Launch { reset: false }, "to close a popup").await?;
        }
        let here = address(&self.tree.location);
        let action = match start.clone() {
            // Opening an address that differs in no more than its fragment would leave the page as it is.
            Some(url) if url.contains('#') && here.is_some_and(|here| local_part(&here) == url) => Action::Reload,
            // A path that begins with two slashes would be read as another host.
            Some(url) if url.starts_with("//") => Action::Open { url: format!("/.{url}") },
            Some(url) => Action::Open { url },
            None => Action::Launch { reset: false },
        };
        let has_started = self.act(action, why).await?;
        self.history.clear();
        self.arrive(Via::Start(start)).await?;
        Ok(has_started)
    }

    /// Makes a move that is on screen. `false` if its last step failed.
    async fn make(&mut self, key: &str, why: &str) -> Result<bool> {
        let Some(offered) = self.available.get(key).cloned() else { return Ok(false) };
        let (before, state, tabs) = (Arc::clone(&self.tree), self.state, self.tabs);
        let mut is_made = false;
        for mut action in offered.actions(&before, self.credentials.map(|it| it.password.as_str())) {
            // A field may send the app elsewhere, where the same name could belong to another button.
            let page = |tree: &Tree| tree.location.split(['?', '#']).next().map(str::to_owned);
            let Some(seen) = self.runner.observation().filter(|seen| page(&seen.tree) == page(&before)) else { break };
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
        let is_renamed = |it: &&Move| progress::is_renamed(&offered, &before, it, &self.tree, self.state == state);
        self.available.values().filter(is_renamed).for_each(|it| self.frontier.visited(&it.key));
        let goes_on = match offered.kind {
            Kind::Scroll => self.frontier.untried() > known_moves,
            Kind::Follow(_) | Kind::Choose(_) => false,
            Kind::Tap | Kind::Submit(_) => progress::is_one_of_a_series(&offered, &before, &self.tree),
        };
        self.unfinished = (is_made && goes_on).then(|| key.to_owned());
        Ok(is_made || self.has_crashed)
    }

    async fn act(&mut self, action: Action, why: &str) -> Result<bool> {
        let is_navigation =
            matches!(action, Action::Launch { .. } | Action::Open { .. } | Action::Reload | Action::Back);
        let mut step = explained(action, STEP_PATIENCE_MS, why);
        // Leaving a page may ask whether to lose its changes; any other question may be about harm.
        if !is_navigation && !self.terms.allow_destructive {
            step.dialog = DialogAnswer::Dismiss;
        }
        Ok(self.perform(&step).await?.is_some_and(|status| status == StepStatus::Passed))
    }

    async fn perform(&mut self, step: &Step) -> Result<Option<StepStatus>> {
        if !self.may_go_on() {
            return Ok(None);
        }
        self.actions += usize::from(is_action(&step.action));
        let shown = self.runner.recorder().conceal(step.action.clone())?;
        let message = format!("{} states · {shown}", self.atlas.states.len());
        self.runner.context().progress_at(self.actions, self.terms.budget, message);
        let since = self.runner.recorder().length();
        let result = self.runner.perform(step).await?;
        let code = result.failure.as_ref().map(|failure| failure.code.as_str());
        self.has_crashed = code == Some(Failure::CRASHED);
        self.was_blocked = code == Some(Failure::NOT_HITTABLE);
        if code == Some(Failure::AUTH_FAILED) {
            self.stop = Some(StopReason::AuthFailed);
        }
        for event in self.runner.recorder().events_since(since)? {
            let avoided = match &event.body {
                Body::Signal(Signal::Dialog { message, dialog: DialogAnswer::Dismiss }) => {
                    safety::of_text(message).map(|hazard| (format!("dialog {message:?}"), hazard))
                }
                Body::Signal(Signal::Request(request)) if request.top_level => {
                    let is_refused = address(&request.url).is_some_and(|url| self.frontier.refused.contains(&url));
                    self.frontier.is_refusal_final |= is_refused;
                    None
                }
                Body::Signal(Signal::Exception { .. }) => {
                    self.news.content = true;
                    None
                }
                Body::Signal(Signal::TabOpened { .. }) => {
                    self.tabs += 1;
                    None
                }
                Body::Signal(Signal::TabClosed) => {
                    self.tabs = self.tabs.saturating_sub(1);
                    self.popup = self.popup.filter(|&popup| popup <= self.tabs);
                    None
                }
                Body::Signal(Signal::NavigationBlocked { url }) => Some((url.clone(), Hazard::LeavesApp)),
                _ => None,
            };
            avoided.map_or(Ok(()), |(control, hazard)| self.examiner.avoid(self.runner, control, hazard))?;
        }
        Ok(Some(result.status))
    }

    /// Takes in the screen, then clears away what stands between it and the app: a prompt, a sign-in form.
    async fn arrive(&mut self, via: Via<'_>) -> Result<()> {
        let is_sought = matches!(&via, Via::Move(offered) if safety::is_about_signing_in(&offered.name));
        let mut refusal = self.look(&via).await?;
        for _ in 0..MAX_REFUSALS {
            let Some(element) = refusal.take() else { break };
            let target = describe(&self.tree, element);
            self.act(Action::Tap { target }, "the choice that grants least").await?;
            refusal = self.look(&Via::Aside).await?;
        }
        let Some(credentials) = self.credentials.filter(|_| entrance::asks_to_sign_in(&self.tree)) else {
            return Ok(());
        };
        let page = self.atlas.routes.template(&self.tree.location).path;
        let is_signed_out = !is_sought && self.sign_in_page.as_ref() == Some(&page) && entrance::is_wall(&self.tree);
        if self.sign_ins == 0 || (is_signed_out && self.sign_ins < MAX_SIGN_INS) {
            (self.sign_ins, self.sign_in_page) = (self.sign_ins + 1, Some(page));
            let login = Action::Login { email: credentials.email.clone(), password: credentials.password.clone() };
            self.perform(&login.into()).await?;
            self.history.clear();
            self.trail = Route { start: self.address_here(), moves: Vec::new() };
            self.look(&Via::Start(self.trail.start.clone())).await?;
        }
        Ok(())
    }

    /// The path by which the latest screen can be opened again.
    fn address_here(&self) -> Option<String> {
        let mut url = address(&self.runner.observation()?.tree.location)?;
        if !state::has_hash_route(&url) {
            url.set_fragment(None);
        }
        (!self.frontier.refused.contains(&url)).then(|| local_part(&url).to_owned())
    }

    /// Examines the screen and learns its moves. Returns the element that answers a consent prompt, if one shows.
    async fn look(&mut self, via: &Via<'_>) -> Result<Option<usize>> {
        let before: HashSet<String> = self.available.drain().map(|(key, _)| key).collect();
        self.unfinished = None;
        if !matches!(via, Via::Move(offered) if offered.kind == Kind::Scroll) {
            self.revealed.clear();
        }
        if !self.has_crashed {
            self.examiner.await_rendering(self.runner).await?;
        }
        let is_in_app = |tree: &Arc<Tree>| !self.has_crashed && app_of(&tree.location) == self.app;
        let Some(arrived) = self.runner.observation().map(|seen| Arc::clone(&seen.tree)).filter(is_in_app) else {
            self.history = if self.has_crashed || self.app.contains("://") { Vec::new() } else { vec![before] };
            (self.tree, self.is_covered) = (Arc::default(), false);
            return Ok(None);
        };
        let row = if let Via::Move(offered) = via { state::entrance(&self.tree, offered.element) } else { None };
        let (known_states, previous_state) = (self.atlas.states.len(), self.state);
        self.state = self.atlas.place(&arrived, row.as_deref());
        self.news.state |= self.atlas.states.len() > known_states;
        let mut offer = moves::offer(&arrived, &self.atlas.routes, &self.terms);
        if self.wish.is_none() {
            self.news.content |= self.examiner.inspect(self.runner).await?;
            let refused = self.examiner.check_links(self.runner, &offer.links, &self.atlas.routes).await?;
            self.frontier.refused.extend(refused);
        }
        // Bringing a fault into view may have changed the screen.
        let tree = self.runner.observation().map_or(Arc::clone(&arrived), |seen| Arc::clone(&seen.tree));
        if !Arc::ptr_eq(&tree, &arrived) {
            offer = moves::offer(&tree, &self.atlas.routes, &self.terms);
        }
        for (control, hazard) in offer.avoided {
            self.examiner.avoid(self.runner, control, hazard)?;
        }
        (self.page, self.is_covered) = (offer.page, offer.is_covered);
        self.frontier.opened.extend(offer.open);
        let shortest = self.follow_trail(via, &tree);
        if matches!(via, Via::Move(offered) if offered.kind != Kind::Scroll)
            && self.state != previous_state
            && !self.app.contains("://")
        {
            self.history.push(before.clone());
        }
        for mut offered in offer.moves {
            // The pages of a popup may need its opener, so none is opened by its address.
            if self.popup.is_some() && matches!(offered.kind, Kind::Follow(_)) {
                offered.kind = Kind::Tap;
            }
            if self.credentials.is_some() && self.sign_ins == 0 && safety::is_about_signing_in(&offered.name) {
                offered.worth *= 5.0;
            }
            let is_new = matches!(via, Via::Start(_)) || shortest.moves.is_empty() || !before.contains(&offered.key);
            if is_new {
                self.news.content |= self.frontier.see(&offered, &shortest, &self.trail);
            }
            if is_new && !shortest.moves.is_empty() {
                self.revealed.insert(offered.key.clone());
            }
            self.available.entry(offered.key.clone()).or_insert(offered);
        }
        if let Some(here) = self.address_here() {
            self.frontier.visited(&here);
        }
        if !tree.elements.iter().any(|element| element.secure) {
            self.open_pages.insert(self.atlas.states[self.state].name.clone());
        }
        if self.wish.is_some_and(|wish| wish.is_met(&tree)) {
            self.stop = Some(StopReason::GoalReached);
        }
        self.tree = tree;
        Ok(offer.refusal)
    }

    /// Updates the trail, and returns the shortest route to whatever has just come on screen.
    fn follow_trail(&mut self, via: &Via<'_>, tree: &Tree) -> Route {
        let offered = match via {
            Via::Start(start) => {
                self.trail = Route { start: start.clone(), moves: Vec::new() };
                return self.trail.clone();
            }
            Via::Aside => return self.trail.clone(),
            Via::Move(offered) => offered,
        };
        let has_moved = matches!(offered.kind, Kind::Follow(_)) && tree.location != self.tree.location;
        if let Some(start) = self.address_here().filter(|_| has_moved) {
            self.trail = Route { start: Some(start), moves: Vec::new() };
            return self.trail.clone();
        }
        let shortest = self.frontier.get(&offered.key).map_or(&self.trail, |known| &known.shortest).then(&offered.key);
        self.trail =
            if self.trail.moves.len() < MAX_COMPLETE_ROUTE { self.trail.then(&offered.key) } else { shortest.clone() };
        shortest
    }
}

/// Has observations mark the controls whose markup says that they destroy something, or that a script opens them.
pub(super) fn watch_markup(runner: &mut Runner) {
    for selector in [safety::DESTRUCTIVE_MARKUP, moves::SCRIPTED_LINKS] {
        let target: Locator = Query { css: Some(selector.into()), ..Query::default() }.into();
        runner.anticipate([&Action::AssertExists { target }.into()]);
    }
}
