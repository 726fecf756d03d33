//! The numbered list from which a person picks an app or a simulator.

use std::io::{self, IsTerminal, Write};

use retap_engine::target::apps::{Choice, Chooser};

use crate::terminal::output::{self, Terminal};

/// `None` if nobody is there to answer.
pub fn chooser() -> Option<Chooser> {
    let is_scripted = std::env::args_os().any(|argument| argument == "--json");
    (io::stdin().is_terminal() && io::stderr().is_terminal() && !is_scripted).then_some(ask)
}

/// Asks until the answer is one of the numbers, or the input ends.
fn ask(choices: &[Choice]) -> Option<usize> {
    output::clear_progress();
    let mut out = Terminal::default();
    for (number, choice) in (1..).zip(choices) {
        out.line(format_args!(
            "{number:>3}) {:<9}{}  {}",
            choice.platform, choice.name, choice.source_path
        ));
    }
    loop {
        out.plain(format_args!("Which one? [1-{}] ", choices.len()));
        io::stderr()
            .write_all(std::mem::take(&mut out.text).as_bytes())
            .ok()?;
        let answer = io::stdin().lines().next()?.ok()?;
        if let Some(number) = answer
            .trim()
            .parse()
            .ok()
            .filter(|number| (1..=choices.len()).contains(number))
        {
            return Some(number - 1);
        }
    }
}
