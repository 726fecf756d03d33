"""100 forks of `chaos` on each real app's Flow, beside 100 offline replays of that Flow in a row."""

import time
from typing import Any

from harness import Bench
from recordings import REAL_APPS, recording
from table import Row

COUNT = 100


def run(bench: Bench) -> None:
    for app in REAL_APPS:
        measure(bench, app)


def measure(bench: Bench, app: str) -> None:
    with bench.real_app(app) as url:
        bench.output(bench.retap(*recording(app, "Flow", url)))
    results: list[Any] = []

    def forks_seconds() -> float:
        """The time of a whole command, scaled from the number of its forks."""
        started = time.perf_counter()
        results.append(bench.json("chaos", "latest", "--timeout", "3000", exits=(0, 1)))
        return (time.perf_counter() - started) * COUNT / max(int(results[-1]["forks"]), 1)

    def replays_seconds() -> float:
        """The time of one replay, scaled. Replays in a row share nothing."""
        return COUNT * bench.milliseconds(bench.retap("verify", "latest", "--offline")) / 1000

    forks, replays = bench.alternate(forks_seconds, replays_seconds)
    # An app that is rendered on the server sends no request that a fault applies to.
    if results[0]["forks"] > 0:
        work = f"{app}: {results[0]['forks']} forks a command, {len(results[0]['findings'])} findings"
        bench.report(Row(work, "s", forks, f"{COUNT} offline replays", replays, at_most=0.3))
