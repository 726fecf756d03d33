//! `--jobs`: explores in several browser contexts at once. Each has a run of its own, and their results are merged.

use std::collections::HashSet;

use retap_store::{Result, Run, StopReason};
use schemars::JsonSchema;
use serde::Serialize;

use super::Exploration;
use crate::checks::Counts;
use crate::screen::state::{self, StateIndex};

/// One job's share of an exploration.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub run_id: String,
    pub actions_performed: usize,
    /// The ids of the findings whose `step` and screenshot come from this run.
    pub findings: Vec<String>,
}

/// Adds the results of the `others` to that of the first job. `runs` are those of all jobs.
pub(super) fn merge(
    mut whole: Exploration,
    others: Vec<Exploration>,
    runs: &[Run],
) -> Result<Exploration> {
    if others.is_empty() {
        return Ok(whole);
    }
    whole.jobs.push(job_of(&whole));
    for part in others {
        absorb(&mut whole, part);
    }
    let mut state_index = StateIndex::default();
    for run in runs {
        state::for_each_arrival(run, &mut state_index, |_, _| {})?;
    }
    whole.screens_explored = state_index.states.len();
    whole
        .findings
        .sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    whole.finding_counts = Counts::of(&whole.findings);
    whole.deterministic_finding_counts = Counts::deterministic(&whole.findings);
    whole.headline = whole.make_headline();
    Ok(whole)
}

fn job_of(part: &Exploration) -> Job {
    let ids = part.findings.iter().map(|finding| finding.id.clone());
    Job {
        run_id: part.run_id.clone(),
        actions_performed: part.actions_performed,
        findings: ids.collect(),
    }
}

fn absorb(whole: &mut Exploration, mut part: Exploration) {
    let known: HashSet<String> = job_of(whole).findings.into_iter().collect();
    part.findings.retain(|finding| !known.contains(&finding.id));
    part.screenshots.retain(|id, _| !known.contains(id));
    whole.jobs.push(job_of(&part));
    whole.findings.extend(part.findings);
    whole.screenshots.extend(part.screenshots);

    // A job that found nothing left to do says nothing against the others.
    if whole.inconclusive && !part.inconclusive {
        whole.inconclusive = false;
        whole.cause = None;
        whole.remedy = None;
    }
    let ordinary = [
        StopReason::Completed,
        StopReason::NoUnexploredInScopeControls,
    ];
    if !ordinary.contains(&part.stop_reason) {
        whole.stop_reason = part.stop_reason;
    }
    whole.actions_performed += part.actions_performed;
    whole.links_checked += part.links_checked;
    whole.duration_ms = whole.duration_ms.max(part.duration_ms);
    whole.login_encountered |= part.login_encountered;
    whole.credentials_used |= part.credentials_used;
    for (screen, count) in part.screen_element_counts {
        let most = whole
            .screen_element_counts
            .entry(screen.clone())
            .or_default();
        if count > *most
            && let Some(page) = part.fullest_pages.get(&screen)
            && let Some(&opening) = part.opening_element_counts.get(&screen)
        {
            *most = count;
            whole.opening_element_counts.insert(screen.clone(), opening);
            whole.fullest_pages.insert(screen, page.clone());
        }
    }
    for (screen, pages) in part.screen_pages {
        whole.screen_pages.entry(screen).or_default().extend(pages);
    }
    whole.coverage.seen.extend(&part.coverage.seen);
    whole.coverage.tried.extend(&part.coverage.tried);
    add_missing(&mut whole.screens, part.screens);
    add_missing(&mut whole.skipped, part.skipped);
    add_missing(&mut whole.held_back, part.held_back);
    add_missing(&mut whole.working_controls, part.working_controls);
    add_missing(&mut whole.not_checked, part.not_checked);
    add_missing(&mut whole.checked_for, part.checked_for);
    add_missing(
        &mut whole.input_fields_encountered,
        part.input_fields_encountered,
    );
}

fn add_missing<T: PartialEq>(all: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !all.contains(&item) {
            all.push(item);
        }
    }
}
