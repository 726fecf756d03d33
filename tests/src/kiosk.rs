//! The kiosk fixture, served with any edits, and the runs that tests record on it.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use axum::Router;
use axum::http::{StatusCode, Uri, header};
use serde_json::Value;

use crate::{Sandbox, Server, repository};

/// Leads through the screens Home, which is red, Shelves, which is green, and Receipt, which is blue.
pub const STEPS: &[&str] = &[
    "tap: browse",
    "screenshot: stocked",
    "tap: pay",
    "assert_exists: Receipt",
];
pub const VIEWPORT: &str = "641x401";

/// Each edit replaces one text by another in whatever is served.
pub fn serve(edits: &'static [(&'static str, &'static str)]) -> Server {
    Server::start(Router::new().fallback(move |uri: Uri| async move {
        let (name, content_type) = match uri.path() {
            "/" => ("index.html", "text/html"),
            "/kiosk.css" => ("kiosk.css", "text/css"),
            "/stock.json" => ("stock.json", "application/json"),
            _ => return Err(StatusCode::NOT_FOUND),
        };
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap()
            .as_millis()
            .to_string();
        let path = repository("tests/fixtures/kiosk").join(name);
        let mut text = fs::read_to_string(path).unwrap().replace("{now}", &now);
        for (old, new) in edits {
            text = text.replace(old, new);
        }
        Ok(([(header::CONTENT_TYPE, content_type)], text))
    }))
}

/// Writes a Flow of those steps, and returns the arguments that run it.
pub fn flow(sandbox: &Sandbox, server: &Server, steps: &[&str]) -> [&'static str; 4] {
    let steps: String = steps.iter().map(|step| format!("  - {step}\n")).collect();
    sandbox.write(
        "kiosk.yml",
        format!("name: Kiosk\nurl: {}\nsteps:\n{steps}", server.url("/")),
    );
    ["run", "kiosk.yml", "--viewport", VIEWPORT]
}

/// Records those steps on a kiosk of its own, and returns the run's id.
#[track_caller]
pub fn record(
    sandbox: &Sandbox,
    edits: &'static [(&'static str, &'static str)],
    steps: &[&str],
) -> String {
    let server = serve(edits);
    let mut arguments = flow(sandbox, &server, steps).to_vec();
    arguments.push("--json");
    let outcome = sandbox.run(&arguments);
    outcome.json()["results"][0]["runId"]
        .as_str()
        .unwrap_or_else(|| panic!("{outcome:?}"))
        .to_owned()
}

/// The colour of the background in the picture at a path that a command printed.
#[track_caller]
pub fn hue(sandbox: &Sandbox, path: &Value) -> &'static str {
    let picture = image::open(sandbox.path(Path::new(path.as_str().unwrap())))
        .unwrap()
        .into_rgb8();
    hue_of(picture[(picture.width() * 4 / 5, picture.height() * 4 / 5)].0)
}

/// The name of the kiosk colour that a pixel is close to, or "another".
pub fn hue_of(pixel: [u8; 3]) -> &'static str {
    let hues = [
        ("red", [255, 176, 176]),
        ("green", [176, 255, 176]),
        ("blue", [176, 176, 255]),
    ];
    let is_near = |colour: &[u8; 3]| {
        colour
            .iter()
            .zip(pixel)
            .all(|(wanted, found)| wanted.abs_diff(found) <= 10)
    };
    hues.iter()
        .find(|(_, colour)| is_near(colour))
        .map_or("another", |(name, _)| name)
}
