"""What every part of the packaging shares: the checkout, failures, programs and tar files."""

import subprocess
import sys
import tarfile
import tomllib
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION: str = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
DESCRIPTION: str = tomllib.loads((ROOT / "cli/Cargo.toml").read_text())["package"]["description"]
README = ROOT / "scripts/packages/registry-page.md"
FAILURE_LINES = 30
CACHE_FOLDERS = {"__pycache__", "node_modules"}


class Failure(Exception):
    """Says what failed and what to do next."""


def say(message: str) -> None:
    print(f"package: {message}", file=sys.stderr, flush=True)


def output_of(*command: str | Path, cwd: Path = ROOT, env: Mapping[str, str] | None = None) -> str:
    """Runs a program to its end. What it printed is shown only if it fails."""
    try:
        done = subprocess.run(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}; run `scripts/setup package`") from error
    if done.returncode != 0:
        last_lines = done.stdout.splitlines()[-FAILURE_LINES:] + done.stderr.splitlines()[-FAILURE_LINES:]
        raise Failure("\n".join([f"{command[0]} exited with {done.returncode}:", *last_lines]))
    return done.stdout


def write_files(folder: Path, texts: Mapping[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text)


def write_tar(destination: Path, top: str, members: Mapping[str, Path]) -> Path:
    """Writes files and folders under the folder `top` of a .tar.gz, readable by all and owned by nobody."""

    def normalised(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if Path(entry.name).name in CACHE_FOLDERS:
            return None
        entry.uid = entry.gid = 0
        entry.uname = entry.gname = ""
        entry.mode = 0o755 if entry.isdir() or entry.mode & 0o100 else 0o644
        return entry

    with tarfile.open(destination, "w:gz", compresslevel=6, dereference=True) as archive:
        for name, path in members.items():
            archive.add(path, f"{top}/{name}", filter=normalised)
    return destination


def files_in(folder: Path) -> dict[str, Path]:
    return {path.name: path for path in sorted(folder.iterdir())}
