//! Decides whether two screens differ only because the runs observed the app's timers at different
//! moments.
//!
//! An autosave, a toast that disappears and a clock all change the screen without any input. For a
//! fact that only one of the two screens has, this module searches a short way back and forward in
//! each run for when the fact appeared and disappeared.

use std::ptr;
use std::sync::Arc;

use retap_engine::screen::locate::fold;
use retap_store::{Element, PlacedImage, Point, Rect, Result};

use super::history::{LongTimer, Observation, UnpromptedReport};
use super::screens::{Change, ComparableScreen, ScreenPart};
use super::{Comparison, Moment};

/// How far each run is searched, in each direction.
const NEARBY_MS: u64 = 15_000;
const NEARBY_OBSERVATIONS: usize = 16;
/// The other run may have missed something that appeared by itself and stayed for less than this.
const BRIEF_MS: u64 = 3000;
/// What a timer did this long before the end of a step may not have had all its effects by then.
const RECENT_MS: u64 = 5000;
/// A tooltip lies within this many pixels of the pointer that brought it up.
const TOOLTIP_DISTANCE: u32 = 60;
/// How late a busy page fires a timer, and how long a message may take to slide away after it.
const TIMER_LAG_MS: u64 = 500;
/// A reported text that is shorter than this could be part of anything.
const MIN_PART_LENGTH: usize = 4;

/// The observations around a moment.
struct NearbyObservations<'a> {
    moment: Moment<'a>,
    observations: Vec<(&'a Observation, Arc<ComparableScreen>)>,
    /// The position of the moment's own observation.
    now: usize,
}

/// A fact appearing or disappearing.
#[derive(Clone, Copy)]
struct Transition {
    /// The position of the first observation that shows the new state.
    position: usize,
    is_unprompted: bool,
}

/// The transitions of one fact that are nearest to a moment, before and after it.
struct Transitions {
    /// Those before `previous`. A screen may gain several copies of a line before it loses one.
    earlier: Vec<Transition>,
    previous: Option<Transition>,
    next: Option<Transition>,
}

fn is_unprompted(transition: Option<Transition>) -> bool {
    transition.is_some_and(|transition| transition.is_unprompted)
}

/// Takes the observations of the moment's surface that are near it in time, and always the nearest
/// two. `observations` must be ordered nearest first.
fn take_nearby<'a>(
    moment: Moment<'a>,
    observations: impl Iterator<Item = &'a Observation>,
) -> Vec<&'a Observation> {
    let own = observations.filter(|observation| observation.surface == moment.surface);
    let mut nearby = Vec::new();
    for observation in own.take(NEARBY_OBSERVATIONS) {
        if nearby.len() >= 2 && observation.at_ms.abs_diff(moment.at_ms) > NEARBY_MS {
            break;
        }
        nearby.push(observation);
    }
    nearby
}

impl<'a> NearbyObservations<'a> {
    fn of(moment: Moment<'a>) -> Result<Self> {
        let end_of_past = moment
            .latest_observation()
            .map_or(0, |position| position + 1);
        let (past, future) = moment.history.observations.split_at(end_of_past);
        let mut nearby = take_nearby(moment, past.iter().rev());
        nearby.reverse();
        let now = nearby.len().saturating_sub(1);
        nearby.extend(take_nearby(moment, future.iter()));

        let mut observations = Vec::new();
        for observation in nearby {
            observations.push((observation, moment.history.screen(observation.tree)?));
        }
        Ok(Self {
            moment,
            observations,
            now,
        })
    }

