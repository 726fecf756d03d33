//! Sends real pointer and keyboard events, scrolls, and hands files to a page.

use std::path::{self, Path};

use futures_util::future::try_join_all;
use retap_store::{Click, Direction, Modifier, Point};
use serde_json::json;
use tokio::time::{Duration, Instant, sleep};

use super::browser_context::{BrowserContext, Realm, State};
use super::commands::{Command, KeyEvent, MouseEvent, NodeReference, SetFiles};
use super::connection::{CALL_TIMEOUT, CallError};
use super::keys;
use super::realm::unless_gone;
use crate::driver::InputOutcome;

/// The number of mouse moves that a drag is made of.
const DRAG_MOVES: i32 = 12;
const SCROLL_PIXELS: i32 = 600;
const FILE_CHOOSER_TIMEOUT: Duration = Duration::from_secs(5);

/// What became of an input.
pub(super) type Outcome = Result<InputOutcome, CallError>;

/// One thing that the mouse does with its left button.
#[derive(Clone, Copy)]
enum Mouse {
    Move,
    /// A move with the button held down.
    Drag,
    Press,
    Release,
}

impl Mouse {
    fn at(self, point: Point) -> MouseEvent {
        let kind = match self {
            Self::Move | Self::Drag => "mouseMoved",
            Self::Press => "mousePressed",
            Self::Release => "mouseReleased",
        };
        let uses_button = !matches!(self, Self::Move);
        let is_button_down = matches!(self, Self::Drag | Self::Press);
        MouseEvent {
            kind,
            x: point.x,
            y: point.y,
            button: if uses_button { "left" } else { "none" },
            buttons: if is_button_down { 1 } else { 0 },
            click_count: if uses_button { 1 } else { 0 },
            modifiers: 0,
        }
    }
}

/// The events of moving to a point and clicking there.
fn click_events(point: Point, click: Click, modifiers: u8) -> Vec<MouseEvent> {
    let mut events = vec![Mouse::Move.at(point)];
    let clicks = if click == Click::Double { 2 } else { 1 };
    for click_count in 1..=clicks {
        for action in [Mouse::Press, Mouse::Release] {
            let mut event = action.at(point);
            event.click_count = click_count;
            if click == Click::Secondary {
                event.button = "right";
                // The right button has the bit after that of the left.
                event.buttons <<= 1;
            }
            events.push(event);
        }
    }
    for event in &mut events {
        event.modifiers = modifiers;
    }
    events
}

impl BrowserContext {
    /// Sends events together, since a mouse move that is waited for alone takes a whole frame.
    pub async fn dispatch<C: Command>(&self, events: Vec<C>) -> Outcome {
        let session = self.tab()?.session;
        let calls: Vec<_> = events
            .into_iter()
            .map(|event| self.connection.send(Some(&session), event))
            .collect();
        let replies = try_join_all(calls).await;
        // The input itself may close the tab before it is acknowledged.
        unless_gone(replies.map_err(|error| self.diagnose(error)))?;
        Ok(InputOutcome::Done)
    }

    async fn mouse(&self, point: Point, actions: &[Mouse]) -> Outcome {
        let events = actions.iter().map(|action| action.at(point)).collect();
        self.dispatch(events).await
    }

    /// Moves the pointer to where it holds nothing open.
    pub async fn park_pointer(&self) -> Result<(), CallError> {
        let main = self.main_realm().await?;
        let spot = self
            .call::<Option<Point>>(&main, "freeSpot", json!([]))
            .await;
        if let Some(spot) = unless_gone(spot)?.flatten() {
            self.hover(spot).await?;
        }
        Ok(())
    }

    pub async fn hover(&self, point: Point) -> Outcome {
        self.mouse(point, &[Mouse::Move]).await
    }

    pub async fn click(&self, point: Point, target: Option<(&Realm, usize)>) -> Outcome {
        self.click_or_tap(point, Click::Single, 0, target).await
    }

    /// A touch screen has no second button, so that click is always the mouse's.
    async fn click_or_tap(
        &self,
        point: Point,
        click: Click,
        modifiers: u8,
        target: Option<(&Realm, usize)>,
    ) -> Outcome {
        if self.has_touch() && click != Click::Secondary {
            return self.tap(point, click, modifiers, target).await;
        }
        self.send_click(click_events(point, click, modifiers), target)
            .await
    }

    /// Clicks in any way, while these keys are down.
    pub async fn click_holding(
        &self,
        point: Point,
        click: Click,
        modifiers: &[Modifier],
        target: Option<(&Realm, usize)>,
    ) -> Outcome {
        let held = keys::hold(modifiers);
        let clicking = self.click_or_tap(point, click, held.modifiers, target);
        if modifiers.is_empty() {
            return clicking.await;
        }
        let session = self.tab()?.session;
        self.send_keys(held.presses).await?;
        let clicked = clicking.await;
        // The click may have opened another tab, and the keys are down in this one.
        for release in held.releases {
            let released = self.connection.send(Some(&session), release).await;
            unless_gone(released.map_err(|error| self.diagnose(error)))?;
        }
        clicked
    }

