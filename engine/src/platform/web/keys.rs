//! Key names such as `Enter` and `Control+a`, as the events of a US keyboard.

use super::commands::KeyEvent;

const ALT: u8 = 1;
const CONTROL: u8 = 2;
const META: u8 = 4;
const SHIFT: u8 = 8;
const SHIFTED: &str = "~!@#$%^&*()_+{}|:\"<>?";

/// Name and Windows virtual key code.
#[rustfmt::skip]
const NAMED: &[(&str, u8)] = &[
    ("Backspace", 8), ("Tab", 9), ("Enter", 13), ("Shift", 16), ("Control", 17), ("Alt", 18), ("Escape", 27),
    ("PageUp", 33), ("PageDown", 34), ("End", 35), ("Home", 36), ("ArrowLeft", 37), ("ArrowUp", 38),
    ("ArrowRight", 39), ("ArrowDown", 40), ("Insert", 45), ("Delete", 46), ("Meta", 91), ("ContextMenu", 93),
];

/// Code, virtual key code, and the characters without and with Shift.
#[rustfmt::skip]
const PUNCTUATION: &[(&str, u8, [char; 2])] = &[
    ("Space", 32, [' ', ' ']), ("Semicolon", 186, [';', ':']), ("Equal", 187, ['=', '+']), ("Comma", 188, [',', '<']),
    ("Minus", 189, ['-', '_']), ("Period", 190, ['.', '>']), ("Slash", 191, ['/', '?']), ("Backquote", 192, ['`', '~']),
    ("BracketLeft", 219, ['[', '{']), ("Backslash", 220, ['\\', '|']), ("BracketRight", 221, [']', '}']), ("Quote", 222, ['\'', '"']),
];

struct Key {
    key: String,
    code: String,
    number: u8,
    text: String,
}

impl Key {
    fn event(&self, kind: &'static str, modifiers: u8) -> KeyEvent {
        KeyEvent {
            kind,
            key: self.key.clone(),
            code: self.code.clone(),
            windows_virtual_key_code: self.number,
            modifiers,
            text: String::new(),
            commands: Vec::new(),
        }
    }

    fn down(&self, modifiers: u8) -> KeyEvent {
        let kind = if self.text.is_empty() {
            "rawKeyDown"
        } else {
            "keyDown"
        };
        KeyEvent {
            text: self.text.clone(),
            ..self.event(kind, modifiers)
        }
    }
}

/// Says why a key name is not one.
pub fn check_key(name: &str) -> Result<(), String> {
    events(name).map(drop)
}

/// The events of typing one character.
pub(super) fn character_events(character: char) -> Vec<KeyEvent> {
    let key = character_key(character);
    let is_shifted = character.is_uppercase() || SHIFTED.contains(character);
    let modifiers = if is_shifted { SHIFT } else { 0 };
    vec![key.down(modifiers), key.event("keyUp", modifiers)]
}

/// The events of one press.
pub(super) fn events(name: &str) -> Result<Vec<KeyEvent>, String> {
    let split = name
        .strip_suffix("++")
        .map(|held| (held, "+"))
        .or_else(|| name.rsplit_once('+').filter(|_| name != "+"));
    let (held, last) = split.unwrap_or(("", name));
    let unknown = |part: &str| {
        format!("{part:?} is not a key; write one like Enter, ArrowDown, a or Control+a")
    };
    let held = held
        .split('+')
        .filter(|part| !part.is_empty())
        .map(|part| modifier(part).ok_or_else(|| unknown(part)));
    let held: Vec<(Key, u8)> = held.collect::<Result<_, _>>()?;
    let mut pressed = key(last).ok_or_else(|| unknown(last))?;
    let modifiers = held.iter().fold(0, |all, (_, bit)| all | bit);
    if modifiers & !SHIFT != 0 {
        pressed.text.clear();
    } else if modifiers == SHIFT && pressed.code.starts_with("Key") {
        (pressed.key, pressed.text) = (pressed.key.to_uppercase(), pressed.text.to_uppercase());
    }
    let mut down = pressed.down(modifiers);
    // On macOS the shortcut belongs to the menu bar, so the command must be named.
    if modifiers & (CONTROL | META) != 0 && pressed.code == "KeyA" {
        down.commands.push("selectAll");
    }
    let holding = held
        .iter()
        .map(|(key, _)| key.event("rawKeyDown", modifiers));
    let releasing = held.iter().rev().map(|(key, _)| key.event("keyUp", 0));
    Ok(holding
        .chain([down, pressed.event("keyUp", modifiers)])
        .chain(releasing)
        .collect())
}

