//! The logs of a gate, read into what the policy judges.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use retap_engine::checks::recheck;
use retap_engine::explore::Exploration;
use retap_engine::support::Context;
use retap_store::{
    Error, EventKind, FailureCode, GateRecord, GateTerms, PinnedRun, Provenance, Result, Run,
};

use crate::run::suite::{ScriptResult, Shard};
use crate::script::Kind;

pub(super) struct Case {
    /// That of the gate's own log, or of the first shard's.
    pub run_id: String,
    pub provenance: Provenance,
    pub terms: GateTerms,
    /// Present if one shard of several is judged alone.
    pub part: Option<Shard>,
    /// All its bundles are exported, not only those of what failed.
    pub awaits_merge: bool,
    pub exploration: Option<Exploration>,
    pub results: Vec<ScriptResult>,
    /// What the verdict needs and does not have, as sentences.
    pub gaps: Vec<String>,
    /// The file of each run, by its id.
    pub bundles: BTreeMap<String, PathBuf>,
}

pub(super) fn record_of(run: &Run) -> Option<&GateRecord> {
    run.events().iter().find_map(|event| {
        if let EventKind::Gate(record) = &event.kind {
            Some(&**record)
        } else {
            None
        }
    })
}

impl Case {
    /// A gate that has just run here.
    pub fn of_one(context: &Context, gate: Run, is_shard: bool) -> Result<Self> {
        let mut case = Self::read(context, &[gate], |id| {
            Some(context.catalogue.sealed_path(id))
        })?;
        case.part = case.part.filter(|shard| shard.count > 1);
        case.awaits_merge = is_shard || case.part.is_some();
        Ok(case)
    }

    /// All the shards of a gate. If a shard was run twice, the later one counts.
    pub fn of_shards(
        context: &Context,
        mut gates: Vec<Run>,
        files: &HashMap<String, PathBuf>,
    ) -> Result<Self> {
        gates.sort_by_key(|gate| {
            (
                record_of(gate).map(|it| it.shard),
                std::cmp::Reverse(gate.provenance().created_at),
            )
        });
        let records: Vec<_> = gates
            .iter()
            .filter_map(|gate| Some((gate, record_of(gate)?)))
            .collect();
        for pair in records.windows(2) {
            if let Some(what) = disagreement(pair[0], pair[1]) {
                let message = format!(
                    "runs {} and {} are of different gates: {what}",
                    pair[0].0.id(),
                    pair[1].0.id()
                );
                return Err(Error::input(FailureCode::ShardsDisagree, message)
                    .hint("merge the bundles of one CI run only"));
            }
        }
        gates.dedup_by_key(|gate| record_of(gate).map(|record| record.shard));
        let mut case = Self {
            part: None,
            ..Self::read(context, &gates, |id| files.get(id).cloned())?
        };
        let present: HashSet<_> = gates
            .iter()
            .filter_map(record_of)
            .map(|record| record.shard)
            .collect();
        let count = case.terms.shards;
        let missing = (1..=count).filter(|index| !present.contains(index));
        case.gaps.splice(
            ..0,
            missing.map(|index| format!("shard {index}/{count} is missing")),
        );
        let position: HashMap<_, _> = case
            .terms
            .selected
            .iter()
            .map(PathBuf::from)
            .zip(0..)
            .collect();
        case.results
            .sort_by_key(|result| position.get(&result.script).copied());
        Ok(case)
    }

