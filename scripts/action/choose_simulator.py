"""Reads `retap build --simulators --json`, and prints the UDID of the simulator that the Action should use.

Usage: choose_simulator.py SDK_VERSION NAME, where NAME may be a UDID or empty.
"""

from __future__ import annotations

import json
import re
import sys
from typing import TypedDict


class Simulator(TypedDict):
    udid: str
    name: str
    runtime: str
    booted: bool


def version(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)[:2]]


def choose(simulators: list[Simulator], sdk: str, wanted: str) -> Simulator | None:
    """The list has the newest runtime first. An image also holds runtimes that only its newer Xcodes can build for."""
    if wanted:
        simulators = [
            simulator
            for simulator in simulators
            if wanted.lower() in (simulator["name"].lower(), simulator["udid"].lower())
        ]

    def rank(simulator: Simulator) -> tuple[bool, bool, bool]:
        is_too_new = version(simulator["runtime"]) > version(sdk)
        return (not simulator["booted"], is_too_new, not simulator["name"].startswith("iPhone"))

    return min(simulators, key=rank, default=None)


def main() -> None:
    sdk, wanted = sys.argv[1:]
    simulators: list[Simulator] = json.load(sys.stdin).get("simulators", [])
    chosen = choose(simulators, sdk, wanted)
    if chosen is None:
        names = ", ".join(sorted({simulator["name"] for simulator in simulators}))
        sys.exit(f"::error::this runner has no such iOS simulator; it has {names or 'none'}")
    print(chosen["udid"])


if __name__ == "__main__":
    main()
