//! The `retap_session` tool.

use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::run::session::{
    self, Command, Destination, Reply, Request, SaveRequest, SavedFlow, Start, TreeQuery, steps,
};
use retap_store::{Action, DialogAnswer, Direction, Locator, Point, Result, Step, TextCheck};
use rmcp::model::JsonObject;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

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
    /// container. For start, the app.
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
    #[serde(default)]
    files: Vec<PathBuf>,
    /// For steps: any Flow steps, as in [{"type": {"field": "@3", "value": "Ada"}}].
    steps: Option<Vec<JsonObject>>,
    /// For a confirm dialog.
    dialog: Option<DialogAnswer>,
    /// For a prompt dialog.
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
    #[serde(default)]
    replace: bool,
    /// For focus, draft_flow and start: a screen to reach, as in "Billing settings".
    goal: Option<String>,
    /// For focus.
    max_actions: Option<usize>,
    /// For start: wipe a native app's data. Default: false.
    #[serde(default)]
    clear_data: bool,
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
    const LISTS_SURFACE: bool = true;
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
        let mut session = call.session.lock().await;
        if matches!(self.action, Verb::SaveFlow | Verb::DraftFlow) {
            // The Flow belongs to the project in which the session was started.
            let mut context = call.context.clone();
            let mut run = None;
            if let Some((run_id, catalogue)) = &session.last {
                run = Some(run_id.clone());
                context.catalogue = catalogue.clone();
            }
            let saved = if matches!(self.action, Verb::SaveFlow) {
                self.save_flow(&context, run)?
            } else {
                self.draft_flow(&context)?
            };
            return Ok(Answer::plain(Outcome::Saved(saved)));
        }

        let is_start = matches!(self.action, Verb::Start);
        let width = self.max_width.unwrap_or(PICTURE_WIDTH);
        let request = self.request(call)?;
        let reply = session.host.handle(&call.context, request).await?;
        if is_start {
            session.last = Some((reply.run_id.clone(), call.context.catalogue.clone()));
        }
        let pictures = Vec::from_iter(reply.screenshot.clone());
        Ok(Answer::plain(Outcome::Reply(Box::new(reply))).with_pictures(pictures, width))
    }
}

impl Session {
    fn save_flow(self, context: &Context, run: Option<String>) -> Result<SavedFlow> {
        let destination = Destination {
            name: self.name.ok_or_else(|| missing("save_flow", "`name`"))?,
            out: None,
            replace: self.replace,
        };
        let request = SaveRequest {
            run,
            destination,
            final_assertion: self.add_final_assertion.unwrap_or(true),
        };
        session::save_flow(context, request)
    }

    fn draft_flow(self, context: &Context) -> Result<SavedFlow> {
        let goal = self.goal.ok_or_else(|| missing("draft_flow", "`goal`"))?;
        let destination = Destination {
            name: self.name.unwrap_or_else(|| goal.clone()),
            out: None,
            replace: self.replace,
        };
        session::draft_flow(context, &goal, destination)
    }

    fn request(self, call: &Call) -> Result<Request> {
        let command = match self.action {
            Verb::Start => return Ok(Request::Start(Box::new(self.start(call)?))),
            Verb::End => return Ok(Request::End),
            Verb::Focus => {
                let goal = self.goal.or(self.text);
                Command::Focus {
                    goal: goal.ok_or_else(|| missing("focus", "`goal`"))?,
                    actions: self.max_actions.unwrap_or(session::FOCUS_ACTIONS),
                }
            }
            Verb::Screenshot => Command::Screenshot { name: self.name },
            Verb::Tree => Command::Tree(TreeQuery {
                full: self.full,
                find: self.find.or(self.text),
                within: self.target.map(Selector::locator).transpose()?,
                page: self.page,
            }),
            Verb::Steps => {
                let objects = self.steps.ok_or_else(|| missing("steps", "`steps`"))?;
                let texts: Vec<String> = objects
                    .into_iter()
                    .map(|step| Value::Object(step).to_string())
                    .collect();
                Command::Perform(steps::parse(&call.context, &texts)?)
            }
            _ => Command::Perform(self.action_steps(call)?),
        };
        Ok(Request::Do(command))
    }

