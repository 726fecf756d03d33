//! Chooses the steps of a run that a test should repeat, whatever format it is written in.

use retap_engine::checks;
use retap_engine::support::Context;
use retap_store::text::{clip, counted};
use retap_store::{
    Action, ClientEvent, Error, EventKind, FailureCode, Finding, Purpose, Result, Run, Signal,
    Size, Step, StepSpan, StepStatus, Stub, StubReply, SurfaceId, Timeline, step_name,
};
use url::Url;

use crate::run::session::save;
use crate::run::verify::setup::TestSetup;
use crate::script::fits_a_flow;

/// Goes before each variable of a run from elsewhere. Its author could else name any secret of this machine.
const FOREIGN_PREFIX: &str = "BUNDLE_";
const MAX_NAME_LENGTH: usize = 100;
/// What the log has in place of an HTTP method, for a message on a WebSocket.
const SOCKET_MESSAGE: &str = "SEND";

pub(super) struct TestPlan<'a> {
    pub run: &'a Run,
    pub timeline: &'a Timeline<'a>,
    pub findings: Vec<Finding>,
    pub steps: Vec<PlannedStep<'a>>,
    /// What a captured test set up, for each surface.
    pub setups: Vec<TestSetup>,
    /// What goes before the name of each variable that the test takes from its environment.
    pub variable_prefix: &'static str,
    /// Whether the run had no script, as in a session or an exploration.
    pub is_improvised: bool,
    pub has_several_actors: bool,
    pub name: Option<String>,
    /// The address that the run signed in with.
    pub email: Option<String>,
    pub failure: Option<String>,
    pub warnings: Vec<String>,
}

pub(super) struct PlannedStep<'a> {
    /// With durable selectors, and markers in place of the values that the run read.
    pub step: Step,
    /// Absent for a step that the run did not have.
    pub span: Option<&'a StepSpan<'a>>,
    pub surface: SurfaceId,
}

impl PlannedStep<'_> {
    fn added(step: impl Into<Step>) -> Self {
        Self {
            step: step.into(),
            span: None,
            surface: 0,
        }
    }

    pub fn has_failed(&self) -> bool {
        self.span.is_some_and(has_failed)
    }

    /// What messages call the step.
    pub fn description(&self) -> String {
        match self.span {
            Some(span) if new_viewport(span).is_some() => {
                format!("{} (resize the window)", step_name(span.number))
            }
            Some(span) => format!("{} ({})", step_name(span.number), span.step.action),
            None => self.step.action.to_string(),
        }
    }
}

impl<'a> TestPlan<'a> {
    pub fn of(context: &Context, run: &'a Run, timeline: &'a Timeline<'a>) -> Result<Self> {
        let is_improvised = matches!(
            run.provenance().purpose,
            Purpose::Explore | Purpose::Session | Purpose::Look | Purpose::Generation
        );
        let is_own = context.catalogue.has_recorded(run);
        let surfaces = 0..run.surfaces().count() as SurfaceId;
        let setups = surfaces.map(|surface| TestSetup::of(run, surface));
        let mut plan = Self {
            setups: setups.collect::<Result<_>>()?,
            variable_prefix: if is_own { "" } else { FOREIGN_PREFIX },
            run,
            timeline,
            findings: checks::findings(run)?,
            steps: Vec::new(),
            is_improvised,
            has_several_actors: !fits_a_flow(run),
            name: None,
            email: None,
            failure: None,
            warnings: Vec::new(),
        };
        plan.choose_steps(context)?;
        if plan.steps.is_empty() {
            let message = format!("run {} has no finished step to export", run.id());
            return Err(Error::input(FailureCode::RunEmpty, message)
                .hint("name the run of a script, a session or an exploration; `retap runs list` shows them"));
        }
        if is_improvised {
            plan.join_surfaces();
            plan.keep_writes_held_back();
            plan.assert_last_screen()?;
        }
        plan.add_captured_stubs();
        let steps = plan.steps.iter_mut().map(|planned| &mut planned.step);
        let email = save::name_credentials(run, timeline, steps)?;
        if is_own {
            plan.email = email;
        }
        plan.failure = plan.first_failure();
        plan.name = plan.own_name();
        plan.warn_of_gaps();
        Ok(plan)
    }

