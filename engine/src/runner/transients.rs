//! Keeps the screens that came and went after an input, such as one with a toast or a snackbar.
//!
//! Reading a device's screen can take as long as such a message stays, so an assertion that began to
//! look only after the wait for idle would miss it.

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;

use retap_store::{Input, Result, Signal, Tree};

use super::surface::{Observation, SurfaceState};

/// The most screens that are kept after one input, and the most messages that are logged for each.
const MAX_SCREENS: usize = 8;
const MAX_MESSAGES: usize = 3;

#[derive(Default)]
pub(super) struct Transients {
    /// Whether the latest input is one that apps answer with a message, and its wait is not over.
    is_watching: bool,
    before: Option<Arc<Tree>>,
    /// The screens that showed a new text, in the wait that is under way.
    sampled: Vec<Tree>,
    /// Those of them whose new text had gone by the end of the wait.
    observations: Vec<Observation>,
}

impl Transients {
    pub fn after(input: &Input, before: Option<&Observation>) -> Self {
        Self {
            // What passes by during a scroll or while a field fills is no message.
            is_watching: matches!(
                input,
                Input::Tap { .. }
                    | Input::Click { .. }
                    | Input::LongPress { .. }
                    | Input::Drag { picks_up: true, .. }
                    | Input::Key { .. }
                    | Input::Back
                    | Input::Open { .. }
                    | Input::Launch { .. }
            ),
            before: before.map(|observation| Arc::clone(&observation.tree)),
            ..Self::default()
        }
    }

    pub fn sample(&mut self, tree: &Tree) {
        if !self.is_watching || self.sampled.len() == MAX_SCREENS {
            return;
        }
        let earlier = self.before.as_deref().into_iter().chain(&self.sampled);
        let known: HashSet<&str> = earlier.flat_map(texts).collect();
        if texts(tree).any(|text| !known.contains(text)) {
            self.sampled.push(tree.clone());
        }
    }

    /// Returns a passing screen on which the condition held. What held before the input does not count, since
    /// an early reading may still show the old screen.
    pub fn find(&self, holds: impl Fn(&Tree) -> bool) -> Option<u64> {
        let found = self.observations.iter().find(|seen| holds(&seen.tree))?;
        if self.before.as_deref().is_some_and(holds) {
            return None;
        }
        Some(found.seq)
    }
}

fn texts(tree: &Tree) -> impl Iterator<Item = &str> {
    let names = tree.elements.iter().map(|element| element.name());
    names.filter(|name| !name.is_empty())
}

fn app_of(tree: &Tree) -> &str {
    tree.activity()
        .map_or(&tree.location, |(package, _)| package)
}

impl SurfaceState {
    /// Logs the sampled screens that showed something which the settled screen does not.
    pub fn record_transients(&mut self, settled: &Tree) -> Result<()> {
        self.transients.is_watching = false;
        let before = self.transients.before.clone();
        let lasting = texts(settled).chain(before.as_deref().into_iter().flat_map(texts));
        let mut known: HashSet<String> = lasting.map(str::to_owned).collect();
        for tree in mem::take(&mut self.transients.sampled) {
            if app_of(&tree) != app_of(settled) || texts(&tree).all(|text| known.contains(text)) {
                continue;
            }
            let observation = self.record_observation(tree, None)?;
            // The whole of another screen, such as a splash screen, is no message.
            let is_same_screen = observation.tree.location == settled.location;
            let messages: Vec<&str> = texts(&observation.tree)
                .filter(|text| known.insert((*text).to_owned()))
                .collect();
            if is_same_screen && messages.len() <= MAX_MESSAGES {
                for text in messages {
                    self.feed.signal(Signal::Transient { text: text.into() });
                }
            }
            self.transients.observations.push(observation);
        }
        Ok(())
    }
}
