//! What Android itself shows over an app: the lock screen, permission prompts, error dialogs, banners and toasts.

use retap_store::{Point, Rect};

use super::view::Screen;
use super::{Phone, View};

const SYSTEM_UI: &str = "com.android.systemui";
const PERMISSION_CONTROLLER: &str = "com.google.android.permissioncontroller";
const BANNER: Rect = Rect {
    x: 0,
    y: 0,
    width: 360,
    height: 150,
};

/// A window that takes the focus, so that it is the only one in a dump.
#[derive(Clone, Debug, PartialEq)]
pub enum SystemWindow {
    LockScreen {
        has_pin: bool,
    },
    /// The only one that is an activity.
    PermissionPrompt {
        permission: String,
    },
    NotResponding {
        process: String,
    },
    /// A dialog that retap does not know. Back may close it.
    Other {
        is_cancellable: bool,
    },
}

#[derive(Default)]
pub struct System {
    /// The last is in front.
    pub windows: Vec<SystemWindow>,
    pub is_asleep: bool,
    /// The package that draws the lock screen, if the maker has replaced System UI's.
    pub lock_package: Option<&'static str>,
    /// A notification covers the top of the screen for this many reads.
    pub banner_reads: usize,
    /// The id of each view of the system that was touched.
    pub touched: Vec<String>,
    /// The latest toast. Only an accessibility event tells of it, so no layout has it.
    pub(super) toast: Option<String>,
}

impl SystemWindow {
    fn package(&self) -> &'static str {
        match self {
            Self::LockScreen { .. } => SYSTEM_UI,
            Self::PermissionPrompt { .. } => PERMISSION_CONTROLLER,
            Self::NotResponding { .. } | Self::Other { .. } => "android",
        }
    }

    /// Its name in `dumpsys window`.
    pub(super) fn title(&self) -> String {
        match self {
            Self::LockScreen { .. } => "NotificationShade".into(),
            Self::NotResponding { process } => format!("Application Not Responding: {process}"),
            Self::PermissionPrompt { .. } | Self::Other { .. } => self.package().into(),
        }
    }

    /// A message, and then one button to a row.
    fn views(&self) -> Vec<View> {
        let (message, ids) = match self {
            Self::LockScreen { .. } => (
                "Enter your PIN".into(),
                vec![("key1", "1"), ("emergency_call_button", "Emergency")],
            ),
            Self::PermissionPrompt { permission } => (
                format!("Allow Notes to use the {permission}?"),
                vec![
                    (
                        "permission_allow_foreground_only_button",
                        "While using the app",
                    ),
                    ("permission_allow_one_time_button", "Only this time"),
                    ("permission_deny_button", "Don’t allow"),
                ],
            ),
            Self::NotResponding { process } => (
                format!("{process} isn't responding"),
                vec![("aerr_close", "Close app"), ("aerr_wait", "Wait")],
            ),
            Self::Other { .. } => ("Install the update?".into(), vec![("button1", "Install")]),
        };
        let owner = self.package().replace("com.google.", "com.");
        let mut views = vec![View::row(4, "TextView", &message)];
        for (row, (id, text)) in (5..).zip(ids) {
            views.push(View {
                id: format!("{owner}:id/{id}"),
                flags: vec!["clickable"],
                ..View::row(row, "Button", text)
            });
        }
        views
    }
}

impl System {
    pub(super) fn is_locked(&self) -> bool {
        matches!(self.windows.last(), Some(SystemWindow::LockScreen { .. }))
    }

    /// Puts the front window in place of the app's.
    pub(super) fn cover(&self, screen: &mut Screen) {
        let Some(window) = self.windows.last() else {
            return;
        };
        let replacement = self.lock_package.filter(|_| self.is_locked());
        screen.owner = replacement.unwrap_or(window.package()).into();
        screen.root.children = window.views();
        if let SystemWindow::PermissionPrompt { .. } = window {
            screen.package = window.package().into();
            screen.activity =
                "com.android.permissioncontroller.permission.ui.GrantPermissionsActivity".into();
        }
    }

    /// The banner's window, which never has the focus.
    pub(super) fn banner(&self) -> Option<View> {
        (self.banner_reads > 0).then(|| View {
            class: "android.widget.FrameLayout".into(),
            id: format!("{SYSTEM_UI}:id/expandableNotificationRow"),
            bounds: BANNER,
            ..View::default()
        })
    }

    /// Returns whether the system took the touch.
    pub(super) fn takes_touch(&mut self, point: Point) -> bool {
        if self.banner_reads > 0 && BANNER.contains(point) {
            self.touched.push("banner".into());
            return true;
        }
        let Some(window) = self.windows.last() else {
            return self.is_asleep;
        };
        let mut buttons = window.views().into_iter().skip(1);
        if let Some(button) = buttons.find(|button| button.bounds.contains(point)) {
            self.touched
                .extend(button.id.rsplit('/').next().map(str::to_owned));
            if !self.is_locked() {
                self.windows.pop();
            }
        }
        true
    }

    /// Returns whether the system took the Back key.
    pub(super) fn takes_back(&mut self) -> bool {
        let is_in_front = !self.windows.is_empty();
        self.windows.pop_if(|window| {
            *window
                == SystemWindow::Other {
                    is_cancellable: true,
                }
        });
        is_in_front
    }

    pub(super) fn dismiss_keyguard(&mut self) {
        if !self.is_asleep {
            self.windows
                .pop_if(|window| *window == SystemWindow::LockScreen { has_pin: false });
        }
    }
}

impl Phone {
    /// An input that a frozen app leaves unanswered makes the window manager speak, and nothing else does.
    pub(super) fn leave_input_unanswered(&mut self) {
        let Screen {
            package, activity, ..
        } = self.screen();
        let line = format!(
            "ANR in Window{{7c2 u0 {package}/{activity}}}. Reason:7c2 (server) is not responding. Waited 5001ms for KeyEvent"
        );
        self.write_log(super::phone::SYSTEM_PID, 'I', "WindowManager", &line);
    }
}
