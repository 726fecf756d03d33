//! The conformance checks. They open one screen, scroll, and type into a search field, so they change no setting.

use std::sync::Arc;

use retap_engine::runner::Runner;
use retap_engine::screen::{hazards, locate, name};
use retap_engine::support::Context;
use retap_engine::target::{BrowserChoice, LaunchOptions, Launcher, Target};
use retap_store::text::counted;
use retap_store::{
    Action, Direction, Element, ErrorKind, EventKind, FailureCode, Result, Run, Step, Tree, video,
};

use super::ConformanceCheck;
use crate::inspect::{audit, verdict};

/// An emulator on a hosted runner can be this slow.
const STEP_TIMEOUT_MS: u64 = 30_000;
/// Rows of Settings that only open a screen. In another language or app, the first safe control is used.
const KNOWN_ROWS: [&str; 3] = ["General", "Battery", "Apps"];
/// Each of these characters means something to a shell or to `input text`.
const ASCII_TEXT: &str = "a (b) & 5%s #c $d; *";
const UNICODE_TEXT: &str = "Zoë 写真";

pub(super) enum Outcome {
    Passed(String),
    Failed(String),
    NotRun(String),
}

/// Why a check ended before its end.
enum Stop {
    Early(Outcome),
    Error(retap_store::Error),
}

impl From<retap_store::Error> for Stop {
    fn from(error: retap_store::Error) -> Self {
        Self::Error(error)
    }
}

/// What a check saw, if it passed.
type Checked = Result<String, Stop>;

fn failed(cause: impl Into<String>) -> Stop {
    Stop::Early(Outcome::Failed(cause.into()))
}

fn not_run(cause: &str) -> Stop {
    Stop::Early(Outcome::NotRun(cause.into()))
}

pub(super) struct Suite<'a> {
    runner: &'a mut Runner,
    target: &'a Target,
    launch: &'a LaunchOptions,
    checks: Vec<ConformanceCheck>,
    /// Whether Android's screen is read by a server on the device.
    has_resident_reader: bool,
    /// The row that opened another screen.
    row: Option<String>,
}

impl<'a> Suite<'a> {
    pub fn new(runner: &'a mut Runner, target: &'a Target, launch: &'a LaunchOptions) -> Self {
        Self {
            runner,
            target,
            launch,
            checks: Vec::new(),
            has_resident_reader: true,
            row: None,
        }
    }

    pub async fn run(&mut self) -> Result<Vec<ConformanceCheck>> {
        if let Target::Android(_) = self.target {
            let checked = self.reader();
            self.note("reader", checked)?;
        }
        let checked = self.one_run().await;
        self.note("one run", checked)?;
        let checked = self.launch().await;
        self.note("launch", checked)?;
        let checked = self.tap().await;
        self.note("tap", checked)?;
        let checked = self.back().await;
        self.note("back", checked)?;
        let checked = self.scroll().await;
        self.note("scroll", checked)?;
        let checked = self.type_text(ASCII_TEXT).await;
        self.note("type", checked)?;
        let checked = if self.has_resident_reader {
            self.type_text(UNICODE_TEXT).await
        } else {
            Err(not_run("this reader types only ASCII"))
        };
        self.note("type unicode", checked)?;
        Ok(std::mem::take(&mut self.checks))
    }

    fn note(&mut self, name: &'static str, checked: Checked) -> Result<()> {
        let outcome = match checked {
            Ok(seen) => Outcome::Passed(seen),
            Err(Stop::Early(outcome)) => outcome,
            Err(Stop::Error(error)) if error.kind == ErrorKind::Interrupted => return Err(error),
            Err(Stop::Error(error)) => Outcome::Failed(error.message),
        };
        self.runner.context().progress(format!("checked: {name}"));
        self.checks.push(ConformanceCheck::new(name, outcome));
        Ok(())
    }

    /// Performs a step, and returns the screen after it.
    async fn perform(&mut self, action: Action) -> Result<Arc<Tree>, Stop> {
        let step = Step {
            timeout_ms: Some(STEP_TIMEOUT_MS),
            ..action.into()
        };
        if let Some(failure) = self.runner.perform(&step).await?.failure {
            return Err(failed(failure.message));
        }
        match self.runner.observation() {
            Some(observation) => Ok(Arc::clone(&observation.tree)),
            None => Err(failed("the screen was not read")),
        }
    }

