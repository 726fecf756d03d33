//! Tells the system's windows from the app's, and puts them away.
//!
//! A layout holds the one window that is active, whoever owns it. The lock screen and the system's
//! dialogs are no activities, so the app's activity may stay resumed behind them.

use std::time::Duration;

use regex::regex;
use retap_store::{DialogAnswer, Element, Rect, Result, Tree};
use tokio::time::{Instant, sleep};
use tracing::debug;

use super::adb::Device;
use super::input;
use super::screen::{Layout, Reading};
use crate::driver::Cover;
use crate::screen::locate::layout::resource_id;

const SYSTEM_UI: &str = "com.android.systemui";
const SYSTEM_PACKAGES: [&str; 2] = ["android", SYSTEM_UI];
const STATE_COMMAND: &str = "dumpsys window | grep -E 'KeyguardShowing=|Lockscreen=| showing=|mCurrentFocus='; \
     dumpsys power | grep mWakefulness=";
const UNLOCK_TIMEOUT: Duration = Duration::from_secs(3);
const UNLOCK_POLL: Duration = Duration::from_millis(200);

/// The buttons of a permission prompt, best first. A permission for one time only would be asked for again.
const ALLOW_IDS: [&str; 6] = [
    "permission_allow_foreground_only_button",
    "permission_allow_button",
    "permission_allow_all_button",
    "permission_allow_always_button",
    "permission_allow_one_time_button",
    "permission_no_upgrade_button",
];
const DENY_IDS: [&str; 5] = [
    "permission_deny_button",
    "permission_deny_and_dont_ask_again_button",
    "permission_no_upgrade_button",
    "permission_no_upgrade_and_dont_ask_again_button",
    "permission_no_upgrade_one_time_button",
];
/// The buttons that close a notice and change nothing, best first: another app hangs, another app has crashed,
/// or an autofill service offers something.
const CLOSE_IDS: [&str; 4] = [
    "aerr_wait",
    "aerr_close",
    "autofill_save_no",
    "autofill_dialog_no",
];
/// The hint that Android shows the first time that an app fills the screen. Its button has the id `ok`.
const FULL_SCREEN_HINT_ID: &str = "immersive_cling_title";
const NOTIFICATION_IDS: [&str; 2] = [
    "expandableNotificationRow",
    "status_bar_latest_event_content",
];

/// What the window manager and the power manager say.
#[derive(Debug, Default, PartialEq)]
pub(super) struct SystemState {
    pub is_locked: bool,
    pub is_asleep: bool,
    /// The process that the focused "isn't responding" dialog is about.
    pub hung_process: Option<String>,
}

impl SystemState {
    pub async fn read(device: &Device) -> Result<Self> {
        Ok(Self::parse(&device.shell(STATE_COMMAND).await?.text()))
    }

    fn parse(dumpsys: &str) -> Self {
        // Versions word it differently. Some leave the last one true after an unlock, so it counts only alone.
        let lock_flags = [
            regex!(r"KeyguardShowing=(true|false)"),
            regex!(r"(?m)^ +showing=(true|false)"),
            regex!(r"Lockscreen=(true|false)"),
        ];
        let flag = lock_flags.iter().find_map(|flag| flag.captures(dumpsys));
        let hung = regex!(r"Application Not Responding: ([^ }\n]+)").captures(dumpsys);
        Self {
            is_locked: flag.is_some_and(|flag| &flag[1] == "true"),
            is_asleep: regex!(r"mWakefulness=(Asleep|Dozing|Dreaming)").is_match(dumpsys),
            hung_process: hung.map(|found| found[1].to_owned()),
        }
    }

    pub fn hides_apps(&self) -> bool {
        self.is_locked || self.is_asleep
    }
}

/// Wakes the device and opens a lock screen that asks for nothing. It fails if the lock stays.
pub(super) async fn unlock(device: &Device) -> Result<()> {
    if !SystemState::read(device).await?.hides_apps() {
        return Ok(());
    }
    debug!("waking and unlocking the device");
    device.shell("input keyevent KEYCODE_WAKEUP").await?;
    let deadline = Instant::now() + UNLOCK_TIMEOUT;
    loop {
        // A lock screen that is still waking up ignores this.
        device.shell("wm dismiss-keyguard").await?;
        if !SystemState::read(device).await?.hides_apps() {
            return Ok(());
        }
        if Instant::now() >= deadline {
            return Err(Cover::LockScreen.stays());
        }
        sleep(UNLOCK_POLL).await;
    }
}

