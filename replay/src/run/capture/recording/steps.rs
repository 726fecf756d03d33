//! The life of a captured step: it is prepared on a fresh reading, begun, and ended when the next one is due.

use std::path::Path;

use retap_engine::platform::web::capture::{Call, ClientCommand};
use retap_engine::screen::locate::{self, IntendedUse};
use retap_store::{
    Action, BrowserOptions, EventKind, Failure, IdleSample, Input, InputTarget, Locator, Point,
    Result, Step, StepResult, StepStatus, TabChoice,
};

use super::occasion::Occasion;
use super::pointer::PointerGesture;
use super::scripts::ScriptRuns;
use super::surface::Observed;
use super::typing::FieldGesture;
use super::{Recording, page_script};
use crate::run::capture::worker::ClientTab;

/// A step that has not ended.
pub(super) struct OpenStep {
    pub surface: usize,
    pub tab: String,
    pub call: Option<Call>,
    /// The screen on which it began.
    pub before: Option<Observed>,
    /// A replay does not have its tab yet.
    pub opens_tab: bool,
    pub step: Step,
    pub input: Option<Input>,
    pub target: Option<InputTarget>,
    pub gesture: Gesture,
    pub script: Option<ScriptRuns>,
    /// The page was not read after it, because the test ran a script at once.
    is_left_unread: bool,
    pub failure: Option<Failure>,
    /// Where the step, its input and its commands are in the log.
    pub seq: u64,
    intent_seq: Option<u64>,
    command_seqs: Vec<u64>,
    /// The settings of its tab.
    options: BrowserOptions,
}

/// What may still be added to a step.
pub(super) enum Gesture {
    Done,
    /// A script that has not returned.
    Script,
    Pointer(PointerGesture),
    Field(FieldGesture),
}

impl OpenStep {
    pub fn doing(mut self, action: Action, input: Input) -> Self {
        self.set(action, input);
        self
    }

    pub fn evaluating(mut self, source: String) -> Self {
        self.set_script(source);
        self
    }

    pub fn only_waiting(mut self) -> Self {
        self.set_waiting();
        self
    }

    pub fn set(&mut self, action: Action, input: Input) {
        self.step.action = action;
        self.input = Some(input);
        self.target = None;
    }

    pub fn set_script(&mut self, source: String) {
        let script = page_script(source);
        let action = Action::Evaluate {
            script: script.clone(),
            into: None,
        };
        self.set(action, Input::Evaluate { script });
    }

    /// For an input that no action describes. An offline replay still repeats its commands.
    pub fn set_waiting(&mut self) {
        let point = Point::default();
        self.set(Action::Settle, Input::Hover { point });
    }

    /// Makes it an action on an element of the screen before it, if a locator finds that element. Says whether one does.
    pub fn aim(
        &mut self,
        element: Option<usize>,
        describe: impl FnOnce(Locator, usize, Point) -> (Action, Input),
    ) -> bool {
        let (Some(before), Some(index)) = (self.before.clone(), element) else {
            return false;
        };
        let found = &before.tree.elements[index];
        let locator = locate::describe(&before.tree, index);
        let (action, input) = describe(locator.clone(), index, found.bounds.center());
        let need = IntendedUse::of(&action);
        let choice = locate::choose(&locator, &before.tree, need);
        let is_usable = found.enabled || need == IntendedUse::Anything;
        if !is_usable || !choice.is_ok_and(|choice| choice.element == index) {
            return false;
        }
        self.set(action, input);
        self.target = Some(InputTarget {
            observation: before.seq,
            element: index,
            locator,
            role: found.role.clone(),
            label: found.name().to_owned(),
            bounds: found.bounds,
            partial_match: None,
        });
        true
    }

    /// Whether something in this tab comes from the call that began the step. Puppeteer's calls cannot be told apart.
    pub fn is_of(&self, tab: &ClientTab, call: Option<&Call>) -> bool {
        self.tab == tab.id && self.call.as_ref().map(|own| own.id) == call.map(|call| call.id)
    }

    fn intent(&self) -> Option<EventKind> {
        Some(EventKind::Intent {
            input: self.input.clone()?,
            target: self.target.clone().map(Box::new),
        })
    }
}