    async fn restart(&mut self) -> Result<Arc<Tree>, Stop> {
        self.perform(Action::Launch { reset: false }).await
    }

    async fn tap_element(&mut self, tree: &Tree, element: usize) -> Result<Arc<Tree>, Stop> {
        let target = locate::describe(tree, element);
        self.perform(Action::Tap { target }).await
    }

    fn reader(&mut self) -> Checked {
        for event in self.runner.recorder().events_since(0)? {
            if let EventKind::Device(device) = &event.kind {
                let backend = &device.ui_backend.id;
                self.has_resident_reader =
                    ["u2", "appium-uiautomator2"].contains(&backend.as_str());
                return match &device.fallback_cause {
                    Some(cause) => Err(failed(format!("{backend} is used, because {cause}"))),
                    None => Ok(backend.clone()),
                };
            }
        }
        Err(failed("the run does not say how the screen is read"))
    }

    async fn one_run(&mut self) -> Checked {
        let second = Launcher::new(self.runner.context(), self.launch.clone());
        match second.driver(self.target, &BrowserChoice::default()).await {
            Err(error) if error.code == FailureCode::DeviceBusy => {
                Ok("a second one is refused".into())
            }
            Err(error) => Err(error.into()),
            Ok(mut driver) => {
                driver.close().await;
                Err(failed("a second run could open the device"))
            }
        }
    }

    async fn launch(&mut self) -> Checked {
        let tree = self.restart().await?;
        let app_of = |location: &str| location.split('/').next().unwrap_or_default().to_owned();
        if app_of(&tree.location) != app_of(&self.target.to_string()) {
            return Err(failed(format!("{} is in front", tree.location)));
        }
        let controls = tree
            .elements
            .iter()
            .filter(|element| is_named_control(element));
        match controls.count() {
            0 => Err(failed("no control with a name was read")),
            count => Ok(format!(
                "{:?}, with {}",
                name::of(&tree),
                counted(count, "control")
            )),
        }
    }

    async fn tap(&mut self) -> Checked {
        let first = self.restart().await?;
        let row = safe_row(&first)
            .ok_or_else(|| failed("the first screen has no row that is safe to tap"))?;
        let row_name = first.elements[row].name().to_owned();
        let opened = self.tap_element(&first, row).await?;
        if names(&opened) == names(&first) {
            return Err(failed(format!(
                "nothing changed after a tap on {row_name:?}"
            )));
        }
        let seen = format!("{row_name:?} opened {:?}", name::of(&opened));
        self.row = Some(row_name);
        Ok(seen)
    }

    async fn back(&mut self) -> Checked {
        let row = self
            .row
            .clone()
            .ok_or_else(|| not_run("no screen was opened"))?;
        let tree = self.perform(Action::Back).await?;
        let is_row = |element: &Element| is_named_control(element) && element.name() == row;
        if !tree.elements.iter().any(is_row) {
            return Err(failed(format!("{row:?} is not on the screen again")));
        }
        Ok(format!("to {:?}", name::of(&tree)))
    }

    /// Scrolls the first screen or, if that does not move, the one that the row opens.
    async fn scroll(&mut self) -> Checked {
        let mut has_list = false;
        for opens_row in [false, true] {
            let mut tree = self.restart().await?;
            if opens_row && let Some(row) = safe_row(&tree) {
                tree = self.tap_element(&tree, row).await?;
            }
            if !tree.elements.iter().any(|element| element.scrollable) {
                continue;
            }
            has_list = true;
            let swipe = Action::Swipe {
                direction: Direction::Up,
                within: None,
            };
            let scrolled = self.perform(swipe).await?;
            if scrolled.location == tree.location && places(&scrolled) != places(&tree) {
                return Ok(format!("on {:?}", name::of(&tree)));
            }
        }
        if has_list {
            Err(failed("no list moved"))
        } else {
            Err(not_run("the app shows nothing that scrolls"))
        }
    }

