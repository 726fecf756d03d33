"""How often the three flows fail on a fresh app, with every core busy.

The flows run side by side. With their apps and browsers they fill two cores, and a spinner fills each other one.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from harness import REALAPPS, VIEWPORT, Bench
from table import Row

APPS = ("django", "swagger", "tiddlywiki")


def run(bench: Bench) -> None:
    with spinning((os.cpu_count() or 1) - 2), ThreadPoolExecutor(len(APPS)) as pool:
        rounds = [list(pool.map(lambda app: fails(bench, app), APPS)) for _ in range(bench.rounds)]
    for app, failures in zip(APPS, zip(*rounds, strict=True), strict=True):
        bench.report(Row(f"{app}: of {bench.rounds} runs", "failed", [sum(failures)], at_most=0))


def fails(bench: Bench, app: str) -> bool:
    with bench.real_app(app) as url:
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
