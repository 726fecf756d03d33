//! Lays labelled frames out on contact sheets.

use std::array;
use std::path::{Path, PathBuf};

use image::{Rgb, RgbImage};
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};
use retap_store::{Result, files};

use crate::support::pictures;

/// This size keeps a sheet near 1,600 pixels on each side, above which vision models scale an image
/// down.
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

    /// Starts a new sheet with this title for the tiles that follow.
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
        self.write()?;
        Ok(self.written)
    }

    /// Returns the width of the room for one tile, including the gap after it.
    fn cell_width(&self) -> u32 {
        let widest = self.tiles.iter().map(|tile| tile.picture.width()).max();
        widest.unwrap_or(0).max(THUMBNAIL_SIDE / 3) + GAP
    }

    /// Returns the height of the room for one tile, including its labels and the gap below it.
    fn cell_height(&self) -> u32 {
        let tallest = self.tiles.iter().map(|tile| tile.picture.height()).max();
        tallest.unwrap_or(0) + 2 * LINE_HEIGHT + GAP
    }

    fn columns(&self) -> u32 {
        SHEET_WIDTH / self.cell_width()
    }

    /// Writes the pending tiles as one sheet, if there are any.
    fn write(&mut self) -> Result<()> {
        if self.tiles.is_empty() {
            return Ok(());
        }
        let sheet = self.draw();
        self.tiles.clear();
        let name = format!("sheet-{}.png", self.written.len() + 1);
        let path = self.folder.join(name);
        files::write_derived(&path, &pictures::png(&sheet)?)?;
        self.written.push(path);
        Ok(())
    }

    fn draw(&self) -> RgbImage {
        const TITLE_HEIGHT: u32 = 2 * GAP + LINE_HEIGHT;
        let count = self.tiles.len() as u32;
        let columns = self.columns().min(count);
        let rows = count.div_ceil(columns);
        let cell_width = self.cell_width();
        let cell_height = self.cell_height();

        let width = GAP + columns * cell_width;
        let height = TITLE_HEIGHT + rows * cell_height;
        let mut sheet = RgbImage::from_pixel(width, height, Rgb(BACKGROUND));
        draw_text(&mut sheet, (GAP, GAP), width - 2 * GAP, &self.title, FAINT);
        for (position, tile) in (0..).zip(&self.tiles) {
            let x = GAP + position % columns * cell_width;
            let y = TITLE_HEIGHT + position / columns * cell_height;
            draw_tile(&mut sheet, (x, y), cell_width - GAP, tile);
        }
        sheet
    }
}

fn draw_tile(sheet: &mut RgbImage, (x, y): (u32, u32), width: u32, tile: &Tile) {
    let heading_colour = if tile.is_screen { BRIGHT } else { FAINT };
    draw_text(sheet, (x, y), width, &tile.heading, heading_colour);
    draw_text(sheet, (x, y + LINE_HEIGHT), width, &tile.caption, FAINT);
    paste(sheet, (x, y + 2 * LINE_HEIGHT), &tile.picture);
}

fn paste(sheet: &mut RgbImage, (x, y): (u32, u32), picture: &RgbImage) {
    let sheet_row_bytes = sheet.width() as usize * 3;
    let picture_row_bytes = picture.width() as usize * 3;
    let start = x as usize * 3;
    let rows = sheet.chunks_mut(sheet_row_bytes).skip(y as usize);
    for (row, source) in rows.zip(picture.chunks(picture_row_bytes)) {
        row[start..start + picture_row_bytes].copy_from_slice(source);
    }
}

/// Draws a line of text, cut off at `width`. A letter outside the Latin alphabets is drawn as a
/// question mark.
fn draw_text(
    sheet: &mut RgbImage,
    (left, top): (u32, u32),
    width: u32,
    text: &str,
    colour: [u8; 3],
) {
    let glyph = |letter| get_raster(letter, FontWeight::Regular, RasterHeight::Size16);
    let glyphs = text
        .chars()
        .filter_map(|letter| glyph(letter).or_else(|| glyph('?')));
    for (position, glyph) in (0..width / LETTER_WIDTH).zip(glyphs) {
        for (y, row) in (top..).zip(glyph.rows()) {
            for (x, &opacity) in (left + position * LETTER_WIDTH..).zip(row) {
                sheet[(x, y)] = blend(colour, opacity);
            }
        }
    }
}

/// Mixes `colour` with the background, which must be darker in every channel.
fn blend(colour: [u8; 3], opacity: u8) -> Rgb<u8> {
    Rgb(array::from_fn(|channel| {
        let range = u32::from(colour[channel] - BACKGROUND[channel]);
        BACKGROUND[channel] + (range * u32::from(opacity) / 255) as u8
    }))
}
