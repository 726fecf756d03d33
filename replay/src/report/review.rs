//! Writes review.html, which shows each change of a new front end before and after.

use std::collections::HashMap;
use std::path::{self, Path, PathBuf};

use minijinja::context;
use retap_engine::support::Context;
use retap_store::{IoContext, Result, step_name};
use serde::Serialize;

use crate::inspect::changes::{Change, Occurrence};
use crate::support::html::{Mark, SHARED_SCRIPT, Site};

const PAGE_NAME: &str = "review.html";
/// How many occurrences of one change have pictures.
const MAX_PICTURED: usize = 60;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Review<'a> {
    pub frontend: Option<String>,
    pub runs: Vec<ReviewedRun<'a>>,
    /// A line for each run that could not be verified.
    pub errors: Vec<String>,
    pub accept_command: Option<String>,
    pub is_accepted: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ReviewedRun<'a> {
    pub name: &'a str,
    /// The recording, the baseline and the replay, each as a `RUN` argument.
    pub run: &'a str,
    pub baseline: String,
    pub replay_id: &'a str,
    pub change_ids: &'a [String],
    pub screens: usize,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    change: &'a Change,
    kind: String,
    run_count: usize,
    excerpt: Vec<String>,
    views: Vec<View<'a>>,
}

/// An occurrence with its two pictures.
#[derive(Serialize)]
struct View<'a> {
    occurrence: &'a Occurrence,
    step: String,
    pictures: &'a Pictures,
    marks: &'a [Vec<Mark>; 2],
}

/// The relative URLs of the baseline's screenshot and of the replay's.
type Pictures = [Option<String>; 2];

/// Writes the page and its pictures, gives each change the paths of its own, and returns the path of the page.
pub(crate) fn write(
    context: &Context,
    review: &Review<'_>,
    changes: &mut [Change],
    folder: &Path,
) -> Result<PathBuf> {
    let folder = path::absolute(folder).while_trying("find", folder)?;
    let mut site = Site::create(&folder)?;
    let pictures = copy_pictures(context, &mut site, review, changes)?;
    let pictures_of =
        |occurrence: &Occurrence| pictures.get(&(occurrence.result, occurrence.log_index));
    for change in changes.iter_mut() {
        if let Some([before, after]) = change.occurrences.first().and_then(pictures_of) {
            change.before.screenshot = before.as_ref().map(|url| folder.join(url));
            change.after.screenshot = after.as_ref().map(|url| folder.join(url));
        }
    }

    let mut entries = Vec::new();
    let mut numbers = HashMap::new();
    for change in changes.iter() {
        let mut views = Vec::new();
        for occurrence in change.occurrences.iter().take(MAX_PICTURED) {
            views.extend(pictures_of(occurrence).map(|pictures| View {
                occurrence,
                step: step_name(occurrence.step_number),
                pictures,
                marks: &occurrence.marks,
            }));
        }
        entries.push(Entry {
            change,
            kind: change.kind.to_string(),
            run_count: change.run_count(),
            excerpt: change
                .source
                .iter()
                .flat_map(|source| source.excerpt())
                .collect(),
            views,
        });
        numbers.insert(&change.id, entries.len());
    }
    site.file("review.js", SHARED_SCRIPT.as_bytes())?;
    site.add_template("review.css", include_str!("page/review.css"))?;
    let values = context! { review, entries, numbers };
    site.page(PAGE_NAME, include_str!("page/review.html"), values)?;
    Ok(folder.join(PAGE_NAME))
}

/// Copies the screenshots run by run, so that few runs are open at once. The key is a run and a step in it.
fn copy_pictures(
    context: &Context,
    site: &mut Site,
    review: &Review<'_>,
    changes: &[Change],
) -> Result<HashMap<(usize, usize), Pictures>> {
    let mut pictures = HashMap::new();
    for (position, run) in review.runs.iter().enumerate() {
        if run.change_ids.is_empty() {
            continue;
        }
        let baseline = context.catalogue.skim(&run.baseline)?;
        let replay = context.catalogue.skim(run.replay_id)?;
        let pictured = changes
            .iter()
            .flat_map(|change| change.occurrences.iter().take(MAX_PICTURED));
        for occurrence in pictured.filter(|occurrence| occurrence.result == position) {
            let [before, after] = occurrence.screenshots;
            let urls = [
                site.screenshot(&baseline, before)?,
                site.screenshot(&replay, after)?,
            ];
            pictures.insert((position, occurrence.log_index), urls);
        }
    }
    Ok(pictures)
}
