//! The types of finding, and what the gate and a recheck need to know about each.

/// How a type of finding comes to light.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// Something happened, such as an exception or a failed request. Every run shows it.
    Event,
    /// A screen was judged, which happens only in a run that looks for faults.
    Screen,
    /// The page's markup was inspected, whatever action led to the page.
    Inspection,
}

pub(super) struct FindingType {
    pub name: &'static str,
    pub source: Source,
    /// Its target is the path of a request, so a successful GET of that path resolves it.
    pub is_about_a_path: bool,
    /// A failed request or an unsent form can cause it, so it is dropped if retap held back a write.
    pub may_follow_a_held_write: bool,
    /// It comes from comparing a run with a baseline, so no single run shows it.
    pub needs_a_baseline: bool,
}

const FINDING_TYPES: &[FindingType] = &[
    FindingType::new("anchor_missing", Source::Inspection),
    FindingType::new("auth_failed", Source::Event),
    FindingType::new("blank_screen", Source::Screen).after_a_held_write(),
    FindingType::new("broken_image", Source::Inspection).about_a_path(),
    FindingType::new("broken_link", Source::Event).about_a_path(),
    FindingType::new("console_error", Source::Screen).after_a_held_write(),
    FindingType::new("content_collapse", Source::Screen).against_a_baseline(),
    FindingType::new("crash", Source::Event),
    FindingType::new("dangling_aria_controls", Source::Inspection),
    FindingType::new("empty_pane", Source::Screen).after_a_held_write(),
    FindingType::new("endless_loading", Source::Screen).after_a_held_write(),
    FindingType::new("error_surface", Source::Screen).after_a_held_write(),
    FindingType::new("flow_assertion_failed", Source::Event),
    FindingType::new("garbled_text", Source::Inspection).after_a_held_write(),
    FindingType::new("horizontal_overflow", Source::Inspection),
    FindingType::new("js_exception", Source::Event).after_a_held_write(),
    FindingType::new("lost_input", Source::Screen).after_a_held_write(),
    FindingType::new("lost_save", Source::Screen).after_a_held_write(),
    FindingType::new("missing_asset", Source::Event).about_a_path(),
    FindingType::new("mixed_content", Source::Inspection),
    FindingType::new("network_error", Source::Event).about_a_path(),
    FindingType::new("placeholder_link", Source::Inspection),
    FindingType::new("screen_unreachable", Source::Screen).against_a_baseline(),
    FindingType::new("stuck_dialog", Source::Screen).after_a_held_write(),
    FindingType::new("unanswered_request", Source::Screen),
    FindingType::new("unnamed_control", Source::Inspection),
    FindingType::new("unreachable_control", Source::Inspection),
    FindingType::new("unresponsive_element", Source::Screen).after_a_held_write(),
    FindingType::new("unwired_control", Source::Inspection),
];

/// Stands for a type from another release or another tool's baseline.
const UNKNOWN: FindingType = FindingType::new("", Source::Event);

impl FindingType {
    pub fn named(name: &str) -> &'static Self {
        let known = FINDING_TYPES.iter().find(|known| known.name == name);
        known.unwrap_or(&UNKNOWN)
    }

    const fn new(name: &'static str, source: Source) -> Self {
        Self {
            name,
            source,
            is_about_a_path: false,
            may_follow_a_held_write: false,
            needs_a_baseline: false,
        }
    }

    const fn about_a_path(mut self) -> Self {
        self.is_about_a_path = true;
        self
    }

    const fn after_a_held_write(mut self) -> Self {
        self.may_follow_a_held_write = true;
        self
    }

    const fn against_a_baseline(mut self) -> Self {
        self.needs_a_baseline = true;
        self
    }
}

/// Returns the types that one run can show, which are those that `assert_no_finding` takes.
pub fn finding_type_names() -> Vec<&'static str> {
    let of_one_run = FINDING_TYPES.iter().filter(|known| !known.needs_a_baseline);
    of_one_run.map(|known| known.name).collect()
}
