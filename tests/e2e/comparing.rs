//! What the browser must report for two runs to be compared rightly: what moves, saves or goes by itself.

use axum::Router;
use axum::response::Html;
use axum::routing::{get, post};
use retap_tests::{Sandbox, Server};

use crate::flow::{assert_has, events, run};

fn serve(page: String) -> Server {
    let page = format!("<!doctype html><title>Desk</title><link rel=icon href=data:,>{page}");
    let router = Router::new()
        .route("/api/draft", post(|| async { "{}" }))
        .fallback(get(move || async move { Html(page) }));
    Server::start(router)
}

fn record(sandbox: &Sandbox, server: &Server, steps: &str) -> String {
    let result = run(sandbox, 0, &server.url("/"), steps);
    result["runId"].as_str().unwrap().to_owned()
}

#[test]
fn a_clock_on_a_canvas_and_a_scripted_spinner_are_no_difference_but_a_chart_beside_them_is() {
    let desk = |bar: u32, phase: u32| {
        serve(format!(
            "<h1>Desk</h1><canvas id=face width=90 height=90></canvas>
            <canvas id=chart width=200 height=90 style='margin-left: 90px'></canvas>
            <div id=wheel style='width: 70px; height: 70px; margin: 60px; border-top: 9px solid navy'></div>
            <script>
              let ticks = {phase}, turn = {phase} * 40;
              const tick = () => {{
                const pen = face.getContext('2d');
                pen.clearRect(0, 0, 90, 90);
                pen.fillRect(0, 0, 30 + new Date().getSeconds(), 20 + 20 * (ticks++ % 3));
              }};
              tick();
              setInterval(tick, 1000);
              chart.getContext('2d').fillRect(0, 0, {bar}, 90);
              setInterval(() => (wheel.style.rotate = `${{turn += 7}}deg`), 30);
            </script>"
        ))
    };
    let sandbox = Sandbox::new();
    let steps = "- assert_exists: Desk";
    let first = record(&sandbox, &desk(80, 0), steps);
    let later = record(&sandbox, &desk(80, 1), steps);
    sandbox.json(0, &["diff", &first, &later]);
    let other_chart = record(&sandbox, &desk(160, 1), steps);
    let diff = sandbox.json(1, &["diff", &first, &other_chart]);
    assert_eq!(diff["firstDivergence"]["kind"], "pixels");
}

#[test]
fn an_autosave_may_come_at_any_step_but_must_carry_what_was_typed() {
    let editor = |delay_ms: u32, sent: &str| {
        serve(format!(
            "<label>Title <input id=heading></label><button>Bold</button><button>Italic</button><p id=state>Draft</p>
            <script>
              let timer;
              heading.oninput = () => {{
                clearTimeout(timer);
                timer = setTimeout(async () => {{
                  await fetch('/api/draft', {{method: 'POST', body: JSON.stringify({{title: {sent}}})}});
                  history.replaceState(null, '', '/drafts/first');
                  state.textContent = 'Stored';
                }}, {delay_ms});
              }};
            </script>"
        ))
    };
    let sandbox = Sandbox::new();
    let steps = "- type: {field: Title, value: Moss and ferns}\n- tap: Bold\n- tap: Italic
        - assert_exists: Stored\n- wait: 10";
    let slow = editor(2500, "heading.value");
    let quick = editor(0, "heading.value");
    let late = record(&sandbox, &slow, steps);
    let early = record(&sandbox, &quick, steps);
    sandbox.json(0, &["diff", &late, &early]);
    sandbox.json(0, &["diff", &early, &late]);
    sandbox.json(0, &["verify", &late, "--url", &quick.url("")]);
    sandbox.json(0, &["verify", &early, "--url", &slow.url("")]);

    let empty = record(&sandbox, &editor(2500, "''"), steps);
    let diff = sandbox.json(1, &["diff", &late, &empty]);
    assert_has(&diff["gravestDifference"]["message"], "Moss and ferns");
}

#[test]
fn a_save_in_the_middle_of_a_word_is_no_difference_but_losing_the_rest_is() {
    let editor = |lengths: &str| {
        serve(format!(
            "<label>Title <input id=heading></label>
            <script>
              heading.oninput = () => {{
                const body = JSON.stringify({{title: heading.value}});
                if ({lengths}.includes(heading.value.length)) fetch('/api/draft', {{method: 'PUT', body}});
              }};
            </script>"
        ))
    };
    let sandbox = Sandbox::new();
    let run = |lengths| {
        record(
            &sandbox,
            &editor(lengths),
            "- type: {field: Title, value: Ferns}",
        )
    };
    let early = run("[2, 5]");
    sandbox.json(0, &["diff", &early, &run("[3, 4, 5]")]);
    let diff = sandbox.json(1, &["diff", &early, &run("[4]")]);
    assert_has(&diff["gravestDifference"]["message"], "/api/draft");
}

