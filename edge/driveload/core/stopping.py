"""The signals that ask a process to end, and the ways in which a command takes them."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_TIDYING_S = 3  # `timeout` and a closing terminal signal twice, and the second must not cut the tidying short


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def signals_interrupt() -> Iterator[None]:
    """SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that unfinished files and workers go."""
    last = -float("inf")

    def interrupt(number: int, _: object) -> None:
        nonlocal last
        if time.monotonic() - last > _TIDYING_S:
            last = time.monotonic()
            raise Interrupted(number)

    with _handled_by(interrupt):
        yield


@contextmanager
def signals_wait() -> Iterator[None]:
    """For a short step that must not be cut in two. A signal takes effect at its end."""
    received: list[int] = []
    try:
        with _handled_by(lambda number, _: received.append(number)):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


def stop_signal() -> Callable[[], bool]:
    """From now on, the signals only make the returned function true, so that a loop ends between ticks."""
    received: list[int] = []
    for number in {signal.SIGINT, signal.SIGTERM, *_heeded()}:
        signal.signal(number, lambda number, _: received.append(number))
    return lambda: bool(received)


@contextmanager
def _handled_by(handler: Callable[[int, object], None]) -> Iterator[None]:
    numbers = _heeded() if threading.current_thread() is threading.main_thread() else []
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def _heeded() -> list[signal.Signals]:
    """Not one that the user has turned off, as `nohup` does."""
    numbers = (number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP"))
    return [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
