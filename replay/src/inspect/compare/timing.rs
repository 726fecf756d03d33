//! Whether one screen differs from another only because the app's own timers were caught at another moment.
//!
//! An autosave, a toast that goes away and a clock all change the screen with no input. For a fact that only one of
//! the two screens has, each run is searched a little way back and forward for when that fact came and went.

use std::sync::Arc;

use retap_engine::screen::locate::fold;
use retap_store::{Element, PlacedImage, Rect, Result};

use super::history::{Reading, Report};
use super::screens::{Change, Fact, Shown};
use super::{Comparison, Moment};

/// How far each run is searched, in each direction.
const NEARBY_MS: u64 = 15_000;
const NEARBY_READINGS: usize = 16;
/// What came by itself and was on show for less than this may have been missed by the other run.
const BRIEF_MS: u64 = 3000;
/// A reported text that is shorter than this could be part of anything.
const MIN_PART_LENGTH: usize = 4;

/// The observations around a moment.
struct Surroundings<'a> {
    moment: Moment<'a>,
    readings: Vec<(&'a Reading, Arc<Shown>)>,
    /// The position of the moment's own observation.
    now: usize,
}

/// A fact coming or going.
#[derive(Clone, Copy)]
struct Transition {
    /// The position of the first observation that shows the new state.
    position: usize,
    is_unprompted: bool,
}

/// The transitions of one fact that are nearest to a moment.
struct Life {
    previous: Option<Transition>,
    next: Option<Transition>,
}

fn is_unprompted(transition: Option<Transition>) -> bool {
    transition.is_some_and(|transition| transition.is_unprompted)
}

impl<'a> Surroundings<'a> {
    fn of(moment: Moment<'a>) -> Result<Self> {
        let all = &moment.history.readings;
        let end_of_past = moment.reading().map_or(0, |position| position + 1);
        let (past, future) = all.split_at(end_of_past);
        let nearby = |readings: &mut dyn Iterator<Item = &'a Reading>| {
            let own = readings.filter(|reading| reading.surface == moment.surface);
            let near = own.enumerate().take_while(|(distance, reading)| {
                *distance < 2 || reading.at_ms.abs_diff(moment.at_ms) <= NEARBY_MS
            });
            Vec::from_iter(near.take(NEARBY_READINGS).map(|(_, reading)| reading))
        };
        let mut readings = nearby(&mut past.iter().rev());
        readings.reverse();
        let now = readings.len().saturating_sub(1);
        readings.extend(nearby(&mut future.iter()));
        let load = |reading: &'a Reading| Ok((reading, moment.history.shown(reading.tree)?));
        Ok(Self {
            moment,
            readings: readings.into_iter().map(load).collect::<Result<_>>()?,
            now,
        })
    }

    /// `is_it` tells the fact from the others that these screens have. `subject` is what the page would report.
    fn life_of(&self, fact: &Fact, subject: &Subject, is_it: impl Fn(&Fact) -> bool) -> Life {
        // A screen may have the same line several times, so it is the count that changes.
        let count = |position: usize| {
            let (_, shown) = &self.readings[position];
            shown.candidates(fact).filter(|other| is_it(other)).count()
        };
        let transition = |position: usize| {
            if count(position) == count(position - 1) {
                return None;
            }
            let (reading, _) = self.readings[position];
            let (before, _) = self.readings[position - 1];
            let is_reported = self.reports(before.seq, reading.seq, subject);
            Some(Transition {
                position,
                is_unprompted: !reading.since.had_input || is_reported,
            })
        };
        Life {
            previous: (1..=self.now).rev().find_map(transition),
            next: (self.now + 1..self.readings.len()).find_map(transition),
        }
    }

    /// Whether the page reported a change to the subject between those two events. A report is logged just before
    /// its observation, and may tell of a change that came too late for that one.
    fn reports(&self, after_seq: u64, until_seq: u64, subject: &Subject) -> bool {
        let all = &self.moment.history.unprompted;
        let first = all.partition_point(|report| report.seq + 1 < after_seq);
        let between = all[first..]
            .iter()
            .take_while(|report| report.seq <= until_seq);
        between
            .filter(|report| report.surface == self.moment.surface)
            .any(|report| subject.is_in(report))
    }

    fn is_in_this_step(&self, transition: Transition) -> bool {
        self.readings[transition.position].0.seq > self.moment.step_start()
    }

    /// Whether an element in that place is seen to tick in any of these screens. The first may come before a tick.
    fn ticks(&self, element: &Element) -> bool {
        let is_ticking_twin = |other: &Element| {
            other.ticking
                && other.role == element.role
                && other.id == element.id
                && other.bounds.y == element.bounds.y
                && (other.bounds.x - element.bounds.x).abs() <= element.bounds.width / 2
        };
        let mut screens = self.readings.iter().map(|(_, shown)| &shown.tree);
        screens.any(|tree| tree.elements.iter().any(is_ticking_twin))
    }

    /// Whether what came with that transition was on show so briefly that another run could miss it.
    fn was_brief(&self, came: Transition, life: &Life) -> bool {
        let (first, _) = self.readings[came.position];
        let last_ms = match life.next {
            Some(went) => self.readings[went.position].0.at_ms,
            None => self.moment.history.latest_ms,
        };
        // Both runs had all of a `wait` step in which to show it.
        !first.since.had_wait && last_ms.saturating_sub(first.at_ms) < BRIEF_MS
    }
}

