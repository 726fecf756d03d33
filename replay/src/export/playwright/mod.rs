//! Writes a run as a test for Playwright Test.
//!
//! `writer` goes through the steps. `actions`, `assertions`, `location`, `data`, `network` and `findings` write the
//! statements of one step, `waits` those around it, `settings` those of the browser, and
//! `captured` those for the init scripts and the clock of a captured test.
//! `file` puts the file together.
//!
//! `locators` chooses a `selector` for each target: `translation` proposes some, and `matching` tries
//! them on the recorded screen. `javascript` and `patterns` write values.

mod actions;
mod assertions;
mod captured;
mod data;
mod file;
mod findings;
mod javascript;
mod location;
mod locators;
mod matching;
mod network;
mod patterns;
mod selector;
mod settings;
mod tabs;
mod translation;
mod values;
mod waits;
mod writer;

use std::path::Path;

use retap_store::{Error, FailureCode, Platform, Result};

use self::writer::Writer;
use super::Written;
use super::steps::TestPlan;

pub(super) const EXTENSIONS: &[&str] = &["ts", "js", "mts", "mjs"];

/// Why Playwright has no equivalent of a step.
#[derive(Debug)]
struct NoEquivalent(String);

type Code<T> = std::result::Result<T, NoEquivalent>;

pub(super) fn write(plan: &TestPlan<'_>, name: &str, path: &Path) -> Result<Written> {
    let platform = plan.run.provenance().platform;
    if platform != Platform::Web {
        let message = format!("Playwright tests web apps, and this is a run on {platform}");
        return Err(
            Error::input(FailureCode::StepUnwritable, message).hint("export it with --flow")
        );
    }
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    let is_typescript = extension.to_lowercase().ends_with("ts");
    let mut writer = Writer::new(plan, is_typescript)?;
    let body = writer.body()?;
    Ok(writer.into_file(name, body))
}

fn indented(lines: Vec<String>) -> Vec<String> {
    let indent = |line: String| {
        if line.is_empty() {
            line
        } else {
            format!("  {line}")
        }
    };
    lines.into_iter().map(indent).collect()
}

/// Returns the lines between an opening and a closing one, indented.
fn block(
    opening: impl Into<String>,
    inside: Vec<String>,
    closing: impl Into<String>,
) -> Vec<String> {
    [vec![opening.into()], indented(inside), vec![closing.into()]].concat()
}
