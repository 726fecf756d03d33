"""The licence files that go into every package."""

import os
import sys
import textwrap
from pathlib import Path

from support import ROOT, VERSION, output_of
from upstream import FFMPEG, X264

SOURCE_ARCHIVE = f"retap-{VERSION}-source.tar.gz"


def licence_expression(has_video: bool) -> str:
    return "MIT AND GPL-3.0-or-later" if has_video else "MIT"


def repository_url() -> str | None:
    """It is known only in a workflow."""
    if repository := os.environ.get("GITHUB_REPOSITORY"):
        return f"{os.environ.get('GITHUB_SERVER_URL', 'https://github.com')}/{repository}"
    return None


def helper_notice() -> str:
    if repository := repository_url():
        place = f"{repository}/releases/download/v{VERSION}/{SOURCE_ARCHIVE}"
    else:
        place = f"{SOURCE_ARCHIVE}, which was built with this package. Whoever distributes the package must offer it."
    paragraphs = [
        f"retap-video holds {FFMPEG.top_folder} and {X264.top_folder}, both unchanged and statically linked. "
        "They are the copyright of the FFmpeg developers and of the x264 project, and are under the GNU General "
        "Public License, version 2 or later. Through FFmpeg, the program is based in part on the work of the "
        "Independent JPEG Group.",
        "You may use, change and distribute retap-video under version 3 or later of that licence, which is in "
        "COPYING.retap-video. It comes with no warranty. retap is a separate program, and is under the MIT licence.",
        f"The complete source of retap-video, with FFmpeg, x264, the crates and the build scripts, is {place}",
    ]
    wrapped = [textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False) for text in paragraphs]
    return "\n\n".join(wrapped) + "\n"


def collect(has_video: bool, sources: Path) -> dict[str, str]:
    """Returns the text of each file by its name."""
    features = [] if has_video else ["--no-default-features"]
    texts = {
        "LICENSE": (ROOT / "LICENSE").read_text(),
        "THIRD-PARTY.txt": output_of(sys.executable, ROOT / "scripts/licences.py", *features),
    }
    if has_video:
        gpl, ffmpeg_terms = FFMPEG.read(sources, "COPYING.GPLv3", "LICENSE.md")
        texts["COPYING.retap-video"] = gpl
        texts["NOTICE.retap-video"] = f"{helper_notice()}\n{'=' * 80}\nFFmpeg's own terms\n\n{ffmpeg_terms}"
    return texts
