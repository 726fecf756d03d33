//! What `dumpsys`, `ps` and `wm` say about a device.

use regex::regex;
use retap_store::Size;

use super::adb::quote;

/// Follows what a command printed before the status, in one trip to the device.
pub(super) const MARKER: &str = "RETAP-STATUS";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    /// `package/activity` with the whole class name; empty if no activity is in front.
    pub location: String,
    /// The ids of the app's processes.
    pub processes: Vec<u32>,
    pub frames: Option<u64>,
}

impl Status {
    /// Filters on the device, where each `dumpsys` prints far more than is needed.
    pub(super) fn command(package: &str, counts_frames: bool) -> String {
        let package = quote(package);
        let frames = format!("; dumpsys gfxinfo {package} | grep 'Total frames rendered'");
        format!(
            "echo {MARKER}; dumpsys activity activities | grep 'ResumedActivity.*/' || dumpsys window displays | grep mFocusedApp; \
             ps -A -o PID,NAME | grep -F {package}{}",
            if counts_frames { &frames } else { "" }
        )
    }

    pub fn parse(output: &str, package: &str) -> Self {
        let process = |line: &str| {
            let (pid, name) = line.trim().split_once(' ')?;
            pid.parse()
                .ok()
                .filter(|_| is_process_of(name.trim(), package))
        };
        Self {
            location: foreground(output).unwrap_or_default(),
            processes: output.lines().filter_map(process).collect(),
            frames: frames_rendered(output),
        }
    }

    pub fn package(&self) -> &str {
        self.location.split_once('/').unwrap_or_default().0
    }
}

/// An app's further processes are named like `com.example.app:sync`.
pub(super) fn is_process_of(process: &str, package: &str) -> bool {
    process.split(':').next() == Some(package)
}

/// The first resumed activity, else the first focused one, as `package/activity`.
pub fn foreground(dumpsys: &str) -> Option<String> {
    let resumed = regex!(r" (?:m|top)?ResumedActivity[:=].*? u[0-9]+ ([^ /]+)/([^ }]+)");
    let focused = regex!(r"mFocusedApp=.*? u[0-9]+ ([^ /]+)/([^ }]+)");
    let (_, [package, class]) = resumed
        .captures(dumpsys)
        .or_else(|| focused.captures(dumpsys))?
        .extract();
    Some(format!(
        "{package}/{}{class}",
        if class.starts_with('.') { package } else { "" }
    ))
}

/// Each process, and on some versions each window, has a counter of its own.
pub fn frames_rendered(gfxinfo: &str) -> Option<u64> {
    let counters = gfxinfo.lines().filter_map(|line| {
        line.trim()
            .strip_prefix("Total frames rendered: ")?
            .parse()
            .ok()
    });
    counters.reduce(u64::wrapping_add)
}

pub(super) const KEYBOARD_COMMAND: &str = "dumpsys input_method | grep -E 'mInputShown|mIsInputViewShown'; \
    dumpsys window InputMethod | grep 'touchable region'";

/// `mInputShown` alone can be true while no keyboard is drawn.
pub fn is_keyboard_shown(dumpsys: &str) -> bool {
    dumpsys.contains("mInputShown=true") && !dumpsys.contains("mIsInputViewShown=false")
}

/// Where the keyboard's window begins to take touches. Android 9 and earlier do not say.
pub fn keyboard_top(dumpsys: &str) -> Option<i32> {
    regex!(r"(?-u)touchable region=SkRegion\(\(-?\d+,(\d+),").captures(dumpsys)?[1]
        .parse()
        .ok()
}

/// The display in its natural orientation. An override, which `wm size` prints last, wins.
pub(super) fn display_size(wm_size: &str) -> Option<Size> {
    let (_, [width, height]) = regex!(r"(?-u)size: (\d+)x(\d+)")
        .captures_iter(wm_size)
        .last()?
        .extract();
    Some(Size {
        width: width.parse().ok()?,
        height: height.parse().ok()?,
    })
}

pub(super) const ROTATION_COMMAND: &str =
    "dumpsys input | grep -E 'SurfaceOrientation|Viewport INTERNAL'";

pub(super) fn quarter_turns(dumpsys: &str) -> u8 {
    let found = regex!(r"(?i-u)orientation[=:] *(?:rotation_?)?(\d+)").captures(dumpsys);
    let turn = found
        .and_then(|found| found[1].parse::<u16>().ok())
        .unwrap_or(0);
    (if turn >= 90 { turn / 90 } else { turn } % 4) as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_names_the_activity_in_front_and_only_the_apps_own_processes() {
        let output = "  topResumedActivity=ActivityRecord{1a u0 a.b/.Main$Tab} t12}\n  71 a.b\n  72 a.b:sync\n  73 a.b.other\n\
                      Total frames rendered: 40\nTotal frames rendered: 2\n";
        let expected = Status {
            location: "a.b/a.b.Main$Tab".into(),
            processes: vec![71, 72],
            frames: Some(42),
        };
        assert_eq!(Status::parse(output, "a.b"), expected);
        assert_eq!(
            Status::parse("  mResumedActivity: null\nNo process found for: a.b", "a.b"),
            Status::default()
        );
    }

    #[test]
    fn an_overridden_size_and_each_spelling_of_a_rotation_are_read() {
        let size = display_size("Physical size: 1440x3120\nOverride size: 1080x2340\n");
        assert_eq!(
            size,
            Some(Size {
                width: 1080,
                height: 2340
            })
        );
        let turns = [
            "SurfaceOrientation: 1",
            "port=0, orientation=3, logicalFrame",
            "orientation=ROTATION_180",
            "",
        ];
        assert_eq!(turns.map(quarter_turns), [1, 3, 2, 0]);
    }
}
