"""Offline replays of a Flow and an exploration of each real app, with the server stopped."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from harness import REALAPPS, VIEWPORT, Bench
from table import Row

APPS = ("django", "datasette", "swagger", "tiddlywiki", "marimo")
LOGIN = ("--email", "qa@example.test", "--password", "correct-horse-42")


def run(bench: Bench) -> None:
    live = offline = 0.0
    for app in APPS:
        for kind in ("Flow", "exploration"):
            with bench.real_app(app) as url:
                recorded = bench.milliseconds(bench.retap(*recording(app, kind, url), "--viewport", VIEWPORT))
            times = replay(bench, f"{app} {kind}", recorded)
            live, offline = live + recorded, offline + median(times)
    bench.report(Row("all ten together", "ms", [offline], "the live runs", [live], at_most=0.7))


def recording(app: str, kind: str, url: str) -> Sequence[str | Path]:
    if kind == "Flow":
        return ["run", REALAPPS / f"flows/{app}.yml", "--url", url]
    return ["explore", url, "--actions", "40", *(LOGIN if app == "django" else ())]


def replay(bench: Bench, work: str, recorded: float) -> list[float]:
    times, results = [], []
    for _ in range(bench.rounds):
        started = time.perf_counter()
        results.append(bench.json("verify", "latest", "--offline", exits=(0, 1)))
        times.append((time.perf_counter() - started) * 1000)
        if "primaryFailure" in results[-1]:
            print(f"{work}: {results[-1]['primaryFailure']}", file=sys.stderr)
    passed = sum(result["status"] == "passed" for result in results)
    identical, compared = (sum(result[key] for result in results) for key in ("screensIdentical", "screensCompared"))
    outcome = f"{passed} of {len(results)} passed, {identical} of {compared} screens identical"
    bench.report(Row(f"{work}: {outcome}", "ms", times, "the live run", [recorded]))
    return times
