//! Repeats what the client of a captured run did, where retap's own inputs would differ from it.
//!
//! A client clicks at points of its own, fills a field with no click, scrolls by its own rules and injects scripts.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::try_join_all;
use retap_store::{
    Action, ClientEvent, DialogAnswer, EventKind, Input, Point, Purpose, Run, ScrollPosition,
    Signal, SurfaceId,
};
use serde_json::{Value, json};
use tokio::time::{Duration, sleep};

use super::Playback;
use super::exchanges::RecordedExchange;
use crate::driver::InputOutcome;
use crate::platform::web::browser_context::BrowserContext;
use crate::platform::web::commands::InsertText;
use crate::platform::web::connection::{CallError, Connection};
use crate::platform::web::input::Outcome;
use crate::platform::web::realm::unless_gone;
use crate::platform::web::scripts::{self, API};
use crate::platform::web::{ChromiumDriver, capture, keys};

/// A shorter pause between two commands is the client's own slowness, and a longer one is a part of its gesture.
const MIN_PAUSE: Duration = Duration::from_millis(150);
const MAX_PAUSE: Duration = Duration::from_secs(3);

/// What a client did on one surface.
pub(in crate::platform::web) struct ClientRecord {
    /// One for each step of the run, on whichever surface.
    steps: Vec<ClientStep>,
    init_scripts: Vec<String>,
    /// The commands from before the first step, which each tab gets.
    setup: Vec<RecordedCommand>,
    /// The step under way. It is not in the progress, because it is read while that is locked.
    position: AtomicUsize,
}

#[derive(Default)]
struct ClientStep {
    has_input: bool,
    /// The step's action sends no input, as for a new window size, so its commands are sent when it waits.
    is_passive: bool,
    point: Option<Point>,
    has_keys: bool,
    commands: Vec<RecordedCommand>,
    /// How many init scripts there were by its input.
    init_scripts: usize,
    scrolled_before: Vec<ScrollPosition>,
    scrolled_after: Vec<ScrollPosition>,
}

struct RecordedCommand {
    method: &'static str,
    params: Value,
    at_ms: u64,
}

impl ClientRecord {
    /// Returns `None` unless the run was captured.
    pub(super) fn of(run: &Run, surface: SurfaceId) -> Option<Self> {
        if run.provenance().purpose != Purpose::Capture {
            return None;
        }
        let mut steps: Vec<ClientStep> = Vec::new();
        let mut init_scripts = Vec::new();
        let mut scrolled = Vec::new();
        let mut before_first = ClientStep::default();
        let mut has_begun = false;
        for event in run.events() {
            if let EventKind::Step { step, .. } = &event.kind {
                steps.push(ClientStep {
                    is_passive: step.action == Action::Settle,
                    init_scripts: init_scripts.len(),
                    scrolled_before: scrolled.clone(),
                    ..ClientStep::default()
                });
            }
            if event.surface != Some(surface) {
                continue;
            }
            match &event.kind {
                EventKind::Client(ClientEvent::InitScript { source }) => {
                    init_scripts.push(source.clone());
                }
                EventKind::Client(ClientEvent::Scrolled { positions }) => {
                    scrolled = positions.clone();
                }
                _ => {}
            }
            has_begun |= matches!(event.kind, EventKind::Step { .. });
            if !has_begun {
                before_first.add(&event.kind, event.at_ms);
            } else if let Some(step) = steps.last_mut() {
                step.add(&event.kind, event.at_ms);
                step.scrolled_after.clone_from(&scrolled);
            }
        }
        Some(Self {
            steps,
            init_scripts,
            setup: before_first.commands,
            position: AtomicUsize::new(0),
        })
    }

    pub(super) fn begin_step(&self, position: usize) {
        self.position.store(position, Ordering::Relaxed);
    }

    fn step(&self) -> Option<&ClientStep> {
        self.steps.get(self.position.load(Ordering::Relaxed))
    }
}

impl ClientStep {
    fn add(&mut self, event: &EventKind, at_ms: u64) {
        match event {
            EventKind::Intent { input, .. } => {
                self.has_input = true;
                self.point = match input {
                    Input::Tap { point } | Input::Click { point, .. } | Input::Hover { point } => {
                        Some(*point)
                    }
                    _ => None,
                };
            }
            EventKind::Signal(Signal::Keystroke) => self.has_keys = true,
            EventKind::Client(ClientEvent::Command { method, params }) => {
                if let Some(method) = capture::repeatable(method)
                    && let Ok(params) = serde_json::from_str(params)
                {
                    self.commands.push(RecordedCommand {
                        method,
                        params,
                        at_ms,
                    });
                }
            }
            _ => {}
        }
    }

    fn is_gesture(&self) -> bool {
        let mut commands = self.commands.iter();
        commands.any(|command| command.method.starts_with("Input."))
    }

    async fn send_commands(&self, context: &BrowserContext) -> Outcome {
        let session = context.tab()?.session;
        let mut previous_ms = None;
        let mut replies = Vec::new();
        for command in &self.commands {
            let pause_ms = command
                .at_ms
                .saturating_sub(previous_ms.unwrap_or(command.at_ms));
            let pause = Duration::from_millis(pause_ms);
            previous_ms = Some(command.at_ms);
            // A click goes out as one, as the client sent it. Each move of a drag is drawn before the next.
            let is_click = ["mousePressed", "mouseReleased"].contains(&command.kind());
            if !is_click || pause >= MIN_PAUSE {
                unless_gone(try_join_all(replies.drain(..)).await)?;
            }
            if pause >= MIN_PAUSE {
                sleep(pause.min(MAX_PAUSE)).await;
            }
            let connection = &context.connection;
            replies.push(connection.send_recorded(&session, command.method, &command.params));
        }
        unless_gone(try_join_all(replies).await)?;
        Ok(InputOutcome::Done)
    }

