//! Measured swipes, scrolling to a target, and the fallback on an annotated screenshot.

use retap_store::{EventKind, Failure, FailureCode, Fallback, Input, Locator, Point, Stroke};

use super::Halt;
use super::actions::Attempt;
use crate::screen::locate::{self, Need};

impl Attempt<'_> {
    pub(super) async fn stroke(&mut self, target: &Locator, stroke: Stroke) -> Result<(), Halt> {
        self.touch(target, Need::Tap, |found| {
            let tree = &found.observation.tree;
            let area = tree.elements[found.element]
                .bounds
                .visible_in(tree.viewport)
                .unwrap_or_default();
            let (from, to) = stroke.ends(area);
            Input::Drag {
                from,
                to,
                duration_ms: stroke.duration_ms,
            }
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
            if miss.code == FailureCode::Ambiguous {
                return Err(miss.into());
            }
            if swipes == max_swipes || still_swipes == STILL_SWIPES_AT_THE_END {
                let end = if still_swipes == STILL_SWIPES_AT_THE_END {
                    ", at the end of the list"
                } else {
                    ""
                };
                let message = format!("{} after {swipes} swipes{end}", miss.message);
                return Err(Failure::new(FailureCode::ScrolledInVain, message).into());
            }
            self.stroke(container, stroke).await?;
            if self.step.must_settle && !self.still_changing.is_empty() {
                return Ok(());
            }
            swipes += 1;
            still_swipes = if self.stage.current().await?.hash == before.hash {
                still_swipes + 1
            } else {
                0
            };
        }
    }

    /// Touches the target, or else the place of its fallback label.
    pub(super) async fn touch_or_fall_back(
        &mut self,
        target: &Locator,
        input: impl Fn(Point) -> Input + Send + Sync,
    ) -> Result<(), Halt> {
        let outcome = self
            .touch(target, Need::Tap, |found| input(found.point))
            .await;
        let (Locator::Layout(layout), Err(Halt::Failed(failure))) = (target, &outcome) else {
            return outcome;
        };
        let is_unreached = [
            FailureCode::NotFound,
            FailureCode::Ambiguous,
            FailureCode::NotHittable,
        ]
        .contains(&failure.code);
        let Some(label) = layout.fallback.clone().filter(|_| is_unreached) else {
            return outcome;
        };
        let cause = failure.message.clone();
        let annotated = self.stage.driver.find_label(&label).await?;
        let screenshot = annotated
            .screenshot
            .map(|png| self.stage.feed.recorder.put_image(&png))
            .transpose()?;
        let point = annotated.point.as_ref().ok().copied();
        self.stage.append(EventKind::Fallback(Fallback {
            label: label.clone(),
            cause: cause.clone(),
            screenshot,
            point,
        }))?;
        let point = annotated.point.map_err(|why| {
            Failure::new(
                FailureCode::NotFound,
                format!("{cause}; the fallback {label} failed: {why}"),
            )
        })?;
        self.send(input(point), None).await
    }
}
