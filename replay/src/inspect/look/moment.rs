//! Finds the moment of a run that `--at` names.

use retap_engine::screen::locate::fold;
use retap_store::text::seconds;
use retap_store::{Action, Error, FailureCode, Result, Run};

use super::recorded::{LoggedScreen, Source};

pub(super) struct Moment<'a> {
    /// The screen that was asked for. For a time, this is the last screen before it, or the first
    /// screen if the time is before all of them.
    pub logged: &'a LoggedScreen<'a>,
    /// The time that was asked for, if `--at` gave one.
    pub time_ms: Option<u64>,
}

impl Moment<'_> {
    pub fn file_name(&self, source: Source) -> String {
        match (source, self.time_ms) {
            (Source::Screenshot, _) => format!("screen-{}-lossless.png", self.logged.screen.index),
            (Source::Video, None) => format!("screen-{}.png", self.logged.screen.index),
            (Source::Video, Some(time_ms)) => format!("frame-{time_ms}ms.png"),
        }
    }
}

pub(super) fn find<'a>(run: &Run, screens: &'a [LoggedScreen<'a>], at: &str) -> Result<Moment<'a>> {
    let at = at.trim();
    if screens.is_empty() {
        let error = Error::input(FailureCode::MomentNotFound, "the run has no screens");
        return Err(error.hint(format!("`retap log {}` says why", run.id())));
    }
    let Some(time_ms) = milliseconds(at) else {
        let logged = find_screen(run, screens, at)?;
        return Ok(Moment {
            logged,
            time_ms: None,
        });
    };
    let duration_ms = run.manifest().duration_ms;
    if time_ms > duration_ms {
        let duration = seconds(duration_ms, 3);
        return Err(not_found(
            run,
            format!("the run lasts {duration}s, so it has no {at}"),
        ));
    }
    let screens_until = screens.partition_point(|logged| logged.at_ms <= time_ms);
    Ok(Moment {
        logged: &screens[screens_until.saturating_sub(1)],
        time_ms: Some(time_ms),
    })
}

/// Finds a screen by a step's number, its own number, a `screenshot` step's name or its own name.
fn find_screen<'a>(
    run: &Run,
    screens: &'a [LoggedScreen<'a>],
    at: &str,
) -> Result<&'a LoggedScreen<'a>> {
    let with_index = |index: usize| screens.iter().find(|logged| logged.screen.index == index);
    if let Some(number) = step_number(at) {
        let timeline = run.timeline();
        let step = timeline.numbered(number)?;
        let found = step.result.and_then(|result| with_index(result.screen?));
        return found
            .ok_or_else(|| not_found(run, format!("step {number} did not end on a screen")));
    }
    if !at.is_empty() && at.bytes().all(|byte| byte.is_ascii_digit()) {
        let found = at.parse().ok().and_then(with_index);
        return found.ok_or_else(|| {
            let count = screens.len();
            not_found(
                run,
                format!("there is no screen {at}: the run has screens 1 to {count}"),
            )
        });
    }
    let found = screenshot_named(run, at)
        .and_then(with_index)
        .or_else(|| screen_named(screens, at));
    found.ok_or_else(|| not_found(run, format!("no screen of the run is named {at:?}")))
}

fn not_found(run: &Run, message: String) -> Error {
    let hint = format!("`retap look {}` lists the run's screens", run.id());
    Error::input(FailureCode::MomentNotFound, message).hint(hint)
}

/// Reads `step 3` or `step:3`.
fn step_number(text: &str) -> Option<usize> {
    let number = text.strip_prefix("step")?.strip_prefix([' ', ':'])?;
    number.parse().ok()
}

/// Reads `12.5s` or `300ms`.
fn milliseconds(text: &str) -> Option<u64> {
    let (number, ms_per_unit) = match text.strip_suffix("ms") {
        Some(number) => (number, 1.0),
        None => (text.strip_suffix('s')?, 1000.0),
    };
    let number: f64 = number.parse().ok()?;
    if !number.is_finite() || number < 0.0 {
        return None;
    }
    Some((number * ms_per_unit).round() as u64)
}

/// Returns the index of the screen that the `screenshot` step with this name saved.
fn screenshot_named(run: &Run, wanted: &str) -> Option<usize> {
    let is_wanted = |action: &Action| match action {
        Action::Screenshot { name } => fold(name) == fold(wanted),
        _ => false,
    };
    let timeline = run.timeline();
    let span = timeline
        .steps
        .iter()
        .find(|span| is_wanted(&span.step.action))?;
    span.result?.screen
}

/// Returns the first screen with this name, or else the first whose name contains it.
fn screen_named<'a>(screens: &'a [LoggedScreen<'a>], name: &str) -> Option<&'a LoggedScreen<'a>> {
    let name = fold(name);
    if name.is_empty() {
        return None;
    }
    let exact = screens
        .iter()
        .find(|logged| fold(&logged.screen.name) == name);
    exact.or_else(|| {
        screens
            .iter()
            .find(|logged| fold(&logged.screen.name).contains(&name))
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
