//! Real pointer and keyboard events.

use std::path::Path;

use futures_util::future::try_join_all;
use retap_store::{Direction, Point};
use serde_json::json;
use tokio::time::{Duration, Instant, sleep};

use super::commands::{Command, KeyEvent, MouseEvent, NodeReference, SetFiles};
use super::connection::{CALL_TIMEOUT, CallError};
use super::keys;
use super::realm::unless_gone;
use super::tabs::{BrowserContext, Realm};
use crate::driver::Acted;

const DRAG_MOVES: i32 = 12;
const SCROLL_PIXELS: i32 = 600;
const CHOOSER_PATIENCE: Duration = Duration::from_secs(5);

pub(super) type Outcome = Result<Acted, CallError>;

impl BrowserContext {
    /// Sends events together, since a mouse move that is waited for alone takes a whole frame.
    pub async fn dispatch<C: Command>(&self, events: Vec<C>) -> Outcome {
        let session = self.tab()?.session;
        let calls: Vec<_> = events
            .into_iter()
            .map(|event| self.connection.send(Some(&session), event))
            .collect();
        // The input itself may close the tab before it is acknowledged.
        unless_gone(
            try_join_all(calls)
                .await
                .map_err(|error| self.explain(error)),
        )?;
        Ok(Acted::Done)
    }

    async fn mouse(&self, events: &[(&'static str, Point)], is_held: bool) -> Outcome {
        let event = |&(kind, Point { x, y }): &(&'static str, Point)| {
            let uses_button = is_held || kind != "mouseMoved";
            MouseEvent {
                kind,
                x,
                y,
                button: if uses_button { "left" } else { "none" },
                buttons: u8::from(uses_button && kind != "mouseReleased"),
                click_count: u8::from(uses_button),
            }
        };
        self.dispatch(events.iter().map(event).collect()).await
    }

    /// Moves the pointer to where it holds nothing open.
    pub async fn park_pointer(&self) -> Result<(), CallError> {
        let main = self.main_realm().await?;
        let spot = self
            .ask::<Option<Point>>(&main, "freeSpot", json!([]))
            .await;
        if let Some(spot) = unless_gone(spot)?.flatten() {
            self.hover(spot).await?;
        }
        Ok(())
    }

    pub async fn hover(&self, point: Point) -> Outcome {
        self.mouse(&[("mouseMoved", point)], false).await
    }

    /// With a `target`, a click that would land on anything else is swallowed.
    pub async fn click(&self, point: Point, target: Option<(&Realm, usize)>) -> Outcome {
        if let Some((realm, index)) = target
            && unless_gone(self.ask::<()>(realm, "guard", json!([index])).await)?.is_none()
        {
            return Ok(Acted::Missed);
        }
        let frame = self.tab()?.target;
        self.mouse(
            &[
                ("mouseMoved", point),
                ("mousePressed", point),
                ("mouseReleased", point),
            ],
            false,
        )
        .await?;
        let Some((realm, _)) = target else {
            return Ok(Acted::Done);
        };
        // A page that is being left answers no more, and only a click that landed makes it leave.
        let leaving = self.wait_for(Instant::now() + 2 * CALL_TIMEOUT, |state| {
            state.network.awaits_document(&frame).then_some(())
        });
        let missed = tokio::select! {
            missed = self.ask::<bool>(realm, "missed", json!([])) => unless_gone(missed)? == Some(true),
            _ = leaving => false,
        };
        Ok(if missed { Acted::Missed } else { Acted::Done })
    }

    pub async fn long_press(&self, point: Point, duration_ms: u64) -> Outcome {
        self.mouse(&[("mouseMoved", point), ("mousePressed", point)], false)
            .await?;
        sleep(Duration::from_millis(duration_ms)).await;
        self.mouse(&[("mouseReleased", point)], false).await
    }

    pub async fn drag(&self, from: Point, to: Point) -> Outcome {
        self.mouse(&[("mouseMoved", from), ("mousePressed", from)], false)
            .await?;
        for done in 1..=DRAG_MOVES {
            let between = |from: i32, to: i32| {
                from + (i64::from(to.saturating_sub(from)) * i64::from(done)
                    / i64::from(DRAG_MOVES)) as i32
            };
            self.mouse(
                &[(
                    "mouseMoved",
                    Point {
                        x: between(from.x, to.x),
                        y: between(from.y, to.y),
                    },
                )],
                true,
            )
            .await?;
        }
        self.mouse(&[("mouseReleased", to)], false).await
    }

    pub async fn send_keys(&self, events: Vec<KeyEvent>) -> Outcome {
        if let Some(playback) = &self.setup.playback {
            let presses = events.iter().filter(|event| event.kind != "keyUp");
            playback.before_keys(self, presses.count()).await;
        }
        self.dispatch(events).await
    }

    pub async fn press(&self, key: &str) -> Outcome {
        match keys::events(key) {
            Ok(events) => self.send_keys(events).await,
            Err(complaint) => Ok(Acted::Refused(complaint)),
        }
    }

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
        Ok(
            match self.ask(realm, "scroll", json!([index, left, top])).await? {
                true => Acted::Done,
                false => Acted::Refused("nothing scrolls any further that way".into()),
            },
        )
    }

    /// Gives files to a file input, or to the chooser that a click on anything else opens.
    pub async fn upload(
        &self,
        (realm, index): (&Realm, usize),
        point: Option<Point>,
        files: &[String],
    ) -> Outcome {
        if let Some(missing) = files.iter().find(|file| !Path::new(file).is_file()) {
            let name = Path::new(missing).file_name().unwrap_or_default();
            return Ok(Acted::Refused(format!(
                "there is no file to upload named {}",
                name.display()
            )));
        }
        let files: Vec<_> = files
            .iter()
            .filter_map(|file| std::path::absolute(file).ok())
            .collect();
        let (session, input) = match point {
            None => {
                let handle = self.handle_of(realm, index).await?;
                (realm.session.clone(), NodeReference::ObjectId(handle))
            }
            Some(point) => {
                if self.click(point, Some((realm, index))).await? == Acted::Missed {
                    return Ok(Acted::Missed);
                }
                let chooser = self
                    .wait_for(Instant::now() + CHOOSER_PATIENCE, |state| {
                        state.file_chooser.take()
                    })
                    .await;
                let Some((session, node)) = chooser else {
                    return Ok(Acted::Refused("it opened no file chooser".into()));
                };
                (session, NodeReference::BackendNodeId(node))
            }
        };
        self.connection
            .send(Some(&session), SetFiles { files, input })
            .await?;
        Ok(Acted::Done)
    }
}
