//! What adb, UiAutomator, WebDriverAgent and Xcode's tools print, and what is then made of a screen.

use std::fs;
use std::path::Path;

use retap_engine::platform::android::screen::{Layout, android_cli, hierarchy};
use retap_engine::platform::android::status::{self, Status};
use retap_engine::platform::android::{WindowState, adb, logcat, start_failure};
use retap_engine::platform::ios::screen::Screen;
use retap_engine::platform::ios::{listings, xcode};
use retap_engine::screen::locate::{self, IntendedUse};
use retap_engine::screen::state::StateIndex;
use retap_engine::screen::{name, outline};
use retap_replay::taphound::journey::layout;
use retap_store::{Signal, Size, Tree};

use crate::campaign::{Campaign, seeds, unless_refused};

const PACKAGE: &str = "dev.retap.notes";

fn text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}

/// Does with a screen what a step, an exploration and a Journey do.
fn use_screen(tree: &Tree) {
    outline::lines(tree);
    name::all(tree);
    layout::layout_of(tree);
    StateIndex::default().place(tree, None);
    for (index, element) in tree
        .elements
        .iter()
        .enumerate()
        .filter(|(_, element)| element.is_control())
        .take(30)
    {
        let locator = locate::describe(tree, index);
        assert_eq!(
            locate::resolve(&locator, tree, IntendedUse::Anything),
            Some(index),
            "{locator:?} misses {element:?}"
        );
        layout::locator_for(tree, index);
        element.bounds.center();
        element.bounds.visible_in(tree.viewport);
    }
}

fn use_layout(layout: Result<Layout, String>) -> bool {
    let location = format!("{PACKAGE}/{PACKAGE}.MainActivity");
    let Ok(layout) = layout else {
        return false;
    };
    let size = Size {
        width: 1080,
        height: 2400,
    };
    use_screen(&layout.into_tree(size, &location));
    true
}

#[test]
fn android_screens_in_xml() {
    Campaign::new("uiautomator", 600).run_mutated("dump.xml", seeds("android", ".xml"), |path| {
        use_layout(hierarchy::parse(&fs::read(path).unwrap()))
    });
}

#[test]
fn android_screens_in_json() {
    Campaign::new("android-cli", 600).run_mutated(
        "layout.json",
        seeds("android", ".json"),
        |path| use_layout(android_cli::parse(&fs::read(path).unwrap())),
    );
}

#[test]
fn logcat_lines() {
    Campaign::new("logcat", 600).run_mutated("logcat.txt", seeds("android", "logcat"), |path| {
        let mut filter = logcat::LogcatFilter::new(PACKAGE);
        let mut signals: Vec<_> = text(path)
            .lines()
            .filter_map(logcat::parse_line)
            .flat_map(|line| filter.take(line))
            .collect();
        signals.extend(filter.learn(&[4100]));
        signals.extend(filter.finish_reports());
        signals
            .iter()
            .any(|signal| matches!(signal, Signal::Crash { .. }))
    });
}

#[test]
fn android_shell_output() {
    Campaign::new("shell", 600).run_mutated("shell.txt", seeds("android", "shell"), |path| {
        let text = text(path);
        adb::parse_devices(&text);
        start_failure(&text);
        status::keyboard_top(&text);
        WindowState::parse(&text, PACKAGE).pid.is_some()
            && Status::parse(&text, PACKAGE).package() == PACKAGE
    });
}

#[test]
fn ios_screens() {
    Campaign::new("wda", 600).run_mutated("source.txt", seeds("ios", "source"), |path| {
        Screen::parse(&text(path))
            .map(|screen| use_screen(&screen.tree))
            .is_ok()
    });
}

#[test]
fn xcode_listings() {
    Campaign::new("xcode", 600).run_mutated("listing.txt", seeds("ios", "listing"), |path| {
        let text = text(path);
        let scheme = unless_refused(xcode::schemes(&text))
            .map(|(name, schemes)| xcode::likely_scheme(&name, &schemes));
        let simulators = unless_refused(listings::simulators(&text));
        let runtimes = unless_refused(listings::runtimes(&text));
        let apps = unless_refused(listings::apps(&text));
        scheme.is_some() || simulators.is_some() || runtimes.is_some() || apps.is_some()
    });
}
