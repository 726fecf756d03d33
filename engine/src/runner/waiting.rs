//! The retry loops of a step, which wait for a condition, an element, or a point to touch.

use retap_store::{
    Aim, Element, EventKind, Failure, FailureCode, Input, InputTarget, Locator, Point, Result, Tree,
};
use tokio::time::{Duration, Instant};
use tracing::debug;

use super::Halt;
use super::attempt::Attempt;
use super::surface::Observation;
use crate::screen::locate::{self, IntendedUse};

/// How often a blocked target is tried again. What covers it can go away with no change to the tree.
const BLOCKED_RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// How long a notification banner is waited for, whatever the step's timeout. Both systems show one for less.
const BANNER_TIMEOUT: Duration = Duration::from_secs(10);

/// An element that a locator matched.
pub(super) struct Found {
    pub observation: Observation,
    /// The element's index in the observation's tree.
    pub index: usize,
    pub point: Point,
    partial_match: Option<String>,
}

impl Found {
    pub fn element(&self) -> &Element {
        &self.observation.tree.elements[self.index]
    }

    /// Describes the element for the log.
    pub fn to_aimed(&self) -> InputTarget {
        let element = self.element();
        InputTarget {
            observation: self.observation.seq,
            element: self.index,
            locator: locate::describe(&self.observation.tree, self.index),
            role: element.role.clone(),
            label: element.name().to_owned(),
            bounds: element.bounds,
            partial_match: self.partial_match.clone(),
        }
    }
}