impl Recording {
    /// Ends the step under way, and returns a new one on the screen that the tab shows now.
    pub(super) async fn prepare_step(
        &mut self,
        tab: &ClientTab,
        call: Option<Call>,
    ) -> Result<OpenStep> {
        self.prepare_step_on(Occasion::Step, tab, call).await
    }

    /// As [`Self::prepare_step`], for an occasion on which the reading may be cut short.
    pub(super) async fn prepare_step_on(
        &mut self,
        occasion: Occasion,
        tab: &ClientTab,
        call: Option<Call>,
    ) -> Result<OpenStep> {
        let mut step = self.prepare_navigation(occasion, tab, call).await?;
        let surface = &mut self.surfaces[step.surface];
        let is_first = !surface.has_steps();
        if is_first || step.opens_tab {
            surface
                .observe(Occasion::Step, &mut self.screen_count)
                .await?;
            step.before = surface.latest.clone();
        }
        if is_first && tab.is_used {
            self.note_unrepeatable("the test went on with a page that an earlier test had opened")?;
        } else if step.opens_tab {
            self.note_unrepeatable("the test used a new tab in which it had opened no address")?;
        }
        Ok(step)
    }

    /// As [`Self::prepare_step`], but a tab that is new to the run is not read.
    pub(super) async fn prepare_navigation(
        &mut self,
        occasion: Occasion,
        tab: &ClientTab,
        call: Option<Call>,
    ) -> Result<OpenStep> {
        let position = self.surface_of(&tab.context).unwrap_or_default();
        let was_read = self.end_step(occasion).await? == Some(position);
        let mut step = self.new_step(position, tab, call.clone());
        let surface = &mut self.surfaces[position];
        let tabs = surface.replayed_tabs();
        let Some(index) = tabs.iter().position(|known| *known == tab.id) else {
            step.opens_tab = surface.has_steps();
            surface.introduced.push(tab.id.clone());
            surface.watched.drive(&tab.id);
            if !step.opens_tab {
                surface.watched.note_first_cookies().await;
                for command in &tab.setup {
                    surface.append(EventKind::Client(command.to_event()))?;
                }
            }
            return Ok(step);
        };
        if surface.watched.driven_tab().as_ref() != Some(&tab.id) {
            surface.watched.drive(&tab.id);
            let choice = TabChoice::Index(index as i32);
            let action = Action::SwitchTab {
                tab: choice.clone(),
            };
            let switch = self.new_step(position, tab, call);
            self.begin_step(switch.doing(action, Input::SwitchTab { tab: choice }))
                .await?;
            self.end_step(Occasion::Step).await?;
        } else if !was_read {
            surface
                .observe(Occasion::Step, &mut self.screen_count)
                .await?;
        }
        step.before = self.surfaces[position].latest.clone();
        Ok(step)
    }

    fn new_step(&self, surface: usize, tab: &ClientTab, call: Option<Call>) -> OpenStep {
        let mut step = Step::from(Action::Settle);
        step.source = call.as_ref().and_then(|call| self.source_of(call));
        if self.surfaces.len() > 1 {
            step.actor = Some(self.surfaces[surface].name());
        }
        OpenStep {
            surface,
            tab: tab.id.clone(),
            call,
            before: None,
            opens_tab: false,
            step,
            input: None,
            target: None,
            gesture: Gesture::Done,
            script: None,
            is_left_unread: false,
            failure: None,
            seq: 0,
            intent_seq: None,
            command_seqs: Vec::new(),
            options: tab.options.clone(),
        }
    }

    fn source_of(&self, call: &Call) -> Option<String> {
        let file = self.relative_path(call.file.as_ref()?);
        Some(format!("{file}:{}", call.line?))
    }

    /// A file outside the project is named without its folders, which say something about the machine.
    pub(super) fn relative_path(&self, file: &str) -> String {
        let path = Path::new(file);
        let name = path.file_name().map_or(path, Path::new);
        let relative = path.strip_prefix(&self.project_dir).unwrap_or(name);
        relative.display().to_string()
    }

