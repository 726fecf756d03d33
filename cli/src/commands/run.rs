use retap_engine::Context;
use retap_replay::script::Bindings;
use retap_replay::suite::{self, RunRequest, SuiteResult};
use retap_replay::verdict::Status;
use retap_store::Result;

use crate::options::{LoginArgs, SurfaceArgs, parse_variable};
use crate::output::{Output, Present, Terminal, Tone};
use crate::verdict;

/// Run Flows against the app, recording each
#[derive(clap::Args)]
#[command(after_help = "Example:\n  retap run .retap/flows --url http://127.0.0.1:8000")]
pub struct Args {
    /// Files, folders or globs
    #[arg(required = true, value_name = "SCRIPT")]
    scripts: Vec<String>,
    /// Where the app is; a bare origin keeps each script's own path
    #[arg(long)]
    url: Option<String>,
    #[command(flatten)]
    variables: VariableArgs,
    #[command(flatten)]
    login: LoginArgs,
    #[command(flatten)]
    surface: SurfaceArgs,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Variables")]
pub struct VariableArgs {
    /// Set $NAME in the scripts
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_variable)]
    variables: Vec<(String, String)>,
    /// Keep a variable out of everything retap writes; if nothing sets it, it is read from the environment
    #[arg(long = "secret", value_name = "NAME[=VALUE]")]
    secrets: Vec<String>,
}

impl VariableArgs {
    pub fn bindings(self) -> Bindings {
        let mut bindings = Bindings { variables: self.variables, ..Bindings::default() };
        for secret in self.secrets {
            let given = parse_variable(&secret).ok();
            bindings.secrets.push(given.as_ref().map_or(secret, |(name, _)| name.clone()));
            bindings.variables.extend(given);
        }
        bindings
    }
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        let request = RunRequest {
            scripts: self.scripts,
            url: self.url,
            launch: self.surface.launch_options(),
            bindings: Bindings { email: self.login.email, password: self.login.password, ..self.variables.bindings() },
            ..RunRequest::default()
        };
        output.show(&suite::run(context, request).await?)
    }
}

impl Present for SuiteResult {
    fn present(&self, out: &mut Terminal) {
        for warning in &self.warnings {
            out.styled(Tone::Warning, "warning: ").line(warning);
        }
        for result in &self.results {
            verdict::headline(out, &result.verdict, &result.name);
            verdict::details(out, &result.verdict, self.results.len() == 1);
            for screenshot in &result.screenshots {
                out.line(format_args!("  screenshot: {}", screenshot.display()));
            }
        }
        if self.results.len() > 1 {
            let passed = self.results.iter().filter(|result| result.verdict.passed()).count();
            out.end().line(format_args!("{passed} passed, {} failed", self.results.len() - passed));
        }
    }

    fn exit_code(&self) -> u8 {
        u8::from(self.status == Status::Failed)
    }
}
