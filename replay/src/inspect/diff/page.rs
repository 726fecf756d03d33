//! diff.html: the screens side by side.

use std::path::Path;

use minijinja::context;
use retap_store::{Result, Run};
use serde::Serialize;

use super::{Diff, ScreenDiff, StepDiff};
use crate::support::html::{Mark, Site};

pub(super) const NAME: &str = "diff.html";

#[derive(Serialize)]
struct Row<'a> {
    step: &'a StepDiff,
    screen: Option<&'a ScreenDiff>,
    pictures: [Option<String>; 2],
    marks: Vec<Mark>,
}

pub(super) fn write(diff: &Diff, before: &Run, after: &Run, folder: &Path) -> Result<()> {
    let (mut site, mut rows) = (Site::create(folder)?, Vec::new());
    for step in &diff.steps {
        let screen = step.screen.map(|position| &diff.screens[position]);
        let mut row = Row {
            step,
            screen,
            pictures: [None, None],
            marks: Vec::new(),
        };
        if let Some(ScreenDiff {
            before: old,
            after: new,
            pixels,
            ..
        }) = screen
        {
            row.pictures = [
                site.screenshot(before, old.screenshot)?,
                site.screenshot(after, new.screenshot)?,
            ];
            row.marks = pixels
                .regions
                .iter()
                .filter_map(|region| Mark::new(region.bounds, pixels.size?))
                .collect();
        }
        rows.push(row);
    }
    let Diff {
        before,
        after,
        first_divergence: divergence,
        gravest_difference: gravest,
        regression,
        ..
    } = diff;
    site.page(
        NAME,
        include_str!("diff.html"),
        context! { before, after, divergence, gravest, regression, rows },
    )
}
