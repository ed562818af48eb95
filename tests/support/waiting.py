"""Waiting for a condition, so that no test has to guess how long something takes."""

import time

PATIENCE = 60


def until(condition):
    """Returns the first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return found
