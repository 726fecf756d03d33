//! `--goal`: finds a screen in the source and the map, and goes there.

mod source;
mod wish;

use std::path::{Path, PathBuf};

use retap_store::text::counted;
use retap_store::{
    Action, DialogAnswer, Error, Exploring, Provenance, Result, Step, StepResult, StepStatus,
    StopReason, files,
};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::source::SourceMatch;
pub use self::wish::GoalQuery;
use super::examiner::explained;
use super::explorer::{Explorer, watch_markup};
use super::result::is_action;
use super::{Allowance, Request, entrance};
use crate::map::{Leg, Node, UiMap};
use crate::runner::sequence::{Next, Supervisor, Then, perform_sequence};
use crate::runner::{Observation, Runner};
use crate::screen::locate::{self, Need};
use crate::screen::moves::consent;
use crate::screen::{hazards, state};
use crate::support::Context;

const WALK_PATIENCE_MS: u64 = 3000;

/// How a goal was sought, and what came of it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pursuit {
    pub goal: String,
    /// The screen on show is the goal.
    pub reached: bool,
    pub source_matches: Vec<SourceMatch>,
    /// The name of the map's screen that is the goal or leads to it.
    pub map_match: Option<String>,
    pub way: Way,
    /// The name of the screen that it ended on.
    pub screen: Option<String>,
    /// What was done, in words.
    pub route: Vec<String>,
    /// Why the search ended, if the goal was not reached.
    pub stop_reason: Option<StopReason>,
    #[serde(skip)]
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Way {
    AlreadyThere,
    /// By a route that an earlier run was seen to take.
    ObservedRoute,
    Explored,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GoalResult {
    pub run_id: String,
    pub provenance: Provenance,
    pub headline: String,
    #[serde(flatten)]
    pub pursuit: Pursuit,
    pub actions_performed: usize,
    /// Of the goal; absent if it was not reached.
    pub screenshot: Option<PathBuf>,
}

pub struct Goal {
    pub text: String,
    /// A map to use in place of the project's.
    pub map: Option<PathBuf>,
    /// Where the screenshot goes.
    pub out: Option<PathBuf>,
}

/// Seeks a goal in a run of its own.
pub async fn seek(context: &Context, request: &Request, goal: &Goal) -> Result<GoalResult> {
    GoalQuery::new(&goal.text)?;
    goal.map.as_deref().map(UiMap::read).transpose()?;
    let (launcher, target) = request.prepare(context).await?;
    let mut runner = request.start(&launcher, target).await?;
    let outcome = pursue(
        &mut runner,
        &goal.text,
        goal.map.as_deref(),
        &request.allowance,
    )
    .await;
    let (pursuit, run) = runner.finish(outcome).await?;
    let last = run
        .screens()
        .last()
        .and_then(|(_, screen)| screen.screenshot)
        .filter(|_| pursuit.reached);
    let path = goal.out.clone().map_or_else(
        || {
            context
                .catalogue
                .output_folder(run.id())
                .map(|it| it.join("goal.png"))
        },
        Ok,
    )?;
    let screenshot = last
        .map(|png| files::write_atomically(&path, &run.blob(png)?).map(|()| path))
        .transpose()?;
    let actions = counted(pursuit.steps.len(), "action");
    let headline = match (pursuit.reached, pursuit.way) {
        (true, Way::AlreadyThere) => format!("{:?} is the first screen.", pursuit.goal),
        (true, Way::ObservedRoute) => format!(
            "Reached {:?} in {actions}, by a route seen before.",
            pursuit.goal
        ),
        (true, Way::Explored) => {
            format!("Reached {:?} after exploring for {actions}.", pursuit.goal)
        }
        (false, _) if pursuit.stop_reason == Some(StopReason::LoginWallNoCredentials) => {
            format!(
                "Did not reach {:?}: the app is behind a login wall. Pass --email and --password.",
                pursuit.goal
            )
        }
        (false, _) => format!(
            "Did not reach {:?} in {actions}, and no route to it is known.",
            pursuit.goal
        ),
    };
    let (run_id, provenance) = (run.id().to_owned(), run.provenance().clone());
    Ok(GoalResult {
        run_id,
        provenance,
        headline,
        actions_performed: pursuit.steps.len(),
        pursuit,
        screenshot,
    })
}

/// Seeks a goal from whatever the runner shows, launching the app if it shows nothing.
pub async fn pursue(
    runner: &mut Runner,
    goal: &str,
    map: Option<&Path>,
    allowance: &Allowance,
) -> Result<Pursuit> {
    let wish = GoalQuery::new(goal)?;
    let (catalogue, sought, given) = (
        runner.context().catalogue.clone(),
        wish.clone(),
        map.map(Path::to_owned),
    );
    let research = tokio::task::spawn_blocking(move || {
        let maps = match given {
            Some(path) => vec![UiMap::read(&path)?],
            None => [UiMap::of_project(&catalogue)?.0]
                .into_iter()
                .chain(UiMap::committed(&catalogue)?)
                .collect(),
        };
        Ok::<_, Error>((source::search(&catalogue.project().dir, &sought), maps))
    });
    let (source_matches, maps) = research
        .await
        .map_err(|error| Error::internal(format!("the search failed: {error}")))??;
    let was_launched = runner.observation().is_some();
    watch_markup(runner);
    runner
        .perform(
            &if was_launched {
                Action::Settle
            } else {
                Action::Launch { reset: false }
            }
            .into(),
        )
        .await?;
    let so_far = runner.recorder().view()?;
    let (first_step, platform) = (so_far.timeline().steps.len(), so_far.provenance().platform);
    let is_there = |runner: &Runner| {
        runner
            .observation()
            .is_some_and(|seen| wish.is_met(&seen.tree))
    };
    let known = maps
        .iter()
        .flat_map(|map| map.nodes.iter().map(move |node| (map, node)));
    let known = known.filter_map(|(map, node)| {
        let rank = rank(node, &wish, &source_matches)?;
        Some((rank, node, map.route_to(&node.id, platform)?))
    });
    let best = known.min_by_key(|(rank, _, route)| (*rank, route.len()));
    let mut way = if is_there(runner) {
        Way::AlreadyThere
    } else {
        Way::Explored
    };
    if let Some((.., route)) = best.as_ref().filter(|_| way == Way::Explored) {
        walk(runner, route, allowance).await?;
        way = if is_there(runner) {
            Way::ObservedRoute
        } else {
            Way::Explored
        };
    }
    let taken = |runner: &Runner| -> Result<Vec<Step>> {
        let run = runner.recorder().view()?;
        let passed = run
            .timeline()
            .steps
            .into_iter()
            .skip(first_step)
            .filter(|it| it.result.is_some_and(|it| it.failure.is_none()));
        Ok(passed
            .map(|span| span.step.clone())
            .filter(|step| is_action(&step.action))
            .collect())
    };
    let mut stop_reason = None;
    if way == Way::Explored {
        let budget = allowance.actions.saturating_sub(taken(runner)?.len());
        let terms = Exploring {
            budget,
            goal: Some(wish.text.clone()),
            ..allowance.terms()
        };
        let explorer = Explorer::new(
            runner,
            terms,
            allowance.timeout,
            allowance.credentials.as_ref(),
            Some(&wish),
        );
        stop_reason =
            Some(explorer.run().await?).filter(|reason| *reason != StopReason::GoalReached);
    }
    let steps = taken(runner)?;
    Ok(Pursuit {
        goal: wish.text.clone(),
        reached: is_there(runner),
        source_matches,
        map_match: best.map(|(_, node, _)| node.name.clone()),
        way,
        screen: runner
            .observation()
            .map(|seen| crate::screen::name::of(&seen.tree)),
        route: steps.iter().map(|step| step.action.to_string()).collect(),
        stop_reason,
        steps,
    })
}

/// Lower is better: the goal by name, a part of the screen, a control on it, or a screen named like the goal's source file.
pub fn rank(node: &Node, wish: &GoalQuery, source: &[SourceMatch]) -> Option<(usize, usize)> {
    let title = format!(
        "{} {}",
        node.name,
        node.state_label.as_deref().unwrap_or("")
    );
    let is_named_like = |found: &SourceMatch| {
        let stem = hazards::words(&found.path.file_stem().unwrap_or_default().to_string_lossy());
        node.source_paths
            .iter()
            .any(|path| found.path == Path::new(path))
            || stem == hazards::words(&node.name)
    };
    let ways = [
        wish.is_named_by(&title),
        node.aliases.iter().any(|alias| wish.is_named_by(alias)),
        node.controls
            .iter()
            .any(|control| wish.is_named_by(&control.label)),
        source.iter().take(3).any(is_named_like),
    ];
    ways.iter()
        .position(|fits| *fits)
        .map(|way| (way, if way == 0 { title.len() } else { 0 }))
}

/// Goes as far as the route still holds. A map may come from a run that was allowed more than this one is.
async fn walk(runner: &mut Runner, route: &[Leg], allowance: &Allowance) -> Result<()> {
    let has_signed_in = clear_the_way(runner, allowance, false).await?;
    let known_steps = route.iter().flat_map(|leg| &leg.steps);
    let steps: Vec<Step> = known_steps.take(allowance.actions).cloned().collect();
    let mut walk = Walk {
        runner,
        allowance,
        has_signed_in,
    };
    perform_sequence(&mut walk, &steps).await?;
    Ok(())
}

struct Walk<'a> {
    runner: &'a mut Runner,
    allowance: &'a Allowance,
    has_signed_in: bool,
}

