//! The `assert_screenshot` step, which compares the screen with an accepted picture and proposes a new one.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use retap_store::{
    Action, ComparedPictures, Error, EventKind, Failure, FailureCode, Hash, IoContext, Locator,
    Result, Run, StepSpan, files,
};

use super::Halt;
use super::attempt::Attempt;
use crate::screen::locate::{self, IntendedUse};
use crate::screen::pictures::Picture;

const MAX_PICTURE_BYTES: u64 = 50_000_000;
const PROPOSAL_EXTENSION: &str = "new.png";
const DIFF_EXTENSION: &str = "diff.png";

/// What a step compares its picture with.
struct Baseline<'a> {
    /// Relative to the project.
    path: &'a str,
    /// Absent if none has been accepted. The error says why it is no picture.
    picture: Option<Result<Picture, String>>,
    tolerance: u32,
}

impl<'a> Baseline<'a> {
    fn new(path: &'a str, png: Option<&[u8]>, tolerance: u32) -> Self {
        let picture = png.map(|png| Picture::decode(png).map_err(|error| error.to_string()));
        Self {
            path,
            picture,
            tolerance,
        }
    }

    fn usable_picture(&self) -> Option<&Picture> {
        self.picture.as_ref()?.as_ref().ok()
    }

    fn judge(&self, actual: &Picture) -> Result<(), Failure> {
        let path = self.path;
        let missing = |message| Err(Failure::new(FailureCode::BaselineMissing, message));
        match &self.picture {
            None => missing(format!("there is no accepted picture at {path}")),
            Some(Err(error)) => missing(format!("{path} is not a PNG picture ({error})")),
            Some(Ok(accepted)) => {
                actual
                    .compare(accepted, self.tolerance)
                    .map_err(|failure| Failure {
                        message: format!("the screenshot differs from {path}: {}", failure.message),
                        ..failure
                    })
            }
        }
    }
}

impl Attempt<'_> {
    pub(super) async fn assert_screenshot(&mut self, action: &Action) -> Result<(), Halt> {
        let Action::AssertScreenshot {
            baseline: path,
            target,
            masks,
            tolerance,
            ..
        } = action
        else {
            return Err(Error::internal("the step compares no screenshot").into());
        };
        let file = self.project_dir.join(path);
        let accepted_png = match &self.recording {
            Some(recording) => recorded_baseline(recording, path)?,
            None => read_picture(&file)?,
        };
        let baseline = Baseline::new(path, accepted_png.as_deref(), *tolerance);
        let actual = self
            .take_until_accepted(&baseline, target.as_ref(), masks)
            .await?;

        let actual_png = encode(&actual)?;
        let recorder = self.recorder();
        let compared = ComparedPictures {
            baseline: accepted_png
                .map(|png| recorder.put_image(&png))
                .transpose()?,
            actual: recorder.put_image(&actual_png)?,
        };
        self.surface.append(EventKind::ComparedPictures(compared))?;

        let verdict = baseline.judge(&actual);
        if self.recording.is_some() {
            return Ok(verdict?);
        }
        remove_proposal(&file)?;
        let Err(mut failure) = verdict else {
            return Ok(());
        };
        files::write_atomically(&file.with_extension(PROPOSAL_EXTENSION), &actual_png)?;
        let shown = |extension| {
            Path::new(path)
                .with_extension(extension)
                .display()
                .to_string()
        };
        failure.message += &format!("; look at {}", shown(PROPOSAL_EXTENSION));
        if let Some(diff) = baseline
            .usable_picture()
            .and_then(|accepted| actual.highlight_changes(accepted))
        {
            files::write_derived(&file.with_extension(DIFF_EXTENSION), &encode(&diff)?)?;
            failure.message += &format!(" and {}", shown(DIFF_EXTENSION));
        }
        failure.message +=
            ", and if it is right, accept it with `retap run SCRIPT --accept-screenshots`";
        Err(failure.into())
    }

    /// Takes pictures until one passes or the time is up. With nothing to compare, it stops when two in a row are equal.
    async fn take_until_accepted(
        &mut self,
        baseline: &Baseline<'_>,
        target: Option<&Locator>,
        masks: &[Locator],
    ) -> Result<Picture, Halt> {
        self.settle().await?;
        let deadline = self.deadline();
        let mut previous = None;
        loop {
            let picture = self.take_picture(target, masks).await?;
            let is_final = match baseline.usable_picture() {
                Some(_) => baseline.judge(&picture).is_ok(),
                None => previous.as_ref() == Some(&picture),
            };
            if is_final || !self.surface.observe_after_change(deadline).await? {
                return Ok(picture);
            }
            previous = Some(picture);
        }
    }

    async fn take_picture(
        &mut self,
        target: Option<&Locator>,
        masks: &[Locator],
    ) -> Result<Picture, Halt> {
        let mut found = None;
        if let Some(target) = target {
            self.scroll_into_view(target).await?;
            found = Some(self.find(target, IntendedUse::Anything).await?);
        }
        let tree = self.surface.current().await?.tree;
        let png = self.surface.screenshot().await?;
        let Some(mut picture) = png.and_then(|png| Picture::decode(&png).ok()) else {
            return Err(
                Failure::new(FailureCode::ActionFailed, "the app gave no screenshot").into(),
            );
        };
        for mask in masks {
            for index in locate::matches(mask, &tree, IntendedUse::Anything) {
                picture.mask(tree.elements[index].bounds, tree.viewport);
            }
        }
        let Some(found) = found else {
            return Ok(picture);
        };
        picture
            .crop(found.element().bounds, tree.viewport)
            .ok_or_else(|| {
                let message = format!("{} cannot be brought into view", found.element().summary());
                Failure::new(FailureCode::ActionFailed, message).into()
            })
    }
}

