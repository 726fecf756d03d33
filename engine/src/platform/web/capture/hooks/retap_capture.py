"""The pytest plugin that tells `retap capture` when each test begins, and how it ends.

If retap cannot be reached, the tests run as if it were not there.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest

MAX_HOLD_SECONDS = 15


class Link:
    """The socket to retap. Each notice is JSON that a zero byte ends."""

    def __init__(self) -> None:
        self.socket: socket.socket | None = None
        self.has_failed = False

    def ask(self, notice: dict[str, Any]) -> None:
        """Sends a notice, and waits until retap has dealt with it."""
        if self.has_failed:
            return
        try:
            if self.socket is None:
                self.socket = socket.socket(socket.AF_UNIX)
                self.socket.settimeout(MAX_HOLD_SECONDS)
                self.socket.connect(os.environ["RETAP_CAPTURE_SOCKET"])
                self.socket.sendall(encode({"what": "hello", "worker": os.getpid()}))
            self.socket.sendall(encode({**notice, "hold": 1}))
            while self.socket.recv(1) not in (b"\0", b""):
                pass
        except TimeoutError:
            self.give_up()
        # A plugin that forbids sockets raises an error of its own.
        except (OSError, KeyError, RuntimeError):
            self.has_failed = True

    def give_up(self) -> None:
        self.has_failed = True
        if self.socket is not None:
            with contextlib.suppress(OSError):
                self.socket.setblocking(False)
                self.socket.send(encode({"what": "gaveUp"}))

    def close(self) -> None:
        if self.socket is not None:
            self.socket.close()


def encode(notice: dict[str, Any]) -> bytes:
    return json.dumps(notice).encode() + b"\0"


link = Link()
attempts: Counter[str] = Counter()
ending: dict[str, str] = {}


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    _, line, _ = item.location
    test = {
        "title": item.nodeid,
        "file": str(getattr(item, "path", None) or item.location[0]),
        "line": None if line is None else line + 1,
        "retry": attempts[item.nodeid],
    }
    attempts[item.nodeid] += 1
    ending.clear()
    link.ask({"what": "testBegan", "test": test})


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    made = yield
    if made.excinfo is not None:
        return
    report = made.get_result()
    if report.failed and ending.get("outcome") != "failed":
        ending.update(outcome="failed", error=call.excinfo.exconly() if call.excinfo else str(report.longrepr))
    elif report.skipped:
        # A test that is marked to fail has passed if it fails.
        ending.setdefault("outcome", "passed" if hasattr(report, "wasxfail") else "skipped")
    if report.when == "teardown":
        link.ask({"what": "testEnded", "outcome": "passed", **ending})


def pytest_unconfigure() -> None:
    link.close()
