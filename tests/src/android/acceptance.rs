//! What must work on any Android device, simulated or real, with whichever app.

use serde_json::{Value, json};

use crate::Sandbox;

/// Looks at the app, replays a Journey that opens the row with that text and comes back, verifies and audits
/// the run, and seeks in its video. Nothing is changed in the app.
pub fn check(sandbox: &Sandbox, app: &str, launch_activity: &str, row: &str) {
    let idle = json!({"pollIntervalMs": 50, "stablePolls": 2, "timeoutMs": 30_000});
    let config = json!({"version": 1, "run": {"packageName": app, "activity": launch_activity}, "idle": idle});
    sandbox.write(".taphound/config.json", config.to_string());
    let activity = || sandbox.json(0, &["observe"])["report"]["activity"].clone();
    let run_flow = |steps: Value| {
        sandbox.write(
            "flow.json",
            json!({"name": "flow", "platform": "android", "app": app, "steps": steps}).to_string(),
        );
        sandbox.json(0, &["run", "flow.json"]);
    };

    run_flow(json!([{"wait_for": row}, {"tap": row}]));
    let inner = activity();
    run_flow(json!([{"wait_for": row}]));
    let home = activity();
    let look = sandbox.json(0, &["look", app]);
    assert!(
        look["elements"]
            .as_array()
            .unwrap()
            .iter()
            .any(|element| element["label"] == row || element["text"] == row),
        "{look}"
    );
    assert!(
        image::open(look["screenshot"].as_str().unwrap())
            .unwrap()
            .width()
            > 0
    );

    let is_back = json!({"type": "element", "locator": {"text": row}, "timeoutMs": 30_000});
    let steps = json!([
        {"action": "click", "locator": {"text": row}, "activity": {"before": home, "after": inner}},
        {"action": "back", "activity": {"before": inner, "after": home}, "expect": is_back},
    ]);
    sandbox.write(
        "journey.json",
        json!({"version": 1, "name": "There and back", "steps": steps}).to_string(),
    );
    assert_eq!(
        sandbox.json(0, &["verify", "--journey", "journey.json"])["report"]["secondaryErrors"],
        json!([])
    );
    assert!(
        sandbox.json(0, &["look", "latest"])["screens"]
            .as_array()
            .unwrap()
            .len()
            >= 3
    );
    let frame = sandbox.json(0, &["look", "latest", "--at", "2"]);
    assert!(image::open(frame["screenshot"].as_str().unwrap()).is_ok());
    sandbox.json(0, &["verify", "latest", "--audit"]);
    assert_eq!(sandbox.json(0, &["verify", "latest"])["status"], "passed");
}
