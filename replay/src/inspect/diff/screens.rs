//! Compares two screens, by tree and by pixels.

use std::ops::RangeInclusive;

use image::RgbImage;
use image::imageops::crop_imm;
use retap_store::{Hash, Rect, Result, Run, Screen, Size, StepSpan, Surface, SurfaceId, Timeline};
use schemars::JsonSchema;
use serde::Serialize;

use super::ignored::IgnoredAreas;
use super::pixels::Region;
use super::{Difference, Kind, pixels, subpixel};
use crate::inspect::compare::bodies::{common_start, shortened};
use crate::inspect::compare::{ComparableScreen, Comparison};
use crate::support::pictures;

const MAX_REGIONS: usize = 50;
/// Shadows and focus rings are drawn this far outside an element.
const HALO: i32 = 6;
/// The largest size of an indicator, such as a sync icon, that changes on its own timer.
const MAX_INDICATOR_SIDE: f64 = 48.0;
/// How many screens back and forward each run is searched for the other state of an indicator.
const NEARBY_SCREENS: usize = 5;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScreenDiff {
    /// The index in the second run's log of the step that led here.
    pub step: usize,
    pub before: ScreenSide,
    pub after: ScreenSide,
    pub changed: bool,
    pub tree: Vec<TreeChange>,
    pub pixels: PixelDiff,
    #[serde(skip)]
    is_other_page: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ScreenSide {
    pub index: usize,
    pub name: String,
    pub location: String,
    #[serde(skip)]
    pub(super) screenshot: Option<Hash>,
}

/// Lines of the outline that stand in each other's place. Either side may be empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct TreeChange {
    pub removed: Vec<String>,
    pub added: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PixelDiff {
    /// Why the pixels were not compared.
    pub not_compared: Option<&'static str>,
    pub differing: u64,
    /// The largest 50, in the pixels of a screenshot of `size`.
    pub regions: Vec<ChangedRegion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<Size>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ChangedRegion {
    pub bounds: Rect,
    pub pixels: u64,
    /// The smallest element that holds it.
    pub element: Option<String>,
    /// The colour before and after, if one such change accounts for most of it.
    pub colours: Option<[String; 2]>,
}

pub(crate) struct ScreenComparer<'a> {
    runs: [&'a Run; 2],
    timelines: [&'a Timeline<'a>; 2],
    surfaces: Vec<(&'a Surface, &'a Surface)>,
    screenshots: [Vec<Option<Hash>>; 2],
}

impl<'a> ScreenComparer<'a> {
    pub fn new(runs: [&'a Run; 2], timelines: [&'a Timeline<'a>; 2]) -> Self {
        let screenshots_of =
            |run: &Run| run.screens().map(|(_, screen)| screen.screenshot).collect();
        Self {
            runs,
            timelines,
            screenshots: runs.map(screenshots_of),
            surfaces: runs[0].surfaces().zip(runs[1].surfaces()).collect(),
        }
    }

    /// Compares two screens. `span` is the step of the second run that led to `after`.
    pub fn compare(
        &self,
        comparison: &Comparison<'_>,
        span: &StepSpan<'_>,
        before: &Screen,
        after: &Screen,
    ) -> Result<ScreenDiff> {
        self.compare_ignoring(comparison, span, before, after, &[])
    }

    /// As [`Self::compare`], without the pixels of some areas. They are in the coordinates of the tree.
    pub fn compare_ignoring(
        &self,
        comparison: &Comparison<'_>,
        span: &StepSpan<'_>,
        before: &Screen,
        after: &Screen,
        explained: &[Rect],
    ) -> Result<ScreenDiff> {
        let mut diff = ScreenDiff {
            step: span.index,
            before: ScreenSide::of(before),
            after: ScreenSide::of(after),
            changed: false,
            tree: Vec::new(),
            pixels: PixelDiff {
                not_compared: self.reason_to_skip_pixels(span.surface, before, after),
                ..PixelDiff::default()
            },
            is_other_page: false,
        };
        let mut screenshots = None;
        if diff.pixels.not_compared.is_none() && before.screenshot != after.screenshot {
            screenshots = before.screenshot.zip(after.screenshot);
        }
        if before.tree == after.tree && screenshots.is_none() {
            return Ok(diff);
        }
        let old = comparison.before.history.screen(before.tree)?;
        let new = comparison.after.history.screen(after.tree)?;
        let changes = comparison.screens(&old, &new)?;
        diff.is_other_page = changes.is_other_page;
        for change in &changes.differences {
            diff.tree.push(TreeChange {
                removed: change.before.iter().map(|fact| fact.text.clone()).collect(),
                added: change.after.iter().map(|fact| fact.text.clone()).collect(),
            });
        }
        if let Some(screenshots) = screenshots {
            let mut areas = IgnoredAreas::of(comparison, self.timelines, [&old, &new], &changes)?;
            areas.all.extend(explained);
            diff.pixels = self.compare_pixels([before, after], screenshots, &new, &areas)?;
        }
        diff.changed = !diff.differences().is_empty();
        Ok(diff)
    }

    /// Returns why the screenshots of two screens cannot be compared, if they cannot.
    fn reason_to_skip_pixels(
        &self,
        surface: SurfaceId,
        before: &Screen,
        after: &Screen,
    ) -> Option<&'static str> {
        let (old, new) = self.surfaces.get(surface as usize)?;
        if old.build != new.build {
            Some("the browser or device builds differ")
        } else if old.fonts != new.fonts {
            Some("the machines' fonts differ")
        } else if old.viewport != new.viewport {
            Some("the viewports differ")
        } else if before.screenshot.is_none() || after.screenshot.is_none() {
            Some("a screenshot is missing")
        } else if !before.stable || !after.stable {
            Some("the screen was still changing")
        } else {
            None
        }
    }

    fn compare_pixels(
        &self,
        screens: [&Screen; 2],
        (old_hash, new_hash): (Hash, Hash),
        new_screen: &ComparableScreen,
        ignored: &IgnoredAreas,
    ) -> Result<PixelDiff> {
        let before = pictures::screenshot(self.runs[0], old_hash)?;
        let after = pictures::screenshot(self.runs[1], new_hash)?;
        if before.dimensions() != after.dimensions() {
            return Ok(PixelDiff {
                not_compared: Some("the screenshots differ in size"),
                ..PixelDiff::default()
            });
        }
        // The number of screenshot pixels for each unit of the tree's coordinates.
        let scale = f64::from(after.width()) / f64::from(new_screen.tree.viewport.width.max(1));
        let skipped: Vec<_> = ignored
            .all
            .iter()
            .map(|&area| scaled(with_halo(area), scale))
            .collect();
        let mut regions = pixels::regions(&before, &after, &skipped);
        regions.retain(|region| !ignored.is_fringe(scaled(region.bounds, scale.recip())));
        regions.retain(|region| !subpixel::is_shifted(&before, &after, region.bounds));
        remove_caret(&mut regions, scale);

        // If one small spot is all that differs, and each run shows the other's version of it on a
        // nearby screen, the runs only observed an indicator at different moments.
        if let [only] = regions.as_slice()
            && f64::from(only.bounds.width.max(only.bounds.height)) <= MAX_INDICATOR_SIDE * scale
            && self.shows_nearby(0, screens[0], &after, only.bounds)?
            && self.shows_nearby(1, screens[1], &before, only.bounds)?
        {
            regions.clear();
        }
        let largest = regions.iter().take(MAX_REGIONS);
        Ok(PixelDiff {
            not_compared: None,
            differing: regions.iter().map(|region| region.pixels).sum(),
            regions: largest
                .map(|region| ChangedRegion::of(region, new_screen, scale))
                .collect(),
            size: Some(Size {
                width: after.width(),
                height: after.height(),
            }),
        })
    }

    /// Whether a screen near `screen` looks like `picture` in that area. `side` is 0 for the first
    /// run and 1 for the second.
    fn shows_nearby(
        &self,
        side: usize,
        screen: &Screen,
        picture: &RgbImage,
        area: Rect,
    ) -> Result<bool> {
        let wanted = crop(picture, area);
        let own_position = screen.index.saturating_sub(1);
        let positions = (1..=NEARBY_SCREENS).flat_map(|distance| {
            [
                own_position.checked_sub(distance),
                own_position.checked_add(distance),
            ]
        });
        for position in positions.flatten() {
            let Some(&Some(hash)) = self.screenshots[side].get(position) else {
                continue;
            };
            let nearby = pictures::screenshot(self.runs[side], hash)?;
            if nearby.dimensions() == picture.dimensions()
                && pixels::regions(&crop(&nearby, area), &wanted, &[]).is_empty()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl ScreenSide {
    fn of(screen: &Screen) -> Self {
        Self {
            index: screen.index,
            name: screen.name.clone(),
            location: screen.location.clone(),
            screenshot: screen.screenshot,
        }
    }
}

impl ScreenDiff {
    /// Summarizes the changes as at most one difference each for the tree, the page and the pixels.
    pub(super) fn differences(&self) -> Vec<Difference> {
        let mut differences = Vec::new();
        if let Some(first) = self.tree.first() {
            let count = self.tree.iter().map(TreeChange::element_count).sum();
            let message = first.describe() + &and_more(count, "elements");
            differences.push(Difference::new(Kind::Tree, message));
        }
        if self.is_other_page {
            let message = format!(
                "it led to {}, not {}",
                self.after.location, self.before.location
            );
            differences.push(Difference::new(Kind::Location, message));
        }
        if let Some(largest) = self.pixels.regions.first() {
            let message = largest.describe() + &and_more(self.pixels.regions.len(), "regions");
            differences.push(Difference::new(Kind::Pixels, message));
        }
        differences
    }
}

impl TreeChange {
    fn element_count(&self) -> usize {
        self.removed.len().max(self.added.len())
    }

    /// Describes the first changed line.
    fn describe(&self) -> String {
        match (self.removed.first(), self.added.first()) {
            (Some(old), Some(new)) => {
                let focus = common_start(old, new);
                format!("{} became {}", shortened(old, focus), shortened(new, focus))
            }
            (Some(old), None) => format!("{} is gone", shortened(old, 0)),
            (None, new) => format!("{} is new", shortened(new.map_or("", String::as_str), 0)),
        }
    }
}

impl ChangedRegion {
    fn of(region: &Region, screen: &ComparableScreen, scale: f64) -> Self {
        let hex = |[red, green, blue]: [u8; 3]| format!("#{red:02x}{green:02x}{blue:02x}");
        Self {
            bounds: region.bounds,
            pixels: region.pixels,
            element: enclosing_element(screen, scaled(region.bounds, scale.recip())),
            colours: region
                .recoloured
                .map(|(before, after)| [hex(before), hex(after)]),
        }
    }

    pub(crate) fn describe(&self) -> String {
        let subject = match &self.element {
            Some(element) => element.clone(),
            None => format!("the area at {},{}", self.bounds.x, self.bounds.y),
        };
        match &self.colours {
            Some([old, new]) => format!("{subject} changed colour from {old} to {new}"),
            None => format!("{subject} looks different in {} pixels", self.pixels),
        }
    }
}

fn and_more(count: usize, what: &str) -> String {
    if count > 1 {
        format!(" (one of {count} changed {what})")
    } else {
        String::new()
    }
}

/// Removes the region of a text caret. Editors and devices draw their own, which a driver cannot
/// stop from blinking.
fn remove_caret(regions: &mut Vec<Region>, scale: f64) {
    const MAX_WIDTH: i32 = 2;
    const HEIGHTS: RangeInclusive<i32> = 8..=64;
    let looks_like_caret = |region: &Region| {
        let area = scaled(region.bounds, scale.recip());
        area.width <= MAX_WIDTH && HEIGHTS.contains(&area.height)
    };
    // A screen has only one caret, so several such lines must be borders.
    if regions
        .iter()
        .filter(|region| looks_like_caret(region))
        .count()
        == 1
    {
        regions.retain(|region| !looks_like_caret(region));
    }
}

/// Describes the smallest element of the outline that contains the area.
fn enclosing_element(screen: &ComparableScreen, area: Rect) -> Option<String> {
    let elements = screen
        .facts
        .iter()
        .filter_map(|fact| screen.tree.elements.get(fact.element?));
    let smallest = elements
        .filter(|element| contains(with_halo(element.bounds), area))
        .min_by_key(|element| i64::from(element.bounds.width) * i64::from(element.bounds.height))?;
    Some(smallest.summary())
}

pub(crate) fn contains(outer: Rect, inner: Rect) -> bool {
    let right = |area: Rect| i64::from(area.x) + i64::from(area.width);
    let bottom = |area: Rect| i64::from(area.y) + i64::from(area.height);
    outer.x <= inner.x
        && outer.y <= inner.y
        && right(outer) >= right(inner)
        && bottom(outer) >= bottom(inner)
}

fn crop(picture: &RgbImage, area: Rect) -> RgbImage {
    crop_imm(
        picture,
        area.x as u32,
        area.y as u32,
        area.width as u32,
        area.height as u32,
    )
    .to_image()
}

pub(crate) fn with_halo(area: Rect) -> Rect {
    widened(area, HALO)
}

pub(super) fn widened(area: Rect, margin: i32) -> Rect {
    Rect {
        x: area.x.saturating_sub(margin),
        y: area.y.saturating_sub(margin),
        width: area.width.saturating_add(2 * margin),
        height: area.height.saturating_add(2 * margin),
    }
}

pub(crate) fn scaled(area: Rect, scale: f64) -> Rect {
    let apply = |value: i32| (f64::from(value) * scale).round() as i32;
    Rect {
        x: apply(area.x),
        y: apply(area.y),
        width: apply(area.width),
        height: apply(area.height),
    }
}
