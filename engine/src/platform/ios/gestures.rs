//! Sends the movements of one finger as W3C actions.

use retap_store::{Direction, Point, Rect, Result};
use serde_json::{Value, json};

use super::agent::Agent;

const TAP_MS: u64 = 50;
const SCROLL_MS: u64 = 400;
/// How long a finger rests before it lifts, so that it leaves the content with no momentum.
const REST_MS: u64 = 150;

fn move_to(point: Point, duration_ms: u64) -> Value {
    json!({"type": "pointerMove", "origin": "viewport", "x": point.x, "y": point.y, "duration": duration_ms})
}

fn pause(duration_ms: u64) -> Value {
    json!({"type": "pause", "duration": duration_ms})
}

impl Agent {
    async fn touch(&self, start: Point, while_down: &[Value]) -> Result<()> {
        let mut actions = vec![move_to(start, 0)];
        actions.push(json!({"type": "pointerDown", "button": 0}));
        actions.extend_from_slice(while_down);
        actions.push(json!({"type": "pointerUp", "button": 0}));
        let finger = json!({
            "type": "pointer",
            "id": "finger",
            "parameters": {"pointerType": "touch"},
            "actions": actions,
        });
        self.post("/actions", json!({"actions": [finger]})).await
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
