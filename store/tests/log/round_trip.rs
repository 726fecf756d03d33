//! What is recorded is read back unchanged from the sealed file and from its exports.

use proptest::prelude::*;
use retap_store::{
    Action, Ending, EventKind, FailureCode, Hash, IdleSample, Point, Purpose, Query, Run, Signal,
    Step,
};

use crate::fixtures::{Home, Parts, add_screen, console, response, seeded};

fn action() -> impl Strategy<Value = Action> {
    let query = (
        any::<Option<String>>(),
        any::<Option<isize>>(),
        any::<Option<String>>(),
    )
        .prop_map(|(label, index, within)| Query {
            label: label.map(Into::into),
            index,
            within: within.map(|within| within.as_str().into()),
            ..Query::default()
        });
    prop_oneof![
        Just(Action::Back),
        query.prop_map(|query| Action::Tap {
            target: query.into()
        }),
        any::<(i32, i32)>().prop_map(|(x, y)| Action::TapAt {
            point: Point { x, y }
        }),
        any::<(String, String)>().prop_map(|(target, text)| Action::Type {
            target: Some(target.as_str().into()),
            text
        }),
        any::<u64>().prop_map(|ms| Action::Wait { ms }),
    ]
}

fn event_kind() -> impl Strategy<Value = EventKind> {
    let step = |(index, action, timeout_ms)| EventKind::Step {
        index,
        step: Box::new(Step {
            timeout_ms,
            ..Step::from(action)
        }),
    };
    prop_oneof![
        any::<String>().prop_map(|text| console(&text)),
        Just(EventKind::Signal(Signal::FileChooser)),
        (any::<usize>(), action(), any::<Option<u64>>()).prop_map(step),
        (
            prop::collection::vec(any::<String>(), 0..3),
            any::<Option<[u8; 4]>>()
        )
            .prop_map(|(busy, seen)| EventKind::Idle(IdleSample {
                busy,
                fingerprint: seen.map(|bytes| Hash::of(&bytes))
            })),
    ]
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn what_is_recorded_is_read_back_from_the_sealed_file_and_from_its_export(
        events in prop::collection::vec((any::<Option<u32>>(), event_kind()), 0..30),
        blob in any::<Vec<u8>>(),
    ) {
        let home = Home::new();
        let recorder = home.record(Purpose::Script);
        let mut events = events;
        events.push((Some(0), response(1, &recorder, &blob)));
        for (surface, kind) in &events {
            recorder.append(*surface, kind.clone()).unwrap();
        }
        let sealed = recorder.seal(Ending::Completed, None).unwrap();
        sealed.export(&home.path("copy.retap"), false).unwrap();
        let copy = Run::open(&home.path("copy.retap")).unwrap();
        let read: Vec<_> = copy.events().iter().map(|event| (event.surface, event.kind.clone())).collect();
        prop_assert_eq!(&read[1..read.len() - 1], &events[..]);
        prop_assert_eq!(copy.events(), sealed.events());
        prop_assert_eq!(copy.blob(Hash::of(&blob)).unwrap(), blob);
    }
}

#[test]
fn an_id_is_the_hash_of_the_stored_bytes_which_hold_the_id_before() {
    let home = Home::new();
    let run = home.sample();
    let mut previous = [0; 32];
    for (seq, bytes) in Parts::of(run.path().unwrap()).events.iter().enumerate() {
        let event = rmpv::decode::read_value(&mut bytes.as_slice()).unwrap();
        assert_eq!(
            (event["seq"].as_u64(), event["prev"].as_slice()),
            (Some(seq as u64), Some(&previous[..]))
        );
        previous = *blake3::hash(bytes).as_bytes();
    }
    assert_eq!(
        blake3::Hash::from(previous).to_string(),
        run.manifest().head.to_string()
    );
}

#[test]
fn a_repeated_blob_is_stored_once() {
    let home = Home::new();
    let recorder = home.record(Purpose::Script);
    for request in 0..5 {
        recorder
            .append(None, response(request, &recorder, b"the same"))
            .unwrap();
    }
    let run = recorder.seal(Ending::Completed, None).unwrap();
    assert_eq!(
        Parts::of(run.path().unwrap()).blob_names(),
        [format!("blobs/{}", Hash::of(b"the same"))]
    );
}

#[test]
fn withholding_the_network_keeps_the_head_and_the_screens_and_loses_the_bodies() {
    let home = Home::new();
    let run = home.sample();
    let path = home.path("exported.retap");
    run.export(&path, true).unwrap();
    let exported = Run::open(&path).unwrap();
    exported.verify().unwrap();
    assert_eq!(exported.manifest().head, run.manifest().head);
    assert_eq!(exported.manifest().withheld.len(), 3);
    assert_eq!(
        exported.blob(Hash::of(b"private body 1")).unwrap_err().code,
        FailureCode::BodyWithheld
    );
    assert_eq!(exported.blob(Hash::of(b"pixels 1")).unwrap(), b"pixels 1");
    assert!(
        !Parts::of(&path)
            .entries
            .values()
            .any(|bytes| bytes.starts_with(b"private body"))
    );
}

#[test]
fn a_skimmed_run_has_the_manifest_and_the_screens_of_the_whole() {
    let home = Home::new();
    let recorder = home.record(Purpose::Script);
    add_screen(&recorder, 1);
    recorder
        .append(None, console("the last event is no landmark"))
        .unwrap();
    home.catalogue
        .open("latest")
        .unwrap()
        .export(&home.path("unended.retap"), false)
        .unwrap();
    recorder.seal(Ending::Failed, None).unwrap();
    for name in ["latest", home.path("unended.retap").to_str().unwrap()] {
        let whole = home.catalogue.open(name).unwrap();
        let skimmed = home.catalogue.skim(name).unwrap();
        assert_eq!(skimmed.manifest(), whole.manifest());
        assert!(skimmed.screens().eq(whole.screens()));
        assert!(skimmed.events().len() < whole.events().len());
    }
}
