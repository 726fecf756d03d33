//! `shrink`: the shortest Flow that still shows a run's failure.

mod history;
mod reduce;
mod symptom;
mod trial;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use retap_engine::platform::LaunchOptions;
use retap_engine::support::Context;
use retap_engine::target::Launcher;
use retap_store::{
    Action, Catalogue, Error, FailureCode, Finding, Provenance, Result, Run, Step, files,
};
use schemars::JsonSchema;
use serde::Serialize;

use self::history::Deed;
use self::reduce::Oracle;
use self::symptom::Symptom;
use self::trial::Trials;
use crate::run::verify::{Given, Move, require_secrets, trust};
use crate::script::{FlowHeader, write_flow};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const CONFIRMATIONS: usize = 3;
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone)]
pub struct Request {
    pub run: String,
    /// A finding's id, a prefix of one, or a type.
    pub finding: Option<String>,
    pub out: PathBuf,
    /// Moves the run to another origin.
    pub url: Option<String>,
    pub given: Given,
    /// After this, the shortest Flow found so far is confirmed and written.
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
}

pub async fn shrink(context: &Context, request: Request) -> Result<Shrunk> {
    let run = context.catalogue.open(&request.run)?;
    let mut symptom = Symptom::of(&run, request.finding.as_deref())?;
    let surface = run.surfaces().nth(symptom.surface as usize).cloned();
    let surface = surface.filter(|_| crate::script::fits_a_flow(&run));
    let surface = surface.ok_or_else(|| {
        Error::input(
            FailureCode::RunUnshrinkable,
            "a Flow has one actor, and this run has several",
        )
        .hint("shorten the Scenario by hand")
    })?;
    let mut opening = opening(&run);
    let mut deeds = history::deeds(context, &run, symptom.surface, symptom.end)?;
    if matches!(symptom.proof.action, Action::Upload { .. })
        && let Some(span) = run.timeline().steps.get(symptom.end)
    {
        trust::use_lasting_uploads(context, &run, span, &mut symptom.proof.action)?;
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
    let launcher = Launcher::new(context, released.launch);
    let url = match request.url {
        None => launcher.start_managed(run.provenance()).await?,
        given => given,
    };
    let moved = Move::of(&run, url.as_deref())?;
    let mut email = None;
    for step in opening
        .iter_mut()
        .chain(deeds.iter_mut().map(|deed| &mut deed.step))
        .chain([&mut symptom.proof])
    {
        moved.rewrite(&mut step.action, released.email.as_deref());
        if let Action::Login { email: used, .. } = &step.action {
            email = Some(used.clone());
        }
    }
    require_secrets(
        opening
            .iter()
            .chain(deeds.iter().map(|deed| &deed.step))
            .chain([&symptom.proof]),
        &secrets,
    )?;

    let target = moved.apply(&surface.target);
    let folder = context.catalogue.scratch()?;
    let mut trials = Trials {
        context,
        scratch: Context {
            catalogue: Catalogue::at(folder.path().to_owned(), context.project().clone()),
            ..context.clone()
        },
        launcher,
        target: retap_engine::target::Target::recorded(surface.platform, &secrets.reveal(&target))?,
        secrets,
        name: run.id().to_owned(),
        opening,
        pinned: Vec::new(),
        symptom: &symptom,
        last_place: deeds.len().checked_sub(1),
        deadline: Instant::now() + request.timeout.min(MAX_TIMEOUT),
        count: 0,
        refuted: Vec::new(),
    };
    let steps_before = deeds
        .iter()
        .filter(|deed| !matches!(deed.step.action, Action::Reveal { .. }))
        .count();
    let (shortest, was_elusive) = shorten(&mut trials, deeds).await?;
    let minimal = Instant::now() < trials.deadline;
    let kept: Vec<Step> = shortest
        .iter()
        .chain(&trials.pinned)
        .map(|deed| deed.step.clone())
        .collect();
    let steps = [
        &trials.opening[..],
        &kept,
        std::slice::from_ref(&symptom.proof),
    ]
    .concat();
    let mut replays = Vec::new();
    for round in 1..=CONFIRMATIONS {
        context.progress_at(round, CONFIRMATIONS, "confirming");
        replays.push(trials.confirm(&steps).await?);
    }
    let confirmed = replays.iter().filter(|(has_shown, _)| *has_shown).count();
    let (_, evidence) = replays
        .iter()
        .rfind(|(has_shown, _)| *has_shown)
        .unwrap_or(&replays[0]);
    let flaky = was_elusive || confirmed < CONFIRMATIONS;
    let caveat = if flaky {
        format!("\nFlaky: it showed in {confirmed} of {CONFIRMATIONS} replays.")
    } else {
        String::new()
    };
    let header = FlowHeader {
        name: symptom.title.chars().take(100).collect(),
        platform: surface.platform,
        target,
        email,
        comment: Some(format!(
            "Shrunk from run {}. It fails until this is fixed:\n{}{caveat}",
            run.id(),
            symptom.title
        )),
    };
    files::write_atomically(&request.out, write_flow(&header, &steps)?.as_bytes())?;
    Ok(Shrunk {
        run_id: evidence.id().to_owned(),
        provenance: evidence.provenance().clone(),
        flow: std::path::absolute(&request.out).unwrap_or(request.out),
        title: symptom.title.clone(),
        finding: symptom.finding.clone(),
        steps_before,
        steps_after: kept.len(),
        steps: steps[trials.opening.len()..]
            .iter()
            .map(|step| step.action.to_string())
            .collect(),
        confirmed,
        confirmations: CONFIRMATIONS,
        flaky,
        minimal,
        trials: trials.count,
    })
}

/// The set-up requests, and the launch that follows them.
fn opening(run: &Run) -> Vec<Step> {
    let timeline = run.timeline();
    let actions = || timeline.steps.iter().map(|span| &span.step.action);
    let requests = actions().take_while(|action| matches!(action, Action::Request(_)));
    let launch = actions()
        .find(|action| matches!(action, Action::Launch { .. }))
        .unwrap_or(&Action::Launch { reset: false });
    requests
        .chain([launch])
        .map(|action| action.clone().into())
        .collect()
}

/// The shortest history that shows the failure, and whether the whole one had to be tried more than once.
async fn shorten(trials: &mut Trials<'_>, mut deeds: Vec<Deed>) -> Result<(Vec<Deed>, bool)> {
    let mut guesses = history::guesses(&deeds);
    if trials.symptom.is_an_absence()
        && !deeds.is_empty()
        && trials.test(guesses[0].clone()).await?.is_some()
    {
        // It "fails" with nothing done, and so would go on failing after a fix. What was to bring it about must stay.
        let is_entry = |deed: &&Deed| {
            matches!(
                deed.step.action,
                Action::Type { .. } | Action::Select { .. }
            )
        };
        let entries = deeds.iter().rev().skip(1).take_while(is_entry).count();
        trials.pinned = deeds.split_off(deeds.len() - 1 - entries);
        guesses = history::guesses(&deeds);
    }
    let attempts = guesses.len();
    let retries = std::iter::repeat_n(deeds, CONFIRMATIONS - 1);
    for (attempt, guess) in guesses.into_iter().chain(retries).enumerate() {
        if attempt >= attempts {
            trials.refuted.clear();
        }
        if let Some(failing) = trials.test(guess).await? {
            return Ok((reduce::reduce(failing, trials).await?, attempt >= attempts));
        }
    }
    Err(match Instant::now() < trials.deadline {
        true => Error::check_failed(
            FailureCode::NotReproduced,
            format!("replaying the run does not show this again: {}", trials.symptom.title),
        )
        .hint("it may be fixed, or depend on data that has changed since; start the app afresh and try again"),
        false => Error::check_failed(FailureCode::NotReproduced, "the time ran out before the failure showed again")
            .hint("raise --timeout"),
    })
}
