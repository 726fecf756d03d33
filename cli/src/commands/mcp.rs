//! `mcp`: starts the MCP server.

use std::time::Duration;

use retap_engine::support::Context;
use retap_store::Result;

use crate::mcp::Options;

/// Clients built on the TypeScript SDK give up on a request after 60 s.
const ANSWER_WITHIN_SECONDS: u64 = 45;

/// Serve retap's tools to a coding agent, by the Model Context Protocol on stdin and stdout
#[derive(clap::Args)]
#[command(after_help = "Example:\n  claude mcp add retap -- retap mcp")]
pub struct Args {
    /// For programs: give each result as structured content too, and each tool an output schema
    #[arg(long)]
    structured: bool,
    /// Answer a longer call with its progress, and let `retap_wait` fetch its result; 0 waits for the result
    #[arg(long, value_name = "SECONDS", default_value_t = ANSWER_WITHIN_SECONDS)]
    answer_within: u64,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let options = Options {
            is_structured: self.structured,
            answer_within: (self.answer_within > 0)
                .then(|| Duration::from_secs(self.answer_within)),
        };
        crate::mcp::serve(context, options).await?;
        Ok(0)
    }
}
