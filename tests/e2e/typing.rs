//! Text reaches masks, code boxes and editors as it would from a person, and a step says so only if it did.

use retap_tests::{Sandbox, Server, fixture_files, repository};
use tower_http::services::ServeDir;

use crate::flow::{assert_has, passes_and_replays, run, serve};

fn editors() -> Server {
    let modules = ServeDir::new(repository("node_modules"));
    Server::start(fixture_files("editors").nest_service("/modules", modules))
}

/// Each of these pages starts with some text in its editor, and `Read` shows what the editor's own model holds.
#[track_caller]
fn replaces_text_in(page: &str, text: &str) {
    let shown = text.replace("\\n", "|");
    let steps = format!(
        "- open: /{page}
        - type: {{field: Source, value: \"{text}\"}}
        - tap: Read
        - assert_exists: {{id: model, text: \"[{shown}]\", exact: true}}"
    );
    passes_and_replays(editors(), &steps);
}

const CODE: &str = r"if (a) {\ngo('x');\n}";

#[test]
fn monaco_takes_code_without_closing_or_indenting_it() {
    replaces_text_in("monaco.html", CODE);
}

#[test]
fn codemirror_6_takes_code() {
    replaces_text_in("codemirror6.html", CODE);
}

#[test]
fn codemirror_5_takes_code_through_its_hidden_field() {
    replaces_text_in("codemirror5.html", CODE);
}

#[test]
fn prosemirror_loses_its_old_text() {
    replaces_text_in("prosemirror.html", "Dear reader");
}

#[test]
fn a_mask_gets_each_key_and_drops_its_old_value() {
    let app = serve(
        r#"<label>Phone <input id=phone value=3105550000></label> <label>Price <input id=price value=40></label>
        <button onclick="said.textContent = `[${phone.value}] [${price.value}]`">Read</button><p id=said></p>
        <script src=/modules/inputmask/dist/inputmask.min.js></script>
        <script>Inputmask("+1 (999) 999-9999").mask(phone); Inputmask("currency", {prefix: "$ "}).mask(price)</script>"#,
    );
    let steps = "- type: {field: Phone, value: '2025550143'}
        - type: {field: Price, value: '25'}
        - tap: Read
        - assert_exists: '[+1 (202) 555-0143] [$ 25.00]'";
    passes_and_replays(app, steps);
}

pub const CODE_BOXES: &str = r#"<div><div id=boxes></div></div><p id=said></p><script>
    for (const n of [1, 2, 3, 4]) {
      const box = boxes.appendChild(Object.assign(document.createElement("input"), {maxLength: 1, size: 1, ariaLabel: `Box ${n}`}));
      box.oninput = () => {
        requestAnimationFrame(() => box.nextElementSibling?.focus());
        const code = [...boxes.children].map((each) => each.value).join("");
        fetch(`/?code=${code}`);
        said.textContent = `${code.length} entered`;
      };
    }</script>"#;

#[test]
fn a_code_runs_on_through_boxes_that_pass_the_focus_a_frame_later() {
    let steps = "- type: {field: Box 1, value: '7305'}\n- assert_exists: 4 entered";
    passes_and_replays(serve(CODE_BOXES), steps);
}

#[test]
fn a_field_that_keeps_its_old_text_or_gives_the_focus_away_fails_the_step() {
    let app = serve(
        r#"<label>Amount <input oninput="value = '40' + value.replace(/^40/, '')"></label>
        <label>Town <input onfocus="queueMicrotask(() => other.focus())"></label>
        <label>Other <input id=other></label>"#,
    );
    let steps = "- {type: {field: Amount, value: '25'}, optional: true}
        - {type: {field: Town, value: Leeds}, optional: true}
        - assert_absent: Leeds";
    let result = run(&Sandbox::new(), 0, &app.url("/"), steps);
    assert_eq!(result["steps"][0]["failure"]["actual"], "4025");
    assert_has(
        &result["steps"][1]["failure"]["message"],
        "does not take the focus",
    );
}

#[test]
fn a_step_can_answer_a_prompt_and_stay_on_a_page() {
    let app = serve(
        r#"<button onclick="said.textContent = `Named ${prompt('Name?', 'none')}`; onbeforeunload = () => true">Rename</button>
        <a href="/?gone">Leave</a><p id=said></p>"#,
    );
    let steps = "- {tap: Rename, dialog: {text: Fern}}
        - {tap: Leave, dialog: dismiss}
        - assert_exists: Named Fern
        - tap: Leave
        - assert_absent: Named";
    passes_and_replays(app, steps);
}
