//! Chooses the frames of a run that are worth seeing: each screen, and what flashed by between them.

use std::path::{Path, PathBuf};

use image::RgbImage;
use retap_engine::support::Context;
use retap_store::text::seconds;
use retap_store::video::{Clip, Player};
use retap_store::{Error, Hash, Result, Run, SurfaceId};

use super::recorded::Placed;
use super::sheet::{Sheets, THUMBNAIL_SIDE, Tile};
use crate::support::pictures;

/// A frame between screens is shown if this share of it differs from the tile before, which a spinner does not.
const NOTICEABLE_SHARE: f64 = 0.01;
/// More than the noise of lossy video, in any channel.
const NOTICEABLE_LEVEL: u8 = 24;
const MAX_BETWEEN_SCREENS: usize = 3;

/// Each surface gets sheets of its own. Screens that the video lacks are taken from their screenshots.
pub(super) fn write(
    context: &Context,
    run: &Run,
    screens: &[Placed<'_>],
    mut player: Option<&mut Player>,
    folder: &Path,
) -> Result<Vec<PathBuf>> {
    let mut sheets = Sheets::new(folder);
    for (id, surface) in (0 as SurfaceId..).zip(run.surfaces()) {
        sheets.begin(format!(
            "{}  {}  {}",
            run.id(),
            surface.name,
            surface.target
        ))?;
        let mut board = Board {
            context,
            sheets: &mut sheets,
            shown: None,
            screenshot: None,
            between: Vec::new(),
        };
        let mut screens = screens
            .iter()
            .filter(|placed| placed.surface == id)
            .peekable();
        if let Some((player, clip)) = player.as_deref_mut().zip(run.video(id)?) {
            board.add_video(player, &clip, &mut screens, run)?;
        }
        screens.try_for_each(|placed| board.add_screenshot(run, placed))?;
        board.flush_between()?;
    }
    sheets.finish()
}

struct Board<'a> {
    context: &'a Context,
    sheets: &'a mut Sheets,
    /// The last screen's tile, and its screenshot.
    shown: Option<RgbImage>,
    screenshot: Option<Hash>,
    /// Frames since then.
    between: Vec<Tile>,
}

impl Board<'_> {
    fn add_video<'a>(
        &mut self,
        player: &mut Player,
        clip: &Clip,
        screens: &mut std::iter::Peekable<impl Iterator<Item = &'a Placed<'a>>>,
        run: &Run,
    ) -> Result<()> {
        for sample in clip.samples() {
            while let Some(unfilmed) =
                screens.next_if(|it| it.screen.video_ms.unwrap_or(it.at_ms) < sample.at_ms)
            {
                self.add_screenshot(run, unfilmed)?;
            }
            let picture = player.play(clip, &sample, THUMBNAIL_SIDE)?;
            match screens.next_if(|placed| placed.screen.video_ms == Some(sample.at_ms)) {
                Some(placed) => self.add_screen(placed, picture)?,
                None => self.add_between(sample.at_ms, picture),
            }
        }
        Ok(())
    }

    fn add_screenshot(&mut self, run: &Run, placed: &Placed<'_>) -> Result<()> {
        let Some(hash) = placed.screen.screenshot else {
            return Ok(());
        };
        self.add_screen(
            placed,
            pictures::reduced(&pictures::screenshot(run, hash)?, THUMBNAIL_SIDE),
        )
    }

    fn add_screen(&mut self, placed: &Placed<'_>, picture: RgbImage) -> Result<()> {
        if self.context.cancel.is_cancelled() {
            return Err(Error::interrupted());
        }
        // The screen was on show before it was known to have settled.
        self.between
            .pop_if(|last| !differs(&last.picture, &picture));
        if self.between.is_empty()
            && self.screenshot.is_some()
            && self.screenshot == placed.screen.screenshot
        {
            return Ok(());
        }
        self.flush_between()?;
        (self.shown, self.screenshot) = (Some(picture.clone()), placed.screen.screenshot);
        self.sheets.add(Tile {
            picture,
            heading: format!(
                "#{} {}s {}",
                placed.screen.index,
                seconds(placed.at_ms, 3),
                placed.screen.name
            ),
            caption: placed
                .step
                .map(|(_, action)| match placed.step_number {
                    Some(number) => format!("step {number}: {action}"),
                    None => action.to_string(),
                })
                .unwrap_or_default(),
            is_screen: true,
        })
    }

    fn add_between(&mut self, at_ms: u64, picture: RgbImage) {
        let is_new = match self
            .between
            .last()
            .map(|tile| &tile.picture)
            .or(self.shown.as_ref())
        {
            Some(before) => differs(before, &picture),
            None => differs(
                &RgbImage::from_pixel(picture.width(), picture.height(), picture[(0, 0)]),
                &picture,
            ),
        };
        if is_new {
            self.between.truncate(MAX_BETWEEN_SCREENS - 1);
            let caption = "between screens".into();
            self.between.push(Tile {
                picture,
                heading: seconds(at_ms, 3) + "s",
                caption,
                is_screen: false,
            });
        }
    }

    fn flush_between(&mut self) -> Result<()> {
        self.between
            .drain(..)
            .try_for_each(|tile| self.sheets.add(tile))
    }
}

fn differs(one: &RgbImage, other: &RgbImage) -> bool {
    let (ones, others) = (one.as_chunks::<3>().0, other.as_chunks::<3>().0);
    let changed = ones
        .iter()
        .zip(others)
        .filter(|(one, other)| pictures::are_apart(one, other, NOTICEABLE_LEVEL));
    one.dimensions() != other.dimensions()
        || changed.count() as f64 > ones.len() as f64 * NOTICEABLE_SHARE
}
