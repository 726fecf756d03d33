//! Tests of single steps against the scripted app.

use std::time::Duration;

use retap_store::{Action, ErrorKind, Failure, FailureCode, Step, StepStatus, Tree};
use tokio::time::{Instant, sleep};

use super::{Expectation, Runner};
use crate::fake::{FakeApp, FakeProject};

async fn launched(project: &FakeProject, app: &FakeApp) -> Runner {
    let mut runner = project.runner(app).await.unwrap();
    runner.launch().await.unwrap();
    runner
}

fn tap(label: &str) -> Step {
    let target = label.into();
    Action::Tap { target }.into()
}

fn with_short_timeout(step: Step) -> Step {
    Step {
        timeout_ms: Some(20),
        ..step
    }
}

#[tokio::test]
async fn a_tap_waits_for_its_target_to_appear() {
    let project = FakeProject::new().unwrap();
    let app = FakeApp::showing("/", "text Loading");
    let mut runner = launched(&project, &app).await;
    let step = tap("Save");
    let load = async {
        sleep(Duration::from_millis(20)).await;
        app.show("/", "button Save");
    };
    let (result, ()) = tokio::join!(runner.perform(&step), load);
    assert_eq!(result.unwrap().status, StepStatus::Passed);
    assert_eq!(app.tapped(), ["Save"]);
}

#[tokio::test]
async fn a_disabled_button_is_not_tapped_and_the_failure_says_how_long_the_step_waited() {
    let project = FakeProject::new().unwrap();
    let app = FakeApp::showing("/", "button Save !disabled");
    let mut runner = launched(&project, &app).await;
    let step = with_short_timeout(tap("Save"));
    let failure = runner.perform(&step).await.unwrap().failure.unwrap();
    assert_eq!(failure.code, FailureCode::NotHittable);
    assert!(failure.message.ends_with("is disabled (waited 20 ms)"));
    assert!(app.tapped().is_empty());
}

#[tokio::test]
async fn a_step_that_changes_nothing_records_no_new_screen() {
    let project = FakeProject::new().unwrap();
    let app = FakeApp::showing("/", "button Stay\nbutton Leave")
        .on_tap("Leave", |app| app.show("/next", "h1 Next"));
    let mut runner = launched(&project, &app).await;
    let stayed = runner.perform(&tap("Stay")).await.unwrap();
    let left = runner.perform(&tap("Leave")).await.unwrap();
    assert_eq!(stayed.screen, Some(1));
    assert_eq!(left.screen, Some(2));
}

#[tokio::test]
async fn a_password_stays_out_of_the_log_even_if_its_field_never_appears() {
    let project = FakeProject::new().unwrap();
    let app = FakeApp::showing("/", "h1 Welcome");
    let mut runner = launched(&project, &app).await;
    let action = Action::Type {
        target: Some("Password".into()),
        text: "correct-horse-7".into(),
    };
    let step = with_short_timeout(action.into());
    let result = runner.perform(&step).await.unwrap();
    assert_eq!(result.status, StepStatus::Failed);

    let ((), run) = runner.finish(Ok(())).await.unwrap();
    let timeline = run.timeline();
    let Action::Type { text, .. } = &timeline.steps[1].step.action else {
        panic!("the second step must be the one that types");
    };
    assert!(!text.contains("correct-horse-7"));
}

#[tokio::test]
async fn an_objection_fails_a_step_whatever_the_screen_shows() {
    struct Objects;

    impl Expectation for Objects {
        fn judge(&self, _tree: &Tree) -> Result<(), Failure> {
            Ok(())
        }

        fn immediate_failure(&self) -> Option<Failure> {
            Some(Failure::new(FailureCode::Diverged, "a request differed"))
        }
    }

    let project = FakeProject::new().unwrap();
    let app = FakeApp::showing("/", "button Save");
    let mut runner = launched(&project, &app).await;
    let step = tap("Save");
    let result = runner.perform_expecting(&step, Some(&Objects)).await;
    assert_eq!(result.unwrap().failure.unwrap().code, FailureCode::Diverged);
}

#[tokio::test]
async fn no_input_is_sent_after_the_deadline_of_the_run() {
    let project = FakeProject::new().unwrap();
    let app = FakeApp::showing("/", "button Save");
    let mut runner = launched(&project, &app).await;
    runner.deadline = Some(Instant::now());
    let result = runner.perform(&tap("Save")).await.unwrap();
    assert_eq!(result.failure.unwrap().code, FailureCode::OutOfTime);
    assert!(app.tapped().is_empty());
}

#[tokio::test]
async fn cancelling_interrupts_a_step() {
    let project = FakeProject::new().unwrap();
    let app = FakeApp::showing("/", "button Save");
    let mut runner = launched(&project, &app).await;
    project.context.cancel.cancel();
    let error = runner.perform(&tap("Missing")).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Interrupted);
}
