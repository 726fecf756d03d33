//! `retap capture` names the cause of each kind of flake that `fixtures/capture` plants, and its bundle fails offline.

use serde_json::Value;

use crate::capture::{Suite, items, playwright};
use crate::flow::assert_has;

/// Checks a flake of the test that is named after its cause.
#[track_caller]
fn assert_explained(suite: &Suite, result: &Value, flake: &Value) {
    let (_, cause) = flake["name"].as_str().unwrap().rsplit_once(' ').unwrap();
    assert_eq!(flake["firstDivergence"]["cause"], cause, "{flake:#}");
    let mut runs = items(&result["runs"]).iter();
    let failed = runs
        .find(|run| run["runId"] == flake["failedRunId"])
        .unwrap();
    // The replay judges the assertion itself, and does not only repeat that it failed.
    let replay = suite.replay(failed);
    assert_eq!(replay["primaryFailure"]["code"], "assertion_failed");
}

#[test]
fn order_slowness_a_timer_and_the_date_are_told_apart() {
    let suite = Suite::new();
    let (result, _) = suite.capture(0, &[], &playwright(&["--project=flaky"]));
    let flakes = items(&result["flaky"]);
    assert_eq!(flakes.len(), 4, "{flakes:#?}");
    for flake in flakes {
        assert_explained(&suite, &result, flake);
    }
    let divergence = &flakes[0]["firstDivergence"];
    assert_has(
        &divergence["message"],
        "GET /api/new arrived before the one to GET /api/old",
    );
    assert_eq!(divergence["source"], "flaky.spec.cjs:9");
}

#[test]
fn a_random_number_is_named_by_a_run_of_this_capture_or_an_earlier_one() {
    let suite = Suite::new();
    suite.capture(0, &[], &playwright(&["--project=lottery"]));
    let once = playwright(&["--project=lottery", "--retries=0", "--repeat-each=40", "-x"]);
    let (result, _) = suite.capture(1, &["--keep", "failed"], &once);
    assert_explained(&suite, &result, &result["flaky"][0]);
}
