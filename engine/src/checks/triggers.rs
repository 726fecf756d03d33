//! Describes the actions of a run as triggers, which mean the same in another run.

use std::collections::{BTreeMap, HashMap};

use retap_store::{
    Action, Finding, Screen, Signal, StepSpan, StepStatus, SurfaceId, Timeline, Trigger,
};

use super::finding_types::{FindingType, Source};
use super::log::inspections;
use super::signals::ASSERTION_FAILED;
use crate::screen::page::{Page, address};
use crate::screen::volatile::mask;

/// The roles of controls for which a tap fills in a form.
const CHOICE_ROLES: [&str; 4] = ["checkbox", "option", "radio", "switch"];

/// A step that acts, and the steps after it that only wait, look or scroll.
pub(super) struct PerformedAction<'a> {
    pub steps: &'a [StepSpan<'a>],
    /// The action, on the page where it began.
    pub trigger: Trigger,
    /// The screen on which the steps ended.
    pub screen: Option<&'a Screen>,
    /// Whether the page on which the steps ended was loaded without an error.
    pub has_loaded: bool,
    has_changed_page: bool,
    follows_link: bool,
    /// Whether the action only loaded a page, so that any other way to the page would have shown the same.
    only_loads_page: bool,
}

pub(super) fn is_found_by_inspection(finding: &Finding) -> bool {
    FindingType::named(&finding.kind).source == Source::Inspection
}

/// Returns a web screen's page without its origin, or a native screen's name.
pub(super) fn page_of(screen: &Screen) -> String {
    page_at(&screen.location).unwrap_or_else(|| mask(&screen.name).into_owned())
}

pub(super) fn page_at(location: &str) -> Option<String> {
    address(location)?;
    Some(mask(&Page::of(location).to_string()).into_owned())
}

/// Returns the trigger of a failed assertion. Only the same assertion checks it again.
pub(super) fn of_assertion(span: &StepSpan<'_>) -> Trigger {
    Trigger {
        action: Some(describe(span)),
        ..Trigger::default()
    }
}

/// Returns the trigger that showed the finding during the step with the given index.
pub(super) fn of_finding(
    finding: &Finding,
    step: usize,
    actions: &[PerformedAction<'_>],
) -> Option<Trigger> {
    let position = actions.partition_point(|performed| performed.steps[0].index <= step);
    let performed = &actions[position.checked_sub(1)?];
    if finding.kind == ASSERTION_FAILED {
        let span = performed.steps.iter().find(|span| span.index == step)?;
        return Some(of_assertion(span));
    }
    let is_about_page = is_found_by_inspection(finding) || finding.kind == "broken_link";
    if performed.only_loads_page || (is_about_page && performed.has_changed_page) {
        return performed.arrival();
    }
    performed
        .followed_link()
        .or(Some(performed.trigger.clone()))
}

impl PerformedAction<'_> {
    pub fn has_passed(&self) -> bool {
        let result = self.steps[0].result;
        result.is_some_and(|result| result.status == StepStatus::Passed)
    }

    pub fn was_inspected(&self) -> bool {
        self.steps.iter().flat_map(inspections).next().is_some()
    }

    /// Returns the trigger for being on the page where the steps ended.
    pub fn arrival(&self) -> Option<Trigger> {
        Some(Trigger {
            page: page_of(self.screen?),
            ..Trigger::default()
        })
    }

    /// Returns the trigger for following a link. It names the destination page, since a menu shows the link on
    /// many pages.
    pub fn followed_link(&self) -> Option<Trigger> {
        if !self.follows_link {
            return None;
        }
        Some(Trigger {
            action: self.trigger.action.clone(),
            ..self.arrival()?
        })
    }
}

/// What the steps so far have left on one surface.
#[derive(Default)]
struct SurfaceState {
    page: String,
    is_error_page: bool,
    /// The latest input into each field, since the last action that was no input.
    inputs: BTreeMap<String, String>,
}

