//! What the stand-ins for `xcrun` and `xcodebuild` answer.

use std::convert::Infallible;
use std::path::Path;

use axum::body::Body;
use axum::extract::State;
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::{Phone, SIMULATORS, Shared, agent, write_app};
use crate::small_app::APP_ID;

/// The exit status and what is printed on standard error.
type Failure = (u8, String);

pub(super) async fn run(State(phone): State<Shared>, request: String) -> Body {
    // The stand-in sends its variables, one a line, and then its command line, with a zero byte before each word.
    let (variables, words) = request.split_once('\0').unwrap();
    let words: Vec<&str> = words.split('\0').collect();
    phone
        .lock()
        .unwrap()
        .calls
        .push(variables.replace('\n', " ") + &words.join(" "));
    let first_output = |line: &str| stream::iter([Ok::<_, Infallible>(format!("0\n{line}\n"))]);
    match words[..] {
        [
            "xcrun",
            "simctl",
            "spawn",
            _,
            "log",
            "stream",
            "--style",
            "ndjson",
            "--predicate",
            _,
        ] => {
            let log = phone.lock().unwrap().log.subscribe();
            let lines = stream::unfold(log, |mut log| async {
                Some((Ok(log.recv().await.ok()? + "\n"), log))
            });
            Body::from_stream(first_output("Filtering the log data").chain(lines))
        }
        ["xcodebuild", "test-without-building", ..] => {
            let variable = |name: &str| {
                variables
                    .lines()
                    .find_map(|line| line.strip_prefix(name)?.strip_prefix('='))
                    .unwrap()
            };
            let commands = format!("{}:{}", variable("USE_IP"), variable("USE_PORT"));
            let frames = format!("{}:{}", variable("USE_IP"), variable("MJPEG_SERVER_PORT"));
            agent::start(&phone, &commands, &frames).await;
            Body::from_stream(
                first_output(&format!("ServerURLHere->http://{commands}<-ServerURLHere"))
                    .chain(stream::pending()),
            )
        }
        _ => {
            let mut phone = phone.lock().unwrap();
            let outcome = match &words[..] {
                ["xcrun", "simctl", rest @ ..] => simctl(&mut phone, rest),
                rest => xcodebuild(&phone, rest),
            };
            let (status, text) = match outcome {
                Ok(text) => (0, text),
                Err(failure) => failure,
            };
            format!("{status}\n{text}").into()
        }
    }
}

fn simctl(phone: &mut Phone, words: &[&str]) -> Result<String, Failure> {
    let simulator = SIMULATORS.iter().position(|(_, udid)| words.contains(udid));
    match (words, simulator) {
        (["list", "-j", "devices"], _) => {
            let state = |booted| if booted { "Booted" } else { "Shutdown" };
            let row = |((name, udid), booted)| json!({"name": name, "udid": udid, "state": state(booted), "isAvailable": true});
            let rows: Vec<_> = SIMULATORS.into_iter().zip(phone.booted).map(row).collect();
            return Ok(
                json!({"devices": {"com.apple.CoreSimulator.SimRuntime.iOS-18-2": rows}})
                    .to_string(),
            );
        }
        (["list", "-j", "runtimes"], _) => {
            return Ok(
                json!({"runtimes": [{"name": "iOS 18.2", "isAvailable": true}]}).to_string(),
            );
        }
        (_, None) => return Err((148, "Invalid device".into())),
        (["boot", _], Some(simulator)) if !phone.booted[simulator] => {
            phone.booted[simulator] = true
        }
        (["boot", _], _) => {
            return Err((149, "Unable to boot device in current state: Booted".into()));
        }
        (_, Some(simulator)) if !phone.booted[simulator] => {
            return Err((149, "Unable to lookup in current state: Shutdown".into()));
        }
        (["bootstatus", _, "-b"] | ["status_bar", ..], _) => {}
        (["listapps", _], _) => {
            let path = phone.folder.join("Notes.app");
            let entry = format!(
                r#""{APP_ID}" = {{ ApplicationType = User; CFBundleExecutable = Notes; CFBundleIdentifier = "{APP_ID}"; Path = {path:?}; }};"#
            );
            return Ok(format!(
                "{{\n{}\n}}\n",
                if phone.installed { &entry } else { "" }
            ));
        }
        (["install", _, app], _) if Path::new(app).join("Info.plist").is_file() => {
            phone.installed = true;
            phone.pid = None;
        }
        (["uninstall", _, APP_ID], _) => {
            phone.app.wipe();
            phone.installed = false;
            phone.pid = None;
            phone.camera_allowed = None;
        }
        (["launch", rest @ ..], _) if rest.contains(&APP_ID) && phone.installed => {
            let restarts = rest[0] == "--terminate-running-process";
            let pid = match phone.pid {
                Some(pid) if !restarts => pid,
                _ => phone.start_app(),
            };
            return Ok(format!("{APP_ID}: {pid}\n"));
        }
        (["launch", ..], _) => {
            return Err((4, "The request to open the application failed".into()));
        }
        (
            [
                "terminate",
                _,
                "com.facebook.WebDriverAgentRunner.xctrunner",
            ],
            _,
        ) => phone.stop_agent(),
        (["openurl", ..], _) => return Err((115, "The operation couldn’t be completed".into())),
        _ => return Err((64, format!("simctl does not know {words:?}"))),
    }
    Ok(String::new())
}

fn xcodebuild(phone: &Phone, words: &[&str]) -> Result<String, Failure> {
    let products = phone.folder.join("DerivedData/Debug-iphonesimulator");
    let container = words
        .windows(2)
        .find(|pair| ["-project", "-workspace"].contains(&pair[0]))
        .map(|pair| pair[1]);
    match words {
        [_, "-version"] => Ok("Xcode 16.2\nBuild version 16C5032a\n".into()),
        _ if !container.is_some_and(|path| Path::new(path).is_dir()) => {
            Err((66, "xcodebuild: error: no such project".into()))
        }
        [_, "build-for-testing", ..] => Ok("** TEST BUILD SUCCEEDED **\n".into()),
        [.., "-list", "-json"] => {
            Ok(json!({"project": {"name": "Notes", "schemes": ["Kit", "Notes"]}}).to_string())
        }
        _ if !words.windows(2).any(|pair| pair == ["-scheme", "Notes"]) => {
            Err((65, "xcodebuild: error: no such scheme".into()))
        }
        [.., "-showBuildSettings", "-json"] => {
            let settings = json!({"TARGET_BUILD_DIR": products, "FULL_PRODUCT_NAME": "Notes.app", "PRODUCT_BUNDLE_IDENTIFIER": APP_ID});
            Ok(
                json!([{"action": "build", "target": "Notes", "buildSettings": settings}])
                    .to_string(),
            )
        }
        [.., "build"] if phone.build_fails => {
            let noise = "CompileSwift normal arm64\n".repeat(100);
            Err((
                65,
                format!(
                    "Notes/List.swift:12:5: error: cannot find 'rows' in scope\n{noise}** BUILD FAILED **\n"
                ),
            ))
        }
        [.., "build"] => {
            write_app(&products.join("Notes.app"));
            Ok("** BUILD SUCCEEDED **\n".into())
        }
        _ => Err((64, format!("xcodebuild does not know {words:?}"))),
    }
}
