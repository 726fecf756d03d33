//! Downloads one pinned file from PyPI, or from the index that the user has given pip. It needs no Python.
//!
//! `curl` does the transfer, because it trusts the system's certificates and knows every kind of proxy.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use regex::regex;
use retap_store::files;
use sha2::{Digest, Sha256};
use tokio::process::Command;
use url::Url;

use super::Context;

const DEFAULT_INDEX: &str = "https://pypi.org/simple";
const MAX_BYTES: u64 = 64 << 20;
/// A machine without a network must soon be able to go on without the file.
const CONNECT_SECONDS: u32 = 10;
const TRANSFER_SECONDS: u32 = 180;

pub(crate) struct PinnedFile {
    pub project: &'static str,
    pub name: &'static str,
    pub sha256: &'static str,
}

/// Returns the file's content. The error says why it could not be had, and holds no credentials.
pub(crate) async fn download(context: &Context, file: &PinnedFile) -> Result<Vec<u8>, String> {
    context.progress(format!("downloading {}", file.name));
    let scratch = context.catalogue.scratch().map_err(|error| error.message)?;
    let downloaded = download_into(scratch.path(), &Settings::of_user(), file).await;
    downloaded.map_err(|cause| format!("cannot download {}: {cause}", file.name))
}

async fn download_into(
    folder: &Path,
    settings: &Settings,
    file: &PinnedFile,
) -> Result<Vec<u8>, String> {
    if settings.is_offline {
        return Err("pip is set to use no index".into());
    }
    let index = settings.index.as_deref().unwrap_or(DEFAULT_INDEX);
    let page = format!("{}/{}/", index.trim_end_matches('/'), file.project);
    let page = Url::parse(&page).map_err(|error| format!("the index is no URL: {error}"))?;
    let (listing, final_page) = fetch(folder, settings, &page).await?;
    let Some(mut link) = link_to(file.name, &String::from_utf8_lossy(&listing), &final_page) else {
        return Err(format!("{} does not list it", host_of(&page)));
    };
    // An index that needs a login needs it for its files too, but no other host gets it.
    if link.origin() == page.origin() && !page.username().is_empty() {
        link.set_username(page.username()).ok();
        link.set_password(page.password()).ok();
    }
    let (content, _) = fetch(folder, settings, &link).await?;
    if format!("{:x}", Sha256::digest(&content)) != file.sha256 {
        return Err(format!(
            "what {} sent is not the file that retap pins",
            host_of(&link)
        ));
    }
    Ok(content)
}

fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or("the index")
}

/// Finds a file's link on a page of the simple repository API.
fn link_to(name: &str, html: &str, page: &Url) -> Option<Url> {
    regex!(r#"href\s*=\s*["']([^"']+)"#)
        .captures_iter(html)
        .filter_map(|found| page.join(&found[1].replace("&amp;", "&")).ok())
        .find(|link| link.path().rsplit('/').next() == Some(name))
}

/// Returns the body, and the address that it came from after redirects.
async fn fetch(folder: &Path, settings: &Settings, url: &Url) -> Result<(Vec<u8>, Url), String> {
    // The URL and the proxy may hold passwords, which other users could read in a command line.
    let mut options = format!("url = {:?}\n", url.as_str());
    for (name, value) in [
        ("proxy", &settings.proxy),
        ("cacert", &settings.certificates),
    ] {
        if let Some(value) = value {
            options += &format!("{name} = {value:?}\n");
        }
    }
    let options_file = folder.join("options");
    files::write_atomically(&options_file, options.as_bytes()).map_err(|error| error.message)?;
    let body_file = folder.join("body");
    let mut curl = Command::new("curl");
    curl.args([
        "--fail",
        "--silent",
        "--show-error",
        "--location",
        "--netrc-optional",
    ]);
    curl.args([
        "--proto",
        "=http,https",
        "--header",
        "Accept: text/html, */*;q=0.1",
    ]);
    curl.args(["--connect-timeout", &CONNECT_SECONDS.to_string()]);
    curl.args(["--max-time", &TRANSFER_SECONDS.to_string()]);
    curl.args(["--max-filesize", &MAX_BYTES.to_string()]);
    curl.args(["--write-out", "%{url_effective}"]);
    curl.arg("--config")
        .arg(options_file)
        .arg("--output")
        .arg(&body_file);
    let output = curl.stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = output.map_err(|error| format!("cannot start curl: {error}"))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let said =
            regex!(r"//[^/ ]*@").replace_all(said.lines().next().unwrap_or("curl failed"), "//");
        return Err(format!("{}: {said}", host_of(url)));
    }
    let final_url = Url::parse(&String::from_utf8_lossy(&output.stdout));
    let body = files::read(&body_file, MAX_BYTES).map_err(|error| error.message)?;
    Ok((body, final_url.unwrap_or_else(|_| url.clone())))
}

