//! Examines a screen: waits for it to render, inspects its markup, and checks its links.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use retap_store::{
    Action, Avoided, EventKind, Failure, FailureCode, FlawKind, Hazard, Inspection, Rect, Result,
    Tree,
};
use tokio::time::{Duration, Instant};
use tracing::{debug, trace};
use url::Url;

use super::{current_tree, optional_step};
use crate::checks;
use crate::runner::links::Permissions;
use crate::runner::{Expectation, Runner};
use crate::screen::locate::describe;
use crate::screen::page::{address, changed_query_keys};
use crate::screen::state::Routes;
use crate::screen::volatile::stable_form;
use crate::screen::{hazards, name, outline, symptoms};

const RENDER_TIMEOUT_MS: u64 = 5000;
const MAX_RENDER_WAITS: usize = 3;
/// A failed request may explain the first page, which then says nothing about the others of its route.
const MAX_UNRENDERED_PER_ROUTE: usize = 2;
/// How long the examiner waits for an answer before it asks the page again.
const ANSWER_TIMEOUT_MS: u64 = 1000;
const REVEAL_TIMEOUT_MS: u64 = 300;
/// How many faults of one screen are scrolled into view for their screenshots.
const MAX_REVEALED: usize = 6;

/// How many links are checked.
#[derive(Clone, Copy)]
pub(super) struct LinkLimits {
    pub per_page: usize,
    /// The limit for one route, such as `/products/*`. Links that set the same keys in the query get a third as many.
    pub per_route: usize,
    pub concurrent: usize,
}

pub(super) struct Examiner {
    limits: LinkLimits,
    deadline: Instant,
    pub permissions: Permissions,
    checked_links: HashSet<Url>,
    /// How many links have been checked, by route and by the keys that they set in the query.
    checks_by_route: HashMap<(String, String), usize>,
    /// The pages that did not finish rendering while the examiner waited, by route and by what they showed meanwhile.
    unrendered_pages: HashMap<(String, String), HashSet<String>>,
    /// The routes of the requests that were not answered while the examiner waited.
    unanswered_routes: HashSet<String>,
    known_flaws: HashSet<String>,
    avoided: HashSet<(String, Hazard)>,
}

/// Expects a screen that has finished loading and has a control.
struct Rendered;

impl Expectation for Rendered {
    fn judge(&self, tree: &Tree) -> Result<(), Failure> {
        if symptoms::is_pending(tree) || !tree.elements.iter().any(symptoms::is_operable) {
            return Err(Failure::new(
                FailureCode::NotFound,
                "the screen is still blank, loading or without controls",
            ));
        }
        Ok(())
    }
}

/// Expects a screen that differs from this one.
struct Changed(Arc<Tree>);

impl Expectation for Changed {
    fn judge(&self, tree: &Tree) -> Result<(), Failure> {
        if outline::changes(&outline::lines(&self.0), &outline::lines(tree)).is_empty() {
            return Err(Failure::new(
                FailureCode::NotFound,
                "the screen has not changed",
            ));
        }
        Ok(())
    }
}

impl Examiner {
    pub fn new(limits: LinkLimits, deadline: Instant) -> Self {
        Self {
            limits,
            deadline,
            permissions: Permissions::default(),
            checked_links: HashSet::new(),
            checks_by_route: HashMap::new(),
            unrendered_pages: HashMap::new(),
            unanswered_routes: HashSet::new(),
            known_flaws: HashSet::new(),
            avoided: HashSet::new(),
        }
    }

    /// Waits for a blank, loading or partly empty screen to render, unless the same wait has timed out before.
    pub async fn wait_for_rendering(&mut self, runner: &mut Runner) -> Result<()> {
        let Some(tree) = current_tree(runner) else {
            return Ok(());
        };
        if !symptoms::is_pending(&tree) {
            return Ok(());
        }
        let route = (route_of(&tree.location), placeholder_of(&tree));
        let path = address(&tree.location).map_or(String::new(), |url| url.path().to_owned());
        let has_waited = self
            .unrendered_pages
            .get(&route)
            .is_some_and(|paths| paths.contains(&path) || paths.len() >= MAX_UNRENDERED_PER_ROUTE);
        if has_waited || tree.location.starts_with("chrome-error:") {
            return Ok(());
        }
        let wait = optional_step(
            Action::Settle,
            RENDER_TIMEOUT_MS,
            "the screen may still be rendering",
        );
        for attempt in 1..=MAX_RENDER_WAITS {
            debug!(
                attempt,
                timeout_ms = RENDER_TIMEOUT_MS,
                "waiting for a blank or loading screen to render"
            );
            let hash_before = runner.observation().map(|observation| observation.hash);
            let result = runner.perform_expecting(&wait, Some(&Rendered)).await?;
            if result.failure.is_none() {
                return Ok(());
            }
            // An app may go through a splash screen, a spinner and a skeleton.
            let is_still_loading = runner.observation().is_some_and(|observation| {
                let has_text = observation
                    .tree
                    .elements
                    .iter()
                    .any(|element| !element.text.is_empty());
                // A spinner or an empty pane beside the content is waited for only once.
                if has_text {
                    symptoms::is_unfinished(&observation.tree)
                } else {
                    Some(observation.hash) != hash_before
                }
            });
            if !is_still_loading || Instant::now() >= self.deadline {
                break;
            }
        }
        debug!("the screen did not render; it will not be waited for again");
        self.unrendered_pages.entry(route).or_default().insert(path);
        Ok(())
    }

