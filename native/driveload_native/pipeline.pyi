from collections.abc import Iterable
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from driveload_native.copies import Copies
from driveload_native.decoder import Decoder
from driveload_native.detector import Detector
from driveload_native.features import Features
from driveload_native.filter import Filter
from driveload_native.level import Level
from driveload_native.manoeuvres import Manoeuvres
from driveload_native.route import RouteChannels
from driveload_native.signals import Signals

READING: np.dtype[np.void]
MOTIONS: tuple[Any, ...]

@final
class SpanInputs:
    """A span's arrays, checked once for any number of calls. They must not change meanwhile."""

    def __new__(
        cls,
        ticks: NDArray[np.int64],
        frames: NDArray[np.void],
        frame_ends: NDArray[np.int64],
        samples: NDArray[np.void],
        sample_ends: NDArray[np.int64],
    ) -> Self: ...

@final
class Pipeline:
    filter: Filter | None
    level: Level | None
    may_have_level: bool
    @property
    def copies(self) -> Copies: ...
    @property
    def route(self) -> RouteChannels: ...
    @property
    def manoeuvres(self) -> Manoeuvres: ...
    def __new__(
        cls, decoder: Decoder | None, signals: Signals, features: Features, occasional: Iterable[int] = ()
    ) -> Self:
        """A READING has the `occasional` channels neither as seen nor as fresh, so they are never missed."""

    def set_detectors(self, detectors: Iterable[Detector]) -> None: ...
    @property
    def latest(self) -> tuple[int, int, int, int, int]:
        """The latest tick's `p_high`, `motion`, `seen`, `fresh` and `frozen`, with each set of channels as a number."""

    def step(self, t: int, frames: NDArray[np.void], samples: NDArray[np.void]) -> None: ...
    def run(
        self,
        span: SpanInputs,
        start: int,
        stop: int,
        features_out: NDArray[np.int32] | None = None,
        features_every: int = ...,
        until_new_road: bool = False,
    ) -> NDArray[np.void]:
        """Runs the ticks at these positions, and returns a READING for each.

        Features are written at multiples of `features_every`. With `until_new_road` it ends early, after a tick whose
        samples change the road.
        """
