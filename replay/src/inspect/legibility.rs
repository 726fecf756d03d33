//! Checks whether a new build has made anything unreadable that the recorded build showed.
//!
//! A new build may look different in any way. It is broken if text or controls that were visible
//! and reachable are now invisible, covered, off the screen or drawn over each other.

use image::{Pixel, RgbImage};
use retap_engine::screen::outline;
use retap_store::{Element, Rect, Tree};
use similar::{Algorithm, DiffOp};

/// The smallest range of brightness, out of 255, at which an area shows anything.
const VISIBLE_CONTRAST: u8 = 24;
/// The contrast from which an area of the recording counts as meant to be read.
const READABLE_CONTRAST: u8 = 64;
/// The width of the edge that is ignored, because a border says nothing about the text inside.
const BORDER: i32 = 3;
/// The height below which text cannot be read.
const MIN_TEXT_HEIGHT: i32 = 5;

/// A screen's tree with its screenshot.
pub(crate) struct Rendered<'a> {
    pub tree: &'a Tree,
    pub picture: RgbImage,
}

/// Returns one line for each element that the new build has made unreadable.
pub(crate) fn faults(before: &Rendered<'_>, after: &Rendered<'_>) -> Vec<String> {
    let mut pairs = matching_elements(before.tree, after.tree);
    pairs.retain(|(old, _)| {
        before
            .contrast(old.bounds)
            .is_some_and(|contrast| contrast >= READABLE_CONTRAST)
    });
    let mut faults = Vec::new();
    for &(old, new) in &pairs {
        let newly_collides = |&(old_other, new_other): &(&Element, &Element)| {
            hides(new_other, new) && !overlap(old_other.bounds, old.bounds)
        };
        if let Some(fault) = visibility_fault(old, new, after) {
            faults.push(format!("{} {fault}", new.summary()));
        } else if pairs.iter().any(newly_collides) {
            faults.push(format!("{} is drawn over other text", new.summary()));
        }
    }
    faults
}

fn visibility_fault(old: &Element, new: &Element, after: &Rendered<'_>) -> Option<&'static str> {
    let bounds = new.bounds;
    let was_sized = old.bounds.height >= MIN_TEXT_HEIGHT && old.bounds.width >= MIN_TEXT_HEIGHT;
    if was_sized && (bounds.height < MIN_TEXT_HEIGHT || bounds.width < 2) {
        return Some("has collapsed");
    }
    let Some(visible) = bounds.visible_in(after.tree.viewport) else {
        // A page can be scrolled down and to the right, but not back past its start.
        if bounds.x.saturating_add(bounds.width) <= 0 {
            return Some("is off the screen");
        }
        return None;
    };
    if visible != bounds {
        return None;
    }
    if after
        .contrast(bounds)
        .is_some_and(|contrast| contrast < VISIBLE_CONTRAST)
    {
        return Some("cannot be seen");
    }
    if old.is_control() && old.hittable && !new.hittable {
        return Some("is covered");
    }
    None
}

/// Pairs, in order, the texts and controls that both screens have.
fn matching_elements<'a>(before: &'a Tree, after: &'a Tree) -> Vec<(&'a Element, &'a Element)> {
    let readable_lines = |tree: &'a Tree| {
        let mut lines = outline::lines(tree);
        lines.retain(|line| {
            let element = &tree.elements[line.element];
            !element.ticking && (!element.text.is_empty() || element.is_control())
        });
        lines
    };
    let old = readable_lines(before);
    let new = readable_lines(after);
    let old_keys: Vec<_> = old.iter().map(|line| &line.key).collect();
    let new_keys: Vec<_> = new.iter().map(|line| &line.key).collect();
    let mut pairs = Vec::new();
    for edit in outline::edits(Algorithm::Patience, &old_keys, &new_keys) {
        if matches!(edit, DiffOp::Equal { .. }) {
            for (one, other) in edit.old_range().zip(edit.new_range()) {
                pairs.push((
                    &before.elements[old[one].element],
                    &after.elements[new[other].element],
                ));
            }
        }
    }
    pairs
}

