//! A running session.
//!
//! This file starts and ends it and dispatches its commands. `batch` performs a list of steps, and
//! `reply` describes the screen afterwards.

mod batch;
mod reply;

use std::sync::Arc;

use retap_engine::explore::Limits;
use retap_engine::explore::goal::{self, GoalQuery, ReachedBy};
use retap_engine::runner::{Plan, Runner};
use retap_engine::screen::page::Page;
use retap_engine::screen::sign_in::Credentials;
use retap_engine::support::Context;
use retap_engine::target::Launcher;
use retap_store::secrets::PASSWORD;
use retap_store::text::counted;
use retap_store::{
    Action, Catalogue, Error, ErrorKind, Failure, FailureCode, Purpose, Result, Step, StepResult,
    StepStatus, Tree,
};
use tokio_util::sync::CancellationToken;
use tracing::{debug, trace};

use super::activity::ActivityReader;
use super::presenter::Presenter;
use super::refs::Refs;
use super::{Command, Reply, Start};

/// The default number of actions that `focus` may take.
pub const FOCUS_ACTIONS: usize = 35;

pub(super) struct Session {
    runner: Runner,
    credentials: Option<Credentials>,
    refs: Refs,
    /// The observation that `refs` describes.
    tree: Arc<Tree>,
    presenter: Presenter,
    activity: ActivityReader,
    is_broken: bool,
    /// The launcher owns the browser, so it must be dropped last.
    _launcher: Launcher,
}

/// The result of a request, without the description of the screen.
#[derive(Default)]
struct Outcome {
    failure: Option<Failure>,
    is_skipped: bool,
    has_acted: bool,
    is_scroll: bool,
    still_changing: Vec<String>,
    notes: Vec<String>,
}

impl Outcome {
    fn failed(failure: Failure) -> Self {
        Self {
            failure: Some(failure),
            ..Self::default()
        }
    }

    fn of(result: StepResult) -> Self {
        Self {
            failure: result.failure,
            is_skipped: result.status == StepStatus::Skipped,
            still_changing: result.still_changing,
            ..Self::default()
        }
    }

    fn has_failed(&self) -> bool {
        self.failure.is_some() && !self.is_skipped
    }
}

impl Session {
    pub async fn start(context: &Context, start: Start) -> Result<(Self, Reply)> {
        let Start {
            target,
            options,
            reset,
            credentials,
            focus,
        } = start;
        if let Some(goal) = &focus {
            // An invalid goal is refused before anything is launched.
            GoalQuery::new(goal)?;
        }
        // The session outlives the request that starts it.
        let session_context = Context {
            cancel: CancellationToken::new(),
            ..context.clone()
        };
        let launcher = Launcher::new(&session_context, options);
        let target = context
            .unless_cancelled(launcher.target(target.as_deref()))
            .await?;
        let reset = reset && target.url().is_none();
        let mut plan = Plan::new(Purpose::Session, target);
        if let Some(credentials) = &credentials {
            plan.secrets.add(PASSWORD, &credentials.password);
        }
        let runner = context
            .cancel
            .run_until_cancelled(Runner::start(&launcher, plan))
            .await;
        let mut session = Self {
            runner: runner.ok_or_else(Error::interrupted)??,
            credentials,
            refs: Refs::default(),
            tree: Arc::default(),
            presenter: Presenter::default(),
            activity: ActivityReader::default(),
            is_broken: false,
            _launcher: launcher,
        };
        let launched = context
            .cancel
            .run_until_cancelled(session.launch(reset, focus))
            .await;
        match launched.unwrap_or_else(|| Err(Error::interrupted())) {
            Ok(reply) => Ok((session, reply)),
            Err(error) => {
                debug!(code = %error.code, "the session could not start");
                // `finish` seals the run and hands the error back.
                let (started, _) = session.runner.finish(Err(error)).await?;
                Ok(started)
            }
        }
    }

    async fn launch(&mut self, reset: bool, focus: Option<String>) -> Result<Reply> {
        let mut outcome = self.step(&Action::Launch { reset }.into()).await?;
        if let Some(failure) = outcome.failure {
            return Err(
                Error::environment(FailureCode::LaunchFailed, failure.message)
                    .hint("check that the app is running"),
            );
        }
        if let Some(goal) = focus {
            outcome = self.focus(&goal, FOCUS_ACTIONS).await?;
        }
        let provenance = self.runner.recorder().provenance()?;
        Ok(Reply {
            provenance: Some(provenance),
            changed: None,
            ..self.reply(outcome)?
        })
    }

    pub fn run_id(&self) -> &str {
        self.runner.recorder().id()
    }

    pub fn catalogue(&self) -> &Catalogue {
        &self.runner.context().catalogue
    }

    /// Whether the last error was one after which the run cannot go on.
    pub fn is_broken(&self) -> bool {
        self.is_broken
    }