    /// Inspects the screen and scrolls its new flaws into view. Returns whether it has a flaw not seen before.
    pub async fn inspect(&mut self, runner: &mut Runner) -> Result<bool> {
        let Some(first) = runner.inspect().await? else {
            return Ok(false);
        };
        let mut inspection = self.wait_for_answers(runner, first).await?;
        let flaws_before = self.known_flaws.len();
        for _ in 0..MAX_REVEALED {
            let Some(tree) = current_tree(runner) else {
                break;
            };
            let Some((kind, bounds)) = self.next_flaw_out_of_view(&inspection, &tree) else {
                break;
            };
            let Some(element) = nearest_element(&tree, bounds, kind == FlawKind::SuspectedCover)
            else {
                break;
            };
            reveal(runner, &tree, element).await?;
            inspection = runner.inspect().await?.unwrap_or_default();
        }
        Ok(self.known_flaws.len() > flaws_before)
    }

    /// Waits for the requests that the latest action sent, to tell one that is slow from one that is never answered.
    /// Returns the latest inspection.
    async fn wait_for_answers(
        &mut self,
        runner: &mut Runner,
        mut inspection: Inspection,
    ) -> Result<Inspection> {
        let give_up_at = Instant::now() + Duration::from_millis(checks::MIN_UNANSWERED_MS);
        let wait = optional_step(
            Action::Settle,
            ANSWER_TIMEOUT_MS,
            "the server has not answered yet",
        );
        loop {
            let mut awaited = checks::awaited_requests(&inspection);
            awaited.retain(|route| !self.unanswered_routes.contains(route));
            let Some(tree) = current_tree(runner) else {
                return Ok(inspection);
            };
            if awaited.is_empty() || Instant::now() >= give_up_at.min(self.deadline) {
                self.unanswered_routes.extend(awaited);
                return Ok(inspection);
            }
            debug!(requests = awaited.len(), "waiting for the server to answer");
            runner
                .perform_expecting(&wait, Some(&Changed(tree)))
                .await?;
            inspection = runner.inspect().await?.unwrap_or_default();
        }
    }

    /// Remembers the flaws up to the first new one that is out of view, and returns that one's kind and bounds.
    fn next_flaw_out_of_view(
        &mut self,
        inspection: &Inspection,
        tree: &Tree,
    ) -> Option<(FlawKind, Rect)> {
        let is_out_of_view = |bounds: Rect| bounds.visible_in(tree.viewport).is_none();
        let mut flaws: Vec<_> = inspection.flaws.iter().collect();
        // Controls without a name are many, and make one finding.
        flaws.retain(|flaw| flaw.kind != FlawKind::UnnamedControl);
        flaws.sort_by_key(|flaw| flaw.bounds.is_some_and(is_out_of_view));
        for flaw in flaws {
            let is_new = self
                .known_flaws
                .insert(format!("{:?} {}", flaw.kind, flaw.subject));
            if is_new
                && let Some(bounds) = flaw.bounds
                && !bounds.is_empty()
                && is_out_of_view(bounds)
            {
                return Some((flaw.kind, bounds));
            }
        }
        None
    }

    /// Checks the links that are new, and returns those that the server answered with 404, 410 or 5xx.
    pub async fn check_links(
        &mut self,
        runner: &mut Runner,
        links: &[Url],
        routes: &Routes,
    ) -> Result<Vec<Url>> {
        let Some(tree) = current_tree(runner) else {
            return Ok(Vec::new());
        };
        if let Some(page_url) = address(&tree.location) {
            self.checked_links.insert(page_url);
        }
        let chosen = self.choose_links(runner, links, routes).await?;
        let may_follow =
            |url: &Url| self.permissions.allowed(url) && !hazards::may_act_when_fetched(url);
        let is_broken = |status: u16| matches!(status, 404 | 410 | 500..);
        let mut refused = Vec::new();
        for batch in chosen.chunks(self.limits.concurrent) {
            if Instant::now() >= self.deadline {
                debug!("the time ran out before all links were checked");
                break;
            }
            for check in runner.check_links(batch.to_vec(), &may_follow).await? {
                if check.status.is_some_and(is_broken)
                    && let Some(url) = address(&check.url)
                {
                    refused.push(url);
                }
            }
        }
        trace!(
            links = links.len(),
            chosen = chosen.len(),
            broken = refused.len(),
            "checked the links of a screen"
        );
        reveal_links(runner, &refused).await?;
        Ok(refused)
    }

