//! Judges sketched forks against sketched controls.

use std::sync::Arc;

use retap_engine::fake::sketch;
use retap_store::{FaultKind, Request, Tree};

use super::{Circumstances, Kind, judge};
use crate::run::chaos::faults::loses_write;
use crate::run::chaos::names::RequestName;
use crate::run::chaos::trace::{Phase, Sent, Shown, Trace};

const TYPED: &str = "Buy oat milk";

fn request(method: &str, path: &str) -> Request {
    Request {
        method: method.into(),
        url: format!("http://app.test{path}"),
        resource: "fetch".into(),
        ..Request::default()
    }
}

fn name_of(request: &Request) -> RequestName {
    RequestName::of(request, "", "http://app.test/").unwrap()
}

/// A screen on which `textbox Note` holds the typed text, and any other field is empty.
fn screen(lines: &str) -> Tree {
    let mut tree = sketch("/", lines);
    for element in &mut tree.elements {
        if element.editable && element.label == "Note" {
            element.value = Some(TYPED.into());
        }
    }
    tree
}

/// A fork whose fault struck once. Each screen is that of one step.
fn trace(screens: &[(Phase, &str)]) -> Trace {
    let screens = screens
        .iter()
        .enumerate()
        .map(|(step, (phase, lines))| Shown {
            phase: *phase,
            interaction: 0,
            step,
            screen_index: None,
            tree: Some(Arc::new(screen(lines))),
        });
    Trace {
        screens: screens.collect(),
        strikes_ms: vec![0],
        has_waited: true,
        ..Trace::default()
    }
}

/// A fork that goes from a filled form to this screen, and stays on it.
fn ending_on(lines: &str) -> Trace {
    trace(&[
        (Phase::Before, "h1 Notes\ntextbox Note"),
        (Phase::Faulted, lines),
        (Phase::Waited, lines),
    ])
}

fn with_request(mut trace: Trace, method: &str, path: &str, is_unanswered: bool) -> Trace {
    let request = request(method, path);
    trace.requests.push(Sent {
        name: name_of(&request),
        request,
        body: String::new(),
        step: 1,
        is_after_strike: true,
        is_unanswered,
    });
    trace
}

/// Judges a fault of `/api/notes`, whose response has `Fern`.
fn kinds(kind: FaultKind, method: &str, fork: &Trace, control: &Trace) -> Vec<Kind> {
    let typed = [TYPED.to_owned()];
    let is_write = method != "GET";
    let circumstances = Circumstances {
        kind,
        name: &name_of(&request(method, "/api/notes")),
        method,
        url: "http://app.test/api/notes",
        is_write,
        has_lost_main_write: is_write && loses_write(kind),
        carried_texts: if is_write { &typed } else { &[] },
        typed_texts: &typed,
        response_body: r#"[{"name":"Fern"}]"#,
    };
    let symptoms = judge(&circumstances, fork, control);
    symptoms.iter().map(|symptom| symptom.kind).collect()
}

fn after_failed_read(fork: &Trace) -> Vec<Kind> {
    kinds(
        FaultKind::ServerError,
        "GET",
        fork,
        &ending_on("h1 Notes\ntext Fern"),
    )
}

fn after_failed_write(fork: &str, control: &str) -> Vec<Kind> {
    kinds(
        FaultKind::ServerError,
        "POST",
        &ending_on(fork),
        &ending_on(control),
    )
}

#[test]
fn a_spinner_is_endless_unless_the_app_also_tells_of_the_failure() {
    let spinning = ending_on("h1 Notes\ntext Loading…");
    assert_eq!(after_failed_read(&spinning), [Kind::EndlessSpinner]);
    let telling = ending_on("h1 Notes\ntext Loading…\nbutton Try again");
    assert_eq!(after_failed_read(&telling), []);
}

