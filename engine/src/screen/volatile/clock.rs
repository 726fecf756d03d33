//! Tells whether two dates or times differ only because their runs took place at different times.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};

use super::shapes;

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// Clocks of two machines differ, and a page may round.
const CLOCK_SLACK: i64 = 2;
/// An app stamps its seed data when it starts, up to this long before a run does.
const START_UP_TIME: i64 = 10 * MINUTE;
const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

static NUMBER: LazyLock<Regex> = LazyLock::new(|| shapes::regex(r"\d+"));
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    shapes::regex(
        r"(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.?m)?|(\d{1,2}) ?([ap])\.?m",
    )
});

/// A run from its start up to the moment that is being compared, in seconds since 1970.
#[derive(Clone, Copy, Debug)]
pub struct Period {
    start: i64,
    end: i64,
    /// The offset of the surface's time zone from UTC, in seconds.
    local_offset: i64,
    page_clock: Option<PageClock>,
}

/// A browser's clock that was set to another time than its server's.
#[derive(Clone, Copy, Debug)]
struct PageClock {
    start: i64,
    local_offset: i64,
}

impl Period {
    pub fn new(started: Timestamp, elapsed_ms: u64, time_zone: &str) -> Self {
        let elapsed = SignedDuration::from_millis(elapsed_ms.try_into().unwrap_or(0));
        let ended = started.checked_add(elapsed).unwrap_or(started);
        let zone = TimeZone::get(time_zone).unwrap_or(TimeZone::UTC);
        Self {
            start: started.as_second() - CLOCK_SLACK,
            end: ended.as_second() + CLOCK_SLACK,
            local_offset: zone.to_offset(started).seconds().into(),
            page_clock: None,
        }
    }

    /// Notes that the pages' clock read `started` when the run began.
    #[must_use]
    pub fn with_page_clock(self, started: Timestamp, time_zone: &str) -> Self {
        let Self {
            start,
            local_offset,
            ..
        } = Self::new(started, 0, time_zone);
        Self {
            page_clock: Some(PageClock {
                start,
                local_offset,
            }),
            ..self
        }
    }

    fn by_page_clock(self) -> Self {
        let Some(clock) = self.page_clock else {
            return self;
        };
        Self {
            start: clock.start,
            end: clock.start + self.seconds(),
            local_offset: clock.local_offset,
            page_clock: None,
        }
    }

    pub(super) fn seconds(&self) -> i64 {
        self.end - self.start
    }

    fn year(&self) -> i16 {
        let start = Timestamp::from_second(self.start).unwrap_or_default();
        TimeZone::UTC.to_datetime(start).year()
    }
}

/// What a clock or a calendar showed.
#[derive(Clone, Copy, Debug)]
struct Reading {
    /// The seconds since 1970 in the unknown zone of the text, or since midnight if it has no date.
    seconds: i64,
    /// The smallest unit that the text shows, in seconds.
    unit: i64,
    has_date: bool,
}

/// Whether the times of the runs explain two texts that each hold a date, a time of day, or both.
pub(super) fn are_times_of_their_runs(texts: [&str; 2], periods: &[Period; 2]) -> bool {
    by_either_clock(periods, |periods| are_times_in(texts, periods))
}

/// A time on the screen may come from the server's clock or from the page's.
fn by_either_clock(periods: &[Period; 2], holds: impl Fn(&[Period; 2]) -> bool) -> bool {
    let has_page_clock = periods.iter().any(|period| period.page_clock.is_some());
    holds(periods) || (has_page_clock && holds(&periods.map(Period::by_page_clock)))
}

fn are_times_in(texts: [&str; 2], periods: &[Period; 2]) -> bool {
    let before = readings(texts[0], &periods[0]);
    let after = readings(texts[1], &periods[1]);
    // Each text is read in the same ways, so the readings pair up.
    before.into_iter().zip(after).any(|pair| match pair {
        (Some(before), Some(after)) => are_explained([before, after], periods),
        _ => false,
    })
}

