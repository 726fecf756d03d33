//! Compares two screens, by tree and by pixels.

use image::RgbImage;
use image::imageops::crop_imm;
use retap_store::{Hash, Rect, Result, Run, Screen, Size, StepSpan, Surface, SurfaceId, Timeline};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Difference, Kind, animation, pixels};
use crate::inspect::compare::bodies::{common_start, shortened};
use crate::inspect::compare::{Comparison, ScreenChanges, Shown};
use crate::support::pictures;

const MAX_REGIONS: usize = 50;
/// Shadows and focus rings are drawn this far outside an element.
const HALO: i32 = 6;
/// An indicator such as a sync icon changes on a timer of its own. If one spot this small is all that differs, and
/// each run shows the other's look of it within this many screens, the runs only caught it at different moments.
const MAX_INDICATOR_SIDE: f64 = 48.0;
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

pub(super) struct ScreenComparer<'a> {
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

    /// `span` is the step of the second run that led to its screen.
    pub fn compare(
        &self,
        comparison: &Comparison<'_>,
        span: &StepSpan<'_>,
        before: &Screen,
        after: &Screen,
    ) -> Result<ScreenDiff> {
        let mut diff = ScreenDiff {
            step: span.index,
            before: ScreenSide::of(before),
            after: ScreenSide::of(after),
            changed: false,
            tree: Vec::new(),
            pixels: PixelDiff {
                not_compared: self.obstacle(span.surface, before, after),
                ..PixelDiff::default()
            },
            is_other_page: false,
        };
        let shots = match (before.screenshot, after.screenshot) {
            (Some(one), Some(other)) if one != other && diff.pixels.not_compared.is_none() => {
                Some((one, other))
            }
            _ => None,
        };
        if before.tree == after.tree && shots.is_none() {
            return Ok(diff);
        }
        let old = comparison.before.history.shown(before.tree)?;
        let new = comparison.after.history.shown(after.tree)?;
        let changes = comparison.screens(&old, &new)?;
        diff.is_other_page = changes.is_other_page;
        for change in &changes.differences {
            diff.tree.push(TreeChange {
                removed: change.before.iter().map(|fact| fact.text.clone()).collect(),
                added: change.after.iter().map(|fact| fact.text.clone()).collect(),
            });
        }
        if let Some(shots) = shots {
            let mut ignored = volatile_areas([&old, &new], &changes);
            ignored.extend(animation::areas(comparison.before, self.timelines[0])?);
            ignored.extend(animation::areas(comparison.after, self.timelines[1])?);
            diff.pixels = self.compare_pixels([before, after], shots, &new, &ignored)?;
        }
        diff.changed = !diff.differences().is_empty();
        Ok(diff)
    }

    fn obstacle(
        &self,
        surface: SurfaceId,
        before: &Screen,
        after: &Screen,
    ) -> Option<&'static str> {
        let (one, other) = self.surfaces.get(surface as usize)?;
        let obstacles = [
            (
                one.build != other.build,
                "the browser or device builds differ",
            ),
            (one.fonts != other.fonts, "the machines' fonts differ"),
            (one.viewport != other.viewport, "the viewports differ"),
            (
                before.screenshot.is_none() || after.screenshot.is_none(),
                "a screenshot is missing",
            ),
            (
                !before.stable || !after.stable,
                "the screen was still changing",
            ),
        ];
        obstacles
            .into_iter()
            .find(|(holds, _)| *holds)
            .map(|(_, obstacle)| obstacle)
    }

    fn compare_pixels(
        &self,
        screens: [&Screen; 2],
        shots: (Hash, Hash),
        shown: &Shown,
        ignored: &[Rect],
    ) -> Result<PixelDiff> {
        let (before, after) = (
            pictures::screenshot(self.runs[0], shots.0)?,
            pictures::screenshot(self.runs[1], shots.1)?,
        );
        if before.dimensions() != after.dimensions() {
            return Ok(PixelDiff {
                not_compared: Some("the screenshots differ in size"),
                ..PixelDiff::default()
            });
        }
        let scale = f64::from(after.width()) / f64::from(shown.tree.viewport.width.max(1));
        let ignored: Vec<_> = ignored
            .iter()
            .map(|&area| scaled(widened(area), scale))
            .collect();
        let mut regions = pixels::regions(&before, &after, &ignored);
        let may_be_caret = |region: &pixels::Region| is_caret(scaled(region.bounds, scale.recip()));
        // A screen has one caret; several such lines are borders.
        if regions.iter().filter(|region| may_be_caret(region)).count() == 1 {
            regions.retain(|region| !may_be_caret(region));
        }
        let is_small =
            |area: Rect| f64::from(area.width.max(area.height)) <= MAX_INDICATOR_SIDE * scale;
        if let [only] = regions.as_slice()
            && is_small(only.bounds)
            && self.shows_nearby(0, screens[0], &after, only.bounds)?
            && self.shows_nearby(1, screens[1], &before, only.bounds)?
        {
            regions.clear();
        }
        let hex = |[red, green, blue]: [u8; 3]| format!("#{red:02x}{green:02x}{blue:02x}");
        let described = |region: &pixels::Region| ChangedRegion {
            bounds: region.bounds,
            pixels: region.pixels,
            element: holder(shown, scaled(region.bounds, scale.recip())),
            colours: region
                .recoloured
                .map(|(before, after)| [hex(before), hex(after)]),
        };
        Ok(PixelDiff {
            not_compared: None,
            differing: regions.iter().map(|region| region.pixels).sum(),
            regions: regions.iter().take(MAX_REGIONS).map(described).collect(),
            size: Some(Size {
                width: after.width(),
                height: after.height(),
            }),
        })
    }

    /// Whether one of the runs looked in that area as `picture` does, on a screen close to this one.
    fn shows_nearby(
        &self,
        side: usize,
        screen: &Screen,
        picture: &RgbImage,
        area: Rect,
    ) -> Result<bool> {
        let crop = |picture: &RgbImage| {
            crop_imm(
                picture,
                area.x as u32,
                area.y as u32,
                area.width as u32,
                area.height as u32,
            )
            .to_image()
        };
        let (wanted, own) = (crop(picture), screen.index.saturating_sub(1));
        let positions = (1..=NEARBY_SCREENS)
            .flat_map(|distance| [own.checked_sub(distance), own.checked_add(distance)]);
        for hash in positions.filter_map(|position| *self.screenshots[side].get(position?)?) {
            let near = pictures::screenshot(self.runs[side], hash)?;
            if near.dimensions() == picture.dimensions()
                && pixels::regions(&crop(&near), &wanted, &[]).is_empty()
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
    pub(super) fn differences(&self) -> Vec<Difference> {
        let mut differences = Vec::new();
        if let Some(first) = self.tree.first() {
            let same = first
                .removed
                .first()
                .zip(first.added.first())
                .map_or(0, |(was, is)| common_start(was, is));
            let shown = |lines: &[String]| lines.first().map(|line| shortened(line, same));
            let change = match (shown(&first.removed), shown(&first.added)) {
                (Some(was), Some(is)) => format!("{was} became {is}"),
                (Some(was), None) => format!("{was} is gone"),
                (None, is) => format!("{} is new", is.unwrap_or_default()),
            };
            let count: usize = self
                .tree
                .iter()
                .map(|change| change.removed.len().max(change.added.len()))
                .sum();
            differences.push(Difference::new(
                Kind::Tree,
                change + &and_more(count, "elements"),
            ));
        }
        if self.is_other_page {
            let message = format!(
                "it led to {}, not {}",
                self.after.location, self.before.location
            );
            differences.push(Difference::new(Kind::Location, message));
        }
        if let Some(ChangedRegion {
            bounds,
            pixels,
            element,
            colours,
        }) = self.pixels.regions.first()
        {
            let place = element
                .clone()
                .unwrap_or_else(|| format!("the area at {},{}", bounds.x, bounds.y));
            let change = match colours {
                Some([was, is]) => format!("{place} changed colour from {was} to {is}"),
                None => format!("{place} looks different in {pixels} pixels"),
            };
            differences.push(Difference::new(
                Kind::Pixels,
                change + &and_more(self.pixels.regions.len(), "regions"),
            ));
        }
        differences
    }
}

fn and_more(count: usize, what: &str) -> String {
    if count > 1 {
        format!(" (one of {count} changed {what})")
    } else {
        String::new()
    }
}

/// Where volatile text is drawn, and what it pushes about by taking more room in one run.
fn volatile_areas([old, new]: [&Shown; 2], changes: &ScreenChanges<'_>) -> Vec<Rect> {
    let mut areas = Vec::new();
    areas.extend(
        changes
            .excused
            .before
            .iter()
            .filter_map(|fact| old.bounds_of(fact)),
    );
    areas.extend(
        changes
            .excused
            .after
            .iter()
            .filter_map(|fact| new.bounds_of(fact)),
    );
    let (of_old, of_new) = areas.split_at(areas.len().min(changes.excused.before.len()));
    let mut pushes = of_old != of_new;
    let mut moved = Vec::new();
    for (one, other) in &changes.same {
        let (Some(was), Some(is)) = (old.bounds_of(one), new.bounds_of(other)) else {
            continue;
        };
        if one.text != other.text {
            pushes |= was != is;
            areas.extend([was, is]);
        } else if was != is {
            moved.extend([was, is]);
        }
    }
    if pushes {
        areas.extend(moved);
    }
    // Where the focus is counts for nothing in the trees, so its ring does not either.
    let focus = [old, new].map(|shown| shown.tree.elements.iter().find(|element| element.focused));
    let focus = focus.map(|element| element.map(|element| element.bounds));
    if focus[0] != focus[1] {
        areas.extend(focus.into_iter().flatten());
    }
    let elements = old.tree.elements.iter().chain(&new.tree.elements);
    areas.extend(
        elements
            .filter(|element| element.ticking)
            .map(|element| element.bounds),
    );
    areas
}

/// Editors and devices draw a caret of their own, which blinks whatever a driver does.
fn is_caret(area: Rect) -> bool {
    const MAX_WIDTH: i32 = 2;
    const HEIGHTS: std::ops::RangeInclusive<i32> = 8..=64;
    area.width <= MAX_WIDTH && HEIGHTS.contains(&area.height)
}

fn holder(shown: &Shown, area: Rect) -> Option<String> {
    let end = |start: i32, length: i32| i64::from(start) + i64::from(length);
    let holds = |outer: Rect| {
        (outer.x <= area.x && end(outer.x, outer.width) >= end(area.x, area.width))
            && (outer.y <= area.y && end(outer.y, outer.height) >= end(area.y, area.height))
    };
    let holders = shown
        .facts
        .iter()
        .filter_map(|fact| shown.tree.elements.get(fact.element?))
        .filter(|element| holds(widened(element.bounds)));
    holders
        .min_by_key(|it| i64::from(it.bounds.width) * i64::from(it.bounds.height))
        .map(|element| element.summary())
}

fn widened(
    Rect {
        x,
        y,
        width,
        height,
    }: Rect,
) -> Rect {
    let (width, height) = (
        width.saturating_add(2 * HALO),
        height.saturating_add(2 * HALO),
    );
    Rect {
        x: x.saturating_sub(HALO),
        y: y.saturating_sub(HALO),
        width,
        height,
    }
}

fn scaled(area: Rect, scale: f64) -> Rect {
    let [x, y, width, height] =
        [area.x, area.y, area.width, area.height].map(|it| (f64::from(it) * scale).round() as i32);
    Rect {
        x,
        y,
        width,
        height,
    }
}
