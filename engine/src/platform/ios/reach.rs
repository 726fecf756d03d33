//! Brings an element into reach: out from under the keyboard, and onto the screen.

use retap_store::{Aim, Direction, Element, Point, Rect, Result, Tree};
use serde_json::json;
use tokio::time::sleep;
use tracing::debug;

use super::IosDriver;
use super::agent::unless_refused;
use super::driver::POLL_INTERVAL;

/// The keys that hide the keyboard. Return and Go are left out, because they would submit the form.
const HIDING_KEYS: [&str; 4] = ["Hide keyboard", "Dismiss", "Done", "done"];
const MAX_READS_UNTIL_STILL: usize = 10;

/// What has been tried since the last input.
#[derive(Default)]
pub(super) struct ReachAttempts {
    has_tried_hiding: bool,
    /// Where the element was before the last scroll.
    scrolled_from: Option<Rect>,
}

impl IosDriver {
    pub(super) async fn reach(&mut self, tree: &Tree, index: usize) -> Result<Aim> {
        let element = &tree.elements[index];
        let point = touch_point(element);
        let is_on_screen = self.whole_screen().contains(point) || element.hittable;
        let is_under_keyboard = self.screen.is_under_keyboard(point);
        let covering_bar = bar_over(tree, index, point);
        if self
            .system
            .banners
            .iter()
            .any(|banner| banner.contains(point))
        {
            return Ok(Aim::UnderBanner);
        }
        if element.hittable && covering_bar.is_none() {
            let visible = element
                .bounds
                .visible_in(tree.viewport)
                .unwrap_or(element.bounds);
            let point = if visible.contains(point) {
                point
            } else {
                visible.center()
            };
            return Ok(Aim::Ready { point });
        }
        let scrolling_may_help = if is_under_keyboard {
            self.reach_attempts.has_tried_hiding
        } else {
            !is_on_screen || covering_bar.is_some()
        };
        if scrolling_may_help && self.scroll_towards(tree, index).await? {
            debug!("scrolled towards the target");
            self.wait_until_still().await?;
            return Ok(Aim::Stale);
        }
        if is_under_keyboard {
            return Ok(Aim::UnderKeyboard);
        }
        let cover_index = covering_bar.or(self.screen.alert());
        if is_on_screen && cover_index.is_none() && self.takes_touches(tree, index, point).await? {
            return Ok(Aim::Ready { point });
        }
        let reason = if !is_on_screen {
            "is outside the screen".into()
        } else if let Some(cover) = cover_index.and_then(|index| tree.elements.get(index)) {
            format!("is covered by {}", cover.summary())
        } else {
            "is covered or hidden".into()
        };
        Ok(Aim::Blocked { reason })
    }

    /// Decides about an element on the screen that the agent calls invisible, which it wrongly does for
    /// some SwiftUI and Flutter views.
    async fn takes_touches(&self, tree: &Tree, index: usize, point: Point) -> Result<bool> {
        let element = &tree.elements[index];
        if let Some(is_hittable) = self
            .agent
            .is_hittable(&element.class, element.bounds)
            .await?
        {
            return Ok(is_hittable);
        }
        let is_related = |other: usize| {
            tree.descendants(index).contains(&other) || tree.descendants(other).contains(&index)
        };
        let has_other_there = tree.elements.iter().enumerate().any(|(position, other)| {
            other.hittable && other.bounds.contains(point) && !is_related(position)
        });
        if !has_other_there {
            let summary = element.summary();
            self.context.progress(format!(
                "iOS reports {summary} as invisible, but nothing covers it, so it is touched"
            ));
        }
        Ok(!has_other_there)
    }

    pub(super) fn whole_screen(&self) -> Rect {
        Rect {
            x: 0,
            y: 0,
            width: self.viewport().width as i32,
            height: self.viewport().height as i32,
        }
    }

    /// Tries to hide the keyboard.
    ///
    /// An iPhone's keyboard often has no key for that. Apps then tend to hide it on a tap beside the
    /// field.
    pub(super) async fn hide_keyboard(&mut self) -> Result<()> {
        self.reach_attempts.has_tried_hiding = true;
        if self.has_hiding_key() {
            let body = json!({"keyNames": HIDING_KEYS});
            unless_refused(self.agent.post("/wda/keyboard/dismiss", body).await)?;
        } else if let Some(point) = point_outside_controls(&self.screen.tree) {
            self.agent.tap(point).await?;
        }
        Ok(())
    }

    fn has_hiding_key(&self) -> bool {
        let Some(keyboard) = &self.screen.keyboard else {
            return false;
        };
        keyboard
            .keys
            .iter()
            .any(|key| HIDING_KEYS.contains(&key.as_str()))
    }

