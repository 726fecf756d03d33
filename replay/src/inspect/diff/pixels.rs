//! Finds the regions in which two pictures of one size differ.

use std::collections::{BTreeMap, HashMap};

use image::RgbImage;
use retap_store::Rect;

use crate::support::pictures::are_apart;

/// Drawing the same thing twice can differ by this much in a channel.
const TOLERANCE: u8 = 6;
/// Changes in cells of this side that touch each other make one region.
const CELL: i32 = 16;
/// Fewer pixels than this are noise along an edge.
const MIN_REGION_PIXELS: u64 = 6;

type Colour = [u8; 3];

#[derive(Debug, PartialEq)]
pub(crate) struct Region {
    pub bounds: Rect,
    pub pixels: u64,
    /// The colours before and after, if one such change accounts for most of the region.
    pub recoloured: Option<(Colour, Colour)>,
}

/// Largest first. Pixels inside `ignored` do not count.
pub(crate) fn regions(before: &RgbImage, after: &RgbImage, ignored: &[Rect]) -> Vec<Region> {
    let width = before.width().max(1) as usize;
    let mut cells: BTreeMap<(i32, i32), Patch> = BTreeMap::new();
    for (y, (old, new)) in (0..)
        .zip(before.chunks(width * 3).zip(after.chunks(width * 3)))
        .filter(|(_, (a, b))| a != b)
    {
        let mut counts = vec![true; width];
        for area in ignored
            .iter()
            .filter(|area| (area.y..area.y.saturating_add(area.height)).contains(&y))
        {
            let clamp = |x: i32| (x.max(0) as usize).min(width);
            counts[clamp(area.x)..clamp(area.x.saturating_add(area.width.max(0)))].fill(false);
        }
        for (x, (one, other)) in
            (0..).zip(old.as_chunks::<3>().0.iter().zip(new.as_chunks::<3>().0))
        {
            if counts[x as usize] && are_apart(one, other, TOLERANCE) {
                cells
                    .entry((y / CELL, x / CELL))
                    .or_insert_with(|| Patch::at(x, y))
                    .add(x, y, (*one, *other));
            }
        }
    }
    let mut regions = Vec::new();
    while let Some(first) = cells.pop_first() {
        regions.push(grow(first, &mut cells));
    }
    regions.retain(|region| region.pixels >= MIN_REGION_PIXELS);
    regions.sort_by_key(|region| std::cmp::Reverse(region.pixels));
    regions
}

/// Takes every cell that is connected with the first.
fn grow(first: ((i32, i32), Patch), cells: &mut BTreeMap<(i32, i32), Patch>) -> Region {
    let (mut low, mut high, mut pixels) = (first.1.low, first.1.high, 0);
    let (mut frontier, mut changes) = (vec![first], HashMap::new());
    while let Some(((row, column), patch)) = frontier.pop() {
        (low, high) = (
            (low.0.min(patch.low.0), low.1.min(patch.low.1)),
            (high.0.max(patch.high.0), high.1.max(patch.high.1)),
        );
        pixels += patch.pixels;
        *changes.entry(patch.leader).or_insert(0) += patch.lead;
        let neighbours =
            (-1..=1).flat_map(|down| (-1..=1).map(move |across| (row + down, column + across)));
        frontier.extend(neighbours.filter_map(|cell| cells.remove_entry(&cell)));
    }
    let bounds = Rect {
        x: low.0,
        y: low.1,
        width: high.0 - low.0 + 1,
        height: high.1 - low.1 + 1,
    };
    Region {
        bounds,
        pixels,
        recoloured: changes
            .into_iter()
            .find(|(_, lead)| lead * 2 > pixels)
            .map(|(change, _)| change),
    }
}

/// The changed pixels of one cell, with a majority vote on how they changed.
struct Patch {
    low: (i32, i32),
    high: (i32, i32),
    pixels: u64,
    leader: (Colour, Colour),
    lead: u64,
}

impl Patch {
    fn at(x: i32, y: i32) -> Self {
        Self {
            low: (x, y),
            high: (x, y),
            pixels: 0,
            leader: Default::default(),
            lead: 0,
        }
    }

    fn add(&mut self, x: i32, y: i32, change: (Colour, Colour)) {
        (self.low.0, self.high) = (self.low.0.min(x), (self.high.0.max(x), y));
        self.pixels += 1;
        if self.lead == 0 {
            self.leader = change;
        }
        self.lead = if self.leader == change {
            self.lead + 1
        } else {
            self.lead - 1
        };
    }
}

#[cfg(test)]
mod tests {
    use image::Rgb;

    use super::*;

    const WHITE: Colour = [255; 3];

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
        let (small, large) = (
            Rect {
                x: 3,
                y: 5,
                width: 4,
                height: 4,
            },
            Rect {
                x: 90,
                y: 40,
                width: 70,
                height: 33,
            },
        );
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
        let (faint, stray) = (
            Rect {
                x: 0,
                y: 0,
                width: 50,
                height: 50,
            },
            Rect {
                x: 70,
                y: 9,
                width: 2,
                height: 1,
            },
        );
        let clock = Rect {
            x: 150,
            y: 60,
            width: 50,
            height: 20,
        };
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
