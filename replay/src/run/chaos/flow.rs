//! Writes a finding as a Flow that brings on its fault with a `stub`, and fails until the app copes.

use std::path::{Path, PathBuf};

use retap_engine::platform::web::Injection;
use retap_engine::screen::patterns::matches_url;
use retap_engine::support::Context;
use retap_store::{
    Action, FaultKind, Platform, Result, Step, StepSpan, StepStatus, Stub, StubContent, StubReply,
    TextPattern, files,
};
use url::{Position, Url};

use super::fork::WAIT_MS;
use super::plan::Trial;
use super::recording::acts;
use super::search::Confirmed;
use super::symptoms::Kind;
use crate::run::verify::trust;
use crate::script::{FlowHeader, browser_for_flow, durable_action, fits_a_flow, write_flow};

const MAX_NAME_CHARS: usize = 100;
/// How long a stub holds a response back while the Flow takes its next action.
const DELAY_MS: u64 = 3000;
/// How long the Flow gives the app to react, before it checks that something has not happened.
const REACTION_MS: u64 = 1000;
/// How long an app that has been fixed may go on retrying before it shows an error.
const RETRIES_MS: u64 = 15_000;
const STORM_MS: u64 = 5000;

/// Returns the path of the Flow, or `None` if no Flow can express the finding.
pub(super) fn write(
    context: &Context,
    confirmed: &Confirmed,
    folder: &Path,
) -> Result<Option<PathBuf>> {
    let trial = &confirmed.trial;
    let run = &trial.recording.run;
    let (Some(stub), Some(assertion)) = (stub_of(trial), &confirmed.sighting.assertion) else {
        return Ok(None);
    };
    if !fits_a_flow(run) || trial.recording.has_foreign_commands {
        return Ok(None);
    }
    let mut steps = steps_with(context, confirmed, stub)?;
    steps.extend(closing_steps(confirmed, assertion.clone()));
    let email = steps.iter().find_map(|step| match &step.action {
        Action::Login { email, .. } => Some(email.clone()),
        _ => None,
    });
    let finding = &confirmed.sighting.finding;
    let comment = format!(
        "Written by `retap chaos` from run {}. It fails until finding {} is fixed:\n{}",
        run.id(),
        finding.id,
        finding.title
    );
    let name = format!("No {} when {}", finding.kind, trial.description());
    let header = FlowHeader {
        name: name.chars().take(MAX_NAME_CHARS).collect(),
        platform: Platform::Web,
        target: run.provenance().target.clone(),
        browser: browser_for_flow(context, run)?,
        email,
        comment: Some(comment),
    };
    let path = folder.join(format!("{}.yml", finding.id));
    files::write_atomically(&path, write_flow(&header, &steps)?.as_bytes())?;
    Ok(Some(path))
}

/// A stub cannot reach a socket.
fn stub_of(trial: &Trial) -> Option<Stub> {
    let mut stub = Stub {
        method: Some(trial.fault.method.clone()),
        url: TextPattern::from(trial.name.pattern.as_str()),
        reply: StubReply::Network,
        delay_ms: 0,
        times: None,
    };
    match &trial.injected.injection {
        Injection::Answer {
            status,
            headers,
            body,
        } => {
            let headers = headers.iter().cloned();
            stub.reply = StubReply::Response {
                http_status: *status,
                headers: headers.map(|header| (header.0, header.1)).collect(),
                content: StubContent::Text(String::from_utf8_lossy(body).into_owned()),
            };
        }
        Injection::CutOff => stub.reply = StubReply::Failure,
        Injection::Stall if trial.fault.kind == FaultKind::NoAnswer => {
            stub.reply = StubReply::Failure;
            stub.delay_ms = 2 * WAIT_MS;
        }
        Injection::Stall => stub.delay_ms = DELAY_MS,
        Injection::Delay => {
            let url = Url::parse(&trial.fault.url).ok()?;
            // Alike requests may come before it in the same step, and only its query tells it from those.
            if trial.fault.kind == FaultKind::Swap {
                stub.url = TextPattern::from(&url[Position::BeforePath..Position::AfterQuery]);
            }
            stub.delay_ms = DELAY_MS;
            stub.times = Some(1);
        }
        Injection::DropChannel => return None,
    }
    Some(stub)
}

