//! `generation finalize`: checks the bindings, replays the candidate strictly, and only then publishes it.

use std::path::PathBuf;

use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Result, files};

use super::bundle::{self, Bundle};
use super::meta::Meta;
use super::reply::{Outcome, Reply};
use super::session::{Session, SessionRequest};
use super::state::{Change, Proof, Publication, Verification};
use super::strict::{self, Replay, Replayed};
use crate::taphound::authoring::context::{ContextRequest, Loaded};
use crate::taphound::authoring::flows::{Resolution, is_journey_name};
use crate::taphound::authoring::project::Identity;
use crate::taphound::authoring::walk::spelt_from;
use crate::taphound::authoring::{Digest, Fault};
use crate::taphound::journey::{self, Journey, canonical};

#[derive(Clone, Debug, Default)]
pub struct FinalizeRequest {
    pub session: SessionRequest,
    /// The context's index; absent, the standard one.
    pub context: Option<PathBuf>,
    pub output: PathBuf,
    /// Absent, the output's stem.
    pub name: Option<String>,
    /// Only checked against the bound one.
    pub device: Option<String>,
    pub allows_evidence_drift: bool,
}

/// A finalization that nothing stands in the way of, short of the device.
pub(super) struct Finalization {
    pub session: Session,
    journey: Journey,
    output: PathBuf,
    /// Of an earlier replay of this very Journey, which need not be repeated.
    proof: Option<Proof>,
}

pub async fn finalize(context: &Context, request: &FinalizeRequest) -> Result<Reply> {
    let mut finalization = Finalization::prepare(context, request, journey::is_attended()).await?;
    let replayed = finalization.proof.is_none();
    let proof = match finalization.proof.take() {
        Some(proof) => proof,
        None => finalization.verify(&request.session).await?,
    };
    finalization.publish(&proof, replayed)
}

impl Finalization {
    pub async fn prepare(
        context: &Context,
        request: &FinalizeRequest,
        is_attended: bool,
    ) -> Result<Self> {
        let refuse = |message: String, hint: &str| {
            Err(Error::input(FailureCode::ConfigInvalid, message).hint(hint))
        };
        let session = Session::open(context, &request.session).await?;
        session.require_calm()?;
        let Session {
            workspace,
            config,
            state,
            ..
        } = &session;
        let output = workspace.path(&request.output);
        let is_reserved = ["build", "config.json", "context", "flows", "sources"]
            .iter()
            .any(|it| output.starts_with(workspace.path(".taphound").join(it)));
        if is_reserved || !is_journey_name(&output) {
            return refuse(
                format!("a Journey cannot be published as {}", output.display()),
                "name a file such as .taphound/journeys/search.json",
            );
        }
        if state.candidate_steps.is_empty() {
            return refuse(
                "the generation has no steps".into(),
                "add one with `retap generation step`",
            );
        }
        if request
            .device
            .as_ref()
            .is_some_and(|serial| *serial != state.terms.target.device_serial)
        {
            return refuse(
                format!(
                    "the generation is bound to the device {}",
                    state.terms.target.device_serial
                ),
                "leave --device out",
            );
        }
        require_bindings(&session, request)?;

        let given = request
            .name
            .as_deref()
            .map(str::trim)
            .filter(|name| !name.is_empty());
        let name = given.map_or_else(
            || {
                output
                    .file_stem()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .trim()
                    .into()
            },
            str::to_owned,
        );
        let journey = Journey {
            version: 1,
            name,
            devices: None,
            steps: state.candidate_steps.clone(),
        };
        let bundle = Bundle::of(&session);
        let proof = match &state.verification {
            Verification::Passed(proof)
                if proof.journey_sha256 == Digest::of_value(&journey)
                    && bundle.has_report_of(proof) =>
            {
                Some(proof.clone())
            }
            _ if bundle.published.exists() => {
                let message = format!(
                    "{} is published under another name, or was edited",
                    bundle.published.display()
                );
                return refuse(
                    message,
                    "pass the same --name, or remove that folder to verify the Journey again",
                );
            }
            _ => {
                journey
                    .steps
                    .iter()
                    .enumerate()
                    .try_for_each(|(index, step)| step.require_attendant(index, is_attended))?;
                Replay::prepare(workspace, config, &journey, &request.session.secrets)?;
                None
            }
        };
        Ok(Self {
            session,
            journey,
            output,
            proof,
        })
    }

