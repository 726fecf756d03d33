//! Tests `diff` and live `verify` on scripted apps. Each test checks both, since they must agree.

use std::sync::Arc;

use retap_engine::fake::{FakeApp, FakeProject, sketch};
use retap_engine::runner::sequence::perform_sequence;
use retap_store::{
    Action, NamesWithIcons, Request, Run, Signal, Step, TimerFired, Unprompted, UnpromptedWrite,
};

use crate::inspect::diff::{self, Diff, Kind};
use crate::run::verify::{Verification, on_fake};

/// Each step is a word: `tap:Save`, `type:Title=Ferns`, `see:Saved`, `wait` or the longer `pause`. `tidy:` is a tap in the teardown.
fn steps(script: &str) -> Vec<Step> {
    let step = |word: &str| {
        let (verb, subject) = word.split_once(':').unwrap_or((word, ""));
        let action = match (verb, subject.split_once('=')) {
            ("type", Some((field, text))) => Action::Type {
                target: Some(field.into()),
                text: text.into(),
            },
            ("tap" | "tidy", _) => Action::Tap {
                target: subject.into(),
            },
            ("see", _) => Action::AssertExists {
                target: subject.into(),
            },
            ("pause", _) => Action::Wait { ms: 1100 },
            _ => Action::Wait { ms: 1 },
        };
        Step {
            timeout_ms: Some(50),
            teardown: verb == "tidy",
            ..action.into()
        }
    };
    let launch = Step::from(Action::Launch { reset: false });
    [launch]
        .into_iter()
        .chain(script.split(' ').map(step))
        .collect()
}

async fn record(project: &FakeProject, app: &FakeApp, script: &str) -> Arc<Run> {
    let mut runner = project.runner(app).await.unwrap();
    let outcome = perform_sequence(&mut runner, &steps(script)).await;
    Arc::new(runner.finish(outcome).await.unwrap().1)
}

/// Records the script on both builds and compares the runs. Then verifies the first run against the second build.
async fn judge(script: &str, first: FakeApp, second: impl Fn() -> FakeApp) -> (Diff, Verification) {
    let project = FakeProject::new().unwrap();
    let before = record(&project, &first, script).await;
    let after = record(&project, &second(), script).await;
    let request = diff::Request {
        before: before.id().into(),
        after: after.id().into(),
        out: None,
    };
    let diff = diff::compare(&project.context, &request).unwrap();
    let verification = on_fake(&project, &before, &second()).await;
    (diff, verification)
}

#[track_caller]
fn assert_same((diff, verification): (Diff, Verification)) {
    assert!(
        diff.first_divergence.is_none(),
        "{:?}",
        diff.first_divergence
    );
    assert!(
        verification.verdict.passed(),
        "{:?}",
        verification.verdict.primary_failure
    );
}

#[track_caller]
fn assert_differ((diff, verification): (Diff, Verification), number: usize, words: &str) {
    let first = diff.first_divergence.expect("diff found no difference");
    assert_eq!(first.step_number, Some(number), "{first:?}");
    assert!(first.difference.message.contains(words), "{first:?}");
    let primary = verification.verdict.primary_failure.expect("verify passed");
    assert_eq!(primary.step_number(), Some(number), "{primary:?}");
    assert!(
        format!("{:?}", primary.failure).contains(words),
        "{primary:?}"
    );
}

fn report_unprompted(app: &FakeApp, texts: &[&str], address: bool) {
    app.report(Unprompted {
        texts: texts.iter().map(|text| text.to_string()).collect(),
        address,
        ..Unprompted::default()
    });
}

fn invoice(lines: &'static str) -> FakeApp {
    FakeApp::showing("/", "button Open").on_tap("Open", move |app| app.show("/invoice", lines))
}

