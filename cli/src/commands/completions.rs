//! `completions`: its arguments, and how its result is shown.

use clap::CommandFactory;
use clap_complete::Shell;
use retap_store::Result;
use serde::Serialize;

use super::Cli;
use crate::terminal::output::{Output, Present, Terminal};

/// Print a script that completes retap's commands in your shell
#[derive(clap::Args)]
#[command(after_help = "Example:
  retap completions bash > ~/.local/share/bash-completion/completions/retap
  retap completions zsh > ~/.zfunc/_retap
  retap completions fish > ~/.config/fish/completions/retap.fish")]
pub struct Args {
    /// The shell to write it for
    shell: Shell,
}

#[derive(Serialize)]
struct Completions {
    script: String,
}

impl Args {
    pub fn run(self, output: Output) -> Result<u8> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "retap", &mut script);
        output.show(&Completions {
            script: String::from_utf8_lossy(&script).into_owned(),
        })
    }
}

impl Present for Completions {
    fn present(&self, out: &mut Terminal) {
        out.text.push_str(&self.script);
    }
}
