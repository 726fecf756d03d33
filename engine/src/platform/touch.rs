//! The touches of one finger as W3C actions, which both WebDriverAgent and the UiAutomator2 server take.

use retap_store::Point;
use serde_json::{Value, json};

pub const TAP_MS: u64 = 50;
/// A press this long opens a context menu with the default settings of either system.
pub const CONTEXT_MENU_MS: u64 = 1000;
/// A finger that rests this long picks up a row or an icon.
pub const PICK_UP_MS: u64 = 800;
/// The pause within a double tap. Android takes 40 to 300 ms.
const DOUBLE_TAP_GAP_MS: u64 = 100;

pub fn move_to(point: Point, duration_ms: u64) -> Value {
    json!({"type": "pointerMove", "origin": "viewport", "x": point.x, "y": point.y, "duration": duration_ms})
}

pub fn pause(duration_ms: u64) -> Value {
    json!({"type": "pause", "duration": duration_ms})
}

/// The request for one touch, from `start`.
pub fn single(start: Point, while_down: &[Value]) -> Value {
    request(contact(start, while_down))
}

/// The request for both taps, so that the device itself times them.
pub fn double_tap(point: Point) -> Value {
    let tap = contact(point, &[pause(TAP_MS)]);
    let mut actions = tap.clone();
    actions.push(pause(DOUBLE_TAP_GAP_MS));
    // The finger is at the point already.
    actions.extend(tap.into_iter().skip(1));
    request(actions)
}

fn contact(start: Point, while_down: &[Value]) -> Vec<Value> {
    let mut actions = vec![move_to(start, 0)];
    actions.push(json!({"type": "pointerDown", "button": 0}));
    actions.extend_from_slice(while_down);
    actions.push(json!({"type": "pointerUp", "button": 0}));
    actions
}

fn request(actions: Vec<Value>) -> Value {
    let finger = json!({
        "type": "pointer",
        "id": "finger",
        "parameters": {"pointerType": "touch"},
        "actions": actions,
    });
    json!({"actions": [finger]})
}
