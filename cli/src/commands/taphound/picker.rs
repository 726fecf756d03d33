//! The prompt of `record`, which lists what is on the screen and reads one step at a time.

use std::io::{self, Write};

use retap_engine::support::Context;
use retap_replay::taphound::journey::{Choice, JourneyAction, Recording};
use retap_store::text::counted;
use retap_store::{Direction, Error, Result};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::terminal::output::{self, Terminal, Tone};

const HELP: &str = "N click · long N · type TEXT · swipe N up|down|left|right · scroll N up|down|left|right TEXT\n\
                    back · wait · refresh (Enter) · finish · quit";

/// What a line typed at the prompt asks for.
#[derive(Debug, PartialEq)]
pub enum Answer {
    Step(Box<JourneyAction>),
    Refresh,
    Finish,
    Quit,
}

/// Asks for steps and performs them. Returns `true` if the user finished, and `false` if they quit.
pub async fn pick_steps(context: &Context, recording: &mut Recording) -> Result<bool> {
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    let mut last_error = None;
    loop {
        let choices = recording.choices();
        prompt(recording, &choices, last_error.as_deref());
        let input = context.cancel.run_until_cancelled(lines.next_line()).await;
        let Ok(Some(line)) = input.ok_or_else(Error::interrupted)? else {
            return Ok(false);
        };
        last_error = match parse_answer(&line, &choices) {
            Ok(Answer::Finish) if recording.step_count() == 0 => {
                Some("a Journey needs at least one step".to_owned())
            }
            Ok(Answer::Finish) => return Ok(true),
            Ok(Answer::Quit) => return Ok(false),
            Ok(Answer::Refresh) => recording.refresh().await?.map(|failure| failure.message),
            Ok(Answer::Step(action)) => {
                let failure = recording.perform(&action).await?;
                failure.map(|failure| format!("not kept: {}: {}", failure.code, failure.message))
            }
            Err(message) => Some(message),
        };
    }
}

fn prompt(recording: &Recording, choices: &[Choice], last_error: Option<&str>) {
    let mut out = Terminal::for_stream(&io::stderr());
    let location = recording
        .location()
        .unwrap_or("the screen could not be read");
    out.end().styled(Tone::Strong, location).end();
    present_choices(&mut out, choices);
    for line in HELP.lines() {
        out.styled(Tone::Faint, line).end();
    }
    if let Some(message) = last_error {
        out.styled(Tone::Bad, message).end();
    }
    let steps = counted(recording.step_count(), "step");
    out.plain(format_args!("{steps} > "));
    output::clear_progress();
    io::stderr().write_all(out.text.as_bytes()).ok();
}

/// Shows the choices, numbered from 1.
pub fn present_choices(out: &mut Terminal, choices: &[Choice]) {
    for (number, choice) in (1..).zip(choices) {
        let scrolls = if choice.scrollable { " (scrolls)" } else { "" };
        out.plain(format_args!("{number:>3}  {}{scrolls}  ", choice.summary))
            .styled(Tone::Faint, &choice.locator)
            .end();
    }
}

/// Parses a line in one of the forms of [`HELP`]. An error is the message to show at the next prompt.
pub fn parse_answer(line: &str, choices: &[Choice]) -> Result<Answer, String> {
    // The text to type is taken as it is, with all of its spaces.
    if let Some(("t" | "type", text)) = line.trim_start().split_once(' ')
        && !text.is_empty()
    {
        let text = text.to_owned();
        return Ok(Answer::Step(Box::new(JourneyAction::InputText { text })));
    }
    let choice = |number: &str| parse_choice(number, choices);
    let words: Vec<_> = line.split_whitespace().collect();
    let action = match words.as_slice() {
        [] | ["r" | "refresh"] => return Ok(Answer::Refresh),
        ["f" | "finish"] => return Ok(Answer::Finish),
        ["q" | "quit"] => return Ok(Answer::Quit),
        ["b" | "back"] => JourneyAction::Back {},
        ["w" | "wait"] => JourneyAction::Wait {},
        [number] | ["click", number] => choice(number)?.click(),
        ["l" | "long", number] => choice(number)?.long_click(),
        ["swipe", number, direction] => choice(number)?.swipe(parse_direction(direction)?),
        ["scroll", number, direction, text @ ..] if !text.is_empty() => {
            choice(number)?.scroll_to(parse_direction(direction)?, &text.join(" "))
        }
        _ => return Err("write it as one of the forms above".into()),
    };
    Ok(Answer::Step(Box::new(action)))
}

fn parse_choice<'a>(word: &str, choices: &'a [Choice]) -> Result<&'a Choice, String> {
    match word.parse::<usize>() {
        Ok(number) if (1..=choices.len()).contains(&number) => Ok(&choices[number - 1]),
        _ => Err(format!(
            "{word:?} is neither a command nor a number in the list"
        )),
    }
}

fn parse_direction(word: &str) -> Result<Direction, String> {
    serde_json::from_value(word.into()).map_err(|_| format!("{word:?} is no direction"))
}

#[cfg(test)]
mod tests {
    use retap_store::LayoutLocator;

    use super::*;

    fn step(action: JourneyAction) -> Result<Answer, String> {
        Ok(Answer::Step(Box::new(action)))
    }

    #[test]
    fn typed_text_keeps_its_spaces() {
        let text = " a  b ".to_owned();
        assert_eq!(
            parse_answer("type  a  b ", &[]),
            step(JourneyAction::InputText { text })
        );
    }

    #[test]
    fn choices_are_numbered_from_one() {
        let choices = [Choice {
            summary: "button".into(),
            locator: LayoutLocator::default(),
            scrollable: false,
        }];
        assert_eq!(parse_answer("1", &choices), step(choices[0].click()));
        assert!(parse_answer("0", &choices).is_err());
        assert!(parse_answer("2", &choices).is_err());
    }
}
