//! Taps, presses and drags with a finger, on a device that has a touch screen.

use jiff::Timestamp;
use retap_store::{Click, Point};
use tokio::time::{Duration, Instant, sleep, sleep_until};

use super::browser_context::{BrowserContext, Realm};
use super::commands::TouchEvent;
use super::input::Outcome;
use crate::driver::InputOutcome;

/// The browser takes two taps in one place within this time for a double tap.
const DOUBLE_TAP_TIME: Duration = Duration::from_millis(450);
/// The browser allows 20 pixels of the screen, which are up to 80 of a page that is zoomed out.
const DOUBLE_TAP_PIXELS: u32 = 80;
/// A finger that rests this long before it lifts leaves no momentum, which would scroll by a varying distance.
const REST_BEFORE_LIFTING: Duration = Duration::from_millis(100);

/// Where and when the finger last lifted from a tap.
#[derive(Clone, Copy)]
pub(super) struct LastTap {
    point: Point,
    at: Instant,
}

fn touch(kind: &'static str, touch_points: Vec<Point>) -> TouchEvent {
    TouchEvent {
        kind,
        touch_points,
        modifiers: 0,
        timestamp: None,
    }
}

fn finger_down(point: Point) -> TouchEvent {
    touch("touchStart", vec![point])
}

fn finger_up() -> TouchEvent {
    touch("touchEnd", Vec::new())
}

impl BrowserContext {
    pub fn has_touch(&self) -> bool {
        self.setup.settings.device.has_touch
    }

    /// Taps once or twice. The browser makes the pointer and click events from the touches, as a phone does.
    pub async fn tap(
        &self,
        point: Point,
        click: Click,
        modifiers: u8,
        target: Option<(&Realm, usize)>,
    ) -> Outcome {
        self.keep_apart_from_last_tap(point).await;
        // Both halves of a double tap carry one time, so that a slow page cannot make two taps of them.
        let timestamp = Timestamp::now().as_duration().as_secs_f64();
        let one_tap = || {
            let mut events = vec![finger_down(point), finger_up()];
            for event in &mut events {
                event.modifiers = modifiers;
                event.timestamp = Some(timestamp);
            }
            events
        };
        let mut outcome = self.send_click(one_tap(), target).await?;
        // Sent together, the second touch could overtake the click that the browser makes of the first.
        if click == Click::Double && outcome == InputOutcome::Done {
            outcome = self.dispatch(one_tap()).await?;
        }
        let at = Instant::now();
        self.state().last_tap = Some(LastTap { point, at });
        Ok(outcome)
    }

    /// Two steps must be two taps, however fast the machine is.
    async fn keep_apart_from_last_tap(&self, point: Point) {
        let Some(last) = self.state().last_tap else {
            return;
        };
        let distance = last
            .point
            .x
            .abs_diff(point.x)
            .max(last.point.y.abs_diff(point.y));
        if distance <= DOUBLE_TAP_PIXELS {
            sleep_until(last.at + DOUBLE_TAP_TIME).await;
        }
    }

    pub async fn hold_finger(&self, point: Point, duration: Duration) -> Outcome {
        self.keep_apart_from_last_tap(point).await;
        self.dispatch(vec![finger_down(point)]).await?;
        sleep(duration).await;
        self.dispatch(vec![finger_up()]).await
    }

    pub async fn drag_finger(&self, from: Point, path: Vec<Point>) -> Outcome {
        self.keep_apart_from_last_tap(from).await;
        self.dispatch(vec![finger_down(from)]).await?;
        for point in path {
            self.dispatch(vec![touch("touchMove", vec![point])]).await?;
        }
        sleep(REST_BEFORE_LIFTING).await;
        self.dispatch(vec![finger_up()]).await
    }
}
