//! Reads the files of a new build of the front end, from a server or from a folder.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use retap_store::{Error, FailureCode, Header, ResponseSource, Result, files};
use url::{Position, Url};

use crate::platform::web::intercept::Reply;
use crate::platform::web::network::MAX_BODY_BYTES;
use crate::support::http;

const FETCH_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_FILE_BYTES: u64 = 4 * MAX_BODY_BYTES;
const INDEX: &str = "index.html";

/// Where a replay gets the app's code in place of the recorded code.
#[derive(Clone)]
pub enum FrontendBuild {
    Server(BuildServer),
    Folder(BuildFolder),
}

#[derive(Clone)]
pub struct BuildServer {
    url: Url,
    agent: ureq::Agent,
}

#[derive(Clone)]
pub struct BuildFolder {
    root: PathBuf,
}

impl FrontendBuild {
    pub fn server(url: Url) -> Self {
        let agent = http::settings(url.as_str(), FETCH_TIMEOUT)
            .proxy(None)
            .build()
            .into();
        Self::Server(BuildServer { url, agent })
    }

    pub fn folder(root: &Path) -> Result<Self> {
        let root = root.to_owned();
        let has_page = |entry: &walkdir::DirEntry| {
            let extension = entry.path().extension();
            extension.is_some_and(|extension| extension == "html")
        };
        let mut entries = walkdir::WalkDir::new(&root).max_depth(2).into_iter();
        if !entries.any(|entry| entry.is_ok_and(|entry| has_page(&entry))) {
            let message = format!("the folder has no HTML page: {}", root.display());
            return Err(Error::input(FailureCode::TargetInvalid, message)
                .hint("build the app, and give --frontend the folder with its index.html"));
        }
        Ok(Self::Folder(BuildFolder { root }))
    }
}

impl fmt::Display for FrontendBuild {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server(server) => formatter.write_str(&server.origin()),
            Self::Folder(folder) => folder.root.display().fmt(formatter),
        }
    }
}

impl BuildServer {
    fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Fetches the path and the query of `url` from this server.
    pub(super) fn fetch(&self, url: &Url, accept: &str) -> Result<Reply> {
        let own_origin = self.origin();
        let unreachable = |error: ureq::Error| {
            Error::environment(
                FailureCode::FrontendUnreachable,
                format!("cannot fetch from the front end at {own_origin}: {error}"),
            )
            .hint("start the new build there, or check --frontend")
        };
        let path_and_query = &url[Position::BeforePath..Position::AfterQuery];
        let address = format!("{}{path_and_query}", &self.url[..Position::BeforePath]);
        let request = self.agent.get(address).header("accept", accept);
        let mut response = request.call().map_err(unreachable)?;
        let mut headers = Vec::new();
        for (name, value) in response.headers() {
            let text = String::from_utf8_lossy(value.as_bytes());
            let mut value: &str = &text;
            // A redirect must stay on the origin that the page knows.
            if name == "location"
                && let Some(path) = value.strip_prefix(&own_origin)
                && path.starts_with('/')
            {
                value = path;
            }
            headers.push(Header(name.to_string(), value.to_owned()));
        }
        let status = response.status().as_u16();
        let body = response.body_mut().with_config().limit(MAX_FILE_BYTES);
        Ok(Reply {
            source: ResponseSource::Frontend,
            status,
            headers,
            body: body.read_to_vec().map_err(unreachable)?,
        })
    }
}

impl BuildFolder {
    /// The file that a URL names. `start` is the URL at which the recording began.
    pub(super) fn file(&self, url: &Url, start: &Url) -> Option<PathBuf> {
        let mut places = self.places(url, start).into_iter();
        places.find(|place| place.is_file())
    }

    /// The page that a URL names, which a static host also finds as `PATH/index.html` or `PATH.html`.
    pub(super) fn page(&self, url: &Url, start: &Url) -> Option<PathBuf> {
        for place in self.places(url, start) {
            let mut candidates = vec![place.clone(), place.join(INDEX)];
            if place != self.root {
                candidates.push(place.with_added_extension("html"));
            }
            if let Some(page) = candidates.into_iter().find(|page| page.is_file()) {
                return Some(page);
            }
        }
        None
    }

