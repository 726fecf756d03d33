"""An agent's task, through retap, Playwright MCP and agent-browser.

Every tap is timed until its caller holds the screen that follows, and that screen must show the step's proof.
Playwright MCP answers an action with the path of a snapshot file, which an agent has to read, so the file counts
among its bytes. agent-browser is run as its native binary, without its Node wrapper.
"""

import json
import os
import platform
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from statistics import mean
from typing import Any

from harness import REPOSITORY, VIEWPORT, Bench, BenchmarkFailed, Command, forgiving
from table import Row

PEERS = REPOSITORY / "tests/bench/peers"
SHELL_PEER = "agent-browser click, wait, snapshot"


@dataclass
class Step:
    """Types `text` into the control if there is any. Otherwise taps it, and `proof` must then be on screen."""

    role: str
    name: str
    text: str = ""
    proof: str = ""


TASKS = {
    "django": (
        "/admin/",
        [
            Step("textbox", "Username:", text="qa@example.test"),
            Step("textbox", "Password:", text="correct-horse-42"),
            Step("button", "Log in", proof="Recent actions"),
            Step("link", "Groups", proof="Select group to change"),
            Step("link", "Add group", proof="Available permissions"),
            Step("button", "Save", proof="This field is required"),
            Step("textbox", "Name:", text="Reviewers"),
            Step("button", "Save", proof="was added successfully"),
            Step("link", "Users", proof="Select user to change"),
            Step("link", "user002", proof="Change user"),
        ],
    ),
    "swagger": (
        "/",
        [
            Step("button", "GET /books List books", proof="Try it out"),
            Step("button", "Try it out", proof="Execute"),
            Step("button", "Execute", proof="books 3"),
            Step("button", "POST /books Create books", proof="Request body"),
        ],
    ),
}


@dataclass
class Tally:
    taps_ms: list[float] = field(default_factory=list)
    waits_ms: list[float] = field(default_factory=list)
    text_bytes: list[int] = field(default_factory=list)
    structure_bytes: int = 0

    def note(self, text: str, milliseconds: float, step: Step | None = None) -> None:
        self.text_bytes.append(len(text.encode()))
        if step and step.proof:
            if step.proof not in text:
                raise BenchmarkFailed(f"after {step.name!r} the screen does not show {step.proof!r}:\n{text[:2000]}")
            self.taps_ms.append(milliseconds)


