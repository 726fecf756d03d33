//! Recognises a browser that is a snap, as Ubuntu's Chromium is, and finds a folder that it may use.
//!
//! A snap has a `/tmp` of its own, and may not touch the hidden folders of the home folder, where retap's home is.

use std::env;
use std::path::Path;

use regex::regex;
use retap_store::{Error, FailureCode, Result, Scratch, files};

/// Ubuntu's `chromium-browser` is a script of a few kilobytes.
const MAX_WRAPPER_BYTES: u64 = 32 << 10;

/// The name of the snap that the program starts, if it starts one.
pub(super) fn name_of(program: &Path) -> Option<String> {
    // Each of a snap's commands is a link to `snap` itself, which reads the name that it was called by.
    let mut link = program.to_owned();
    if program.canonicalize().ok()?.ends_with("snap") {
        while let Ok(target) = link.read_link()
            && !target.ends_with("snap")
        {
            link = link.parent()?.join(target);
        }
        return Some(link.file_stem()?.display().to_string());
    }
    let script = files::read_text(program, MAX_WRAPPER_BYTES).ok()?;
    let command = regex!(r#"(?m)^\s*exec\s+"?\S*(?:/snap/bin/|\bsnap run )([a-z0-9-]+)"#);
    Some(command.captures(&script)?[1].to_owned())
}

/// A temporary folder in the snap's own data folder.
pub(super) fn scratch(snap: &str) -> Result<Scratch> {
    let Some(home) = env::home_dir() else {
        let message = format!("the snap {snap} needs a home folder");
        return Err(Error::environment(FailureCode::BrowserFailed, message).hint("set HOME"));
    };
    Scratch::under(&home.join("snap").join(snap).join("common/retap"))
}
