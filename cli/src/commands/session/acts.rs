//! The verbs that are steps.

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
        #[arg(value_parser = selector)]
        target: Locator,
        #[command(flatten)]
        manner: Manner,
    },
    /// Replace the content of a field
    #[command(after_help = "Example:\n  retap session type Search fern --submit")]
    Type {
        #[arg(value_parser = selector)]
        target: Locator,
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Press Enter afterwards
        #[arg(long)]
        submit: bool,
        #[command(flatten)]
        manner: Manner,
    },
    /// Choose an option of a list
    #[command(after_help = "Example:\n  retap session select Size Large")]
    Select {
        #[arg(value_parser = selector)]
        target: Locator,
        #[arg(allow_hyphen_values = true)]
        option: String,
        #[command(flatten)]
        manner: Manner,
    },
    /// Press a key, such as Enter or Control+a
    #[command(after_help = "Example:\n  retap session press ArrowDown @7 --times 3")]
    Press {
        key: String,
        /// Focus this element first
        #[arg(value_parser = selector)]
        target: Option<Locator>,
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=50))]
        times: u32,
        #[command(flatten)]
        manner: Manner,
    },
    /// Move the pointer over an element
    #[command(after_help = "Example:\n  retap session hover Account")]
    Hover {
        #[arg(value_parser = selector)]
        target: Locator,
    },
    /// Scroll as a finger would: `up` shows what lies below
    #[command(after_help = "Example:\n  retap session swipe up --within @5")]
    Swipe {
        #[arg(default_value = "up")]
        direction: Way,
        /// Scroll this element rather than the screen
        #[arg(long, value_name = "TARGET", value_parser = selector)]
        within: Option<Locator>,
    },
    /// Give files to a file input
    #[command(after_help = "Example:\n  retap session upload Photo fern.png")]
    Upload {
        #[arg(value_parser = selector)]
        target: Locator,
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Go to a URL, a path of the app or a deep link
    #[command(after_help = "Example:\n  retap session open /basket")]
    Open { url: String },
    /// Load the page again
    #[command(after_help = "Example:\n  retap session reload")]
    Reload,
    /// Go back
    #[command(after_help = "Example:\n  retap session back")]
    Back,
    /// Wait for an element or a screen, or else until the app is at rest
    #[command(after_help = "Example:\n  retap session wait Saved --timeout-ms 20000")]
    Wait {
        #[arg(value_parser = selector)]
        target: Option<Locator>,
        /// [default: 6000]
        #[arg(long, value_name = "MS")]
        timeout_ms: Option<u64>,
    },
    /// Perform any steps that a Flow can hold, in order, until one fails
    #[command(after_help = "Example:
  retap session step 'assert_text: {of: Total, contains: \"12.50\"}'
  retap session step 'drag: {from: \"@4\", to: Done}' 'assert_url: /board'")]
    Step {
        #[arg(required = true, value_name = "STEP")]
        written: Vec<String>,
    },
}

#[derive(clap::Args, Default)]
pub struct Manner {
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
pub enum Way {
    Up,
    Down,
    Left,
    Right,
}

impl Act {
    pub fn steps(self, context: &Context) -> Result<Vec<Step>> {
        let plainly = |action| (vec![action], Manner::default());
        let (actions, manner) = match self {
            Self::Login { login } => plainly(steps::login(login.login().credentials(context)?)),
            Self::Tap { target, manner } => (vec![steps::tap(target)], manner),
            Self::Type {
                target,
                text,
                submit,
                manner,
            } => (steps::typing(Some(target), text, submit), manner),
            Self::Select {
                target,
                option,
                manner,
            } => (vec![Action::Select { target, option }], manner),
            Self::Press {
                key,
                target,
                times,
                manner,
            } => (vec![Action::Press { key, target, times }], manner),
            Self::Hover { target } => plainly(Action::Hover { target }),
            Self::Swipe { direction, within } => {
                let direction = [
                    Direction::Up,
                    Direction::Down,
                    Direction::Left,
                    Direction::Right,
                ][direction as usize];
                plainly(Action::Swipe { direction, within })
            }
            Self::Upload { target, files } => plainly(steps::upload(target, &files)?),
            Self::Open { url } => plainly(Action::Open { url }),
            Self::Step { written } => return steps::parse(context, &written),
            Self::Reload => plainly(Action::Reload),
            Self::Back => plainly(Action::Back),
            Self::Wait { target, timeout_ms } => {
                let action = target.map_or(Action::Settle, |target| Action::WaitFor { target });
                (
                    vec![action],
                    Manner {
                        timeout_ms,
                        dismiss: false,
                        prompt_text: None,
                    },
                )
            }
        };
        let dialog = if manner.dismiss {
            DialogAnswer::Dismiss
        } else {
            DialogAnswer::Accept
        };
        Ok(actions
            .into_iter()
            .map(|action| Step {
                timeout_ms: manner.timeout_ms,
                dialog,
                prompt_text: manner.prompt_text.clone(),
                ..action.into()
            })
            .collect())
    }
}

pub fn selector(text: &str) -> Result<Locator, String> {
    steps::selector(text).map_err(|error| error.message)
}
