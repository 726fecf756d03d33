//! `report`: a run as a folder that opens in any browser, with no server.

mod evidence;
pub(crate) mod junit;
mod map;
mod steps;

use std::path::{Path, PathBuf};

use minijinja::context;
use retap_engine::checks;
use retap_engine::support::Context;
use retap_store::{Catalogue, Provenance, Result, Run, SurfaceId};
use schemars::JsonSchema;
use serde::Serialize;

use crate::support::html::Site;

const NAME: &str = "report.html";

pub struct Request {
    pub run: String,
    /// Look for the run among those of every project.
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
struct Film<'a> {
    actor: &'a str,
    video: Option<String>,
}

pub fn write(context: &Context, request: &Request) -> Result<Report> {
    let is_file = Path::new(&request.run).is_file() || request.run.contains('/');
    let run = match request.all_projects && !is_file {
        true => Catalogue::pick(context.catalogue.list_all_projects(), &request.run)?.open()?,
        false => context.catalogue.open(&request.run)?,
    };
    // Nothing else would notice a damaged video. That of a run which has not ended has no hash yet.
    if run.path().is_some() {
        run.verify()?;
    }
    write_run(context, &run, request.out.as_deref())
}

/// For a caller that has the run open.
pub fn write_run(context: &Context, run: &Run, out: Option<&Path>) -> Result<Report> {
    let folder = match out {
        Some(folder) => folder.to_owned(),
        None => context.catalogue.output_folder(run.id())?.join("report"),
    };
    let (mut site, timeline, findings) = (
        Site::create(&folder)?,
        run.timeline(),
        checks::findings(run)?,
    );
    let steps = steps::rows(context, run, &timeline, &findings, &mut site)?;
    let evidence = evidence::gather(context, run, &timeline, &findings, &mut site)?;
    let films = films(run, &site)?;
    site.file("report.js", &include_bytes!("report.js")[..])?;
    let values = context! {
        run => run.manifest(),
        created => run.provenance().created_at.strftime("%-d %B %Y, %H:%M UTC").to_string(),
        message => run.ended().and_then(|ended| ended.message.as_ref()),
        requests => timeline.exchanges.len(),
        map => map::draw(run, &timeline, &findings, &mut site)?,
        films,
        evidence,
        steps,
    };
    site.page(NAME, include_str!("report.html"), values)?;
    Ok(Report {
        report: folder.join(NAME),
        run_id: run.id().to_owned(),
        provenance: run.provenance().clone(),
        steps: steps.len(),
        findings: findings.len(),
    })
}

fn films<'a>(run: &'a Run, site: &Site) -> Result<Vec<Film<'a>>> {
    let film = |(id, surface): (SurfaceId, &'a retap_store::Surface)| {
        let name = format!("video-{id}.mp4");
        let length = run
            .video(id)?
            .map(|clip| site.file(&name, clip.playable()))
            .transpose()?;
        Ok(Film {
            actor: &surface.name,
            video: length.is_some_and(|length| length > 0).then_some(name),
        })
    };
    (0..).zip(run.surfaces()).map(film).collect()
}
