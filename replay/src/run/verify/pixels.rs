//! Compares the screenshots of an offline replay with the recorded ones.

use std::path::PathBuf;

use image::{Rgb, RgbImage};
use retap_engine::support::Context;
use retap_store::{Error, Result, Run, StepStatus, files};
use schemars::JsonSchema;
use serde::Serialize;

use super::script::Recorded;
use crate::support::pictures;

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PixelReport {
    /// The recorded screens that the replay reached, each compared by its tree.
    pub screens_compared: usize,
    /// Those of them that are the same to the last pixel.
    pub screens_identical: usize,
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

/// Why the two runs cannot be expected to draw alike.
pub(super) fn obstacle(recording: &Run, replay: &Run) -> Option<String> {
    let (recorded, here) = (recording.surfaces().next()?, replay.surfaces().next()?);
    if recorded.build != here.build {
        return Some(format!(
            "the run was recorded with {}, and this is {}",
            recorded.build, here.build
        ));
    }
    (recorded.fonts != here.fonts).then(|| "the run was recorded with other fonts".into())
}

impl PixelReport {
    pub(super) fn compare(
        &mut self,
        context: &Context,
        recording: &Run,
        replay: &Run,
        steps: &[Recorded<'_>],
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
            let Some((one, other)) = before
                .screenshot
                .zip(after.screenshot)
                .filter(|_| self.pixels_not_compared.is_none())
            else {
                continue;
            };
            let marked = (one != other).then(|| {
                Ok::<_, Error>(marked(
                    &pictures::screenshot(recording, one)?,
                    pictures::screenshot(replay, other)?,
                ))
            });
            match marked.transpose()?.filter(|(pixels, _)| *pixels > 0) {
                None => self.screens_identical += usize::from(!has_diverged),
                Some((pixels, picture)) => {
                    let image = context
                        .catalogue
                        .output_folder(replay.id())?
                        .join(format!("screen-{}-difference.png", before.index));
                    files::write_atomically(&image, &pictures::png(&picture)?)?;
                    self.pixel_differences.push(PixelDifference {
                        screen_index: before.index,
                        name: before.name.clone(),
                        pixels,
                        image,
                    });
                }
            }
        }
        Ok(())
    }
}

fn marked(recorded: &RgbImage, mut replayed: RgbImage) -> (u64, RgbImage) {
    let mut count = 0;
    for (x, y, pixel) in replayed.enumerate_pixels_mut() {
        let differs = recorded.get_pixel_checked(x, y) != Some(pixel);
        count += u64::from(differs);
        *pixel = if differs {
            Rgb([224, 32, 64])
        } else {
            Rgb(pixel.0.map(|channel| 191 + channel / 4))
        };
    }
    (count, replayed)
}
