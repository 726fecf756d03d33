//! Checks a replayed step against the recorded one.
//!
//! The step must show the same screen, send the same writes and raise no new fault.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use retap_engine::checks;
use retap_engine::runner::Expectation;
use retap_engine::screen::name;
use retap_engine::screen::page::Page;
use retap_store::text::clip;
use retap_store::{
    Authority, Error, EventKind, Failure, FailureCode, Finding, Hash, LoggedEvent, Recorder,
    Result, Run, Severity, Signal, Tree, lock,
};
use tracing::debug;

use super::replay::Mode;
use super::script::RecordedStep;
use crate::inspect::compare::{Comparison, History, ScreenPart};
use crate::inspect::legibility::{self, Rendered};
use crate::support::pictures;

/// How often one screenshot is taken again while it differs from the recorded one.
const MAX_RETAKES: usize = 3;
const MAX_LINES_SHOWN: usize = 12;
const MAX_LINE_LENGTH: usize = 200;

/// The state of the comparison between a recording and its replay, shared by all steps.
pub(super) struct ReplayChecker {
    pub mode: Mode,
    recording: Arc<Run>,
    recorded: History,
    recorded_findings: Vec<Finding>,
    recorder: Recorder,
    replay: Mutex<ReplayState>,
    retakes: AtomicUsize,
}

struct ReplayState {
    history: History,
    /// The first finding that the recording does not have.
    new_fault: Option<Finding>,
    /// The first error in reading a log. It is kept here because an expectation cannot return one.
    error: Option<Error>,
}

impl ReplayChecker {
    pub fn new(recording: &Arc<Run>, recorder: &Recorder, mode: Mode) -> Result<Self> {
        let recorded = History::of(Arc::clone(recording))?;
        let mut history = History::following(recorder)?;
        if !matches!(mode, Mode::Live) {
            history.use_clock_of(&recorded);
        }
        let findings = checks::findings(recording)?;
        Ok(Self {
            mode,
            recording: Arc::clone(recording),
            recorded,
            recorded_findings: findings,
            recorder: recorder.clone(),
            replay: Mutex::new(ReplayState {
                history,
                new_fault: None,
                error: None,
            }),
            retakes: AtomicUsize::new(0),
        })
    }

    pub fn retakes(&self) -> usize {
        self.retakes.load(Ordering::Relaxed)
    }

