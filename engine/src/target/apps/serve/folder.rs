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

/// Serves the folder until the returned handle is dropped.
pub(super) fn serve(folder: &Path, listener: TcpListener) -> Result<AbortOnDropHandle<()>> {
    listener
        .set_nonblocking(true)
        .while_trying("serve", folder)?;
    let listener = tokio::net::TcpListener::from_std(listener).while_trying("serve", folder)?;
    let files = Router::new()
        .fallback_service(ServeDir::new(folder))
        .layer(from_fn(hide_dot_files));
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        axum::serve(listener, files).await.ok();
    })))
}

/// Answers 404 for hidden files. The folder is often the repository, whose `.git` and `.env` are
/// not part of the site.
async fn hide_dot_files(request: Request, next: Next) -> Response {
    let path = percent_decode_str(request.uri().path()).decode_utf8_lossy();
    let is_hidden = path
        .split('/')
        .any(|segment| segment.starts_with('.') && segment != ".well-known");
    if is_hidden {
        return StatusCode::NOT_FOUND.into_response();
    }
    next.run(request).await
}
