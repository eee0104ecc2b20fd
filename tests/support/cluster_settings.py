"""Settings of the processes that `Cluster` starts."""

import os
import pickle
from pathlib import Path

from tests.settings import *  # noqa: F403

globals().update(pickle.loads(Path(os.environ["TEST_SETTINGS_FILE"]).read_bytes()))
