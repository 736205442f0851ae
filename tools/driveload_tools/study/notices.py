"""For work that goes over the same data twice or more."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def each_notice_once(*outlets: logging.Filterer) -> Iterator[None]:
    """Each of these loggers or handlers drops what it has already logged."""
    with ExitStack() as stack:
        for outlet in outlets:
            outlet.addFilter(is_new := _repeat_filter())
            stack.callback(outlet.removeFilter, is_new)
        yield


def _repeat_filter() -> Callable[[logging.LogRecord], bool]:
    seen: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in seen
        seen.add(record.getMessage())
        return new

    return is_new
