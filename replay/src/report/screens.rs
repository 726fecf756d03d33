//! The pictures of a step: its screens before and after with the target marked, and any that it compared.

use std::collections::HashMap;
use std::rc::Rc;

use retap_engine::screen::locate::{self, IntendedUse};
use retap_engine::screen::pictures::Picture;
use retap_store::{EventKind, Hash, Purpose, Rect, Result, Run, Screen, StepSpan, SurfaceId, Tree};
use serde::Serialize;

use super::elements;
use crate::support::html::{Mark, Site};

/// How many matches of an assertion's selector are marked.
const MAX_MARKS: usize = 30;

#[derive(Serialize)]
pub(super) struct StepScreens<'a> {
    /// Absent if the step changed nothing.
    before: Option<ShownScreen<'a>>,
    after: Option<ShownScreen<'a>>,
    is_unchanged: bool,
    /// The selector of a target that neither screen shows where it was touched.
    unmarked_target: Option<String>,
}

#[derive(Serialize)]
struct ShownScreen<'a> {
    screen: &'a Screen,
    picture: Option<String>,
    /// The picture is that of a later screen, since a capture takes none while a form is being filled.
    is_picture_later: bool,
    marks: Vec<Mark>,
    /// The name of the data file that lists its elements.
    elements: String,
}

/// The pictures of an `assert_screenshot` step.
#[derive(Serialize)]
pub(super) struct Compared {
    baseline: Option<String>,
    actual: Option<String>,
    difference: Option<String>,
}

/// Follows the screens of a run's surfaces. Give it the steps in order.
pub(super) struct Screens<'a> {
    run: &'a Run,
    current: HashMap<SurfaceId, &'a Screen>,
    /// The budget with which each tree's elements were listed.
    listed: HashMap<Hash, usize>,
    /// A step mostly begins on the tree on which the one before it ended.
    last_tree: Option<(Hash, Rc<Tree>)>,
}

