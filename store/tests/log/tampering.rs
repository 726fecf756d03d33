//! A bundle that was changed in any way is refused, and the error names the damaged part.

use std::fs;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use retap_store::{ErrorKind, FORMAT_VERSION, FailureCode, Hash};

use crate::fixtures::{Home, Parts, seeded};

/// A sealed run, as a file and unzipped.
struct Sample {
    bytes: Vec<u8>,
    parts: Parts,
}

static SAMPLE: LazyLock<Sample> = LazyLock::new(|| {
    let home = Home::new();
    let run = home.sample();
    let path = run.path().unwrap();
    Sample {
        bytes: fs::read(path).unwrap(),
        parts: Parts::of(path),
    }
});

fn parts() -> Parts {
    SAMPLE.parts.clone()
}

fn names_event(message: &str, seq: usize) -> bool {
    message.contains(&format!("event {seq} is ")) || message.contains(&format!("event {seq} or "))
}

#[test]
fn a_bundle_that_another_program_zipped_again_is_the_same_run() {
    let home = Home::new();
    let head = home.check(&SAMPLE.bytes).unwrap().manifest().head;
    assert_eq!(home.check(&parts().zipped()).unwrap().manifest().head, head);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_flipped_bit_in_the_file_is_refused_or_changes_nothing_that_is_read(place: Index, bit in 0..8) {
        let home = Home::new();
        let mut bytes = SAMPLE.bytes.clone();
        *place.get_mut(&mut bytes) ^= 1u8 << bit;
        match home.check(&bytes) {
            Ok(run) => {
                run.export(&home.path("again.retap"), false).unwrap();
                prop_assert_eq!(Parts::of(&home.path("again.retap")), parts());
            }
            Err(error) => prop_assert_eq!(error.code, FailureCode::BundleDamaged),
        }
    }

    #[test]
    fn a_flipped_bit_in_an_event_names_that_event(event: Index, place: Index, bit in 0..8) {
        let mut parts = parts();
        let seq = event.index(parts.events.len());
        *place.get_mut(&mut parts.events[seq]) ^= 1u8 << bit;
        let refusal = Home::new().refusal(&parts);
        prop_assert!(names_event(&refusal, seq), "event {}: {}", seq, refusal);
    }

    #[test]
    fn a_file_that_is_cut_short_is_refused(length: Index) {
        let error = Home::new().check(&SAMPLE.bytes[..length.index(SAMPLE.bytes.len())]).err().unwrap();
        prop_assert_eq!(error.kind, ErrorKind::CheckFailed);
    }

    #[test]
    fn any_bytes_in_place_of_an_event_are_refused(event: Index, bytes: Vec<u8>) {
        let mut parts = parts();
        let seq = event.index(parts.events.len());
        parts.events[seq] = bytes;
        prop_assert!(names_event(&Home::new().refusal(&parts), seq));
    }
}

#[test]
fn a_dropped_repeated_or_moved_event_is_named() {
    let home = Home::new();
    let count = parts().events.len();
    for seq in 0..count {
        let mut dropped = parts();
        let mut repeated = parts();
        let mut moved = parts();
        dropped.events.remove(seq);
        assert!(
            home.refusal(&dropped)
                .starts_with(&format!("event {seq} is missing"))
        );
        repeated.events.insert(seq, repeated.events[seq].clone());
        assert!(names_event(&home.refusal(&repeated), seq + 1));
        moved.events.swap(seq, (seq + 3) % count);
        assert!(names_event(
            &home.refusal(&moved),
            seq.min((seq + 3) % count)
        ));
    }
}

#[test]
fn a_dropped_changed_or_swapped_blob_is_named() {
    let home = Home::new();
    let names = parts().blob_names();
    assert_eq!(names.len(), 9);
    for (name, next) in names.iter().zip(names.iter().cycle().skip(1)) {
        let mut dropped = parts();
        let mut changed = parts();
        let mut swapped = parts();
        let blob = name.replace("blobs/", "blob ");
        dropped.entries.remove(name);
        assert!(
            home.refusal(&dropped)
                .starts_with(&format!("{blob} is missing"))
        );
        changed.entries.get_mut(name).unwrap()[0] ^= 1;
        assert!(
            home.refusal(&changed)
                .starts_with(&format!("{blob} is damaged"))
        );
        swapped
            .entries
            .insert(name.clone(), parts().entries[next].clone());
        assert!(
            home.refusal(&swapped)
                .starts_with(&format!("{blob} is damaged"))
        );
    }
}

#[test]
fn a_dropped_changed_or_added_video_is_named() {
    let home = Home::new();
    let mut dropped = parts();
    let mut changed = parts();
    let mut added = parts();
    dropped.entries.remove("video/0.mp4");
    assert_eq!(home.refusal(&dropped), "the video of surface 0 is missing");
    changed.entries.get_mut("video/0.mp4").unwrap().pop();
    assert!(
        home.refusal(&changed)
            .starts_with("the video of surface 0 is damaged")
    );
    added
        .entries
        .insert("video/1.mp4".into(), b"another".into());
    assert_eq!(
        home.refusal(&added),
        "the bundle holds video/1.mp4, which no event names"
    );
}

