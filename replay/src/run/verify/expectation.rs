//! What a replayed step must do to count as the recorded one: show its screen, send its writes and raise no new fault.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use retap_engine::checks;
use retap_engine::runner::Expectation;
use retap_engine::screen::name;
use retap_engine::screen::page::Page;
use retap_store::text::clip;
use retap_store::{
    Authority, Error, EventKind, Failure, FailureCode, Finding, Hash, Logged, Recorder, Result,
    Run, Severity, Signal, Tree, lock,
};

use super::legibility;
use super::replay::Mode;
use super::script::Recorded;
use crate::inspect::compare::{Comparison, Fact, History};
use crate::support::pictures;

/// How often one screenshot is taken again while it differs from the recorded one.
const MAX_RETAKES: usize = 3;
const MAX_LINES_SHOWN: usize = 12;
const MAX_LINE_LENGTH: usize = 200;

/// Knows both runs, for the whole of a replay.
pub(super) struct Referee {
    pub mode: Mode,
    recording: Arc<Run>,
    recorded: History,
    recorded_findings: HashSet<String>,
    recorder: Recorder,
    replay: Mutex<ReplayState>,
    retakes: AtomicUsize,
}

struct ReplayState {
    history: History,
    /// The first finding that the recording does not have.
    new_fault: Option<Finding>,
    /// An expectation cannot return an error, so the first waits here.
    error: Option<Error>,
}

impl Referee {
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
            recorded_findings: findings.into_iter().map(|finding| finding.id).collect(),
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

    /// Reads the replay's new events and asks a question about it.
    fn ask(
        &self,
        question: impl FnOnce(&ReplayState) -> Result<Option<Failure>>,
    ) -> Option<Failure> {
        let mut replay = lock(&self.replay);
        let answer = self.catch_up(&mut replay).and_then(|()| question(&replay));
        answer.unwrap_or_else(|error| {
            replay.error.get_or_insert(error);
            None
        })
    }

    fn catch_up(&self, replay: &mut ReplayState) -> Result<()> {
        let events = replay.history.catch_up()?;
        // Deriving findings reads the whole log, so it is done only when one may have been added.
        if replay.new_fault.is_none() && events.iter().any(|event| self.may_be_fault(event)) {
            let findings = checks::findings(&self.recorder.view()?)?;
            replay.new_fault = findings
                .into_iter()
                .find(|finding| self.is_new_fault(finding));
        }
        Ok(())
    }