    /// Finds when a fact last changed before the moment, and when it changes next. `is_same_fact`
    /// recognizes the fact in these screens, and `key` recognizes it in the page's reports.
    fn transitions_of(
        &self,
        fact: &ScreenPart,
        key: &ReportKey,
        is_same_fact: impl Fn(&ScreenPart) -> bool,
    ) -> Transitions {
        // A screen may have the same line several times, so it is the count that changes.
        let count = |position: usize| {
            let (_, screen) = &self.observations[position];
            screen
                .candidates(fact)
                .filter(|other| is_same_fact(other))
                .count()
        };
        let transition = |position: usize| {
            if count(position) == count(position - 1) {
                return None;
            }
            let (observation, _) = self.observations[position];
            let (before, _) = self.observations[position - 1];
            let is_reported = self.reports(before.seq, observation.seq, key);
            Some(Transition {
                position,
                is_unprompted: !observation.since.had_input || is_reported,
            })
        };
        let mut earlier = (1..=self.now).rev().filter_map(transition);
        let previous = earlier.next();
        Transitions {
            earlier: earlier.collect(),
            previous,
            next: (self.now + 1..self.observations.len()).find_map(transition),
        }
    }

    /// Whether the page reported a change to `key` between those two events. A report is logged
    /// just before its observation, and may describe a change that came too late for that
    /// observation to show.
    fn reports(&self, after_seq: u64, until_seq: u64, key: &ReportKey) -> bool {
        let all = &self.moment.history.unprompted;
        let first = all.partition_point(|report| report.seq + 1 < after_seq);
        let between = all[first..]
            .iter()
            .take_while(|report| report.seq <= until_seq);
        between
            .filter(|report| report.surface == self.moment.surface)
            .any(|report| key.is_in(report))
    }

    fn came_with_page_near_pointer(&self, appearance: Transition, bounds: Rect) -> bool {
        let (observation, _) = self.observations[appearance.position];
        let is_near = |pointer: Point| {
            let centre = bounds.center();
            pointer.x.abs_diff(centre.x) <= bounds.width.unsigned_abs() / 2 + TOOLTIP_DISTANCE
                && pointer.y.abs_diff(centre.y)
                    <= bounds.height.unsigned_abs() / 2 + TOOLTIP_DISTANCE
        };
        observation.since.had_load && observation.pointer.is_some_and(is_near)
    }

    /// Whether a timer was set as the fact appeared, and fired as it went. A page that is busy with other work
    /// may fail to report that.
    fn has_expired(&self, transitions: &Transitions) -> bool {
        let Some(disappearance) = transitions.previous else {
            return false;
        };
        let at_ms = |position: usize| self.observations[position].0.at_ms;
        let was_set_with = |timer: &LongTimer, appearance: &Transition| {
            let until = at_ms(appearance.position).saturating_add(TIMER_LAG_MS);
            (at_ms(appearance.position - 1)..=until).contains(&timer.set_ms)
        };
        let fired_from = at_ms(disappearance.position - 1).saturating_sub(TIMER_LAG_MS);
        let all = &self.moment.history.long_timers;
        let first = all.partition_point(|timer| timer.fired_ms < fired_from);
        let mut fired = all[first..]
            .iter()
            .take_while(|timer| timer.fired_ms <= at_ms(disappearance.position));
        fired.any(|timer| {
            transitions
                .earlier
                .iter()
                .any(|appearance| was_set_with(timer, appearance))
        })
    }

    fn is_in_this_step(&self, transition: Transition) -> bool {
        self.observations[transition.position].0.seq > self.moment.step_start()
    }

    /// Whether any of these screens has a ticking element in the same position. All are searched,
    /// because the moment's own screen may be from before the first tick.
    fn ticks(&self, element: &Element) -> bool {
        let is_ticking_there = |other: &Element| {
            other.ticking
                && other.role == element.role
                && other.id == element.id
                && other.bounds.y == element.bounds.y
                && (other.bounds.x - element.bounds.x).abs() <= element.bounds.width / 2
        };
        let mut screens = self.observations.iter().map(|(_, screen)| &screen.tree);
        screens.any(|tree| tree.elements.iter().any(is_ticking_there))
    }

