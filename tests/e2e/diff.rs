use retap_tests::Sandbox;
use retap_tests::kiosk::{self, STEPS};
use serde_json::{Value, json};

/// Compares the plain kiosk with an edited one, each on a port of its own.
fn diff(
    exit_code: i32,
    edits: &'static [(&'static str, &'static str)],
    steps: &[&str],
) -> (Sandbox, Value) {
    let sandbox = Sandbox::new();
    let runs = [
        kiosk::record(&sandbox, &[], STEPS),
        kiosk::record(&sandbox, edits, steps),
    ];
    let diff = sandbox.json(exit_code, &["diff", &runs[0], &runs[1]]);
    (sandbox, diff)
}

#[track_caller]
fn assert_diverges(diff: &Value, step: usize, kind: &str, message: &str) {
    let first = &diff["firstDivergence"];
    assert_eq!(
        (&first["step"], &first["kind"]),
        (&json!(step), &json!(kind)),
        "{first}"
    );
    assert!(
        first["message"].as_str().unwrap().contains(message),
        "{first}"
    );
}

#[test]
fn ports_clocks_ids_and_an_added_assertion_are_no_difference() {
    let (_, diff) = diff(0, &[], &[&["assert_exists: Home"], STEPS].concat());
    assert_eq!(diff["firstDivergence"], Value::Null);
    assert_eq!(diff["steps"][1]["before"], Value::Null);
    assert!(
        diff["screens"]
            .as_array()
            .unwrap()
            .iter()
            .all(|screen| screen["pixels"]["notCompared"].is_null()),
        "{diff}"
    );
}

#[test]
fn a_changed_label_is_named_at_the_step_that_shows_it() {
    let (sandbox, diff) = diff(1, &[(">Pay<", ">Pay &lt;b&gt;now<")], STEPS);
    assert_diverges(
        &diff,
        1,
        "tree",
        r#"button "Pay" became button "Pay <b>now""#,
    );
    assert_eq!(diff["screens"][0]["changed"], false);
    let page = std::fs::read_to_string(diff["page"].as_str().unwrap()).unwrap();
    assert!(
        page.contains("Pay &lt;b&gt;now")
            && !page.contains("<b>now")
            && page.contains("class=\"mark\"")
    );
    let printed = sandbox
        .run(&["diff", diff["before"]["runId"].as_str().unwrap(), "latest"])
        .exits(1)
        .stdout;
    assert!(
        printed.contains("- button \"Pay\"\n  + button \"Pay <b>now\"")
            && printed.contains("at step 1"),
        "{printed}"
    );
}

#[test]
fn a_dialog_that_only_one_run_met_is_named() {
    let (_, diff) = diff(
        1,
        &[("</h1>", "</h1><script>confirm('Start over?')</script>")],
        STEPS,
    );
    assert_diverges(
        &diff,
        0,
        "dialog",
        r#"only the second run accepted the dialog "Start over?""#,
    );
}

#[test]
fn a_changed_colour_is_boxed_and_traced_to_its_style_sheet() {
    let (_, diff) = diff(1, &[("#1a73e8", "#d93025")], STEPS);
    assert_diverges(
        &diff,
        1,
        "pixels",
        r#"button "Pay" changed colour from #1a73e8 to #d93025"#,
    );
    assert!(
        diff["firstDivergence"]["cause"]["message"]
            .as_str()
            .unwrap()
            .contains("GET /kiosk.css"),
        "{diff}"
    );
    let screen = &diff["screens"][1];
    assert_eq!(
        (
            &screen["tree"],
            screen["pixels"]["regions"].as_array().unwrap().len()
        ),
        (&json!([]), 1)
    );
}

#[test]
fn a_changed_response_is_named_even_if_no_screen_shows_it() {
    let (_, diff) = diff(1, &[("EUR", "USD")], STEPS);
    assert_diverges(
        &diff,
        1,
        "response",
        r#"`$.currency = "EUR"` became `$.currency = "USD"`"#,
    );
    assert!(
        diff["screens"]
            .as_array()
            .unwrap()
            .iter()
            .all(|screen| screen["changed"] == false),
        "{diff}"
    );
}