    async fn type_text(&mut self, text: &str) -> Checked {
        let mut tree = self.restart().await?;
        let opener = tree
            .elements
            .iter()
            .position(|element| element.is_control() && is_for_search(element));
        let opener = opener.ok_or_else(|| not_run("the first screen has no search"))?;
        // A search field often moves, or gives way to another, when it is tapped.
        tree = self.tap_element(&tree, opener).await?;
        let field = first_field(&tree).ok_or_else(|| failed("the search has no field"))?;
        let target = Some(locate::describe(&tree, field));
        let typed = self
            .perform(Action::Type {
                target,
                text: text.into(),
            })
            .await?;
        let held = first_field(&typed).and_then(|field| typed.elements[field].value.as_deref());
        // A keyboard may put in a capital.
        if held.map(locate::fold) != Some(locate::fold(text)) {
            return Err(failed(format!(
                "the field holds {:?} after {text:?} was typed",
                held.unwrap_or_default()
            )));
        }
        Ok(format!("{text:?}"))
    }
}

fn is_named_control(element: &Element) -> bool {
    element.is_control() && element.hittable && element.enabled && !element.name().is_empty()
}

fn is_for_search(element: &Element) -> bool {
    let words = format!("{} {} {}", element.role, element.id, element.name());
    words.to_lowercase().contains("search")
}

fn first_field(tree: &Tree) -> Option<usize> {
    tree.elements
        .iter()
        .position(|element| element.editable && !element.secure)
}

/// Returns a control that is no switch, holds none, and does not read as harmful.
fn safe_row(tree: &Tree) -> Option<usize> {
    let is_safe = |&index: &usize| {
        let element = &tree.elements[index];
        let with_inside = &tree.elements[index..tree.descendants(index).end];
        is_named_control(element)
            && !is_for_search(element)
            && with_inside
                .iter()
                .all(|part| part.checked.is_none() && !part.editable)
            && hazards::of_element(tree, index).is_none()
    };
    let rows: Vec<usize> = (0..tree.elements.len()).filter(is_safe).collect();
    let known = rows
        .iter()
        .find(|&&row| KNOWN_ROWS.contains(&tree.elements[row].name()));
    known.or(rows.first()).copied()
}

/// Returns the names on a screen without their digits, which may be a clock's or a battery's.
fn names(tree: &Tree) -> Vec<String> {
    let names = tree.elements.iter().map(Element::name);
    names
        .map(|name| name.replace(char::is_numeric, ""))
        .collect()
}

fn places(tree: &Tree) -> Vec<(&str, i32)> {
    let controls = tree.elements.iter().filter(|element| element.is_control());
    controls
        .map(|control| (control.name(), control.bounds.y))
        .collect()
}

/// Checks that each screen has a picture of the shape that its elements were measured in.
pub(super) fn screenshots(run: &Run) -> Result<Outcome> {
    let mut count = 0;
    for (_, screen) in run.screens() {
        let decoded = match screen.screenshot {
            Some(hash) => image::load_from_memory(&run.blob(hash)?).ok(),
            None => None,
        };
        let Some(picture) = decoded else {
            return Ok(Outcome::Failed(format!("{:?} has no picture", screen.name)));
        };
        let viewport = run.tree(screen.tree)?.viewport;
        let scale = f64::from(picture.width()) / f64::from(viewport.width);
        if (f64::from(viewport.height) * scale - f64::from(picture.height())).abs() > scale {
            return Ok(Outcome::Failed(format!(
                "a picture of {}x{} does not fit a screen of {}x{}",
                picture.width(),
                picture.height(),
                viewport.width,
                viewport.height
            )));
        }
        count += 1;
    }
    if count == 0 {
        return Ok(Outcome::Failed("no screen was recorded".into()));
    }
    Ok(Outcome::Passed(counted(count, "screen")))
}

pub(super) fn video(run: &Run) -> Result<Outcome> {
    if video::version().is_err() {
        return Ok(Outcome::NotRun(
            "video is off; `retap doctor` says how to turn it on".into(),
        ));
    }
    Ok(match run.video(0)? {
        Some(_) => Outcome::Passed("recorded".into()),
        None => Outcome::Failed("the run has none".into()),
    })
}

pub(super) fn audit(context: &Context, run: &Run) -> Result<Outcome> {
    let audit = audit::check(context, run.id())?;
    if audit.status == verdict::Status::Passed {
        return Ok(Outcome::Passed("the results follow from the log".into()));
    }
    Ok(Outcome::Failed(format!(
        "see `retap verify {} --audit`",
        run.id()
    )))
}
