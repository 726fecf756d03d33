//! `shrink`: finds the shortest Flow that still shows a run's failure.
//!
//! `symptom` identifies the failure, and `history` lists the steps before it and guesses shorter
//! lists. `trial` replays a candidate list. `reduce` removes steps from the first guess that fails.

mod history;
mod reduce;
mod symptom;
mod trial;

use std::iter;
use std::path::{self, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use retap_engine::platform::LaunchOptions;
use retap_engine::support::Context;
use retap_engine::target::{Launcher, Target};
use retap_store::{
    Action, Catalogue, Error, FailureCode, Finding, Provenance, Result, Run, Step, Surface,
    SurfaceId, files,
};
use schemars::JsonSchema;
use serde::Serialize;
use tracing::debug;

use self::history::Interaction;
use self::reduce::Oracle;
use self::symptom::Symptom;
use self::trial::Trials;
use crate::run::verify::setup::{TestSetup, undescribed_inputs};
use crate::run::verify::{Relocation, SuppliedSecrets, require_secrets, trust};
use crate::script::{FlowHeader, browser_for_flow, fits_a_flow, write_flow};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// How often the final Flow is replayed to check that it shows the failure.
const CONFIRMATIONS: usize = 3;
const MAX_NAME_LENGTH: usize = 100;
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone)]
pub struct Request {
    pub run: String,
    /// A finding's id, a prefix of one, or a type.
    pub finding: Option<String>,
    pub out: PathBuf,
    /// Another origin to replay the run on.
    pub url: Option<String>,
    pub given: SuppliedSecrets,
    /// The time after which the shortest Flow found so far is confirmed and written.
    pub timeout: Duration,
    pub launch: LaunchOptions,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Shrunk {
    /// The recording of the Flow showing the failure.
    pub run_id: String,
    pub provenance: Provenance,
    pub flow: PathBuf,
    /// What fails.
    pub title: String,
    pub finding: Option<Finding>,
    /// The actions that led up to the failure. Neither count has the launch or the step that fails.
    pub steps_before: usize,
    pub steps_after: usize,
    /// The Flow's steps, in words.
    pub steps: Vec<String>,
    /// In how many of `confirmations` replays the Flow showed the failure.
    pub confirmed: usize,
    pub confirmations: usize,
    pub flaky: bool,
    /// False if the time ran out while steps could perhaps still be taken out.
    pub minimal: bool,
    pub trials: usize,
    /// For a captured run: what its test set up, and the Flow goes without.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_carried_over: Vec<String>,
}

/// Shrinks a run's failure, and writes the resulting Flow to `request.out`.
pub async fn shrink(context: &Context, request: Request) -> Result<Shrunk> {
    let run = Arc::new(context.catalogue.open(&request.run)?);
    trust::require_no_foreign_commands(context, &run, &request.run)?;
    let mut symptom = Symptom::of(&run, request.finding.as_deref())?;
    let surface = flow_surface(&run, symptom.surface)?;
    let setup = TestSetup::of(&run, symptom.surface)?;
    let mut opening = opening(&run, &setup);
    let mut history = history::interactions(context, &run, symptom.surface, symptom.end)?;
    if let Some(span) = run.timeline().steps.get(symptom.end) {
        trust::use_durable_uploads(context, &run, span, &mut symptom.failing_step.action)?;
    }

    let url = request.url.as_deref();
    let released = trust::release(
        context,
        &run,
        symptom.surface,
        request.given,
        url,
        request.launch,
    )?;
    let secrets = released.secrets;
    let mut browser = released.browsers[symptom.surface as usize].clone();
    let options = &mut browser.choice.options;
    options.clock = options.clock.or(setup.start_time());
    let mut not_carried_over = setup.flow_gaps();
    not_carried_over.extend(undescribed_inputs(&run));
    if options.storage_state_file().is_none() && options.sign_in.is_none() {
        not_carried_over.extend(setup.storage_gap());
    }
    let launcher = Launcher::new(context, released.launch);
    let url = match request.url {
        None => launcher.start_managed(run.provenance()).await?,
        given => given,
    };
    let relocation = Relocation::of(&run, url.as_deref())?;
    let mut all_steps: Vec<&mut Step> = opening.iter_mut().collect();
    all_steps.extend(history.iter_mut().map(|interaction| &mut interaction.step));
    all_steps.push(&mut symptom.failing_step);
    let mut email = None;
    for step in &mut all_steps {
        relocation.rewrite(&mut step.action, released.email.as_deref());
        if let Action::Login { email: used, .. } = &step.action {
            email = Some(used.clone());
        }
    }
    require_secrets(all_steps.iter().map(|step| &**step), &secrets)?;

    let target = relocation.apply(&surface.target);
    let folder = context.catalogue.scratch()?;
    let mut trials = Trials {
        context,
        scratch: Context {
            catalogue: Catalogue::at(folder.path().to_owned(), context.project().clone()),
            ..context.clone()
        },
        launcher,
        target: Target::recorded(surface.platform, &secrets.reveal(&target))?,
        browser,
        secrets,
        recording: Arc::clone(&run),
        name: run.id().to_owned(),
        opening,
        pinned: Vec::new(),
        symptom: &symptom,
        last_position: history.len().checked_sub(1),
        deadline: Instant::now() + request.timeout.min(MAX_TIMEOUT),
        count: 0,
        ruled_out: Vec::new(),
    };
    let steps_before = history
        .iter()
        .filter(|interaction| !matches!(interaction.step.action, Action::Reveal { .. }))
        .count();
    let shortened = shorten(&mut trials, history)
        .await
        .map_err(|error| blame_gaps(error, &not_carried_over))?;
    let minimal = !trials.is_out_of_time();
    debug!(trials = trials.count, minimal, "the search has ended");

    let mut steps = trials.opening.clone();
    for interaction in shortened.history.iter().chain(&trials.pinned) {
        steps.push(interaction.step.clone());
    }
    steps.push(symptom.failing_step.clone());
    let (confirmed, evidence) = confirm(&trials, &steps).await?;
    let flaky = shortened.needed_retry || confirmed < CONFIRMATIONS;

    let mut comment = format!(
        "Shrunk from run {}. It fails until this is fixed:\n{}",
        run.id(),
        symptom.title
    );
    if flaky {
        comment += &format!("\nFlaky: it showed in {confirmed} of {CONFIRMATIONS} replays.");
    }
    let header = FlowHeader {
        name: symptom.title.chars().take(MAX_NAME_LENGTH).collect(),
        platform: surface.platform,
        target,
        browser: browser_for_flow(context, &evidence)?,
        email,
        comment: Some(comment),
    };
    files::write_atomically(&request.out, write_flow(&header, &steps)?.as_bytes())?;
    let after_opening = &steps[trials.opening.len()..];
    Ok(Shrunk {
        run_id: evidence.id().to_owned(),
        provenance: evidence.provenance().clone(),
        flow: path::absolute(&request.out).unwrap_or(request.out),
        title: symptom.title.clone(),
        finding: symptom.finding.clone(),
        steps_before,
        steps_after: shortened.history.len() + trials.pinned.len(),
        steps: after_opening
            .iter()
            .map(|step| step.action.to_string())
            .collect(),
        confirmed,
        confirmations: CONFIRMATIONS,
        flaky,
        minimal,
        trials: trials.count,
        not_carried_over,
    })
}

/// A captured test's failure may need the set-up that the trials went without.
fn blame_gaps(error: Error, gaps: &[String]) -> Error {
    if error.code != FailureCode::NotReproduced || gaps.is_empty() {
        return error;
    }
    error.hint(format!(
        "`verify --offline` shows it as it was; the trials went without {}",
        gaps.join(", and ")
    ))
}

/// Returns the surface of the failure, provided that one Flow can express the run.
fn flow_surface(run: &Run, id: SurfaceId) -> Result<&Surface> {
    if let Some(surface) = run.surfaces().nth(id as usize)
        && fits_a_flow(run)
    {
        return Ok(surface);
    }
    let message = "a Flow has one actor, and this run has several";
    Err(Error::input(FailureCode::RunUnshrinkable, message).hint("shorten the Scenario by hand"))
}

/// Returns the run's set-up requests and stubs, and the launch that follows them.
fn opening(run: &Run, setup: &TestSetup) -> Vec<Step> {
    let timeline = run.timeline();
    let actions = || timeline.steps.iter().map(|span| span.step.written_action());
    let requests = actions().take_while(|action| action.is_preparation());
    let mut steps: Vec<Step> = requests.cloned().map(Step::from).collect();
    for stub in setup.stubs() {
        steps.push(Action::Stub(Box::new(stub.clone())).into());
    }
    let launch = actions().find(|action| matches!(action, Action::Launch { .. }));
    let launch = launch.cloned().unwrap_or(Action::Launch { reset: false });
    steps.push(launch.into());
    steps
}

struct Shortened {
    history: Vec<Interaction>,
    /// Whether the whole history had to be tried more than once before the failure showed.
    needed_retry: bool,
}

/// Finds the shortest history that shows the failure.
async fn shorten(trials: &mut Trials<'_>, mut history: Vec<Interaction>) -> Result<Shortened> {
    let mut guesses = history::guesses(&history);
    if trials.symptom.is_an_absence()
        && !history.is_empty()
        && trials.test(guesses[0].clone()).await?.is_some()
    {
        // The step fails even if nothing is done, so that Flow would still fail after a fix. The
        // interactions that should have produced the missing element must stay.
        trials.pinned = split_off_last_submission(&mut history);
        debug!(
            pinned = trials.pinned.len(),
            "the step fails with nothing done, so the last steps are kept"
        );
        guesses = history::guesses(&history);
    }
    let guess_count = guesses.len();
    let retries = iter::repeat_n(history, CONFIRMATIONS - 1);
    for (attempt, guess) in guesses.into_iter().chain(retries).enumerate() {
        let is_retry = attempt >= guess_count;
        if is_retry {
            debug!("no guess showed the failure, so the whole history is tried again");
            trials.ruled_out.clear();
        }
        if let Some(failing) = trials.test(guess).await? {
            let history = reduce::reduce(failing, trials).await?;
            return Ok(Shortened {
                history,
                needed_retry: is_retry,
            });
        }
    }
    if trials.is_out_of_time() {
        let message = "the time ran out before the failure showed again";
        return Err(
            Error::check_failed(FailureCode::NotReproduced, message).hint("raise --timeout")
        );
    }
    let message = format!(
        "replaying the run does not show this again: {}",
        trials.symptom.title
    );
    let hint = "it may be fixed, or depend on data that has changed since; start the app afresh and try again";
    Err(Error::check_failed(FailureCode::NotReproduced, message).hint(hint))
}

/// Removes and returns the last interaction and the form inputs directly before it.
///
/// The history must not be empty.
fn split_off_last_submission(history: &mut Vec<Interaction>) -> Vec<Interaction> {
    let mut start = history.len() - 1;
    while start > 0
        && matches!(
            history[start - 1].step.action,
            Action::Type { .. } | Action::Select { .. }
        )
    {
        start -= 1;
    }
    history.split_off(start)
}

/// Replays the final steps several times, and returns how often the failure showed.
///
/// The returned run is the last one that showed it, or the first one if none did.
async fn confirm(trials: &Trials<'_>, steps: &[Step]) -> Result<(usize, Run)> {
    let mut confirmed = 0;
    let mut evidence = None;
    for round in 1..=CONFIRMATIONS {
        trials
            .context
            .progress_at(round, CONFIRMATIONS, "confirming");
        let run = trials.record(steps).await?;
        let has_shown = trials.symptom.shows_in(&run)?.is_some();
        debug!(round, has_shown, "a confirmation ended");
        if has_shown {
            confirmed += 1;
        }
        if has_shown || evidence.is_none() {
            evidence = Some(run);
        }
    }
    Ok((
        confirmed,
        evidence.expect("there is at least one confirmation"),
    ))
}
