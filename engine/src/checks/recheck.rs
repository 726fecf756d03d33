//! Tells whether a run repeated what once showed a finding. Only then does the finding's absence mean a fix.

use std::collections::{HashMap, HashSet};

use retap_store::{EventKind, Finding, Platform, Result, Run, StepStatus, Timeline, Trigger};

use super::finding_types::{FindingType, Source};
use super::network::path_of;
use super::triggers::{self, PerformedAction, is_found_by_inspection, page_at, page_of};
use crate::screen::page::address;

/// Returns the ids of those `findings` that the run would have shown, had they still been there.
pub fn rechecked(run: &Run, findings: &[Finding]) -> Result<HashSet<String>> {
    if findings.is_empty() {
        return Ok(HashSet::new());
    }
    let timeline = run.timeline();
    let mut coverage = Coverage::of(run, &timeline);
    if findings.iter().any(|finding| finding.kind == "broken_link") {
        coverage.linked_paths = linked_paths(run)?;
    }
    let covered = findings.iter().filter(|finding| coverage.covers(finding));
    Ok(covered.map(|finding| finding.id.clone()).collect())
}

/// What a run did and saw, as far as that can show a finding again.
#[derive(Default)]
struct Coverage {
    looks_for_faults: bool,
    /// Every time that an action was performed, by page and action.
    done: HashMap<(String, Option<String>), Vec<Repeat>>,
    /// The paths for which a GET request succeeded.
    working_paths: HashSet<String>,
    linked_paths: HashSet<String>,
    /// Each action as its step was written, with the page that it ended on. This serves findings without a trigger.
    written_actions: HashSet<(String, String)>,
    examined_screen_names: HashSet<String>,
}

/// One time that an action was performed.
struct Repeat {
    inputs: Vec<String>,
    was_inspected: bool,
}

impl Coverage {
    fn of(run: &Run, timeline: &Timeline<'_>) -> Self {
        let mut coverage = Self {
            looks_for_faults: super::looks_for_faults(run),
            working_paths: working_paths(run, timeline),
            ..Self::default()
        };
        let has_markup = run.provenance().platform == Platform::Web;
        for performed in triggers::performed_actions(timeline) {
            let was_inspected = performed.was_inspected() || !has_markup;
            coverage.add(&performed, was_inspected);
        }
        coverage
    }

    fn add(&mut self, performed: &PerformedAction<'_>, was_inspected: bool) {
        let passed = performed.steps.iter().filter(|span| {
            span.result
                .is_some_and(|result| result.status == StepStatus::Passed)
        });
        let mut repeated: Vec<Trigger> = Vec::new();
        for span in passed {
            if span.step.action.is_assertion() {
                repeated.push(triggers::of_assertion(span));
            }
            if let Some(screen) = performed.screen {
                let action = span.step.action.to_string();
                self.written_actions.insert((action, page_of(screen)));
            }
        }
        if performed.has_passed() {
            repeated.push(performed.trigger.clone());
        }
        if performed.has_passed() && performed.has_loaded {
            if let Some(arrival) = performed.arrival() {
                repeated.push(arrival);
            }
            if let Some(link) = performed.followed_link() {
                repeated.push(link);
            }
            if let Some(screen) = performed.screen
                && was_inspected
            {
                self.examined_screen_names.insert(screen.name.clone());
            }
        }
        for trigger in repeated {
            let repeats = self.done.entry((trigger.page, trigger.action)).or_default();
            repeats.push(Repeat {
                inputs: trigger.inputs,
                was_inspected,
            });
        }
    }

