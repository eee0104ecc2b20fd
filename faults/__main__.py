"""`python -m faults`. Exits with 1 on a breach, and 2 if the run could not be completed."""

import os
import shutil
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import django

from faults.ledger.verdict import judge
from faults.options import Options, parse_options
from faults.report import report
from faults.rig.waiting import CalledOff, RigError, called_off
from faults.site import Site, found_site


def main() -> int:
    options = parse_options()
    # A flag, not an exception, so that no signal can cut the cleaning up short.
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda *_: called_off.set())
    print(f"Seed {options.seed}. Starting the servers.", flush=True)
    with TemporaryDirectory(prefix="faults-") as folder:
        try:
            return run(options, found_site(folder))
        except CalledOff:
            print("Interrupted.", file=sys.stderr)
        except RigError as error:
            print(f"The run could not be completed. {error}", file=sys.stderr)
        finally:
            if options.logs:
                copy_logs(Path(folder), options.logs)
    return 2


def run(options: Options, site: Site) -> int:
    os.environ["DJANGO_SETTINGS_MODULE"] = "faults.host.settings"
    os.environ.pop("Q_CLUSTER_NAME", None)
    django.setup()
    from faults.soak import soak  # It needs the models.

    books = soak(options)
    verdict = judge(books)
    rolled_back = sum(note["orders"] for note in site.notes("rollbacks"))
    print(*report(books, verdict, rolled_back), sep="\n")
    return 1 if verdict.breaches else 0


def copy_logs(folder: Path, destination: Path) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    for log in [*folder.glob("*.log"), *folder.glob("*.jsonl")]:
        shutil.copy(log, destination)


if __name__ == "__main__":
    sys.exit(main())
