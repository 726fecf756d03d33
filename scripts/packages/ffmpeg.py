"""Builds static libraries of x264 and of the little of FFmpeg that `retap-video` uses."""

import hashlib
import os
import shlex
import shutil
import tempfile
from importlib import import_module
from pathlib import Path

from platforms import OLDEST_GLIBC, OLDEST_MACOS, Platform
from support import Failure, output_of, say
from upstream import FFMPEG, SOURCES, X264

X264_OPTIONS = (
    "--enable-static",
    "--enable-pic",
    "--disable-cli",
    "--disable-opencl",
    "--bit-depth=8",
    "--chroma-format=420",
)
FFMPEG_OPTIONS = (
    "--disable-all",
    "--disable-autodetect",
    "--disable-debug",
    "--disable-network",
    "--enable-pic",
    "--enable-gpl",
    "--enable-libx264",
    "--enable-avcodec",
    "--enable-avformat",
    "--enable-swscale",
    "--enable-decoder=h264,mjpeg",
    "--enable-encoder=libx264",
    "--pkg-config-flags=--static",
    "--extra-cflags=-w",
)


def compiler_for(platform: Platform) -> list[str]:
    if platform.is_linux:
        # Zig can target any glibc, so the builder's own version does not matter.
        zig = Path(import_module("ziglang").__path__[0], "zig")
        return [str(zig), "cc", "-target", f"{platform.machine}-linux-gnu.{OLDEST_GLIBC}", "-g0"]
    return ["/usr/bin/cc", f"-mmacosx-version-min={OLDEST_MACOS}"]


def ffmpeg_options_for(platform: Platform) -> tuple[str, ...]:
    if platform.is_linux:
        # Zig has glibc's obsolete `sysctl` but not its header, so `configure` must not find the function.
        return (*FFMPEG_OPTIONS, "--extra-cflags=-Dsysctl=no_sysctl")
    return FFMPEG_OPTIONS


def pkg_config_variables(prefix: Path) -> dict[str, str]:
    """Hides every library but those under `prefix`."""
    return {"PKG_CONFIG_LIBDIR": str(prefix / "lib/pkgconfig"), "PKG_CONFIG_PATH": ""}


def build(platform: Platform, work: Path) -> Path:
    """Returns the folder that the libraries are installed in. They are built again only when the recipe changes."""
    ffmpeg_options = ffmpeg_options_for(platform)
    recipe = repr((SOURCES, X264_OPTIONS, ffmpeg_options, compiler_for(platform), platform))
    prefix = work / f"ffmpeg-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    finished = prefix / "finished"
    if finished.exists():
        return prefix
    if any(character.isspace() for character in str(prefix)):
        raise Failure(f"FFmpeg cannot be built under a path with a space; set CARGO_TARGET_DIR to another: {work}")
    shutil.rmtree(prefix, ignore_errors=True)

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        compiler = folder / "cc"
        compiler.write_text(f'#!/bin/sh\nexec {shlex.join(compiler_for(platform))} "$@"\n')
        compiler.chmod(0o755)
        environment = {**os.environ, **pkg_config_variables(prefix), "CC": str(compiler)}
        for source, options in ((X264, X264_OPTIONS), (FFMPEG, (*ffmpeg_options, f"--cc={compiler}"))):
            tree = source.unpack(work / "sources", folder)
            say(f"building {source.top_folder}")
            output_of("./configure", f"--prefix={prefix}", *options, cwd=tree, env=environment)
            output_of("make", f"-j{os.cpu_count() or 1}", cwd=tree, env=environment)
            output_of("make", "install", cwd=tree, env=environment)
    finished.touch()
    return prefix
