"""How often the three flows fail on a fresh app, with the machine idle and with every core busy."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from harness import REALAPPS, VIEWPORT, Bench
from table import Row


def run(bench: Bench) -> None:
    for load, spinners in (("idle", 0), ("every core busy", os.cpu_count() or 1)):
        for app in ("django", "swagger", "tiddlywiki"):
            failures = sum(fails(bench, app, spinners) for _ in range(bench.rounds))
            bench.report(Row(f"{app}, {load}: of {bench.rounds} runs", "failed", [failures], at_most=0))


def fails(bench: Bench, app: str, spinners: int) -> bool:
    with bench.real_app(app) as url, spinning(spinners):
        flow = REALAPPS / f"flows/{app}.yml"
        result = bench.json("run", flow, "--url", url, "--viewport", VIEWPORT, exits=(0, 1))["results"][0]
    if "primaryFailure" in result:
        print(f"{app}: {result['primaryFailure']}", file=sys.stderr)
    return "primaryFailure" in result


@contextmanager
def spinning(count: int) -> Iterator[None]:
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()
