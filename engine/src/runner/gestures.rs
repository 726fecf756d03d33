//! Measured swipes, scrolling to a target, and the fallback to an annotated screenshot.

use retap_store::{EventKind, Failure, FailureCode, Fallback, Input, Locator, Point, Stroke};
use tracing::debug;

use super::Halt;
use super::attempt::Attempt;
use super::waiting::Found;
use crate::screen::locate::{self, IntendedUse};

/// The number of swipes in a row that must move nothing before a list counts as ended.
///
/// One is not enough, because the list may still be loading its next page.
const STILL_SWIPES_AT_END: u32 = 2;

impl Attempt<'_> {
    pub(super) async fn stroke(&mut self, target: &Locator, stroke: Stroke) -> Result<(), Halt> {
        let drag = |found: &Found| {
            let viewport = found.observation.tree.viewport;
            let area = found.element().bounds.visible_in(viewport);
            let (from, to) = stroke.ends(area.unwrap_or_default());
            Input::Drag {
                from,
                to,
                duration_ms: stroke.duration_ms,
                picks_up: false,
            }
        };
        self.touch(target, IntendedUse::Tap, drag).await
    }

    /// Swipes the container until the target is on the screen.
    pub(super) async fn scroll_to(
        &mut self,
        target: &Locator,
        container: &Locator,
        stroke: Stroke,
        max_swipes: u32,
    ) -> Result<(), Halt> {
        let mut swipes = 0;
        let mut still_swipes = 0;
        loop {
            let before = self.surface.current().await?;
            if locate::resolve(target, &before.tree, IntendedUse::Anything).is_some() {
                return Ok(());
            }
            let miss = locate::not_found(target, &before.tree, IntendedUse::Anything);
            if miss.code == FailureCode::Ambiguous {
                return Err(miss.into());
            }
            let is_at_end = still_swipes == STILL_SWIPES_AT_END;
            if swipes == max_swipes || is_at_end {
                let mut message = format!("{} after {swipes} swipes", miss.message);
                if is_at_end {
                    message.push_str(", at the end of the list");
                }
                return Err(Failure::new(FailureCode::ScrolledInVain, message).into());
            }
            debug!(swipes, still_swipes, "swiping to look for the target");
            self.stroke(container, stroke).await?;
            // `Attempt::run` reports this as the step's failure.
            if self.has_failed_to_settle() {
                return Ok(());
            }
            swipes += 1;
            let after = self.surface.current().await?;
            if after.hash == before.hash {
                still_swipes += 1;
            } else {
                still_swipes = 0;
            }
        }
    }

    /// Touches the target. If it cannot be reached and has a fallback label, touches that instead.
    pub(super) async fn touch_or_fall_back(
        &mut self,
        target: &Locator,
        input_at: impl Fn(Point) -> Input + Send + Sync,
    ) -> Result<(), Halt> {
        let outcome = self
            .touch(target, IntendedUse::Tap, |found| input_at(found.point))
            .await;
        if let Err(Halt::Failed(failure)) = &outcome
            && is_unreachable(failure)
            && let Locator::Layout(layout) = target
            && let Some(label) = &layout.fallback
        {
            debug!(code = failure.code.as_str(), "using the fallback label");
            let point = self.find_fallback(label, &failure.message).await?;
            return self.send(input_at(point), None).await;
        }
        outcome
    }

    /// Finds a label on an annotated screenshot. `cause` says why the locator itself failed.
    async fn find_fallback(&mut self, label: &str, cause: &str) -> Result<Point, Halt> {
        let annotated = self.surface.driver.find_label(label).await?;
        let screenshot = match &annotated.screenshot {
            Some(png) => Some(self.recorder().put_image(png)?),
            None => None,
        };
        self.surface.append(EventKind::Fallback(Fallback {
            label: label.to_owned(),
            cause: cause.to_owned(),
            screenshot,
            point: annotated.point.as_ref().ok().copied(),
        }))?;
        annotated.point.map_err(|reason| {
            let message = format!("{cause}; the fallback {label} failed: {reason}");
            Failure::new(FailureCode::NotFound, message).into()
        })
    }
}

fn is_unreachable(failure: &Failure) -> bool {
    matches!(
        failure.code,
        FailureCode::NotFound | FailureCode::Ambiguous | FailureCode::NotHittable
    )
}
