//! Reads `--at`.

use retap_engine::screen::locate::fold;
use retap_store::text::seconds;
use retap_store::{Action, Error, FailureCode, Result, Run};

use super::recorded::{Placed, Source};

pub(super) struct Moment<'a> {
    /// The screen asked for, or the last one before the time, or the first if the time is before all.
    pub placed: &'a Placed<'a>,
    pub time_ms: Option<u64>,
}

impl Moment<'_> {
    pub fn file_name(&self, source: Source) -> String {
        match (source, self.time_ms) {
            (Source::Screenshot, _) => format!("screen-{}-lossless.png", self.placed.screen.index),
            (Source::Video, None) => format!("screen-{}.png", self.placed.screen.index),
            (Source::Video, Some(time_ms)) => format!("frame-{time_ms}ms.png"),
        }
    }
}

pub(super) fn find<'a>(run: &Run, screens: &'a [Placed<'a>], at: &str) -> Result<Moment<'a>> {
    let missing = |message: String| {
        Error::input(FailureCode::MomentNotFound, message)
            .hint(format!("`retap look {}` lists the run's screens", run.id()))
    };
    let (at, count) = (at.trim(), screens.len());
    if count == 0 {
        return Err(missing("the run has no screens".into())
            .hint(format!("`retap log {}` says why", run.id())));
    }
    if let Some(time_ms) = milliseconds(at) {
        let duration_ms = run.manifest().duration_ms;
        if time_ms > duration_ms {
            return Err(missing(format!(
                "the run lasts {}s, so it has no {at}",
                seconds(duration_ms, 3)
            )));
        }
        let position = screens
            .partition_point(|placed| placed.at_ms <= time_ms)
            .saturating_sub(1);
        return Ok(Moment {
            placed: &screens[position],
            time_ms: Some(time_ms),
        });
    }
    let numbered = |index: usize| screens.iter().find(|placed| placed.screen.index == index);
    let placed = if let Some(number) = step_number(at) {
        let timeline = run.timeline();
        let step = timeline.numbered(number)?;
        let found = step.result.and_then(|result| numbered(result.screen?));
        found.ok_or_else(|| missing(format!("step {number} did not end on a screen")))?
    } else if !at.is_empty() && at.bytes().all(|byte| byte.is_ascii_digit()) {
        let found = at.parse().ok().and_then(numbered);
        found.ok_or_else(|| {
            missing(format!(
                "there is no screen {at}: the run has screens 1 to {count}"
            ))
        })?
    } else {
        let found = screenshot_named(run, at)
            .and_then(numbered)
            .or_else(|| named(screens, at));
        found.ok_or_else(|| missing(format!("no screen of the run is named {at:?}")))?
    };
    Ok(Moment {
        placed,
        time_ms: None,
    })
}

/// Reads `step 3` or `step:3`.
fn step_number(text: &str) -> Option<usize> {
    let number = text.strip_prefix("step")?.strip_prefix([' ', ':'])?;
    number.parse().ok()
}

/// Reads `12.5s` or `300ms`.
fn milliseconds(text: &str) -> Option<u64> {
    let (number, unit) = text
        .strip_suffix("ms")
        .map(|number| (number, 1.0))
        .or(text.strip_suffix('s').zip(Some(1e3)))?;
    let number: f64 = number
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)?;
    Some((number * unit).round() as u64)
}

fn screenshot_named(run: &Run, wanted: &str) -> Option<usize> {
    let is_wanted = |action: &Action| matches!(action, Action::Screenshot { name } if fold(name) == fold(wanted));
    run.timeline()
        .steps
        .iter()
        .find(|span| is_wanted(&span.step.action))?
        .result?
        .screen
}

/// The first with that name, or else the first whose name holds it.
fn named<'a>(screens: &'a [Placed<'a>], name: &str) -> Option<&'a Placed<'a>> {
    let name = Some(fold(name)).filter(|name| !name.is_empty())?;
    let exact = screens
        .iter()
        .find(|placed| fold(&placed.screen.name) == name);
    exact.or_else(|| {
        screens
            .iter()
            .find(|placed| fold(&placed.screen.name).contains(&name))
    })
}

#[cfg(test)]
mod tests {
    use super::milliseconds;

    #[test]
    fn a_time_needs_its_unit_and_a_name_that_ends_in_s_is_no_time() {
        assert_eq!(
            ["12.5s", "300ms", "0s", "1.0006s"].map(milliseconds),
            [12_500, 300, 0, 1001].map(Some)
        );
        assert_eq!(
            ["12", "Users", "Items", "s", "-1s", "nans", "infs"].map(milliseconds),
            [None; 7]
        );
    }
}
