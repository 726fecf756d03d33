//! `retap capture` keeps secrets, runs and the user's files when a test, a wrapper or retap itself goes wrong.

use std::fs;

use retap_tests::{Sandbox, repository};
use serde_json::json;

use crate::capture::{Suite, items, playwright};
use crate::secrets::everything_in;

/// Writes a script that has `page` open on the care guide, and then does this.
fn write_script(suite: &Suite, body: &str) {
    let script = format!(
        r#"import {{ chromium }} from "playwright-core";
        const browser = await chromium.launch({{ executablePath: process.env.BROWSER }});
        const page = await browser.newPage();
        await page.goto(`${{process.env.APP_URL}}/care.html`);
        {body}
        await browser.close();"#
    );
    suite.sandbox.write("script.mjs", script);
}

#[test]
fn a_failed_fill_an_unlisted_field_and_the_environment_leave_no_secret() {
    let mut suite = Suite::new();
    let spec = r#"const { test } = require("@playwright/test");
        test("signs in", async ({ page }) => {
          await page.goto("/care.html");
          await page.setContent(`<input id=off type=password disabled>
            <div aria-hidden=true style="opacity: 0; height: 0; overflow: hidden"><input id=unlisted type=password><input id=labelled type=password></div>
            <label for=labelled>Code</label>`);
          await page.evaluate((texts) => console.log(...texts), [process.env.API_TOKEN, process.env.HOOK_SECRET]);
          await page.locator("input#unlisted").pressSequentially("Keyed-77-horse");
          await page.getByText("Code").click();
          await page.keyboard.type("Clicked-77-horse");
          await page.locator("input#off").fill("Filled-77-horse", { timeout: 2000 });
        });"#;
    suite.sandbox.write("shop.spec.cjs", spec);
    suite
        .sandbox
        .set_env("API_TOKEN", "/Slashed+77+horse")
        .set_env("HOOK_SECRET", "https://hooks.test/Linked-77-horse");
    let (result, stdout) = suite.capture(1, &[], &playwright(&["--project=shop"]));
    assert!(stdout.contains(r#"fill("Filled-77-horse")"#), "{stdout}");
    assert_eq!(items(&result["runs"]).len(), 1);
    for (name, bytes) in everything_in(&suite.sandbox.home()) {
        let text = String::from_utf8_lossy(&bytes);
        for secret in [
            "Keyed-77",
            "Clicked-77",
            "Filled-77",
            "Slashed+77",
            "Linked-77",
        ] {
            assert!(!text.contains(secret), "{name} holds {secret}");
        }
    }
}

#[test]
fn a_run_of_no_test_is_kept_if_the_command_fails_and_replays_its_random_numbers() {
    let suite = Suite::new();
    let body = r#"await page.setContent(`<button onclick="textContent = Math.random()">Draw</button>`);
        for (let draw = 0; draw < 5; draw++) await page.getByRole("button").click();
        const drawn = await page.getByRole("button").textContent();
        await page.evaluate((drawn) => { if (document.body.innerText !== drawn) throw new Error("another number"); }, drawn);"#;
    write_script(&suite, body);
    let flags = ["--keep", "failed", "--evidence-dir", "evidence"];
    let (result, _) = suite.capture(3, &flags, &["sh", "-c", "node script.mjs; exit 3"]);
    let run = &result["runs"][0];
    assert_eq!(run["status"], "unknown", "{result}");
    suite.replay(run);

    // The page of a later capture replaces this one, even if it has nothing to show.
    let page = || fs::read_to_string(suite.sandbox.path("evidence/report.html")).unwrap();
    let id = run["runId"].as_str().unwrap();
    assert!(page().contains(id) && page().contains("No known outcome"));
    suite.capture(0, &flags, &["true"]);
    assert!(!page().contains(id));
}

#[test]
fn a_popup_replays_with_its_random_numbers_if_the_test_went_on_while_it_loaded() {
    let suite = Suite::new();
    let body = r#"await page.setContent(`<a href="/draw" target=_blank>Draw</a>`);
        const requested = new Promise((resolve) => page.context().route("**/draw", resolve));
        const opening = page.waitForEvent("popup");
        await page.getByText("Draw").click();
        const route = await requested;
        await page.getByText("Draw").hover();
        await route.fulfill({ contentType: "text/html", body: "<script>document.write(`<button>${Math.random()}</button>`)</script>" });
        const popup = await opening;
        const drawn = await popup.getByRole("button").textContent();
        await popup.evaluate((drawn) => { if (document.body.innerText !== drawn) throw new Error("another number"); }, drawn);"#;
    write_script(&suite, body);
    let (result, _) = suite.capture(0, &[], &["node", "script.mjs"]);
    suite.replay(&result["runs"][0]);
}

#[test]
fn a_step_replays_that_ended_while_its_page_waited_for_a_script() {
    let suite = Suite::new();
    let body = r#"const requested = new Promise((resolve) => page.route("**/late.js", resolve));
        await page.route("**/late", (route) => route.fulfill({ contentType: "text/html", body: "<script src=late.js></script><p>Loaded" }));
        await page.goto(`${process.env.APP_URL}/late`, { waitUntil: "commit" });
        const route = await requested;
        await page.evaluate(() => document.readyState);
        await route.fulfill({ body: "" });
        await page.getByText("Loaded").waitFor();"#;
    write_script(&suite, body);
    let (result, _) = suite.capture(0, &[], &["node", "script.mjs"]);
    suite.replay(&result["runs"][0]);
}

#[test]
fn a_script_that_a_test_polls_with_is_a_few_steps_and_runs_as_often_in_a_replay() {
    let suite = Suite::new();
    let body = r#"for (let run = 0; run < 60; run++) await page.evaluate(() => (window.runs = (window.runs ?? 0) + 1));
        await page.evaluate(() => { if (window.runs !== 60) throw new Error("another count"); });"#;
    write_script(&suite, body);
    let (result, _) = suite.capture(0, &[], &["node", "script.mjs"]);
    let run = &result["runs"][0];
    let steps = suite.audited_steps(run);
    assert!(steps.len() < 30, "{steps:#?}");
    suite.replay(run);
}

#[test]
fn a_report_that_the_command_wrote_stays() {
    let sandbox = Sandbox::new();
    let command = "echo own > report.html";
    let arguments = ["capture", "--evidence-dir", ".", "--", "sh", "-c", command];
    let outcome = sandbox.run(&arguments).exits(0);
    assert!(outcome.stderr.contains("is no page of retap"));
    assert_eq!(fs::read(sandbox.path("report.html")).unwrap(), b"own\n");
}

#[test]
fn pytest_starts_under_a_wrapper_that_resets_its_path() {
    let sandbox = Sandbox::new();
    sandbox.write("test_plain.py", "def test_plain(): pass");
    let pytest = repository("target/pytest/bin/pytest");
    let pytest = pytest.to_str().unwrap();
    let arguments = ["capture", "--", "env", "PYTHONPATH=.", pytest];
    assert!(sandbox.run(&arguments).exits(0).stdout.contains("1 passed"));
}

#[test]
fn a_skipped_test_has_not_passed_before() {
    let suite = Suite::new();
    let spec = r#"const { test } = require("@playwright/test");
        test("waters", async ({ page }) => {
          await page.goto("/care.html");
          test.skip(Boolean(process.env.SKIPS));
          throw new Error("dry");
        });"#;
    suite.sandbox.write("shop.spec.cjs", spec);
    let command = playwright(&["--project=shop"]);
    let (result, _) = suite.capture(0, &[], &[&["env", "SKIPS=1"], &command[..]].concat());
    assert_eq!(result["runs"][0]["outcome"], "skipped");
    let (result, _) = suite.capture(1, &[], &command);
    assert_eq!(result["flaky"], json!([]));
}

#[test]
fn a_process_that_gives_up_on_retap_says_so() {
    let suite = Suite::new();
    // The script pauses its parent, which is retap, for as long as a click waits.
    let body = r#"process.kill(process.ppid, "SIGSTOP");
        await page.getByText("Note it").click({ timeout: 0 }).finally(() => process.kill(process.ppid, "SIGCONT"));"#;
    write_script(&suite, body);
    let arguments = ["capture", "--", "node", "script.mjs"];
    let outcome = suite.sandbox.run(&arguments).exits(0);
    assert!(
        outcome.stderr.contains("Not recorded: script.mjs"),
        "{outcome:?}"
    );
    assert!(outcome.stderr.contains("went on without it"), "{outcome:?}");
}

#[test]
fn signals_are_the_commands_to_act_on() {
    let sandbox = Sandbox::new();
    // Each signal is sent once the one before it has been passed on.
    let script = r#"let count = 0;
        const signal = () => process.kill(process.ppid, "SIGTERM");
        process.on("SIGTERM", () => (++count === 3 ? process.exit(9) : signal()));
        setTimeout(() => {}, 60_000);
        signal();"#;
    sandbox
        .run(&["capture", "--", "node", "-e", script])
        .exits(9);

    // The outer capture only gives the inner one its sandbox.
    let command = sandbox.command(&[]);
    let retap = command.get_program().to_str().unwrap();
    let hang_up = "kill -HUP $PPID $$; exit 9";
    let inner = ["nohup", retap, "capture", "--", "sh", "-c", hang_up];
    sandbox
        .run(&[&["capture", "--"], &inner[..]].concat())
        .exits(9);
}
