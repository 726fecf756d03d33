//! Recognises a finding of a baseline in a current one that has another id, because the checks now merge more.

use retap_store::Finding;

use super::exceptions;
use super::flaws::dangling_cause;
use super::sighting::finding_id;

/// Whether `current` has the cause of `old`, which may come from an earlier release.
pub fn has_same_cause(old: &Finding, current: &Finding) -> bool {
    if old.id == current.id {
        return true;
    }
    let Some(target) = &old.target else {
        return false;
    };
    match old.kind.as_str() {
        "dangling_aria_controls" => finding_id(&dangling_cause(target)) == current.id,
        // A script that could not be loaded is reported by the exception that names it.
        "missing_asset" => current.kind == "js_exception" && names_path(&current.detail, target),
        "js_exception" => exceptions::are_same(old, current),
        _ => false,
    }
}

/// Whether the first lines of an exception, above its stack, say that the file at this path could not be loaded.
pub(super) fn names_path(exception: &str, path: &str) -> bool {
    let message = exception.split("\n    at ").next().unwrap_or(exception);
    path.len() > 1 && message.contains(path)
}
