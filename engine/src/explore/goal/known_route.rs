//! Finds a route to the goal in the maps of earlier runs, and follows it.

use std::path::Path;

use retap_store::{Action, DialogAnswer, Platform, Result, Step, StepResult, StepStatus};
use tracing::debug;

use super::{GoalQuery, SourceMatch};
use crate::explore::{Limits, current_tree, login_form, optional_step};
use crate::map::{Leg, Node, UiMap};
use crate::runner::sequence::{AfterStep, BeforeStep, Supervisor, perform_sequence};
use crate::runner::{Observation, Runner};
use crate::screen::locate::{self, IntendedUse};
use crate::screen::moves::consent;
use crate::screen::{hazards, state};

const STEP_TIMEOUT_MS: u64 = 3000;
/// How many of the best source matches are compared with the screens of a map.
const MAX_SOURCE_MATCHES: usize = 3;

/// A screen of a map that is the goal or leads to it, and the route to that screen.
pub(super) struct KnownRoute<'a> {
    pub node: &'a Node,
    pub legs: Vec<Leg>,
}

/// Returns the reachable screen with the best [`rank`]. Among equals, the one with the shortest route wins.
pub(super) fn find<'a>(
    maps: &'a [UiMap],
    query: &GoalQuery,
    source: &[SourceMatch],
    platform: Platform,
) -> Option<KnownRoute<'a>> {
    let mut candidates = Vec::new();
    for map in maps {
        for node in &map.nodes {
            if let Some(rank) = rank(node, query, source)
                && let Some(legs) = map.route_to(&node.id, platform)
            {
                candidates.push((rank, KnownRoute { node, legs }));
            }
        }
    }
    let (_, best) = candidates
        .into_iter()
        .min_by_key(|(rank, route)| (*rank, route.legs.len()))?;
    Some(best)
}

/// Ranks a screen of a map as the way to the goal. Lower is better, and `None` means that the screen does not match.
///
/// The best screen has the goal's name, and the shorter its title the better. Next come a screen with a part of that
/// name, one with a control of that name, and one that is named like a source file in which the goal was found.
pub fn rank(node: &Node, query: &GoalQuery, source: &[SourceMatch]) -> Option<(usize, usize)> {
    let title = format!(
        "{} {}",
        node.name,
        node.state_label.as_deref().unwrap_or("")
    );
    let mut best_matches = source.iter().take(MAX_SOURCE_MATCHES);
    if query.is_named_by(&title) {
        Some((0, title.len()))
    } else if node.aliases.iter().any(|alias| query.is_named_by(alias)) {
        Some((1, 0))
    } else if node
        .controls
        .iter()
        .any(|control| query.is_named_by(&control.label))
    {
        Some((2, 0))
    } else if best_matches.any(|found| is_source_of(node, &found.path)) {
        Some((3, 0))
    } else {
        None
    }
}

fn is_source_of(node: &Node, file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    node.source_paths.iter().any(|path| file == Path::new(path))
        || hazards::words(&stem) == hazards::words(&node.name)
}

/// Follows a route until a step fails or is not allowed. The map may come from a run that was allowed more than
/// this one.
pub(super) async fn follow(runner: &mut Runner, legs: &[Leg], allowance: &Limits) -> Result<()> {
    let mut follower = RouteFollower {
        runner,
        allowance,
        has_tried_sign_in: false,
    };
    follower.handle_prompts().await?;
    let known_steps = legs.iter().flat_map(|leg| &leg.steps);
    let steps: Vec<Step> = known_steps.take(allowance.actions).cloned().collect();
    perform_sequence(&mut follower, &steps).await?;
    Ok(())
}

struct RouteFollower<'a> {
    runner: &'a mut Runner,
    allowance: &'a Limits,
    has_tried_sign_in: bool,
}

impl RouteFollower<'_> {
    /// Answers a consent prompt, and signs in at the first sign-in form.
    async fn handle_prompts(&mut self) -> Result<()> {
        let Some(tree) = current_tree(self.runner) else {
            return Ok(());
        };
        let controls = state::controls(&tree, "");
        if let Some(answer) = consent::prompt(&tree, &controls).answer {
            let target = locate::describe(&tree, answer);
            let tap = optional_step(
                Action::Tap { target },
                STEP_TIMEOUT_MS,
                "the choice that grants least",
            );
            self.runner.perform(&tap).await?;
        }
        if let Some(credentials) = &self.allowance.credentials
            && !self.has_tried_sign_in
            && login_form::asks_to_sign_in(&tree)
        {
            let login = Action::Login {
                email: credentials.email.clone(),
                password: credentials.password.clone(),
            };
            self.runner.perform(&login.into()).await?;
            self.has_tried_sign_in = true;
        }
        Ok(())
    }
}

impl Supervisor for RouteFollower<'_> {
    fn runner(&mut self) -> &mut Runner {
        self.runner
    }

    async fn before(&mut self, position: usize, step: &mut Step) -> Result<BeforeStep> {
        let Some(Observation { tree, .. }) = self.runner.observation() else {
            return Ok(BeforeStep::Stop);
        };
        let hazard = match &step.action {
            Action::Open { url } if is_same_origin_path(url) => hazards::of_text(url),
            Action::Tap { target }
            | Action::Press {
                target: Some(target),
                ..
            } => {
                let element = locate::resolve(target, tree, IntendedUse::Tap);
                element.and_then(|element| hazards::of_element(tree, element))
            }
            Action::Type { .. } | Action::Select { .. } | Action::Swipe { .. } => None,
            _ => {
                debug!(
                    position,
                    "left the known route at a step that a map may not ask for"
                );
                return Ok(BeforeStep::Stop);
            }
        };
        let mut dialog = step.dialog;
        if !self.allowance.allow_destructive {
            if let Some(hazard) = hazard {
                debug!(
                    position,
                    ?hazard,
                    "left the known route at a step that could do harm"
                );
                return Ok(BeforeStep::Stop);
            }
            dialog = DialogAnswer::Dismiss;
        }
        *step = optional_step(step.action.clone(), STEP_TIMEOUT_MS, "a route seen before");
        step.dialog = dialog;
        Ok(BeforeStep::Perform)
    }

    async fn after(&mut self, position: usize, result: &StepResult) -> Result<AfterStep> {
        if result.status != StepStatus::Passed {
            debug!(position, "left the known route at a step that failed");
            return Ok(AfterStep::Stop);
        }
        self.handle_prompts().await?;
        Ok(AfterStep::Continue)
    }
}

/// Whether a URL is an absolute path. A browser reads one that begins with `//` or `/\` as another host.
fn is_same_origin_path(url: &str) -> bool {
    url.strip_prefix('/')
        .is_some_and(|rest| !rest.starts_with(['/', '\\']))
}
