//! A generation's replies, for people.

use retap_replay::taphound::authoring::generation::{
    Outcome, Publication, Reply, Standing, Verification,
};
use retap_store::text::counted;

use crate::commands::taphound::observe::present_element;
use crate::terminal::output::{Present, Terminal, Tone};

impl Present for Reply {
    fn present(&self, out: &mut Terminal) {
        let id = self.generation_id.as_deref().unwrap_or_default();
        let next = |out: &mut Terminal, verb: &str, rest: &str| {
            out.styled(
                Tone::Faint,
                format!("  next: retap generation {verb} --session {id} {rest}").trim_end(),
            )
            .end();
        };
        match &self.outcome {
            Outcome::Started { terms, .. } => {
                out.styled(Tone::Good, "started")
                    .line(format_args!(" {id} on {}", terms.target.device_serial));
                next(out, "observe", "");
            }
            Outcome::BaseFlowFailed { failure } => {
                out.styled(Tone::Bad, &failure.fault.code)
                    .plain(": ")
                    .lines(&failure.fault.message);
                out.styled(
                    Tone::Faint,
                    format_args!("  report: {}", failure.details.report_path.display()),
                )
                .end();
            }
            Outcome::Observed(sight) => {
                if let Some(snapshot) = &sight.snapshot {
                    out.styled(
                        Tone::Strong,
                        format_args!("{}/{}", snapshot.foreground_package_name, snapshot.activity),
                    )
                    .end();
                    snapshot
                        .layout
                        .iter()
                        .for_each(|root| present_element(out, root, 1));
                }
                out.line(format_args!(
                    "baseRevision {}, snapshotHash {}",
                    sight.base_revision, sight.snapshot_hash
                ));
                out.styled(Tone::Faint, &sight.snapshot_ref).end();
            }
            Outcome::Succeeded(success) => {
                let (index, step) = (success.step_index, &success.step);
                out.styled(Tone::Good, "added").plain(format_args!(
                    " steps[{index}], {}, ending on {}",
                    step.deed.name(),
                    step.activity.after
                ));
                out.styled(
                    Tone::Faint,
                    format_args!("  {} ms", success.timing.total_ms),
                )
                .end();
                if let Some(reference) = &success.next_snapshot_ref {
                    out.styled(Tone::Faint, format_args!("  {reference}")).end();
                }
            }
            Outcome::ConfirmationRequired { challenge } => {
                out.styled(Tone::Warning, "needs confirmation")
                    .line(format_args!(" {}", challenge.action_summary));
                next(
                    out,
                    "confirm",
                    &format!("--challenge {}", challenge.challenge_id),
                );
            }
            Outcome::Declined { .. } => {
                out.line("declined; nothing was done");
                next(out, "observe", "");
            }
            Outcome::RecoveryRequired { failure, .. } => {
                out.styled(Tone::Bad, &failure.code)
                    .plain(": ")
                    .lines(&failure.message)
                    .line("  the step was not added");
                next(out, "recover", "--decision retry");
            }
            Outcome::Inspected(inspection) => {
                present_standing(
                    out,
                    id,
                    inspection.state,
                    inspection.candidate_step_count,
                    &inspection.verification,
                    &inspection.publication,
                );
                if let Some(pending) = &inspection.pending_confirmation {
                    let expiry = if pending.expired { " (expired)" } else { "" };
                    out.line(format_args!(
                        "  awaits confirmation{expiry}: {}",
                        pending.challenge.action_summary
                    ));
                    next(
                        out,
                        "confirm",
                        &format!("--challenge {}", pending.challenge.challenge_id),
                    );
                }
                if let Some(kind) = inspection
                    .recovery
                    .kind
                    .filter(|_| inspection.recovery.available)
                {
                    out.line(format_args!(
                        "  a {kind} did not finish; {}",
                        acted(inspection.recovery.action_may_have_executed)
                    ));
                    next(out, "recover", "--decision retry");
                }
            }
            Outcome::Recovered {
                action_may_have_executed,
                ..
            } => {
                out.styled(Tone::Good, "recovered")
                    .line(format_args!("; {}", acted(*action_may_have_executed)));
            }
            Outcome::Archived => {
                out.line(format_args!("archived {id}"));
            }
            Outcome::Listed { sessions } if sessions.is_empty() => {
                out.line("this project has no generations");
            }
            Outcome::Listed { sessions } => {
                for state in sessions {
                    present_standing(
                        out,
                        &state.id,
                        state.standing,
                        state.candidate_steps.len(),
                        &state.verification,
                        &state.publication,
                    );
                }
            }
            Outcome::Verified {
                journey_path,
                bundle_path,
                ..
            } => {
                out.styled(Tone::Good, "verified")
                    .line(format_args!(" and published as {}", journey_path.display()));
                out.styled(
                    Tone::Faint,
                    format_args!("  evidence: {}", bundle_path.display()),
                )
                .end();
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
                next(out, "status", "--wait");
            }
        }
    }

    fn exit_code(&self) -> u8 {
        self.exit_code
    }
}

fn acted(may_have: bool) -> &'static str {
    if may_have {
        "it may have acted on the app"
    } else {
        "nothing was sent to the app"
    }
}

fn present_standing(
    out: &mut Terminal,
    id: &str,
    standing: Standing,
    steps: usize,
    verification: &Verification,
    publication: &Publication,
) {
    out.styled(Tone::Strong, id)
        .plain(format_args!("  {}  ", counted(steps, "step")));
    match (standing, verification, publication) {
        (Standing::RecoveryRequired, ..) => out.styled(Tone::Bad, "needs recovery"),
        (Standing::Archived, ..) => out.plain("archived"),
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
