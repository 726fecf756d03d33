//! Lists the elements of a screen that a person can pick, and builds the action for a pick.

use retap_store::{Direction, LayoutLocator, Tree};

use super::JourneyAction;
use super::format::{default_distance, default_swipes, milliseconds};
use super::layout::locator_for;

/// An element on the screen that can be acted on.
#[derive(Clone, Debug)]
pub struct Choice {
    /// A short description, such as `button "Save"`.
    pub summary: String,
    pub locator: LayoutLocator,
    pub scrollable: bool,
}

impl Choice {
    /// Lists the controls and scrollable elements that a locator can name.
    pub fn all_in(tree: &Tree) -> Vec<Self> {
        (0..tree.elements.len())
            .filter_map(|index| Self::at(tree, index))
            .collect()
    }

    fn at(tree: &Tree, index: usize) -> Option<Self> {
        let element = &tree.elements[index];
        let is_usable =
            element.enabled && element.hittable && (element.is_control() || element.scrollable);
        if !is_usable {
            return None;
        }
        // If only an index could name a control, it is reached through a text inside it, which covers it.
        let mut targets = vec![index];
        if !element.scrollable {
            let contents = tree
                .descendants(index)
                .take_while(|&inner| !tree.elements[inner].is_control());
            targets.extend(contents.filter(|&inner| tree.elements[inner].hittable));
        }
        let locator = targets
            .into_iter()
            .filter_map(|target| locator_for(tree, target))
            .min_by_key(|locator| locator.index.is_some())?;
        Some(Self {
            summary: element.summary(),
            locator,
            scrollable: element.scrollable,
        })
    }

    pub fn click(&self) -> JourneyAction {
        JourneyAction::Click {
            locator: self.locator.clone(),
            fallback: None,
        }
    }

    pub fn long_click(&self) -> JourneyAction {
        JourneyAction::LongClick {
            locator: self.locator.clone(),
            duration_ms: milliseconds::<800>(),
            fallback: None,
        }
    }

    pub fn swipe(&self, direction: Direction) -> JourneyAction {
        JourneyAction::Swipe {
            locator: self.locator.clone(),
            direction,
            distance_percent: default_distance(),
            duration_ms: milliseconds::<300>(),
        }
    }

    /// Returns the action that swipes this element until one with `text` appears.
    pub fn scroll_to(&self, direction: Direction, text: &str) -> JourneyAction {
        let locator = LayoutLocator {
            text: Some(text.trim().to_owned()),
            ..LayoutLocator::default()
        };
        JourneyAction::ScrollTo {
            locator,
            container: self.locator.clone(),
            direction,
            max_swipes: default_swipes(),
            distance_percent: default_distance(),
            duration_ms: milliseconds::<300>(),
        }
    }
}
