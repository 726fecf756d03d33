//! Sends the movements of one finger as W3C actions.

use retap_store::{Direction, Point, Rect, Result};
use serde_json::Value;

use super::agent::Agent;
use crate::platform::touch::{self, PICK_UP_MS, TAP_MS, move_to, pause};

const SCROLL_MS: u64 = 400;
/// How long a finger rests before it lifts, so that it leaves the content with no momentum.
const REST_MS: u64 = 150;

impl Agent {
    async fn touch(&self, start: Point, while_down: &[Value]) -> Result<()> {
        self.post("/actions", touch::single(start, while_down))
            .await
    }

    pub async fn double_tap(&self, point: Point) -> Result<()> {
        self.post("/actions", touch::double_tap(point)).await
    }

    pub async fn tap(&self, point: Point) -> Result<()> {
        self.hold(point, TAP_MS).await
    }

    pub async fn hold(&self, point: Point, duration_ms: u64) -> Result<()> {
        self.touch(point, &[pause(duration_ms)]).await
    }

    pub async fn drag(&self, from: Point, to: Point, duration_ms: u64) -> Result<()> {
        let while_down = [pause(TAP_MS), move_to(to, duration_ms), pause(REST_MS)];
        self.touch(from, &while_down).await
    }

    /// Picks up what is at `from` with a long press, and drops it at `to`.
    pub async fn carry(&self, from: Point, to: Point, duration_ms: u64) -> Result<()> {
        let while_down = [pause(PICK_UP_MS), move_to(to, duration_ms), pause(REST_MS)];
        self.touch(from, &while_down).await
    }

    /// Crosses the middle half of `area`, clear of the edges where the system's own gestures begin.
    pub async fn swipe(&self, area: Rect, direction: Direction) -> Result<()> {
        let Point { x, y } = area.center();
        let (across, down) = match direction {
            Direction::Up => (0, -area.height / 4),
            Direction::Down => (0, area.height / 4),
            Direction::Left => (-area.width / 4, 0),
            Direction::Right => (area.width / 4, 0),
        };
        let from = Point {
            x: x - across,
            y: y - down,
        };
        let to = Point {
            x: x + across,
            y: y + down,
        };
        self.drag(from, to, SCROLL_MS).await
    }
}
