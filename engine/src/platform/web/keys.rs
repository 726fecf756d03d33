//! Turns key names such as `Enter` and `Control+a` into the events of a US keyboard.

use retap_store::Modifier;

use super::commands::KeyEvent;

const ALT: u8 = 1;
const CONTROL: u8 = 2;
const META: u8 = 4;
const SHIFT: u8 = 8;
/// The symbols that are typed with Shift.
const SHIFTED: &str = "~!@#$%^&*()_+{}|:\"<>?";

/// The symbols on the keys 0 to 9.
const SHIFTED_DIGITS: &str = ")!@#$%^&*(";

/// The name and the Windows virtual key code of each key that has a name.
#[rustfmt::skip]
const NAMED: &[(&str, u8)] = &[
    ("Backspace", 8), ("Tab", 9), ("Enter", 13), ("Shift", 16), ("Control", 17), ("Alt", 18), ("Escape", 27),
    ("PageUp", 33), ("PageDown", 34), ("End", 35), ("Home", 36), ("ArrowLeft", 37), ("ArrowUp", 38),
    ("ArrowRight", 39), ("ArrowDown", 40), ("Insert", 45), ("Delete", 46), ("Meta", 91), ("ContextMenu", 93),
];

/// The code, the virtual key code, and the characters without and with Shift of each punctuation key.
#[rustfmt::skip]
const PUNCTUATION: &[(&str, u8, [char; 2])] = &[
    ("Space", 32, [' ', ' ']), ("Semicolon", 186, [';', ':']), ("Equal", 187, ['=', '+']), ("Comma", 188, [',', '<']),
    ("Minus", 189, ['-', '_']), ("Period", 190, ['.', '>']), ("Slash", 191, ['/', '?']), ("Backquote", 192, ['`', '~']),
    ("BracketLeft", 219, ['[', '{']), ("Backslash", 220, ['\\', '|']), ("BracketRight", 221, [']', '}']), ("Quote", 222, ['\'', '"']),
];

struct Key {
    key: String,
    code: String,
    virtual_code: u8,
    /// What the key types.
    text: String,
}

