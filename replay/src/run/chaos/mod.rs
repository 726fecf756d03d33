//! `chaos`: replays recordings offline many times, with one fault in each, and reports what breaks.
//!
//! One such replay is a *fork*. It follows the recording until its fault strikes, lets a minute of the page's clock
//! pass, and is then compared with a *control*: a fork that does the same without a fault.
//!
//! 1. `recording` prepares a run's steps. `candidates` lists its requests, with `lazy_scripts`, and `names` says which are alike.
//! 2. `plan` lists the faults to try as *trials*, and `faults` says what each kind does to a request.
//! 3. `search` runs the trials side by side. `fork` performs one, and `trace` holds what it showed.
//! 4. `symptoms` compares a fork with its control, and `findings` makes one finding of each cause.
//! 5. `result` and `page` report them, and `flow` writes each as a Flow.
//!
//! `bundle` keeps the fork that confirmed a finding, and replays such a bundle for `verify --offline`.

mod bundle;
mod candidates;
mod faults;
mod findings;
mod flow;
mod fork;
mod lazy_scripts;
mod names;
mod page;
mod plan;
mod recording;
mod result;
mod search;
mod symptoms;
mod trace;

use std::collections::HashSet;
use std::num::NonZero;
use std::path::{self, PathBuf};
use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use retap_engine::explore::baseline::Baseline;
use retap_engine::support::Context;
use retap_store::{Error, FailureCode, IoContext, Result};
use tokio::time::Instant;

pub use self::bundle::replay;
pub use self::faults::{describe_fault, fault_label};
use self::recording::Recording;
pub use self::result::{Cell, Chaos, ChaosFinding, Outcome, RequestRow};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
pub const MAX_JOBS: usize = 64;
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// A fork spends much of its time waiting for frames, so there are more forks than cores, up to this many.
const MAX_DEFAULT_JOBS: usize = 8;

#[derive(Clone, Default)]
pub struct Request {
    pub runs: Vec<String>,
    pub timeout_seconds: Option<u64>,
    /// How many forks run at a time.
    pub jobs: Option<usize>,
    /// An earlier result, whose findings do not fail this one.
    pub baseline: Option<PathBuf>,
    /// The ids of further findings that are known.
    pub known_ids: HashSet<String>,
    /// The folder for the page, the screenshots, the Flows and copies of the bundles.
    pub out: Option<PathBuf>,
}

/// Tries faults on the recordings until all have been tried or the time is up.
pub async fn chaos(context: &Context, request: Request) -> Result<Chaos> {
    let began = Instant::now();
    let deadline = began + request.timeout()?;
    let jobs = request.jobs()?;
    let known_ids = request.all_known_ids()?;
    let recordings = request.recordings(context)?;
    let Some(first) = recordings.first() else {
        return Err(invalid("no run was named", "give a run, such as `latest`"));
    };
    let folder = match &request.out {
        Some(folder) => path::absolute(folder).while_trying("find", folder)?,
        None => {
            let folder = context.catalogue.output_folder(first.run.id())?;
            folder.join("chaos")
        }
    };
    let mut page = page::Page::create(&folder)?;

    let trials = plan::trials(&recordings)?;
    let searched = search::search(context, trials, jobs, deadline).await?;
    let causes = searched.causes(&known_ids);
    let mut result = Chaos::of(&recordings, &searched, &causes, page.path());
    for (finding, cause) in result.findings.iter_mut().zip(&causes) {
        let confirmed = cause.first;
        finding.screenshot = page.add_screenshot(confirmed)?;
        finding.flow = flow::write(context, confirmed, &folder)?;
        if request.out.is_some() {
            finding.bundle = folder.join(format!("{}.retap", finding.finding.id));
            confirmed.run.export(&finding.bundle, false)?;
        }
    }
    result.duration_ms = began.elapsed().as_millis() as u64;
    page.write(&result)?;
    Ok(result)
}

impl Request {
    fn timeout(&self) -> Result<Duration> {
        match self.timeout_seconds {
            None => Ok(DEFAULT_TIMEOUT),
            Some(0) => Err(invalid(
                "the timeout is 0 seconds",
                "give at least 1, or leave it out",
            )),
            Some(seconds) => Ok(Duration::from_secs(seconds).min(MAX_TIMEOUT)),
        }
    }

    fn jobs(&self) -> Result<usize> {
        let Some(jobs) = self.jobs else {
            let cores = available_parallelism().map_or(1, NonZero::get);
            return Ok((cores + 1).min(MAX_DEFAULT_JOBS));
        };
        if !(1..=MAX_JOBS).contains(&jobs) {
            let message = format!("{jobs} forks cannot run at a time");
            return Err(invalid(&message, &format!("give from 1 to {MAX_JOBS}")));
        }
        Ok(jobs)
    }

    fn all_known_ids(&self) -> Result<HashSet<String>> {
        let mut ids = self.known_ids.clone();
        let Some(path) = &self.baseline else {
            return Ok(ids);
        };
        let baseline = Baseline::read(path).map_err(|error| match error.code {
            FailureCode::BaselineInvalid => {
                error.hint("make one with `retap chaos RUN --json > FILE`")
            }
            _ => error,
        })?;
        ids.extend(baseline.findings.into_iter().map(|finding| finding.id));
        Ok(ids)
    }

    /// Opens each run once, however often it is named.
    fn recordings(&self, context: &Context) -> Result<Vec<Arc<Recording>>> {
        let mut recordings: Vec<Arc<Recording>> = Vec::new();
        for name in &self.runs {
            let run = context.catalogue.open(name)?;
            if recordings.iter().all(|other| other.run.id() != run.id()) {
                recordings.push(Arc::new(Recording::of(context, run, name)?));
            }
        }
        Ok(recordings)
    }
}

fn invalid(message: &str, hint: &str) -> Error {
    Error::input(FailureCode::ConfigInvalid, message).hint(hint)
}
