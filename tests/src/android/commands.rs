//! Stand-ins for Android's programs, with their real wording and their traps.

use std::io::{Cursor, Read};

use retap_store::Point;

use super::{DumpFault, Phone, uiautomator2};

/// `cli` is not Android's: it answers for the stand-in of Google's `android` command.
pub const PROGRAMS: &str =
    "am cat cli cmd dumpsys getprop input logcat pm ps rm screencap screenrecord uiautomator wm";

/// An exit code and the output.
pub type Answer = (u8, String);

pub fn run(phone: &mut Phone, words: &[&str]) -> Answer {
    let done = |text: String| (0, text);
    match words {
        ["getprop", "ro.build.version.sdk"] => done(format!("{}\n", phone.api_level)),
        ["getprop", "ro.product.model"] => done("Simulated\n".into()),
        ["wm", "size"] => done(format!(
            "Physical size: 9x9\nOverride size: {}x{}\n",
            phone.display.width, phone.display.height
        )),
        ["ps", "-A", "-o", "PID,NAME"] => {
            let rows: String = phone
                .processes
                .iter()
                .map(|(name, pid)| format!("{pid:>5} {name}\n"))
                .collect();
            done(format!("  PID NAME\n    1 init\n{rows}"))
        }
        ["rm", "-f", path] => (
            0,
            phone
                .files
                .remove(*path)
                .map_or(String::new(), |_| String::new()),
        ),
        ["cat", path] => phone.files.get(*path).map_or(
            (1, format!("cat: {path}: No such file or directory\n")),
            |it| done(it.clone()),
        ),
        ["logcat", "-d", "-v", "threadtime", "-t", count] => {
            done(phone.log[phone.log.len().saturating_sub(count.parse().unwrap())..].concat())
        }
        ["uiautomator", "dump", path] => dump(phone, path),
        ["cli", "layout"] => done(phone.read().flat_layout().to_string()),
        ["cli", "resolve", label] => match phone.screen().labelled(label[1..].parse().unwrap()) {
            Some(Point { x, y }) => done(format!("{x} {y}\n")),
            None => (1, "No such label\n".into()),
        },
        ["pm", "path", package] if phone.has_package(package) => {
            done(format!("package:/data/app/{package}/base.apk\n"))
        }
        ["pm", "path", _] => (1, String::new()),
        ["pm", "clear", package] => {
            phone.kill(package);
            phone
                .apps
                .iter_mut()
                .filter(|app| app.package() == *package)
                .for_each(|app| app.wipe());
            done("Success\n".into())
        }
        ["cmd", "package", "resolve-activity", "--brief", .., package] => {
            match phone.apps.iter().find(|app| app.package() == *package) {
                Some(app) => done(format!(
                    "priority=0 preferredOrder=0 match=0x108000\n{}\n",
                    component(package, &app.launch_activity())
                )),
                None => done("No activity found\n".into()),
            }
        }
        ["am", "force-stop", package] => {
            phone.server_is_running &= *package != uiautomator2::PACKAGE;
            phone.kill(package);
            done(String::new())
        }
        ["am", "start", "-W", arguments @ ..] => start(phone, arguments),
        ["dumpsys", arguments @ ..] => done(dumpsys(phone, arguments)),
        ["input", arguments @ ..] => input(phone, arguments),
        _ => (
            1,
            format!(
                "{}: the simulated device does not do that\n",
                words.join(" ")
            ),
        ),
    }
}

fn component(package: &str, activity: &str) -> String {
    format!(
        "{package}/{}",
        activity
            .strip_prefix(package)
            .filter(|rest| rest.starts_with('.'))
            .unwrap_or(activity)
    )
}

/// An APK is whichever missing package its manifest names, the longest first.
pub fn install(phone: &mut Phone, apk: &[u8]) -> Answer {
    let mut manifest = Vec::new();
    let read = zip::ZipArchive::new(Cursor::new(apk)).map(|mut apk| {
        apk.by_name("AndroidManifest.xml")
            .map(|mut it| it.read_to_end(&mut manifest))
            .is_ok()
    });
    if !read.is_ok_and(|has_manifest| has_manifest) {
        return (1, "Failure [INSTALL_PARSE_FAILED_NOT_APK]\n".into());
    }
    manifest.retain(|&byte| byte != 0);
    let manifest = String::from_utf8_lossy(&manifest);
    let named = phone
        .not_installed
        .iter()
        .filter(|package| manifest.contains(*package))
        .max_by_key(|package| package.len())
        .cloned();
    phone
        .not_installed
        .retain(|package| Some(package) != named.as_ref());
    (0, "Success\n".into())
}

/// A dump that fails exits 0 and leaves its file as it was.
fn dump(phone: &mut Phone, path: &str) -> Answer {
    let fault = phone.faults.dumps.pop_front().or(phone.faults.every_dump);
    let xml = match fault.or(phone.server_is_running.then_some(DumpFault::SecondClient)) {
        Some(DumpFault::NotIdle) => return (0, "ERROR: could not get idle state.\n".into()),
        Some(DumpFault::NullRoot) => {
            return (
                0,
                "ERROR: null root node returned by UiTestAutomationBridge.\n".into(),
            );
        }
        Some(DumpFault::SecondClient) => {
            let report = "FATAL EXCEPTION: main\nPID: 7777\njava.lang.IllegalStateException: UiAutomationService already registered!";
            phone.write_log(7777, 'E', "AndroidRuntime", report);
            return (137, "Killed \n".into());
        }
        Some(DumpFault::CutShort) => phone.read().xml(false)[..200].to_owned(),
        None => phone.read().xml(false),
    };
    phone.files.insert(path.to_owned(), xml);
    (0, format!("UI hierchary dumped to: {path}\n"))
}

