//! Finds what is wrong with the requests that follow a fault: garbled values, duplicates and storms of retries.

use std::sync::LazyLock;

use regex::Regex;
use retap_engine::screen::page::decoded;
use retap_store::text::{clip, static_regex};
use retap_store::{
    Action, Bounds, ExpectedRequest, FaultKind, Severity, TextCheck, TextPattern, header,
};
use url::{Position, Url};

use super::screens::ENGINE_MESSAGE;
use super::{Case, Circumstances, Kind, Symptom};
use crate::run::chaos::faults::Family;
use crate::run::chaos::trace::{Phase, Sent, Trace};

/// This many attempts within this time are a storm. A retry each second is not.
const STORM_ATTEMPTS: usize = 10;
const STORM_WINDOW_MS: u64 = 5000;
const POLL_REPEATS: usize = 3;
const MAX_SHOWN_CHARS: usize = 120;

/// Matches a garbled value that is a whole part of a path, a whole parameter or a whole string of JSON.
static GARBLED: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r#"(?:[/=,]|[:\[,]\s*"|\r\n\r\n)(undefined|NaN)(?:$|[/?&,"\r.])|(\[object[ +]Object\])"#,
    )
});
static IDEMPOTENCY_KEY: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r"(?i)idempoten|nonce|(?:request|client|mutation|submission)[_-]?(?:id|key|token)")
});

/// Returns the first step at which the fork sent a request that the recording could not answer.
pub(super) fn first_stranded_step(
    fault: &Circumstances<'_>,
    fork: &Trace,
    control: &Trace,
) -> Option<usize> {
    let is_open_in_control = |sent: &Sent| {
        let mut usual = control.requests.iter();
        usual.any(|usual| usual.is_unanswered && usual.name == sent.name)
    };
    // How many rounds of a poll the recording can answer is a matter of timing, and no screen waits for one.
    let is_poll = |sent: &Sent| {
        let usual = control.requests.iter();
        let same =
            usual.filter(|usual| usual.request.url == sent.request.url && usual.body == sent.body);
        same.count() >= POLL_REPEATS
    };
    let is_open_by_fault = |sent: &Sent| {
        let leaves_repeats_open = fault.kind == FaultKind::NoAnswer || is_storm(&fork.strikes_ms);
        leaves_repeats_open && sent.name == *fault.name
    };
    let stranded = fork.requests.iter().find(|sent| {
        sent.is_after_strike
            && sent.is_unanswered
            && !sent.name.is_telemetry
            && !is_open_by_fault(sent)
            && !is_open_in_control(sent)
            && !is_poll(sent)
    });
    stranded.map(|sent| sent.step)
}

pub(super) fn garbled_request(case: &Case<'_>) -> Option<Symptom> {
    for sent in &case.fork.requests {
        // A report of an error may well quote such a value.
        if !sent.is_after_strike || sent.name.is_telemetry || ENGINE_MESSAGE.is_match(&sent.body) {
            continue;
        }
        let Some((token, place)) = garbled_part(sent) else {
            continue;
        };
        let shown = case.fork.after_step(sent.step)?;
        let mut usual = case.control.requests.iter();
        let is_usual = usual.any(|usual| usual.name == sent.name && garbled_part(usual).is_some());
        let is_after_stranding = case.stranded_at.is_some_and(|step| step < sent.step);
        if is_usual
            || !case.has_counterpart(shown)
            || (is_after_stranding && shown.phase == Phase::FollowUp)
        {
            continue;
        }
        return Some(garbled_request_symptom(sent, &token, place));
    }
    None
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Url,
    Body,
}

fn garbled_part(sent: &Sent) -> Option<(String, Place)> {
    let parts = [
        (local_url(sent), Place::Url),
        (decoded(&sent.body), Place::Body),
    ];
    parts.into_iter().find_map(|(text, place)| {
        let found = GARBLED.captures(&text)?;
        let token = found.get(1).or(found.get(2))?;
        Some((token.as_str().replace('+', " "), place))
    })
}

/// The path and the query, decoded.
fn local_url(sent: &Sent) -> String {
    match Url::parse(&sent.request.url) {
        Ok(url) => decoded(&url[Position::BeforePath..Position::AfterQuery]),
        Err(_) => String::new(),
    }
}