#[test]
fn a_screen_that_waits_for_an_unrecorded_request_is_not_judged() {
    let spinning = || ending_on("h1 Notes\ntext Loading…");
    let renewing = with_request(spinning(), "POST", "/auth/refresh", true);
    assert_eq!(after_failed_read(&renewing), []);
    let reporting = with_request(spinning(), "POST", "/api/client-errors", true);
    assert_eq!(after_failed_read(&reporting), [Kind::EndlessSpinner]);
}

#[test]
fn what_the_control_shows_too_is_no_symptom() {
    let garbled = ending_on("h1 Hello, undefined\ntext Loading…");
    assert_eq!(kinds(FaultKind::CutOff, "GET", &garbled, &garbled), []);
    assert_eq!(
        after_failed_read(&garbled),
        [Kind::EndlessSpinner, Kind::GarbledText]
    );
}

#[test]
fn only_a_whole_value_garbles_a_request() {
    let sending = |path| with_request(ending_on("h1 Notes"), "GET", path, false);
    for path in [
        "/users/undefined/notes",
        "/notes?page=NaN",
        "/notes?of=%5Bobject+Object%5D",
    ] {
        assert_eq!(
            after_failed_read(&sending(path)),
            [Kind::GarbledRequest],
            "{path}"
        );
    }
    assert_eq!(after_failed_read(&sending("/docs/undefined-behaviour")), []);
}

#[test]
fn retries_are_a_storm_only_without_pauses() {
    let retrying = |gap_ms: u64| Trace {
        strikes_ms: (0..12).map(|attempt| attempt * gap_ms).collect(),
        ..ending_on("h1 Notes")
    };
    assert_eq!(after_failed_read(&retrying(100)), [Kind::RetryStorm]);
    assert_eq!(after_failed_read(&retrying(1000)), []);
    let backing_off = Trace {
        strikes_ms: (0..25).map(|attempt| 20 * attempt * attempt).collect(),
        ..ending_on("h1 Notes")
    };
    assert_eq!(after_failed_read(&backing_off), []);

    let mut polling = ending_on("h1 Notes");
    for _ in 0..12 {
        polling = with_request(polling, "GET", "/api/notes", false);
    }
    assert_eq!(
        kinds(FaultKind::CutOff, "GET", &retrying(100), &polling),
        []
    );
}

#[test]
fn a_failed_write_must_not_look_like_a_success() {
    let saved = "h1 Notes\ntextbox Note\ntext Saved.";
    assert_eq!(after_failed_write(saved, saved), [Kind::FalseSuccess]);
    let listed = "h1 Notes\ntextbox Next\ntext Buy oat milk";
    assert_eq!(after_failed_write(listed, listed), [Kind::FalseSuccess]);
    let marked = "h1 Notes\ntextbox Next\ntext Buy oat milk\ntext Nicht gespeichert";
    assert_eq!(after_failed_write(marked, listed), []);
}

#[test]
fn typed_text_must_outlast_a_failed_write() {
    let saved = "h1 Notes\ntextbox Next\ntext Saved.";
    let cleared = "h1 Notes\ntextbox Next\nalert Could not save";
    assert_eq!(after_failed_write(cleared, saved), [Kind::LostInput]);
    let kept = "h1 Notes\ntextbox Note\nalert Could not save";
    assert_eq!(after_failed_write(kept, saved), []);
}

#[test]
fn a_late_response_is_stale_only_if_it_replaces_what_was_right() {
    let arriving = |lines| {
        trace(&[
            (Phase::Faulted, "text Moss"),
            (Phase::Released, lines),
            (Phase::Waited, lines),
        ])
    };
    let control = trace(&[(Phase::Faulted, "text Moss"), (Phase::Waited, "text Moss")]);
    let judged = |lines| kinds(FaultKind::Late, "GET", &arriving(lines), &control);
    assert_eq!(judged("text Fern"), [Kind::StaleData]);
    assert_eq!(judged("text Moss"), []);
    assert_eq!(judged("text Moss\ntext Fern"), []);
}