/// Whether the times of the runs explain two numbers that count from 1970 or are written as in `20301225143000`.
pub(super) fn are_timestamps_of_their_runs(numbers: [&str; 2], periods: &[Period; 2]) -> bool {
    match numbers.map(timestamp) {
        [Some(before), Some(after)] => by_either_clock(periods, |periods| {
            are_recent([before, after], periods) || are_deadlines([before, after], periods)
        }),
        _ => false,
    }
}

/// Whether two texts such as `5 minutes ago` can refer to the same event.
pub(super) fn are_ages_of_one_event(texts: [&str; 2], periods: &[Period; 2]) -> bool {
    let [(before, before_unit), (after, after_unit)] = texts.map(age);
    let happened_in_the_run = |age: i64, period: &Period| age <= period.seconds() + START_UP_TIME;
    if happened_in_the_run(before, &periods[0]) && happened_in_the_run(after, &periods[1]) {
        return true;
    }
    // An age that is rounded may also gain one unit at any moment, but it never goes against the clock.
    let unit = before_unit.max(after_unit);
    let least = periods[1].start - periods[0].end;
    let most = periods[1].end - periods[0].start;
    let rounding = |gap: i64| if gap.abs() * 24 >= unit { unit } else { 0 };
    (least - rounding(least)..=most + rounding(most)).contains(&(after - before))
}

fn are_explained(readings: [Reading; 2], periods: &[Period; 2]) -> bool {
    readings[0].has_date == readings[1].has_date
        && (are_recent(readings, periods) || follow_the_clock(readings, periods))
}

/// Whether two timestamps are deadlines, such as an expiry.
///
/// Any long number can be read as a time, so it counts as one only within a year of its run.
fn are_deadlines(readings: [Reading; 2], periods: &[Period; 2]) -> bool {
    let is_near = (readings[0].seconds - periods[0].start).abs() <= 366 * DAY;
    is_near && follow_the_clock(readings, periods)
}

/// Whether each reading is the time of its own run, with both in one time zone.
fn are_recent(readings: [Reading; 2], periods: &[Period; 2]) -> bool {
    let is_in = |reading: Reading, period: &Period, offset: i64| {
        let start_up_time = if reading.unit == DAY {
            0
        } else {
            START_UP_TIME
        };
        let first = (period.start - start_up_time + offset).div_euclid(reading.unit);
        let last = (period.end + offset).div_euclid(reading.unit);
        reading.is_between(reading.seconds.div_euclid(reading.unit), first, last)
    };
    let are_in = |offsets: [i64; 2]| {
        is_in(readings[0], &periods[0], offsets[0]) && is_in(readings[1], &periods[1], offsets[1])
    };
    // Any time of day is the time somewhere, so only a date allows for a server in an unknown zone.
    let mut other_zones = (-24..=28).map(|half_hours| half_hours * HOUR / 2);
    are_in([0, 0])
        || are_in(periods.map(|period| period.local_offset))
        || (readings[0].has_date && other_zones.any(|offset| are_in([offset, offset])))
}

/// Whether the readings are as far apart as their runs, as two "valid until" dates are. A countdown goes the other way.
fn follow_the_clock(readings: [Reading; 2], periods: &[Period; 2]) -> bool {
    let [before, after] = readings;
    let unit = before.unit.max(after.unit);
    let gap = after.seconds.div_euclid(unit) - before.seconds.div_euclid(unit);
    let reading = Reading { unit, ..before };
    let fits = |offset: i64| {
        let units = |seconds: i64| (seconds + offset).div_euclid(unit);
        let least = units(periods[1].start) - units(periods[0].end);
        let most = units(periods[1].end) - units(periods[0].start);
        let counts_down = !reading.has_date && unit == 1 && reading.is_between(-gap, least, most);
        reading.is_between(gap, least, most) || counts_down
    };
    fits(0) || fits(periods[0].local_offset)
}

