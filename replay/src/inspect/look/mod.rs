//! `look RUN`: shows what a recorded run's screens looked like.
//!
//! `recorded` answers the request. `moment` reads `--at`, `storyboard` chooses the frames for
//! `--frames`, and `sheet` lays them out. `elements` lists a tree, for a run and for a live target
//! alike.

pub(crate) mod elements;
mod moment;
mod recorded;
mod sheet;
mod storyboard;

use std::path::Path;

pub use elements::ElementView;
pub use recorded::{RunLook, RunRequest, ScreenEntry, Source, at_run};

/// Whether the word after `look` is a `RUN` rather than a `TARGET`.
pub fn is_run_reference(subject: &str) -> bool {
    let path = Path::new(subject);
    let is_id = subject.starts_with(|first: char| first.is_ascii_digit())
        && subject
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || character == '-');
    let is_bundle = path
        .extension()
        .is_some_and(|extension| extension == "retap")
        && !subject.contains("://");
    subject == "latest" || (is_id && !path.exists()) || (is_bundle && !path.is_dir())
}

#[cfg(test)]
mod tests {
    use super::is_run_reference;

    #[test]
    fn a_run_is_told_from_a_target() {
        for run in ["latest", "20261225-19", "2026", "evidence/failure.retap"] {
            assert!(is_run_reference(run), "{run}");
        }
        for target in [
            "http://a.test/x.retap",
            "127.0.0.1:8000",
            "localhost:3000",
            "com.example.app",
            ".",
            "a.apk",
        ] {
            assert!(!is_run_reference(target), "{target}");
        }
    }
}
