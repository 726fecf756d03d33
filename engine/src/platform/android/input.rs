//! Turns inputs into commands for Android's `input` tool.

use retap_store::{Direction, Point, Rect, Stroke};

use super::adb::quote;

/// The most keys or characters in one command, which keeps it well below the request size that
/// every adb server accepts.
const MAX_BATCH: usize = 150;
/// The duration of a scroll. It is slow enough that a list does not fling past what was in view.
const SCROLL_MS: u64 = 500;
/// The longest that Android's settings let a long press be.
const LONGEST_HOLD_MS: u64 = 1500;

const KEYCODE_TAB: &str = "61";
const KEYCODE_ENTER: &str = "66";
const KEYCODE_DEL: &str = "67";
const KEYCODE_FORWARD_DEL: &str = "112";

/// One part of typing a text.
#[derive(Debug, PartialEq)]
pub(super) enum Typing {
    Command(String),
    /// Text that `input` has no keys for.
    Unicode(String),
}

pub(super) fn tap(point: Point) -> String {
    format!("input tap {} {}", point.x, point.y)
}

/// Android wants the second tap 40 to 300 ms after the first, and `input` may take longer than that to start. So the
/// second does not wait for the first.
pub(super) fn double_tap(point: Point) -> String {
    let tap = tap(point);
    format!("{tap} & sleep 0.15; {tap} && wait $!")
}

pub(super) fn swipe(from: Point, to: Point, duration_ms: u64) -> String {
    format!(
        "input swipe {} {} {} {} {duration_ms}",
        from.x, from.y, to.x, to.y
    )
}

/// Holds for a long press, and then moves. The hold counts against the duration, so time is added for it.
pub(super) fn drag_and_drop(from: Point, to: Point, duration_ms: u64) -> String {
    let duration_ms = duration_ms.saturating_add(LONGEST_HOLD_MS);
    format!(
        "input draganddrop {} {} {} {} {duration_ms}",
        from.x, from.y, to.x, to.y
    )
}

/// Swipes clear of the edges, where a swipe means "back" or opens the notifications.
pub(super) fn scroll(area: Rect, direction: Direction) -> String {
    let stroke = Stroke {
        direction,
        distance: 0.6,
        duration_ms: SCROLL_MS,
    };
    let (from, to) = stroke.ends(area);
    swipe(from, to, SCROLL_MS)
}

fn key_events(codes: &[&str]) -> String {
    format!("input keyevent {}", codes.join(" "))
}

/// Empties a focused field that holds that many characters, wherever the cursor is.
pub(super) fn erase(characters: usize) -> Vec<String> {
    let backward = vec![KEYCODE_DEL; characters];
    let forward = vec![KEYCODE_FORWARD_DEL; characters];
    [backward, forward]
        .concat()
        .chunks(MAX_BATCH)
        .map(key_events)
        .collect()
}

/// Splits a text into the parts that type it. Line breaks and tabs become key presses.
pub(super) fn typing(text: &str) -> Vec<Typing> {
    let mut parts = Vec::new();
    for segment in text.replace("\r\n", "\n").split_inclusive(['\n', '\t']) {
        let words = segment.trim_end_matches(['\n', '\t']);
        let (unicode, ascii) = split_unicode(words);
        if !unicode.is_empty() {
            parts.push(Typing::Unicode(unicode.to_owned()));
        }
        for batch in batches(ascii) {
            parts.push(Typing::Command(format!("input text {}", quote(batch))));
        }
        if segment.ends_with('\n') {
            parts.push(Typing::Command(key_events(&[KEYCODE_ENTER])));
        } else if segment.ends_with('\t') {
            parts.push(Typing::Command(key_events(&[KEYCODE_TAB])));
        }
    }
    parts
}

/// Splits a text into a start for a resident reader to type, and a rest for `input`.
fn split_unicode(text: &str) -> (&str, &str) {
    let is_printable_ascii = text
        .chars()
        .all(|character| (' '..='~').contains(&character));
    if is_printable_ascii {
        return ("", text);
    }
    // The server would take a final backslash and `n` for Enter, so `input` types those.
    text.split_at(text.trim_end_matches("\\n").len())
}

/// Cuts a text into batches. `input text` turns `%s` into a space, so a batch ends between the two.
fn batches(ascii: &str) -> Vec<&str> {
    let mut batches = Vec::new();
    let mut rest = ascii;
    while !rest.is_empty() {
        let safe_length = match rest.find("%s") {
            Some(percent) => percent + 1,
            None => rest.len(),
        };
        let (batch, after) = rest.split_at(safe_length.min(MAX_BATCH));
        batches.push(batch);
        rest = after;
    }
    batches
}

/// Presses a key, given its name on the web (`Enter`, `Control+a`) or its `KEYCODE_` name.
pub(super) fn key(name: &str) -> Option<String> {
    let codes: Vec<String> = name.split('+').map(key_code).collect::<Option<_>>()?;
    let subcommand = if codes.len() == 1 {
        "keyevent"
    } else {
        "keycombination"
    };
    Some(format!("input {subcommand} {}", codes.join(" ")))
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
                .all(|character| character.is_ascii_alphanumeric() || character == '_')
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
