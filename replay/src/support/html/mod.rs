//! What the report and the diff page share: a self-contained folder, a frame and a style.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use minijinja::{Environment, Value};
use retap_store::text::seconds;
use retap_store::{Error, Hash, IoContext, Rect, Result, Run, Size, files};
use serde::Serialize;

const SHARED: [(&str, &str); 3] = [
    ("frame.html", include_str!("frame.html")),
    ("picture.html", include_str!("picture.html")),
    ("style.css", include_str!("style.css")),
];

pub(crate) struct Site {
    folder: PathBuf,
    screenshots: HashSet<Hash>,
}

impl Site {
    pub fn create(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder.join("screens")).while_trying("create the folder", folder)?;
        Ok(Self {
            folder: folder.to_owned(),
            screenshots: HashSet::new(),
        })
    }

    /// Copies a screenshot in, once, and returns the address that a page reaches it by.
    pub fn screenshot(&mut self, run: &Run, hash: Option<Hash>) -> Result<Option<String>> {
        let Some(hash) = hash else { return Ok(None) };
        let name = format!("screens/{}.png", hash.short());
        if self.screenshots.insert(hash) {
            self.file(&name, run.blob(hash)?.as_slice())?;
        }
        Ok(Some(name))
    }

    /// Returns its length.
    pub fn file(&self, name: &str, mut content: impl Read) -> Result<u64> {
        let path = self.folder.join(name);
        File::create(&path)
            .and_then(|mut file| io::copy(&mut content, &mut file))
            .while_trying("write", &path)
    }

    /// Every value is escaped as HTML. Write the page last, so that whoever sees it finds all it shows.
    pub fn page(&self, name: &str, template: &str, values: Value) -> Result<()> {
        let mut environment = Environment::new();
        environment.set_trim_blocks(true);
        environment.set_lstrip_blocks(true);
        environment.add_filter("seconds", |ms: u64| seconds(ms, 1) + " s");
        let page = SHARED
            .into_iter()
            .try_for_each(|(name, source)| environment.add_template(name, source))
            .and_then(|()| environment.render_named_str(name, template, values))
            .map_err(|error| Error::internal(format!("cannot render {name}: {error}")))?;
        files::write_derived(&self.folder.join(name), page.as_bytes())
    }
}

/// A box over a picture, in percent of the picture.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Mark {
    left: f64,
    top: f64,
    width: f64,
    height: f64,
}

impl Mark {
    /// `None` if the area lies outside a picture of that size.
    pub fn new(area: Rect, size: Size) -> Option<Self> {
        let Rect {
            x,
            y,
            width,
            height,
        } = area.visible_in(size)?;
        let share =
            |part: i32, whole: u32| (f64::from(part) * 1e4 / f64::from(whole)).round() / 100.0;
        let (left, top) = (share(x, size.width), share(y, size.height));
        Some(Self {
            left,
            top,
            width: share(width, size.width),
            height: share(height, size.height),
        })
    }
}
