"""The peers' Python environments. A package that is already there is not fetched again."""

import sys
from collections.abc import Iterable
from pathlib import Path

from .machine import run, say

SITE_PACKAGES = "import sysconfig; print(sysconfig.get_path('purelib'))"


def install(folder: Path, packages: Iterable[str], python: str | Path = sys.executable) -> Path:
    """Makes the environment with `python` if it is missing, and returns its interpreter."""
    packages = sorted(set(packages))
    if not (folder / "bin/pip").exists():
        run([python, "-m", "venv", folder])
    if packages:
        say(f"Installing {', '.join(packages)} in {folder}")
        run([folder / "bin/pip", "install", "--quiet", *packages])
    return folder / "bin/python"


def install_over(shared: str | Path, folder: Path, packages: Iterable[str]) -> Path:
    """An environment that takes from the interpreter `shared` whatever it lacks, so that PyTorch is installed once."""
    python = install(folder, packages, shared)
    theirs, ours = (run([each, "-c", SITE_PACKAGES]).strip() for each in (shared, python))
    Path(ours, "shared.pth").write_text(theirs + "\n")
    return python