#[test]
fn a_changed_response_is_given_as_the_cause_of_what_it_changes_on_screen() {
    let (_, diff) = diff(1, &[("Jam", "Oil")], STEPS);
    assert_diverges(&diff, 1, "tree", "Tea, Oil");
    assert_eq!(diff["firstDivergence"]["cause"]["kind"], "response");
}

#[test]
fn an_inserted_action_leaves_the_later_steps_aligned() {
    let (_, diff) = diff(1, &[], &[&["tap: Open daily"], STEPS].concat());
    assert_diverges(&diff, 1, "step", "only the second run");
    let later = &diff["steps"].as_array().unwrap()[2..];
    assert!(
        later
            .iter()
            .all(|step| step["before"].is_u64() && step["differences"] == json!([])),
        "{diff}"
    );
}

#[test]
fn two_exceptions_on_one_screen_are_two_findings_each_with_its_own_fate() {
    let sandbox = Sandbox::new();
    let before = &[(
        "/* on paying */",
        "reportError(new Error('no till')); reportError(new Error('no paper'));",
    )];
    let after = &[(
        "/* on paying */",
        "reportError(new Error('no till')); reportError(new Error('no change'));",
    )];
    let diff = sandbox.json(
        1,
        &[
            "diff",
            &kiosk::record(&sandbox, before, STEPS),
            &kiosk::record(&sandbox, after, STEPS),
        ],
    );
    for (fate, message) in [
        ("new", "no change"),
        ("persisting", "no till"),
        ("resolved", "no paper"),
    ] {
        let findings = diff["regression"][fate].as_array().unwrap();
        assert!(
            findings.len() == 1 && findings[0]["title"].as_str().unwrap().contains(message),
            "{fate}: {findings:?}"
        );
    }
    assert_diverges(&diff, 3, "exception", "no change");
}

#[test]
fn an_icon_caught_at_other_moments_is_no_difference_but_one_that_never_lights_is() {
    const ICON: (&str, &str) = (
        "<ul>",
        "<div style='position: fixed; right: 9px; top: 9px; padding: 10px' class='icon'></div><ul>",
    );
    let sandbox = Sandbox::new();
    let early = kiosk::record(
        &sandbox,
        &[
            ICON,
            (
                "#pay {",
                ".icon { background: #000; } .shelves .icon { background: #fff; } #pay {",
            ),
        ],
        STEPS,
    );
    let late = kiosk::record(
        &sandbox,
        &[
            ICON,
            (
                "#pay {",
                ".icon { background: #000; } .receipt .icon { background: #fff; } #pay {",
            ),
        ],
        STEPS,
    );
    let never = kiosk::record(
        &sandbox,
        &[ICON, ("#pay {", ".icon { background: #000; } #pay {")],
        STEPS,
    );
    sandbox.json(0, &["diff", &early, &late]);
    assert_diverges(
        &sandbox.json(1, &["diff", &early, &never]),
        1,
        "pixels",
        "from #ffffff to #000000",
    );
}

#[test]
fn a_caret_that_an_editor_draws_itself_is_no_difference() {
    const EDITOR: (&str, &str) = (
        "<ul>",
        "<input id=note><i style='position: fixed; top: 9px; right: 9px; height: 20px'></i><ul>",
    );
    let sandbox = Sandbox::new();
    let steps = ["tap: note"];
    let dark = kiosk::record(&sandbox, &[EDITOR], &steps);
    let lit = kiosk::record(
        &sandbox,
        &[
            EDITOR,
            (
                "#pay {",
                "#note:focus + i { border-left: 1px solid; } #pay {",
            ),
        ],
        &steps,
    );
    let bar = kiosk::record(
        &sandbox,
        &[
            EDITOR,
            (
                "#pay {",
                "#note:focus + i { border-left: 9px solid; } #pay {",
            ),
        ],
        &steps,
    );
    sandbox.json(0, &["diff", &dark, &lit]);
    sandbox.json(1, &["diff", &dark, &bar]);
}
