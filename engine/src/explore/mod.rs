//! The explorer: drives an app that it has never seen, within a budget, doing no harm.

pub mod baseline;
mod entrance;
mod examiner;
mod explorer;
mod frontier;
pub mod goal;
pub mod init;
mod marks;
mod progress;
mod read_only;
mod result;
mod scope;
mod writes;

use std::time::Duration;

use retap_store::secrets::PASSWORD;
use retap_store::{Exploring, Purpose, Result, Run};
use tokio::time::Instant;

use self::baseline::Baseline;
use self::explorer::Explorer;
pub use self::read_only::ReadOnly;
pub use self::result::{Exploration, InputField, ScreenFields};
use crate::runner::{Plan, Runner};
use crate::screen::sign_in::Credentials;
use crate::support::Context;
use crate::target::LaunchOptions;
use crate::target::{Launcher, Target};

pub const DEFAULT_ACTIONS: usize = 100;
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
pub const DEFAULT_SEED: u64 = 1;

/// What an exploration may spend and do.
#[derive(Clone)]
pub struct Allowance {
    pub actions: usize,
    pub timeout: Duration,
    pub seed: u64,
    pub allow_destructive: bool,
    pub credentials: Option<Credentials>,
}

impl Default for Allowance {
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

impl Allowance {
    fn terms(&self) -> Exploring {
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
    /// A `TARGET`; absent, the project's.
    pub target: Option<String>,
    pub launch: LaunchOptions,
    pub allowance: Allowance,
    pub baseline: Option<Baseline>,
    /// Present for a read-only pass; `target` is then its first URL.
    pub read_only: Option<ReadOnly>,
}

impl Request {
    pub fn new(target: Option<String>) -> Self {
        Self {
            target,
            launch: LaunchOptions::default(),
            allowance: Allowance::default(),
            baseline: None,
            read_only: None,
        }
    }

    /// The launcher keeps a managed app running.
    async fn prepare(&self, context: &Context) -> Result<(Launcher, Target)> {
        let launcher = Launcher::new(
            context,
            LaunchOptions {
                confine: true,
                ..self.launch.clone()
            },
        );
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
        Runner::start_guarded(launcher, plan, writes).await
    }
}

pub async fn explore(context: &Context, request: &Request) -> Result<Exploration> {
    let (launcher, target) = request.prepare(context).await?;
    let run = record(&launcher, target, request).await?;
    let mut exploration = Exploration::of(&run)?;
    let folder = context.catalogue.output_folder(run.id())?;
    exploration.screenshots = marks::write(&run, &exploration.findings, &folder)?;
    if let Some(known) = &request.baseline {
        let regression = baseline::compare_run(&known.findings, &exploration.findings, &run)?;
        exploration.regression = Some(regression);
    }
    exploration.ui_map = Some(crate::map::UiMap::of_project(&context.catalogue)?.1);
    Ok(exploration)
}

/// Explores and seals the run, of which [`Exploration::of`] gives the result.
pub async fn record(launcher: &Launcher, target: Target, request: &Request) -> Result<Run> {
    let allowance = &request.allowance;
    let mut runner = request.start(launcher, target).await?;
    runner.end_by(deadline_after(allowance.timeout));
    let outcome = match &request.read_only {
        Some(read_only) => {
            read_only::run(&mut runner, launcher, read_only, allowance.timeout).await
        }
        None => {
            let credentials = allowance.credentials.as_ref();
            Explorer::new(
                &mut runner,
                allowance.terms(),
                allowance.timeout,
                credentials,
                None,
            )
            .run()
            .await
            .map(drop)
        }
    };
    Ok(runner.finish(outcome).await?.1)
}

fn deadline_after(timeout: Duration) -> Instant {
    const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    Instant::now() + timeout.min(A_YEAR)
}