    /// Logs a step and its input, as far as they are known.
    pub(super) async fn begin_step(&mut self, mut step: OpenStep) -> Result<()> {
        let surface = &mut self.surfaces[step.surface];
        surface.options.get_or_insert_with(|| step.options.clone());
        step.seq = surface.append(EventKind::Step {
            index: self.step_count,
            step: Box::new(step.step.clone()),
        })?;
        self.step_count += 1;
        if let Some(intent) = step.intent() {
            step.intent_seq = Some(surface.append(intent)?);
            surface.watched.begin_input().await;
            surface.expect_drawing();
            if !matches!(step.gesture, Gesture::Script) {
                surface.append(EventKind::Outcome { failure: None })?;
            }
        }
        self.open = Some(step);
        Ok(())
    }

    /// Logs a command as a part of the step under way.
    pub(super) fn log_command(&mut self, command: &ClientCommand) -> Result<()> {
        if let Some(step) = &mut self.open {
            let seq = self.surfaces[step.surface].append(EventKind::Client(command.to_event()))?;
            step.command_seqs.push(seq);
        }
        Ok(())
    }

    /// Takes back the input of the step under way, because the client has found that it did not reach its element.
    pub(super) fn retract_input(&mut self) {
        let Some(step) = &mut self.open else { return };
        step.set_waiting();
        step.gesture = Gesture::Done;
        for seq in step.command_seqs.drain(..) {
            self.amendments
                .insert(seq, EventKind::Idle(IdleSample::default()));
        }
    }

    /// Reads the screen that the step under way has led to, and logs its result. Returns its surface.
    pub(super) async fn end_step(&mut self, occasion: Occasion) -> Result<Option<usize>> {
        let Some(mut step) = self.open.take() else {
            return Ok(None);
        };
        let surface = &mut self.surfaces[step.surface];
        if matches!(step.gesture, Gesture::Script) {
            surface.append(EventKind::Outcome { failure: None })?;
        }
        step.protect_typed_secret(&self.recorder);
        if step.script.is_none() {
            surface.postpone_reading();
        }
        step.is_left_unread = occasion == Occasion::HastyScript && !surface.is_due_a_reading();
        if step.is_left_unread {
            surface.leave_unread()?;
        } else {
            surface.observe(occasion, &mut self.screen_count).await?;
        }
        let effects = surface.watched.take_effects();
        step.step.dialog = effects.dialog;
        step.step.prompt_text = effects.prompt_text;
        step.step.optional = step.failure.is_some();
        step.conclude_pointer();
        step.conclude_check(surface.latest.as_ref());
        step.conclude_field(surface.latest.as_ref(), effects.selected, &self.recorder);
        self.log_result(&step)?;
        if self.recorder.is_redaction_due() {
            self.checkpoint().await?;
            self.recorder.redact_earlier()?;
        }
        Ok(Some(step.surface))
    }

    /// A step that failed counts as skipped, until the test turns out to have failed by it.
    pub(super) fn log_result(&mut self, step: &OpenStep) -> Result<(u64, StepResult)> {
        let surface = &self.surfaces[step.surface];
        let index = self.step_count - 1;
        let amended = EventKind::Step {
            index,
            step: Box::new(step.step.clone()),
        };
        self.amendments.insert(step.seq, amended);
        self.amendments.extend(step.intent_seq.zip(step.intent()));
        let after = surface.latest.as_ref();
        let judged = if step.step.action.is_assertion() {
            step.before.as_ref()
        } else {
            after
        };
        let still_changing = match after {
            Some(after) => after.still_changing.clone(),
            None if step.is_left_unread => Vec::new(),
            None => vec!["a page that gave no answer".to_owned()],
        };
        let status = match step.failure {
            Some(_) => StepStatus::Skipped,
            None => StepStatus::Passed,
        };
        let result = StepResult {
            index,
            status,
            failure: step.failure.clone(),
            observation: judged.map(|observed| observed.seq),
            screen: surface.screen,
            still_changing,
            held: None,
        };
        let seq = surface.append(EventKind::Result(result.clone()))?;
        Ok((seq, result))
    }
}
