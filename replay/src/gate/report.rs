//! A gate's answer, and the files that it leaves for people and machines.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use retap_engine::checks::Counts;
use retap_engine::explore::Exploration;
use retap_engine::explore::baseline::Regression;
use retap_engine::support::Context;
use retap_store::{
    Error, FailureCode, Finding, IoContext, Platform, Provenance, Result, Revision, files,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::case::Case;
use super::markdown;
use super::policy::{self, Explored, Facts, FailOn, Judgement, Outcome, Performed, Reason};
use crate::inspect::bundle::{self, ExportRequest};
use crate::report::junit::{self, Remark, RemarkKind, Suite};
use crate::run::suite::{ScriptResult, Shard, junit_suite};
use crate::script::Kind;
use crate::support::outputs::{self, Format};

pub(super) const NOT_EXPLORED: &str = "exploration-not-requested";

#[derive(Clone, Default)]
pub struct Outputs {
    pub json: Option<PathBuf>,
    pub markdown: Option<PathBuf>,
    pub junit: Option<PathBuf>,
    /// Where bundles go; absent, a folder under retap's home.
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
        regression: Option<Regression>,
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

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Evidence {
    pub run_id: String,
    pub name: String,
    pub path: PathBuf,
    /// It shows why the gate did not pass, or a flaky script's failure.
    pub failed: bool,
    /// Replays it offline or, where that is impossible, opens its report.
    pub command: String,
    #[serde(skip)]
    pub replays: bool,
}

impl Evidence {
    pub(super) fn command_for(path: &Path, replays: bool) -> String {
        let path = retap_engine::support::process::quoted(&path.to_string_lossy());
        if replays {
            format!("retap verify {path} --offline")
        } else {
            format!("retap report {path}")
        }
    }
}

impl Report {
    /// Judges the case, and writes what `outputs` asks for.
    pub(super) fn publish(
        context: &Context,
        case: Case,
        outputs: &Outputs,
        warnings: Vec<String>,
    ) -> Result<Self> {
        let by_default =
            FailOn::by_default(case.provenance.platform, case.terms.baseline.is_some());
        let policy = case
            .terms
            .fail_on
            .as_deref()
            .map_or(Ok(by_default), str::parse);
        let policy = policy.map_err(|cause| {
            Error::input(FailureCode::ConfigInvalid, cause).hint("upgrade retap")
        })?;
        let judgement = policy::judge(&facts(&case, policy)?);
        let bundles = export(context, &case, &judgement.reasons, outputs)?;
        let report = Self {
            bundles,
            warnings,
            ..Self::of(case, policy, judgement)
        };
        report.write(outputs)?;
        Ok(report)
    }

    fn of(case: Case, policy: FailOn, judgement: Judgement) -> Self {
        let (checked, not_checked) = extent(&case);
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
            run_id: case.run_id.clone(),
            target: case.provenance.target.clone(),
            revision: case.terms.revision,
            baseline: case.terms.baseline.map(|baseline| baseline.source),
            shard: case.part,
            checked,
            not_checked,
        };
        let observed = match case.exploration {
            Some(exploration) => {
                let (finding_counts, deterministic_finding_counts) =
                    (Counts::of(&findings), Counts::deterministic(&findings));
                Observed::Explored(Box::new(Exploration {
                    findings,
                    finding_counts,
                    deterministic_finding_counts,
                    regression,
                    ..exploration
                }))
            }
            None => Observed::NotExplored {
                run_id: case.run_id,
                platform: case.provenance.platform,
                target: case.provenance.target.clone(),
                provenance: Box::new(case.provenance),
                stop_reason: NOT_EXPLORED,
                findings,
                regression,
            },
        };
        let (contracts, rest): (Vec<_>, Vec<_>) = case
            .results
            .into_iter()
            .partition(|it| it.kind == Kind::Contract);
        let (scenarios, flows) = rest.into_iter().partition(|it| it.kind == Kind::Scenario);
        let target_key = case.terms.target_key;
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
            Observed::NotExplored { regression, .. } => regression.as_ref(),
        }
    }

    pub fn scripts(&self) -> impl Iterator<Item = &ScriptResult> {
        self.flows
            .iter()
            .chain(&self.scenarios)
            .chain(&self.contracts)
    }

    /// As in `policy new, baseline .retap/baseline.json: 1 new, 2 known, 0 resolved`.
    pub fn terms(&self) -> String {
        let mut terms = format!("policy {}", self.gate.policy);
        terms.extend(
            self.gate
                .shard
                .map(|shard| format!(", shard {shard} alone")),
        );
        terms.extend(
            self.gate
                .baseline
                .as_ref()
                .map(|baseline| format!(", baseline {baseline}")),
        );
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
            files::write_atomically(path, format!("{:#}\n", serde_json::json!(self)).as_bytes())?;
        }
        if let Some(path) = &outputs.junit {
            junit::write(path, &self.junit_suites())?;
        }
        let summary = markdown::render(self);
        if let Some(path) = &outputs.markdown {
            files::write_atomically(path, summary.as_bytes())?;
        }
        if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY")
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
        {
            let file = OpenOptions::new().create(true).append(true).open(&path);
            file.and_then(|mut file| file.write_all(summary.as_bytes()))
                .while_trying("append to", &path)?;
        }
        Ok(())
    }

    /// A case for each script, and one for each reason that no script's case tells.
    fn junit_suites(&self) -> Vec<Suite> {
        let is_told = |reason: &&Reason| ["script_failed", "script_not_run"].contains(&reason.code);
        let untold = self
            .gate
            .reason_details
            .iter()
            .filter(|reason| !is_told(reason))
            .map(|reason| {
                let kind = if reason.kind == Outcome::Fail {
                    RemarkKind::Failure
                } else {
                    RemarkKind::Error
                };
                let shown_by = self
                    .bundles
                    .iter()
                    .find(|bundle| Some(&bundle.run_id) == reason.run_id.as_ref());
                let detail = shown_by
                    .map(|bundle| bundle.command.clone())
                    .unwrap_or_default();
                let remark = Remark {
                    kind,
                    code: reason.code.into(),
                    message: reason.message.clone(),
                    detail,
                };
                junit::Case {
                    name: reason.message.clone(),
                    remarks: vec![remark],
                    ..junit::Case::default()
                }
            });
        let mut cases: Vec<_> = untold.collect();
        if let Some(exploration) = self.exploration().filter(|_| cases.is_empty()) {
            let (duration_ms, output) = (exploration.duration_ms, exploration.headline.clone());
            cases.push(junit::Case {
                name: "exploration".into(),
                duration_ms,
                output,
                ..junit::Case::default()
            });
        }
        let scripts = [
            ("flows", &self.flows),
            ("scenarios", &self.scenarios),
            ("contracts", &self.contracts),
        ];
        let suites = scripts
            .into_iter()
            .map(|(name, results)| junit_suite(name, results));
        suites
            .chain([Suite {
                name: "gate".into(),
                cases,
            }])
            .filter(|suite| !suite.cases.is_empty())
            .collect()
    }
}

