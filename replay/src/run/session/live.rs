//! A session that is under way.

use std::sync::Arc;

use retap_engine::explore::Allowance;
use retap_engine::explore::goal::{self, GoalQuery, Way};
use retap_engine::runner::sequence::{Next, Supervisor, Then, perform_sequence};
use retap_engine::runner::{Plan, Runner};
use retap_engine::screen::locate::{self, Need};
use retap_engine::screen::name;
use retap_engine::screen::page::Page;
use retap_engine::screen::sign_in::Credentials;
use retap_engine::support::Context;
use retap_engine::target::Launcher;
use retap_store::secrets::PASSWORD;
use retap_store::text::clip;
use retap_store::{
    Action, Catalogue, Error, ErrorKind, Failure, FailureCode, Locator, Purpose, Result, Step,
    StepResult, StepStatus, Tree, files,
};
use tokio_util::sync::CancellationToken;

use super::entries::entries;
use super::notices::Notices;
use super::refs::{self, Refs};
use super::steps::{EMAIL_VARIABLE, PASSWORD_VARIABLE, TARGET_TIMEOUT_MS};
use super::teller::{Teller, Told};
use super::view::{self, FULL_WIDTH};
use super::{AppText, Command, Reply, Start, TreeQuery};

pub const FOCUS_ACTIONS: usize = 35;
const FAILURE_WIDTH: usize = 500;
const LOCATION_WIDTH: usize = 200;

pub(super) struct Session {
    runner: Runner,
    credentials: Option<Credentials>,
    refs: Refs,
    /// The observation that `refs` describes.
    tree: Arc<Tree>,
    teller: Teller,
    notices: Notices,
    is_broken: bool,
    /// Owns the browser, so it is dropped last.
    _launcher: Launcher,
}

