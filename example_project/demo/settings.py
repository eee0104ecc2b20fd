"""The example's settings, with what `__main__` chose for this run."""

import os

from example_project.settings import *  # noqa: F403
from example_project.settings import WEBHOOKS

LANGUAGE_CODE = os.environ["DEMO_LANGUAGE"]
SITE_URL = WEBHOOKS["BASE_URL"] = os.environ["DEMO_SITE_URL"]
WEBHOOKS["CA_BUNDLE"] = os.environ["DEMO_CA_BUNDLE"]
