"""A browser for retap to drive with --cdp, which counts the app's JavaScript functions that run in it."""

import json
import os
import queue
import re
import subprocess
import threading
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

POLL_SECONDS = 0.25


class CoverageBrowser:
    """V8 forgets a document's coverage with the document, so it is collected four times a second."""

    def __init__(self, executable: str, profile: Path) -> None:
        commands, self.writer = os.pipe()
        reader, answers = os.pipe()
        flags = ["--headless", "--remote-debugging-pipe", "--remote-debugging-port=0", f"--user-data-dir={profile}"]
        # No name resolves, so nothing that is clicked can reach another site.
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        # The browser expects its pipes as descriptors 3 and 4.
        shell = ["bash", "-c", f'exec "$@" 100<&{commands} 101>&{answers} 3<&100 4>&101', "bash"]
        self.process = subprocess.Popen(
            [*shell, executable, *flags], pass_fds=(commands, answers), stderr=subprocess.DEVNULL
        )
        os.close(commands)
        os.close(answers)
        self.sessions: list[str] = []
        self.values: queue.Queue[Any] = queue.Queue()
        self.functions: set[tuple[str, int]] = set()
        self.lock = threading.Lock()
        self.closing = threading.Event()
        self.sent = 0
        self.send("Target.setAutoAttach", {"autoAttach": True, "waitForDebuggerOnStart": False, "flatten": True})
        threading.Thread(target=self.listen, args=(reader,), daemon=True).start()
        self.poller = threading.Thread(target=self.poll, daemon=True)
        self.poller.start()
        self.endpoint = f"http://127.0.0.1:{self.port(profile / 'DevToolsActivePort')}"

    def __enter__(self) -> "CoverageBrowser":
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.poller.join()
        os.close(self.writer)
        self.process.terminate()
        self.process.wait()

    def functions_run(self) -> int:
        with self.lock:
            return len(self.functions)

    def evaluate(self, expression: str) -> Any:
        """In the newest tab; None if the page went away first."""
        self.values = queue.Queue()
        self.send("Runtime.evaluate", {"expression": expression, "returnByValue": True}, self.sessions[-1])
        try:
            return self.values.get(timeout=5)
        except queue.Empty:
            return None

    def port(self, notice: Path) -> str:
        deadline = time.monotonic() + 60
        while not (notice.is_file() and "\n" in notice.read_text()):
            if time.monotonic() > deadline:
                raise TimeoutError("the browser opened no debugging port")
            time.sleep(0.05)
        return notice.read_text().splitlines()[0]

    def send(self, method: str, parameters: dict[str, Any], session: str | None = None) -> None:
        with self.lock:
            self.sent += 1
            message = {"id": self.sent, "method": method, "params": parameters}
            os.write(self.writer, json.dumps(message | ({"sessionId": session} if session else {})).encode() + b"\0")

    def poll(self) -> None:
        while not self.closing.wait(POLL_SECONDS):
            for session in list(self.sessions):
                self.send("Profiler.takePreciseCoverage", {}, session)

    def listen(self, reader: int) -> None:
        pending = b""
        while chunk := os.read(reader, 1 << 20):
            *messages, pending = (pending + chunk).split(b"\0")
            for message in messages:
                self.receive(json.loads(message))
        os.close(reader)

    def receive(self, message: dict[str, Any]) -> None:
        method, parameters = message.get("method"), message.get("params", {})
        if method == "Target.attachedToTarget" and parameters["targetInfo"]["type"] == "page":
            self.send("Profiler.enable", {}, parameters["sessionId"])
            self.send("Profiler.startPreciseCoverage", {"callCount": False, "detailed": False}, parameters["sessionId"])
            self.sessions.append(parameters["sessionId"])
        elif method == "Target.detachedFromTarget":
            self.sessions = [session for session in self.sessions if session != parameters["sessionId"]]
        result = message.get("result", {}).get("result", [])
        if isinstance(result, dict):
            return self.values.put(result.get("value"))
        for script in result:
            if script["url"] and script["url"] != "retap-runtime":
                # The inline scripts of one template count once, whichever record's page ran them.
                name = re.sub(r"\d+", "#", urlsplit(script["url"]).path)
                ranges = (function["ranges"][0] for function in script["functions"])
                with self.lock:
                    self.functions |= {(name, run["startOffset"]) for run in ranges if run["count"]}