    pub async fn end(self, outcome: Result<()>) -> Result<Reply> {
        let ((), run) = self.runner.finish(outcome).await?;
        let steps = counted(run.timeline().steps.len(), "step");
        let screens = counted(run.screens().count(), "screen");
        Ok(Reply {
            status: Reply::OK.into(),
            notes: vec![format!(
                "ended after {steps} and {screens}; `retap report` shows the run"
            )],
            run_id: run.id().to_owned(),
            provenance: Some(run.provenance().clone()),
            ..Reply::default()
        })
    }

    pub async fn execute(&mut self, context: &Context, command: Command) -> Result<Reply> {
        if let Command::Perform(steps) = &command
            && steps.first().is_some_and(acts_on_element)
        {
            self.runner.forget_outdated_observations().await;
        } else {
            self.runner.forget_observations();
        }
        match command {
            Command::Perform(steps) => {
                debug!(steps = steps.len(), "the session performs steps");
                let outcome = self.perform(context, steps).await?;
                self.reply(outcome)
            }
            Command::Focus { goal, actions } => {
                debug!(actions, "the session seeks a screen");
                let outcome = self.focus(&goal, actions).await?;
                self.reply(outcome)
            }
            Command::Tree(query) => self.show_tree(query).await,
            Command::Screenshot { name } => self.screenshot(name).await,
        }
    }

    async fn focus(&mut self, goal: &str, actions: usize) -> Result<Outcome> {
        GoalQuery::new(goal)?;
        self.look().await?;
        let allowance = Limits {
            actions,
            credentials: self.credentials.clone(),
            ..Limits::default()
        };
        let pursuit = match goal::pursue(&mut self.runner, goal, None, &allowance).await {
            Ok(pursuit) => pursuit,
            Err(error) => {
                self.is_broken = error.kind != ErrorKind::Input;
                return Err(error);
            }
        };
        self.update_refs(false);
        let taken = pursuit.steps.len();
        let way = match pursuit.way {
            ReachedBy::AlreadyThere => "already there".to_owned(),
            ReachedBy::ObservedRoute => format!("took a route seen before (actions: {taken})"),
            ReachedBy::Explored => format!("explored (actions: {taken})"),
        };
        let mut outcome = Outcome::default();
        outcome.notes.push(way);
        if let Some(source) = pursuit.source_matches.first() {
            outcome
                .notes
                .push(format!("source: {}:{}", source.path.display(), source.line));
        }
        if !pursuit.reached {
            let message = format!("no screen like {goal:?} was reached");
            outcome.failure = Some(Failure::new(FailureCode::NotFound, message));
        }
        Ok(outcome)
    }

    /// Returns the index of the element that a ref names.
    fn element_of_ref(&self, number: u32) -> Result<usize, Failure> {
        self.refs.element_of(number).ok_or_else(|| {
            let cause = if self.refs.was_issued(number) {
                "is no longer on screen"
            } else {
                "was never given out"
            };
            Failure::new(
                FailureCode::StaleRef,
                format!("@{number} {cause}, so nothing was done"),
            )
        })
    }

    async fn step(&mut self, step: &Step) -> Result<Outcome> {
        let performed = self.runner.perform(step).await;
        let result = self.break_on_error(performed)?;
        self.update_refs(true);
        Ok(Outcome::of(result))
    }

    /// Reads the screen without recording a step.
    ///
    /// A crashed app is returned as a failure and not as an error, because a launch may revive it.
    async fn look(&mut self) -> Result<Option<Failure>> {
        let observed = self.runner.observe().await.map(Result::err);
        let crash = self.break_on_error(observed)?;
        self.update_refs(false);
        Ok(crash)
    }

    /// Marks the session as broken if the runner returned an error.
    fn break_on_error<T>(&mut self, outcome: Result<T>) -> Result<T> {
        if outcome.is_err() {
            self.is_broken = true;
        }
        outcome
    }

    /// Updates the refs from the latest observation.
    ///
    /// Refs go stale when the page changes. They survive a new URL fragment only if the caller's
    /// own step caused it.
    fn update_refs(&mut self, after_own_step: bool) {
        let Some(observation) = self.runner.observation() else {
            return;
        };
        let before = &self.tree.location;
        let now = &observation.tree.location;
        let is_same_document = Page::of(before).shares_document_with(&Page::of(now));
        if before != now && !(after_own_step && is_same_document) {
            trace!("the page changed, so all refs are stale");
            self.refs.forget();
            self.presenter.forget_screen();
        }
        self.tree = observation.tree.clone();
        self.refs.follow(&self.tree);
    }
}

/// Whether the step acts on an element, as opposed to asserting or having no target.
fn acts_on_element(step: &Step) -> bool {
    !step.action.is_assertion() && !step.action.locators().is_empty()
}