/// Whether one text lies on the middle of another. Text that flows in a line may share its box with
/// its neighbours.
fn hides(one: &Element, other: &Element) -> bool {
    let is_block_of_text = |element: &Element| !element.inline && !element.text.is_empty();
    is_block_of_text(one)
        && is_block_of_text(other)
        && one.bounds.contains(other.bounds.center())
        && other.bounds.contains(one.bounds.center())
}

fn overlap(one: Rect, other: Rect) -> bool {
    one.contains(other.center()) || other.contains(one.center())
}

impl Rendered<'_> {
    /// Returns the range of brightness inside the bounds, or `None` if they are not in view.
    fn contrast(&self, bounds: Rect) -> Option<u8> {
        let visible = bounds.visible_in(self.tree.viewport)?;
        let inset = BORDER.min(visible.width / 4).min(visible.height / 4);
        let scale = f64::from(self.picture.width()) / f64::from(self.tree.viewport.width.max(1));
        let scaled = |length: i32| (f64::from(length) * scale) as u32;
        let columns = scaled(visible.x + inset)..scaled(visible.x + visible.width - inset);
        let rows = scaled(visible.y + inset)..scaled(visible.y + visible.height - inset);
        let mut darkest = u8::MAX;
        let mut brightest = u8::MIN;
        for y in rows.take_while(|y| *y < self.picture.height()) {
            for x in columns.clone().take_while(|x| *x < self.picture.width()) {
                let [brightness] = self.picture.get_pixel(x, y).to_luma().0;
                darkest = darkest.min(brightness);
                brightest = brightest.max(brightness);
            }
        }
        brightest.checked_sub(darkest)
    }
}

#[cfg(test)]
mod tests {
    use image::Rgb;
    use retap_engine::fake::sketch;

    use super::*;

    /// Draws a stroke of the given brightness through each element, on a ground of another.
    fn draw(tree: &Tree, ground: u8, inks: [u8; 2]) -> Rendered<'_> {
        let picture = RgbImage::from_fn(800, 600, |x, y| {
            let is_on = |element: &Element| element.bounds.center().y == y as i32 && x < 100;
            let ink = tree
                .elements
                .iter()
                .position(is_on)
                .map(|index| inks[index]);
            Rgb([ink.unwrap_or(ground); 3])
        });
        Rendered { tree, picture }
    }

    #[test]
    fn a_dark_theme_is_sound_and_words_in_the_colour_of_their_ground_are_not() {
        let tree = sketch("/", "text Total\nbutton Pay");
        let recorded = draw(&tree, 255, [0, 0]);
        assert_eq!(faults(&recorded, &draw(&tree, 20, [230, 200])), [""; 0]);
        let faded = draw(&tree, 255, [0, 250]);
        assert_eq!(
            faults(&recorded, &faded),
            [r#"button "Pay" cannot be seen"#]
        );
    }

    #[test]
    fn an_element_may_move_down_but_not_off_the_side_under_a_cover_or_onto_another() {
        let tree = sketch("/", "text Total\nbutton Pay");
        let recorded = draw(&tree, 255, [0, 0]);
        let faults_after = |edit: fn(&mut Element)| {
            let mut edited = tree.clone();
            edit(&mut edited.elements[1]);
            faults(&recorded, &draw(&edited, 255, [0, 0])).join(", ")
        };
        assert_eq!(faults_after(|button| button.bounds.y = 900), "");
        assert!(faults_after(|button| button.bounds.x = -9999).ends_with("is off the screen"));
        assert!(faults_after(|button| button.bounds.height = 0).ends_with("has collapsed"));
        assert!(faults_after(|button| button.hittable = false).ends_with("is covered"));
        assert!(faults_after(|button| button.bounds.y = 2).ends_with("is drawn over other text"));
    }
}
