//! Renders a gate's report as GitHub-flavoured Markdown, for a job's summary or a comment.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use retap_store::{Authority, Finding};

use super::evidence::Evidence;
use super::{Outcome, Report};
use crate::run::suite::ScriptResult;
use crate::support::text::is_unsafe_to_display;

/// These two limits keep the page within the 65,536 characters of a comment.
const MAX_ROWS: usize = 30;
const MAX_TEXT: usize = 240;
const MAX_EXCERPTS: usize = 5;

const SUITES_HEADING: &str =
    "### Suites\n\n| Script | Result | Steps | Time | Notes |\n|---|---|---|---|---|\n";
const FINDINGS_HEADING: &str =
    "### Findings\n\n| Severity | Type | Where | Finding | |\n|---|---|---|---|---|\n";

pub(super) fn render(report: &Report) -> String {
    let gate = &report.gate;
    let verdict = match gate.outcome {
        Outcome::Pass => "✅ retap gate: pass",
        Outcome::Fail => "❌ retap gate: fail",
        Outcome::Inconclusive => "⚠️ retap gate: inconclusive",
    };
    let mut page = format!(
        "## {verdict}\n\n{} · {}\n",
        escape(&gate.target),
        escape(&report.terms())
    );
    page += &section("", &bullets(&gate.reasons));
    page += &section(SUITES_HEADING, &script_rows(report));
    if let Some(exploration) = report.exploration() {
        page += &format!("\n### Exploration\n\n{}\n", escape(&exploration.headline));
    }
    page += &section(FINDINGS_HEADING, &finding_rows(report));
    page += &section("### Where they were thrown\n\n", &excerpts(report));
    if let Some(regression) = report.regression() {
        let rows: Vec<_> = regression
            .not_rechecked
            .iter()
            .map(|finding| format!("- {}: {}", escape(&finding.kind), escape(&finding.title)))
            .collect();
        page += &section("### Known findings that were not rechecked\n\n", &rows);
    }
    page += &section("### Evidence\n\n", &evidence_rows(report));
    page += &section("### Not checked\n\n", &bullets(&gate.not_checked));
    page + "\n"
}

/// The lines around each mapped exception. They are indented, since the app's source could end a fenced block.
fn excerpts(report: &Report) -> Vec<String> {
    let mut excerpts = Vec::new();
    for finding in report.findings() {
        if let Some(source) = &finding.source
            && excerpts.len() < MAX_EXCERPTS
        {
            let place = escape(&source.to_string());
            let mut text = format!("At {place}: {}\n\n", escape(&finding.title));
            for line in source.excerpt() {
                text += &format!("    {}\n", line.replace(is_unsafe_to_display, " "));
            }
            excerpts.push(text);
        }
    }
    excerpts
}

fn bullets(items: &[String]) -> Vec<String> {
    items
        .iter()
        .map(|item| format!("- {}", escape(item)))
        .collect()
}

/// Lists the failed scripts first, then the flaky ones, then the rest.
fn script_rows(report: &Report) -> Vec<String> {
    let mut scripts: Vec<_> = report.scripts().collect();
    scripts.sort_by_key(|result| (result.verdict.passed(), !result.flaky));
    scripts.into_iter().map(script_row).collect()
}

fn script_row(result: &ScriptResult) -> String {
    let status = if !result.verdict.passed() {
        "**failed**"
    } else if result.flaky {
        "**flaky**"
    } else {
        "passed"
    };
    let mut notes = Vec::new();
    if let Some(step) = result.verdict.failed_step()
        && let Some(source) = &step.source
    {
        notes.push(escape(source));
    }
    if result.flaky
        && let Some(attempt) = result.failed_attempts.last()
    {
        notes.push(escape(&attempt.to_string()));
    }
    if let Some(proposal) = &result.proposal {
        notes.push(escape(&proposal.to_string()));
    }
    let ran = result.verdict.steps.len();
    let seconds = result.verdict.duration_ms as f64 / 1000.0;
    format!(
        "| {} | {status} | {ran}/{} | {seconds:.1} s | {} |",
        escape(&result.name),
        result.total,
        notes.join("<br>")
    )
}

