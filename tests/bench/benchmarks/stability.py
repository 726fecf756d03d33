"""Whether the gate passes an unmodified real app whatever the seed.

One exploration of the app is the baseline, and `ci` is run against it with each of `RETAP_SEEDS` seeds (10). Each takes
`RETAP_ACTIONS` actions (40, as `ci` does by default), with fresh data, another port and no earlier runs to learn from.
A seed that fails may have met an old fault, so it is tried again against a baseline of its own.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from harness import TIMEOUT_SECONDS, VIEWPORT, Bench
from recordings import REAL_APPS, START_PAGES, login
from table import Row

SEEDS = range(1, int(os.environ.get("RETAP_SEEDS", "10")) + 1)
BUDGET = ("--actions", os.environ.get("RETAP_ACTIONS", "40"), "--timeout", str(TIMEOUT_SECONDS - 60))


def run(bench: Bench) -> None:
    for app in REAL_APPS:
        measure(bench, app)


def measure(bench: Bench, app: str) -> None:
    baseline = bench.new_folder() / "baseline.json"
    drive(bench, app, "explore", "--json-out", baseline)
    passes, passes_on_own = 0, 0
    for seed in map(str, SEEDS):
        if gate_passes(bench, app, "--baseline", baseline, "--seed", seed):
            passes += 1
            continue
        own = bench.new_folder() / "baseline.json"
        drive(bench, app, "explore", "--json-out", own, "--seed", seed)
        passes_on_own += gate_passes(bench, app, "--baseline", own)
    count = len(SEEDS)
    bench.report(Row(f"{app}: {count} seeds against one baseline", "passed", [passes], at_least=count))
    if passes < count:
        bench.report(Row(f"{app}: the others against their own", "passed", [passes_on_own], at_least=count - passes))


def gate_passes(bench: Bench, app: str, *options: str | Path) -> bool:
    gate = drive(bench, app, "ci", *options)["gate"]
    if gate["outcome"] != "pass":
        print(f"{app}: with {options[-1]}, {json.dumps(gate['reasons'])}", file=sys.stderr)
    return bool(gate["outcome"] == "pass")


def drive(bench: Bench, app: str, command: str, *options: str | Path) -> Any:
    """Gives the result of `explore` or `ci`."""
    bench.environment["RETAP_HOME"] = str(bench.new_folder())
    with bench.real_app(app) as url:
        start = url + START_PAGES.get(app, "/")
        target = ["--url", start] if command == "ci" else [start]
        return bench.json(command, *target, *options, *BUDGET, *login(app), "--viewport", VIEWPORT, exits=(0, 1, 3))