    /// With a `target`, the page swallows a click that would land on anything else.
    pub async fn send_click(
        &self,
        events: Vec<impl Command>,
        target: Option<(&Realm, usize)>,
    ) -> Outcome {
        if let Some((realm, index)) = target {
            let guarded = self.call::<()>(realm, "guard", json!([index])).await;
            if unless_gone(guarded)?.is_none() {
                return Ok(InputOutcome::Missed);
            }
        }
        let main_frame = self.tab()?.target;
        self.dispatch(events).await?;
        let Some((realm, _)) = target else {
            return Ok(InputOutcome::Done);
        };
        // A page that is being left no longer answers, and only a click that landed makes it leave.
        let is_leaving = |state: &State| state.network.awaits_document(&main_frame);
        let leaving = self.wait_until(Instant::now() + 2 * CALL_TIMEOUT, is_leaving);
        let has_missed = tokio::select! {
            missed = self.call::<bool>(realm, "missed", json!([])) => unless_gone(missed)? == Some(true),
            _ = leaving => false,
        };
        if has_missed {
            return Ok(InputOutcome::Missed);
        }
        Ok(InputOutcome::Done)
    }

    pub async fn long_press(&self, point: Point, duration_ms: u64) -> Outcome {
        let duration = Duration::from_millis(duration_ms);
        if self.has_touch() {
            return self.hold_finger(point, duration).await;
        }
        self.mouse(point, &[Mouse::Move, Mouse::Press]).await?;
        sleep(duration).await;
        self.mouse(point, &[Mouse::Release]).await
    }

    pub async fn drag(&self, from: Point, to: Point) -> Outcome {
        let point_after = |moves_done| Point {
            x: drag_coordinate(from.x, to.x, moves_done),
            y: drag_coordinate(from.y, to.y, moves_done),
        };
        let path: Vec<Point> = (1..=DRAG_MOVES).map(point_after).collect();
        if self.has_touch() {
            return self.drag_finger(from, path).await;
        }
        self.mouse(from, &[Mouse::Move, Mouse::Press]).await?;
        for point in path {
            self.mouse(point, &[Mouse::Drag]).await?;
        }
        self.mouse(to, &[Mouse::Release]).await
    }

    pub async fn send_keys(&self, events: Vec<KeyEvent>) -> Outcome {
        if let Some(playback) = &self.setup.playback {
            let presses = events.iter().filter(|event| event.kind != "keyUp").count();
            playback.before_keys(self, presses).await;
        }
        self.dispatch(events).await
    }

    /// Presses a key or a shortcut, given by its name.
    pub async fn press(&self, key: &str) -> Outcome {
        match keys::events(key) {
            Ok(events) => self.send_keys(events).await,
            Err(reason) => Ok(InputOutcome::Refused(reason)),
        }
    }

    /// Scrolls the element at `index`, or else the document. `direction` is the one in which the content moves.
    pub async fn scroll(
        &self,
        realm: &Realm,
        index: Option<usize>,
        direction: Direction,
    ) -> Outcome {
        let (left, top) = match direction {
            Direction::Up => (0, SCROLL_PIXELS),
            Direction::Down => (0, -SCROLL_PIXELS),
            Direction::Left => (SCROLL_PIXELS, 0),
            Direction::Right => (-SCROLL_PIXELS, 0),
        };
        let has_moved: bool = self
            .call(realm, "scroll", json!([index, left, top]))
            .await?;
        if !has_moved {
            return Ok(InputOutcome::Refused(
                "nothing scrolls any further that way".into(),
            ));
        }
        Ok(InputOutcome::Done)
    }

    /// Gives files to a file input. With `click_at`, the element is clicked and its file chooser gets them.
    pub async fn upload(
        &self,
        (realm, index): (&Realm, usize),
        click_at: Option<Point>,
        files: &[String],
    ) -> Outcome {
        if let Some(missing) = files.iter().find(|file| !Path::new(file).is_file()) {
            let name = Path::new(missing).file_name().unwrap_or_default();
            let reason = format!("there is no file to upload named {}", name.display());
            return Ok(InputOutcome::Refused(reason));
        }
        let files: Vec<_> = files
            .iter()
            .filter_map(|file| path::absolute(file).ok())
            .collect();
        let (session, input) = match click_at {
            None => {
                let handle = self.handle_of(realm, index).await?;
                (realm.session.clone(), NodeReference::ObjectId(handle))
            }
            Some(point) => {
                if self.click(point, Some((realm, index))).await? == InputOutcome::Missed {
                    return Ok(InputOutcome::Missed);
                }
                let deadline = Instant::now() + FILE_CHOOSER_TIMEOUT;
                let opened = self.wait_for(deadline, |state| state.file_chooser.take());
                let Some(chooser) = opened.await else {
                    return Ok(InputOutcome::Refused("it opened no file chooser".into()));
                };
                let node = NodeReference::BackendNodeId(chooser.backend_node_id);
                (chooser.session, node)
            }
        };
        self.connection
            .send(Some(&session), SetFiles { files, input })
            .await?;
        Ok(InputOutcome::Done)
    }
}

/// Where the pointer is on one axis after that many of a drag's moves.
fn drag_coordinate(from: i32, to: i32, moves_done: i32) -> i32 {
    let distance = i64::from(to.saturating_sub(from));
    let covered = distance * i64::from(moves_done) / i64::from(DRAG_MOVES);
    from + covered as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drag_moves_evenly_and_ends_on_its_target() {
        assert_eq!(drag_coordinate(100, 40, DRAG_MOVES / 2), 70);
        assert_eq!(drag_coordinate(100, 41, DRAG_MOVES), 41);
    }
}