fn evidence_rows(report: &Report) -> Vec<String> {
    let mut rows = Vec::new();
    for bundle in report.bundles.iter().filter(|bundle| bundle.failed) {
        // The reader downloads the bundles, so their folder on this machine is of no use.
        let file = Path::new(bundle.path.file_name().unwrap_or_default());
        let command = Evidence::command_for(file, bundle.replays);
        rows.push(format!("- {}: `{command}`", escape(&bundle.name)));
    }
    rows
}

/// Lists the findings that the policy considered, then the scripts' other findings, each once.
fn finding_rows(report: &Report) -> Vec<String> {
    let mut scripts_by_finding: HashMap<&str, Vec<&str>> = HashMap::new();
    for script in report.scripts() {
        for finding in &script.verdict.findings {
            let names = scripts_by_finding.entry(&finding.id).or_default();
            names.push(&script.name);
        }
    }
    let row = |finding: &Finding, status: &str| {
        let mut place = finding.screen.clone().unwrap_or_default();
        if let Some(names) = scripts_by_finding.get(finding.id.as_str()) {
            place += &format!(" (during {})", names.join(", "));
        }
        format!(
            "| {} | {} | {} | {} | {status} |",
            finding.severity,
            escape(&finding.kind),
            escape(&place),
            escape(&finding.title)
        )
    };
    let mut listed = HashSet::new();
    let mut rows = Vec::new();
    for finding in report.findings() {
        let status = match report.regression() {
            _ if finding.authority == Authority::Advisory => "advisory",
            Some(regression) if regression.new.iter().any(|new| new.id == finding.id) => "**new**",
            Some(_) => "known",
            None => "",
        };
        listed.insert(&finding.id);
        rows.push(row(finding, status));
    }
    for finding in report.scripts().flat_map(|script| &script.verdict.findings) {
        // A failed assertion is among the gate's reasons already.
        if finding.kind != "flow_assertion_failed" && listed.insert(&finding.id) {
            let status = if finding.expected {
                "expected"
            } else {
                "not counted"
            };
            rows.push(row(finding, status));
        }
    }
    rows
}

/// Returns the heading and the first rows, or nothing if there are no rows.
fn section(heading: &str, rows: &[String]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let shown = &rows[..rows.len().min(MAX_ROWS)];
    let mut section = format!("\n{heading}{}\n", shown.join("\n"));
    if rows.len() > MAX_ROWS {
        section += &format!(
            "\nAnd {} more, in the JSON report.\n",
            rows.len() - MAX_ROWS
        );
    }
    section
}

/// Shortens and escapes text from an app, so that it makes no markup, breaks no table and mentions
/// nobody.
fn escape(raw: &str) -> String {
    let characters: Vec<char> = raw.chars().take(MAX_TEXT).collect();
    let is_alphanumeric = |position: usize| {
        characters
            .get(position)
            .is_some_and(|character| character.is_alphanumeric())
    };
    let is_inside_word = |position: usize| {
        position > 0 && is_alphanumeric(position - 1) && is_alphanumeric(position + 1)
    };
    let mut escaped = String::new();
    for (position, &character) in characters.iter().enumerate() {
        match character {
            '_' if is_inside_word(position) => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => {
                escaped.extend(['\\', character])
            }
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '@' => escaped.push_str("@&#8203;"),
            _ if is_unsafe_to_display(character) => escaped.push(' '),
            _ => escaped.push(character),
        }
    }
    if raw.chars().count() > MAX_TEXT {
        escaped.push('…');
    }
    escaped
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_apps_text_makes_no_markup() {
        assert_eq!(
            super::escape("<img src=x> | ![a](b)\n# js_exception _x_ @team"),
            r"&lt;img src=x&gt; \| !\[a\](b) \# js_exception \_x\_ @&#8203;team"
        );
    }
}
