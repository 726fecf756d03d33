//! The steps that need more of a driver than a tap: clicks, the clipboard, tabs, scripts, stubs, downloads and pictures.

use std::fs;

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use retap_tests::android::{Phone, SimulatedDevice};
use retap_tests::ios::Mac;
use retap_tests::small_app::APP_ID;
use retap_tests::{Sandbox, Server};
use serde_json::Value;

use crate::flow::{assert_has, events, page, run, run_with, serve};

/// Makes a step one that is expected to fail at once, after which the Flow goes on.
const MAY_FAIL: &str = "optional: true, timeoutMs: 100";

/// Runs steps that must pass, and then replays and audits the run with the server gone.
#[track_caller]
fn passes_everywhere(sandbox: &Sandbox, app: Server, steps: &str) -> Value {
    let result = run_with(sandbox, 0, &app.url("/"), steps, &["--viewport", "640x480"]);
    drop(app);
    sandbox.json(0, &["verify", "latest", "--audit"]);
    sandbox.json(0, &["verify", "latest", "--offline"]);
    result
}

/// Checks that the steps that failed are as many as `parts`, and that each message has its part.
#[track_caller]
fn assert_failures(result: &Value, parts: &[&str]) {
    let steps = result["steps"].as_array().unwrap();
    let messages = steps.iter().map(|step| &step["failure"]["message"]);
    let messages: Vec<&Value> = messages.filter(|message| !message.is_null()).collect();
    assert_eq!(messages.len(), parts.len(), "{messages:#?}");
    for (message, part) in messages.into_iter().zip(parts) {
        assert_has(message, part);
    }
}

#[test]
fn clicks_and_the_clipboard_behave_as_for_a_person() {
    let app = serve(
        r#"<button id=pad>Pad</button><p id=seen></p>
        <label>From <input id=from value=fern></label> <label>To <input id=to></label>
        <button onclick="navigator.clipboard.writeText('moss')">Share</button>
        <button onclick="to.select(); document.execCommand('copy')">Legacy</button>
        <button onclick="navigator.clipboard.readText().then((text) => seen.textContent = 'Read ' + text)">Read</button>
        <script>
        let held = new Set(), clicks = [];
        onkeydown = (event) => held.add(event.key);
        onkeyup = (event) => held.delete(event.key);
        pad.onclick = (event) => {
          clicks.push(event.detail);
          seen.textContent = `Click ${event.shiftKey} ${event.altKey} ${[...held].join(' ')}`;
        };
        pad.ondblclick = () => seen.textContent = `Double ${clicks.join(' ')}`;
        pad.oncontextmenu = (event) => { event.preventDefault(); seen.textContent = `Menu ${event.button} ${held.size}`; };
        to.onpaste = (event) => seen.textContent = 'Pasted ' + event.clipboardData.getData('text/plain');
        </script>"#,
    );
    let steps = format!(
        "- double_tap: Pad\n- assert_exists: Double 1 2
        - tap: {{target: Pad, modifiers: [Shift, Alt]}}\n- assert_exists: Click true true Shift Alt
        - right_tap: Pad\n- assert_exists: Menu 2 0
        - tap: Share\n- assert_clipboard: {{equals: moss}}
        - {{assert_clipboard: {{equals: fern}}, {MAY_FAIL}}}
        - tap: From\n- press: Control+a\n- press: Control+x\n- assert_value: {{of: From, equals: ''}}
        - tap: To\n- press: Control+v\n- assert_exists: Pasted fern\n- assert_value: {{of: To, equals: fern}}
        - clipboard: ivy\n- reload: true\n- tap: Read\n- assert_exists: Read ivy
        - type: {{field: To, value: oak}}\n- tap: Legacy\n- assert_clipboard: {{equals: oak}}
        - tap: From\n- press: Control+a\n- press: Control+c\n- assert_clipboard: {{equals: fern}}"
    );
    let result = passes_everywhere(&Sandbox::new(), app, &steps);
    assert_failures(&result, &["moss"]);
}

#[test]
fn tabs_are_opened_chosen_and_closed() {
    let late = "<title>Early</title><h1>Second</h1><script>setTimeout(() => document.title = 'Late', 900)</script>";
    let app = page("<title>Home</title><h1>First</h1><a href=/third target=_blank>More</a>")
        .route("/second", get(move || async move { Html(late) }))
        .route(
            "/third",
            get(|| async { Html("<title>Help</title><h1>Third</h1>") }),
        );
    let steps = format!(
        "- {{close_tab: true, {MAY_FAIL}}}
        - new_tab: /second\n- assert_exists: Second\n- switch_tab: 0\n- assert_exists: First
        - switch_tab: {{title: Late}}\n- assert_exists: Second
        - switch_tab: {{url: /}}\n- tap: More\n- assert_exists: Third
        - {{switch_tab: {{title: Basket}}, {MAY_FAIL}}}\n- {{switch_tab: {{url: '/*d'}}, {MAY_FAIL}}}
        - close_tab: true\n- assert_exists: First\n- switch_tab: -1\n- assert_exists: Second"
    );
    let result = passes_everywhere(&Sandbox::new(), Server::start(app), &steps);
    assert_failures(
        &result,
        &["only open tab", "2: \"Help\" at http", "several"],
    );
}

