"""Waiting for evidence, so that no test sleeps for a guessed time."""

import time

ANYTHING_TRUE = object()


def wait_for(probe, *, equals=ANYTHING_TRUE, timeout=60, ignoring=()):
    """Call `probe` until its result is true, or equal to `equals`, and return that result.

    A failed assertion, or an exception listed in `ignoring`, means "not yet".
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            last = probe()
        except (AssertionError, *ignoring) as error:
            last = error
        else:
            if last if equals is ANYTHING_TRUE else last == equals:
                return last
        if time.monotonic() > deadline:
            wanted = "a true value" if equals is ANYTHING_TRUE else repr(equals)
            cause = last if isinstance(last, Exception) else None
            raise AssertionError(f"Waited {timeout} s for {wanted}; last got {last!r}") from cause
        time.sleep(0.1)
