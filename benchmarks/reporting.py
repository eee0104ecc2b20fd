"""Every row of a run, as JSON and as Markdown."""

import json
import platform
import ssl
import sysconfig
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import chain
from typing import Any

import psutil

from benchmarks.harness import processes
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require
from benchmarks.harness.results import Row, Target

PACKAGES = ["django", "django-q2", "psycopg", "uvloop"]
OPTIMISATIONS = {"--enable-optimizations": "PGO", "--with-lto": "LTO"}


def write(bench: Bench) -> None:
    rows = {name: [asdict(row) for row in rows] for name, rows in bench.rows.items()}
    results = {
        "scale": bench.scale,
        "versions": versions(bench),
        "failures": bench.failures,
        "durations": bench.durations,
        "rows": rows,
    }
    text = json.dumps(results, indent=2, ensure_ascii=False)
    (bench.output / "results.json").write_text(f"{text}\n", encoding="utf-8")
    lines = ["| Work | Median | Spread | Target | Result | Details |", "|---|--:|--:|---|---|---|"]
    for row in chain(*bench.rows.values()):
        cells = [row.name, row.measured, row.spread, row.target or "", row.verdict, row.detail]
        lines.append(f"| {' | '.join(map(str, cells))} |")
    lines += ["", f"{machine(bench)} The scale is {bench.scale:g}.", ""]
    lines += [f"- `{name}` failed. {error}" for name, error in bench.failures.items()]
    (bench.output / "results.md").write_text("\n".join(lines), encoding="utf-8")


def read(bench: Bench) -> None:
    results = json.loads((bench.output / "results.json").read_text(encoding="utf-8"))
    require(results["scale"] == bench.scale, f"The last run had a scale of {results['scale']}.")
    python = results["versions"]["Python"]
    require(python == _python(), f"The last run was on Python {python}.")
    bench.versions = results["versions"]
    bench.failures = results["failures"]
    bench.durations = results["durations"]
    bench.rows = {name: list(map(_row, rows)) for name, rows in results["rows"].items()}


def machine(bench: Bench) -> str:
    lines = processes.output_of(["lscpu"], {"LC_ALL": "C"}).splitlines()
    model = next((line.partition(":")[2].strip() for line in lines if "Model name" in line), "")
    memory = round(psutil.virtual_memory().total / 2**30)
    software = ", ".join(f"{name} {number}" for name, number in versions(bench).items())
    return (
        f"Measured on {datetime.now(UTC):%Y-%m-%d}, on {psutil.cpu_count()} {model} cores with "
        f"{memory} GiB. {software}."
    )


def versions(bench: Bench) -> dict[str, str]:
    return {
        "Python": _python(),
        "OpenSSL": ssl.OPENSSL_VERSION.split()[1],
        **{name: version(name) for name in PACKAGES},
        **bench.databases.versions,
        **bench.versions,
    }


def _python() -> str:
    options = sysconfig.get_config_var("CONFIG_ARGS")
    built_with = [name for option, name in OPTIMISATIONS.items() if option in options]
    return f"{platform.python_version()} ({' and '.join(built_with) or 'no PGO or LTO'})"


def _row(fields: dict[str, Any]) -> Row:
    target = fields.pop("target")
    return Row(**fields, target=target and Target(**target))