#[tokio::test]
async fn a_changed_total_or_due_date_is_a_difference() {
    let first = "text Total 5550100\ntext Due 2041-06-01";
    assert_same(judge("tap:Open", invoice(first), || invoice(first)).await);
    let dearer = || invoice("text Total 5550900\ntext Due 2041-06-01");
    assert_differ(
        judge("tap:Open", invoice(first), dearer).await,
        1,
        "5550900",
    );
    let later = || invoice("text Total 5550100\ntext Due 2041-06-02");
    assert_differ(
        judge("tap:Open", invoice(first), later).await,
        1,
        "2041-06-02",
    );
}

#[tokio::test]
async fn alerts_may_stack_up_in_another_order_but_must_say_the_same() {
    let first = "alert\n text No chart\nalert\n text No table";
    let swapped = || invoice("alert\n text No table\nalert\n text No chart");
    assert_same(judge("tap:Open", invoice(first), swapped).await);
    let other = || invoice("alert\n text No table\nalert\n text No map");
    assert_differ(judge("tap:Open", invoice(first), other).await, 1, "No map");
}

fn budget(bodies: &'static [&'static str]) -> FakeApp {
    FakeApp::showing("/", "button Save").on_tap("Save", move |app| {
        for body in bodies {
            app.post("/api/budget", body, "{}");
        }
        app.show("/", "button Save\ntext Saved");
    })
}

#[tokio::test]
async fn a_write_that_is_lost_repeated_or_changed_is_a_difference() {
    const SENT: &str = r#"{"amount": 25, "key": "0b7c1d52-93aa-4c1e-8f00-5d1e2a3b4c5d"}"#;
    const AGAIN: &str = r#"{"key": "77aa1d52-0000-4c1e-8f00-5d1e2a3b4c5e", "amount": 25}"#;
    const MORE: &str = r#"{"amount": 250, "key": "0b7c1d52-93aa-4c1e-8f00-5d1e2a3b4c5d"}"#;
    let against = |bodies| {
        judge("tap:Save see:Saved", budget(&[SENT]), move || {
            budget(bodies)
        })
    };
    assert_same(against(&[AGAIN]).await);
    assert_differ(against(&[]).await, 1, "POST /api/budget was sent once");
    assert_differ(against(&[SENT, SENT]).await, 1, "and 2 times in");
    assert_differ(
        against(&[MORE]).await,
        1,
        "`$.amount = 25` became `$.amount = 250`",
    );
}

