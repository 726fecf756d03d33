"""What a benchmark is given: commands for retap and Playwright, real apps, a stopwatch and a table."""

import json
import os
import platform
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from table import Row

REPOSITORY = Path(__file__).resolve().parents[2]
REALAPPS = REPOSITORY / "tests/realapps"
# The viewport of tests/realapps/playwright/harness.mjs.
VIEWPORT = "1280x720"
TIMEOUT_SECONDS = 3600

Command = Sequence[str | Path]
Sample = TypeVar("Sample")


class BenchmarkFailed(Exception):
    """The work did not succeed, so its time would mean nothing."""


class Bench:
    def __init__(self, folder: Path, rounds: int) -> None:
        self.folder = folder
        self.rounds = rounds
        self.rows: list[Row] = []
        self.binary = Path(os.environ["RETAP_BINARY"]).resolve()
        self.environment = {**os.environ, "RETAP_HOME": str(folder / "home")}
        doctor = json.loads(self.output(self.retap("doctor", "web", "--json"), exits=(0, 3)))
        self.browser = next(check for check in doctor["checks"] if check["name"] == "browser")
        if self.browser["status"] != "passed":
            raise BenchmarkFailed(self.browser["message"])
        self.environment["RETAP_BROWSER"] = self.browser["path"]

    def conditions(self) -> str:
        version = self.output(self.retap("--version")).strip()
        return (
            f"{version} on {platform.system()} {platform.machine()} with {os.cpu_count()} cores, "
            f"{self.browser['version']} at {VIEWPORT}. Medians of {self.rounds} alternating rounds, with their range."
        )

    def retap(self, *arguments: str | Path) -> Command:
        return [self.binary, *arguments]

    def playwright(self, script: str, *arguments: str | Path) -> Command:
        """A script of tests/realapps/playwright, on the browser that retap uses."""
        if not (REPOSITORY / "node_modules/playwright-core").is_dir():
            self.output(["npm", "ci", "--prefix", REPOSITORY])
        return ["node", REALAPPS / f"playwright/{script}.mjs", *arguments]

    def output(self, command: Command, exits: Sequence[int] = (0,)) -> str:
        """Runs a command in the benchmark's folder, which is also its project."""
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
        )
        if done.returncode not in exits:
            words = " ".join(map(str, command))
            raise BenchmarkFailed(f"`{words}` exited with {done.returncode}\n{done.stdout}{done.stderr}")
        return done.stdout

    def json(self, *arguments: str | Path, exits: Sequence[int] = (0,)) -> Any:
        return json.loads(self.output(self.retap(*arguments, "--json"), exits))

    def milliseconds(self, command: Command, exits: Sequence[int] = (0,)) -> float:
        """The wall time of a whole process."""
        started = time.perf_counter()
        self.output(command, exits)
        return (time.perf_counter() - started) * 1000

    def peak_megabytes(self, command: Command, exits: Sequence[int] = (0,)) -> float:
        """The peak resident memory of the process itself, without the browser and helpers that it starts."""
        peak = 0
        with subprocess.Popen(
            command, cwd=self.folder, env=self.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            while process.poll() is None:
                peak = max(peak, _resident_kilobytes(process.pid))
                time.sleep(0.005)
        if process.returncode not in exits:
            raise BenchmarkFailed(f"{command[0]} exited with {process.returncode} while its memory was measured")
        return peak / 1024

    def newest_run(self) -> Path:
        return max((self.folder / "home").rglob("*.retap"), key=lambda run: run.stat().st_mtime_ns)

    def waits_for_the_app(self) -> list[float]:
        """For each step of the latest run, the milliseconds from its inputs until the page was idle.

        No aiming, reading or screenshot is in them.
        """
        waits: list[float] = []
        since = 0
        for event in self.json("log", "latest")["events"]:
            if event["kind"] == "step":
                waits.append(0)
            if event["kind"] == "idle":
                waits[-1] += event["atMs"] - since
            if event["kind"] in ("step", "intent", "idle", "observation", "screen"):
                since = event["atMs"]
        return waits

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def alternate(self, *contenders: Callable[[], Sample], rounds: int | None = None) -> list[list[Sample]]:
        """Each contender's samples. They take turns, and the one who starts changes from round to round."""
        samples: list[list[Sample]] = [[] for _ in contenders]
        for number in range(rounds or self.rounds):
            for turn in range(len(contenders)):
                chosen = (number + turn) % len(contenders)
                samples[chosen].append(contenders[chosen]())
        return samples

    def report(self, row: Row) -> None:
        print(f"measured: {row.work}", file=sys.stderr)
        self.rows.append(row)

    def real_app(self, name: str, port: int | None = None) -> AbstractContextManager[str]:
        """One of tests/realapps, with fresh data. Gives its URL."""
        launcher: Command = [sys.executable, REALAPPS / "realapp.py"]
        self.output([*launcher, "install", name])
        port = port or free_port()
        return serving([*launcher, "serve", name, str(port)], port)

    def static_site(self, folder: Path) -> AbstractContextManager[str]:
        port = free_port()
        return serving([sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", folder, str(port)], port)


def forgiving(peer: Callable[[], Sample]) -> Callable[[], Sample]:
    """Gives a peer a second try, since its flaky failure says nothing about its speed. retap gets none."""

    def attempt() -> Sample:
        try:
            return peer()
        except BenchmarkFailed as failure:
            print(f"a peer failed, and is tried once more: {failure}", file=sys.stderr)
            return peer()

    return attempt


def megabytes(*files: Path) -> float:
    return sum(file.stat().st_size for file in files) / 1e6


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serving(command: Command, port: int) -> Iterator[str]:
    """Runs a server for the length of a `with` block, which begins once it takes connections."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + 120
            while not _accepts(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise BenchmarkFailed(f"`{' '.join(map(str, command))}` did not start")
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _resident_kilobytes(pid: int) -> int:
    """The high-water mark on Linux, and the present size on macOS; 0 once the process has gone."""
    with suppress(OSError, IndexError, ValueError):
        if platform.system() == "Linux":
            return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        return int(subprocess.run(["ps", "-o", "rss=", "-p", str(pid)], capture_output=True).stdout)
    return 0
