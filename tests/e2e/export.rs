//! `retap export`. The exported tests are run, by retap and by Playwright Test.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::response::Html;
use axum::routing::get;
use axum::{Json, Router};
use retap_tests::android::{Phone, SimulatedDevice};
use retap_tests::small_app::APP_ID;
use retap_tests::{Sandbox, Server, fixture_files, repository};
use serde_json::{Value, json};

const STAGE_TOKEN: &str = "stage-7f3a9c2e41d8";
const PASSWORD: &str = "right-horse-7";
/// An assertion that should pass gets as long as a loaded machine needs.
const LONG_MS: u64 = 60_000;
/// One that should fail is not waited for. If it fails earlier than it should, its line is the wrong one.
const SHORT_MS: u64 = 5000;

/// The pages of `fixtures/export`, with a slow API that wants a header. A saved order gets this answer.
fn orders_app(answer: &'static str) -> Server {
    let orders = Arc::new(Mutex::new(Vec::<Value>::new()));
    let [listed, added] = [orders.clone(), orders.clone()];
    let list = move || async move { Json(listed.lock().unwrap().clone()) };
    let add = move |headers: HeaderMap, Json(order): Json<Value>| async move {
        if headers
            .get("x-stage")
            .is_none_or(|token| token != STAGE_TOKEN)
        {
            return (StatusCode::FORBIDDEN, "Forbidden");
        }
        tokio::time::sleep(Duration::from_millis(300)).await;
        added.lock().unwrap().push(order["item"].clone());
        (StatusCode::CREATED, answer)
    };
    let clear = move || async move {
        orders.lock().unwrap().clear();
        StatusCode::NO_CONTENT
    };
    let app = fixture_files("export")
        .route("/api/orders", get(list).post(add).delete(clear))
        .route("/api/rate", get(Json(json!({ "eur": 12 }))));
    Server::start(app)
}

fn page_app(page: &'static str) -> Server {
    Server::start(Router::new().route("/", get(Html(page))))
}

/// Runs the sandbox's exported tests on the app at `url`, and gives the error of each by its title.
fn playwright(
    sandbox: &Sandbox,
    url: Option<String>,
    expect_timeout_ms: u64,
) -> BTreeMap<String, Option<Value>> {
    let runner = repository("node_modules/@playwright/test/cli.js");
    assert!(runner.is_file(), "run `scripts/setup test`");
    if !sandbox.path("node_modules").exists() {
        symlink(repository("node_modules"), sandbox.path("node_modules")).unwrap();
        let config = fs::read(repository("tests/fixtures/export/playwright.config.mjs")).unwrap();
        sandbox.write("playwright.config.mjs", config);
    }
    let output = Command::new("node")
        .args([runner.as_os_str(), "test".as_ref()])
        .current_dir(sandbox.path(""))
        .env(
            "BROWSER_PATH",
            retap_engine::platform::web::find_browser(false).unwrap(),
        )
        .env("PWTEST_CACHE_DIR", sandbox.home().join("playwright"))
        .env("EXPECT_TIMEOUT_MS", expect_timeout_ms.to_string())
        .envs([("STAGE_TOKEN", STAGE_TOKEN), ("TEST_PASSWORD", PASSWORD)])
        .envs(url.map(|url| ("APP_URL", url)))
        .output()
        .unwrap();
    let report: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert_eq!(report["errors"], json!([]));
    let files = report["suites"].as_array().unwrap().iter();
    let specs = files.flat_map(|file| file["specs"].as_array().unwrap());
    let outcome = |spec: &Value| {
        let result = &spec["tests"][0]["results"][0];
        let error = (result["status"] != "passed").then(|| result["errors"][0].clone());
        (spec["title"].as_str().unwrap().to_owned(), error)
    };
    specs.map(outcome).collect()
}

/// The line of a test at which Playwright says that it failed.
fn failed_line(error: &Option<Value>) -> String {
    let location = &error.as_ref().expect("the test fails")["location"];
    let test = fs::read_to_string(location["file"].as_str().unwrap()).unwrap();
    test.lines()
        .nth(location["line"].as_u64().unwrap() as usize - 1)
        .unwrap()
        .trim()
        .to_owned()
}

