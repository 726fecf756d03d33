//! Finds text inside other text, on whole words and numbers only.

use unicode_normalization::char::is_combining_mark;

/// Written right before a word, these turn it into its opposite, in scripts that show no boundary there.
const NEGATIONS: [&str; 11] = [
    "non-",
    "un-",
    "未",
    "不",
    "非",
    "無",
    "无",
    "没",
    "沒",
    "没有",
    "ไม่",
];
/// Between two digits, these continue the number: `12.50`, `1,200`, `12:30`, `1'000`.
const NUMBER_SEPARATORS: [char; 7] = ['.', ',', ':', '\'', '’', '٫', '٬'];
const MINUS_SIGNS: [char; 3] = ['-', '−', '–'];
const CURRENCY_SIGNS: [char; 8] = ['$', '€', '£', '¥', '₹', '₩', '₽', '₺'];
const HAN_NUMERALS: &str = "〇零一二三四五六七八九十百千万萬億亿";

/// Whether `text` holds `wanted` without cutting a word or a number. Both must be folded.
pub fn contains_whole(text: &str, wanted: &str) -> bool {
    let Some(first) = wanted.chars().next() else {
        return false;
    };
    let mut from = 0;
    while let Some(offset) = text[from..].find(wanted) {
        let start = from + offset;
        let end = start + wanted.len();
        if is_whole(text, start, end) {
            return true;
        }
        // Occurrences may overlap, as `1 1` does in `11 1 1`.
        from = start + first.len_utf8();
    }
    false
}

fn is_whole(text: &str, start: usize, end: usize) -> bool {
    let before = &text[..start];
    let found = &text[start..end];
    let after = &text[end..];
    // Korean attaches particles and endings to a word, so only its start is a boundary.
    let takes_ending = found.ends_with(is_hangul) && after.starts_with(is_hangul);
    let is_negated = found.starts_with(char::is_alphabetic)
        && NEGATIONS.iter().any(|negation| negates(negation, before));
    !is_joined(before, &text[start..])
        && (takes_ending || !is_joined(&text[..end], after))
        && !is_negated
        && !loses_sign(before, found)
        && !cuts_email_address(before, found, after)
}

fn negates(negation: &str, before: &str) -> bool {
    before
        .strip_suffix(negation)
        .is_some_and(|rest| !rest.ends_with(|last: char| last.is_ascii_alphabetic()))
}

/// Whether one word or number runs across the place where `left` ends and `right` begins.
fn is_joined(left: &str, right: &str) -> bool {
    let mut backwards = left.chars().rev();
    let mut forwards = right.chars();
    let (Some(last), Some(next)) = (backwards.next(), forwards.next()) else {
        return false;
    };
    let before_last = backwards.next();
    let after_next = forwards.next();
    if is_combining_mark(next) {
        return last.is_alphanumeric() || is_combining_mark(last);
    }
    if is_digit(last) && NUMBER_SEPARATORS.contains(&next) {
        return after_next.is_some_and(is_digit);
    }
    if NUMBER_SEPARATORS.contains(&last) && is_digit(next) {
        let is_bare_fraction = last == '.' && before_last.is_none_or(char::is_whitespace);
        return before_last.is_some_and(is_digit) || is_bare_fraction;
    }
    // `can't` does not say `can`, though `Ada's` does name Ada.
    if last == 'n' && ['\'', '’'].contains(&next) {
        return after_next == Some('t');
    }
    let kind = WordKind::of(last);
    kind != WordKind::None && kind == WordKind::of(next)
}

/// Characters of one kind make one word when they stand together.
#[derive(Clone, Copy, PartialEq, Eq)]
enum WordKind {
    /// Spaces, punctuation, and scripts that are written without spaces, where a word may end anywhere.
    None,
    Spaced,
    Katakana,
    Hangul,
    HanNumeral,
}

impl WordKind {
    fn of(character: char) -> Self {
        match character {
            '\u{30a1}'..='\u{30fa}' | 'ー' => Self::Katakana,
            _ if is_hangul(character) => Self::Hangul,
            _ if HAN_NUMERALS.contains(character) => Self::HanNumeral,
            _ if is_unspaced(character) && !character.is_numeric() => Self::None,
            // These select how a symbol is drawn, and are no accents.
            '\u{fe00}'..='\u{fe0f}' => Self::None,
            '_' => Self::Spaced,
            _ if character.is_alphanumeric() || is_combining_mark(character) => Self::Spaced,
            _ => Self::None,
        }
    }
}

