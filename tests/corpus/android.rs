//! What real devices printed, TapHound's own files, and a real app played from its trace.

use std::fs;

use retap_engine::platform::android::screen::{android_cli, hierarchy};
use retap_engine::platform::android::{adb, logcat, start_failure, status};
use retap_engine::screen::locate::{self, IntendedUse};
use retap_store::{Element, Signal, Size, Tree};
use retap_tests::android::{Phone, SimulatedDevice, Trace};
use retap_tests::{Sandbox, corpus};
use serde_json::json;

fn text(path: &str) -> String {
    fs::read_to_string(corpus("android").join(path)).unwrap()
}

fn names(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(corpus(folder)).unwrap();
    let names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    assert!(!names.is_empty());
    names
}

fn tree(path: &str) -> Result<Tree, String> {
    let layout = hierarchy::parse(&fs::read(corpus("android").join(path)).unwrap())?;
    Ok(layout.into_tree(
        Size {
            width: 1440,
            height: 3200,
        },
        "",
    ))
}

#[test]
fn every_dump_gives_all_its_nodes_and_each_control_can_be_found_again() {
    for name in names("android/uiautomator") {
        let path = format!("uiautomator/{name}");
        let tree = tree(&path).unwrap();
        let xml = text(&path);
        let count = |is_counted: fn(&Element) -> bool| {
            tree.elements
                .iter()
                .filter(|element| is_counted(element))
                .count()
        };
        assert_eq!(tree.elements.len(), xml.matches("<node").count(), "{name}");
        assert_eq!(
            count(|element| element.clickable),
            xml.matches(" clickable=\"true\"").count(),
            "{name}"
        );
        assert_eq!(
            count(|element| element.editable),
            xml.matches("widget.EditText\"").count(),
            "{name}"
        );
        for index in (0..tree.elements.len()).filter(|&index| tree.elements[index].is_control()) {
            assert_eq!(
                locate::resolve(
                    &locate::describe(&tree, index),
                    &tree,
                    IntendedUse::Anything
                ),
                Some(index),
                "{name}"
            );
        }
    }
}

#[test]
fn the_traps_of_each_toolkit_are_read_rightly() {
    let elements = |name: &str| tree(&format!("uiautomator/{name}.xml")).unwrap().elements;
    assert!(
        elements("compose-emoji")
            .iter()
            .any(|element| element.text.contains('📷'))
    );
    assert!(
        elements("compose-form-scrolled")
            .iter()
            .any(|element| element.clickable
                && element.text.is_empty()
                && element.description.is_empty()
                && !element.label.is_empty())
    );
    assert!(
        elements("flutter-tabs")
            .iter()
            .any(|element| element.label.contains('\n'))
    );
    assert_eq!(
        tree("uiautomator/flutter-tabs.xml").unwrap().title,
        "Termux IDE"
    );
    let native = elements("react-native-settings");
    assert_eq!(native.iter().filter(|element| !element.hittable).count(), 8);
    assert!(native.iter().any(|element| element.secure
        && element.placeholder() == "sk-..."
        && element.value.as_ref().unwrap().starts_with('•')));
}

#[test]
fn appiums_sources_parse_and_the_malformed_ones_say_why() {
    for name in names("android/appium-source") {
        let path = format!("appium-source/{name}");
        match name.as_str() {
            "qr-signin-bad-encoding.xml" => {
                let elements = tree(&path).unwrap().elements;
                assert!(
                    elements
                        .iter()
                        .any(|element| element.text.contains('\u{fffd}'))
                );
            }
            "wikipedia-feed.xml" => assert!(tree(&path).unwrap_err().contains("a second document")),
            _ => assert_eq!(
                tree(&path).unwrap().elements.len(),
                text(&path).matches(" bounds=").count(),
                "{name}"
            ),
        }
    }
    let listed = android_cli::parse(
        &fs::read(corpus("taphound/layouts/android-cli-layout-output.json")).unwrap(),
    )
    .unwrap();
    let read: Vec<_> = listed
        .nodes
        .iter()
        .map(|node| (node.id.as_str(), node.bounds.center().y, node.scrollable))
        .collect();
    assert_eq!(
        read,
        [("open_search", 1200, false), ("results", 1200, true)]
    );
}