    fn choose_steps(&mut self, context: &Context) -> Result<()> {
        for span in &self.timeline.steps {
            let is_repeated = if self.is_improvised {
                save::is_kept(span)
            } else {
                span.result.is_some()
            };
            let does_nothing = matches!(span.step.action, Action::Settle | Action::If { .. });
            if !is_repeated || (does_nothing && new_viewport(span).is_none()) {
                continue;
            }
            if self.is_improvised && matches!(span.step.action, Action::Screenshot { .. }) {
                continue;
            }
            let mut step = save::durable_step(context, self.run, self.timeline, span)?;
            step.only_if = None;
            if self.is_improvised {
                // The explorer makes each step optional so that it can go on, but a test must notice.
                step.optional = false;
            } else {
                step.timeout_ms = span.step.timeout_ms;
            }
            // An author's selectors say what the test means, and were written to last.
            if self.run.provenance().purpose == Purpose::Script {
                let written = span.step.written_action().locators();
                for (locator, written) in step.action.locators_mut().into_iter().zip(written) {
                    locator.clone_from(written);
                }
            }
            self.steps.push(PlannedStep {
                step,
                span: Some(span),
                surface: span.surface,
            });
        }
        Ok(())
    }

    /// Puts the answers of a captured test's routes before the first step of their surface.
    fn add_captured_stubs(&mut self) {
        for (surface, setup) in (0..).zip(&self.setups) {
            let mut steps = self.steps.iter();
            let Some(first) = steps.position(|planned| planned.surface == surface) else {
                continue;
            };
            let stubs = setup.stubs().iter().map(|stub| PlannedStep {
                surface,
                ..PlannedStep::added(Action::Stub(Box::new(stub.clone())))
            });
            self.steps.splice(first..first, stubs);
        }
    }

    /// Lists as warnings what the surfaces' set-ups lose in one format.
    pub fn setup_warnings(&self, gaps_of: impl Fn(&TestSetup) -> Vec<String>) -> Vec<String> {
        let gaps = self.setups.iter().flat_map(gaps_of);
        let mut warnings: Vec<String> =
            gaps.map(|gap| format!("not carried over: {gap}")).collect();
        warnings.dedup();
        warnings
    }

    /// An exploration's surfaces are independent, so one after the other starts afresh in one browser.
    fn join_surfaces(&mut self) {
        if self.has_several_actors {
            return;
        }
        self.steps.sort_by_key(|planned| planned.surface);
        let mut previous_surface = self.steps.first().map(|first| first.surface);
        for planned in &mut self.steps {
            if previous_surface != Some(planned.surface)
                && let Action::Launch { reset } = &mut planned.step.action
            {
                *reset = true;
            }
            previous_surface = Some(planned.surface);
            planned.surface = 0;
        }
    }

    /// A test has no guard, so each request that the exploration kept from the server gets a stub that fails it.
    fn keep_writes_held_back(&mut self) {
        let mut stubs: Vec<Stub> = Vec::new();
        let mut has_socket_message = false;
        for (_, signal) in self.timeline.steps.iter().flat_map(StepSpan::signals) {
            let Signal::HeldBack(held_back) = signal else {
                continue;
            };
            if held_back.method == SOCKET_MESSAGE {
                has_socket_message = true;
                continue;
            }
            let Ok(url) = Url::parse(&held_back.url) else {
                continue;
            };
            let stub = Stub {
                method: Some(held_back.method.clone()),
                url: url.path().into(),
                reply: StubReply::Failure,
                delay_ms: 0,
                times: None,
            };
            if !stubs.contains(&stub) {
                stubs.push(stub);
            }
        }
        if !stubs.is_empty() {
            self.warnings.push(format!(
                "the exploration held back {}, and the test makes them fail with stubs; it sends any other",
                counted(stubs.len(), "write")
            ));
        }
        if has_socket_message {
            self.warnings.push(
                "the exploration held back messages on a WebSocket, but the test sends them".into(),
            );
        }
        let steps = stubs.into_iter().map(|stub| Action::Stub(Box::new(stub)));
        self.steps.splice(0..0, steps.map(PlannedStep::added));
    }

    /// Without this, the last action of a test could do anything.
    fn assert_last_screen(&mut self) -> Result<()> {
        // After a failed assertion the last screen is probably the wrong one.
        let ends_on_failure = self
            .timeline
            .steps
            .last()
            .is_some_and(save::is_failed_assertion);
        let Some(last) = self.steps.last() else {
            return Ok(());
        };
        if ends_on_failure || last.step.action.is_assertion() {
            return Ok(());
        }
        let surface = last.surface;
        if let Some(screen) = last.span.and_then(|span| self.timeline.screen_after(span))
            && let Some(name) = save::stable_name(&self.run.tree(screen.tree)?)
        {
            self.steps.push(PlannedStep {
                surface,
                ..PlannedStep::added(Action::AssertScreen { name })
            });
        }
        Ok(())
    }

