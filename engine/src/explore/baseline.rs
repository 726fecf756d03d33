//! Findings beside those of an earlier run: new, persisting, resolved, or not checked again.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use retap_store::{
    Authority, Error, FailureCode, Finding, Hash, Result, Run, Severity, Trigger, files,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::screen::page::{address, decoded};

const MAX_BYTES: u64 = 64 << 20;

/// What is read from an earlier result of `explore` or `ci`, whether retap or Tapp wrote it.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    pub findings: Vec<Finding>,
    pub inconclusive: bool,
    /// The names of its screens.
    pub screens: Vec<String>,
    pub screen_element_counts: BTreeMap<String, usize>,
    pub actions_performed: usize,
    pub platform: Option<String>,
    pub target_key: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    #[serde(alias = "issues")]
    findings: Vec<Recorded>,
    inconclusive: Option<bool>,
    screens: Option<Vec<String>>,
    screen_element_counts: Option<BTreeMap<String, usize>>,
    actions_performed: Option<usize>,
    platform: Option<String>,
    target_key: Option<String>,
}

/// A finding as either tool writes it. Tapp's have no id.
#[derive(Deserialize)]
struct Recorded {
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
}

/// Marks the id given to a finding that came without one.
const FOREIGN: &str = "tapp-";

impl From<Recorded> for Finding {
    fn from(recorded: Recorded) -> Self {
        let Recorded {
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
        } = recorded;
        let identity = format!(
            "{kind}|{}|{}",
            screen.as_deref().unwrap_or(""),
            target.as_deref().unwrap_or("")
        );
        Self {
            id: id.unwrap_or_else(|| format!("{FOREIGN}{}", Hash::of(identity.as_bytes()).short())),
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

    /// `name` says in an error where the text came from.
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
        let explored = crate::explore::Exploration::of(run)?;
        Ok(Self {
            findings: explored.findings,
            inconclusive: explored.inconclusive,
            screens: explored.screens,
            screen_element_counts: explored.screen_element_counts,
            actions_performed: explored.actions_performed,
            platform: Some(explored.platform.to_string()),
            target_key: None,
        })
    }

    fn parse(text: &str) -> serde_json::Result<Self> {
        let convert = |findings: Vec<Recorded>| findings.into_iter().map(Finding::from).collect();
        if text.trim_start().starts_with('[') {
            return Ok(Self {
                findings: convert(serde_json::from_str(text)?),
                ..Self::default()
            });
        }
        let report: Report = serde_json::from_str(text)?;
        // Tapp writes a web screen as `name::signature`.
        let name = |screen: String| {
            screen
                .rsplit_once("::")
                .map_or(screen.clone(), |(name, _)| name.to_owned())
        };
        Ok(Self {
            findings: convert(report.findings),
            inconclusive: report.inconclusive.unwrap_or(false),
            screens: report.screens.into_iter().flatten().map(name).collect(),
            screen_element_counts: report
                .screen_element_counts
                .into_iter()
                .flatten()
                .map(|(k, n)| (name(k), n))
                .collect(),
            actions_performed: report.actions_performed.unwrap_or(0),
            platform: report.platform,
            target_key: report.target_key,
        })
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

/// `current` are the findings of `run`.
pub fn compare_run(baseline: &[Finding], current: &[Finding], run: &Run) -> Result<Regression> {
    let rechecked = crate::checks::recheck::rechecked(run, baseline)?;
    Ok(compare(baseline, current, &rechecked))
}

/// `rechecked` holds the ids of the baseline's findings that would have shown again.
pub fn compare(
    baseline: &[Finding],
    current: &[Finding],
    rechecked: &HashSet<String>,
) -> Regression {
    let (foreign, own): (Vec<_>, Vec<_>) =
        baseline.iter().partition(|old| old.id.starts_with(FOREIGN));
    let ids = |findings: Vec<&Finding>| {
        findings
            .iter()
            .map(|it| it.id.clone())
            .collect::<HashSet<_>>()
    };
    let (old_ids, current_ids) = (ids(own), ids(current.iter().collect()));
    let was_known = |now: &Finding| {
        old_ids.contains(&now.id) || foreign.iter().any(|old| is_same_for_tapp(old, now))
    };
    let remains = |old: &Finding| match old.id.starts_with(FOREIGN) {
        true => current.iter().any(|now| is_same_for_tapp(old, now)),
        false => current_ids.contains(&old.id),
    };
    let (persisting, new): (Vec<_>, Vec<_>) = current.iter().cloned().partition(was_known);
    let unseen = baseline.iter().filter(|old| !remains(old)).cloned();
    let (resolved, not_rechecked): (Vec<_>, Vec<_>) =
        unseen.partition(|old| rechecked.contains(&old.id));
    let counts = RegressionCounts {
        new: new.len(),
        persisting: persisting.len(),
        resolved: resolved.len(),
        not_rechecked: not_rechecked.len(),
    };
    Regression {
        new,
        persisting,
        resolved,
        not_rechecked,
        counts,
    }
}

/// Tapp's identity is type, screen and target, of which it leaves out the screen or the target for some types.
fn is_same_for_tapp(old: &Finding, now: &Finding) -> bool {
    let kind = |finding: &Finding| match finding.kind.as_str() {
        "unwired_control" => "unresponsive_element".to_owned(),
        "broken_image" => "missing_asset".to_owned(),
        "broken_link" if finding.severity == Severity::High => "network_error".to_owned(),
        other => other.to_owned(),
    };
    let target = |finding: &Finding| {
        let target = finding.target.as_deref()?;
        let anchor = target
            .find('#')
            .filter(|_| finding.kind == "anchor_missing")
            .map(|at| target[at..].to_owned());
        Some(
            anchor
                .or_else(|| Some(decoded(address(target)?.path())))
                .unwrap_or(target.to_owned()),
        )
    };
    // Tapp's read-only pass names a screen by its path.
    let page = now
        .url
        .as_deref()
        .and_then(address)
        .map(|url| crate::screen::page::local_part(&url).to_owned());
    let is_same_screen = old.screen.is_none() || old.screen == now.screen || old.screen == page;
    kind(old) == kind(now) && is_same_screen && (old.target.is_none() || target(old) == target(now))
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
