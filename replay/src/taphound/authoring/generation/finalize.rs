//! `generation finalize`: checks the bindings, replays the Journey strictly, and only then publishes it.

use std::path::{Path, PathBuf};
use std::process;

use jiff::Timestamp;
use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Result, files};
use tracing::debug;

use super::bundle::{self, Bundle};
use super::meta::Meta;
use super::replay::{self, Replay};
use super::reply::{Outcome, Reply};
use super::session::{Session, SessionRequest};
use super::state::{Change, Publication, Receipt, Verification};
use crate::taphound::authoring::context::{ContextRequest, LoadedContext};
use crate::taphound::authoring::flows::{Resolution, is_journey_name};
use crate::taphound::authoring::project::Identity;
use crate::taphound::authoring::walk::display_relative;
use crate::taphound::authoring::{Digest, Fault};
use crate::taphound::journey::workspace::Workspace;
use crate::taphound::journey::{self, Journey, canonical};

/// The entries of `.taphound/` that a Journey may not be published in.
const RESERVED: [&str; 5] = ["build", "config.json", "context", "flows", "sources"];

/// The arguments of `generation finalize`.
#[derive(Clone, Debug, Default)]
pub struct FinalizeRequest {
    pub session: SessionRequest,
    /// The context's index, if it is not the standard one.
    pub context: Option<PathBuf>,
    pub output: PathBuf,
    /// The Journey's name. The default is the stem of `output`.
    pub name: Option<String>,
    /// A serial that must be the bound one. It does not select a device.
    pub device: Option<String>,
    pub allows_evidence_drift: bool,
}

/// A finalization that has passed every check that needs no device.
pub(super) struct Finalization {
    pub session: Session,
    journey: Journey,
    output: PathBuf,
    /// The receipt of an earlier replay of this same Journey, which makes another one unnecessary.
    receipt: Option<Receipt>,
}

/// Verifies the generation's Journey, unless that is already done, and publishes it.
pub async fn finalize(context: &Context, request: &FinalizeRequest) -> Result<Reply> {
    let mut finalization = Finalization::prepare(context, request, journey::is_attended()).await?;
    let replayed = finalization.receipt.is_none();
    let receipt = match finalization.receipt.take() {
        Some(receipt) => {
            debug!("skipped the replay, because this Journey has already passed one");
            receipt
        }
        None => finalization.verify(&request.session).await?,
    };
    finalization.publish(&receipt, replayed)
}

impl Finalization {
    /// Locks the generation, and runs every check that needs no device.
    pub async fn prepare(
        context: &Context,
        request: &FinalizeRequest,
        is_attended: bool,
    ) -> Result<Self> {
        let session = Session::open(context, &request.session).await?;
        session.require_idle()?;
        let output = session.workspace.path(&request.output);
        check_output(&session.workspace, &output)?;
        if session.state.candidate_steps.is_empty() {
            return Err(
                invalid("the generation has no steps").hint("add one with `retap generation step`")
            );
        }
        let bound_device = &session.state.setup.target.device_serial;
        if let Some(device) = &request.device
            && device != bound_device
        {
            let message = format!("the generation is bound to the device {bound_device}");
            return Err(invalid(message).hint("leave --device out"));
        }
        require_bindings(&session, request)?;

        let name = journey_name(request.name.as_deref(), &output);
        let journey = Journey::new(name, session.state.candidate_steps.clone());
        let receipt = reusable_receipt(&session, &journey)?;
        if receipt.is_none() {
            for (index, step) in journey.steps.iter().enumerate() {
                step.require_attended(index, is_attended)?;
            }
            // This finds a missing secret or Flow before the verification is logged as running.
            let secrets = &request.session.secrets;
            Replay::prepare(&session.workspace, &session.config, &journey, secrets)?;
        }
        Ok(Self {
            session,
            journey,
            output,
            receipt,
        })
    }

    /// Replays the Journey, and logs the start and the result of the replay.
    async fn verify(&mut self, request: &SessionRequest) -> Result<Receipt> {
        let attempt_id = self.session.state.fresh_id();
        let verification = Verification::Running {
            attempt_id: attempt_id.clone(),
            owner_pid: process::id(),
            started_at: Timestamp::now(),
        };
        self.session.record(Change::Verification { verification })?;
        let outcome = self.replay(request, attempt_id).await;
        let verification = match &outcome {
            Ok(receipt) => Verification::Passed(receipt.clone()),
            Err(error) => Verification::Failed {
                failure: Fault::from(error),
            },
        };
        self.session.record(Change::Verification { verification })?;
        outcome
    }

    async fn replay(&self, request: &SessionRequest, attempt_id: String) -> Result<Receipt> {
        let session = &self.session;
        let replay = Replay::prepare(
            &session.workspace,
            &session.config,
            &self.journey,
            &request.secrets,
        )?;
        let replayed = replay
            .run(&session.context, session.launch_options())
            .await?;
        let verdict = replayed.verdict;
        if let Some(failure) = replayed.failure {
            let message = format!("the replay failed: {}", replay::explain(&failure));
            let hint = format!(
                "nothing was published, and `finalize` can be tried again; see {}",
                verdict.report_path.display()
            );
            let mut error =
                Error::check_failed(FailureCode::VerificationFailed, message).hint(hint);
            error.run_id = Some(verdict.run_id);
            return Err(error);
        }
        Bundle::of(session).write_report(&replayed.report)?;
        Ok(Receipt {
            attempt_id,
            report_path: bundle::REPORT.into(),
            report_sha256: Digest::of_bytes(replayed.report),
            run_id: verdict.report.run_id,
            journey_sha256: Digest::of_value(&self.journey),
        })
    }

