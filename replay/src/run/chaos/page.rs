//! Writes chaos.html, which shows the findings and the table of requests by faults.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use minijinja::context;
use retap_engine::support::process::quoted;
use retap_store::Result;
use serde::Serialize;

use super::faults::{fault_label, predicate};
use super::result::{Cell, Chaos, ChaosFinding};
use super::search::Confirmed;
use crate::support::html::{COPY_SCRIPT, Mark, Site};

const NAME: &str = "chaos.html";

pub(super) struct Page {
    site: Site,
    folder: PathBuf,
    /// By the id of their finding.
    pictures: HashMap<String, Picture>,
}

#[derive(Serialize)]
struct Picture {
    source: String,
    marks: Vec<Mark>,
}

#[derive(Serialize)]
struct Card<'a> {
    finding: &'a ChaosFinding,
    picture: Option<&'a Picture>,
    command: String,
}

#[derive(Serialize)]
struct Row<'a> {
    request: &'a str,
    cells: Vec<Option<&'a Cell>>,
}

impl Page {
    pub fn create(folder: &Path) -> Result<Self> {
        let mut site = Site::create(folder)?;
        site.add_template("chaos.css", include_str!("chaos.css"))?;
        Ok(Self {
            site,
            folder: folder.to_owned(),
            pictures: HashMap::new(),
        })
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(NAME)
    }

    /// Writes the screenshot that shows a finding, and returns its path.
    pub fn add_screenshot(&mut self, confirmed: &Confirmed) -> Result<Option<PathBuf>> {
        let finding = &confirmed.sighting.finding;
        let run = &confirmed.run;
        let Some(screen) = finding
            .screen_index
            .and_then(|index| run.timeline().screen(index))
        else {
            return Ok(None);
        };
        let Some(source) = self.site.screenshot(run, screen.screenshot)? else {
            return Ok(None);
        };
        let viewport = run.tree(screen.tree)?.viewport;
        let mark = finding
            .bounds
            .and_then(|bounds| Mark::new(bounds, viewport));
        let path = self.folder.join(&source);
        let marks = Vec::from_iter(mark);
        self.pictures
            .insert(finding.id.clone(), Picture { source, marks });
        Ok(Some(path))
    }

    pub fn write(&self, result: &Chaos) -> Result<()> {
        let cards = result.findings.iter().map(|finding| Card {
            finding,
            picture: self.pictures.get(&finding.finding.id),
            command: finding.replay_command(),
        });
        let kinds = result.columns();
        let rows = result.requests.iter().map(|row| Row {
            request: &row.request,
            cells: kinds.iter().map(|&kind| row.cell(kind)).collect(),
        });
        let columns = kinds
            .iter()
            .map(|&kind| (fault_label(kind), predicate(kind)));
        let values = context! {
            result,
            cards => cards.collect::<Vec<_>>(),
            rows => rows.collect::<Vec<_>>(),
            columns => columns.collect::<Vec<_>>(),
        };
        self.site.file("chaos.js", COPY_SCRIPT.as_bytes())?;
        self.site.page(NAME, include_str!("chaos.html"), values)
    }
}

impl ChaosFinding {
    /// The command that shows the finding again.
    pub fn replay_command(&self) -> String {
        let bundle = quoted(&self.bundle.to_string_lossy());
        format!("retap verify {bundle} --offline")
    }
}
