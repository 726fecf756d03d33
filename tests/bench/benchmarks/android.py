"""What a Journey's step costs on a still screen of the simulated Android device."""

import json
import os
import subprocess
from itertools import pairwise

from harness import REPOSITORY, Bench
from table import Row

APP = "dev.retap.notes"
READ_MS = 50
STEPS = 10
# TapHound's demo config. The figures for TapHound follow from it by its documented algorithm; it is not run.
IDLE = {"strategy": "hybrid", "pollIntervalMs": 200, "stablePolls": 2, "timeoutMs": 10000}
PEER = "TapHound, by its algorithm"


def run(bench: Bench) -> None:
    project = bench.new_folder()
    (project / ".taphound").mkdir()
    config = {"version": 1, "run": {"packageName": APP, "activity": ".MainActivity"}, "idle": IDLE}
    (project / ".taphound/config.json").write_text(json.dumps(config))
    activity = {"before": f"{APP}.MainActivity", "after": f"{APP}.MainActivity"}
    step = {"action": "click", "locator": {"resourceId": "title"}, "activity": activity}
    for count in (1, STEPS + 1):
        (project / f"{count}.json").write_text(json.dumps({"version": 1, "name": "Still", "steps": [step] * count}))

    simulator = REPOSITORY / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/simulated-android"
    if not simulator.exists():
        subprocess.run(["cargo", "build", "--workspace", "--locked"], cwd=REPOSITORY, check=True)
    pipe = subprocess.PIPE
    with subprocess.Popen([simulator, str(READ_MS)], stdin=pipe, stdout=pipe, text=True) as device:
        assert device.stdin and device.stdout
        questions, answers = device.stdin, device.stdout
        bench.environment |= {"ADB_SERVER_SOCKET": answers.readline().strip(), "RETAP_APPIUM_URL": ""}

        def replay(count: int, backend: str) -> tuple[list[int], int, int]:
            """Each step's duration, and the whole run's reads and trips to the device."""
            verdict = bench.json("verify", "--journey", f"{count}.json", "--project", project, "--ui-backend", backend)
            print(file=questions, flush=True)
            asked = json.loads(answers.readline())
            reads = sum(call.startswith(("uiautomator dump", "GET /source")) for call in asked["calls"])
            return [step["durationMs"] for step in verdict["report"]["steps"]], reads, asked["trips"]

        for backend, limit in (("system-uiautomator", None), ("appium-uiautomator2", 300)):
            (_, launch_reads, launch_trips), (durations, reads, trips) = replay(1, backend), replay(STEPS + 1, backend)
            work = f"A step on a still Android screen, `{backend}` at {READ_MS} ms a read"
            bench.report(Row(f"{work}: reads", "reads", [(reads - launch_reads) / STEPS], PEER, [4], at_most=0.5))
            bench.report(Row(f"{work}: trips to the device", "trips", [(trips - launch_trips) / STEPS]))
            bench.report(Row(f"{work}: sleep", "ms", sleeps(bench, project), PEER, [1000]))
            bench.report(Row(f"{work}: time", "ms", durations, at_most=limit))


def sleeps(bench: Bench, project: os.PathLike[str]) -> list[float]:
    """An upper bound for each wait: the time between its two samples, less the simulated read."""
    events = bench.json("log", "latest", "--project", os.fspath(project))["events"]
    waits = (event for event in events if event["kind"] in ("idle", "result"))
    return [b["atMs"] - a["atMs"] - READ_MS for a, b in pairwise(waits) if a["kind"] == b["kind"] == "idle"]
