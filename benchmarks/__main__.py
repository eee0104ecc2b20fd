import os
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import django

# So that databases are dropped and processes ended, as after Ctrl-C.
signal.signal(signal.SIGTERM, signal.default_int_handler)

with TemporaryDirectory(prefix="webhooks-bench-") as scratch:
    os.environ["DJANGO_SETTINGS_MODULE"] = "benchmarks.settings"
    os.environ["BENCH_CA"] = str(Path(scratch, "ca.pem"))
    django.setup()

    from benchmarks.cli import main

    sys.exit(main(Path(scratch)))
