//! The explorer: drives an app that it has never seen, within a budget and without doing harm.
//!
//! - `explorer` is the loop. It asks `frontier` for the next move and `examiner` to check each screen, and it uses
//!   `login_form` and `repetition` to recognise sign-in forms and controls such as Next.
//! - `history` and `recording` bring in what earlier runs reached. `shared` is what parallel `jobs` know together.
//! - `read_only` is a crawl that only opens pages, and `goal` looks for one screen.
//! - `writes` decides which requests may reach the server.
//! - `result` and `scope` derive the result from the log. `screenshots` and `baseline` add to it.
//! - `init` sets up a project, and may explore it afterwards.

pub mod baseline;
mod examiner;
mod explorer;
mod frontier;
pub mod goal;
mod history;
pub mod init;
mod jobs;
mod login_form;
mod read_only;
mod recording;
mod repetition;
mod result;
mod scope;
mod screenshots;
mod shared;
mod unreadable;
mod writes;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use retap_store::secrets::PASSWORD;
use retap_store::{Action, Error, Exploring, FailureCode, Purpose, Result, Run, Step, Tree};
use tokio::time::Instant;

use self::baseline::Baseline;
use self::explorer::Explorer;
pub use self::history::History;
pub use self::jobs::Job;
pub use self::read_only::ReadOnly;
pub use self::result::{Exploration, InputField, ScreenFields};
use self::shared::Shared;
use crate::checks::recheck;
use crate::map::UiMap;
use crate::runner::{Plan, Runner};
use crate::screen::sign_in::Credentials;
use crate::support::Context;
use crate::target::{LaunchOptions, Launcher, Target};

pub const DEFAULT_ACTIONS: usize = 100;
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
pub const DEFAULT_SEED: u64 = 1;
pub const MAX_JOBS: usize = 16;

/// What an exploration may spend and do.
#[derive(Clone)]
pub struct Limits {
    pub actions: usize,
    pub timeout: Duration,
    pub seed: u64,
    pub allow_destructive: bool,
    pub credentials: Option<Credentials>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            actions: DEFAULT_ACTIONS,
            timeout: DEFAULT_TIMEOUT,
            seed: DEFAULT_SEED,
            allow_destructive: false,
            credentials: None,
        }
    }
}

impl Limits {
    fn settings(&self) -> Exploring {
        Exploring {
            budget: self.actions,
            seed: self.seed,
            allow_destructive: self.allow_destructive,
            has_credentials: self.credentials.is_some(),
            ..Exploring::default()
        }
    }
}

#[derive(Clone)]
pub struct Request {
    /// The `TARGET` argument. Without one, the project's default app is explored.
    pub target: Option<String>,
    pub launch: LaunchOptions,
    pub allowance: Limits,
    pub baseline: Option<Baseline>,
    /// The options of a read-only pass. `target` is then the first URL of the pass.
    pub read_only: Option<ReadOnly>,
    /// How many browser contexts explore at once.
    pub jobs: usize,
    /// Leaves for last the controls that earlier explorations tried.
    pub prefers_untried: bool,
    /// What is known from earlier runs. [`explore`] adds the baseline and the project's runs to it.
    pub history: History,
}

impl Request {
    pub fn new(target: Option<String>) -> Self {
        Self {
            target,
            launch: LaunchOptions::default(),
            allowance: Limits::default(),
            baseline: None,
            read_only: None,
            history: History::default(),
            jobs: 1,
            prefers_untried: false,
        }
    }

    /// Resolves the target. The caller must hold on to the launcher, which keeps a managed app running.
    async fn prepare(&self, context: &Context) -> Result<(Launcher, Target)> {
        let options = LaunchOptions {
            confine: true,
            ..self.launch.clone()
        };
        let launcher = Launcher::new(context, options);
        let target = launcher.target(self.target.as_deref()).await?;
        Ok((launcher, target))
    }

    async fn start(&self, launcher: &Launcher, target: Target) -> Result<Runner> {
        let writes = match target.url() {
            Some(url) => Some(writes::policy(launcher, self, url).await?),
            None => None,
        };
        let mut plan = Plan::new(Purpose::Explore, target);
        if let Some(credentials) = &self.allowance.credentials {
            plan.secrets.add(PASSWORD, &credentials.password);
        }
        Runner::start_guarded(launcher.context(), launcher, plan, writes).await
    }
}

