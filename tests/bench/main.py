"""Runs the files in benchmarks/. Each has a docstring for its heading and a function `run(bench)`."""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

from harness import Bench, BenchmarkFailed
from table import render


def main() -> int:
    known = sorted(path.stem for path in (Path(__file__).parent / "benchmarks").glob("*.py"))
    parser = argparse.ArgumentParser(prog="scripts/bench", description="Measure retap beside its peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)} (default: all)")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each contender (default: 5)")
    parser.add_argument("--list", action="store_true", help="say what each benchmark measures")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.names) - set(known)):
        parser.error(f"no benchmark is named {unknown[0]}; choose from {', '.join(known)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    status = 0
    for position, name in enumerate(arguments.names or known):
        benchmark = importlib.import_module(f"benchmarks.{name}")
        title = (benchmark.__doc__ or name).splitlines()[0].rstrip(".")
        if arguments.list:
            print(f"{name}: {title}")
            continue
        with tempfile.TemporaryDirectory(prefix="retap-bench-") as folder:
            bench = Bench(Path(folder), arguments.rounds)
            if position == 0:
                print(bench.conditions())
            try:
                benchmark.run(bench)
            except BenchmarkFailed as failure:
                print(f"{name}: {failure}", file=sys.stderr)
                status = 1
            print(f"\n### {title}\n\n{render(bench.rows)}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
