"""Large pages, and pages that never stop."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from harness import REPOSITORY, VIEWPORT, Bench, BenchmarkFailed
from table import Row

BUDGET_SECONDS = 20
UNRULY = {
    "an endless loop": "loop.html",
    "an endless download": "download.html",
    "a flood of console lines": "console.html",
    "a million nodes": "rows.html?elements=1000000",
}


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path != "/endless":
            return super().do_GET()
        self.send_response(200)
        self.end_headers()
        with suppress(OSError):
            while True:
                self.wfile.write(bytes(1 << 16))

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def site() -> Iterator[str]:
    handler = partial(Handler, directory=str(REPOSITORY / "tests/fixtures/limits"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def observing(bench: Bench, url: str) -> float:
    """The time from the page's coming to rest after a tap until its tree is in the log."""
    (bench.folder / "flow.yml").write_text(f"url: {url}\ntimeoutMs: 60000\nsteps: [tap: '0']")
    bench.json("run", "flow.yml", "--viewport", VIEWPORT)
    latest = {event["kind"]: event["atMs"] for event in bench.json("log", "latest")["events"]}
    return float(latest["observation"] - latest["idle"])


def run(bench: Bench) -> None:
    with site() as url:
        sizes = (partial(observing, bench, f"{url}/rows.html?elements={count}") for count in (50_000, 5_000))
        large, small = bench.alternate(*sizes)
        bench.report(Row("Observing 50,000 elements", "ms", large, "5,000", small, at_most=12))
        for what, page in UNRULY.items():
            started = time.perf_counter()
            explore = bench.retap("explore", f"{url}/{page}", "--timeout", str(BUDGET_SECONDS), "--viewport", VIEWPORT)
            peak = bench.peak_megabytes(explore, exits=(0, 1))
            seconds = time.perf_counter() - started
            log = bench.output(bench.retap("log", "latest", "--json"))
            if not any(mark in log for mark in ('"dropped"', "bodyOmitted", "out_of_time", '"crash"')):
                raise BenchmarkFailed(f"{what} ended in neither a finding nor a stated limit")
            bench.report(Row(f"Exploring {what} with `--timeout {BUDGET_SECONDS}`", "s", [seconds]))
            bench.report(Row(f"Peak memory with {what}", "MB", [peak], at_most=200))
