//! The release gate, on a shop whose build can be changed under it.

mod action;
mod collapse;
mod faults;
mod github;
mod releases;
mod workflows;

use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use retap_tests::{Sandbox, Server};
use serde_json::{Value, json};

const CLEAN: &str = "<p>One fern</p>";
const FAULTY: &str = "<p>One fern</p><script>throw new TypeError('total is not a number')</script>";
const DOUBLY_FAULTY: &str = "<p>One fern</p><script>throw new TypeError('total is not a number')</script>\
                             <script>throw new RangeError('no such coupon')</script>";

struct Shop {
    server: Server,
    cart: Arc<Mutex<&'static str>>,
    sandbox: Sandbox,
}

impl Shop {
    fn new(build: &'static str) -> Self {
        let cart = Arc::new(Mutex::new(build));
        let page = |name: &str, body: &str| {
            Html(format!(
                "<!doctype html><title>{name}</title><a href=/>Shop</a> <a href=/cart>Cart</a><h1>{name}</h1>{body}"
            ))
        };
        let shown = cart.clone();
        let wall = "<!doctype html><h1>Sign in</h1><form><label>Email <input type=email></label>\
                    <label>Password <input type=password></label><button>Sign in</button></form>";
        let app = Router::new()
            .route(
                "/",
                get(move || async move { page("Shop", "<p>Plants for every window</p>") }),
            )
            .route(
                "/cart",
                get(move || async move { page("Cart", &shown.lock().unwrap()) }),
            )
            .route("/members", get(move || async move { Html(wall) }));
        Self {
            server: Server::start(app),
            cart,
            sandbox: Sandbox::new(),
        }
    }

    fn with_flows(self) -> Self {
        self.sandbox
            .write(".retap/flows/browse.yml", "steps: [assert_screen: Shop]");
        self.sandbox.write(
            ".retap/flows/cart.yml",
            "url: http://elsewhere.test/cart\nsteps: [assert_exists: One fern]",
        );
        self
    }

    fn build(&self, build: &'static str) {
        *self.cart.lock().unwrap() = build;
    }

    #[track_caller]
    fn ci(&self, exit_code: i32, more: &[&str]) -> Value {
        self.sandbox.json(
            exit_code,
            &[&["ci"], more, &["--url", &self.server.url("/")]].concat(),
        )
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.sandbox.path(path)).unwrap()
    }
}

fn reasons(report: &Value) -> Vec<&str> {
    report["gate"]["reasons"]
        .as_array()
        .unwrap()
        .iter()
        .map(|reason| reason.as_str().unwrap())
        .collect()
}

#[test]
fn a_clean_build_passes_and_an_exception_fails_by_name_with_a_bundle_that_replays() {
    let mut shop = Shop::new(CLEAN).with_flows();
    shop.sandbox.write(
        ".retap/flows/phone.yml",
        "platform: android\napp: dev.shop\nsteps: [tap: Cart]",
    );
    let report = shop.ci(0, &[]);
    assert_eq!(
        (
            &report["gate"]["outcome"],
            report["flows"].as_array().unwrap().len()
        ),
        (&json!("pass"), 2)
    );
    assert_eq!(report["bundles"], json!([]));

    shop.build(FAULTY);
    let summary = shop.sandbox.write("summary.md", "earlier step\n");
    shop.sandbox.set_env("GITHUB_STEP_SUMMARY", summary);
    let report = shop.ci(
        1,
        &[
            "--flows",
            "",
            "--json-out",
            "out.json",
            "--junit",
            "junit.xml",
            "--evidence-dir",
            "the evidence",
        ],
    );
    assert_eq!(reasons(&report).len(), 1);
    assert!(
        reasons(&report)[0].contains("js_exception")
            && reasons(&report)[0].contains("total is not a number")
    );
    assert_eq!(
        serde_json::from_str::<Value>(&shop.read("out.json")).unwrap(),
        report
    );
    assert!(
        shop.read("summary.md").starts_with("earlier step\n## ❌")
            && shop.read("summary.md").contains("--offline`")
    );
    assert!(shop.read("junit.xml").contains("failures=\"1\""));

    let Shop {
        sandbox, server, ..
    } = shop;
    drop(server);
    let bundle = report["bundles"][0]["path"].as_str().unwrap();
    assert_eq!(
        report["bundles"][0]["command"],
        format!("retap verify '{bundle}' --offline")
    );
    sandbox.json(0, &["verify", bundle, "--offline"]);
}

#[test]
fn a_known_fault_passes_and_a_second_on_the_same_screen_fails() {
    let shop = Shop::new(FAULTY);
    let written = shop.ci(0, &["baseline"]);
    assert!(
        written["baseline"]
            .as_str()
            .unwrap()
            .ends_with(".retap/baselines/web/default.json")
    );
    assert_eq!(
        shop.ci(2, &["baseline"])["failure"]["code"],
        "BASELINE_EXISTS"
    );
    assert_eq!(
        shop.ci(0, &[])["regression"]["counts"],
        json!({"new": 0, "persisting": 1, "resolved": 0, "notRechecked": 0})
    );
    shop.build(DOUBLY_FAULTY);
    let report = shop.ci(1, &["--json-out", "gate.json"]);
    assert!(
        matches!(reasons(&report)[..], [only] if only.starts_with("new high") && only.contains("no such coupon"))
    );
    let written = shop
        .sandbox
        .json(0, &["ci", "baseline", "--from", "gate.json", "--replace"]);
    assert_eq!(written["findings"].as_array().unwrap().len(), 2);
}

