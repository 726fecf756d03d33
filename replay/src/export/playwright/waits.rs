//! Makes a test wait where Playwright would go on too early.

use std::ops::RangeInclusive;

use retap_engine::screen::volatile::names_a_record;
use retap_store::{Action, Exchange, Signal};
use url::{Position, Url};

use super::assertions::is_negative;
use super::block;
use super::javascript::string;
use super::writer::Writer;

const API_RESOURCES: [&str; 2] = ["fetch", "xhr"];
/// The delays of the timers that count as a field's debounce.
const DEBOUNCE_MS: RangeInclusive<u64> = 100..=3000;
const READING_METHODS: [&str; 3] = ["GET", "HEAD", "OPTIONS"];

impl<'a> Writer<'a> {
    /// Returns the statements before and after a step that make the test wait for what the step requested.
    ///
    /// retap waits until the app is idle, and Playwright does not. An assertion that follows does the
    /// waiting, but a reload would cut a save short, and a reading would come too early.
    pub(super) fn response_wait(&mut self) -> (Vec<String>, Vec<String>) {
        let Some((method, url)) = self.awaited_request() else {
            return (Vec::new(), Vec::new());
        };
        let segments = url.path().split('/').map(|segment| {
            if names_a_record(segment) {
                "*"
            } else {
                segment
            }
        });
        let mut path = segments.collect::<Vec<_>>().join("/");
        // A value that the run read or made is another one next time.
        for value in self.values.all().filter(|value| value.len() > 2) {
            path = path.replace(value, "*");
        }
        let is_path = self.glob_condition("new URL(response.url()).pathname", &path);
        let promise = self.new_variable("responsePromise");
        let condition = format!(
            "(response) => response.request().method() === {} && {is_path},",
            string(method)
        );
        let wait = block(
            format!("const {promise} = {}.waitForResponse(", self.page()),
            vec![condition],
            ");",
        );
        (wait, vec![format!("await {promise};")])
    }

    /// A debounced field hands its value to the app only after a timer, and a click before then uses the old one.
    pub(super) fn debounce_wait(&self) -> Option<String> {
        let span = self.planned().span?;
        let next = &self.next()?.step.action;
        let is_used_next =
            !next.is_assertion() && !matches!(next, Action::Type { .. } | Action::Wait { .. });
        if !matches!(span.step.action, Action::Type { .. }) || !is_used_next {
            return None;
        }
        let delays = span.signals().filter_map(|(event, signal)| {
            let Signal::Timer(timer) = signal else {
                return None;
            };
            let was_set_by_step = event.at_ms.saturating_sub(timer.delay_ms) >= span.started_ms;
            let was_awaited = event.at_ms <= span.ended_ms;
            (was_set_by_step && was_awaited).then_some(timer.delay_ms)
        });
        let pause_ms = 2 * delays.filter(|delay| DEBOUNCE_MS.contains(delay)).max()?;
        Some(format!(
            "await {}.waitForTimeout({pause_ms}); // The field is debounced.",
            self.page()
        ))
    }

    /// Returns the method and the URL of the last request that the step made and that the test must wait for.
    fn awaited_request(&self) -> Option<(&'a str, Url)> {
        let span = self.planned().span?;
        if span.step.action.is_preparation() || matches!(span.step.action, Action::Login { .. }) {
            return None;
        }
        // A check for a fault has a pause of its own, since the fix may change what the step requests.
        if self
            .next()
            .is_some_and(|next| next.has_failed() && is_negative(&next.step.action))
        {
            return None;
        }
        let next = self.next().map(|next| &next.step.action);
        let awaits_any = next.is_some_and(|next| is_negative(next) || !next.outputs().is_empty());
        let awaits_write = self.must_finish_writing();
        let origin = self.origin()?;
        let is_awaited = |exchange: &&Exchange<'_>| {
            let request = exchange.request;
            let has_ended = exchange.response.is_some()
                && exchange
                    .finished
                    .is_some_and(|event| event.at_ms <= span.ended_ms);
            let is_write = !READING_METHODS.contains(&request.method.as_str());
            let is_own =
                Url::parse(&request.url).is_ok_and(|url| url[..Position::BeforePath] == origin);
            let is_call = API_RESOURCES.contains(&request.resource.as_str());
            has_ended && is_own && is_call && (awaits_any || (is_write && awaits_write))
        };
        let exchanges = self.plan.timeline.exchanges_of(span.index);
        let request = exchanges.iter().rfind(is_awaited)?.request;
        Some((&request.method, Url::parse(&request.url).ok()?))
    }

    /// Whether what follows could cut a write of this step short, or overtake it.
    fn must_finish_writing(&self) -> bool {
        let span = self.planned().span;
        let exchanges = span.map_or(&[][..], |span| self.plan.timeline.exchanges_of(span.index));
        // What a page sends as it loads is not what the step was for.
        if exchanges.iter().any(|exchange| exchange.request.top_level) {
            return false;
        }
        let mut later_actions = self.later_steps().iter().map(|later| &later.step.action);
        let is_checked = later_actions
            .clone()
            .next()
            .is_some_and(Action::is_assertion);
        match later_actions.find(|action| !action.is_assertion()) {
            Some(
                Action::Open { .. }
                | Action::Reload
                | Action::Back
                | Action::Launch { .. }
                | Action::Request(_)
                | Action::Shell { .. },
            ) => true,
            // A field that saves its draft need not be waited for.
            _ => !is_checked && !matches!(self.planned().step.action, Action::Type { .. }),
        }
    }
}
