"""What a check of `doctor` is given, and what it finds."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, TypeAlias

from driveload.api.protocol import Json


class Finding(NamedTuple):
    """Only `FAIL` means that the car is not ready."""

    verdict: Literal["ok", "skip", "warn", "FAIL"]
    subject: str
    found: str
    mends: tuple[str, ...] = ()


class Observation(NamedTuple):
    """Two replies to `status`, a moment apart, tell what is still going wrong from what once did."""

    before: Json
    status: Json
    local: bool  # the runtime is on this machine


Findings: TypeAlias = Iterator[Finding]
Check: TypeAlias = Callable[[Observation], Findings]


def ok(subject: str, found: str) -> Finding:
    return Finding("ok", subject, found)


def skip(subject: str, found: str) -> Finding:
    return Finding("skip", subject, found)


def warn(subject: str, found: str, *mends: str) -> Finding:
    return Finding("warn", subject, found, mends)


def fail(subject: str, found: str, *mends: str) -> Finding:
    return Finding("FAIL", subject, found, mends)