#[test]
fn another_targets_baseline_is_refused() {
    let shop = Shop::new(CLEAN);
    for origin in [
        r#""platform": "android""#,
        r#""targetKey": "admin""#,
        r#""target": "https://other.test/""#,
    ] {
        shop.sandbox
            .write("other.json", format!(r#"{{"findings": [], {origin}}}"#));
        assert_eq!(
            shop.ci(2, &["--baseline", "other.json"])["failure"]["code"],
            "BASELINE_MISMATCH"
        );
    }
}

#[test]
fn what_could_not_be_checked_never_passes() {
    let shop = Shop::new(CLEAN);
    let wall = shop.sandbox.json(
        3,
        &[
            "ci",
            "--url",
            &shop.server.url("/members"),
            "--json-out",
            "wall.json",
        ],
    );
    assert!(reasons(&wall)[0].contains("login wall"));
    let refusal = shop
        .sandbox
        .json(2, &["ci", "baseline", "--from", "wall.json"]);
    assert_eq!(refusal["failure"]["code"], "BASELINE_INCONCLUSIVE");
    assert_eq!(
        shop.ci(3, &["--actions", "0"])["gate"]["outcome"],
        "inconclusive"
    );
    assert_eq!(
        shop.ci(2, &["--flows", "none/*.yml"])["failure"]["code"],
        "SCRIPT_NOT_FOUND"
    );
    let gone = Shop::new(CLEAN).server.url("/");
    assert_eq!(shop.sandbox.json(2, &["ci", "--url", &gone])["exitCode"], 2);
}

#[test]
fn two_shards_give_the_verdict_of_one_and_a_missing_shard_none() {
    let shop = Shop::new(FAULTY).with_flows();
    shop.sandbox.write(
        ".retap/flows/absent.yml",
        "steps: [assert_exists: {target: Cactus, timeoutMs: 0}]",
    );
    let whole = shop.ci(1, &[]);
    shop.ci(
        1,
        &["--shard", "1/2", "--evidence-dir", "one", "--no-network"],
    );
    shop.ci(
        1,
        &["--shard", "2/2", "--evidence-dir", "two", "--no-network"],
    );

    let elsewhere = Sandbox::new();
    let [one, two] = ["one", "two"].map(|folder| shop.sandbox.path(folder).display().to_string());
    let merged = elsewhere.json(1, &["ci", "merge", &two, &one]);
    let codes = |report: &Value| {
        Vec::from_iter(
            reasons(report)
                .iter()
                .map(|reason| reason.split(" (waited").next().unwrap().to_owned()),
        )
    };
    assert_eq!(
        (codes(&merged), merged["flows"].as_array().unwrap().len()),
        (codes(&whole), 3)
    );
    let lenient = ["ci", "merge", "--fail-on", "absolute", &two];
    assert_eq!(
        reasons(&elsewhere.json(3, &lenient)),
        ["shard 1/2 is missing"]
    );

    // A failure cannot be hidden by losing its bundle.
    let failed = format!(
        "one/{}.retap",
        merged["flows"][0]["runId"].as_str().unwrap()
    );
    fs::write(shop.sandbox.path(failed), "cut short").unwrap();
    assert!(
        reasons(&elsewhere.json(3, &[&lenient[..], &[&one]].concat()))[0].contains("absent.yml")
    );
}

#[test]
fn a_pull_request_runs_only_the_contracts_that_it_may_affect() {
    let shop = Shop::new(CLEAN);
    shop.sandbox.write(
        ".retap/tasks/look.yml",
        "{kind: task, version: 1, name: look, steps: [assert_screen: Shop]}",
    );
    for (name, criticality, covered) in [
        ("cart", "low", "src/cart"),
        ("help", "low", "src/help.js"),
        ("pay", "critical", "src/pay"),
    ] {
        let contract = json!({
            "name": name, "title": name, "businessValue": "money", "criticality": criticality, "platforms": ["web"],
            "actors": {"a": {}}, "steps": [{"task": "look"}], "coverage": {"sourcePaths": [covered]},
        });
        shop.sandbox.write(
            &format!(".retap/contracts/{name}.json"),
            contract.to_string(),
        );
    }
    let commit =
        "git init -q && git add . && git -c user.name=t -c user.email=t@example.test commit -qm t";
    let commit = || {
        assert!(
            Command::new("sh")
                .args(["-c", commit])
                .current_dir(shop.sandbox.path(""))
                .status()
                .unwrap()
                .success()
        )
    };
    commit();
    shop.sandbox.write("src/cart/total.js", "");
    commit();
    let report = shop.ci(0, &["--actions", "0", "--pr-base", "HEAD~1"]);
    assert_eq!(
        report["gate"]["checked"],
        json!([".retap/contracts/cart.json", ".retap/contracts/pay.json"])
    );
    assert_eq!(report["gate"]["revision"]["dirty"], false);
}

#[test]
fn a_failed_flow_is_named_by_a_baseline_and_its_report_by_the_gate() {
    let shop = Shop::new("<p>Sold out</p>");
    shop.sandbox.write(
        ".retap/flows/cart.yml",
        "url: /cart\ntimeoutMs: 50\nsteps: [assert_exists: One fern]",
    );
    let baseline = shop.ci(0, &["baseline"]);
    let warning = baseline["warnings"][0].as_str().unwrap();
    assert!(warning.starts_with("\"cart\" failed"), "{warning}");

    let url = shop.server.url("/");
    let shown = shop.sandbox.run(&["ci", "--url", &url]).exits(1).stdout;
    let advice = shown.lines().find(|line| line.contains("retap report "));
    assert!(advice.unwrap().ends_with("-script"), "{shown}");
}