    async fn verify(&mut self, request: &SessionRequest) -> Result<Proof> {
        let attempt_id = self.session.state.fresh_id();
        let verification = Verification::Running {
            attempt_id: attempt_id.clone(),
            owner_pid: std::process::id(),
            started_at: jiff::Timestamp::now(),
        };
        self.session.record(Change::Verification { verification })?;
        let outcome = self.replay(request, attempt_id).await;
        let verification = outcome.clone().map_or_else(
            |error| Verification::Failed {
                failure: Fault::from(&error),
            },
            Verification::Passed,
        );
        self.session.record(Change::Verification { verification })?;
        outcome
    }

    async fn replay(&self, request: &SessionRequest, attempt_id: String) -> Result<Proof> {
        let Session {
            context,
            workspace,
            config,
            ..
        } = &self.session;
        let replay = Replay::prepare(workspace, config, &self.journey, &request.secrets)?;
        let Replayed {
            verdict,
            report,
            failure,
        } = replay.run(context, self.session.launch_options()).await?;
        if let Some(failure) = failure {
            let error = Error::check_failed(
                FailureCode::VerificationFailed,
                format!("the replay failed: {}", strict::explain(&failure)),
            )
            .hint(format!(
                "nothing was published, and `finalize` can be tried again; see {}",
                verdict.report_path.display()
            ));
            return Err(Error {
                run_id: Some(verdict.run_id),
                ..error
            });
        }
        Bundle::of(&self.session).keep_report(&report)?;
        let (report_sha256, journey_sha256) =
            (Digest::of_bytes(report), Digest::of_value(&self.journey));
        Ok(Proof {
            attempt_id,
            report_path: bundle::REPORT.into(),
            report_sha256,
            run_id: verdict.report.run_id,
            journey_sha256,
        })
    }

    fn publish(self, proof: &Proof, replayed: bool) -> Result<Reply> {
        let Self {
            mut session,
            journey,
            output,
            ..
        } = self;
        let (bundle, meta_path) = (Bundle::of(&session), output.with_extension("meta.json"));
        let journey_path = spelt_from(&session.workspace.root, &output);
        let meta = Meta::of(&session.state, proof, journey_path.clone());
        let failed = |code| {
            move |error: Error| {
                Error::check_failed(code, error.message)
                    .hint("mend that and run `finalize` again; it will not replay")
            }
        };
        // The meta vouches for the Journey, so it comes last.
        let export = || {
            files::write_atomically(&output, canonical::pretty(&journey).as_bytes())?;
            files::write_atomically(&meta_path, canonical::pretty(&meta).as_bytes())
        };
        let outcome = bundle
            .publish(&session, &journey, &meta, proof)
            .map_err(failed(FailureCode::PublicationFailed));
        let outcome = outcome.and_then(|()| export().map_err(failed(FailureCode::ExportFailed)));
        let publication = outcome.as_ref().map_or_else(
            |error| Publication::Failed {
                failure: error.into(),
            },
            |()| Publication::Published { journey_path },
        );
        session.record(Change::Publication { publication })?;
        outcome.map(|()| {
            Outcome::Verified {
                bundle_path: bundle.published,
                journey_path: output,
                meta_path,
                replayed,
            }
            .of(&session.state)
        })
    }
}

/// Everything that `start` bound must still be what it was.
fn require_bindings(
    Session {
        workspace,
        config,
        state,
        ..
    }: &Session,
    request: &FinalizeRequest,
) -> Result<()> {
    let (terms, hint) = (&state.terms, "restore it, or start a new generation");
    if Digest::of_value(&Identity::configured(workspace, config)?)
        != terms.bindings.fixed.project_hash
    {
        return Err(Error::input(
            FailureCode::ConfigInvalid,
            "the project is not the one that the generation began in",
        )
        .hint(hint));
    }
    let modules = terms
        .context_selection
        .modules
        .iter()
        .map(|module| module.id.clone())
        .collect();
    let loaded = Loaded::read(
        workspace,
        &ContextRequest {
            config: None,
            index: request.context.clone(),
            modules,
        },
    )?;
    loaded.require_fresh(config, request.allows_evidence_drift)?;
    if loaded.hash() != terms.bindings.fixed.context_hash {
        return Err(Error::check_failed(
            FailureCode::ContextStale,
            "the context has changed since the generation began",
        )
        .hint(hint));
    }
    if let Some(flow) = &terms.base_flow
        && Resolution::of_flow(workspace, &flow.name)?
            .manifest
            .resolution_sha256
            != flow.resolution_sha256
    {
        return Err(Error::input(
            FailureCode::FlowInvalid,
            format!(
                "the base Flow {} has changed since the generation began",
                flow.name
            ),
        )
        .hint(hint));
    }
    terms
        .external_flows
        .iter()
        .try_for_each(|binding| binding.reread(workspace).map(drop))
}