    fn may_be_fault(&self, event: &Logged) -> bool {
        let is_new_build = matches!(self.mode, Mode::NewFrontend { .. });
        match &event.kind {
            EventKind::Signal(Signal::Exception { .. }) => {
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
        // A new build that lacks one of its own files is broken, however mild that finding is elsewhere.
        let is_grave =
            finding.severity >= Severity::High || matches!(self.mode, Mode::NewFrontend { .. });
        let is_about_a_step =
            ["flow_assertion_failed", "auth_failed"].contains(&finding.kind.as_str());
        is_grave
            && !is_about_a_step
            && finding.authority == Authority::Deterministic
            && !self.recorded_findings.contains(&finding.id)
    }
}

pub(super) struct AsRecorded {
    referee: Arc<Referee>,
    /// Of the step, in both logs.
    position: usize,
    is_judged: bool,
    failed: bool,
    timeout: Duration,
    /// The tree and the screenshot of the screen that the step produced, if it was a new one.
    screen: Option<(Hash, Hash)>,
    retakes: AtomicUsize,
}

impl AsRecorded {
    pub fn new(referee: &Arc<Referee>, position: usize, recorded: &Recorded<'_>) -> Self {
        Self {
            referee: Arc::clone(referee),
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
        let before = self.referee.recorded.after_step(self.position);
        let (Some(before), Some(after)) = (before, replay.after_step(self.position)) else {
            return Ok(None);
        };
        let comparison = Comparison { before, after };
        if let Some(failure) = other_screen(&comparison)? {
            return Ok(Some(failure));
        }
        // The recorded build sends what it sent then, and the log answers it.
        if matches!(self.referee.mode, Mode::Offline { .. }) {
            return Ok(None);
        }
        let differences = comparison.write_differences(["the recording", "the replay"]);
        Ok(differences.into_iter().next().map(diverged))
    }

    fn unanswered_request(&self) -> Option<Failure> {
        let playbacks = self.referee.mode.playbacks().iter();
        let unanswered: Vec<_> = playbacks
            .flat_map(|playback| playback.unanswered())
            .collect();
        let first = unanswered.first()?;
        let message = format!("the page made a request that has no recorded answer: {first}");
        Some(diverged(message).comparing("(no such request)", unanswered.join("\n")))
    }

    fn broken_look(&self, tree: &Tree, png: &[u8]) -> Result<Option<Failure>> {
        let Some((recorded_tree, screenshot)) = self.screen else {
            return Ok(None);
        };
        let recording = &self.referee.recording;
        let before = legibility::Drawn {
            tree: &recording.tree(recorded_tree)?,
            picture: pictures::screenshot(recording, screenshot)?,
        };
        let after = legibility::Drawn {
            tree,
            picture: pictures::decode(png)?,
        };
        let faults = legibility::faults(&before, &after);
        if faults.is_empty() {
            return Ok(None);
        }
        let message = format!("the screen {:?} is visibly broken", name::of(tree));
        Ok(Some(
            diverged(message).comparing("(all of it can be read)", listed(faults)),
        ))
    }
}

impl Expectation for AsRecorded {
    fn judge(&self, _tree: &Tree) -> Result<(), Failure> {
        if !self.is_judged {
            return Ok(());
        }
        match self.referee.ask(|replay| self.divergence(&replay.history)) {
            Some(failure) => Err(failure),
            None => Ok(()),
        }
    }

    fn timeout(&self) -> Option<Duration> {
        Some(self.timeout)
    }

    fn objection(&self) -> Option<Failure> {
        if let Some(failure) = self.unanswered_request() {
            return Some(failure);
        }
        if self.failed && matches!(self.referee.mode, Mode::Offline { .. }) {
            return Some(diverged(
                "the step passed, but it failed in the recording".into(),
            ));
        }
        self.referee.ask(|replay| {
            Ok(replay.new_fault.as_ref().map(|finding| {
                diverged(format!(
                    "the recording has no such {}: {}",
                    finding.kind, finding.title
                ))
            }))
        })
    }

    fn wants_retake(&self, png: &[u8]) -> bool {
        let Mode::Offline {
            retakes_screens: true,
            ..
        } = self.referee.mode
        else {
            return false;
        };
        let differs = self
            .screen
            .is_some_and(|(_, recorded)| recorded != Hash::of(png));
        let retakes = differs && self.retakes.fetch_add(1, Ordering::Relaxed) < MAX_RETAKES;
        self.referee
            .retakes
            .fetch_add(retakes.into(), Ordering::Relaxed);
        retakes
    }

    fn judge_screenshot(&self, tree: &Tree, png: &[u8]) -> Option<Failure> {
        if !self.is_judged || !matches!(self.referee.mode, Mode::NewFrontend { .. }) {
            return None;
        }
        self.referee.ask(|_| self.broken_look(tree, png))
    }
}

fn other_screen(comparison: &Comparison<'_>) -> Result<Option<Failure>> {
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
    let text = |fact: &&Fact| fact.text.clone();
    let differences = changes.differences.iter();
    let expected = differences
        .clone()
        .flat_map(|change| &change.before)
        .map(text);
    let mut actual: Vec<_> = differences
        .flat_map(|change| &change.after)
        .map(text)
        .collect();
    // What came by itself is no difference alone, but it may be what stands in the place of the missing lines.
    if actual.is_empty() {
        actual.extend(changes.excused.after.iter().map(text));
    }
    let message = format!(
        "the screen {:?} differs from the recording",
        name::of(&now.tree)
    );
    Ok(Some(
        diverged(message).comparing(listed(expected.collect()), listed(actual)),
    ))
}

fn diverged(message: String) -> Failure {
    Failure::new(FailureCode::Diverged, message)
}

fn listed(lines: Vec<String>) -> String {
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
