//! Stand-ins for Android's programs, with their real output and their quirks.

use std::io::{Cursor, Read};

use retap_store::Point;
use sha2::{Digest, Sha256};

use super::view::XmlDialect;
use super::{DumpFault, Phone, SystemWindow, uiautomator2};

/// `cli` is not Android's: it answers for the stand-in of Google's `android` command.
pub const PROGRAMS: &str = "am cat cli cmd dumpsys getprop input logcat pm ps rm screencap screenrecord sha256sum uiautomator wm";

const LONG_PRESS_MS: u32 = 500;

/// An exit code and the output.
pub type Answer = (u8, String);

pub fn run(phone: &mut Phone, words: &[&str]) -> Answer {
    let success = |text: String| (0, text);
    match words {
        ["getprop", "ro.build.version.sdk"] => success(format!("{}\n", phone.api_level)),
        ["getprop", "ro.product.model"] => success("Simulated\n".into()),
        ["wm", "size"] => success(format!(
            "Physical size: 9x9\nOverride size: {}x{}\n",
            phone.display.width, phone.display.height
        )),
        ["wm", "dismiss-keyguard"] => {
            phone.system.dismiss_keyguard();
            success(String::new())
        }
        ["sha256sum", path] => match phone.files.get(*path) {
            Some(content) => success(format!("{:x}  {path}\n", Sha256::digest(content))),
            None => (1, format!("sha256sum: {path}: No such file or directory\n")),
        },
        ["ps", "-A", "-o", "PID,NAME"] => {
            let rows: String = phone
                .processes
                .iter()
                .map(|(name, pid)| format!("{pid:>5} {name}\n"))
                .collect();
            success(format!("  PID NAME\n    1 init\n{rows}"))
        }
        ["rm", "-f", path] => {
            phone.files.remove(*path);
            success(String::new())
        }
        ["cat", path] => match phone.files.get(*path) {
            Some(content) => success(content.clone()),
            None => (1, format!("cat: {path}: No such file or directory\n")),
        },
        ["logcat", "-d", "-v", "threadtime", "-t", count] => {
            let first = phone.log.len().saturating_sub(count.parse().unwrap());
            success(phone.log[first..].concat())
        }
        ["uiautomator", "dump", path] => dump(phone, path),
        ["cli", "layout"] if phone.nests_cli_layout => {
            success(phone.read().nested_layout().to_string())
        }
        ["cli", "layout"] => success(phone.read().flat_layout().to_string()),
        ["cli", "resolve", label] => match phone.screen().labelled(label[1..].parse().unwrap()) {
            Some(Point { x, y }) => success(format!("{x} {y}\n")),
            None => (1, "No such label\n".into()),
        },
        ["pm", "path", package] if phone.has_package(package) => {
            success(format!("package:/data/app/{package}/base.apk\n"))
        }
        ["pm", "path", _] => (1, String::new()),
        ["pm", "clear", package] => {
            phone.kill(package);
            for app in &mut phone.apps {
                if app.package() == *package {
                    app.wipe();
                }
            }
            success("Success\n".into())
        }
        ["cmd", "package", "resolve-activity", "--brief", .., package] => {
            match phone.apps.iter().find(|app| app.package() == *package) {
                Some(app) => success(format!(
                    "priority=0 preferredOrder=0 match=0x108000\n{}\n",
                    component(package, &app.launch_activity())
                )),
                None => success("No activity found\n".into()),
            }
        }
        ["am", "force-stop", package] => {
            if *package == uiautomator2::PACKAGE {
                phone.server_is_running = false;
            }
            phone.kill(package);
            success(String::new())
        }
        ["am", "start", "-W", arguments @ ..] => start(phone, arguments),
        ["dumpsys", arguments @ ..] => success(dumpsys(phone, arguments)),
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

/// Android's short form, `package/.Class`, where the class is inside the package.
fn component(package: &str, activity: &str) -> String {
    match activity.strip_prefix(package) {
        Some(relative) if relative.starts_with('.') => format!("{package}/{relative}"),
        _ => format!("{package}/{activity}"),
    }
}

fn read_manifest(apk: &[u8]) -> Option<Vec<u8>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(apk)).ok()?;
    let mut entry = archive.by_name("AndroidManifest.xml").ok()?;
    let mut manifest = Vec::new();
    entry.read_to_end(&mut manifest).ok()?;
    Some(manifest)
}

