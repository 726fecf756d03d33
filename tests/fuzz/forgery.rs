//! Changes what a bundle says and then recomputes its hashes, as anyone can, so that the change reaches its readers.

use std::collections::BTreeMap;
use std::io::{Cursor, Read, Write};

use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom};
use retap_store::{Event, EventKind, Hash, Manifest};
use rmpv::Value;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::mutation::{NUMBERS, Random, TEXTS, mutate};

#[derive(Clone)]
pub struct Forgery {
    manifest: Manifest,
    events: Vec<Value>,
    /// The blobs and the videos, by their names in the zip.
    entries: BTreeMap<String, Vec<u8>>,
}

impl Forgery {
    pub fn of(bundle: &[u8]) -> Self {
        let mut zip = ZipArchive::new(Cursor::new(bundle)).unwrap();
        let mut entries = BTreeMap::<_, Vec<u8>>::new();
        for index in 0..zip.len() {
            let mut entry = zip.by_index(index).unwrap();
            let name = entry.name().to_owned();
            entry.read_to_end(entries.entry(name).or_default()).unwrap();
        }
        let log = entries.remove("events").unwrap();
        let mut events = Vec::new();
        let mut rest = log.as_slice();
        // Each event has a four-byte length before it.
        while rest.split_off(..4).is_some() {
            events.push(rmpv::decode::read_value(&mut rest).unwrap());
        }
        Self {
            manifest: serde_json::from_slice(&entries.remove("manifest.json").unwrap()).unwrap(),
            events,
            entries,
        }
    }

    pub fn change(&mut self, random: &mut Random) {
        let one = self.pick_event(random);
        let other = self.pick_event(random);
        match random.random_range(0..12) {
            0 => {
                self.events.remove(one);
            }
            1 => self.events.insert(one, self.events[other].clone()),
            2 => self.events.swap(one, other),
            3 => self.change_entry(random, |bytes, random| mutate(bytes, &[], random)),
            4..=6 => self.change_entry(random, change_tree),
            _ => {
                let donor = self.events[other].clone();
                change_value(&mut self.events[one], &donor, random);
            }
        }
    }

    /// Every kind is as likely, however few events it has.
    fn pick_event(&self, random: &mut Random) -> usize {
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for (seq, event) in self.events.iter().enumerate() {
            kinds.entry(event["kind"].as_str()).or_default().push(seq);
        }
        let of_one_kind = kinds.values().choose(random).unwrap();
        *of_one_kind.choose(random).unwrap()
    }

    fn change_entry(&mut self, random: &mut Random, change: fn(&mut Vec<u8>, &mut Random)) {
        let Some(name) = self.entries.keys().choose(random).cloned() else {
            return;
        };
        let mut bytes = self.entries.remove(&name).unwrap();
        let old = hash_value(Hash::of(&bytes));
        change(&mut bytes, random);
        let hash = Hash::of(&bytes);
        for event in &mut self.events {
            visit_leaves(event, &mut |value| {
                if *value == old {
                    *value = hash_value(hash);
                }
            });
        }
        let name = if name.starts_with("blobs/") {
            format!("blobs/{hash}")
        } else {
            name
        };
        self.entries.insert(name, bytes);
    }

