"""Writes the results as JSON, as a Markdown table and as a chart."""

import json
import platform
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import psutil
from django_q.conf import Conf as QConf

from benchmarks import chart
from benchmarks.harness import processes
from benchmarks.harness.bench import Bench
from benchmarks.scenarios.drains import OURS, PEERS

PACKAGES = ["django", "django-q2", "djangorestframework", "psycopg", "pymysql", "pycurl"]


def write(bench: Bench, failed: list[str]) -> None:
    about = _about(bench, failed)
    rows = [asdict(row) | {"median": row.median, "verdict": row.verdict} for row in bench.rows]
    files = {
        "results.json": json.dumps({**about, "rows": rows}, indent=2, ensure_ascii=False),
        "results.md": _markdown(bench, about),
    }
    names = [f"Drain: {name}" for name in (OURS, *(name for name, _ in PEERS.values()))]
    if bars := {n.partition(": ")[2]: row.median for n in names if (row := bench.reported(n))}:
        files["drain.svg"] = chart.bars("Deliveries per second: 50 endpoints, 1 KB", bars)
    for name, text in files.items():
        (bench.output / name).write_text(f"{text}\n", encoding="utf-8")
    print(f"Wrote {', '.join(files)} in {bench.output}.")


def _about(bench: Bench, failed: list[str]) -> dict[str, Any]:
    lines = processes.output_of(["lscpu"], {"LC_ALL": "C"}).splitlines()
    model = next((line.partition(":")[2].strip() for line in lines if "Model name" in line), "")
    return {
        "date": datetime.now(UTC).isoformat(timespec="minutes"),
        "runs": len(bench.runs),
        "scale": bench.scale,
        "failed scenarios": failed,
        "machine": {
            "processor": f"{model} {platform.machine()}",
            "cores": psutil.cpu_count(),
            "memory GB": round(psutil.virtual_memory().total / 1e9),
            "django-q workers": QConf.WORKERS,
        },
        "versions": {
            "Linux": platform.release(),
            "Python": platform.python_version(),
            **bench.databases.versions,
            **{name: version(name) for name in PACKAGES},
            **bench.versions,
        },
    }


def _markdown(bench: Bench, about: dict[str, Any]) -> str:
    lines = ["| Work | Median | Spread | Target | Result | Details |", "|---|--:|--:|---|---|---|"]
    for row in bench.rows:
        cells = [row.name, row.measured, row.spread, row.target or "", row.verdict, row.detail]
        lines.append(f"| {' | '.join(map(str, cells))} |")
    lines.append("")
    for topic, facts in about.items():
        if isinstance(facts, dict):
            facts = [f"{name} {value}" for name, value in facts.items()]
        if facts:
            text = ", ".join(facts) if isinstance(facts, list) else facts
            lines.append(f"- {topic.capitalize()}: {text}")
    return "\n".join(lines)
