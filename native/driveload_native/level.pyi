from typing import Any, Self, final

LEVELS: tuple[Any, ...]  # by a READING's `level`
WARM_UP: int  # of unbroken evidence, before there is a level
P_HIGH_STEPS: int  # in a READING's `shown`, to a probability of one

@final
class Level:
    lower_odds: float  # of the two thresholds
    upper_odds: float
    def __new__(cls, calm_spell: int, used: int, of_path: int, path_sources: int) -> Self:
        """The rest are sets of channels, as bit masks. Evidence `of_path` counts as that of its sources."""

    def update(self, t: int, p_high: int, seen: int, fresh: int, informing: int, parked: bool) -> None:
        """The pipeline calls it at each tick."""

    def published(self) -> Any:
        """The state's `workload`, as of the latest tick."""
