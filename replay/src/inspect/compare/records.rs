//! Tracks the ids of an app's records, as seen in addresses, links and JSON, to tell a newly
//! created id from an existing one.

use std::collections::{HashMap, HashSet};
use std::mem;

use retap_engine::screen::page::address;
use retap_engine::screen::volatile::{is_id_key, mask, names_a_record};
use retap_store::{EventKind, Hash, LoggedEvent, Signal, header, lock};
use serde_json::Value;

use super::{Comparison, History};

/// The ids that one run has seen.
#[derive(Default)]
pub(super) struct Records {
    /// Sources that have not been read yet, each with whether the app could issue ids by then.
    /// Reading trees and bodies is slow and seldom needed, so it waits until an id is looked up.
    unread: Vec<(IdSource, bool)>,
    /// The trees and bodies that have been read.
    read: HashSet<Hash>,
    /// The URL of each request that has no response yet.
    urls: HashMap<u64, String>,
    /// For each id, the collections that it was seen in, and whether it was first seen there after
    /// the app could issue ids.
    ids: HashMap<String, HashMap<String, bool>>,
}

enum IdSource {
    Address(String),
    Tree(Hash),
    Json { url: String, body: Hash },
}

impl Records {
    pub fn note(&mut self, event: &LoggedEvent, may_be_new: bool) {
        let source = match &event.kind {
            EventKind::Observation { tree } => IdSource::Tree(*tree),
            EventKind::Signal(Signal::Request(request)) => {
                self.urls.insert(request.request, request.url.clone());
                IdSource::Address(request.url.clone())
            }
            EventKind::Signal(Signal::Response(response)) => {
                let url = self.urls.remove(&response.request).unwrap_or_default();
                let kind = header(&response.headers, "content-type").unwrap_or_default();
                match response.body {
                    Some(body) if kind.contains("json") => IdSource::Json { url, body },
                    _ => return,
                }
            }
            _ => return,
        };
        self.unread.push((source, may_be_new));
    }

    /// Reads the pending sources. A blob that cannot be read is skipped, since the code that needs
    /// its content reports the damage.
    fn read_all(&mut self, history: &History) {
        for (source, may_be_new) in mem::take(&mut self.unread) {
            match source {
                IdSource::Address(url) => self.read_address(&url, may_be_new),
                IdSource::Tree(hash) if self.read.insert(hash) => {
                    let tree = history.tree(hash).unwrap_or_default();
                    self.read_address(&tree.location, may_be_new);
                    for element in &tree.elements {
                        self.read_address(&element.href, may_be_new);
                    }
                }
                IdSource::Json { url, body } if self.read.insert(body) => {
                    let bytes = history.body(body).ok().flatten().unwrap_or_default();
                    let json = serde_json::from_slice(&bytes).unwrap_or_default();
                    let path = address(&url).map(|url| mask(url.path()).into_owned());
                    self.read_json(&json, &path.unwrap_or_default(), may_be_new);
                }
                IdSource::Tree(_) | IdSource::Json { .. } => {}
            }
        }
    }

    fn read_address(&mut self, location: &str, may_be_new: bool) {
        let Some(url) = address(location) else { return };
        let route = url.fragment().unwrap_or_default();
        let segments: Vec<&str> = url
            .path()
            .split('/')
            .chain(route.split(['/', '?']))
            .collect();
        for pair in segments.windows(2) {
            if names_a_record(pair[1]) {
                self.add(pair[0], pair[1], may_be_new);
            }
        }
        for (key, value) in url.query_pairs() {
            if is_id_key(&key) {
                self.add(&key, &value, may_be_new);
            }
        }
    }

    fn read_json(&mut self, json: &Value, collection: &str, may_be_new: bool) {
        match json {
            Value::Array(items) => {
                for item in items {
                    self.read_json(item, collection, may_be_new);
                }
            }
            Value::Object(fields) => {
                for (key, value) in fields {
                    match value {
                        Value::Number(id) if is_id_key(key) => {
                            self.add(collection, &id.to_string(), may_be_new);
                        }
                        Value::String(id) if is_id_key(key) => self.add(collection, id, may_be_new),
                        _ => self.read_json(value, key, may_be_new),
                    }
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, collection: &str, id: &str, may_be_new: bool) {
        let collections = self.ids.entry(id.to_owned()).or_default();
        collections
            .entry(collection.to_owned())
            .or_insert(may_be_new);
    }
}

/// Returns the collections in which a run saw an id, each with whether the id may have been new
/// there.
fn collections_of(history: &History, id: &str) -> HashMap<String, bool> {
    let mut records = lock(&history.records);
    records.read_all(history);
    records.ids.get(id).cloned().unwrap_or_default()
}

/// Whether the two values are ids of records that the runs created. Each run must have seen its
/// value as a new id in the same collection, and at least one of the values must be unknown to the
/// other run.
pub(super) fn are_new(comparison: &Comparison<'_>, before: &str, after: &str) -> bool {
    let first = &comparison.before;
    let second = &comparison.after;
    if !first.may_have_issued_ids() || !second.may_have_issued_ids() {
        return false;
    }
    let in_first = collections_of(first.history, before);
    let in_second = collections_of(second.history, after);
    in_first.iter().any(|(collection, is_new)| {
        let is_known_to = |history, id| collections_of(history, id).contains_key(collection);
        *is_new
            && in_second.get(collection) == Some(&true)
            && !(is_known_to(first.history, after) && is_known_to(second.history, before))
    })
}
