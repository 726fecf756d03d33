//! Bringing an element into reach: out from under the keyboard, and onto the screen.

use retap_store::{Aim, Direction, Element, Point, Rect, Result, Tree};
use serde_json::json;
use tokio::time::sleep;

use super::IosDriver;
use super::agent::unless_refused;
use super::driver::POLL;

/// Keys that put the keyboard away. Return and Go are not among them, because they would send the form.
const HIDING_KEYS: [&str; 4] = ["Hide keyboard", "Dismiss", "Done", "done"];
const MAX_READS_UNTIL_STILL: usize = 10;

/// What has been tried since the last input.
#[derive(Default)]
pub(super) struct Efforts {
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
        let under_bar = self.bar_over(tree, index, point);
        if element.hittable && under_bar.is_none() {
            let part = element
                .bounds
                .visible_in(tree.viewport)
                .unwrap_or(element.bounds);
            return Ok(Aim::Ready {
                point: if part.contains(point) {
                    point
                } else {
                    part.center()
                },
            });
        }
        let scrolling_may_help = match is_under_keyboard {
            true => self.efforts.has_tried_hiding,
            false => !is_on_screen || under_bar.is_some(),
        };
        if scrolling_may_help && self.scroll_towards(tree, index).await? {
            self.wait_until_still().await?;
            return Ok(Aim::Stale);
        }
        let cover = under_bar
            .or(self.screen.alert())
            .and_then(|cover| tree.elements.get(cover));
        let reason = match cover {
            _ if is_under_keyboard => return Ok(Aim::UnderKeyboard),
            _ if !is_on_screen => "is outside the screen".into(),
            Some(cover) => format!("is covered by {}", cover.summary()),
            None => "is covered or hidden".into(),
        };
        Ok(Aim::Blocked { reason })
    }

    pub(super) fn whole_screen(&self) -> Rect {
        Rect {
            x: 0,
            y: 0,
            width: self.viewport().width as i32,
            height: self.viewport().height as i32,
        }
    }

    /// Scrolled content passes under the bars and still counts as visible.
    fn bar_over(&self, tree: &Tree, index: usize, point: Point) -> Option<usize> {
        tree.ancestors(index)
            .find(|ancestor| tree.elements[*ancestor].scrollable)?;
        let is_bar =
            |it: &Element| it.hittable && ["NavigationBar", "TabBar"].contains(&&*it.class);
        let bar = tree
            .elements
            .iter()
            .position(|it| is_bar(it) && it.bounds.contains(point))?;
        (bar != index && !tree.descendants(bar).contains(&index)).then_some(bar)
    }

    /// An iPhone's keyboard often has no key for this, and then apps tend to take a tap beside the field.
    pub(super) async fn hide_keyboard(&mut self) -> Result<()> {
        self.efforts.has_tried_hiding = true;
        if self
            .screen
            .keyboard
            .iter()
            .flat_map(|it| &it.keys)
            .any(|key| HIDING_KEYS.contains(&&**key))
        {
            let pressed = self
                .agent
                .post("/wda/keyboard/dismiss", json!({"keyNames": HIDING_KEYS}))
                .await;
            return unless_refused(pressed).map(drop);
        }
        let elements = &self.screen.tree.elements;
        let is_inert = |point: &Point| {
            !elements
                .iter()
                .any(|it| it.is_control() && it.bounds.contains(*point))
        };
        let texts = elements
            .iter()
            .filter(|it| it.hittable && !it.text.is_empty())
            .map(|it| it.bounds.center());
        match texts.rev().find(is_inert) {
            Some(beside) => self.agent.tap(beside).await,
            None => Ok(()),
        }
    }

    /// `false` if nothing scrolls the element, or the last scroll did not move it.
    async fn scroll_towards(&mut self, tree: &Tree, index: usize) -> Result<bool> {
        let bounds = tree.elements[index].bounds;
        let scrollers = tree
            .ancestors(index)
            .map(|ancestor| &tree.elements[ancestor])
            .filter(|it| it.scrollable);
        let Some(area) = scrollers
            .filter_map(|scroller| self.uncovered(scroller.bounds))
            .next()
        else {
            return Ok(false);
        };
        if self.efforts.scrolled_from.replace(bounds) == Some(bounds) {
            return Ok(false);
        }
        let Point { x, y } = bounds.center();
        let direction = match (x < area.x, x >= area.x + area.width, y < area.center().y) {
            (true, _, _) => Direction::Right,
            (_, true, _) => Direction::Left,
            (_, _, true) => Direction::Down,
            (_, _, false) => Direction::Up,
        };
        self.agent.swipe(area, direction).await.map(|()| true)
    }

    /// The part of an area that is on the screen and above the keyboard.
    pub(super) fn uncovered(&self, area: Rect) -> Option<Rect> {
        let mut viewport = self.viewport();
        viewport.height = self
            .screen
            .keyboard
            .as_ref()
            .map_or(viewport.height, |keyboard| keyboard.bounds.y as u32);
        area.visible_in(viewport)
    }

    async fn wait_until_still(&mut self) -> Result<()> {
        let mut previous = self.read().await?.fingerprint();
        for _ in 0..MAX_READS_UNTIL_STILL {
            sleep(POLL).await;
            if std::mem::replace(&mut previous, self.read().await?.fingerprint()) == previous {
                break;
            }
        }
        Ok(())
    }
}

/// A switch in a list spans its whole row, but only its knob, at the trailing end, takes a tap.
fn touch_point(element: &Element) -> Point {
    const KNOB_INSET: i32 = 40;
    let (bounds, center) = (element.bounds, element.bounds.center());
    match element.role == "switch" && bounds.width > 3 * KNOB_INSET {
        true => Point {
            x: bounds.x.saturating_add(bounds.width - KNOB_INSET),
            ..center
        },
        false => center,
    }
}
