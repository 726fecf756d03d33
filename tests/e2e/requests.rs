//! The command line and the MCP server take the same requests, and refuse the same ones.

use std::fs;

use retap_tests::{McpClient, Sandbox, Server};
use serde_json::json;

#[test]
fn what_a_command_refuses_its_tool_refuses_in_the_same_words() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("session");
    let url = server.url("/");
    let mut client = McpClient::connect(&sandbox);
    let refused = [
        (
            "explore URL --read-only --goal Archive",
            json!({ "target": url, "readOnly": true, "goal": "Archive" }),
        ),
        (
            "explore URL --read-only --allow-destructive",
            json!({ "target": url, "readOnly": true, "allowDestructive": true }),
        ),
        (
            "explore URL --goal Archive --baseline a.json",
            json!({ "target": url, "goal": "Archive", "baseline": "a.json" }),
        ),
        (
            "explore URL --pages 3",
            json!({ "target": url, "pages": 3 }),
        ),
        (
            "explore URL --read-only --pages 0",
            json!({ "target": url, "readOnly": true, "pages": 0 }),
        ),
        (
            "explore URL --map a.json",
            json!({ "target": url, "mapPath": "a.json" }),
        ),
        (
            "explore URL --timeout 0",
            json!({ "target": url, "timeout": 0 }),
        ),
        (
            "look latest --tap Sync",
            json!({ "run": "latest", "tap": ["Sync"] }),
        ),
        ("look URL --at 1", json!({ "target": url, "at": 1 })),
        (
            "verify --audit --url URL",
            json!({ "mode": "audit", "url": url }),
        ),
        (
            "verify --offline --viewport 800x600",
            json!({ "mode": "offline", "viewport": "800x600" }),
        ),
        (
            "build --no-install --clean-install",
            json!({ "install": false, "cleanInstall": true }),
        ),
    ];
    for (command, parameters) in refused {
        let command = command.replace("URL", &url);
        let words: Vec<&str> = command.split(' ').collect();
        let by_command = sandbox.json(2, &words);
        let by_tool = client.call(&format!("retap_{}", words[0]), parameters);
        assert_eq!(by_command["failure"]["code"], "CONFIG_INVALID", "{command}");
        assert_eq!(by_tool["structuredContent"], by_command, "{command}");
    }
    assert_eq!(sandbox.json(0, &["runs", "list"])["total"], 0);
}

#[test]
fn an_output_flag_leaves_scripts_and_project_files_alone() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("session");
    let url = server.url("/");
    let flow = format!("url: {url}\nsteps: [assert_screen: Desk]");
    sandbox.write("a.yml", &flow);
    sandbox.write("b.yml", &flow);
    for _ in 0..2 {
        sandbox.json(0, &["run", "--junit", "junit.xml", "a.yml"]);
    }
    for command in [
        "run --junit a.yml b.yml",
        "ci --url URL --json-out a.yml",
        "ci --url URL --md-out a.yml",
        "ci --url URL --pr-plan-out a.yml",
        "ci merge evidence --junit a.yml",
        "explore URL --json-out a.yml",
        "explore URL --goal Archive --out a.yml",
        "look URL --out a.yml",
        "look latest --at 1 --out a.yml",
        "shrink --out a.yml",
        "bundle export latest --out a.yml",
        "record --from latest --output a.yml",
    ] {
        let command = command.replace("URL", &url);
        let refusal = sandbox.json(2, &Vec::from_iter(command.split(' ')));
        assert_eq!(
            refusal["failure"]["code"], "OUTPUT_WOULD_OVERWRITE",
            "{command}"
        );
    }
    assert_eq!(fs::read_to_string(sandbox.path("a.yml")).unwrap(), flow);
}

#[test]
fn look_with_no_target_shows_the_session_whoever_holds_it() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("session");
    let url = server.url("/");
    sandbox.write("index.html", "<h1>The project's own app</h1>");
    let mut client = McpClient::connect(&sandbox);

    let started = sandbox.json(0, &["session", "start", &url]);
    let tapped = sandbox.json(0, &["look", "--tap", "Sign in"]);
    let by_tool = client.structured("retap_look", json!({}));
    let missed = sandbox.json(1, &["look", "--tap", "No such thing"]);
    sandbox.json(0, &["session", "end"]);
    assert_eq!(tapped["runId"], started["runId"]);
    assert_eq!(tapped["location"], server.url("/sign-in.html"));
    assert_eq!(by_tool["location"], tapped["location"]);
    assert_eq!(missed["failure"]["code"], "not_found");

    client.structured("retap_session", json!({ "action": "start", "url": url }));
    let own = client.structured("retap_look", json!({ "tap": ["Sync"] }));
    assert!(own["findings"].to_string().contains("planted fault"));
    assert_eq!(sandbox.json(0, &["look"])["runId"], own["runId"]);
    let refusal = sandbox.json(2, &["look", "--tap", "Idle"]);
    assert_eq!(refusal["failure"]["code"], "SESSION_ACTIVE");
    client.structured("retap_session", json!({ "action": "end" }));

    assert_eq!(
        sandbox.json(0, &["look"])["screen"],
        "The project's own app"
    );
}
