//! Decides which writes an exploration may send, and reports those that were held back.

use std::net::UdpSocket;
use std::time::Duration;

use retap_store::text::counted;
use retap_store::{EventKind, HeldBack, HoldReason, Result, Run, Signal, WritePolicy};
use tokio::net::lookup_host;
use tokio::time::timeout;
use tracing::debug;
use url::Url;

use super::Request;
use crate::target::Launcher;
use crate::target::apps::WebSettings;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_LISTED: usize = 200;

pub(super) async fn policy(
    launcher: &Launcher,
    request: &Request,
    start: &Url,
) -> Result<WritePolicy> {
    if request.read_only.is_some() {
        return Ok(WritePolicy::default());
    }
    let allowed = WebSettings::of(launcher.context().project())?.allow_writes;
    let hosts = allowed.iter().filter_map(|origin| origin.host_str());
    let mut policy = WritePolicy {
        sign_in: true,
        local: true,
        remote: launcher.options().allow_writes,
        hosts: hosts.map(str::to_owned).collect(),
        deletions: request.allowance.allow_destructive,
    };
    if !policy.may_write_to(start)
        && is_this_machine(start).await
        && let Some(host) = start.host_str()
    {
        debug!("the app's host resolves to this machine, so writes to it are allowed");
        policy.hosts.push(host.to_owned());
    }
    Ok(policy)
}

/// Whether the URL's host, such as `shop.test`, resolves only to this machine.
///
/// The test is to bind each address, which succeeds only for the machine's own addresses.
async fn is_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let lookup = lookup_host(format!("{host}:0"));
    let Ok(Ok(addresses)) = timeout(LOOKUP_TIMEOUT, lookup).await else {
        return false;
    };
    let addresses: Vec<_> = addresses.collect();
    !addresses.is_empty()
        && addresses
            .iter()
            .all(|address| UdpSocket::bind(address).is_ok())
}

/// Lists each request that was held back once, in the order they were first tried.
pub(super) fn held_back(run: &Run) -> Vec<HeldBack> {
    let mut all: Vec<HeldBack> = Vec::new();
    for event in run.events() {
        if let EventKind::Signal(Signal::HeldBack(held)) = &event.kind
            && all.len() < MAX_LISTED
            && !all.contains(held)
        {
            all.push(held.clone());
        }
    }
    all
}

/// Returns a sentence for each reason why requests were held back, with the way to allow them.
pub(super) fn gaps(held_back: &[HeldBack]) -> Vec<String> {
    let reasons = [
        (
            HoldReason::ReadOnly,
            "write",
            "explore a test copy without --read-only",
        ),
        (
            HoldReason::RemoteHost,
            "write",
            "pass --allow-writes, or list the origin under `web.allowWrites` in project.json",
        ),
        (HoldReason::Deletion, "deletion", "pass --allow-destructive"),
    ];
    let mut gaps = Vec::new();
    for (reason, noun, remedy) in reasons {
        let count = held_back
            .iter()
            .filter(|held| held.reason == reason)
            .count();
        if count > 0 {
            gaps.push(format!(
                "what follows {} that retap held back; to send such requests, {remedy}",
                counted(count, noun)
            ));
        }
    }
    gaps
}
