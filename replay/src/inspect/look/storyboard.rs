//! Chooses the frames for a run's contact sheets: each screen, and what appeared briefly between
//! screens.

use std::iter::Peekable;
use std::path::{Path, PathBuf};

use image::RgbImage;
use retap_engine::support::Context;
use retap_store::text::seconds;
use retap_store::video::{Clip, Player};
use retap_store::{Error, Hash, Result, Run, SurfaceId};

use super::recorded::LoggedScreen;
use super::sheet::{Sheets, THUMBNAIL_SIDE, Tile};
use crate::support::pictures;

/// A frame between screens is shown if more than this share of it differs from the tile before. A
/// spinner changes less.
const NOTICEABLE_SHARE: f64 = 0.01;
/// A pixel differs if a channel differs by more than this, which exceeds the noise of lossy video.
const NOTICEABLE_LEVEL: u8 = 24;
const MAX_BETWEEN_SCREENS: usize = 3;

/// Writes the contact sheets and returns their paths. Each surface gets its own sheets. A screen
/// that the video lacks is taken from its screenshot.
pub(super) fn write(
    context: &Context,
    run: &Run,
    screens: &[LoggedScreen<'_>],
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
        let mut storyboard = Storyboard {
            context,
            sheets: &mut sheets,
            last_picture: None,
            last_screenshot: None,
            between: Vec::new(),
        };
        let mut screens = screens
            .iter()
            .filter(|logged| logged.surface == id)
            .peekable();
        if let Some(clip) = run.video(id)?
            && let Some(player) = player.as_deref_mut()
        {
            storyboard.add_video(player, &clip, &mut screens, run)?;
        }
        for logged in screens {
            storyboard.add_screenshot(run, logged)?;
        }
        storyboard.flush_between()?;
    }
    sheets.finish()
}

/// Chooses the tiles of one surface.
struct Storyboard<'a> {
    context: &'a Context,
    sheets: &'a mut Sheets,
    /// The thumbnail of the last screen that was added.
    last_picture: Option<RgbImage>,
    /// The screenshot of that screen.
    last_screenshot: Option<Hash>,
    /// The frames since that screen, which are not on a sheet yet.
    between: Vec<Tile>,
}

impl Storyboard<'_> {
    fn add_video<'a>(
        &mut self,
        player: &mut Player,
        clip: &Clip,
        screens: &mut Peekable<impl Iterator<Item = &'a LoggedScreen<'a>>>,
        run: &Run,
    ) -> Result<()> {
        for sample in clip.samples() {
            let is_before_sample = |logged: &&LoggedScreen<'_>| {
                logged.screen.video_ms.unwrap_or(logged.at_ms) < sample.at_ms
            };
            // A screen that the video has already passed has no frame of its own.
            while let Some(logged) = screens.next_if(is_before_sample) {
                self.add_screenshot(run, logged)?;
            }
            let picture = player.play(clip, &sample, THUMBNAIL_SIDE)?;
            match screens.next_if(|logged| logged.screen.video_ms == Some(sample.at_ms)) {
                Some(logged) => self.add_screen(logged, picture)?,
                None => self.add_between(sample.at_ms, picture),
            }
        }
        Ok(())
    }

    fn add_screenshot(&mut self, run: &Run, logged: &LoggedScreen<'_>) -> Result<()> {
        let Some(hash) = logged.screen.screenshot else {
            return Ok(());
        };
        let screenshot = pictures::screenshot(run, hash)?;
        self.add_screen(logged, pictures::reduced(&screenshot, THUMBNAIL_SIDE))
    }

    fn add_screen(&mut self, logged: &LoggedScreen<'_>, picture: RgbImage) -> Result<()> {
        if self.context.cancel.is_cancelled() {
            return Err(Error::interrupted());
        }
        // The last frame may already show this screen, from before it was known to have settled.
        self.between
            .pop_if(|last| !differs(&last.picture, &picture));
        let screen = logged.screen;
        let repeats_last_screen =
            screen.screenshot.is_some() && screen.screenshot == self.last_screenshot;
        if repeats_last_screen && self.between.is_empty() {
            return Ok(());
        }
        self.flush_between()?;
        self.last_picture = Some(picture.clone());
        self.last_screenshot = screen.screenshot;
        let caption = match (logged.step, logged.step_number) {
            (Some((_, action)), Some(number)) => format!("step {number}: {action}"),
            (Some((_, action)), None) => action.to_string(),
            (None, _) => String::new(),
        };
        let time = seconds(logged.at_ms, 3);
        self.sheets.add(Tile {
            picture,
            heading: format!("#{} {time}s {}", screen.index, screen.name),
            caption,
            is_screen: true,
        })
    }

    /// Keeps a frame that is not a screen, if it shows something new.
    fn add_between(&mut self, at_ms: u64, picture: RgbImage) {
        let last_frame = self.between.last().map(|tile| &tile.picture);
        let is_new = match last_frame.or(self.last_picture.as_ref()) {
            Some(previous) => differs(previous, &picture),
            None => !is_blank(&picture),
        };
        if !is_new {
            return;
        }
        self.between.truncate(MAX_BETWEEN_SCREENS - 1);
        self.between.push(Tile {
            picture,
            heading: seconds(at_ms, 3) + "s",
            caption: "between screens".into(),
            is_screen: false,
        });
    }

    fn flush_between(&mut self) -> Result<()> {
        for tile in self.between.drain(..) {
            self.sheets.add(tile)?;
        }
        Ok(())
    }
}

/// Whether nearly all of the picture has the colour of its top left corner.
fn is_blank(picture: &RgbImage) -> bool {
    let blank = RgbImage::from_pixel(picture.width(), picture.height(), picture[(0, 0)]);
    !differs(&blank, picture)
}

fn differs(one: &RgbImage, other: &RgbImage) -> bool {
    if one.dimensions() != other.dimensions() {
        return true;
    }
    let (pixels, _) = one.as_chunks::<3>();
    let (other_pixels, _) = other.as_chunks::<3>();
    let pairs = pixels.iter().zip(other_pixels);
    let changed = pairs.filter(|(one, other)| pictures::are_apart(one, other, NOTICEABLE_LEVEL));
    changed.count() as f64 > pixels.len() as f64 * NOTICEABLE_SHARE
}
