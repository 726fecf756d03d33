//! `verify RUN... --offline --frontend`: replays many recordings on a new build, and lists what it has changed.
//!
//! `recordings` finds the runs and their accepted baselines. `supervisor` replays one of them past its differences, with
//! `retarget` for controls that were renamed. `result` puts together what [`crate::inspect::changes`] makes of the logs.

mod recordings;
mod result;
mod retarget;
mod supervisor;

use std::collections::hash_map::{Entry, HashMap};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::available_parallelism;

use retap_engine::platform::web::{Browser, FrontendBuild, Isolation};
use retap_engine::support::Context;
use retap_store::{Error, ErrorKind, FailureCode, IoContext, ResponseSource, Result, Run};
use tokio::task::{JoinSet, spawn_blocking};

pub(crate) use self::recordings::{has_accepted_baseline, is_folder};
use self::result::Replayed;
pub use self::result::{Regression, RunResult, Unverified};
use super::{offline, pixels};
use crate::inspect::changes;
use crate::support::app_queue::{App, AppQueue, app_of};

/// A replay leaves its core idle while it waits for a frame, so one more keeps the cores busy.
const SPARE_JOBS: usize = 1;
const MAX_DEFAULT_JOBS: usize = 8;

#[derive(Clone, Default)]
pub struct RegressionRequest {
    /// Runs, and folders of bundles.
    pub runs: Vec<String>,
    /// A URL or a folder. Without it, each run is replayed with its own code.
    pub frontend: Option<String>,
    /// Makes what the new build shows the baseline of each run that differs.
    pub accept: bool,
    pub jobs: Option<usize>,
    /// The folder for the review page.
    pub out: Option<PathBuf>,
    pub watch: bool,
}

/// The browsers of a suite, by the flags that they were started with.
type Browsers = HashMap<&'static [&'static str], Arc<Browser>>;

/// What all the replays of one command share.
#[derive(Clone)]
struct Replayer {
    context: Context,
    browsers: Browsers,
    build: Option<FrontendBuild>,
    watch: bool,
}

pub async fn regression(context: &Context, request: RegressionRequest) -> Result<Regression> {
    let build = request
        .frontend
        .as_deref()
        .map(offline::frontend_build)
        .transpose()?;
    let names = recordings::find(context, &request.runs)?;
    if let Some(folder) = &request.out {
        fs::create_dir_all(folder).while_trying("create the folder", folder)?;
    }
    let (browsers, apps) = launch_browsers(context, &names, request.watch).await?;
    let replayer = Replayer {
        context: context.clone(),
        browsers,
        build,
        watch: request.watch,
    };
    let cores = available_parallelism().map_or(1, usize::from);
    let jobs = request
        .jobs
        .unwrap_or((cores + SPARE_JOBS).min(MAX_DEFAULT_JOBS));
    let outcomes = replayer.replay_all(&names, apps, jobs.max(1)).await?;
    let frontend = replayer.build.as_ref().map(FrontendBuild::to_string);
    drop(replayer);

    let mut replayed = Vec::new();
    let mut unverified = Vec::new();
    let mut first_error = None;
    for (name, outcome) in names.into_iter().zip(outcomes) {
        match outcome {
            Ok(run) => replayed.push(run),
            Err(error) => {
                unverified.push(Unverified::of(name, &error));
                first_error.get_or_insert(error);
            }
        }
    }
    if let Some(error) = first_error
        && replayed.is_empty()
    {
        return Err(error);
    }
    Regression::conclude(context, &request, frontend, replayed, unverified)
}

/// Returns the browsers that the runs need, and the app of each run.
///
/// A captured test had another mouse than retap's own runs have, and a page's media queries can tell.
async fn launch_browsers(
    context: &Context,
    names: &[String],
    watch: bool,
) -> Result<(Browsers, Vec<App>)> {
    let mut apps = Vec::new();
    let mut browsers = Browsers::new();
    for name in names {
        let recording = context.catalogue.open(name)?;
        apps.push(app_of(&recording.provenance().target));
        if let Entry::Vacant(entry) = browsers.entry(Browser::replay_flags(&recording)) {
            let profile = context.catalogue.scratch()?;
            let browser = Browser::launch_to_replay_often(&recording, profile, watch).await?;
            entry.insert(Arc::new(browser));
        }
    }
    Ok((browsers, apps))
}

