//! Baselines: which one belongs to a target, and `ci baseline`, which writes one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use retap_engine::checks::is_fault;
use retap_engine::explore::baseline::Baseline;
use retap_engine::support::Context;
use retap_engine::target::{Launcher, Target, apps};
use retap_store::{
    Error, FailureCode, Finding, GateBaseline, Platform, Project, Provenance, Result, Run, Trigger,
    files,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::{Host, Url};

use super::selection::{self, Changes};
use super::{Subject, SuiteGlobs};
use crate::run::suite::{self, Pace, Placed};

const MAX_BYTES: u64 = 64 << 20;
/// The key of a web app on this machine, whose port says nothing about which app it is.
const DEFAULT_KEY: &str = "default";
const KIND: &str = "retap-baseline";

/// What a target's baseline is filed under.
pub(super) struct TargetKey {
    pub name: String,
    pub aliases: Vec<String>,
}

impl TargetKey {
    pub fn of(project: &Project, subject: &Subject, target: &Target) -> Self {
        let platform = target.platform();
        let mut own = apps::detect(project).unwrap_or_default();
        own.retain(|app| app.platform == platform);
        let wanted = subject
            .launch
            .selection
            .target
            .as_deref()
            .map(|it| it.trim_start_matches("./").trim_end_matches('/'));
        let chosen = own.iter().find(|app| {
            wanted.is_some_and(|it| {
                [&app.id, &app.name, &app.source_path]
                    .iter()
                    .any(|name| *name == it)
            })
        });
        let tapps = |source_path: &str| {
            let digest = Sha256::digest(format!("{platform}|{source_path}"));
            format!("target_{}", &format!("{digest:x}")[..16])
        };
        let implied = match chosen {
            Some(app) if own.len() > 1 && platform == Platform::Web => tapps(&app.source_path),
            _ => implied_key(&target.to_string()),
        };
        let aliases = match (&subject.target_key, chosen) {
            (Some(given), _) if given != DEFAULT_KEY => Vec::new(),
            (_, Some(app)) => vec![tapps(&app.source_path), implied.clone()],
            _ => own
                .iter()
                .map(|app| tapps(&app.source_path))
                .chain([tapps("."), implied.clone()])
                .collect(),
        };
        Self {
            name: subject.target_key.clone().unwrap_or(implied),
            aliases,
        }
    }

    fn all(&self) -> impl Iterator<Item = &String> {
        [&self.name].into_iter().chain(&self.aliases)
    }

    fn path(project: &Project, platform: &str, key: &str) -> PathBuf {
        let safe = |text: &str| {
            text.replace(|it: char| !it.is_alphanumeric() && !"_-.".contains(it), "-")
                .replace("..", "-")
        };
        project
            .inputs()
            .join("baselines")
            .join(safe(platform))
            .join(format!("{}.json", safe(key)))
    }
}

/// A remote host, or an app's id.
fn implied_key(target: &str) -> String {
    match Url::parse(target).as_ref().ok().and_then(Url::host) {
        None => target.to_owned(),
        Some(Host::Domain(name)) if name == "localhost" || name.ends_with(".localhost") => {
            DEFAULT_KEY.into()
        }
        Some(Host::Ipv4(address)) if address.is_loopback() || address.is_unspecified() => {
            DEFAULT_KEY.into()
        }
        Some(Host::Ipv6(address)) if address.is_loopback() => DEFAULT_KEY.into(),
        Some(host) => host.to_string(),
    }
}

/// What a report says about its origin, beyond what [`Baseline`] reads.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Origin {
    kind: Option<String>,
    target: Option<String>,
    /// Only retap's reports have one.
    run_id: Option<String>,
    stop_reason: Option<String>,
}

struct Source {
    baseline: Baseline,
    origin: Origin,
}

impl Source {
    fn read(path: &Path) -> Result<Self> {
        if path
            .extension()
            .is_some_and(|extension| extension == "retap")
        {
            return Self::of(&Run::open(path)?);
        }
        let baseline = Baseline::read(path)?;
        Ok(Self {
            baseline,
            origin: serde_json::from_str(&files::read_text(path, MAX_BYTES)?).unwrap_or_default(),
        })
    }

    fn of(run: &Run) -> Result<Self> {
        let (target, run_id) = (
            Some(run.provenance().target.clone()),
            Some(run.id().to_owned()),
        );
        Ok(Self {
            baseline: Baseline::of(run)?,
            origin: Origin {
                target,
                run_id,
                ..Origin::default()
            },
        })
    }

