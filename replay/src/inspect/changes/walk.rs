//! Compares a replay with its baseline step by step, and tells causes from their consequences.
//!
//! After a handler is lost, every later screen lacks what it would have done, and later steps miss their targets. Such
//! sightings *follow* the first one, so that they do not become changes of their own.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use retap_engine::checks;
use retap_engine::screen::outline;
use retap_store::{
    Authority, EventKind, FailureCode, Finding, Result, Run, Screen, StepSpan, SurfaceId, Timeline,
};

use super::behaviour::{self, own_failure};
use super::content::{self, Edit, line_key};
use super::requests::{self, Requests};
use super::{ChangeKind, Occurrence, Sighting, appearance};
use crate::inspect::compare::{ComparableScreen, Comparison, History, ScreenChanges, WriteChange};
use crate::inspect::diff::ScreenComparer;

/// What a replay showed otherwise than its baseline.
pub(crate) struct RunSightings {
    pub(super) sightings: Vec<Sighting>,
    /// Each step, described as an occurrence of nothing yet.
    pub(super) steps: Vec<Occurrence>,
    pub screens_compared: usize,
    pub screens_identical: usize,
    /// How many inputs could not be performed, so that what they lead to was not checked.
    pub steps_not_performed: usize,
}

/// One step, in the baseline and in the replay.
pub(super) struct StepPair<'a> {
    pub runs: [&'a Run; 2],
    pub old: &'a StepSpan<'a>,
    pub new: &'a StepSpan<'a>,
    pub comparison: Comparison<'a>,
}

/// The screens that a step ended on.
pub(super) struct ScreenPair<'a> {
    pub logged: [&'a Screen; 2],
    pub old: &'a ComparableScreen,
    pub new: &'a ComparableScreen,
    pub changes: ScreenChanges<'a>,
}

/// What one surface showed after the step before.
#[derive(Default)]
struct Previous {
    screen_indexes: (usize, usize),
    /// The lines of the baseline's screen, then those of the replay's.
    lines: [HashSet<String>; 2],
    /// The first sighting on that screen, and the first that is about its layout.
    sighting: Option<usize>,
    layout_sighting: Option<usize>,
    /// The sighting since which the replay is not where the baseline is.
    off_course: Option<usize>,
}

struct Walk<'a> {
    requests: Requests<'a>,
    comparer: ScreenComparer<'a>,
    new_findings: Vec<Finding>,
    found: RunSightings,
    previous: HashMap<SurfaceId, Previous>,
    /// The lines that differ as a consequence of a sighting, by their key.
    consequences: HashMap<String, usize>,
    /// The lines of the baseline that a sighting has found to be gone or reworded.
    lost_lines: HashMap<String, usize>,
    latest_cause: Option<usize>,
}

/// Compares a replay of `recording` with `baseline`, which is the recording itself or an accepted replay of it.
pub(crate) fn compare(
    recording: &Arc<Run>,
    baseline: &Arc<Run>,
    replay: &Arc<Run>,
) -> Result<RunSightings> {
    let clock = History::of(Arc::clone(recording))?;
    let mut old_history = History::of(Arc::clone(baseline))?;
    let mut new_history = History::of(Arc::clone(replay))?;
    old_history.use_clock_of(&clock);
    new_history.use_clock_of(&clock);
    let old = baseline.timeline();
    let new = replay.timeline();
    let requests = Requests::new([&old, &new]);
    let mut walk = Walk {
        new_findings: new_findings(baseline, replay, requests.has_unanswered())?,
        requests,
        comparer: ScreenComparer::new([baseline, replay], [&old, &new]),
        found: RunSightings {
            sightings: Vec::new(),
            steps: Vec::new(),
            screens_compared: 0,
            screens_identical: 0,
            steps_not_performed: 0,
        },
        previous: HashMap::new(),
        consequences: HashMap::new(),
        lost_lines: HashMap::new(),
        latest_cause: None,
    };
    for (position, (old_span, new_span)) in old.steps.iter().zip(&new.steps).enumerate() {
        let (Some(before), Some(after)) = (
            old_history.after_step(position),
            new_history.after_step(position),
        ) else {
            break;
        };
        let step = StepPair {
            runs: [baseline, replay],
            old: old_span,
            new: new_span,
            comparison: Comparison { before, after },
        };
        walk.visit(&step, [&old, &new])?;
    }
    Ok(walk.found)
}

