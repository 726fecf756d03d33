//! A target is what a person would hit by aiming at it, wherever it has to be scrolled to.

use retap_tests::Sandbox;

use crate::flow::{assert_has, passes_and_replays, run, serve};

#[test]
fn a_caption_lets_a_tap_through_to_its_shape_but_a_control_that_ignores_the_pointer_takes_none() {
    let app = serve(
        r#"<svg height=80><circle cx=60 cy=40 r=38 fill=tan onclick="said.append('Chosen')"/>
        <text x=40 y=45 pointer-events=none>Depot</text></svg>
        <div onclick="said.append('Wrong')"><button style="pointer-events: none">Locked</button></div><p id=said></p>"#,
    );
    let steps = "- tap: Depot\n- assert_exists: Chosen\n- {tap: Locked, timeoutMs: 0}";
    let result = run(&Sandbox::new(), 1, &app.url("/"), steps);
    assert_has(
        &result["steps"][2]["failure"]["message"],
        "ignores the pointer",
    );
}

#[test]
fn text_behind_a_dialog_that_turns_the_pointer_off_is_not_tested_piece_by_piece() {
    // retap tests a caption by animating it, which a page can count.
    let app = serve(
        r#"<body style="pointer-events: none"><p>Ferns</p><p>Mosses</p>
        <div role=dialog style="position: fixed; inset: 0; pointer-events: auto"><button onclick="this.append(' ', tests)">Count</button></div>
        <script>let tests = 0; const { animate } = Element.prototype;
        Element.prototype.animate = function (frames, options) { tests += Number('pointerEvents' in frames); return animate.call(this, frames, options); };</script>"#,
    );
    let steps = "- tap: Count\n- assert_exists: {text: Count 0, exact: true}";
    run(&Sandbox::new(), 0, &app.url("/"), steps);
}

#[test]
fn a_button_under_a_clear_file_input_takes_an_upload_that_replays_without_the_file() {
    let app = serve(
        r#"<span style="position: relative"><button>Attach</button>
        <input type=file aria-label=hidden style="position: absolute; inset: -4px; opacity: 0"
          onchange="files[0].text().then((text) => said.append(text))"></span><p id=said></p>"#,
    );
    let sandbox = Sandbox::new();
    let file = sandbox.write("notes/plants.txt", "Maidenhair");
    let steps = "- upload: {field: Attach, file: notes/plants.txt}\n- assert_exists: Maidenhair";
    run(&sandbox, 0, &app.url("/"), steps);
    std::fs::remove_file(file).unwrap();
    sandbox.json(0, &["verify", "latest", "--offline"]);
    sandbox.json(0, &["verify", "latest"]);
}

#[test]
fn the_resting_pointer_holds_no_menu_open_over_the_next_target() {
    let app = serve(
        r#"<style>#menu { display: none; position: absolute; width: 200px; height: 120px; background: tan }
        #holder:hover #menu { display: block }</style>
        <div id=holder style="width: 80px"><button>Account</button><div id=menu>Entries</div></div>
        <button onclick="said.append('Went on')">Next</button><p id=said></p>"#,
    );
    passes_and_replays(app, "- tap: Account\n- tap: Next\n- assert_exists: Went on");
}

#[test]
fn a_cell_is_scrolled_into_the_gap_between_two_frozen_columns() {
    let app = serve(
        r#"<style>td { min-width: 70px } th { position: sticky; background: tan }</style>
        <div style="width: 800px; overflow: auto"><table><tr id=row></table></div><p id=said></p><script>
        const cells = Array.from({length: 40}, (_, n) => `<td><button onclick="said.append('Hit ${n}')">W${n}</button>`);
        row.innerHTML = `<th style="left: 0; min-width: 500px">Name${cells.join("")}<th style="right: 0; min-width: 160px">Sum`;
        </script>"#,
    );
    passes_and_replays(app, "- tap: W25\n- assert_exists: Hit 25");
}

#[test]
fn a_virtual_list_is_scrolled_down_and_up_to_its_rows() {
    let app = serve(
        r#"<div id=list style="height: 400px; overflow: auto"><div id=rows style="height: 9000px; position: relative"></div></div>
        <p id=said></p><script>
        const row = (n) => `<button style="position: absolute; top: ${n * 30}px" onclick="said.append(' Took ${n}')">Row ${n}</button>`;
        const all = Array.from({length: 300}, (_, n) => row(n));
        list.onscroll = () => rows.innerHTML = all.slice(list.scrollTop / 30).slice(0, 15).join("");
        list.onscroll()</script>"#,
    );
    let steps = "- tap: Row 240
        - tap: Row 24
        - assert_exists: Took 240 Took 24
        - {tap: Row 999, optional: true, timeoutMs: 0}";
    passes_and_replays(app, steps);
}

#[test]
fn a_step_waits_for_its_indexeddb_work() {
    let app = serve(
        r#"<button id=go>Store</button><p id=said></p><script>
        const opening = indexedDB.open("notes");
        opening.onupgradeneeded = () => opening.result.createObjectStore("all");
        const store = (mode) => opening.result.transaction("all", mode).objectStore("all");
        opening.onsuccess = () => store().count().onsuccess = ({target}) => said.append(`${target.result} kept`);
        const add = (n) => n < 150 && (store("readwrite").put(n, n).transaction.oncomplete = () => add(n + 1));
        go.onclick = () => add(0)</script>"#,
    );
    passes_and_replays(
        app,
        "- tap: Store\n- reload: true\n- assert_exists: 150 kept",
    );
}
