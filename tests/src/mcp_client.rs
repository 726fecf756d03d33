//! The official TypeScript MCP client, connected to `retap mcp` in a sandbox.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::{Sandbox, repository};

/// Dropping it closes the client, and waits until that has ended the server.
pub struct McpClient {
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl McpClient {
    /// Connects as a program does, which reads structured content and waits as long as a call takes.
    pub fn connect(sandbox: &Sandbox) -> Self {
        Self::connect_with(sandbox, &["--structured", "--answer-within", "0"])
    }

    /// Connects to `retap mcp` with these flags. An agent gives none.
    pub fn connect_with(sandbox: &Sandbox, flags: &[&str]) -> Self {
        assert!(
            repository("node_modules/@modelcontextprotocol/client").is_dir(),
            "run `scripts/setup test`"
        );
        let server = sandbox.command(&["mcp"]);
        let mut node = Command::new("node");
        node.arg(repository("tests/mcp/client.mjs"))
            .arg(server.get_program())
            .args(server.get_args())
            .args(flags);
        for (name, value) in server.get_envs() {
            match value {
                Some(value) => node.env(name, value),
                None => node.env_remove(name),
            };
        }
        let mut process = node
            .current_dir(sandbox.path(""))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            replies: BufReader::new(process.stdout.take().unwrap()),
            process,
        }
    }

    /// Sends a command to `tests/mcp/client.mjs`, and returns its `result` or `error`, and its `progress`.
    pub fn send(&mut self, command: Value) -> Value {
        writeln!(self.process.stdin.as_mut().unwrap(), "{command}").unwrap();
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the client answers")
    }

    /// The whole result of a call that the client accepted.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let outcome = self.send(json!({ "kind": "call", "name": tool, "arguments": arguments }));
        assert!(outcome["error"].is_null(), "{outcome}");
        outcome["result"].clone()
    }

    /// The structured content of a call that succeeded.
    #[track_caller]
    pub fn structured(&mut self, tool: &str, arguments: Value) -> Value {
        let result = self.call(tool, arguments);
        assert_ne!(result["isError"], true, "{result}");
        result["structuredContent"].clone()
    }
}

impl Drop for McpClient {
    fn drop(&mut self) {
        self.process.wait().ok();
    }
}
