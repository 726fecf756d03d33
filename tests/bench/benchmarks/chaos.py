"""100 forks of `chaos` on each real app's Flow, beside 100 offline replays of that Flow in a row."""

import time
from functools import partial

from harness import Bench
from recordings import REAL_APPS, recording
from table import Row

COUNT = 100


def run(bench: Bench) -> None:
    for app in REAL_APPS:
        with bench.real_app(app) as url:
            bench.output(bench.retap(*recording(app, "Flow", url)))
        first = bench.json("chaos", "latest", "--timeout", "3000", exits=(0, 1))
        # An app that is rendered on the server sends no request that a fault applies to.
        if first["forks"] == 0:
            continue
        forks, replays = bench.alternate(partial(forks_ms, bench), partial(replays_ms, bench))
        work = f"{app}: {first['forks']} forks a command, {len(first['findings'])} findings"
        bench.report(Row(work, "ms", forks, f"{COUNT} offline replays", replays, at_most=0.3))


def forks_ms(bench: Bench) -> float:
    """The time of a whole command, scaled from the number of its forks."""
    started = time.perf_counter()
    result = bench.json("chaos", "latest", "--timeout", "3000", exits=(0, 1))
    return (time.perf_counter() - started) * 1000 * COUNT / int(result["forks"])


def replays_ms(bench: Bench) -> float:
    """The time of one replay, scaled. Replays in a row share nothing."""
    return COUNT * bench.milliseconds(bench.retap("verify", "latest", "--offline"))
