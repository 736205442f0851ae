from typing import Self, final

from driveload_native.path import Path

MANOEUVRES: tuple[str, ...]

@final
class Manoeuvres:
    shortest_headway: int  # in the channel's steps
    def __new__(cls, path: Path) -> Self: ...