impl<'a> Screens<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            current: HashMap::new(),
            listed: HashMap::new(),
            last_tree: None,
        }
    }

    /// Returns the screens of the next step, which ended on `after`. `budget` is for the selectors of each.
    pub fn of(
        &mut self,
        span: &StepSpan<'_>,
        after: Option<&'a Screen>,
        budget: usize,
        site: &mut Site,
    ) -> Result<StepScreens<'a>> {
        let before = self.current.get(&span.surface).copied();
        let is_unchanged = after.is_some() && before == after;
        let mut screens = StepScreens {
            before: None,
            after: None,
            is_unchanged,
            unmarked_target: None,
        };
        let mut is_marked = false;
        if !is_unchanged && let Some(screen) = before {
            let mut shown = self.show(screen, budget, site)?;
            shown.marks.extend(self.aimed_mark(span, screen)?);
            is_marked = !shown.marks.is_empty();
            screens.before = Some(shown);
        }
        if let Some(screen) = after {
            self.current.insert(span.surface, screen);
            let mut shown = self.show(screen, budget, site)?;
            if span.aimed().is_none() {
                shown.marks = self.matched_marks(span, screen)?;
            } else if !is_marked {
                // A target that had to be scrolled into view is only on the later screen.
                shown.marks.extend(self.aimed_mark(span, screen)?);
            }
            is_marked |= !shown.marks.is_empty();
            screens.after = Some(shown);
        }
        if !is_marked {
            screens.unmarked_target = span.aimed().map(|aimed| aimed.locator.to_yaml());
        }
        Ok(screens)
    }

    fn show(
        &mut self,
        screen: &'a Screen,
        budget: usize,
        site: &mut Site,
    ) -> Result<ShownScreen<'a>> {
        let name = format!("elements-{}", screen.tree.short());
        if self.listed.get(&screen.tree) < Some(&budget) {
            let tree = self.tree(screen.tree)?;
            site.data(&name, &elements::list(&tree, budget))?;
            self.listed.insert(screen.tree, budget);
        }
        let screenshot = screen.screenshot.or_else(|| self.later_screenshot(screen));
        Ok(ShownScreen {
            screen,
            picture: site.screenshot(self.run, screenshot)?,
            is_picture_later: screenshot != screen.screenshot,
            marks: Vec::new(),
            elements: name,
        })
    }

    /// The next screenshot of a captured run, if it is of the same page.
    fn later_screenshot(&self, screen: &Screen) -> Option<Hash> {
        if self.run.provenance().purpose != Purpose::Capture {
            return None;
        }
        let later = self
            .run
            .screens()
            .map(|(_, later)| later)
            .skip(screen.index);
        later
            .take_while(|later| later.location == screen.location)
            .find_map(|later| later.screenshot)
    }

    /// Marks the target of the step's input, if the screen shows it where it was touched.
    fn aimed_mark(&mut self, span: &StepSpan<'_>, screen: &Screen) -> Result<Option<Mark>> {
        let Some(aimed) = span.aimed() else {
            return Ok(None);
        };
        let tree = self.tree(screen.tree)?;
        let is_same_tree = self.tree_observed(aimed.observation) == Some(screen.tree);
        if !is_same_tree && !shows(&tree, aimed.bounds, &aimed.label) {
            return Ok(None);
        }
        Ok(Mark::new(aimed.bounds, tree.viewport))
    }

    /// Marks what the selector of a step with no input matched in the end.
    fn matched_marks(&mut self, span: &StepSpan<'_>, screen: &Screen) -> Result<Vec<Mark>> {
        let action = &span.step.action;
        let observation = span.result.and_then(|result| result.observation);
        let Some(locator) = action.locators().into_iter().next() else {
            return Ok(Vec::new());
        };
        let Some(hash) = observation.and_then(|seq| self.tree_observed(seq)) else {
            return Ok(Vec::new());
        };
        let observed = self.tree(hash)?;
        let shown = self.tree(screen.tree)?;
        let matches = locate::matches(locator, &observed, IntendedUse::of(action));
        let marks = matches
            .into_iter()
            .map(|index| &observed.elements[index])
            .filter(|element| element.bounds.visible_in(shown.viewport).is_some())
            .take(MAX_MARKS)
            .filter(|element| shows(&shown, element.bounds, element.name()))
            .filter_map(|element| Mark::new(element.bounds, shown.viewport));
        Ok(marks.collect())
    }

    fn tree_observed(&self, seq: u64) -> Option<Hash> {
        match self.run.events().get(seq as usize)?.kind {
            EventKind::Observation { tree } => Some(tree),
            _ => None,
        }
    }

    fn tree(&mut self, hash: Hash) -> Result<Rc<Tree>> {
        if let Some((last_hash, tree)) = &self.last_tree
            && *last_hash == hash
        {
            return Ok(Rc::clone(tree));
        }
        let tree = Rc::new(self.run.tree(hash)?);
        self.last_tree = Some((hash, Rc::clone(&tree)));
        Ok(tree)
    }
}

fn shows(tree: &Tree, bounds: Rect, name: &str) -> bool {
    tree.elements
        .iter()
        .any(|element| element.bounds == bounds && element.name() == name)
}

/// Returns the last pictures that the step compared, and draws their difference.
pub(super) fn compared(
    run: &Run,
    span: &StepSpan<'_>,
    site: &mut Site,
) -> Result<Option<Compared>> {
    let last = span
        .events
        .iter()
        .rev()
        .find_map(|event| match &event.kind {
            EventKind::ComparedPictures(compared) => Some(compared),
            _ => None,
        });
    let Some(compared) = last else {
        return Ok(None);
    };
    let mut difference = None;
    if let Some(baseline) = compared.baseline
        && baseline != compared.actual
        && let Some(png) = difference_png(&run.blob(baseline)?, &run.blob(compared.actual)?)
    {
        let name = format!(
            "screens/{}-{}.png",
            baseline.short(),
            compared.actual.short()
        );
        site.file(&name, png.as_slice())?;
        difference = Some(name);
    }
    Ok(Some(Compared {
        baseline: site.screenshot(run, compared.baseline)?,
        actual: site.screenshot(run, Some(compared.actual))?,
        difference,
    }))
}

/// Returns `None` if the sizes differ, or if the baseline is no picture. The step's failure says which.
fn difference_png(baseline: &[u8], actual: &[u8]) -> Option<Vec<u8>> {
    let baseline = Picture::decode(baseline).ok()?;
    let actual = Picture::decode(actual).ok()?;
    actual.highlight_changes(&baseline)?.encode().ok()
}
