//! Runs the trials side by side in one browser, and confirms what they find.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use retap_engine::platform::web::Browser;
use retap_engine::support::Context;
use retap_store::{Error, ErrorKind, FaultKind, Result, Run, SurfaceId, lock};
use tokio::sync::{Mutex as AsyncMutex, OnceCell};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tracing::debug;

use super::bundle;
use super::findings::{self, Sighting};
use super::fork::{Fork, Host};
use super::plan::Trial;
use super::trace::Trace;

const OUT_OF_TIME: &str = "the time ran out";
const UNCONFIRMED: &str = "a second fork did not show the same";

/// What became of a trial.
#[derive(Clone)]
pub(super) enum Verdict {
    Handled,
    /// Holds the ids of its findings.
    Broken(Vec<String>),
    /// Holds the reason.
    NotTried(String),
}

/// A finding that two forks showed.
pub(super) struct Confirmed {
    pub trial: Arc<Trial>,
    pub sighting: Sighting,
    /// The second fork.
    pub run: Arc<Run>,
}

/// Findings of several requests that have one cause.
pub(super) struct Cause<'a> {
    /// The one that stands for them all.
    pub first: &'a Confirmed,
    pub ids: Vec<&'a str>,
    pub is_known: bool,
}

#[derive(Default)]
pub(super) struct Searched {
    pub verdicts: Vec<(Arc<Trial>, Verdict)>,
    /// In no order.
    pub confirmed: Vec<Confirmed>,
    pub forks: usize,
    pub has_timed_out: bool,
}

/// A control serves every trial of one recording that acts on the same interactions.
#[derive(PartialEq, Eq, Hash)]
struct ControlKey {
    run_id: String,
    surface: SurfaceId,
    sent_in: usize,
    through: usize,
}

/// A control's trace, or why the recording does not replay that far.
type Control = Result<Arc<Trace>, String>;

pub(super) struct Search {
    host: Host,
    controls: Mutex<HashMap<ControlKey, Arc<OnceCell<Control>>>>,
    /// One lock for each request's name, so that two trials do not confirm the same finding.
    confirming: Mutex<HashMap<String, Arc<AsyncMutex<()>>>>,
    /// By the id of the finding.
    confirmed: Mutex<HashMap<String, Confirmed>>,
    forks: AtomicUsize,
}

/// Runs `jobs` trials at a time, in their order, until all are done or the deadline has come.
pub(super) async fn search(
    context: &Context,
    trials: Vec<Arc<Trial>>,
    jobs: usize,
    deadline: Instant,
) -> Result<Searched> {
    let Some(first) = trials.first() else {
        return Ok(Searched::default());
    };
    let stop = context.cancel.child_token();
    let stoppable = Context {
        cancel: stop.clone(),
        ..context.clone()
    };
    let search = Arc::new(Search::start(stoppable, &first.recording.run, false).await?);
    let mut verdicts = vec![None; trials.len()];
    let mut waiting = trials.iter().cloned().enumerate();
    let mut running = JoinSet::new();
    let mut first_error = None;
    let mut done = 0;
    context.progress_at(0, trials.len(), "trying faults");
    loop {
        while running.len() < jobs
            && !stop.is_cancelled()
            && let Some((position, trial)) = waiting.next()
        {
            let search = Arc::clone(&search);
            running.spawn(async move { (position, search.try_trial(&trial).await) });
        }
        // A fork that is stopped still closes its context and removes its log, so it is waited for.
        let joined = tokio::select! {
            joined = running.join_next() => joined,
            () = sleep_until(deadline), if !stop.is_cancelled() => {
                stop.cancel();
                continue;
            }
        };
        let Some(joined) = joined else { break };
        let (position, outcome) =
            joined.map_err(|error| Error::internal(format!("a fork failed: {error}")))?;
        match search.verdict_of(outcome) {
            Ok(Some(verdict)) => {
                done += 1;
                let line = format!("{}: {}", trials[position].description(), verdict.word());
                context.progress_at(done, trials.len(), line);
                verdicts[position] = Some(verdict);
            }
            Ok(None) => {}
            Err(error) => {
                first_error.get_or_insert(error);
                stop.cancel();
            }
        }
    }
    if context.cancel.is_cancelled() {
        return Err(Error::interrupted());
    }
    match first_error {
        Some(error) => Err(error),
        None => Ok(search.finish(trials, verdicts)),
    }
}