fn modifier(name: &str) -> Option<(Key, u8)> {
    let (name, bit) = match name.to_lowercase().as_str() {
        "alt" | "option" => ("Alt", ALT),
        "controlormeta" if cfg!(target_os = "macos") => ("Meta", META),
        "control" | "ctrl" | "controlormeta" => ("Control", CONTROL),
        "meta" | "cmd" | "command" => ("Meta", META),
        "shift" => ("Shift", SHIFT),
        _ => return None,
    };
    Some((key(name)?, bit))
}

fn key(name: &str) -> Option<Key> {
    let single = name
        .strip_prefix("Key")
        .or(name.strip_prefix("Digit"))
        .map_or(name.to_owned(), str::to_lowercase);
    if let [character] = single.chars().collect::<Vec<_>>()[..] {
        return Some(character_key(character));
    }
    if let Some((_, _, [character, _])) = PUNCTUATION
        .iter()
        .find(|(code, ..)| code.eq_ignore_ascii_case(name))
    {
        return Some(character_key(*character));
    }
    if let Some(number @ 1..=12) = name
        .strip_prefix('F')
        .and_then(|number| number.parse::<u8>().ok())
    {
        return Some(Key {
            key: name.into(),
            code: name.into(),
            number: 111 + number,
            text: String::new(),
        });
    }
    let name = match name.to_lowercase().as_str() {
        "return" => "Enter",
        "esc" => "Escape",
        _ => name,
    };
    let &(name, number) = NAMED
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name))?;
    let side = if ["Shift", "Control", "Alt", "Meta"].contains(&name) {
        "Left"
    } else {
        ""
    };
    Some(Key {
        key: name.into(),
        code: format!("{name}{side}"),
        number,
        text: if name == "Enter" {
            "\r".into()
        } else {
            String::new()
        },
    })
}

fn character_key(character: char) -> Key {
    let upper = character.to_ascii_uppercase();
    let digit = character
        .to_digit(10)
        .or_else(|| ")!@#$%^&*(".find(character).map(|position| position as u32));
    let (code, number) = match (
        digit,
        PUNCTUATION
            .iter()
            .find(|(.., characters)| characters.contains(&character)),
    ) {
        _ if upper.is_ascii_uppercase() => (format!("Key{upper}"), upper as u8),
        (Some(digit), _) => (format!("Digit{digit}"), b'0' + digit as u8),
        (_, Some((code, number, _))) => ((*code).to_owned(), *number),
        _ => (String::new(), 0),
    };
    Key {
        key: character.into(),
        code,
        number,
        text: character.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::events;

    #[test]
    fn a_shortcut_holds_its_modifier_and_types_nothing() {
        let events = events("Control+a").unwrap();
        let summary: Vec<_> = events
            .iter()
            .map(|event| format!("{} {}", event.kind, event.code))
            .collect();
        assert_eq!(
            summary,
            [
                "rawKeyDown ControlLeft",
                "rawKeyDown KeyA",
                "keyUp KeyA",
                "keyUp ControlLeft"
            ]
        );
        assert_eq!(events[1].text, "");
    }

    #[test]
    fn plus_and_other_scripts_are_keys_and_a_misspelt_name_is_not() {
        assert_eq!(events("+").unwrap()[0].text, "+");
        assert_eq!(events("Control++").unwrap()[1].key, "+");
        assert_eq!(events("é").unwrap()[0].text, "é");
        assert!(
            super::check_key("Entre")
                .unwrap_err()
                .contains("\"Entre\" is not a key")
        );
    }
}