#[test]
fn crashes_are_attributed_to_their_own_apps() {
    let crashes = |name: &str, package: &str| -> Vec<String> {
        let mut filter = logcat::LogcatFilter::new(package);
        let mut signals = Vec::new();
        for line in text(&format!("logcat/{name}.txt"))
            .lines()
            .filter(|line| !line.contains("--------- beginning") && !line.trim().is_empty())
        {
            signals.extend(
                filter.take(logcat::parse_line(line).unwrap_or_else(|| panic!("{name}: {line}"))),
            );
        }
        signals.extend(filter.finish_reports());
        signals
            .into_iter()
            .filter_map(|signal| match signal {
                Signal::Crash { message, .. } => Some(message),
                _ => None,
            })
            .collect()
    };
    let java = crashes("java-crash", "max.ohm.noai");
    assert!(
        java.len() == 2
            && java[0].starts_with("java.lang.IllegalArgumentException: Only VectorDrawables"),
        "{java:?}"
    );
    assert_eq!(crashes("java-crash", "max.ohm.oneai").len(), 1);
    for name in ["native-crash-api27", "native-crash-process-name"] {
        let log = text(&format!("logcat/{name}.txt"));
        let package = log
            .split(">>> ")
            .nth(1)
            .unwrap()
            .split([' ', ':'])
            .next()
            .unwrap();
        assert_eq!(
            crashes(name, package),
            ["native crash: signal 11 (SIGSEGV)"]
        );
    }
    assert_eq!(
        crashes("anr-api27", "name.mlopatkin.shuttle"),
        ["not responding: Input dispatching timed out"]
    );
    for name in names("android/logcat") {
        assert_eq!(crashes(name.trim_end_matches(".txt"), "max.ohm"), [""; 0]);
    }
}

#[test]
fn dumpsys_is_read_at_every_api_level() {
    let dumpsys = |name: &str| text(&format!("dumpsys/{name}.txt"));
    let people = "com.android.contacts/com.android.contacts.activities.PeopleActivity";
    let settings = "com.android.settings/com.android.settings.Settings";
    let cases = [
        ("activities-api28-tail", people),
        ("activities-api30-head", people),
        (
            "activities-api34-head",
            "com.google.android.contacts/com.google.android.apps.contacts.activities.OnboardingSignInActivity",
        ),
        (
            "window-focus-null-api33",
            "dev.averi.lab/dev.averi.lab.MainActivity",
        ),
        ("window-focus-two-displays-api33", settings),
        ("window-windows-api26", settings),
        ("window-windows-api28", settings),
    ];
    for (name, expected) in cases {
        assert_eq!(
            status::foreground(&dumpsys(name)).as_deref(),
            Some(expected),
            "{name}"
        );
    }
    for name in [
        "window-windows-api29",
        "window-windows-api30",
        "window-windows-api33",
        "window-windows-api36",
        "window-with-popup",
    ] {
        assert_eq!(
            status::foreground(&dumpsys(name)).is_some(),
            dumpsys(name).contains("mFocusedApp="),
            "{name}"
        );
    }
    assert_eq!(
        status::keyboard_top(
            dumpsys("window-windows-api33")
                .split("u0 InputMethod}:")
                .nth(1)
                .unwrap()
        ),
        Some(2274)
    );
    assert_eq!(
        ["input-method-shown-api35", "input-method-hidden-api33"]
            .map(|name| status::is_keyboard_shown(&dumpsys(name))),
        [true, false]
    );
    assert_eq!(
        ["gfxinfo-a", "gfxinfo-b"].map(|name| status::frames_rendered(&dumpsys(name))),
        [Some(21), Some(35360)]
    );
}

