//! The subcommands of `session` that perform steps.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};
use retap_engine::support::Context;
use retap_replay::run::session::steps;
use retap_store::{Action, DialogAnswer, Direction, Locator, Result, Step};

use crate::args::shared::LoginArgs;

#[derive(Subcommand)]
pub enum Act {
    /// Fill in the sign-in form on screen, submit it, and check that it went away
    #[command(after_help = "Example:\n  retap session login --actor alice")]
    Login {
        #[command(flatten)]
        login: LoginArgs,
    },
    /// Tap an element, or a point such as 120,340
    #[command(after_help = "Example:\n  retap session tap \"Sign in\"")]
    Tap {
        /// The element: a ref, a label, an id, some text or a map; or a point
        #[arg(value_parser = parse_target)]
        target: Locator,
        #[command(flatten)]
        options: StepOptions,
    },
    /// Replace the content of a field
    #[command(after_help = "Example:\n  retap session type Search fern --submit")]
    Type {
        /// The field
        #[arg(value_parser = parse_target)]
        target: Locator,
        /// The text to enter
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Press Enter afterwards
        #[arg(long)]
        submit: bool,
        #[command(flatten)]
        options: StepOptions,
    },
    /// Choose an option of a list
    #[command(after_help = "Example:\n  retap session select Size Large")]
    Select {
        /// The list
        #[arg(value_parser = parse_target)]
        target: Locator,
        /// The option to choose
        #[arg(allow_hyphen_values = true)]
        option: String,
        #[command(flatten)]
        options: StepOptions,
    },
    /// Press a key, such as Enter or Control+a
    #[command(after_help = "Example:\n  retap session press ArrowDown @7 --times 3")]
    Press {
        /// The key, after any modifiers
        key: String,
        /// Focus this element first
        #[arg(value_parser = parse_target)]
        target: Option<Locator>,
        /// How many times to press it
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=50))]
        times: u32,
        #[command(flatten)]
        options: StepOptions,
    },
    /// Move the pointer over an element
    #[command(after_help = "Example:\n  retap session hover Account")]
    Hover {
        /// The element
        #[arg(value_parser = parse_target)]
        target: Locator,
    },
    /// Scroll as a finger would: `up` shows what lies below
    #[command(after_help = "Example:\n  retap session swipe up --within @5")]
    Swipe {
        /// The direction in which the finger moves
        #[arg(default_value = "up")]
        direction: SwipeDirection,
        /// Scroll this element rather than the screen
        #[arg(long, value_name = "TARGET", value_parser = parse_target)]
        within: Option<Locator>,
    },
    /// Give files to a file input
    #[command(after_help = "Example:\n  retap session upload Photo fern.png")]
    Upload {
        /// The file input
        #[arg(value_parser = parse_target)]
        target: Locator,
        /// The files to upload
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Go to a URL, a path of the app or a deep link
    #[command(after_help = "Example:\n  retap session open /basket")]
    Open {
        /// The URL, path or deep link
        url: String,
    },
    /// Load the page again
    #[command(after_help = "Example:\n  retap session reload")]
    Reload,
    /// Go back
    #[command(after_help = "Example:\n  retap session back")]
    Back,
    /// Wait for an element or a screen, or else until the app is at rest
    #[command(after_help = "Example:\n  retap session wait Saved --timeout-ms 20000")]
    Wait {
        /// The element or screen to wait for
        #[arg(value_parser = parse_target)]
        target: Option<Locator>,
        /// How long to wait [default: 6000]
        #[arg(long, value_name = "MS")]
        timeout_ms: Option<u64>,
    },
    /// Perform any steps that a Flow can hold, in order, until one fails
    #[command(after_help = "Example:
  retap session step 'assert_text: {of: Total, contains: \"12.50\"}'
  retap session step 'drag: {from: \"@4\", to: Done}' 'assert_url: /board'")]
    Step {
        /// A step, written as in a Flow
        #[arg(required = true, value_name = "STEP")]
        steps: Vec<String>,
    },
}

#[derive(clap::Args)]
pub struct StepOptions {
    /// How long to wait for the target [default: 2000]
    #[arg(long, value_name = "MS")]
    timeout_ms: Option<u64>,
    /// Dismiss a dialog, or stay on a page that asks, rather than accept
    #[arg(long)]
    dismiss: bool,
    /// What to enter in a prompt dialog
    #[arg(long, value_name = "TEXT", conflicts_with = "dismiss")]
    prompt_text: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SwipeDirection {
    Up,
    Down,
    Left,
    Right,
}

impl From<SwipeDirection> for Direction {
    fn from(direction: SwipeDirection) -> Self {
        match direction {
            SwipeDirection::Up => Self::Up,
            SwipeDirection::Down => Self::Down,
            SwipeDirection::Left => Self::Left,
            SwipeDirection::Right => Self::Right,
        }
    }
}

impl Act {
    pub fn steps(self, context: &Context) -> Result<Vec<Step>> {
        let step = match self {
            Self::Login { login } => {
                let credentials = login.login().credentials(context)?;
                Step::from(steps::login(credentials))
            }
            Self::Tap { target, options } => options.step(steps::tap(target)),
            Self::Type {
                target,
                text,
                submit,
                options,
            } => {
                let actions = steps::typing(Some(target), text, submit).into_iter();
                return Ok(actions.map(|action| options.step(action)).collect());
            }
            Self::Select {
                target,
                option,
                options,
            } => options.step(Action::Select { target, option }),
            Self::Press {
                key,
                target,
                times,
                options,
            } => options.step(Action::Press { key, target, times }),
            Self::Hover { target } => Step::from(Action::Hover { target }),
            Self::Swipe { direction, within } => Step::from(Action::Swipe {
                direction: direction.into(),
                within,
            }),
            Self::Upload { target, files } => Step::from(steps::upload(target, &files)?),
            Self::Open { url } => Step::from(Action::Open { url }),
            Self::Step { steps } => return steps::parse(context, &steps),
            Self::Reload => Step::from(Action::Reload),
            Self::Back => Step::from(Action::Back),
            Self::Wait { target, timeout_ms } => {
                let action = match target {
                    Some(target) => Action::WaitFor { target },
                    None => Action::Settle,
                };
                Step {
                    timeout_ms,
                    ..Step::from(action)
                }
            }
        };
        Ok(vec![step])
    }
}

impl StepOptions {
    fn step(&self, action: Action) -> Step {
        let dialog = if self.dismiss {
            DialogAnswer::Dismiss
        } else {
            DialogAnswer::Accept
        };
        Step {
            timeout_ms: self.timeout_ms,
            dialog,
            prompt_text: self.prompt_text.clone(),
            ..Step::from(action)
        }
    }
}

pub fn parse_target(text: &str) -> Result<Locator, String> {
    steps::selector(text).map_err(|error| error.message)
}