#[test]
fn scripts_run_under_a_strict_policy_and_values_stay_text() {
    let policy = [(
        "content-security-policy",
        "default-src 'none'; connect-src 'self'; require-trusted-types-for 'script'",
    )];
    let html =
        Html("<a href=/docs hidden></a><a href=/help>Help</a><p id=odd>it's \"a\" `b` \\ é</p>");
    let sign_in = [("set-cookie", "theme=dark; Path=/")];
    let app = Router::new()
        .route("/", get(move || async move { (policy, html) }))
        .route("/sign-in", get(move || async move { (sign_in, "in") }));
    let steps = format!(
        r##"- evaluate: {{script: "({{count: 1 + 1}});", into: SUM}}
        - assert_that: {{value: $SUM, equals: '{{"count":2}}'}}
        - request: {{method: GET, path: /sign-in, session: true}}
        - assert_script: {{script: "() => document.cookie", equals: theme=dark}}
        - evaluate: {{script: "const reply = await fetch('/sign-in'); await new Promise((done) => setTimeout(done, 20)); return reply.text()", into: REPLY}}
        - assert_that: {{value: $REPLY, equals: in}}
        - assert_script: {{script: "fetch('/sign-in').then((reply) => reply.status)", equals: "200"}}
        - read: {{of: {{id: odd}}, into: ODD}}
        - assert_script: {{script: "['$ODD', `${{ODD}}`].every((text) => text === odd.textContent)", equals: "true"}}
        - assert_attribute: {{of: Help, name: href, equals: /help}}
        - assert_style: {{of: Help, name: textDecorationLine, equals: underline}}
        - {{assert_attribute: {{of: Help, name: href, equals: /docs}}, {MAY_FAIL}}}
        - {{evaluate: {{script: "throw new RangeError('too far')"}}, {MAY_FAIL}}}
        - {{evaluate: {{script: "1 +* 2"}}, {MAY_FAIL}}}
        - {{evaluate: {{script: "'x'.repeat(2e6)"}}, {MAY_FAIL}}}
        - {{evaluate: {{script: "while (true);"}}, {MAY_FAIL}}}"##
    );
    let result = passes_everywhere(&Sandbox::new(), Server::start(app), &steps);
    assert_failures(
        &result,
        &[
            "/help",
            "RangeError: too far",
            "SyntaxError",
            "1 MB",
            "did not end",
        ],
    );
}

#[test]
fn stubs_answer_delay_and_fail_requests_and_are_no_findings() {
    let other = Server::start(Router::new());
    let elsewhere = other.url("/orders");
    let app = page(&format!(
        r#"<p id=seen></p><button onclick="show(fetch('/rates'))">Rates</button>
        <button onclick="show(fetch('{elsewhere}', {{method: 'PUT', credentials: 'include', headers: {{'x-app': '1'}}}}))">Order</button>
        <button onclick="worker.postMessage(0)">Work</button>
        <script>
        const worker = new Worker('/worker.js');
        worker.onmessage = (event) => seen.textContent = 'Worker ' + event.data;
        function show(request) {{
          seen.textContent = 'Waiting';
          request.then(async (reply) => `Got ${{reply.status}} ${{await reply.text()}}`, () => 'Offline').then((text) => seen.textContent = text);
        }}
        </script>"#
    ));
    let worker = (
        [("content-type", "text/javascript")],
        "onmessage = async () => postMessage(await (await fetch('/rates')).text())",
    );
    let app = app
        .route("/rates", get(|| async { "real" }))
        .route("/worker.js", get(move || async move { worker }));
    let steps = format!(
        "- tap: Rates\n- assert_exists: Got 200 real
        - stub: {{url: /rates, body: old}}\n- stub: {{url: /rates, status: 500, body: broken, times: 1}}
        - tap: Rates\n- assert_exists: Got 500 broken\n- tap: Work\n- assert_exists: Worker old
        - stub: {{url: /rates, fail: true}}\n- tap: Rates\n- assert_exists: Offline
        - unstub: /rates\n- {{unstub: /rates, {MAY_FAIL}}}
        - stub: {{url: /rates, delayMs: 2500}}\n- tap: Rates\n- assert_exists: Waiting\n- assert_exists: Got 200 real
        - stub: {{url: '{elsewhere}', method: PUT, status: 201, json: [7]}}\n- tap: Order\n- assert_exists: Got 201 [7]
        - stub: {{url: /made-up, body: '<h1>Made up</h1><iframe src=/inner></iframe>', headers: {{set-cookie: theme=dark}}}}
        - stub: {{url: /inner, body: '<p>Inside</p>'}}\n- new_tab: /made-up\n- assert_exists: Inside
        - assert_script: {{script: document.cookie, equals: theme=dark}}
        - assert_no_finding: network_error"
    );
    let result = passes_everywhere(&Sandbox::new(), Server::start(app), &steps);
    assert_failures(&result, &["no stub has"]);
}

