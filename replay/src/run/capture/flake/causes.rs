//! Finds in the traces of two attempts what made one of them fail.

use retap_store::Exchange;
use retap_store::text::clip;

use super::trace::{Trace, TracedRequest, TracedTimer};
use super::{Cause, Explanation};

/// A response is slow if it took twice as long as in the other attempt, and this much more.
const MIN_SLOWDOWN_MS: u64 = 100;
/// A timer that has fired this often is a clock or a poll, and two attempts never stop it at the same count.
const MAX_FIRINGS: usize = 3;
const MAX_LINE_CHARACTERS: usize = 120;

/// The two attempts, up to the step at which one failed.
struct Attempts<'a> {
    failed: &'a Trace<'a>,
    passed: &'a Trace<'a>,
    last_step: usize,
}

impl<'a> Attempts<'a> {
    fn new(failed: &'a Trace<'a>, passed: &'a Trace<'a>) -> Self {
        Self {
            failed,
            passed,
            last_step: failed.failed_step().min(passed.timeline.steps.len()),
        }
    }

    /// The requests that both made, as the failed attempt and the other have them.
    fn requests(&self) -> Vec<(&'a TracedRequest, &'a TracedRequest)> {
        let own = self.failed.requests.iter();
        own.filter(|request| self.failed.is_before(Some(request.sent), self.last_step))
            .filter_map(|request| Some((request, self.passed.request(&request.key)?)))
            .collect()
    }

    fn explanation(&self, cause: Cause, request: &TracedRequest, message: String) -> Explanation {
        Explanation {
            cause,
            message,
            step: self.failed.step_at(request.sent),
        }
    }

    fn has_other_body(&self, own: &TracedRequest, other: &TracedRequest) -> bool {
        let responses = self
            .failed
            .exchange(own)
            .response
            .zip(self.passed.exchange(other).response);
        responses.is_some_and(|(own, other)| {
            own.body.is_some() && other.body.is_some() && own.body != other.body
        })
    }

    fn changed_code(&self) -> Option<Explanation> {
        let (own, _) = self.requests().into_iter().find(|(own, other)| {
            let resource = self.failed.exchange(own).request.resource.as_str();
            let is_file = ["script", "stylesheet"].contains(&resource) && own.label == other.label;
            is_file && self.has_other_body(own, other)
        })?;
        let message = format!("{} is not the file that the passing attempt got", own.label);
        Some(self.explanation(Cause::ChangedCode, own, message))
    }

    fn other_status(&self) -> Option<Explanation> {
        self.requests().into_iter().find_map(|(own, other)| {
            let own_answer = answer_of(self.failed.exchange(own))?;
            let other_answer = answer_of(self.passed.exchange(other))?;
            let is_error = self
                .failed
                .exchange(own)
                .response
                .is_none_or(|response| response.status >= 400);
            let message = format!(
                "{} got {own_answer}, and {other_answer} in the passing attempt",
                own.label
            );
            (is_error && own_answer != other_answer)
                .then(|| self.explanation(Cause::DifferentResponse, own, message))
        })
    }

    /// A slow response that the test did not wait for: one of its steps came before it, and after it in the other attempt.
    /// Only the steps from `first_step` on count.
    fn missed_response(&self, first_step: usize) -> Option<Explanation> {
        self.requests().into_iter().find_map(|(own, other)| {
            let step = (first_step..=self.last_step).find(|&step| {
                self.passed.is_before(other.arrived, step)
                    && !self.failed.is_before(own.arrived, step)
            })?;
            let was_sent = self.failed.is_before(Some(own.sent), step);
            (was_sent && self.is_slow(own, other)).then(|| {
                let duration = self.durations(own, other);
                let missed = self.describe(step);
                let message = format!(
                    "{} had not been answered by {missed}: {duration}",
                    own.label
                );
                self.explanation(Cause::SlowResponse, own, message)
            })
        })
    }

