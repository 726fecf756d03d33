"""Builds retap's packages for systems like this one, and prints their paths."""

import argparse
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import archives
import ffmpeg
import notices
import npm_packages
import portability
import wheel
from platforms import Platform, this_platform
from support import ROOT, Failure, files_in, say, write_files

EXIT_FAILURE = 2
EXIT_INTERRUPTED = 130


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/package", description=__doc__, allow_abbrev=False)
    parser.add_argument("--no-video", action="store_true", help="leave out retap-video, and with it FFmpeg and the GPL")
    parser.add_argument("--binaries", type=Path, metavar="DIR", help="pack the binaries in DIR, and make no wheel")
    parser.add_argument("--out", type=Path, metavar="DIR", default=ROOT / "target/package", help="where they go")
    return parser.parse_args()


def check_given_binaries(folder: Path, has_video: bool, platform: Platform) -> None:
    if not (folder / "retap").is_file():
        raise Failure(f"--binaries names a folder with no retap in it: {folder}")
    try:
        portability.check(folder / "retap", platform)
    except Failure as failure:
        say(f"warning: these packages may not run elsewhere: {failure}")
    # The notices and the source archive would be wrong for a helper that links another FFmpeg.
    try:
        if has_video:
            portability.check(folder / "retap-video", platform)
    except Failure as failure:
        raise Failure(f"{failure}; leave out --binaries, or add --no-video") from failure


def build_packages(given_binaries: Path | None, has_video: bool, stage: Path) -> list[Path]:
    platform = this_platform()
    work = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "packaging"
    programs = ["retap", "retap-video"] if has_video else ["retap"]
    if given_binaries:
        check_given_binaries(given_binaries, has_video, platform)
    licences = notices.collect(has_video, work / "sources")
    write_files(stage / "licences", licences)

    wheels = []
    binaries = given_binaries
    if binaries is None:
        libraries = ffmpeg.build(platform, work) if has_video else None
        wheels.append(wheel.build(platform, libraries, licences, stage / "wheel"))
        binaries = wheel.extract_binaries(wheels[0], stage / "bin")
        for program in programs:
            portability.check(binaries / program, platform)

    contents = {f"bin/{program}": binaries / program for program in programs} | files_in(stage / "licences")
    packages = [
        archives.write_binaries(platform, contents, stage),
        npm_packages.write_launcher(stage),
        npm_packages.write_binaries(platform, contents, stage),
        *wheels,
    ]
    if has_video:
        packages.append(archives.write_source(work / "sources", stage))
    return packages


def main() -> int:
    arguments = parse_arguments()
    given_binaries = arguments.binaries.resolve() if arguments.binaries else None
    out = arguments.out.resolve()
    # SIGTERM then unwinds as Ctrl-C does, which removes the temporary folders.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as stage:
            for package in build_packages(given_binaries, not arguments.no_video, Path(stage)):
                print(shutil.move(package, out / package.name))
    except (Failure, OSError) as failure:
        say(str(failure))
        return EXIT_FAILURE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return 0


if __name__ == "__main__":
    sys.exit(main())
