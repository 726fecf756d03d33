//! Reads what a run did before its failure, and guesses shorter histories from the log alone.

use std::collections::HashSet;

use retap_engine::screen::page::Page;
use retap_engine::support::Context;
use retap_store::{
    Action, DialogAnswer, EventKind, Hash, Result, Run, Screen, Signal, Step, StepSpan, SurfaceId,
};

use crate::run::verify::setup::is_clock_step;
use crate::run::verify::trust;
use crate::script::durable_action;

/// A step that acted on the app.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Interaction {
    pub step: Step,
    /// The path of the page that the step needs to be on.
    pub page: Option<String>,
    /// The position among the run's interactions, or `None` if the run did not have this one.
    pub position: Option<usize>,
    /// Whether the run had to wait for the step's target.
    pub was_awaited: bool,
    tree_before: Option<Hash>,
    tree_after: Option<Hash>,
    only_navigates: bool,
}

impl Interaction {
    /// Creates a navigation that the run did not have.
    pub fn added(action: Action) -> Self {
        Self {
            step: action.into(),
            page: None,
            position: None,
            was_awaited: false,
            tree_before: None,
            tree_after: None,
            only_navigates: true,
        }
    }

    /// Returns the position of the interaction that came before this one in the run.
    pub fn predecessor(&self) -> Option<usize> {
        self.position?.checked_sub(1)
    }
}

/// Returns the interactions on a surface after its launch and before the step at `end`.
pub(super) fn interactions(
    context: &Context,
    run: &Run,
    surface: SurfaceId,
    end: usize,
) -> Result<Vec<Interaction>> {
    let timeline = run.timeline();
    let on_surface = timeline
        .steps
        .iter()
        .take(end)
        .filter(|span| span.surface == surface);
    let from_first_input = on_surface.skip_while(|span| !sends_input(span));

    let mut interactions = Vec::new();
    let mut before: Option<&Screen> = None;
    let mut follows_wait = false;
    for (index, span) in from_first_input.enumerate() {
        let action = &span.step.action;
        let after = timeline.screen_after(span);
        let is_first_launch = index == 0 && matches!(action, Action::Launch { .. });
        let acts = sends_input(span)
            || action.is_preparation()
            || matches!(
                action,
                Action::Reveal { .. } | Action::Read { .. } | Action::Unstub { .. }
            );
        if acts && !is_first_launch && !is_clock_step(action) {
            interactions.push(Interaction {
                step: durable_step(context, run, span)?,
                page: required_page(action, before),
                position: Some(interactions.len()),
                was_awaited: follows_wait || observed_before_input(span),
                tree_before: before.map(|screen| screen.tree),
                tree_after: after.map(|screen| screen.tree),
                only_navigates: only_navigates(span, before, after),
            });
        }
        before = after.or(before);
        follows_wait = !acts && !is_first_launch;
    }
    Ok(interactions)
}

fn sends_input(span: &StepSpan<'_>) -> bool {
    span.events
        .iter()
        .any(|event| matches!(event.kind, EventKind::Intent { .. }))
}

/// Whether the step had to read the screen again before it could act.
fn observed_before_input(span: &StepSpan<'_>) -> bool {
    span.events
        .iter()
        .take_while(|event| !matches!(event.kind, EventKind::Intent { .. }))
        .any(|event| matches!(event.kind, EventKind::Observation { .. }))
}

fn required_page(action: &Action, before: Option<&Screen>) -> Option<String> {
    match action {
        Action::Open { .. }
        | Action::Launch { .. }
        | Action::NewTab { .. }
        | Action::SwitchTab { .. } => None,
        _ if action.is_preparation() => None,
        _ => Page::of(&before?.location).path_to_open(),
    }
}

fn only_navigates(span: &StepSpan<'_>, before: Option<&Screen>, after: Option<&Screen>) -> bool {
    if matches!(
        span.step.action,
        Action::Open { .. } | Action::Launch { reset: false } | Action::Back
    ) {
        return true;
    }
    let (Some(before), Some(after)) = (before, after) else {
        return false;
    };
    let is_link = span.aimed().is_some_and(|aimed| aimed.role == "link");
    is_link && before.location != after.location
}

/// Returns the step as a saved Flow should have it.
fn durable_step(context: &Context, run: &Run, span: &StepSpan<'_>) -> Result<Step> {
    let mut action = durable_action(run, span).unwrap_or_else(|_| span.step.action.clone());
    trust::use_durable_uploads(context, run, span, &mut action)?;
    Ok(Step {
        dialog: dialog_answer(span),
        prompt_text: span.step.prompt_text.clone(),
        ..action.into()
    })
}

