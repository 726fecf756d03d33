//! Screens as Views, Compose, Flutter and React Native report them, driven by the words that a person sees.

use std::fs::File;
use std::io::Read;

use retap_store::Rect;
use retap_tests::android::{Notes, Sketch, View};
use zip::ZipArchive;

use super::*;

fn clickable(view: View) -> View {
    View {
        flags: vec!["clickable"],
        ..view
    }
}

#[test]
fn a_field_is_found_by_its_hint_where_the_dump_has_none_and_is_still_read_back() {
    let rig = Rig::new();
    rig.device.with(|phone| {
        phone.dumps_hints = false;
        phone.faults.swapped_texts = 1;
    });
    let steps = json!([
        {"tap": "Search"},
        {"type": {"field": "Words", "value": "milk"}},
        {"assert_value": {"of": "Words", "equals": "milk"}},
        {"assert_absent": "milk"},
        {"type": {"field": "Words", "value": ""}},
        {"type": {"field": "Words", "value": "eggs"}},
    ]);
    rig.flow(0, steps, &[]);
    let held = rig
        .device
        .with(|phone| phone.app::<Notes>().0.field("search_input").to_owned());
    assert_eq!(held, "eggs");
    rig.sandbox.json(0, &["verify", "latest", "--audit"]);
}

#[test]
fn a_field_is_found_by_the_caption_before_it() {
    let draw = |_: &[String]| {
        let field = |row, id: &str| View {
            id: id.into(),
            hint: "sk-...".into(),
            ..clickable(View::row(row, "EditText", "abc"))
        };
        vec![
            View::row(1, "TextView", "Server"),
            field(2, "first"),
            View::row(3, "TextView", "Access code"),
            View::row(4, "TextView", "Stored on this phone"),
            field(5, "second"),
        ]
    };
    let rig = Rig::of(Phone::with(Sketch::new(APP_ID, draw)));
    rig.flow(
        0,
        json!([{"type": {"field": "Access code", "value": "abc"}}]),
        &[],
    );
    assert_eq!(
        rig.device
            .with(|phone| phone.app::<Sketch>().tapped.clone()),
        ["secondabc"]
    );
}

#[test]
fn a_secret_that_is_spread_over_fields_is_not_kept_as_their_hint() {
    let draw = |tapped: &[String]| {
        let shown = if tapped.is_empty() {
            ["Code", "More"]
        } else {
            ["zq48", "xw29"]
        };
        let fields = (1..).zip(shown).map(|(row, text)| View {
            id: format!("box{row}"),
            ..clickable(View::row(row, "EditText", text))
        });
        fields.collect()
    };
    let rig = Rig::of(Phone::with(Sketch::new(APP_ID, draw)));
    rig.device.with(|phone| phone.dumps_hints = false);
    let steps = json!([{"type": {"field": "box1", "value": "$API_TOKEN"}}]);
    rig.flow(0, steps, &["--secret", "API_TOKEN=zq48xw29"]);
    rig.sandbox
        .json(0, &["bundle", "export", "latest", "--out", "run.retap"]);
    let mut bundle = ZipArchive::new(File::open(rig.sandbox.path("run.retap")).unwrap()).unwrap();
    let mut content = Vec::new();
    for index in 0..bundle.len() {
        bundle
            .by_index(index)
            .unwrap()
            .read_to_end(&mut content)
            .unwrap();
    }
    let content = String::from_utf8_lossy(&content);
    assert!(content.contains("box2") && !content.contains("xw29"));
}

#[test]
fn flutters_descriptions_count_as_text_but_not_in_a_taphound_layout() {
    let described = |row, class, words: &str| View {
        description: words.into(),
        ..View::row(row, class, "")
    };
    let draw = move |tapped: &[String]| match tapped.last().map(String::as_str) {
        None => vec![
            described(0, "View", "Plants"),
            clickable(described(2, "Button", "Ferns\nTab 1 of 2")),
            clickable(described(3, "Button", "Cacti")),
        ],
        Some("Cacti") => vec![described(0, "View", "Something went wrong")],
        Some(_) => vec![
            described(0, "View", "Ferns"),
            described(1, "View", "All about ferns"),
        ],
    };
    let rig = Rig::of(Phone::with(Sketch::new(APP_ID, draw)));
    let steps = json!([{"tap": {"text": "Ferns", "exact": true}}, {"assert_screen": "Ferns"}]);
    rig.flow(0, steps, &[]);
    let heading = rig.sandbox.json(0, &["observe"])["report"]["layout"][0]["children"][0].take();
    assert_eq!(
        (&heading["contentDescription"], &heading["text"]),
        (&json!("Ferns"), &Value::Null)
    );
    let explored = rig.sandbox.json(0, &["explore", APP_ID, "--actions", "6"]);
    assert_eq!(explored["findings"][0]["type"], "error_surface");
}

#[test]
fn a_compose_checkbox_is_ticked_by_the_text_beside_it() {
    let draw = |tapped: &[String]| {
        let mut views = Vec::new();
        for (row, name) in [(2, "Water weekly"), (3, "Mist daily")] {
            let mut checkbox = View::row(row, "CheckBox", "");
            checkbox.id = format!("box{row}");
            checkbox.bounds.width = 56;
            checkbox.flags = vec!["clickable", "checkable"];
            if tapped.contains(&checkbox.id) {
                checkbox.flags.push("checked");
            }
            let mut caption = View::row(row, "TextView", name);
            caption.bounds = Rect {
                x: 60,
                width: 200,
                ..caption.bounds
            };
            views.extend([checkbox, caption]);
        }
        views
    };
    let rig = Rig::of(Phone::with(Sketch::new(APP_ID, draw)));
    rig.flow(
        0,
        json!([{"tap": "Mist daily"}, {"check": "Water weekly"}]),
        &[],
    );
    assert_eq!(
        rig.device
            .with(|phone| phone.app::<Sketch>().tapped.clone()),
        ["box3", "box2"]
    );
}

#[test]
fn a_drag_to_an_element_picks_up_unless_it_starts_on_a_slider() {
    let draw = |_: &[String]| {
        let slider = View {
            id: "volume".into(),
            ..View::row(5, "SeekBar", "")
        };
        vec![
            clickable(View::row(1, "TextView", "Fern")),
            clickable(View::row(3, "TextView", "Cactus")),
            slider,
        ]
    };
    let rig = Rig::of(Phone::with(Sketch::new(APP_ID, draw)));
    let steps = json!([{"drag": {"from": "Fern", "to": "Cactus"}}, {"drag": {"from": "volume", "to": "Cactus"}}]);
    rig.flow(0, steps, &[]);
    let dropped = rig.device.with(|phone| phone.dropped.clone());
    assert!(
        matches!(dropped[..], [(from, to)] if from.y == 88 && to.y == 208),
        "{dropped:?}"
    );
    assert_eq!(rig.device.calls("input swipe").len(), 1);
}
