//! Writes a run as a Flow, or as a Scenario if it has several actors.

use std::collections::HashSet;
use std::path::Path;

use retap_engine::platform::web::recorded_options;
use retap_engine::runner::variables;
use retap_engine::screen::locate::{self, IntendedUse};
use retap_engine::support::Context;
use retap_store::{
    Action, BrowserOptions, Error, FailureCode, Locator, Result, Run, Step, StepNumbers, UNIQUE,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Written;
use super::steps::{PlannedStep, TestPlan};
use crate::run::session::{save, without_origin};
use crate::run::verify::setup::{TestSetup, is_clock_step};
use crate::script::{FlowHeader, WrittenActor, browser_for_flow, write_scenario};

pub(super) const EXTENSIONS: &[&str] = &["yml", "yaml"];
const PLACEHOLDER_OPENING: &str = "__RETAP_";

pub(super) fn write(
    context: &Context,
    plan: &TestPlan<'_>,
    name: &str,
    path: &Path,
) -> Result<Written> {
    let run = plan.run;
    let mut warnings = plan.setup_warnings(TestSetup::flow_gaps);
    let actors = actors(plan)?;
    let mut steps: Vec<Step> = Vec::new();
    for planned in &plan.steps {
        if is_clock_step(&planned.step.action) {
            continue;
        }
        let Some(action) = flow_action(run, planned)? else {
            let message = format!("a Flow has no equivalent of {}", planned.description());
            if planned.has_failed() {
                return Err(Error::input(FailureCode::StepUnwritable, message)
                    .hint("that step is the run's failure, so keep the Journey itself"));
            }
            warnings.push(format!("{message}, so it is left out"));
            continue;
        };
        // A Journey checks the activity after one step, and again before the next.
        let is_repeated = steps.last().is_some_and(|last| last.action == action);
        if is_repeated && matches!(planned.step.action, Action::AssertActivity { .. }) {
            continue;
        }
        steps.push(Step {
            action,
            actor: actors
                .get(planned.surface as usize)
                .map(|actor| actor.name.clone()),
            ..planned.step.clone()
        });
    }

    let steps = with_prefixed_secrets(plan, steps)?;

    let mut browser = BrowserOptions::default();
    if actors.is_empty() {
        browser = browser_for_flow(context, run)?;
        let start_time = plan.setups.first().and_then(TestSetup::start_time);
        browser.clock = browser.clock.or(start_time);
    }
    let header = FlowHeader {
        name: name.to_owned(),
        platform: run.provenance().platform,
        target: with_prefixed_secrets(plan, start_of(run, &run.provenance().target))?,
        browser: with_prefixed_secrets(plan, browser)?,
        email: plan.email.clone(),
        comment: Some(plan.heading()),
    };
    let has_unnamed_state = run.surfaces().any(|surface| {
        surface.storage.is_some()
            && surface.browser.storage_state_file().is_none()
            && surface.browser.sign_in.is_none()
    });
    if has_unnamed_state {
        warnings.push("the run began with cookies or storage, which it does not keep; set `browser.storageState`".into());
    }
    if !plan.variable_prefix.is_empty() {
        let browsers = actors.iter().map(|actor| (&actor.url, &actor.browser));
        let start = (&header.target, &header.browser, Vec::from_iter(browsers));
        require_own_variables(&start, &steps)?;
    }
    let text = write_scenario(&header, &actors, &steps)?;
    save::require_valid(context, path, &text)?;
    let browsers: Vec<_> = actors.iter().map(|actor| &actor.browser).collect();
    Ok(Written {
        variables: save::variables_in(&(&header.browser, browsers, &steps), &text),
        steps: StepNumbers::count(&steps),
        text,
        warnings,
    })
}

fn actors(plan: &TestPlan<'_>) -> Result<Vec<WrittenActor>> {
    if !plan.has_several_actors {
        return Ok(Vec::new());
    }
    let shared_start = &plan.run.provenance().target;
    let mut actors = Vec::new();
    for (surface, setup) in plan.run.surfaces().zip(&plan.setups) {
        let url = (surface.target != *shared_start)
            .then(|| without_origin(&surface.target, shared_start));
        let mut browser = recorded_options(surface);
        browser.clock = browser.clock.or(setup.start_time());
        actors.push(WrittenActor {
            name: surface.name.clone(),
            url: with_prefixed_secrets(plan, url)?,
            browser: with_prefixed_secrets(plan, browser)?,
        });
    }
    Ok(actors)
}

/// Gives each placeholder in the value the plan's prefix, since a Flow takes an undefined variable from the environment.
fn with_prefixed_secrets<T: Serialize + DeserializeOwned>(
    plan: &TestPlan<'_>,
    value: T,
) -> Result<T> {
    if plan.variable_prefix.is_empty() {
        return Ok(value);
    }
    let prefixed = format!("{PLACEHOLDER_OPENING}{}", plan.variable_prefix);
    serde_json::to_string(&value)
        .and_then(|json| serde_json::from_str(&json.replace(PLACEHOLDER_OPENING, &prefixed)))
        .map_err(|error| Error::internal(format!("cannot rename the run's secrets: {error}")))
}

/// Refuses a variable that no earlier step sets, which a Flow would take from the environment. `start` is what comes
/// before the steps.
fn require_own_variables(start: &impl Serialize, steps: &[Step]) -> Result<()> {
    let mut known = HashSet::from([UNIQUE]);
    require_known(start, &known)?;
    for step in steps {
        require_known(step, &known)?;
        match &step.action {
            Action::Read { into, .. } => known.extend([into.as_str()]),
            Action::Shell { into, .. } | Action::Evaluate { into, .. } => {
                known.extend(into.as_deref())
            }
            Action::Request(request) => {
                known.extend(request.save.iter().map(|(name, _)| name.as_str()))
            }
            _ => {}
        }
    }
    Ok(())
}

fn require_known(part: &impl Serialize, known: &HashSet<&str>) -> Result<()> {
    let json = serde_json::to_string(part)
        .map_err(|error| Error::internal(format!("cannot read the run's variables: {error}")))?;
    let Some(name) = variables::names_in(&json).find(|name| !known.contains(name)) else {
        return Ok(());
    };
    let message = format!("the run uses ${name}, which none of its steps has set by then");
    Err(Error::input(FailureCode::StepUnwritable, message)
        .hint("a Flow would read it from your environment; ask the run's author for the script"))
}

/// An app that retap started is on another port each time.
fn start_of(run: &Run, target: &str) -> String {
    if run.provenance().managed.is_some() {
        without_origin(target, target)
    } else {
        target.to_owned()
    }
}

/// Puts what only a Journey can say into a Flow's terms. Returns `None` if a Flow has none for it.
fn flow_action(run: &Run, planned: &PlannedStep<'_>) -> Result<Option<Action>> {
    let mut action = match planned.step.action.clone() {
        Action::AssertActivity { activity, .. } => {
            let class = activity.rsplit(['.', '$']).next().unwrap_or_default();
            Action::AssertScreen {
                name: class.to_owned(),
            }
        }
        Action::Stroke { target, stroke } => Action::Swipe {
            direction: stroke.direction,
            within: Some(target),
        },
        Action::ScrollTo { target, .. } => Action::Reveal { target },
        // The only wait among the steps is a new size of the window.
        Action::Settle | Action::AssertPackage { .. } | Action::AssertLog { .. } => {
            return Ok(None);
        }
        other => other,
    };
    // What was scrolled to is only there afterwards.
    let aimed = match action {
        Action::Reveal { .. } => None,
        _ => planned.span.and_then(|span| span.aimed()),
    };
    for locator in action.locators_mut() {
        if !matches!(locator, Locator::Layout(_)) {
            continue;
        }
        let seen_before = aimed.map(|aimed| aimed.observation);
        let seen_after = planned.span.and_then(|span| span.result?.observation);
        let Some(observation) = seen_before.or(seen_after) else {
            return Ok(None);
        };
        let tree = run.observed(observation)?;
        let Some(element) = locate::resolve(locator, &tree, IntendedUse::Anything) else {
            return Ok(None);
        };
        *locator = locate::describe_durable(&tree, element);
    }
    Ok(Some(action))
}

#[cfg(test)]
mod tests {
    use retap_store::variable_marker;

    use super::*;

    #[test]
    fn a_variable_must_be_set_before_it_is_used() {
        let set = Step::from(Action::Shell {
            command: "true".into(),
            env: Vec::new(),
            into: Some("TOKEN".into()),
        });
        let used = Step::from(Action::Type {
            target: None,
            text: variable_marker("TOKEN"),
        });
        assert!(require_own_variables(&(), &[set.clone(), used.clone()]).is_ok());
        assert!(require_own_variables(&(), &[used, set.clone()]).is_err());
        assert!(require_own_variables(&variable_marker("TOKEN"), &[set]).is_err());
    }
}
