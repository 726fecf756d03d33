//! Finds what has moved or looks different on a screen, apart from what its changed content accounts for.

use std::collections::HashSet;

use retap_store::{Element, Rect, Result, Size, Tree};

use super::content::{Edit, line_key};
use super::walk::{ScreenPair, StepPair};
use super::{ChangeKind, Sighting};
use crate::inspect::compare::ScreenPart;
use crate::inspect::diff::{ChangedRegion, ScreenComparer, contains, scaled, with_halo};
use crate::inspect::legibility::{self, Rendered};
use crate::support::html::Mark;
use crate::support::pictures;

/// Rounding alone can move an edge this far.
const TOLERANCE: i32 = 1;
/// How many elements of one screen are marked, and tie its sighting to others.
const MAX_MOVES: usize = 40;
const MAX_DETAILS: usize = 4;
/// These size themselves by their content, so one changed text can move anything inside them.
const FITTED_ROLES: [&str; 5] = ["table", "grid", "dialog", "alertdialog", "menu"];

/// An element that both screens have.
struct Counterparts<'a> {
    old: &'a Element,
    new: &'a Element,
    /// Its index in the new tree.
    index: usize,
    line: &'a str,
}

/// The changed content of a screen, as far as it can displace other things.
#[derive(Default)]
struct Displacement {
    /// The full width of the screen, at the height of each changed element.
    bands: Vec<Rect>,
    /// The tables and dialogs of the new tree that hold a changed element.
    fitted: HashSet<usize>,
    /// Something was added or removed, or has another height.
    changes_height: bool,
}

/// Returns a sighting for what has moved, and one for each other way in which the pixels differ.
pub(super) fn sightings(
    step: &StepPair<'_>,
    screens: &ScreenPair<'_>,
    edits: &[Edit<'_>],
    comparer: &ScreenComparer<'_>,
) -> Result<Vec<Sighting>> {
    let tree = &screens.new.tree;
    if screens.changes.is_other_page || screens.old.tree.overlaid != tree.overlaid {
        return Ok(Vec::new());
    }
    let displacement = Displacement::of(screens, edits);
    let mut counterparts = counterparts(screens);
    let mut self_moving = step.comparison.before.moving_areas();
    self_moving.extend(step.comparison.after.moving_areas());
    counterparts.retain(|pair| {
        let mut areas = self_moving.iter();
        !pair.new.ticking && !areas.any(|area| area.contains(pair.new.bounds.center()))
    });
    let moved = counterparts.iter().filter(|pair| pair.has_moved());

    let mut ignored = displacement.bands.clone();
    ignored.extend(
        moved
            .clone()
            .flat_map(|pair| [pair.old.bounds, pair.new.bounds]),
    );
    let [before, after] = screens.logged;
    let diff = comparer.compare_ignoring(&step.comparison, step.new, before, after, &ignored)?;
    if diff.pixels.not_compared.is_some() {
        return Ok(Vec::new());
    }

    let mut sightings =
        Vec::from_iter(layout(&displacement.unexplained(&counterparts, tree), tree));
    let mut regions = diff.pixels.regions;
    let size = diff.pixels.size.unwrap_or(tree.viewport);
    // Borders and backgrounds move with the elements, and the tree does not list them.
    if displacement.changes_height || moved.clone().any(|pair| !displacement.is_in_band(pair)) {
        let scale = f64::from(tree.viewport.width) / f64::from(size.width.max(1));
        let is_in_resting_leaf = |region: &ChangedRegion| {
            counterparts.iter().any(|pair| {
                !pair.has_moved()
                    && (pair.new.is_control() || tree.descendants(pair.index).is_empty())
                    && contains(with_halo(pair.new.bounds), scaled(region.bounds, scale))
            })
        };
        regions.retain(is_in_resting_leaf);
    }
    sightings.extend(styles(&regions, size));
    if let Some(first) = sightings.first_mut() {
        let faults = legibility_faults(step, screens)?;
        first
            .details
            .splice(0..0, faults.into_iter().take(MAX_DETAILS));
    }
    Ok(sightings)
}

fn counterparts<'a>(screens: &'a ScreenPair<'_>) -> Vec<Counterparts<'a>> {
    let pair_of = |(old, new): &(&'a ScreenPart, &'a ScreenPart)| {
        Some(Counterparts {
            old: &screens.old.tree.elements[old.element?],
            new: &screens.new.tree.elements[new.element?],
            index: new.element?,
            line: &new.text,
        })
    };
    screens.changes.same.iter().filter_map(pair_of).collect()
}

impl Counterparts<'_> {
    /// How far it has moved and how much it has grown.
    fn shift(&self) -> Rect {
        let old = self.old.bounds;
        let new = self.new.bounds;
        Rect {
            x: new.x.saturating_sub(old.x),
            y: new.y.saturating_sub(old.y),
            width: new.width.saturating_sub(old.width),
            height: new.height.saturating_sub(old.height),
        }
    }

    fn has_moved(&self) -> bool {
        let shift = self.shift();
        [shift.x, shift.y, shift.width, shift.height]
            .into_iter()
            .any(is_noticeable)
    }

    fn describe(&self) -> String {
        let shift = self.shift();
        let directions = [
            (shift.x, "further left", "further right"),
            (shift.y, "further up", "further down"),
            (shift.width, "narrower", "wider"),
            (shift.height, "shorter", "taller"),
        ];
        let mut phrases = Vec::new();
        for (pixels, less, more) in directions {
            if is_noticeable(pixels) {
                let direction = if pixels < 0 { less } else { more };
                phrases.push(format!("{} px {direction}", pixels.unsigned_abs()));
            }
        }
        format!("{} is {}", self.new.summary(), phrases.join(", "))
    }
}

