//! A gate's report, and the writing of the files that were asked for.

use std::env;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;

use retap_engine::checks::Counts;
use retap_engine::explore::Exploration;
use retap_engine::explore::baseline::Regression;
use retap_engine::support::Context;
use retap_store::text::counted;
use retap_store::{
    Error, FailureCode, Finding, IoContext, Platform, Provenance, Result, Revision, files,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::evidence::{self, Evidence, ExportScope};
use super::logs::GateLogs;
use super::policy::{
    self, ExplorationFacts, Facts, FailOn, Judgement, Outcome, Reason, ScriptFacts,
};
use super::{junit, markdown};
use crate::run::suite::{ScriptResult, Shard};
use crate::script::Kind;
use crate::support::outputs::{self, Format};

/// The stop reason in the report of a gate that ran only scripts.
pub(super) const NOT_EXPLORED: &str = "exploration-not-requested";

/// The files that a gate writes.
#[derive(Clone, Default)]
pub struct Outputs {
    pub json: Option<PathBuf>,
    pub markdown: Option<PathBuf>,
    pub junit: Option<PathBuf>,
    /// The folder for bundles. `None` means a folder under retap's home.
    pub evidence: Option<PathBuf>,
    /// Leave the bodies of requests and responses out of the bundles.
    pub no_network: bool,
}

impl Outputs {
    pub(super) fn check(&self, context: &Context) -> Result<()> {
        outputs::check(context, self.json.as_deref(), Format::Json)?;
        outputs::check(context, self.markdown.as_deref(), Format::Markdown)?;
        outputs::check(context, self.junit.as_deref(), Format::Junit)
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub gate: Gate,
    #[serde(flatten)]
    pub observed: Observed,
    pub target_key: String,
    pub flows: Vec<ScriptResult>,
    pub scenarios: Vec<ScriptResult>,
    pub contracts: Vec<ScriptResult>,
    /// Those of what failed; for one shard of several, all that a merge needs.
    pub bundles: Vec<Evidence>,
    pub warnings: Vec<String>,
}

/// The exploration's result stands at the top of a report, so that a report can serve as a baseline.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Observed {
    Explored(Box<Exploration>),
    NotExplored {
        run_id: String,
        provenance: Box<Provenance>,
        platform: Platform,
        target: String,
        stop_reason: &'static str,
        /// The faults that the scripts showed.
        findings: Vec<Finding>,
        regression: Option<Box<Regression>>,
    },
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    pub outcome: Outcome,
    pub exit_code: u8,
    pub failed: bool,
    pub reasons: Vec<String>,
    pub reason_details: Vec<Reason>,
    pub policy: FailOn,
    pub policy_version: &'static str,
    /// The gate's own log.
    pub run_id: String,
    pub target: String,
    pub revision: Option<Revision>,
    /// The file that it was read from.
    pub baseline: Option<String>,
    /// Present if this judges only one shard of several.
    pub shard: Option<Shard>,
    pub checked: Vec<String>,
    pub not_checked: Vec<String>,
}

impl Report {
    /// Judges the logs, and writes what `outputs` asks for.
    pub(super) fn publish(
        context: &Context,
        logs: GateLogs,
        outputs: &Outputs,
        scope: ExportScope,
        warnings: Vec<String>,
    ) -> Result<Self> {
        let policy = policy_of(&logs)?;
        let judgement = policy::judge(&facts(&logs, policy)?);
        let bundles = evidence::export(context, &logs, &judgement.reasons, outputs, scope)?;
        let report = Self {
            bundles,
            warnings,
            ..Self::of(logs, policy, judgement)
        };
        report.write(outputs)?;
        Ok(report)
    }

    fn of(logs: GateLogs, policy: FailOn, judgement: Judgement) -> Self {
        let (checked, not_checked) = coverage(&logs);
        let Judgement {
            outcome,
            reasons,
            findings,
            regression,
        } = judgement;
        let gate = Gate {
            outcome,
            exit_code: outcome.exit_code(),
            failed: outcome == Outcome::Fail,
            reasons: reasons
                .iter()
                .map(|reason| reason.message.clone())
                .collect(),
            reason_details: reasons,
            policy,
            policy_version: policy::VERSION,
            run_id: logs.run_id.clone(),
            target: logs.provenance.target.clone(),
            revision: logs.terms.revision,
            baseline: logs.terms.baseline.map(|baseline| baseline.source),
            shard: logs.lone_shard,
            checked,
            not_checked,
        };
        let observed = match logs.exploration {
            Some(exploration) => {
                let finding_counts = Counts::of(&findings);
                let deterministic_finding_counts = Counts::deterministic(&findings);
                Observed::Explored(Box::new(Exploration {
                    findings,
                    finding_counts,
                    deterministic_finding_counts,
                    regression,
                    ..exploration
                }))
            }
            None => Observed::NotExplored {
                run_id: logs.run_id,
                platform: logs.provenance.platform,
                target: logs.provenance.target.clone(),
                provenance: Box::new(logs.provenance),
                stop_reason: NOT_EXPLORED,
                findings,
                regression: regression.map(Box::new),
            },
        };
        let mut flows = Vec::new();
        let mut scenarios = Vec::new();
        let mut contracts = Vec::new();
        for result in logs.results {
            match result.kind {
                Kind::Contract => contracts.push(result),
                Kind::Scenario => scenarios.push(result),
                _ => flows.push(result),
            }
        }
        let target_key = logs.terms.target_key;
        Self {
            gate,
            observed,
            target_key,
            flows,
            scenarios,
            contracts,
            bundles: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn exploration(&self) -> Option<&Exploration> {
        if let Observed::Explored(exploration) = &self.observed {
            Some(exploration)
        } else {
            None
        }
    }

    /// The exploration's findings and the scripts' faults.
    pub fn findings(&self) -> &[Finding] {
        match &self.observed {
            Observed::Explored(exploration) => &exploration.findings,
            Observed::NotExplored { findings, .. } => findings,
        }
    }

    pub fn regression(&self) -> Option<&Regression> {
        match &self.observed {
            Observed::Explored(exploration) => exploration.regression.as_ref(),
            Observed::NotExplored { regression, .. } => regression.as_deref(),
        }
    }

    pub fn scripts(&self) -> impl Iterator<Item = &ScriptResult> {
        self.flows
            .iter()
            .chain(&self.scenarios)
            .chain(&self.contracts)
    }

    /// Summarises the policy and the baseline, as in
    /// `policy new, baseline .retap/baseline.json: 1 new, 2 known, 0 resolved`.
    pub fn terms(&self) -> String {
        let mut terms = format!("policy {}", self.gate.policy);
        if let Some(shard) = self.gate.shard {
            terms += &format!(", shard {shard} alone");
        }
        if let Some(baseline) = &self.gate.baseline {
            terms += &format!(", baseline {baseline}");
        }
        if let Some(Regression { counts, .. }) = self.regression() {
            terms += &format!(
                ": {} new, {} known, {} resolved",
                counts.new, counts.persisting, counts.resolved
            );
            if counts.not_rechecked > 0 {
                terms += &format!(", {} not rechecked", counts.not_rechecked);
            }
        }
        terms
    }

    fn write(&self, outputs: &Outputs) -> Result<()> {
        if let Some(path) = &outputs.json {
            files::write_atomically(path, format!("{:#}\n", json!(self)).as_bytes())?;
        }
        if let Some(path) = &outputs.junit {
            junit::write(path, self)?;
        }
        let summary = markdown::render(self);
        if let Some(path) = &outputs.markdown {
            files::write_atomically(path, summary.as_bytes())?;
        }
        if let Some(path) = env::var_os("GITHUB_STEP_SUMMARY")
            && !path.is_empty()
        {
            let path = PathBuf::from(path);
            let file = OpenOptions::new().create(true).append(true).open(&path);
            file.and_then(|mut file| file.write_all(summary.as_bytes()))
                .while_trying("append to", &path)?;
        }
        Ok(())
    }
}

fn policy_of(logs: &GateLogs) -> Result<FailOn> {
    let Some(name) = &logs.terms.fail_on else {
        let has_baseline = logs.terms.baseline.is_some();
        return Ok(FailOn::by_default(logs.provenance.platform, has_baseline));
    };
    name.parse::<FailOn>()
        .map_err(|cause| Error::input(FailureCode::ConfigInvalid, cause).hint("upgrade retap"))
}

fn facts(logs: &GateLogs, fail_on: FailOn) -> Result<Facts<'_>> {
    Ok(Facts {
        fail_on,
        baseline: logs.terms.baseline.as_ref(),
        rechecked: logs.rechecked()?,
        exploration: logs.exploration.as_ref().map(exploration_facts),
        scripts: logs.results.iter().map(script_facts).collect(),
        fork_findings: logs.forks.as_ref().map_or(&[], |forks| &forks.findings),
        gaps: &logs.gaps,
        is_empty: !logs.terms.explores && logs.terms.selected.is_empty(),
    })
}

fn exploration_facts(exploration: &Exploration) -> ExplorationFacts<'_> {
    let inconclusive = match (&exploration.cause, &exploration.remedy) {
        (Some(cause), Some(remedy)) => Some(format!("{cause}; {remedy}")),
        (cause, _) => cause.clone(),
    };
    ExplorationFacts {
        run_id: &exploration.run_id,
        findings: &exploration.findings,
        inconclusive,
        element_counts: &exploration.screen_element_counts,
        screen_pages: &exploration.screen_pages,
        actions_performed: exploration.actions_performed,
    }
}

fn script_facts(result: &ScriptResult) -> ScriptFacts<'_> {
    let verdict = &result.verdict;
    ScriptFacts {
        run_id: &verdict.run_id,
        name: &result.name,
        failure: result.failure_sentence(),
        was_cut_short: verdict.was_cut_short(),
        asks_a_model: verdict.steps.iter().any(|step| step.action == "assert_ai"),
        findings: &verdict.findings,
    }
}

/// Returns what the gate checked, and what it did not check.
fn coverage(logs: &GateLogs) -> (Vec<String>, Vec<String>) {
    let mut checked: Vec<_> = logs
        .results
        .iter()
        .map(|result| result.script.display().to_string())
        .collect();
    let mut not_checked = logs.terms.left_out.clone();
    if let Some(shard) = logs.lone_shard {
        not_checked.push(format!(
            "the shards other than {shard}; `retap ci merge` judges them all"
        ));
    }
    if let Some(forks) = &logs.forks {
        let tried = counted(forks.tried.len(), "fault");
        checked.push(format!("how the app copes with {tried} of its requests"));
        if forks.not_tried > 0 {
            let faults = counted(forks.not_tried, "further fault");
            not_checked.push(format!("{faults}, for lack of time or of an exact replay"));
        }
    }
    match &logs.exploration {
        Some(exploration) => {
            checked.extend_from_slice(&exploration.checked_for);
            not_checked.extend_from_slice(&exploration.not_checked);
        }
        None => not_checked.push("whatever no script asserts, as the app was not explored".into()),
    }
    (checked, not_checked)
}