    fn key(&self) -> Option<String> {
        self.baseline
            .target_key
            .clone()
            .or_else(|| self.origin.target.as_deref().map(implied_key))
    }
}

/// The baseline that was named, or else the target's own in the project, if it has one.
pub(super) fn find(
    project: &Project,
    named: Option<&Path>,
    platform: Platform,
    key: &TargetKey,
) -> Result<Option<GateBaseline>> {
    let filed = key
        .all()
        .map(|key| TargetKey::path(project, &platform.to_string(), key));
    let own = filed
        .chain([project.inputs().join("baseline.json")])
        .find(|path| path.is_file());
    let Some(path) = named.map(Path::to_owned).or(own) else {
        return Ok(None);
    };
    let source = Source::read(&path)?;
    let refuse = |theirs: &str, ours: &str, hint: String| {
        let message = format!(
            "the baseline is of another target: {} is for {theirs}, not {ours}",
            path.display()
        );
        Err(Error::input(FailureCode::BaselineMismatch, message).hint(hint))
    };
    if let Some(theirs) = source
        .baseline
        .platform
        .as_ref()
        .filter(|theirs| **theirs != platform.to_string())
    {
        return refuse(
            theirs,
            &platform.to_string(),
            "write this target's own with `retap ci baseline`".into(),
        );
    }
    if let Some(theirs) = source
        .key()
        .filter(|theirs| !key.all().any(|ours| ours == theirs))
    {
        let hint = format!(
            "if it is the same app, pass --target-key {theirs}; if not, run `retap ci baseline`"
        );
        return refuse(&theirs, &key.name, hint);
    }
    let Baseline {
        findings,
        screens,
        screen_element_counts,
        actions_performed,
        ..
    } = source.baseline;
    let known = GateBaseline {
        source: selection::name_of(project, &path),
        findings,
        ..GateBaseline::default()
    };
    // Tapp names screens and counts elements in its own way, so only its findings can be compared.
    let is_retaps = source.origin.run_id.is_some() || source.origin.kind.as_deref() == Some(KIND);
    Ok(Some(if is_retaps {
        GateBaseline {
            screens,
            screen_element_counts,
            actions_performed,
            ..known
        }
    } else {
        known
    }))
}

pub struct BaselineRequest {
    /// Its suites are run and it is explored afresh, unless `from` is given.
    pub subject: Subject,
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
}

/// It holds nothing that changes from run to run, so that its diffs are worth reading.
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
    findings: Vec<KnownFinding<'a>>,
}

#[derive(Serialize)]
struct KnownFinding<'a> {
    id: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    severity: retap_store::Severity,
    authority: retap_store::Authority,
    title: &'a str,
    screen: Option<&'a str>,
    target: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trigger: Option<&'a Trigger>,
}