fn is_noticeable(pixels: i32) -> bool {
    pixels.saturating_abs() > TOLERANCE
}

impl Displacement {
    fn of(screens: &ScreenPair<'_>, edits: &[Edit<'_>]) -> Self {
        let mut displacement = Self::default();
        for edit in edits {
            displacement.add(screens, &edit.before, &edit.after);
        }
        let excused = &screens.changes.excused;
        displacement.add(screens, &excused.before, &excused.after);
        for &(old, new) in &screens.changes.same {
            if old.text != new.text {
                displacement.add(screens, &[old], &[new]);
            }
        }
        displacement
    }

    fn add(&mut self, screens: &ScreenPair<'_>, before: &[&ScreenPart], after: &[&ScreenPart]) {
        let old = before.iter().filter_map(|part| screens.old.bounds_of(part));
        let new = after.iter().filter_map(|part| screens.new.bounds_of(part));
        let height = |bounds: Rect| bounds.height;
        if !old.clone().map(height).eq(new.clone().map(height)) {
            self.changes_height = true;
        }
        let band = |bounds: Rect| Rect {
            x: 0,
            width: i32::MAX / 8,
            ..bounds
        };
        self.bands.extend(old.chain(new).map(band));
        let tree = &screens.new.tree;
        for index in after.iter().filter_map(|part| part.element) {
            let is_fitted =
                |outer: &usize| FITTED_ROLES.contains(&tree.elements[*outer].role.as_str());
            self.fitted.extend(tree.ancestors(index).filter(is_fitted));
        }
    }

    fn is_in_band(&self, pair: &Counterparts<'_>) -> bool {
        let bounds = pair.new.bounds;
        self.bands.iter().any(|band| {
            band.y < bounds.y.saturating_add(bounds.height)
                && bounds.y < band.y.saturating_add(band.height)
        })
    }

    /// The elements that have moved in a way that the changed content does not explain.
    fn unexplained<'p, 'a>(
        &self,
        all: &'p [Counterparts<'a>],
        tree: &Tree,
    ) -> Vec<&'p Counterparts<'a>> {
        let mut unexplained = Vec::new();
        for (position, pair) in all.iter().enumerate() {
            if !pair.has_moved()
                || tree
                    .ancestors(pair.index)
                    .any(|outer| self.fitted.contains(&outer))
            {
                continue;
            }
            let shift = pair.shift();
            let is_sideways = is_noticeable(shift.x) || is_noticeable(shift.width);
            let is_vertical = is_noticeable(shift.y) || is_noticeable(shift.height);
            let has_other_gap = all[..position]
                .last()
                .is_some_and(|previous| self.has_other_gap(previous, pair));
            if (is_sideways && !self.is_in_band(pair))
                || (is_vertical && (!self.changes_height || has_other_gap))
            {
                unexplained.push(pair);
            }
        }
        unexplained
    }

    /// Whether two neighbours that were both displaced are now further apart or closer, with nothing changed between.
    fn has_other_gap(&self, upper: &Counterparts<'_>, lower: &Counterparts<'_>) -> bool {
        let bottom = |bounds: Rect| bounds.y.saturating_add(bounds.height);
        let old_gap = lower.old.bounds.y.saturating_sub(bottom(upper.old.bounds));
        let new_gap = lower.new.bounds.y.saturating_sub(bottom(upper.new.bounds));
        let between =
            |band: &Rect, upper: Rect, lower: Rect| band.y < lower.y && bottom(*band) > upper.y;
        let has_change_between = self.bands.iter().any(|band| {
            between(band, upper.old.bounds, lower.old.bounds)
                || between(band, upper.new.bounds, lower.new.bounds)
        });
        old_gap >= 0
            && upper.old.bounds.x == lower.old.bounds.x
            && is_noticeable(upper.shift().y)
            && is_noticeable(lower.shift().y)
            && !has_change_between
            && is_noticeable(new_gap.saturating_sub(old_gap))
    }
}

