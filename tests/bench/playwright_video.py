"""Lets Playwright Test record video, for the benchmarks that stand beside it."""

import json
import shutil
import sys

from harness import REPOSITORY, Bench, BenchmarkFailed

RECORDING = "Playwright with trace and video"


def use_system_ffmpeg(bench: Bench) -> None:
    """Playwright records video only with an ffmpeg in its own download folder."""
    ffmpeg = shutil.which("ffmpeg")
    if ffmpeg is None:
        raise BenchmarkFailed("ffmpeg is not on PATH")
    downloads = json.loads((REPOSITORY / "node_modules/playwright-core/browsers.json").read_text())["browsers"]
    revision = next(download["revision"] for download in downloads if download["name"] == "ffmpeg")
    folder = bench.new_folder()
    link = folder / f"ffmpeg-{revision}" / ("ffmpeg-mac" if sys.platform == "darwin" else "ffmpeg-linux")
    link.parent.mkdir()
    link.symlink_to(ffmpeg)
    bench.environment["PLAYWRIGHT_BROWSERS_PATH"] = str(folder)
