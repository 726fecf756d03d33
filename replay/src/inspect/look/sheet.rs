//! Lays labelled frames out on contact sheets.

use std::path::{Path, PathBuf};

use image::{Rgb, RgbImage};
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};
use retap_store::{Result, files};

use crate::support::pictures;

/// A sheet stays near 1,600 pixels a side, above which vision models reduce an image.
pub(super) const THUMBNAIL_SIDE: u32 = 512;
const SHEET_WIDTH: u32 = 1600;
const ROWS: u32 = 3;
const GAP: u32 = 14;
const LINE_HEIGHT: u32 = 18;
const LETTER_WIDTH: u32 = get_raster_width(FontWeight::Regular, RasterHeight::Size16) as u32;

const BACKGROUND: [u8; 3] = [24, 27, 34];
const BRIGHT: [u8; 3] = [255, 255, 255];
const FAINT: [u8; 3] = [165, 174, 190];

pub(super) struct Tile {
    pub picture: RgbImage,
    pub heading: String,
    pub caption: String,
    pub is_screen: bool,
}

pub(super) struct Sheets {
    folder: PathBuf,
    title: String,
    tiles: Vec<Tile>,
    written: Vec<PathBuf>,
}

impl Sheets {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            title: String::new(),
            tiles: Vec::new(),
            written: Vec::new(),
        }
    }

    /// Later tiles go on a new sheet, under this title.
    pub fn begin(&mut self, title: String) -> Result<()> {
        self.write()?;
        self.title = title;
        Ok(())
    }

    pub fn add(&mut self, tile: Tile) -> Result<()> {
        self.tiles.push(tile);
        if self.tiles.len() as u32 >= self.columns() * ROWS {
            self.write()
        } else {
            Ok(())
        }
    }

    pub fn finish(mut self) -> Result<Vec<PathBuf>> {
        self.write().map(|()| self.written)
    }

    /// The room for one tile, with its labels and the gap after it.
    fn cell(&self) -> (u32, u32) {
        let largest = |side: fn(&RgbImage) -> u32| {
            self.tiles
                .iter()
                .map(|tile| side(&tile.picture))
                .max()
                .unwrap_or(0)
        };
        (
            largest(RgbImage::width).max(THUMBNAIL_SIDE / 3) + GAP,
            largest(RgbImage::height) + 2 * LINE_HEIGHT + GAP,
        )
    }

    fn columns(&self) -> u32 {
        SHEET_WIDTH / self.cell().0
    }

    fn write(&mut self) -> Result<()> {
        if self.tiles.is_empty() {
            return Ok(());
        }
        let (count, (width, height)) = (self.tiles.len() as u32, self.cell());
        let (columns, top) = (self.columns().min(count), 2 * GAP + LINE_HEIGHT);
        let mut sheet = RgbImage::from_pixel(
            GAP + columns * width,
            top + count.div_ceil(columns) * height,
            Rgb(BACKGROUND),
        );
        print(
            &mut sheet,
            (GAP, GAP),
            columns * width - GAP,
            &self.title,
            FAINT,
        );
        for (position, tile) in (0..).zip(self.tiles.drain(..)) {
            let (x, y) = (
                GAP + position % columns * width,
                top + position / columns * height,
            );
            print(
                &mut sheet,
                (x, y),
                width - GAP,
                &tile.heading,
                if tile.is_screen { BRIGHT } else { FAINT },
            );
            print(
                &mut sheet,
                (x, y + LINE_HEIGHT),
                width - GAP,
                &tile.caption,
                FAINT,
            );
            paste(&mut sheet, (x, y + 2 * LINE_HEIGHT), &tile.picture);
        }
        let path = self
            .folder
            .join(format!("sheet-{}.png", self.written.len() + 1));
        files::write_derived(&path, &pictures::png(&sheet)?)?;
        self.written.push(path);
        Ok(())
    }
}

fn paste(sheet: &mut RgbImage, (x, y): (u32, u32), picture: &RgbImage) {
    let (stride, length) = (sheet.width() as usize * 3, picture.width() as usize * 3);
    for (row, source) in sheet
        .chunks_mut(stride)
        .skip(y as usize)
        .zip(picture.chunks(length))
    {
        row[x as usize * 3..][..length].copy_from_slice(source);
    }
}

/// Cuts the text off at `width`. A letter outside the Latin alphabets becomes a question mark.
fn print(sheet: &mut RgbImage, (left, top): (u32, u32), width: u32, text: &str, colour: [u8; 3]) {
    let glyph = |letter| get_raster(letter, FontWeight::Regular, RasterHeight::Size16);
    let glyphs = text
        .chars()
        .filter_map(|letter| glyph(letter).or_else(|| glyph('?')));
    for (position, glyph) in (0..width / LETTER_WIDTH).zip(glyphs) {
        for (y, row) in (top..).zip(glyph.rows()) {
            for (x, &ink) in (left + position * LETTER_WIDTH..).zip(row) {
                let blend = |channel: usize| {
                    BACKGROUND[channel]
                        + (u32::from(colour[channel] - BACKGROUND[channel]) * u32::from(ink) / 255)
                            as u8
                };
                sheet[(x, y)] = Rgb(std::array::from_fn(blend));
            }
        }
    }
}
