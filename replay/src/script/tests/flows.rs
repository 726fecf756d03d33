//! The shapes of a step, and what a Flow takes from its surroundings.

use retap_store::Action;

use super::*;

#[test]
fn each_shape_of_a_step_gives_the_same_step() {
    for spellings in [
        &[
            "tap: Save",
            "TAP: Save",
            "tap: {target: Save}",
            "{action: Tap, field: Save}",
            "tap: {of: Save}",
        ][..],
        &[
            "type: {field: A, value: 007}",
            "{action: type, target: A, value: '007'}",
        ],
        &[
            "assert_text: {of: A, contains: b}",
            "{action: assert_text, target: A, value: b}",
        ],
        &[
            "assert_screen: Home",
            "assert_screen: {value: Home}",
            "{action: assert_screen, target: Home}",
        ],
        &[
            "press: Enter",
            "press: {key: Enter, times: 1}",
            "{action: press, target: Enter}",
        ],
        &[
            "swipe: true",
            "swipe:",
            "swipe: UP",
            "swipe: {direction: up}",
            "{action: swipe, target: up}",
        ],
        &[
            "wait: 500",
            "wait: {timeoutMs: 500}",
            "{action: wait, timeout: 500}",
        ],
        &["back: true", "back:", "{action: back}"],
        &[
            "tap: {role: link, label: 42}",
            "tap: {target: {role: link, label: '42'}}",
        ],
        &[
            "{tap: A, timeoutMs: 5, optional: on}",
            "tap: {target: A, timeout: 5, optional: true}",
        ],
    ] {
        let step = |spelling: &&str| {
            parse("f.yml", &format!("steps:\n- {spelling}"))
                .ok()
                .unwrap()
                .steps
        };
        assert!(
            spellings
                .iter()
                .all(|spelling| step(spelling) == step(&spellings[0])),
            "{spellings:?}"
        );
    }
}

#[test]
fn text_stays_as_it_was_written() {
    let flow = "steps: [tap: No, tap: true, type: {field: on, value: 1.50}, type: {field: Zip, value: 010}]";
    assert_eq!(
        described_steps(parse("f.yml", flow)),
        [
            r#"tap "No""#,
            r#"tap "true""#,
            r#"type "1.50" into "on""#,
            r#"type "010" into "Zip""#
        ]
    );
    assert_eq!(
        described_steps(parse(
            "f.json",
            "{\n\t\"steps\": [{\"tap\": \"\\ud83d\\ude00\"}]}"
        )),
        ["tap \"😀\""]
    );
}

#[test]
fn anchors_merge_keys_and_windows_line_ends_load() {
    let flow = "---\r\nx-slow: &slow {timeoutMs: 9}\r\nsteps:\r\n  - &save {tap: Save, <<: *slow}\r\n  - *save\r\n...\r\n---\r\n";
    let script = parse("f.yml", flow).ok().unwrap();
    assert_eq!(
        script
            .steps
            .iter()
            .map(|step| step.timeout_ms)
            .collect::<Vec<_>>(),
        [Some(9); 2]
    );
    assert!(script.warnings.is_empty());
}

