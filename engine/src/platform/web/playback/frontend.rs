//! Decides which of a replay's requests a new build of the front end answers. retap reads the files, since the browser
//! has no network.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{EventKind, Exchange, MappedStack, Response, Result, Run, Signal, header};
use tokio::task::spawn_blocking;
use tracing::debug;
use url::Url;

use super::Playback;
use super::build::{self, BuildFolder, BuildServer, FrontendBuild};
use super::exchanges::path_of;
use super::new_requests::NewRequests;
use crate::platform::web::browser_context::{BrowserContext, State};
use crate::platform::web::commands::NetworkError;
use crate::platform::web::intercept::{Decision, Interceptor, PausedRequest, Reply};

static SCRIPT_SOURCE: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r#"(?i)<script\b[^>]*\ssrc=["']?([^"'\s>]+)"#));

/// A new build, as one playback uses it.
pub(super) struct Frontend {
    build: FrontendBuild,
    /// The URL at which the recording began. The build stands in for its origin.
    start: Option<Url>,
    /// The URLs, without their queries, of the recorded documents that only the backend can give.
    backend_pages: HashSet<String>,
    /// The tab shows one of those, and so needs the scripts and styles that were recorded with it.
    is_on_backend_page: AtomicBool,
    pub new_requests: NewRequests,
}

/// Where the answer to a request comes from.
enum Origin {
    Server(BuildServer),
    File(PathBuf),
    Missing,
}

/// The interceptor that answers from the front end. It is in the chain twice: before the recording for the app's code,
/// and after it for new assets.
pub(super) struct FrontendFiles {
    pub playback: Arc<Playback>,
    pub takes_only_code: bool,
}

impl Interceptor for FrontendFiles {
    fn name(&self) -> &'static str {
        "front end"
    }

    fn intercept(
        &self,
        context: &Arc<BrowserContext>,
        state: &mut State,
        request: &PausedRequest,
    ) -> Decision {
        let Some(frontend) = &self.playback.frontend else {
            return Decision::Pass;
        };
        let is_recording_next = self.takes_only_code;
        let Some((url, origin)) = frontend.origin_of(request, is_recording_next) else {
            if is_recording_next {
                return Decision::Pass;
            }
            return self.playback.hold_new_request(context, state, request);
        };
        let accept = header(&request.headers, "accept")
            .unwrap_or("*/*")
            .to_owned();
        let playback = Arc::clone(&self.playback);
        let context = Arc::clone(context);
        let ticket = request.ticket.clone();
        spawn_blocking(move || match origin.read(&url, &accept) {
            Ok(reply) => ticket.answer(&context, &mut context.state(), reply),
            Err(error) => {
                debug!("a file could not be read from the front end");
                playback.progress().error = Some(error);
                ticket.fail(&context, NetworkError::ConnectionFailed);
            }
        });
        Decision::Defer
    }
}

impl Origin {
    fn read(&self, url: &Url, accept: &str) -> Result<Reply> {
        match self {
            Self::Server(server) => server.fetch(url, accept),
            Self::File(path) => build::file_reply(path),
            Self::Missing => Ok(build::not_found()),
        }
    }
}

