//! Reads what a layout does not tell: the app's process, the rotation, and popups that it omits.

use regex::regex;
use retap_store::Result;
use serde::{Deserialize, Serialize};

use super::adb::{Server, quote};
use super::status;

/// The largest side of a text cursor's handle, which is a popup but covers nothing that matters.
const MAX_HANDLE_SIDE: u32 = 160;
const FLAG_NOT_FOCUSABLE: u32 = 0x8;
const FLAG_NOT_TOUCHABLE: u32 = 0x10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WindowState {
    /// The id of the app's main process.
    pub pid: Option<u32>,
    pub quarter_turns: u8,
    /// The titles of the app's popups that take touches but not the focus.
    ///
    /// It is `None` if the device lists no windows.
    pub unread_popups: Option<Vec<String>>,
}

/// Reads the state with one shell command.
pub async fn read_window_state(serial: &str, package: &str) -> Result<WindowState> {
    let command = format!(
        "ps -A -o PID,NAME | grep -F {}; {}; dumpsys window windows | grep -E 'Window #|package=|fl=|ty=|Requested w=|isOnScreen='",
        quote(package),
        status::ROTATION_COMMAND
    );
    let device = Server::reach().await?.device(Some(serial)).await?;
    let output = device.shell(&command).await?.text();
    Ok(WindowState::parse(&output, package))
}

impl WindowState {
    pub fn parse(output: &str, package: &str) -> Self {
        let mut sections = output.split("Window #");
        let head = sections.next().unwrap_or_default();
        let windows: Vec<&str> = sections.collect();
        let unread_popups = if windows.is_empty() {
            None
        } else {
            let popups = windows
                .into_iter()
                .filter(|window| is_unread_popup(window, package));
            Some(popups.filter_map(window_title).collect())
        };
        Self {
            pid: head.lines().find_map(|line| main_process_id(line, package)),
            quarter_turns: status::quarter_turns(head),
            unread_popups,
        }
    }
}

/// Returns the id in a line of `ps`, if the line is about the app's main process.
fn main_process_id(line: &str, package: &str) -> Option<u32> {
    let (pid, name) = line.trim().split_once(' ')?;
    if name.trim() != package {
        return None;
    }
    pid.parse().ok()
}

fn is_unread_popup(window: &str, package: &str) -> bool {
    let Some(found) = regex!(r" fl=(#[0-9a-f]+|[A-Z_ ]+)").captures(window) else {
        return false;
    };
    let flags = &found[1];
    window.contains(&format!(" package={package} "))
        && window.contains("isOnScreen=true")
        && regex!(r" ty=(APPLICATION_(SUB_|ABOVE_SUB_)?PANEL|100[025]) ").is_match(window)
        && has_flag(flags, "NOT_FOCUSABLE", FLAG_NOT_FOCUSABLE)
        && !has_flag(flags, "NOT_TOUCHABLE", FLAG_NOT_TOUCHABLE)
        && !is_cursor_handle(window)
}

/// Looks for a flag in a list of names, or in the number that Android 8 prints instead.
fn has_flag(flags: &str, name: &str, bit: u32) -> bool {
    match flags.strip_prefix('#') {
        Some(hex) => u32::from_str_radix(hex, 16).is_ok_and(|bits| bits & bit != 0),
        None => flags.split(' ').any(|flag| flag == name),
    }
}

fn is_cursor_handle(window: &str) -> bool {
    let Some(size) = regex!(r"Requested w=([0-9]+) h=([0-9]+)").captures(window) else {
        return false;
    };
    let is_small = |side: &str| side.parse().is_ok_and(|side: u32| side <= MAX_HANDLE_SIDE);
    is_small(&size[1]) && is_small(&size[2])
}

fn window_title(window: &str) -> Option<String> {
    let found = regex!(r" u[0-9]+ (.*)\}:").captures(window)?;
    Some(found[1].to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_touchable_unfocusable_panel_of_the_app_is_an_unread_popup() {
        let popups = |package: &str, kind: &str, flags: &str, width: u32| {
            let output = format!(
                "  72 a.b:sync\n  71 a.b\n  Window #1 Window{{9 u0 PopupWindow:3f}}:\n mOwnerUid=1 package={package} appop=NONE\n \
                 mAttrs={{(0,0) ty={kind} fmt=TRANSLUCENT\n  fl={flags}\n Requested w={width} h=90\n isOnScreen=true\n"
            );
            let survey = WindowState::parse(&output, "a.b");
            assert_eq!(survey.pid, Some(71));
            survey.unread_popups.unwrap()
        };
        assert_eq!(
            popups("a.b", "APPLICATION_PANEL", "NOT_FOCUSABLE SPLIT_TOUCH", 900),
            ["PopupWindow:3f"]
        );
        assert_eq!(popups("a.b", "1002", "#1860008", 900), ["PopupWindow:3f"]);
        for (package, kind, flags, width) in [
            ("a.bc", "APPLICATION_PANEL", "NOT_FOCUSABLE", 900),
            ("a.b", "TOAST", "NOT_FOCUSABLE", 900),
            ("a.b", "APPLICATION_PANEL", "WATCH_OUTSIDE_TOUCH", 900),
            (
                "a.b",
                "APPLICATION_PANEL",
                "NOT_FOCUSABLE NOT_TOUCHABLE",
                900,
            ),
            ("a.b", "APPLICATION_SUB_PANEL", "NOT_FOCUSABLE", 60),
        ] {
            assert!(
                popups(package, kind, flags, width).is_empty(),
                "{package} {kind} {flags} {width}"
            );
        }
        assert_eq!(WindowState::parse("", "a.b"), WindowState::default());
    }
}