pub async fn write_baseline(
    context: &Context,
    request: BaselineRequest,
) -> Result<WrittenBaseline> {
    let BaselineRequest {
        subject,
        suites,
        from,
        out,
        replace,
    } = request;
    let place = |platform: &str, key: &str| {
        let path = out
            .clone()
            .unwrap_or_else(|| TargetKey::path(context.project(), platform, key));
        if !replace && path.is_file() {
            return Err(Error::input(
                FailureCode::BaselineExists,
                format!("there is already a baseline: {}", path.display()),
            )
            .hint("pass --replace to overwrite it"));
        }
        Ok(path)
    };
    let (source, key, provenance) = match from {
        Some(from) => {
            let is_file = Path::new(&from).is_file() || from.ends_with(".json");
            let source = if is_file {
                Source::read(Path::new(&from))?
            } else {
                Source::of(&context.catalogue.open(&from)?)?
            };
            let key = subject
                .target_key
                .or(source.key())
                .unwrap_or(DEFAULT_KEY.into());
            (source, key, None)
        }
        None => {
            let launcher = Arc::new(Launcher::new(context, subject.launch.clone()));
            let target = launcher.target(subject.target.as_deref()).await?;
            let key = TargetKey::of(context.project(), &subject, &target).name;
            place(&target.platform().to_string(), &key)?;
            // As in the gate, the suites go first, since exploring changes the app's data.
            let faults = script_faults(&launcher, &subject, &suites, &target).await?;
            let (run, error) = super::explore_app(&launcher, &subject, &target).await?;
            error.map_or(Ok(()), Err)?;
            let mut source = Source::of(&run)?;
            let known = &mut source.baseline.findings;
            for fault in faults {
                if known.iter().all(|finding| finding.id != fault.id) {
                    known.push(fault);
                }
            }
            (source, key, Some(run.provenance().clone()))
        }
    };
    let Source {
        mut baseline,
        origin,
    } = source;
    let was_explored = origin.stop_reason.as_deref() != Some(super::report::NOT_EXPLORED);
    if baseline.inconclusive || (!was_explored && baseline.findings.is_empty()) {
        let error = Error::input(
            FailureCode::BaselineInconclusive,
            "too little of the app was explored to make a baseline of it",
        );
        let error = error.hint("`retap explore` says what stands in the way, such as a login wall");
        return Err(Error {
            run_id: origin.run_id,
            ..error
        });
    }
    // A loss is measured against a baseline, and is no part of the next.
    baseline.findings.retain(|finding| {
        !["content_collapse", "screen_unreachable"].contains(&finding.kind.as_str())
    });
    baseline
        .findings
        .sort_by(|a, b| (b.severity, &a.kind, &a.id).cmp(&(a.severity, &b.kind, &b.id)));
    baseline.screens.sort();
    let platform = baseline
        .platform
        .clone()
        .unwrap_or(Platform::Web.to_string());
    let path = place(&platform, &key)?;
    let is_comparable = origin.run_id.is_some() || origin.kind.as_deref() == Some(KIND);
    let file = BaselineFile {
        kind: KIND,
        schema_version: 1,
        platform: &platform,
        target_key: &key,
        actions_performed: baseline.actions_performed,
        screens: if is_comparable {
            &baseline.screens
        } else {
            &[]
        },
        screen_element_counts: if is_comparable {
            &baseline.screen_element_counts
        } else {
            &BTreeMap::new()
        },
        findings: baseline.findings.iter().map(KnownFinding::of).collect(),
    };
    files::write_atomically(&path, format!("{:#}\n", serde_json::json!(file)).as_bytes())?;
    Ok(WrittenBaseline {
        baseline: path,
        platform,
        target_key: key,
        run_id: origin.run_id,
        provenance,
        findings: baseline.findings,
    })
}

/// The faults that a gate would hold against the scripts.
async fn script_faults(
    launcher: &Arc<Launcher>,
    subject: &Subject,
    suites: &SuiteGlobs,
    target: &Target,
) -> Result<Vec<Finding>> {
    let context = launcher.context();
    let changes = Changes::default();
    let selected = selection::select(
        context,
        suites,
        &changes,
        &subject.bindings,
        target.platform(),
    );
    let scripts = selected.await?.scripts;
    suite::require_met(&scripts)?;
    let placed = scripts
        .into_iter()
        .map(|script| Placed::on(script, target))
        .collect::<Result<_>>()?;
    let mut faults = Vec::new();
    for result in suite::perform_all(launcher, placed, Pace::default()).await? {
        if let Some(error) = result.error {
            return Err(error);
        }
        let findings = result.verdict.findings.into_iter();
        faults.extend(findings.filter(|finding| is_fault(finding) && !finding.expected));
    }
    Ok(faults)
}

impl<'a> KnownFinding<'a> {
    fn of(finding: &'a Finding) -> Self {
        let Finding {
            id,
            kind,
            severity,
            authority,
            title,
            screen,
            target,
            ..
        } = finding;
        let (screen, target) = (screen.as_deref(), target.as_deref());
        Self {
            id,
            kind,
            severity: *severity,
            authority: *authority,
            title,
            screen,
            target,
            trigger: finding.trigger.as_ref(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_local_app_has_one_key_whatever_its_port_and_a_remote_one_its_host() {
        for local in [
            "http://127.0.0.1:8000/",
            "http://localhost:3000/a",
            "http://[::1]/",
            "http://shop.localhost/",
        ] {
            assert_eq!(implied_key(local), DEFAULT_KEY);
        }
        assert_eq!(
            implied_key("https://staging.example.com:8443/a"),
            "staging.example.com"
        );
        assert_eq!(implied_key("com.example.shop"), "com.example.shop");
    }

    #[test]
    fn a_key_cannot_lead_out_of_the_baselines_folder() {
        let project = Project {
            name: "shop".into(),
            dir: "/shop".into(),
        };
        assert_eq!(
            TargetKey::path(&project, "..", "../../x"),
            Path::new("/shop/.retap/baselines/-/----x.json")
        );
    }
}