    fn start(self, call: &Call) -> Result<Start> {
        let app = call.target(self.target.and_then(Selector::text));
        Ok(Start {
            target: self.url.or(app),
            options: self.surface.launch_options(call)?,
            reset: self.clear_data,
            credentials: self.login.login().credentials(&call.context)?,
            focus: self.goal,
        })
    }

    fn action_steps(self, call: &Call) -> Result<Vec<Step>> {
        let timeout_ms = self.timeout_ms;
        let dialog = self.dialog.unwrap_or_default();
        let prompt_text = self.prompt_text.clone();
        let mut steps = Vec::new();
        for action in self.actions(call)? {
            steps.push(Step {
                timeout_ms,
                dialog,
                prompt_text: prompt_text.clone(),
                ..Step::from(action)
            });
        }
        Ok(steps)
    }

    fn actions(self, call: &Call) -> Result<Vec<Action>> {
        let target = match (self.target, &self.name) {
            (Some(selector), _) => Some(selector.locator()?),
            (None, Some(name)) => Some(steps::selector(name)?),
            (None, None) => None,
        };
        // For an action that takes no text, `text` can only name the element.
        let target_or_text = target.clone().or(self.text.as_deref().map(Locator::from));

        let action = match self.action {
            Verb::Login => steps::login(self.login.login().credentials(&call.context)?),
            Verb::Tap => match (target_or_text, self.x, self.y) {
                (Some(target), _, _) => steps::tap(target),
                (None, Some(x), Some(y)) => Action::TapAt {
                    point: Point {
                        x: x as i32,
                        y: y as i32,
                    },
                },
                _ => return Err(missing("this action", "`target`, or `x` and `y`")),
            },
            Verb::Type => {
                let text = required(self.text, "`text`")?;
                return Ok(steps::typing(target, text, self.submit));
            }
            Verb::Select => Action::Select {
                target: required(target, "`target`")?,
                option: required(self.text, "`text`")?,
            },
            Verb::Press => Action::Press {
                key: required(self.text, "`text`")?,
                target,
                times: 1,
            },
            Verb::Hover => Action::Hover {
                target: required(target, "`target`")?,
            },
            Verb::Swipe => Action::Swipe {
                direction: self.direction.unwrap_or_default(),
                within: target,
            },
            Verb::Upload => {
                if self.files.is_empty() {
                    return Err(missing("this action", "`files`"));
                }
                let files: Vec<PathBuf> = self.files.iter().map(|file| call.path(file)).collect();
                steps::upload(required(target, "`target`")?, &files)?
            }
            Verb::Open => Action::Open {
                url: required(self.url, "`url`")?,
            },
            Verb::Reload => Action::Reload,
            Verb::Back => Action::Back,
            Verb::AssertExists => Action::AssertExists {
                target: required(target_or_text, "`target`")?,
            },
            Verb::AssertAbsent => Action::AssertAbsent {
                target: required(target_or_text, "`target`")?,
            },
            Verb::AssertText => Action::AssertText {
                target: required(target, "`target`")?,
                check: TextCheck::Contains(required(self.text, "`text`")?.into()),
            },
            Verb::AssertScreen => Action::AssertScreen {
                name: required(self.name.or(self.text), "`text`")?,
            },
            Verb::AssertUrl => Action::AssertUrl {
                url: required(self.url, "`url`")?,
            },
            Verb::AssertAi => Action::AssertAi {
                claim: required(self.text, "`text`")?,
            },
            Verb::Wait => match target_or_text {
                Some(target) => Action::WaitFor { target },
                None => Action::Settle,
            },
            other => unreachable!("{other:?} is not a step, so `call` or `request` handles it"),
        };
        Ok(vec![action])
    }
}

fn required<T>(value: Option<T>, parameter: &str) -> Result<T> {
    value.ok_or_else(|| missing("this action", parameter))
}

impl Present for Outcome {
    fn present(&self, out: &mut Terminal) {
        match self {
            Self::Reply(reply) => reply.present(out),
            Self::Saved(saved) => saved.present(out),
        }
    }
}
