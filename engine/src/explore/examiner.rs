//! Examines a screen: waits for it to render, inspects its markup, and checks its links.

use std::collections::{HashMap, HashSet};

use retap_store::{
    Action, Avoided, EventKind, Failure, FailureCode, Hazard, Inspection, Rect, Result, Tree,
};
use tokio::time::Instant;
use tracing::{debug, trace};
use url::Url;

use super::{current_tree, optional_step};
use crate::checks::screens;
use crate::runner::links::Permissions;
use crate::runner::{Expectation, Runner};
use crate::screen::locate::describe;
use crate::screen::page::address;
use crate::screen::state::Routes;
use crate::screen::volatile::stable_form;
use crate::screen::{hazards, name};

const RENDER_TIMEOUT_MS: u64 = 5000;
const MAX_RENDER_WAITS: usize = 3;
const REVEAL_TIMEOUT_MS: u64 = 300;
/// How many faults of one screen are scrolled into view for their screenshots.
const MAX_REVEALED: usize = 6;

/// How many links are checked.
#[derive(Clone, Copy)]
pub(super) struct LinkLimits {
    pub per_page: usize,
    /// The limit for one route, such as `/products/*`. Links that have a query get a third as many.
    pub per_route: usize,
    pub concurrent: usize,
}

pub(super) struct Examiner {
    limits: LinkLimits,
    deadline: Instant,
    pub permissions: Permissions,
    checked_links: HashSet<Url>,
    /// How many links have been checked, by route and by whether they have a query.
    checks_by_route: HashMap<(String, bool), usize>,
    /// The routes that did not finish rendering while the examiner waited.
    unrendered_routes: HashSet<String>,
    known_flaws: HashSet<String>,
    avoided: HashSet<(String, Hazard)>,
}

/// Expects a screen that has finished loading and has a control.
struct Rendered;

impl Expectation for Rendered {
    fn judge(&self, tree: &Tree) -> Result<(), Failure> {
        if screens::is_unfinished(tree) || !tree.elements.iter().any(screens::is_operable) {
            return Err(Failure::new(
                FailureCode::NotFound,
                "the screen is still blank, loading or without controls",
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
            unrendered_routes: HashSet::new(),
            known_flaws: HashSet::new(),
            avoided: HashSet::new(),
        }
    }

    /// Waits for a blank or loading screen to render, unless an earlier wait on the same route timed out.
    pub async fn wait_for_rendering(&mut self, runner: &mut Runner) -> Result<()> {
        let Some(tree) = current_tree(runner) else {
            return Ok(());
        };
        if !screens::is_unfinished(&tree) {
            return Ok(());
        }
        let route = Routes::default().template(&tree.location).path;
        if self.unrendered_routes.contains(&route) || tree.location.starts_with("chrome-error:") {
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
                if has_text {
                    screens::is_unfinished(&observation.tree)
                } else {
                    Some(observation.hash) != hash_before
                }
            });
            if !is_still_loading || Instant::now() >= self.deadline {
                break;
            }
        }
        debug!("the screen did not render; its route will not be waited for again");
        self.unrendered_routes.insert(route);
        Ok(())
    }

    /// Inspects the screen and scrolls its new flaws into view. Returns whether it has a flaw not seen before.
    pub async fn inspect(&mut self, runner: &mut Runner) -> Result<bool> {
        let Some(mut inspection) = runner.inspect().await? else {
            return Ok(false);
        };
        let flaws_before = self.known_flaws.len();
        for _ in 0..MAX_REVEALED {
            let Some(tree) = current_tree(runner) else {
                break;
            };
            let Some(bounds) = self.next_flaw_out_of_view(&inspection, &tree) else {
                break;
            };
            let Some(element) = nearest_element(&tree, bounds) else {
                break;
            };
            reveal(runner, &tree, element).await?;
            inspection = runner.inspect().await?.unwrap_or_default();
        }
        Ok(self.known_flaws.len() > flaws_before)
    }

    /// Remembers the flaws up to the first new one that is out of view, and returns the bounds of that one.
    fn next_flaw_out_of_view(&mut self, inspection: &Inspection, tree: &Tree) -> Option<Rect> {
        let is_out_of_view = |bounds: Rect| bounds.visible_in(tree.viewport).is_none();
        let mut flaws: Vec<_> = inspection.flaws.iter().collect();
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
                return Some(bounds);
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
        let mut chosen = Vec::new();
        for url in links {
            let has_query = url.query().is_some();
            let limit = if has_query {
                self.limits.per_route / 3
            } else {
                self.limits.per_route
            };
            let route = (routes.template(url.as_str()).path, has_query);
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

/// Returns the element whose top and height are closest to those of `target`.
fn nearest_element(tree: &Tree, target: Rect) -> Option<usize> {
    let distance = |&index: &usize| {
        let bounds = tree.elements[index].bounds;
        let height_difference = bounds.height.abs_diff(target.height);
        bounds
            .y
            .abs_diff(target.y)
            .saturating_add(height_difference)
    };
    (0..tree.elements.len()).min_by_key(distance)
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
