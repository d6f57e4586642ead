"""Waiting for another process to get somewhere."""

import time


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"Still false after {seconds} s: {condition}"
        time.sleep(0.02)