/// How a request went, before the screen is described.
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
        let StepResult {
            status,
            failure,
            still_changing,
            ..
        } = result;
        Self {
            failure,
            is_skipped: status == StepStatus::Skipped,
            still_changing,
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
        focus.as_deref().map(GoalQuery::new).transpose()?;
        // The session outlives the request that starts it.
        let own = Context {
            cancel: CancellationToken::new(),
            ..context.clone()
        };
        let launcher = Launcher::new(&own, options);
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
            teller: Teller::default(),
            notices: Notices::default(),
            is_broken: false,
            _launcher: launcher,
        };
        let launched = context
            .cancel
            .run_until_cancelled(session.launch(reset, focus))
            .await;
        match launched.unwrap_or_else(|| Err(Error::interrupted())) {
            Ok(reply) => Ok((session, reply)),
            Err(error) => session
                .runner
                .finish(Err(error))
                .await
                .map(|(started, _)| started),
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
        let (steps, screens) = (run.timeline().steps.len(), run.screens().count());
        Ok(Reply {
            status: Reply::OK.into(),
            notes: vec![format!(
                "ended after {steps} steps and {screens} screens; `retap report` shows the run"
            )],
            run_id: run.id().to_owned(),
            provenance: Some(run.provenance().clone()),
            ..Reply::default()
        })
    }

    pub async fn obey(&mut self, context: &Context, command: Command) -> Result<Reply> {
        let aims = |step: &Step| !step.action.is_assertion() && !step.action.locators().is_empty();
        match &command {
            Command::Perform(steps) if steps.first().is_some_and(aims) => {
                self.runner.forget_outdated_observations().await
            }
            _ => self.runner.forget_observations(),
        }
        match command {
            Command::Perform(steps) => {
                let outcome = self.perform(context, steps).await?;
                self.reply(outcome)
            }
            Command::Focus { goal, actions } => {
                let outcome = self.focus(&goal, actions).await?;
                self.reply(outcome)
            }
            Command::Tree(query) => self.show_tree(query).await,
            Command::Screenshot { name } => self.screenshot(name).await,
        }
    }

    async fn perform(&mut self, context: &Context, mut steps: Vec<Step>) -> Result<Outcome> {
        steps.iter_mut().try_for_each(|step| self.prepare(step))?;
        let mut batch = Batch {
            session: self,
            context,
            steps: &steps,
            outcome: Outcome::default(),
        };
        let performed = perform_sequence(&mut batch, &steps).await;
        let outcome = batch.outcome;
        self.is_broken |= performed.is_err();
        performed.map(|_| outcome)
    }

    async fn focus(&mut self, goal: &str, actions: usize) -> Result<Outcome> {
        GoalQuery::new(goal)?;
        self.look().await?;
        let allowance = Allowance {
            actions,
            credentials: self.credentials.clone(),
            ..Allowance::default()
        };
        let pursuit = goal::pursue(&mut self.runner, goal, None, &allowance).await;
        let pursuit =
            pursuit.inspect_err(|error| self.is_broken = error.kind != ErrorKind::Input)?;
        self.follow(false);
        let taken = pursuit.steps.len();
        let way = match pursuit.way {
            Way::AlreadyThere => "already there".to_owned(),
            Way::ObservedRoute => format!("took a route seen before (actions: {taken})"),
            Way::Explored => format!("explored (actions: {taken})"),
        };
        let source = pursuit
            .source_matches
            .first()
            .map(|it| format!("source: {}:{}", it.path.display(), it.line));
        let missed = || {
            Failure::new(
                FailureCode::NotFound,
                format!("no screen like {goal:?} was reached"),
            )
        };
        let (failure, notes) = (
            (!pursuit.reached).then(missed),
            [way].into_iter().chain(source).collect(),
        );
        Ok(Outcome {
            failure,
            notes,
            ..Outcome::default()
        })
    }

    fn prepare(&self, step: &mut Step) -> Result<()> {
        if !step.action.is_assertion() && !step.action.locators().is_empty() {
            step.timeout_ms.get_or_insert(TARGET_TIMEOUT_MS);
        }
        step.actor = None;
        let texts = match &mut step.action {
            Action::Type { text, .. } => vec![text],
            Action::Login { email, password } => vec![email, password],
            _ => Vec::new(),
        };
        for text in texts
            .into_iter()
            .filter(|text| [EMAIL_VARIABLE, PASSWORD_VARIABLE].contains(&text.as_str()))
        {
            let known = self.credentials.as_ref().ok_or_else(|| {
                Error::input(
                    FailureCode::CredentialsMissing,
                    format!("the session has no value for {text}"),
                )
                .hint("give an email and a password, or an actor, to `login` or to `start`")
            })?;
            *text = if text == EMAIL_VARIABLE {
                known.email.clone()
            } else {
                known.password.clone()
            };
        }
        Ok(())
    }

    /// Puts a lasting locator in the place of each ref, going by the screen as it is now.
    async fn resolve_refs(&mut self, action: &mut Action) -> Result<Option<Failure>> {
        if action
            .locators()
            .into_iter()
            .all(|locator| refs::number_in(locator).is_none())
        {
            return Ok(None);
        }
        self.runner.anticipate([&action.clone().into()]);
        if (action.is_assertion() || self.runner.observation().is_none())
            && let Some(crash) = self.look().await?
        {
            return Ok(Some(crash));
        }
        for locator in action.locators_mut() {
            if let Some(number) = refs::number_in(locator) {
                match self.referred(number) {
                    Ok(element) => *locator = locate::describe(&self.tree, element),
                    Err(stale) => return Ok(Some(stale)),
                }
            }
        }
        Ok(None)
    }

    fn referred(&self, number: u32) -> Result<usize, Failure> {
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
        let result = self
            .runner
            .perform(step)
            .await
            .inspect_err(|_| self.is_broken = true)?;
        self.follow(true);
        Ok(Outcome::of(result))
    }

    /// Reads the screen without a step. An app that has died is a failure, since a launch may revive it.
    async fn look(&mut self) -> Result<Option<Failure>> {
        let crash = self
            .runner
            .observe()
            .await
            .inspect_err(|_| self.is_broken = true)?
            .err();
        self.follow(false);
        Ok(crash)
    }

    /// Refs do not outlive their page. They survive a new fragment only if the caller's own step brought it.
    fn follow(&mut self, after_own_step: bool) {
        let Some(observation) = self.runner.observation() else {
            return;
        };
        let (before, now) = (&self.tree.location, &observation.tree.location);
        let is_same_document = Page::of(before).shares_document_with(&Page::of(now));
        if before != now && !(after_own_step && is_same_document) {
            self.refs.forget();
            self.teller.turn_page();
        }
        self.tree = observation.tree.clone();
        self.refs.follow(&self.tree);
    }

    async fn show_tree(&mut self, query: TreeQuery) -> Result<Reply> {
        let TreeQuery {
            full,
            find,
            within,
            page,
        } = query;
        if let Some(within) = &within {
            self.runner.anticipate([&Action::AssertExists {
                target: within.clone(),
            }
            .into()]);
        }
        let mut outcome = Outcome {
            failure: self.look().await?,
            ..Outcome::default()
        };
        if !full && find.is_none() && within.is_none() && page.is_none() {
            self.teller = Teller::default();
            return Ok(Reply {
                changed: None,
                ..self.reply(outcome)?
            });
        }
        let mut listed = entries(&self.tree, &self.refs, FULL_WIDTH);
        match within.map(|within| self.container(&within)).transpose() {
            Ok(None) => {}
            Ok(Some(container)) => {
                let extent = container..self.tree.descendants(container).end;
                listed.retain(|entry| extent.contains(&entry.element));
            }
            Err(failure) => return self.reply(Outcome::failed(failure)),
        }
        let number = page.unwrap_or(1);
        let (view, pages) = view::page(&listed, find.as_deref(), number);
        if pages > 1 || number != 1 {
            outcome.notes.push(format!("page {number} of {pages}"));
        } else if view.lines.is_empty() {
            outcome.notes.push("no line matches".into());
        }
        let mut reply = self.bare_reply(outcome)?;
        reply.app.lines = view.lines;
        Ok(reply)
    }

    fn container(&self, locator: &Locator) -> Result<usize, Failure> {
        match refs::number_in(locator) {
            Some(number) => self.referred(number),
            None => {
                // A list and its caption have one name.
                let mut namesakes =
                    locate::matches(locator, &self.tree, Need::Anything).into_iter();
                let holds_more = |index: &usize| !self.tree.descendants(*index).is_empty();
                let best = locate::resolve(locator, &self.tree, Need::Anything);
                let found = best
                    .filter(holds_more)
                    .or_else(|| namesakes.find(holds_more))
                    .or(best);
                found.ok_or_else(|| locate::not_found(locator, &self.tree, Need::Anything))
            }
        }
    }

    async fn screenshot(&mut self, name: Option<String>) -> Result<Reply> {
        let name = name.unwrap_or_else(|| "screen".into());
        let outcome = self
            .step(&Action::Screenshot { name: name.clone() }.into())
            .await?;
        let mut reply = self.reply(outcome)?;
        let run = self.runner.recorder();
        match run
            .last_screen()?
            .and_then(|screen| Some((screen.index, screen.screenshot?)))
        {
            Some((index, png)) => {
                let folder = self.runner.context().catalogue.output_folder(run.id())?;
                let path = folder.join(format!("{index:03}-{}.png", files::slug(&name)));
                files::write_atomically(&path, &run.blob(png)?)?;
                reply.screenshot = Some(path);
            }
            None => reply
                .notes
                .push("the app allows no screenshot of this screen".into()),
        }
        Ok(reply)
    }

    /// Says what changed since the last result, or shows the screen if it is another one.
    fn reply(&mut self, outcome: Outcome) -> Result<Reply> {
        let (has_acted, is_scroll) = (outcome.has_acted, outcome.is_scroll);
        let mut reply = self.bare_reply(outcome)?;
        let Told {
            lines,
            changes,
            omitted,
            has_changed,
        } = self.teller.tell(&self.tree, &self.refs, is_scroll);
        (reply.app.lines, reply.app.changes, reply.changed) = (lines, changes, Some(has_changed));
        if omitted > 0 {
            reply.notes.push(format!(
                "{omitted} more lines: `tree` with `find`, `within` or `full`"
            ));
        }
        if has_acted && !has_changed {
            reply.notes.push("nothing changed on screen".into());
        }
        Ok(reply)
    }

    fn bare_reply(&mut self, outcome: Outcome) -> Result<Reply> {
        let mut news = self
            .notices
            .read(&self.runner.recorder().events_since(self.notices.next)?);
        if !outcome.still_changing.is_empty() {
            news.events.push(format!(
                "still changing: {:?}",
                clip(&outcome.still_changing.join(", "), LOCATION_WIDTH)
            ));
        }
        let status = match &outcome.failure {
            None => Reply::OK,
            Some(_) if outcome.is_skipped => Reply::SKIPPED,
            Some(failure) => failure.code.as_str(),
        };
        Ok(Reply {
            status: status.to_owned(),
            app: AppText {
                failure: outcome
                    .failure
                    .as_ref()
                    .map(|failure| clip(&failure.message, FAILURE_WIDTH)),
                screen: name::of(&self.tree),
                location: clip(&self.tree.location, LOCATION_WIDTH),
                problems: news.problems,
                events: news.events,
                ..AppText::default()
            },
            notes: outcome.notes,
            run_id: self.run_id().to_owned(),
            ..Reply::default()
        })
    }
}

