//! Calling Tasks.

use super::*;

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
