//! Takes secrets and private paths out of prose that is about to become public.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use retap_store::Project;
use retap_store::secrets::Secrets;
use retap_store::text::compiled;

const MASK: &str = "[redacted]";

/// A name, what joins it to a value, and the value.
static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r#"(?:--([\w\-]+)[ =]+|([\w.\-]+)["']?[ \t]*[:=][ \t]*)("[^"\n]*"|'[^'\n]*'|[^\s&,;`}]+)"#,
    )
});

/// Group 1 is kept, and the rest of the match is a secret.
static SHAPES: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r"(?i)(\b(?:set-cookie|cookie|authorization): *)[^\n]+",
        r"(?i)(\bbearer +)[\w.\-+/=]{8,}",
        r"(://)[^\s/]+@",
        r"()\b(?:gh[pousr]_|github_pat_|sk-|xox[abp]-|AKIA|eyJ)[\w.\-]{12,}",
        r"()[\w.+\-]+@[\w\-]+(?:\.[\w\-]+)*\.[A-Za-z]{2,}",
    ]
    .map(compiled)
});

pub(super) fn redacted(text: &str, project: &Project) -> String {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let mut secrets = Secrets::default();
    for (_, value) in variables.filter(|(name, _)| name != "PWD" && is_secret_name(name)) {
        // Under its own name, a password that is an ordinary word would not be searched for.
        secrets.add("secret", &value);
    }
    let mut text = without_patterns(&secrets.redact_text(text));
    for (folder, stand_in) in [
        (Some(project.dir.clone()), "<project>"),
        (std::env::home_dir(), "~"),
    ] {
        if let Some(folder) = folder.filter(|folder| folder.parent().is_some()) {
            text = text.replace(&*folder.to_string_lossy(), stand_in);
        }
    }
    text
}

fn is_secret_name(name: &str) -> bool {
    Secrets::is_secret_name(name) || name.ends_with("_KEY")
}

fn without_patterns(text: &str) -> String {
    let masked = |text: String, shape: &Regex| {
        shape
            .replace_all(&text, format!("${{1}}{MASK}"))
            .into_owned()
    };
    let text = SHAPES.iter().fold(text.to_owned(), masked);
    let (mut clean, mut copied, mut position) = (String::new(), 0, 0);
    // A harmless name's value may hold a secret one, as a URL's does, so the search goes on from inside it.
    while let Some((name, value)) = ASSIGNED
        .captures_at(&text, position)
        .as_ref()
        .and_then(name_and_value)
    {
        position = value.start;
        if is_secret_name(name) {
            clean.extend([&text[copied..value.start], MASK]);
            (copied, position) = (value.end, value.end);
        }
    }
    clean + &text[copied..]
}

fn name_and_value<'a>(found: &Captures<'a>) -> Option<(&'a str, std::ops::Range<usize>)> {
    Some((
        found.get(1).or(found.get(2))?.as_str(),
        found.get(3)?.range(),
    ))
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
