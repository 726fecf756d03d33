//! Examines each screen that is arrived at: waits for it to render, inspects it, and checks its links.

use std::collections::{HashMap, HashSet};

use retap_store::{
    Action, Avoided, EventKind, Failure, FailureCode, Hazard, Inspection, Rect, Result, Step, Tree,
};
use tokio::time::Instant;
use url::Url;

use crate::checks::screens;
use crate::runner::links::Permissions;
use crate::runner::{Expectation, Runner};
use crate::screen::locate::describe;
use crate::screen::page::address;
use crate::screen::state::Routes;
use crate::screen::volatile::steady;
use crate::screen::{hazards, name};

const RENDER_PATIENCE_MS: u64 = 5000;
const MAX_RENDER_WAITS: usize = 3;
const REVEAL_PATIENCE_MS: u64 = 300;
/// How many faults of one screen are brought into view for their screenshots.
const MAX_REVEALED: usize = 6;

/// How many links are checked.
#[derive(Clone, Copy)]
pub(super) struct LinkLimits {
    pub on_a_page: usize,
    /// Of one route, such as `/products/*`; a third as many if they differ only in their query.
    pub of_a_kind: usize,
    pub at_once: usize,
}

pub(super) struct Examiner {
    limits: LinkLimits,
    deadline: Instant,
    pub permissions: Permissions,
    checked: HashSet<Url>,
    checked_by_kind: HashMap<String, usize>,
    awaited: HashSet<String>,
    flaws: HashSet<String>,
    avoided: HashSet<(String, Hazard)>,
}

struct Rendered;

impl Expectation for Rendered {
    fn judge(&self, tree: &Tree) -> Result<(), Failure> {
        match screens::is_unfinished(tree) || !tree.elements.iter().any(screens::is_operable) {
            true => Err(Failure::new(
                FailureCode::NotFound,
                "the screen is still blank, loading or without controls",
            )),
            false => Ok(()),
        }
    }
}

pub(super) fn explained(action: Action, timeout_ms: u64, why: &str) -> Step {
    Step {
        timeout_ms: Some(timeout_ms),
        optional: true,
        source: Some(why.into()),
        ..action.into()
    }
}

impl Examiner {
    pub fn new(limits: LinkLimits, deadline: Instant) -> Self {
        Self {
            limits,
            deadline,
            permissions: Permissions::default(),
            checked: HashSet::new(),
            checked_by_kind: HashMap::new(),
            awaited: HashSet::new(),
            flaws: HashSet::new(),
            avoided: HashSet::new(),
        }
    }

    /// Gives a blank or loading screen time, unless the same screen has been waited for in vain before.
    pub async fn await_rendering(&mut self, runner: &mut Runner) -> Result<()> {
        let Some(seen) = runner
            .observation()
            .filter(|seen| screens::is_unfinished(&seen.tree))
        else {
            return Ok(());
        };
        let place = Routes::default().template(&seen.tree.location).path;
        if self.awaited.contains(&place) || seen.tree.location.starts_with("chrome-error:") {
            return Ok(());
        }
        let wait = explained(
            Action::Settle,
            RENDER_PATIENCE_MS,
            "the screen may still be rendering",
        );
        for _ in 0..MAX_RENDER_WAITS {
            let before = runner.observation().map(|seen| seen.hash);
            if runner
                .perform_expecting(&wait, Some(&Rendered))
                .await?
                .failure
                .is_none()
            {
                return Ok(());
            }
            // An app may go through a splash screen, a spinner and a skeleton.
            let is_under_way = runner.observation().is_some_and(|seen| {
                let has_text = seen
                    .tree
                    .elements
                    .iter()
                    .any(|element| !element.text.is_empty());
                if has_text {
                    screens::is_unfinished(&seen.tree)
                } else {
                    Some(seen.hash) != before
                }
            });
            if !is_under_way || Instant::now() >= self.deadline {
                break;
            }
        }
        self.awaited.insert(place);
        Ok(())
    }

    /// Returns whether the screen has a flaw not seen before.
    pub async fn inspect(&mut self, runner: &mut Runner) -> Result<bool> {
        let Some(mut inspection) = runner.inspect().await? else {
            return Ok(false);
        };
        let known = self.flaws.len();
        for _ in 0..MAX_REVEALED {
            let Some(tree) = runner.observation().map(|seen| seen.tree.clone()) else {
                break;
            };
            let Some(element) = self.next_hidden(&inspection, &tree) else {
                break;
            };
            reveal(runner, &tree, element).await?;
            inspection = runner.inspect().await?.unwrap_or_default();
        }
        Ok(self.flaws.len() > known)
    }