/// How a page's report would name a fact.
enum Subject {
    Address,
    Words(String),
}

impl Subject {
    fn of(fact: &Fact, shown: &Shown) -> Self {
        match fact.element {
            Some(element) => match shown.tree.elements[element].name() {
                "" => Self::Words(fold(&shown.tree.text_of(element))),
                name => Self::Words(fold(name)),
            },
            None if std::ptr::eq(fact, &shown.page) => Self::Address,
            None => Self::Words(fold(&shown.tree.title)),
        }
    }

    fn is_in(&self, report: &Report) -> bool {
        let Self::Words(words) = self else {
            return report.unprompted.address;
        };
        report.unprompted.texts.iter().any(|text| {
            let text = fold(text);
            *words == text || (text.len() >= MIN_PART_LENGTH && words.contains(&text))
        })
    }
}

/// What is known of a fact that one screen has and the other lacks.
#[derive(Clone, Copy, PartialEq)]
enum Finding {
    /// It ticks, or the other run has it a moment earlier or later.
    Timing,
    /// It came by itself and did not stay long. The other run never shows it.
    Brief,
    /// It goes by itself next. The other run never shows it.
    AboutToGo,
    Unexplained,
}

pub(super) struct Timing<'a, 's> {
    comparison: Comparison<'a>,
    screens: [&'s Shown; 2],
    /// Read when the first change is met.
    surroundings: Option<[Surroundings<'a>; 2]>,
}

impl<'a, 's> Timing<'a, 's> {
    pub fn new(comparison: Comparison<'a>, before: &'s Shown, after: &'s Shown) -> Self {
        Self {
            comparison,
            screens: [before, after],
            surroundings: None,
        }
    }

    /// Takes out of the change the facts that timing accounts for, and returns them.
    pub fn excuse(&mut self, change: &mut Change<'s>) -> Result<Change<'s>> {
        let [first, second] = match &mut self.surroundings {
            Some(read) => &*read,
            unread => unread.insert([
                Surroundings::of(self.comparison.before)?,
                Surroundings::of(self.comparison.after)?,
            ]),
        };
        let before = Side {
            comparison: self.comparison,
            shown: self.screens[0],
            own: first,
            other: second,
        };
        let after = Side {
            comparison: self.comparison.swapped(),
            shown: self.screens[1],
            own: second,
            other: first,
        };
        let of_before: Vec<_> = change
            .before
            .iter()
            .map(|fact| before.judge(fact))
            .collect();
        let of_after: Vec<_> = change.after.iter().map(|fact| after.judge(fact)).collect();
        Ok(Change {
            before: take_excused(&mut change.before, &of_before, &of_after),
            after: take_excused(&mut change.after, &of_after, &of_before),
        })
    }
}

fn take_excused<'s>(
    facts: &mut Vec<&'s Fact>,
    own: &[Finding],
    other: &[Finding],
) -> Vec<&'s Fact> {
    let is_ahead = !other.is_empty() && other.iter().all(|finding| *finding == Finding::Timing);
    // If each run's timer put something else there, the timers did different things.
    let has_rival = other.contains(&Finding::Brief);
    let mut findings = own.iter();
    let is_excused = |_: &mut &Fact| match findings.next() {
        Some(Finding::Timing) => true,
        Some(Finding::Brief) => !has_rival,
        Some(Finding::AboutToGo) => is_ahead,
        Some(Finding::Unexplained) | None => false,
    };
    facts.extract_if(.., is_excused).collect()
}

/// The screen that has the facts in question. Its run is the first of `comparison`.
struct Side<'r, 'a> {
    comparison: Comparison<'a>,
    shown: &'r Shown,
    own: &'r Surroundings<'a>,
    other: &'r Surroundings<'a>,
}

impl Side<'_, '_> {
    fn judge(&self, fact: &Fact) -> Finding {
        let element = fact.element.map(|index| &self.shown.tree.elements[index]);
        if element.is_some_and(|element| self.own.ticks(element) || self.other.ticks(element)) {
            return Finding::Timing;
        }
        let subject = Subject::of(fact, self.shown);
        let own = self
            .own
            .life_of(fact, &subject, |known| known.text == fact.text);
        let other = self.other.life_of(fact, &subject, |known| {
            self.comparison.is_same_text(&fact.text, &known.text)
        });
        if self.is_behind_in_other(&own, &other)
            || self.is_gone_in_other(fact, &subject, &own, &other)
        {
            return Finding::Timing;
        }
        if let Some(came) = own.previous
            && came.is_unprompted
            && self.own.was_brief(came, &own)
        {
            // A replay can wait for what stayed in its recording.
            let can_be_awaited =
                self.other.moment.history.is_under_way() && !is_unprompted(own.next);
            if !can_be_awaited {
                return Finding::Brief;
            }
        }
        if is_unprompted(own.next) {
            return Finding::AboutToGo;
        }
        Finding::Unexplained
    }

