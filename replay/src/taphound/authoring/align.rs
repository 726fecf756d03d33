//! `align camera`: writes the External Flow for a device's own camera, by taking one photo with it.

use std::path::PathBuf;

use retap_engine::platform::LaunchOptions;
use retap_engine::platform::android::strict::QualifiedName;
use retap_engine::platform::android::{AndroidApp, Camera, Config};
use retap_engine::runner::{Expectation, Plan, Runner};
use retap_engine::screen::locate::layout;
use retap_engine::support::Context;
use retap_engine::target::{Launcher, Target};
use retap_store::{
    Action, Element, Error, Failure, FailureCode, LayoutLocator, Purpose, Result, Step, Tree, files,
};
use serde::Serialize;

use super::flows::ExternalFlow;
use super::generation::words;
use crate::taphound::journey::layout::locator_for;
use crate::taphound::journey::workspace::Workspace;
use crate::taphound::journey::{ExternalStep, JourneyAction, canonical};

const BUTTON_PATIENCE_MS: u64 = 8000;

struct Button {
    name: &'static str,
    descriptions: &'static [&'static str],
    /// In order of preference.
    id_words: &'static [&'static str],
    /// For none, for several, and for one that has no id.
    codes: [FailureCode; 3],
}

const SHUTTER: Button = Button {
    name: "shutter",
    descriptions: &["shutter", "capture", "快门", "拍照"],
    id_words: &["shutter"],
    codes: [
        FailureCode::AlignShutterNotFound,
        FailureCode::AlignShutterAmbiguous,
        FailureCode::AlignShutterNoResourceId,
    ],
};
const CONFIRM: Button = Button {
    name: "confirm",
    descriptions: &[
        "done",
        "confirm",
        "accept",
        "ok",
        "save",
        "checkmark",
        "完成",
        "确认",
        "接受",
        "确定",
        "保存",
    ],
    id_words: &["done", "confirm", "accept", "save", "ok"],
    codes: [
        FailureCode::AlignConfirmNotFound,
        FailureCode::AlignConfirmAmbiguous,
        FailureCode::AlignConfirmNoResourceId,
    ],
};

#[derive(Clone, Debug, Default)]
pub struct AlignRequest {
    pub config: Option<PathBuf>,
    pub overwrites: bool,
    pub launch: LaunchOptions,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Aligned {
    pub status: &'static str,
    pub exit_code: u8,
    pub flow: WrittenFlow,
    pub probe: Probe,
    pub device_serial: String,
    pub run_id: String,
}

#[derive(Debug, Serialize)]
pub struct WrittenFlow {
    pub path: PathBuf,
    pub overwritten: bool,
    pub name: String,
    pub steps: usize,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    pub package_name: QualifiedName,
    pub activity_name: QualifiedName,
    pub shutter_resource_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirm_resource_id: Option<String>,
}

/// Where the Flow will be written; an error if that would replace one unasked.
pub fn destination(context: &Context, request: &AlignRequest) -> Result<PathBuf> {
    let path =
        Workspace::open(context.project())?.path(ExternalFlow::path(ExternalFlow::PHOTO_CAPTURE));
    if path.symlink_metadata().is_ok() && !request.overwrites {
        return Err(Error::input(
            FailureCode::AlignFlowExists,
            format!("{} exists", path.display()),
        )
        .hint("pass --force to replace it"));
    }
    Ok(path)
}

pub async fn camera(context: &Context, request: AlignRequest) -> Result<Aligned> {
    let path = destination(context, &request)?;
    let android_config = request
        .config
        .map(|given| Config::read(&context.project().dir.join(given)))
        .transpose()?;
    let camera = context
        .unless_cancelled(Camera::open(request.launch.device.as_deref()))
        .await?;
    let launch = LaunchOptions {
        device: Some(camera.serial().to_owned()),
        android_config,
        ..request.launch
    };
    let app = AndroidApp {
        id: camera.package.clone(),
        activity: None,
        apk: None,
    };
    let probed = async {
        let mut runner = Runner::start(
            &Launcher::new(context, launch),
            Plan::new(Purpose::Look, Target::Android(app)),
        )
        .await?;
        let steps = take_photo(&mut runner, &camera.package).await;
        runner.finish(steps).await
    };
    let probed = probed.await;
    camera.stop().await;
    let (steps, run) = probed?;

    let id_at = |index: usize| {
        steps
            .get(index)?
            .deed
            .locators()
            .first()?
            .resource_id
            .clone()
    };
    let (package, entry) = (camera.package.clone(), steps[0].expected_activity.clone());
    let probe = Probe {
        package_name: package.clone(),
        activity_name: entry.clone(),
        shutter_resource_id: id_at(1),
        confirm_resource_id: id_at(2),
    };
    let flow = ExternalFlow::new(
        ExternalFlow::PHOTO_CAPTURE,
        format!("Take a photo with {package}"),
        package,
        entry,
        steps,
    );
    let overwritten = path.exists();
    files::write_atomically(&path, canonical::pretty(&flow).as_bytes())?;
    let flow = WrittenFlow {
        path,
        overwritten,
        name: flow.name,
        steps: flow.steps.len(),
    };
    Ok(Aligned {
        status: "written",
        exit_code: 0,
        flow,
        probe,
        device_serial: camera.serial().to_owned(),
        run_id: run.id().to_owned(),
    })
}

/// Presses the shutter, and only finds the button that would keep the photo.
async fn take_photo(runner: &mut Runner, package: &str) -> Result<Vec<ExternalStep>> {
    let step = |deed, expected_activity| ExternalStep {
        deed,
        expected_activity,
        expect: None,
    };
    let click = |locator| JourneyAction::Click {
        locator,
        fallback: None,
    };
    let (shutter, activity) = await_button(runner, Action::Settle, &SHUTTER, package)
        .await?
        .ok_or_else(|| {
            Error::input(
                FailureCode::AlignCameraNotLaunched,
                format!("{package} did not stay in front"),
            )
            .hint("open it once by hand, and answer its prompts")
        })?;
    let mut steps = vec![
        step(JourneyAction::Wait {}, activity.clone()),
        step(click(shutter.clone()), activity),
    ];
    let confirm = await_button(
        runner,
        Action::Tap {
            target: shutter.into(),
        },
        &CONFIRM,
        package,
    )
    .await?;
    steps.extend(confirm.map(|(locator, activity)| step(click(locator), activity)));
    Ok(steps)
}

/// Acts, then waits for the button and returns it with its activity; `None` if the camera has gone instead.
async fn await_button(
    runner: &mut Runner,
    action: Action,
    button: &Button,
    package: &str,
) -> Result<Option<(LayoutLocator, QualifiedName)>> {
    let (step, sought) = (
        Step {
            timeout_ms: Some(BUTTON_PATIENCE_MS),
            ..action.into()
        },
        Sought { button, package },
    );
    let failure = runner
        .perform_expecting(&step, Some(&sought))
        .await?
        .failure;
    match (
        failure.filter(|failure| !button.codes.contains(&failure.code)),
        runner.observation(),
    ) {
        (None, Some(observation)) => sought.find(&observation.tree),
        (failure, _) => Err(Error::check_failed(
            FailureCode::JourneyActionFailed,
            failure.map(|failure| failure.message).unwrap_or_default(),
        )
        .hint("check that the device is unlocked")),
    }
}

struct Sought<'a> {
    button: &'a Button,
    package: &'a str,
}

