//! Shows a generation's replies in the terminal.

use retap_replay::taphound::authoring::Fault;
use retap_replay::taphound::authoring::generation::{
    Challenge, Inspection, Lifecycle, ObservedSnapshot, Outcome, Publication, Reply, State,
    Success, Verification,
};
use retap_store::text::counted;

use crate::commands::taphound::observe::present_layout;
use crate::terminal::output::{Present, Terminal, Tone};

impl Present for Reply {
    fn present(&self, out: &mut Terminal) {
        let id = self.generation_id.as_deref().unwrap_or_default();
        match &self.outcome {
            Outcome::Started { setup, .. } => {
                out.styled(Tone::Good, "started")
                    .line(format_args!(" {id} on {}", setup.target.device_serial));
                suggest(out, format!("observe --session {id}"));
            }
            Outcome::BaseFlowFailed { failure } => {
                present_fault(out, &failure.fault);
                let path = failure.details.report_path.display();
                out.styled(Tone::Faint, format_args!("  report: {path}"))
                    .end();
            }
            Outcome::Observed(observed) => present_snapshot(out, observed),
            Outcome::Succeeded(success) => present_success(out, success),
            Outcome::ConfirmationRequired { challenge } => {
                out.styled(Tone::Warning, "needs confirmation")
                    .line(format_args!(" {}", challenge.action_summary));
                suggest_confirm(out, id, challenge);
            }
            Outcome::Declined { .. } => {
                out.line("declined; nothing was done");
                suggest(out, format!("observe --session {id}"));
            }
            Outcome::RecoveryRequired { failure, .. } => {
                present_fault(out, failure);
                out.line("  the step was not added");
                suggest_recover(out, id);
            }
            Outcome::Inspected(inspection) => present_inspection(out, id, inspection),
            Outcome::Recovered {
                action_may_have_executed,
                ..
            } => {
                let effect = effect_on_app(*action_may_have_executed);
                out.styled(Tone::Good, "recovered")
                    .line(format_args!("; {effect}"));
            }
            Outcome::Archived => {
                out.line(format_args!("archived {id}"));
            }
            Outcome::Listed { sessions } => present_list(out, sessions),
            Outcome::Verified {
                journey_path,
                bundle_path,
                ..
            } => {
                out.styled(Tone::Good, "verified")
                    .line(format_args!(" and published as {}", journey_path.display()));
                let evidence = format!("  evidence: {}", bundle_path.display());
                out.styled(Tone::Faint, evidence).end();
            }
            Outcome::FinalizationStarted {
                owner_pid,
                output_path,
                ..
            } => {
                out.line(format_args!(
                    "process {owner_pid} is finalizing, and will answer in {}",
                    output_path.display()
                ));
                suggest(out, format!("status --session {id} --wait"));
            }
        }
    }

    fn exit_code(&self) -> u8 {
        self.exit_code
    }
}

/// Shows the `generation` command to run next.
fn suggest(out: &mut Terminal, arguments: String) {
    let line = format!("  next: retap generation {arguments}");
    out.styled(Tone::Faint, line).end();
}

fn suggest_confirm(out: &mut Terminal, id: &str, challenge: &Challenge) {
    let challenge_id = &challenge.challenge_id;
    suggest(
        out,
        format!("confirm --session {id} --challenge {challenge_id}"),
    );
}

fn suggest_recover(out: &mut Terminal, id: &str) {
    suggest(out, format!("recover --session {id} --decision retry"));
}

fn present_fault(out: &mut Terminal, fault: &Fault) {
    out.styled(Tone::Bad, &fault.code)
        .plain(": ")
        .lines(&fault.message);
}

fn present_snapshot(out: &mut Terminal, observed: &ObservedSnapshot) {
    if let Some(snapshot) = &observed.snapshot {
        let location = format!("{}/{}", snapshot.foreground_package_name, snapshot.activity);
        out.styled(Tone::Strong, location).end();
        present_layout(out, &snapshot.layout);
    }
    out.line(format_args!(
        "baseRevision {}, snapshotHash {}",
        observed.base_revision, observed.snapshot_hash
    ));
    out.styled(Tone::Faint, &observed.snapshot_ref).end();
}

fn present_success(out: &mut Terminal, success: &Success) {
    out.styled(Tone::Good, "added").plain(format_args!(
        " steps[{}], {}, ending on {}",
        success.step_index,
        success.step.action.name(),
        success.step.activity.after
    ));
    let duration = format!("  {} ms", success.timing.total_ms);
    out.styled(Tone::Faint, duration).end();
    if let Some(reference) = &success.next_snapshot_ref {
        out.styled(Tone::Faint, format_args!("  {reference}")).end();
    }
}

fn present_inspection(out: &mut Terminal, id: &str, inspection: &Inspection) {
    present_summary(
        out,
        id,
        inspection.state,
        inspection.candidate_step_count,
        &inspection.verification,
        &inspection.publication,
    );
    if let Some(pending) = &inspection.pending_confirmation {
        let expiry = if pending.expired { " (expired)" } else { "" };
        let summary = &pending.challenge.action_summary;
        out.line(format_args!("  awaits confirmation{expiry}: {summary}"));
        suggest_confirm(out, id, &pending.challenge);
    }
    let recovery = &inspection.recovery;
    if recovery.available
        && let Some(kind) = recovery.kind
    {
        let effect = effect_on_app(recovery.action_may_have_executed);
        out.line(format_args!("  a {kind} did not finish; {effect}"));
        suggest_recover(out, id);
    }
}

fn present_list(out: &mut Terminal, generations: &[State]) {
    if generations.is_empty() {
        out.line("this project has no generations");
    }
    for state in generations {
        present_summary(
            out,
            &state.id,
            state.lifecycle,
            state.candidate_steps.len(),
            &state.verification,
            &state.publication,
        );
    }
}

fn effect_on_app(may_have_acted: bool) -> &'static str {
    if may_have_acted {
        "it may have acted on the app"
    } else {
        "nothing was sent to the app"
    }
}

/// Shows one line with a generation's id, its number of steps, and where it stands.
fn present_summary(
    out: &mut Terminal,
    id: &str,
    lifecycle: Lifecycle,
    step_count: usize,
    verification: &Verification,
    publication: &Publication,
) {
    out.styled(Tone::Strong, id)
        .plain(format_args!("  {}  ", counted(step_count, "step")));
    match (lifecycle, verification, publication) {
        (Lifecycle::RecoveryRequired, ..) => out.styled(Tone::Bad, "needs recovery"),
        (Lifecycle::Archived, ..) => out.plain("archived"),
        (_, Verification::Running { .. }, _) => out.plain("being verified"),
        (_, Verification::Failed { failure }, _) | (_, _, Publication::Failed { failure }) => {
            out.styled(Tone::Bad, &failure.message)
        }
        (_, _, Publication::Published { journey_path }) => out
            .styled(Tone::Good, "published")
            .plain(format_args!(" as {journey_path}")),
        (_, Verification::Passed(_), _) => out.plain("verified, not yet published"),
        (_, Verification::NotRun, _) => out.plain("active"),
    }
    .end();
}
