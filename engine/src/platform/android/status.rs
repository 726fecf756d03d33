//! Parses what `dumpsys`, `ps` and `wm` say about a device.

use regex::regex;
use retap_store::Size;

use super::adb::quote;

/// The line that starts the status, so that one shell call can also run another command before it.
pub(super) const MARKER: &str = "RETAP-STATUS";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    /// The activity in front as `package/activity`, with the whole class name, or empty for none.
    pub location: String,
    /// The ids of the app's processes.
    pub processes: Vec<u32>,
    pub frames: Option<u64>,
}

impl Status {
    /// Returns the shell command. It filters on the device, because `dumpsys` prints far too much.
    pub(super) fn command(package: &str, counts_frames: bool) -> String {
        let package = quote(package);
        let mut command = format!(
            "echo {MARKER}; dumpsys activity activities | grep 'ResumedActivity.*/' || dumpsys window displays | grep mFocusedApp; \
             ps -A -o PID,NAME | grep -F {package}"
        );
        if counts_frames {
            command += &format!("; dumpsys gfxinfo {package} | grep 'Total frames rendered'");
        }
        command
    }

    pub fn parse(output: &str, package: &str) -> Self {
        let process_id = |line: &str| {
            let (pid, name) = line.trim().split_once(' ')?;
            if !is_process_of(name.trim(), package) {
                return None;
            }
            pid.parse().ok()
        };
        Self {
            location: foreground(output).unwrap_or_default(),
            processes: output.lines().filter_map(process_id).collect(),
            frames: frames_rendered(output),
        }
    }

    pub fn package(&self) -> &str {
        self.location.split_once('/').unwrap_or_default().0
    }
}

/// Says whether a process is the app's main one, or another one such as `com.example.app:sync`.
pub(super) fn is_process_of(process: &str, package: &str) -> bool {
    process.split(':').next() == Some(package)
}

/// Returns the first resumed activity, else the first focused one, as `package/activity`.
pub fn foreground(dumpsys: &str) -> Option<String> {
    let resumed = regex!(r" (?:m|top)?ResumedActivity[:=].*? u[0-9]+ ([^ /]+)/([^ }]+)");
    let focused = regex!(r"mFocusedApp=.*? u[0-9]+ ([^ /]+)/([^ }]+)");
    let found = resumed
        .captures(dumpsys)
        .or_else(|| focused.captures(dumpsys))?;
    let (_, [package, class]) = found.extract();
    if class.starts_with('.') {
        Some(format!("{package}/{package}{class}"))
    } else {
        Some(format!("{package}/{class}"))
    }
}

/// Adds up the frame counters. Each process has one, and on some versions each window does.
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

/// Says whether the keyboard is drawn. `mInputShown` alone can be true while it is not.
pub fn is_keyboard_shown(dumpsys: &str) -> bool {
    dumpsys.contains("mInputShown=true") && !dumpsys.contains("mIsInputViewShown=false")
}

/// Returns the top of the keyboard's touchable region. Android 9 and earlier do not report it.
pub fn keyboard_top(dumpsys: &str) -> Option<i32> {
    regex!(r"(?-u)touchable region=SkRegion\(\(-?\d+,(\d+),").captures(dumpsys)?[1]
        .parse()
        .ok()
}

/// Returns the display's size in its natural orientation. An override is printed last, and wins.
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

/// Reads the rotation, which some versions print in quarter turns and others in degrees.
pub(super) fn quarter_turns(dumpsys: &str) -> u8 {
    let found = regex!(r"(?i-u)orientation[=:] *(?:rotation_?)?(\d+)").captures(dumpsys);
    let rotation = found
        .and_then(|found| found[1].parse::<u16>().ok())
        .unwrap_or(0);
    let turns = if rotation >= 90 {
        rotation / 90
    } else {
        rotation
    };
    (turns % 4) as u8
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
