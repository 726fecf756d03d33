//! Picking a loopback port for a server that is about to start.

use std::fs::File;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use retap_store::{Error, FailureCode, Result};
use tracing::debug;

use super::HOST;
use crate::support::Context;

/// Binding this port makes the system pick a free one.
const ANY_PORT: u16 = 0;
const CONNECT_TIMEOUT: Duration = Duration::from_millis(200);

/// A port that was free. A lock keeps other retap processes from taking it while its server starts.
pub(super) struct Port {
    pub number: u16,
    pub listener: Option<TcpListener>,
    _lock: Option<File>,
}

impl Port {
    /// Reserves `required` if there is one; else the first of `preferred` that is free; else any
    /// port.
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
                .chain(&[ANY_PORT])
                .find_map(|number| Self::try_claim(context, *number)),
        };
        claimed.ok_or_else(|| {
            let port = required.map_or("every port".into(), |number| format!("port {number}"));
                        let message = format!("the app cannot be served, because {port} is in use");
            Error::environment(FailureCode::PortBusy, message)
.hint("stop what is using it, name its URL if that is the app, or change `web.port` in project.json")
        })
    }

    fn try_claim(context: &Context, number: u16) -> Option<Self> {
        let mut lock = None;
        if number != ANY_PORT {
            let Ok(Some(file)) = context.catalogue.try_lock(&format!("port-{number}")) else {
                debug!(
                    port = number,
                    "cannot lock the port; another retap may have it"
                );
                return None;
            };
            lock = Some(file);
            // On macOS, binding a loopback port succeeds even if a server listens on that port on
            // every address. So only a connection shows that the port is in use.
            if cfg!(target_os = "macos") && accepts_connections(number) {
                debug!(port = number, "a server already answers on the port");
                return None;
            }
        }
        let listener = match TcpListener::bind((HOST, number)) {
            Ok(listener) => listener,
            Err(error) => {
                debug!(port = number, kind = ?error.kind(), "cannot bind the port");
                return None;
            }
        };
        Some(Self {
            number: listener.local_addr().ok()?.port(),
            listener: Some(listener),
            _lock: lock,
        })
    }
}

fn accepts_connections(port: u16) -> bool {
    let Ok(host) = HOST.parse() else {
        return false;
    };
    TcpStream::connect_timeout(&SocketAddr::new(host, port), CONNECT_TIMEOUT).is_ok()
}