    pub fn into_bundle(self) -> Vec<u8> {
        let mut log = Vec::new();
        let mut referenced_blobs = Vec::new();
        let mut manifest = self.manifest;
        manifest.head = Hash::default();
        manifest.events = self.events.len();
        manifest.screens = 0;
        for (seq, event) in self.events.into_iter().enumerate() {
            let Value::Map(mut fields) = event else {
                unreachable!("only what is inside an event is changed")
            };
            fields.retain(|(key, _)| !matches!(key.as_str(), Some("seq" | "prev")));
            fields.extend([
                ("seq".into(), seq.into()),
                ("prev".into(), hash_value(manifest.head)),
            ]);
            let bytes = encoded(&Value::Map(fields));
            manifest.head = Hash::of(&bytes);
            log.extend((bytes.len() as u32).to_be_bytes().iter().chain(&bytes));
            let Ok(event) = rmp_serde::from_slice::<Event>(&bytes) else {
                continue;
            };
            referenced_blobs.extend(
                event
                    .kind
                    .blobs()
                    .iter()
                    .map(|hash| format!("blobs/{hash}")),
            );
            manifest.duration_ms = event.at_ms;
            manifest.outcome = None;
            match event.kind {
                EventKind::Started(started) if seq == 0 => {
                    manifest.run_id = started.run_id;
                    manifest.provenance = started.provenance;
                }
                EventKind::Screen(_) => manifest.screens += 1,
                EventKind::Ended(ended) => manifest.outcome = Some(ended.outcome),
                _ => {}
            }
        }
        let rebuilt = [
            (
                "manifest.json".to_owned(),
                serde_json::to_vec(&manifest).unwrap(),
            ),
            ("events".to_owned(), log),
        ];
        let kept = self
            .entries
            .into_iter()
            .filter(|(name, _)| !name.starts_with("blobs/") || referenced_blobs.contains(name));
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, bytes) in rebuilt.into_iter().chain(kept) {
            zip.start_file(
                name,
                SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
            )
            .unwrap();
            zip.write_all(&bytes).unwrap();
        }
        zip.finish().unwrap().into_inner()
    }
}

fn hash_value(hash: Hash) -> Value {
    rmpv::decode::read_value(&mut rmp_serde::to_vec(&hash).unwrap().as_slice()).unwrap()
}

fn encoded(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).unwrap();
    bytes
}

fn visit_leaves(value: &mut Value, work: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Map(fields) => fields
            .iter_mut()
            .for_each(|(_, value)| visit_leaves(value, work)),
        Value::Array(items) => items.iter_mut().for_each(|value| visit_leaves(value, work)),
        _ => work(value),
    }
}

/// Leaves a blob that is not a tree as it is.
fn change_tree(bytes: &mut Vec<u8>, random: &mut Random) {
    if let Ok(mut tree @ Value::Map(_)) = rmpv::decode::read_value(&mut bytes.as_slice()) {
        let donor = tree.clone();
        for _ in 0..random.random_range(1..8) {
            change_value(&mut tree, &donor, random);
        }
        *bytes = encoded(&tree);
    }
}

/// Mostly changes one number, text or hash into another, which keeps the shape that decoding asks for.
fn change_value(whole: &mut Value, donor: &Value, random: &mut Random) {
    let mut borrowed = Vec::new();
    visit_leaves(&mut donor.clone(), &mut |value| {
        borrowed.push(value.clone())
    });
    if let Value::Map(fields) = whole
        && random.random_ratio(1, 10)
    {
        let lost = random.random_range(0..=fields.len());
        if lost < fields.len() {
            fields.remove(lost);
        }
        return;
    }
    let mut count = 0;
    visit_leaves(whole, &mut |_| count += 1);
    let chosen = random.random_range(0..=count);
    let mut position = 0;
    visit_leaves(whole, &mut |value| {
        if position == chosen {
            *value = changed(value, &borrowed, random);
        }
        position += 1;
    });
}

fn changed(value: &Value, borrowed: &[Value], random: &mut Random) -> Value {
    let alike = borrowed
        .iter()
        .filter(|other| std::mem::discriminant(*other) == std::mem::discriminant(value));
    let alike = alike.choose(random);
    let number = *NUMBERS.choose(random).unwrap();
    match (value, random.random_range(0..8)) {
        (_, 0) => Value::Nil,
        (Value::Boolean(flag), _) => Value::Boolean(!flag),
        (Value::Integer(old), 1 | 2) => old
            .as_i64()
            .unwrap_or(0)
            .saturating_add(random.random_range(-2..=2))
            .into(),
        (Value::Integer(_), _) => u64::try_from(number).map_or((number as i64).into(), Value::from),
        (Value::String(_), 1 | 2) => (*TEXTS.choose(random).unwrap()).into(),
        (Value::String(text), 3..=5) => {
            let mut bytes = text.as_bytes().to_vec();
            mutate(&mut bytes, text.as_bytes(), random);
            String::from_utf8_lossy(&bytes).into_owned().into()
        }
        _ => alike.unwrap_or(value).clone(),
    }
}
