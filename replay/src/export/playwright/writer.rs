//! Goes through a run's steps, and holds what the statements of one step need to know.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use retap_engine::screen::locate::IntendedUse;
use retap_engine::screen::volatile;
use retap_store::{
    Action, DialogAnswer, Error, FailureCode, Locator, Purpose, Result, Signal, StepSpan,
    StepStatus, TextPattern, Tree,
};
use url::{Position, Url};

use super::file::Need;
use super::javascript::{self, JavaScript};
use super::locators::{Chosen, Scene};
use super::selector::Call;
use super::tabs::Actor;
use super::values::Values;
use super::{Code, NoEquivalent, block, indented, settings};
use crate::export::steps::{PlannedStep, TestPlan};
use crate::run::verify::setup::{TestSetup, is_clock_script};
use crate::script::shared_timeout;

/// Playwright's own default is close enough to any timeout up to retap's.
const DEFAULT_TIMEOUT_MS: u64 = 6000;

pub(super) struct Writer<'a> {
    pub plan: &'a TestPlan<'a>,
    pub js: JavaScript,
    pub actors: Vec<Actor>,
    pub values: Values,
    /// The step being written, as a position in the plan.
    position: usize,
    /// The screen on which that step looked for its target.
    pub tree: Tree,
    /// Every screen of the run, in order.
    screens: Vec<Tree>,
    /// The timeout that the test gives all its assertions, if that is not Playwright's own.
    pub timeout_ms: Option<u64>,
    /// The URL pattern and the variable of each stub that can be removed.
    pub stubs: Vec<(TextPattern, String)>,
    /// How many variables have been named after each stem.
    stems: HashMap<&'static str, usize>,
    /// The run's variables that are declared where they are set.
    pub declared: BTreeSet<String>,
    pub needs: RefCell<BTreeSet<Need>>,
    pub warnings: RefCell<Vec<String>>,
    pub step_count: usize,
}

impl<'a> Writer<'a> {
    pub fn new(plan: &'a TestPlan<'a>, is_typescript: bool) -> Result<Self> {
        let screens = plan
            .run
            .screens()
            .map(|(_, screen)| plan.run.tree(screen.tree));
        let steps = plan.steps.iter().map(|planned| &planned.step);
        // Of a captured test's steps, only the assertions have a timeout.
        let is_captured = plan.run.provenance().purpose == Purpose::Capture;
        let after_launch = steps
            .filter(|step| !matches!(step.action, Action::Launch { .. }))
            .filter(|step| !is_captured || step.timeout_ms.is_some());
        Ok(Self {
            plan,
            js: JavaScript {
                is_typescript,
                email: plan.email.clone(),
                variable_prefix: plan.variable_prefix,
                ..JavaScript::default()
            },
            actors: settings::actors(plan),
            values: Values::default(),
            position: 0,
            tree: Tree::default(),
            screens: screens.collect::<Result<_>>()?,
            timeout_ms: shared_timeout(after_launch).filter(|&ms| ms > DEFAULT_TIMEOUT_MS),
            stubs: Vec::new(),
            stems: HashMap::new(),
            declared: BTreeSet::new(),
            needs: RefCell::default(),
            warnings: RefCell::new(plan.setup_warnings(TestSetup::gaps)),
            step_count: 0,
        })
    }

    /// Writes the statements of all steps.
    pub fn body(&mut self) -> Result<Vec<String>> {
        let mut steps = Vec::new();
        let mut teardown = Vec::new();
        for (position, planned) in self.plan.steps.iter().enumerate() {
            self.position = position;
            let lines = if planned.step.teardown {
                &mut teardown
            } else {
                &mut steps
            };
            // A paragraph ends with what it checks.
            let follows_assertion = self
                .previous()
                .is_some_and(|previous| previous.step.action.is_assertion());
            if follows_assertion && !planned.step.action.is_passive() && !lines.is_empty() {
                lines.push(String::new());
            }
            lines.extend(self.step_lines(planned)?);
        }
        if teardown.is_empty() {
            return Ok(steps);
        }
        Ok([
            vec!["try {".into()],
            indented(steps),
            block("} finally {", teardown, "}"),
        ]
        .concat())
    }

