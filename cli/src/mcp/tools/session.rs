use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::run::session::{
    self, Command, Destination, Reply, Request, SaveRequest, SavedFlow, Start, TreeQuery, steps,
};
use retap_store::{Action, DialogAnswer, Direction, Point, Result, Step};
use rmcp::model::JsonObject;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mcp::answer::Answer;
use crate::mcp::parameters::{Login, PICTURE_WIDTH, Selector, Surface, missing};
use crate::mcp::tool::{Call, Tool};
use crate::terminal::output::{Present, Terminal};

/// Hold an app open and drive it. Each action waits until the app is at rest, then returns its status, what changed
/// on screen (+ came, ~ changed, - went) and any new exception or failed request. Controls carry refs such as @12.
/// save_flow writes the steps that worked as a Flow for retap_run.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    action: Verb,
    /// The element: a ref, label, id or text, or {role, label, text, id, css, within, index}. For swipe and tree, a
    /// container. For start, the app: a project directory, APK, .app or app id.
    target: Option<Selector>,
    /// For start, open and assert_url.
    url: Option<String>,
    /// What to type, the option to select, the key to press, or what assert_text, assert_screen or assert_ai expects.
    text: Option<String>,
    /// For type: press Enter afterwards.
    #[serde(default)]
    submit: bool,
    /// With y, a point to tap in place of a target.
    x: Option<f64>,
    y: Option<f64>,
    /// For swipe: up shows what lies below.
    direction: Option<Direction>,
    /// For upload.
    #[serde(default)]
    files: Vec<PathBuf>,
    /// For steps: any Flow steps, as in [{"type": {"field": "@3", "value": "Ada"}}, {"drag": {"from": "A", "to": "B"}}].
    steps: Option<Vec<JsonObject>>,
    /// The answer to a confirm dialog.
    dialog: Option<DialogAnswer>,
    /// What to enter in a prompt dialog.
    prompt_text: Option<String>,
    timeout_ms: Option<u64>,
    /// For tree: only lines with this text.
    find: Option<String>,
    /// For tree with full.
    page: Option<usize>,
    /// Of the Flow or the screenshot.
    name: Option<String>,
    /// For save_flow: end by asserting the last screen. Default: true.
    add_final_assertion: Option<bool>,
    /// Overwrite a Flow of that name.
    #[serde(default)]
    replace: bool,
    /// For focus, draft_flow and start: a screen to reach, as in "Billing settings".
    goal: Option<String>,
    /// How many actions focus may spend looking for it.
    max_actions: Option<usize>,
    /// For start: wipe an Android or iOS app's data first.
    #[serde(default)]
    clear_data: bool,
    /// Of the screenshot. Default: 700.
    max_width: Option<u32>,
    #[serde(default)]
    full: bool,
    #[serde(flatten)]
    login: Login,
    #[serde(flatten)]
    surface: Surface,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Start,
    Focus,
    Login,
    Tap,
    Type,
    Select,
    Press,
    Hover,
    Swipe,
    Upload,
    Open,
    Reload,
    Back,
    #[serde(alias = "wait_for")]
    Wait,
    AssertExists,
    AssertAbsent,
    AssertText,
    AssertScreen,
    AssertUrl,
    AssertAi,
    Steps,
    Tree,
    Screenshot,
    #[serde(alias = "save-flow")]
    SaveFlow,
    #[serde(alias = "draft-flow")]
    DraftFlow,
    End,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Outcome {
    Reply(Box<Reply>),
    Saved(SavedFlow),
}

impl Tool for Session {
    const NAME: &str = "session";
    const ALIASES: &[(&str, &str)] = &[
        ("id", "target"),
        ("focus", "goal"),
        ("ref", "target"),
        ("within", "target"),
        ("label", "name"),
        ("key", "text"),
        ("value", "text"),
    ];
    const IGNORED: &[&str] = &["mapPath", "captureId", "run"];
    type Output = Outcome;

    async fn call(self, call: &Call) -> Result<Answer<Outcome>> {
        let mut session = call.sessions.lock().await;
        if let Verb::SaveFlow | Verb::DraftFlow = self.action {
            let (run, catalogue) = session.last.clone().unzip();
            let catalogue = catalogue.unwrap_or_else(|| call.context.catalogue.clone());
            return self
                .write_flow(
                    &Context {
                        catalogue,
                        ..call.context.clone()
                    },
                    run,
                )
                .map(Answer::plain);
        }
        let (is_start, width) = (
            matches!(self.action, Verb::Start),
            self.max_width.unwrap_or(PICTURE_WIDTH),
        );
        let reply = session
            .host
            .handle(&call.context, self.request(call)?)
            .await?;
        if is_start {
            session.last = Some((reply.run_id.clone(), call.context.catalogue.clone()));
        }
        let pictures = Vec::from_iter(reply.screenshot.clone());
        Ok(Answer::plain(Outcome::Reply(Box::new(reply))).showing(width, |_| pictures))
    }
}