fn facts(case: &Case, fail_on: FailOn) -> Result<Facts<'_>> {
    let exploration = case.exploration.as_ref().map(|exploration| Explored {
        run_id: &exploration.run_id,
        findings: &exploration.findings,
        doubt: (exploration.cause.as_ref()).map(|cause| {
            [cause]
                .into_iter()
                .chain(&exploration.remedy)
                .cloned()
                .collect::<Vec<_>>()
                .join("; ")
        }),
        element_counts: &exploration.screen_element_counts,
        actions_performed: exploration.actions_performed,
    });
    let scripts = case.results.iter().map(|result| Performed {
        run_id: &result.verdict.run_id,
        name: &result.name,
        failure: result.failure_sentence(),
        was_cut_short: result.verdict.was_cut_short(),
        asks_a_model: result
            .verdict
            .steps
            .iter()
            .any(|step| step.action == "assert_ai"),
        findings: &result.verdict.findings,
    });
    let (baseline, is_empty) = (
        case.terms.baseline.as_ref(),
        !case.terms.explores && case.terms.selected.is_empty(),
    );
    Ok(Facts {
        fail_on,
        baseline,
        rechecked: case.rechecked()?,
        exploration,
        scripts: scripts.collect(),
        gaps: &case.gaps,
        is_empty,
    })
}

/// What the verdict rests on, and what it says nothing about.
fn extent(case: &Case) -> (Vec<String>, Vec<String>) {
    let mut checked: Vec<_> = case
        .results
        .iter()
        .map(|result| result.script.display().to_string())
        .collect();
    let mut not_checked = case.terms.left_out.clone();
    not_checked.extend(
        case.part.map(|shard| {
            format!("the shards other than {shard}; `retap ci merge` judges them all")
        }),
    );
    match &case.exploration {
        Some(exploration) => {
            checked.extend_from_slice(&exploration.checked_for);
            not_checked.extend_from_slice(&exploration.not_checked);
        }
        None => not_checked.push("whatever no script asserts, as the app was not explored".into()),
    }
    (checked, not_checked)
}

fn export(
    context: &Context,
    case: &Case,
    reasons: &[Reason],
    outputs: &Outputs,
) -> Result<Vec<Evidence>> {
    let mut runs = vec![(&case.run_id, "the gate".to_owned(), false)];
    let is_blamed = |id: &String| {
        reasons
            .iter()
            .any(|reason| reason.run_id.as_ref() == Some(id))
    };
    runs.extend(case.exploration.iter().map(|it| {
        (
            &it.run_id,
            "the exploration".to_owned(),
            is_blamed(&it.run_id),
        )
    }));
    for result in &case.results {
        let earlier = result.failed_attempts.iter().zip(1..);
        runs.extend(earlier.map(|(it, number)| {
            (
                &it.run_id,
                format!("{} (attempt {number})", result.name),
                result.flaky,
            )
        }));
        runs.push((
            &result.verdict.run_id,
            result.name.clone(),
            is_blamed(&result.verdict.run_id),
        ));
    }
    let mut bundles = Vec::new();
    for (run_id, name, failed) in runs
        .into_iter()
        .filter(|(_, _, failed)| *failed || case.awaits_merge)
    {
        let folder = match &outputs.evidence {
            Some(folder) => std::path::absolute(folder).while_trying("find", folder)?,
            None => context
                .catalogue
                .output_folder(&case.run_id)?
                .join("evidence"),
        };
        let out = folder.join(format!("{}.retap", files::slug(run_id)));
        let run = case.bundles[run_id].to_string_lossy().into_owned();
        let exported = bundle::export(
            context,
            &ExportRequest {
                run,
                out: out.clone(),
                no_network: outputs.no_network,
            },
        )?;
        let replays = case.provenance.platform == Platform::Web
            && exported.withheld.is_empty()
            && exported.screens > 0;
        let command = Evidence::command_for(&out, replays);
        bundles.push(Evidence {
            run_id: run_id.clone(),
            name,
            path: out,
            failed,
            command,
            replays,
        });
    }
    Ok(bundles)
}
