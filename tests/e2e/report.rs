//! Reports are opened in a real browser, which retap itself drives.

use std::fs;

use axum::Router;
use retap_tests::kiosk::{self, STEPS};
use retap_tests::{Sandbox, Server, repository};
use tower_http::services::ServeDir;

/// Writes the latest run's report, moves its folder, and performs the steps on it without any finding.
#[track_caller]
fn browse_report(sandbox: &Sandbox, steps: &[&str]) {
    let report = sandbox.json(0, &["report", "--out", "written"]);
    assert_eq!(report["report"], "written/report.html");
    sandbox.write(
        "site/index.html",
        fs::read(repository("tests/fixtures/report-probe.html")).unwrap(),
    );
    fs::rename(sandbox.path("written"), sandbox.path("site/report")).unwrap();
    let server = Server::start(Router::new().fallback_service(ServeDir::new(sandbox.path("site"))));
    let steps: String = steps.iter().map(|step| format!("  - {step}\n")).collect();
    sandbox.write(
        "report.yml",
        format!(
            "url: {}\ntimeoutMs: 30000\nsteps:\n{steps}",
            server.url("/")
        ),
    );
    let findings = &sandbox.json(0, &["run", "report.yml"])["results"][0]["findings"];
    let fails_a_script =
        |kind: &str| ["js_exception", "missing_asset", "broken_image"].contains(&kind);
    assert!(
        !findings
            .as_array()
            .unwrap()
            .iter()
            .any(|finding| fails_a_script(finding["type"].as_str().unwrap())),
        "{findings}"
    );
}

#[test]
fn a_step_seeks_the_video_and_shows_its_screenshots_console_and_requests() {
    let sandbox = Sandbox::new();
    kiosk::record(&sandbox, &[], STEPS);
    let steps = [
        "assert_exists: videos show red.",
        "tap: {css: '.steps a[href=\"#step-1\"]'}",
        "assert_exists: videos show green.",
        "assert_text: {of: detail, contains: /stock.json}",
        "tap: {css: '[name=tab][value=console]'}",
        "assert_text: {of: detail, contains: the shelves are stocked}",
        "assert_exists: pictures show red and green.",
        "press: j",
        "press: ArrowDown",
        "assert_exists: videos show blue.",
        "assert_absent: the shelves are stocked",
        "tap: {css: '#map a[href=\"#step-launch-0\"]'}",
        "assert_exists: videos show red.",
    ];
    browse_report(&sandbox, &steps);
}

#[test]
fn a_finding_shows_the_apps_markup_as_text_with_its_shrink_command_and_leads_to_its_step() {
    let sandbox = Sandbox::new();
    let edits = &[(
        "/* on paying */",
        r"throw new Error('<\/template><img src=x onerror=evil()>');",
    )];
    let id = kiosk::record(&sandbox, edits, STEPS);
    let steps = [
        "assert_text: {of: {css: .finding h3}, contains: '</template><img src=x onerror=evil()>'}",
        &format!(
            "assert_text: {{of: {{css: .finding .command}}, contains: retap shrink {id} --finding}}"
        ),
        "tap: {role: link, label: Step 3}",
        "assert_exists: videos show blue.",
        "assert_text: {of: detail, contains: 'onerror=evil()'}",
    ];
    browse_report(&sandbox, &steps);
}

#[test]
fn every_actor_has_a_video_and_all_show_the_same_moment() {
    let sandbox = Sandbox::new();
    let server = kiosk::serve(&[]);
    let steps = "[{actor: ada, tap: browse}, {actor: bob, tap: browse}, {actor: ada, tap: pay}, {actor: bob, assert_screen: Receipt, timeoutMs: 0}]";
    let scenario = format!(
        "kind: scenario\nurl: {}\nactors: {{ada: {{}}, bob: {{}}}}\nsteps: {steps}\n",
        server.url("/")
    );
    sandbox.write("two.yml", scenario);
    sandbox.json(1, &["run", "two.yml", "--viewport", kiosk::VIEWPORT]);
    browse_report(
        &sandbox,
        &[
            "assert_exists: failed for bob",
            "assert_absent: retap shrink",
            "tap: {css: '.steps li:last-child a'}",
            "assert_exists: videos show blue and green.",
        ],
    );
}