impl Sought<'_> {
    fn find(&self, tree: &Tree) -> Result<Option<(LayoutLocator, QualifiedName)>> {
        let own = tree
            .activity()
            .filter(|(package, _)| *package == self.package);
        own.and_then(|(_, activity)| activity.parse().ok())
            .map(|activity| Ok((self.button.locate(tree)?, activity)))
            .transpose()
    }
}

impl Expectation for Sought<'_> {
    fn judge(&self, tree: &Tree) -> Result<(), Failure> {
        self.find(tree)
            .map(drop)
            .map_err(|error| Failure::new(error.code, error.message))
    }
}

impl Button {
    /// By description, and by id if that leaves none or several.
    fn locate(&self, tree: &Tree) -> Result<LayoutLocator> {
        let having = |among: &[usize], fits: &dyn Fn(&Element) -> bool| -> Vec<usize> {
            among
                .iter()
                .copied()
                .filter(|&index| fits(&tree.elements[index]))
                .collect()
        };
        // Whole words only, or "ok" would be found in "Bokeh".
        let says = |text: &str, word: &str| {
            if word.is_ascii() {
                words(text).iter().any(|it| it == word)
            } else {
                text.contains(word)
            }
        };
        let buttons = having(&Vec::from_iter(0..tree.elements.len()), &|it| {
            it.enabled && it.clickable
        });
        let described = having(&buttons, &|it| {
            self.descriptions
                .iter()
                .any(|word| says(&it.description, word))
        });
        let among = if described.is_empty() {
            &buttons
        } else {
            &described
        };
        let mut by_id = self
            .id_words
            .iter()
            .map(|word| having(among, &|it| says(layout::resource_id(it), word)));
        let found = by_id
            .find(|found| !found.is_empty())
            .unwrap_or(described.clone());
        let refuse = |case: usize, what: &str| {
            Error::input(
                self.codes[case].clone(),
                format!("the camera {what} {} button", self.name),
            )
            .hint(
                "write the External Flow by hand from `retap observe`, as docs/authoring.md shows",
            )
        };
        match found[..] {
            [] => Err(refuse(0, "shows no")),
            [only] => locator_for(tree, only)
                .filter(|it| it.resource_id.is_some())
                .ok_or_else(|| refuse(2, "gives no id of its own to its")),
            _ => Err(refuse(1, "shows more than one")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_button_is_found_by_description_and_ties_are_broken_by_id() {
        let find = |button: &Button, shown: &[(&str, &str)]| {
            let element = |&(id, description): &(&str, &str)| Element {
                id: id.into(),
                description: description.into(),
                enabled: true,
                clickable: true,
                ..Element::default()
            };
            let tree = Tree {
                elements: shown.iter().map(element).collect(),
                ..Tree::default()
            };
            button.locate(&tree).map_or_else(
                |error| error.code.to_string(),
                |locator| locator.resource_id.unwrap(),
            )
        };
        assert_eq!(
            find(
                &SHUTTER,
                &[("mode", "Video capture"), ("a:id/shutterButton", "Capture")]
            ),
            "shutterButton"
        );
        assert_eq!(
            find(&SHUTTER, &[("b1", "按下快门"), ("shutter_speed", "")]),
            "b1"
        );
        assert_eq!(
            find(&SHUTTER, &[("a", "Capture"), ("b", "Shutter")]),
            FailureCode::AlignShutterAmbiguous.as_str()
        );
        assert_eq!(
            find(&SHUTTER, &[("", "Shutter")]),
            FailureCode::AlignShutterNoResourceId.as_str()
        );
        assert_eq!(
            find(&CONFIRM, &[("btn_save", ""), ("done_button", "")]),
            "done_button"
        );
        assert_eq!(
            find(&CONFIRM, &[("effect", "Bokeh")]),
            FailureCode::AlignConfirmNotFound.as_str()
        );
    }
}
