"""Recording and reading runs, short and long."""

import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from harness import REPOSITORY, VIEWPORT, Bench, Command
from table import Row

# Every tap fetches and redraws a table, so every step makes a screen, a request and a keyframe.
SITE = REPOSITORY / "tests/fixtures/ledger"
# For the long runs, so that 3,000 steps take minutes. No row compares runs of two viewports.
SMALL_VIEWPORT = "480x360"


@dataclass
class Recording:
    bundle: Path
    peak_megabytes: float
    sealing_ms: float


def record(bench: Bench, url: str, steps: int, viewport: str) -> Recording:
    flow = bench.folder / "flow.json"
    flow.write_text(json.dumps({"url": url, "steps": [{"tap": "Next"}] * steps}))
    peak_megabytes = bench.peak_megabytes(bench.retap("run", flow, "--viewport", viewport))
    bundle = bench.newest_run()
    # Sealing lasts from the end of the last step until the checked file is given its name.
    audit = bench.json("verify", bundle, "--audit")
    began_ms = datetime.fromisoformat(audit["provenance"]["createdAt"]).timestamp() * 1000
    sealing_ms = bundle.stat().st_ctime * 1000 - began_ms - audit["steps"][-1]["endMs"]
    return Recording(bundle, peak_megabytes, sealing_ms)


def run(bench: Bench) -> None:
    with bench.static_site(SITE) as url:
        full_size = record(bench, url, 30, VIEWPORT)
        short, middling, long = (record(bench, url, steps, SMALL_VIEWPORT) for steps in (30, 300, 3000))

    def beside(work: str, ours: Command, peer: str, theirs: Command, at_most: float, rounds: int) -> None:
        mine, other = bench.alternate(
            lambda: bench.milliseconds(ours), lambda: bench.milliseconds(theirs), rounds=rounds
        )
        bench.report(Row(work, "ms", mine, peer, other, at_most=at_most))

    def seek(recording: Recording, screen: int) -> Command:
        return bench.retap("look", recording.bundle, "--at", str(screen), "--out", "retap.png")

    video = zipfile.ZipFile(full_size.bundle).extract("video/0.mp4", bench.new_folder())
    moment = bench.json("look", full_size.bundle)["screens"][19]["atMs"] / 1000
    ffmpeg = ["ffmpeg", "-nostdin", "-y", "-ss", str(moment), "-i", video, "-frames:v", "1", "ffmpeg.png"]
    many = bench.rounds * 4
    beside("`look RUN --at N`", seek(full_size, 20), "`ffmpeg -ss` on the same video", ffmpeg, 0.5, many)
    beside("`look RUN --at N` in 3,000 steps", seek(long, 2000), "the same in 30", seek(short, 20), 1.5, many)

    commands: dict[str, Callable[[Path], Command]] = {
        "`diff` of a run with itself": lambda run: bench.retap("diff", run, run),
        "`report`": lambda run: bench.retap("report", run),
        "`verify --audit`": lambda run: bench.retap("verify", run, "--audit"),
    }
    peer = "the same at 300"
    for work, command in commands.items():
        beside(f"{work} at 3,000 steps", command(long.bundle), peer, command(middling.bundle), 12, bench.rounds)
    bench.report(Row("Sealing 3,000 steps, once", "ms", [long.sealing_ms], peer, [middling.sealing_ms], at_most=12))
    work = "Peak memory while recording 3,000 steps, once"
    bench.report(Row(work, "MB", [long.peak_megabytes], peer, [middling.peak_megabytes], at_most=1.2))
    bench.report(Row(work, "MB", [long.peak_megabytes], at_most=200))