impl Frontend {
    pub fn new(
        build: FrontendBuild,
        recorded_target: &str,
        run: &Run,
        exchanges: &[&Exchange<'_>],
    ) -> Self {
        let start = Url::parse(recorded_target).ok();
        let backend_pages = match (&build, &start) {
            (FrontendBuild::Folder(_), Some(start)) => backend_pages(run, exchanges, start),
            _ => HashSet::new(),
        };
        Self {
            build,
            start,
            backend_pages,
            is_on_backend_page: AtomicBool::new(false),
            new_requests: NewRequests::default(),
        }
    }

    /// Returns `None` for a request that the build does not answer.
    fn origin_of(&self, request: &PausedRequest, is_recording_next: bool) -> Option<(Url, Origin)> {
        let url = Url::parse(&request.url).ok()?;
        let start = self.start.as_ref()?;
        if request.method != "GET" || url.origin() != start.origin() {
            return None;
        }
        let origin = match &self.build {
            FrontendBuild::Server(server) => {
                // The server may pass data requests on to a real backend.
                if request.is_data() || (is_recording_next && !is_code(request)) {
                    return None;
                }
                Origin::Server(server.clone())
            }
            FrontendBuild::Folder(folder) if request.resource_type == "Document" => {
                self.page_origin(folder, request, &url, start, is_recording_next)?
            }
            FrontendBuild::Folder(folder) => {
                self.file_origin(folder, request, &url, start, is_recording_next)?
            }
        };
        Some((url, origin))
    }

    /// A page comes from its file, else from the recording if the backend made it, else it is a client-side route.
    fn page_origin(
        &self,
        folder: &BuildFolder,
        request: &PausedRequest,
        url: &Url,
        start: &Url,
        is_recording_next: bool,
    ) -> Option<Origin> {
        let page = folder.page(url, start);
        let is_backend_page = is_recording_next
            && (page.is_none() || page == folder.index())
            && self.backend_pages.contains(path_of(&request.url));
        if request.loads_tab {
            self.is_on_backend_page
                .store(is_backend_page, Ordering::Relaxed);
        }
        if is_backend_page {
            return None;
        }
        let page = page.or_else(|| folder.index());
        Some(page.map_or(Origin::Missing, Origin::File))
    }

    fn file_origin(
        &self,
        folder: &BuildFolder,
        request: &PausedRequest,
        url: &Url,
        start: &Url,
        is_recording_next: bool,
    ) -> Option<Origin> {
        if let Some(file) = folder.file(url, start) {
            return Some(Origin::File(file));
        }
        if request.is_data() {
            return None;
        }
        // The recorded copy of a script must not hide that the build has lost it.
        let belongs_to_build = is_code(request)
            && folder.has_folder_of(url, start)
            && !self.is_on_backend_page.load(Ordering::Relaxed);
        if is_recording_next && !belongs_to_build {
            return None;
        }
        Some(Origin::Missing)
    }
}

fn is_code(request: &PausedRequest) -> bool {
    ["Document", "Script", "Stylesheet"].contains(&request.resource_type.as_str())
}

/// Finds the recorded documents that are not the app's `index.html`: redirects, downloads and server-rendered pages.
///
/// The page at `/`, or else the first page, is taken for `index.html`. So is any page that loads the same scripts.
fn backend_pages(run: &Run, exchanges: &[&Exchange<'_>], start: &Url) -> HashSet<String> {
    let origin = start.origin().ascii_serialization();
    let mut documents = Vec::new();
    for exchange in exchanges {
        let request = exchange.request;
        if request.resource == "document"
            && request.method == "GET"
            && let Some(path) = path_of(&request.url).strip_prefix(&origin)
            && let Some(response) = exchange.response
        {
            documents.push((path, page_signature(run, response)));
        }
    }
    let mut pages = documents.iter().filter(|(_, page)| page.is_some());
    let root = pages.clone().find(|(path, _)| *path == "/");
    let index_signature = root.or(pages.next()).and_then(|(_, page)| page.as_ref());
    let mut paths: HashSet<&str> = documents.iter().map(|(path, _)| *path).collect();
    for (path, signature) in &documents {
        if signature.is_some() && signature.as_ref() == index_signature {
            paths.remove(path);
        }
    }
    let to_url = |path| format!("{origin}{path}");
    paths.into_iter().map(to_url).collect()
}

/// The scripts that a page loads, or its whole text if it loads none. It is `None` for a response that is no page.
fn page_signature(run: &Run, response: &Response) -> Option<String> {
    let is_redirect = (300..400).contains(&response.status) && response.status != 304;
    if is_redirect || !header(&response.headers, "content-type")?.contains("html") {
        return None;
    }
    let body = run.blob(response.body?).ok()?;
    let html = String::from_utf8_lossy(&body);
    let scripts = SCRIPT_SOURCE.captures_iter(&html);
    let sources: Vec<String> = scripts.map(|script| script[1].to_owned()).collect();
    if sources.is_empty() {
        return Some(html.into_owned());
    }
    Some(sources.join(" "))
}

impl Playback {
    pub(in crate::platform::web) fn recording(&self) -> &Run {
        &self.run
    }

    /// What the recording knows of a stack. A new build may have other code at the same positions.
    pub(in crate::platform::web) fn mapped_stack(&self, stack: &str) -> Option<MappedStack> {
        if self.frontend.is_some() {
            return None;
        }
        self.run
            .events()
            .iter()
            .find_map(|event| match &event.kind {
                EventKind::Signal(Signal::MappedStack(mapped)) if mapped.stack == stack => {
                    Some(MappedStack::clone(mapped))
                }
                _ => None,
            })
    }

    /// Reads a file, such as a source map, from the new build. It blocks.
    pub(in crate::platform::web) fn frontend_file(&self, url: &Url) -> Option<Vec<u8>> {
        let frontend = self.frontend.as_ref()?;
        let start = frontend.start.as_ref()?;
        if url.origin() != start.origin() {
            return None;
        }
        let origin = match &frontend.build {
            FrontendBuild::Server(server) => Origin::Server(server.clone()),
            FrontendBuild::Folder(folder) => Origin::File(folder.file(url, start)?),
        };
        let reply = origin.read(url, "*/*").ok()?;
        (reply.status == 200).then_some(reply.body)
    }
}