impl Replayer {
    /// Returns the outcome of each run, in order. After an error that would stop every run, no more are started.
    async fn replay_all(
        &self,
        names: &[String],
        apps: Vec<App>,
        jobs: usize,
    ) -> Result<Vec<Result<Replayed>>> {
        let by_app = apps.into_iter().zip(names.iter().cloned().enumerate());
        let mut waiting = AppQueue::new(by_app);
        let mut running = JoinSet::new();
        let mut outcomes = Vec::new();
        let mut fatal_error = None;
        self.context.progress_at(0, names.len(), "replaying");
        loop {
            while fatal_error.is_none()
                && running.len() < jobs
                && let Some((app, (position, name))) = waiting.start()
            {
                let replayer = self.clone();
                running.spawn(async move { (app, position, replayer.replay(name).await) });
            }
            let Some(joined) = running.join_next().await else {
                break;
            };
            let (app, position, outcome) =
                joined.map_err(|error| Error::internal(format!("a replay broke: {error}")))?;
            waiting.end(app);
            match &outcome {
                Ok(replayed) => {
                    let message = format!("replayed {}", replayed.result.name);
                    self.context
                        .progress_at(outcomes.len() + 1, names.len(), message);
                }
                Err(error)
                    if matches!(error.kind, ErrorKind::Interrupted | ErrorKind::Environment) =>
                {
                    fatal_error.get_or_insert(error.clone());
                }
                Err(_) => {}
            }
            outcomes.push((position, outcome));
        }
        if let Some(error) = fatal_error {
            return Err(error);
        }
        outcomes.sort_by_key(|(position, _)| *position);
        Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
    }

    async fn replay(&self, name: String) -> Result<Replayed> {
        let context = &self.context;
        let recording = Arc::new(context.catalogue.open(&name)?);
        // The recorded code is expected to show the recorded screens, whatever was accepted for later builds.
        let accepted = match self.build {
            Some(_) => recordings::accepted_baseline(context, &recording)?,
            None => None,
        };
        let baseline = accepted.map_or(Arc::clone(&recording), Arc::new);
        let uploads = context.catalogue.scratch()?;
        let steps = offline::offline_steps(&recording, uploads.path())?;
        let playbacks = offline::playbacks(&recording, self.build.as_ref());
        let Some(browser) = self.browsers.get(Browser::replay_flags(&recording)) else {
            return Err(Error::internal(format!(
                "no browser was started for {name}"
            )));
        };
        let isolation = Isolation::Warm.unless_watched(self.watch);
        let mut runner =
            offline::start(context, browser, &recording, &playbacks, isolation).await?;
        let outcome =
            supervisor::perform(&mut runner, &recording, &baseline, steps, &playbacks).await;
        let ((), replay) = runner.finish(outcome).await?;
        if self.build.is_some() {
            require_use_of_build(&replay)?;
        }
        let unanswered = playbacks
            .iter()
            .flat_map(|playback| playback.unanswered())
            .collect();
        let comparing = spawn_blocking(move || {
            let replay = Arc::new(replay);
            let sightings = changes::compare(&recording, &baseline, &replay)?;
            let mut result = RunResult::new(name, &recording, &baseline, &replay, &sightings)?;
            result.pixels_not_compared = pixels::why_not_comparable(&baseline, &replay);
            result.unanswered_requests = unanswered;
            Ok(Replayed { result, sightings })
        });
        let compared = comparing.await;
        compared.map_err(|error| Error::internal(format!("a comparison broke: {error}")))?
    }
}

/// Fails if the recording gave the page everything, since the replay would then pass whatever the build holds.
fn require_use_of_build(replay: &Run) -> Result<()> {
    let timeline = replay.timeline();
    let mut responses = timeline
        .exchanges
        .iter()
        .filter_map(|exchange| exchange.response);
    if responses.any(|response| response.served_by == ResponseSource::Frontend) {
        return Ok(());
    }
    let target = &replay.provenance().target;
    let message = format!("the replay of {target} took no file from the new build");
    Err(Error::input(FailureCode::TargetInvalid, message)
        .hint("give --frontend a build of the app that the run recorded"))
}
