//! What git says about the project.

use std::process::Stdio;
use std::time::Duration;

use retap_store::{Error, FailureCode, Project, Result, Revision};
use tokio::process::Command;

const PATIENCE: Duration = Duration::from_secs(60);

/// Its output, or why there is none.
async fn git(project: &Project, arguments: &[&str]) -> Result<String, String> {
    let mut command = Command::new("git");
    command
        .args(arguments)
        .current_dir(&project.dir)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = tokio::time::timeout(PATIENCE, command.output())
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

/// Absent outside a repository.
pub(super) async fn revision(project: &Project) -> Option<Revision> {
    let sha = git(project, &["rev-parse", "HEAD"]).await.ok()?;
    let status = git(
        project,
        &[
            "--no-optional-locks",
            "status",
            "--porcelain",
            "--untracked-files=no",
        ],
    )
    .await
    .ok()?;
    Some(Revision {
        sha,
        dirty: !status.is_empty(),
    })
}

/// The files that `head` changed since it left `base`, by their paths in the project.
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