    /// Whether the fact stayed so briefly after `appearance` that another run could miss it.
    fn was_brief(&self, appearance: Transition, transitions: &Transitions) -> bool {
        let (first, _) = self.observations[appearance.position];
        let last_ms = match transitions.next {
            Some(disappearance) => self.observations[disappearance.position].0.at_ms,
            None => self.moment.history.latest_ms,
        };
        // After a `wait` step the fact is never brief, since both runs had the whole wait to show it.
        !first.since.had_wait && last_ms.saturating_sub(first.at_ms) < BRIEF_MS
    }
}

/// What to look for in the page's reports to find a change to a fact.
enum ReportKey {
    Address,
    Text(String),
}

impl ReportKey {
    fn of(fact: &ScreenPart, screen: &ComparableScreen) -> Self {
        match fact.element {
            Some(element) => match screen.tree.elements[element].name() {
                "" => Self::Text(fold(&screen.tree.text_of(element))),
                name => Self::Text(fold(name)),
            },
            None if ptr::eq(fact, &screen.page) => Self::Address,
            None => Self::Text(fold(&screen.tree.title)),
        }
    }

    fn is_in(&self, report: &UnpromptedReport) -> bool {
        let Self::Text(own_text) = self else {
            return report.unprompted.address;
        };
        report.unprompted.texts.iter().any(|text| {
            let text = fold(text);
            *own_text == text || (text.len() >= MIN_PART_LENGTH && own_text.contains(&text))
        })
    }
}

/// Why one screen has a fact that the other lacks.
#[derive(Clone, Copy, PartialEq)]
enum Explanation {
    /// The fact ticks, or the other run has it a moment earlier or later.
    Timing,
    /// The fact appeared by itself and did not stay long. The other run never shows it.
    Brief,
    /// The fact is a tooltip that a new page showed under the pointer.
    RestingPointer,
    /// The fact disappears by itself next. The other run never shows it.
    AboutToDisappear,
    Unexplained,
}