fn is_digit(character: char) -> bool {
    character.is_numeric()
}

fn is_hangul(character: char) -> bool {
    ('\u{ac00}'..='\u{d7a3}').contains(&character)
}

/// Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han.
fn is_unspaced(character: char) -> bool {
    matches!(
        character,
        '\u{0e00}'..='\u{109f}'
            | '\u{1780}'..='\u{17ff}'
            | '\u{2e80}'..='\u{9fff}'
            | '\u{f900}'..='\u{faff}'
            | '\u{20000}'..='\u{3ffff}'
    )
}

/// Whether the match cuts off a minus sign. `12` is not in `-12` or `-$12`, though it is in `10-12`.
fn loses_sign(before: &str, found: &str) -> bool {
    let is_amount = found
        .trim_start_matches(CURRENCY_SIGNS)
        .starts_with(is_digit);
    let before_sign = before
        .trim_end_matches(CURRENCY_SIGNS)
        .strip_suffix(MINUS_SIGNS);
    let is_in_word = |last: char| WordKind::of(last) == WordKind::Spaced;
    is_amount && before_sign.is_some_and(|rest| !rest.ends_with(is_in_word))
}

/// Whether the match cuts an email address: `ann@example.com` is in neither `jo.ann@example.com` nor
/// `ann@example.com.au`.
fn cuts_email_address(before: &str, found: &str, after: &str) -> bool {
    let continues_before = before
        .strip_suffix(['.', '-', '+'])
        .is_some_and(|rest| rest.ends_with(char::is_alphanumeric));
    let continues_after = after
        .strip_prefix(['.', '-'])
        .is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
    let is_address = found.contains('@') && found.contains('.') && !found.contains(' ');
    is_address && (continues_before || continues_after)
}

#[cfg(test)]
mod tests {
    use super::contains_whole;
    use crate::screen::locate::fold;

    fn holds(text: &str, wanted: &str) -> bool {
        contains_whole(&fold(text), &fold(wanted))
    }

    #[test]
    fn whole_words_and_numbers_are_found() {
        for (text, wanted) in [
            ("Draft saved.", "Saved"),
            ("Unsent, then sent", "sent"),
            ("Total: $12.", "12"),
            ("Total: $12.50", "12.50"),
            ("Balance -12", "-12"),
            ("pages 10-12", "12"),
            ("12%", "12"),
            ("11 1 1", "1 1"),
            ("Ada's list", "Ada"),
            ("report.pdf", "report"),
            ("Run-time error", "time"),
            ("Mail ann@example.com.", "ann@example.com"),
            ("文件已保存。", "已保存"),
            ("共12件", "12"),
            ("１２件", "12"),
            ("ファイルを保存しました", "ファイル"),
            ("저장되었습니다", "저장"),
            ("บันทึกแล้ว", "บันทึก"),
            ("⚠️Careful", "careful"),
        ] {
            assert!(holds(text, wanted), "{wanted} in {text}");
        }
    }

    #[test]
    fn a_piece_of_a_word_or_a_number_is_not_found() {
        for (text, wanted) in [
            ("Inactive", "active"),
            ("Items", "item"),
            ("21 results", "1 results"),
            ("120", "12"),
            ("12.50", "12"),
            ("12.50", "50"),
            ("12.50", "12.5"),
            ("1,200", "200"),
            ("12:30", "12"),
            ("up .5", "5"),
            ("Balance -12", "12"),
            ("−$12", "$12"),
            ("-$12", "12"),
            ("余额-12", "12"),
            ("user042", "user"),
            ("You can't edit", "You can"),
            ("non-refundable", "refundable"),
            ("Неоплачен", "оплачен"),
            ("cafés", "café"),
            ("किताबें", "किताब"),
            ("未保存", "保存"),
            ("第十二章", "二章"),
            ("共120件", "12"),
            ("アンインストール", "インストール"),
            ("미저장", "저장"),
            ("jo.ann@example.com", "ann@example.com"),
            ("ann@example.com.au", "ann@example.com"),
            ("anything", ""),
        ] {
            assert!(!holds(text, wanted), "{wanted} in {text}");
        }
    }

    #[test]
    fn straight_quotes_match_curly_ones() {
        use crate::screen::locate::fold;
        let shown = fold("The group “Day shift” isn’t empty");
        assert!(contains_whole(&shown, &fold("\"Day shift\" isn't")));
    }
}
