//! Which loss of content fails the gate.

use axum::Router;
use retap_tests::{Sandbox, Server};
use tower_http::services::ServeDir;

/// The button reveals far more than the page first shows.
fn catalogue(items: usize, button_state: &str) -> String {
    let list = "<li>Fern</li>".repeat(items);
    format!(
        "<!doctype html><link rel=icon href=data:,><h1>Catalogue</h1><a href=#top>Top</a><ul>{list}</ul>
<button {button_state} onclick=\"archive.innerHTML = '<p>Cactus</p>'.repeat(200)\">Show the archive</button>
<div id=archive></div>"
    )
}

#[test]
fn a_page_that_opens_with_far_less_has_collapsed_but_a_panel_that_stays_shut_has_not() {
    let sandbox = Sandbox::new();
    sandbox.write("site/index.html", catalogue(30, ""));
    let site = Server::start(Router::new().fallback_service(ServeDir::new(sandbox.path("site"))));
    let url = site.url("/");
    let explored = sandbox.json(0, &["explore", &url, "--json-out", "explored.json"]);
    assert!(explored["screenElementCounts"]["Catalogue"].as_u64() > Some(200));
    let run = explored["runId"].as_str().unwrap();
    sandbox.json(0, &["ci", "baseline", "--from", run, "--out", "known.json"]);

    for baseline in ["explored.json", "known.json"] {
        let gate = || sandbox.run(&["ci", "--url", &url, "--baseline", baseline]);
        sandbox.write("site/index.html", catalogue(30, "disabled"));
        gate().exits(0);
        sandbox.write("site/index.html", catalogue(1, "disabled"));
        let printed = gate().exits(1).stdout;
        assert!(printed.contains("content_collapse"), "{printed}");
    }
}