fn layout(moved: &[&Counterparts<'_>], tree: &Tree) -> Option<Sighting> {
    // A container only grows with what is in it, so its content says more.
    let is_named = |pair: &&&Counterparts<'_>| !pair.new.name().is_empty();
    let first = moved.iter().find(is_named).or(moved.first())?;
    let mut title = first.describe();
    if moved.len() > 1 {
        title += &format!(", and {} more moved", moved.len() - 1);
    }
    let mut sighting = Sighting::new(ChangeKind::Layout, &format!("{:?}", first.shift()), title);
    sighting.add_key(&format!("first|{}", line_key(first.line)));
    for pair in moved.iter().take(MAX_MOVES) {
        sighting.add_key(&format!("{}|{:?}", line_key(pair.line), pair.shift()));
    }
    for pair in moved.iter().filter(is_named).take(MAX_MOVES) {
        sighting.marks[0].extend(Mark::new(pair.old.bounds, tree.viewport));
        sighting.marks[1].extend(Mark::new(pair.new.bounds, tree.viewport));
    }
    Some(sighting)
}

/// Returns a sighting for each pair of colours. Regions with no such pair, as of text, go with the largest region.
fn styles(regions: &[ChangedRegion], size: Size) -> Vec<Sighting> {
    let mut sightings: Vec<(Option<&[String; 2]>, Sighting)> = Vec::new();
    for region in regions {
        let colours = region.colours.as_ref();
        let place = match &region.element {
            Some(element) => line_key(element),
            None => format!("{:?}", region.bounds),
        };
        let known = sightings
            .iter()
            .position(|(own, _)| colours.is_none() || *own == colours);
        let position = known.unwrap_or(sightings.len());
        if known.is_none() {
            let key = colours.map_or(place.clone(), |colours| colours.join(">"));
            let sighting = Sighting::new(ChangeKind::Style, &key, region.describe());
            sightings.push((colours, sighting));
        }
        let (_, sighting) = &mut sightings[position];
        sighting.add_key(&place);
        for marks in &mut sighting.marks {
            marks.extend(Mark::new(region.bounds, size));
        }
    }
    sightings
        .into_iter()
        .map(|(_, sighting)| sighting)
        .collect()
}

fn legibility_faults(step: &StepPair<'_>, screens: &ScreenPair<'_>) -> Result<Vec<String>> {
    let [Some(before), Some(after)] = screens.logged.map(|screen| screen.screenshot) else {
        return Ok(Vec::new());
    };
    let before = Rendered {
        tree: &screens.old.tree,
        picture: pictures::screenshot(step.runs[0], before)?,
    };
    let after = Rendered {
        tree: &screens.new.tree,
        picture: pictures::screenshot(step.runs[1], after)?,
    };
    Ok(legibility::faults(&before, &after))
}