/// Groups the steps of a run by action.
pub(super) fn performed_actions<'a>(timeline: &'a Timeline<'a>) -> Vec<PerformedAction<'a>> {
    let is_passive = |span: &StepSpan<'_>| {
        span.step.action.is_passive() || matches!(span.step.action, Action::Reveal { .. })
    };
    let chunks = timeline
        .steps
        .chunk_by(|step, next| step.surface == next.surface && is_passive(next));
    let mut surfaces: HashMap<SurfaceId, SurfaceState> = HashMap::new();
    let mut actions = Vec::new();
    for steps in chunks {
        let surface = surfaces.entry(steps[0].surface).or_default();
        actions.push(surface.advance(timeline, steps));
    }
    actions
}

impl SurfaceState {
    /// Describes the steps of one action, and updates the state to what they left.
    fn advance<'a>(
        &mut self,
        timeline: &'a Timeline<'a>,
        steps: &'a [StepSpan<'a>],
    ) -> PerformedAction<'a> {
        let span = &steps[0];
        let trigger = Trigger {
            page: self.page.clone(),
            inputs: self.inputs.values().cloned().collect(),
            action: Some(describe(span)),
        };
        self.update_inputs(span);
        let screen = steps
            .iter()
            .rev()
            .find_map(|span| timeline.screen_after(span));
        if let Some(screen) = screen {
            self.page = page_of(screen);
        }
        let mut exchanges = steps
            .iter()
            .flat_map(|span| timeline.exchanges_of(span.index));
        let last_document = exchanges.rfind(|exchange| exchange.request.top_level);
        if let Some(document) = last_document {
            self.is_error_page = document
                .response
                .is_none_or(|response| response.status >= 400);
        }

        let has_changed_page = self.page != trigger.page;
        let follows_link = tapped_role(span) == Some("link") && has_changed_page;
        let navigates = matches!(
            span.step.action,
            Action::Launch { .. } | Action::Open { .. } | Action::Reload | Action::Back
        );
        PerformedAction {
            steps,
            trigger,
            screen,
            has_loaded: !self.is_error_page,
            has_changed_page,
            follows_link,
            only_loads_page: navigates || (follows_link && starts_by_loading(span)),
        }
    }

    fn update_inputs(&mut self, span: &StepSpan<'_>) {
        let action = &span.step.action;
        let is_input = matches!(
            action,
            Action::Type { .. } | Action::Select { .. } | Action::Upload { .. }
        );
        let is_choice = tapped_role(span).is_some_and(|role| CHOICE_ROLES.contains(&role));
        if is_input || is_choice {
            let field = span.aimed().map(|aimed| aimed.locator.to_string());
            self.inputs
                .insert(field.unwrap_or_default(), describe(span));
        } else if !action.is_passive() {
            self.inputs.clear();
        }
    }
}

/// Returns the role of the element that a step tapped.
fn tapped_role<'a>(span: &'a StepSpan<'_>) -> Option<&'a str> {
    match span.step.action {
        Action::Tap { .. } => Some(&span.aimed()?.role),
        _ => None,
    }
}

/// Whether the step asked for a new document before the old one threw or wrote anything.
fn starts_by_loading(span: &StepSpan<'_>) -> bool {
    for (_, signal) in span.signals() {
        match signal {
            Signal::Request(request) if request.method != "GET" => return false,
            Signal::Request(request) if request.top_level => return true,
            Signal::Exception { .. } => return false,
            _ => {}
        }
    }
    false
}

/// Describes a step's action. It uses retap's own locator, so that a Flow and an exploration agree on the same element.
fn describe(span: &StepSpan<'_>) -> String {
    let mut action = span.step.action.clone();
    if matches!(action, Action::Login { .. }) {
        return "log in".into();
    }
    if let Some(aimed) = span.aimed()
        && let Some(target) = action.locators_mut().into_iter().next()
    {
        *target = aimed.locator.clone();
    }
    mask(&action.to_string()).into_owned()
}
