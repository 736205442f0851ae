from collections.abc import Iterable, Mapping
from typing import Any

def field_runs(
    spells: Iterable[tuple[Mapping[str, object], int]], fields: tuple[str, ...]
) -> list[tuple[list[Any], list[int]]]:
    """From states and the ticks that each stands for: the runs of each field, or of none if there are no states.

    A run lasts while the field is the very same object.
    """
