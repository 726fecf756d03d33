"""Reads the JSON result of `retap capture`, and prints it as Markdown for a job's summary and a pull request."""

import html
import json
import sys

MAX_ROWS = 20
MAX_CHARACTERS = 300


def section(heading: str, rows: list[str]) -> None:
    """The rows quote tests and the app. Inside <pre> they make no markup and mention nobody."""
    if not rows:
        return
    lines = [html.escape(" ".join(row.split())[:MAX_CHARACTERS]) for row in rows[:MAX_ROWS]]
    print(f"### {heading}: {len(rows)}\n\n<pre>", *lines, "</pre>\n", sep="\n")


def main() -> None:
    result = json.load(sys.stdin)
    runs = result["runs"]
    verdict = "the command passed" if result["exitCode"] == 0 else f"the command exited {result['exitCode']}"
    print(f"## retap capture: {verdict}\n\nRuns recorded: {len(runs) + result['discarded']}. Kept: {len(runs)}.\n")
    failed = [run for run in runs if run["status"] == "failed"]
    section("Failed", [f"{run['name']} ({run['runId']}.retap)" for run in failed])
    section("Flaky", [f"{flake['name']}: {flake['firstDivergence']['message']}" for flake in result["flaky"]])
    findings = [finding for finding in result["findings"] if finding.get("isNew", True)]
    section("Findings", [f"{finding['severity']} {finding['type']}: {finding['title']}" for finding in findings])
    section("Not recorded", [f"{test['name']}: {test['reason']}" for test in result["notRecorded"]])


if __name__ == "__main__":
    main()
