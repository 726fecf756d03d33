//! `report`: writes a run as a folder that opens in any browser, with no server.
//!
//! `steps`, `evidence` and `map` each prepare one part of the template `report.html`. `junit` is
//! the XML writer that `run` and `ci` use for their own reports.

mod evidence;
pub(crate) mod junit;
mod map;
mod steps;

use std::path::{Path, PathBuf};

use minijinja::context;
use retap_engine::checks;
use retap_engine::support::Context;
use retap_store::{Catalogue, Provenance, Result, Run};
use schemars::JsonSchema;
use serde::Serialize;

use crate::support::html::Site;

const PAGE_NAME: &str = "report.html";

pub struct Request {
    pub run: String,
    /// Whether to look for the run among those of every project.
    pub all_projects: bool,
    /// The folder to write.
    pub out: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The path of report.html. Its folder holds all that it shows.
    pub report: PathBuf,
    pub run_id: String,
    pub provenance: Provenance,
    pub steps: usize,
    pub findings: usize,
}

#[derive(Serialize)]
struct SurfaceVideo<'a> {
    actor: &'a str,
    video: Option<String>,
}

/// Finds a run, checks its hashes, and writes its report.
pub fn write(context: &Context, request: &Request) -> Result<Report> {
    let is_file = Path::new(&request.run).is_file() || request.run.contains('/');
    let run = if request.all_projects && !is_file {
        let entries = context.catalogue.list_all_projects();
        Catalogue::pick(entries, &request.run)?.open()?
    } else {
        context.catalogue.open(&request.run)?
    };
    // Only this check notices a damaged video. An unfinished run's video has no hash yet.
    if run.path().is_some() {
        run.verify()?;
    }
    write_run(context, &run, request.out.as_deref())
}

/// Writes the report of a run that is already open.
pub fn write_run(context: &Context, run: &Run, out: Option<&Path>) -> Result<Report> {
    let folder = match out {
        Some(folder) => folder.to_owned(),
        None => context.catalogue.output_folder(run.id())?.join("report"),
    };
    let mut site = Site::create(&folder)?;
    let timeline = run.timeline();
    let findings = checks::findings(run)?;
    let steps = steps::rows(context, run, &timeline, &findings, &mut site)?;
    let evidence = evidence::gather(context, run, &timeline, &findings, &mut site)?;
    let videos = copy_videos(run, &site)?;
    site.file("report.js", &include_bytes!("report.js")[..])?;
    let values = context! {
        run => run.manifest(),
        created => run.provenance().created_at.strftime("%-d %B %Y, %H:%M UTC").to_string(),
        message => run.ended().and_then(|ended| ended.message.as_ref()),
        requests => timeline.exchanges.len(),
        map => map::draw(run, &timeline, &findings, &mut site)?,
        films => videos,
        evidence,
        steps,
    };
    site.page(PAGE_NAME, include_str!("report.html"), values)?;
    Ok(Report {
        report: folder.join(PAGE_NAME),
        run_id: run.id().to_owned(),
        provenance: run.provenance().clone(),
        steps: steps.len(),
        findings: findings.len(),
    })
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
