//! Removes secrets and private paths from text that is about to become public.

use std::env;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use retap_store::Project;
use retap_store::secrets::Secrets;
use retap_store::text::static_regex;

const MASK: &str = "[redacted]";

/// Matches an assignment. Group 1 is an option's name, group 2 any other name, and group 3 the
/// value.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r#"(?:--([\w\-]+)[ =]+|([\w.\-]+)["']?[ \t]*[:=][ \t]*)("[^"\n]*"|'[^'\n]*'|[^\s&,;`}]+)"#,
    )
});

/// Matches secrets by their form. Group 1 is kept, and the rest of the match is the secret.
static SECRET_PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r"(?i)(\b(?:set-cookie|cookie|authorization): *)[^\n]+",
        r"(?i)(\bbearer +)[\w.\-+/=]{8,}",
        r"(://)[^\s/]+@",
        r"()\b(?:gh[pousr]_|github_pat_|sk-|xox[abp]-|AKIA|eyJ)[\w.\-]{12,}",
        r"()[\w.+\-]+@[\w\-]+(?:\.[\w\-]+)*\.[A-Za-z]{2,}",
    ]
    .map(static_regex)
});

pub(super) fn redacted(text: &str, project: &Project) -> String {
    let text = environment_secrets().redact_text(text);
    let text = without_patterns(&text);
    let text = replace_folder(&text, &project.dir, "<project>");
    match env::home_dir() {
        Some(home) => replace_folder(&text, &home, "~"),
        None => text,
    }
}

fn environment_secrets() -> Secrets {
    let mut secrets = Secrets::default();
    for (name, value) in env::vars_os() {
        let (Some(name), Some(value)) = (name.to_str(), value.to_str()) else {
            continue;
        };
        if name != "PWD" && is_secret_name(name) {
            // Under its own name, a password that is an ordinary word would not be searched for.
            secrets.add("secret", value);
        }
    }
    secrets
}

/// Replaces a folder's path. The root is left alone, because every path contains it.
fn replace_folder(text: &str, folder: &Path, replacement: &str) -> String {
    if folder.parent().is_none() {
        return text.to_owned();
    }
    text.replace(&*folder.to_string_lossy(), replacement)
}

fn is_secret_name(name: &str) -> bool {
    Secrets::is_secret_name(name) || name.ends_with("_KEY")
}

fn without_patterns(text: &str) -> String {
    let mut text = text.to_owned();
    for pattern in SECRET_PATTERNS.iter() {
        text = pattern
            .replace_all(&text, format!("${{1}}{MASK}"))
            .into_owned();
    }
    without_secret_assignments(&text)
}

fn without_secret_assignments(text: &str) -> String {
    let mut clean = String::new();
    let mut copied_up_to = 0;
    let mut position = 0;
    while let Some(found) = ASSIGNMENT.captures_at(text, position)
        && let Some((name, value)) = name_and_value(&found)
    {
        if is_secret_name(name) {
            clean.push_str(&text[copied_up_to..value.start]);
            clean.push_str(MASK);
            copied_up_to = value.end;
            position = value.end;
        } else {
            // A harmless value, such as a URL, may contain a secret, so the search continues inside
            // it.
            position = value.start;
        }
    }
    clean.push_str(&text[copied_up_to..]);
    clean
}

fn name_and_value<'a>(found: &Captures<'a>) -> Option<(&'a str, Range<usize>)> {
    let name = found.get(1).or(found.get(2))?;
    let value = found.get(3)?;
    Some((name.as_str(), value.range()))
}

#[cfg(test)]
mod tests {
    use super::without_patterns;

    #[test]
    fn secrets_go_however_they_are_written() {
        let texts = [
            "retap session login --json --password s3cr3t-horse",
            "--password='s3cr3t horse'",
            "RETAP_AI_KEY=s3cr3t retap run",
            r#"{"user": "ada", "testPassword": "my s3cr3t"}"#,
            "opened https://app.test/?page=2&access_token=s3cr3t&x=1",
            "https://ada:s3cr3t@app.test/",
            "Cookie: theme=dark; sid=s3cr3t",
            "with Bearer s3cr3t.abcdefgh",
            "ghp_s3cr3t0123456789abcdef",
            "as s3cr3t@example.test",
        ];
        for text in texts {
            let clean = without_patterns(text);
            assert!(
                !clean.contains("s3cr3t") && !clean.contains("horse"),
                "{clean}"
            );
        }
    }

    #[test]
    fn an_ordinary_report_is_left_alone() {
        let text = "The password field is missed: `retap session tap @12 --timeout-ms 500` on http://localhost:3000/?q=a";
        assert_eq!(without_patterns(text), text);
    }
}