/// Installs the missing package that the APK's manifest names. If it names several, the longest name wins.
pub fn install(phone: &mut Phone, apk: &[u8]) -> Answer {
    let Some(mut manifest) = read_manifest(apk) else {
        return (1, "Failure [INSTALL_PARSE_FAILED_NOT_APK]\n".into());
    };
    // The manifest's strings are UTF-16, so dropping the zero bytes leaves ASCII.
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
    let mut fault = phone.faults.dumps.pop_front().or(phone.faults.every_dump);
    if fault.is_none() && (phone.server_is_running || phone.u2_is_running) {
        fault = Some(DumpFault::SecondClient);
    }
    if phone.faults.frozen {
        fault = Some(DumpFault::NullRoot);
    }
    let xml = match fault {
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
        Some(DumpFault::CutShort) => phone.read().xml(XmlDialect::Dump)[..200].to_owned(),
        None if phone.dumps_hints => phone.read().xml(XmlDialect::Dump),
        None => phone.read().xml(XmlDialect::DumpWithoutHints),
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
    let wanted = option("-n").and_then(|name| name.split_once('/'));
    let found = phone.apps.iter().position(|app| match wanted {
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
        let exit_code = if phone.api_level >= 33 { 1 } else { 0 };
        return (exit_code, format!("Starting: Intent {{ }}\n{error}\n"));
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
    let screen = phone.screen();
    let is_up = phone.keyboard_is_up;
    let closing = if phone.api_level == 33 { "}" } else { "" };
    let record = format!(
        "ActivityRecord{{5e6eeed u0 {}{closing} t8}}",
        component(&screen.package, &screen.activity)
    );
    match arguments {
        ["activity", "activities"] => {
            let paused = "ACTIVITY MANAGER ACTIVITIES\n    mLastPausedActivity: ActivityRecord{1a9349f u0 com.other/.Old t5}\n";
            if phone.faults.null_focus > 0 {
                phone.faults.null_focus -= 1;
                return format!("{paused}    mResumedActivity: null\n");
            }
            let label = match phone.api_level {
                ..=28 => "ResumedActivity: ",
                29..=32 => "mResumedActivity: ",
                _ => "topResumedActivity=",
            };
            format!("{paused}    {label}{record}\n")
        }
        ["window"] => {
            let front = phone.system.windows.last();
            let focus = front.map_or(
                component(&screen.package, &screen.activity),
                SystemWindow::title,
            );
            let is_locked = phone.system.is_locked();
            let mut flags = format!("    mDreamingLockscreen={is_locked}\n");
            if phone.api_level >= 30 {
                flags += &format!("    isKeyguardShowing={is_locked}\n");
            }
            format!("  mCurrentFocus=Window{{7c2 u0 {focus}}}\n{flags}")
        }
        ["power"] if phone.system.is_asleep => "  mWakefulness=Asleep\n".into(),
        ["power"] => "  mWakefulness=Awake\n".into(),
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
        ["package", _] => {
            let debuggable = if phone.is_debuggable {
                " DEBUGGABLE"
            } else {
                ""
            };
            format!("    pkgFlags=[{debuggable} HAS_CODE ALLOW_CLEAR_USER_DATA ]\n")
        }
        ["gfxinfo", package] if phone.processes.contains_key(*package) => {
            if phone.faults.spinning {
                phone.frames += 1;
            }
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
    if phone.faults.frozen {
        phone.leave_input_unanswered();
        return (0, String::new());
    }
    phone.frames += 1;
    match arguments {
        ["tap", x, y] => phone.touch(point(x, y), false),
        ["swipe", x, y, to_x, to_y, ms] if (x, y) == (to_x, to_y) => {
            phone.touch(point(x, y), ms.parse::<u32>().unwrap() >= 500)
        }
        ["swipe", x, y, to_x, to_y, _] => {
            if let Some(app) = phone.front() {
                app.swipe(point(x, y), point(to_x, to_y));
            }
        }
        // The hold counts against the duration, so a short one sends no move at all.
        ["draganddrop", x, y, to_x, to_y, ms] => {
            if ms.parse::<u32>().unwrap() > LONG_PRESS_MS {
                phone.dropped.push((point(x, y), point(to_x, to_y)));
            }
        }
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
            for key in keys {
                press_key(phone, key);
            }
        }
        _ => return (1, "Error: Unknown command\n".into()),
    }
    (0, String::new())
}

fn press_key(phone: &mut Phone, key: &str) {
    match key.trim_start_matches("KEYCODE_") {
        "4" | "BACK" => phone.back(),
        "WAKEUP" => phone.system.is_asleep = false,
        "67" | "DEL" => {
            if let Some(field) = phone.front().and_then(|app| app.focused_field()) {
                field.pop();
            }
        }
        _ => {}
    }
}
