from example_project.settings import *  # noqa: F403
