//! Finds the regions in which two pictures of one size differ.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use image::RgbImage;
use retap_store::{Point, Rect};

use crate::support::pictures::are_apart;

/// Drawing the same thing twice can differ by this much in a channel.
const TOLERANCE: u8 = 6;
/// The picture is divided into square cells of this size. Changed cells that touch form one region.
const CELL_SIDE: i32 = 16;
/// A region with fewer changed pixels than this is noise along an edge.
const MIN_REGION_PIXELS: u64 = 6;

type Colour = [u8; 3];
/// The row and the column of a cell.
type CellPosition = (i32, i32);

#[derive(Debug, PartialEq)]
pub(crate) struct Region {
    pub bounds: Rect,
    pub pixels: u64,
    /// The colours before and after, if one such change accounts for most of the region.
    pub recoloured: Option<(Colour, Colour)>,
}

/// Returns the regions that differ, largest first. Pixels inside `ignored` do not count.
pub(crate) fn regions(before: &RgbImage, after: &RgbImage, ignored: &[Rect]) -> Vec<Region> {
    let mut cells = changed_cells(before, after, ignored);
    let mut regions = Vec::new();
    while let Some((position, cell)) = cells.pop_first() {
        let region = take_region(position, cell, &mut cells);
        if region.pixels >= MIN_REGION_PIXELS {
            regions.push(region);
        }
    }
    regions.sort_by_key(|region| Reverse(region.pixels));
    regions
}

fn changed_cells(
    before: &RgbImage,
    after: &RgbImage,
    ignored: &[Rect],
) -> BTreeMap<CellPosition, ChangedCell> {
    let width = before.width().max(1) as usize;
    let rows = before.chunks(width * 3).zip(after.chunks(width * 3));
    let mut cells = BTreeMap::new();
    for (y, (old_row, new_row)) in (0..).zip(rows) {
        if old_row == new_row {
            continue;
        }
        let is_ignored = ignored_columns(ignored, y, width);
        let (old_pixels, _) = old_row.as_chunks::<3>();
        let (new_pixels, _) = new_row.as_chunks::<3>();
        for (x, (old, new)) in (0..).zip(old_pixels.iter().zip(new_pixels)) {
            if is_ignored[x as usize] || !are_apart(old, new, TOLERANCE) {
                continue;
            }
            let point = Point { x, y };
            let position = (y / CELL_SIDE, x / CELL_SIDE);
            let cell = cells
                .entry(position)
                .or_insert_with(|| ChangedCell::at(point));
            cell.add(point, (*old, *new));
        }
    }
    cells
}

/// Returns, for each pixel of the row `y`, whether it lies in one of the areas.
fn ignored_columns(areas: &[Rect], y: i32, width: usize) -> Vec<bool> {
    let clamp = |x: i32| (x.max(0) as usize).min(width);
    let mut is_ignored = vec![false; width];
    for area in areas {
        let bottom = area.y.saturating_add(area.height);
        if (area.y..bottom).contains(&y) {
            let right = area.x.saturating_add(area.width.max(0));
            is_ignored[clamp(area.x)..clamp(right)].fill(true);
        }
    }
    is_ignored
}

/// Removes every cell that is connected with `first` from `cells`, and merges them into a region.
fn take_region(
    position: CellPosition,
    first: ChangedCell,
    cells: &mut BTreeMap<CellPosition, ChangedCell>,
) -> Region {
    let mut extent = first.extent;
    let mut pixels = 0;
    let mut votes = HashMap::new();
    let mut pending = vec![(position, first)];
    while let Some(((row, column), cell)) = pending.pop() {
        extent.include(cell.extent.min);
        extent.include(cell.extent.max);
        pixels += cell.pixels;
        *votes.entry(cell.leading_change).or_insert(0) += cell.lead;
        for next_row in row - 1..=row + 1 {
            for next_column in column - 1..=column + 1 {
                if let Some(neighbour) = cells.remove_entry(&(next_row, next_column)) {
                    pending.push(neighbour);
                }
            }
        }
    }
    let majority = votes.into_iter().find(|(_, count)| count * 2 > pixels);
    Region {
        bounds: extent.to_rect(),
        pixels,
        recoloured: majority.map(|(change, _)| change),
    }
}

/// A bounding box. Both corners are inside it.
#[derive(Clone, Copy)]
struct Extent {
    min: Point,
    max: Point,
}

impl Extent {
    fn include(&mut self, point: Point) {
        self.min.x = self.min.x.min(point.x);
        self.min.y = self.min.y.min(point.y);
        self.max.x = self.max.x.max(point.x);
        self.max.y = self.max.y.max(point.y);
    }

    fn to_rect(self) -> Rect {
        Rect {
            x: self.min.x,
            y: self.min.y,
            width: self.max.x - self.min.x + 1,
            height: self.max.y - self.min.y + 1,
        }
    }
}

/// The changed pixels of one cell, with a Boyer-Moore majority vote on their change of colour.
struct ChangedCell {
    extent: Extent,
    pixels: u64,
    /// The change of colour that leads the vote.
    leading_change: (Colour, Colour),
    /// The number of votes by which it leads.
    lead: u64,
}

impl ChangedCell {
    fn at(point: Point) -> Self {
        Self {
            extent: Extent {
                min: point,
                max: point,
            },
            pixels: 0,
            leading_change: Default::default(),
            lead: 0,
        }
    }

    fn add(&mut self, point: Point, change: (Colour, Colour)) {
        self.extent.include(point);
        self.pixels += 1;
        if self.lead == 0 {
            self.leading_change = change;
        }
        if self.leading_change == change {
            self.lead += 1;
        } else {
            self.lead -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use image::Rgb;

    use super::*;

    const WHITE: Colour = [255; 3];

    fn rect(x: i32, y: i32, width: i32, height: i32) -> Rect {
        Rect {
            x,
            y,
            width,
            height,
        }
    }

    fn picture(boxes: &[(Rect, Colour)]) -> RgbImage {
        let holds = |area: &Rect, x, y| {
            (area.x..area.x + area.width).contains(&x)
                && (area.y..area.y + area.height).contains(&y)
        };
        RgbImage::from_fn(200, 100, |x, y| {
            Rgb(boxes
                .iter()
                .find(|(area, _)| holds(area, x as i32, y as i32))
                .map_or(WHITE, |(_, colour)| *colour))
        })
    }

    #[test]
    fn separate_changes_are_boxed_tightly_and_largest_first() {
        let small = rect(3, 5, 4, 4);
        let large = rect(90, 40, 70, 33);
        let found = regions(
            &picture(&[]),
            &picture(&[(small, [0; 3]), (large, [200, 0, 0])]),
            &[],
        );
        let expected = [
            Region {
                bounds: large,
                pixels: 70 * 33,
                recoloured: Some((WHITE, [200, 0, 0])),
            },
            Region {
                bounds: small,
                pixels: 16,
                recoloured: Some((WHITE, [0; 3])),
            },
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn faint_noise_stray_pixels_and_ignored_areas_are_no_change() {
        let faint = rect(0, 0, 50, 50);
        let stray = rect(70, 9, 2, 1);
        let clock = rect(150, 60, 50, 20);
        let after = picture(&[(faint, [251; 3]), (stray, [0; 3]), (clock, [0; 3])]);
        assert_eq!(
            regions(
                &picture(&[]),
                &after,
                &[Rect {
                    width: i32::MAX,
                    ..clock
                }]
            ),
            []
        );
        assert_eq!(regions(&picture(&[]), &after, &[]).len(), 1);
    }
}
