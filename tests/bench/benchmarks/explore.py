"""States and JavaScript reached on the real apps, beside a seeded random clicker with the same time.

The clicker taps through a retap session, so both contenders pay for the same driver and recording, and one
definition counts their states. It is signed in, stays on the origin and never signs out.
"""

import json
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from coverage_browser import CoverageBrowser
from harness import VIEWPORT, Bench
from table import Row

SECONDS = 30
SEED = 1
CLICKER = "Random clicker"
DJANGO_USER = ("qa@example.test", "correct-horse-42")
PICK = (Path(__file__).parents[1] / "random_control.js").read_text().strip().rstrip(";")


@dataclass
class Reach:
    states: int
    functions: int
    actions: int


def run(bench: Bench) -> None:
    for app in ("django", "datasette", "tiddlywiki", "swagger", "marimo"):
        measure(bench, app)


def measure(bench: Bench, app: str) -> None:
    login = ["--email", DJANGO_USER[0], "--password", DJANGO_USER[1]] if app == "django" else []

    def options(browser: CoverageBrowser) -> list[str]:
        return ["--cdp", browser.endpoint, "--viewport", VIEWPORT]

    def explore(url: str, browser: CoverageBrowser) -> tuple[str, int]:
        budget = ["--actions", "100000", "--timeout", str(SECONDS), "--seed", str(SEED)]
        result = bench.json("explore", url, *budget, *login, *options(browser))
        rates.append(result["actionsPerformed"] / result["durationMs"] * 1000)
        return result["runId"], result["actionsPerformed"]

    def click_at_random(url: str, browser: CoverageBrowser) -> tuple[str, int]:
        deadline, choices, actions = time.monotonic() + SECONDS, random.Random(SEED), 0
        run_id = bench.json("session", "start", url, *options(browser))["runId"]
        try:
            if login:
                bench.json("session", "login", *login)
            while time.monotonic() < deadline:
                point = browser.evaluate(f"({PICK})({choices.random()})")
                step = ["tap", f"{point['x']},{point['y']}"] if point else ["open", url]
                bench.json("session", *step, exits=(0, 1))
                actions += 1
        finally:
            bench.json("session", "end", exits=(0, 1))
        return run_id, actions

    def reach(contender: Callable[[str, CoverageBrowser], tuple[str, int]]) -> Reach:
        with bench.real_app(app) as url, CoverageBrowser(bench.browser["path"], bench.new_folder()) as browser:
            run_id, actions = contender(url, browser)
            functions = browser.functions_run()
            # Any exploration brings the project's map up to date with its runs.
            ui_map = json.loads(Path(bench.json("explore", url, "--actions", "0")["uiMap"]).read_text())
        return Reach(sum(run_id in node["observation"]["runIds"] for node in ui_map["nodes"]), functions, actions)

    rates: list[float] = []
    ours, theirs = bench.alternate(lambda: reach(explore), lambda: reach(click_at_random), rounds=min(bench.rounds, 3))
    states, functions = (
        [[getattr(it, name) for it in side] for side in (ours, theirs)] for name in ("states", "functions")
    )
    bench.report(Row(f"{app}: states in {SECONDS} s", "states", states[0], CLICKER, states[1], at_least=2))
    bench.report(Row(f"{app}: JavaScript run", "functions", functions[0], CLICKER, functions[1], at_least=1))
    bench.report(Row(f"{app}: pace", "actions/s", rates, at_least=3 if app == "django" else None))
