//! Writes diff.html, which shows the two runs' screens side by side.

use std::path::Path;

use minijinja::context;
use retap_store::{Result, Run};
use serde::Serialize;

use super::{Diff, PixelDiff, ScreenDiff, StepDiff};
use crate::support::html::{Mark, SHARED_SCRIPT, Site};

pub(super) const NAME: &str = "diff.html";

#[derive(Serialize)]
struct Row<'a> {
    step: &'a StepDiff,
    screen: Option<&'a ScreenDiff>,
    pictures: [Option<String>; 2],
    marks: Vec<Mark>,
}

pub(super) fn write(diff: &Diff, before: &Run, after: &Run, folder: &Path) -> Result<()> {
    let mut site = Site::create(folder)?;
    let mut rows = Vec::new();
    for step in &diff.steps {
        let screen = step.screen.map(|position| &diff.screens[position]);
        let mut row = Row {
            step,
            screen,
            pictures: [None, None],
            marks: Vec::new(),
        };
        if let Some(screen) = screen {
            row.pictures = [
                site.screenshot(before, screen.before.screenshot)?,
                site.screenshot(after, screen.after.screenshot)?,
            ];
            row.marks = marks(&screen.pixels);
        }
        rows.push(row);
    }
    site.file("diff.js", SHARED_SCRIPT.as_bytes())?;
    let values = context! {
        before => &diff.before,
        after => &diff.after,
        divergence => &diff.first_divergence,
        gravest => &diff.gravest_difference,
        regression => &diff.regression,
        rows,
    };
    site.page(NAME, include_str!("diff.html"), values)
}

fn marks(pixels: &PixelDiff) -> Vec<Mark> {
    let Some(size) = pixels.size else {
        return Vec::new();
    };
    let regions = pixels.regions.iter();
    regions
        .filter_map(|region| Mark::new(region.bounds, size))
        .collect()
}
