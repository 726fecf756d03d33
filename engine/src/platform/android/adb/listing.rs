//! `adb devices -l`, and the choice of a device from it.

use retap_store::{Error, FailureCode, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub serial: String,
    /// Only `device` is usable.
    pub state: String,
    pub model: Option<String>,
}

pub fn parse_devices(listing: &str) -> Vec<Listed> {
    let row = |line: &str| {
        let mut words = line.split_whitespace();
        let (serial, state) = (words.next()?.to_owned(), words.next()?.to_owned());
        Some(Listed {
            serial,
            state,
            model: words
                .find_map(|word| word.strip_prefix("model:"))
                .map(str::to_owned),
        })
    };
    listing
        .lines()
        .filter(|line| !line.starts_with("List of devices"))
        .filter_map(row)
        .collect()
}

pub(super) fn choose(devices: &[Listed], wanted: Option<&str>) -> Result<String> {
    let unavailable = |message: String, hint: &str| {
        Err(Error::environment(FailureCode::DeviceUnavailable, message).hint(hint))
    };
    let candidates: Vec<_> = devices
        .iter()
        .filter(|device| wanted.is_none_or(|serial| device.serial == serial))
        .collect();
    let usable: Vec<_> = candidates
        .iter()
        .copied()
        .filter(|device| device.state == "device")
        .collect();
    match (usable.as_slice(), candidates.first(), wanted) {
        ([only], ..) => Ok(only.serial.clone()),
        ([], Some(device), _) => {
            let (state, remedy) = match device.state.as_str() {
                "unauthorized" | "authorizing" => (
                    "unauthorized",
                    "unlock it and accept the USB debugging prompt",
                ),
                "no" => (
                    "not accessible",
                    "give your user access to it, on Linux with a udev rule",
                ),
                "offline" => (
                    "offline",
                    "wait for it to boot, or reconnect it with `adb reconnect offline`",
                ),
                other => (other, "boot it into Android"),
            };
            unavailable(format!("the device {} is {state}", device.serial), remedy)
        }
        ([], None, Some(serial)) if !devices.is_empty() => unavailable(
            format!(
                "no device is named {serial:?}; connected: {}",
                names(devices)
            ),
            "pass one to --device",
        ),
        ([], None, _) => unavailable(
            "no Android device is connected".into(),
            "start an emulator, or plug in a device with USB debugging on",
        ),
        (several, ..) => unavailable(
            format!(
                "{} devices are connected: {}",
                several.len(),
                names(several.iter().copied())
            ),
            "choose one with --device SERIAL",
        ),
    }
}

fn names<'a>(devices: impl IntoIterator<Item = &'a Listed>) -> String {
    let name = |device: &Listed| {
        format!(
            "{} ({})",
            device.serial,
            device.model.as_ref().unwrap_or(&device.state)
        )
    };
    devices.into_iter().map(name).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_only_usable_device_is_chosen_and_any_other_case_is_explained() {
        let chosen = |listing, wanted| {
            choose(&parse_devices(listing), wanted).unwrap_or_else(|error| error.message)
        };
        let mixed = "a offline\nb device model:Pixel_8\nc unauthorized transport_id:1\nd no permissions (udev)\n";
        assert_eq!(chosen(mixed, None), "b");
        assert_eq!(chosen(mixed, Some("a")), "the device a is offline");
        assert_eq!(chosen(mixed, Some("c")), "the device c is unauthorized");
        assert_eq!(chosen(mixed, Some("d")), "the device d is not accessible");
        assert_eq!(
            chosen("b device model:Pixel_8", Some("z")),
            "no device is named \"z\"; connected: b (Pixel_8)"
        );
        assert_eq!(
            chosen("a device model:A\nb device model:B", None),
            "2 devices are connected: a (A), b (B)"
        );
        assert_eq!(chosen("", None), "no Android device is connected");
    }
}