impl Verdict {
    fn word(&self) -> &'static str {
        match self {
            Self::Handled => "handled",
            Self::Broken(_) => "broken",
            Self::NotTried(_) => "not tried",
        }
    }
}

impl Search {
    /// Starts the browser that all the forks share, set up as for this recording.
    pub async fn start(context: Context, recording: &Run, watch: bool) -> Result<Self> {
        let profile = context.catalogue.scratch()?;
        let browser = Arc::new(Browser::launch_to_replay_often(recording, profile, watch).await?);
        Ok(Self {
            host: Host {
                context,
                browser,
                watch,
            },
            controls: Mutex::default(),
            confirming: Mutex::default(),
            confirmed: Mutex::default(),
            forks: AtomicUsize::new(0),
        })
    }

    /// Returns `None` for a trial that was stopped. An error of one fork ends the search only if no other could work.
    fn verdict_of(&self, outcome: Result<Verdict>) -> Result<Option<Verdict>> {
        let error = match outcome {
            Ok(verdict) => return Ok(Some(verdict)),
            Err(error) => error,
        };
        debug!(code = %error.code, "a fork ended with an error");
        match error.kind {
            ErrorKind::Interrupted => Ok(None),
            ErrorKind::Environment if self.host.browser.is_alive() => {
                Ok(Some(Verdict::NotTried(error.message)))
            }
            // The fork's run is not kept, so the error must not refer to it.
            _ => Err(Error {
                run_id: None,
                ..error
            }),
        }
    }

    fn finish(&self, trials: Vec<Arc<Trial>>, verdicts: Vec<Option<Verdict>>) -> Searched {
        let has_timed_out = verdicts.iter().any(Option::is_none);
        let out_of_time = || Verdict::NotTried(OUT_OF_TIME.into());
        let verdicts = verdicts
            .into_iter()
            .map(|verdict| verdict.unwrap_or_else(out_of_time));
        Searched {
            verdicts: trials.into_iter().zip(verdicts).collect(),
            confirmed: lock(&self.confirmed)
                .drain()
                .map(|(_, confirmed)| confirmed)
                .collect(),
            forks: self.forks.load(Ordering::Relaxed),
            has_timed_out,
        }
    }

    async fn try_trial(&self, trial: &Arc<Trial>) -> Result<Verdict> {
        let mut fork = Fork::faulted(&self.host, trial, false).await?;
        let traced = fork.try_fault(trial).await;
        fork.discard().await;
        let sightings = match self.judge(trial, traced?).await? {
            Ok(sightings) if sightings.is_empty() => return Ok(Verdict::Handled),
            Ok(sightings) => sightings,
            Err(reason) => return Ok(Verdict::NotTried(reason)),
        };
        let mut ids: Vec<String> = sightings
            .into_iter()
            .map(|sighting| sighting.finding.id)
            .collect();

        let label = trial.name.label.clone();
        let turn = Arc::clone(lock(&self.confirming).entry(label).or_default());
        let _turn = turn.lock().await;
        // The likeliest fault stands for a finding, even if the fork of another ended first.
        let needs_confirming = |id: &&String| {
            let confirmed_by = self.confirmed_by(id);
            confirmed_by.is_none_or(|kind| kind > trial.fault.kind)
        };
        let unconfirmed: Vec<&String> = ids.iter().filter(needs_confirming).collect();
        if !unconfirmed.is_empty() {
            self.confirm(trial, &unconfirmed).await?;
        }
        ids.retain(|id| self.confirmed_by(id).is_some());
        if ids.is_empty() {
            return Ok(Verdict::NotTried(UNCONFIRMED.into()));
        }
        Ok(Verdict::Broken(ids))
    }

    fn confirmed_by(&self, id: &str) -> Option<FaultKind> {
        let confirmed = lock(&self.confirmed);
        Some(confirmed.get(id)?.trial.fault.kind)
    }

