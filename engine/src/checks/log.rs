//! A run as the checks read it: each action, together with everything that was seen before the next.

use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};
use std::rc::Rc;

use retap_store::{
    Action, Element, EventKind, Exchange, Hash, Inspection, Rect, Result, Run, Screen, Signal,
    StepSpan, Surface, Timeline, Tree, header,
};
use url::Url;

use crate::screen::page::address;
use crate::screen::state::Routes;

/// The checks go through a run in order, so they need only its latest trees.
const MAX_CACHED_TREES: usize = 6;

pub(super) struct Log<'a> {
    pub run: &'a Run,
    pub timeline: Timeline<'a>,
    surfaces: Vec<&'a Surface>,
    /// The URLs at which the browser showed a file and no page.
    files: HashSet<&'a str>,
    trees: RefCell<VecDeque<(Hash, Rc<Tree>)>>,
}

/// A step that acts, and the steps after it that only wait or look.
pub(super) struct Interaction<'a> {
    pub steps: &'a [StepSpan<'a>],
    /// The screen on which the interaction ended.
    pub screen: Option<&'a Screen>,
}

impl<'a> Log<'a> {
    pub fn of(run: &'a Run) -> Self {
        let timeline = run.timeline();
        let files = timeline
            .exchanges
            .iter()
            .filter(|exchange| is_file(exchange));
        Self {
            run,
            files: files
                .map(|exchange| exchange.request.url.as_str())
                .collect(),
            timeline,
            surfaces: run.surfaces().collect(),
            trees: RefCell::default(),
        }
    }

    pub fn tree(&self, hash: Hash) -> Result<Rc<Tree>> {
        let mut trees = self.trees.borrow_mut();
        if let Some((_, tree)) = trees.iter().find(|(cached, _)| *cached == hash) {
            return Ok(Rc::clone(tree));
        }
        let tree = Rc::new(self.run.tree(hash)?);
        trees.push_front((hash, Rc::clone(&tree)));
        trees.truncate(MAX_CACHED_TREES);
        Ok(tree)
    }

    /// Returns the tree of the observation with that `seq`.
    pub fn observed(&self, seq: u64) -> Result<Rc<Tree>> {
        match self.run.events().get(seq as usize).map(|event| &event.kind) {
            Some(EventKind::Observation { tree }) => self.tree(*tree),
            _ => self.run.observed(seq).map(Rc::new),
        }
    }

    /// Returns the element that an interaction's action was aimed at, as it was before.
    pub fn target_of(&self, interaction: &Interaction<'_>) -> Result<Option<Element>> {
        let Some(aimed) = interaction.acting_step().aimed() else {
            return Ok(None);
        };
        let tree = self.observed(aimed.observation)?;
        Ok(tree.elements.get(aimed.element).cloned())
    }

    /// Returns the requests that were sent during an interaction.
    pub fn exchanges_of(
        &self,
        interaction: &Interaction<'_>,
    ) -> impl Iterator<Item = &Exchange<'a>> {
        let steps = interaction.steps.iter();
        steps.flat_map(|span| self.timeline.exchanges_of(span.index))
    }

    pub fn has_loaded_page(&self, interaction: &Interaction<'_>) -> bool {
        let mut exchanges = self.exchanges_of(interaction);
        exchanges.any(|exchange| exchange.request.top_level)
    }

    /// Whether the screen is the browser's view of a file, such as JSON or plain text.
    pub fn shows_file(&self, screen: &Screen) -> bool {
        self.files.contains(screen.location.as_str())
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

    pub fn signals(&self) -> impl Iterator<Item = &'a Signal> + use<'a> {
        let signals = self.steps.iter().flat_map(StepSpan::signals);
        signals.map(|(_, signal)| signal)
    }

    pub fn is_escape(&self) -> bool {
        matches!(&self.acting_step().step.action, Action::Press { key, .. } if key == "Escape")
    }

    pub fn last_event_ms(&self) -> u64 {
        let last = self.steps.last().and_then(|span| span.events.last());
        last.map_or(0, |event| event.at_ms)
    }

    /// Returns the tree that was read last. It is newer than `screen` while a step is still under way.
    pub fn last_tree(&self) -> Option<Hash> {
        let mut events = self.steps.iter().flat_map(|span| span.events).rev();
        events.find_map(|event| match event.kind {
            EventKind::Observation { tree } => Some(tree),
            _ => None,
        })
    }
}

fn is_file(exchange: &Exchange<'_>) -> bool {
    let Some(response) = exchange.response else {
        return false;
    };
    let content_type = header(&response.headers, "content-type");
    exchange.request.top_level
        && !(300..400).contains(&response.status)
        && content_type.is_some_and(|content_type| !content_type.contains("html"))
}

/// Returns the route of a location, which is the same for `/orders/1` and `/orders/2`.
pub(super) fn route_of(location: &str) -> String {
    Routes::default().template(location).path
}

pub(super) fn inspections<'a>(
    span: &StepSpan<'a>,
) -> impl Iterator<Item = &'a Inspection> + use<'a> {
    span.events.iter().filter_map(|event| match &event.kind {
        EventKind::Inspection(inspection) => Some(inspection),
        _ => None,
    })
}
