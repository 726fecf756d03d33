//! Real pointer and keyboard events.

use std::path::Path;

use futures_util::future::try_join_all;
use retap_store::{Direction, Point};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::{Duration, Instant, sleep};

use super::connection::{CALL_TIMEOUT, CallError};
use super::keys;
use super::realm::unless_gone;
use super::tabs::{Realm, Tabs};
use crate::Acted;

const DRAG_MOVES: i32 = 12;
const SCROLL_PIXELS: i32 = 600;
const CHOOSER_PATIENCE: Duration = Duration::from_secs(5);

type Outcome = Result<Acted, CallError>;

impl Tabs {
    /// Sends events together, since a mouse move that is waited for alone takes a whole frame.
    async fn dispatch(&self, method: &'static str, events: Vec<Value>) -> Outcome {
        let session = self.tab()?.session;
        let calls: Vec<_> = events
            .into_iter()
            .map(|event| {
                self.connection
                    .call::<IgnoredAny>(Some(&session), method, event)
            })
            .collect();
        // The input itself may close the tab before it is acknowledged.
        unless_gone(
            try_join_all(calls)
                .await
                .map_err(|error| self.explain(error)),
        )?;
        Ok(Acted::Done)
    }

    async fn mouse(&self, events: &[(&str, Point)], is_held: bool) -> Outcome {
        let event = |&(kind, Point { x, y }): &(&str, Point)| match kind {
            "mouseMoved" if !is_held => json!({ "type": kind, "x": x, "y": y }),
            _ => {
                json!({ "type": kind, "x": x, "y": y, "button": "left", "buttons": u8::from(kind != "mouseReleased"), "clickCount": 1 })
            }
        };
        self.dispatch(
            "Input.dispatchMouseEvent",
            events.iter().map(event).collect(),
        )
        .await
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

    pub async fn press(&self, key: &str) -> Outcome {
        match keys::events(key) {
            Ok(events) => self.dispatch("Input.dispatchKeyEvent", events).await,
            Err(complaint) => Ok(Acted::Refused(complaint)),
        }
    }

    /// All but the last character arrive as from an input method; that one is a key, for pages that listen to keys.
    pub async fn type_text(&self, text: &str) -> Outcome {
        // The page would see a secret less its last character, which redaction does not know.
        let is_secret =
            retap_store::secrets::names_in(&self.feed.recorder.secrets().conceal_text(text))
                .next()
                .is_some();
        let last = text
            .chars()
            .next_back()
            .filter(|last| last.is_ascii_graphic() && !is_secret);
        let inserted = &text[..text.len() - usize::from(last.is_some())];
        if !inserted.is_empty() {
            self.dispatch("Input.insertText", vec![json!({ "text": inserted })])
                .await?;
        }
        match last {
            Some(last) => self.press(&last.to_string()).await,
            // A key that types nothing.
            None => self.press("Shift").await,
        }
    }

    pub async fn fill(&self, (realm, index): (&Realm, usize), point: Point, text: &str) -> Outcome {
        let prepare = || self.ask::<String>(realm, "prepareField", json!([index, text]));
        let mut method = unless_gone(prepare().await)?;
        if method.as_deref() == Some("unfocused") {
            self.click(point, None).await?;
            method = unless_gone(prepare().await)?;
        }
        match method.as_deref() {
            None | Some("gone") => return Ok(Acted::Missed),
            Some("set") => return Ok(Acted::Done),
            Some("unfocused") => {
                return Ok(Acted::Refused("the field does not take the focus".into()));
            }
            Some("editor") => drop(self.press("ControlOrMeta+a").await?),
            Some(_) => {}
        }
        if text.is_empty() {
            self.press("Delete").await
        } else {
            self.type_text(text).await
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
            return Ok(Acted::Refused(format!(
                "there is no file to upload at {missing}"
            )));
        }
        let files: Vec<_> = files
            .iter()
            .filter_map(|file| std::path::absolute(file).ok())
            .collect();
        let (session, params) = match point {
            None => (
                realm.session.clone(),
                json!({ "files": files, "objectId": self.handle_of(realm, index).await? }),
            ),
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
                (session, json!({ "files": files, "backendNodeId": node }))
            }
        };
        self.connection
            .call::<IgnoredAny>(Some(&session), "DOM.setFileInputFiles", params)
            .await?;
        Ok(Acted::Done)
    }
}