impl Supervisor for Walk<'_> {
    fn runner(&mut self) -> &mut Runner {
        self.runner
    }

    async fn before(&mut self, _position: usize, step: &mut Step) -> Result<Next> {
        let Some(Observation { tree, .. }) = self.runner.observation() else {
            return Ok(Next::Stop);
        };
        let hazard = match &step.action {
            Action::Open { url } if !url.starts_with('/') || url[1..].starts_with(['/', '\\']) => {
                return Ok(Next::Stop);
            }
            Action::Open { url } => hazards::of_text(url),
            Action::Tap { target }
            | Action::Press {
                target: Some(target),
                ..
            } => locate::resolve(target, tree, Need::Tap)
                .and_then(|element| hazards::of_element(tree, element)),
            Action::Type { .. } | Action::Select { .. } | Action::Swipe { .. } => None,
            _ => return Ok(Next::Stop),
        };
        let mut dialog = step.dialog;
        if !self.allowance.allow_destructive {
            if hazard.is_some() {
                return Ok(Next::Stop);
            }
            dialog = DialogAnswer::Dismiss;
        }
        *step = Step {
            dialog,
            ..explained(step.action.clone(), WALK_PATIENCE_MS, "a route seen before")
        };
        Ok(Next::Perform)
    }

    async fn after(&mut self, _position: usize, result: &StepResult) -> Result<Then> {
        if result.status != StepStatus::Passed {
            return Ok(Then::Stop);
        }
        self.has_signed_in = clear_the_way(self.runner, self.allowance, self.has_signed_in).await?;
        Ok(Then::Continue)
    }
}

/// Answers a consent prompt that covers the screen, and signs in once. Returns whether signing in has been tried.
async fn clear_the_way(
    runner: &mut Runner,
    allowance: &Allowance,
    has_signed_in: bool,
) -> Result<bool> {
    let Some(tree) = runner.observation().map(|seen| seen.tree.clone()) else {
        return Ok(has_signed_in);
    };
    if let Some(answer) = consent::prompt(&tree, &state::controls(&tree, "")).answer {
        let tap = Action::Tap {
            target: locate::describe(&tree, answer),
        };
        runner
            .perform(&explained(
                tap,
                WALK_PATIENCE_MS,
                "the choice that grants least",
            ))
            .await?;
    }
    match allowance
        .credentials
        .clone()
        .filter(|_| !has_signed_in && entrance::asks_to_sign_in(&tree))
    {
        Some(given) => runner
            .perform(
                &Action::Login {
                    email: given.email,
                    password: given.password,
                }
                .into(),
            )
            .await
            .map(|_| true),
        None => Ok(has_signed_in),
    }
}
