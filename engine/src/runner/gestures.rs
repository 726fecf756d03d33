//! Measured swipes, scrolling to a target, and the fallback on an annotated screenshot.

use retap_store::{Body, Direction, Failure, Fallback, Input, Locator, Point, Rect, Stroke};

use super::Halt;
use super::actions::Attempt;
use crate::locate::{self, Need};

impl Attempt<'_> {
    pub(super) async fn stroke(&mut self, target: &Locator, stroke: Stroke) -> Result<(), Halt> {
        self.touch(target, Need::Tap, |found| {
            let tree = &found.observation.tree;
            let area = tree.elements[found.element].bounds.visible_in(tree.viewport).unwrap_or_default();
            let (from, to) = ends(area, stroke);
            Input::Drag { from, to, duration_ms: stroke.duration_ms }
        })
        .await
    }

    pub(super) async fn scroll_to(
        &mut self,
        target: &Locator,
        container: &Locator,
        stroke: Stroke,
        max_swipes: u32,
    ) -> Result<(), Halt> {
        // One swipe that moves nothing may have met a list that is still loading its next page.
        const STILL_SWIPES_AT_THE_END: u32 = 2;
        let (mut swipes, mut still_swipes) = (0, 0);
        loop {
            let before = self.stage.current().await?;
            if locate::resolve(target, &before.tree, Need::Anything).is_some() {
                return Ok(());
            }
            let miss = locate::not_found(target, &before.tree, Need::Anything);
            if miss.code == Failure::AMBIGUOUS {
                return Err(miss.into());
            }
            if swipes == max_swipes || still_swipes == STILL_SWIPES_AT_THE_END {
                let end = if still_swipes == STILL_SWIPES_AT_THE_END { ", at the end of the list" } else { "" };
                let message = format!("{} after {swipes} swipes{end}", miss.message);
                return Err(Failure::new(Failure::SCROLLED_IN_VAIN, message).into());
            }
            self.stroke(container, stroke).await?;
            if self.step.must_settle && !self.still_changing.is_empty() {
                return Ok(());
            }
            swipes += 1;
            still_swipes = if self.stage.current().await?.hash == before.hash { still_swipes + 1 } else { 0 };
        }
    }

    /// Touches the target, or else the place of its fallback label.
    pub(super) async fn touch_or_fall_back(
        &mut self,
        target: &Locator,
        input: impl Fn(Point) -> Input + Send + Sync,
    ) -> Result<(), Halt> {
        let outcome = self.touch(target, Need::Tap, |found| input(found.point)).await;
        let (Locator::Layout(layout), Err(Halt::Failed(failure))) = (target, &outcome) else { return outcome };
        let is_unreached = [Failure::NOT_FOUND, Failure::AMBIGUOUS, Failure::NOT_HITTABLE].contains(&&*failure.code);
        let Some(label) = layout.fallback.clone().filter(|_| is_unreached) else { return outcome };
        let cause = failure.message.clone();
        let annotated = self.stage.driver.find_label(&label).await?;
        let screenshot = annotated.screenshot.map(|png| self.stage.feed.recorder.put_image(&png)).transpose()?;
        let point = annotated.point.as_ref().ok().copied();
        self.stage.append(Body::Fallback(Fallback {
            label: label.clone(),
            cause: cause.clone(),
            screenshot,
            point,
        }))?;
        let point = annotated
            .point
            .map_err(|why| Failure::new(Failure::NOT_FOUND, format!("{cause}; the fallback {label} failed: {why}")))?;
        self.send(input(point), None).await
    }
}

/// Both ends stay inside the area, even for its whole length.
fn ends(area: Rect, stroke: Stroke) -> (Point, Point) {
    let along = |start: i32, length: i32, sign: f64| {
        let place = f64::from(start) + f64::from(length) * (1.0 + sign * stroke.distance) / 2.0;
        (place.round() as i32).min(start + length - 1).max(start)
    };
    let (across, down) = match stroke.direction {
        Direction::Up => (0.0, -1.0),
        Direction::Down => (0.0, 1.0),
        Direction::Left => (-1.0, 0.0),
        Direction::Right => (1.0, 0.0),
    };
    let end =
        |sign: f64| Point { x: along(area.x, area.width, sign * across), y: along(area.y, area.height, sign * down) };
    (end(-1.0), end(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stroke_is_centred_and_stays_inside_its_element() {
        let area = Rect { x: 0, y: 200, width: 1080, height: 2000 };
        let stroke = |direction, distance| ends(area, Stroke { direction, distance, duration_ms: 300 });
        assert_eq!(stroke(Direction::Up, 0.6), (Point { x: 540, y: 1800 }, Point { x: 540, y: 600 }));
        assert_eq!(stroke(Direction::Right, 1.0), (Point { x: 0, y: 1200 }, Point { x: 1079, y: 1200 }));
    }
}
