//! Writes the statements of the steps that act on the page.

use retap_engine::platform::web::standard_key_name;
use retap_engine::screen::locate::IntendedUse;
use retap_engine::screen::sign_in::Form;
use retap_store::{
    Action, Direction, Error, EventKind, FailureCode, Input, InputTarget, Locator, Point, Result,
    TabChoice, files,
};

use super::file::Need;
use super::javascript::{self, string};
use super::locators::Scene;
use super::matching::is_field_of_kind;
use super::writer::Writer;
use super::{Code, NoEquivalent};

/// The part of the viewport that one swipe scrolls by, in percent.
const SWIPE_PERCENT: i64 = 75;
const DRAG_STEPS: usize = 10;

impl Writer<'_> {
    pub(super) fn action(&mut self, action: &Action) -> Code<Vec<String>> {
        let page = self.page();
        let statement = match action {
            Action::Launch { reset } => return Ok(self.launch(*reset)),
            Action::Open { url } => format!("{page}.goto({})", self.url(url)),
            Action::Reload => format!("{page}.reload()"),
            Action::Back => format!("{page}.goBack()"),
            Action::Tap { target } => format!("{}.{}()", self.target(target)?, self.tap_method()),
            Action::DoubleTap { target } => format!("{}.dblclick()", self.target(target)?),
            Action::RightTap { target } => {
                format!("{}.click({{ button: 'right' }})", self.target(target)?)
            }
            Action::ModifiedTap { target, modifiers } => {
                let keys: Vec<String> = modifiers.iter().map(|key| string(key.name())).collect();
                format!(
                    "{}.click({{ modifiers: [{}] }})",
                    self.target(target)?,
                    keys.join(", ")
                )
            }
            Action::LongPress {
                target,
                duration_ms,
            } => format!("{}.click({{ delay: {duration_ms} }})", self.target(target)?),
            Action::Check { target } => format!("{}.check()", self.target(target)?),
            Action::Uncheck { target } => format!("{}.uncheck()", self.target(target)?),
            Action::Hover { target } => format!("{}.hover()", self.target(target)?),
            Action::Reveal { target } => {
                format!("{}.scrollIntoViewIfNeeded()", self.target(target)?)
            }
            Action::TapAt { point } => {
                self.need(Need::Viewport);
                format!("{page}.mouse.click({}, {})", point.x, point.y)
            }
            Action::Type {
                target: Some(target),
                text,
            } => format!(
                "{}.{}({})",
                self.target(target)?,
                self.typing_method(text),
                self.js.typed_text(text)
            ),
            Action::Type { target: None, text } => {
                format!("{page}.keyboard.type({})", self.js.typed_text(text))
            }
            Action::Press { key, target, times } => {
                return self.press(key, target.as_ref(), *times);
            }
            Action::Upload { target, files } => return self.upload(target, files),
            Action::Swipe { direction, within } => return self.swipe(*direction, within.as_ref()),
            Action::Drag {
                from, to: Some(to), ..
            } => {
                format!(
                    "{}.dragTo({})",
                    self.target(from)?,
                    self.locator(to, IntendedUse::Anything)?
                )
            }
            Action::Drag { from, to: None, by } => return self.drag_by(from, *by),
            Action::Clipboard { text } => {
                self.need(Need::Clipboard);
                format!(
                    "{page}.evaluate((text) => navigator.clipboard.writeText(text), {})",
                    self.js.text(text)
                )
            }
            Action::NewTab { url } => return Ok(self.new_tab(url)),
            Action::SwitchTab { tab } => return self.switch_tab(tab),
            Action::CloseTab => {
                self.actor_mut().close_tab();
                format!("{page}.close()")
            }
            Action::Wait { ms } => format!("{page}.waitForTimeout({ms})"),
            Action::Screenshot { name } => {
                let file = string(&format!("{}.png", files::slug(name)));
                format!("{page}.screenshot({{ path: test.info().outputPath({file}) }})")
            }
            _ => return Err(NoEquivalent("it has no such action".into())),
        };
        Ok(vec![format!("await {statement};")])
    }

    fn tap_method(&self) -> &'static str {
        if self.actor().has_touch {
            "tap"
        } else {
            "click"
        }
    }

    fn launch(&mut self, reset: bool) -> Vec<String> {
        let page = self.page();
        let mut lines = Vec::new();
        if reset && self.actor().has_launched {
            lines.push(format!("await {}.clearCookies();", self.context()));
            lines.push(format!("await {page}.evaluate(() => [localStorage, sessionStorage].forEach((storage) => storage.clear()));"));
        }
        self.actor_mut().has_launched = true;
        // The run of a program starts on an empty tab, and then opens its first page.
        if self.actor().start != "about:blank" {
            lines.push(format!(
                "await {page}.goto({});",
                self.url(&self.actor().start)
            ));
        }
        lines
    }

    fn new_tab(&mut self, url: &str) -> Vec<String> {
        let context = self.context();
        let tab = self.actor_mut().open_tab();
        vec![
            format!("const {tab} = await {context}.newPage();"),
            format!("await {tab}.goto({});", self.url(url)),
        ]
    }

    fn switch_tab(&mut self, choice: &TabChoice) -> Code<Vec<String>> {
        if !self.has_passed() {
            return Err(NoEquivalent("the run never had such a tab".into()));
        }
        let location = self.location_after().unwrap_or_default();
        match self.actor_mut().switch_to(choice, location) {
            Some(tab) => Ok(vec![format!("await {tab}.bringToFront();")]),
            None => Err(NoEquivalent(
                "the run does not tell which tab that is".into(),
            )),
        }
    }

    fn press(&self, key: &str, target: Option<&Locator>, times: u32) -> Code<Vec<String>> {
        let key = self.js.text(&standard_key_name(key));
        let at_focus = format!("await {}.keyboard.press({key});", self.page());
        let mut lines = Vec::new();
        if let Some(target) = target {
            lines.push(format!("await {}.press({key});", self.target(target)?));
        }
        match times.saturating_sub(u32::from(target.is_some())) {
            0 => {}
            1 => lines.push(at_focus),
            count => lines.push(format!("for (let i = 0; i < {count}; i++) {at_focus}")),
        }
        Ok(lines)
    }

    fn upload(&mut self, target: &Locator, files: &[String]) -> Code<Vec<String>> {
        if files.iter().any(|file| file.starts_with('/')) {
            self.warn("its file is outside the project, so copy that beside the test");
        }
        let files = match files {
            [only] => self.js.text(only),
            several => self.js.list(several),
        };
        let locator = self.target(target)?;
        if self.is_aimed_at_field("file") {
            // A file input is often hidden, and takes files all the same.
            let locator = locator.replace(".filter({ visible: true })", "");
            return Ok(vec![format!("await {locator}.setInputFiles({files});")]);
        }
        let chooser = self.new_variable("fileChooser");
        Ok(vec![
            format!(
                "const {chooser} = {}.waitForEvent('filechooser');",
                self.page()
            ),
            format!("await {locator}.click();"),
            format!("await (await {chooser}).setFiles({files});"),
        ])
    }

    /// A step that found nothing is taken to be meant for a native field.
    fn is_aimed_at_field(&self, kind: &str) -> bool {
        let aimed = self.planned().span.and_then(|span| span.aimed());
        let element = aimed.and_then(|aimed| self.tree.elements.get(aimed.element));
        element.is_none_or(|element| is_field_of_kind(element, kind))
    }

    fn swipe(&self, direction: Direction, within: Option<&Locator>) -> Code<Vec<String>> {
        let mut lines = Vec::new();
        let mut width = i64::from(self.tree.viewport.width);
        let mut height = i64::from(self.tree.viewport.height);
        if let Some(container) = within {
            lines.push(format!("await {}.hover();", self.target(container)?));
            if let Some(aimed) = self.planned().span.and_then(|span| span.aimed()) {
                width = width.min(aimed.bounds.width.into());
                height = height.min(aimed.bounds.height.into());
            }
        }
        let (right, down) = match direction {
            Direction::Up => (0, height),
            Direction::Down => (0, -height),
            Direction::Left => (width, 0),
            Direction::Right => (-width, 0),
        };
        let [right, down] = [right, down].map(|length| length * SWIPE_PERCENT / 100);
        lines.push(format!(
            "await {}.mouse.wheel({right}, {down});",
            self.page()
        ));
        Ok(lines)
    }

    fn drag_by(&mut self, from: &Locator, by: Point) -> Code<Vec<String>> {
        let page = self.page();
        let handle = self.target(from)?;
        let start = self.new_variable("dragStart");
        let x = format!("{start}.x + {start}.width / 2 + {}", by.x).replace("+ -", "- ");
        let y = format!("{start}.y + {start}.height / 2 + {}", by.y).replace("+ -", "- ");
        let is_there = if self.js.is_typescript { "!" } else { "" };
        Ok(vec![
            format!("await {handle}.hover();"),
            format!("const {start} = (await {handle}.boundingBox()){is_there};"),
            format!("await {page}.mouse.down();"),
            format!("await {page}.mouse.move({x}, {y}, {{ steps: {DRAG_STEPS} }});"),
            format!("await {page}.mouse.up();"),
        ])
    }

    /// A list that is no `select` is opened and its option clicked, as in the run.
    pub(super) fn select(&self, target: &Locator, option: &str) -> Result<Code<Vec<String>>> {
        if self.is_aimed_at_field("select") {
            let select = |locator| {
                vec![format!(
                    "await {locator}.selectOption({});",
                    self.js.text(option)
                )]
            };
            return Ok(self.target(target).map(select));
        }
        let mut lines = Vec::new();
        for (_, aimed) in self.inputs() {
            let Some(aimed) = aimed else { continue };
            let is_option = aimed.role == "option" || aimed.label == self.values.fill(option);
            let locator = if is_option && javascript::has_variables(option) {
                format!(
                    "{}.getByRole('option', {{ name: {} }})",
                    self.page(),
                    self.js.text(option)
                )
            } else {
                self.aimed_locator(aimed)?
            };
            lines.push(format!("await {locator}.{}();", self.tap_method()));
        }
        if !self.has_passed() {
            lines.push(format!(
                "await {}.getByRole('option', {{ name: {} }}).click();",
                self.page(),
                self.js.text(option)
            ));
        }
        Ok(Ok(lines))
    }

    /// Repeats what retap did to the sign-in form that it recognised.
    pub(super) fn login(&self, email: &str, password: &str) -> Result<Vec<String>> {
        let page = self.page();
        let mut lines = Vec::new();
        let mut password_field = None;
        for (input, aimed) in self.inputs() {
            match (input, aimed) {
                (Input::Fill { .. }, Some(aimed)) => {
                    let form = Form::find(&self.plan.run.observed(aimed.observation)?);
                    let locator = self.aimed_locator(aimed)?;
                    let mut text = email;
                    if form.password == Some(aimed.element) {
                        text = password;
                        password_field = Some(locator.clone());
                    }
                    lines.push(format!(
                        "await {locator}.fill({});",
                        self.js.typed_text(text)
                    ));
                }
                (Input::Tap { .. }, Some(aimed)) => {
                    lines.push(format!(
                        "await {}.{}();",
                        self.aimed_locator(aimed)?,
                        self.tap_method()
                    ));
                }
                (Input::Key { key, .. }, _) => {
                    lines.push(format!("await {page}.keyboard.press({});", string(key)))
                }
                _ => {}
            }
        }
        // A field that dropped its text was filled again.
        lines.dedup();
        lines.push(match password_field {
            Some(field) => format!("await {}({field}).toBeHidden();", self.expect()),
            None => {
                self.warn("the run found no password field, so the test only expects one");
                format!(
                    "await {}({page}.locator('input[type=password]')).toBeVisible();",
                    self.expect()
                )
            }
        });
        Ok(lines)
    }

    /// The inputs that the step sent, each with what it was aimed at.
    fn inputs(&self) -> impl Iterator<Item = (&Input, Option<&InputTarget>)> {
        let events = self.planned().span.into_iter().flat_map(|span| span.events);
        events.filter_map(|event| match &event.kind {
            EventKind::Intent { input, target } => Some((input, target.as_deref())),
            _ => None,
        })
    }

    fn aimed_locator(&self, aimed: &InputTarget) -> Result<String> {
        let tree = self.plan.run.observed(aimed.observation)?;
        if aimed.element >= tree.elements.len() {
            let message = "a step was aimed at an element that its screen lacks";
            return Err(Error::input(FailureCode::StepUnwritable, message)
                .hint("check the run with `retap verify RUN --audit`"));
        }
        let scene = Scene {
            tree: &tree,
            values: &self.values,
        };
        Ok(self.code(&scene.only(&aimed.locator, aimed.element)))
    }
}
