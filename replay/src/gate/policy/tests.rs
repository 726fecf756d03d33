//! Tests of what the gate decides from given facts.

use super::*;

const ALL: [FailOn; 6] = [
    FailOn::Any,
    FailOn::Medium,
    FailOn::High,
    FailOn::Absolute,
    FailOn::Gate,
    FailOn::New,
];

fn finding(name: &str, severity: Severity) -> Finding {
    Finding {
        severity,
        ..loss("js_exception", name, name.into())
    }
}

fn knowing(findings: &[Finding]) -> GateBaseline {
    GateBaseline {
        findings: findings.to_vec(),
        ..GateBaseline::default()
    }
}

#[derive(Default)]
struct Trial {
    findings: Vec<Finding>,
    baseline: Option<GateBaseline>,
    inconclusive: Option<String>,
    element_counts: BTreeMap<String, usize>,
    screen_pages: BTreeMap<String, BTreeSet<String>>,
    actions_performed: usize,
}

impl Trial {
    fn facts(&self, fail_on: FailOn) -> Facts<'_> {
        let exploration = Some(ExplorationFacts {
            run_id: "run",
            findings: &self.findings,
            inconclusive: self.inconclusive.clone(),
            element_counts: &self.element_counts,
            screen_pages: &self.screen_pages,
            actions_performed: self.actions_performed,
        });
        Facts {
            fail_on,
            baseline: self.baseline.as_ref(),
            rechecked: HashSet::new(),
            exploration,
            scripts: vec![],
            fork_findings: &[],
            gaps: &[],
            is_empty: false,
        }
    }

    fn fails_under(&self) -> String {
        let failing = ALL
            .into_iter()
            .filter(|&policy| judge(&self.facts(policy)).outcome == Outcome::Fail);
        failing
            .map(|policy| policy.to_string())
            .collect::<Vec<_>>()
            .join(" ")
    }
}

#[test]
fn each_policy_fails_on_what_it_names() {
    for (severity, when_new, when_known) in [
        (Severity::Low, "any new", "any"),
        (Severity::Medium, "any medium new", "any medium"),
        (
            Severity::High,
            "any medium high gate new",
            "any medium high",
        ),
        (
            Severity::Critical,
            "any medium high absolute gate new",
            "any medium high absolute gate",
        ),
    ] {
        let findings = vec![finding("boom", severity)];
        let known = Trial {
            baseline: Some(knowing(&findings)),
            findings: findings.clone(),
            ..Trial::default()
        };
        assert_eq!(known.fails_under(), when_known, "{severity}");
        assert_eq!(
            Trial {
                baseline: Some(knowing(&[])),
                findings,
                ..Trial::default()
            }
            .fails_under(),
            when_new
        );
    }
}

#[test]
fn six_high_findings_block_and_five_do_not() {
    let with = |count| {
        let findings = (0..count)
            .map(|number: u8| finding(&number.to_string(), Severity::High))
            .collect();
        judge(
            &Trial {
                findings,
                ..Trial::default()
            }
            .facts(FailOn::Absolute),
        )
        .outcome
    };
    assert_eq!((with(5), with(6)), (Outcome::Pass, Outcome::Fail));
}

#[test]
fn advisory_findings_never_fail_and_a_failed_sign_in_always_does() {
    let advisory = Finding {
        authority: Authority::Advisory,
        ..finding("faint", Severity::Critical)
    };
    assert_eq!(
        Trial {
            findings: vec![advisory],
            ..Trial::default()
        }
        .fails_under(),
        ""
    );
    let findings = vec![Finding {
        kind: "auth_failed".into(),
        ..finding("refused", Severity::High)
    }];
    let refused = Trial {
        baseline: Some(knowing(&findings)),
        findings,
        ..Trial::default()
    };
    assert_eq!(refused.fails_under(), "any medium high absolute gate new");
}

#[test]
fn too_little_coverage_never_passes_and_a_failure_outranks_it() {
    let mut trial = Trial {
        inconclusive: Some("a login wall".into()),
        baseline: Some(knowing(&[])),
        ..Trial::default()
    };
    assert!(
        ALL.iter()
            .all(|&policy| judge(&trial.facts(policy)).outcome == Outcome::Inconclusive)
    );
    trial.findings.push(finding("boom", Severity::High));
    assert_eq!(judge(&trial.facts(FailOn::High)).outcome, Outcome::Fail);
}