impl Attempt<'_> {
    /// Waits for a screen on which `judge` holds. If it had to wait, it then also waits for idle.
    pub async fn wait_until(
        &mut self,
        judge: impl Fn(&Tree) -> Result<(), Failure> + Send,
    ) -> Result<(), Halt> {
        let deadline = self.deadline();
        let mut has_waited = false;
        let observation = loop {
            let observation = self.surface.current().await?;
            let Err(failure) = judge(&observation.tree) else {
                break observation;
            };
            debug!(code = failure.code.as_str(), "the condition does not hold");
            if !self.surface.observe_after_change(deadline).await? {
                return Err(self.timed_out(failure).await);
            }
            has_waited = true;
        };
        if has_waited {
            self.settle().await?;
            // Something short-lived, such as a toast, counts even if it has gone by now.
            let settled = self.surface.current().await?;
            if judge(&settled.tree).is_err() {
                self.judged_on = Some(observation.seq);
            }
        }
        Ok(())
    }

    /// Waits for the locator to match one element.
    pub async fn find(&mut self, target: &Locator, need: IntendedUse) -> Result<Found, Halt> {
        self.search_lists_for(target, need).await?;
        self.find_before(target, need, self.deadline()).await
    }

    async fn find_before(
        &mut self,
        target: &Locator,
        need: IntendedUse,
        deadline: Instant,
    ) -> Result<Found, Halt> {
        loop {
            let observation = self.surface.current().await?;
            let target = self.recorder().redact(target.clone())?;
            let refusal = match locate::choose(&target, &observation.tree, need) {
                Ok(choice) => {
                    let point = observation.tree.elements[choice.element].bounds.center();
                    return Ok(Found {
                        observation,
                        index: choice.element,
                        point,
                        partial_match: choice.partial_match,
                    });
                }
                Err(refusal) => refusal,
            };
            debug!(
                code = miss_code(&target, &observation.tree, need),
                "the locator does not match one element"
            );
            if !self.surface.observe_after_change(deadline).await? {
                let failure = refusal.into_failure(&target, &observation.tree, need);
                return Err(self.timed_out(failure).await);
            }
        }
    }

    /// Waits for the target to exist, stop moving and be hittable.
    pub async fn find_hittable(
        &mut self,
        target: &Locator,
        need: IntendedUse,
        mut deadline: Instant,
    ) -> Result<Found, Halt> {
        let mut has_hidden_keyboard = false;
        let banner_deadline = Instant::now() + BANNER_TIMEOUT;
        loop {
            let found = self.find_before(target, need, deadline).await?;
            let reason = match self.aim(&found, need).await? {
                Aim::Ready { point } => return Ok(Found { point, ..found }),
                Aim::Stale if Instant::now() < deadline => {
                    debug!("the target was replaced, so the screen is read again");
                    self.surface.observe().await?;
                    continue;
                }
                Aim::UnderKeyboard if !has_hidden_keyboard => {
                    debug!("hiding the keyboard, which covers the target");
                    has_hidden_keyboard = true;
                    self.send(Input::HideKeyboard, None).await?;
                    continue;
                }
                Aim::UnderKeyboard => "is covered by the keyboard".into(),
                Aim::UnderBanner => {
                    deadline = deadline.max(banner_deadline);
                    "is covered by a notification".into()
                }
                Aim::Stale => "keeps being replaced".into(),
                Aim::Blocked { reason } => reason,
            };
            let code = FailureCode::NotHittable;
            debug!(
                code = code.as_str(),
                enabled = found.element().enabled,
                "the target cannot be touched"
            );
            let retry_at = deadline.min(Instant::now() + BLOCKED_RETRY_INTERVAL);
            if !self.surface.observe_after_change(retry_at).await? {
                let message = format!("{} {reason}", found.element().summary());
                return Err(self.timed_out(Failure::new(code, message)).await);
            }
        }
    }

    /// Asks the driver where to touch the element, and logs the answer.
    async fn aim(&mut self, found: &Found, need: IntendedUse) -> Result<Aim> {
        let aim = if found.element().enabled || need == IntendedUse::Anything {
            let tree = &found.observation.tree;
            self.surface.driver.aim(tree, found.index).await?
        } else {
            Aim::Blocked {
                reason: "is disabled".into(),
            }
        };
        // Aiming may have scrolled the screen.
        self.surface.cached_screenshot = None;
        self.surface.append(EventKind::Aim {
            element: found.index,
            aim: aim.clone(),
        })?;
        Ok(aim)
    }

    /// Waits for the target to be hittable, sends the input once, and waits for idle.
    pub async fn touch(
        &mut self,
        target: &Locator,
        need: IntendedUse,
        input_for: impl Fn(&Found) -> Input + Send,
    ) -> Result<(), Halt> {
        self.touch_without_settling(target, need, input_for).await?;
        self.settle().await
    }

    /// Returns the element that got the input.
    pub async fn touch_without_settling(
        &mut self,
        target: &Locator,
        need: IntendedUse,
        input_for: impl Fn(&Found) -> Input + Send,
    ) -> Result<Found, Halt> {
        self.search_lists_for(target, need).await?;
        let deadline = self.deadline();
        loop {
            let found = self.find_hittable(target, need, deadline).await?;
            let is_delivered = self.deliver(input_for(&found), Some(&found)).await?;
            if is_delivered {
                return Ok(found);
            }
            debug!("the target moved away, so nothing was sent");
            if Instant::now() >= deadline {
                let message = format!("{target} keeps moving away");
                return Err(Failure::new(FailureCode::NotHittable, message).into());
            }
        }
    }

    /// Adds to a failure how long the step waited, and what the app was still doing.
    pub async fn timed_out(&mut self, mut failure: Failure) -> Halt {
        let timeout_ms = self.timeout.as_millis();
        debug!(timeout_ms, "the wait timed out");
        let mut details = format!("waited {timeout_ms} ms");
        if let Ok(probe) = self.surface.driver.probe().await {
            if !probe.sample.busy.is_empty() {
                details += &format!("; still changing: {}", probe.sample.busy.join(", "));
            }
            self.surface.append(EventKind::Idle(probe.sample)).ok();
        }
        // The last of several lines may hold a selector, which must stay easy to copy.
        let separator = if failure.message.contains('\n') {
            '\n'
        } else {
            ' '
        };
        failure.message += &format!("{separator}({details})");
        failure.into()
    }
}

/// Returns the code with which the locator would fail now.
///
/// Building a failure is slow, so this is called only inside a log macro, which evaluates its
/// fields only if logging is on.
fn miss_code(target: &Locator, tree: &Tree, need: IntendedUse) -> Option<String> {
    let refusal = locate::choose(target, tree, need).err()?;
    let failure = refusal.into_failure(target, tree, need);
    Some(failure.code.to_string())
}