class McpClient:
    """The official TypeScript client, behind tests/mcp/client.mjs."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def call(self, tool: str, **arguments: Any) -> tuple[Any, str, float]:
        """The result, its text and the milliseconds that it took."""
        assert self.process.stdin and self.process.stdout
        print(json.dumps({"kind": "call", "name": tool, "arguments": arguments}), file=self.process.stdin, flush=True)
        outcome = json.loads(self.process.stdout.readline() or '{"error": "the client ended"}')
        if "error" in outcome or outcome["result"].get("isError"):
            raise BenchmarkFailed(f"{tool} {arguments}: {outcome}")
        result = outcome["result"]
        return result, "".join(part.get("text", "") for part in result["content"]), outcome["ms"]


@contextmanager
def connected(bench: Bench, server: Command) -> Iterator[McpClient]:
    command = ["node", REPOSITORY / "tests/mcp/client.mjs", *server]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=bench.folder, env=bench.environment, stdin=pipe, stdout=pipe, text=True) as node:
        yield McpClient(node)


def selector(step: Step) -> dict[str, str]:
    return {"role": step.role, "label": step.name}


def ref_in(snapshot: str, step: Step) -> str:
    """Both peers write a control as `button "Save" [ref=e12]`."""
    name = r"\W*".join(map(re.escape, re.findall(r"\w+", step.name)))
    found = re.search(rf'{step.role} "\W*{name}[^\w"]*"[^\n]*?\bref=(\w+)', snapshot, re.IGNORECASE)
    if not found:
        raise BenchmarkFailed(f"the peer's snapshot has no {step.role} {step.name!r}:\n{snapshot[:2000]}")
    return found[1]


def retap_mcp(bench: Bench, url: str, steps: list[Step]) -> Tally:
    tally = Tally()
    with connected(bench, bench.retap("mcp", "--structured")) as client:

        def session(step: Step | None, **arguments: Any) -> None:
            result, text, milliseconds = client.call("retap_session", **arguments)
            structure = json.dumps(result["structuredContent"], separators=(",", ":"), ensure_ascii=False)
            tally.structure_bytes += len(structure.encode())
            tally.note(text, milliseconds, step)

        session(None, action="start", url=url, viewport=VIEWPORT)
        for step in steps:
            session(step, action="type" if step.text else "tap", target=selector(step), text=step.text or None)
    return tally


def playwright_mcp(bench: Bench, url: str, steps: list[Step]) -> Tally:
    tally, snapshots = Tally(), []
    server: Command = [
        *("node", PEERS / "node_modules/@playwright/mcp/cli.js", "--headless", "--isolated", "--no-sandbox"),
        *("--executable-path", bench.browser["path"], "--viewport-size", VIEWPORT, "--timeout-action", "60000"),
    ]
    with connected(bench, server) as client:

        def act(step: Step | None, tool: str, **arguments: Any) -> None:
            _, text, milliseconds = client.call(tool, **arguments)
            if linked := re.search(r"\[Snapshot\]\((.+)\)", text):
                snapshots.append((bench.folder / linked[1]).read_text())
                text += snapshots[-1]
            tally.note(text, milliseconds, step)

        act(None, "browser_navigate", url=url)
        if steps[0].name.split()[-1] not in snapshots[-1]:
            act(None, "browser_wait_for", text=steps[0].name.split()[-1])
        for step in steps:
            target = ref_in(snapshots[-1], step)
            if step.text:
                act(step, "browser_type", target=target, text=step.text)
            else:
                act(step, "browser_click", target=target)
    return tally


def timed(bench: Bench, *commands: Command) -> tuple[str, float]:
    started = time.perf_counter()
    text = "".join(bench.output(command) for command in commands)
    return text, (time.perf_counter() - started) * 1000


def retap_shell(bench: Bench, url: str, steps: list[Step]) -> Tally:
    tally, session = Tally(), partial(bench.retap, "session")
    tally.note(*timed(bench, session("start", url, "--viewport", VIEWPORT)))
    try:
        for step in steps:
            target = json.dumps(selector(step))
            command = session("type", target, step.text) if step.text else session("tap", target)
            tally.note(*timed(bench, command), step)
    finally:
        bench.output(session("end"))
    _launch, *waits = bench.waits_for_the_app()
    tally.waits_ms = [wait for wait, step in zip(waits, steps, strict=True) if step.proof]
    return tally


def agent_browser(bench: Bench, url: str, steps: list[Step]) -> Tally:
    machine = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    binary = PEERS / f"node_modules/agent-browser/bin/agent-browser-{platform.system().lower()}-{machine}"
    binary.chmod(0o755)
    bench.environment |= {
        "AGENT_BROWSER_EXECUTABLE_PATH": bench.browser["path"],
        "AGENT_BROWSER_ARGS": "--no-sandbox",
        "AGENT_BROWSER_SESSION": f"retap-bench-{os.getpid()}",
    }
    tally = Tally()
    try:
        bench.output([binary, "set", "viewport", *VIEWPORT.split("x")])
        ready: Command = [binary, "wait", "--text", steps[0].name.split()[-1]]
        screen, milliseconds = timed(bench, [binary, "open", url], ready, [binary, "snapshot"])
        tally.note(screen, milliseconds)
        for step in steps:
            ref = f"@{ref_in(screen, step)}"
            if step.text:
                tally.note(*timed(bench, [binary, "fill", ref, step.text]))
            else:
                wait: Command = [binary, "wait", "--text", step.proof]
                screen, milliseconds = timed(bench, [binary, "click", ref], wait, [binary, "snapshot"])
                tally.note(screen, milliseconds, step)
    finally:
        bench.output([binary, "close"])
    return tally


def run(bench: Bench) -> None:
    if not (PEERS / "node_modules").is_dir():
        bench.output(["npm", "ci", "--ignore-scripts", "--prefix", PEERS])
    for app in TASKS:
        measure(bench, app)


def measure(bench: Bench, app: str) -> None:
    path, steps = TASKS[app]

    def afresh(contender: Any) -> Tally:
        with bench.real_app(app) as url:
            tally: Tally = contender(bench, url + path, steps)
        return tally

    ours, playwright, shell, browser = bench.alternate(
        partial(afresh, retap_mcp),
        forgiving(partial(afresh, playwright_mcp)),
        partial(afresh, retap_shell),
        forgiving(partial(afresh, agent_browser)),
    )

    def tap(tallies: list[Tally]) -> list[float]:
        return [mean(tally.taps_ms) for tally in tallies]

    def text(tallies: list[Tally]) -> list[float]:
        return [sum(tally.text_bytes) / 1000 for tally in tallies]

    both = [(sum(tally.text_bytes) + tally.structure_bytes) / 1000 for tally in ours]
    rows = [
        Row("a tap, by MCP", "ms", tap(ours), "Playwright MCP", tap(playwright), at_most=0.5),
        Row("a tap, from the shell", "ms", tap(shell), SHELL_PEER, tap(browser), at_most=0.8),
        Row("of that, waiting for the app", "ms", [mean(it.waits_ms) for it in shell], SHELL_PEER, tap(browser)),
        Row("the task's text, by MCP", "kB", text(ours), "Playwright MCP", text(playwright), at_most=0.333),
        Row("the same with structured content", "kB", both, "Playwright MCP", text(playwright), at_most=0.333),
        Row("the task's text, from the shell", "kB", text(shell), "agent-browser", text(browser)),
        Row("the largest result", "kB", [max(tally.text_bytes) / 1000 for tally in ours], at_most=8),
    ]
    for row in rows:
        row.work = f"{app}: {row.work}"
        bench.report(row)
