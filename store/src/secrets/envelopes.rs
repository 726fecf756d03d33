//! Replaces a token that is JSON in Base64 with one of the same form, because the page may decode it.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;

use super::PLACEHOLDER;

/// The start of 2100, in seconds since 1970. A time in a token is most often its expiry.
const FAR_FUTURE: u64 = 4_102_444_800;

/// Returns `None` unless the token, up to its signature if it has one, encodes a JSON object.
///
/// Of that object only the keys and the switches stay. Each text becomes the token's placeholder.
pub(super) fn hollowed(token: &str, placeholder: &str) -> Option<String> {
    let (payload, signature) = token.split_once('.').unwrap_or((token, ""));
    if !payload.starts_with("eyJ") || signature.contains('.') {
        return None;
    }
    let url_safe = payload.replace('+', "-").replace('/', "_");
    let bytes = URL_SAFE_NO_PAD
        .decode(url_safe.trim_end_matches('='))
        .ok()?;
    let json = String::from_utf8(bytes).ok()?;
    if PLACEHOLDER.is_match(&json) {
        return Some(token.to_owned());
    }
    let mut content: Value = serde_json::from_str(&json).ok()?;
    hollow_out(&mut content, placeholder);
    // Each group of three bytes is whole, so that the page needs no padding in either alphabet.
    let mut hollow = content.to_string();
    while !hollow.len().is_multiple_of(3) {
        hollow.push(' ');
    }
    Some(URL_SAFE_NO_PAD.encode(hollow))
}

fn hollow_out(value: &mut Value, placeholder: &str) {
    match value {
        Value::String(text) => *text = placeholder.to_owned(),
        Value::Number(number) => {
            let replacement = match number.as_f64().unwrap_or_default() {
                1e9..1e10 => FAR_FUTURE,
                1e12..1e13 => FAR_FUTURE * 1000,
                _ => 0,
            };
            *value = replacement.into();
        }
        Value::Array(items) => {
            for item in items {
                hollow_out(item, placeholder);
            }
        }
        Value::Object(members) => {
            members.retain(|key, _| !super::tokens::looks_random(key));
            for member in members.values_mut() {
                hollow_out(member, placeholder);
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::secrets::Secrets;

    #[test]
    fn a_page_can_decode_a_token_of_which_no_value_is_left() {
        let claims = json!({"session": "q7Lm2Xc9Vb4N", "expiry": 1_800_000_000, "pin": 4711});
        let token = URL_SAFE_NO_PAD.encode(claims.to_string());
        let body = json!({"token": format!("{token}.c2lnbmF0dXJl")}).to_string();
        let scrubbed = Secrets::default().scrub_body("application/json", body.as_bytes(), false);
        let scrubbed: Value = serde_json::from_slice(&scrubbed).unwrap();
        let decoded = URL_SAFE_NO_PAD.decode(scrubbed["token"].as_str().unwrap());
        let expected = json!({"session": "__RETAP_token_1__", "expiry": FAR_FUTURE, "pin": 0});
        assert_eq!(
            serde_json::from_slice::<Value>(&decoded.unwrap()).unwrap(),
            expected
        );
    }
}
