//! A captured run is replayed live, shrunk and exported with what its test had set up.

use std::fs;

use retap_tests::Sandbox;
use serde_json::{Value, json};

use crate::capture::{Suite, items, playwright};
use crate::flow::assert_has;

const SPEC: &str = r#"const { test, expect } = require("@playwright/test");
    const storage = { origin: process.env.APP_URL, localStorage: [{ name: "theme", value: "dark" }] };
    test.use({ storageState: { cookies: [], origins: [storage] } });
    test("orders", async ({ page }) => {
      await page.addInitScript(() => (window.shopMode = "test"));
      await page.clock.install({ time: new Date("2041-01-02T10:00:00Z") });
      await page.route("**/api/rates", (route) => route.fulfill({ json: { eur: 42 } }));
      await page.goto("/");
      await expect(page.getByText("Guest, dark theme, test mode")).toBeVisible();
      await page.getByLabel("Note").pressSequentially("soon");
      await expect(page.locator("p#typed")).toHaveText("4 keys");
      await page.getByLabel("Note").fill("later on");
      await page.getByLabel("Password").fill("correct-horse-9");
      await page.getByLabel("Gift").check();
      await page.getByRole("button", { name: "Rate" }).click();
      await expect(page.getByRole("status")).toHaveText("Rate 42");
      await page.getByText("Remind me").click();
      await page.clock.fastForward("02:00:00");
      await expect(page.getByRole("status")).toHaveText("Reminded in 2041");
      await page.getByText("Save basket").click();
      await expect(page.getByRole("status")).toHaveText("Saved");
      await page.setViewportSize({ width: 700, height: 500 });
    });"#;

fn read(sandbox: &Sandbox, path: &str) -> String {
    fs::read_to_string(sandbox.path(path)).unwrap()
}

fn joined(list: &Value) -> Value {
    list.to_string().into()
}

#[test]
fn the_set_up_of_a_test_is_carried_over_or_named() {
    let mut suite = Suite::new();
    suite.sandbox.write("shop.spec.cjs", SPEC);
    let (result, _) = suite.capture(0, &[], &playwright(&["--project=shop"]));
    let run = &result["runs"][0];
    let id = run["runId"].as_str().unwrap();
    suite.sandbox.set_env("TEST_PASSWORD", "correct-horse-9");
    let sandbox = &suite.sandbox;
    let password = ["--password", "correct-horse-9"];

    let replay = sandbox.json(0, &[&["verify", id], &password[..]].concat());
    assert_eq!(items(&replay["notCarriedOver"]).len(), 1, "{replay}");
    assert_has(&replay["notCarriedOver"][0], "no action describes");

    let exported = sandbox.json(0, &["export", id, "--playwright", "exported.spec.js"]);
    assert_eq!(exported["warnings"], json!([]));
    let test = read(sandbox, "exported.spec.js");
    assert!(
        test.contains(".check()") && !test.contains("TEST_EMAIL"),
        "{test}"
    );
    assert!(test.contains("setViewportSize({ width: 700"), "{test}");
    sandbox.write("shop.spec.cjs", r#"require("./exported.spec.js");"#);
    let command = playwright(&["--project=shop"]);
    let uncaptured = [
        &["capture", "--", "env", "-u", "NODE_OPTIONS"],
        &command[..],
    ]
    .concat();
    sandbox.run(&uncaptured).exits(0);

    let exported = sandbox.json(0, &["export", id, "--flow", "exported.yml"]);
    assert_has(&joined(&exported["warnings"]), "init scripts");
    let flow = read(sandbox, "exported.yml");
    assert!(
        flow.contains("/api/rates") && flow.contains("2041-01-02"),
        "{flow}"
    );

    let shrink = [
        "shrink",
        id,
        "--finding",
        "js_exception",
        "--out",
        "bug.yml",
    ];
    let shrunk = sandbox.json(0, &[&shrink[..], &password[..]].concat());
    assert_eq!(shrunk["stepsAfter"], 1);
    assert_has(&joined(&shrunk["notCarriedOver"]), "init scripts");

    // In another project, the run's author does not choose which of the environment's secrets a test reads.
    let elsewhere = Sandbox::new();
    let bundle = run["bundle"].as_str().unwrap();
    for (format, file) in [("--playwright", "a.spec.js"), ("--flow", "a.yml")] {
        let exported = elsewhere.json(0, &["export", bundle, format, file]);
        assert_has(&exported["variables"][0], "BUNDLE_");
    }
    let verify = [
        "verify",
        bundle,
        "--url",
        run["provenance"]["target"].as_str().unwrap(),
    ];
    let refused = elsewhere.json(2, &[&verify[..], &password[..]].concat());
    assert_eq!(refused["failure"]["code"], "RUN_UNTRUSTED");
}
