//! What a run did before its failure, and the shorter histories that its log alone suggests.

use std::collections::HashSet;

use retap_engine::screen::page::Page;
use retap_engine::support::Context;
use retap_store::{Action, EventKind, Hash, Result, Run, Screen, Step, StepSpan, SurfaceId};

use crate::run::verify::trust;
use crate::script::lasting_action;

/// A step that acted on the app.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Deed {
    pub step: Step,
    /// The path of the page that it was done on, and the place of the deed that came before it in the run.
    pub page: Option<String>,
    pub follows: Option<usize>,
    pub place: Option<usize>,
    /// The run had to wait for its target.
    pub was_awaited: bool,
    /// The trees before and after it.
    screens: (Option<Hash>, Option<Hash>),
    only_navigates: bool,
}

impl Deed {
    /// A step that the run did not have.
    pub fn added(action: Action) -> Self {
        let (page, follows, place, screens) = Default::default();
        Self {
            step: action.into(),
            page,
            follows,
            place,
            was_awaited: false,
            screens,
            only_navigates: true,
        }
    }
}

/// The deeds on a surface after its launch and before the step at `end`.
pub(super) fn deeds(
    context: &Context,
    run: &Run,
    surface: SurfaceId,
    end: usize,
) -> Result<Vec<Deed>> {
    let timeline = run.timeline();
    let (mut deeds, mut before, mut has_waited) = (Vec::<Deed>::new(), None::<&Screen>, false);
    let own = timeline
        .steps
        .iter()
        .take(end)
        .filter(|span| span.surface == surface);
    for span in own.skip_while(|span| !is_input(span)).enumerate() {
        let (position, span) = span;
        let (action, after) = (&span.step.action, timeline.screen_after(span));
        let is_first_launch = position == 0 && matches!(action, Action::Launch { .. });
        let is_deed =
            is_input(span) || matches!(action, Action::Reveal { .. } | Action::Request(_));
        if is_deed && !is_first_launch {
            let until_input = span
                .events
                .iter()
                .take_while(|event| !matches!(event.kind, EventKind::Intent { .. }));
            let looked_again = until_input
                .filter(|event| matches!(event.kind, EventKind::Observation { .. }))
                .count()
                > 0;
            let has_moved = before
                .zip(after)
                .is_some_and(|(before, after)| before.location != after.location);
            let is_link = span.aimed().is_some_and(|aimed| aimed.role == "link");
            let goes_by_itself = matches!(
                action,
                Action::Open { .. } | Action::Launch { .. } | Action::Request(_)
            );
            let mut lasting = lasting_action(run, span).unwrap_or_else(|_| action.clone());
            trust::use_lasting_uploads(context, run, span, &mut lasting)?;
            deeds.push(Deed {
                step: Step {
                    dialog: dialog_answer(span),
                    prompt_text: span.step.prompt_text.clone(),
                    ..lasting.into()
                },
                page: before
                    .filter(|_| !goes_by_itself)
                    .and_then(|screen| Page::of(&screen.location).path_to_open()),
                follows: deeds.len().checked_sub(1),
                place: Some(deeds.len()),
                was_awaited: has_waited || looked_again,
                screens: (
                    before.map(|screen| screen.tree),
                    after.map(|screen| screen.tree),
                ),
                only_navigates: matches!(
                    action,
                    Action::Open { .. } | Action::Launch { reset: false } | Action::Back
                ) || (is_link && has_moved),
            });
        }
        (before, has_waited) = (after.or(before), !is_deed && !is_first_launch);
    }
    Ok(deeds)
}

fn is_input(span: &StepSpan<'_>) -> bool {
    span.events
        .iter()
        .any(|event| matches!(event.kind, EventKind::Intent { .. }))
}

/// The answer is kept only where a dialog asked for one, so that the Flow says no more than it must.
fn dialog_answer(span: &StepSpan<'_>) -> retap_store::DialogAnswer {
    let was_asked = span
        .signals()
        .any(|(_, signal)| matches!(signal, retap_store::Signal::Dialog { .. }));
    if was_asked {
        span.step.dialog
    } else {
        Default::default()
    }
}

/// Histories that may well show the failure, shortest first and ending with the whole. Each keeps the signing in.
pub(super) fn guesses(deeds: &[Deed]) -> Vec<Vec<Deed>> {
    let last = deeds.len().saturating_sub(1);
    let all = || 0..deeds.len();
    let arrival = deeds
        .iter()
        .rposition(|deed| deed.only_navigates)
        .map_or(0, |position| position + 1);
    let acting: Vec<usize> = all()
        .filter(|&it| !deeds[it].only_navigates || it == last)
        .collect();
    let on_last_page: Vec<usize> = acting
        .iter()
        .copied()
        .filter(|&it| deeds[it].page == deeds[last].page)
        .collect();
    let mut guesses = vec![
        Vec::new(),
        all().skip(last).collect(),
        (arrival.min(last)..deeds.len()).collect(),
        without_loops(deeds),
    ];
    for among in [on_last_page, acting.clone(), all().collect()] {
        guesses.push(distinct(deeds, among.iter().copied().rev()));
        guesses.push(
            distinct(deeds, among.into_iter())
                .into_iter()
                .chain(all().skip(last))
                .collect(),
        );
    }
    guesses.extend([acting, all().collect()]);
    let login = deeds
        .iter()
        .position(|deed| matches!(deed.step.action, Action::Login { .. }));
    for guess in &mut guesses {
        guess.extend(login);
        guess.sort_unstable();
        guess.dedup();
    }
    guesses.sort_by_key(Vec::len);
    let mut seen = HashSet::new();
    guesses.retain(|guess| seen.insert(guess.clone()));
    guesses
        .iter()
        .map(|guess| guess.iter().map(|&it| deeds[it].clone()).collect())
        .collect()
}

/// Without the deeds that changed nothing, or that together led back to a screen seen before. The last one stays.
fn without_loops(deeds: &[Deed]) -> Vec<usize> {
    let mut kept: Vec<usize> = Vec::new();
    for (position, deed) in deeds.iter().enumerate() {
        kept.push(position);
        let returns_to = kept
            .iter()
            .position(|&it| deeds[it].screens.0.is_some() && deeds[it].screens.0 == deed.screens.1);
        if let Some(start) = returns_to.filter(|_| position + 1 < deeds.len()) {
            kept.truncate(start);
        }
    }
    kept
}

/// The first of each thing that was done more than once.
fn distinct(deeds: &[Deed], order: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut seen = HashSet::new();
    order
        .filter(|&it| seen.insert((deeds[it].step.action.to_string(), &deeds[it].page)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loops_and_steps_that_change_nothing_are_cut() {
        let screens = ["home", "menu", "home", "home", "cart", "cart", "cart"]
            .map(|name| Some(Hash::of(name.as_bytes())));
        let deeds: Vec<_> = screens
            .windows(2)
            .map(|it| Deed {
                screens: (it[0], it[1]),
                ..Deed::added(Action::Back)
            })
            .collect();
        assert_eq!(without_loops(&deeds), [3, 5]);
    }
}
