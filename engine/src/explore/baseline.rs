//! Compares findings with those of an earlier run: each is new, persisting, resolved, or not checked again.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use retap_store::{
    Authority, Coverage, Error, FailureCode, Finding, Hash, Result, Run, Severity, SourceLocation,
    Trigger, WorkingControl, files,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Exploration;
use crate::checks::{has_same_cause, recheck};
use crate::screen::page::{address, decoded, local_part};

const MAX_BYTES: u64 = 64 << 20;

/// What is read from an earlier result of `explore` or `ci`, whether retap or Tapp wrote it.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    pub findings: Vec<Finding>,
    pub inconclusive: bool,
    /// The names of its screens.
    pub screens: Vec<String>,
    /// What a later run must see a share of. It leaves out what only a tap revealed, since that run may tap elsewhere.
    pub screen_element_counts: BTreeMap<String, usize>,
    pub fullest_pages: BTreeMap<String, String>,
    pub actions_performed: usize,
    pub working_controls: Vec<WorkingControl>,
    pub coverage: Coverage,
    pub platform: Option<String>,
    pub target_key: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    #[serde(alias = "issues")]
    findings: Vec<ReportedFinding>,
    inconclusive: Option<bool>,
    screens: Option<Vec<String>>,
    screen_element_counts: Option<BTreeMap<String, usize>>,
    opening_element_counts: Option<BTreeMap<String, usize>>,
    fullest_pages: Option<BTreeMap<String, String>>,
    actions_performed: Option<usize>,
    working_controls: Option<Vec<WorkingControl>>,
    /// Tapp's `coverage` is something else.
    control_coverage: Option<Coverage>,
    platform: Option<String>,
    target_key: Option<String>,
}

/// A finding as either tool writes it. Tapp's findings have no id.
#[derive(Deserialize)]
struct ReportedFinding {
    id: Option<String>,
    #[serde(rename = "type")]
    kind: String,
    severity: Option<Severity>,
    authority: Option<Authority>,
    title: Option<String>,
    screen: Option<String>,
    target: Option<String>,
    url: Option<String>,
    detail: Option<String>,
    trigger: Option<Trigger>,
    source: Option<Box<SourceLocation>>,
    #[serde(rename = "formerId")]
    former_id: Option<String>,
}

/// The prefix of the id that a finding is given if it came without one.
const TAPP_ID_PREFIX: &str = "tapp-";

impl From<ReportedFinding> for Finding {
    fn from(reported: ReportedFinding) -> Self {
        let ReportedFinding {
            id,
            kind,
            severity,
            authority,
            title,
            screen,
            target,
            url,
            detail,
            trigger,
            source,
            former_id,
        } = reported;
        let identity = format!(
            "{kind}|{}|{}",
            screen.as_deref().unwrap_or(""),
            target.as_deref().unwrap_or("")
        );
        Self {
            id: id.unwrap_or_else(|| {
                format!("{TAPP_ID_PREFIX}{}", Hash::of(identity.as_bytes()).short())
            }),
            severity: severity.unwrap_or(Severity::Medium),
            authority: authority.unwrap_or(Authority::Deterministic),
            title: title.unwrap_or_else(|| kind.clone()),
            detail: detail.unwrap_or_default(),
            kind,
            screen,
            target,
            url,
            step: None,
            screen_index: None,
            bounds: None,
            occurrences: 1,
            trigger,
            expected: false,
            source,
            former_id,
        }
    }
}

impl Baseline {
    /// Reads a JSON result, a bare JSON list of findings, or a `.retap` bundle.
    pub fn read(path: &Path) -> Result<Self> {
        if path
            .extension()
            .is_some_and(|extension| extension == "retap")
        {
            return Self::of(&Run::open(path)?);
        }
        let text = files::read_text(path, MAX_BYTES)?;
        Self::from_json(&text, &path.display().to_string())
    }

    /// Parses a baseline. An error uses `name` to say where the text came from.
    pub fn from_json(text: &str, name: &str) -> Result<Self> {
        Self::parse(text).map_err(|error| {
            Error::input(
                FailureCode::BaselineInvalid,
                format!("{name} is no baseline: {error}"),
            )
            .hint("make one with `retap explore --json-out FILE` or `retap ci baseline`")
        })
    }

