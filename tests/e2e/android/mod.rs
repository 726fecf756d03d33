//! Android, through a real adb server on the simulated device.

mod authoring;
mod backends;
mod commands;
mod conformance;
mod devices;
mod failures;
mod gate;
mod journeys;
mod recording;
mod resident;
mod system;
mod toolkits;

use retap_tests::Sandbox;
use retap_tests::android::{Phone, SimulatedDevice};
use retap_tests::small_app::APP_ID;
use serde_json::{Value, json};

/// For a wait that must succeed however busy the machine is, and for one that must run out.
const LONG_MS: u64 = 60_000;
const SHORT_MS: u64 = 100;

/// A device and a project whose config names the notes app.
struct Rig {
    device: SimulatedDevice,
    sandbox: Sandbox,
}

impl Rig {
    fn new() -> Self {
        Self::of(Phone::default())
    }

    fn of(phone: Phone) -> Self {
        let device = SimulatedDevice::start(phone);
        let rig = Self {
            sandbox: device.sandbox(),
            device,
        };
        rig.configure(LONG_MS, "hybrid");
        rig
    }

    /// With the default reader, where the others fall back on `uiautomator dump`.
    fn resident(phone: Phone) -> Self {
        let mut rig = Self::of(phone);
        rig.device.provide_u2(&mut rig.sandbox);
        rig
    }

    fn configure(&self, timeout_ms: u64, strategy: &str) {
        let idle = json!({"strategy": strategy, "pollIntervalMs": 1, "stablePolls": 2, "timeoutMs": timeout_ms});
        let config = json!({"version": 1, "run": {"packageName": APP_ID, "activity": ".MainActivity"}, "idle": idle});
        self.sandbox
            .write(".taphound/config.json", config.to_string());
    }

    fn write_journey(&self, steps: &[Value]) {
        self.sandbox.write(
            "journey.json",
            json!({"version": 1, "name": "Test", "steps": steps}).to_string(),
        );
    }

    #[track_caller]
    fn verify(&self, exit_code: i32, steps: &[Value], flags: &[&str]) -> Value {
        self.write_journey(steps);
        self.sandbox.json(
            exit_code,
            &[&["verify", "--journey", "journey.json"], flags].concat(),
        )
    }

    /// The report of a Journey that must fail with that code.
    #[track_caller]
    fn fails(&self, code: &str, steps: &[Value]) -> Value {
        let report = self.verify(1, steps, &[])["report"].take();
        assert_eq!(report["primaryFailure"]["code"], code, "{report:#}");
        report
    }

    /// The result of a Flow, whose steps are given as JSON.
    #[track_caller]
    fn flow(&self, exit_code: i32, steps: Value, flags: &[&str]) -> Value {
        let flow = json!({"name": "flow", "platform": "android", "app": APP_ID, "timeoutMs": LONG_MS, "steps": steps});
        self.sandbox.write("flow.json", flow.to_string());
        self.sandbox
            .json(exit_code, &[&["run", "flow.json"], flags].concat())["results"][0]
            .take()
    }

    fn events(&self, kind: &str) -> Vec<Value> {
        let log = self.sandbox.json(0, &["log", "latest"]);
        log["events"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event["kind"] == kind)
            .cloned()
            .collect()
    }
}

fn activity(page: &str) -> String {
    format!("{APP_ID}.{page}Activity")
}

/// A Journey's step that starts on one page and ends on another.
fn step(before: &str, mut action: Value, after: &str) -> Value {
    action["activity"] = json!({"before": activity(before), "after": activity(after)});
    action
}

fn click(before: &str, id: &str, after: &str) -> Value {
    step(
        before,
        json!({"action": "click", "locator": {"resourceId": id}}),
        after,
    )
}

fn expecting(mut step: Value, expect: Value) -> Value {
    step["expect"] = expect;
    step
}

/// Searches for the text, and expects the app to log exactly that query.
fn search(text: &str) -> Vec<Value> {
    let logged = json!({"type": "logcat", "tag": "SearchViewModel", "level": "I", "pattern": format!("query={text}"), "timeoutMs": LONG_MS});
    vec![
        click("Main", "open_search", "Search"),
        click("Search", "search_input", "Search"),
        step(
            "Search",
            json!({"action": "inputText", "text": text}),
            "Search",
        ),
        expecting(click("Search", "submit_search", "Search"), logged),
    ]
}

#[track_caller]
fn assert_says(text: &Value, part: &str) {
    assert!(
        text.as_str().is_some_and(|text| text.contains(part)),
        "{text} does not say {part:?}"
    );
}
