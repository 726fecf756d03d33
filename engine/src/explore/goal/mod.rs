//! `--goal`: finds a screen in the source and the map, and goes there.
//!
//! `query` parses the goal, `source` searches the project's files for it, and `known_route` follows a route from the
//! map. If that route does not reach the goal, the explorer takes over.

mod known_route;
mod query;
mod source;

use std::path::{Path, PathBuf};

use retap_store::text::counted;
use retap_store::{Error, Exploring, Provenance, Result, Run, Step, StopReason, files};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::task::spawn_blocking;
use tracing::debug;

pub use self::known_route::rank;
pub use self::query::GoalQuery;
pub use self::source::SourceMatch;
use super::explorer::{Explorer, first_action, watch_markup};
use super::shared::Shared;
use super::{History, Limits, Request, is_action};
use crate::map::UiMap;
use crate::runner::Runner;
use crate::screen::name;
use crate::support::Context;

/// How a goal was sought, and what came of it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GoalSearch {
    pub goal: String,
    /// The screen on show is the goal.
    pub reached: bool,
    pub source_matches: Vec<SourceMatch>,
    /// The name of the map's screen that is the goal or leads to it.
    pub map_match: Option<String>,
    pub way: ReachedBy,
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
pub enum ReachedBy {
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
    pub pursuit: GoalSearch,
    pub actions_performed: usize,
    /// Of the goal; absent if it was not reached.
    pub screenshot: Option<PathBuf>,
}

pub struct Goal {
    pub text: String,
    /// A map to use in place of the project's.
    pub map: Option<PathBuf>,
    /// The path to write the screenshot to.
    pub out: Option<PathBuf>,
}

/// Seeks a goal in a run of its own.
pub async fn seek(context: &Context, request: &Request, goal: &Goal) -> Result<GoalResult> {
    // A bad goal or map is reported before the app is started.
    GoalQuery::new(&goal.text)?;
    if let Some(path) = &goal.map {
        UiMap::read(path)?;
    }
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
    let path = match &goal.out {
        Some(path) => path.clone(),
        None => context.catalogue.output_folder(run.id())?.join("goal.png"),
    };
    let screenshot = if pursuit.reached {
        write_last_screenshot(&run, path)?
    } else {
        None
    };
    Ok(GoalResult {
        run_id: run.id().to_owned(),
        provenance: run.provenance().clone(),
        headline: headline(&pursuit),
        actions_performed: pursuit.steps.len(),
        pursuit,
        screenshot,
    })
}

/// Writes the screenshot of the run's last screen and returns `path`, or returns `None` if that screen has none.
fn write_last_screenshot(run: &Run, path: PathBuf) -> Result<Option<PathBuf>> {
    let Some(hash) = run
        .screens()
        .last()
        .and_then(|(_, screen)| screen.screenshot)
    else {
        return Ok(None);
    };
    files::write_atomically(&path, &run.blob(hash)?)?;
    Ok(Some(path))
}

fn headline(pursuit: &GoalSearch) -> String {
    let goal = &pursuit.goal;
    let actions = counted(pursuit.steps.len(), "action");
    if pursuit.reached {
        match pursuit.way {
            ReachedBy::AlreadyThere => format!("{goal:?} is the first screen."),
            ReachedBy::ObservedRoute => {
                format!("Reached {goal:?} in {actions}, by a route seen before.")
            }
            ReachedBy::Explored => format!("Reached {goal:?} after exploring for {actions}."),
        }
    } else if pursuit.stop_reason == Some(StopReason::LoginWallNoCredentials) {
        format!(
            "Did not reach {goal:?}: the app is behind a login wall. Pass --email and --password."
        )
    } else {
        format!("Did not reach {goal:?} in {actions}, and no route to it is known.")
    }
}

/// Seeks a goal from whatever the runner shows, launching the app if it shows nothing.
pub async fn pursue(
    runner: &mut Runner,
    goal: &str,
    map: Option<&Path>,
    allowance: &Limits,
) -> Result<GoalSearch> {
    let query = GoalQuery::new(goal)?;
    let (source_matches, maps) = search_project(runner.context(), &query, map).await?;
    let was_running = runner.observation().is_some();
    watch_markup(runner);
    runner.perform(&first_action(was_running).into()).await?;

    let run_so_far = runner.recorder().view()?;
    let first_step = run_so_far.timeline().steps.len();
    let platform = run_so_far.provenance().platform;
    let known = known_route::find(&maps, &query, &source_matches, platform);
    let mut way = ReachedBy::Explored;
    if is_at_goal(runner, &query) {
        way = ReachedBy::AlreadyThere;
    } else if let Some(known) = &known {
        known_route::follow(runner, &known.legs, allowance).await?;
        if is_at_goal(runner, &query) {
            way = ReachedBy::ObservedRoute;
        }
    }
    debug!(
        ?way,
        source_matches = source_matches.len(),
        has_known_route = known.is_some(),
        "chose the way to the goal"
    );

    let mut stop_reason = None;
    if way == ReachedBy::Explored {
        let actions_spent = passed_actions(runner, first_step)?.len();
        let settings = Exploring {
            budget: allowance.actions.saturating_sub(actions_spent),
            goal: Some(query.text.clone()),
            ..allowance.settings()
        };
        let credentials = allowance.credentials.as_ref();
        let shared = Shared::new(allowance.seed, History::default());
        let explorer = Explorer::new(
            runner,
            &shared,
            settings,
            allowance.timeout,
            credentials,
            Some(&query),
        );
        let reason = explorer.run().await?;
        if reason != StopReason::GoalReached {
            stop_reason = Some(reason);
        }
    }
    let steps = passed_actions(runner, first_step)?;
    Ok(GoalSearch {
        goal: query.text.clone(),
        reached: is_at_goal(runner, &query),
        source_matches,
        map_match: known.map(|known| known.node.name.clone()),
        way,
        screen: runner
            .observation()
            .map(|observation| name::of(&observation.tree)),
        route: steps.iter().map(|step| step.action.to_string()).collect(),
        stop_reason,
        steps,
    })
}

/// Searches the project's source for the goal, and reads the given map or else the project's maps.
async fn search_project(
    context: &Context,
    query: &GoalQuery,
    map: Option<&Path>,
) -> Result<(Vec<SourceMatch>, Vec<UiMap>)> {
    let catalogue = context.catalogue.clone();
    let query = query.clone();
    let map = map.map(Path::to_owned);
    let search = spawn_blocking(move || {
        let mut maps = Vec::new();
        if let Some(path) = map {
            maps.push(UiMap::read(&path)?);
        } else {
            let (project_map, _) = UiMap::of_project(&catalogue)?;
            maps.push(project_map);
            if let Some(committed) = UiMap::committed(&catalogue)? {
                maps.push(committed);
            }
        }
        Ok((source::search(&catalogue.project().dir, &query), maps))
    });
    search
        .await
        .map_err(|error| Error::internal(format!("the search failed: {error}")))?
}

fn is_at_goal(runner: &Runner, query: &GoalQuery) -> bool {
    runner
        .observation()
        .is_some_and(|observation| query.is_met(&observation.tree))
}

/// Returns the steps from `first_step` on that count as actions and did not fail.
fn passed_actions(runner: &Runner, first_step: usize) -> Result<Vec<Step>> {
    let run = runner.recorder().view()?;
    let mut steps = Vec::new();
    for span in run.timeline().steps.iter().skip(first_step) {
        let has_passed = span.result.is_some_and(|result| result.failure.is_none());
        if has_passed && is_action(&span.step.action) {
            steps.push(span.step.clone());
        }
    }
    Ok(steps)
}
