"""The npm packages: `retap`, which is a launcher, and one optional dependency of it for each platform's binaries."""

import json
from pathlib import Path

from notices import licence_expression, repository_url
from platforms import PLATFORMS, Platform
from support import DESCRIPTION, README, ROOT, VERSION, files_in, write_files, write_tar


def write_package(name: str, fields: dict[str, object], members: dict[str, Path], stage: Path) -> Path:
    manifest = {"name": name, "version": VERSION, **fields}
    if repository := repository_url():
        manifest["repository"] = {"type": "git", "url": f"git+{repository}.git"}
    # This is the name that `npm pack` would give it.
    stem = f"{name.removeprefix('@').replace('/', '-')}-{VERSION}"
    write_files(stage / stem, {"package.json": json.dumps(manifest, indent=2) + "\n"})
    return write_tar(stage / f"{stem}.tgz", "package", {**files_in(stage / stem), **members})


def write_launcher(stage: Path) -> Path:
    fields: dict[str, object] = {
        "description": DESCRIPTION,
        "license": "MIT",
        "bin": {"retap": "retap.cjs"},
        "engines": {"node": ">=18"},
        "optionalDependencies": {platform.npm_package: VERSION for platform in PLATFORMS},
    }
    members = {"retap.cjs": ROOT / "scripts/packages/retap.cjs", "README.md": README, "LICENSE": ROOT / "LICENSE"}
    return write_package("retap", fields, members, stage)


def write_binaries(platform: Platform, contents: dict[str, Path], stage: Path) -> Path:
    fields: dict[str, object] = {
        "description": f"The binaries of retap for {platform.system} on {platform.node_cpu}",
        "license": licence_expression("bin/retap-video" in contents),
        "os": [platform.system],
        "cpu": [platform.node_cpu],
        # Yarn would otherwise keep the binaries in a zip, from which they cannot be run.
        "preferUnplugged": True,
        "publishConfig": {"access": "public"},
    }
    if platform.is_linux:
        fields["libc"] = ["glibc"]
    return write_package(platform.npm_package, fields, contents, stage)