    /// The other run gets the fact next, and in one of the two it comes by itself.
    fn is_behind_in_other(&self, own: &Life, other: &Life) -> bool {
        other.next.is_some() && (is_unprompted(other.next) || is_unprompted(own.previous))
    }

    /// The other run had the fact too, and in one of the two it goes by itself.
    fn is_gone_in_other(&self, fact: &Fact, subject: &Subject, own: &Life, other: &Life) -> bool {
        let is_left_over = own
            .previous
            .is_none_or(|came| !self.own.is_in_this_step(came));
        let reports_unprompted = self.own.moment.history.reports_unprompted
            && self.other.moment.history.reports_unprompted;
        // Where no driver can tell, a notice is taken to go by itself.
        if !reports_unprompted && is_left_over && self.shown.is_notice(fact) {
            return true;
        }
        let moment = &self.other.moment;
        // It may have come and gone between two observations.
        if matches!(subject, Subject::Words(_))
            && self.other.reports(moment.step_start(), moment.seq, subject)
            && !is_unprompted(own.previous)
            && is_unprompted(own.next)
        {
            return true;
        }
        let Some(went) = other.previous else {
            return false;
        };
        // A toast from an earlier step is no excuse for one that this step should have shown.
        let is_same_showing =
            is_left_over || is_unprompted(own.previous) || self.other.is_in_this_step(went);
        is_same_showing && (went.is_unprompted || is_unprompted(own.next))
    }
}

impl<'a> Moment<'a> {
    fn nearby_reports(&self) -> impl Iterator<Item = &'a Report> + use<'a> {
        let moment = *self;
        let all = &moment.history.unprompted;
        let position = all.partition_point(|report| report.seq <= moment.seq);
        // A report is logged only if it has news, so the latest one still holds, however old it is.
        let is_own = move |report: &&Report| report.surface == moment.surface;
        let latest = all[..position].iter().rfind(is_own);
        let next = all[position..].iter().filter(is_own).take(2);
        let soon = next.filter(move |report| report.at_ms.abs_diff(moment.at_ms) <= NEARBY_MS);
        latest.into_iter().chain(soon)
    }

    /// Where the app was seen to draw by itself, at this moment or just after it.
    pub fn moving_areas(&self) -> Vec<Rect> {
        let areas = self
            .nearby_reports()
            .flat_map(|report| &report.unprompted.moving);
        areas.copied().collect()
    }

    /// The pictures in view that may be animated.
    pub fn images(&self) -> Vec<&'a PlacedImage> {
        let latest = self.nearby_reports().take(1);
        latest
            .flat_map(|report| &report.unprompted.images)
            .collect()
    }
}
