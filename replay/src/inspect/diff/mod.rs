//! `diff`: two runs side by side, step by step.

mod alignment;
mod animation;
mod page;
pub(crate) mod pixels;
mod responses;
mod screens;
mod steps;

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;

use retap_engine::checks;
use retap_engine::explore::baseline::{self, Regression};
use retap_engine::support::Context;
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
    /// The difference that matters most, such as a lost write behind a changed label. It may be the first.
    pub gravest_difference: Option<Divergence>,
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
    /// A write was lost, repeated or sent with other data.
    Write,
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
    /// Its number as people see it; null for a launch.
    pub step_number: Option<usize>,
    pub action: String,
    #[serde(flatten)]
    pub difference: Difference,
    pub cause: Option<Difference>,
}

pub fn compare(context: &Context, request: &Request) -> Result<Diff> {
    let before = Arc::new(context.catalogue.open(&request.before)?);
    let after = Arc::new(context.catalogue.open(&request.after)?);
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
        gravest_difference: gravest_difference(&steps),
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

impl Kind {
    /// Higher for what is more likely to hurt a user.
    fn gravity(self) -> u8 {
        match self {
            Self::Result => 7,
            Self::Write => 6,
            Self::Exception => 5,
            Self::Finding => 4,
            Self::Location | Self::Dialog => 3,
            Self::Tree | Self::Response => 2,
            Self::Step => 1,
            Self::Pixels | Self::Idle | Self::Asset => 0,
        }
    }
}

impl Divergence {
    /// As in `step 3`.
    pub fn step_name(&self) -> String {
        retap_store::step_name(self.step_number)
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
    divergence(steps, position, &steps[position].differences[0])
}

/// Of those that are equally grave, the earliest. A finding that went away is good news, and so the least grave.
fn gravest_difference(steps: &[StepDiff]) -> Option<Divergence> {
    let placed = steps.iter().enumerate().flat_map(|(position, step)| {
        step.differences
            .iter()
            .map(move |difference| (position, difference))
    });
    let gravity = |difference: &Difference| {
        let is_resolved =
            difference.kind == Kind::Finding && difference.message.starts_with(steps::RESOLVED);
        if is_resolved {
            0
        } else {
            difference.kind.gravity()
        }
    };
    let (position, difference) =
        placed.min_by_key(|(_, difference)| Reverse(gravity(difference)))?;
    divergence(steps, position, difference)
}

fn divergence(steps: &[StepDiff], position: usize, difference: &Difference) -> Option<Divergence> {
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
        step_number: step.number,
        action: step.action.clone(),
        difference: difference.clone(),
        cause: direct.or_else(asset).cloned(),
    })
}