#[test]
fn device_listings_and_the_failures_of_commands_are_read() {
    let states = |name| -> Vec<_> {
        adb::parse_devices(&text(name))
            .into_iter()
            .map(|device| (device.state, device.model.is_some()))
            .collect()
    };
    assert_eq!(
        states("adb/devices-l-one.txt"),
        [("device".to_owned(), true)]
    );
    assert_eq!(states("adb/devices-l-two.txt").len(), 2);
    assert_eq!(
        states("adb/devices-l-offline-unauthorized.txt"),
        [
            ("offline".to_owned(), true),
            ("unauthorized".to_owned(), false)
        ]
    );
    for name in names("android/adb")
        .into_iter()
        .filter(|name| !name.starts_with("devices"))
    {
        let has_failed = ["unresolved", "no-such", "nonascii"]
            .iter()
            .any(|word| name.contains(word));
        assert_eq!(
            start_failure(&text(&format!("adb/{name}"))).is_some(),
            has_failed,
            "{name}"
        );
    }
}

#[test]
fn taphounds_journeys_and_config_validate_and_its_older_and_later_files_are_refused_with_the_cause()
{
    let validate = |exit_code, path: &str| {
        Sandbox::new().json(
            exit_code,
            &["validate", corpus("taphound").join(path).to_str().unwrap()],
        )
    };
    assert_eq!(
        validate(0, "journeys")["results"].as_array().unwrap().len(),
        names("taphound/journeys").len()
    );
    assert_eq!(
        validate(0, "demo/journeys/generated-search.json")["results"][0]["kind"],
        "journey"
    );
    assert_eq!(
        validate(0, "demo/config.json")["configs"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert!(
        validate(2, "legacy/taphound.config.json")["failure"]["hint"]
            .as_str()
            .unwrap()
            .contains("older config")
    );
    assert!(
        validate(2, "demo/journeys/acceptance-binding.json")["failure"]["hint"]
            .as_str()
            .unwrap()
            .contains("`markerId`")
    );
}

#[test]
fn a_journey_passes_on_my_expenses() {
    let trace = Trace::read(&corpus("android/traces/myexpenses-api29"));
    let display = trace.display();
    let mut phone = Phone::with(trace);
    phone.display = display;
    phone.api_level = 29;
    // The device in the trace was turned on its side once the third tap had ended the onboarding.
    for quarter_turns in [0, 0, 1] {
        phone.before("input tap", move |phone| {
            phone.quarter_turns = quarter_turns
        });
    }
    let device = SimulatedDevice::start(phone);
    let activity = |name: &str| format!("org.totschnig.myexpenses.activity.{name}");
    let click = |before, locator, after| json!({"action": "click", "locator": locator, "activity": {"before": activity(before), "after": activity(after)}});
    let steps = [
        click(
            "OnboardingActivity",
            json!({"resourceId": "suw_navbar_next"}),
            "OnboardingActivity",
        ),
        click(
            "OnboardingActivity",
            json!({"text": "Next"}),
            "OnboardingActivity",
        ),
        click(
            "OnboardingActivity",
            json!({"text": "Get start", "match": "startsWith"}),
            "MyExpenses",
        ),
        click("MyExpenses", json!({"resourceId": "fab"}), "ExpenseEdit"),
    ];
    let sandbox = device.sandbox();
    sandbox.write(
        "journey.json",
        json!({"version": 1, "name": "Onboarding", "steps": steps}).to_string(),
    );
    let app = [
        "--package",
        "org.totschnig.myexpenses.debug",
        "--activity",
        &activity("SplashActivity"),
    ];
    sandbox.json(
        0,
        &[&["verify", "--journey", "journey.json"], &app[..]].concat(),
    );
}
