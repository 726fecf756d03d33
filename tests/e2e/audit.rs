use retap_store::secrets::Secrets;
use retap_store::{
    Action, Aim, Catalogue, Ending, EventKind, Failure, Input, Project, Run, RunOptions, StepStatus,
};
use retap_tests::Sandbox;
use retap_tests::kiosk;
use serde_json::json;

/// Records the run again with its events edited, so that its chain is whole but its story is false.
fn forge(sandbox: &Sandbox, run: &Run, edit: fn(&mut EventKind)) -> String {
    let catalogue = Catalogue::at(
        sandbox.home(),
        Project::find(Some(&sandbox.path(""))).unwrap(),
    );
    let origin = run.provenance().clone();
    let (purpose, platform, target, build) =
        (origin.purpose, origin.platform, origin.target, origin.build);
    let opening = RunOptions {
        purpose,
        platform,
        target,
        name: origin.name,
        managed: None,
        build,
        secrets: Secrets::default(),
    };
    let recorder = catalogue.record(opening).unwrap();
    for event in &run.events()[1..run.events().len() - 1] {
        let mut body = event.kind.clone();
        edit(&mut body);
        for hash in body.blobs() {
            recorder.put_image(&run.blob(hash).unwrap()).unwrap();
        }
        recorder.append(event.surface, body).unwrap();
    }
    recorder.seal(Ending::Failed, None).unwrap().id().to_owned()
}

