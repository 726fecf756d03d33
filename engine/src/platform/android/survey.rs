//! What a layout does not tell about the screen: the app's process, the rotation, and popups that it leaves out.

use regex::regex;
use retap_store::Result;
use serde::{Deserialize, Serialize};

use super::adb::{Server, quote};
use super::status;

/// A text cursor's handle is a popup too, and covers nothing that matters.
const MAX_HANDLE_SIDE: u32 = 160;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Survey {
    /// Of the app's main process.
    pub pid: Option<u32>,
    pub quarter_turns: u8,
    /// The titles of the app's popups that take touches but not the focus; `None` if the device lists no windows.
    pub unread_popups: Option<Vec<String>>,
}

/// One trip to the device.
pub async fn survey(serial: &str, package: &str) -> Result<Survey> {
    let command = format!(
        "ps -A -o PID,NAME | grep -F {}; {}; dumpsys window windows | grep -E 'Window #|package=|fl=|ty=|Requested w=|isOnScreen='",
        quote(package),
        status::ROTATION_COMMAND
    );
    Ok(Survey::parse(
        &Server::reach()
            .await?
            .device(Some(serial))
            .await?
            .shell(&command)
            .await?
            .text(),
        package,
    ))
}

impl Survey {
    pub fn parse(output: &str, package: &str) -> Self {
        let mut sections = output.split("Window #");
        let head = sections.next().unwrap_or_default();
        let windows: Vec<_> = sections.collect();
        let main_process = |line: &str| {
            line.trim()
                .split_once(' ')
                .filter(|(_, name)| name.trim() == package)?
                .0
                .parse()
                .ok()
        };
        Self {
            pid: head.lines().find_map(main_process),
            quarter_turns: status::quarter_turns(head),
            unread_popups: (!windows.is_empty()).then(|| {
                windows
                    .iter()
                    .filter_map(|it| unread_popup(it, package))
                    .collect()
            }),
        }
    }
}

fn unread_popup(window: &str, package: &str) -> Option<String> {
    let flags = &regex!(r" fl=(#[0-9a-f]+|[A-Z_ ]+)").captures(window)?[1];
    // Android 8 prints the flags as a number.
    let has = |name: &str, bit: u32| match flags.strip_prefix('#') {
        Some(hex) => u32::from_str_radix(hex, 16).is_ok_and(|flags| flags & bit != 0),
        None => flags.split(' ').any(|flag| flag == name),
    };
    let is_handle = regex!(r"Requested w=([0-9]+) h=([0-9]+)")
        .captures(window)
        .is_some_and(|size| {
            size.extract::<2>()
                .1
                .iter()
                .all(|side| side.parse().is_ok_and(|side: u32| side <= MAX_HANDLE_SIDE))
        });
    let is_unread = window.contains(&format!(" package={package} "))
        && window.contains("isOnScreen=true")
        && regex!(r" ty=(APPLICATION_(SUB_|ABOVE_SUB_)?PANEL|100[025]) ").is_match(window)
        && has("NOT_FOCUSABLE", 0x8)
        && !has("NOT_TOUCHABLE", 0x10)
        && !is_handle;
    Some(
        regex!(r" u[0-9]+ (.*)\}:")
            .captures(window)
            .filter(|_| is_unread)?[1]
            .to_owned(),
    )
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
            let survey = Survey::parse(&output, "a.b");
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
        assert_eq!(Survey::parse("", "a.b"), Survey::default());
    }
}
