"""Playwright under `retap capture`, beside the same work alone and with trace and video."""

import json
from collections.abc import Callable
from pathlib import Path

from harness import REPOSITORY, Bench, BenchmarkFailed, Command, free_port, megabytes, serving
from playwright_video import RECORDING, use_system_ffmpeg
from table import Row

SUITE = REPOSITORY / "tests/fixtures/capture"
# The suite's six tests are repeated, so that the start of the runner is a small part of the time.
REPEATS = 2

# The seconds that a run took, and the megabytes that it left.
Sample = tuple[float, float]


def run(bench: Bench) -> None:
    for app in ("django", "swagger", "tiddlywiki"):
        measure_script(bench, app)
    measure_suite(bench)


def captured_bundles(bench: Bench, count: int) -> list[Path]:
    result = json.loads((bench.folder / "capture.json").read_text())
    if len(result["runs"]) != count or result["problems"]:
        raise BenchmarkFailed(f"not every test was captured: {result['notRecorded']} {result['problems']}")
    return [Path(run["bundle"]) for run in result["runs"]]


def capturing(bench: Bench, command: Command) -> Command:
    return bench.retap("capture", "--json-out", "capture.json", "--", *command)


def report(bench: Bench, work: str, samples: list[list[Sample]]) -> None:
    """The samples are those under capture, alone, and with trace and video."""
    captured, bare, traced = ([seconds for seconds, _ in contender] for contender in samples)
    our_sizes, _, their_sizes = ([size for _, size in contender] for contender in samples)
    bench.report(Row(f"{work}: wall time", "s", captured, "Playwright recording nothing", bare, at_most=1.25))
    bench.report(Row(f"{work}: wall time", "s", captured, RECORDING, traced, at_most=1))
    bench.report(Row(f"{work}: size", "MB", our_sizes, RECORDING, their_sizes, at_most=0.5))


def measure_script(bench: Bench, app: str) -> None:
    port = free_port()

    def captured() -> Sample:
        with bench.real_app(app, port) as url:
            elapsed = bench.milliseconds(capturing(bench, bench.playwright(app, url)))
        return elapsed / 1000, megabytes(*captured_bundles(bench, 1))

    def uncaptured(is_traced: bool) -> Sample:
        folder = bench.new_folder()
        options: Command = ["--record", folder] if is_traced else []
        with bench.real_app(app, port) as url:
            elapsed = bench.milliseconds(bench.playwright(app, url, *options))
        return elapsed / 1000, megabytes(*folder.glob("*.zip"), *folder.glob("*.webm"))

    report(bench, app, bench.alternate(captured, lambda: uncaptured(False), lambda: uncaptured(True)))


def measure_suite(bench: Bench) -> None:
    runner = REPOSITORY / "node_modules/@playwright/test/cli.js"
    if not runner.is_file():
        bench.output(["npm", "ci", "--prefix", REPOSITORY])
    use_system_ffmpeg(bench)
    results = bench.folder / "results"
    suite: Command = ["node", runner, "test", "--config", SUITE, "--project=shop", f"--repeat-each={REPEATS}"]
    suite = [*suite, "--output", results]

    def measure(command: Command, files: Callable[[], list[Path]]) -> Sample:
        return bench.milliseconds(command) / 1000, megabytes(*files())

    port = free_port()
    with serving(["node", SUITE / "server.cjs", str(port)], port):
        bench.environment |= {"APP_URL": f"http://127.0.0.1:{port}", "BROWSER": bench.browser["path"]}
        samples = bench.alternate(
            lambda: measure(capturing(bench, suite), lambda: captured_bundles(bench, 6 * REPEATS)),
            lambda: measure(suite, list),
            lambda: measure(["env", "TRACE=on", *suite], lambda: [*results.rglob("*.zip"), *results.rglob("*.webm")]),
        )
    report(bench, f"{6 * REPEATS} short tests", samples)
