"""Offline replays of a Flow and a 100-action exploration of each real app, with the server stopped."""

import sys
import time
from statistics import median

from harness import Bench
from recordings import REAL_APPS, recording
from table import Row


def run(bench: Bench) -> None:
    live = offline = 0.0
    for app in REAL_APPS:
        for kind in ("Flow", "exploration"):
            with bench.real_app(app) as url:
                recorded = bench.milliseconds(bench.retap(*recording(app, kind, url)))
            times = replay(bench, f"{app} {kind}", recorded)
            live, offline = live + recorded, offline + median(times)
    bench.report(Row("all together", "ms", [offline], "the live runs", [live], at_most=0.7))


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
