"""Three flows on real apps, with retap recording everything."""

from pathlib import Path

from harness import REALAPPS, VIEWPORT, Bench, Command, free_port, megabytes
from playwright_video import RECORDING
from table import Row


def run(bench: Bench) -> None:
    for app in ("django", "swagger", "tiddlywiki"):
        measure(bench, app)


def measure(bench: Bench, app: str) -> None:
    port = free_port()
    waits: list[float] = []
    our_sizes: list[float] = []
    their_sizes: list[float] = []

    def flow(url: str) -> Command:
        return bench.retap("run", REALAPPS / f"flows/{app}.yml", "--url", url, "--viewport", VIEWPORT)

    def retap() -> float:
        with bench.real_app(app, port) as url:
            elapsed = bench.milliseconds(flow(url))
        our_sizes.append(megabytes(bench.newest_run()))
        waits.append(sum(bench.waits_for_the_app()))
        return elapsed

    def playwright(*options: str | Path) -> float:
        with bench.real_app(app, port) as url:
            return bench.milliseconds(bench.playwright(app, url, *options))

    def playwright_recording() -> float:
        folder = bench.new_folder()
        elapsed = playwright("--record", folder)
        their_sizes.append(megabytes(folder / "trace.zip", *folder.glob("*.webm")))
        return elapsed

    ours, recording, bare = bench.alternate(retap, playwright_recording, playwright)
    bench.report(Row(f"{app}: wall time", "ms", ours, RECORDING, recording, at_most=0.5))
    bench.report(Row(f"{app}: wall time", "ms", ours, "Playwright recording nothing", bare, at_most=1))
    bench.report(Row(f"{app}: of that, waiting for the app", "ms", waits, RECORDING, recording))
    bench.report(Row(f"{app}: size of the run", "MB", our_sizes, RECORDING, their_sizes, at_most=0.5))
    with bench.real_app(app, port) as url:
        bench.report(Row(f"{app}: retap's own peak memory", "MB", [bench.peak_megabytes(flow(url))], at_most=150))
