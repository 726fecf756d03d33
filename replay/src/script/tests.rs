//! Tests that compile scripts from text, for each variation of the formats.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use retap_store::{
    Action, Bounds, DialogAnswer, Direction, HttpRequest, Locator, Modifier, PageScript, Point,
    Query, States, Stub, StubContent, StubReply, TextCheck, TextPattern, UNIQUE, ValueSource,
    secrets, variable_marker,
};

use super::*;

/// Loads the last of the files, from a project that holds them all.
fn load_with(files: &[(&str, &str)], bindings: Bindings) -> Result<Script> {
    let project = tempfile::tempdir().unwrap();
    let mut last = PathBuf::new();
    for (name, text) in files {
        last = project.path().join(".retap").join(name);
        fs::create_dir_all(last.parent().unwrap()).unwrap();
        fs::write(&last, text).unwrap();
    }
    Script::load(
        &last,
        &Bindings {
            project: project.path().to_owned(),
            ..bindings
        },
    )
    .map(|mut scripts| scripts.remove(0))
}

fn parse(name: &str, text: &str) -> Result<Script> {
    Script::parse(Path::new(name), text, &Bindings::default())
}

#[track_caller]
fn described_steps(script: Result<Script>) -> Vec<String> {
    script
        .map_err(|error| error.message)
        .unwrap()
        .all_steps()
        .map(|step| step.action.to_string())
        .collect()
}

#[track_caller]
fn assert_refused(script: Result<Script>, part: &str) {
    let message = script
        .err()
        .unwrap_or_else(|| panic!("it loaded, though: {part}"))
        .message;
    assert!(message.contains(part), "{message:?} lacks {part:?}");
}

fn task(name: &str, rest: &str) -> String {
    format!("kind: task\nversion: 1\nname: {name}\n{rest}")
}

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
fn a_mistake_is_reported_with_its_line_and_what_was_meant() {
    let deep = format!("steps: {}", "[".repeat(100) + &"]".repeat(100));
    for (flow, expected) in [
        (
            "name: x\nstpes:\n- tap: A",
            "f.yml:2: unknown key `stpes`; did you mean `steps`?",
        ),
        (
            "steps:\n- click: A",
            "f.yml:2: unknown action `click`; did you mean `tap`?",
        ),
        (
            "steps:\n- tap: A\n  timeoutMS: 5",
            "f.yml:3: unknown key `timeoutMS`; did you mean `timeoutMs`?",
        ),
        (
            "steps:\n- tap: {role: link, lable: A}",
            "did you mean `label`?",
        ),
        ("steps:\n- tap: {role: link, name: A}", "unknown key `name`"),
        (
            "steps:\n- tap: {id: a, within: {clas: b}}",
            "unknown key `clas`",
        ),
        (
            "steps:\n- type: {field: A, vaule: b}",
            "did you mean `value`?",
        ),
        ("steps:\n- type: {value: b}", "f.yml:2: `field` is missing"),
        (
            "steps:\n- tap: A\n  assert_exists: B",
            "f.yml:3: `assert_exists` is a second action",
        ),
        (
            "steps:\n- tap: A\n  tap: B",
            "f.yml:3: the key `tap` was already given on line 2",
        ),
        (
            "steps:\n- tap: #save\n- back: true",
            "f.yml:2: `tap` is empty, since YAML takes the text from the `#`",
        ),
        (
            "steps:\n- tap:\n- back: true",
            "f.yml:2: `tap` needs a target",
        ),
        ("steps:\n- back", "f.yml:2: a step must be a map"),
        ("steps:\n- tap: 12,34", "not the coordinates"),
        ("steps:\n- press: {key: a, on: B}", "`press` has no `on`"),
        ("steps:\n- press: {key: a, times: 51}", "from 1 to 50"),
        ("steps:\n- drag: {from: A}", "either `to` or `by`"),
        ("steps:\n- swipe: sideways", "unknown direction `sideways`"),
        ("steps:\n- wait: 2s", "must be a whole number"),
        (
            "timeoutMs: 99999999999999\nsteps: [back:]",
            "f.yml:1: 99999999999999 ms is longer than a day",
        ),
        (
            "kind: tsak\nimplementations: {}",
            "f.yml:1: unknown kind `tsak`; did you mean `task`?",
        ),
        ("steps: []", "`steps` is empty"),
        (
            "platform: macos\nsteps: [back:]",
            "unknown platform `macos`",
        ),
        (
            "url: http://a/\nalerts: allow\nsteps: [back:]",
            "f.yml:2: `alerts` works only on iOS",
        ),
        (
            "setup: [tap: A]\nsteps: [back:]",
            "`setup` takes only request, shell and stub steps",
        ),
        (
            "app: a.b\nsetup: [request: /a]\nsteps: [back:]",
            "request steps work only on the web",
        ),
        ("steps:\n- tap: \"A\n", "invalid YAML"),
        (
            "steps: [back:]\n---\nsteps: [back:]",
            "f.yml:3: a second YAML document",
        ),
        (
            "name:\u{a0}A\nsteps: [back:]",
            "f.yml:1: invalid YAML: a no-break space",
        ),
        (
            "steps:\n\u{a0}\u{a0}- back:\nname: A: B",
            "f.yml:2: invalid YAML: a no-break space",
        ),
        (
            "```yaml\nsteps: [back:]\n```",
            "f.yml:1: invalid YAML: this line is a fence",
        ),
        ("# nothing", "the file is empty"),
        (&deep, "nested more than 64 levels"),
    ] {
        assert_refused(parse("f.yml", flow), expected);
    }
    assert_refused(
        parse(
            "f.json",
            "{\"steps\": [\n{\"tap\": \"A\"},\n{\"tpa\": \"B\"}]}",
        ),
        "f.json:3: unknown action",
    );
    assert_refused(
        parse("f.json", "{\"steps\": [\n{\"tap\": \"A\"},\n]}"),
        "f.json:3: invalid JSON",
    );
}

