//! The commands that list and boot iOS simulators.

use retap_store::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::platform::ios::{Simulator, simctl};
use crate::support::Context;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Simulators {
    pub simulators: Vec<Simulator>,
}

pub async fn simulators() -> Result<Simulators> {
    let simulators = simctl::simulators().await?;
    Ok(Simulators { simulators })
}

/// Boots the simulator of that name or UDID, and waits until it is usable.
pub async fn boot(context: &Context, name: &str) -> Result<Simulators> {
    let booting = async { simctl::named(name).await?.boot(context).await };
    let booted = context.unless_cancelled(booting).await?;
    Ok(Simulators {
        simulators: vec![booted],
    })
}
