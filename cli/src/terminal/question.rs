//! One question for the person at the terminal.

use std::io::{self, Write};

use retap_engine::support::Context;
use retap_store::{Error, Result};

use crate::terminal::output::{self, Terminal};

/// Prints `prompt` on stderr and reads a line, which is empty at the end of the input.
pub async fn ask(context: &Context, prompt: &Terminal) -> Result<String> {
    output::clear_progress();
    io::stderr().write_all(prompt.text.as_bytes()).ok();
    let reading = tokio::task::spawn_blocking(read_line);
    let Some(finished) = context.cancel.run_until_cancelled(reading).await else {
        return Err(Error::interrupted());
    };
    let line = finished.unwrap_or(None);
    Ok(line.unwrap_or_default())
}

/// Asks a yes-or-no question, whose default is no.
pub async fn agrees(context: &Context, question: &str) -> Result<bool> {
    let mut prompt = Terminal::default();
    prompt.plain(question).plain(" [y/N] ");
    let answer = ask(context, &prompt).await?.trim().to_lowercase();
    Ok(answer == "y" || answer == "yes")
}

/// Blocks until a line of stdin is read. Returns `None` if the input has ended or is unreadable.
pub fn read_line() -> Option<String> {
    io::stdin().lines().next()?.ok()
}
