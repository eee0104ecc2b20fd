"""`python -m faults`. Exits with 1 on a breach, and 2 if the run could not be completed."""

import os
import shutil
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import django

from faults.checker.verdict import judge
from faults.environment import Environment, create_environment
from faults.options import Options, parse_options
from faults.report import report
from faults.servers.waiting import Cancelled, SetupError, cancelled


def main() -> int:
    options = parse_options()
    # A flag, not an exception, so that no signal can cut the cleaning up short.
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda *_: cancelled.set())
    print(f"Seed {options.seed}. Starting the servers.", flush=True)
    with TemporaryDirectory(prefix="faults-") as folder:
        try:
            return run(options, create_environment(folder))
        except Cancelled:
            print("Interrupted.", file=sys.stderr)
        except SetupError as error:
            print(f"The run could not be completed. {error}", file=sys.stderr)
        finally:
            if options.logs:
                copy_logs(Path(folder), options.logs)
    return 2


def run(options: Options, env: Environment) -> int:
    os.environ["DJANGO_SETTINGS_MODULE"] = "faults.host.settings"
    os.environ.pop("Q_CLUSTER_NAME", None)
    django.setup()
    from faults.soak import soak  # It needs the models.

    records = soak(options)
    verdict = judge(records)
    rolled_back = sum(entry["orders"] for entry in env.read_log("rollbacks"))
    print(*report(records, verdict, rolled_back), sep="\n")
    return 1 if verdict.breaches else 0


def copy_logs(folder: Path, destination: Path) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    for log in [*folder.glob("*.log"), *folder.glob("*.jsonl")]:
        shutil.copy(log, destination)


if __name__ == "__main__":
    sys.exit(main())