    /// Runs the trial again with screenshots, and keeps that fork if it shows one of these findings.
    async fn confirm(&self, trial: &Arc<Trial>, ids: &[&String]) -> Result<()> {
        let (fork, mut sightings) = self.record(trial).await?;
        sightings.retain(|sighting| ids.contains(&&sighting.finding.id));
        if sightings.is_empty() {
            fork.discard().await;
            return Ok(());
        }
        let run = Arc::new(bundle::keep(&self.host.context, fork, trial, &sightings).await?);
        for sighting in sightings {
            let id = sighting.finding.id.clone();
            let confirmed = Confirmed {
                trial: Arc::clone(trial),
                sighting,
                run: Arc::clone(&run),
            };
            lock(&self.confirmed).insert(id, confirmed);
        }
        Ok(())
    }

    /// Performs a fork with screenshots, and returns it still open, with what it showed.
    pub async fn record(&self, trial: &Trial) -> Result<(Fork, Vec<Sighting>)> {
        let mut fork = Fork::faulted(&self.host, trial, true).await?;
        let judged = match fork.try_fault(trial).await {
            Ok(traced) => self.judge(trial, traced).await,
            Err(error) => Err(error),
        };
        match judged {
            Ok(sightings) => Ok((fork, sightings.unwrap_or_default())),
            Err(error) => {
                fork.discard().await;
                Err(error)
            }
        }
    }

    /// Compares a fork that has ended with its control. The inner error says why that is not possible.
    async fn judge(
        &self,
        trial: &Trial,
        traced: Result<Trace, String>,
    ) -> Result<Result<Vec<Sighting>, String>> {
        self.forks.fetch_add(1, Ordering::Relaxed);
        let trace = match traced {
            Ok(trace) => trace,
            Err(reason) => return Ok(Err(reason)),
        };
        match self.control(trial, trace.through).await? {
            Ok(control) => findings::sightings(trial, &trace, &control).map(Ok),
            Err(reason) => Ok(Err(format!("without the fault, {reason}"))),
        }
    }

    async fn control(&self, trial: &Trial, through: usize) -> Result<Control> {
        let key = ControlKey {
            run_id: trial.recording.run.id().to_owned(),
            surface: trial.fault.surface,
            sent_in: trial.sent_in,
            through,
        };
        let cell = Arc::clone(lock(&self.controls).entry(key).or_default());
        let perform = || async {
            let mut fork = Fork::control(&self.host, &trial.recording).await?;
            let traced = fork.repeat_unfaulted(trial, through).await;
            fork.discard().await;
            let control = traced?.map(Arc::new);
            self.forks.fetch_add(1, Ordering::Relaxed);
            Ok(control)
        };
        cell.get_or_try_init(perform).await.cloned()
    }
}

impl Searched {
    /// Groups the confirmed findings by their cause, most severe first.
    pub fn causes(&self, known_ids: &HashSet<String>) -> Vec<Cause<'_>> {
        let mut ordered: Vec<&Confirmed> = self.confirmed.iter().collect();
        // A cause keeps the id that the baseline knows it by. Which fork ended first must not matter.
        ordered.sort_by_key(|confirmed| {
            let trial = &confirmed.trial;
            let id = &confirmed.sighting.finding.id;
            (
                !known_ids.contains(id),
                trial.sent_in,
                &trial.name.label,
                id,
            )
        });
        let mut causes: Vec<Cause<'_>> = Vec::new();
        for confirmed in ordered {
            let id = confirmed.sighting.finding.id.as_str();
            let fingerprint = &confirmed.sighting.fingerprint;
            let same = causes.iter_mut().find(|cause| {
                fingerprint.is_some() && cause.first.sighting.fingerprint == *fingerprint
            });
            match same {
                Some(cause) => cause.ids.push(id),
                None => causes.push(Cause {
                    first: confirmed,
                    ids: vec![id],
                    is_known: known_ids.contains(id),
                }),
            }
        }
        causes.sort_by_key(|cause| Reverse(cause.first.sighting.finding.severity));
        causes
    }
}