#[test]
fn only_the_unknown_keys_that_tapps_files_have_are_let_through() {
    let flow = "continue: true\nsteps:\n- {action: tap, target: A, value: A, pollMs: 5, __tappTask: {}}\n- {action: back, target: '', value: ''}";
    let script = parse("f.yml", flow).ok().unwrap();
    assert_eq!(
        script.warnings,
        ["f.yml:1: unknown key `continue` (it is ignored)"]
    );
    assert_refused(
        parse("f.yml", "name: A\ntimeotMs: 5\nsteps: [back:]"),
        "f.yml:2: unknown key `timeotMs`; did you mean `timeoutMs`?",
    );
}

#[test]
fn a_step_that_could_never_do_what_it_says_is_refused() {
    for (step, expected) in [
        (
            "assert_absent: {role: chekbox}",
            "unknown role `chekbox`; did you mean `checkbox`?",
        ),
        ("tap: {id: a, within: {role: rows}}", "did you mean `row`?"),
        ("assert_absent: {role: link, label: ''}", "`label` is empty"),
        (
            "assert_absent: {css: 'a:contains(b)'}",
            "is not a CSS selector",
        ),
        (
            "assert_no_finding: broken-links",
            "did you mean `broken_link`?",
        ),
        ("assert_no_finding: no", "unknown finding type `no`"),
        (
            "press: Escpe",
            "unknown key name `Escpe`; did you mean `Escape`?",
        ),
        ("press: Shfit+Tab", "did you mean `Shift`?"),
        (
            "tap: {target: A, clickCount: 2}",
            "unknown key `clickCount`",
        ),
        (
            "type: {field: A, value: b, submit: true}",
            "unknown key `submit`",
        ),
        (
            "assert_exists: {target: A, value: b}",
            "unknown key `value`",
        ),
        ("login: {username: kim}", "unknown key `username`"),
        (
            "swipe: {direction: up, target: List}",
            "unknown key `target`",
        ),
        ("tap: {target: A, field: B}", "both name the target"),
        (
            "assert_absent: $CLIENTT",
            "unknown variable `CLIENTT`; did you mean `CLIENT`?",
        ),
        ("assert_absent: Dear $client!", "did you mean `CLIENT`?"),
        (
            "assert_absent: $CLIENT_NAME",
            "did you mean `${CLIENT}_NAME`?",
        ),
        ("assert_absent: a ${OTHER} b", "unknown variable `OTHER`"),
        ("assert_absent: $other", "unknown variable `other`"),
        ("assert_absent: $LOOP", "`LOOP` refers to itself"),
        (
            "assert_exists: Café #12 paid",
            "YAML ends this text at the `#`",
        ),
        ("assert_exists: !Warning sign", "takes `!Warning` for a tag"),
        (
            "type: {field: Größe, value: 2,75}",
            "ends a text at its comma",
        ),
        (
            "type: {value: Hello, you, field: A}",
            "ends a text at its comma",
        ),
    ] {
        let flow = format!("vars: {{CLIENT: Zoë, LOOP: $LOOP}}\r\nsteps:\r\n- {step}\r\n");
        let message = parse("f.yml", &flow).err().expect(step).message;
        assert!(
            message.starts_with("f.yml:3: ") && message.contains(expected),
            "{message}"
        );
    }
    let colour = "steps:\n- type:\n    field: Colour\n    value: #fff\n";
    assert_refused(parse("f.yml", colour), "f.yml:4: `value` is empty");
    assert_refused(
        parse("f.yml", "platform: ios\nsteps: [press: Escape]"),
        "unknown key name",
    );
    assert_refused(
        parse("f.yml", "platform: android\nsteps: [tap: {css: a}]"),
        "only on the web",
    );
}

