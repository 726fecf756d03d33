//! An app with planted faults of many kinds and depths, and as many things that only look like faults.
//!
//! Its pages are in `tests/fixtures/faults`. Whatever is named `fault-…` must be found; nothing else may be.

use axum::Router;
use axum::extract::Path;
use axum::http::{Method, StatusCode};
use axum::response::{Html, Redirect};
use axum::routing::{any, get};

/// Each fault's type, and a part of its finding's title.
pub const PLANTED: [(&str, &str); 29] = [
    ("anchor_missing", "fault-anchor"),
    ("dangling_aria_controls", "fault-panel"),
    ("placeholder_link", "fault-placeholder"),
    ("placeholder_link", "fault-void"),
    ("unwired_control", "fault-unwired"),
    ("unwired_control", "fault-in-dialog"),
    ("unwired_control", "fault-unpicked"),
    ("unresponsive_element", "fault-idle-handler"),
    ("broken_image", "fault-absent.png"),
    ("broken_image", "fault-corrupt.png"),
    ("broken_image", "fault-lazy.png"),
    ("missing_asset", "fault-style.css"),
    ("missing_asset", "fault-script.js"),
    ("broken_link", "fault-404"),
    ("broken_link", "fault-410"),
    ("broken_link", "fault-500"),
    ("broken_link", "fault-redirect"),
    ("network_error", "fault-on-load"),
    ("network_error", "fault-on-submit"),
    ("network_error", "fault-in-tab"),
    ("js_exception", "fault-at-start"),
    ("js_exception", "fault-rejection"),
    ("js_exception", "fault-after-wizard"),
    ("js_exception", "fault-newly-enabled"),
    ("js_exception", "fault-in-menu"),
    ("js_exception", "fault-in-template"),
    ("horizontal_overflow", "fault-wide"),
    ("blank_screen", "fault-blank"),
    ("error_surface", "fault-alert"),
];

pub fn faulty_app() -> Router {
    let status = |status: StatusCode| any(move || async move { status });
    let refuses_head = |method: Method| async move {
        let status = if method == Method::HEAD {
            StatusCode::NOT_FOUND
        } else {
            StatusCode::OK
        };
        (status, Html("<h1>No HEAD here</h1>"))
    };
    crate::fixture_files("faults")
        .route("/fault-410", status(StatusCode::GONE))
        .route("/fault-500", status(StatusCode::INTERNAL_SERVER_ERROR))
        .route(
            "/fault-redirect",
            get(|| async { Redirect::to("/moved-away") }),
        )
        .route("/fault-corrupt.png", get(|| async { "no picture" }))
        .route("/api/{fault}", status(StatusCode::SERVICE_UNAVAILABLE))
        .route("/never", get(std::future::pending::<()>))
        .route(
            "/members",
            any(|| async { (StatusCode::FORBIDDEN, Html("<h1>Members only</h1>")) }),
        )
        .route("/no-head", any(refuses_head))
        .route("/old-home", get(|| async { Redirect::to("/") }))
        .route("/products/{name}", get(product))
}

async fn product(Path(name): Path<String>) -> Html<String> {
    Html(format!(
        "<h1>Lamp {name}</h1><a href='/'>Home</a> \
         <button onclick=\"throw new Error('fault-in-template')\">Compare Lamp {name}</button>"
    ))
}
