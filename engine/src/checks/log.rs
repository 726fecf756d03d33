//! A run as the checks read it: each action, together with everything that was seen before the next.

use retap_store::{EventKind, Inspection, Rect, Run, Screen, StepSpan, Surface, Timeline};
use url::Url;

use crate::screen::page::address;

pub(super) struct Log<'a> {
    pub run: &'a Run,
    pub timeline: Timeline<'a>,
    surfaces: Vec<&'a Surface>,
}

/// A step that acts, and the steps after it that only wait or look.
pub(super) struct Interaction<'a> {
    pub steps: &'a [StepSpan<'a>],
    /// The screen on which the interaction ended.
    pub screen: Option<&'a Screen>,
}

impl<'a> Log<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self {
            run,
            timeline: run.timeline(),
            surfaces: run.surfaces().collect(),
        }
    }

    pub fn interactions(&self) -> impl Iterator<Item = Interaction<'_>> {
        let chunks = self
            .timeline
            .steps
            .chunk_by(|step, next| step.surface == next.surface && next.step.action.is_passive());
        chunks.map(|steps| Interaction {
            steps,
            screen: steps
                .iter()
                .rev()
                .find_map(|span| self.timeline.screen_after(span)),
        })
    }

    /// Returns the index of the first step that ended on the screen with the given index.
    pub fn step_of_screen(&self, screen: usize) -> Option<usize> {
        let mut steps = self.timeline.steps.iter();
        let ends_on_screen = |span: &&StepSpan<'_>| {
            span.result
                .is_some_and(|result| result.screen == Some(screen))
        };
        Some(steps.find(ends_on_screen)?.index)
    }

    /// Whether a URL is on a host that the run targets. The port is ignored, since an app's API often has its own.
    pub fn is_own(&self, url: &Url) -> bool {
        self.surfaces
            .iter()
            .filter_map(|surface| address(&surface.target))
            .any(|start| start.host() == url.host())
    }

    /// Whether a `stub` step answered or failed a request for this URL.
    pub fn is_stubbed(&self, url: &str) -> bool {
        let mut exchanges = self.timeline.exchanges.iter();
        exchanges.any(|exchange| exchange.is_stubbed() && exchange.request.url == url)
    }

    /// Returns the bounds if some part of them is in the screenshot of a step's screen.
    pub fn visible_bounds(&self, span: &StepSpan<'_>, bounds: Rect) -> Option<Rect> {
        bounds.visible_in(self.surfaces.get(span.surface as usize)?.viewport)
    }
}

impl<'a> Interaction<'a> {
    pub fn acting_step(&self) -> &'a StepSpan<'a> {
        &self.steps[0]
    }

    pub fn inspections(&self) -> impl Iterator<Item = &'a Inspection> + use<'a> {
        self.steps.iter().flat_map(inspections)
    }
}

pub(super) fn inspections<'a>(
    span: &StepSpan<'a>,
) -> impl Iterator<Item = &'a Inspection> + use<'a> {
    span.events.iter().filter_map(|event| match &event.kind {
        EventKind::Inspection(inspection) => Some(inspection),
        _ => None,
    })
}
