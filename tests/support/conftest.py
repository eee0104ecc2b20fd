from tests.support.oracle import oracle  # noqa: F401
