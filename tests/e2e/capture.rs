//! `retap capture` around the real Playwright Test, pytest, Puppeteer and Playwright MCP.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use retap_engine::platform::web::find_browser;
use retap_tests::{Sandbox, repository};
use serde_json::{Value, json};

use crate::flow::assert_has;
use crate::secrets::everything_in;

/// A project with the tests of `fixtures/capture`, and their app, which is served until this is dropped.
pub struct Suite {
    pub sandbox: Sandbox,
    server: Child,
}

impl Suite {
    pub fn new() -> Self {
        let mut sandbox = Sandbox::new();
        let fixtures = repository("tests/fixtures/capture");
        for folder in ["", "site"] {
            for file in fs::read_dir(fixtures.join(folder)).unwrap().flatten() {
                if let Ok(content) = fs::read(file.path()) {
                    let name = Path::new(folder).join(file.file_name());
                    sandbox.write(name.to_str().unwrap(), content);
                }
            }
        }
        symlink(repository("node_modules"), sandbox.path("node_modules")).unwrap();
        let mut server = Command::new("node")
            .arg(fixtures.join("server.cjs"))
            .arg("0")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut output = BufReader::new(server.stdout.take().unwrap()).lines();
        let port = output.next().unwrap().unwrap();
        let cache = sandbox.path("cache");
        sandbox
            .set_env("APP_URL", format!("http://127.0.0.1:{port}"))
            .set_env("BROWSER", find_browser(false).unwrap())
            .set_env("PWTEST_CACHE_DIR", cache);
        Self { sandbox, server }
    }

    /// Captures a command, which must exit with this code. Returns the result and what the command printed.
    #[track_caller]
    pub fn capture(&self, exit_code: i32, flags: &[&str], command: &[&str]) -> (Value, String) {
        let arguments = [
            &["capture", "--json-out", "result.json"],
            flags,
            &["--"],
            command,
        ];
        let outcome = self.sandbox.run(&arguments.concat()).exits(exit_code);
        let result: Value = self.result();
        assert_eq!(result["exitCode"], exit_code);
        assert_eq!(result["problems"], json!([]));
        (result, outcome.stdout)
    }

    fn result(&self) -> Value {
        serde_json::from_slice(&fs::read(self.sandbox.path("result.json")).unwrap()).unwrap()
    }

    /// Replays a run offline, which must end as the run did. Returns the replay.
    #[track_caller]
    pub fn replay(&self, run: &Value) -> Value {
        let has_failed = run["status"] == "failed";
        let bundle = run["bundle"].as_str().unwrap();
        let replay = self
            .sandbox
            .json(has_failed.into(), &["verify", bundle, "--offline"]);
        if has_failed {
            assert_eq!(replay["reproduced"], true, "{replay}");
        }
        replay
    }

    /// The steps of a run in words, as its audit lists them.
    #[track_caller]
    pub fn audited_steps(&self, run: &Value) -> Vec<String> {
        let bundle = run["bundle"].as_str().unwrap();
        let audit = self.sandbox.json(0, &["verify", bundle, "--audit"]);
        let describe = |step: &Value| {
            let source = step["source"].as_str().unwrap_or("");
            format!("{} @{source}", step["description"].as_str().unwrap())
        };
        items(&audit["steps"]).iter().map(describe).collect()
    }
}

impl Drop for Suite {
    fn drop(&mut self) {
        self.server.kill().ok();
        self.server.wait().ok();
    }
}

/// The command that runs Playwright Test with these arguments.
pub fn playwright<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    [
        &["node", "node_modules/@playwright/test/cli.js", "test"],
        arguments,
    ]
    .concat()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

#[track_caller]
fn run_named<'a>(result: &'a Value, name: &str) -> &'a Value {
    let mut runs = items(&result["runs"]).iter();
    let found = runs.find(|run| run["name"].as_str().unwrap().ends_with(name));
    found.unwrap_or_else(|| panic!("no run is named {name}: {result}"))
}

#[track_caller]
fn assert_step(steps: &[String], expected: &str) {
    let has_step = steps.iter().any(|step| step.contains(expected));
    assert!(has_step, "{expected} is not among {steps:#?}");
}