    fn read(
        context: &Context,
        gates: &[Run],
        file_of: impl Fn(&str) -> Option<PathBuf>,
    ) -> Result<Self> {
        let first = gates
            .first()
            .and_then(|gate| Some((gate, record_of(gate)?)));
        let (first, record) = first.ok_or_else(|| {
            Error::input(
                FailureCode::ShardsNotFound,
                "none of these is the log of a gate",
            )
            .hint("give the folders that `retap ci --shard I/N --evidence-dir DIR` filled")
        })?;
        let shard = format!("{}/{}", record.shard, record.terms.shards).parse();
        let mut case = Self {
            run_id: first.id().to_owned(),
            provenance: first.provenance().clone(),
            terms: record.terms.clone(),
            awaits_merge: false,
            part: Some(shard.map_err(|_| {
                Error::input(
                    FailureCode::ShardsDisagree,
                    format!("run {} is no shard", first.id()),
                )
            })?),
            exploration: None,
            results: Vec::new(),
            gaps: Vec::new(),
            bundles: gates
                .iter()
                .filter_map(|gate| Some((gate.id().to_owned(), gate.path()?.to_owned())))
                .collect(),
        };
        for record in gates.iter().filter_map(record_of) {
            if let Some(run) = record
                .exploration
                .as_ref()
                .and_then(|it| case.open("the exploration", it, &file_of))
            {
                case.exploration = Some(Exploration::of(&run)?);
            }
            for gated in &record.scripts {
                let attempts = gated
                    .attempts
                    .iter()
                    .map(|pinned| case.open(&gated.script, pinned, &file_of));
                let Some(attempts) = attempts.collect::<Option<Vec<_>>>() else {
                    continue;
                };
                let (kind, script) = (Kind::named(&gated.kind), PathBuf::from(&gated.script));
                case.results.push(ScriptResult {
                    kind,
                    script,
                    total: gated.total,
                    ..ScriptResult::of(context, &attempts)?
                });
            }
        }
        Ok(case)
    }

    /// The ids of the baseline's findings that the exploration or a script would have shown again.
    pub fn rechecked(&self) -> Result<HashSet<String>> {
        let mut ids = HashSet::new();
        let Some(known) = self.terms.baseline.as_ref() else {
            return Ok(ids);
        };
        let explored = self.exploration.iter().map(|explored| &explored.run_id);
        let performed = self.results.iter().map(|result| &result.verdict.run_id);
        let mut open = known.findings.clone();
        for file in explored
            .chain(performed)
            .filter_map(|id| self.bundles.get(id))
        {
            if open.is_empty() {
                break;
            }
            ids.extend(recheck::rechecked(&Run::open(file)?, &open)?);
            open.retain(|finding| !ids.contains(&finding.id));
        }
        Ok(ids)
    }

    /// Notes a gap unless the run is there, and is the very one that the gate pinned.
    fn open(
        &mut self,
        what: &str,
        pinned: &PinnedRun,
        file_of: &impl Fn(&str) -> Option<PathBuf>,
    ) -> Option<Run> {
        let fault = match file_of(&pinned.run_id).map(|file| (Run::open(&file), file)) {
            Some((Ok(run), file)) if run.manifest().head == pinned.head => {
                self.bundles.insert(pinned.run_id.clone(), file);
                return Some(run);
            }
            Some((Ok(_), _)) => "is not the one that its shard recorded".to_owned(),
            Some((Err(error), _)) => format!("cannot be read: {error}"),
            None => "is missing".to_owned(),
        };
        self.gaps.push(format!(
            "the bundle of {what} (run {}) {fault}",
            pinned.run_id
        ));
        None
    }
}

fn disagreement(
    (one, ours): (&Run, &GateRecord),
    (other, theirs): (&Run, &GateRecord),
) -> Option<&'static str> {
    let (ours, theirs) = (&ours.terms, &theirs.terms);
    let sha = |terms: &GateTerms| terms.revision.clone().map(|revision| revision.sha);
    let known = |terms: &GateTerms| terms.baseline.clone().map(|baseline| baseline.findings);
    let differences = [
        (ours.shards != theirs.shards, "the numbers of shards differ"),
        (
            one.provenance().platform != other.provenance().platform,
            "the platforms differ",
        ),
        (ours.target_key != theirs.target_key, "the targets differ"),
        (sha(ours) != sha(theirs), "the commits differ"),
        (
            ours.selected != theirs.selected || ours.explores != theirs.explores,
            "what was selected differs",
        ),
        (
            ours.fail_on != theirs.fail_on || known(ours) != known(theirs),
            "the policies or baselines differ",
        ),
    ];
    differences
        .into_iter()
        .find(|(differs, _)| *differs)
        .map(|(_, what)| what)
}
