//! `<name>.meta.json`: how the Journey beside it came to be.

use std::path::Path;

use retap_engine::platform::android::strict::{self, Version};
use retap_store::{FailureCode, Result};
use serde::{Deserialize, Serialize};

use super::state::{BaseFlow, FixedBindings, Origin, Proof, State};
use crate::taphound::authoring::Digest;
use crate::taphound::authoring::context::Selection;
use crate::taphound::authoring::flows::ExternalFlowBinding;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Meta {
    version: Version<1>,
    status: String,
    generation_id: String,
    journey_path: String,
    pub bindings: FixedBindings,
    /// Only later versions of TapHound write it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_selection: Option<Selection>,
    verification: Verified,
    #[serde(skip_serializing_if = "Option::is_none")]
    base_flow: Option<BaseFlow>,
    #[serde(default)]
    external_flows: Vec<ExternalFlowBinding>,
    manual_override_step_indexes: Vec<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Verified {
    report_path: String,
    report_sha256: Digest,
    run_id: String,
    runs: u32,
}

impl Meta {
    pub fn read(path: &Path) -> Result<Self> {
        strict::read(path, FailureCode::ConfigInvalid)
    }

    pub(super) fn of(state: &State, proof: &Proof, journey_path: String) -> Self {
        let Proof {
            report_path,
            report_sha256,
            run_id,
            ..
        } = proof.clone();
        let manual = state
            .candidate_sources
            .iter()
            .enumerate()
            .filter(|(_, origin)| **origin == Origin::ManualOverride);
        Self {
            version: Version,
            status: "verified".into(),
            generation_id: state.id.clone(),
            journey_path,
            bindings: state.terms.bindings.fixed.clone(),
            context_selection: None,
            verification: Verified {
                report_path,
                report_sha256,
                run_id,
                runs: 1,
            },
            base_flow: state.terms.base_flow.clone(),
            external_flows: state.terms.external_flows.clone(),
            manual_override_step_indexes: manual.map(|(index, _)| index).collect(),
        }
    }
}