/// What the user has told pip or uv about where packages come from.
#[derive(Default)]
struct Settings {
    index: Option<String>,
    proxy: Option<String>,
    certificates: Option<String>,
    is_offline: bool,
}

impl Settings {
    fn of_user() -> Self {
        let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        let texts: Vec<String> = config_files()
            .iter()
            .filter_map(|path| files::read_text(path, 1 << 20).ok())
            .collect();
        let setting = |key: &str| {
            let name = format!("PIP_{}", key.to_uppercase().replace('-', "_"));
            variable(&name).or_else(|| texts.iter().find_map(|text| value_in(text, key)))
        };
        let is_true = |value: String| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase());
        Self {
            index: setting("index-url")
                .or_else(|| variable("UV_DEFAULT_INDEX"))
                .or_else(|| variable("UV_INDEX_URL")),
            proxy: setting("proxy"),
            certificates: setting("cert"),
            is_offline: setting("no-index").is_some_and(is_true),
        }
    }
}

/// Returns pip's files, the one that wins first.
fn config_files() -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = Vec::new();
    paths.extend(env::var_os("PIP_CONFIG_FILE").map(PathBuf::from));
    if let Some(folder) = env::var_os("XDG_CONFIG_HOME") {
        paths.push(Path::new(&folder).join("pip/pip.conf"));
    }
    if let Some(home) = env::home_dir() {
        for folder in ["Library/Application Support/pip", ".config/pip", ".pip"] {
            paths.push(home.join(folder).join("pip.conf"));
        }
    }
    paths.extend(["/etc/pip.conf", "/etc/xdg/pip/pip.conf"].map(PathBuf::from));
    paths
}

/// Returns a key's value in an INI file, in whichever section it is set last.
fn value_in(ini: &str, key: &str) -> Option<String> {
    ini.lines().rev().find_map(|line| {
        let (name, value) = line.split_once(['=', ':'])?;
        let is_key = name.trim().replace('_', "-") == key;
        is_key.then(|| value.trim().to_owned())
    })
}

#[cfg(test)]
mod tests {
    use axum::Router;
    use axum::http::{HeaderMap, StatusCode};
    use axum::routing::get;
    use tokio::net::TcpListener;

    use super::*;

    const FILE: PinnedFile = PinnedFile {
        project: "fern",
        name: "fern-1.whl",
        sha256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
    };

    /// Downloads the file from an index that needs a login and serves that content.
    async fn download_from(content: &'static str, login: &str) -> Result<Vec<u8>, String> {
        let listing = r#"<a href="../../files/not-fern-1.whl">x</a><a href="../../files/fern-1.whl#sha256=1">y</a>"#;
        let serve_file = move |headers: HeaderMap| async move {
            if headers.contains_key("authorization") {
                Ok(content)
            } else {
                Err(StatusCode::UNAUTHORIZED)
            }
        };
        let routes = Router::new()
            .route("/simple/fern/", get(move || async move { listing }))
            .route("/files/fern-1.whl", get(serve_file));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async { axum::serve(listener, routes).await });
        let settings = Settings {
            index: Some(format!("http://{login}{address}/simple/")),
            proxy: Some(String::new()),
            ..Settings::default()
        };
        download_into(tempfile::tempdir().unwrap().path(), &settings, &FILE).await
    }

    #[tokio::test]
    async fn a_file_comes_from_the_users_index_and_only_if_it_is_the_pinned_one() {
        assert_eq!(download_from("abc", "ada:secret@").await.unwrap(), b"abc");
        let tampered = download_from("abd", "ada:secret@").await.unwrap_err();
        assert!(tampered.contains("not the file that retap pins") && !tampered.contains("secret"));
        assert!(download_from("abc", "").await.unwrap_err().contains("401"));
    }

    #[test]
    fn pips_file_is_read_in_each_spelling() {
        let ini = "[global]\r\n# index-url = a\r\nextra-index-url = b\r\nindex_url: https://c/simple?d=e\r\n";
        assert_eq!(
            value_in(ini, "index-url").as_deref(),
            Some("https://c/simple?d=e")
        );
        assert_eq!(value_in(ini, "proxy"), None);
    }
}
