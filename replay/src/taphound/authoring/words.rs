//! Splits ids and labels into words, so that they can be searched for whole words.

/// Splits a name into lowercase words, at camelCase boundaries and at anything but a letter or digit.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in name.chars() {
        if character.is_uppercase() && (previous.is_lowercase() || previous.is_numeric()) {
            spaced.push(' ');
        }
        if character.is_alphanumeric() {
            spaced.push(character);
        } else {
            spaced.push(' ');
        }
        previous = character;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::words;

    #[test]
    fn a_name_splits_at_camel_case_and_punctuation_but_not_inside_capitals() {
        assert_eq!(words("btn2DeleteAll"), ["btn2", "delete", "all"]);
        assert_eq!(words("PAY_NOW!"), ["pay", "now"]);
    }
}
