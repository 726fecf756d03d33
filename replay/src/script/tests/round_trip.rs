//! Any steps, written as a Flow, load back unchanged.

use proptest::prelude::*;
use retap_store::{
    Action, Bounds, DialogAnswer, Direction, HttpRequest, Locator, Modifier, PageScript, Point,
    Query, States, Stub, StubContent, StubReply, TextCheck, TextPattern, UNIQUE, ValueSource,
    secrets, variable_marker,
};

use super::*;

fn any_text() -> impl Strategy<Value = String> {
    let awkward = [
        "No",
        "null",
        "~",
        "true",
        "1e3",
        "a: b",
        "a #b",
        "$TEST_EMAIL",
        "$DOLLAR$",
        "${HOME} $PATH",
        "{{x}}",
        "- a",
        " a ",
        "a\n\u{85}b",
    ];
    let text = prop_oneof![
        proptest::sample::select(awkward.to_vec()).prop_map(String::from),
        "(?s).{1,12}",
        "[ -~]{1,8}"
    ];
    text.prop_filter("a script refuses empty text", |text| {
        !text.trim().is_empty()
    })
}

fn any_locator() -> impl Strategy<Value = Locator> {
    any_text()
        .prop_map(Locator::Phrase)
        .prop_recursive(2, 3, 1, |within| {
            (
                any_text(),
                proptest::option::of(within),
                any::<Option<i8>>(),
                any::<bool>(),
            )
                .prop_map(|(label, within, index, exact)| {
                    Query {
                        has: within.clone(),
                        checked: index.map(|index| index < 0),
                        label: Some(label.into()),
                        within,
                        index: index.map(isize::from),
                        exact,
                        ..Query::default()
                    }
                    .into()
                })
        })
}

fn any_step() -> impl Strategy<Value = Step> {
    let parts = (
        0..26,
        any_locator(),
        any_locator(),
        any_text(),
        any::<Option<u16>>(),
        any::<[bool; 2]>(),
    );
    parts.prop_map(
        |(choice, target, other, text, timeout_ms, [optional, dismisses])| {
            let action = match choice {
                0 if !matches!(&target, Locator::Phrase(text) if verbs::is_coordinates(text)) => {
                    Action::Tap { target }
                }
                1 => Action::Type {
                    target: Some(target),
                    text,
                },
                2 => Action::Type {
                    target: None,
                    text: secrets::placeholder(secrets::PASSWORD) + &text,
                },
                3 => Action::Select {
                    target,
                    option: text,
                },
                4 => Action::Press {
                    key: text.trim().chars().take(1).collect(),
                    target: optional.then_some(target),
                    times: 1 + u32::from(dismisses),
                },
                5 => Action::Swipe {
                    direction: Direction::Left,
                    within: optional.then_some(target),
                },
                6 => Action::Drag {
                    from: target,
                    to: Some(other),
                    by: Point::default(),
                },
                7 => Action::Drag {
                    from: target,
                    to: None,
                    by: Point { x: -4, y: 9 },
                },
                8 => Action::AssertText {
                    target,
                    check: TextCheck::Contains(text.into()),
                },
                9 => Action::AssertScreen { name: text },
                10 => Action::Open { url: text },
                11 => Action::LongPress {
                    target,
                    duration_ms: 800 + u64::from(optional),
                },
                12 => Action::Launch { reset: optional },
                13 => Action::Login {
                    email: text,
                    password: secrets::placeholder(secrets::PASSWORD),
                },
                14 => {
                    let headers = [("k".into(), text.clone())].into();
                    let body = Some(serde_json::json!({"a": [text, 1.5, null, true]}).to_string());
                    Action::Request(HttpRequest {
                        method: "PUT".into(),
                        path: "/a".into(),
                        http_status: 204,
                        headers,
                        body,
                        session: optional,
                        save: vec![("ID".into(), "/id".into())],
                        ..HttpRequest::default()
                    })
                }
                15 => Action::AssertValue {
                    target,
                    check: TextCheck::NotEquals(text.into()),
                },
                16 => Action::AssertCount {
                    target,
                    count: Bounds {
                        min: 1,
                        max: Some(1 + usize::from(optional)),
                    },
                },
                17 => Action::AssertState {
                    target,
                    states: States {
                        checked: Some(optional),
                        ..States::default()
                    },
                },
                18 => Action::AssertAttribute {
                    target,
                    name: text,
                    check: TextCheck::Exists(optional),
                },
                19 => Action::AssertList {
                    target,
                    items: vec![
                        text.into(),
                        TextPattern::Regex {
                            regex: r"^\d+$".into(),
                        },
                    ],
                },
                20 => Action::Read {
                    from: ValueSource::Count { target },
                    extract: None,
                    into: "ID".into(),
                },
                21 => Action::Evaluate {
                    script: PageScript {
                        source: "`${a}` + $b".into(),
                        variables: vec![("b".into(), text)],
                    },
                    into: None,
                },
                22 => Action::ModifiedTap {
                    target,
                    modifiers: vec![Modifier::Shift],
                },
                23 => Action::Stub(Box::new(Stub {
                    method: None,
                    url: "/api/*".into(),
                    reply: StubReply::Response {
                        http_status: 201,
                        headers: Vec::new(),
                        content: StubContent::Text(text),
                    },
                    delay_ms: u64::from(optional),
                    times: None,
                })),
                24 => Action::AssertThat {
                    value: format!("{}{text}", variable_marker(UNIQUE)),
                    check: TextCheck::Equals(text.into()),
                },
                _ => Action::AssertAbsent { target },
            };
            let dialog = if dismisses {
                DialogAnswer::Dismiss
            } else {
                DialogAnswer::Accept
            };
            Step {
                timeout_ms: timeout_ms.map(u64::from),
                optional,
                dialog,
                ..action.into()
            }
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_written_flow_loads_to_the_same_steps(steps in proptest::collection::vec(any_step(), 1..6), name in any_text()) {
        let platform = Platform::Web;
        let target = "http://127.0.0.1:8000/".into();
        let header = FlowHeader { name: name.clone(), platform, target, browser: Default::default(), email: None, comment: Some(name.clone()) };
        let flow = write_flow(&header, &[&[Action::Launch { reset: false }.into()], &steps[..]].concat()).unwrap();
        let script = parse("f.yml", &flow).map_err(|error| format!("{error}\n{flow}")).unwrap();
        let loaded: Vec<_> = script.steps.into_iter().map(|step| Step { source: None, ..step }).collect();
        prop_assert_eq!((script.name, loaded, script.warnings), (name, steps, Vec::new()), "{}", flow);
    }

    #[test]
    fn a_damaged_file_loads_or_is_refused_with_a_line(at in 0..EXAMPLE.len(), length in 0..20usize, put in "(?s).{0,4}|[ -~]{0,4}") {
        let text = format!("{}{put}{}", &EXAMPLE[..at], &EXAMPLE[EXAMPLE.len().min(at + length)..]);
        for name in ["f.yml", "f.json", "f.ts"] {
            prop_assert!(parse(name, &text).err().is_none_or(|error| error.message.split(':').next() == Some(name)));
        }
    }
}
