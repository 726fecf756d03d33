//! `<name>.meta.json`, which records how the Journey beside it was generated and verified.

use std::path::Path;

use retap_engine::platform::android::strict::{self, Version};
use retap_store::{FailureCode, Result};
use serde::{Deserialize, Serialize};

use super::state::{BaseFlow, FixedBindings, Origin, Receipt, State};
use crate::taphound::authoring::Digest;
use crate::taphound::authoring::context::Selection;
use crate::taphound::authoring::flows::ExternalFlowBinding;

/// The contents of `<name>.meta.json`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Meta {
    version: Version<1>,
    status: String,
    generation_id: String,
    journey_path: String,
    pub bindings: FixedBindings,
    /// The selected modules. Only later versions of TapHound write them.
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

    pub(super) fn of(state: &State, receipt: &Receipt, journey_path: String) -> Self {
        let mut manual_override_step_indexes = Vec::new();
        for (index, origin) in state.candidate_sources.iter().enumerate() {
            if *origin == Origin::ManualOverride {
                manual_override_step_indexes.push(index);
            }
        }
        Self {
            version: Version,
            status: "verified".into(),
            generation_id: state.id.clone(),
            journey_path,
            bindings: state.setup.bindings.fixed.clone(),
            context_selection: None,
            verification: Verified {
                report_path: receipt.report_path.clone(),
                report_sha256: receipt.report_sha256.clone(),
                run_id: receipt.run_id.clone(),
                runs: 1,
            },
            base_flow: state.setup.base_flow.clone(),
            external_flows: state.setup.external_flows.clone(),
            manual_override_step_indexes,
        }
    }
}
