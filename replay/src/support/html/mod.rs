//! Writes an HTML page and its screenshots to a self-contained folder. The report and the diff page
//! both use it, with the templates and the style sheet beside this file.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use minijinja::{Environment, Value};
use retap_store::text::seconds;
use retap_store::{Error, Hash, IoContext, Rect, Result, Run, Size, files};
use serde::Serialize;

const SHARED_TEMPLATES: [(&str, &str); 3] = [
    ("frame.html", include_str!("frame.html")),
    ("picture.html", include_str!("picture.html")),
    ("style.css", include_str!("style.css")),
];

/// A folder that holds a page and all the files that it refers to.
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

    /// Copies a screenshot into the folder, unless it is there already, and returns its relative
    /// URL.
    pub fn screenshot(&mut self, run: &Run, hash: Option<Hash>) -> Result<Option<String>> {
        let Some(hash) = hash else { return Ok(None) };
        let name = format!("screens/{}.png", hash.short());
        if self.screenshots.insert(hash) {
            self.file(&name, run.blob(hash)?.as_slice())?;
        }
        Ok(Some(name))
    }

    /// Writes a file into the folder and returns its length.
    pub fn file(&self, name: &str, mut content: impl Read) -> Result<u64> {
        let path = self.folder.join(name);
        File::create(&path)
            .and_then(|mut file| io::copy(&mut content, &mut file))
            .while_trying("write", &path)
    }

    /// Renders a page, escaping every value as HTML. Call this last, so that all the files that the
    /// page refers to exist by the time it does.
    pub fn page(&self, name: &str, template: &str, values: Value) -> Result<()> {
        let page = render(name, template, values)
            .map_err(|error| Error::internal(format!("cannot render {name}: {error}")))?;
        files::write_derived(&self.folder.join(name), page.as_bytes())
    }
}

fn render(name: &str, template: &str, values: Value) -> Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.add_filter("seconds", |ms: u64| seconds(ms, 1) + " s");
    for (shared_name, source) in SHARED_TEMPLATES {
        environment.add_template(shared_name, source)?;
    }
    environment.render_named_str(name, template, values)
}

/// A box that is drawn over a picture, in percent of the picture's size.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Mark {
    left: f64,
    top: f64,
    width: f64,
    height: f64,
}

impl Mark {
    /// Returns `None` if the area lies outside a picture of that size.
    pub fn new(area: Rect, size: Size) -> Option<Self> {
        let visible = area.visible_in(size)?;
        let percent =
            |part: i32, whole: u32| (f64::from(part) * 1e4 / f64::from(whole)).round() / 100.0;
        Some(Self {
            left: percent(visible.x, size.width),
            top: percent(visible.y, size.height),
            width: percent(visible.width, size.width),
            height: percent(visible.height, size.height),
        })
    }
}
