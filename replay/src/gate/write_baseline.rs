//! `ci baseline`: writes the findings that a gate treats as known.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use retap_engine::checks::fails_a_script;
use retap_engine::support::Context;
use retap_engine::target::{Launcher, Target};
use retap_store::{
    Authority, Coverage, Error, FailureCode, Finding, Platform, Provenance, Result, Severity,
    Trigger, WorkingControl, files,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::baseline::{KIND, Source};
use super::policy::LOSS_KINDS;
use super::report::NOT_EXPLORED;
use super::selection::{self, Changes};
use super::target_key::{DEFAULT_KEY, TargetKey, baseline_path};
use super::{AppUnderTest, SuiteGlobs, explore_app, forks, history_of, run_scripts};
use crate::run::suite::Schedule;

pub struct BaselineRequest {
    /// The app to run the suites on and to explore, unless `from` is given.
    pub subject: AppUnderTest,
    pub suites: SuiteGlobs,
    /// The JSON of `ci` or `explore`, or a RUN.
    pub from: Option<String>,
    pub out: Option<PathBuf>,
    pub replace: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WrittenBaseline {
    /// The path of the file.
    pub baseline: PathBuf,
    pub platform: String,
    pub target_key: String,
    /// The exploration that it was taken from.
    pub run_id: Option<String>,
    /// Present if this command made that exploration.
    pub provenance: Option<Provenance>,
    /// What is known from now on.
    pub findings: Vec<Finding>,
    /// The scripts that failed meanwhile. A baseline does not excuse those, so the gate will fail.
    pub warnings: Vec<String>,
}

/// The stored baseline. It holds nothing that changes from run to run, so its diffs stay readable.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BaselineFile<'a> {
    kind: &'static str,
    schema_version: u32,
    platform: &'a str,
    target_key: &'a str,
    actions_performed: usize,
    screens: &'a [String],
    screen_element_counts: &'a BTreeMap<String, usize>,
    fullest_pages: &'a BTreeMap<String, String>,
    findings: Vec<KnownFinding<'a>>,
    working_controls: &'a [WorkingControl],
    control_coverage: &'a Coverage,
}

#[derive(Serialize)]
struct KnownFinding<'a> {
    id: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    severity: Severity,
    authority: Authority,
    title: &'a str,
    screen: Option<&'a str>,
    target: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trigger: Option<&'a Trigger>,
}

/// The contents of a baseline, and the key to file them under.
struct Collected {
    source: Source,
    key: String,
    /// The exploration's provenance, if this command made one.
    provenance: Option<Provenance>,
    warnings: Vec<String>,
}

/// What the scripts showed when they ran for a baseline.
#[derive(Default)]
struct ScriptOutcomes {
    run_ids: Vec<String>,
    /// The findings that a gate would count against them.
    faults: Vec<Finding>,
    /// A warning for each that failed.
    warnings: Vec<String>,
}

/// Writes a baseline from an earlier result, or from running the app now.
pub async fn write_baseline(
    context: &Context,
    request: BaselineRequest,
) -> Result<WrittenBaseline> {
    let Collected {
        mut source,
        key,
        provenance,
        warnings,
    } = match &request.from {
        Some(from) => collect_from(context, &request.subject, from)?,
        None => collect_afresh(context, &request).await?,
    };
    require_conclusive(&source)?;

    let baseline = &mut source.baseline;
    // A loss is measured against one baseline, so it does not belong in the next.
    baseline
        .findings
        .retain(|finding| !LOSS_KINDS.contains(&finding.kind.as_str()));
    baseline.findings.sort_by_key(|finding| {
        (
            Reverse(finding.severity),
            finding.kind.clone(),
            finding.id.clone(),
        )
    });
    baseline.screens.sort();
    if !source.origin.is_retap() {
        baseline.screens.clear();
        baseline.screen_element_counts.clear();
    }

    let platform = baseline
        .platform
        .clone()
        .unwrap_or(Platform::Web.to_string());
    let path = destination(context, &request, &platform, &key)?;
    let file = BaselineFile {
        kind: KIND,
        schema_version: 1,
        platform: &platform,
        target_key: &key,
        actions_performed: baseline.actions_performed,
        screens: &baseline.screens,
        screen_element_counts: &baseline.screen_element_counts,
        fullest_pages: &baseline.fullest_pages,
        findings: baseline.findings.iter().map(KnownFinding::of).collect(),
        working_controls: &baseline.working_controls,
        control_coverage: &baseline.coverage,
    };
    files::write_atomically(&path, format!("{:#}\n", json!(file)).as_bytes())?;
    Ok(WrittenBaseline {
        baseline: path,
        platform,
        target_key: key,
        run_id: source.origin.run_id,
        provenance,
        findings: source.baseline.findings,
        warnings,
    })
}