fn read(sandbox: &Sandbox, path: &str) -> String {
    fs::read_to_string(sandbox.path(path)).unwrap()
}

#[test]
fn a_scripts_run_passes_in_both_formats_on_another_origin_and_fails_on_a_broken_app() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("STAGE_TOKEN", STAGE_TOKEN);
    sandbox.write(
        "orders.yml",
        fs::read(repository("tests/fixtures/export/orders.yml")).unwrap(),
    );
    sandbox.write("receipt.txt", "paid");
    sandbox.json(
        0,
        &["run", "orders.yml", "--url", &orders_app("Saved").url("")],
    );
    let exported = sandbox.json(0, &["export", "--playwright", "orders.spec.ts"]);
    assert_eq!(exported["variables"], json!(["STAGE_TOKEN"]));
    assert_eq!(exported["warnings"], json!([]));
    let test = read(&sandbox, "orders.spec.ts");
    assert!(
        !test.contains(STAGE_TOKEN) && !test.contains("waitForTimeout"),
        "{test}"
    );
    for idiom in [
        "page.goto('/')",
        "getByRole('checkbox', { name: 'Gift wrap' }).check()",
        "getByTestId('total')",
    ] {
        assert!(test.contains(idiom), "{idiom} is not in {test}");
    }
    sandbox.json(0, &["export", "--flow", "exported.yml"]);

    let other = orders_app("Saved");
    assert_eq!(
        playwright(&sandbox, Some(other.url("")), LONG_MS)["Order a fern"],
        None,
        "{test}"
    );
    sandbox.json(0, &["run", "exported.yml", "--url", &other.url("")]);
    let broken = orders_app("Unsaved");
    let outcomes = playwright(&sandbox, Some(broken.url("")), SHORT_MS);
    assert!(
        failed_line(&outcomes["Order a fern"]).contains("'Saved'"),
        "{outcomes:?}"
    );
}

