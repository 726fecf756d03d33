//! Turns each kind of action into waits and inputs.

use crate::driver::StubChange;
use retap_store::{
    Action, Click, Direction, EventKind, Failure, FailureCode, Input, Locator, Point, Query, Rect,
    TabChoice, Tree,
};
use tokio::time::{Duration, sleep};

use super::Halt;
use super::attempt::Attempt;
use super::transients::Transients;
use super::waiting::Found;
use crate::screen::assertions;
use crate::screen::locate::{self, IntendedUse};

const DRAG_DURATION_MS: u64 = 300;

impl Attempt<'_> {
    /// Performs the step's action.
    pub(super) async fn act(&mut self) -> Result<(), Halt> {
        match self.step.action.clone() {
            Action::Launch { reset } => self.send(Input::Launch { reset }, None).await,
            Action::Open { url } => self.send(Input::Open { url }, None).await,
            Action::Reload => self.send(Input::Reload, None).await,
            Action::Back => self.send(Input::Back, None).await,
            Action::TapAt { point } => self.send(Input::Tap { point }, None).await,
            Action::Tap { target } => self.tap(&target).await,
            Action::LongPress {
                target,
                duration_ms,
            } => self.long_press(&target, duration_ms).await,
            Action::Hover { target } => self.hover(&target).await,
            Action::Type { target, text } => self.type_text(target.as_ref(), text).await,
            Action::Select { target, option } => self.select(&target, option).await,
            Action::Upload { target, files } => self.upload(&target, &files).await,
            Action::Press { key, target, times } => self.press(&key, target.as_ref(), times).await,
            Action::Swipe { direction, within } => match within {
                Some(container) => self.swipe_within(&container, direction).await,
                None => self.swipe_screen(direction).await,
            },
            Action::Stroke { target, stroke } => self.stroke(&target, stroke).await,
            Action::ScrollTo {
                target,
                container,
                stroke,
                max_swipes,
            } => {
                self.scroll_to(&target, &container, stroke, max_swipes)
                    .await
            }
            Action::Reveal { target } => self.scroll_into_view(&target).await,
            Action::Drag { from, to, by } => self.drag(&from, to.as_ref(), by).await,
            Action::Login { email, password } => self.log_in(email, &password).await,
            Action::DoubleTap { target } => self.click(&target, Click::Double, Vec::new()).await,
            Action::RightTap { target } => self.click(&target, Click::Secondary, Vec::new()).await,
            Action::ModifiedTap { target, modifiers } => {
                self.click(&target, Click::Single, modifiers).await
            }
            Action::Check { target } => self.set_checked(&target, true).await,
            Action::Uncheck { target } => self.set_checked(&target, false).await,
            Action::Clipboard { text } => self.send(Input::SetClipboard { text }, None).await,
            Action::NewTab { url } => self.send(Input::NewTab { url }, None).await,
            Action::SwitchTab { tab } => self.switch_tab(tab).await,
            Action::CloseTab => self.send(Input::CloseTab, None).await,
            Action::Request(request) => self.request(&request).await,
            Action::Stub(stub) => self.change_stubs(StubChange::Add(stub)).await,
            Action::Unstub { url } => self.change_stubs(StubChange::Remove(url)).await,
            Action::Shell { command, env, into } => {
                self.shell(&command, &env, into.as_deref()).await
            }
            Action::Evaluate { script, into } => self.evaluate(script, into.as_deref()).await,
            Action::Read {
                from,
                extract,
                into,
            } => self.read_into(&from, extract.as_deref(), &into).await,
            Action::If {
                condition,
                required,
                ..
            } => self.decide(&condition, required).await,
            Action::AssertRequest(_) => self.assert_request().await,
            Action::AssertDownload { name, content } => {
                self.assert_download(name.as_ref(), content.as_ref()).await
            }
            action @ Action::AssertScreenshot { .. } => self.assert_screenshot(&action).await,
            Action::AssertAttribute { .. }
            | Action::AssertStyle { .. }
            | Action::AssertClipboard { .. }
            | Action::AssertScript { .. } => self.assert_reading().await,
            Action::Wait { ms } => {
                self.surface.transients = Transients::default();
                sleep(Duration::from_millis(ms)).await;
                self.settle().await
            }
            Action::Settle | Action::Screenshot { .. } => self.settle().await,
            Action::AssertNoFinding { finding } => self.assert_no_finding(finding.as_deref()).await,
            Action::AssertAi { claim } => self.assert_ai(claim).await,
            Action::AssertLog { line } => self.assert_log(&line).await,
            action @ Action::AssertThat { .. } => self.assert_at_once(action).await,
            action @ (Action::WaitFor { .. }
            | Action::AssertScreen { .. }
            | Action::AssertExists { .. }
            | Action::AssertAbsent { .. }
            | Action::AssertText { .. }
            | Action::AssertList { .. }
            | Action::AssertCount { .. }
            | Action::AssertValue { .. }
            | Action::AssertState { .. }
            | Action::AssertTitle { .. }
            | Action::AssertUrlMatches { .. }
            | Action::AssertActivity { .. }
            | Action::AssertPackage { .. }
            | Action::AssertUrl { .. }) => self.assert(&action).await,
        }
    }

    pub(super) async fn tap(&mut self, target: &Locator) -> Result<(), Halt> {
        self.touch_or_fall_back(target, |point| Input::Tap { point })
            .await
    }

    async fn long_press(&mut self, target: &Locator, duration_ms: u64) -> Result<(), Halt> {
        self.touch_or_fall_back(target, |point| Input::LongPress { point, duration_ms })
            .await
    }

    /// Waits for the tab to be there, since a page opens it and gives it a title in its own time.
    async fn switch_tab(&mut self, tab: TabChoice) -> Result<(), Halt> {
        let deadline = self.deadline();
        loop {
            let outcome = self.send(Input::SwitchTab { tab: tab.clone() }, None).await;
            let is_refused = matches!(&outcome, Err(Halt::Failed(failure)) if failure.code == FailureCode::ActionFailed);
            if !is_refused || !self.surface.observe_after_change(deadline).await? {
                return outcome;
            }
        }
    }

    async fn change_stubs(&mut self, change: StubChange) -> Result<(), Halt> {
        let outcome = self.surface.driver.change_stubs(change).await?;
        outcome.map_err(|reason| Failure::new(FailureCode::ActionFailed, reason).into())
    }

    async fn hover(&mut self, target: &Locator) -> Result<(), Halt> {
        let hover = |found: &Found| Input::Hover { point: found.point };
        self.touch(target, IntendedUse::Anything, hover).await
    }

    async fn swipe_screen(&mut self, direction: Direction) -> Result<(), Halt> {
        let viewport = self.surface.current().await?.tree.viewport;
        let scroll = Input::Scroll {
            direction,
            element: None,
            area: Rect {
                x: 0,
                y: 0,
                width: viewport.width as i32,
                height: viewport.height as i32,
            },
        };
        self.send(scroll, None).await
    }

    async fn swipe_within(
        &mut self,
        container: &Locator,
        direction: Direction,
    ) -> Result<(), Halt> {
        let found = self.find(container, IntendedUse::Anything).await?;
        let scroll = Input::Scroll {
            direction,
            element: Some(found.index),
            area: found.element().bounds,
        };
        self.send(scroll, Some(&found)).await
    }

    /// Scrolls the target into view. It need not be hittable there.
    pub(super) async fn scroll_into_view(&mut self, target: &Locator) -> Result<(), Halt> {
        let found = self.find(target, IntendedUse::Anything).await?;
        let tree = &found.observation.tree;
        let aim = self.surface.driver.aim(tree, found.index).await?;
        self.surface.append(EventKind::Aim {
            element: found.index,
            aim,
        })?;
        self.settle().await
    }

    /// Judges an assertion whose outcome no wait can change.
    async fn assert_at_once(&mut self, action: Action) -> Result<(), Halt> {
        let tree = self.surface.current().await?.tree;
        let redacted = self.recorder().redact(action)?;
        Ok(assertions::judge(&redacted, &tree)?)
    }

    /// Waits for an assertion about the screen to hold.
    async fn assert(&mut self, action: &Action) -> Result<(), Halt> {
        if let Action::WaitFor { target }
        | Action::AssertExists { target }
        | Action::AssertValue { target, .. }
        | Action::AssertState { target, .. }
        | Action::AssertText { target, .. } = action
        {
            let redacted = self.recorder().redact(action.clone())?;
            let is_shown = |tree: &Tree| {
                locate::resolve(target, tree, IntendedUse::Anything).is_some()
                    || assertions::judge(&redacted, tree).is_ok()
            };
            self.search_lists(target, is_shown).await?;
        }
        if self.held_in_passing(action).await? {
            return Ok(());
        }
        let recorder = self.recorder().clone();
        self.wait_until(|tree| {
            // A secret may be discovered during the wait. Later trees have its placeholder, so the
            // action is redacted again for each of them.
            let redacted = recorder.redact(action.clone());
            assertions::judge(redacted.as_ref().unwrap_or(action), tree)
        })
        .await
    }

    /// Whether the assertion is about something that the latest input showed, and that has gone again.
    async fn held_in_passing(&mut self, action: &Action) -> Result<bool, Halt> {
        let is_about_presence = matches!(
            action,
            Action::WaitFor { .. } | Action::AssertExists { .. } | Action::AssertText { .. }
        );
        if !is_about_presence || !self.surface.driver.is_device() {
            return Ok(false);
        }
        let redacted = self.recorder().redact(action.clone())?;
        let holds = |tree: &Tree| assertions::judge(&redacted, tree).is_ok();
        if holds(&self.surface.current().await?.tree) {
            return Ok(false);
        }
        self.judged_on = self.surface.transients.find(holds);
        Ok(self.judged_on.is_some())
    }

    async fn press(&mut self, key: &str, target: Option<&Locator>, times: u32) -> Result<(), Halt> {
        let mut first_target = match target {
            Some(target) => Some(self.find(target, IntendedUse::Tap).await?),
            None => None,
        };
        for _ in 0..times {
            // Only the first press goes to the target. The others go wherever the focus is.
            let found = first_target.take();
            let press = Input::Key {
                key: key.to_owned(),
                element: found.as_ref().map(|found| found.index),
            };
            self.deliver(press, found.as_ref()).await?;
        }
        self.settle().await
    }

    /// Gives files to a file input, even a hidden one. Any other target is tapped for its chooser.
    async fn upload(&mut self, target: &Locator, files: &[String]) -> Result<(), Halt> {
        let upload = |found: &Found| Input::Upload {
            element: found.index,
            point: found.point,
            files: files.to_vec(),
        };
        let found = self.find(target, IntendedUse::Tap).await?;
        if is_field_of_kind(&found, "file") {
            self.send(upload(&found), Some(&found)).await
        } else {
            self.touch(target, IntendedUse::Tap, upload).await
        }
    }

    /// Sets the option of a native list directly. Any other list is opened, and the option tapped.
    async fn select(&mut self, target: &Locator, option: String) -> Result<(), Halt> {
        let found = self.find(target, IntendedUse::Select).await?;
        if is_field_of_kind(&found, "select") {
            let select = |found: &Found| Input::Select {
                element: found.index,
                option: option.clone(),
            };
            return self.touch(target, IntendedUse::Select, select).await;
        }
        let list = found.element();
        let is_open = list.role == "listbox" || list.expanded == Some(true);
        if !is_open {
            let open = |found: &Found| Input::Tap { point: found.point };
            self.touch(target, IntendedUse::Select, open).await?;
        }
        let tree = self.surface.current().await?.tree;
        self.tap(&option_locator(&tree, option)).await
    }

    async fn drag(&mut self, from: &Locator, to: Option<&Locator>, by: Point) -> Result<(), Halt> {
        let start = self
            .find_hittable(from, IntendedUse::Tap, self.deadline())
            .await?;
        let end = match to {
            Some(to) => {
                // Aiming at the start may have scrolled the screen.
                self.surface.observe().await?;
                self.find(to, IntendedUse::Anything).await?.point
            }
            None => Point {
                x: start.point.x.saturating_add(by.x),
                y: start.point.y.saturating_add(by.y),
            },
        };
        // A slider follows the finger at once.
        let picks_up =
            to.is_some() && self.surface.driver.is_device() && start.element().role != "slider";
        let drag = Input::Drag {
            from: start.point,
            to: end,
            duration_ms: DRAG_DURATION_MS,
            picks_up,
        };
        self.send(drag, Some(&start)).await
    }
}

fn is_field_of_kind(found: &Found, kind: &str) -> bool {
    let field = found.element().field.as_ref();
    field.is_some_and(|field| field.kind == kind)
}

/// Returns the locator for an option of an open list. It uses the role if the screen has options.
fn option_locator(tree: &Tree, option: String) -> Locator {
    let has_options = tree.elements.iter().any(|element| element.role == "option");
    if !has_options {
        return Locator::Phrase(option);
    }
    let by_role = Query {
        role: Some("option".into()),
        label: Some(option.into()),
        ..Query::default()
    };
    by_role.into()
}
