//! `shrink`, against real Chromium.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use retap_tests::Sandbox;
use serde_json::json;

use crate::explore::{Site, members_site};

/// Ten buttons, of which C, F and I in that order jam the machine, until the flag says that it is fixed.
fn machine() -> (Site, Arc<AtomicBool>) {
    let is_fixed = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_fixed);
    let site = Site::answering(move |path, _| {
        let buttons: String = ('A'..='J')
            .map(|name| format!("<button onclick=\"press('{name}')\">{name}</button>"))
            .collect();
        let limit = if flag.load(Ordering::SeqCst) { 99 } else { 3 };
        let script = format!(
            "let stage = 0; function press(name) {{ if (name === 'CFI'[stage] && ++stage === {limit}) state.textContent = 'jammed' }}"
        );
        (path == "/").then(|| {
            format!("<h1>Machine</h1>{buttons}<p id=state>running</p><script>{script}</script>")
        })
    });
    (site, is_fixed)
}

#[test]
fn a_failed_run_shrinks_to_the_three_steps_it_needs_and_passes_once_fixed() {
    let sandbox = Sandbox::new();
    let (site, is_fixed) = machine();
    let taps: String = "ABIACDEBAFGHABDIJA"
        .chars()
        .map(|name| format!("  - tap: {name}\n"))
        .collect();
    let assertion = "  - assert_text: {of: state, contains: running, timeoutMs: 300}\n";
    sandbox.write(
        "long.yml",
        format!("url: {}\nsteps:\n{taps}{assertion}", site.url()),
    );
    let failed = sandbox.json(1, &["run", "long.yml"]);

    let shrunk = sandbox.json(0, &["shrink", "latest", "--out", "short.yml"]);
    assert_eq!(
        (
            &shrunk["stepsBefore"],
            &shrunk["stepsAfter"],
            &shrunk["flaky"]
        ),
        (&18.into(), &3.into(), &false.into())
    );
    assert_eq!(
        shrunk["steps"].as_array().unwrap()[..3],
        ["C", "F", "I"].map(|name| json!(format!("tap button \"{name}\"")))
    );
    assert_eq!(
        sandbox.json(0, &["log", "latest"])["runId"],
        failed["results"][0]["runId"]
    );
    sandbox.json(1, &["run", "short.yml"]);
    is_fixed.store(true, Ordering::SeqCst);
    sandbox.json(0, &["run", "short.yml"]);
}

#[test]
fn a_finding_behind_a_login_shrinks_to_a_flow_without_the_password() {
    let sandbox = Sandbox::new();
    let site = members_site();
    let login = ["--email", "qa@example.test", "--password", "open-sesame-9"];
    let explored = sandbox.json(0, &[&["explore", &site.url()][..], &login].concat());
    let shrink = [
        "shrink",
        "latest",
        "--finding",
        explored["findings"][0]["id"].as_str().unwrap(),
        "--out",
        "bug.yml",
    ];
    assert_eq!(
        sandbox.json(2, &shrink)["failure"]["code"],
        "SECRET_REQUIRED"
    );
    assert_eq!(
        sandbox.json(0, &[&shrink[..], &login].concat())["stepsAfter"],
        3
    );
    assert!(
        !std::fs::read_to_string(sandbox.path("bug.yml"))
            .unwrap()
            .contains("sesame")
    );
    let replayed = sandbox.json(1, &[&["run", "bug.yml"][..], &login].concat());
    assert!(
        replayed["results"][0]["primaryFailure"]["message"]
            .as_str()
            .unwrap()
            .contains("jammed")
    );
}

#[test]
fn the_flow_of_a_broken_link_passes_once_the_link_is_corrected() {
    let is_fixed = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_fixed);
    let site = Site::answering(move |path, _| {
        let href = if flag.load(Ordering::SeqCst) {
            "/"
        } else {
            "/lost"
        };
        (path == "/").then(|| format!("<h1>Home</h1><a href={href}>Manual</a>"))
    });
    let sandbox = Sandbox::new();
    sandbox.json(0, &["explore", &site.url()]);
    assert_eq!(
        sandbox.json(0, &["shrink", "latest", "--out", "link.yml"])["stepsAfter"],
        0
    );
    sandbox.json(1, &["run", "link.yml"]);
    is_fixed.store(true, Ordering::SeqCst);
    sandbox.json(0, &["run", "link.yml"]);
    assert_eq!(
        sandbox.json(2, &["shrink", "latest", "--out", "none.yml"])["failure"]["code"],
        "NOTHING_TO_SHRINK"
    );
}

#[test]
fn a_failure_that_shows_every_other_time_is_called_flaky() {
    let loads = Arc::new(AtomicUsize::new(0));
    let site = Site::answering(move |path, _| {
        let script = || {
            if loads.fetch_add(1, Ordering::SeqCst).is_multiple_of(2) {
                "throw new Error('odd')"
            } else {
                ""
            }
        };
        (path == "/").then(|| format!("<h1>Home</h1><script>{}</script>", script()))
    });
    let sandbox = Sandbox::new();
    sandbox.json(0, &["explore", &site.url()]);
    assert_eq!(
        sandbox.json(0, &["shrink", "latest", "--out", "odd.yml"])["flaky"],
        true
    );
}