    /// Publishes the bundle, the Journey and its meta file, and logs whether that worked.
    fn publish(mut self, receipt: &Receipt, replayed: bool) -> Result<Reply> {
        let bundle = Bundle::of(&self.session);
        let meta_path = self.output.with_extension("meta.json");
        let journey_path = display_relative(&self.session.workspace.root, &self.output);
        let meta = Meta::of(&self.session.state, receipt, journey_path.clone());

        let written = match bundle.publish(&self.session, &self.journey, &meta, receipt) {
            Ok(()) => self
                .export(&meta, &meta_path)
                .map_err(|error| retryable(FailureCode::ExportFailed, error)),
            Err(error) => Err(retryable(FailureCode::PublicationFailed, error)),
        };
        let publication = match &written {
            Ok(()) => Publication::Published { journey_path },
            Err(error) => Publication::Failed {
                failure: Fault::from(error),
            },
        };
        self.session.record(Change::Publication { publication })?;
        written?;

        let outcome = Outcome::Verified {
            bundle_path: bundle.published,
            journey_path: self.output,
            meta_path,
            replayed,
        };
        Ok(Reply::about(&self.session.state, outcome))
    }

    fn export(&self, meta: &Meta, meta_path: &Path) -> Result<()> {
        files::write_atomically(&self.output, canonical::pretty(&self.journey).as_bytes())?;
        // The meta file says that the Journey is verified, so it is written last.
        files::write_atomically(meta_path, canonical::pretty(meta).as_bytes())
    }
}

fn check_output(workspace: &Workspace, output: &Path) -> Result<()> {
    let folder = workspace.path(".taphound");
    let is_reserved = RESERVED
        .iter()
        .any(|name| output.starts_with(folder.join(name)));
    if is_reserved || !is_journey_name(output) {
        let message = format!("a Journey cannot be published as {}", output.display());
        return Err(invalid(message).hint("name a file such as .taphound/journeys/search.json"));
    }
    Ok(())
}

/// Returns the given name, or the output's stem if the name is absent or blank.
fn journey_name(given: Option<&str>, output: &Path) -> String {
    let given = given.unwrap_or_default().trim();
    if !given.is_empty() {
        return given.to_owned();
    }
    let stem = output.file_stem().unwrap_or_default();
    stem.to_string_lossy().trim().to_owned()
}

/// Returns the receipt of an earlier replay of exactly this Journey, if its report is intact.
///
/// It fails if a new replay is needed but the bundle is already published.
fn reusable_receipt(session: &Session, journey: &Journey) -> Result<Option<Receipt>> {
    let bundle = Bundle::of(session);
    if let Verification::Passed(receipt) = &session.state.verification
        && receipt.journey_sha256 == Digest::of_value(journey)
        && bundle.has_report_of(receipt)
    {
        return Ok(Some(receipt.clone()));
    }
    if bundle.published.exists() {
        let message = format!(
            "{} is published under another name, or was edited",
            bundle.published.display()
        );
        return Err(invalid(message)
            .hint("pass the same --name, or remove that folder to verify the Journey again"));
    }
    Ok(None)
}

/// Fails unless the project, the context and the Flows are still what `start` bound.
fn require_bindings(session: &Session, request: &FinalizeRequest) -> Result<()> {
    const HINT: &str = "restore it, or start a new generation";
    let workspace = &session.workspace;
    let setup = &session.state.setup;

    let identity = Identity::configured(workspace, &session.config)?;
    if Digest::of_value(&identity) != setup.bindings.fixed.project_hash {
        return Err(invalid("the project is not the one that the generation began in").hint(HINT));
    }

    let modules = &setup.context_selection.modules;
    let context_request = ContextRequest {
        config: None,
        index: request.context.clone(),
        modules: modules.iter().map(|module| module.id.clone()).collect(),
    };
    let project_context = LoadedContext::read(workspace, &context_request)?;
    project_context.require_fresh(&session.config, request.allows_evidence_drift)?;
    if project_context.hash() != setup.bindings.fixed.context_hash {
        let message = "the context has changed since the generation began";
        return Err(Error::check_failed(FailureCode::ContextStale, message).hint(HINT));
    }

    if let Some(flow) = &setup.base_flow {
        let current = Resolution::of_flow(workspace, &flow.name)?;
        if current.manifest.resolution_sha256 != flow.resolution_sha256 {
            let message = format!(
                "the base Flow {} has changed since the generation began",
                flow.name
            );
            return Err(Error::input(FailureCode::FlowInvalid, message).hint(HINT));
        }
    }
    for binding in &setup.external_flows {
        binding.reread(workspace)?;
    }
    Ok(())
}

fn invalid(message: impl Into<String>) -> Error {
    Error::input(FailureCode::ConfigInvalid, message)
}

/// Wraps a failure to write files after the replay has passed.
fn retryable(code: FailureCode, error: Error) -> Error {
    Error::check_failed(code, error.message)
        .hint("mend that and run `finalize` again; it will not replay")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journey_without_a_name_takes_that_of_its_file() {
        let output = Path::new("journeys/search.json");
        assert_eq!(journey_name(Some(" Find "), output), "Find");
        assert_eq!(journey_name(Some(" "), output), "search");
        assert_eq!(journey_name(None, output), "search");
    }

    #[test]
    fn a_journey_cannot_be_published_among_the_flows() {
        let workspace = Workspace {
            root: "/app".into(),
        };
        let check = |path| check_output(&workspace, Path::new(path));
        assert!(check("/app/.taphound/journeys/a.json").is_ok());
        assert!(check("/app/.taphound/flows/a.json").is_err());
    }
}
