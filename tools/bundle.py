"""Builds a zip that runs jobguard on a 64-bit Windows server with no Python and no internet.

It needs pip and micromamba, and runs on any system. The zip gets this Python's minor version, because
only that version can compile its .pyc files.
"""

import argparse
import compileall
import hashlib
import os
import py_compile
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
LAUNCHER = '@"%~dp0python.exe" -I -X utf8 -m jobguard %*\r\n'
UNUSED = (
    "conda-meta",
    "include",
    "libs",
    "Library",
    "Scripts",
    "Tools",
    "share",
    "bin",
    "etc",
    "Lib/test",
    "Lib/idlelib",
    "Lib/tkinter",
    "Lib/turtledemo",
    "Lib/ensurepip",
    "Lib/site-packages/bin",
    "DLLs/_tkinter.pyd",
    "**/*.pdb",
    "**/__pycache__",
    "tcl*.dll",
    "tk*.dll",
)


class BuildError(Exception):
    pass


def run(*command: str | Path, **environment: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", env=os.environ | environment)
    if done.returncode:
        raise BuildError(f"{' '.join(map(str, command))} failed:\n{(done.stdout + done.stderr)[-2000:]}")


def add_runtime(root: Path) -> None:
    if not shutil.which("micromamba"):
        raise BuildError("micromamba is not on PATH. It fetches the Windows build of Python from conda-forge.")
    where = ["--prefix", root, "--platform", "win-64", "--override-channels", "--channel", "conda-forge"]
    run(
        "micromamba",
        "create",
        "--yes",
        "--always-copy",
        *where,
        f"python={VERSION}",
        MAMBA_ADD_PIP_AS_PYTHON_DEPENDENCY="false",
    )
    # Beside python.exe, Windows finds these with no change to PATH.
    for library in (root / "Library" / "bin").glob("*.dll"):
        shutil.copyfile(library, root / library.name)


def add_packages(root: Path, wheels: Path, plugins: list[str], extras: list[str]) -> str:
    """Install jobguard and the plugins, with their dependencies. Returns jobguard's version."""
    pip = [sys.executable, "-m", "pip"]
    folders = [Path(each).resolve() for each in plugins if Path(each).is_dir()]
    with tempfile.TemporaryDirectory() as copies:
        # setuptools would leave a build folder in each source, and pack whatever an older one holds.
        leftovers = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__")
        sources = [
            shutil.copytree(each, Path(copies, str(at)), ignore=leftovers)
            for at, each in enumerate([PROJECT, *folders])
        ]
        run(*pip, "wheel", "--no-deps", "--wheel-dir", wheels, *sources)
    ours = next(wheels.glob("jobguard-*.whl"))
    wanted = [f"{ours}[{','.join(extras)}]" if extras else ours, *(set(wheels.iterdir()) - {ours})]
    wanted += [each for each in plugins if not Path(each).is_dir()]
    windows = ["--platform", "win_amd64", "--python-version", VERSION, "--only-binary", ":all:"]
    run(*pip, "install", "--no-compile", "--target", root / "Lib" / "site-packages", *windows, *wanted)
    return ours.name.split("-")[1]


def tidy_and_compile(root: Path) -> None:
    # direct_url.json holds a path on the machine that built the zip.
    for pattern in (*UNUSED, "Lib/site-packages/*.dist-info/direct_url.json"):
        for path in list(root.glob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    # Unzipping changes file times, and a step's account cannot write a new .pyc under Program Files.
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    compileall.compile_dir(root / "Lib", quiet=2, workers=0, invalidation_mode=unchecked, stripdir=root)
    (root / "jobguard.cmd").write_text(LAUNCHER, newline="")
    shutil.copytree(PROJECT / "policies", root / "starter-policies")
    # Some of conda's files are writable by everyone, which an unzip that keeps file modes would carry over.
    for path in root.rglob("*"):
        path.chmod(path.stat().st_mode & ~0o022)


def build(output: Path, plugins: list[str], extras: list[str]) -> Path:
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary, "runtime")
        add_runtime(root)
        name = f"jobguard-{add_packages(root, Path(temporary, 'wheels'), plugins, extras)}"
        tidy_and_compile(root)
        root.rename(root.with_name(name))
        archive = Path(shutil.make_archive(str(output / f"{name}-win64"), "zip", temporary, name))
    with archive.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    Path(f"{archive}.sha256").write_text(f"{digest}  {archive.name}\n")
    return archive


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plugin", action="append", default=[], help="a folder, a wheel or a requirement to include")
    parser.add_argument("--extra", action="append", default=[], help="an extra of jobguard, such as apprise")
    parser.add_argument("--output", type=Path, default=Path("dist"), help="the folder to write to (default: dist)")
    arguments = parser.parse_args()
    try:
        print(build(arguments.output.resolve(), arguments.plugin, arguments.extra))
    except BuildError as error:
        sys.exit(str(error))
