//! Pairs each finding with the screenshot that shows it and the command that reproduces it.

use retap_engine::support::Context;
use retap_engine::support::process::quoted;
use retap_store::{Finding, Result, Run, Timeline, files};
use serde::Serialize;

use super::name_in_commands;
use crate::script::fits_a_flow;
use crate::support::html::{Mark, Site};

#[derive(Serialize)]
pub(super) struct Evidence<'a> {
    finding: &'a Finding,
    picture: Option<String>,
    marks: Vec<Mark>,
    command: Option<String>,
}

pub(super) fn gather<'a>(
    context: &Context,
    run: &Run,
    timeline: &Timeline<'_>,
    findings: &'a [Finding],
    site: &mut Site,
) -> Result<Vec<Evidence<'a>>> {
    let run_name = name_in_commands(context, run);
    let can_shrink = fits_a_flow(run);
    let mut evidence = Vec::new();
    for finding in findings {
        let screen = finding
            .screen_index
            .and_then(|index| timeline.screen(index));
        let mut marks = Vec::new();
        if let Some(screen) = screen
            && let Some(bounds) = finding.bounds
            && let Some(mark) = Mark::new(bounds, run.tree(screen.tree)?.viewport)
        {
            marks.push(mark);
        }
        let command = if can_shrink {
            Some(shrink_command(&run_name, &finding.kind, &finding.id))
        } else {
            None
        };
        let picture = site.screenshot(run, screen.and_then(|screen| screen.screenshot))?;
        evidence.push(Evidence {
            finding,
            picture,
            marks,
            command,
        });
    }
    Ok(evidence)
}

fn shrink_command(run: &str, kind: &str, finding_id: &str) -> String {
    let flow = files::slug(&format!("{kind} {finding_id}"));
    format!(
        "retap shrink {} --finding {} --out {flow}.yml",
        quoted(run),
        quoted(finding_id)
    )
}

#[cfg(test)]
mod tests {
    use super::shrink_command;

    #[test]
    fn a_path_stays_one_word_in_a_shell() {
        assert_eq!(
            shrink_command("runs/a-1.retap", "crash", "3fa2"),
            "retap shrink runs/a-1.retap --finding 3fa2 --out crash-3fa2.yml"
        );
        assert_eq!(
            shrink_command("it's $(x).retap", "crash", "3fa2"),
            r#"retap shrink "it's "'$(x).retap' --finding 3fa2 --out crash-3fa2.yml"#
        );
    }
}
