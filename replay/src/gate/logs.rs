//! Reads a gate's own log, and the runs that it pins, into the data that the policy judges.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use retap_engine::checks::recheck;
use retap_engine::explore::Exploration;
use retap_engine::support::Context;
use retap_store::{
    Error, EventKind, FailureCode, GateRecord, GateSettings, GatedForks, GatedScript, PinnedRun,
    Provenance, Result, Run,
};

use super::forks;
use crate::run::suite::{ScriptResult, Shard};
use crate::script::Kind;

/// What the logs of one gate say.
pub(super) struct GateLogs {
    /// The id of the gate's own log, or of the first shard's.
    pub run_id: String,
    pub provenance: Provenance,
    pub terms: GateSettings,
    /// The shard, if one of several is judged alone.
    pub lone_shard: Option<Shard>,
    pub exploration: Option<Exploration>,
    pub results: Vec<ScriptResult>,
    /// What the shards' forks found, if any shard tried faults.
    pub forks: Option<GatedForks>,
    /// A sentence for each shard or run that the verdict needs and that is not available.
    pub gaps: Vec<String>,
    /// The file of each run, by its id.
    pub bundles: BTreeMap<String, PathBuf>,
}

/// Returns the run's gate record, or `None` if it is not the log of a gate.
pub(super) fn record_of(run: &Run) -> Option<&GateRecord> {
    run.events().iter().find_map(|event| match &event.kind {
        EventKind::Gate(record) => Some(record.as_ref()),
        _ => None,
    })
}

impl GateLogs {
    /// Reads a gate that has just run on this machine.
    pub fn of_local(context: &Context, gate: Run) -> Result<Self> {
        Self::read(context, &[gate], |id| {
            Some(context.catalogue.sealed_path(id))
        })
    }

    /// Reads all the shards of a gate. If a shard was run twice, the later run counts.
    pub fn of_shards(
        context: &Context,
        mut gates: Vec<Run>,
        files: &HashMap<String, PathBuf>,
    ) -> Result<Self> {
        let shard_of = |gate: &Run| record_of(gate).map(|record| record.shard);
        gates.sort_by_key(|gate| (shard_of(gate), Reverse(gate.provenance().created_at)));
        require_one_gate(&gates)?;
        gates.dedup_by_key(|gate| shard_of(gate));
        let mut logs = Self::read(context, &gates, |id| files.get(id).cloned())?;
        logs.lone_shard = None;

        let present: HashSet<_> = gates.iter().filter_map(shard_of).collect();
        let count = logs.terms.shards;
        let mut gaps = Vec::new();
        for index in 1..=count {
            if !present.contains(&index) {
                gaps.push(format!("shard {index}/{count} is missing"));
            }
        }
        gaps.append(&mut logs.gaps);
        logs.gaps = gaps;

        let selected = logs.terms.selected.iter().map(PathBuf::from);
        let positions: HashMap<PathBuf, usize> = selected.zip(0..).collect();
        logs.results
            .sort_by_key(|result| positions.get(&result.script).copied());
        Ok(logs)
    }

    /// Reads the gates' logs and their runs. `file_of` gives the file of a run from its id.
    fn read(
        context: &Context,
        gates: &[Run],
        file_of: impl Fn(&str) -> Option<PathBuf>,
    ) -> Result<Self> {
        let first = gates.first().ok_or_else(no_gate)?;
        let mut logs = Self::without_runs(first)?;
        for gate in gates {
            if let Some(path) = gate.path() {
                logs.bundles.insert(gate.id().to_owned(), path.to_owned());
            }
        }
        for record in gates.iter().filter_map(record_of) {
            if let Some(pinned) = &record.exploration
                && let Some(run) = logs.open("the exploration", pinned, &file_of)
            {
                let known_to_work = match &logs.terms.baseline {
                    Some(baseline) => baseline.working_controls.as_slice(),
                    None => &[],
                };
                logs.exploration = Some(Exploration::against(&run, known_to_work)?);
            }
            for script in &record.scripts {
                logs.add_script(context, script, &file_of)?;
            }
            if let Some(forks) = &record.chaos {
                logs.add_forks(forks, &file_of);
            }
        }
        Ok(logs)
    }

    fn without_runs(gate: &Run) -> Result<Self> {
        let record = record_of(gate).ok_or_else(no_gate)?;
        // Parsing checks the numbers, which may come from another machine.
        let Ok(shard) = format!("{}/{}", record.shard, record.terms.shards).parse::<Shard>() else {
            let message = format!("run {} is no shard", gate.id());
            return Err(Error::input(FailureCode::ShardsDisagree, message));
        };
        Ok(Self {
            run_id: gate.id().to_owned(),
            provenance: gate.provenance().clone(),
            terms: record.terms.clone(),
            lone_shard: if shard.count > 1 { Some(shard) } else { None },
            exploration: None,
            results: Vec::new(),
            forks: None,
            gaps: Vec::new(),
            bundles: BTreeMap::new(),
        })
    }