/// Finds the differences between two screens that timing explains.
pub(super) struct Timing<'a, 's> {
    comparison: Comparison<'a>,
    screens: [&'s ComparableScreen; 2],
    /// The observations around the moment in each run, loaded when the first change is examined.
    nearby: Option<[NearbyObservations<'a>; 2]>,
}

impl<'a, 's> Timing<'a, 's> {
    pub fn new(
        comparison: Comparison<'a>,
        before: &'s ComparableScreen,
        after: &'s ComparableScreen,
    ) -> Self {
        Self {
            comparison,
            screens: [before, after],
            nearby: None,
        }
    }

    /// Removes the facts that timing explains from `change`, and returns them.
    pub fn drop_timing_differences(&mut self, change: &mut Change<'s>) -> Result<Change<'s>> {
        let [first, second] = match &mut self.nearby {
            Some(loaded) => &*loaded,
            empty => empty.insert([
                NearbyObservations::of(self.comparison.before)?,
                NearbyObservations::of(self.comparison.after)?,
            ]),
        };
        let before = Side {
            comparison: self.comparison,
            screen: self.screens[0],
            own: first,
            other: second,
        };
        let after = Side {
            comparison: self.comparison.swapped(),
            screen: self.screens[1],
            own: second,
            other: first,
        };
        let of_before: Vec<_> = change
            .before
            .iter()
            .map(|fact| before.explain(fact))
            .collect();
        let of_after: Vec<_> = change
            .after
            .iter()
            .map(|fact| after.explain(fact))
            .collect();
        Ok(Change {
            before: take_excused(&mut change.before, &of_before, &of_after),
            after: take_excused(&mut change.after, &of_after, &of_before),
        })
    }
}

/// Removes and returns the excused facts of one side. `own` explains each of `facts`, and `other`
/// explains the facts that the other screen has in their place.
fn take_excused<'s>(
    facts: &mut Vec<&'s ScreenPart>,
    own: &[Explanation],
    other: &[Explanation],
) -> Vec<&'s ScreenPart> {
    let other_is_ahead = !other.is_empty()
        && other
            .iter()
            .all(|explanation| *explanation == Explanation::Timing);
    // If each run's timer put something different there, the timers did different things.
    let other_is_brief = other.contains(&Explanation::Brief);
    let mut excused = Vec::new();
    let mut remaining = Vec::new();
    for (&fact, explanation) in facts.iter().zip(own) {
        let is_excused = match explanation {
            Explanation::Timing => true,
            Explanation::Brief => !other_is_brief,
            Explanation::RestingPointer => !other.contains(&Explanation::RestingPointer),
            Explanation::AboutToDisappear => other_is_ahead,
            Explanation::Unexplained => false,
        };
        if is_excused {
            excused.push(fact);
        } else {
            remaining.push(fact);
        }
    }
    *facts = remaining;
    excused
}

/// The point of view of the screen that has the facts in question. Its run is `comparison.before`.
struct Side<'r, 'a> {
    comparison: Comparison<'a>,
    screen: &'r ComparableScreen,
    own: &'r NearbyObservations<'a>,
    other: &'r NearbyObservations<'a>,
}

impl Side<'_, '_> {
    fn explain(&self, fact: &ScreenPart) -> Explanation {
        let element = fact.element.map(|index| &self.screen.tree.elements[index]);
        if element.is_some_and(|element| self.own.ticks(element) || self.other.ticks(element)) {
            return Explanation::Timing;
        }
        let key = ReportKey::of(fact, self.screen);
        let own = self
            .own
            .transitions_of(fact, &key, |known| known.text == fact.text);
        // Whether a new page notices the resting pointer depends on whether its scripts ran before its first frame.
        if self.screen.is_tooltip(fact)
            && let (Some(element), Some(appearance)) = (element, own.previous)
            && self
                .own
                .came_with_page_near_pointer(appearance, element.bounds)
        {
            return Explanation::RestingPointer;
        }
        let other = self.other.transitions_of(fact, &key, |known| {
            self.comparison.is_same_text(&fact.text, &known.text)
        });
        if self.is_behind_in_other(&own, &other) || self.is_gone_in_other(fact, &key, &own, &other)
        {
            return Explanation::Timing;
        }
        if let Some(appearance) = own.previous
            && appearance.is_unprompted
            && self.own.was_brief(appearance, &own)
        {
            // A live replay can wait for a fact that stayed on screen in its recording.
            let can_be_awaited =
                self.other.moment.history.is_recording() && !is_unprompted(own.next);
            if !can_be_awaited {
                return Explanation::Brief;
            }
        }
        if is_unprompted(own.next) {
            return Explanation::AboutToDisappear;
        }
        Explanation::Unexplained
    }

    /// Whether the other run shows the fact next, and it appears by itself in at least one of the
    /// runs.
    fn is_behind_in_other(&self, own: &Transitions, other: &Transitions) -> bool {
        other.next.is_some() && (is_unprompted(other.next) || is_unprompted(own.previous))
    }

    /// Whether the other run had the fact too, and it disappears by itself in at least one of the
    /// runs.
    fn is_gone_in_other(
        &self,
        fact: &ScreenPart,
        key: &ReportKey,
        own: &Transitions,
        other: &Transitions,
    ) -> bool {
        let is_left_over = own
            .previous
            .is_none_or(|appearance| !self.own.is_in_this_step(appearance));
        let reports_unprompted = self.own.moment.history.reports_unprompted
            && self.other.moment.history.reports_unprompted;
        // If a driver cannot report such changes, a notice is assumed to disappear by itself.
        let may_have_expired = !reports_unprompted || self.other.has_expired(other);
        if may_have_expired && is_left_over && self.screen.is_notice(fact) {
            return true;
        }
        let moment = &self.other.moment;
        // The fact may have appeared and disappeared between two observations of the other run.
        if matches!(key, ReportKey::Text(_))
            && self.other.reports(moment.step_start(), moment.seq, key)
            && !is_unprompted(own.previous)
            && is_unprompted(own.next)
        {
            return true;
        }
        let Some(disappearance) = other.previous else {
            return false;
        };
        // A toast from an earlier step is no excuse for one that this step should have shown.
        let is_same_showing = is_left_over
            || is_unprompted(own.previous)
            || self.other.is_in_this_step(disappearance);
        is_same_showing && (disappearance.is_unprompted || is_unprompted(own.next))
    }
}

impl Comparison<'_> {
    /// Whether either run reported around this moment that a timer changed an element with this text.
    pub fn changes_by_itself(&self, text: &str) -> bool {
        let mut reports = self
            .before
            .nearby_reports()
            .chain(self.after.nearby_reports());
        reports.any(|report| {
            report
                .unprompted
                .texts
                .iter()
                .any(|reported| reported == text)
        })
    }