fn encode(picture: &Picture) -> Result<Vec<u8>> {
    picture
        .encode()
        .map_err(|error| Error::internal(format!("a screenshot cannot be encoded: {error}")))
}

/// Returns `None` if there is no such file.
fn read_picture(path: &Path) -> Result<Option<Vec<u8>>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened.while_trying("read", path)?,
    };
    let mut png = Vec::new();
    file.take(MAX_PICTURE_BYTES + 1)
        .read_to_end(&mut png)
        .while_trying("read", path)?;
    if png.len() as u64 > MAX_PICTURE_BYTES {
        let message = format!("the picture is larger than 50 MB: {}", path.display());
        return Err(Error::input(FailureCode::FileUnreadable, message)
            .hint("delete it, and accept a new one"));
    }
    Ok(Some(png))
}

fn remove_proposal(baseline: &Path) -> Result<()> {
    for extension in [PROPOSAL_EXTENSION, DIFF_EXTENSION] {
        let path = baseline.with_extension(extension);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            removed => removed.while_trying("remove", &path)?,
        }
    }
    Ok(())
}

/// An `assert_screenshot` step of a log that got as far as comparing.
struct Comparison<'a> {
    path: &'a str,
    tolerance: u32,
    pictures: &'a ComparedPictures,
}

impl<'a> Comparison<'a> {
    fn of(span: &StepSpan<'a>) -> Option<Self> {
        let Action::AssertScreenshot {
            baseline,
            tolerance,
            ..
        } = &span.step.action
        else {
            return None;
        };
        let pictures = span.events.iter().find_map(|event| match &event.kind {
            EventKind::ComparedPictures(pictures) => Some(pictures),
            _ => None,
        })?;
        Some(Self {
            path: baseline,
            tolerance: *tolerance,
            pictures,
        })
    }
}

/// The accepted picture that a recording had for this path.
fn recorded_baseline(recording: &Run, path: &str) -> Result<Option<Vec<u8>>> {
    let timeline = recording.timeline();
    let mut comparisons = timeline.steps.iter().filter_map(Comparison::of);
    let comparison = comparisons.find(|comparison| comparison.path == path);
    let hash = comparison.and_then(|comparison| comparison.pictures.baseline);
    hash.map(|hash| recording.blob(hash)).transpose()
}

/// Judges an `assert_screenshot` step again from the pictures that it logged.
pub fn judge_screenshot(run: &Run, span: &StepSpan<'_>) -> Result<(), Failure> {
    let unjudged = |message: String| Failure::new(FailureCode::ActionFailed, message);
    let Some(comparison) = Comparison::of(span) else {
        // A step that stopped early, as on a missing target, has failed for that reason.
        let recorded = span.result.and_then(|result| result.failure.clone());
        return Err(recorded.unwrap_or_else(|| unjudged("the step compared no pictures".into())));
    };
    let read = |hash| {
        run.blob(hash)
            .map_err(|error| Failure::new(error.code, error.message))
    };
    let accepted_png = comparison.pictures.baseline.map(read).transpose()?;
    let actual = Picture::decode(&read(comparison.pictures.actual)?).map_err(|error| {
        unjudged(format!(
            "the logged screenshot is not a PNG picture ({error})"
        ))
    })?;
    Baseline::new(
        comparison.path,
        accepted_png.as_deref(),
        comparison.tolerance,
    )
    .judge(&actual)
}

/// Makes baselines of the pictures that this run proposed, and returns their paths. A proposal that another run has
/// replaced since is left alone.
pub fn accept_proposals(project_dir: &Path, run: &Run) -> Result<Vec<PathBuf>> {
    let mut accepted = Vec::new();
    for comparison in run.timeline().steps.iter().filter_map(Comparison::of) {
        let file = project_dir.join(comparison.path);
        let Some(proposal) = read_picture(&file.with_extension(PROPOSAL_EXTENSION))? else {
            continue;
        };
        if Hash::of(&proposal) != comparison.pictures.actual {
            continue;
        }
        files::write_atomically(&file, &proposal)?;
        remove_proposal(&file)?;
        accepted.push(file);
    }
    Ok(accepted)
}
