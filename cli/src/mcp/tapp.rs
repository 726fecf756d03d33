//! Tapp's tools that retap has under other names.

/// The name of retap's tool, and those of Tapp's tools that it replaces, all without their prefix.
const SUCCESSORS: &[(&str, &[&str])] = &[
    ("explore", &["run_qa", "capture"]),
    ("look", &["open_app", "screenshot", "ui_tree"]),
    (
        "session",
        &[
            "session_start",
            "session_act",
            "session_end",
            "flow_save",
            "flow_generate",
        ],
    ),
    ("run", &["flow_run"]),
    (
        "report",
        &["map", "list_captures", "capture_summary", "parse_markers"],
    ),
    (
        "build",
        &["install_app", "list_simulators", "boot_simulator"],
    ),
    ("doctor", &["health"]),
];

pub fn successor_of(name: &str) -> Option<&'static str> {
    let (successor, _) = SUCCESSORS
        .iter()
        .find(|(_, replaced)| replaced.contains(&name))?;
    Some(successor)
}