    pub fn of(run: &Run) -> Result<Self> {
        let explored = Exploration::of(run)?;
        Ok(Self {
            findings: explored.findings,
            inconclusive: explored.inconclusive,
            screens: explored.screens,
            screen_element_counts: explored.opening_element_counts,
            fullest_pages: explored.fullest_pages,
            actions_performed: explored.actions_performed,
            working_controls: explored.working_controls,
            coverage: explored.coverage,
            platform: Some(explored.platform.to_string()),
            target_key: None,
        })
    }

    fn parse(text: &str) -> serde_json::Result<Self> {
        let convert =
            |findings: Vec<ReportedFinding>| findings.into_iter().map(Finding::from).collect();
        if text.trim_start().starts_with('[') {
            return Ok(Self {
                findings: convert(serde_json::from_str(text)?),
                ..Self::default()
            });
        }
        let report: Report = serde_json::from_str(text)?;
        let screens = report.screens.unwrap_or_default();
        let element_counts = report
            .opening_element_counts
            .or(report.screen_element_counts)
            .unwrap_or_default();
        Ok(Self {
            findings: convert(report.findings),
            inconclusive: report.inconclusive.unwrap_or(false),
            screens: screens.iter().map(|screen| screen_name(screen)).collect(),
            screen_element_counts: element_counts
                .into_iter()
                .map(|(screen, count)| (screen_name(&screen), count))
                .collect(),
            fullest_pages: report.fullest_pages.unwrap_or_default(),
            actions_performed: report.actions_performed.unwrap_or(0),
            working_controls: report.working_controls.unwrap_or_default(),
            coverage: report.control_coverage.unwrap_or_default(),
            platform: report.platform,
            target_key: report.target_key,
        })
    }
}