    /// Enters a text where the focus is: key by key if the client did so, and else at once.
    async fn enter_text(&self, context: &BrowserContext, text: &str) -> Outcome {
        if text.is_empty() {
            return context.press("Delete").await;
        }
        let insert = |text: String| context.dispatch(vec![InsertText { text }]);
        if !self.has_keys {
            return insert(text.to_owned()).await;
        }
        for character in text.chars() {
            if character.is_ascii() {
                context.send_keys(keys::character_events(character)).await?;
            } else {
                insert(character.into()).await?;
            }
        }
        Ok(InputOutcome::Done)
    }
}

impl RecordedCommand {
    fn kind(&self) -> &str {
        self.params["type"].as_str().unwrap_or_default()
    }
}

impl Playback {
    fn client_step(&self) -> Option<&ClientStep> {
        self.client.as_ref()?.step()
    }

    /// Gives a new tab the fonts and the media features that the client gave its own.
    pub(in crate::platform::web) fn set_up_tab(&self, connection: &Connection, session: &str) {
        for command in self.client.iter().flat_map(|client| &client.setup) {
            // The command is sent at once, and a browser that refuses it only draws the page otherwise.
            drop(connection.send_recorded(session, command.method, &command.params));
        }
    }

    /// What each document runs after the runtime has started, in the replay of a captured run.
    pub(in crate::platform::web) fn client_scripts(&self) -> String {
        let Some(client) = &self.client else {
            return String::new();
        };
        let count = client.step().map_or(0, |step| step.init_scripts);
        let init_scripts = scripts::init_scripts(&client.init_scripts[..count]);
        format!("\nif (globalThis.document) {API}.followClient();{init_scripts}")
    }

    /// Where the client pointed at the element. A new build may have put it elsewhere, so retap then aims for itself.
    pub(in crate::platform::web) fn client_aim(&self, center: Point) -> Option<Point> {
        if self.frontend.is_some() {
            return None;
        }
        Some(self.client_step()?.point.unwrap_or(center))
    }

    /// Whether the client went on while its page was loading. That page cannot come to rest in this step.
    pub(in crate::platform::web) fn leaves_page_loading(&self) -> bool {
        !self.has_due_events() && self.holds_for_later_step(|exchange| !exchange.is_data())
    }

    /// Whether that page may be unable to draw in this step. The browser would never finish a screenshot of it.
    pub(in crate::platform::web) fn may_block_drawing(&self) -> bool {
        self.holds_for_later_step(|exchange| {
            ["script", "stylesheet"].contains(&exchange.request.resource.as_str())
        })
    }

    fn holds_for_later_step(&self, is_wanted: impl Fn(&RecordedExchange) -> bool) -> bool {
        if self.client.is_none() {
            return false;
        }
        let progress = self.progress();
        let limit = progress.segment.release_limit_seq;
        progress.held.iter().any(|held| {
            let exchange = &progress.exchanges.all[held.exchange];
            is_wanted(exchange)
                && exchange
                    .arrival
                    .is_none_or(|arrival| arrival.before > limit)
        })
    }

    /// Sends the commands of a step whose action has no input, once.
    pub(in crate::platform::web) async fn repeat_passive_input(
        &self,
        context: &BrowserContext,
    ) -> Result<(), CallError> {
        if let Some(step) = self.client_step()
            && step.is_passive
            && step.has_input
            && self.progress().inputs == 0
        {
            context.begin_input(DialogAnswer::Accept);
            context.await_announcement(&[]).await;
            let sent = step.send_commands(context).await;
            self.end_input(context, false);
            sent?;
        }
        Ok(())
    }

    /// Scrolls the page as it was when the client's page was read.
    pub(in crate::platform::web) async fn restore_scroll(
        &self,
        context: &BrowserContext,
    ) -> Result<(), CallError> {
        let Some(step) = self.client_step() else {
            return Ok(());
        };
        let is_before_input = step.has_input && self.progress().inputs == 0;
        let positions = if is_before_input {
            &step.scrolled_before
        } else {
            &step.scrolled_after
        };
        if !positions.is_empty() {
            let main = context.main_realm().await?;
            let call = context.call::<()>(&main, "restoreScroll", json!([positions]));
            unless_gone(call.await)?;
        }
        Ok(())
    }
}

impl ChromiumDriver {
    /// Sends an input as the client did. Returns `None` if retap's own way is to be used.
    pub(in crate::platform::web) async fn send_as_client(
        &self,
        context: &BrowserContext,
        input: &Input,
    ) -> Result<Option<InputOutcome>, CallError> {
        let Some(playback) = &context.setup.playback else {
            return Ok(None);
        };
        let Some(step) = playback.client_step() else {
            return Ok(None);
        };
        context.await_announcement(&self.documents()).await;
        if step.is_gesture() {
            if playback.frontend.is_some() {
                return Ok(None);
            }
            return step.send_commands(context).await.map(Some);
        }
        step.send_commands(context).await?;
        match input {
            Input::Text { text } => step.enter_text(context, text).await.map(Some),
            Input::Fill { element, text, .. } => {
                let (realm, index) = self.layout.locate(*element)?;
                let call = context.call(realm, "beginFill", json!([index, text]));
                let needs_text: bool = call.await?;
                if needs_text {
                    step.enter_text(context, text).await?;
                }
                Ok(Some(InputOutcome::Done))
            }
            _ => Ok(None),
        }
    }
}
