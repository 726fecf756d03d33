//! A gate's report as GitHub-flavoured Markdown, for a job's summary or a comment.

use std::collections::{HashMap, HashSet};
use std::fmt::Write as _;
use std::path::Path;

use retap_store::{Authority, Finding};

use super::report::Evidence;
use super::{Outcome, Report};
use crate::support::text::acts_on_display;

/// These keep the whole within the 65,536 characters of a comment.
const MAX_ROWS: usize = 30;
const MAX_TEXT: usize = 240;

pub(super) fn render(report: &Report) -> String {
    let gate = &report.gate;
    let verdict = match gate.outcome {
        Outcome::Pass => "✅ retap gate: pass",
        Outcome::Fail => "❌ retap gate: fail",
        Outcome::Inconclusive => "⚠️ retap gate: inconclusive",
    };
    let mut page = format!(
        "## {verdict}\n\n{} · {}\n",
        text(&gate.target),
        text(&report.terms())
    );
    section(
        &mut page,
        "",
        gate.reasons
            .iter()
            .map(|reason| format!("- {}", text(reason))),
    );

    let mut scripts: Vec<_> = report.scripts().collect();
    scripts.sort_by_key(|result| (result.verdict.passed(), !result.flaky));
    let rows = scripts.into_iter().map(|result| {
        let status = match (result.verdict.passed(), result.flaky) {
            (true, false) => "passed",
            (true, true) => "**flaky**",
            (false, _) => "**failed**",
        };
        let source = result
            .verdict
            .failed_step()
            .and_then(|step| step.source.clone());
        let attempt = result
            .failed_attempts
            .last()
            .filter(|_| result.flaky)
            .map(ToString::to_string);
        let notes = [
            source,
            attempt,
            result.proposal.as_ref().map(ToString::to_string),
        ];
        let notes: Vec<_> = notes.iter().flatten().map(|note| text(note)).collect();
        let (ran, seconds) = (
            result.verdict.steps.len(),
            result.verdict.duration_ms as f64 / 1000.0,
        );
        format!(
            "| {} | {status} | {ran}/{} | {seconds:.1} s | {} |",
            text(&result.name),
            result.total,
            notes.join("<br>")
        )
    });
    section(
        &mut page,
        "### Suites\n\n| Script | Result | Steps | Time | Notes |\n|---|---|---|---|---|\n",
        rows,
    );

    if let Some(exploration) = report.exploration() {
        write!(
            page,
            "\n### Exploration\n\n{}\n",
            text(&exploration.headline)
        )
        .ok();
    }
    section(
        &mut page,
        "### Findings\n\n| Severity | Type | Where | Finding | |\n|---|---|---|---|---|\n",
        finding_rows(report).into_iter(),
    );
    let not_rechecked = report.regression().into_iter();
    let not_rechecked = not_rechecked.flat_map(|regression| &regression.not_rechecked);
    section(
        &mut page,
        "### Known findings that were not rechecked\n\n",
        not_rechecked.map(|finding| format!("- {}: {}", text(&finding.kind), text(&finding.title))),
    );

    // The reader has the bundles as downloads, not where this machine keeps them.
    let rows = report
        .bundles
        .iter()
        .filter(|bundle| bundle.failed)
        .map(|bundle| {
            let file = Path::new(bundle.path.file_name().unwrap_or_default());
            format!(
                "- {}: `{}`",
                text(&bundle.name),
                Evidence::command_for(file, bundle.replays)
            )
        });
    section(&mut page, "### Evidence\n\n", rows);
    section(
        &mut page,
        "### Not checked\n\n",
        gate.not_checked
            .iter()
            .map(|what| format!("- {}", text(what))),
    );
    page + "\n"
}

/// What the policy weighed, then whatever else the scripts showed. Each cause has one row.
fn finding_rows(report: &Report) -> Vec<String> {
    let mut scripts_by_finding: HashMap<&str, Vec<&str>> = HashMap::new();
    for script in report.scripts() {
        for finding in &script.verdict.findings {
            let names = scripts_by_finding.entry(&finding.id).or_default();
            names.push(&script.name);
        }
    }
    let row = |finding: &Finding, standing: &str| {
        let mut place = finding.screen.clone().unwrap_or_default();
        if let Some(names) = scripts_by_finding.get(finding.id.as_str()) {
            place += &format!(" (during {})", names.join(", "));
        }
        format!(
            "| {} | {} | {} | {} | {standing} |",
            finding.severity,
            text(&finding.kind),
            text(&place),
            text(&finding.title)
        )
    };
    let mut listed = HashSet::new();
    let mut rows = Vec::new();
    for finding in report.findings() {
        let standing = match report.regression() {
            _ if finding.authority == Authority::Advisory => "advisory",
            Some(regression) if regression.new.iter().any(|new| new.id == finding.id) => "**new**",
            Some(_) => "known",
            None => "",
        };
        listed.insert(&finding.id);
        rows.push(row(finding, standing));
    }
    for finding in report.scripts().flat_map(|script| &script.verdict.findings) {
        // A failed assertion is among the gate's reasons already.
        if finding.kind != "flow_assertion_failed" && listed.insert(&finding.id) {
            let standing = if finding.expected {
                "expected"
            } else {
                "not counted"
            };
            rows.push(row(finding, standing));
        }
    }
    rows
}

fn section(page: &mut String, heading: &str, rows: impl Iterator<Item = String>) {
    let rows: Vec<_> = rows.collect();
    if !rows.is_empty() {
        write!(
            page,
            "\n{heading}{}\n",
            rows[..rows.len().min(MAX_ROWS)].join("\n")
        )
        .ok();
    }
    if rows.len() > MAX_ROWS {
        write!(
            page,
            "\nAnd {} more, in the JSON report.\n",
            rows.len() - MAX_ROWS
        )
        .ok();
    }
}

/// Text from an app stays text: it makes no markup, breaks no table and mentions nobody.
fn text(raw: &str) -> String {
    let characters: Vec<char> = raw.chars().take(MAX_TEXT).collect();
    let is_word = |position: Option<usize>| {
        position
            .and_then(|it| characters.get(it))
            .is_some_and(|it| it.is_alphanumeric())
    };
    let mut escaped = String::new();
    for (position, &character) in characters.iter().enumerate() {
        match character {
            '_' if is_word(position.checked_sub(1)) && is_word(Some(position + 1)) => {
                escaped.push('_')
            }
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => {
                escaped.extend(['\\', character])
            }
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '@' => escaped.push_str("@&#8203;"),
            _ if acts_on_display(character) => escaped.push(' '),
            _ => escaped.push(character),
        }
    }
    escaped
        + if raw.chars().nth(MAX_TEXT).is_some() {
            "…"
        } else {
            ""
        }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_apps_text_makes_no_markup() {
        assert_eq!(
            super::text("<img src=x> | ![a](b)\n# js_exception _x_ @team"),
            r"&lt;img src=x&gt; \| !\[a\](b) \# js_exception \_x\_ @&#8203;team"
        );
    }
}