#[tokio::test]
async fn the_id_of_a_record_that_the_run_created_is_no_difference_but_that_of_an_old_one_is() {
    let notes = |id: u32, creates: bool| {
        FakeApp::showing("/", "button New").on_tap("New", move |app| {
            if creates {
                app.post("/api/notes", "{}", &format!(r#"{{"id": {id}}}"#));
            }
            app.show(&format!("/notes/{id}"), &format!("h1 Note {id}"));
        })
    };
    assert_same(judge("tap:New", notes(7, true), || notes(8, true)).await);
    assert_differ(
        judge("tap:New", notes(7, false), || notes(8, false)).await,
        1,
        "8",
    );
}

#[tokio::test]
async fn a_draft_that_was_saved_in_the_middle_of_typing_stands_for_the_whole_text() {
    let drafts = |saved: &'static str, shown: &'static str| {
        let app = FakeApp::showing("/", "textbox Title\nbutton Drafts");
        let app = app.on_tap("Title", move |app| {
            app.post("/api/draft", &format!(r#"{{"title": "{saved}"}}"#), "{}");
        });
        app.on_tap("Drafts", move |app| {
            app.show("/drafts", &format!("text {shown}"))
        })
    };
    let script = "type:Title=Ferns tap:Drafts";
    assert_same(judge(script, drafts("Fe", "Fe"), || drafts("Fern", "Fern")).await);
    let cut_short = || drafts("Fern", "Fer");
    assert_differ(judge(script, drafts("Fe", "Fe"), cut_short).await, 2, "Fer");
}

#[tokio::test]
async fn a_lost_keystroke_is_a_difference_once_the_whole_text_has_been_saved() {
    let saving_each_key = |shown: &'static str| {
        let app = FakeApp::showing("/", "textbox Title\nbutton Drafts");
        let app = app.on_tap("Title", |app| {
            app.post("/api/draft", r#"{"title": "Fern"}"#, "{}");
            app.post("/api/draft", r#"{"title": "Ferns"}"#, "{}");
        });
        app.on_tap("Drafts", move |app| {
            app.show("/drafts", &format!("text {shown}"))
        })
    };
    let script = "type:Title=Ferns tap:Drafts";
    let judged = judge(script, saving_each_key("Ferns"), || saving_each_key("Fern"));
    assert_differ(judged.await, 2, "Fern");
}

/// Saves by itself during the tap on the given button, or never.
fn editor(saves_at: &'static str, saved: &'static str) -> FakeApp {
    let mut app = FakeApp::showing(
        "/notes/new",
        "button One\nbutton Two\nbutton Three\ntext Draft",
    );
    app = app.on_tap(saves_at, move |app| {
        app.show(
            "/notes/7",
            &format!("button One\nbutton Two\nbutton Three\ntext {saved}"),
        );
        report_unprompted(app, &["Draft", saved], true);
    });
    app
}

#[tokio::test]
async fn an_autosave_that_comes_a_step_earlier_is_no_difference_but_one_that_says_otherwise_is() {
    let script = "tap:One tap:Two tap:Three";
    assert_same(judge(script, editor("Two", "Saved"), || editor("One", "Saved")).await);
    assert_differ(
        judge(script, editor("Two", "Saved"), || editor("Two", "Failed")).await,
        2,
        "Failed",
    );
}

#[tokio::test]
async fn a_toast_may_go_at_another_step_but_each_step_must_show_its_own() {
    let toaster = |goes_at: &'static str, shows: bool| {
        const BUTTONS: &str = "button Save\nbutton One\nbutton Two";
        let app = FakeApp::showing("/", BUTTONS).on_tap("Save", move |app| {
            if shows {
                app.show("/", &format!("{BUTTONS}\ntext Saved"));
            }
        });
        app.on_tap(goes_at, move |app| {
            app.show("/", BUTTONS);
            report_unprompted(app, if shows { &["Saved"] } else { &[] }, false);
        })
    };
    let script = "tap:Save tap:One tap:Two";
    assert_same(judge(script, toaster("Two", true), || toaster("One", true)).await);
    assert_same(judge(script, toaster("One", true), || toaster("Two", true)).await);
    assert_differ(
        judge(script, toaster("One", true), || toaster("One", false)).await,
        1,
        "Saved",
    );
}

#[tokio::test]
async fn a_tooltip_that_a_new_page_shows_under_the_pointer_is_no_difference_but_a_lost_one_is() {
    let app = |loads: bool, lines: &'static str| {
        FakeApp::showing("/", "button Go").on_tap("Go", move |app| {
            if loads {
                app.signal(Signal::Request(Request {
                    method: "GET".into(),
                    url: "http://app.test/".into(),
                    top_level: true,
                    ..Request::default()
                }));
            }
            app.show("/", lines);
        })
    };
    const WITH: &str = "button Filter\ntooltip Show filters";
    const WITHOUT: &str = "button Filter";
    assert_same(judge("tap:Go", app(true, WITH), || app(true, WITHOUT)).await);
    assert_same(judge("tap:Go", app(true, WITHOUT), || app(true, WITH)).await);
    let reworded = || app(true, "button Filter\ntooltip undefined");
    assert_differ(
        judge("tap:Go", app(true, WITH), reworded).await,
        1,
        "undefined",
    );
    let lost = judge("tap:Go", app(false, WITH), || app(false, WITHOUT)).await;
    assert_differ(lost, 1, "Show filters");
}

#[tokio::test]
async fn a_message_that_went_with_its_timer_is_no_difference_but_one_that_a_tap_cleared_is() {
    let toaster = |goes: bool, has_timer: bool| {
        const BUTTONS: &str = "button Save\nbutton Next";
        let app = FakeApp::showing("/", BUTTONS).on_tap("Save", |app| {
            app.show("/", &format!("{BUTTONS}\nalert Saved"))
        });
        app.on_tap("Next", move |app| {
            if has_timer {
                app.signal(Signal::Timer(TimerFired {
                    site: 1,
                    delay_ms: 1000,
                    clock_ms: 0,
                }));
            }
            if goes {
                app.show("/", BUTTONS);
            }
        })
    };
    let script = "tap:Save pause tap:Next";
    assert_same(judge(script, toaster(false, false), || toaster(true, true)).await);
    let cleared = judge(script, toaster(false, false), || toaster(true, false)).await;
    assert_differ(cleared, 3, "Saved");
}

#[tokio::test]
async fn an_autosave_is_held_to_the_text_that_was_typed_and_not_to_its_moment() {
    let notes = |saves_at: &'static str, body: &'static str| {
        FakeApp::showing("/", "textbox Title\nbutton One\nbutton Two").on_tap(
            saves_at,
            move |app| {
                app.post("/api/draft", body, "{}");
                let write = UnpromptedWrite {
                    method: "POST".into(),
                    url: "http://app.test/api/draft".into(),
                };
                app.report(Unprompted {
                    writes: vec![write],
                    ..Unprompted::default()
                });
            },
        )
    };
    const TYPED: &str = r#"{"title": "Ferns"}"#;
    let script = "type:Title=Ferns tap:One tap:Two wait";
    assert_same(judge(script, notes("Two", TYPED), || notes("One", TYPED)).await);
    let empty = || notes("Two", r#"{"title": ""}"#);
    assert_differ(
        judge(script, notes("Two", TYPED), empty).await,
        3,
        "never sent",
    );
}

#[tokio::test]
async fn the_gravest_difference_is_named_beside_the_first_and_a_new_exception_fails_verify() {
    let shop = |label: &'static str, throws: bool| {
        FakeApp::showing("/", &format!("text {label}\nbutton Pay")).on_tap("Pay", move |app| {
            if throws {
                app.signal(Signal::Exception {
                    message: "Error: no till".into(),
                    stack: String::new(),
                    url: "http://app.test/".into(),
                });
            }
        })
    };
    let (diff, _) = judge("tap:Pay", shop("Hello", false), || shop("Hi", true)).await;
    assert_eq!(diff.first_divergence.unwrap().difference.kind, Kind::Tree);
    let gravest = diff.gravest_difference.unwrap();
    assert_eq!(
        (gravest.step_number, gravest.difference.kind),
        (Some(1), Kind::Exception)
    );
    assert_differ(
        judge("tap:Pay", shop("Hello", false), || shop("Hello", true)).await,
        1,
        "no till",
    );
}

#[tokio::test]
async fn after_a_divergence_verify_runs_the_teardown_and_nothing_else() {
    let project = FakeProject::new().unwrap();
    let app = |greeting: &str| {
        FakeApp::showing("/", &format!("text {greeting}\nbutton Ship\nbutton Reset"))
    };
    let recording = record(&project, &app("Hello"), "tap:Ship tidy:Reset").await;
    let changed = app("Goodbye");
    let verification = on_fake(&project, &recording, &changed).await;
    assert!(!verification.verdict.passed());
    assert_eq!(changed.tapped(), ["Reset"]);
}

#[tokio::test]
async fn a_run_with_icons_in_its_names_is_the_same_as_one_that_keeps_them_apart() {
    let earlier = FakeApp::showing("/", "button \u{f1f8}");
    let later = || {
        let mut tree = sketch("/", "button Delete");
        tree.elements[0].with_icons = Some(Box::new(NamesWithIcons {
            label: "\u{f1f8}".into(),
            text: "\u{f1f8}".into(),
            ..NamesWithIcons::default()
        }));
        let app = FakeApp::default();
        app.show_tree(tree);
        app
    };
    assert_same(judge("tap:\u{f1f8}", earlier, later).await);
}