#[test]
fn downloads_are_kept_and_judged() {
    let attachment = [("content-disposition", "attachment; filename=orders.csv")];
    let app = page(
        r#"<a href=/export>Export</a> <a href=/export download>Link</a> <a href="data:text/plain,Inline%20note" download=note.txt>Note</a>
        <a download=orders.csv onclick="this.href = window.URL.createObjectURL(new Blob(['2,Grace']))" href=#>Blob</a>
        <a download=large.bin onclick="this.href = window.URL.createObjectURL(new Blob([new Uint8Array(51e6)]))" href=#>Large</a>"#,
    )
    .route("/export", get(move || async move { (attachment, "id,name\n1,Ada") }));
    let steps = format!(
        "- {{assert_download: {{name: orders.csv}}, {MAY_FAIL}}}
        - tap: Export\n- assert_download: {{name: orders.csv, contains: Ada}}
        - tap: Blob\n- assert_download: {{name: orders.csv, equals: '2,Grace'}}
        - {{assert_download: {{name: orders.csv, contains: Ada}}, {MAY_FAIL}}}
        - tap: Link\n- assert_download: {{name: orders.csv, contains: Ada}}
        - tap: Note\n- assert_download: {{name: note.txt, contains: Inline note}}
        - tap: Large\n- assert_download: {{name: large.bin}}
        - {{assert_download: {{name: large.bin, contains: Ada}}, {MAY_FAIL}}}"
    );
    let sandbox = Sandbox::new();
    let result = passes_everywhere(&sandbox, Server::start(app), &steps);
    assert_failures(&result, &["downloaded nothing", "Grace", "50 MB"]);

    let body = events(&sandbox, "download_ended")[0]["body"].clone();
    sandbox.json(
        0,
        &[
            "bundle",
            "export",
            "latest",
            "--no-network",
            "--out",
            "bare.retap",
        ],
    );
    let bare = retap_store::Run::open(&sandbox.path("bare.retap")).unwrap();
    assert!(
        bare.manifest()
            .withheld
            .iter()
            .any(|hash| body == hash.to_string())
    );
}

#[test]
fn a_screenshot_waits_as_a_proposal_until_it_is_accepted() {
    let app = serve(
        "<div style='height: 2000px'></div>
        <section id=card style='width: 200px; height: 80px; background: white'><p id=code style='margin: 0'></p></section>
        <script>code.textContent = Math.random(); if (location.search) card.style.background = 'teal'</script>",
    );
    let sandbox = Sandbox::new();
    let step =
        "- {assert_screenshot: {name: card, of: {id: card}, mask: [{id: code}]}, timeoutMs: 300}";
    let picture = |suffix: &str| sandbox.path(format!("screenshots/flow/card{suffix}.png"));

    let missing = run(&sandbox, 1, &app.url("/"), step);
    assert_failures(&missing, &["--accept-screenshots"]);
    assert_eq!(image::image_dimensions(picture(".new")).unwrap(), (200, 80));
    assert!(!picture("").exists());
    sandbox.run(&["run", "flow.yml", "--accept-screenshots"]);
    assert!(picture("").exists() && !picture(".new").exists());

    let changed = run(&sandbox, 1, &app.url("/?teal"), step);
    assert_failures(&changed, &["changed pixels, within 200x"]);
    assert!(picture(".new").exists() && picture(".diff").exists());
    sandbox.json(0, &["verify", "latest", "--audit"]);

    run(&sandbox, 0, &app.url("/"), step);
    assert!(!picture(".new").exists() && !picture(".diff").exists());
    fs::remove_file(picture("")).unwrap();
    sandbox.json(0, &["verify", "latest", "--audit"]);
    sandbox.json(0, &["verify", "latest", "--offline"]);
    assert!(!picture(".new").exists());
}

#[test]
fn a_device_takes_double_and_right_taps() {
    let device = SimulatedDevice::start(Phone::default());
    let device_with_server = SimulatedDevice::start(Phone::default().and_server());
    let mac = Mac::new();
    let targets = [
        (device.sandbox(), "android", &[][..]),
        (
            device_with_server.sandbox(),
            "android",
            &["--ui-backend", "appium-uiautomator2"],
        ),
        (mac.sandbox(), "ios", &[]),
    ];
    for (sandbox, platform, flags) in targets {
        // The first tap opens the list, and the second opens the note that is then under the finger.
        let flow = format!(
            "platform: {platform}\napp: {APP_ID}\nsteps:\n- tap: {{id: open_list}}\n- right_tap: Note 1\n- assert_exists: Pinned Note 1\n\
             - back: true\n- double_tap: {{id: open_list}}\n- assert_exists: Add photo\n"
        );
        sandbox.write("flow.yml", flow);
        sandbox.json(0, &[&["run", "flow.yml"], flags].concat());
    }
}