    /// Takes note of flaws up to the first new one that is out of view, and returns the element nearest to it.
    fn next_hidden(&mut self, inspection: &Inspection, tree: &Tree) -> Option<usize> {
        let mut flaws: Vec<_> = inspection.flaws.iter().collect();
        flaws.sort_by_key(|flaw| {
            flaw.bounds
                .is_some_and(|bounds| bounds.visible_in(tree.viewport).is_none())
        });
        let mut new = flaws.into_iter().filter(|flaw| {
            self.flaws
                .insert(format!("{:?} {}", flaw.kind, flaw.subject))
        });
        let hidden = new.find_map(|flaw| {
            flaw.bounds
                .filter(|it| !it.is_empty() && it.visible_in(tree.viewport).is_none())
        })?;
        let distance = |bounds: Rect| {
            bounds
                .y
                .abs_diff(hidden.y)
                .saturating_add(bounds.height.abs_diff(hidden.height))
        };
        (0..tree.elements.len()).min_by_key(|&index| distance(tree.elements[index].bounds))
    }

    /// Checks the links that are new, and returns those that the server refused.
    pub async fn check_links(
        &mut self,
        runner: &mut Runner,
        links: &[Url],
        routes: &Routes,
    ) -> Result<Vec<Url>> {
        let Some(tree) = runner.observation().map(|seen| seen.tree.clone()) else {
            return Ok(Vec::new());
        };
        self.checked.extend(address(&tree.location));
        let mut chosen = Vec::new();
        for url in links {
            let share = if url.query().is_some() {
                self.limits.of_a_kind / 3
            } else {
                self.limits.of_a_kind
            };
            let kind = format!(
                "{} {}",
                routes.template(url.as_str()).path,
                url.query().is_some()
            );
            let count = self.checked_by_kind.get(&kind).copied().unwrap_or(0);
            if chosen.len() >= self.limits.on_a_page
                || count >= share
                || !self.checked.insert(url.clone())
            {
                continue;
            }
            match self.permissions.allow(url).await? {
                true => chosen.push(url.clone()),
                false => self.avoid(runner, url.to_string(), Hazard::Robots)?,
            }
            self.checked_by_kind.insert(kind, count + 1);
        }
        let may_follow =
            |url: &Url| self.permissions.allowed(url) && !hazards::may_act_when_fetched(url);
        let mut refused = Vec::new();
        for batch in chosen
            .chunks(self.limits.at_once)
            .take_while(|_| Instant::now() < self.deadline)
        {
            let checks = runner.check_links(batch.to_vec(), &may_follow).await?;
            let failed = checks.iter().filter(|check| {
                check
                    .status
                    .is_some_and(|it| [404, 410].contains(&it) || it >= 500)
            });
            refused.extend(failed.filter_map(|check| address(&check.url)));
        }
        for url in refused.iter().take(MAX_REVEALED) {
            let Some(tree) = runner.observation().map(|seen| seen.tree.clone()) else {
                break;
            };
            let link = tree
                .elements
                .iter()
                .position(|element| element.href.split('#').next() == Some(url.as_str()));
            if let Some(link) = link.filter(|&link| {
                tree.elements[link]
                    .bounds
                    .visible_in(tree.viewport)
                    .is_none()
            }) {
                reveal(runner, &tree, link).await?;
            }
        }
        Ok(refused)
    }

    /// Logs that something was left alone, once.
    pub fn avoid(&mut self, runner: &Runner, control: String, hazard: Hazard) -> Result<()> {
        let identity = if hazard == Hazard::Robots {
            control.clone()
        } else {
            steady(&control)
        };
        if !self.avoided.insert((identity, hazard)) {
            return Ok(());
        }
        let screen = runner
            .observation()
            .map(|seen| name::of(&seen.tree))
            .unwrap_or_default();
        runner.note(EventKind::Avoided(Avoided {
            control,
            screen,
            hazard,
        }))
    }
}

async fn reveal(runner: &mut Runner, tree: &Tree, element: usize) -> Result<()> {
    let action = Action::Reveal {
        target: describe(tree, element),
    };
    runner
        .perform(&explained(action, REVEAL_PATIENCE_MS, "to show a fault"))
        .await
        .map(drop)
}
