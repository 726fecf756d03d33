"""Planted faults that the explorer reaches and reports in the real apps, beside a seeded random clicker.

Both take `RETAP_ACTIONS` actions (300) with `RETAP_SEED` (1). `RETAP_CONTENDERS` picks `explorer` or `clicker`. Each
also runs on the unmodified app, to learn which findings are the app's own, unless `RETAP_UNMODIFIED` is 0.
"""

import os
import sys

from harness import Bench, BenchmarkFailed
from planted.apps import FAULTS
from planted.fault import Fault
from planted.score import Score, score
from planted.trial import ACTIONS, clicker, explorer, keep, trial
from recordings import REAL_APPS
from table import Row

CONTENDERS = {"explorer": explorer, "clicker": clicker}
CHOSEN = os.environ.get("RETAP_CONTENDERS", ",".join(CONTENDERS)).split(",")
RUNS_UNMODIFIED = os.environ.get("RETAP_UNMODIFIED") != "0"
FALSE = "false" if RUNS_UNMODIFIED else "false or the app's own"


def run(bench: Bench) -> None:
    if unknown := [name for name in CHOSEN if name not in CONTENDERS] + [it for it in REAL_APPS if it not in FAULTS]:
        raise BenchmarkFailed(f"no contender or app is named {unknown[0]}; choose from {[*CONTENDERS, *FAULTS]}")
    scores = {(app, name): measure(bench, app, name) for app in REAL_APPS for name in CHOSEN}

    print(f"\n### Planted faults, at {ACTIONS} actions an app\n")
    print(f"| App | Contender | Planted | Reached | Reported | Findings that are {FALSE} | Of those, advisory |")
    print("| --- " * 7 + "|")
    for title, apps in [*((app, [app]) for app in REAL_APPS), ("All", REAL_APPS)]:
        for name in CHOSEN:
            counts = [tally(app, scores[app, name]) for app in apps]
            print(f"| {title} | {name} | {' | '.join(str(sum(column)) for column in zip(*counts, strict=True))} |")

    if "explorer" in CHOSEN:
        planted = sum(len(FAULTS[app]) for app in REAL_APPS)
        reported = {name: sum(len(scores[app, name].reports) for app in REAL_APPS) for name in CHOSEN}
        bench.report(Row("Share of the faults reported", "%", [100 * reported["explorer"] / planted], at_least=85))
        if reported.get("clicker"):
            ours, theirs = [reported["explorer"]], [reported["clicker"]]
            bench.report(Row("Faults reported", "faults", ours, "Random clicker", theirs, at_least=2))


def measure(bench: Bench, app: str, name: str) -> Score:
    """Prints the misses at once, since a whole benchmark takes long."""
    faults = FAULTS[app]
    planted = trial(bench, app, CONTENDERS[name], faults, name)
    unmodified = trial(bench, app, CONTENDERS[name], [], f"{name}-unmodified").findings if RUNS_UNMODIFIED else []
    result = score(faults, planted, {finding.id for finding in unmodified})

    outcomes = {fault.name: outcome(fault, result) for fault in faults}
    reports = {fault: [finding.summary for finding in findings] for fault, findings in result.reports.items()}
    false = [finding.summary for finding in result.false]
    keep(f"{app}-{name}.score.json", {"outcomes": outcomes, "reports": reports, "false": false})

    print(f"\n{app}, {name}: {len(result.reports)} of {len(faults)} reported\n")
    for fault in faults:
        if fault.name not in result.reports:
            print(f"- {outcomes[fault.name]}: {fault.name} ({fault.kind}; {fault.depth})")
    for summary in false:
        print(f"- {FALSE}: {summary}")
    for finding in unmodified:
        print(f"- in the unmodified app: {finding.summary}")
    sys.stdout.flush()
    return result


def outcome(fault: Fault, result: Score) -> str:
    if fault.name in result.reports:
        return "reported"
    return "reached but not reported" if fault in result.reached else "not reached"


def tally(app: str, result: Score) -> list[int]:
    advisory = sum(finding.is_advisory for finding in result.false)
    return [len(FAULTS[app]), len(result.reached), len(result.reports), len(result.false), advisory]
