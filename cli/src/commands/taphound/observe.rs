//! `observe`: its arguments, and how its result is shown.

use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::taphound::journey::layout::LayoutElement;
use retap_replay::taphound::journey::{self, ObserveRequest, Observed};
use retap_store::Result;

use crate::args::shared::DeviceArgs;
use crate::terminal::output::{Output, Present, Terminal, Tone};

/// Print the Android screen in front as a Journey sees it, without launching or recording anything
#[derive(clap::Args)]
#[command(after_help = "Example:\n  retap observe --logcat-lines 50 --json")]
pub struct Args {
    /// The config [default: .taphound/config.json]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Add the last N lines of the device's log
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    logcat_lines: Option<u32>,
    #[command(flatten)]
    device: DeviceArgs,
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        let DeviceArgs { device, ui_backend } = self.device;
        let request = ObserveRequest {
            config: self.config,
            device,
            ui_backend,
            logcat_lines: self.logcat_lines,
        };
        output.show(&journey::observe(context, request).await?)
    }
}

impl Present for Observed {
    fn present(&self, out: &mut Terminal) {
        let screen = &self.report;
        let foreground = &screen.foreground;
        let location = format!("{}/{}", foreground.package_name, foreground.activity);
        let source = format!(
            "  on {}, read by {}",
            screen.device_serial, screen.ui_backend.id
        );
        out.styled(Tone::Strong, location)
            .styled(Tone::Faint, source)
            .end();
        if screen.activity.is_none() {
            let warning = format!("{} is not in front", screen.package_name);
            out.styled(Tone::Warning, warning).end();
        }
        present_layout(out, &screen.layout);
        for line in screen.logcat.iter().flatten() {
            out.styled(Tone::Faint, line).end();
        }
    }
}

/// Shows a layout as an indented tree. Only an element that a locator can name gets a line.
pub(super) fn present_layout(out: &mut Terminal, roots: &[LayoutElement]) {
    for root in roots {
        present_element(out, root, 1);
    }
}

fn present_element(out: &mut Terminal, element: &LayoutElement, depth: usize) {
    let names = locator_fields(element);
    let mut child_depth = depth;
    if !names.is_empty() {
        out.plain("  ".repeat(depth))
            .plain(names.join(" "))
            .styled(Tone::Faint, flags(element))
            .end();
        child_depth += 1;
    }
    for child in &element.children {
        present_element(out, child, child_depth);
    }
}

/// Formats the fields that a locator can match, as in `text="Save"`.
fn locator_fields(element: &LayoutElement) -> Vec<String> {
    let fields = [
        ("resourceId", &element.resource_id),
        ("text", &element.text),
        ("contentDescription", &element.content_description),
    ];
    let mut formatted = Vec::new();
    for (key, value) in fields {
        if let Some(value) = value {
            formatted.push(format!("{key}={value:?}"));
        }
    }
    formatted
}

/// Names the flags that are set, each after a space.
fn flags(element: &LayoutElement) -> String {
    let flags = [
        (" clickable", element.clickable),
        (" longClickable", element.long_clickable),
        (" scrollable", element.scrollable),
        (" focused", element.focused),
        (" disabled", Some(!element.enabled)),
    ];
    let mut text = String::new();
    for (name, value) in flags {
        if value == Some(true) {
            text.push_str(name);
        }
    }
    text
}
