//! Picking a loopback port for a server that is about to start.

use std::fs::File;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use retap_store::{Error, FailureCode, Result};

use super::HOST;
use crate::support::Context;

/// A port that was free, and that other runs of retap keep off while its server starts.
pub(super) struct Port {
    pub number: u16,
    pub listener: Option<TcpListener>,
    _claim: Option<File>,
}

impl Port {
    /// `required` if there is one; else the first of `preferred` that is free; else any.
    pub fn claim(
        context: &Context,
        required: Option<u16>,
        preferred: &[Option<u16>],
    ) -> Result<Self> {
        let claimed = match required {
            Some(number) => Self::try_claim(context, number),
            None => preferred
                .iter()
                .flatten()
                .chain(&[0])
                .find_map(|number| Self::try_claim(context, *number)),
        };
        claimed.ok_or_else(|| {
            let port = required.map_or("every port".into(), |number| format!("port {number}"));
            Error::environment(FailureCode::PortBusy, format!("the app cannot be served, because {port} is in use"))
                .hint("stop what is using it, name its URL if that is the app, or change `web.port` in project.json")
        })
    }

    fn try_claim(context: &Context, number: u16) -> Option<Self> {
        let mut claim = None;
        if number != 0 {
            claim = Some(
                context
                    .catalogue
                    .try_lock(&format!("port-{number}"))
                    .ok()??,
            );
            // macOS lets a loopback listener share its port with one on every address.
            let address = SocketAddr::new(HOST.parse().ok()?, number);
            let answers =
                || TcpStream::connect_timeout(&address, Duration::from_millis(200)).is_ok();
            if cfg!(target_os = "macos") && answers() {
                return None;
            }
        }
        let listener = TcpListener::bind((HOST, number)).ok()?;
        Some(Self {
            number: listener.local_addr().ok()?.port(),
            listener: Some(listener),
            _claim: claim,
        })
    }
}