#[test]
fn ordinary_comments_dollar_signs_and_css_are_not_taken_for_mistakes() {
    let flow = "name: Bug #12
vars: {ID: 7}
steps: #all of them
- tap: Save # the first
  timeoutMs: 500 #slow
- tap: 'Order #7' #quoted
- tap: C# for $5, $B2 or pa$$word
- open: /a?$filter=${ID}x&b=${DOLLAR}HOME$$ID
- tap: {css: 'li:first-child > a[title=\":visible\"]'}
- press: KEYCODE_CAMERA";
    assert_eq!(
        described_steps(parse("f.yml", flow))[..4],
        [
            r#"tap "Save""#,
            r#"tap "Order #7""#,
            r#"tap "C# for $5, $B2 or pa$$word""#,
            "open /a?$filter=7x&b=$HOME$7"
        ]
    );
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

#[test]
fn tasks_nest_with_inputs_conditions_and_outputs() {
    let inner = task(
        "buy",
        "inputs: {item: {}, note: {required: false}}
preconditions: [Shop]
postconditions: [{text: {of: cart, contains: '{{item}}'}, timeoutMs: 7}]
implementations:
  android: {steps: [tap: 'add {{item}}']}
  shared: [tap: 'Buy {{ item }}{{note}}']",
    );
    let outer = task(
        "order",
        "inputs: {what: Tea}\noutputs: {line: '1 x {{what}}'}\nsteps: [{task: buy, with: {item: '{{what}}'}}]",
    );
    let load = |flow| {
        load_with(
            &[
                ("tasks/a.yml", &inner),
                ("tasks/b.yml", &outer),
                ("flows/f.yml", flow),
            ],
            Bindings::default(),
        )
    };
    let flow = "vars: {V: Jam}\nsteps: [{task: order, with: {what: $V}, save: {line: LINE}}, assert_exists: $LINE]";
    let expected = [
        r#"assert the screen is "Shop""#,
        r#"tap "Buy Jam""#,
        r#"assert "cart" contains "Jam""#,
        r#"assert "1 x Jam" exists"#,
    ];
    assert_eq!(described_steps(load(flow)), expected);
    assert_eq!(load(flow).ok().unwrap().steps[2].timeout_ms, Some(7));
    assert_eq!(
        described_steps(load("platform: android\nsteps: [task: order]"))[1],
        r#"tap "add Tea""#
    );
    assert_refused(
        load("steps: [task: ordre]"),
        "unknown Task `ordre`; did you mean `order`?",
    );
    assert_refused(load("steps: [task: buy]"), "needs the input `item`");
    assert_refused(
        load("steps: [{task: buy, with: {iten: a}}]"),
        "unknown input `iten`; did you mean `item`?",
    );
    assert_refused(
        load("steps: [{task: order, save: {lines: X}}]"),
        "unknown output `lines`",
    );
}

#[test]
fn a_task_that_breaks_a_rule_is_refused() {
    let calling = |text: &str, with: &str| {
        let flow = format!("url: http://a/\nsteps: [{{task: a, with: {{{with}}}}}]");
        load_with(
            &[("tasks/a.yml", text), ("flows/f.yml", &flow)],
            Bindings::default(),
        )
    };
    assert_refused(
        calling(&task("a", "steps: [wait: 5]"), ""),
        "a.yml:4: a Task cannot use `wait`",
    );
    assert_refused(
        calling(&task("a", "steps: [tap: '{{x}}']"), ""),
        "unknown input `x`",
    );
    assert_refused(
        calling(&task("a", "implementations: {ios: [back:]}"), ""),
        "no implementation for web",
    );
    assert_refused(
        calling(&task("Sign in", "steps: [back:]"), ""),
        "lower camel case",
    );
    assert_refused(
        calling(
            &task("a", "inputs: {p: {secrt: true}}\nsteps: [back:]"),
            "p: x",
        ),
        "did you mean `secret`?",
    );
    let secret = calling(
        &task("a", "inputs: {p: {secret: true}}\nsteps: [back:]"),
        "p: hunter2",
    )
    .err()
    .unwrap();
    assert!(secret.message.contains("must be a variable") && !secret.message.contains("hunter2"));
    let a = task("a", "steps: [back:]");
    let load = |files: &[(&str, &str)]| load_with(files, Bindings::default());
    assert_refused(
        load(&[
            ("tasks/1.yml", &a),
            ("tasks/2.yml", &a),
            ("f.yml", "steps: [task: a]"),
        ]),
        "also names a Task",
    );
    assert_refused(
        load(&[
            ("proposals/tasks/a.yml", &a),
            ("flows/f.yml", "steps: [task: a]"),
        ]),
        "unknown Task",
    );
    assert_eq!(
        described_steps(load(&[
            ("proposals/tasks/a.yml", &a),
            ("proposals/flows/f.yml", "steps: [task: a]")
        ])),
        ["back"]
    );
}

const CONTRACT: &str = "name: 'canBuy', title: 'Can buy', businessValue: 'Money', criticality: 'low', platforms: ['web'], actors: {a: {}}";

fn contract(name: &str, text: &str) -> Result<Script> {
    let buy = task("buy", "inputs: {item: {}}\nsteps: [tap: '{{item}}']");
    load_with(
        &[("tasks/buy.yml", &buy), (name, text)],
        Bindings::default(),
    )
}

#[test]
fn a_contract_is_the_same_in_typescript_json_and_yaml() {
    let typescript = format!(
        r#"// A comment
import {{ defineContract as define, type Contract }} from '@aarwitz/tapp/contracts';
import type {{ Other }} from './types';
type Name = string;
const SHOP = {{ item: "T\u00e9" + 'a \uD83C\uDF75' }} as const;
export const first: Step[] = [{{ actor: "a", task: "buy", "with": {{ ...SHOP }} /* why */ }}];
const contract = define({{ {CONTRACT}, steps: [...first, {{ expect: {{ absent: `No ${{SHOP.item}}` }} }},], }} satisfies Contract);
export default contract;"#
    );
    let steps = r#""steps": [{"actor": "a", "task": "buy", "with": {"item": "Téa 🍵"}}, {"expect": {"absent": "No Téa 🍵"}}]"#;
    let json = r#"{"name": "canBuy", "title": "T", "businessValue": "M", "criticality": "low", "platforms": ["web"], "actors": {"a": {}},"#;
    for (name, text) in [
        ("a.contract.ts", typescript),
        ("a.json", format!("{json}{steps}}}")),
        ("a.yml", format!("{{{CONTRACT}, {steps}}}")),
    ] {
        assert_eq!(
            described_steps(contract(name, &text)),
            [r#"tap "Téa 🍵""#, r#"assert "No Téa 🍵" is absent"#]
        );
    }
}

#[test]
fn typescript_that_would_have_to_run_is_refused_by_its_line() {
    for code in [
        "const a = process.env.TOKEN;",
        "const a = Date.now();",
        "const a = `${missing}`;",
        "const a = [1].map((it) => it);",
        "const a = { get b() { return 1 } };",
        "const a = 1 + 2;",
        "const { a } = {};",
        "let a = 1;",
        "console.log(1);",
        "function f() {}",
        "import fs from 'node:fs';",
        "import './setup';",
        "const a = {;",
        &format!("const a = {}1{};", "(".repeat(5000), ")".repeat(5000)),
    ] {
        let text = format!("\n{code}\nexport default defineContract({{{CONTRACT}, steps: []}});");
        assert_refused(contract("a.contract.ts", &text), "a.contract.ts:2: ");
    }
    let doubling: String = (1..60)
        .map(|level| format!("const a{level} = a{} + a{0};", level - 1))
        .collect();
    assert_refused(
        contract("a.contract.ts", &format!("const a0 = 'lol';{doubling}")),
        "expand to more than",
    );
}

#[test]
fn a_contract_that_breaks_a_rule_is_refused() {
    let buy = "{task: 'buy', with: {item: 'a'}}";
    for (rest, expected) in [
        (
            "steps: [{expect: {screen: 'A'}}]".to_owned(),
            "must call at least one Task",
        ),
        (
            format!("steps: [{buy}, {{expect: {{screen: 'A', exists: 'B'}}}}]"),
            "exactly one of",
        ),
        (
            format!("steps: [{buy}, {{actor: 'b', expect: {{screen: 'A'}}}}]"),
            "unknown actor `b`",
        ),
        (
            format!("steps: [{buy}, {{expect: {{screen: 'A', eventually: {{timeoutMs: 0}}}}}}]"),
            "out of range",
        ),
        (
            format!("steps: [{buy}], actors: {{a: {{}}, b: {{}}}}"),
            "`session: isolated`",
        ),
        (
            format!("steps: [{buy}], criticality: 'urgent'"),
            "unknown criticality",
        ),
    ] {
        assert_refused(
            contract(
                "a.contract.ts",
                &format!("export default {{{CONTRACT}, {rest}}}"),
            ),
            expected,
        );
    }
}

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
