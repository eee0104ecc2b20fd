"""Runs the tests of each project in projects/. To run one by itself:

pytest --ds tests.hosts.projects.common.settings tests/hosts/projects/common
"""

import os
import subprocess
import sys

import pytest
from django.db import connection

from tests.support.cluster import ROOT

NEED_POSTGRESQL = ("tenants", "triggers")


@pytest.mark.parametrize(
    ("project", "settings_module", "package"),
    [
        ("common", "settings", "parler"),
        ("tenants", "settings", "django_tenants"),
        ("caches", "cachalot_settings", "cachalot"),
        ("caches", "cacheops_settings", "cacheops"),
        ("multitenant", "settings", "django_multitenant"),
        ("triggers", "settings", "pghistory"),
    ],
)
def test_a_project_passes_its_tests(project, settings_module, package, require, require_package):
    require_package(package)
    if project in NEED_POSTGRESQL:
        require(connection.vendor == "postgresql", f"{package} needs PostgreSQL.")
    run = subprocess.run(
        [
            *(sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"),
            f"--ds=tests.hosts.projects.{project}.{settings_module}",
            f"tests/hosts/projects/{project}",
        ],
        cwd=ROOT,
        env={name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")},
        capture_output=True,
        text=True,
    )
    print(run.stdout, run.stderr)
    assert run.returncode == 0
