//! Tests of the steps that a series of gestures gives.

use retap_engine::fake::sketch;
use retap_engine::platform::web::record::Pointing;
use retap_store::Platform;

use super::*;
use crate::script::{FlowHeader, write_flow};

const PAGE: &str =
    "textbox Name\npassword Password\npassword Repeat\ntextbox Notes\nbutton Show\ncheckbox Agree";
const NAME: usize = 0;
const PASSWORD: usize = 1;
const REPEAT: usize = 2;
const NOTES: usize = 3;
const SHOW: usize = 4;
const AGREE: usize = 5;

/// Makes gestures on one page, and keeps what the person is told.
struct Person {
    steps: StepList,
    told: String,
}

fn spot(element: usize) -> Spot {
    let mut tree = sketch("/", PAGE);
    for (index, element) in tree.elements.iter_mut().enumerate() {
        element.test_id = ["name", "first", "again", "notes", "show", "agree"][index].into();
    }
    Spot {
        tree,
        element: Some(element),
        ..Spot::default()
    }
}

impl Person {
    fn new() -> Self {
        let mut person = Self {
            steps: StepList::new("http://app.test/".parse().unwrap()),
            told: String::new(),
        };
        person.does(Gesture::TabOpened { url: None });
        person
    }

    fn does(&mut self, gesture: Gesture) -> &mut Self {
        let tab = "tab".to_owned();
        self.told
            .extend(self.steps.add(TabGesture { tab, gesture }));
        self
    }

    fn clicks(&mut self, element: usize) -> &mut Self {
        self.does(Gesture::Tap {
            key: element.to_string(),
            spot: spot(element),
            point: None,
            modifiers: Vec::new(),
            is_secondary: false,
        })
    }

    /// Gives the field each of the values in turn.
    fn types(&mut self, element: usize, values: &[&str]) -> &mut Self {
        self.does(Gesture::Field {
            key: element.to_string(),
            spot: spot(element),
            is_multiline: element == NOTES,
        });
        for &value in values {
            self.does(Gesture::Edited {
                key: element.to_string(),
                value: value.into(),
            });
        }
        self
    }

    fn presses(&mut self, names: &str) -> &mut Self {
        for name in names.split(' ') {
            self.does(Gesture::Key { name: name.into() });
        }
        self
    }

    /// The lines of the Flow's steps.
    fn flow(self) -> Vec<String> {
        let recording = self.steps.finish().unwrap();
        let header = FlowHeader {
            name: "test".into(),
            platform: Platform::Web,
            target: recording.url,
            browser: Default::default(),
            email: None,
            comment: None,
        };
        let yaml = write_flow(&header, &recording.steps).unwrap();
        let lines = yaml.lines().skip_while(|line| *line != "steps:").skip(1);
        lines
            .map(|line| line.trim_start_matches([' ', '-']).to_owned())
            .collect()
    }
}

#[test]
fn getting_to_a_field_and_every_key_in_it_make_one_step() {
    let mut person = Person::new();
    person.clicks(NAME).types(NAME, &["A", "Ad", "Ada"]);
    person.presses("Tab Tab Tab").types(NOTES, &["a"]);
    person.presses("Enter").types(NOTES, &["a\n", "a\nb"]);
    person.presses("ArrowDown ArrowDown");
    assert_eq!(
        person.flow(),
        [
            "type: {field: {id: name}, value: Ada}",
            r#"type: {field: {id: notes}, value: "a\nb"}"#,
            "press: {key: ArrowDown, times: 2}",
        ]
    );
}

#[test]
fn enter_stays_a_step_if_it_sends_the_text() {
    let mut person = Person::new();
    person.types(NOTES, &["hi"]).presses("Enter");
    person.types(NOTES, &["h", "hi again"]);
    assert_eq!(person.flow().len(), 3);
}

#[test]
fn the_password_that_came_last_is_the_main_one_and_none_is_written() {
    let mut person = Person::new();
    person.types(NAME, &["right-Horse-42"]);
    person.types(PASSWORD, &["wrong-Horse-41"]).presses("Enter");
    person.types(PASSWORD, &["right-Ho"]).clicks(SHOW);
    person.types(PASSWORD, &["right-Horse-42"]);
    person.types(REPEAT, &["right-Horse-42"]);
    let url = "http://app.test/in?pw=right-Horse-42".into();
    person.does(Gesture::Opened { url });
    assert!(!person.told.contains("-Ho"), "{}", person.told);
    assert_eq!(
        person.flow(),
        [
            "type: {field: {id: name}, value: $TEST_PASSWORD}",
            "type: {field: {id: first}, value: $PASSWORD_2}",
            "press: Enter",
            "type: {field: {id: first}, value: $TEST_PASSWORD}",
            "tap: {id: show}",
            "type: {field: {id: first}, value: $TEST_PASSWORD}",
            "type: {field: {id: again}, value: $TEST_PASSWORD}",
            r#"open: "/in?pw=$TEST_PASSWORD""#,
        ]
    );
}

#[test]
fn a_shortcut_is_kept_and_a_password_that_misses_its_field_is_not() {
    let mut person = Person::new();
    person.presses("g i").clicks(SHOW).presses("h u n t e r 2");
    assert!(person.told.contains(LOOSE_TEXT));
    assert_eq!(person.flow(), ["press: g", "press: i", "tap: {id: show}"]);
}

#[test]
fn an_answer_goes_to_the_step_that_raised_the_question() {
    let answer = |question: &str, text: Option<&str>| {
        Gesture::Answered(Answer {
            question: question.into(),
            is_accepted: text.is_some(),
            text: text.map(str::to_owned),
        })
    };
    let mut person = Person::new();
    person.clicks(AGREE).does(answer("Sure?", None));
    person
        .clicks(SHOW)
        .does(answer("Your password?", Some("admin")));
    assert_eq!(
        person.flow(),
        [
            "tap: {id: agree}",
            "dialog: dismiss",
            "tap: {id: show}",
            "dialog: {text: $TEST_PASSWORD}",
        ]
    );
}

#[test]
fn undo_takes_back_only_the_last_step() {
    let mut person = Person::new();
    person.clicks(SHOW).clicks(SHOW).does(Gesture::Doubled);
    person.does(Gesture::Pointed {
        pointing: Pointing::Visible,
        spot: spot(NAME),
    });
    person.does(Gesture::Undo);
    assert_eq!(person.flow(), ["double_tap: {id: show}"]);
}

#[test]
fn a_password_stays_secret_after_its_step_is_undone() {
    let mut person = Person::new();
    person.types(NAME, &["hunter2-horse"]);
    person.types(PASSWORD, &["hunter2-horse"]);
    person.does(Gesture::Undo);
    assert_eq!(
        person.flow(),
        ["type: {field: {id: name}, value: $TEST_PASSWORD}"]
    );
}
