//! Flutter, React Native and Expo projects, with stand-ins for their tools.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use retap_engine::support::process::Supervised;
use retap_store::{Point, Rect, Size};
use retap_tests::android::{App, Notes, Phone, Reaction, SimulatedDevice, View};
use retap_tests::ios::Mac;
use retap_tests::small_app::APP_ID;
use retap_tests::{Sandbox, free_port, repository, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::flow::assert_has;
use crate::stand_ins::{
    android_module, flutter_project, put_first_on_path, script, text_of, write_apk,
};

const FLOW: &str = "steps:\n- assert_exists: All notes";
const NO_SCRIPT: &str =
    "Unable to load script.\n\nMake sure you're running Metro or that your bundle is packaged.";

/// A debug build of the small app. It fetches its script when it starts, and shows React Native's red box if it cannot.
struct DebugBuild {
    notes: Notes,
    metro_port: u16,
    has_script: bool,
}

impl DebugBuild {
    fn phone(metro_port: u16) -> Phone {
        Phone::with(Self {
            notes: Notes::default(),
            metro_port,
            has_script: false,
        })
    }

    fn fetch_script(&self) -> io::Result<String> {
        let mut metro = TcpStream::connect(("127.0.0.1", self.metro_port))?;
        metro.write_all(b"GET /from-the-app.bundle HTTP/1.0\r\n\r\n")?;
        let mut answer = String::new();
        metro.read_to_string(&mut answer)?;
        Ok(answer)
    }
}

impl App for DebugBuild {
    fn package(&self) -> &str {
        APP_ID
    }

    fn launch_activity(&self) -> String {
        self.notes.launch_activity()
    }

    fn start(&mut self, size: Size) {
        self.has_script = self
            .fetch_script()
            .is_ok_and(|answer| answer.contains("200 OK"));
        self.notes.start(size);
    }

    fn activity(&self) -> String {
        self.notes.activity()
    }

    fn views(&self) -> Vec<View> {
        if self.has_script {
            return self.notes.views();
        }
        let view = |class: &str, text: &str, y| View {
            class: format!("android.widget.{class}"),
            text: text.into(),
            bounds: Rect {
                x: 0,
                y,
                width: 300,
                height: 100,
            },
            ..View::default()
        };
        vec![
            view("TextView", NO_SCRIPT, 100),
            view("Button", "RELOAD\n(R, R)", 300),
        ]
    }

    fn touch(&mut self, point: Point, is_long: bool) -> Reaction {
        self.notes.touch(point, is_long)
    }

    fn back(&mut self) -> Reaction {
        self.notes.back()
    }
}

/// Makes the sandbox a React Native project as it is after a checkout, and returns the port of its Metro.
fn react_native_project(sandbox: &mut Sandbox, tool: &str, more_packages: &[&str]) -> u16 {
    let mut dependencies = json!({"react-native": "file:.packages/react-native"});
    for name in more_packages {
        dependencies[name] = format!("file:.packages/{name}").into();
    }
    for name in dependencies.as_object().unwrap().keys() {
        let package = json!({"name": name, "version": "1.0.0"});
        sandbox.write(
            &format!(".packages/{name}/package.json"),
            package.to_string(),
        );
    }
    let package =
        json!({"scripts": {"start": format!("{tool} start")}, "dependencies": dependencies});
    sandbox.write("package.json", package.to_string());
    sandbox.write("index.js", "registerComponent()");
    sandbox.write("flow.yml", FLOW);

    sandbox.write("android/app/build.gradle.kts", android_module());
    write_apk(sandbox, "android/.Debug.apk", &[]);
    write_apk(sandbox, "android/.Release.apk", &["index.android.bundle"]);
    let gradle = r#"set -e; test -d ../node_modules/react-native; echo "$*" >>../gradle.log
        variant=${1#:app:assemble}; mkdir -p app/build/outputs/apk; cp .$variant.apk app/build/outputs/apk/app-$variant.apk"#;
    sandbox.write("android/gradlew", gradle);
    sandbox.write("ios/Podfile", "");
    sandbox.write(
        "ios/Notes.xcodeproj/xcshareddata/xcschemes/Notes.xcscheme",
        "",
    );

    let pod = "set -e; test -d ../node_modules/react-native; echo \"$*\" >>../pod.log
        mkdir -p Pods Notes.xcworkspace; echo PODS | tee Podfile.lock >Pods/Manifest.lock";
    let tools = script(sandbox, ".tools/pod", pod).with_file_name("");
    symlink(
        repository("tests/fixtures/frameworks/metro.py"),
        tools.join(tool),
    )
    .unwrap();
    put_first_on_path(sandbox, &tools);
    let port = free_port();
    sandbox.set_env("RCT_METRO_PORT", port.to_string());
    port
}

/// A React Native project, and a device on which its debug build is installed.
fn react_native_on_android(tool: &str, more_packages: &[&str]) -> (SimulatedDevice, Sandbox, u16) {
    let mut sandbox = Sandbox::new();
    let port = react_native_project(&mut sandbox, tool, more_packages);
    let device = SimulatedDevice::start(DebugBuild::phone(port));
    sandbox.set_env("ADB_SERVER_SOCKET", device.adb.socket());
    (device, sandbox, port)
}

fn is_listening(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

#[test]
fn a_flutter_project_is_built_for_android_in_its_first_flavour() {
    let device = SimulatedDevice::start(Phone::default());
    let mut sandbox = device.sandbox();
    flutter_project(&mut sandbox);
    sandbox.write("flow.yml", FLOW);
    sandbox.json(0, &["run", "flow.yml", "--platform", "android"]);
    assert_eq!(device.calls("cmd package install").len(), 1);

    let flavours = r#"productFlavors { create("paid") { } create("free") { } }"#;
    sandbox.write(
        "mobile/android/app/build.gradle.kts",
        android_module() + flavours,
    );
    sandbox.write("mobile/lib/main_paid.dart", "");
    let build = ["build", "--platform", "android", "--no-install"];
    assert_has(
        &sandbox.json(0, &build)["artifact"],
        "mobile/build/app/outputs/flutter-apk/app-free-debug.apk",
    );
    sandbox.json(0, &[&build[..], &["--configuration", "paidDebug"]].concat());
    assert!(
        text_of(&sandbox, "mobile/flutter.log")
            .ends_with("--flavor paid --target lib/main_paid.dart\n")
    );

    sandbox.write("mobile/lib/main.dart", "broken");
    assert_has(
        &sandbox.json(3, &build)["failure"]["message"],
        "Undefined name 'broken'",
    );
}

#[test]
fn a_flutter_project_is_built_for_the_simulator() {
    let mac = Mac::new();
    mac.phone().installed = false;
    let mut sandbox = mac.sandbox();
    flutter_project(&mut sandbox);
    sandbox.write("flow.yml", FLOW);
    sandbox.json(0, &["run", "flow.yml", "--platform", "ios"]);
    sandbox.json(0, &["look", "--platform", "ios"]);
    assert_eq!(
        text_of(&sandbox, "mobile/flutter.log"),
        "build ios --simulator --debug\n"
    );
}

#[test]
fn react_native_on_android_has_metro_and_a_reversed_port_for_as_long_as_a_command_runs() {
    let (device, sandbox, port) = react_native_on_android("react-native", &[]);
    sandbox.json(0, &["run", "flow.yml", "--platform", "android"]);
    assert!(
        text_of(&sandbox, "gradle.log").contains(&format!("-PreactNativeDevServerPort={port}"))
    );
    let log = text_of(&sandbox, "metro.log");
    let asked: Vec<&str> = log.lines().collect();
    assert_eq!(
        asked[0],
        format!("react-native start --port {port} --host 127.0.0.1")
    );
    assert!(
        asked[1].starts_with("/index.bundle?platform=android&dev=true"),
        "{log}"
    );
    assert_eq!(asked[2], "/from-the-app.bundle");
    assert_eq!(device.calls("reverse:forward").len(), 1);
    assert!(!is_listening(port) && device.with(|phone| phone.reversed_ports.is_empty()));

    // A replay names only the app's id.
    sandbox.json(0, &["verify", "latest"]);

    sandbox.write("wait.yml", "steps:\n- wait: 60000");
    let mut waiting = sandbox.command(&["run", "wait.yml", "--app-id", APP_ID]);
    let mut retap = waiting
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the app has started again", || {
        text_of(&sandbox, "metro.log")
            .matches("from-the-app")
            .count()
            == 3
    });
    assert!(is_listening(port) && device.with(|phone| phone.reversed_ports.len() == 1));
    kill_process(Pid::from_child(&retap), Signal::INT).unwrap();
    retap.wait().unwrap();
    assert!(!is_listening(port) && device.with(|phone| phone.reversed_ports.is_empty()));
}

#[test]
fn the_projects_own_metro_is_used_and_left_running_but_another_projects_is_refused() {
    let (device, sandbox, port) = react_native_on_android("react-native", &[]);
    let start_metro_in = |folder| {
        let mut metro = Command::new(sandbox.path(".tools/react-native"));
        metro
            .args(["start", "--port", &port.to_string()])
            .current_dir(folder);
        let metro = Supervised::start(metro).unwrap();
        wait_until("Metro listens", || is_listening(port));
        metro
    };
    let look = ["look", "--platform", "android"];
    let other = start_metro_in(sandbox.path("ios"));
    assert_has(
        &sandbox.json(3, &look)["failure"]["message"],
        "the Metro of another project",
    );
    drop(other);

    let _own = start_metro_in(sandbox.path(""));
    device.with(|phone| phone.reversed_ports.insert(format!("tcp:{port}")));
    sandbox.json(0, &look);
    assert!(is_listening(port) && device.with(|phone| phone.reversed_ports.len() == 1));
}

#[test]
fn a_script_that_does_not_compile_is_a_failed_build_and_a_taken_port_is_named() {
    let (_device, mut sandbox, port) = react_native_on_android("expo", &["expo"]);
    sandbox.write("index.js", "broken(");
    let look = ["look", "--platform", "android"];
    let failure = sandbox.json(3, &look)["failure"].take();
    assert_eq!(failure["code"], "BUILD_FAILED");
    assert_has(&failure["message"], "Unexpected token (1:6)\n> 1 | broken(");
    let log = text_of(&sandbox, "metro.log");
    assert!(
        log.starts_with(&format!(
            "expo start --port {port} --localhost\n/.expo/.virtual-metro-entry.bundle?"
        )),
        "{log}"
    );
    assert!(!is_listening(port));

    let other_program = retap_tests::Server::start(axum::Router::new());
    let taken = other_program.url("").rsplit(':').next().unwrap().to_owned();
    sandbox.set_env("RCT_METRO_PORT", taken);
    assert_eq!(sandbox.json(3, &look)["failure"]["code"], "PORT_BUSY");
}

#[test]
fn an_app_that_cannot_load_its_script_is_a_fault_of_the_set_up_and_no_verdict() {
    let device = SimulatedDevice::start(DebugBuild::phone(free_port()));
    let sandbox = device.sandbox();
    let failure = sandbox.json(3, &["explore", APP_ID])["failure"].take();
    assert_eq!(failure["code"], "SERVER_FAILED");
    assert_has(&failure["message"], "Unable to load script");
    assert_has(&failure["hint"], "adb reverse");
    sandbox.json(2, &["ci", "--app-id", APP_ID]);
    assert!(device.calls("input").is_empty());
}

#[test]
fn a_crash_for_want_of_a_script_is_no_finding_either() {
    let mut phone = Phone::default();
    phone.before("uiautomator", |phone| {
        phone.crash(APP_ID, "java.lang.RuntimeException: Unable to load script.");
    });
    let device = SimulatedDevice::start(phone);
    let failure = device.sandbox().json(3, &["explore", APP_ID])["failure"].take();
    assert_eq!(failure["code"], "SERVER_FAILED");
}

#[test]
fn an_expo_project_with_a_dev_client_is_built_with_its_script_and_needs_no_metro() {
    let device = SimulatedDevice::start(Phone::default());
    let mut sandbox = device.sandbox();
    react_native_project(
        &mut sandbox,
        "expo",
        &["expo", "expo-dev-client", "react-dom"],
    );
    assert_eq!(
        sandbox.json(2, &["look"])["choices"]
            .as_array()
            .unwrap()
            .len(),
        2,
        "it has no web app"
    );
    sandbox.json(0, &["run", "flow.yml", "--platform", "android"]);
    assert!(text_of(&sandbox, "gradle.log").starts_with(":app:assembleRelease"));
    // With only an id to go by, the device says what kind of build it has.
    device.with(|phone| phone.is_debuggable = false);
    sandbox.json(0, &["look", APP_ID, "--platform", "android"]);
    assert_eq!(text_of(&sandbox, "metro.log"), "");

    for folder in ["android", "ios"] {
        std::fs::remove_dir_all(sandbox.path(folder)).unwrap();
    }
    assert_has(
        &sandbox.json(2, &["look"])["failure"]["hint"],
        "npx expo prebuild",
    );
    assert_has(
        &sandbox.json(0, &["ci", "install", "--dry-run"])["content"],
        "npx expo prebuild --platform android",
    );
}

#[test]
fn react_native_on_ios_gets_its_pods_once_and_keeps_its_id() {
    let mac = Mac::new();
    let mut sandbox = mac.sandbox();
    let port = react_native_project(&mut sandbox, "react-native", &[]);
    sandbox.json(0, &["init", "--target", "ios:ios/Notes.xcworkspace"]);
    sandbox.json(0, &["run", "flow.yml"]);
    assert!(mac.phone().called("-workspace"));
    sandbox.json(0, &["build"]);
    sandbox.json(0, &["verify", "latest"]);
    assert_eq!(text_of(&sandbox, "pod.log"), "install\n");
    assert_eq!(
        text_of(&sandbox, "metro.log")
            .matches("platform=ios")
            .count(),
        2
    );
    assert!(!is_listening(port));
}
