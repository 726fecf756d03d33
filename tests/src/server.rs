//! Serves a fixture app on loopback until it is dropped.

use std::net::{SocketAddr, TcpListener};

use axum::Router;
use tokio::runtime::Runtime;
use tower_http::services::ServeDir;

/// A router that serves `tests/fixtures/<name>`; add routes for whatever must be dynamic.
pub fn fixture_files(name: &str) -> Router {
    Router::new().fallback_service(ServeDir::new(
        crate::repository("tests/fixtures").join(name),
    ))
}

/// A loopback port that was free a moment ago.
pub fn free_port() -> u16 {
    let (_listener, address) = listen();
    address.port()
}

/// A non-blocking listener on a free loopback port.
pub(crate) fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// A runtime with a thread of its own, so that it serves while the test blocks.
pub(crate) fn background_runtime() -> Runtime {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .unwrap()
}

pub struct Server {
    pub address: SocketAddr,
    _runtime: Runtime,
}

impl Server {
    pub fn start(app: Router) -> Self {
        let runtime = background_runtime();
        let (listener, address) = listen();
        runtime.spawn(async move {
            axum::serve(tokio::net::TcpListener::from_std(listener)?, app).await
        });
        Self {
            address,
            _runtime: runtime,
        }
    }

    pub fn fixture(name: &str) -> Self {
        Self::start(fixture_files(name))
    }

    /// `path` starts with a slash.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }
}
