"""How often live `verify` and `diff` find one build of each real app unchanged.

A Flow and an exploration of 100 actions are recorded once. In each round the first recording is verified against the
app, and then compared with a new one. The app is started on fresh data and another port every time.
"""

import sys

from harness import Bench
from recordings import REAL_APPS, login, recording
from table import Row


def run(bench: Bench) -> None:
    for app in REAL_APPS:
        for kind in ("Flow", "exploration"):
            first = record(bench, app, kind)
            diverged = sum(diverges(bench, app, first) for _ in range(bench.rounds))
            differed = sum(differ(bench, app, first, record(bench, app, kind)) for _ in range(bench.rounds))
            bench.report(Row(f"{app} {kind}: of {bench.rounds} live replays", "diverged", [diverged], at_most=0))
            bench.report(Row(f"{app} {kind}: of {bench.rounds} diffs", "differed", [differed], at_most=0))


def record(bench: Bench, app: str, kind: str) -> str:
    with bench.real_app(app) as url:
        result = bench.json(*recording(app, kind, url))
    return str(result["results"][0]["runId"] if kind == "Flow" else result["runId"])


def diverges(bench: Bench, app: str, run_id: str) -> bool:
    with bench.real_app(app) as url:
        result = bench.json("verify", run_id, "--url", url, *login(app), exits=(0, 1))
    if "primaryFailure" in result:
        print(f"{app}: {result['primaryFailure']}", file=sys.stderr)
    return "primaryFailure" in result


def differ(bench: Bench, app: str, first: str, second: str) -> bool:
    divergence = bench.json("diff", first, second, exits=(0, 1))["firstDivergence"]
    if divergence:
        print(f"{app}: {divergence}", file=sys.stderr)
    return divergence is not None
