//! The prompt of `record`: lists what is on the screen and reads one step at a time.

use std::io::{self, Write};

use retap_engine::support::Context;
use retap_replay::taphound::journey::{Choice, JourneyAction, Recording};
use retap_store::text::counted;
use retap_store::{Direction, Error, Result};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::terminal::output::{self, Terminal, Tone};

const HELP: &str = "N click · long N · type TEXT · swipe N up|down|left|right · scroll N up|down|left|right TEXT\n\
                    back · wait · refresh (Enter) · finish · quit";

#[derive(Debug, PartialEq)]
pub enum Answer {
    Step(Box<JourneyAction>),
    Refresh,
    Finish,
    Quit,
}

/// Returns whether the user chose to finish.
pub async fn pick_steps(context: &Context, recording: &mut Recording) -> Result<bool> {
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    let mut complaint = None;
    loop {
        let choices = recording.choices();
        prompt(recording, &choices, complaint.take());
        let line = context
            .cancel
            .run_until_cancelled(lines.next_line())
            .await
            .ok_or_else(Error::interrupted)?;
        let Ok(Some(line)) = line else {
            return Ok(false);
        };
        complaint = match understand(&line, &choices) {
            Ok(Answer::Finish) if recording.kept() == 0 => {
                Some("a Journey needs at least one step".into())
            }
            Ok(Answer::Finish) => return Ok(true),
            Ok(Answer::Quit) => return Ok(false),
            Ok(Answer::Refresh) => recording.refresh().await?.map(|failure| failure.message),
            Ok(Answer::Step(deed)) => recording
                .perform(&deed)
                .await?
                .map(|it| format!("not kept: {}: {}", it.code, it.message)),
            Err(complaint) => Some(complaint),
        };
    }
}

fn prompt(recording: &Recording, choices: &[Choice], complaint: Option<String>) {
    let mut out = Terminal::for_stream(&io::stderr());
    out.end()
        .styled(
            Tone::Strong,
            recording
                .location()
                .unwrap_or("the screen could not be read"),
        )
        .end();
    list(&mut out, choices);
    for line in HELP.lines() {
        out.styled(Tone::Faint, line).end();
    }
    if let Some(complaint) = complaint {
        out.styled(Tone::Bad, complaint).end();
    }
    out.plain(format_args!("{} > ", counted(recording.kept(), "step")));
    output::clear_progress();
    io::stderr().write_all(out.text.as_bytes()).ok();
}

/// Numbers them from 1.
pub fn list(out: &mut Terminal, choices: &[Choice]) {
    for (number, choice) in (1..).zip(choices) {
        let scrolls = if choice.scrollable { " (scrolls)" } else { "" };
        out.plain(format_args!("{number:>3}  {}{scrolls}  ", choice.summary))
            .styled(Tone::Faint, &choice.locator)
            .end();
    }
}

pub fn understand(line: &str, choices: &[Choice]) -> Result<Answer, String> {
    let choice = |number: &str| {
        let chosen = number
            .parse::<usize>()
            .ok()
            .and_then(|number| choices.get(number.checked_sub(1)?));
        chosen.ok_or_else(|| format!("{number:?} is neither a command nor a number in the list"))
    };
    let direction = |word: &str| {
        serde_json::from_value::<Direction>(word.into())
            .map_err(|_| format!("{word:?} is no direction"))
    };
    let deed = match (
        line.trim_start().split_once(' '),
        line.split_whitespace().collect::<Vec<_>>().as_slice(),
    ) {
        (_, [] | ["r" | "refresh"]) => return Ok(Answer::Refresh),
        (_, ["f" | "finish"]) => return Ok(Answer::Finish),
        (_, ["q" | "quit"]) => return Ok(Answer::Quit),
        (Some(("t" | "type", text)), _) if !text.is_empty() => JourneyAction::InputText {
            text: text.to_owned(),
        },
        (_, ["b" | "back"]) => JourneyAction::Back {},
        (_, ["w" | "wait"]) => JourneyAction::Wait {},
        (_, [number] | ["click", number]) => choice(number)?.click(),
        (_, ["l" | "long", number]) => choice(number)?.long_click(),
        (_, ["swipe", number, way]) => choice(number)?.swipe(direction(way)?),
        (_, ["scroll", number, way, text @ ..]) if !text.is_empty() => {
            choice(number)?.scroll_to(direction(way)?, &text.join(" "))
        }
        _ => return Err("write it as one of the forms above".into()),
    };
    Ok(Answer::Step(Box::new(deed)))
}
