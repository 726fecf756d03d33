//! Writes the manual's list of exit codes and failure codes.

use retap_store::{ErrorKind, FailureCode};

use super::markdown;

pub const PATH: &str = "docs/reference/codes.md";

const EXIT_CODES: [(ErrorKind, &str); 5] = [
    (
        ErrorKind::CheckFailed,
        "A check failed. For example, a step failed, a replay diverged, `diff` found a difference, \
         a read-only pass found something, or a bundle is damaged.",
    ),
    (ErrorKind::Input, "An argument or a file is not valid."),
    (
        ErrorKind::Environment,
        "The environment lacks something, such as a browser, a device or a running app.",
    ),
    (ErrorKind::Internal, "There is a fault in retap itself."),
    (
        ErrorKind::Interrupted,
        "Ctrl-C or another signal interrupted the command.",
    ),
];

const SUCCESS: &str = "The command did its work, and any check passed. Plain `explore` only \
observes, so it exits 0 whatever it finds.";

const OTHER_EXIT_CODES: &str = "\
`retap ci` has its own codes: 0 for pass, 1 for fail, 2 if it could not run, and 3 for inconclusive.
The [Journey commands](journeys.md#replaying-a-journey) use TapHound's.";

const FAILURE_CODES: &str = "\
With `--json`, an error has its code in `failure.code`, beside a `message` and often a `hint`. A failed
script or replay has it in `primaryFailure.code`. The spelling of a code never changes.";

pub fn paragraphs() -> Vec<String> {
    let mut paragraphs = vec![
        "# Codes".to_owned(),
        "## Exit codes".to_owned(),
        exit_code_table(),
        OTHER_EXIT_CODES.to_owned(),
        "## Failure codes".to_owned(),
        FAILURE_CODES.to_owned(),
    ];
    for codes in FailureCode::DESCRIPTIONS.chunk_by(|left, right| left.topic == right.topic) {
        let mut rows = Vec::new();
        for description in codes {
            let code = format!("`{}`", description.code);
            rows.push([code, description.meaning.to_owned()]);
        }
        paragraphs.push(format!("### {}", codes[0].topic));
        paragraphs.push(markdown::table(["Code", "Meaning"], &rows));
    }
    paragraphs
}

fn exit_code_table() -> String {
    let mut rows = vec![["0".to_owned(), SUCCESS.to_owned()]];
    for (kind, meaning) in EXIT_CODES {
        let exit_code = kind as u8;
        rows.push([exit_code.to_string(), meaning.to_owned()]);
    }
    markdown::table(["Exit code", "Meaning"], &rows)
}
