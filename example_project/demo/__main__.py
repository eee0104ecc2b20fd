import argparse
import os
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import django

from django_webhooks.listener import ensure_certificate
from example_project.demo.processes import DemoFailed, choose_port

STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make demo ARGS=", description="Runs the example.")
    parser.add_argument("--once", action="store_true", help="exit after the deliveries")
    parser.add_argument("--port", type=int, help="of the web server; 8000 or any that is free")
    parser.add_argument("--language", choices=["pt-br", "en"], default="pt-br", type=str.lower)
    return parser.parse_args()


def interrupt(*args: object) -> None:
    # A second Ctrl-C must not cut the clean-up short.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def run(options: argparse.Namespace, directory: Path) -> None:
    port = choose_port(options.port)
    certificate = ensure_certificate(directory)
    for name in ("DJANGO_SECRET_KEY", "Q_CLUSTER_NAME"):
        os.environ.pop(name, None)
    os.environ.update(
        DJANGO_SETTINGS_MODULE="example_project.demo.settings",
        DATABASE_URL=f"sqlite:///{directory / 'demo.sqlite3'}",
        DEMO_CA_BUNDLE=str(certificate.ca_path),
        DEMO_LANGUAGE=options.language,
        DEMO_SITE_URL=f"http://127.0.0.1:{port}",
    )
    django.setup()
    from example_project.demo.tour import Tour  # It needs the models.

    Tour(directory, certificate, port).run(once=options.once)


def main() -> str | None:
    """Returns what went wrong, if anything."""
    options = parse_arguments()
    for number in STOP_SIGNALS:
        signal.signal(number, interrupt)
    try:
        with TemporaryDirectory(prefix="django-webhooks-demo-") as directory:
            run(options, Path(directory))
    except DemoFailed as failure:
        return str(failure)
    except KeyboardInterrupt:
        return "Stopped before the end." if options.once else None
    return None


if __name__ == "__main__":
    sys.exit(main())
