use retap_engine::Context;
use retap_replay::script::EXAMPLE;
use retap_replay::suite::{self, ValidateRequest, Validation};
use retap_store::Result;
use serde::Serialize;

use super::run::VariableArgs;
use crate::output::{Output, Present, Terminal, Tone};
use crate::verdict::counted;

/// Check scripts, with no browser, device or credentials
#[derive(clap::Args)]
#[command(after_help = "Example:\n  retap validate --example > flow.yml && retap validate flow.yml")]
pub struct Args {
    /// Files, folders or globs
    #[arg(required_unless_present = "example", value_name = "SCRIPT")]
    scripts: Vec<String>,
    /// Print a Flow to start from
    #[arg(long, conflicts_with = "scripts")]
    example: bool,
    #[command(flatten)]
    variables: VariableArgs,
}

#[derive(Serialize)]
struct Example {
    example: &'static str,
}

impl Args {
    pub fn run(self, context: &Context, output: Output) -> Result<u8> {
        if self.example {
            return output.show(&Example { example: EXAMPLE });
        }
        let request =
            ValidateRequest { scripts: self.scripts, bindings: self.variables.bindings(), ..Default::default() };
        output.show(&suite::validate(context, request)?)
    }
}

impl Present for Example {
    fn present(&self, out: &mut Terminal) {
        for line in self.example.lines() {
            out.line(line);
        }
    }
}

impl Present for Validation {
    fn present(&self, out: &mut Terminal) {
        for result in &self.results {
            out.styled(Tone::Good, "valid ").plain(result.script.display());
            out.styled(Tone::Faint, format_args!("  {}, {}", result.name, counted(result.total, "step"))).end();
            for warning in &result.warnings {
                out.styled(Tone::Warning, "  warning: ").line(warning);
            }
            for need in &result.needs {
                out.styled(Tone::Faint, format_args!("  before it can run: {need}")).end();
            }
        }
    }
}
