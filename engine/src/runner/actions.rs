//! Turns one step into waits and inputs.

use retap_store::{
    Action, Aim, Aimed, EventKind, Failure, FailureCode, Input, Locator, Point, Query, Rect,
    Result, Step, Tree,
};
use tokio::time::{Duration, Instant, sleep};

use super::surface::{Observation, SurfaceState};
use super::{Expectation, Halt};
use crate::driver::Acted;
use crate::screen::assertions;
use crate::screen::locate::{self, Need};

const DRAG_MS: u64 = 300;
/// What covers a target can go away with no change to the tree, so a blocked one is tried again this often.
const BLOCKED_RETRY: Duration = Duration::from_millis(100);

/// One step under way.
pub(super) struct Attempt<'a> {
    pub stage: &'a mut SurfaceState,
    pub step: Step,
    index: usize,
    timeout: Duration,
    announced: bool,
    /// Cleared once the step has scrolled through them.
    pub may_search_lists: bool,
    pub still_changing: Vec<String>,
    /// The observation on which a condition held, if the screen has since moved on.
    pub judged_on: Option<u64>,
    /// What an earlier run was told at this `assert_ai` step.
    pub recorded_answer: Option<Result<retap_store::ModelAnswer, Failure>>,
}

/// An element that a locator matched.
pub(super) struct Found {
    pub observation: Observation,
    pub element: usize,
    pub point: Point,
    partial_match: Option<String>,
}

impl Found {
    fn aimed(&self) -> Aimed {
        let element = &self.observation.tree.elements[self.element];
        Aimed {
            observation: self.observation.seq,
            element: self.element,
            locator: locate::describe(&self.observation.tree, self.element),
            role: element.role.clone(),
            label: element.name().to_owned(),
            bounds: element.bounds,
            partial_match: self.partial_match.clone(),
        }
    }
}

impl<'a> Attempt<'a> {
    pub fn new(stage: &'a mut SurfaceState, step: Step, index: usize, timeout: Duration) -> Self {
        Self {
            stage,
            step,
            index,
            timeout,
            announced: false,
            may_search_lists: false,
            still_changing: Vec::new(),
            judged_on: None,
            recorded_answer: None,
        }
    }