    /// Whether a timer fired within a moment of this step's end in either run, and changed an element with this text.
    /// The screenshot may then be from after that, and the tree from before.
    pub fn is_changing_now(&self, text: &str) -> bool {
        let has_just_fired = |moment: Moment<'_>| {
            let all = &moment.history.long_timers;
            let fired = all.partition_point(|timer| timer.fired_ms <= moment.at_ms);
            let latest = all[..fired].last();
            latest.is_some_and(|timer| moment.at_ms.abs_diff(timer.fired_ms) <= TIMER_LAG_MS)
        };
        (has_just_fired(self.before) || has_just_fired(self.after)) && self.changes_by_itself(text)
    }

    /// Whether this step left a page that a timer had just changed, in both runs.
    pub fn has_left_changing_page(&self) -> bool {
        let has_left =
            |moment: Moment<'_>| moment.has_loaded_page() && moment.has_just_changed_by_itself();
        has_left(self.before) && has_left(self.after)
    }
}

impl<'a> Moment<'a> {
    fn has_loaded_page(&self) -> bool {
        let all = &self.history.observations;
        let first = all.partition_point(|observation| observation.seq < self.step_start());
        let mut own = all[first..]
            .iter()
            .take_while(|observation| observation.seq <= self.seq);
        own.any(|observation| observation.since.had_load)
    }

    fn has_just_changed_by_itself(&self) -> bool {
        let all = &self.history.unprompted;
        let earlier = &all[..all.partition_point(|report| report.seq <= self.step_start())];
        let newest_first = earlier.iter().rev();
        let mut recent =
            newest_first.take_while(|report| report.at_ms.abs_diff(self.at_ms) <= RECENT_MS);
        recent.any(|report| report.surface == self.surface && !report.unprompted.texts.is_empty())
    }

    /// Returns the surface's latest report, and up to two that follow soon after the moment.
    fn nearby_reports(&self) -> impl Iterator<Item = &'a UnpromptedReport> + use<'a> {
        let moment = *self;
        let all = &moment.history.unprompted;
        let position = all.partition_point(|report| report.seq <= moment.seq);
        // A report is logged only if it has something new, so the latest still holds at any age.
        let is_own = move |report: &&UnpromptedReport| report.surface == moment.surface;
        let latest = all[..position].iter().rfind(is_own);
        let next = all[position..].iter().filter(is_own).take(2);
        let soon = next.filter(move |report| report.at_ms.abs_diff(moment.at_ms) <= NEARBY_MS);
        latest.into_iter().chain(soon)
    }

    /// Returns the areas in which the app was seen to draw by itself, at this moment or just after
    /// it.
    pub fn moving_areas(&self) -> Vec<Rect> {
        let areas = self
            .nearby_reports()
            .flat_map(|report| &report.unprompted.moving);
        areas.copied().collect()
    }

    /// Returns the images in view that may be animated.
    pub fn images(&self) -> Vec<&'a PlacedImage> {
        let latest = self.nearby_reports().take(1);
        latest
            .flat_map(|report| &report.unprompted.images)
            .collect()
    }
}
