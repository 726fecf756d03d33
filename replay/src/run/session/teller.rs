//! Remembers what the caller has been told of the screen, so as not to tell it again.

use std::collections::HashSet;

use retap_store::Tree;

use super::entries::{Entry, Place, entries};
use super::refs::Refs;
use super::view::{self, CHANGE_WIDTH, SCREEN_WIDTH};

#[derive(Default)]
pub(super) struct Teller {
    last: Option<Shown>,
    /// The digests of the landmarks on the last screen.
    familiar: HashSet<u64>,
}

struct Shown {
    location: String,
    overlaid: bool,
    entries: Vec<Entry>,
}

/// Either the screen's lines or the changes to them.
pub(super) struct Told {
    pub lines: Vec<String>,
    pub changes: Vec<String>,
    pub omitted: usize,
    pub has_changed: bool,
}

impl Teller {
    /// The next screen is another page, and is told from the top.
    pub fn turn_page(&mut self) {
        self.last = None;
    }

    pub fn tell(&mut self, tree: &Tree, refs: &Refs, is_scroll: bool) -> Told {
        let now = Shown {
            location: tree.location.clone(),
            overlaid: tree.overlaid,
            entries: entries(tree, refs, CHANGE_WIDTH),
        };
        let before = self
            .last
            .take()
            .filter(|before| before.overlaid == now.overlaid);
        let changes = before
            .as_ref()
            .and_then(|before| view::changes(&before.entries, &now.entries, is_scroll));
        let told = match before.zip(changes) {
            Some((before, changes)) => {
                let has_moved = !before
                    .entries
                    .iter()
                    .map(|it| it.place)
                    .eq(now.entries.iter().map(|it| it.place));
                let has_changed =
                    !changes.lines.is_empty() || has_moved || before.location != now.location;
                Told {
                    lines: Vec::new(),
                    changes: changes.lines,
                    omitted: changes.omitted,
                    has_changed,
                }
            }
            None => {
                let screen = view::screen(&entries(tree, refs, SCREEN_WIDTH), &self.familiar);
                Told {
                    lines: screen.lines,
                    changes: Vec::new(),
                    omitted: screen.omitted,
                    has_changed: true,
                }
            }
        };
        let in_view = now
            .entries
            .iter()
            .filter(|entry| entry.place == Place::InView);
        self.familiar = in_view
            .filter_map(|entry| Some(entry.landmark?.digest))
            .collect();
        self.last = Some(now);
        told
    }
}
