from collections.abc import Sequence
from typing import final

@final
class RouteChannels:
    """Each channel is what a client supplied, or else its own sample, or else the map's. The junction draws nearer."""

    @property
    def odometer(self) -> int: ...
    @property
    def changed(self) -> bool:
        """Whether `read` or `sampled` has anything new."""

    @property
    def sampled(self) -> bool:
        """Whether any of the channels has a sample that counts."""

    def junction_s(self) -> float:
        """The seconds to the next junction; infinite unless the car is nearing one."""

    def tell(self, supplied: Sequence[tuple[int, int] | None], mapped: Sequence[tuple[int, int] | None]) -> None:
        """For each channel in order: its steps, and the odometer when they were said."""

    def read(self) -> tuple[int | None, int | None, int | None]:
        """The road and the speed limit in their steps, and the whole metres to the junction."""

    def metres_to(self, steps: int, odometer: int) -> int | None:
        """To a junction that was so far away at that reading of the odometer. None once it is behind the car."""

    def metres_since(self, odometer: int) -> int: ...