    /// Picks the links that are unchecked, within the limits, and allowed by robots.txt.
    async fn choose_links(
        &mut self,
        runner: &mut Runner,
        links: &[Url],
        routes: &Routes,
    ) -> Result<Vec<Url>> {
        let page_url = current_tree(runner).and_then(|tree| address(&tree.location));
        let mut chosen = Vec::new();
        for url in links {
            let limit = if url.query().is_some() {
                self.limits.per_route / 3
            } else {
                self.limits.per_route
            };
            let keys = changed_query_keys(url, page_url.as_ref());
            let route = (routes.template(url.as_str()).path, keys);
            let count = self.checks_by_route.get(&route).copied().unwrap_or(0);
            if chosen.len() >= self.limits.per_page || count >= limit {
                continue;
            }
            if !self.checked_links.insert(url.clone()) {
                continue;
            }
            if self.permissions.allow(url).await? {
                chosen.push(url.clone());
            } else {
                self.record_avoided(runner, url.to_string(), Hazard::Robots)?;
            }
            self.checks_by_route.insert(route, count + 1);
        }
        Ok(chosen)
    }

    /// Records in the run that a control or a URL was left alone, unless that has been recorded already.
    pub fn record_avoided(
        &mut self,
        runner: &Runner,
        control: String,
        hazard: Hazard,
    ) -> Result<()> {
        let identity = if hazard == Hazard::Robots {
            control.clone()
        } else {
            stable_form(&control)
        };
        if !self.avoided.insert((identity, hazard)) {
            return Ok(());
        }
        debug!(?hazard, "left a control or a URL alone");
        let screen = match runner.observation() {
            Some(observation) => name::of(&observation.tree),
            None => String::new(),
        };
        runner.note(EventKind::Avoided(Avoided {
            control,
            screen,
            hazard,
        }))
    }
}

fn route_of(location: &str) -> String {
    Routes::default().template(location).path
}

/// Names what a screen shows in place of its content. It is empty for a blank screen.
fn placeholder_of(tree: &Tree) -> String {
    match symptoms::loading_indicator(tree).or_else(|| symptoms::empty_pane(tree)) {
        Some(index) => stable_form(&tree.elements[index].summary()),
        None => String::new(),
    }
}

/// Returns the element whose top and height are closest to those of `target`.
///
/// What is covered cannot be scrolled to, so a neighbour is chosen for it.
fn nearest_element(tree: &Tree, target: Rect, is_covered: bool) -> Option<usize> {
    let distance = |&index: &usize| {
        let bounds = tree.elements[index].bounds;
        let height_difference = bounds.height.abs_diff(target.height);
        bounds
            .y
            .abs_diff(target.y)
            .saturating_add(height_difference)
    };
    let is_within_reach = |&index: &usize| {
        let bounds = tree.elements[index].bounds;
        let overlaps = bounds.contains(target.center()) || target.contains(bounds.center());
        !is_covered || !(overlaps || bounds.is_empty())
    };
    (0..tree.elements.len())
        .filter(is_within_reach)
        .min_by_key(distance)
}

/// Scrolls the links to the first few of these URLs into view, so that a screenshot shows each.
async fn reveal_links(runner: &mut Runner, urls: &[Url]) -> Result<()> {
    for url in urls.iter().take(MAX_REVEALED) {
        let Some(tree) = current_tree(runner) else {
            break;
        };
        let link = tree
            .elements
            .iter()
            .position(|element| element.href.split('#').next() == Some(url.as_str()));
        if let Some(link) = link
            && tree.elements[link]
                .bounds
                .visible_in(tree.viewport)
                .is_none()
        {
            reveal(runner, &tree, link).await?;
        }
    }
    Ok(())
}

async fn reveal(runner: &mut Runner, tree: &Tree, element: usize) -> Result<()> {
    let target = describe(tree, element);
    let step = optional_step(
        Action::Reveal { target },
        REVEAL_TIMEOUT_MS,
        "to show a fault",
    );
    runner.perform(&step).await?;
    Ok(())
}
