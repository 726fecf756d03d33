//! The web driver against real Chromium: what it sees, what it records, and what cannot stop it.

use std::os::unix::fs::PermissionsExt;

use axum::routing::{get, post};
use retap_store::{EventKind, Run, Signal};
use retap_tests::{Sandbox, Server, fixture_files};
use serde_json::Value;

use crate::flow::{assert_has, events, run, run_with};

fn app() -> Server {
    let download = || async {
        (
            [("content-disposition", "attachment; filename=report.csv")],
            "a,b\n",
        )
    };
    Server::start(
        fixture_files("browser")
            .route("/report.csv", get(download))
            .route(
                "/echo",
                post(|body: String| async move { format!("{body}!") }),
            ),
    )
}

/// A sandbox whose browser starts with one more flag.
fn sandbox_with_flag(flag: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let checks = sandbox.run(&["doctor", "web", "--json"]).json()["checks"].take();
    let browser = checks
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["name"] == "browser")
        .unwrap()["path"]
        .as_str()
        .unwrap();
    let wrapper = sandbox.write(
        "browser",
        format!("#!/bin/sh\nexec '{browser}' {flag} \"$@\"\n"),
    );
    std::fs::set_permissions(&wrapper, std::fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.set_env("RETAP_BROWSER", wrapper);
    sandbox
}

fn recorded(result: &Value) -> Run {
    Run::open(result["bundle"].as_str().unwrap().as_ref()).unwrap()
}

#[test]
fn roles_and_names_are_the_browsers_own() {
    let sandbox = sandbox_with_flag("--enable-blink-features=ComputedAccessibilityInfo");
    let run = recorded(&run(
        &sandbox,
        0,
        &app().url("/names.html"),
        "- assert_exists: End",
    ));
    let tree = run.tree(run.screens().next().unwrap().1.tree).unwrap();
    let theirs: Vec<[String; 3]> =
        serde_json::from_str(events(&sandbox, "console")[0]["text"].as_str().unwrap()).unwrap();
    let ours = |id: &str| {
        tree.elements
            .iter()
            .find(|element| element.id == id)
            .map(|element| {
                [
                    element.id.clone(),
                    element.role.clone(),
                    element.label.clone(),
                ]
            })
    };
    let differing: Vec<_> = theirs
        .iter()
        .map(|row| (row, ours(&row[0])))
        .filter(|(theirs, ours)| Some(*theirs) != ours.as_ref())
        .collect();
    assert_eq!(theirs.len(), 46);
    assert!(differing.is_empty(), "{differing:?}");
}

#[test]
fn closed_shadow_roots_and_cross_origin_frames_are_read_and_driven() {
    let steps = "- tap: {role: button, label: Slotted}\n- assert_exists: Closed tapped
        - tap: Declared\n- assert_exists: Declared tapped
        - type: {field: Inner, value: héllo}\n- tap: Send\n- assert_exists: Frame got héllo!";
    run(
        &sandbox_with_flag("--site-per-process"),
        0,
        &app().url("/nested.html"),
        steps,
    );
}

#[test]
fn dialogs_tabs_downloads_and_file_choosers_are_recorded_and_never_hang_a_run() {
    let sandbox = Sandbox::new();
    let steps = "- tap: Alert\n- assert_exists: Alerted
        - tap: Confirm\n- assert_exists: Confirmed true
        - {tap: Confirm, dialog: dismiss}\n- assert_exists: Confirmed false
        - tap: New tab\n- assert_screen: Second tab\n- back: true\n- assert_screen: First tab
        - tap: Popup\n- tap: Close me\n- assert_screen: First tab
        - tap: Download\n- tap: Download in a tab\n- tap: Mail\n- tap: Pick
        - assert_exists: No scripts here
        - open: /second.html\n- assert_screen: Second tab\n- back: true\n- assert_screen: First tab";
    let result = run(&sandbox, 0, &app().url("/interruptions.html"), steps);
    assert_eq!(
        [2, 4].map(|step| &result["steps"][step]["dialogs"][0]["answer"]),
        ["accept", "dismiss"]
    );
    assert_eq!(events(&sandbox, "dialog")[0]["message"], "Hello");
    assert_eq!(
        events(&sandbox, "download")
            .iter()
            .map(|download| download["name"].as_str().unwrap())
            .collect::<Vec<_>>(),
        ["report.csv"; 2]
    );
    assert_eq!(events(&sandbox, "file_chooser").len(), 1);
    assert!(
        events(&sandbox, "screen")
            .iter()
            .all(|screen| screen["stable"] == true)
    );
}

#[test]
fn console_lines_exceptions_and_requests_with_their_bodies_are_events() {
    let sandbox = Sandbox::new();
    let run = recorded(&run_with(
        &sandbox,
        0,
        &app().url("/interruptions.html"),
        "- tap: Break",
        &["--viewport", "640x480"],
    ));
    assert_eq!(events(&sandbox, "console")[0]["text"], "careful {a: 1}");
    assert_has(&events(&sandbox, "exception")[0]["message"], "TypeError");
    let timeline = run.timeline();
    let echo = timeline
        .exchanges
        .iter()
        .find(|exchange| exchange.request.method == "POST")
        .unwrap();
    assert_eq!(run.blob(echo.request.body.unwrap()).unwrap(), b"ping");
    assert_eq!(
        run.blob(echo.response.unwrap().body.unwrap()).unwrap(),
        b"ping!"
    );
    let shot = image::load_from_memory(
        &run.blob(run.screens().next().unwrap().1.screenshot.unwrap())
            .unwrap(),
    )
    .unwrap();
    assert_eq!((shot.width(), shot.height()), (640, 480));
}

#[test]
fn a_crashed_tab_fails_its_step_and_the_run_is_kept() {
    let sandbox = sandbox_with_flag("--js-flags=--max-old-space-size=48");
    let result = run(
        &sandbox,
        1,
        &app().url("/interruptions.html"),
        "- tap: Exhaust\n- tap: Alert",
    );
    assert_eq!(
        (
            &result["primaryFailure"]["code"],
            &result["findings"][0]["type"]
        ),
        (&"crashed".into(), &"crash".into())
    );
    let run = recorded(&result);
    assert!(
        run.screens().count() > 0
            && run
                .events()
                .iter()
                .any(|event| matches!(event.kind, EventKind::Signal(Signal::Crash { .. })))
    );
}

#[test]
fn an_unreachable_url_and_a_missing_browser_are_environment_errors() {
    let mut sandbox = Sandbox::new();
    // Bound but not listening, so the port is ours and refuses connections.
    let reserved = tokio::net::TcpSocket::new_v4().unwrap();
    reserved.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/", reserved.local_addr().unwrap());
    let error = sandbox.json(3, &["look", &url]);
    assert_eq!(error["failure"]["code"], "TARGET_UNREACHABLE");
    assert_has(&error["failure"]["message"], "ERR_CONNECTION_REFUSED");
    sandbox.json(0, &["log", error["runId"].as_str().unwrap()]);
    sandbox.set_env("RETAP_BROWSER", "no-such-browser");
    assert_eq!(
        sandbox.json(3, &["look", &url])["failure"]["code"],
        "BROWSER_NOT_FOUND"
    );
}
