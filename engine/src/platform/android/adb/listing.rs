//! Parses the output of `adb devices -l`, and chooses a device from it.

use retap_store::{Error, FailureCode, Result};

/// One row of the list of devices.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedDevice {
    pub serial: String,
    /// The state as adb names it. Only a device in the state `device` is usable.
    pub state: String,
    pub model: Option<String>,
}

pub fn parse_devices(listing: &str) -> Vec<ListedDevice> {
    listing
        .lines()
        .filter(|line| !line.starts_with("List of devices"))
        .filter_map(parse_row)
        .collect()
}

fn parse_row(line: &str) -> Option<ListedDevice> {
    let mut words = line.split_whitespace();
    let serial = words.next()?.to_owned();
    let state = words.next()?.to_owned();
    let model = words.find_map(|word| word.strip_prefix("model:"));
    Some(ListedDevice {
        serial,
        state,
        model: model.map(str::to_owned),
    })
}

/// Returns the serial of the wanted device or, if none is wanted, of the only usable one.
pub(super) fn choose(devices: &[ListedDevice], wanted: Option<&str>) -> Result<String> {
    let candidates: Vec<&ListedDevice> = devices
        .iter()
        .filter(|device| wanted.is_none_or(|serial| device.serial == serial))
        .collect();
    let usable: Vec<&ListedDevice> = candidates
        .iter()
        .copied()
        .filter(|device| device.state == "device")
        .collect();
    if let [only] = usable.as_slice() {
        return Ok(only.serial.clone());
    }
    if usable.len() > 1 {
        let count = usable.len();
        let message = format!("{count} devices are connected: {}", names(usable));
        return Err(unavailable(message).hint("choose one with --device SERIAL"));
    }
    if let Some(device) = candidates.first() {
        return Err(unusable(device));
    }
    if let Some(serial) = wanted
        && !devices.is_empty()
    {
        let connected = names(devices);
        let message = format!("no device is named {serial:?}; connected: {connected}");
        return Err(unavailable(message).hint("pass one to --device"));
    }
    Err(unavailable("no Android device is connected".into())
        .hint("start an emulator, or plug in a device with USB debugging on"))
}

fn unusable(device: &ListedDevice) -> Error {
    let (state, hint) = match device.state.as_str() {
        "unauthorized" | "authorizing" => (
            "unauthorized",
            "unlock it and accept the USB debugging prompt",
        ),
        // This is the first word of "no permissions".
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
    unavailable(format!("the device {} is {state}", device.serial)).hint(hint)
}

fn unavailable(message: String) -> Error {
    Error::environment(FailureCode::DeviceUnavailable, message)
}

fn names<'a>(devices: impl IntoIterator<Item = &'a ListedDevice>) -> String {
    let mut names = Vec::new();
    for device in devices {
        let detail = device.model.as_ref().unwrap_or(&device.state);
        names.push(format!("{} ({detail})", device.serial));
    }
    names.join(", ")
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
