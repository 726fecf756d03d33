//! A timer that has done nothing is no longer waited for, and no result depends on that.

use axum::http::StatusCode;
use axum::routing::get;
use retap_tests::{Sandbox, Server};

use crate::flow::{assert_has, events, page, run, serve};

const COUNTER: &str = "<button id=add>Add</button><p id=count>0 ferns</p><p id=note></p>";

fn taps(count: usize) -> String {
    "- tap: Add\n".repeat(count)
}

/// How many taps of the latest run had their result while a timer that they had set was pending.
fn taps_that_left_a_timer(sandbox: &Sandbox) -> usize {
    let seqs = |kind| -> Vec<u64> {
        let events = events(sandbox, kind).into_iter();
        events.map(|event| event["seq"].as_u64().unwrap()).collect()
    };
    let results_of_taps = seqs("result").into_iter().skip(1);
    let pairs = results_of_taps.zip(seqs("timer"));
    pairs.filter(|(result, timer)| result < timer).count()
}

#[test]
fn only_a_timer_that_did_nothing_twice_is_left_behind_and_the_run_replays() {
    for (callback, may_be_left) in [
        ("ticks++", true),
        ("field.value++", false),
        ("localStorage.ticks = ferns", false),
    ] {
        let app = serve(&format!(
            "{COUNTER}<input id=field aria-label=Ticks><script>let ferns = 0, ticks = 0;
            add.onclick = () => {{ count.textContent = `${{++ferns}} ferns`; setTimeout(() => {callback}, 500); }}</script>"
        ));
        let sandbox = Sandbox::new();
        run(&sandbox, 0, &app.url("/"), &taps(6));
        assert_eq!(events(&sandbox, "timer").len(), 6, "{callback}");
        let left = taps_that_left_a_timer(&sandbox);
        assert_eq!(left > 0, may_be_left, "{callback}");
        assert!(left <= 4, "{left}");
        drop(app);
        sandbox.json(0, &["verify", "latest", "--offline"]);
    }
}

#[test]
fn what_such_a_timer_does_after_all_is_seen_by_the_next_assertion() {
    let app = serve(&format!(
        "{COUNTER}<script>let ferns = 0;
        add.onclick = () => {{
          count.textContent = `${{++ferns}} ferns`;
          setTimeout(() => ferns > 3 && note.replaceChildren('Too many'), 500);
        }}</script>"
    ));
    let steps = taps(4) + "- {assert_absent: Too many, timeoutMs: 0}";
    let result = run(&Sandbox::new(), 1, &app.url("/"), &steps);
    assert_eq!(result["steps"][4]["status"], "failed");
}

#[test]
fn a_pause_in_which_the_page_ignores_taps_is_always_waited_for() {
    for pause in [
        "setTimeout(() => { isBusy = false }, 500)",
        "setTimeout(() => resume(), 500)",
        "await new Promise((done) => setTimeout(() => done(), 500)); resume()",
    ] {
        let app = serve(&format!(
            "{COUNTER}<script>let ferns = 0, isBusy = false;
            const resume = () => (isBusy = false);
            add.onclick = async () => {{
              if (isBusy) return;
              isBusy = true;
              count.textContent = `${{++ferns}} ferns`;
              {pause};
            }}</script>"
        ));
        let steps = taps(5) + "- {assert_exists: 5 ferns, timeoutMs: 0}";
        run(&Sandbox::new(), 0, &app.url("/"), &steps);
    }
}

#[test]
fn a_request_that_such_a_timer_sends_after_the_last_step_is_in_the_run() {
    let app = page(&format!(
        "{COUNTER}<script>let ferns = 0;
        add.onclick = () => {{
          count.textContent = `${{++ferns}} ferns`;
          setTimeout(() => ferns > 2 && fetch('/save'), 500);
        }}</script>"
    ));
    let refuse = || async { StatusCode::INTERNAL_SERVER_ERROR };
    let server = Server::start(app.route("/save", get(refuse)));
    let sandbox = Sandbox::new();
    let result = run(&sandbox, 0, &server.url("/"), &taps(3));
    assert_has(&result["findings"][0]["title"], "/save answered 500");
    drop(server);
    sandbox.json(0, &["verify", "latest", "--audit"]);
    sandbox.json(0, &["verify", "latest", "--offline"]);
}
