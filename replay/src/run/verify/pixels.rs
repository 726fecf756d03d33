//! Compares the screenshots of an offline replay with the recorded ones.

use std::path::PathBuf;

use image::{Rgb, RgbImage};
use retap_engine::support::Context;
use retap_store::{Hash, Result, Run, StepStatus, files};
use schemars::JsonSchema;
use serde::Serialize;

use super::script::RecordedStep;
use crate::support::pictures;

const DIFFERENCE_COLOUR: Rgb<u8> = Rgb([224, 32, 64]);

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PixelReport {
    /// The recorded screens that the replay reached, each compared by its tree.
    pub screens_compared: usize,
    /// Those of them that are the same to the last pixel.
    pub screens_identical: usize,
    /// Those of them that have no screenshot to compare, as in a form that a captured test is filling.
    pub screens_without_screenshot: usize,
    pub screenshots_retaken: usize,
    /// Why pixels were not compared, if they were not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pixels_not_compared: Option<String>,
    pub pixel_differences: Vec<PixelDifference>,
    pub unanswered_requests: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PixelDifference {
    /// The screen's index in the recording.
    pub screen_index: usize,
    pub name: String,
    pub pixels: u64,
    /// The replayed screen, faded, with the differing pixels in red.
    pub image: PathBuf,
}

/// Returns the reason why the two runs cannot be expected to render alike, if there is one.
pub(super) fn why_not_comparable(recording: &Run, replay: &Run) -> Option<String> {
    let recorded = recording.surfaces().next()?;
    let here = replay.surfaces().next()?;
    if recorded.build != here.build {
        return Some(format!(
            "the run was recorded with {}, and this is {}",
            recorded.build, here.build
        ));
    }
    if recorded.fonts != here.fonts {
        return Some("the run was recorded with other fonts".into());
    }
    None
}

impl PixelReport {
    /// Compares each screen that both runs reached, and writes an image of each difference.
    pub(super) fn compare(
        &mut self,
        context: &Context,
        recording: &Run,
        replay: &Run,
        steps: &[RecordedStep<'_>],
    ) -> Result<()> {
        let timeline = replay.timeline();
        for (recorded, span) in steps.iter().zip(&timeline.steps) {
            let has_diverged = span
                .result
                .is_none_or(|result| result.status == StepStatus::Failed && !recorded.failed);
            let Some((before, after)) = recorded.screen.zip(timeline.screen_after(span)) else {
                continue;
            };
            self.screens_compared += 1;
            if self.pixels_not_compared.is_some() {
                continue;
            }
            let (Some(recorded_png), Some(replayed_png)) = (before.screenshot, after.screenshot)
            else {
                self.screens_without_screenshot += 1;
                continue;
            };
            let Some((pixels, picture)) =
                difference(recording, recorded_png, replay, replayed_png)?
            else {
                if !has_diverged {
                    self.screens_identical += 1;
                }
                continue;
            };
            let folder = context.catalogue.output_folder(replay.id())?;
            let image = folder.join(format!("screen-{}-difference.png", before.index));
            files::write_atomically(&image, &pictures::png(&picture)?)?;
            self.pixel_differences.push(PixelDifference {
                screen_index: before.index,
                name: before.name.clone(),
                pixels,
                image,
            });
        }
        Ok(())
    }
}

/// Returns how many pixels differ and an image that marks them, or `None` if none differ.
fn difference(
    recording: &Run,
    recorded_png: Hash,
    replay: &Run,
    replayed_png: Hash,
) -> Result<Option<(u64, RgbImage)>> {
    if recorded_png == replayed_png {
        return Ok(None);
    }
    let recorded = pictures::screenshot(recording, recorded_png)?;
    let mut replayed = pictures::screenshot(replay, replayed_png)?;
    let count = mark_differences(&recorded, &mut replayed);
    if count == 0 {
        return Ok(None);
    }
    Ok(Some((count, replayed)))
}

/// Colours the pixels of `replayed` that differ, fades the rest, and returns how many differ.
fn mark_differences(recorded: &RgbImage, replayed: &mut RgbImage) -> u64 {
    let mut count = 0;
    for (x, y, pixel) in replayed.enumerate_pixels_mut() {
        if recorded.get_pixel_checked(x, y) == Some(pixel) {
            *pixel = Rgb(pixel.0.map(|channel| 191 + channel / 4));
        } else {
            *pixel = DIFFERENCE_COLOUR;
            count += 1;
        }
    }
    count
}
