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
        out.styled(
            Tone::Strong,
            format_args!(
                "{}/{}",
                screen.foreground.package_name, screen.foreground.activity
            ),
        );
        out.styled(
            Tone::Faint,
            format_args!(
                "  on {}, read by {}",
                screen.device_serial, screen.ui_backend.id
            ),
        )
        .end();
        if screen.activity.is_none() {
            out.styled(
                Tone::Warning,
                format_args!("{} is not in front", screen.package_name),
            )
            .end();
        }
        screen
            .layout
            .iter()
            .for_each(|root| present_element(out, root, 1));
        for line in screen.logcat.iter().flatten() {
            out.styled(Tone::Faint, line).end();
        }
    }
}

/// Only what a locator can name gets a line.
pub(super) fn present_element(out: &mut Terminal, element: &LayoutElement, depth: usize) {
    let fields = [
        ("resourceId", &element.resource_id),
        ("text", &element.text),
        ("contentDescription", &element.content_description),
    ];
    let named: Vec<_> = fields
        .iter()
        .filter_map(|(key, value)| Some(format!("{key}={:?}", value.as_ref()?)))
        .collect();
    let flags = [
        (element.clickable, " clickable"),
        (element.long_clickable, " longClickable"),
        (element.scrollable, " scrollable"),
        (element.focused, " focused"),
        (Some(!element.enabled), " disabled"),
    ];
    if !named.is_empty() {
        let flags: String = flags
            .into_iter()
            .filter(|flag| flag.0 == Some(true))
            .map(|flag| flag.1)
            .collect();
        out.plain("  ".repeat(depth))
            .plain(named.join(" "))
            .styled(Tone::Faint, flags)
            .end();
    }
    element
        .children
        .iter()
        .for_each(|child| present_element(out, child, depth + usize::from(!named.is_empty())));
}
