"""Compiles the binaries into a Python wheel with maturin. The other packages take their binaries from it."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import ffmpeg
from notices import licence_expression
from platforms import OLDEST_GLIBC, OLDEST_MACOS, Platform
from support import DESCRIPTION, README, ROOT, Failure, write_files


def project_file(has_video: bool, notices: dict[str, str]) -> str:
    # A JSON string, list or boolean is also a TOML one.
    return f"""
[build-system]
requires = ["maturin>=1,<2"]
build-backend = "maturin"

[project]
name = "retap"
dynamic = ["version"]
description = {json.dumps(DESCRIPTION)}
readme = "README.md"
license = {json.dumps(licence_expression(has_video))}
license-files = {json.dumps(list(notices))}

[tool.maturin]
bindings = "bin"
manifest-path = {json.dumps(str(ROOT / "cli/Cargo.toml"), ensure_ascii=False)}
no-default-features = {json.dumps(not has_video)}
auditwheel = "check"
# Its list would hold the builder's paths, and lack FFmpeg and x264.
sbom.rust = false
"""


def build(platform: Platform, libraries: Path | None, notices: dict[str, str], stage: Path) -> Path:
    """`libraries` is the folder of the static FFmpeg. Without it, the wheel has no `retap-video`."""
    project = project_file(libraries is not None, notices)
    write_files(stage, {**notices, "pyproject.toml": project, "README.md": README.read_text()})

    environment = dict(os.environ)
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    command = ["maturin", "build", "--release", "--locked", "--target", platform.rust_target, "--out", "."]
    if libraries:
        environment.update(ffmpeg.pkg_config_variables(libraries))
        environment.pop("FFMPEG_DIR", None)
        # On macOS this feature also links obsolete frameworks, and the linker takes a static library without it.
        if platform.is_linux:
            command += ["--features", "ffmpeg-next/static"]
    if platform.is_linux:
        command += ["--zig", "--compatibility", f"manylinux_{OLDEST_GLIBC.replace('.', '_')}"]
    else:
        environment["MACOSX_DEPLOYMENT_TARGET"] = OLDEST_MACOS
    if subprocess.run(command, cwd=stage, env=environment, stdout=sys.stderr).returncode != 0:
        raise Failure("maturin could not build the wheel; its reason is above")
    return next(stage.glob("*.whl"))


def extract_binaries(wheel: Path, folder: Path) -> Path:
    folder.mkdir()
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if ".data/scripts/" in name:
                binary = folder / Path(name).name
                with archive.open(name) as content, binary.open("wb") as file:
                    shutil.copyfileobj(content, file)
                binary.chmod(0o755)
    return folder