    fn step_lines(&mut self, planned: &PlannedStep<'_>) -> Result<Vec<String>> {
        self.load_screen(planned)?;
        let mut lines = self.follow_late_tabs();
        match self.statements(&planned.step.action)? {
            Ok(statements) => {
                self.step_count +=
                    usize::from(planned.span.is_none_or(|span| span.number.is_some()));
                lines.extend(self.with_consequences(statements));
            }
            Err(NoEquivalent(reason)) => {
                let message = format!(
                    "Playwright has no equivalent of {}: {reason}",
                    planned.description()
                );
                // Without this step, the test would pass while the bug is there.
                if planned.has_failed() {
                    return Err(Error::input(FailureCode::StepUnwritable, message)
                        .hint("that step is the run's failure, so export it with --flow"));
                }
                lines.extend(javascript::comment(&format!("TODO: {message}")));
                self.warnings.get_mut().push(message);
            }
        }
        if let Some(location) = self.location_after() {
            self.actor_mut().note_location(location);
        }
        Ok(lines)
    }

    fn load_screen(&mut self, planned: &PlannedStep<'_>) -> Result<()> {
        let Some(span) = planned.span else {
            // An added step follows on the screen that the last one ended on.
            let observation = self
                .previous()
                .and_then(|previous| previous.span?.result?.observation);
            if let Some(seq) = observation {
                self.tree = self.plan.run.observed(seq)?;
            }
            return Ok(());
        };
        self.values.update(span);
        let aimed_on = span.aimed().map(|aimed| aimed.observation);
        if let Some(seq) = aimed_on.or(span.result.and_then(|result| result.observation)) {
            self.tree = self.plan.run.observed(seq)?;
        }
        Ok(())
    }

    fn statements(&mut self, action: &Action) -> Result<Code<Vec<String>>> {
        Ok(match action {
            Action::Login { email, password } => Ok(self.login(email, password)?),
            Action::Select { target, option } => self.select(target, option)?,
            Action::Request(request) => Ok(self.request(request)),
            Action::Stub(stub) => self.stub(stub),
            Action::Unstub { url } => Ok(self.unstub(url.as_ref())),
            Action::AssertRequest(expected) => self.assert_request(expected),
            Action::AssertNoFinding { finding } => self.assert_no_finding(finding.as_deref()),
            Action::Read {
                from,
                extract,
                into,
            } => self.read(from, extract.as_deref(), into),
            Action::Settle => Ok(self.resize()),
            Action::Evaluate { script, .. } if is_clock_script(&script.source) => {
                Ok(self.clock_step(&script.source))
            }
            Action::Evaluate { script, into } => Ok(self.evaluate(script, into.as_deref())),
            Action::Shell { command, env, into } => Ok(self.shell(command, env, into.as_deref())),
            assertion if assertion.is_assertion() => self.assertion(assertion),
            other => self.action(other),
        })
    }

    /// Surrounds a step's statements with what retap does by itself: answering dialogs, waiting, and
    /// following the tabs that the page opens.
    fn with_consequences(&mut self, statements: Vec<String>) -> Vec<String> {
        let step = &self.planned().step;
        let (mut before, mut after) = self.dialog_handler();
        if step.optional && !self.has_signal(|signal| matches!(signal, Signal::TabOpened { .. })) {
            self.need(Need::ActionTimeout);
            let attempt = [vec!["try {".into()], indented(statements)].concat();
            let rescue = block("} catch {", vec!["// This step is optional.".into()], "}");
            return [before, attempt, rescue, after].concat();
        }
        if !step.action.is_passive() {
            let (waits, awaits) = self.response_wait();
            before.extend(waits);
            after.extend(awaits);
            after.extend(self.debounce_wait());
            self.follow_tabs(&mut before, &mut after);
            after.extend(self.arrival_check());
            let (snapshots, comparisons) = self.dead_control_check();
            before.extend(snapshots);
            after.extend(comparisons);
        }
        [before, statements, after].concat()
    }