fn garbled_request_symptom(sent: &Sent, token: &str, place: Place) -> Symptom {
    let method = &sent.request.method;
    let url = clip(&local_url(sent), MAX_SHOWN_CHARS);
    // The token's last word reads the same however the request is encoded.
    let word = token.trim_end_matches(']').rsplit(' ').next();
    let word = TextPattern::Regex {
        regex: word.unwrap_or(token).to_owned(),
    };
    let mut expected = at_most(0, method, TextPattern::from(sent.name.pattern.as_str()));
    let (title, detail) = match place {
        Place::Url => {
            expected.url = word;
            let detail = format!("Its URL has {token:?} in place of a value.");
            (format!("The app sends {method} {url}"), detail)
        }
        Place::Body => {
            expected.content = Some(TextCheck::Contains(word));
            let detail = format!("Its body is {}", clip(&sent.body, 4 * MAX_SHOWN_CHARS));
            (format!("The app sends {token:?} in {method} {url}"), detail)
        }
    };
    let severity = if method == "GET" {
        Severity::Medium
    } else {
        Severity::High
    };
    let assertion = Action::AssertRequest(Box::new(expected));
    Symptom::new(Kind::GarbledRequest, severity, sent.step, title, assertion).with_detail(detail)
}

pub(super) fn retry_storm(case: &Case<'_>) -> Option<Symptom> {
    let attempts = case.fork.strikes_ms.len();
    // A fast poll goes on at its pace whatever it is answered.
    let url = without_numbers(case.fault.url);
    let usual_requests = case.control.requests.iter();
    let usual = usual_requests
        .filter(|sent| without_numbers(&sent.request.url) == url)
        .count();
    let is_usual_pace = attempts < 2 * usual + STORM_ATTEMPTS / 2;
    let is_outage = Family::of(case.fault.kind) != Family::Timing;
    if !is_outage || is_usual_pace || !is_storm(&case.fork.strikes_ms) {
        return None;
    }
    let step = case.fork.last(Phase::Waited)?.step;
    let title = "The app retries without backing off".to_owned();
    let detail = format!(
        "It tried at least {STORM_ATTEMPTS} times within {} seconds.",
        STORM_WINDOW_MS / 1000
    );
    let assertion = count_assertion(
        case,
        case.control.count_of(case.fault.name) + STORM_ATTEMPTS,
    );
    Some(
        Symptom::new(Kind::RetryStorm, Severity::Medium, step, title, assertion)
            .with_detail(detail),
    )
}

fn without_numbers(url: &str) -> String {
    url.replace(|character: char| character.is_ascii_digit(), "")
}

/// Only the last attempts count, since an app that backs off may begin quickly.
fn is_storm(strikes_ms: &[u64]) -> bool {
    match strikes_ms.last_chunk::<STORM_ATTEMPTS>() {
        Some([first, .., last]) => last.saturating_sub(*first) <= STORM_WINDOW_MS,
        None => false,
    }
}

pub(super) fn duplicate_write(case: &Case<'_>) -> Option<Symptom> {
    let name = case.fault.name;
    let requests = case.fork.requests.iter();
    let writes: Vec<&Sent> = requests.filter(|sent| sent.name == *name).collect();
    let waited_at = case.control.last(Phase::Waited)?.step;
    let usual_writes = case.control.requests.iter();
    let usual = usual_writes
        .filter(|sent| sent.name == *name && sent.step <= waited_at)
        .count();
    let [first, second, ..] = writes.as_slice() else {
        return None;
    };
    if case.fork.strikes_ms.len() < 2 || writes.len() <= usual || share_a_key(first, second) {
        return None;
    }
    let step = case.fork.last(Phase::Released)?.step;
    let title = "The write is sent twice".to_owned();
    let detail = "The control stays active while its request is open, and the two requests share no idempotency key.";
    let assertion = count_assertion(case, usual);
    Some(
        Symptom::new(Kind::DuplicateWrite, Severity::High, step, title, assertion)
            .with_detail(detail),
    )
}

/// Whether a server can tell that two requests are one write.
fn share_a_key(first: &Sent, second: &Sent) -> bool {
    let has_same_header = first.request.headers.iter().any(|own| {
        own.0.to_lowercase().contains("idempoten")
            && header(&second.request.headers, &own.0) == Some(own.1.as_str())
    });
    has_same_header || (first.body == second.body && IDEMPOTENCY_KEY.is_match(&first.body))
}

fn count_assertion(case: &Case<'_>, max: usize) -> Action {
    let url = TextPattern::from(case.fault.name.pattern.as_str());
    Action::AssertRequest(Box::new(at_most(max, case.fault.method, url)))
}

fn at_most(max: usize, method: &str, url: TextPattern) -> ExpectedRequest {
    ExpectedRequest {
        method: Some(method.to_owned()),
        url,
        json: None,
        content: None,
        http_status: None,
        count: Some(Bounds {
            min: 0,
            max: Some(max),
        }),
    }
}
