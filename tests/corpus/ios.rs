//! What simctl, xcodebuild and WebDriverAgent really printed.

use retap_engine::platform::ios::screen::Screen;
use retap_engine::platform::ios::{Simulator, listings, xcode};
use retap_store::{Element, Rect, Size};

fn text(path: &str) -> String {
    std::fs::read_to_string(retap_tests::corpus(&format!("ios/{path}"))).unwrap()
}

fn simulators(name: &str) -> Vec<Simulator> {
    listings::simulators(&text(&format!("simctl/{name}"))).unwrap()
}

fn screen(name: &str) -> Screen {
    let source = text(&format!("wda-source/{name}"));
    let value = serde_json::from_str::<serde_json::Value>(&source)
        .map(|envelope| envelope["value"].to_string());
    Screen::parse(&value.unwrap_or(source)).unwrap()
}

fn names(screen: &Screen, wanted: impl Fn(&Element) -> bool) -> Vec<&str> {
    screen
        .tree
        .elements
        .iter()
        .filter(|element| wanted(element))
        .map(Element::name)
        .collect()
}

#[test]
fn booted_simulators_come_newest_first() {
    let rows: Vec<_> = simulators("list-devices-booted-current.json")
        .into_iter()
        .map(|simulator| (simulator.udid, simulator.runtime, simulator.booted))
        .collect();
    let expected = [
        ("8B529975-BB5F-4ED5-8309-0FF04764BAE6", "iOS 27.2"),
        ("9C494274-5ECD-48D2-8C84-4FD1E470FC16", "iOS 26.5"),
    ];
    assert_eq!(
        rows,
        expected.map(|(udid, runtime)| (udid.to_owned(), runtime.to_owned(), true))
    );
}

#[test]
fn every_listing_gives_its_usable_ios_simulators_and_no_others() {
    for (name, count, first) in [
        ("list-all.json", 39, "iPhone 5s, iOS 11.3"),
        ("list-devices-old.json", 7, "iPhone 5s, iOS 12.1"),
        ("list-devices-unavailable.json", 7, "iPhone 5s, iOS 12.1"),
        (
            "list-devices-text.txt",
            38,
            "iPhone SE (3rd generation), iOS 17.2",
        ),
    ] {
        let found = simulators(name);
        assert_eq!(
            (
                found.len(),
                format!("{}, {}", found[0].name, found[0].runtime)
            ),
            (count, first.to_owned()),
            "{name}"
        );
    }
}

#[test]
fn runtimes_are_those_of_ios_that_can_be_used() {
    assert_eq!(
        listings::runtimes(&text("simctl/list-runtimes.json")).unwrap(),
        ["iOS 16.1", "iOS 17.0", "iOS 17.0", "iOS 17.2"]
    );
}

#[test]
fn an_old_style_property_list_gives_the_installed_apps() {
    let apps = listings::apps(&text("simctl/listapps.txt")).unwrap();
    let rows: Vec<_> = apps
        .iter()
        .map(|app| (&*app.bundle_id, &*app.executable, &*app.kind))
        .collect();
    assert_eq!(
        rows,
        [
            ("com.apple.webapp", "Web", "System"),
            ("dev.devicehubpro.fixture.apps", "AQAAppsFixture", "User")
        ]
    );
    assert!(apps[1].path.ends_with("/AQAAppsFixture.app"));
}

#[test]
fn the_likely_scheme_is_the_projects_own_for_ios() {
    for (name, count, expected) in [
        ("alamofire-xcode16", 7, "Alamofire iOS"),
        ("icecubes-xcode26", 27, "IceCubesApp"),
        ("kingfisher-xcode15", 5, "Kingfisher"),
        ("netnewswire-xcode26", 25, "NetNewsWire-iOS"),
    ] {
        let (project, schemes) =
            xcode::schemes(&text(&format!("xcodebuild/list-{name}.json"))).unwrap();
        assert_eq!(
            (
                schemes.len(),
                xcode::likely_scheme(&project, &schemes).as_deref()
            ),
            (count, Some(expected))
        );
    }
}

#[test]
fn a_pin_pad_has_its_buttons_in_points_and_no_label_as_an_id() {
    let screen = screen("pin-login.json");
    assert_eq!(
        (screen.tree.viewport, &*screen.tree.title),
        (
            Size {
                width: 402,
                height: 874
            },
            "Log in"
        )
    );
    let keys = [
        "Password login",
        "1",
        "2",
        "3",
        "4",
        "5",
        "6",
        "7",
        "8",
        "9",
        "0",
        "delete 1",
        "Forgot PIN?",
    ];
    assert_eq!(
        names(&screen, |element| element.clickable
            && element.hittable
            && element.id.is_empty()),
        keys
    );
    let five = screen
        .tree
        .elements
        .iter()
        .find(|element| element.label == "5")
        .unwrap();
    assert_eq!(
        five.bounds,
        Rect {
            x: 169,
            y: 551,
            width: 64,
            height: 65
        }
    );
}

#[test]
fn react_native_texts_are_listed_once_with_their_test_ids() {
    let screen = screen("react-native.json");
    assert_eq!(screen.tree.title, "MyPort");
    let status: Vec<_> = screen
        .tree
        .elements
        .iter()
        .filter(|element| element.text == "Scaffold is running.")
        .map(|element| &*element.id)
        .collect();
    assert_eq!(status, ["placeholder_status"]);
    assert_eq!(
        names(&screen, |element| element.clickable),
        ["!, Open debugger to view warnings."]
    );
}

#[test]
fn wrappers_do_not_repeat_their_childrens_labels() {
    let screen = screen("nested-duplicate-labels.xml");
    assert_eq!(screen.tree.title, "Welcome to the new FooBar app!");
    assert_eq!(
        names(&screen, |element| element.name().contains("Start Now")),
        ["Start Now"]
    );
    assert_eq!(
        names(&screen, |element| element.name().contains("happy")),
        ["We're happy to have you!"]
    );
}

#[test]
fn what_lies_under_a_sheet_is_listed_but_not_hittable() {
    let screen = screen("todo-app.xml");
    assert_eq!(screen.tree.title, "Welcome to ToDoList");
    assert_eq!(
        names(&screen, |element| element.clickable && element.hittable),
        ["Continue"]
    );
    let rows = [
        "All Tasks",
        "Today",
        "Tomorrow",
        "Next 7 Days",
        "Custom Interval",
        "Completed",
    ];
    assert_eq!(names(&screen, |element| element.role == "listitem"), rows);
}

#[test]
fn the_lock_screen_has_its_buttons_and_no_status_bar() {
    let screen = screen("lock-screen.xml");
    assert_eq!(
        screen.tree.viewport,
        Size {
            width: 375,
            height: 812
        }
    );
    let buttons: Vec<_> = screen
        .tree
        .elements
        .iter()
        .filter(|element| element.class == "Button")
        .map(|element| (&*element.id, &*element.label))
        .collect();
    assert_eq!(
        buttons,
        [
            ("flashlight-orb-button", "torch"),
            ("camera-orb-button", "Camera")
        ]
    );
    assert_eq!(
        names(&screen, |element| element.role == "text"),
        ["08:09", "Thursday 3 March"]
    );
}
