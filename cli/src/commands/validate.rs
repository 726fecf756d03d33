//! `validate`: its arguments, and how its result is shown.

use retap_engine::support::Context;
use retap_replay::run::suite::{self, ValidateRequest, Validation};
use retap_replay::script::{self, Bindings, EXAMPLE, SCHEMA_NAMES};
use retap_store::text::counted;
use retap_store::{Platform, Result};
use serde::Serialize;

use super::run::VariableArgs;
use crate::args::app::platform_parser;
use crate::terminal::output::{Output, Present, Terminal, Tone};

/// Check scripts, with no browser, device or credentials
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  retap validate --example > flow.yml && retap validate flow.yml"
)]
pub struct Args {
    /// Files, folders or globs
    #[arg(required_unless_present_any = ["example", "schema"], value_name = "SCRIPT")]
    scripts: Vec<String>,
    /// Print a Flow to start from
    #[arg(long, conflicts_with = "scripts")]
    example: bool,
    /// Print the JSON Schema of a kind of file, for an editor
    #[arg(long, value_name = "KIND", value_parser = SCHEMA_NAMES, conflicts_with_all = ["scripts", "example"])]
    schema: Option<String>,
    /// Also print the steps that each script compiles to
    #[arg(long)]
    compile: bool,
    /// The platform of a script that does not tell its own
    #[arg(long, value_parser = platform_parser())]
    platform: Option<Platform>,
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
        if let Some(schema) = self.schema.and_then(|kind| script::schema(&kind)) {
            return output.show(&Schema(schema.to_value()));
        }
        let bindings = Bindings {
            platform: self.platform,
            ..self.variables.variables().bindings()
        };
        let request = ValidateRequest {
            scripts: self.scripts,
            bindings,
            compile: self.compile,
            ..Default::default()
        };
        output.show(&suite::validate(context, request)?)
    }
}

#[derive(Serialize)]
struct Schema(serde_json::Value);

impl Present for Schema {
    fn present(&self, out: &mut Terminal) {
        for line in format!("{:#}", self.0).lines() {
            out.line(line);
        }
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
        for config in &self.configs {
            out.styled(Tone::Good, "valid ").line(config.display());
        }
        for result in &self.results {
            out.styled(Tone::Good, "valid ")
                .plain(result.script.display());
            out.styled(
                Tone::Faint,
                format_args!("  {}, {}", result.name, counted(result.total, "step")),
            )
            .end();
            for (index, step) in result.steps.iter().enumerate() {
                out.plain(format_args!("{:>5} ", index + 1));
                if let Some(actor) = &step.actor {
                    out.plain(format_args!("{actor}: "));
                }
                let source = step.source.as_deref().unwrap_or_default();
                out.plain(&step.action)
                    .styled(Tone::Faint, format_args!("  {source}"))
                    .end();
            }
            for warning in &result.warnings {
                out.styled(Tone::Warning, "  warning: ").line(warning);
            }
            for need in &result.needs {
                out.styled(Tone::Faint, format_args!("  before it can run: {need}"))
                    .end();
            }
        }
    }
}
