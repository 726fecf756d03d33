//! The files that are refused, and the ordinary ones that must not be.

use super::*;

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
            "f.yml:2: `alerts` works only on Android and iOS",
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
