//! `diff`: two runs side by side, step by step.

mod alignment;
mod bodies;
mod page;
pub(crate) mod pixels;
mod responses;
mod screens;
mod steps;

use std::path::PathBuf;

use retap_engine::checks::baseline::{self, Regression};
use retap_engine::{Context, checks};
use retap_store::{Hash, Provenance, Result, Run, files};
use schemars::JsonSchema;
use serde::Serialize;

pub use screens::{ChangedRegion, PixelDiff, ScreenDiff, ScreenSide, TreeChange};
pub use steps::StepDiff;

pub struct Request {
    pub before: String,
    pub after: String,
    /// The folder for the page.
    pub out: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    pub before: Side,
    pub after: Side,
    /// Null if the runs do not differ.
    pub first_divergence: Option<Divergence>,
    pub steps: Vec<StepDiff>,
    /// Each pair of screens that aligned steps ended on.
    pub screens: Vec<ScreenDiff>,
    pub regression: Regression,
    /// The path of diff.html.
    pub page: PathBuf,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Side {
    pub run_id: String,
    pub head: Hash,
    pub provenance: Provenance,
}

/// In the order in which they are preferred as the account of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Step,
    Result,
    Dialog,
    Tree,
    Location,
    Pixels,
    Response,
    Exception,
    Finding,
    Idle,
    /// The content of a document, script, style sheet, image or font.
    Asset,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Difference {
    pub kind: Kind,
    pub message: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Divergence {
    /// The step's index in the second run's log, or in the first's if only that has it.
    pub step: usize,
    pub action: String,
    #[serde(flatten)]
    pub difference: Difference,
    pub cause: Option<Difference>,
}

pub fn compare(context: &Context, request: &Request) -> Result<Diff> {
    let (before, after) = (
        context.catalogue.open(&request.before)?,
        context.catalogue.open(&request.after)?,
    );
    let regression = baseline::compare_run(
        &checks::findings(&before)?,
        &checks::findings(&after)?,
        &after,
    )?;
    let (steps, screens) = steps::compare(context, &before, &after, &regression)?;
    let folder = match &request.out {
        Some(folder) => folder.clone(),
        None => context
            .catalogue
            .output_folder(after.id())?
            .join(format!("diff-{}", files::slug(before.id()))),
    };
    let diff = Diff {
        before: Side::of(&before),
        after: Side::of(&after),
        first_divergence: first_divergence(&steps),
        steps,
        screens,
        regression,
        page: folder.join(page::NAME),
    };
    page::write(&diff, &before, &after, &folder)?;
    Ok(diff)
}

impl Side {
    fn of(run: &Run) -> Self {
        Self {
            run_id: run.id().to_owned(),
            head: run.manifest().head,
            provenance: run.provenance().clone(),
        }
    }
}

impl Difference {
    fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }
}

fn first_divergence(steps: &[StepDiff]) -> Option<Divergence> {
    let position = steps.iter().position(|step| !step.differences.is_empty())?;
    let step = &steps[position];
    let own = step.differences.iter().chain(&step.notes);
    let direct = own
        .filter(|it| matches!(it.kind, Kind::Response | Kind::Exception | Kind::Idle))
        .min_by_key(|it| it.kind);
    // A changed script or style sheet may show only many steps after it was loaded.
    let asset = || {
        steps[..=position]
            .iter()
            .rev()
            .flat_map(|step| &step.notes)
            .find(|it| it.kind == Kind::Asset)
    };
    Some(Divergence {
        step: step.after.or(step.before)?,
        action: step.action.clone(),
        difference: step.differences[0].clone(),
        cause: direct.or_else(asset).cloned(),
    })
}