    /// Logs the step, once. Typing puts this off until it knows whether its text is a secret.
    pub fn announce(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.announced, true) {
            self.stage.append(EventKind::Step {
                index: self.index,
                step: Box::new(self.step.clone()),
            })?;
            self.stage.steps += 1;
        }
        Ok(())
    }

    pub async fn run(&mut self, expected: Option<&dyn Expectation>) -> Result<(), Halt> {
        if !matches!(self.step.action, Action::Type { .. } | Action::Login { .. }) {
            self.announce()?;
        }
        self.stage.driver.begin_step(&self.step);
        self.seek();
        self.act().await?;
        if self.step.must_settle && !self.still_changing.is_empty() {
            let message = format!(
                "the screen did not come to rest; still changing: {}",
                self.still_changing.join(", ")
            );
            return Err(Failure::new(FailureCode::NotIdle, message).into());
        }
        let Some(expected) = expected else {
            return Ok(());
        };
        self.timeout = self.timeout.max(expected.timeout().unwrap_or_default());
        self.wait_until(|tree| {
            if expected.objection().is_some() {
                Ok(())
            } else {
                expected.judge(tree)
            }
        })
        .await?;
        expected
            .objection()
            .map_or(Ok(()), |objection| Err(objection.into()))
    }

    /// Has a screen that is too large searched for what the step names.
    fn seek(&mut self) {
        let sought = locate::sought_by(&self.step.action);
        if sought.is_empty() {
            return;
        }
        let is_unsearched = |tree: &Tree| {
            tree.is_partial() && !sought.iter().all(|each| tree.searched.contains(each))
        };
        self.stage
            .latest
            .take_if(|observation| is_unsearched(&observation.tree));
        self.stage.driver.seek(sought);
    }

    async fn act(&mut self) -> Result<(), Halt> {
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
            } => {
                self.touch_or_fall_back(&target, |point| Input::LongPress { point, duration_ms })
                    .await
            }
            Action::Hover { target } => {
                self.touch(&target, Need::Anything, |found| Input::Hover {
                    point: found.point,
                })
                .await
            }
            Action::Type { target, text } => self.type_text(target.as_ref(), text).await,
            Action::Select { target, option } => self.select(&target, option).await,
            Action::Upload { target, files } => self.upload(&target, &files).await,
            Action::Press { key, target, times } => self.press(&key, target.as_ref(), times).await,
            Action::Swipe {
                direction,
                within: None,
            } => {
                let viewport = self.stage.current().await?.tree.viewport;
                let area = Rect {
                    x: 0,
                    y: 0,
                    width: viewport.width as i32,
                    height: viewport.height as i32,
                };
                self.send(
                    Input::Scroll {
                        direction,
                        element: None,
                        area,
                    },
                    None,
                )
                .await
            }
            Action::Swipe {
                direction,
                within: Some(within),
            } => {
                let found = self.find(&within, Need::Anything).await?;
                let area = found.observation.tree.elements[found.element].bounds;
                self.send(
                    Input::Scroll {
                        direction,
                        element: Some(found.element),
                        area,
                    },
                    Some(&found),
                )
                .await
            }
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
            Action::Reveal { target } => self.reveal(&target).await,
            Action::AssertNoFinding { finding } => self.assert_no_finding(finding.as_deref()).await,
            Action::AssertAi { claim } => self.assert_ai(claim).await,
            Action::AssertLog { line } => self.assert_log(&line).await,
            Action::Drag { from, to, by } => self.drag(&from, to.as_ref(), by).await,
            Action::Login { email, password } => self.log_in(email, &password).await,
            Action::Request(request) => self.request(&request, self.timeout).await,
            Action::Wait { ms } => {
                sleep(Duration::from_millis(ms)).await;
                self.settle(false).await
            }
            Action::Settle | Action::Screenshot { .. } => self.settle(false).await,
            action @ (Action::WaitFor { .. }
            | Action::AssertScreen { .. }
            | Action::AssertExists { .. }
            | Action::AssertAbsent { .. }
            | Action::AssertText { .. }
            | Action::AssertActivity { .. }
            | Action::AssertPackage { .. }
            | Action::AssertUrl { .. }) => self.assert(&action).await,
        }
    }

    pub async fn tap(&mut self, target: &Locator) -> Result<(), Halt> {
        self.touch_or_fall_back(target, |point| Input::Tap { point })
            .await
    }

    async fn assert(&mut self, action: &Action) -> Result<(), Halt> {
        if let Action::WaitFor { target }
        | Action::AssertExists { target }
        | Action::AssertText { target, .. } = action
        {
            let recorder = &self.stage.feed.recorder;
            let action = recorder.redact(action.clone())?;
            let is_shown = |tree: &Tree| {
                locate::resolve(target, tree, Need::Anything).is_some()
                    || assertions::judge(&action, tree).is_ok()
            };
            self.search_lists(target, is_shown).await?;
        }
        let recorder = self.stage.feed.recorder.clone();
        // A secret may be discovered during the wait, and the trees lose it from then on.
        self.wait_until(|tree| {
            assertions::judge(
                &recorder.redact(action.clone()).unwrap_or(action.clone()),
                tree,
            )
        })
        .await
    }

    /// Waits for a screen on which `judge` holds, and then for idle if it had to wait.
    pub async fn wait_until(
        &mut self,
        judge: impl Fn(&Tree) -> Result<(), Failure> + Send,
    ) -> Result<(), Halt> {
        let (deadline, mut is_settled) = (self.deadline(), true);
        loop {
            let observation = self.stage.current().await?;
            match judge(&observation.tree) {
                Ok(()) if is_settled => return Ok(()),
                Ok(()) => {
                    self.settle(false).await?;
                    // What passes by, like a toast, was seen all the same.
                    if judge(&self.stage.current().await?.tree).is_err() {
                        self.judged_on = Some(observation.seq);
                    }
                    return Ok(());
                }
                Err(failure) if !self.stage.look_again(deadline).await? => {
                    return Err(self.timed_out(failure).await);
                }
                Err(_) => is_settled = false,
            }
        }
    }

    /// Waits for the locator to mean one element.
    pub async fn find(&mut self, target: &Locator, need: Need) -> Result<Found, Halt> {
        self.search_lists_for(target, need).await?;
        self.find_by(target, need, self.deadline()).await
    }

    async fn find_by(
        &mut self,
        target: &Locator,
        need: Need,
        deadline: Instant,
    ) -> Result<Found, Halt> {
        loop {
            let observation = self.stage.current().await?;
            let target = self.stage.feed.recorder.redact(target.clone())?;
            let refusal = match locate::choose(&target, &observation.tree, need) {
                Ok(choice) => {
                    return Ok(Found {
                        point: observation.tree.elements[choice.element].bounds.center(),
                        observation,
                        element: choice.element,
                        partial_match: choice.partial_match,
                    });
                }
                Err(refusal) => refusal,
            };
            if !self.stage.look_again(deadline).await? {
                let failure = refusal.into_failure(&target, &observation.tree, need);
                return Err(self.timed_out(failure).await);
            }
        }
    }

    /// Waits for the target to exist, stop moving and be hittable.
    async fn reach(
        &mut self,
        target: &Locator,
        need: Need,
        deadline: Instant,
    ) -> Result<Found, Halt> {
        let mut has_hidden_keyboard = false;
        loop {
            let found = self.find_by(target, need, deadline).await?;
            let element = &found.observation.tree.elements[found.element];
            let aim = match element.enabled || need == Need::Anything {
                true => {
                    self.stage
                        .driver
                        .aim(&found.observation.tree, found.element)
                        .await?
                }
                false => Aim::Blocked {
                    reason: "is disabled".into(),
                },
            };
            // Aiming may have scrolled.
            self.stage.picture = None;
            self.stage.append(EventKind::Aim {
                element: found.element,
                aim: aim.clone(),
            })?;
            let reason = match aim {
                Aim::Ready { point } => return Ok(Found { point, ..found }),
                Aim::Stale if Instant::now() < deadline => {
                    self.stage.observe().await?;
                    continue;
                }
                Aim::UnderKeyboard if !std::mem::replace(&mut has_hidden_keyboard, true) => {
                    self.send(Input::HideKeyboard, None).await?;
                    continue;
                }
                Aim::UnderKeyboard => "is covered by the keyboard".into(),
                Aim::Stale => "keeps being replaced".into(),
                Aim::Blocked { reason } => reason,
            };
            if !self
                .stage
                .look_again(deadline.min(Instant::now() + BLOCKED_RETRY))
                .await?
            {
                let failure = Failure::new(
                    FailureCode::NotHittable,
                    format!("{} {reason}", element.summary()),
                );
                return Err(self.timed_out(failure).await);
            }
        }
    }

    /// Reaches the target, sends the input once, and waits for idle.
    pub async fn touch(
        &mut self,
        target: &Locator,
        need: Need,
        input: impl Fn(&Found) -> Input + Send,
    ) -> Result<(), Halt> {
        self.search_lists_for(target, need).await?;
        let deadline = self.deadline();
        loop {
            let found = self.reach(target, need, deadline).await?;
            if self.deliver(input(&found), Some(&found)).await? {
                return self.settle(false).await;
            }
            if Instant::now() >= deadline {
                return Err(Failure::new(
                    FailureCode::NotHittable,
                    format!("{target} keeps moving away"),
                )
                .into());
            }
        }
    }

    pub async fn send(&mut self, input: Input, found: Option<&Found>) -> Result<(), Halt> {
        let loads = matches!(
            input,
            Input::Launch { .. } | Input::Open { .. } | Input::Reload
        );
        self.deliver(input, found).await?;
        self.settle(loads).await
    }

    /// Logs the intent, acts, and logs the outcome. `false` if the input missed and the app saw nothing.
    pub async fn deliver(&mut self, input: Input, found: Option<&Found>) -> Result<bool, Halt> {
        self.announce()?;
        let mut revealed = input.clone();
        if let Input::Fill { text, .. }
        | Input::Text { text }
        | Input::Open { url: text }
        | Input::Select { option: text, .. } = &mut revealed
        {
            *text = self.stage.feed.recorder.secrets().reveal(text).into_owned();
        }
        if let Input::SeekInLists { texts } = &mut revealed {
            let secrets = self.stage.feed.recorder.secrets();
            for text in texts {
                *text = secrets.reveal(text).into_owned();
            }
        }
        self.stage.append(EventKind::Intent {
            input,
            target: found.map(|found| Box::new(found.aimed())),
        })?;
        self.stage.latest = None;
        let acted = self.stage.driver.act(&revealed, self.step.dialog).await;
        let failure = match &acted {
            Ok(Acted::Done) => None,
            Ok(Acted::Missed) => Some(Failure::new(
                FailureCode::NotHittable,
                "the target moved away, so nothing was sent",
            )),
            Ok(Acted::Refused(reason)) => Some(Failure::new(FailureCode::ActionFailed, reason)),
            Err(error) => Some(Failure::new(error.code.clone(), &error.message)),
        };
        self.stage.append(EventKind::Outcome {
            failure: failure.clone(),
        })?;
        match (acted?, failure) {
            (Acted::Refused(_), Some(failure)) => {
                self.stage.observe().await?;
                Err(failure.into())
            }
            (acted, _) => Ok(acted == Acted::Done),
        }
    }

    pub async fn settle(&mut self, loads: bool) -> Result<(), Halt> {
        let policy = self.stage.driver.idle_policy();
        self.still_changing = self
            .stage
            .settle(if loads {
                policy.load_timeout
            } else {
                policy.timeout
            })
            .await?;
        Ok(())
    }

    async fn press(&mut self, key: &str, target: Option<&Locator>, times: u32) -> Result<(), Halt> {
        let mut found = match target {
            Some(target) => Some(self.find(target, Need::Tap).await?),
            None => None,
        };
        for _ in 0..times {
            let found = found.take();
            let element = found.as_ref().map(|found| found.element);
            self.deliver(
                Input::Key {
                    key: key.to_owned(),
                    element,
                },
                found.as_ref(),
            )
            .await?;
        }
        self.settle(false).await
    }

    /// A file input takes files even when it is hidden; anything else is tapped for its chooser.
    async fn upload(&mut self, target: &Locator, files: &[String]) -> Result<(), Halt> {
        let input = |found: &Found| Input::Upload {
            element: found.element,
            point: found.point,
            files: files.to_vec(),
        };
        let found = self.find(target, Need::Tap).await?;
        match &found.observation.tree.elements[found.element].field {
            Some(field) if field.kind == "file" => self.send(input(&found), Some(&found)).await,
            _ => self.touch(target, Need::Tap, input).await,
        }
    }

    /// A native list takes the option directly; any other is opened, and the option tapped.
    async fn select(&mut self, target: &Locator, option: String) -> Result<(), Halt> {
        let found = self.find(target, Need::Select).await?;
        let list = &found.observation.tree.elements[found.element];
        if list
            .field
            .as_ref()
            .is_some_and(|field| field.kind == "select")
        {
            return self
                .touch(target, Need::Select, |found| Input::Select {
                    element: found.element,
                    option: option.clone(),
                })
                .await;
        }
        if list.role != "listbox" && list.expanded != Some(true) {
            self.touch(target, Need::Select, |found| Input::Tap {
                point: found.point,
            })
            .await?;
        }
        let has_options = self
            .stage
            .current()
            .await?
            .tree
            .elements
            .iter()
            .any(|element| element.role == "option");
        let by_role = Query {
            role: Some("option".into()),
            label: Some(option.clone()),
            ..Query::default()
        };
        self.tap(&if has_options {
            by_role.into()
        } else {
            Locator::Phrase(option)
        })
        .await
    }

    async fn drag(&mut self, from: &Locator, to: Option<&Locator>, by: Point) -> Result<(), Halt> {
        let start = self.reach(from, Need::Tap, self.deadline()).await?;
        let end = match to {
            Some(to) => {
                // Reaching the start may have scrolled.
                self.stage.observe().await?;
                self.find(to, Need::Anything).await?.point
            }
            None => Point {
                x: start.point.x.saturating_add(by.x),
                y: start.point.y.saturating_add(by.y),
            },
        };
        self.send(
            Input::Drag {
                from: start.point,
                to: end,
                duration_ms: DRAG_MS,
            },
            Some(&start),
        )
        .await
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }

    /// Adds how long the step waited, and what the app was still doing.
    async fn timed_out(&mut self, mut failure: Failure) -> Halt {
        // A last line that holds a selector is left fit to be copied.
        let separator = if failure.message.contains('\n') {
            '\n'
        } else {
            ' '
        };
        failure.message += &format!("{separator}(waited {} ms", self.timeout.as_millis());
        if let Ok(probe) = self.stage.driver.probe().await {
            if !probe.sample.busy.is_empty() {
                failure.message.push_str(&format!(
                    "; still changing: {}",
                    probe.sample.busy.join(", ")
                ));
            }
            self.stage.append(EventKind::Idle(probe.sample)).ok();
        }
        failure.message.push(')');
        failure.into()
    }
}
