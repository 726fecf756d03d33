"""Whether a user can trigger every planted fault, and how many the checks report when a Flow leads them there.

All the faults of an app are planted, and the steps of each begin at the start page, so none hides another.
"""

import json
import sys

from harness import VIEWPORT, Bench, BenchmarkFailed
from planted.apps import FAULTS
from planted.fault import Step
from planted.score import score
from planted.trial import keep, trial
from recordings import REAL_APPS, login
from table import Row


def run(bench: Bench) -> None:
    impossible: list[str] = []
    for app in REAL_APPS:
        faults = FAULTS[app]
        result = score(faults, trial(bench, app, guide, faults, "guided"))
        impossible += [f"{app}: {fault.name}" for fault in faults if fault not in result.reached]
        for fault in result.reached:
            if fault.name not in result.reports:
                print(f"{app}: triggered but not reported: {fault.name} ({fault.kind})", file=sys.stderr)
        for finding in result.false:
            print(f"{app}: reports no planted fault: {finding.summary}", file=sys.stderr)
        keep(f"{app}-guided.score.json", {name: [it.summary for it in found] for name, found in result.reports.items()})
        bench.report(Row(f"{app}: triggered", "faults", [len(result.reached)], at_least=len(faults)))
        bench.report(Row(f"{app}: reported", "faults", [len(result.reports)]))
    if impossible:
        raise BenchmarkFailed("\n".join(["the steps of these faults did not trigger them:", *impossible]))


def guide(bench: Bench, app: str, start: str) -> str:
    steps: list[Step] = [{"login": {}}] if login(app) else []
    for fault in FAULTS[app]:
        steps += [{"open": start}, *fault.steps, {"assert_no_finding": "crash"}]
    # The last fault may have left a cookie that the proxy has yet to see.
    steps.append({"open": start})
    folder = bench.new_folder()
    (folder / "notes.txt").write_text("Notes\n")
    flow = folder / f"{app}.json"
    flow.write_text(json.dumps({"url": start, "continueOnFailure": True, "timeoutMs": 10_000, "steps": steps}))
    return str(bench.json("run", flow, *login(app), "--viewport", VIEWPORT, exits=(0, 1))["results"][0]["runId"])
