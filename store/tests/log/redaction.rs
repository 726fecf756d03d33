//! Secrets planted in random places, orders and encodings are in no unpacked byte of the sealed run.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use retap_store::{Element, Ending, EventKind, Header, Purpose, Recorder, Request, Signal, Tree};

use crate::fixtures::{Home, response, seeded};

const ENCODINGS: usize = 7;

fn encoded(secret: &str, encoding: usize, lead: &str) -> String {
    let json = |text: &str| serde_json::json!({ "a": text }).to_string();
    let percent = utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string();
    match encoding {
        0 => format!("{lead} {secret}"),
        1 => json(&json(secret).replace('/', "\\/")),
        2 => percent,
        3 => percent.replace("%2F", "%2f").replace("%2B", "%2b"),
        4 => STANDARD.encode(format!("{lead}{secret} and more")),
        5 => URL_SAFE_NO_PAD.encode(format!("{lead}{secret}")),
        _ => json(secret),
    }
}

fn plant(recorder: &Recorder, place: usize, text: String) {
    let body = match place {
        0 => response(1, recorder, text.as_bytes()),
        1 => EventKind::Signal(Signal::Dropped { what: text }),
        _ => {
            let element = Element {
                href: text,
                ..Element::default()
            };
            let tree = Tree {
                elements: vec![element],
                ..Tree::default()
            };
            EventKind::Observation {
                tree: recorder.put_tree(0, tree).unwrap().0,
            }
        }
    };
    recorder.append(Some(0), body).unwrap();
}

/// Has the app use the secret as a credential, in one of four ways.
fn send(recorder: &Recorder, way: usize, secret: &str) {
    let mut request = Request::default();
    let mut secrets = recorder.secrets();
    match way {
        0 => request
            .headers
            .push(Header("x-anything".into(), secret.into())),
        1 => request
            .headers
            .push(Header("cookie".into(), format!("z={secret}"))),
        2 => {
            request.url = format!(
                "http://app.test/?z={}",
                utf8_percent_encode(secret, NON_ALPHANUMERIC)
            )
        }
        _ => secrets.learn_from_sent(format!(r#"{{"z":"{secret}"}}"#).as_bytes(), true, true),
    }
    secrets.scrub_sent_headers(&mut request.headers);
    secrets.learn_from_request(&request.url, false);
    drop(secrets);
    recorder
        .append(Some(0), EventKind::Signal(Signal::Request(request)))
        .unwrap();
}

/// The bytes as they are, and with each fragment of Base64 decoded from each of its first four digits.
fn readings(bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut readings = vec![bytes.to_vec()];
    for fragment in bytes.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/-_".contains(byte)) {
        let standard = String::from_utf8_lossy(fragment)
            .replace('-', "+")
            .replace('_', "/");
        for start in 0..4.min(standard.len()) {
            let digits = &standard[start..];
            let whole_groups = &digits[..digits.len() / 4 * 4];
            if let Ok(decoded) = STANDARD.decode(whole_groups) {
                readings.push(decoded);
            }
        }
    }
    readings
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn no_planted_secret_is_in_the_sealed_run(
        core in "([a-z][0-9][A-Z]){4}",
        tail in "[A-Za-z0-9+/]{6,20}",
        way in 0..4_usize,
        plantings in prop::collection::vec((0..3_usize, 0..ENCODINGS, "[a-z]{0,5}"), 1..8),
        sent_at in any::<prop::sample::Index>(),
    ) {
        let secret = format!("{core}{tail}");
        let home = Home::new();
        let recorder = home.record(Purpose::Script);
        let sent_at = sent_at.index(plantings.len());
        for (position, (place, encoding, lead)) in plantings.iter().enumerate() {
            plant(&recorder, *place, encoded(&secret, *encoding, lead));
            if position == sent_at {
                send(&recorder, way, &secret);
            }
        }
        let run = recorder.seal(Ending::Completed, None).unwrap();
        run.verify().unwrap();
        let mut zip = zip::ZipArchive::new(std::fs::File::open(run.path().unwrap()).unwrap()).unwrap();
        for index in 0..zip.len() {
            let mut bytes = Vec::new();
            zip.by_index(index).unwrap().read_to_end(&mut bytes).unwrap();
            for reading in readings(&bytes) {
                prop_assert!(!String::from_utf8_lossy(&reading).contains(&core));
            }
        }
    }
}