impl Session {
    fn write_flow(self, context: &Context, run: Option<String>) -> Result<Outcome> {
        let destination = |name| Destination {
            name,
            out: None,
            replace: self.replace,
        };
        let saved = if let Verb::DraftFlow = self.action {
            let goal = self.goal.ok_or_else(|| missing("draft_flow", "`goal`"))?;
            session::draft_flow(
                context,
                &goal,
                destination(self.name.unwrap_or_else(|| goal.clone())),
            )
        } else {
            let destination = destination(self.name.ok_or_else(|| missing("save_flow", "`name`"))?);
            let final_assertion = self.add_final_assertion.unwrap_or(true);
            session::save_flow(
                context,
                SaveRequest {
                    run,
                    destination,
                    final_assertion,
                },
            )
        };
        saved.map(Outcome::Saved)
    }

    fn request(self, call: &Call) -> Result<Request> {
        Ok(Request::Do(match self.action {
            Verb::Start => {
                return Ok(Request::Start(Box::new(Start {
                    target: self
                        .url
                        .or(call.target(self.target.and_then(Selector::text))),
                    options: self.surface.launch_options(call)?,
                    reset: self.clear_data,
                    credentials: self.login.login().credentials(&call.context)?,
                    focus: self.goal,
                })));
            }
            Verb::End => return Ok(Request::End),
            Verb::Focus => Command::Focus {
                goal: self
                    .goal
                    .or(self.text)
                    .ok_or_else(|| missing("focus", "`goal`"))?,
                actions: self.max_actions.unwrap_or(session::FOCUS_ACTIONS),
            },
            Verb::Screenshot => Command::Screenshot { name: self.name },
            Verb::Tree => {
                let within = self.target.map(Selector::locator).transpose()?;
                Command::Tree(TreeQuery {
                    full: self.full,
                    find: self.find.or(self.text),
                    within,
                    page: self.page,
                })
            }
            Verb::Steps => {
                let written = self.steps.ok_or_else(|| missing("steps", "`steps`"))?;
                let written = written
                    .into_iter()
                    .map(|step| serde_json::Value::Object(step).to_string());
                Command::Perform(steps::parse(&call.context, &Vec::from_iter(written))?)
            }
            _ => {
                let timeout_ms = self.timeout_ms;
                let dialog = self.dialog.unwrap_or_default();
                let prompt_text = self.prompt_text.clone();
                let step = |action: Action| Step {
                    timeout_ms,
                    dialog,
                    prompt_text: prompt_text.clone(),
                    ..action.into()
                };
                Command::Perform(self.actions(call)?.into_iter().map(step).collect())
            }
        }))
    }

    fn actions(self, call: &Call) -> Result<Vec<Action>> {
        let Self {
            action,
            target,
            url,
            text,
            name,
            ..
        } = self;
        let needs = |needed: &str| missing("this action", needed);
        let located = target
            .map(Selector::locator)
            .or(name.as_deref().map(steps::selector))
            .transpose()?;
        let target = || located.clone().ok_or_else(|| needs("`target`"));
        // Where no text is to be entered, it can only name the element.
        let target_or_text = || located.clone().or(text.as_deref().map(Into::into));
        let (text, url) = (
            || text.clone().ok_or_else(|| needs("`text`")),
            || url.ok_or_else(|| needs("`url`")),
        );
        Ok(vec![match action {
            Verb::Login => steps::login(self.login.login().credentials(&call.context)?),
            Verb::Tap => match (target_or_text(), self.x.zip(self.y)) {
                (Some(target), _) => steps::tap(target),
                (None, Some((x, y))) => Action::TapAt {
                    point: Point {
                        x: x as i32,
                        y: y as i32,
                    },
                },
                (None, None) => return Err(needs("`target`, or `x` and `y`")),
            },
            Verb::Type => return Ok(steps::typing(located.clone(), text()?, self.submit)),
            Verb::Select => Action::Select {
                target: target()?,
                option: text()?,
            },
            Verb::Press => Action::Press {
                key: text()?,
                target: located.clone(),
                times: 1,
            },
            Verb::Hover => Action::Hover { target: target()? },
            Verb::Swipe => Action::Swipe {
                direction: self.direction.unwrap_or_default(),
                within: located.clone(),
            },
            Verb::Upload if self.files.is_empty() => return Err(needs("`files`")),
            Verb::Upload => steps::upload(
                target()?,
                &Vec::from_iter(self.files.iter().map(|file| call.path(file))),
            )?,
            Verb::Open => Action::Open { url: url()? },
            Verb::Reload => Action::Reload,
            Verb::Back => Action::Back,
            Verb::AssertExists => Action::AssertExists {
                target: target_or_text().map_or_else(target, Ok)?,
            },
            Verb::AssertAbsent => Action::AssertAbsent {
                target: target_or_text().map_or_else(target, Ok)?,
            },
            Verb::AssertText => Action::AssertText {
                target: target()?,
                contains: text()?,
            },
            Verb::AssertScreen => Action::AssertScreen {
                name: name.clone().map_or_else(text, Ok)?,
            },
            Verb::AssertUrl => Action::AssertUrl { url: url()? },
            Verb::AssertAi => Action::AssertAi { claim: text()? },
            _ => target_or_text().map_or(Action::Settle, |target| Action::WaitFor { target }),
        }])
    }
}

impl Present for Outcome {
    fn present(&self, out: &mut Terminal) {
        match self {
            Self::Reply(reply) => reply.present(out),
            Self::Saved(saved) => saved.present(out),
        }
    }
}
