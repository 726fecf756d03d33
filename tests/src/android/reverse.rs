//! The device's side of `adb reverse`. It keeps the list of ports, but carries no connections.

use super::Phone;

/// Answers a request as adbd's `handle_forward_request` does.
pub(super) fn answer(phone: &mut Phone, request: &str) -> String {
    phone.calls.push(format!("reverse:{request}"));
    let fail = |message: &str| format!("FAIL{:04x}{message}", message.len());
    if let Some(port) = request.strip_prefix("killforward:") {
        if !phone.reversed_ports.remove(port) {
            return fail(&format!("listener '{port}' not found"));
        }
        return "OKAY".into();
    }
    let Some((device_side, _)) = request
        .strip_prefix("forward:")
        .and_then(|pair| pair.split_once(';'))
    else {
        return fail(&format!("bad forward: {request}"));
    };
    let port = device_side.trim_start_matches("norebind:");
    let is_new = phone.reversed_ports.insert(port.to_owned());
    if !is_new && port != device_side {
        return fail("cannot rebind existing socket");
    }
    "OKAY".into()
}