    fn first_failure(&self) -> Option<String> {
        let failed = self.steps.iter().find(|planned| planned.has_failed())?;
        if let Action::AssertNoFinding { finding } = &failed.step.action
            && let Some(found) = self.findings_named(finding.as_deref()).first()
        {
            return Some(found.title.clone());
        }
        let message = &failed.span?.result?.failure.as_ref()?.message;
        message.lines().next().map(str::to_owned)
    }

    /// Returns the findings of the run that fail an `assert_no_finding` of this id or type.
    pub fn findings_named(&self, wanted: Option<&str>) -> Vec<&Finding> {
        let is_wanted = |finding: &&Finding| {
            checks::judge_absence(wanted, std::slice::from_ref(*finding), usize::MAX).is_err()
        };
        self.findings.iter().filter(is_wanted).collect()
    }

    fn own_name(&self) -> Option<String> {
        let provenance = self.run.provenance();
        match provenance.purpose {
            // These two are named after the run that they replay.
            Purpose::Shrink => Some(clip(self.failure.as_ref()?, MAX_NAME_LENGTH)),
            Purpose::Verify => None,
            // The new test is in a file of its own, and in whichever project runs it.
            Purpose::Capture => Some(provenance.name.as_ref()?.rsplit(" › ").next()?.to_owned()),
            _ => provenance.name.clone(),
        }
    }

    fn warn_of_gaps(&mut self) {
        let spans = &self.timeline.steps;
        if self.is_improvised {
            for span in spans.iter().filter(|span| save::is_failed_assertion(span)) {
                self.warnings
                    .push(format!("left out, as it failed: {}", span.step.action));
            }
        }
        if spans
            .iter()
            .any(|span| matches!(span.step.action, Action::If { .. }))
        {
            self.warnings.push("the script has an `if` or a `while`, and the test has only the steps that this run took".into());
        }
        // A captured test has such a step for what retap has no action for.
        for span in spans
            .iter()
            .filter(|span| span.step.action == Action::Settle)
        {
            let step = step_name(span.number);
            let failure = span.result.and_then(|result| result.failure.as_ref());
            let has_input = span
                .events
                .iter()
                .any(|event| matches!(event.kind, EventKind::Intent { .. }));
            if new_viewport(span).is_some() {
                continue;
            }
            if has_input {
                self.warnings.push(format!(
                    "{step} is left out, since no action describes its input"
                ));
            } else if let Some(failure) = failure
                && self.failure.is_none()
                && !self.is_improvised
            {
                let cause = failure.message.lines().next().unwrap_or_default();
                self.warnings.push(format!(
                    "the run failed in no step that can be exported, so the test may pass: {cause}"
                ));
            }
        }
        let purpose = self.run.provenance().purpose;
        let has_stopped = self.failure.is_some() && purpose != Purpose::Shrink;
        if has_stopped || (self.run.is_interrupted() && !self.is_improvised) {
            self.warnings.push(
                "the run stopped early, so the test lacks any step that it did not reach".into(),
            );
        }
        if purpose == Purpose::Explore && !self.findings.is_empty() {
            self.warnings.push(format!(
                "the test does not check for the exploration's {}; for a test of one, export the run that `retap shrink` records",
                counted(self.findings.len(), "finding")
            ));
        }
    }

    /// The comment at the top of the test.
    pub fn heading(&self) -> String {
        let origin = format!("{} {}.", super::HEADING, self.run.id());
        match &self.failure {
            Some(failure) => format!("{origin} It fails until this is fixed:\n{failure}"),
            None => origin,
        }
    }
}

/// The size that a step of a captured test gave the window, if it did.
pub(super) fn new_viewport(span: &StepSpan<'_>) -> Option<Size> {
    span.events.iter().find_map(|event| match &event.kind {
        EventKind::Client(ClientEvent::Command { method, params })
            if method == "Emulation.setDeviceMetricsOverride" =>
        {
            serde_json::from_str(params).ok()
        }
        _ => None,
    })
}

fn has_failed(span: &StepSpan<'_>) -> bool {
    span.result
        .is_some_and(|result| result.status == StepStatus::Failed)
}