fn start(phone: &mut Phone, arguments: &[&str]) -> Answer {
    let option = |name: &str| {
        arguments
            .windows(2)
            .find(|pair| pair[0] == name)
            .map(|pair| pair[1])
    };
    let found =
        phone
            .apps
            .iter()
            .position(|app| match option("-n").and_then(|it| it.split_once('/')) {
                Some((package, class)) => {
                    component(package, class) == component(app.package(), &app.launch_activity())
                }
                None => option("-a").is_some_and(|action| app.handles(action)),
            });
    let Some(app) = found.filter(|&app| phone.has_package(phone.apps[app].package())) else {
        let error = match option("-n") {
            Some(component) => {
                format!("Error type 3\nError: Activity class {{{component}}} does not exist.")
            }
            None => "Error: Activity not started, unable to resolve Intent { }".into(),
        };
        return (
            u8::from(phone.api_level >= 33),
            format!("Starting: Intent {{ }}\n{error}\n"),
        );
    };
    phone.start(app);
    let screen = phone.screen();
    let activity = component(&screen.package, &screen.activity);
    (
        0,
        format!(
            "Starting: Intent {{ }}\nStatus: ok\nLaunchState: COLD\nActivity: {activity}\nTotalTime: 1\nWaitTime: 1\nComplete\n"
        ),
    )
}

fn dumpsys(phone: &mut Phone, arguments: &[&str]) -> String {
    let (screen, is_up) = (phone.screen(), phone.keyboard_is_up);
    let closing = if phone.api_level == 33 { "}" } else { "" };
    let record = format!(
        "ActivityRecord{{5e6eeed u0 {}{closing} t8}}",
        component(&screen.package, &screen.activity)
    );
    match arguments {
        ["activity", "activities"] => {
            let paused = "ACTIVITY MANAGER ACTIVITIES\n    mLastPausedActivity: ActivityRecord{1a9349f u0 com.other/.Old t5}\n";
            let label = match phone.api_level {
                _ if phone.faults.null_focus > 0 => {
                    phone.faults.null_focus -= 1;
                    return format!("{paused}    mResumedActivity: null\n");
                }
                ..=28 => "ResumedActivity: ",
                29..=32 => "mResumedActivity: ",
                _ => "topResumedActivity=",
            };
            format!("{paused}    {label}{record}\n")
        }
        ["window", "displays"] => format!("  mCurrentFocus=null\n  mFocusedApp={record}\n"),
        ["window", "InputMethod"] if phone.api_level >= 29 => {
            format!(
                "    touchable region=SkRegion((0,{},{},{}))\n",
                phone.keyboard_top(),
                screen.size.width,
                screen.size.height
            )
        }
        ["input_method"] => {
            format!(
                "  mShowRequested={is_up} mInputShown={is_up}\n  mIsInputViewShown={is_up} mStatusIcon=0\n"
            )
        }
        ["input"] => format!("      SurfaceOrientation: {}\n", phone.quarter_turns),
        ["gfxinfo", package] if phone.processes.contains_key(*package) => {
            phone.frames += u64::from(phone.faults.spinning);
            format!(
                "Total frames rendered: {}\nJanky frames: 0 (0.00%)\n",
                phone.frames
            )
        }
        _ => String::new(),
    }
}

fn input(phone: &mut Phone, arguments: &[&str]) -> Answer {
    let point = |x: &str, y: &str| Point {
        x: x.parse().unwrap(),
        y: y.parse().unwrap(),
    };
    phone.frames += 1;
    match arguments {
        ["tap", x, y] => phone.touch(point(x, y), false),
        ["swipe", x, y, to_x, to_y, ms] if (x, y) == (to_x, to_y) => {
            phone.touch(point(x, y), ms.parse::<u32>().unwrap() >= 500)
        }
        ["swipe", x, y, to_x, to_y, _] => phone
            .front()
            .into_iter()
            .for_each(|app| app.swipe(point(x, y), point(to_x, to_y))),
        ["text", text, ..] if !text.is_ascii() => {
            return (255, "\nException occurred while executing 'text':\njava.lang.NullPointerException: Attempt to get length of null array\n".into());
        }
        ["text", text, ..] => {
            let mut text = text.replace("%s", " ").into_bytes();
            if phone.faults.swapped_texts > 0 && text.len() > 1 {
                phone.faults.swapped_texts -= 1;
                text.swap(0, 1);
            }
            phone.type_text(&String::from_utf8(text).unwrap());
        }
        ["keyevent", keys @ ..] => {
            keys.iter()
                .for_each(|key| match key.trim_start_matches("KEYCODE_") {
                    "4" | "BACK" => phone.back(),
                    "67" | "DEL" => drop(
                        phone
                            .front()
                            .and_then(|app| app.focused_field())
                            .and_then(String::pop),
                    ),
                    _ => {}
                })
        }
        _ => return (1, "Error: Unknown command\n".into()),
    }
    (0, String::new())
}