#[test]
fn a_script_decides_by_how_it_ended() {
    let trial = Trial::default();
    let outcome = |failure: Option<&str>, was_cut_short, asks_a_model| {
        let failure = failure.map(str::to_owned);
        let scripts = vec![ScriptFacts {
            run_id: "run",
            name: "Buy",
            failure,
            was_cut_short,
            asks_a_model,
            findings: &[],
        }];
        judge(&Facts {
            scripts,
            ..trial.facts(FailOn::Absolute)
        })
        .outcome
    };
    assert_eq!(outcome(None, false, false), Outcome::Pass);
    assert_eq!(outcome(Some("nothing matches"), false, true), Outcome::Fail);
    assert_eq!(
        outcome(Some("the browser died"), true, false),
        Outcome::Inconclusive
    );
    assert_eq!(outcome(None, false, true), Outcome::Inconclusive);
}

#[test]
fn a_scripts_fault_counts_as_the_explorations_would_and_its_other_findings_do_not() {
    let fault = finding("boom", Severity::High);
    let judged = |shown: &Finding, trial: &Trial, fail_on| {
        let scripts = vec![ScriptFacts {
            run_id: "script",
            name: "Buy",
            failure: None,
            was_cut_short: false,
            asks_a_model: false,
            findings: std::slice::from_ref(shown),
        }];
        judge(&Facts {
            scripts,
            ..trial.facts(fail_on)
        })
    };
    let expected = Finding {
        expected: true,
        ..fault.clone()
    };
    let error_page = Finding {
        kind: "broken_link".into(),
        ..finding("gone", Severity::Medium)
    };
    for baseline in [
        None,
        Some(knowing(&[])),
        Some(knowing(std::slice::from_ref(&fault))),
    ] {
        let clean = Trial {
            baseline: baseline.clone(),
            ..Trial::default()
        };
        let faulty = Trial {
            baseline,
            findings: vec![fault.clone()],
            ..Trial::default()
        };
        for policy in ALL {
            let alone = judge(&faulty.facts(policy));
            assert_eq!(judged(&fault, &clean, policy).outcome, alone.outcome);
            assert_eq!(
                judged(&fault, &faulty, policy).reasons.len(),
                alone.reasons.len()
            );
            assert_eq!(judged(&expected, &faulty, policy).outcome, alone.outcome);
            assert_eq!(judged(&expected, &clean, policy).outcome, Outcome::Pass);
            assert_eq!(judged(&error_page, &clean, policy).outcome, Outcome::Pass);
        }
    }
}

#[test]
fn a_screen_that_lost_its_content_or_its_way_in_is_a_new_finding() {
    let counts: BTreeMap<_, _> = ["Home", "Cart", "Help"]
        .map(|screen| (screen.to_owned(), 20))
        .into();
    let screens = counts.keys().cloned().collect();
    let known = GateBaseline {
        screens,
        screen_element_counts: counts,
        actions_performed: 10,
        ..knowing(&[])
    };
    let losses = |elements, actions_performed| {
        let element_counts = [("Home".to_owned(), elements)].into();
        let trial = Trial {
            baseline: Some(known.clone()),
            element_counts,
            actions_performed,
            ..Trial::default()
        };
        judge(&trial.facts(FailOn::New))
            .regression
            .unwrap()
            .new
            .into_iter()
            .map(|finding| finding.kind)
            .collect::<Vec<_>>()
    };
    assert_eq!(losses(8, 5), ["content_collapse"]);
    assert_eq!(losses(9, 6), ["screen_unreachable"; 2]);
    assert!(losses(9, 5).is_empty());
    let collapsed = Trial {
        baseline: Some(known.clone()),
        element_counts: [("Home".to_owned(), 8)].into(),
        ..Trial::default()
    };
    assert_eq!(collapsed.fails_under(), "any medium high gate new");
}

#[test]
fn a_list_that_was_seen_only_through_a_filter_has_not_collapsed() {
    let known = GateBaseline {
        screen_element_counts: [("Orders".into(), 100)].into(),
        fullest_pages: [("Orders".into(), "/orders?sort=date".into())].into(),
        ..knowing(&[])
    };
    let losses_on = |page: &str| {
        let trial = Trial {
            baseline: Some(known.clone()),
            element_counts: [("Orders".into(), 10)].into(),
            screen_pages: [("Orders".into(), [page.to_owned()].into())].into(),
            ..Trial::default()
        };
        judge(&trial.facts(FailOn::New))
            .regression
            .unwrap()
            .new
            .len()
    };
    assert_eq!(losses_on("/orders?status=open"), 0);
    assert_eq!(losses_on("/orders?sort=date"), 1);
    assert_eq!(losses_on("/orders"), 1);
}
