//! The numbered list from which a person picks an app or a simulator.

use std::io::{self, IsTerminal, Write};

use retap_engine::target::apps::{Choice, Chooser};

use crate::terminal::output::{self, Terminal};
use crate::terminal::question;

/// Whether a person is there to answer questions.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal() && !output::is_json_requested()
}

/// Returns the function that asks, if a person is there to answer.
pub fn chooser() -> Option<Chooser> {
    if is_interactive() { Some(ask) } else { None }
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
    io::stderr().write_all(out.text.as_bytes()).ok()?;
    loop {
        write!(io::stderr(), "Which one? [1-{}] ", choices.len()).ok()?;
        let answer = question::read_line()?;
        if let Ok(number) = answer.trim().parse::<usize>()
            && (1..=choices.len()).contains(&number)
        {
            return Some(number - 1);
        }
    }
}
