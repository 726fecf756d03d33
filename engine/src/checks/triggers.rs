//! What a run did, step by step, in terms that mean the same in another run.

use std::collections::{BTreeMap, HashMap};

use retap_store::{
    Action, Finding, Screen, Signal, StepSpan, StepStatus, SurfaceId, Timeline, Trigger,
};

use super::signals::ASSERTION_FAILED;
use super::visit::inspections;
use crate::screen::page::{Page, address};
use crate::screen::volatile::mask;

/// Findings that come from examining a page, and not from something that happened on it.
const FOUND_BY_INSPECTION: [&str; 7] = [
    "anchor_missing",
    "broken_image",
    "dangling_aria_controls",
    "horizontal_overflow",
    "mixed_content",
    "placeholder_link",
    super::flaws::UNWIRED,
];
/// Tapping one of these fills in a form.
const CHOICE_ROLES: [&str; 4] = ["checkbox", "option", "radio", "switch"];

/// A step that acts, and the steps after it that only wait, look or scroll.
pub(super) struct Occasion<'a> {
    pub steps: &'a [StepSpan<'a>],
    /// The action, on the page where it began.
    pub action: Trigger,
    /// The screen that it ended on.
    pub screen: Option<&'a Screen>,
    /// False if the page that it ended on was answered with an error.
    pub has_loaded: bool,
    has_changed_page: bool,
    follows_link: bool,
    /// Any other way to the page would have shown the same.
    only_loads_page: bool,
}

pub(super) fn is_found_by_inspection(finding: &Finding) -> bool {
    FOUND_BY_INSPECTION.contains(&finding.kind.as_str())
}

/// A screen's page, without its origin, or a native screen's name.
pub(super) fn page_of(screen: &Screen) -> String {
    page_at(&screen.location).unwrap_or_else(|| mask(&screen.name).into_owned())
}

pub(super) fn page_at(location: &str) -> Option<String> {
    address(location)?;
    Some(mask(&Page::of(location).to_string()).into_owned())
}

/// An assertion that failed is checked again only by that assertion.
pub(super) fn of_assertion(span: &StepSpan<'_>) -> Trigger {
    Trigger {
        action: Some(describe(span)),
        ..Trigger::default()
    }
}

/// What showed the finding during the step with that index.
pub(super) fn of_finding(
    finding: &Finding,
    step: usize,
    occasions: &[Occasion<'_>],
) -> Option<Trigger> {
    let position = occasions.partition_point(|occasion| occasion.steps[0].index <= step);
    let occasion = &occasions[position.checked_sub(1)?];
    if finding.kind == ASSERTION_FAILED {
        let span = occasion.steps.iter().find(|span| span.index == step)?;
        return Some(of_assertion(span));
    }
    let is_about_page = is_found_by_inspection(finding) || finding.kind == "broken_link";
    if occasion.only_loads_page || (is_about_page && occasion.has_changed_page) {
        return occasion.arrival();
    }
    occasion.followed_link().or(Some(occasion.action.clone()))
}

impl Occasion<'_> {
    pub fn has_passed(&self) -> bool {
        let result = self.steps[0].result;
        result.is_some_and(|result| result.status == StepStatus::Passed)
    }

    pub fn was_inspected(&self) -> bool {
        self.steps.iter().flat_map(inspections).next().is_some()
    }

    /// Being on the page that it ended on.
    pub fn arrival(&self) -> Option<Trigger> {
        Some(Trigger {
            page: page_of(self.screen?),
            ..Trigger::default()
        })
    }

    /// A link is known by where it leads, since a menu shows it on many pages.
    pub fn followed_link(&self) -> Option<Trigger> {
        if !self.follows_link {
            return None;
        }
        Some(Trigger {
            action: self.action.action.clone(),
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

pub(super) fn occasions<'a>(timeline: &'a Timeline<'a>) -> Vec<Occasion<'a>> {
    let is_passive = |span: &StepSpan<'_>| {
        span.step.action.only_looks() || matches!(span.step.action, Action::Reveal { .. })
    };
    let chunks = timeline
        .steps
        .chunk_by(|step, next| step.surface == next.surface && is_passive(next));
    let mut surfaces: HashMap<SurfaceId, SurfaceState> = HashMap::new();
    let occasion = |steps: &'a [StepSpan<'a>]| {
        let state = surfaces.entry(steps[0].surface).or_default();
        state.advance(timeline, steps)
    };
    chunks.map(occasion).collect()
}

impl SurfaceState {
    fn advance<'a>(
        &mut self,
        timeline: &'a Timeline<'a>,
        steps: &'a [StepSpan<'a>],
    ) -> Occasion<'a> {
        let span = &steps[0];
        let role = span.aimed().map_or("", |aimed| &aimed.role);
        let action = Trigger {
            page: self.page.clone(),
            inputs: self.inputs.values().cloned().collect(),
            action: Some(describe(span)),
        };
        let is_tap = matches!(span.step.action, Action::Tap { .. });
        let is_input = matches!(
            span.step.action,
            Action::Type { .. } | Action::Select { .. } | Action::Upload { .. }
        );
        if is_input || (is_tap && CHOICE_ROLES.contains(&role)) {
            let field = span.aimed().map(|aimed| aimed.locator.to_string());
            self.inputs
                .insert(field.unwrap_or_default(), describe(span));
        } else if !span.step.action.only_looks() {
            self.inputs.clear();
        }

        let mut screens = steps.iter().rev();
        let screen = screens.find_map(|span| timeline.screen_after(span));
        if let Some(screen) = screen {
            self.page = page_of(screen);
        }
        let exchanges = steps
            .iter()
            .flat_map(|span| timeline.exchanges_of(span.index));
        let documents = exchanges.filter(|exchange| exchange.request.top_level);
        if let Some(document) = documents.last() {
            self.is_error_page = document.response.is_none_or(|answer| answer.status >= 400);
        }

        let has_changed_page = self.page != action.page;
        let follows_link = is_tap && role == "link" && has_changed_page;
        let navigates = matches!(
            span.step.action,
            Action::Launch { .. } | Action::Open { .. } | Action::Reload | Action::Back
        );
        Occasion {
            steps,
            action,
            screen,
            has_loaded: !self.is_error_page,
            has_changed_page,
            follows_link,
            only_loads_page: navigates || (follows_link && starts_by_loading(span)),
        }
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

/// The element is named as retap names it, so a Flow and an exploration that touch it agree.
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
