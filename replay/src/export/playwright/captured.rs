//! Writes what only a captured test has: init scripts, a fake clock and new sizes of the window.

use retap_store::{Purpose, Signal};

use super::file::Need;
use super::javascript::{Helper, string};
use super::writer::Writer;
use crate::export::steps::new_viewport;
use crate::run::verify::setup::{ClockCall, TestSetup};

impl Writer<'_> {
    /// Writes what the test did to a context before its first step. A script stays a string, so it never runs in Node.
    pub(super) fn captured_setup(&self, setup: &TestSetup, context: &str) -> Vec<String> {
        let calls = setup.clock_calls();
        let mut lines: Vec<String> = calls.iter().map(|call| statement(context, call)).collect();
        for source in setup.own_scripts() {
            let script = self.js.interpolated(source, Some(Helper::EscapeString));
            lines.push(format!("await {context}.addInitScript({script});"));
        }
        if !lines.is_empty() {
            self.need(Need::Context);
        }
        lines
    }

    /// Writes a step that changed the clock. One that only brought Playwright's own code into the page needs nothing.
    pub(super) fn clock_step(&self, source: &str) -> Vec<String> {
        let call = ClockCall::in_script(source);
        Vec::from_iter(call.map(|call| statement(&self.page(), &call)))
    }

    pub(super) fn resize(&self) -> Vec<String> {
        let Some(size) = self.planned().span.and_then(new_viewport) else {
            return Vec::new();
        };
        vec![format!(
            "await {}.setViewportSize({{ width: {}, height: {} }});",
            self.page(),
            size.width,
            size.height
        )]
    }

    /// The method that enters the step's text. A captured test that pressed keys did so for a reason.
    pub(super) fn typing_method(&self, text: &str) -> &'static str {
        let is_captured = self.plan.run.provenance().purpose == Purpose::Capture;
        let has_keys = self.has_signal(|signal| matches!(signal, Signal::Keystroke));
        // Playwright empties a field with the Delete key.
        if is_captured && has_keys && !text.is_empty() {
            "pressSequentially"
        } else {
            "fill"
        }
    }
}

fn statement(owner: &str, call: &ClockCall) -> String {
    let argument = match (call.time(), call.milliseconds) {
        (Some(time), _) if call.method == "install" => {
            format!("{{ time: {} }}", string(&time.to_string()))
        }
        (Some(time), _) => string(&time.to_string()),
        (None, Some(duration)) => duration.to_string(),
        (None, None) => String::new(),
    };
    format!("await {owner}.clock.{}({argument});", call.method)
}