#[test]
fn a_new_front_end_may_be_restyled_but_not_made_unreadable_or_throw() {
    let build = |extra: &str| {
        serve(format!(
            "<h1>Desk</h1><button>Open</button><p>Two letters</p>{extra}"
        ))
    };
    let sandbox = Sandbox::new();
    record(&sandbox, &build(""), "- tap: Open");
    let replay = |exit_code, extra: &str| {
        let build = build(extra);
        sandbox.json(
            exit_code,
            &[
                "verify",
                "latest",
                "--offline",
                "--frontend",
                &build.url(""),
            ],
        )
    };
    replay(
        0,
        "<style>html { background: #111; color: #eee; padding: 30px }</style>",
    );
    let faded = replay(1, "<style>p { color: #fafafa }</style>");
    assert_has(
        &faded["primaryFailure"]["actual"],
        r#""Two letters" cannot be seen"#,
    );
    let throws = replay(1, "<script>onclick = () => countLetters()</script>");
    assert_has(&throws["primaryFailure"]["message"], "countLetters");
}

#[test]
fn a_step_has_one_number_in_the_result_the_log_the_report_and_look() {
    let server = serve("<button onclick=\"this.textContent = 'Shut'\">Open</button>".into());
    let sandbox = Sandbox::new();
    let flow = format!(
        "url: {}\nsetup:\n  - request: {{path: /api/draft}}\nsteps:\n  - tap: Open\n  - {{assert_exists: Ajar, timeoutMs: 50}}\n",
        server.url("/")
    );
    sandbox.write("door.yml", flow);
    let printed = sandbox.run(&["run", "door.yml"]).exits(1).stdout;
    assert!(
        printed.contains("   3 assert") && printed.contains("--step 3"),
        "{printed}"
    );
    let log = sandbox.run(&["log", "latest"]).exits(0).stdout;
    assert!(log.contains("step 3: assert"), "{log}");
    let report = sandbox.json(0, &["report"]);
    let page = std::fs::read_to_string(report["report"].as_str().unwrap()).unwrap();
    assert!(page.contains(r##"<a href="#step-3">Step 3</a> failed"##));
    let looked = sandbox.json(0, &["look", "latest", "--step", "3", "--tree"]);
    assert_eq!(looked["elements"][0]["label"], "Shut");
    assert_eq!(looked["screens"][1]["stepNumber"], 2);
    sandbox.json(2, &["look", "latest", "--step", "4"]);
}

#[test]
fn a_throttled_sync_is_lost_only_if_the_run_gave_it_time() {
    let pager = |last_sync: &str| {
        serve(format!(
            "<button id=next>Next</button><p id=shown>Page 0</p>
            <script>
              let page = 0;
              const sync = () => fetch('/api/place', {{method: 'PUT', body: JSON.stringify({{page}})}});
              next.onclick = () => {{
                page += 1;
                shown.textContent = `Page ${{page}}`;
                if (page < 4) sync(); else {{ {last_sync} }}
              }};
            </script>"
        ))
    };
    let sandbox = Sandbox::new();
    let sent = pager("setTimeout(() => setTimeout(sync, 300), 300)");
    let throttled = pager("setTimeout(sync, 60000)");
    let diff = |exit_code: i32, steps: &str| {
        let first = record(&sandbox, &sent, steps);
        let second = record(&sandbox, &throttled, steps);
        sandbox.json(exit_code, &["diff", &first, &second])
    };
    let taps = "- tap: Next\n".repeat(4);
    diff(0, &taps);
    let lost = diff(1, &format!("{taps}- wait: 10"));
    assert_has(&lost["gravestDifference"]["message"], "PUT /api/place");
}

#[test]
fn a_text_that_quick_taps_keep_changing_is_not_taken_for_a_clock() {
    let counter = |step: u32| {
        serve(format!(
            "<button id=add>Add</button><p id=total>0</p>
            <script>
              let taps = 0;
              add.onclick = () => {{ taps += 1; total.textContent = taps < 20 ? taps : taps * {step}; }};
            </script>"
        ))
    };
    let sandbox = Sandbox::new();
    let taps = "- tap: Add\n".repeat(20);
    let right = record(&sandbox, &counter(1), &taps);
    let wrong = record(&sandbox, &counter(2), &taps);
    let diff = sandbox.json(1, &["diff", &right, &wrong]);
    assert_eq!(diff["firstDivergence"]["stepNumber"], 20);
    assert_eq!(diff["firstDivergence"]["kind"], "tree");
}

#[test]
fn a_step_ends_after_timers_that_ran_side_by_side_and_after_a_placeholder_has_faded() {
    let server = serve(
        "<style>::placeholder { opacity: 0.2; transition: opacity 0.6s } .lit::placeholder { opacity: 1 }</style>
        <input id=field placeholder=Find><p id=saw></p>
        <button onclick=\"advance(); advance()\">Open</button>
        <button onclick=\"field.className = 'lit'\">Light</button>
        <button onclick=\"saw.textContent = `Stage ${stage}, opacity ${getComputedStyle(field, '::placeholder').opacity}.`\">Look</button>
        <script>
          let stage = 0;
          const advance = () => setTimeout(() => ++stage === 2 && advance(), 300);
        </script>"
            .into(),
    );
    let steps = "- tap: Open\n- tap: Look\n- assert_exists: Stage 3
        - tap: Light\n- tap: Look\n- assert_text: {of: {id: saw}, equals: 'Stage 3, opacity 1.'}";
    record(&Sandbox::new(), &server, steps);
}

#[test]
fn a_message_that_a_timer_removes_is_reported_whichever_part_of_a_step_it_falls_in() {
    let server = serve(
        "<button id=show>Show</button><button>Other</button>
        <script>
          show.onclick = () => {
            for (let number = 0; number < 12; number++) {
              const message = document.body.appendChild(document.createElement('p'));
              message.textContent = `Message ${number}`;
              setTimeout(() => message.remove(), 600 + 37 * number);
            }
          };
        </script>"
            .into(),
    );
    let sandbox = Sandbox::new();
    let taps = "- tap: Other\n".repeat(14);
    let steps = format!("- tap: Show\n{taps}- assert_absent: Message\n- tap: Other");
    record(&sandbox, &server, &steps);
    let reports = serde_json::to_string(&events(&sandbox, "unprompted")).unwrap();
    for number in 0..12 {
        assert!(
            reports.contains(&format!("\"Message {number}\"")),
            "{reports}"
        );
    }
}

#[test]
fn a_save_by_a_timer_is_known_as_such_even_if_the_page_is_then_left() {
    let server = serve(
        "<button id=leave>Leave</button><h1 id=place></h1>
        <script>
          place.textContent = location.pathname === '/' ? 'Editor' : 'Elsewhere';
          leave.onclick = () => {
            const saving = setInterval(async () => {
              clearInterval(saving);
              await fetch('/api/draft', {method: 'POST'});
              location = '/next';
            }, 200);
          };
        </script>"
            .into(),
    );
    let sandbox = Sandbox::new();
    let steps = "- tap: Leave\n- assert_exists: Elsewhere";
    record(&sandbox, &server, steps);
    let reports = events(&sandbox, "unprompted");
    let is_the_save =
        |report: &serde_json::Value| report["writes"][0]["url"] == server.url("/api/draft");
    assert!(reports.iter().any(is_the_save), "{reports:?}");
}

#[test]
fn a_response_that_waited_behind_a_timer_is_still_the_taps_work() {
    let server = serve(
        "<button id=save>Save</button><script>
          const send = (count) => {
            const request = new XMLHttpRequest();
            request.onload = () => count > 1 && send(count - 1);
            request.open('POST', '/api/draft');
            request.send();
          };
          const work = () => { for (const end = Date.now() + 20; Date.now() < end; ); };
          save.onclick = () => (setInterval(work, 5), setInterval(work, 7), send(8));
        </script>"
            .into(),
    );
    let sandbox = Sandbox::new();
    record(&sandbox, &server, "- tap: Save");
    let requests = events(&sandbox, "request");
    let writes = requests.iter().filter(|sent| sent["method"] == "POST");
    assert_eq!(writes.count(), 8);
    for report in events(&sandbox, "unprompted") {
        assert!(report["writes"].is_null(), "{report}");
    }
}

#[test]
fn what_each_tap_changes_is_no_clock_even_beside_a_rapid_timer() {
    let sandbox = Sandbox::new();
    let record_counting_to = |last: u32| {
        let server = serve(format!(
            "<p id=count>0</p><button onclick='count.textContent = [1, 2, 3, {last}][taps++]'>Add</button>
            <script>let taps = 0; setInterval(() => document.activeElement, 10)</script>"
        ));
        record(&sandbox, &server, &"- tap: Add\n".repeat(4))
    };
    let diff = sandbox.json(1, &["diff", &record_counting_to(4), &record_counting_to(7)]);
    assert_eq!(diff["firstDivergence"]["kind"], "tree");
}

#[test]
fn an_upload_step_waits_while_the_page_reads_and_scales_the_file() {
    let server = serve(
        "<label>Photo <input type=file id=photo></label><script>
          const read = (blob) => new Promise((done) => Object.assign(new FileReader(), {onload: done}).readAsDataURL(blob));
          const encode = () => new Promise((done) => {
            const canvas = Object.assign(document.createElement('canvas'), {width: 600, height: 600});
            canvas.getContext('2d').fillRect(0, 0, 9, 9);
            canvas.toBlob(done);
          });
          const decode = (blob) => new Promise((done) => Object.assign(new Image(), {onload: done, src: URL.createObjectURL(blob)}));
          photo.onchange = async () => {
            for (let round = 0; round < 10; round++) await read(photo.files[0]).then(encode).then(decode);
            fetch('/api/draft', {method: 'POST'});
          };
        </script>"
            .into(),
    );
    let sandbox = Sandbox::new();
    sandbox.write("photo.txt", "ferns");
    record(
        &sandbox,
        &server,
        "- upload: {field: Photo, file: photo.txt}",
    );
    let requests = events(&sandbox, "request");
    assert!(requests.iter().any(|sent| sent["method"] == "POST"));
}