#[test]
fn a_manifest_cannot_say_what_the_events_do_not() {
    let home = Home::new();
    for (key, value) in [
        ("outcome", "failed".into()),
        ("screens", 2.into()),
        ("runId", "other".into()),
        ("extra", 1.into()),
    ] {
        let mut parts = parts();
        parts.edit_manifest(key, serde_json::Value::clone(&value));
        assert!(
            home.refusal(&parts).starts_with("the manifest is damaged"),
            "{key}"
        );
    }
}

#[test]
fn a_screenshot_cannot_be_passed_off_as_a_withheld_body() {
    let mut parts = parts();
    let screenshot = Hash::of(b"pixels 2");
    parts
        .entries
        .remove(&format!("blobs/{screenshot}"))
        .unwrap();
    parts.edit_manifest("withheld", [screenshot]);
    assert!(
        Home::new()
            .refusal(&parts)
            .contains("withholds more than network bodies")
    );
}

#[test]
fn a_path_that_climbs_out_is_refused() {
    let home = Home::new();
    for name in [
        "../outside",
        "/outside",
        "blobs/../../outside",
        "video/../0.mp4",
        "..\\outside",
    ] {
        let mut parts = parts();
        parts.entries.insert(name.into(), Vec::new());
        assert!(
            home.refusal(&parts)
                .contains("an entry that no bundle holds"),
            "{name}"
        );
    }
}

#[test]
fn a_newer_format_asks_for_an_upgrade_whatever_else_it_holds() {
    let mut parts = parts();
    parts.edit_manifest("format", FORMAT_VERSION + 1);
    parts.edit_manifest("novelty", true);
    parts.entries.insert("audio/0.ogg".into(), Vec::new());
    let error = Home::new().check(&parts.zipped()).err().unwrap();
    assert_eq!(
        (error.code, error.kind),
        (FailureCode::BundleTooNew, ErrorKind::Input)
    );
}

#[test]
fn an_unknown_kind_of_event_is_newer_if_the_chain_holds_and_damage_if_it_does_not() {
    let replace = |bytes: &mut Vec<u8>, old: &[u8], new: &[u8]| {
        if let Some(start) = bytes.windows(old.len()).position(|window| window == old) {
            bytes.splice(start..start + old.len(), new.iter().copied());
        }
    };
    let mut parts = parts();
    let mut old_id = Hash::of(&parts.events[1]);
    replace(&mut parts.events[1], b"console", b"horizon");
    assert!(names_event(&Home::new().refusal(&parts), 1));

    let mut new_id = Hash::of(&parts.events[1]);
    for event in &mut parts.events[2..] {
        let id = Hash::of(event);
        let stored = |id: Hash| rmp_serde::to_vec(&id).unwrap();
        replace(event, &stored(old_id), &stored(new_id));
        old_id = id;
        new_id = Hash::of(event);
    }
    parts.edit_manifest("head", new_id.to_string());
    let error = Home::new().check(&parts.zipped()).err().unwrap();
    assert_eq!(error.code, FailureCode::BundleTooNew);
    assert!(
        error.message.contains(r#"event 1 ("horizon")"#),
        "{error:?}"
    );
}

/// Rewrites the size that the zip's directory gives for an entry.
fn with_claimed_size(mut zip: Vec<u8>, name: &str, size: u32) -> Vec<u8> {
    const NAME_OFFSET: usize = 46;
    const SIZE_OFFSET: usize = 24;
    let record = zip
        .windows(name.len())
        .rposition(|bytes| bytes == name.as_bytes())
        .unwrap()
        - NAME_OFFSET;
    zip[record + SIZE_OFFSET..][..4].copy_from_slice(&size.to_le_bytes());
    zip
}

#[test]
fn a_compression_bomb_is_refused_whether_or_not_it_admits_its_size() {
    let home = Home::new();
    let mut parts = parts();
    let name = parts.blob_names().remove(0);
    parts.entries.insert(name.clone(), vec![0; 8 << 20]);
    let refusal = |size| {
        home.check(&with_claimed_size(parts.zipped(), &name, size))
            .err()
            .unwrap()
            .message
    };
    assert!(refusal(3 << 30).contains("compression bomb"));
    assert!(refusal(200 << 20).contains("larger than the limit"));
    assert!(refusal(10).contains("not the size that it claims"));
}

#[test]
fn an_event_that_nests_without_end_or_claims_gigabytes_is_refused() {
    const MAP_OF_ONE: [u8; 3] = [0x81, 0xa1, b'x'];
    const ARRAY_OF_BILLIONS: [u8; 5] = [0xdd, 0xff, 0xff, 0xff, 0xff];
    for event in [
        MAP_OF_ONE.repeat(100_000),
        [&MAP_OF_ONE[..], &ARRAY_OF_BILLIONS].concat(),
    ] {
        let mut parts = parts();
        parts.events[1] = event;
        assert!(
            Home::new()
                .refusal(&parts)
                .starts_with("event 1 is damaged")
        );
    }
}
