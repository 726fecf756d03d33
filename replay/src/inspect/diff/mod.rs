//! `diff`: compares two runs step by step.
//!
//! `alignment` pairs the steps, and `steps` compares each pair, using `responses` for the network
//! and `screens` for what was shown. `pixels` finds the changed regions of two screenshots, and
//! `ignored` the areas that must not count. `page` writes the result as HTML.

mod alignment;
mod ignored;
mod page;
pub(crate) mod pixels;
mod responses;
mod screens;
mod steps;
mod subpixel;

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;

use retap_engine::checks;
use retap_engine::explore::baseline::{self, Regression};
use retap_engine::support::Context;
use retap_store::{Hash, Provenance, Result, Run, files, step_name};
use schemars::JsonSchema;
use serde::Serialize;

pub use screens::{ChangedRegion, PixelDiff, ScreenDiff, ScreenSide, TreeChange};
pub(crate) use screens::{ScreenComparer, contains, scaled, with_halo};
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

/// What differs. A step's differences are listed in this order.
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
        &checks::findings_against(&after, &checks::working_controls(&before)?)?,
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
    /// Returns a rank that is higher for a difference that is more likely to hurt a user.
    fn severity(self) -> u8 {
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
    /// Returns how messages refer to the step, as in `step 3`.
    pub fn step_name(&self) -> String {
        step_name(self.step_number)
    }
}

impl Difference {
    fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }

    /// A finding that was resolved is an improvement, so it ranks lowest.
    fn severity(&self) -> u8 {
        if self.kind == Kind::Finding && self.message.starts_with(steps::RESOLVED) {
            return 0;
        }
        self.kind.severity()
    }
}

fn first_divergence(steps: &[StepDiff]) -> Option<Divergence> {
    let position = steps.iter().position(|step| !step.differences.is_empty())?;
    divergence(steps, position, &steps[position].differences[0])
}

/// Returns the most severe difference, or the earliest of several that are equally severe.
fn gravest_difference(steps: &[StepDiff]) -> Option<Divergence> {
    let mut differences = Vec::new();
    for (position, step) in steps.iter().enumerate() {
        for difference in &step.differences {
            differences.push((position, difference));
        }
    }
    // `max_by_key` would return the last of several equal ones.
    let (position, difference) = differences
        .into_iter()
        .min_by_key(|(_, difference)| Reverse(difference.severity()))?;
    divergence(steps, position, difference)
}

fn divergence(steps: &[StepDiff], position: usize, difference: &Difference) -> Option<Divergence> {
    let step = &steps[position];
    Some(Divergence {
        step: step.after.or(step.before)?,
        step_number: step.number,
        action: step.action.clone(),
        difference: difference.clone(),
        cause: likely_cause(steps, position).cloned(),
    })
}

/// Returns the difference or note that best explains why the step at `position` differs.
fn likely_cause(steps: &[StepDiff], position: usize) -> Option<&Difference> {
    let step = &steps[position];
    let candidates = step.differences.iter().chain(&step.notes);
    let direct_cause = candidates
        .filter(|candidate| {
            matches!(
                candidate.kind,
                Kind::Response | Kind::Exception | Kind::Idle
            )
        })
        .min_by_key(|candidate| candidate.kind);
    if direct_cause.is_some() {
        return direct_cause;
    }
    // A changed script or style sheet may have an effect only many steps after it was loaded.
    let mut notes_so_far = steps[..=position].iter().rev().flat_map(|step| &step.notes);
    notes_so_far.find(|note| note.kind == Kind::Asset)
}