impl Key {
    fn event(&self, kind: &'static str, modifiers: u8) -> KeyEvent {
        KeyEvent {
            kind,
            key: self.key.clone(),
            code: self.code.clone(),
            windows_virtual_key_code: self.virtual_code,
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

/// Checks that `name` is a key or a shortcut, and says why if it is not.
pub fn check_key(name: &str) -> Result<(), String> {
    events(name)?;
    Ok(())
}

/// Spells a key or a shortcut with the names of the UI Events standard, as in `Control+Enter` for `ctrl+return`.
pub fn standard_key_name(name: &str) -> String {
    let (modifier_names, key_name) = split_shortcut(name);
    let mut names = Vec::new();
    for part in modifier_names.split('+').filter(|part| !part.is_empty()) {
        names.push(match modifier(part) {
            _ if part.eq_ignore_ascii_case("ControlOrMeta") => "ControlOrMeta".to_owned(),
            Some((key, _)) => key.key,
            None => part.to_owned(),
        });
    }
    names.push(match key(key_name) {
        Some(key) if key.key == " " => key.code,
        Some(key) => key.key,
        None => key_name.to_owned(),
    });
    names.join("+")
}

/// The events of typing one character.
pub(super) fn character_events(character: char) -> Vec<KeyEvent> {
    let key = character_key(character);
    let is_shifted = character.is_uppercase() || SHIFTED.contains(character);
    let modifiers = if is_shifted { SHIFT } else { 0 };
    vec![key.down(modifiers), key.event("keyUp", modifiers)]
}

/// The events of pressing a key or a shortcut once.
pub(super) fn events(name: &str) -> Result<Vec<KeyEvent>, String> {
    let (modifier_names, key_name) = split_shortcut(name);
    let mut held_keys = Vec::new();
    let mut modifiers = 0;
    for part in modifier_names.split('+').filter(|part| !part.is_empty()) {
        let (key, bit) = modifier(part).ok_or_else(|| unknown_key(part))?;
        held_keys.push(key);
        modifiers |= bit;
    }

    let mut pressed = key(key_name).ok_or_else(|| unknown_key(key_name))?;
    let is_shortcut = modifiers & !SHIFT != 0;
    if is_shortcut {
        pressed.text.clear();
    } else if modifiers == SHIFT && pressed.code.starts_with("Key") {
        pressed.key = pressed.key.to_uppercase();
        pressed.text = pressed.text.to_uppercase();
    }
    let mut down = pressed.down(modifiers);
    // On macOS the shortcut belongs to the menu bar, so the command must be named.
    if modifiers == CONTROL || modifiers == META {
        down.commands.extend(editing_command(&pressed.code));
    }

    let mut events = Vec::new();
    for key in &held_keys {
        events.push(key.event("rawKeyDown", modifiers));
    }
    events.push(down);
    events.push(pressed.event("keyUp", modifiers));
    for key in held_keys.iter().rev() {
        events.push(key.event("keyUp", 0));
    }
    Ok(events)
}

/// What the key with this code does together with Control or Meta.
fn editing_command(code: &str) -> Option<&'static str> {
    match code {
        "KeyA" => Some("selectAll"),
        "KeyC" => Some("copy"),
        "KeyV" => Some("paste"),
        "KeyX" => Some("cut"),
        _ => None,
    }
}

/// The events around something that is done while modifier keys are down.
#[derive(Default)]
pub(super) struct HeldKeys {
    pub presses: Vec<KeyEvent>,
    pub releases: Vec<KeyEvent>,
    /// The `modifiers` of the events in between.
    pub modifiers: u8,
}

pub(super) fn hold(modifiers: &[Modifier]) -> HeldKeys {
    let mut held = HeldKeys::default();
    for (key, bit) in modifiers
        .iter()
        .filter_map(|wanted| modifier(wanted.name()))
    {
        let is_down = held.modifiers & bit != 0;
        if is_down {
            continue;
        }
        held.releases.insert(0, key.event("keyUp", held.modifiers));
        held.modifiers |= bit;
        held.presses.push(key.event("rawKeyDown", held.modifiers));
    }
    held
}

/// Splits `Control+Shift+a` into `Control+Shift` and `a`. The key may itself be `+`.
fn split_shortcut(name: &str) -> (&str, &str) {
    if name == "+" {
        return ("", name);
    }
    if let Some(modifiers) = name.strip_suffix("++") {
        return (modifiers, "+");
    }
    name.rsplit_once('+').unwrap_or(("", name))
}

fn unknown_key(name: &str) -> String {
    format!("{name:?} is not a key; write one like Enter, ArrowDown, a or Control+a")
}

/// A modifier key and its bit in an event's `modifiers`.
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
    if let Some(character) = character_named(name) {
        return Some(character_key(character));
    }
    function_key(name).or_else(|| named_key(name))
}

/// The character for a name such as `a`, `KeyA`, `Digit1` or `Comma`.
fn character_named(name: &str) -> Option<char> {
    let without_prefix = name.strip_prefix("Key").or(name.strip_prefix("Digit"));
    let text = without_prefix.map_or(name.to_owned(), str::to_lowercase);
    if let Ok(character) = text.parse::<char>() {
        return Some(character);
    }
    let (_, _, [unshifted, _]) = PUNCTUATION
        .iter()
        .find(|(code, ..)| code.eq_ignore_ascii_case(name))?;
    Some(*unshifted)
}

/// One of `F1` to `F12`.
fn function_key(name: &str) -> Option<Key> {
    let number: u8 = name.strip_prefix('F')?.parse().ok()?;
    if !(1..=12).contains(&number) {
        return None;
    }
    Some(Key {
        key: name.into(),
        code: name.into(),
        virtual_code: 111 + number,
        text: String::new(),
    })
}

fn named_key(name: &str) -> Option<Key> {
    let name = match name.to_lowercase().as_str() {
        "return" => "Enter",
        "esc" => "Escape",
        _ => name,
    };
    let &(name, virtual_code) = NAMED
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name))?;
    let is_modifier = ["Shift", "Control", "Alt", "Meta"].contains(&name);
    let side = if is_modifier { "Left" } else { "" };
    let text = if name == "Enter" { "\r" } else { "" };
    Some(Key {
        key: name.into(),
        code: format!("{name}{side}"),
        virtual_code,
        text: text.into(),
    })
}

fn character_key(character: char) -> Key {
    let (code, virtual_code) = physical_key(character).unwrap_or_default();
    Key {
        key: character.into(),
        code,
        virtual_code,
        text: character.into(),
    }
}

/// The code and the virtual key code of the key that types a character, if a US keyboard has one.
fn physical_key(character: char) -> Option<(String, u8)> {
    if character.is_ascii_alphabetic() {
        let letter = character.to_ascii_uppercase();
        return Some((format!("Key{letter}"), letter as u8));
    }
    let digit = "0123456789"
        .find(character)
        .or(SHIFTED_DIGITS.find(character));
    if let Some(digit) = digit {
        return Some((format!("Digit{digit}"), b'0' + digit as u8));
    }
    let &(code, virtual_code, _) = PUNCTUATION
        .iter()
        .find(|(.., characters)| characters.contains(&character))?;
    Some((code.to_owned(), virtual_code))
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
