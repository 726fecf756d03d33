"""Reading runs, short and long."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path

from harness import VIEWPORT, Bench, Command
from table import Row

# Every tap fetches and redraws a table, so every step makes a screen, a request and a keyframe.
PAGE = Path(__file__).with_name("ledger.html")


def run(bench: Bench) -> None:
    site = bench.new_folder()
    (site / "index.html").write_bytes(PAGE.read_bytes())
    runs: dict[int, Path] = {}
    memory: dict[int, float] = {}
    with bench.static_site(site) as url:
        for steps in (30, 300, 3000):
            flow = bench.folder / f"{steps}.json"
            flow.write_text(json.dumps({"url": url, "steps": [{"tap": "Next"}] * steps}))
            memory[steps] = bench.peak_megabytes(bench.retap("run", flow, "--viewport", VIEWPORT))
            runs[steps] = bench.newest_run()

    def beside(work: str, ours: Command, peer: str, theirs: Command, at_most: float) -> None:
        mine, other = bench.alternate(lambda: bench.milliseconds(ours), lambda: bench.milliseconds(theirs))
        bench.report(Row(work, "ms", mine, peer, other, at_most=at_most))

    def seek(steps: int) -> Command:
        return bench.retap("look", runs[steps], "--at", str(steps * 2 // 3), "--out", "retap.png")

    video = zipfile.ZipFile(runs[30]).extract("video/0.mp4", bench.new_folder())
    moment = bench.json("look", runs[30])["screens"][19]["atMs"] / 1000
    ffmpeg = ["ffmpeg", "-y", "-ss", str(moment), "-i", video, "-frames:v", "1", "ffmpeg.png"]
    beside("`look RUN --at N`", seek(30), "`ffmpeg -ss` on the same video", ffmpeg, 0.5)
    beside("`look RUN --at N` in 3,000 steps", seek(3000), "the same in 30", seek(30), 1.5)

    commands: dict[str, Callable[[Path], Command]] = {
        "`diff` of a run with itself": lambda run: bench.retap("diff", run, run),
        "`report`": lambda run: bench.retap("report", run),
        "`verify --audit`": lambda run: bench.retap("verify", run, "--audit"),
        "`bundle export`": lambda run: bench.retap("bundle", "export", run, "--out", "copy.retap"),
    }
    for work, command in commands.items():
        beside(f"{work} at 3,000 steps", command(runs[3000]), "the same at 300", command(runs[300]), 12)
    work = "Peak memory while recording 3,000 steps"
    bench.report(Row(work, "MB", [memory[3000]], "the same at 300", [memory[300]], at_most=1.5))
    bench.report(Row(work, "MB", [memory[3000]], at_most=200))