/// Explores the app, writes the screenshots of the findings, compares them with the baseline, and updates the map.
pub async fn explore(context: &Context, request: &Request) -> Result<Exploration> {
    let (launcher, target) = request.prepare(context).await?;
    if request.jobs > 1 && target.url().is_none() {
        let message = "an app on a device cannot be explored by several jobs";
        return Err(Error::input(FailureCode::ConfigInvalid, message).hint("leave out --jobs"));
    }
    let shared = Shared::new(
        request.allowance.seed,
        history_for(context, request, &target),
    );
    let recordings =
        (0..request.jobs).map(|_| record_job(&launcher, target.clone(), request, &shared));
    // Every job must seal its run, even if another fails.
    let runs: Vec<Run> = join_all(recordings)
        .await
        .into_iter()
        .collect::<Result<_>>()?;

    let mut parts = Vec::new();
    for run in &runs {
        parts.push(result_of(context, run, request.baseline.as_ref())?);
    }
    let first = parts.remove(0);
    let mut exploration = jobs::merge(first, parts, &runs)?;
    if let Some(known) = &request.baseline {
        let mut rechecked = HashSet::new();
        for run in &runs {
            rechecked.extend(recheck::rechecked(run, &known.findings)?);
        }
        let regression = baseline::compare(&known.findings, &exploration.findings, &rechecked);
        exploration.regression = Some(regression);
    }
    let (_, map_path) = UiMap::of_project(&context.catalogue)?;
    exploration.ui_map = Some(map_path);
    Ok(exploration)
}

fn history_for(context: &Context, request: &Request, target: &Target) -> History {
    let mut history = request.history.clone();
    if request.read_only.is_some() {
        return history;
    }
    history.add_project_runs(&context.catalogue, target.platform());
    let coverage = request.baseline.as_ref().map(|known| &known.coverage);
    if let Some(coverage) = coverage {
        history.add_baseline(coverage);
    }
    if request.prefers_untried {
        history.put_tried_last(&context.catalogue, coverage);
    }
    history
}

/// Derives the result of one run, and writes the screenshots of its findings.
fn result_of(context: &Context, run: &Run, baseline: Option<&Baseline>) -> Result<Exploration> {
    let known_to_work = match baseline {
        Some(known) => known.working_controls.as_slice(),
        None => &[],
    };
    let mut exploration = Exploration::against(run, known_to_work)?;
    let folder = context.catalogue.output_folder(run.id())?;
    exploration.screenshots = screenshots::write(run, &exploration.findings, &folder)?;
    Ok(exploration)
}

/// Explores the app in one job and seals the run. [`Exploration::of`] derives the result from that run.
pub async fn record(launcher: &Launcher, target: Target, request: &Request) -> Result<Run> {
    let shared = Shared::new(request.allowance.seed, request.history.clone());
    record_job(launcher, target, request, &shared).await
}

async fn record_job(
    launcher: &Launcher,
    target: Target,
    request: &Request,
    shared: &Shared,
) -> Result<Run> {
    let allowance = &request.allowance;
    let mut runner = request.start(launcher, target).await?;
    runner.set_deadline(deadline_after(allowance.timeout));
    let outcome = match &request.read_only {
        Some(read_only) => {
            read_only::run(&mut runner, launcher, read_only, allowance.timeout).await
        }
        None => {
            let credentials = allowance.credentials.as_ref();
            let explorer = Explorer::new(
                &mut runner,
                shared,
                allowance.settings(),
                allowance.timeout,
                credentials,
                None,
            );
            explorer.run().await
        }
    };
    let (_stop_reason, run) = runner.finish(outcome).await?;
    Ok(run)
}

fn deadline_after(timeout: Duration) -> Instant {
    const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    Instant::now() + timeout.min(A_YEAR)
}

/// Whether a step counts against the budget. Waiting, asserting and scrolling into view are free.
fn is_action(action: &Action) -> bool {
    !action.is_assertion()
        && !matches!(
            action,
            Action::Settle | Action::Screenshot { .. } | Action::Reveal { .. }
        )
}

/// Builds a step whose failure does not fail the run. The log gives `reason` as its source.
fn optional_step(action: Action, timeout_ms: u64, reason: &str) -> Step {
    Step {
        timeout_ms: Some(timeout_ms),
        optional: true,
        source: Some(reason.into()),
        ..action.into()
    }
}

/// Builds the action that opens a path on the current origin.
fn open_path(path: &str) -> Action {
    // A path that begins with two slashes would be read as another host.
    let url = if path.starts_with("//") {
        format!("/.{path}")
    } else {
        path.to_owned()
    };
    Action::Open { url }
}

fn current_tree(runner: &Runner) -> Option<Arc<Tree>> {
    let observation = runner.observation()?;
    Some(Arc::clone(&observation.tree))
}