    /// Swipes once. Returns `false` if nothing scrolls the element, or the last swipe did not move it.
    async fn scroll_towards(&mut self, tree: &Tree, index: usize) -> Result<bool> {
        let area = tree
            .ancestors(index)
            .map(|ancestor| &tree.elements[ancestor])
            .filter(|ancestor| ancestor.scrollable)
            .find_map(|scroller| self.uncovered(scroller.bounds));
        let Some(area) = area else {
            return Ok(false);
        };
        let bounds = tree.elements[index].bounds;
        if self.reach_attempts.scrolled_from == Some(bounds) {
            return Ok(false);
        }
        self.reach_attempts.scrolled_from = Some(bounds);
        let direction = swipe_direction(area, bounds.center());
        self.agent.swipe(area, direction).await?;
        Ok(true)
    }

    /// Returns the part of an area that is on the screen and above the keyboard.
    pub(super) fn uncovered(&self, area: Rect) -> Option<Rect> {
        let mut viewport = self.viewport();
        if let Some(keyboard) = &self.screen.keyboard {
            viewport.height = keyboard.bounds.y as u32;
        }
        area.visible_in(viewport)
    }

    async fn wait_until_still(&mut self) -> Result<()> {
        let mut previous = self.read().await?.fingerprint();
        for _ in 0..MAX_READS_UNTIL_STILL {
            sleep(POLL_INTERVAL).await;
            let current = self.read().await?.fingerprint();
            if current == previous {
                break;
            }
            previous = current;
        }
        Ok(())
    }
}

/// Returns the bar that covers the element at that point.
///
/// Scrolled content passes under the bars, and the agent still reports it as visible.
fn bar_over(tree: &Tree, index: usize, point: Point) -> Option<usize> {
    let is_scrolled = tree
        .ancestors(index)
        .any(|ancestor| tree.elements[ancestor].scrollable);
    if !is_scrolled {
        return None;
    }
    let bar = tree.elements.iter().position(|element| {
        let is_bar = element.class == "NavigationBar" || element.class == "TabBar";
        is_bar && element.hittable && element.bounds.contains(point)
    })?;
    let is_part_of_bar = bar == index || tree.descendants(bar).contains(&index);
    if is_part_of_bar { None } else { Some(bar) }
}

/// Returns the center of the last text that is on no control, where a tap does nothing else.
fn point_outside_controls(tree: &Tree) -> Option<Point> {
    let is_on_control = |point: Point| {
        tree.elements
            .iter()
            .any(|element| element.is_control() && element.bounds.contains(point))
    };
    tree.elements
        .iter()
        .filter(|element| element.hittable && !element.text.is_empty())
        .map(|text| text.bounds.center())
        .rfind(|&point| !is_on_control(point))
}

/// Returns the way that a finger must move to bring the target towards the middle of the area.
fn swipe_direction(area: Rect, target: Point) -> Direction {
    if target.x < area.x {
        Direction::Right
    } else if target.x >= area.x + area.width {
        Direction::Left
    } else if target.y < area.center().y {
        Direction::Down
    } else {
        Direction::Up
    }
}

/// Returns where to tap the element.
///
/// A switch in a list spans its whole row, but only its knob, at the trailing end, takes a tap.
fn touch_point(element: &Element) -> Point {
    const KNOB_INSET: i32 = 40;
    let bounds = element.bounds;
    let mut point = bounds.center();
    if element.role == "switch" && bounds.width > 3 * KNOB_INSET {
        point.x = bounds.x.saturating_add(bounds.width - KNOB_INSET);
    }
    point
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROW: Rect = Rect {
        x: 0,
        y: 100,
        width: 400,
        height: 40,
    };

    #[test]
    fn a_switch_that_spans_a_row_is_tapped_at_its_knob() {
        let row_of = |role: &str| Element {
            role: role.into(),
            bounds: ROW,
            ..Element::default()
        };
        assert_eq!(touch_point(&row_of("switch")), Point { x: 360, y: 120 });
        assert_eq!(touch_point(&row_of("button")), Point { x: 200, y: 120 });
    }

    #[test]
    fn the_finger_moves_away_from_the_side_that_the_target_is_on() {
        let towards = |x, y| swipe_direction(ROW, Point { x, y });
        assert_eq!(towards(200, 900), Direction::Up);
        assert_eq!(towards(200, -50), Direction::Down);
        assert_eq!(towards(500, 120), Direction::Left);
        assert_eq!(towards(-50, 120), Direction::Right);
    }
}