/// The recorded steps up to the finding. From the stub on, the recording's assertions no longer hold and are left out.
fn steps_with(context: &Context, confirmed: &Confirmed, stub: Stub) -> Result<Vec<Step>> {
    let trial = &confirmed.trial;
    let recording = &trial.recording;
    let timeline = recording.run.timeline();
    let faulted_at = recording.interactions[trial.sent_in].steps.start;
    let end = recording.interactions[confirmed.sighting.last_interaction]
        .steps
        .end;
    let mut steps = Vec::new();
    for (position, span) in timeline.steps[..end].iter().enumerate() {
        if position == faulted_at {
            steps.push(Action::Stub(Box::new(stub.clone())).into());
        }
        let action = &span.step.action;
        let is_needed = position < faulted_at || acts(action) || !action.outputs().is_empty();
        if span.surface != trial.fault.surface || !is_needed || !is_repeatable(span) {
            continue;
        }
        let mut step = Step {
            action: durable_action(&recording.run, span)?,
            template: None,
            // An app that has been fixed may not offer the next actions while it lacks its data.
            optional: position > faulted_at && trial.fault.kind != FaultKind::Late,
            ..span.step.clone()
        };
        trust::use_durable_uploads(context, &recording.run, span, &mut step.action)?;
        if position == faulted_at && trial.fault.kind == FaultKind::DoubleSubmit {
            step.action = twice(step.action);
        }
        steps.push(step);
    }
    Ok(steps)
}

/// The steps of the branch that the recording took stand in the Flow without their condition.
fn is_repeatable(span: &StepSpan<'_>) -> bool {
    let status = span.result.map(|result| result.status);
    let is_bound_to_its_script = matches!(
        span.step.action,
        Action::If { .. }
            | Action::AssertScreenshot { .. }
            | Action::AssertAi { .. }
            | Action::Settle
    );
    status == Some(StepStatus::Passed) && !is_bound_to_its_script
}

fn twice(action: Action) -> Action {
    match action {
        Action::Tap { target } => Action::DoubleTap { target },
        Action::Press { key, target, .. } => Action::Press {
            key,
            target,
            times: 2,
        },
        other => other,
    }
}

/// Waits for the fault to have its effect, and asserts that the symptom is not there.
fn closing_steps(confirmed: &Confirmed, assertion: Action) -> [Step; 2] {
    let trial = &confirmed.trial;
    let sighting = &confirmed.sighting;
    let ms = match trial.fault.kind {
        _ if sighting.kinds[0] == Kind::RetryStorm => STORM_MS,
        FaultKind::Swap | FaultKind::Late | FaultKind::DoubleSubmit => DELAY_MS + REACTION_MS,
        _ => REACTION_MS,
    };
    let mut assertion = Step::from(assertion);
    if trial.fault.kind == FaultKind::NoAnswer {
        assertion.timeout_ms = Some(WAIT_MS);
    } else if sighting.kinds[0] == Kind::EndlessSpinner {
        assertion.timeout_ms = Some(RETRIES_MS);
    }
    // A count is of the whole run, and a fork counts from its fault on.
    if let Action::AssertRequest(expected) = &mut assertion.action
        && expected.content.is_none()
        && let Some(count) = &mut expected.count
    {
        let timeline = trial.recording.run.timeline();
        let faulted_at = trial.recording.interactions[trial.sent_in].steps.start;
        let earlier = timeline.exchanges.iter().filter(|exchange| {
            exchange.step < Some(faulted_at)
                && expected.method.as_ref() == Some(&exchange.request.method)
                && matches_url(&expected.url, &exchange.request.url)
        });
        let earlier_count = earlier.count();
        count.max = count.max.map(|max| max + earlier_count);
    }
    [Action::Wait { ms }.into(), assertion]
}