#[test]
fn each_test_of_a_suite_is_a_run_that_replays_offline_and_holds_no_secret() {
    let suite = Suite::new();
    let (result, _) = suite.capture(0, &[], &playwright(&["--project=shop"]));
    assert_eq!(items(&result["runs"]).len(), 6);
    let order = run_named(&result, "[shop] shop.spec.cjs › orders a plant");
    assert_eq!(
        (&order["file"], &order["line"]),
        (&json!("shop.spec.cjs"), &json!(9))
    );
    let steps = suite.audited_steps(order);
    assert_step(
        &steps,
        r#"type "Ada" into textbox "Name" @shop.spec.cjs:11"#,
    );
    assert_step(
        &steps,
        r#"select "Large" in combobox "Size" @shop.spec.cjs:15"#,
    );
    assert_step(&steps, r#"check checkbox "Gift""#);
    assert_step(&steps, r#"press Enter in textbox "Name""#);
    assert_step(&steps, "assert status is \"Ordered l with Pot,Card for Ada");
    let steps = suite.audited_steps(run_named(&result, "uses the mouse"));
    assert_step(&steps, r#"double-tap button "Rename""#);

    let member = run_named(&result, "beside a guest")["runId"]
        .as_str()
        .unwrap();
    let log = suite.sandbox.json(0, &["log", member]);
    assert_eq!(log["events"][1]["storage"]["cookies"][0]["name"], "session");

    // The stubbed 503 is no fault of the app.
    let findings = items(&result["findings"]);
    let mut kinds: Vec<&str> = findings
        .iter()
        .filter_map(|finding| finding["type"].as_str())
        .collect();
    kinds.sort_unstable();
    assert_eq!(kinds, ["js_exception", "network_error"], "{findings:#?}");
    assert_eq!(items(&findings[0]["tests"]).len(), 2);

    for (name, bytes) in everything_in(&suite.sandbox.home()) {
        let text = String::from_utf8_lossy(&bytes);
        for secret in [
            "correct-horse-9",
            "f3a9c1d27b8e46059d1c",
            "0b7d41c9e52f48a3b6c1",
        ] {
            assert!(!text.contains(secret), "{name} holds {secret}");
        }
    }
    let mut suite = suite;
    suite.server.kill().unwrap();
    for run in items(&result["runs"]) {
        assert_eq!(run["unrepeatable"], Value::Null);
        assert_ne!(suite.replay(run)["screensCompared"], 0);
    }
}

#[test]
fn the_outcomes_are_the_commands_own_and_only_failed_runs_are_kept_if_asked() {
    let suite = Suite::new();
    let command = playwright(&["--project=outcomes", "--project=firefox", "--workers=2"]);
    let flags = ["--keep", "failed", "--evidence-dir", "evidence"];
    let (result, stdout) = suite.capture(1, &flags, &command);
    assert!(stdout.contains("a line of the test's own"), "{stdout}");
    assert!(
        stdout.contains("3 failed") && stdout.contains("2 passed"),
        "{stdout}"
    );
    assert!(!stdout.contains("retap recorded"));
    assert_has(&result["notRecorded"][0]["reason"], "Firefox");
    assert_eq!(
        (items(&result["runs"]).len(), &result["discarded"]),
        (2, &json!(1))
    );
    assert_eq!(
        items(&suite.sandbox.json(0, &["runs", "list"])["runs"]).len(),
        2
    );
    // They come from the test that passed.
    assert_eq!(items(&result["findings"]).len(), 2);

    let replay = suite.replay(run_named(&result, "fails an assertion"));
    assert_eq!(replay["primaryFailure"]["actual"], "Water weekly");
    let replay = suite.replay(run_named(&result, "fails in its own code"));
    assert_has(&replay["primaryFailure"]["message"], "Neglect");
    let page = fs::read_to_string(suite.sandbox.path("evidence/report.html")).unwrap();
    for run in items(&result["runs"]) {
        assert_has(&run["bundle"], "/evidence/");
        assert!(page.contains(run["runId"].as_str().unwrap()));
        assert!(Path::new(run["report"].as_str().unwrap()).is_file());
    }

    fs::rename(
        suite.sandbox.path("result.json"),
        suite.sandbox.path("baseline.json"),
    )
    .unwrap();
    let command = playwright(&["--project=outcomes", "--grep=passes"]);
    let (result, _) = suite.capture(0, &["--baseline", "baseline.json"], &command);
    let counts = &result["regression"]["counts"];
    assert_eq!(
        (&counts["new"], &counts["persisting"]),
        (&json!(0), &json!(2))
    );
}

#[test]
fn plain_scripts_of_playwright_and_puppeteer_are_recorded() {
    let suite = Suite::new();
    let (result, stdout) = suite.capture(7, &[], &["node", "playwright_script.mjs", "fail"]);
    assert_eq!(stdout, "Noted\n");
    let replay = suite.replay(run_named(&result, "playwright_script.mjs"));
    assert_has(&replay["primaryFailure"]["message"], "exited with code 7");

    let (result, stdout) = suite.capture(0, &[], &["node", "puppeteer_script.mjs"]);
    assert!(stdout.starts_with("Ordered l with  for Ada"), "{stdout}");
    let run = run_named(&result, "puppeteer_script.mjs");
    let steps = suite.audited_steps(run);
    assert_step(
        &steps,
        r#"type "__RETAP_PASSWORD__" into textbox "Password""#,
    );
    assert_step(&steps, r#"tap button "Order""#);
    suite.replay(run);
}

#[test]
fn tests_of_pytest_are_recorded_under_their_own_names() {
    let pytest = repository("target/pytest/bin/pytest");
    assert!(pytest.is_file(), "run `scripts/setup test`");
    let suite = Suite::new();
    let (result, stdout) = suite.capture(1, &[], &[pytest.to_str().unwrap(), "test_shop.py"]);
    assert!(stdout.contains("1 failed, 1 passed"), "{stdout}");
    let order = run_named(&result, "test_shop.py::test_orders[chromium]");
    assert_step(
        &suite.audited_steps(order),
        r#"tap button "Order" @test_shop.py:18"#,
    );
    suite.replay(order);
    suite.replay(run_named(&result, "test_fails[chromium]"));
}

#[test]
fn an_agent_uses_playwright_mcp_through_capture() {
    let suite = Suite::new();
    let browser = find_browser(false).unwrap();
    let mcp = "node_modules/playwright-core/lib/entry/mcp.js";
    let mut server = suite
        .sandbox
        .command(&["capture", "--json-out", "result.json", "--"]);
    server
        .args([
            "node",
            mcp,
            "--headless",
            "--isolated",
            "--no-sandbox",
            "--executable-path",
        ])
        .arg(browser);
    let variables = server.get_envs();
    let agent = Command::new("node")
        .arg("agent.mjs")
        .arg(server.get_program())
        .args(server.get_args())
        .envs(variables.filter_map(|(name, value)| Some((name, value?))))
        .current_dir(suite.sandbox.path(""))
        .output()
        .unwrap();
    assert_eq!(agent.stdout, b"button \"Noted\"\n", "{agent:?}");
    let result = suite.result();
    let run = run_named(&result, "mcp.js");
    assert_step(&suite.audited_steps(run), r#"tap button "Note it""#);
    suite.replay(run);
}

#[test]
fn a_script_runs_to_its_end_if_retap_cannot_record_or_is_killed() {
    let mut suite = Suite::new();
    // The script kills its parent, which is retap, while the page has a worker that retap would have to resume.
    let script = r#"import { chromium } from "playwright-core";
        const browser = await chromium.launch({ executablePath: process.env.BROWSER });
        const page = await browser.newPage();
        await page.goto(`${process.env.APP_URL}/care.html`);
        process.kill(process.ppid, "SIGKILL");
        await page.getByText("Note it").click();
        console.log(await page.evaluate(() => new Promise((resolve) => {
          new Worker(URL.createObjectURL(new Blob(["postMessage('worked')"]))).onmessage = ({ data }) => resolve(data);
        })));
        await browser.close();"#;
    suite.sandbox.write("killer.mjs", script);
    let temporary = tempfile::tempdir().unwrap();
    suite.sandbox.set_env("TMPDIR", temporary.path());
    let killed = suite.sandbox.run(&["capture", "--", "node", "killer.mjs"]);
    assert_eq!((killed.code, killed.stdout.as_str()), (None, "worked\n"));

    let not_a_folder = suite.sandbox.write("file", "");
    suite.sandbox.set_env("RETAP_HOME", not_a_folder);
    let command = ["capture", "--", "node", "playwright_script.mjs", "fail"];
    let outcome = suite.sandbox.run(&command).exits(7);
    assert_eq!(outcome.stdout, "Noted\n");
    assert!(
        outcome.stderr.contains("nothing was recorded"),
        "{outcome:?}"
    );
}

#[test]
fn json_has_stdout_to_itself_and_a_signal_shows_in_the_exit_code() {
    let sandbox = Sandbox::new();
    let command = [
        "capture",
        "--json",
        "--",
        "sh",
        "-c",
        "echo own; kill -TERM $$",
    ];
    let outcome = sandbox.run(&command).exits(143);
    assert_eq!(outcome.stderr, "own\n");
    assert_eq!(outcome.json()["runs"], json!([]));
    let missing = sandbox
        .run(&["capture", "--", "./no-such-program"])
        .exits(3);
    assert!(missing.stderr.contains("cannot run ./no-such-program"));
}