    /// The time that a request took, or had taken by the end of the run.
    fn waited_ms(&self, own: &TracedRequest) -> u64 {
        let until_end = || {
            self.failed
                .run
                .manifest()
                .duration_ms
                .saturating_sub(own.sent.at_ms)
        };
        own.duration_ms().unwrap_or_else(until_end)
    }

    fn is_slow(&self, own: &TracedRequest, other: &TracedRequest) -> bool {
        other.duration_ms().is_some_and(|usual_ms| {
            self.waited_ms(own) >= (2 * usual_ms).max(usual_ms + MIN_SLOWDOWN_MS)
        })
    }

    fn durations(&self, own: &TracedRequest, other: &TracedRequest) -> String {
        let usual_ms = other.duration_ms().unwrap_or_default();
        match own.duration_ms() {
            Some(ms) => format!("it took {ms} ms, and {usual_ms} ms in the passing attempt"),
            None => format!("no answer came, and it took {usual_ms} ms in the passing attempt"),
        }
    }

    /// Two responses that the page had by the failure, in the other order.
    fn swapped_responses(&self) -> Option<Explanation> {
        let mut requests = self.requests();
        requests.retain(|(own, other)| {
            let is_async = own.is_data || self.failed.exchange(own).request.resource == "script";
            is_async
                && other.arrived.is_some()
                && self.failed.is_before(own.arrived, self.last_step)
        });
        let mut swaps = Vec::new();
        for (first, other_first) in &requests {
            for (second, other_second) in &requests {
                if first.arrived < second.arrived && other_first.arrived > other_second.arrived {
                    swaps.push((*first, *second));
                }
            }
        }
        let gap_ms = |first: &TracedRequest, second: &TracedRequest| {
            let arrivals = first.arrived.zip(second.arrived);
            arrivals.map_or(0, |(first, second)| {
                second.at_ms.saturating_sub(first.at_ms)
            })
        };
        // A script's place in the document mostly decides when it runs, so data comes first.
        let (first, second) = swaps
            .into_iter()
            .filter(|(first, second)| {
                (first.is_data && second.is_data) || gap_ms(first, second) >= MIN_SLOWDOWN_MS
            })
            .max_by_key(|(first, second)| {
                (first.is_data && second.is_data, gap_ms(first, second))
            })?;
        let message = format!(
            "the response to {} arrived before the one to {}, and after it in the passing attempt",
            first.label, second.label
        );
        Some(self.explanation(Cause::ResponseOrder, second, message))
    }

    /// A slow response for which the page itself did not wait: a timer fired first, as it did not in the other attempt.
    fn timed_out_response(&self) -> Option<Explanation> {
        self.requests().into_iter().find_map(|(own, other)| {
            let timer = self.failed.timers.iter().find(|timer| {
                let has_won = timer.fired > own.sent && Some(timer.fired) < own.arrived;
                let other_firing = self.passed.firing(timer.key);
                has_won && other_firing.is_none_or(|fired| Some(fired) > other.arrived)
            })?;
            (own.is_data && self.is_slow(own, other)).then(|| {
                let message = format!(
                    "{} was answered only after a {} ms timer of the page: {}",
                    own.label,
                    timer.delay_ms,
                    self.durations(own, other)
                );
                self.explanation(Cause::SlowResponse, own, message)
            })
        })
    }

    /// A timer that fired on one side of a step in one attempt, and on the other side in the other.
    fn racing_timer(&self) -> Option<Explanation> {
        let is_rare = |timer: &&TracedTimer| {
            let key = (timer.key.0, MAX_FIRINGS);
            self.failed
                .firing(key)
                .or(self.passed.firing(key))
                .is_none()
        };
        let timers = self.failed.timers.iter().chain(&self.passed.timers);
        let timers: Vec<&TracedTimer> = timers.filter(is_rare).collect();
        // A race that is still undecided at the failure says more than one that has been made up for.
        (1..=self.last_step).rev().find_map(|step| {
            timers.iter().find_map(|timer| {
                let had_fired = self.failed.is_before(self.failed.firing(timer.key), step);
                if had_fired == self.passed.is_before(self.passed.firing(timer.key), step) {
                    return None;
                }
                let (own, other) = if had_fired {
                    ("had already fired", "had not")
                } else {
                    ("had not fired", "had")
                };
                let message = format!(
                    "a {} ms timer of the page {own} by {}; in the passing attempt it {other}",
                    timer.delay_ms,
                    self.describe(step)
                );
                Some(Explanation {
                    cause: Cause::Timer,
                    message,
                    step,
                })
            })
        })
    }