/// The steps of one command, under way.
struct Batch<'a> {
    session: &'a mut Session,
    context: &'a Context,
    steps: &'a [Step],
    /// Of the latest step.
    outcome: Outcome,
}

impl Batch<'_> {
    fn conclude(&mut self, position: usize, mut outcome: Outcome) -> Then {
        let action = &self.steps[position].action;
        let has_acted = !action.is_assertion() && outcome.failure.is_none();
        outcome.has_acted = self.outcome.has_acted || has_acted;
        outcome.is_scroll = matches!(action, Action::Swipe { .. });
        let count = self.steps.len();
        if outcome.has_failed() && count > 1 {
            let note = format!("stopped at step {} of {count}", position + 1);
            outcome.notes.push(note);
        }
        self.outcome = outcome;
        Then::stop_if(self.outcome.has_failed())
    }
}

impl Supervisor for Batch<'_> {
    fn runner(&mut self) -> &mut Runner {
        &mut self.session.runner
    }

    async fn before(&mut self, position: usize, step: &mut Step) -> Result<Next> {
        if self.steps.len() > 1 {
            self.context
                .progress_at(position + 1, self.steps.len(), "performing steps");
        }
        let Some(stale_ref) = self.session.resolve_refs(&mut step.action).await? else {
            return Ok(Next::Perform);
        };
        self.conclude(position, Outcome::failed(stale_ref));
        Ok(Next::Stop)
    }

    async fn after(&mut self, position: usize, result: &StepResult) -> Result<Then> {
        self.session.follow(true);
        Ok(self.conclude(position, Outcome::of(result.clone())))
    }
}
