//! Exceptions in minified scripts are reported at their place in the source.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::routing::get;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_tests::{Sandbox, Server};
use serde_json::{Value, json};

use crate::flow::{assert_has, page, run};

const SOURCE: &str = "const apiKey = 'hunter22';
export function pay(basket) {
  return basket.settle();
}
document.querySelector('button').onclick = () => pay({});
";

/// The source as a minifier writes it, with this letter for the parameter.
fn minified(parameter: char) -> String {
    format!(
        "function p({parameter}){{return {parameter}.settle()}}document.querySelector('button').onclick=()=>p({{}})"
    )
}

/// The map of [`minified`]. `padding` lines, 0 or 1, come before the source.
fn map(padding: usize) -> Value {
    let first_line = ["C", "E"][padding];
    json!({
        "version": 3,
        "sources": ["../../src/pay.ts"],
        "sourcesContent": ["// Payments\n".repeat(padding) + SOURCE],
        "names": ["pay"],
        "mappings": format!("AA{first_line}O,SAASA,KACd,kBAEF"),
    })
}

fn html(script: &str) -> String {
    format!("<title>Till</title><button>Pay</button><script src=/assets/{script}></script>")
}

/// Serves a script that ends with `comment`, and a map at `/assets/app.map`.
fn app(script: &str, parameter: char, comment: &str, map: Value) -> Router {
    let code = format!("{}\n{comment}", minified(parameter));
    page(&html(script))
        .route(
            &format!("/assets/{script}"),
            get(move || async move { code }),
        )
        .route(
            "/assets/app.map",
            get(move || async move { map.to_string() }),
        )
}

const LINK: &str = "//# sourceMappingURL=app.map";

fn exception_in(sandbox: &Sandbox, app: Router) -> Value {
    let server = Server::start(app);
    run(sandbox, 0, &server.url("/"), "- tap: Pay")["findings"][0].take()
}

#[test]
fn linked_inline_header_and_index_maps_give_one_id_across_rebuilds() {
    let sandbox = Sandbox::new();
    let linked = exception_in(&sandbox, app("a1.js", 't', LINK, map(0)));
    assert_eq!(linked["source"]["file"], "src/pay.ts");
    assert_eq!(linked["source"]["line"], 3);
    assert_has(&linked["detail"], "at pay (src/pay.ts:3:3)");
    assert_has(&linked["detail"], "> 3 |   return basket.settle();");
    assert!(!linked.to_string().contains("hunter22"), "{linked}");

    // The server has gone, so all of these have only the log.
    let replayed = sandbox.json(0, &["verify", "latest", "--offline"]);
    assert_eq!(replayed["findings"][0]["source"], linked["source"]);
    sandbox.json(0, &["verify", "latest", "--audit"]);
    let report = sandbox.json(0, &["report", "latest"]);
    let report = std::fs::read_to_string(report["report"].as_str().unwrap()).unwrap();
    assert!(report.contains("return basket.settle();"));

    let data = STANDARD.encode(map(1).to_string());
    let inline = format!("//# sourceMappingURL=data:application/json;base64,{data}");
    let moved = exception_in(&sandbox, app("b2.js", 'n', &inline, json!(null)));
    assert_eq!(moved["source"]["line"], 4);
    assert_ne!(moved["title"], linked["title"]);
    assert_eq!(moved["id"], linked["id"]);

    let sections = json!([{"offset": {"line": 0, "column": 0}, "map": map(0)}]);
    let index = json!({"version": 3, "sections": sections});
    let with_header = get(|| async { ([("SourceMap", "/assets/app.map")], minified('e')) });
    let by_header = page(&html("c3.js"))
        .route("/assets/c3.js", with_header)
        .route(
            "/assets/app.map",
            get(move || async move { index.to_string() }),
        );
    assert_eq!(exception_in(&sandbox, by_header)["id"], linked["id"]);
}

#[test]
fn a_map_on_another_origin_is_not_fetched_and_the_id_without_a_map_still_matches() {
    let hits = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&hits);
    let other = Server::start(Router::new().fallback(move || async move {
        counted.fetch_add(1, Ordering::SeqCst);
        map(0).to_string()
    }));
    let sandbox = Sandbox::new();
    let elsewhere = format!("//# sourceMappingURL={}", other.url("/app.map"));
    let unmapped = exception_in(&sandbox, app("a1.js", 't', &elsewhere, map(0)));
    assert_eq!(hits.load(Ordering::SeqCst), 0);
    assert_eq!(unmapped["source"], Value::Null);

    let server = Server::start(app("a1.js", 't', LINK, map(0)));
    let steps = format!("- tap: Pay\n- assert_no_finding: {}", unmapped["id"]);
    let result = run(&sandbox, 1, &server.url("/"), &steps);
    assert_has(&result["primaryFailure"]["message"], "is not a function");

    sandbox.write("baseline.json", json!({"findings": [unmapped]}).to_string());
    let rebuilt = Server::start(app("b2.js", 'n', LINK, map(1)));
    let url = rebuilt.url("/");
    let explore = [
        "explore",
        &url,
        "--actions",
        "2",
        "--allow-destructive",
        "--baseline",
        "baseline.json",
    ];
    let printed = sandbox.run(&explore).exits(0).stdout;
    assert!(printed.contains("at src/pay.ts:4:3"), "{printed}");
    assert!(!printed.contains("is not a function (new)"), "{printed}");
}

#[test]
fn a_new_exception_of_a_built_folder_is_mapped_with_the_map_in_that_folder() {
    let sandbox = Sandbox::new();
    let server = Server::start(page("<title>Till</title><button>Pay</button>"));
    run(&sandbox, 0, &server.url("/"), "- tap: Pay");
    drop(server);
    sandbox.write(
        "dist/index.html",
        format!("<!doctype html>{}", html("a1.js")),
    );
    sandbox.write("dist/assets/a1.js", format!("{}\n{LINK}", minified('t')));
    sandbox.write("dist/assets/app.map", map(0).to_string());
    let verify = ["verify", "latest", "--offline", "--frontend", "dist"];
    let printed = sandbox.run(&verify).exits(1).stdout;
    assert!(
        printed.contains("> 3 |   return basket.settle();"),
        "{printed}"
    );
}
