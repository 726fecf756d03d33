//! The explorer: drives an app that it has never seen, within a budget and without doing harm.
//!
//! - `explorer` is the loop. It asks `frontier` for the next move and `examiner` to check each screen, and it uses
//!   `login_form` and `repetition` to recognise sign-in forms and controls such as Next.
//! - `read_only` is a crawl that only opens pages, and `goal` looks for one screen.
//! - `writes` decides which requests may reach the server.
//! - `result` and `scope` derive the result from the log. `screenshots` and `baseline` add to it.
//! - `init` sets up a project, and may explore it afterwards.

pub mod baseline;
mod examiner;
mod explorer;
mod frontier;
pub mod goal;
pub mod init;
mod login_form;
mod read_only;
mod repetition;
mod result;
mod scope;
mod screenshots;
mod writes;

use std::sync::Arc;
use std::time::Duration;

use retap_store::secrets::PASSWORD;
use retap_store::{Action, Exploring, Purpose, Result, Run, Step, Tree};
use tokio::time::Instant;

use self::baseline::Baseline;
use self::explorer::Explorer;
pub use self::read_only::ReadOnly;
pub use self::result::{Exploration, InputField, ScreenFields};
use crate::map::UiMap;
use crate::runner::{Plan, Runner};
use crate::screen::sign_in::Credentials;
use crate::support::Context;
use crate::target::{LaunchOptions, Launcher, Target};

pub const DEFAULT_ACTIONS: usize = 100;
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
pub const DEFAULT_SEED: u64 = 1;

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
}

impl Request {
    pub fn new(target: Option<String>) -> Self {
        Self {
            target,
            launch: LaunchOptions::default(),
            allowance: Limits::default(),
            baseline: None,
            read_only: None,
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
    let run = record(&launcher, target, request).await?;
    let mut exploration = Exploration::of(&run)?;
    let folder = context.catalogue.output_folder(run.id())?;
    exploration.screenshots = screenshots::write(&run, &exploration.findings, &folder)?;
    if let Some(known) = &request.baseline {
        let regression = baseline::compare_run(&known.findings, &exploration.findings, &run)?;
        exploration.regression = Some(regression);
    }
    let (_, map_path) = UiMap::of_project(&context.catalogue)?;
    exploration.ui_map = Some(map_path);
    Ok(exploration)
}

/// Explores the app and seals the run. [`Exploration::of`] derives the result from that run.
pub async fn record(launcher: &Launcher, target: Target, request: &Request) -> Result<Run> {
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