/// The exceptions and crashes of the replay that the baseline lacks.
fn new_findings(baseline: &Run, replay: &Run, has_unanswered: bool) -> Result<Vec<Finding>> {
    let known = checks::findings(baseline)?;
    let mut findings = checks::findings(replay)?;
    findings.retain(|finding| {
        let is_known = known
            .iter()
            .any(|other| checks::has_same_cause(other, finding));
        let is_replays_fault = has_unanswered && behaviour::is_about_no_response(finding);
        ["js_exception", "crash"].contains(&finding.kind.as_str())
            && finding.authority == Authority::Deterministic
            && !is_known
            && !is_replays_fault
    });
    Ok(findings)
}

impl Walk<'_> {
    fn visit(&mut self, step: &StepPair<'_>, timelines: [&Timeline<'_>; 2]) -> Result<()> {
        let before = timelines[0].screen_after(step.old);
        let after = timelines[1].screen_after(step.new);
        self.found.steps.push(Occurrence {
            result: 0,
            step_number: step.old.number,
            action: step.old.step.action.to_string(),
            screen: before.map(|screen| screen.name.clone()).unwrap_or_default(),
            is_consequence: false,
            log_index: self.found.steps.len(),
            screenshots: [before, after].map(|screen| screen?.screenshot),
            marks: Default::default(),
        });
        if own_failure(step.new).is_some() && !step.new.step.action.is_passive() {
            self.found.steps_not_performed += 1;
        }
        let mut previous = self.previous.remove(&step.new.surface).unwrap_or_default();
        // A step that failed in both runs ended whenever each gave up, so its screens say nothing.
        let has_failed_twice = own_failure(step.old).is_some() && own_failure(step.new).is_some();
        if let (Some(before), Some(after), false) = (before, after, has_failed_twice) {
            let old = step.comparison.before.history.screen(before.tree)?;
            let new = step.comparison.after.history.screen(after.tree)?;
            let screens = ScreenPair {
                logged: [before, after],
                changes: step.comparison.screens(&old, &new)?,
                old: &old,
                new: &new,
            };
            self.visit_screens(step, &screens, &mut previous)?;
        } else {
            self.add_causes(step, None, &mut previous);
        }
        if step.new.step.action.is_passive()
            && let Some(sighting) = behaviour::failed_step(step)
        {
            self.add(
                sighting,
                previous
                    .off_course
                    .or(previous.sighting)
                    .or(self.latest_cause),
            );
        }
        self.previous.insert(step.new.surface, previous);
        Ok(())
    }

    /// Adds a sighting at the current step, and returns its position.
    fn add(&mut self, mut sighting: Sighting, follows: Option<usize>) -> usize {
        sighting.step = self.found.steps.len() - 1;
        sighting.follows = follows;
        sighting.comes_after = self.latest_cause;
        self.found.sightings.push(sighting);
        self.found.sightings.len() - 1
    }

    /// Adds what went wrong during the step, and returns the sighting that explains a screen that lags behind.
    fn add_causes(
        &mut self,
        step: &StepPair<'_>,
        screens: Option<&ScreenPair<'_>>,
        previous: &mut Previous,
    ) -> Option<usize> {
        let position = step.new.index;
        let mut cause = None;
        for sighting in self.requests.missing_files(position) {
            let added = self.add(sighting, previous.off_course);
            cause = cause.or(Some(added));
        }
        let missing_file = cause;
        for sighting in behaviour::exceptions(step, &self.new_findings) {
            let added = self.add(sighting, missing_file);
            cause = cause.or(Some(added));
        }
        cause = previous.off_course.or(cause);
        if !step.new.step.action.is_passive()
            && let Some(sighting) = behaviour::failed_step(step)
        {
            let explanation = cause.or_else(|| self.reason_for_missed_target(step, previous));
            cause = Some(self.add(sighting, explanation));
            previous.off_course = cause;
        }

        let writes = requests::writes(step);
        if cause.is_none() && self.has_no_effect(step, screens, previous, &writes) {
            let mut sighting = behaviour::no_effect(step, screens);
            // One handler may serve many controls, and what it sent says which handler it is.
            sighting
                .keys
                .extend(writes.iter().flat_map(|(_, write)| write.keys.clone()));
            cause = Some(self.add(sighting, None));
        }
        let mut changed_request = None;
        for (change, sighting) in writes {
            if change == WriteChange::Altered {
                // It gets the recorded response, so the screens go on as they did.
                changed_request = Some(self.add(sighting, previous.off_course));
            } else {
                let added = self.add(sighting, cause);
                cause = cause.or(Some(added));
            }
        }
        for sighting in self.requests.changed_reads(step) {
            changed_request = Some(self.add(sighting, previous.off_course));
        }
        if let Some(sighting) = behaviour::dialog(step) {
            self.add(sighting, cause);
        }
        if let Some(screens) = screens {
            if self.has_new_difference(screens)
                && let Some(sighting) = self.requests.unanswerable_read(position)
            {
                let added = self.add(sighting, cause);
                cause = cause.or(Some(added));
            }
            if screens.changes.is_other_page {
                let added = self.add(behaviour::other_page(step, screens), cause);
                cause = cause.or(Some(added));
                previous.off_course = cause;
            }
        }
        self.latest_cause = cause.or(changed_request).or(self.latest_cause);
        cause
    }

    /// The sighting that says why the step's target was not there, or could not be reached.
    fn reason_for_missed_target(&self, step: &StepPair<'_>, previous: &Previous) -> Option<usize> {
        let aimed = step.old.aimed()?;
        let tree = step.runs[0].observed(aimed.observation).ok()?;
        let key = line_key(&outline::line(tree.elements.get(aimed.element)?)?);
        let lost = self.consequences.get(&key).or(self.lost_lines.get(&key));
        let is_blocked = own_failure(step.new)?.code == FailureCode::NotHittable;
        match lost {
            Some(&sighting) => Some(sighting),
            None if is_blocked => previous.layout_sighting.or(self.latest_cause),
            None => None,
        }
    }

    /// Whether the screens differ in a line that no sighting so far is about.
    fn has_new_difference(&self, screens: &ScreenPair<'_>) -> bool {
        let is_new = |line: &str| {
            let key = line_key(line);
            !self.consequences.contains_key(&key) && !self.lost_lines.contains_key(&key)
        };
        let mut differences = screens.changes.differences.iter();
        screens.changes.is_other_page
            || differences.any(|change| change.before.iter().any(|part| is_new(&part.text)))
    }

    /// Whether the step's input did something in the baseline that it did not do in the replay, where it changed no
    /// more than its own target.
    fn has_no_effect(
        &self,
        step: &StepPair<'_>,
        screens: Option<&ScreenPair<'_>>,
        previous: &Previous,
        writes: &[(WriteChange, Sighting)],
    ) -> bool {
        let mut events = step.new.events.iter();
        let has_input = events.any(|event| matches!(event.kind, EventKind::Intent { .. }));
        let Some(screens) = screens else {
            return false;
        };
        let is_lost = |(change, _): &(WriteChange, Sighting)| *change == WriteChange::Lost;
        if !has_input || previous.lines[1].is_empty() || !writes.iter().all(is_lost) {
            return false;
        }
        let target = step.new.aimed().map(|aimed| aimed.label.as_str());
        let is_target =
            |line: &String| target.is_some_and(|label| line.contains(&format!("{label:?}")));
        let now = lines_of(screens.new);
        let is_as_before = now.symmetric_difference(&previous.lines[1]).all(is_target);
        // The baseline has gained a line that the replay lacks, or has lost one that the replay still has.
        let lags_behind = screens.changes.differences.iter().any(|change| {
            let mut gained = change
                .before
                .iter()
                .filter(|part| !previous.lines[0].contains(&part.text));
            let mut kept = change
                .after
                .iter()
                .filter(|part| previous.lines[0].contains(&part.text));
            let is_reworded_target = change
                .after
                .iter()
                .any(|part| is_target(&part.text) && !previous.lines[0].contains(&part.text));
            !is_reworded_target && (gained.next().is_some() || kept.next().is_some())
        });
        is_as_before && (lags_behind || screens.changes.is_other_page || !writes.is_empty())
    }

    fn visit_screens(
        &mut self,
        step: &StepPair<'_>,
        screens: &ScreenPair<'_>,
        previous: &mut Previous,
    ) -> Result<()> {
        let has_acted = !step.new.step.action.is_passive() && own_failure(step.new).is_none();
        if has_acted && !screens.are_far_apart() {
            previous.off_course = None;
        }
        let cause = self.add_causes(step, Some(screens), previous);
        if cause.is_some() && screens.are_far_apart() {
            previous.off_course = cause;
        }
        let [before, after] = screens.logged;
        if previous.screen_indexes == (before.index, after.index) {
            return Ok(());
        }
        if previous.screen_indexes.0 != before.index {
            self.found.screens_compared += 1;
            if before.screenshot.is_some() && before.screenshot == after.screenshot {
                self.found.screens_identical += 1;
            }
        }

        let first = self.found.sightings.len();
        let edits = content::edits(&screens.changes);
        let mut has_consequence = false;
        for edit in &edits {
            let follows = previous
                .off_course
                .or_else(|| self.cause_of(edit, cause, previous));
            let mut sighting = edit.sighting([screens.old, screens.new]);
            // Nobody needs to be shown where two different screens differ.
            if previous.off_course.is_some() && screens.are_far_apart() {
                sighting.lines = Default::default();
                sighting.marks = Default::default();
                sighting.title = "the screen is another one".into();
            }
            let added = self.add(sighting, follows);
            for part in &edit.before {
                self.lost_lines.entry(line_key(&part.text)).or_insert(added);
            }
            if let Some(cause) = follows {
                has_consequence = true;
                // A line without a name, such as `listitem`, would tie in anything.
                let named = edit.parts().filter(|part| part.text.contains('"'));
                self.consequences
                    .extend(named.map(|part| (line_key(&part.text), cause)));
            }
        }
        previous.layout_sighting = None;
        if previous.off_course.is_none() {
            let is_missing_file =
                |cause: &usize| self.found.sightings[*cause].kind == ChangeKind::MissingFile;
            let follows = if has_consequence {
                cause
            } else {
                self.latest_cause.filter(is_missing_file)
            };
            for sighting in appearance::sightings(step, screens, &edits, &self.comparer)? {
                let added = self.add(sighting, follows);
                previous.layout_sighting.get_or_insert(added);
            }
        }
        previous.sighting = (first < self.found.sightings.len()).then_some(first);
        previous.screen_indexes = (before.index, after.index);
        previous.lines = [lines_of(screens.old), lines_of(screens.new)];
        Ok(())
    }

    /// The sighting that an edit follows from. `cause` is what went wrong in this step.
    fn cause_of(
        &self,
        edit: &Edit<'_>,
        cause: Option<usize>,
        previous: &Previous,
    ) -> Option<usize> {
        let mut known = edit
            .parts()
            .filter_map(|part| self.consequences.get(&line_key(&part.text)));
        if let Some(&earlier) = known.next() {
            return Some(earlier);
        }
        // A step that went wrong leaves out what it would have added, and leaves in what it would have replaced.
        let is_left_over = edit
            .after
            .iter()
            .any(|part| previous.lines[0].contains(&part.text));
        let is_left_out = !edit.is_rewording
            && edit
                .before
                .iter()
                .any(|part| !self.lost_lines.contains_key(&line_key(&part.text)));
        if is_left_over || is_left_out {
            cause
        } else {
            None
        }
    }
}

impl ScreenPair<'_> {
    /// Whether the two are different screens, and not two versions of one.
    fn are_far_apart(&self) -> bool {
        let differences = self.changes.differences.iter();
        let differing: usize = differences
            .map(|change| change.before.len().max(change.after.len()))
            .sum();
        self.changes.is_other_page || differing > self.changes.same.len()
    }
}

fn lines_of(screen: &ComparableScreen) -> HashSet<String> {
    screen.facts.iter().map(|fact| fact.text.clone()).collect()
}
