"""Waits for a condition, so that no test depends on how fast the machine is."""

import time

PATIENCE = 120  # seconds: only a test that fails waits this long


def wait_until(what, condition, timeout=PATIENCE):
    """Returns the first true result of condition()."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result
