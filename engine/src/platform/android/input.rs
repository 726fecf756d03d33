//! Inputs as commands of Android's `input`.

use retap_store::{Direction, Point, Rect};

use super::adb::quote;

/// Keeps each command well below the size of a request that any adb server accepts.
const MAX_BATCH: usize = 150;
/// Slow enough that a list does not fling past what was in view.
const SCROLL_MS: u64 = 500;

#[derive(Debug, PartialEq)]
pub(super) enum Typing {
    Command(String),
    /// Text that `input` has no keys for.
    Unicode(String),
}

pub(super) fn tap(point: Point) -> String {
    format!("input tap {} {}", point.x, point.y)
}

pub(super) fn swipe(from: Point, to: Point, duration_ms: u64) -> String {
    format!(
        "input swipe {} {} {} {} {duration_ms}",
        from.x, from.y, to.x, to.y
    )
}

/// Keeps clear of the edges, where a swipe means "back" or opens the notifications.
pub(super) fn scroll(area: Rect, direction: Direction) -> String {
    let (from, to) = retap_store::Stroke {
        direction,
        distance: 0.6,
        duration_ms: SCROLL_MS,
    }
    .ends(area);
    swipe(from, to, SCROLL_MS)
}

/// Empties the focused field of that many characters, wherever the cursor is.
pub(super) fn erase(characters: usize) -> Vec<String> {
    let backward_then_forward = [vec!["67"; characters], vec!["112"; characters]].concat();
    backward_then_forward
        .chunks(MAX_BATCH)
        .map(|keys| format!("input keyevent {}", keys.join(" ")))
        .collect()
}

pub(super) fn typing(text: &str) -> Vec<Typing> {
    let mut parts = Vec::new();
    for line in text.replace("\r\n", "\n").split_inclusive(['\n', '\t']) {
        let words = line.trim_end_matches(['\n', '\t']);
        let (unicode, ascii) = match words.chars().all(|it| (' '..='~').contains(&it)) {
            true => ("", words),
            // The server would take a final backslash and `n` for Enter.
            false => words.split_at(words.trim_end_matches("\\n").len()),
        };
        parts.extend((!unicode.is_empty()).then(|| Typing::Unicode(unicode.to_owned())));
        parts.extend(
            batches(ascii).map(|batch| Typing::Command(format!("input text {}", quote(batch)))),
        );
        parts.extend(line[words.len()..].chars().map(|end| {
            Typing::Command(format!(
                "input keyevent {}",
                if end == '\n' { 66 } else { 61 }
            ))
        }));
    }
    parts
}

/// `input text` turns `%s` into a space, so no batch holds both characters.
fn batches(mut ascii: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let length = ascii
            .find("%s")
            .map_or(ascii.len(), |at| at + 1)
            .min(MAX_BATCH);
        let (batch, rest) = ascii.split_at(length);
        ascii = rest;
        (!batch.is_empty()).then_some(batch)
    })
}

/// A key by its name on the web, such as `Enter` or `Control+a`, or by Android's `KEYCODE_` name.
pub(super) fn key(name: &str) -> Option<String> {
    let codes: Vec<String> = name.split('+').map(key_code).collect::<Option<_>>()?;
    Some(format!(
        "input {} {}",
        if codes.len() == 1 {
            "keyevent"
        } else {
            "keycombination"
        },
        codes.join(" ")
    ))
}

pub(crate) fn is_key(name: &str) -> bool {
    key(name).is_some()
}

fn key_code(name: &str) -> Option<String> {
    let name = name.to_ascii_uppercase();
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || it == '_')
    };
    let code = match name.as_str() {
        "ENTER" | "TAB" | "ESCAPE" | "SPACE" | "BACK" | "MENU" | "SEARCH" => &name,
        "RETURN" => "ENTER",
        " " => "SPACE",
        "BACKSPACE" => "DEL",
        "DELETE" => "FORWARD_DEL",
        "HOME" => "MOVE_HOME",
        "END" => "MOVE_END",
        "PAGEUP" => "PAGE_UP",
        "PAGEDOWN" => "PAGE_DOWN",
        "ARROWUP" => "DPAD_UP",
        "ARROWDOWN" => "DPAD_DOWN",
        "ARROWLEFT" => "DPAD_LEFT",
        "ARROWRIGHT" => "DPAD_RIGHT",
        "CONTROL" => "CTRL_LEFT",
        "SHIFT" => "SHIFT_LEFT",
        "ALT" => "ALT_LEFT",
        "META" => "META_LEFT",
        single if single.len() == 1 && is_word(single) => single,
        other => other
            .strip_prefix("KEYCODE_")
            .filter(|code| is_word(code))?,
    };
    Some(format!("KEYCODE_{code}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_split_where_input_would_misread_it() {
        let command = |text: &str| Typing::Command(text.into());
        let expected = [
            r"input text 'it'\''s 5%'",
            "input text 'sure'",
            "input keyevent 66",
            "input text 'ok'",
        ];
        assert_eq!(typing("it's 5%sure\r\nok"), expected.map(command));
        assert_eq!(
            typing("café au lait"),
            [Typing::Unicode("café au lait".into())]
        );
        assert_eq!(
            typing(r"é\n"),
            [Typing::Unicode("é".into()), command(r"input text '\n'")]
        );
        assert_eq!(typing(&"x".repeat(MAX_BATCH + 1)).len(), 2);
    }

    #[test]
    fn only_the_name_of_a_key_reaches_the_shell() {
        assert_eq!(
            key("Control+a").as_deref(),
            Some("input keycombination KEYCODE_CTRL_LEFT KEYCODE_A")
        );
        assert_eq!(
            key("KEYCODE_VOLUME_UP").as_deref(),
            Some("input keyevent KEYCODE_VOLUME_UP")
        );
        assert_eq!(
            [key("KEYCODE_A; id"), key(";"), key("")],
            [None, None, None]
        );
    }
}