#[test]
fn a_session_an_exploration_and_a_scenario_pass_where_they_were_recorded() {
    let sandbox = Sandbox::new();
    let app = Server::fixture("session");
    let start = app.url("/sign-in.html");
    sandbox.json(0, &["session", "start", &start, "--browser", "pixel 7"]);
    sandbox.json(
        0,
        &[
            "session",
            "login",
            "--email",
            "ada@example.test",
            "--password",
            PASSWORD,
        ],
    );
    sandbox.json(1, &["session", "tap", "No such thing"]);
    sandbox.json(0, &["session", "tap", "Archive"]);
    sandbox.json(0, &["session", "end"]);
    let exported = sandbox.json(0, &["export", "--playwright", "sign-in.spec.js"]);
    assert_eq!(exported["variables"], json!(["TEST_PASSWORD"]));
    assert!(!read(&sandbox, "sign-in.spec.js").contains(PASSWORD));

    sandbox.json(0, &["explore", &app.url("/"), "--actions", "6"]);
    sandbox.json(0, &["export", "--playwright", "explored.spec.ts"]);

    let scenario = "kind: scenario\nname: Two desks\nactors: {ada: {}, bob: {browser: {locale: fr-FR}}}\nsteps:
      - {actor: ada, tap: Clear}
      - {actor: bob, assert_exists: Pay rent}
      - {actor: bob, assert_script: \"navigator.language === 'fr-FR'\"}
      - {actor: ada, assert_absent: Pay rent}";
    sandbox.write("desks.yml", scenario);
    sandbox.json(0, &["run", "desks.yml", "--url", &app.url("/")]);
    sandbox.json(0, &["export", "--playwright", "desks.spec.ts"]);
    sandbox.json(0, &["export", "--flow", "exported.yml"]);
    sandbox.json(0, &["run", "exported.yml"]);

    let debounced = page_app(
        "<input aria-label=Name oninput='setTimeout(() => (window.typed = this.value), 400)'>
        <button onclick='this.after(`Hello ${window.typed}`)'>Send</button>",
    );
    let steps = "[type: {field: Name, value: Ada}, tap: Send, assert_exists: Hello Ada]";
    sandbox.write("debounced.yml", format!("steps: {steps}"));
    sandbox.json(0, &["run", "debounced.yml", "--url", &debounced.url("/")]);
    sandbox.json(0, &["export", "--playwright", "debounced.spec.ts"]);

    let passed =
        ["Two desks", "debounced", "explored", "sign in"].map(|title| (title.to_owned(), None));
    assert_eq!(playwright(&sandbox, None, LONG_MS), BTreeMap::from(passed));
}

#[test]
fn a_shrunk_finding_fails_until_its_bug_is_fixed() {
    let sandbox = Sandbox::new();
    let buggy = page_app(
        "<h1>Cart</h1><button onclick=\"setTimeout(() => cart.items, 100)\">Count</button>",
    );
    let fixed = page_app("<h1>Cart</h1><button onclick=\"this.after('0 items')\">Count</button>");
    sandbox.json(0, &["explore", &buggy.url("/"), "--actions", "2"]);
    let shrunk = sandbox.json(
        0,
        &["shrink", "--finding", "js_exception", "--out", "bug.yml"],
    );
    let run = shrunk["runId"].as_str().unwrap();
    let exported = sandbox.json(
        0,
        &[
            "export",
            run,
            "--playwright",
            "bug.spec.ts",
            "--name",
            "bug",
        ],
    );
    assert_eq!(exported["failure"], shrunk["title"]);
    assert!(
        failed_line(&playwright(&sandbox, None, LONG_MS)["bug"]).contains("cart is not defined")
    );
    assert_eq!(
        playwright(&sandbox, Some(fixed.url("")), LONG_MS)["bug"],
        None
    );

    sandbox.json(0, &["export", run, "--flow", "exported.yml"]);
    sandbox.json(1, &["run", "exported.yml"]);
}

/// The type of a finding, a page that has it after a tap on "Go", and the same page mended.
#[rustfmt::skip]
const FAULTS: [(&str, &str, &str); 10] = [
    ("network_error", "<button onclick=\"fetch('/down/7')\">Go</button>", "<button onclick=\"fetch('/up/7')\">Go</button>"),
    ("missing_asset", "<script src=/gone.js></script><p>Go</p>", "<p>Go</p>"),
    ("broken_link", "<p>Go</p><a href=/gone/page>More</a>", "<p>Go</p>"),
    ("broken_image", "<p>Go</p><img src=/up/7 width=20 height=20>", "<p>Go</p>"),
    ("anchor_missing", "<p>Go</p><a href=#end>End</a>", "<p id=end>Go</p><a href=#end>End</a>"),
    ("dangling_aria_controls", "<p>Go</p><div role=tab aria-selected=true aria-controls=pane>A</div>", "<p id=pane>Go</p><div role=tab aria-controls=pane>A</div>"),
    ("unwired_control", "<p>Go</p><button type=button>Print</button>", "<p>Go</p><button onclick=\"this.after('Done')\">Print</button>"),
    ("unresponsive_element", "<button onclick=\"0\">Go</button>", "<button onclick=\"this.after('Done')\">Go</button>"),
    ("error_surface", "<button onclick=\"note.textContent = 'Something went wrong'\">Go</button><p id=note role=alert></p>", "<button>Go</button>"),
    ("horizontal_overflow", "<p style='width: 3000px'>Go</p>", "<p>Go</p>"),
];

fn faults_app(is_mended: bool) -> Server {
    let mut app = Router::new()
        .route("/down/7", get(StatusCode::INTERNAL_SERVER_ERROR))
        .route("/up/7", get("up"));
    for (kind, faulty, mended) in FAULTS {
        let body = if is_mended { mended } else { faulty };
        let page = format!("<!doctype html><link rel=icon href=data:,><h1>Shop</h1>{body}");
        app = app.route(&format!("/{kind}"), get(Html(page)));
    }
    Server::start(app)
}

#[test]
fn each_type_of_finding_fails_the_test_until_it_is_mended() {
    let sandbox = Sandbox::new();
    let faulty = faults_app(false);
    for (kind, ..) in FAULTS {
        let flow = format!("url: /{kind}\nsteps:\n  - tap: Go\n  - assert_no_finding: {kind}");
        sandbox.write(&format!("flows/{kind}.yml"), flow);
    }
    let suite = sandbox.json(1, &["run", "flows", "--url", &faulty.url("")]);
    for result in suite["results"].as_array().unwrap() {
        assert_eq!(result["primaryFailure"]["stepIndex"], 1, "{result}");
        let file = format!("{}.spec.ts", result["name"].as_str().unwrap());
        sandbox.json(
            0,
            &[
                "export",
                result["runId"].as_str().unwrap(),
                "--playwright",
                &file,
            ],
        );
    }
    let on_faulty = playwright(&sandbox, None, 1000);
    let on_mended = playwright(&sandbox, Some(faults_app(true).url("")), LONG_MS);
    for (kind, ..) in FAULTS {
        assert!(
            failed_line(&on_faulty[kind]).contains("expect"),
            "{kind}: {:?}",
            on_faulty[kind]
        );
        assert_eq!(on_mended[kind], None, "{kind}");
    }
}

#[test]
fn a_step_without_an_equivalent_is_named_and_refused_if_it_is_the_failure() {
    let sandbox = Sandbox::new();
    let app = page_app("<h1>Cart</h1><p>Empty</p>");
    let flow = |last: &str| {
        format!(
            "url: {}\ntimeoutMs: 1\nsteps:\n  - assert_ai: it is pretty\n  - {last}",
            app.url("/")
        )
    };
    sandbox.write("a.yml", flow("assert_exists: Empty"));
    sandbox.json(0, &["run", "a.yml"]);
    let exported = sandbox.json(0, &["export", "--playwright", "a.spec.ts"]);
    assert!(
        exported["warnings"][0]
            .as_str()
            .unwrap()
            .contains("no equivalent of step 1"),
        "{exported}"
    );
    assert!(read(&sandbox, "a.spec.ts").contains("// TODO: "));

    let code = |arguments: &[&str]| sandbox.json(2, arguments)["failure"]["code"].take();
    assert_eq!(
        code(&["export", "--playwright", "a.spec.ts"]),
        "OUTPUT_WOULD_OVERWRITE"
    );
    assert_eq!(
        code(&["export", "--playwright", "a.yml", "--replace"]),
        "CONFIG_INVALID"
    );
    assert_eq!(code(&["export"]), "CONFIG_INVALID");
    sandbox.write(
        "a.yml",
        flow("assert_title: {contains: {regex: '[[:digit:]]'}}"),
    );
    sandbox.json(1, &["run", "a.yml"]);
    assert_eq!(
        code(&["export", "--playwright", "b.spec.ts"]),
        "STEP_UNWRITABLE"
    );
    assert!(!sandbox.path("b.spec.ts").exists());
}

#[test]
fn a_journey_becomes_a_flow_but_no_playwright_test() {
    let device = SimulatedDevice::start(Phone::default());
    let sandbox = device.sandbox();
    let idle = json!({ "pollIntervalMs": 1, "stablePolls": 2, "timeoutMs": LONG_MS });
    let config = json!({ "version": 1, "run": { "packageName": APP_ID, "activity": ".MainActivity" }, "idle": idle });
    sandbox.write(".taphound/config.json", config.to_string());
    let activity = json!({ "before": format!("{APP_ID}.MainActivity"), "after": format!("{APP_ID}.SearchActivity") });
    let step = json!({ "action": "click", "locator": { "resourceId": "open_search" }, "activity": activity });
    sandbox.write(
        "journey.json",
        json!({ "version": 1, "name": "Search", "steps": [step] }).to_string(),
    );
    sandbox.json(0, &["verify", "--journey", "journey.json"]);

    let refused = sandbox.json(2, &["export", "--playwright", "a.spec.ts"]);
    assert_eq!(refused["failure"]["hint"], "export it with --flow");
    sandbox.json(0, &["export", "--flow", "search.yml"]);
    assert!(read(&sandbox, "search.yml").contains("assert_screen: SearchActivity"));
    sandbox.json(0, &["run", "search.yml"]);
}
