//! One question for the person at the terminal.

use std::io::{self, Write};

use retap_engine::support::Context;
use retap_store::{Error, Result};

use crate::terminal::output::{self, Terminal};

/// Prints `prompt` on stderr and reads a line, which is empty at the end of the input.
pub async fn ask(context: &Context, prompt: &Terminal) -> Result<String> {
    output::clear_progress();
    io::stderr().write_all(prompt.text.as_bytes()).ok();
    let line = tokio::task::spawn_blocking(|| io::stdin().lines().next()?.ok());
    Ok(context
        .cancel
        .run_until_cancelled(line)
        .await
        .ok_or_else(Error::interrupted)?
        .ok()
        .flatten()
        .unwrap_or_default())
}

pub async fn agrees(context: &Context, question: &str) -> Result<bool> {
    let mut prompt = Terminal::default();
    prompt.plain(question).plain(" [y/N] ");
    Ok(["y", "yes"].contains(&ask(context, &prompt).await?.trim().to_lowercase().as_str()))
}