/// Says whether the active window is one of the system's that is no activity.
pub(super) fn is_system_window(reading: &Reading) -> bool {
    if reading.owner.is_empty() {
        // Google's CLI names no owner.
        return button(&reading.tree, &CLOSE_IDS).is_some() || has_keyguard_views(&reading.tree);
    }
    SYSTEM_PACKAGES.contains(&reading.owner.as_str()) && reading.owner != reading.status.package()
}

/// Recognises a permission prompt by its ids, which are the same in every language.
pub(super) fn permission_prompt(tree: &Tree) -> Option<Cover> {
    button(tree, &DENY_IDS)?;
    let message = match button(tree, &["permission_message"]) {
        Some(question) => question.name().to_owned(),
        None => first_text(tree),
    };
    Some(Cover::Prompt { message })
}

/// Says what a window of the system is.
pub(super) fn cover(tree: &Tree, state: &SystemState) -> Cover {
    let message = first_text(tree);
    if state.hides_apps() || has_keyguard_views(tree) {
        Cover::LockScreen
    } else if close_button(tree).is_some() {
        Cover::Notice { message }
    } else {
        Cover::Dialog { message }
    }
}

/// Returns the command that puts away a cover other than the lock screen.
pub(super) fn closing_command(cover: &Cover, tree: &Tree, answer: DialogAnswer) -> String {
    let button = match (cover, answer) {
        (Cover::Prompt { .. }, DialogAnswer::Accept) => button(tree, &ALLOW_IDS),
        (Cover::Prompt { .. }, DialogAnswer::Dismiss) => button(tree, &DENY_IDS),
        (Cover::Notice { .. }, _) => close_button(tree),
        _ => None,
    };
    match button {
        Some(button) => input::tap(button.bounds.center()),
        // Back cancels a dialog and closes the notification shade, and it agrees to nothing.
        None => "input keyevent KEYCODE_BACK".into(),
    }
}

/// Returns the notifications that System UI shows, given a layout of all windows.
pub(super) fn banners(windows: &Layout) -> Vec<Rect> {
    let mut banners = Vec::new();
    for node in &windows.nodes {
        let id = node.id.rsplit('/').next().unwrap_or_default();
        if NOTIFICATION_IDS.contains(&id) {
            banners.push(node.bounds);
        }
    }
    banners
}

fn close_button(tree: &Tree) -> Option<&Element> {
    if button(tree, &[FULL_SCREEN_HINT_ID]).is_some() {
        return button(tree, &["ok"]);
    }
    button(tree, &CLOSE_IDS)
}

/// Returns the element on the screen that has the earliest of these ids.
fn button<'a>(tree: &'a Tree, ids: &[&str]) -> Option<&'a Element> {
    ids.iter().find_map(|id| {
        let mut elements = tree.elements.iter();
        elements.find(|element| element.hittable && resource_id(element) == *id)
    })
}

fn has_keyguard_views(tree: &Tree) -> bool {
    let mut ids = tree.elements.iter().map(resource_id);
    ids.any(|id| {
        [
            "lock_icon_view",
            "keyguard_security_container",
            "keyguard_status_view",
        ]
        .contains(&id)
    })
}

fn first_text(tree: &Tree) -> String {
    let mut names = tree.elements.iter().map(Element::name);
    let first = names.find(|name| !name.is_empty());
    first.unwrap_or("a window without text").to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_is_read_from_the_best_flag_that_the_version_prints() {
        let is_locked = |dumpsys| SystemState::parse(dumpsys).is_locked;
        assert!(is_locked(
            "  mDreamingLockscreen=false\n  isKeyguardShowing=true"
        ));
        assert!(is_locked("      showing=true\n"));
        assert!(is_locked("  mShowingDream=false mDreamingLockscreen=true"));
        assert!(!is_locked(
            "  mDreamingLockscreen=true\n      showing=false"
        ));
        assert!(!is_locked(""));
    }

    #[test]
    fn an_error_dialog_names_its_process() {
        let state = SystemState::parse(
            "  mCurrentFocus=Window{7c2 u0 Application Not Responding: a.b:sync}\n  mWakefulness=Dozing",
        );
        assert_eq!(state.hung_process.as_deref(), Some("a.b:sync"));
        assert!(state.is_asleep);
    }
}
