"""Runs a contender on a real app behind the proxy, and reads its run. `RETAP_KEEP` names a folder to keep runs in."""

import json
import os
import random
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from coverage_browser import CoverageBrowser
from harness import TIMEOUT_SECONDS, VIEWPORT, Bench
from planted.fault import Fault
from planted.proxy import planting
from planted.score import Run
from recordings import START_PAGES, login

ACTIONS = int(os.environ.get("RETAP_ACTIONS", "300"))
SEED = int(os.environ.get("RETAP_SEED", "1"))
KEEP = os.environ.get("RETAP_KEEP")
# The clicker starts again this often, so that a dialog that cannot be left does not end its run.
RESTART_ACTIONS = 50
PICK, MARK = (
    (Path(__file__).parent / name).read_text().strip().rstrip(";") for name in ("../random_control.js", "mark.js")
)

#: Takes the app's name and its start page, and gives the id of the run.
Contender = Callable[[Bench, str, str], str]


def trial(bench: Bench, app: str, contender: Contender, faults: Sequence[Fault], label: str) -> Run:
    # No contender may learn from the runs and the map of another.
    home = bench.new_folder()
    bench.environment["RETAP_HOME"] = str(home)
    with bench.real_app(app) as url, planting(url, faults) as proxy:
        run_id = contender(bench, app, proxy.url + START_PAGES.get(app, "/"))
    events = bench.json("log", run_id)["events"]
    if KEEP:
        shutil.copy(next(home.rglob(f"{run_id}.retap")), kept(f"{app}-{label}.retap"))
        findings = [found for event in events if event["kind"] == "findings" for found in event["findings"]]
        keep(f"{app}-{label}.findings.json", findings)
    shutil.rmtree(home)
    return Run.parse(events, faults, proxy.triggered)


def kept(name: str) -> Path:
    folder = Path(KEEP or ".")
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def keep(name: str, value: object) -> None:
    if KEEP:
        kept(name).write_text(json.dumps(value, indent=2))


def explorer(bench: Bench, app: str, start: str) -> str:
    budget = ["--actions", str(ACTIONS), "--timeout", str(TIMEOUT_SECONDS - 60), "--seed", str(SEED)]
    return str(bench.json("explore", start, *budget, *login(app), "--viewport", VIEWPORT, exits=(0, 1, 3))["runId"])


def clicker(bench: Bench, app: str, start: str) -> str:
    """Taps controls at random, and has each screen examined as an exploration would. Examining is not an action."""
    choices = random.Random(SEED)
    visited: set[str] = set()
    with CoverageBrowser(bench.browser["path"], bench.new_folder()) as browser:
        run_id = bench.json("session", "start", start, "--cdp", browser.endpoint, "--viewport", VIEWPORT)["runId"]
        try:
            for action in range(ACTIONS):
                if action % RESTART_ACTIONS == 0 and action > 0:
                    step = ["open", start]
                elif action == 0 and login(app):
                    step = ["login", *login(app)]
                elif browser.evaluate(f"({MARK})(({PICK})({choices.random()}), {action})"):
                    step = ["tap", json.dumps({"css": f"[data-chosen='{action}']"})]
                else:
                    step = ["open", start]
                bench.json("session", *step, exits=(0, 1))
                # Either way the screen is examined, but only `true` also checks its links.
                path = browser.evaluate("location.pathname")
                bench.json(
                    "session", "step", f"assert_no_finding: {'crash' if path in visited else 'true'}", exits=(0, 1)
                )
                visited.add(path)
        finally:
            bench.json("session", "end", exits=(0, 1))
    return str(run_id)
