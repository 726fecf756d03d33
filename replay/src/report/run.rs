//! Writes the page of one run.

use std::path::Path;

use minijinja::context;
use retap_engine::checks;
use retap_engine::support::Context;
use retap_store::{Ending, Manifest, Result, Run, StepStatus};
use serde::Serialize;

use super::steps::Row;
use super::{PAGE_NAME, detail, evidence, map, steps};
use crate::support::html::{SHARED_SCRIPT, Site};

const SCRIPT: &str = concat!(
    include_str!("page/data.js"),
    include_str!("page/lists.js"),
    include_str!("page/bodies.js"),
    include_str!("page/elements.js"),
    include_str!("page/videos.js"),
    include_str!("page/detail.js"),
    include_str!("page/navigation.js"),
);

/// What a suite's page says of a run.
#[derive(Serialize)]
pub(super) struct Summary {
    pub manifest: Manifest,
    /// With the launches, which have no number.
    pub logged_steps: usize,
    numbered_steps: usize,
    pub findings: usize,
    /// Why the run stopped early.
    message: Option<String>,
    failed_step: Option<FailedStep>,
}

#[derive(Serialize)]
struct FailedStep {
    anchor: String,
    title: String,
    action: String,
    message: Option<String>,
    /// Relative to the run's folder.
    picture: Option<String>,
}

#[derive(Serialize)]
struct SurfaceVideo<'a> {
    actor: &'a str,
    video: Option<String>,
}

/// Writes the page and its files. `suite_page` is the relative URL of the page that links it.
pub(super) fn write(
    context: &Context,
    run: &Run,
    folder: &Path,
    suite_page: Option<&str>,
) -> Result<Summary> {
    let mut site = Site::create(folder)?;
    let timeline = run.timeline();
    let findings = checks::findings(run)?;
    let rows = steps::rows(&timeline, &findings);
    let failed = first_failed(run, &rows);
    let cut_off = rows.last().filter(|row| row.result.is_none());
    let opening = failed.or(cut_off).map_or(0, |row| row.position);
    detail::write_all(context, run, &timeline, &rows, opening, &mut site)?;
    let evidence = evidence::gather(context, run, &timeline, &findings, &mut site)?;
    let videos = copy_videos(run, &site)?;
    site.file("report.js", [SHARED_SCRIPT, SCRIPT].concat().as_bytes())?;
    let summary = Summary {
        manifest: run.manifest().clone(),
        logged_steps: rows.len(),
        numbered_steps: rows.iter().filter(|row| row.number.is_some()).count(),
        findings: findings.len(),
        message: run.ended().and_then(|ended| ended.message.clone()),
        failed_step: match failed {
            Some(row) => Some(FailedStep::of(row, run, &mut site)?),
            None => None,
        },
    };
    let values = context! {
        run => run.manifest(),
        summary,
        created => run.provenance().created_at.strftime("%-d %B %Y, %H:%M UTC").to_string(),
        requests => timeline.exchanges.len(),
        map => map::draw(run, &timeline, &findings, &mut site)?,
        steps => rows,
        videos,
        evidence,
        failed,
        cut_off,
        opening,
        suite_page,
    };
    site.add_template("report.css", include_str!("page/report.css"))?;
    site.page(PAGE_NAME, include_str!("page/report.html"), values)?;
    Ok(summary)
}

/// Returns the step that failed the run. An exploration goes on after a failed step, so it has none.
fn first_failed<'r, 'a>(run: &Run, rows: &'r [Row<'a>]) -> Option<&'r Row<'a>> {
    if run.manifest().outcome != Some(Ending::Failed) {
        return None;
    }
    rows.iter().find(|row| {
        row.result
            .is_some_and(|result| result.status == StepStatus::Failed)
    })
}

impl FailedStep {
    fn of(row: &Row<'_>, run: &Run, site: &mut Site) -> Result<Self> {
        let failure = row.result.and_then(|result| result.failure.as_ref());
        Ok(Self {
            anchor: row.anchor.clone(),
            title: row.title.clone(),
            action: row.action.clone(),
            message: failure.map(|failure| failure.message.clone()),
            picture: site.screenshot(run, row.screen.and_then(|screen| screen.screenshot))?,
        })
    }
}

/// Copies each surface's video into the site, if it has one.
fn copy_videos<'a>(run: &'a Run, site: &Site) -> Result<Vec<SurfaceVideo<'a>>> {
    let mut videos = Vec::new();
    for (id, surface) in (0..).zip(run.surfaces()) {
        let mut video = None;
        if let Some(clip) = run.video(id)? {
            let name = format!("video-{id}.mp4");
            let length = site.file(&name, clip.playable())?;
            if length > 0 {
                video = Some(name);
            }
        }
        videos.push(SurfaceVideo {
            actor: &surface.name,
            video,
        });
    }
    Ok(videos)
}