/// Returns the step's dialog answer only if a dialog appeared, so that the Flow stays minimal.
fn dialog_answer(span: &StepSpan<'_>) -> DialogAnswer {
    let was_asked = span
        .signals()
        .any(|(_, signal)| matches!(signal, Signal::Dialog { .. }));
    if was_asked {
        span.step.dialog
    } else {
        DialogAnswer::default()
    }
}

/// Returns histories that are likely to show the failure, from the shortest to the whole one.
///
/// Every guess keeps the sign-in.
pub(super) fn guesses(history: &[Interaction]) -> Vec<Vec<Interaction>> {
    let mut guesses = promising_subsets(history);
    let login = history
        .iter()
        .position(|interaction| matches!(interaction.step.action, Action::Login { .. }));
    for guess in &mut guesses {
        if let Some(login) = login {
            guess.push(login);
        }
        guess.sort_unstable();
        guess.dedup();
    }
    guesses.sort_by_key(Vec::len);
    let mut seen = HashSet::new();
    guesses.retain(|guess| seen.insert(guess.clone()));
    let select = |guess: &Vec<usize>| guess.iter().map(|&index| history[index].clone()).collect();
    guesses.iter().map(select).collect()
}

/// Returns the subsets to try, as indexes into `history`. They may be unsorted and may repeat.
fn promising_subsets(history: &[Interaction]) -> Vec<Vec<usize>> {
    let Some(last) = history.len().checked_sub(1) else {
        return vec![Vec::new()];
    };
    let all: Vec<usize> = (0..=last).collect();
    let mut without_navigation = all.clone();
    without_navigation.retain(|&index| index == last || !history[index].only_navigates);
    let mut on_last_page = without_navigation.clone();
    on_last_page.retain(|&index| history[index].page == history[last].page);
    let last_navigation = history
        .iter()
        .rposition(|interaction| interaction.only_navigates);
    let arrival = last_navigation.map_or(0, |index| last.min(index + 1));

    let mut subsets = vec![
        Vec::new(),
        vec![last],
        (arrival..=last).collect(),
        without_loops(history),
    ];
    for indexes in [&on_last_page, &without_navigation, &all] {
        let last_of_each = distinct(history, indexes.iter().copied().rev());
        let mut first_of_each = distinct(history, indexes.iter().copied());
        first_of_each.push(last);
        subsets.push(last_of_each);
        subsets.push(first_of_each);
    }
    subsets.push(without_navigation);
    subsets.push(all);
    subsets
}

/// Drops the interactions that changed nothing or led back to an earlier screen, except the last.
fn without_loops(history: &[Interaction]) -> Vec<usize> {
    let mut kept: Vec<usize> = Vec::new();
    for (index, interaction) in history.iter().enumerate() {
        kept.push(index);
        let is_last = index + 1 == history.len();
        if is_last || interaction.tree_after.is_none() {
            continue;
        }
        let loop_start = kept
            .iter()
            .position(|&earlier| history[earlier].tree_before == interaction.tree_after);
        if let Some(start) = loop_start {
            kept.truncate(start);
        }
    }
    kept
}

/// Keeps, in the given order, the first of the interactions with the same action on the same page.
fn distinct(history: &[Interaction], order: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut seen = HashSet::new();
    let mut kept = Vec::new();
    for index in order {
        let interaction = &history[index];
        if seen.insert((interaction.step.action.to_string(), &interaction.page)) {
            kept.push(index);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loops_and_steps_that_change_nothing_are_cut() {
        let screens = ["home", "menu", "home", "home", "cart", "cart", "cart"]
            .map(|name| Some(Hash::of(name.as_bytes())));
        let history: Vec<_> = screens
            .windows(2)
            .map(|pair| Interaction {
                tree_before: pair[0],
                tree_after: pair[1],
                ..Interaction::added(Action::Back)
            })
            .collect();
        assert_eq!(without_loops(&history), [3, 5]);
    }

    #[test]
    fn guesses_go_from_nothing_to_the_whole_history() {
        let history =
            ["/a", "/b", "/c"].map(|url| Interaction::added(Action::Open { url: url.into() }));
        let lengths: Vec<_> = guesses(&history).iter().map(Vec::len).collect();
        assert_eq!(lengths, [0, 1, 3]);
        assert_eq!(guesses(&[]).len(), 1);
    }
}