    /// Fails if either log could not be read.
    pub fn check_health(&self) -> Result<()> {
        let mut playbacks = self.mode.playbacks().iter();
        let error = playbacks.find_map(|playback| playback.take_error());
        match error.or_else(|| lock(&self.replay).error.take()) {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    /// Reads the replay's new events and runs a check. An error is kept for `check_health`.
    fn check(
        &self,
        check: impl FnOnce(&ReplayState) -> Result<Option<Failure>>,
    ) -> Option<Failure> {
        let mut replay = lock(&self.replay);
        let outcome = self.catch_up(&mut replay).and_then(|()| check(&replay));
        match outcome {
            Ok(failure) => failure,
            Err(error) => {
                debug!(code = %error.code, "a log could not be read for the comparison");
                replay.error.get_or_insert(error);
                None
            }
        }
    }

    fn catch_up(&self, replay: &mut ReplayState) -> Result<()> {
        let events = replay.history.catch_up()?;
        // Deriving findings reads the whole log, so it is done only when one may have been added.
        if events.iter().any(|event| self.may_be_fault(event)) {
            let findings = checks::findings(&self.recorder.view()?)?;
            replay.new_fault = findings
                .into_iter()
                .find(|finding| self.is_new_fault(finding));
        }
        Ok(())
    }

    fn may_be_fault(&self, event: &LoggedEvent) -> bool {
        let is_new_build = matches!(self.mode, Mode::NewFrontend { .. });
        match &event.kind {
            EventKind::Signal(Signal::Exception { .. } | Signal::MappedStack(_)) => {
                !matches!(self.mode, Mode::Offline { .. })
            }
            EventKind::Signal(Signal::Response(response)) if is_new_build => response.status >= 400,
            EventKind::Signal(Signal::Response(response)) => {
                matches!(self.mode, Mode::Live) && response.status >= 500
            }
            _ => false,
        }
    }

    fn is_new_fault(&self, finding: &Finding) -> bool {
        // A new build that lacks one of its own files is broken, whatever the finding's severity.
        let is_severe =
            finding.severity >= Severity::High || matches!(self.mode, Mode::NewFrontend { .. });
        let is_about_a_step =
            ["flow_assertion_failed", "auth_failed"].contains(&finding.kind.as_str());
        is_severe
            && !is_about_a_step
            && finding.authority == Authority::Deterministic
            && !self
                .recorded_findings
                .iter()
                .any(|recorded| checks::has_same_cause(recorded, finding))
    }
}

/// What one replayed step must do.
pub(super) struct StepExpectation {
    checker: Arc<ReplayChecker>,
    /// The step's index in both logs.
    position: usize,
    is_judged: bool,
    failed: bool,
    timeout: Duration,
    /// The tree and the screenshot of the screen that the step produced, if it was a new one.
    screen: Option<(Hash, Hash)>,
    retakes: AtomicUsize,
}

impl StepExpectation {
    pub fn new(checker: &Arc<ReplayChecker>, position: usize, recorded: &RecordedStep<'_>) -> Self {
        Self {
            checker: Arc::clone(checker),
            position,
            is_judged: recorded.is_judged,
            failed: recorded.failed,
            timeout: recorded.screen_timeout,
            screen: recorded
                .screen
                .and_then(|screen| Some((screen.tree, screen.screenshot?))),
            retakes: AtomicUsize::new(0),
        }
    }

    fn divergence(&self, replay: &History) -> Result<Option<Failure>> {
        let before = self.checker.recorded.after_step(self.position);
        let (Some(before), Some(after)) = (before, replay.after_step(self.position)) else {
            return Ok(None);
        };
        let comparison = Comparison { before, after };
        if let Some(failure) = screen_difference(&comparison)? {
            return Ok(Some(failure));
        }
        // Offline, the recorded build runs against the log, so its writes need no comparison.
        if matches!(self.checker.mode, Mode::Offline { .. }) {
            return Ok(None);
        }
        let differences = comparison.write_differences(["the recording", "the replay"]);
        Ok(differences.into_iter().next().map(diverged))
    }

    fn unanswered_request(&self) -> Option<Failure> {
        let playbacks = self.checker.mode.playbacks().iter();
        let unanswered: Vec<_> = playbacks
            .flat_map(|playback| playback.unanswered())
            .collect();
        let first = unanswered.first()?;
        let message = format!("the page made a request that has no recorded answer: {first}");
        Some(diverged(message).comparing("(no such request)", unanswered.join("\n")))
    }

    fn legibility_failure(&self, tree: &Tree, png: &[u8]) -> Result<Option<Failure>> {
        let Some((recorded_tree, screenshot)) = self.screen else {
            return Ok(None);
        };
        let recording = &self.checker.recording;
        let before = Rendered {
            tree: &recording.tree(recorded_tree)?,
            picture: pictures::screenshot(recording, screenshot)?,
        };
        let after = Rendered {
            tree,
            picture: pictures::decode(png)?,
        };
        let faults = legibility::faults(&before, &after);
        if faults.is_empty() {
            return Ok(None);
        }
        let message = format!("the screen {:?} is visibly broken", name::of(tree));
        Ok(Some(diverged(message).comparing(
            "(all of it can be read)",
            format_lines(faults),
        )))
    }
}

impl Expectation for StepExpectation {
    fn judge(&self, _tree: &Tree) -> Result<(), Failure> {
        if !self.is_judged {
            return Ok(());
        }
        match self
            .checker
            .check(|replay| self.divergence(&replay.history))
        {
            Some(failure) => Err(failure),
            None => Ok(()),
        }
    }

    fn timeout(&self) -> Option<Duration> {
        Some(self.timeout)
    }

    fn immediate_failure(&self) -> Option<Failure> {
        if let Some(failure) = self.unanswered_request() {
            return Some(failure);
        }
        if self.failed && matches!(self.checker.mode, Mode::Offline { .. }) {
            return Some(diverged(
                "the step passed, but it failed in the recording".into(),
            ));
        }
        self.checker.check(|replay| {
            let Some(fault) = &replay.new_fault else {
                return Ok(None);
            };
            let mut message = format!("the recording has no such {}: {}", fault.kind, fault.title);
            if let Some(source) = &fault.source {
                message += &format!(" at {source}");
            }
            Ok(Some(diverged(message)))
        })
    }

    fn wants_retake(&self, png: &[u8]) -> bool {
        let Mode::Offline {
            retakes_screens: true,
            ..
        } = self.checker.mode
        else {
            return false;
        };
        let differs = self
            .screen
            .is_some_and(|(_, recorded)| recorded != Hash::of(png));
        if !differs {
            return false;
        }
        let earlier_retakes = self.retakes.fetch_add(1, Ordering::Relaxed);
        if earlier_retakes >= MAX_RETAKES {
            debug!(
                position = self.position,
                "the screenshot still differs after the last retake"
            );
            return false;
        }
        debug!(
            position = self.position,
            retake = earlier_retakes + 1,
            "retaking a screenshot that differs"
        );
        self.checker.retakes.fetch_add(1, Ordering::Relaxed);
        true
    }

    fn judge_screenshot(&self, tree: &Tree, png: &[u8]) -> Option<Failure> {
        if !self.is_judged || !matches!(self.checker.mode, Mode::NewFrontend { .. }) {
            return None;
        }
        self.checker.check(|_| self.legibility_failure(tree, png))
    }
}

pub(super) fn screen_difference(comparison: &Comparison<'_>) -> Result<Option<Failure>> {
    let (Some(recorded), Some(now)) = (comparison.before.shown()?, comparison.after.shown()?)
    else {
        return Ok(None);
    };
    let changes = comparison.screens(&recorded, &now)?;
    if changes.is_other_page {
        let expected = Page::of(&recorded.tree.location).to_string();
        let actual = Page::of(&now.tree.location).to_string();
        let failure = diverged("the app is somewhere else than in the recording".into());
        return Ok(Some(failure.comparing(expected, actual)));
    }
    if changes.differences.is_empty() {
        return Ok(None);
    }
    let text = |fact: &&ScreenPart| fact.text.clone();
    let mut expected = Vec::new();
    let mut actual = Vec::new();
    for change in &changes.differences {
        expected.extend(change.before.iter().map(text));
        actual.extend(change.after.iter().map(text));
    }
    // Excused lines are no difference alone, but they may be what replaced the missing lines.
    if actual.is_empty() {
        actual.extend(changes.excused.after.iter().map(text));
    }
    let message = format!(
        "the screen {:?} differs from the recording",
        name::of(&now.tree)
    );
    Ok(Some(
        diverged(message).comparing(format_lines(expected), format_lines(actual)),
    ))
}

fn diverged(message: String) -> Failure {
    Failure::new(FailureCode::Diverged, message)
}

fn format_lines(lines: Vec<String>) -> String {
    if lines.is_empty() {
        return "(nothing there)".into();
    }
    let first = lines.iter().take(MAX_LINES_SHOWN);
    let mut shown: Vec<String> = first.map(|line| clip(line, MAX_LINE_LENGTH)).collect();
    if lines.len() > MAX_LINES_SHOWN {
        shown.push(format!("and {} more", lines.len() - MAX_LINES_SHOWN));
    }
    shown.join("\n")
}