    /// Playwright dismisses a dialog unless it is told otherwise.
    fn dialog_handler(&self) -> (Vec<String>, Vec<String>) {
        let step = &self.planned().step;
        let count = self
            .signals()
            .filter(|signal| matches!(signal, Signal::Dialog { .. }))
            .count();
        if count == 0 || step.dialog == DialogAnswer::Dismiss {
            return (Vec::new(), Vec::new());
        }
        let text = step
            .prompt_text
            .as_deref()
            .map_or("dialog.defaultValue()".into(), |text| self.js.text(text));
        let page = self.page();
        let listen = |method: &str| {
            vec![format!(
                "{page}.{method}('dialog', (dialog) => dialog.accept({text}));"
            )]
        };
        if count == 1 {
            (listen("once"), Vec::new())
        } else {
            (
                listen("on"),
                vec![format!("{page}.removeAllListeners('dialog');")],
            )
        }
    }

    fn follow_tabs(&mut self, before: &mut Vec<String>, after: &mut Vec<String>) {
        if matches!(
            self.planned().step.action,
            Action::NewTab { .. } | Action::CloseTab | Action::Launch { .. }
        ) {
            return;
        }
        if self.has_signal(|signal| matches!(signal, Signal::TabOpened { .. })) {
            let context = self.context();
            let tab = self.actor_mut().open_tab();
            before.push(format!(
                "const {tab}Promise = {context}.waitForEvent('page');"
            ));
            after.push(format!("const {tab} = await {tab}Promise;"));
        }
        if self.has_signal(|signal| matches!(signal, Signal::TabClosed)) {
            self.actor_mut().close_tab();
        }
    }

    /// A tab that came or went while a step was only waiting is followed before that step.
    fn follow_late_tabs(&mut self) -> Vec<String> {
        if !self.planned().step.action.is_passive() {
            return Vec::new();
        }
        if self.has_signal(|signal| matches!(signal, Signal::TabClosed)) {
            self.actor_mut().close_tab();
        }
        if !self.has_signal(|signal| matches!(signal, Signal::TabOpened { .. })) {
            return Vec::new();
        }
        let context = self.context();
        let position = self.actor().tab_count();
        let tab = self.actor_mut().open_tab();
        vec![
            format!(
                "await expect.poll(() => {context}.pages().length).toBeGreaterThan({position});"
            ),
            format!("const {tab} = {context}.pages()[{position}];"),
        ]
    }

    /// A session or an exploration may assert nothing on its way, so the test checks where each tap leads.
    fn arrival_check(&self) -> Option<String> {
        let is_tap = matches!(
            self.planned().step.action,
            Action::Tap { .. } | Action::Press { .. }
        );
        let is_checked_next = self
            .next()
            .is_none_or(|next| next.step.action.is_assertion());
        if !self.plan.is_improvised || !is_tap || is_checked_next {
            return None;
        }
        let before = Url::parse(&self.tree.location).ok()?;
        let after = Url::parse(self.location_after()?).ok()?;
        let has_id = after.path().split('/').any(volatile::names_a_record);
        if after.origin() != before.origin() || after.path() == before.path() || has_id {
            return None;
        }
        Some(self.assert_url(&after[Position::BeforePath..Position::AfterPath]))
    }

    pub fn planned(&self) -> &'a PlannedStep<'a> {
        &self.plan.steps[self.position]
    }

    pub fn previous(&self) -> Option<&'a PlannedStep<'a>> {
        self.plan.steps.get(self.position.checked_sub(1)?)
    }

    pub fn next(&self) -> Option<&'a PlannedStep<'a>> {
        self.plan.steps.get(self.position + 1)
    }

