//! Asks git for the project's commit and changed files.

use std::process::Stdio;
use std::time::Duration;

use retap_store::{Error, FailureCode, Project, Result, Revision};
use tokio::process::Command;
use tokio::time::timeout;

const GIT_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs git in the project, and returns its output or the reason why it failed.
async fn git(project: &Project, arguments: &[&str]) -> Result<String, String> {
    let mut command = Command::new("git");
    command
        .args(arguments)
        .current_dir(&project.dir)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = timeout(GIT_TIMEOUT, command.output())
        .await
        .map_err(|_| "git did not answer")?;
    let output = output.map_err(|error| format!("cannot run git: {error}"))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr))
    }
}

/// Returns the checked-out commit, or `None` outside a repository.
pub(super) async fn revision(project: &Project) -> Option<Revision> {
    let sha = git(project, &["rev-parse", "HEAD"]).await.ok()?;
    let arguments = [
        "--no-optional-locks",
        "status",
        "--porcelain",
        "--untracked-files=no",
    ];
    let status = git(project, &arguments).await.ok()?;
    Some(Revision {
        sha,
        dirty: !status.is_empty(),
    })
}

/// Returns the files that `head` changed since it branched from `base`, relative to the project.
pub(super) async fn changed_files(
    project: &Project,
    base: &str,
    head: &str,
) -> Result<Vec<String>> {
    let range = format!("{base}...{head}");
    let arguments = [
        "diff",
        "--name-only",
        "--no-renames",
        "--relative",
        "-z",
        "--end-of-options",
        &range,
        "--",
    ];
    let listed = git(project, &arguments).await.map_err(|cause| {
        Error::input(
            FailureCode::RevisionUnknown,
            format!("cannot list the changes of {range}: {cause}"),
        )
        .hint("fetch both commits and their history, as `fetch-depth: 0` does on GitHub")
    })?;
    Ok(listed.split_terminator('\0').map(str::to_owned).collect())
}
