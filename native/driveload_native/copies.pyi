from fractions import Fraction
from typing import final

@final
class Copies:
    def add(self, source: int, target: int, ratio: Fraction) -> None:
        """The target gets each of the source's samples, times `ratio`, until it has one of its own."""
