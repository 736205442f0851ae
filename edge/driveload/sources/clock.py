"""The drive's clock. Tests substitute any object with these three methods."""

import time
from collections.abc import Callable

from driveload.core.records import SECOND


class Clock:
    """Monotonic nanoseconds since the clock was made."""

    def __init__(self) -> None:
        self._start = time.monotonic_ns()

    def now(self) -> int:
        return time.monotonic_ns() - self._start

    def sleep_until(self, t: int) -> None:
        while (remaining := t - self.now()) > 0:
            time.sleep(remaining / SECOND)

    def wall(self) -> int:
        """Nanoseconds since 1970, as the kernel stamps frames. Unlike `now`, it may step either way."""
        return time.time_ns()


# Waits until a time on the clock: by sleeping, or by serving clients meanwhile.
Wait = Callable[[Clock, int], None]