#[test]
fn an_audit_passes_an_honest_failure_and_names_each_conclusion_that_was_forged() {
    let mut sandbox = Sandbox::new();
    let steps = [
        "tap: browse",
        "{tap: Refund, optional: true, timeoutMs: 50}",
        "tap: pay",
        "assert_exists: Receipt",
        "{assert_exists: Coupon, timeoutMs: 50}",
    ];
    kiosk::record(
        &sandbox,
        &[("/* on paying */", "throw new Error('no till');")],
        &steps,
    );
    sandbox.set_env("RETAP_BROWSER", "/no/browser");
    let audit = sandbox.json(0, &["verify", "latest", "--audit"]);
    let checked = &audit["checked"];
    assert_eq!(
        (
            &checked["locators"],
            &checked["assertions"],
            &checked["findings"]
        ),
        (&json!(3), &json!(2), &json!(2))
    );

    let run = Run::open(
        sandbox.json(0, &["bundle", "verify", "latest"])["path"]
            .as_str()
            .unwrap()
            .as_ref(),
    )
    .unwrap();
    type Forgery = (&'static str, fn(&mut EventKind));
    let forgeries: [Forgery; 8] = [
        (
            "assert \"Coupon\" exists: the run recorded a pass",
            |body| {
                if let EventKind::Result(result @ retap_store::StepResult { index: 5, .. }) = body {
                    (result.status, result.failure) = (StepStatus::Passed, None);
                }
            },
        ),
        ("the match for \"browse\"", |body| {
            if let EventKind::Intent {
                target: Some(aimed),
                ..
            } = body
            {
                aimed.element = usize::MAX;
            }
        }),
        ("the match for \"Pay\": the run recorded nothing", |body| {
            if let EventKind::Step { index: 2, step } = body {
                *step.action.locators_mut()[0] = "Pay".into();
            }
        }),
        (
            "the run recorded nothing, but its observations give high js_exception",
            |body| {
                if let EventKind::Findings { findings, .. } = body {
                    findings.retain(|finding| finding.kind != "js_exception");
                }
            },
        ),
        ("its observations give that it is covered", |body| {
            if let EventKind::Aim { aim, .. } = body {
                *aim = Aim::Blocked {
                    reason: "is covered".into(),
                };
            }
        }),
        ("the run recorded an input at 0,0", |body| {
            if let EventKind::Intent {
                input: Input::Tap { point },
                ..
            } = body
            {
                (point.x, point.y) = (0, 0);
            }
        }),
        ("the run recorded that it is not hittable", |body| {
            if let EventKind::Result(result @ retap_store::StepResult { index: 1, .. }) = body {
                (result.status, result.failure) = (
                    StepStatus::Skipped,
                    Some(Failure::new(retap_store::FailureCode::NotHittable, "")),
                );
            }
        }),
        ("screen 1", |body| {
            if let EventKind::Screen(screen) = body {
                screen.location = "https://production.test/".into();
            }
        }),
    ];
    sandbox.json(0, &["verify", &forge(&sandbox, &run, |_| {}), "--audit"]);
    for (expected, edit) in forgeries {
        let forged = forge(&sandbox, &run, edit);
        sandbox.json(0, &["bundle", "verify", &forged]);
        let failure = &sandbox.json(1, &["verify", &forged, "--audit"])["primaryFailure"];
        assert!(
            failure["message"].as_str().unwrap().contains(expected),
            "{expected}: {failure}"
        );
    }
}

#[test]
fn an_audit_reads_typed_text_back_and_says_which_it_cannot() {
    const FIELDS: &str =
        r#"<input id="buyer"><input id="pin" type="password"><input id="code" maxlength="2"><ul>"#;
    let sandbox = Sandbox::new();
    let steps = [
        "type: {field: buyer, value: Ada}",
        "type: {field: pin, value: hunter22}",
        "{type: {field: code, value: ABCD}, optional: true}",
    ];
    let id = kiosk::record(&sandbox, &[("<ul>", FIELDS)], &steps);
    let audit = sandbox.json(0, &["verify", &id, "--audit"]);
    assert_eq!(
        (&audit["checked"]["texts"], &audit["steps"][2]["status"]),
        (&json!(2), &json!("skipped"))
    );
    assert!(
        audit["notes"][0]
            .as_str()
            .unwrap()
            .contains("typed secrets were not read back")
    );

    let run = Run::open(
        sandbox.json(0, &["bundle", "verify", &id])["path"]
            .as_str()
            .unwrap()
            .as_ref(),
    )
    .unwrap();
    let forged = forge(&sandbox, &run, |body| {
        if let EventKind::Step { index: 1, step } = body
            && let Action::Type { text, .. } = &mut step.action
        {
            *text = "Grace".into();
        }
    });
    let mismatch = &sandbox.json(1, &["verify", &forged, "--audit"])["mismatches"][0];
    assert!(
        mismatch["derived"]
            .as_str()
            .unwrap()
            .contains(r#"holds "Ada" after "Grace" was typed"#),
        "{mismatch}"
    );
}

#[test]
fn a_run_that_earlier_rules_judged_passes_and_lists_what_cannot_be_derived_again() {
    /// As if the rules had matched "Coup" in the word "Coupon".
    fn pass_the_assertion(kind: &mut EventKind) {
        if let EventKind::Result(result) = kind {
            result.status = StepStatus::Passed;
            result.failure = None;
        }
    }
    let sandbox = Sandbox::new();
    let steps = ["{assert_exists: Coup, optional: true, timeoutMs: 50}"];
    let id = kiosk::record(&sandbox, &[("<ul>", "<p>Coupon</p><ul>")], &steps);
    let bundle = sandbox.json(0, &["bundle", "verify", &id]);
    let run = Run::open(bundle["path"].as_str().unwrap().as_ref()).unwrap();

    let current = forge(&sandbox, &run, pass_the_assertion);
    let audit = sandbox.json(1, &["verify", &current, "--audit"]);
    assert_eq!(audit["notDerived"], json!([]));

    let earlier = forge(&sandbox, &run, |kind| {
        pass_the_assertion(kind);
        if let EventKind::Findings { rules, .. } = kind {
            *rules = 1;
        }
    });
    let audit = sandbox.json(0, &["verify", &earlier, "--audit"]);
    assert_eq!(audit["mismatches"], json!([]));
    assert_eq!(audit["notDerived"][0]["subject"], "assert \"Coup\" exists");
}

#[test]
fn a_run_that_could_not_type_into_a_covered_field_is_sound() {
    let server = crate::flow::serve(
        "<input aria-label=Name><div style='position: fixed; inset: 0'>Veil</div>",
    );
    let sandbox = Sandbox::new();
    let steps = "- {type: {field: Name, value: Ada}, timeoutMs: 300}";
    let result = crate::flow::run(&sandbox, 1, &server.url("/"), steps);
    assert_eq!(result["primaryFailure"]["code"], "not_hittable");
    sandbox.json(0, &["verify", "latest", "--audit"]);
}