    pub fn later_steps(&self) -> &'a [PlannedStep<'a>] {
        &self.plan.steps[self.position + 1..]
    }

    pub fn earlier_steps(&self) -> &'a [PlannedStep<'a>] {
        &self.plan.steps[..self.position]
    }

    fn signals(&self) -> impl Iterator<Item = &'a Signal> + use<'a> {
        let signals = self.planned().span.into_iter().flat_map(StepSpan::signals);
        signals.map(|(_, signal)| signal)
    }

    pub fn has_signal(&self, is_wanted: impl Fn(&Signal) -> bool) -> bool {
        self.signals().any(is_wanted)
    }

    pub fn has_passed(&self) -> bool {
        let result = self.planned().span.and_then(|span| span.result);
        result.is_none_or(|result| result.status == StepStatus::Passed)
    }

    /// The URL that the step ended on.
    pub fn location_after(&self) -> Option<&'a str> {
        let screen = self.plan.timeline.screen_after(self.planned().span?)?;
        Some(&screen.location)
    }

    fn actor_position(&self) -> usize {
        (self.planned().surface as usize).min(self.actors.len() - 1)
    }

    pub fn actor(&self) -> &Actor {
        &self.actors[self.actor_position()]
    }

    pub fn actor_mut(&mut self) -> &mut Actor {
        let position = self.actor_position();
        &mut self.actors[position]
    }

    pub fn page(&self) -> String {
        self.actor().page()
    }

    pub fn context(&self) -> String {
        self.need(Need::Context);
        self.actor().context.clone()
    }

    pub fn need(&self, need: Need) {
        self.needs.borrow_mut().insert(need);
    }

    /// Says what the test does in another way than this step.
    pub fn warn(&self, difference: &str) {
        let warning = format!("{}: {difference}", self.planned().description());
        self.warnings.borrow_mut().push(warning);
    }

    /// Returns a new variable: the stem, and then the stem with 2, 3 and so on.
    pub fn new_variable(&mut self, stem: &'static str) -> String {
        let count = self.stems.entry(stem).or_default();
        *count += 1;
        if *count == 1 {
            stem.to_owned()
        } else {
            format!("{stem}{count}")
        }
    }

    /// Returns `expect`, with the step's timeout if that is longer than the test's.
    pub fn expect(&self) -> String {
        match self.planned().step.timeout_ms {
            Some(ms) if ms > self.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS) => {
                format!("expect.configure({{ timeout: {ms} }})")
            }
            _ => "expect".to_owned(),
        }
    }

    pub fn scene(&self) -> Scene<'_> {
        Scene {
            tree: &self.tree,
            values: &self.values,
        }
    }

    /// The step's screen, then the earlier ones backwards, and then the later ones.
    pub fn scenes(&self) -> impl Iterator<Item = Scene<'_>> {
        let result = self.planned().span.and_then(|span| span.result);
        let shown_count = result
            .and_then(|result| result.screen)
            .unwrap_or(usize::MAX);
        let (earlier, later) = self.screens.split_at(shown_count.min(self.screens.len()));
        let trees = [&self.tree]
            .into_iter()
            .chain(earlier.iter().rev())
            .chain(later);
        trees.map(|tree| Scene {
            tree,
            values: &self.values,
        })
    }

    /// Finds the nearest screen on which a selector matches, and its match there.
    pub fn example(&self, locator: &Locator, need: IntendedUse) -> Option<(Scene<'_>, usize)> {
        self.scenes()
            .find_map(|scene| Some((scene, scene.resolve(locator, need)?)))
    }

    /// Writes a locator for the one element that a selector means.
    pub fn locator(&self, locator: &Locator, need: IntendedUse) -> Code<String> {
        let chosen = match self.example(locator, need) {
            Some((scene, element)) => scene.only(locator, element),
            None => self.unseen(locator)?,
        };
        Ok(self.code(&chosen))
    }

    /// As [`Self::locator`], for the element that the step acted on.
    pub fn target(&self, locator: &Locator) -> Code<String> {
        let aimed = self.planned().span.and_then(StepSpan::aimed);
        match aimed.filter(|aimed| aimed.element < self.tree.elements.len()) {
            Some(aimed) => Ok(self.code(&self.scene().only(locator, aimed.element))),
            None => self.locator(locator, IntendedUse::of(&self.planned().step.action)),
        }
    }

    pub fn unseen(&self, locator: &Locator) -> Code<Chosen> {
        let mut selector = self.scene().unseen(locator)?;
        if selector.0.iter().any(|call| matches!(call, Call::Text(_))) {
            selector = selector.then(Call::Nth(0));
        }
        Ok(selector.into())
    }

    pub fn code(&self, chosen: &Chosen) -> String {
        if let Some(doubt) = chosen.doubt {
            self.warn(doubt);
        }
        chosen.selector.code(&self.page(), &self.js)
    }
}