    /// The page that handles client-side routes.
    pub(super) fn index(&self) -> Option<PathBuf> {
        Some(self.root.join(INDEX)).filter(|index| index.is_file())
    }

    /// Whether the build has the folder in which the URL's file would be.
    pub(super) fn has_folder_of(&self, url: &Url, start: &Url) -> bool {
        let places = self.places(url, start);
        let mut folders = places.iter().filter_map(|place| place.parent());
        folders.any(|folder| folder.starts_with(&self.root) && folder.is_dir())
    }

    /// Where the URL's file may be. An app may be mounted under any start of the path at which its recording began.
    fn places(&self, url: &Url, start: &Url) -> Vec<PathBuf> {
        let (Some(path), Some(start)) = (segments(url), segments(start)) else {
            return Vec::new();
        };
        let pairs = path.iter().zip(&start);
        let shared = pairs.take_while(|(own, other)| own == other).count();
        let place = |mount: usize| {
            let mut place = self.root.clone();
            place.extend(&path[mount..]);
            place
        };
        (0..=shared).map(place).collect()
    }
}

/// The decoded parts of a URL's path. It is `None` if one would leave the folder, or names a hidden file such as `.env`.
fn segments(url: &Url) -> Option<Vec<String>> {
    let mut segments = Vec::new();
    for encoded in url.path_segments()? {
        let segment = percent_decode_str(encoded).decode_utf8().ok()?;
        let is_hidden = segment.starts_with('.') && segment != ".well-known";
        if is_hidden || segment.contains(['/', '\\', '\0']) {
            return None;
        }
        if !segment.is_empty() {
            segments.push(segment.into_owned());
        }
    }
    Some(segments)
}

/// Answers with a file of a build.
pub(super) fn file_reply(path: &Path) -> Result<Reply> {
    let media_type = mime_guess::from_path(path).first_or_octet_stream();
    let body = files::read(path, MAX_FILE_BYTES)?;
    let mut content_type = media_type.to_string();
    if media_type.type_() == "text" && str::from_utf8(&body).is_ok() {
        content_type += "; charset=utf-8";
    }
    Ok(Reply {
        source: ResponseSource::Frontend,
        status: 200,
        headers: vec![
            Header("content-type".into(), content_type),
            Header("content-length".into(), body.len().to_string()),
        ],
        body,
    })
}

/// The answer for a file that a build lacks.
pub(super) fn not_found() -> Reply {
    let body = "The new build has no such file.";
    Reply {
        source: ResponseSource::Frontend,
        status: 404,
        headers: vec![Header("content-type".into(), "text/plain".into())],
        body: body.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(path: &str) -> Url {
        Url::parse(&format!("http://app.test{path}")).unwrap()
    }

    fn folder_with(paths: &[&str]) -> (tempfile::TempDir, BuildFolder) {
        let parent = tempfile::tempdir().unwrap();
        let root = parent.path().join("dist");
        for path in paths {
            files::write_derived(&root.join(path), b"").unwrap();
        }
        (parent, BuildFolder { root })
    }

    #[test]
    fn a_file_is_found_under_the_path_at_which_the_app_is_mounted() {
        let (_parent, build) = folder_with(&["assets/a b.js", "help.html", "shop.html"]);
        let start = url("/shop/orders/7");
        let script = Some(build.root.join("assets/a b.js"));
        assert_eq!(build.file(&url("/assets/a%20b.js?v=2"), &start), script);
        assert_eq!(build.file(&url("/shop/assets/a%20b.js"), &start), script);
        assert_eq!(build.file(&url("/other/assets/a%20b.js"), &start), None);
        let help = Some(build.root.join("help.html"));
        assert_eq!(build.page(&url("/help"), &start), help);
    }

    #[test]
    fn no_url_reaches_a_hidden_file_or_one_outside_the_folder() {
        let (_parent, build) = folder_with(&[".env", "a/b.js", "../secret", "../dist.html"]);
        for path in [
            "/.env",
            "/%2eenv",
            "/a%2f..%2f..%2fsecret",
            "/../secret",
            "/",
        ] {
            assert_eq!(build.page(&url(path), &url("/")), None, "{path}");
        }
    }
}
