"""What one test of a drive concludes."""

from enum import Enum
from typing import NamedTuple

TOO_LITTLE = "not enough driving to tell"


class Outcome(Enum):
    OK = "ok"
    UNTOLD = "untold"
    WRONG = "WRONG"


class Verdict(NamedTuple):
    subject: str
    outcome: Outcome
    text: str
    suspects: tuple[str, ...] = ()  # the channels that may be to blame
