//! `mcp`: starts the MCP server.

use retap_engine::support::Context;
use retap_store::Result;

/// Serve retap's tools to a coding agent, by the Model Context Protocol on stdin and stdout
#[derive(clap::Args)]
#[command(after_help = "Example:\n  claude mcp add retap -- retap mcp")]
pub struct Args {}

impl Args {
    pub async fn run(self, context: &Context) -> Result<u8> {
        crate::mcp::serve(context).await?;
        Ok(0)
    }
}
