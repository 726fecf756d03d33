"""Whether the gate passes an unmodified real app whatever the seed, and whether one seed gives the same steps.

Each of `RETAP_SEEDS` seeds (10) explores the app for `RETAP_ACTIONS` actions (100), and `ci` is run against that
result. `ci` explores with its default seed, so its runs should all take the same steps. Every run has fresh data,
another port and no earlier runs to learn from.
"""

import json
import os
import sys
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from harness import TIMEOUT_SECONDS, VIEWPORT, Bench
from recordings import REAL_APPS, START_PAGES, login
from table import Row

SEEDS = range(1, int(os.environ.get("RETAP_SEEDS", "10")) + 1)
BUDGET = ("--actions", os.environ.get("RETAP_ACTIONS", "100"), "--timeout", str(TIMEOUT_SECONDS - 60))


def run(bench: Bench) -> None:
    for app in REAL_APPS:
        measure(bench, app)


def measure(bench: Bench, app: str) -> None:
    baselines = bench.new_folder()
    passes, quiet = 0, 0
    gate_steps: list[list[str]] = []
    for seed in SEEDS:
        baseline = baselines / f"{seed}.json"
        # The other way round too: a finding that only this seed meets would fail a gate that explored with it.
        against_first: list[str | Path] = ["--baseline", baselines / "1.json"] if seed > 1 else []
        explored, _ = drive(bench, app, "explore", "--seed", str(seed), "--json-out", baseline, *against_first)
        new = [it for it in (explored["regression"] or {}).get("new", []) if it["authority"] == "deterministic"]
        for finding in new:
            print(f"{app}: seed {seed} finds what seed 1 does not: {finding['title']}", file=sys.stderr)
        quiet += seed > 1 and not new

        report, steps = drive(bench, app, "ci", "--baseline", baseline)
        gate_steps.append(steps)
        if report["gate"]["outcome"] == "pass":
            passes += 1
        else:
            print(f"{app}: against seed {seed}, {json.dumps(report['gate'])}", file=sys.stderr)

    same = sum(are_same(app, gate_steps[0], steps) for steps in gate_steps[1:])
    others = len(SEEDS) - 1
    bench.report(
        Row(f"{app}: `ci` against the baselines of {len(SEEDS)} seeds", "passed", [passes], at_least=len(SEEDS))
    )
    bench.report(Row(f"{app}: {others} other seeds against seed 1", "with nothing new", [quiet], at_least=others))
    bench.report(Row(f"{app}: {others} repeats of one seed", "with the same steps", [same], at_least=others))


def drive(bench: Bench, app: str, command: str, *options: str | Path) -> tuple[Any, list[str]]:
    """Gives the result of `explore` or `ci`, and the steps that it took, without the app's port."""
    bench.environment["RETAP_HOME"] = str(bench.new_folder())
    with bench.real_app(app) as url:
        start = url + START_PAGES.get(app, "/")
        target = ["--url", start] if command == "ci" else [start]
        result = bench.json(command, *target, *options, *BUDGET, *login(app), "--viewport", VIEWPORT, exits=(0, 1, 3))
    events = bench.json("log", "latest")["events"]
    return result, [json.dumps(event["step"]).replace(url, "") for event in events if event["kind"] == "step"]


def are_same(app: str, first: Sequence[str], second: Sequence[str]) -> bool:
    for index, (one, other) in enumerate(zip_longest(first, second)):
        if one != other:
            print(f"{app}: step {index} was {one}, and then {other}", file=sys.stderr)
            return False
    return True