    fn other_body(&self) -> Option<Explanation> {
        let mut requests = self.requests();
        requests.retain(|(own, other)| self.has_other_body(own, other));
        let (own, _) = requests
            .iter()
            .find(|(own, _)| own.is_data)
            .or(requests.last())?;
        let message = format!("{} got another body than in the passing attempt", own.label);
        Some(self.explanation(Cause::DifferentResponse, own, message))
    }

    fn other_steps(&self) -> Option<Explanation> {
        let own_steps = self.failed.timeline.steps.iter().take(self.last_step);
        let step = own_steps
            .zip(&self.passed.timeline.steps)
            .position(|(own, other)| own.step.source != other.step.source)?;
        let message = format!(
            "the test took another step than in the passing attempt: {}",
            self.describe(step)
        );
        Some(Explanation {
            cause: Cause::DifferentSteps,
            message,
            step,
        })
    }

    fn unknown(&self) -> Explanation {
        let message = match screen_difference(self.failed, self.passed, self.last_step) {
            Some(difference) => format!("{difference}, and no response or timer differs"),
            None => {
                "the page was the same in both attempts, so the cause may be outside the browser"
                    .into()
            }
        };
        Explanation {
            cause: Cause::Unknown,
            message,
            step: self.last_step,
        }
    }

    fn describe(&self, step: usize) -> String {
        let span = self.failed.timeline.steps.get(step);
        let source = span.and_then(|span| span.step.source.clone());
        match (span.and_then(|span| span.number), source) {
            (_, Some(source)) => source,
            (Some(number), None) if step < self.last_step => format!("step {number}"),
            _ => "the failure".into(),
        }
    }
}

/// A difference that needs no experiment to be the likeliest cause.
pub(super) fn certain(failed: &Trace<'_>, passed: &Trace<'_>) -> Option<Explanation> {
    let attempts = Attempts::new(failed, passed);
    attempts.changed_code().or_else(|| attempts.other_status())
}

/// The difference that most often is the cause, of those that there are.
pub(super) fn likely(failed: &Trace<'_>, passed: &Trace<'_>) -> Explanation {
    let attempts = Attempts::new(failed, passed);
    attempts
        .missed_response(attempts.last_step)
        .or_else(|| attempts.swapped_responses())
        .or_else(|| attempts.missed_response(1))
        .or_else(|| attempts.timed_out_response())
        .or_else(|| attempts.racing_timer())
        .or_else(|| attempts.other_body())
        .or_else(|| attempts.other_steps())
        .unwrap_or_else(|| attempts.unknown())
}

fn answer_of(exchange: &Exchange<'_>) -> Option<String> {
    match (exchange.response, exchange.failure) {
        (Some(response), _) => Some(format!("status {}", response.status)),
        (None, Some((error, false))) => Some(error.to_owned()),
        _ => None,
    }
}

/// Says how the screens for a step differ, if they do.
pub(super) fn screen_difference(
    failed: &Trace<'_>,
    passed: &Trace<'_>,
    step: usize,
) -> Option<String> {
    let own = failed.lines_for(step);
    let other = passed.lines_for(step);
    let first = |lines: Option<&String>| lines.map(|line| clip(line, MAX_LINE_CHARACTERS));
    match (
        first(own.difference(&other).min()),
        first(other.difference(&own).min()),
    ) {
        (Some(own), Some(other)) => Some(format!(
            "the page showed {own} where the passing attempt had {other}"
        )),
        (Some(own), None) => Some(format!(
            "the page showed {own}, which the passing attempt did not"
        )),
        (None, Some(other)) => Some(format!("the page lacked {other}")),
        (None, None) => None,
    }
}