fn collect_from(context: &Context, subject: &AppUnderTest, from: &str) -> Result<Collected> {
    let is_file = Path::new(from).is_file() || from.ends_with(".json");
    let source = if is_file {
        Source::read(Path::new(from))?
    } else {
        Source::of(&context.catalogue.open(from)?)?
    };
    let key = subject.target_key.clone().or(source.key());
    Ok(Collected {
        source,
        key: key.unwrap_or(DEFAULT_KEY.into()),
        provenance: None,
        warnings: Vec::new(),
    })
}

async fn collect_afresh(context: &Context, request: &BaselineRequest) -> Result<Collected> {
    let subject = &request.subject;
    let launcher = Arc::new(Launcher::new(context, subject.launch.clone()));
    let target = launcher.target(subject.target.as_deref()).await?;
    let key = TargetKey::of(context.project(), subject, &target).name;
    forks::check(subject, target.platform())?;
    // An existing baseline is reported before any time is spent on the app.
    destination(context, request, &target.platform().to_string(), &key)?;

    // As in the gate, the suites go first, because exploring changes the app's data.
    let scripts = run_suites(&launcher, subject, &request.suites, &target).await?;
    let history = history_of(context, subject, &scripts.run_ids, None);
    let (run, error) = explore_app(&launcher, subject, &target, history).await?;
    if let Some(error) = error {
        return Err(error);
    }
    let mut source = Source::of(&run)?;
    let known = &mut source.baseline.findings;
    for fault in scripts.faults {
        if known.iter().all(|finding| finding.id != fault.id) {
            known.push(fault);
        }
    }
    Ok(Collected {
        source,
        key,
        provenance: Some(run.provenance().clone()),
        warnings: scripts.warnings,
    })
}

async fn run_suites(
    launcher: &Arc<Launcher>,
    subject: &AppUnderTest,
    suites: &SuiteGlobs,
    target: &Target,
) -> Result<ScriptOutcomes> {
    let changes = Changes::default();
    let selection = selection::select(
        launcher.context(),
        suites,
        &changes,
        &subject.bindings,
        target.platform(),
    )
    .await?;
    let mut outcomes = ScriptOutcomes::default();
    let results = run_scripts(launcher, selection.scripts, target, Schedule::default()).await?;
    if let Some(forks) = forks::try_faults(launcher.context(), subject, &results, &[]).await? {
        let findings = forks.findings.into_iter();
        outcomes.faults.extend(findings.map(|found| found.finding));
    }
    for result in results {
        if let Some(error) = result.error {
            return Err(error);
        }
        if let Some(failure) = &result.verdict.primary_failure {
            outcomes.warnings.push(format!(
                "{:?} failed, so the gate will fail too: {}",
                result.name, failure.failure.message
            ));
        }
        outcomes.run_ids.push(result.verdict.run_id);
        let findings = result.verdict.findings.into_iter();
        outcomes
            .faults
            .extend(findings.filter(|finding| fails_a_script(finding) && !finding.expected));
    }
    Ok(outcomes)
}

fn require_conclusive(source: &Source) -> Result<()> {
    let was_explored = source.origin.stop_reason.as_deref() != Some(NOT_EXPLORED);
    let has_content = was_explored || !source.baseline.findings.is_empty();
    if has_content && !source.baseline.inconclusive {
        return Ok(());
    }
    let message = "too little of the app was explored to make a baseline of it";
    let mut error = Error::input(FailureCode::BaselineInconclusive, message)
        .hint("`retap explore` says what stands in the way, such as a login wall");
    error.run_id = source.origin.run_id.clone();
    Err(error)
}

/// Returns the path to write. Fails if a baseline is already there and may not be replaced.
fn destination(
    context: &Context,
    request: &BaselineRequest,
    platform: &str,
    key: &str,
) -> Result<PathBuf> {
    let path = match &request.out {
        Some(path) => path.clone(),
        None => baseline_path(context.project(), platform, key),
    };
    if !request.replace && path.is_file() {
        let message = format!("there is already a baseline: {}", path.display());
        return Err(Error::input(FailureCode::BaselineExists, message)
            .hint("pass --replace to overwrite it"));
    }
    Ok(path)
}

impl<'a> KnownFinding<'a> {
    fn of(finding: &'a Finding) -> Self {
        Self {
            id: &finding.id,
            kind: &finding.kind,
            severity: finding.severity,
            authority: finding.authority,
            title: &finding.title,
            screen: finding.screen.as_deref(),
            target: finding.target.as_deref(),
            trigger: finding.trigger.as_ref(),
        }
    }
}