impl Reading {
    /// Whether `value` is in a range, all in this reading's unit. A time without a date recurs every day.
    fn is_between(&self, value: i64, first: i64, last: i64) -> bool {
        if self.has_date {
            (first..=last).contains(&value)
        } else {
            (value - first).rem_euclid(DAY / self.unit) <= last - first
        }
    }
}

/// Reads a text twice: with the day before the month, and with it after. Most dates read the same both ways.
fn readings(text: &str, period: &Period) -> [Option<Reading>; 2] {
    let (date_text, time) = match TIME.captures(text).zip(TIME.find(text)) {
        Some((parts, found)) => (&text[..found.start()], time_of_day(&parts)),
        None => (text, None),
    };
    if !NUMBER.is_match(date_text) {
        return [time, None];
    }
    [true, false].map(|is_day_first| {
        let date = date(date_text, is_day_first, period.year())?;
        let midnight = TimeZone::UTC.to_timestamp(date.into()).ok()?.as_second();
        Some(Reading {
            seconds: midnight + time.map_or(0, |time| time.seconds),
            unit: time.map_or(DAY, |time| time.unit),
            has_date: true,
        })
    })
}

fn time_of_day(parts: &Captures<'_>) -> Option<Reading> {
    let number = |group: usize| parts.get(group)?.as_str().parse::<i64>().ok();
    let mut hour = number(1).or(number(5))?;
    if let Some(half) = parts.get(4).or(parts.get(6)) {
        let is_afternoon = half.as_str().eq_ignore_ascii_case("p");
        hour = hour % 12 + if is_afternoon { 12 } else { 0 };
    }
    Some(Reading {
        seconds: hour * HOUR + number(2).unwrap_or(0) * MINUTE + number(3).unwrap_or(0),
        unit: if number(3).is_some() { 1 } else { MINUTE },
        has_date: false,
    })
}

fn date(text: &str, is_day_first: bool, this_year: i16) -> Option<Date> {
    let numbers = NUMBER.find_iter(text).map(|found| found.as_str().parse());
    let numbers: Vec<i16> = numbers.collect::<Result<_, _>>().ok()?;
    let lower = text.to_lowercase();
    let named_month = (1..).zip(MONTHS).find(|(_, name)| lower.contains(name));
    let (year, month, day) = match (named_month, numbers.as_slice()) {
        (Some((month, _)), &[day]) => (this_year, month, day),
        (Some((month, _)), &[day, year]) => (year, month, day),
        (None, &[year, month, day]) if year > 31 => (year, month, day),
        (None, &[day, month, year]) if is_day_first => (year, month, day),
        (None, &[month, day, year]) => (year, month, day),
        _ => return None,
    };
    Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
}

fn timestamp(number: &str) -> Option<Reading> {
    let digits = number.split('.').next()?;
    let seconds = match digits.len() {
        // Seconds, milliseconds, microseconds or nanoseconds.
        10 | 13 | 16 | 19 => digits.get(..10)?.parse().ok()?,
        14 | 17 => {
            let written = DateTime::strptime("%Y%m%d%H%M%S", digits.get(..14)?);
            TimeZone::UTC.to_timestamp(written.ok()?).ok()?.as_second()
        }
        _ => return None,
    };
    Some(Reading {
        seconds,
        unit: 1,
        has_date: true,
    })
}

/// Returns the age that a text gives and its unit, both in seconds.
fn age(text: &str) -> (i64, i64) {
    let lower = text.to_lowercase();
    let Some(amount) = lower.strip_suffix(" ago") else {
        return (0, MINUTE);
    };
    let unit_name = amount
        .rsplit(|character: char| !character.is_alphabetic())
        .next();
    let unit = match unit_name.and_then(|name| name.chars().next()) {
        Some('m') => MINUTE,
        Some('h') => HOUR,
        Some('d') => DAY,
        _ => 1,
    };
    let count = NUMBER
        .find(amount)
        .and_then(|found| found.as_str().parse::<u32>().ok());
    (i64::from(count.unwrap_or(1)) * unit, unit)
}
