//! Writes an HTML page and its screenshots to a self-contained folder. The report and the diff page
//! both use it, with the templates, styles and scripts beside this file.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use minijinja::{Environment, Value};
use retap_store::text::{counted, seconds};
use retap_store::{Error, Hash, IoContext, Rect, Result, Run, Size, files};
use serde::Serialize;

const SHARED_TEMPLATES: [(&str, &str); 5] = [
    ("frame.html", include_str!("frame.html")),
    ("picture.html", include_str!("picture.html")),
    ("style.css", include_str!("style.css")),
    ("viewer.css", include_str!("viewer.css")),
    ("viewer.html", include_str!("viewer.html")),
];

/// The script of every page that includes `viewer.html` or has something to copy.
pub(crate) const SHARED_SCRIPT: &str = concat!(include_str!("copy.js"), include_str!("viewer.js"));

/// The script of a page that only has something to copy.
pub(crate) const COPY_SCRIPT: &str = include_str!("copy.js");

/// A folder that holds a page and all the files that it refers to.
pub(crate) struct Site {
    folder: PathBuf,
    screenshots: HashSet<Hash>,
    templates: Environment<'static>,
}

impl Site {
    pub fn create(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder).while_trying("create the folder", folder)?;
        let mut templates = Environment::new();
        templates.set_trim_blocks(true);
        templates.set_lstrip_blocks(true);
        templates.add_filter("seconds", |ms: u64| seconds(ms, 1) + " s");
        templates.add_filter("counted", |count: usize, noun: &str| counted(count, noun));
        let mut site = Self {
            folder: folder.to_owned(),
            screenshots: HashSet::new(),
            templates,
        };
        for (name, source) in SHARED_TEMPLATES {
            site.add_template(name, source)?;
        }
        Ok(site)
    }

    /// Adds a template, for [`Self::render`] or for a page to include.
    pub fn add_template(&mut self, name: &'static str, source: &'static str) -> Result<()> {
        self.templates
            .add_template(name, source)
            .map_err(|error| template_error(name, &error))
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
        fs::create_dir_all(path.parent().unwrap_or(&self.folder))
            .and_then(|()| File::create(&path))
            .and_then(|mut file| io::copy(&mut content, &mut file))
            .while_trying("write", &path)
    }

    /// Writes a value for the page to load on demand. It is a script, because a page that was opened as a file cannot
    /// fetch anything else.
    pub fn data(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(value)
            .map_err(|error| Error::internal(format!("cannot write {name}: {error}")))?;
        let script = format!("reportData.receive({name:?}, {json});\n");
        self.file(&data_file(name), script.as_bytes())?;
        Ok(())
    }

    /// Removes what [`Self::data`] may have written for an earlier page.
    pub fn remove_data(&self, name: &str) -> Result<()> {
        let path = self.folder.join(data_file(name));
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.while_trying("remove", &path),
        }
    }

    /// Renders a template that was added. If its name ends in `.html`, every value is escaped.
    pub fn render(&self, name: &str, values: Value) -> Result<String> {
        self.templates
            .get_template(name)
            .and_then(|template| template.render(values))
            .map_err(|error| template_error(name, &error))
    }

    /// Renders a page, escaping every value as HTML. Call this last, so that all the files that the
    /// page refers to exist by the time it does.
    pub fn page(&self, name: &str, template: &str, values: Value) -> Result<()> {
        let page = self
            .templates
            .render_named_str(name, template, values)
            .map_err(|error| template_error(name, &error))?;
        files::write_derived(&self.folder.join(name), page.as_bytes())
    }
}

fn data_file(name: &str) -> String {
    format!("data/{name}.js")
}

fn template_error(name: &str, error: &minijinja::Error) -> Error {
    Error::internal(format!("cannot render {name}: {error}"))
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
