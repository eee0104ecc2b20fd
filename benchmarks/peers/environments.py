"""Each peer is installed once, in a folder of its own."""

import json
import shutil
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import processes

FOLDER = processes.ROOT / "build" / "peers"


def ensure(name: str, wanted: list[str], install: Callable[[Path], None]) -> Path:
    """Installs again whenever `wanted` differs from the last time."""
    folder = FOLDER / name
    receipt = folder / "installed.json"
    if not receipt.exists() or json.loads(receipt.read_text()) != wanted:
        print(f"Installing {name} in {folder}.", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        install(folder)
        receipt.write_text(json.dumps(wanted))
    return folder


def shared_requirements() -> list[str]:
    """Our own Django where the peers support it, so that it costs every sender the same."""
    django = version("django") if version("django").startswith("5.") else "5.2.*"
    return [f"django=={django}", f"psycopg[binary]=={version('psycopg')}"]


def pip_install(folder: Path, requirements: list[str]) -> None:
    processes.output_of([sys.executable, "-m", "venv", folder / "venv"])
    pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    processes.output_of([python(folder), *pip, *requirements], cwd=folder)


def python(folder: Path) -> Path:
    return folder / "venv" / "bin" / "python"
