//! What a reader does on a report, a suite's page and a diff page, and the command that prints a body.

use std::fs;
use std::path::Path;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::Html;
use axum::routing::{get, post};
use retap_tests::kiosk::{self, STEPS};
use retap_tests::{Sandbox, Server};
use serde_json::Value;
use tower_http::services::ServeDir;

const PASSWORD: &str = "tulip, {and} 42";
const BINARY: &[u8] = b"\x00\x1b[2J\xff";
const FITS_THE_WINDOW: &str =
    "assert_script: {script: 'document.documentElement.scrollWidth <= innerWidth'}";

const SHOP: &str = r#"<!doctype html><title>Shop</title><link rel="icon" href="data:,">
<h1>Shop</h1>
<label>Code <input type="password"></label>
<p id="total">Total: 21.60 EUR</p>
<button style="position: fixed; inset: 30%" onclick="order()">Order</button>
<script>
  async function order() {
    await fetch("/rates");
    await (await fetch("/large")).text();
    await (await fetch("/binary")).blob();
    const headers = { "content-type": "application/json", "x-shop": "north" };
    await (await fetch("/orders", { method: "POST", headers, body: '{"count":2}' })).text();
    total.textContent = "Total: 19.20 EUR";
  }
</script>"#;

fn shop() -> Server {
    let refusal = (
        StatusCode::INTERNAL_SERVER_ERROR,
        [(header::CONTENT_TYPE, "application/json")],
        r#"{"id":12345678901234567890,"error":"<b>sold out"}"#,
    );
    Server::start(
        Router::new()
            .route("/", get(Html(SHOP)))
            .route("/large", get("leaf ".repeat(30_000)))
            .route("/binary", get(BINARY))
            .route("/orders", post(refusal)),
    )
}

fn write_flow(sandbox: &Sandbox, file: &str, url: &str, steps: &[&str]) {
    let steps: String = steps.iter().map(|step| format!("  - {step}\n")).collect();
    sandbox.write(
        file,
        format!("url: {url}\ntimeoutMs: 20000\nsteps:\n{steps}"),
    );
}

/// Performs the steps on a page that retap wrote into the project.
#[track_caller]
fn browse(sandbox: &Sandbox, page: &str, viewport: &str, steps: &[&str]) {
    let server = Server::start(Router::new().fallback_service(ServeDir::new(sandbox.path(""))));
    let checked = [steps, &["assert_no_finding: js_exception"]].concat();
    write_flow(sandbox, "browse.yml", &server.url(page), &checked);
    let arguments = ["run", "browse.yml", "--viewport", viewport];
    sandbox.run(&arguments).exits(0);
}

/// Records a run on the shop that fails at step 6, and returns its id.
fn record_failure(sandbox: &Sandbox) -> String {
    let server = shop();
    let steps = [
        "stub: {url: /rates, json: {eur: 2}}",
        &format!("type: {{field: Code, value: '{PASSWORD}'}}"),
        "read: {of: {id: total}, into: TOTAL}",
        "{if: {assert_exists: Sale}, then: [{back: true}]}",
        "tap: Order # a remark",
        "assert_text: {of: {id: total}, equals: 'Total: 21.60 EUR', timeoutMs: 200}",
    ];
    write_flow(sandbox, "shop.yml", &server.url("/"), &steps);
    let result = sandbox.json(1, &["run", "shop.yml", "--viewport", "640x400"]);
    assert_eq!(result["results"][0]["primaryFailure"]["stepIndex"], 5);
    result["runId"].as_str().unwrap().to_owned()
}

