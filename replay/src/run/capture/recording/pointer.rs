//! Joins a client's mouse and touch commands into hovers, taps and drags.

use retap_engine::platform::web::capture::{Call, Pointer, PointerPhase};
use retap_store::{Action, Click, Element, Input, Locator, Modifier, Point, Result, Tree};

use super::Recording;
use super::steps::{Gesture, OpenStep};
use crate::run::capture::worker::ClientTab;

/// A pointer that moves less while it is down has tapped.
const MIN_DRAG_PIXELS: i32 = 4;
/// In something larger that is no control, such as a map, it matters where a tap lands.
const MAX_PLAIN_TARGET_PIXELS: i32 = 64;

/// What the pointer has done since the step began.
#[derive(Clone, Debug, Default)]
pub(super) struct PointerGesture {
    /// Where it went down, or else where it is.
    start: Point,
    end: Point,
    presses: u32,
    is_down: bool,
    is_secondary: bool,
    modifiers: Vec<Modifier>,
}

impl PointerGesture {
    fn add(&mut self, pointer: &Pointer) {
        self.end = pointer.point.unwrap_or(self.end);
        if self.presses == 0 {
            self.start = self.end;
        }
        match pointer.phase {
            PointerPhase::Down => {
                self.presses += 1;
                self.is_down = true;
                self.is_secondary = pointer.is_secondary;
                self.modifiers = pointer.modifiers.clone();
            }
            PointerPhase::Up => self.is_down = false,
            PointerPhase::Move | PointerPhase::Dragging => {}
        }
    }

    /// Whether the command belongs to this gesture. A test may spread one over several calls.
    fn is_continued_by(&self, pointer: &Pointer, is_same_call: bool) -> bool {
        let is_in_place = pointer.point.is_none_or(|point| point == self.end);
        match pointer.phase {
            _ if self.is_down => true,
            PointerPhase::Move => self.presses == 0 && is_same_call,
            PointerPhase::Down => is_in_place && (self.presses == 0 || pointer.click_count > 1),
            PointerPhase::Up | PointerPhase::Dragging => true,
        }
    }

    fn movement(&self) -> Point {
        Point {
            x: self.end.x.saturating_sub(self.start.x),
            y: self.end.y.saturating_sub(self.start.y),
        }
    }

    fn is_drag(&self) -> bool {
        let Point { x, y } = self.movement();
        x.saturating_abs().max(y.saturating_abs()) >= MIN_DRAG_PIXELS
    }

    fn describe(&self, target: Locator) -> (Action, Input) {
        let point = self.start;
        let modifiers = self.modifiers.clone();
        let click = |click| Input::Click {
            point,
            click,
            modifiers: self.modifiers.clone(),
        };
        if self.presses == 0 {
            (Action::Hover { target }, Input::Hover { point })
        } else if self.is_drag() {
            let action = Action::Drag {
                from: target,
                to: None,
                by: self.movement(),
            };
            let input = Input::Drag {
                from: point,
                to: self.end,
                duration_ms: 0,
                picks_up: false,
            };
            (action, input)
        } else if self.is_secondary {
            (Action::RightTap { target }, click(Click::Secondary))
        } else if self.presses > 1 {
            (Action::DoubleTap { target }, click(Click::Double))
        } else if modifiers.is_empty() {
            (Action::Tap { target }, Input::Tap { point })
        } else {
            (
                Action::ModifiedTap { target, modifiers },
                click(Click::Single),
            )
        }
    }
}

impl Recording {
    pub(super) async fn follow_pointer(
        &mut self,
        tab: &ClientTab,
        pointer: &Pointer,
        call: Option<Call>,
    ) -> Result<()> {
        if let Some(step) = &mut self.open {
            let is_same_call = step.is_of(tab, call.as_ref());
            if step.tab == tab.id
                && let Gesture::Pointer(gesture) = &mut step.gesture
            {
                if gesture.is_continued_by(pointer, is_same_call) {
                    gesture.add(pointer);
                    return Ok(());
                }
                // Playwright swallows a click that lands on another element, and tries again.
                if is_same_call && call.as_ref().is_some_and(|call| call.has_selector) {
                    self.retract_input();
                }
            }
        }
        let mut gesture = PointerGesture::default();
        gesture.add(pointer);
        let mut step = self.prepare_step(tab, call).await?;
        step.gesture = Gesture::Pointer(gesture);
        step.conclude_pointer();
        self.begin_step(step).await
    }
}

impl OpenStep {
    /// Gives a step of the pointer the action that its commands add up to.
    pub(super) fn conclude_pointer(&mut self) {
        let Gesture::Pointer(gesture) = &self.gesture else {
            return;
        };
        let gesture = gesture.clone();
        let point = gesture.start;
        let is_tap = gesture.presses == 1 && !gesture.is_drag() && !gesture.is_secondary;
        let element = self.before.as_ref().and_then(|before| {
            let index = element_at(&before.tree, point)?;
            let is_named_by_point = is_tap && is_area(&before.tree.elements[index], point);
            (!is_named_by_point).then_some(index)
        });
        if is_tap && self.toggle(element, point) {
            return;
        }
        if self.aim(element, |target, _, _| gesture.describe(target)) {
            return;
        }
        if is_tap {
            self.set(Action::TapAt { point }, Input::Tap { point });
        } else {
            self.set_waiting();
        }
    }

    /// Makes a tap on a box the `check` or `uncheck` that the test called. Says whether it is one.
    fn toggle(&mut self, element: Option<usize>, point: Point) -> bool {
        let (Some(call), Some(before), Some(index)) = (&self.call, &self.before, element) else {
            return false;
        };
        let action = match (call.method.as_str(), before.tree.elements[index].checked) {
            ("check", Some(false)) => |target| Action::Check { target },
            ("uncheck", Some(true)) => |target| Action::Uncheck { target },
            _ => return false,
        };
        self.aim(element, |target, _, _| {
            (action(target), Input::Tap { point })
        })
    }
}

/// The smallest control at the point, or else the smallest element.
fn element_at(tree: &Tree, point: Point) -> Option<usize> {
    let elements = tree.elements.iter().enumerate();
    let hit = elements.filter(|(_, element)| element.hittable && element.bounds.contains(point));
    let (index, _) = hit.min_by_key(|(_, element)| {
        let area = i64::from(element.bounds.width) * i64::from(element.bounds.height);
        (!element.is_control(), area)
    })?;
    Some(index)
}

/// Whether a tap at the point may do something else than one in the middle of the element.
fn is_area(element: &Element, point: Point) -> bool {
    let center = element.bounds.center();
    let distance = center.x.abs_diff(point.x).max(center.y.abs_diff(point.y));
    let is_drawn = element.class == "canvas" || element.role == "slider";
    if is_drawn {
        return distance > 1;
    }
    element.name().is_empty() && distance > MAX_PLAIN_TARGET_PIXELS as u32
}