/// Returns the name of a screen in a report. Tapp writes a web screen as `name::signature`.
fn screen_name(screen: &str) -> String {
    match screen.rsplit_once("::") {
        Some((name, _signature)) => name.to_owned(),
        None => screen.to_owned(),
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Regression {
    pub new: Vec<Finding>,
    pub persisting: Vec<Finding>,
    /// In the baseline, and not seen although the run did again what showed it.
    pub resolved: Vec<Finding>,
    /// In the baseline, and the run did not do again what showed it.
    pub not_rechecked: Vec<Finding>,
    pub counts: RegressionCounts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RegressionCounts {
    pub new: usize,
    pub persisting: usize,
    pub resolved: usize,
    pub not_rechecked: usize,
}

/// Compares `current`, the findings of `run`, with the baseline.
pub fn compare_run(baseline: &[Finding], current: &[Finding], run: &Run) -> Result<Regression> {
    let rechecked = recheck::rechecked(run, baseline)?;
    Ok(compare(baseline, current, &rechecked))
}

/// Compares findings with a baseline. `rechecked` holds the ids of the baseline's findings that would have shown again.
pub fn compare(
    baseline: &[Finding],
    current: &[Finding],
    rechecked: &HashSet<String>,
) -> Regression {
    let matches = |old: &Finding, finding: &Finding| {
        if old.id.starts_with(TAPP_ID_PREFIX) {
            matches_tapp_finding(old, finding)
        } else {
            has_same_cause(old, finding)
        }
    };

    let mut regression = Regression::default();
    for finding in current {
        let was_known = baseline.iter().any(|old| matches(old, finding));
        if was_known {
            regression.persisting.push(finding.clone());
        } else {
            regression.new.push(finding.clone());
        }
    }
    for old in baseline {
        if current.iter().any(|finding| matches(old, finding)) {
            continue;
        }
        if rechecked.contains(&old.id) {
            regression.resolved.push(old.clone());
        } else {
            regression.not_rechecked.push(old.clone());
        }
    }
    regression.counts = RegressionCounts {
        new: regression.new.len(),
        persisting: regression.persisting.len(),
        resolved: regression.resolved.len(),
        not_rechecked: regression.not_rechecked.len(),
    };
    regression
}

/// Whether a current finding is one that Tapp reported.
///
/// Tapp identifies a finding by type, screen and target, but leaves out the screen or the target for some types.
fn matches_tapp_finding(old: &Finding, current: &Finding) -> bool {
    // Tapp's read-only pass names a screen by its path.
    let url = current.url.as_deref().and_then(address);
    let path = url.map(|url| local_part(&url).to_owned());
    let is_same_screen = old.screen.is_none() || old.screen == current.screen || old.screen == path;
    tapp_type(old) == tapp_type(current)
        && is_same_screen
        && (old.target.is_none() || tapp_target(old) == tapp_target(current))
}

/// Returns Tapp's name for the type of a finding.
fn tapp_type(finding: &Finding) -> &str {
    match finding.kind.as_str() {
        "unwired_control" | "stuck_dialog" => "unresponsive_element",
        "broken_image" => "missing_asset",
        "broken_link" if finding.severity == Severity::High => "network_error",
        other => other,
    }
}

/// Returns the target in a form that both tools agree on: the fragment of a missing anchor, or the path of a URL.
fn tapp_target(finding: &Finding) -> Option<String> {
    let target = finding.target.as_deref()?;
    if finding.kind == "anchor_missing"
        && let Some(start) = target.find('#')
    {
        return Some(target[start..].to_owned());
    }
    match address(target) {
        Some(url) => Some(decoded(url.path())),
        None => Some(target.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn findings(json: &str) -> Vec<Finding> {
        Baseline::parse(json).unwrap().findings
    }

    #[test]
    fn retaps_findings_match_by_id_alone() {
        let old = findings(
            r#"{"findings": [{"id": "a", "type": "crash"}, {"id": "b", "type": "crash"}]}"#,
        );
        let now = findings(
            r#"[{"id": "b", "type": "crash", "screen": "Moved"}, {"id": "c", "type": "crash"}]"#,
        );
        let Regression {
            new,
            persisting,
            resolved,
            ..
        } = compare(&old, &now, &["a".to_owned()].into());
        assert_eq!(
            [&new[0].id, &persisting[0].id, &resolved[0].id],
            ["c", "b", "a"]
        );
    }

    #[test]
    fn findings_that_an_earlier_release_split_by_generated_ids_match_the_merged_one() {
        let old = findings(
            r#"[{"id": "a", "type": "dangling_aria_controls", "target": "radix-:r1:-content-one"},
                {"id": "b", "type": "dangling_aria_controls", "target": "radix-:rk:-content-two"},
                {"id": "c", "type": "dangling_aria_controls", "target": "help"}]"#,
        );
        let id = Hash::of("dangling_aria_controls|radix-…".as_bytes()).short();
        let now = findings(&format!(
            r#"[{{"id": "{id}", "type": "dangling_aria_controls"}}]"#
        ));
        let regression = compare(&old, &now, &HashSet::new());
        assert_eq!(regression.counts.new, 0);
        assert_eq!(regression.counts.not_rechecked, 1);
    }

    #[test]
    fn tapps_findings_match_by_type_screen_and_target() {
        let old = findings(
            r#"[{"type": "js_exception", "screen": "Cart", "target": null},
                {"type": "missing_asset", "screen": null, "target": "/logo.png"},
                {"type": "anchor_missing", "target": "/help#faq"},
                {"type": "unresponsive_element", "screen": "Cart", "target": "Export"}]"#,
        );
        let now = findings(
            r##"[{"id": "1", "type": "js_exception", "screen": "Cart", "target": "TypeError"},
                {"id": "2", "type": "js_exception", "screen": "Home", "target": "TypeError"},
                {"id": "3", "type": "broken_image", "screen": "Home", "target": "/logo.png"},
                {"id": "4", "type": "anchor_missing", "screen": "Help", "target": "#faq"}]"##,
        );
        let regression = compare(&old, &now, &HashSet::new());
        assert_eq!(
            regression.counts,
            RegressionCounts {
                new: 1,
                persisting: 3,
                resolved: 0,
                not_rechecked: 1
            }
        );
        assert_eq!(
            (
                regression.new[0].id.as_str(),
                regression.not_rechecked[0].target.as_deref()
            ),
            ("2", Some("Export"))
        );
    }

    #[test]
    fn json_without_findings_is_refused() {
        assert!(Baseline::parse(r#"{"name": "package"}"#).is_err());
    }
}
