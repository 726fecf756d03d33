//! Serves a folder of static files from within retap.

use std::net::TcpListener;
use std::path::Path;

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use percent_encoding::percent_decode_str;
use retap_store::{IoContext, Result};
use tokio_util::task::AbortOnDropHandle;
use tower_http::services::ServeDir;

pub(super) fn serve(folder: &Path, listener: TcpListener) -> Result<AbortOnDropHandle<()>> {
    let listener = listener
        .set_nonblocking(true)
        .and_then(|()| tokio::net::TcpListener::from_std(listener));
    let listener = listener.while_trying("serve", folder)?;
    let files = Router::new()
        .fallback_service(ServeDir::new(folder))
        .layer(from_fn(hide_dot_files));
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        axum::serve(listener, files).await.ok();
    })))
}

/// The folder is often the repository, whose `.git` and `.env` are no part of the site.
async fn hide_dot_files(request: Request, next: Next) -> Response {
    let path = percent_decode_str(request.uri().path()).decode_utf8_lossy();
    match path
        .split('/')
        .any(|segment| segment.starts_with('.') && segment != ".well-known")
    {
        true => StatusCode::NOT_FOUND.into_response(),
        false => next.run(request).await,
    }
}