    fn covers(&self, finding: &Finding) -> bool {
        let kind = finding.kind.as_str();
        let target = finding.target.as_deref().unwrap_or_default();
        if FindingType::named(kind).is_about_a_path
            && depends_on_path_alone(finding)
            && self.working_paths.contains(target)
        {
            return true;
        }
        // The link is still there, and nothing says that it now works.
        if kind == "broken_link" && self.linked_paths.contains(target) {
            return false;
        }
        if FindingType::named(kind).source == Source::Screen && !self.looks_for_faults {
            return false;
        }
        match &finding.trigger {
            Some(trigger) => self.has_repeated(trigger, is_found_by_inspection(finding)),
            None => self.covers_by_place(finding),
        }
    }

    fn has_repeated(&self, trigger: &Trigger, needs_inspection: bool) -> bool {
        let key = (trigger.page.clone(), trigger.action.clone());
        let Some(repeats) = self.done.get(&key) else {
            return false;
        };
        repeats.iter().any(|repeat| {
            let mut inputs = trigger.inputs.iter();
            inputs.all(|input| repeat.inputs.contains(input))
                && (repeat.was_inspected || !needs_inspection)
        })
    }

    /// Judges a finding that has no trigger, only a place and perhaps a step. Tapp and earlier versions of
    /// retap write those.
    fn covers_by_place(&self, finding: &Finding) -> bool {
        let page = finding.url.as_deref().and_then(page_at);
        let was_on = |page: String, needs_inspection| {
            let arrival = Trigger {
                page,
                ..Trigger::default()
            };
            self.has_repeated(&arrival, needs_inspection)
        };
        let is_about_page = is_found_by_inspection(finding)
            || ["broken_link", "content_collapse", "screen_unreachable"]
                .contains(&finding.kind.as_str());
        if is_about_page {
            return match (page, &finding.screen) {
                (Some(page), _) => was_on(page, true),
                (None, Some(name)) => self.examined_screen_names.contains(name),
                (None, None) => false,
            };
        }
        let place = page.or(finding.screen.clone());
        match (place, action_in(&finding.detail)) {
            (Some(page), Some(action)) if action == "launch" || action.starts_with("open ") => {
                was_on(page, false)
            }
            (Some(page), Some(action)) => self.written_actions.contains(&(action.into(), page)),
            _ => false,
        }
    }
}

/// Whether the path alone decides the response. That holds for a page or a file, but not for a form or an API call.
fn depends_on_path_alone(finding: &Finding) -> bool {
    if finding.kind != "network_error" {
        return true;
    }
    let trigger = finding.trigger.as_ref();
    finding.title.starts_with("GET ")
        && trigger.is_none_or(|trigger| trigger.action.is_none() && !trigger.page.contains('?'))
}

/// Returns the action that a finding's detail ends with, as in `During step 3: tap "Save"`.
fn action_in(detail: &str) -> Option<&str> {
    let mut lines = detail.lines();
    let step = lines.find_map(|line| line.strip_prefix("During "))?;
    Some(step.split_once(": ")?.1)
}

fn working_paths(run: &Run, timeline: &Timeline<'_>) -> HashSet<String> {
    let works = |status: u16| (200..300).contains(&status) || status == 304;
    let mut urls = Vec::new();
    for exchange in &timeline.exchanges {
        let has_worked = exchange
            .response
            .is_some_and(|response| works(response.status));
        if has_worked && !exchange.is_stubbed() && exchange.request.method == "GET" {
            urls.push(&exchange.request.url);
        }
    }
    for event in run.events() {
        if let EventKind::Link(link) = &event.kind
            && link.status.is_some_and(works)
        {
            urls.push(&link.url);
        }
    }
    let urls = urls.into_iter().filter_map(|url| address(url));
    urls.map(|url| path_of(&url)).collect()
}

fn linked_paths(run: &Run) -> Result<HashSet<String>> {
    let trees: HashSet<_> = run.screens().map(|(_, screen)| screen.tree).collect();
    let mut paths = HashSet::new();
    for tree in trees {
        let elements = run.tree(tree)?.elements;
        let links = elements.iter().filter_map(|element| address(&element.href));
        paths.extend(links.map(|url| path_of(&url)));
    }
    Ok(paths)
}