/// Returns the text of a report's page and of all its data.
fn text_in(folder: &Path) -> String {
    let data = fs::read_dir(folder.join("data")).unwrap();
    data.map(|entry| entry.unwrap().path())
        .chain([folder.join("report.html")])
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

/// Returns the `seq` of the request for that path, and that of its response.
fn exchange(log: &Value, path: &str) -> [String; 2] {
    let events = log["events"].as_array().unwrap();
    let is_wanted = |event: &&Value| {
        event["kind"] == "request" && event["url"].as_str().unwrap().ends_with(path)
    };
    let request = events.iter().find(is_wanted).unwrap();
    let response = events
        .iter()
        .find(|event| event["kind"] == "response" && event["request"] == request["request"])
        .unwrap();
    [request["seq"].to_string(), response["seq"].to_string()]
}

#[test]
fn a_failure_opens_first_and_leads_to_its_source_elements_and_bodies() {
    let sandbox = Sandbox::new();
    let id = record_failure(&sandbox);
    sandbox.json(0, &["report", &id, "--out", "site"]);
    let steps = [
        "assert_text: {of: {css: .source}, contains: 'assert_text: {of: {id: total}'}",
        "assert_text: {of: {css: '.mismatch > :first-child'}, contains: '21.60'}",
        "assert_text: {of: {css: '.mismatch > :last-child'}, contains: '19.20'}",
        "assert_script: {script: \"document.activeElement.hash == '#step-6'\"}",
        "assert_script: {script: \"document.querySelectorAll('.after .mark').length == 1\"}",
        "tap: {css: .screens img}",
        "assert_text: {of: {id: selector}, equals: '{role: button, label: \"Order\", exact: true}'}",
        "tap: {role: link, label: Step 5, within: {id: summary}}",
        "assert_script: {script: \"document.activeElement.hash == '#step-5'\"}",
        "assert_text: {of: {css: .source}, equals: '- tap: Order'}",
        "assert_script: {script: \"document.querySelectorAll('.before .mark').length == 1\"}",
        "assert_text: {of: {css: .served}, equals: stub}",
        "tap: {css: .has-error > summary}",
        "assert_exists: '\"count\": 2'",
        "assert_exists: '\"id\": 12345678901234567890, \"error\": \"<b>sold out\"'",
        "assert_exists: 'x-shop: north'",
        "tap: {text: /large, exact: true}",
        "assert_exists: only the start is shown",
        "tap: {role: link, label: POST /orders answered 500}",
        "assert_text: {of: {css: '.finding:focus'}, contains: network_error}",
        "back: true",
        "assert_state: {of: {css: .facts a}, focused: true, hittable: true}",
        "assert_count: {of: {css: '.request[open] > summary'}, equals: 2}",
        "back: true",
        "assert_exists: {css: .mismatch}",
        "tap: {css: '.steps [href=\"#step-4\"]'}",
        "assert_text: {of: {css: .facts}, contains: It did not hold}",
        "press: ArrowUp",
        "assert_text: {of: {css: .facts}, contains: 'Total: 21.60 EUR'}",
        "press: ArrowUp",
        "assert_text: {of: {css: .source}, equals: '- type: {field: Code, value: ••• }'}",
    ];
    browse(&sandbox, "/site/report.html", "1280x900", &steps);
    let report = text_in(&sandbox.path("site"));
    assert!(!report.contains("tulip") && !report.contains("a remark"));

    let log = sandbox.json(0, &["log", &id]);
    let [order, refusal] = exchange(&log, "/orders");
    let [large_request, large] = exchange(&log, "/large");
    let [_, binary] = exchange(&log, "/binary");
    let printed = |seq: &str| {
        let mut command = sandbox.command(&["log", &id, "--body", seq]);
        command.output().unwrap().stdout
    };
    assert!(report.contains(&format!("retap log {id} --body {large}")));
    assert_eq!(printed(&order), br#"{"count":2}"#);
    assert_eq!(printed(&large).len(), 150_000);
    assert_eq!(printed(&binary), BINARY);
    let as_json = sandbox.json(0, &["log", &id, "--body", &binary]);
    assert_eq!(as_json["base64"], "ABtbMkr/");
    let failure = &sandbox.json(2, &["log", &id, "--body", &large_request])["failure"];
    assert_eq!(failure["code"], "BODY_NOT_FOUND");
    assert!(failure["hint"].as_str().unwrap().ends_with(&large));

    // Another project has a file of the same name, and the folder still holds the report with bodies.
    let export = [
        "bundle",
        "export",
        &id,
        "--out",
        "quiet.retap",
        "--no-network",
    ];
    sandbox.json(0, &export);
    sandbox.write(
        "other/shop.yml",
        fs::read(sandbox.path("shop.yml")).unwrap(),
    );
    sandbox.json(
        0,
        &[
            "report",
            "quiet.retap",
            "--project",
            "other",
            "--out",
            "site",
        ],
    );
    let foreign = text_in(&sandbox.path("site"));
    for text in ["- tap: Order", "sold out"] {
        assert!(report.contains(text) && !foreign.contains(text), "{text}");
    }
    let withheld = sandbox.json(2, &["log", "quiet.retap", "--body", &refusal]);
    assert_eq!(withheld["failure"]["code"], "BODY_WITHHELD");
}

#[test]
fn a_suite_page_and_a_diff_page_lead_to_what_changed_on_a_narrow_screen() {
    let sandbox = Sandbox::new();
    let passed = kiosk::record(&sandbox, &[], STEPS);
    let edits = &[("#1a73e8", "#e8731a")];
    let recoloured = kiosk::record(&sandbox, edits, STEPS);
    let server = kiosk::serve(edits);
    let step = "assert_screenshot: {name: pay, target: pay, timeoutMs: 0}";
    let arguments = kiosk::flow(&sandbox, &server, &["tap: browse", step]);
    sandbox.json(1, &[&arguments[..], &["--accept-screenshots"]].concat());
    let failed = kiosk::record(&sandbox, &[], &["tap: browse", step]);

    let suite = sandbox.json(0, &["report", &passed, &failed, &passed, "--out", "site"]);
    assert_eq!(suite["report"], "site/report.html");
    assert_eq!(suite["runId"], failed);
    assert_eq!(suite["runs"].as_array().unwrap().len(), 2);
    sandbox.json(1, &["diff", &passed, &recoloured, "--out", "diff"]);
    let steps = [
        FITS_THE_WINDOW,
        "assert_count: {of: {css: .passed-runs a}, equals: 1}",
        "tap: {role: link, label: Step 2}",
        "assert_exists: {role: img, label: The pixels that differ}",
        FITS_THE_WINDOW,
        "tap: Zoom and overlay",
        "tap: {role: radio, label: Swipe}",
        "assert_exists: Baseline on the left, Actual on the right",
        "tap: Close",
        "tap: All runs",
        "assert_exists: suite report",
        "open: /diff/diff.html",
        FITS_THE_WINDOW,
        "tap: {css: .compare, index: 0}",
        "assert_exists: Region 1 of 1",
        "tap: {role: radio, label: Overlay}",
        "assert_script: {script: \"getComputedStyle(document.querySelector('#viewer img + img')).opacity == 0.5\"}",
        "assert_script: {script: \"document.querySelector('#viewer img + img').width > 641\"}",
        "tap: Fit",
        "assert_script: {script: \"document.querySelector('#viewer img + img').width < 360\"}",
    ];
    browse(&sandbox, "/site/report.html", "360x740", &steps);
}