#[test]
fn a_task_may_use_its_callers_variable_but_cannot_run_alone_without_it() {
    let greet = task("greet", "steps: [tap: $WHO]");
    let load = |files: &[(&str, &str)]| load_with(files, Bindings::default());
    let alone = load(&[("tasks/a.yml", &greet)]).ok().unwrap();
    assert_eq!(alone.unmet.len(), 1);
    let calling = |flow| load(&[("tasks/a.yml", &greet), ("f.yml", flow)]);
    assert_eq!(
        described_steps(calling("vars: {WHO: Kim}\nsteps: [task: greet]")),
        [r#"tap "Kim""#]
    );
    assert_refused(
        calling("steps: [task: greet]"),
        "a.yml:4: unknown variable `WHO`",
    );
}

#[test]
fn signing_in_with_the_built_in_account_gives_a_warning() {
    let notice = |flow: &str, password: Option<&str>| {
        let bindings = Bindings {
            email: Some("kim@example.test".into()),
            password: password.map(str::to_owned),
            ..Bindings::default()
        };
        let script = Script::parse(Path::new("f.yml"), flow, &bindings);
        script.ok().unwrap().run_warnings().next()
    };
    for password in [None, Some("")] {
        let warning = notice("steps:\n- back:\n- login:", password).unwrap();
        assert!(
            warning.starts_with("f.yml:3: no credentials were given"),
            "{warning}"
        );
    }
    assert_eq!(notice("steps: [login:]", Some("given")), None);
    assert_eq!(notice("steps: [back:]", None), None);
}

#[test]
fn a_version_key_does_not_make_a_flow_a_journey() {
    let kind = |name, step: &str| {
        parse(
            name,
            &format!(r#"{{"version": 1, "name": "A", "steps": [{step}]}}"#),
        )
        .map(|script| script.kind)
    };
    for name in ["f.yml", "f.json"] {
        assert_eq!(
            kind(
                name,
                r#"{"action": "tap", "target": "Save"}, {"action": "back"}"#
            ),
            Ok(Kind::Flow)
        );
    }
    assert_eq!(
        kind(
            "f.json",
            r#"{"action": "back", "activity": {"before": "a.B", "after": "a.C"}}"#
        ),
        Ok(Kind::Journey)
    );
    let lacking = kind(
        "f.json",
        r#"{"action": "click", "locator": {"text": "Save"}}"#,
    )
    .unwrap_err();
    assert!(lacking.message.contains("activity"), "{lacking}");
}

#[test]
fn the_platform_follows_from_the_address_or_the_app() {
    let platform = |head: &str| {
        parse("f.yml", &format!("{head}\nsteps: [back:]"))
            .ok()
            .unwrap()
            .platform
    };
    assert_eq!(platform("app: https://a.test"), Some(Platform::Web));
    assert_eq!(platform("app: a.b"), Some(Platform::Ios));
    assert_eq!(
        platform("app: a.b\nplatform: android"),
        Some(Platform::Android)
    );
    assert_eq!(platform(""), None);
}

#[test]
fn variables_nest_prefer_the_longest_name_and_yield_to_the_command_line() {
    let flow = "vars: {A: x$B, B: file, A_1: y}\nsteps:\n- tap: $A $A_1 ${A}b $5\n- login: true";
    let variables = vec![("B".into(), "given".into())];
    let password = Some("pa$A".into());
    let script = load_with(
        &[("f.yml", flow)],
        Bindings {
            variables,
            password,
            ..Bindings::default()
        },
    )
    .ok()
    .unwrap();
    assert_eq!(
        script.steps[0].action.to_string(),
        r#"tap "xgiven y xgivenb $5""#
    );
    let Action::Login { password, .. } = &script.steps[1].action else {
        panic!()
    };
    assert_eq!(
        [password, &*script.secrets.reveal(password)],
        ["__RETAP_PASSWORD__", "pa$A"]
    );
}

#[test]
fn variables_and_tasks_that_multiply_are_refused() {
    let level = |name: char, next: char| format!("{name}: {}\n  ", format!("${next}").repeat(500));
    let vars = [
        level('A', 'B'),
        level('B', 'C'),
        level('C', 'D'),
        level('D', 'E'),
    ]
    .concat();
    assert_refused(
        parse("f.yml", &format!("vars:\n  {vars}E: ''\nsteps: [tap: x$A]")),
        "expand to more than 32 MB",
    );
    let calling = |name, next| {
        task(
            name,
            &format!("steps: [{}]", format!("task: {next}, ").repeat(400)),
        )
    };
    let files = [
        ("tasks/a.yml", calling("a", "b")),
        ("tasks/b.yml", calling("b", "c")),
        ("tasks/c.yml", task("c", "steps: [back:]")),
    ];
    let files: Vec<_> = files
        .iter()
        .map(|(name, text)| (*name, text.as_str()))
        .chain([("f.yml", "steps: [task: a]")])
        .collect();
    assert_refused(
        load_with(&files, Bindings::default()),
        "more than 100000 steps",
    );
}
