"""A suite of 24 Flows on six real apps, beside the same tests in Playwright Test, and then replayed offline.

Playwright's tests are what `retap export` writes for the Flows, so both sides take the same steps. Playwright runs with
each number of workers in `RETAP_WORKERS` (by default the cores, and one more), and its best time counts.
"""

import json
import os
import statistics
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness import REALAPPS, REPOSITORY, VIEWPORT, Bench, Command, forgiving
from playwright_video import RECORDING, use_system_ffmpeg
from recordings import LOGIN
from table import Row

FLOWS = sorted((REALAPPS / "suite").glob("*.yml"))
CORES = os.cpu_count() or 1
WORKERS = os.environ.get("RETAP_WORKERS", f"{CORES},{CORES + 1}").split(",")
PROJECT = {"kind": "retap-project-config", "schemaVersion": 1, "web": {"independentScripts": True}}
WORK = f"{len(FLOWS)} Flows"


def run(bench: Bench) -> None:
    use_system_ffmpeg(bench)
    project = bench.new_folder()
    with ExitStack() as apps:
        urls = {app: apps.enter_context(bench.real_app(app)) for app in sorted(set(map(app_of, FLOWS)))}
        write_project(project, urls)
        suite = bench.retap("run", project / ".retap", "--project", project, "--viewport", VIEWPORT, "--json")
        # This first run also warms the apps, and tells retap which Flows are the longest.
        runs = [result["runId"] for result in json.loads(bench.output(suite))["results"]]
        export(bench, project, runs)
        peers = [playwright(project, records, workers) for records in (True, False) for workers in WORKERS]
        timed_peers = [forgiving(partial(seconds, bench, peer)) for peer in peers]
        ours, *theirs = bench.alternate(partial(seconds, bench, suite), *timed_peers)
    traced = min(theirs[: len(WORKERS)], key=statistics.median)
    bare = min(theirs[len(WORKERS) :], key=statistics.median)
    bench.report(Row(WORK, "s", ours, RECORDING, traced, at_most=0.4))
    bench.report(Row(WORK, "s", ours, "Playwright recording nothing", bare, at_most=0.8))

    replay = bench.retap("verify", *runs, "--offline", "--project", project)
    (offline,) = bench.alternate(partial(seconds, bench, replay))
    bench.report(Row(f"{WORK}, replayed offline", "s", offline, "their live run", ours, at_most=0.5))


def app_of(flow: Path) -> str:
    return flow.name.split("-")[0]


def seconds(bench: Bench, command: Command) -> float:
    return bench.milliseconds(command) / 1000


def write_project(project: Path, urls: dict[str, str]) -> None:
    folder = project / ".retap/flows"
    folder.mkdir(parents=True)
    (project / ".retap/project.json").write_text(json.dumps(PROJECT))
    for flow in FLOWS:
        (folder / flow.name).write_text(flow.read_text().replace("http://127.0.0.1:8000", urls[app_of(flow)]))


def export(bench: Bench, project: Path, runs: list[str]) -> None:
    (project / "node_modules").symlink_to(REPOSITORY / "node_modules")
    for flow, run_id in zip(FLOWS, runs, strict=True):
        test = project / f"tests/{flow.stem}.spec.js"
        exported = bench.json("export", run_id, "--playwright", test, "--project", project)
        # The only secret of these Flows is the password.
        bench.environment |= dict.fromkeys(exported["variables"], LOGIN[-1])


def playwright(project: Path, records: bool, workers: str) -> Command:
    variables = [f"SUITE_TESTS={project / 'tests'}", f"SUITE_RECORDS={records:d}"]
    runner = ["node", str(REPOSITORY / "node_modules/@playwright/test/cli.js"), "test"]
    options = ["--config", str(REALAPPS / "playwright/suite.config.mjs"), "--output", str(project / "results")]
    return ["env", *variables, *runner, *options, "--workers", workers]
