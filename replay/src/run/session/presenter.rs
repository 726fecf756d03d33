//! Remembers what the caller has seen of the screen, so that a reply holds only what is new.

use std::collections::HashSet;

use retap_store::Tree;

use super::entries::{Entry, Visibility, entries};
use super::refs::Refs;
use super::view::{self, CHANGE_WIDTH, SCREEN_WIDTH};

#[derive(Default)]
pub(super) struct Presenter {
    last: Option<Snapshot>,
    /// The digests of the landmarks that were in view on the last screen.
    seen_landmarks: HashSet<u64>,
}

struct Snapshot {
    location: String,
    overlaid: bool,
    entries: Vec<Entry>,
}

/// Either the screen's lines or the changes to them.
pub(super) struct ScreenUpdate {
    pub lines: Vec<String>,
    pub changes: Vec<String>,
    pub omitted: usize,
    pub has_changed: bool,
}

impl Presenter {
    /// Makes the next update show the whole screen, as it should after a navigation.
    pub fn forget_screen(&mut self) {
        self.last = None;
    }

    /// Returns the changes since the last call, or the whole screen if it is a different one.
    pub fn update(&mut self, tree: &Tree, refs: &Refs, is_scroll: bool) -> ScreenUpdate {
        let now = Snapshot {
            location: tree.location.clone(),
            overlaid: tree.overlaid,
            entries: entries(tree, refs, CHANGE_WIDTH),
        };
        let update = match self.changes_to(&now, is_scroll) {
            Some(changes) => changes,
            None => self.whole_screen(tree, refs),
        };
        self.seen_landmarks.clear();
        for entry in &now.entries {
            if let Some(landmark) = entry.landmark
                && entry.visibility == Visibility::InView
            {
                self.seen_landmarks.insert(landmark.digest);
            }
        }
        self.last = Some(now);
        update
    }

    fn changes_to(&self, now: &Snapshot, is_scroll: bool) -> Option<ScreenUpdate> {
        let before = self.last.as_ref()?;
        if before.overlaid != now.overlaid {
            return None;
        }
        let view = view::changes(&before.entries, &now.entries, is_scroll)?;
        let has_scrolled = before.visibilities().ne(now.visibilities());
        let has_changed = !view.lines.is_empty() || has_scrolled || before.location != now.location;
        Some(ScreenUpdate {
            lines: Vec::new(),
            changes: view.lines,
            omitted: view.omitted,
            has_changed,
        })
    }

    fn whole_screen(&self, tree: &Tree, refs: &Refs) -> ScreenUpdate {
        let view = view::screen(&entries(tree, refs, SCREEN_WIDTH), &self.seen_landmarks);
        ScreenUpdate {
            lines: view.lines,
            changes: Vec::new(),
            omitted: view.omitted,
            has_changed: true,
        }
    }
}

impl Snapshot {
    fn visibilities(&self) -> impl Iterator<Item = Visibility> {
        self.entries.iter().map(|entry| entry.visibility)
    }
}