    /// Adds a script's result, or a gap if one of its attempts is not available.
    fn add_script(
        &mut self,
        context: &Context,
        script: &GatedScript,
        file_of: &impl Fn(&str) -> Option<PathBuf>,
    ) -> Result<()> {
        let mut attempts = Vec::new();
        for pinned in &script.attempts {
            let Some(run) = self.open(&script.script, pinned, file_of) else {
                return Ok(());
            };
            attempts.push(run);
        }
        self.results.push(ScriptResult {
            kind: Kind::named(&script.kind),
            script: PathBuf::from(&script.script),
            total: script.total,
            ..ScriptResult::of(context, &attempts)?
        });
        Ok(())
    }

    /// Adds what one shard's forks found. Notes a gap if they could try nothing.
    fn add_forks(&mut self, of_shard: &GatedForks, file_of: &impl Fn(&str) -> Option<PathBuf>) {
        if of_shard.tried.is_empty() && of_shard.not_tried > 0 {
            let gap = "no fault could be tried; `retap chaos` on a script's run says why";
            self.gaps.push(gap.into());
        }
        let mut findings = of_shard.findings.clone();
        findings.retain(|found| self.open("a fork", &found.run, file_of).is_some());
        let forks = self.forks.get_or_insert_default();
        forks.tried.extend_from_slice(&of_shard.tried);
        forks.not_tried += of_shard.not_tried;
        forks.findings.append(&mut findings);
    }

    /// Opens a run. Notes a gap if it is missing, or is not exactly the run that the gate pinned.
    fn open(
        &mut self,
        what: &str,
        pinned: &PinnedRun,
        file_of: &impl Fn(&str) -> Option<PathBuf>,
    ) -> Option<Run> {
        let problem = match file_of(&pinned.run_id) {
            None => "is missing".to_owned(),
            Some(file) => match Run::open(&file) {
                Ok(run) if run.manifest().head == pinned.head => {
                    self.bundles.insert(pinned.run_id.clone(), file);
                    return Some(run);
                }
                Ok(_) => "is not the one that its shard recorded".to_owned(),
                Err(error) => format!("cannot be read: {error}"),
            },
        };
        self.gaps.push(format!(
            "the bundle of {what} (run {}) {problem}",
            pinned.run_id
        ));
        None
    }

    /// Returns the ids of the baseline's findings that the exploration or a script would have shown
    /// again.
    pub fn rechecked(&self) -> Result<HashSet<String>> {
        let mut ids = HashSet::new();
        let Some(baseline) = &self.terms.baseline else {
            return Ok(ids);
        };
        let exploration_id = self
            .exploration
            .iter()
            .map(|exploration| &exploration.run_id);
        let script_ids = self.results.iter().map(|result| &result.verdict.run_id);
        let files = exploration_id
            .chain(script_ids)
            .filter_map(|id| self.bundles.get(id));
        let mut remaining = baseline.findings.clone();
        if let Some(tried) = &self.forks {
            let rechecked =
                remaining.extract_if(.., |finding| forks::has_rechecked(tried, finding));
            ids.extend(rechecked.map(|finding| finding.id));
        }
        for file in files {
            if remaining.is_empty() {
                break;
            }
            ids.extend(recheck::rechecked(&Run::open(file)?, &remaining)?);
            remaining.retain(|finding| !ids.contains(&finding.id));
        }
        Ok(ids)
    }
}

fn no_gate() -> Error {
    Error::input(
        FailureCode::ShardsNotFound,
        "none of these is the log of a gate",
    )
    .hint("give the folders that `retap ci --shard I/N --evidence-dir DIR` filled")
}

/// Fails unless all the shards belong to the same gate.
fn require_one_gate(shards: &[Run]) -> Result<()> {
    for (one, other) in shards.iter().zip(shards.iter().skip(1)) {
        if let Some(difference) = disagreement(one, other) {
            let message = format!(
                "runs {} and {} are of different gates: {difference}",
                one.id(),
                other.id()
            );
            return Err(Error::input(FailureCode::ShardsDisagree, message)
                .hint("merge the bundles of one CI run only"));
        }
    }
    Ok(())
}

fn disagreement(one: &Run, other: &Run) -> Option<&'static str> {
    let ours = &record_of(one)?.terms;
    let theirs = &record_of(other)?.terms;
    let commit = |terms: &GateSettings| terms.revision.clone().map(|revision| revision.sha);
    let known = |terms: &GateSettings| terms.baseline.clone().map(|baseline| baseline.findings);
    if ours.shards != theirs.shards {
        Some("the numbers of shards differ")
    } else if one.provenance().platform != other.provenance().platform {
        Some("the platforms differ")
    } else if ours.target_key != theirs.target_key {
        Some("the targets differ")
    } else if commit(ours) != commit(theirs) {
        Some("the commits differ")
    } else if ours.selected != theirs.selected || ours.explores != theirs.explores {
        Some("what was selected differs")
    } else if ours.fail_on != theirs.fail_on || known(ours) != known(theirs) {
        Some("the policies or baselines differ")
    } else {
        None
    }
}
