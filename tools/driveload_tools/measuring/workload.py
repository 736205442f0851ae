"""driveload's own estimate, as a measure."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from driveload.bundle.loading import read_bundle
from driveload.core.records import SECOND, TICK
from driveload_tools.measuring.series import Series
from driveload_tools.study.playback import playbacks


class Estimates(NamedTuple):
    """While the level is known."""

    p_high: Series
    high: Series  # 1 or 0


def estimates_of(trips: Sequence[Path], bundle: bytes, road_table: Path | None) -> Iterator[tuple[Path, Estimates]]:
    """For all of one driver's trips, since the norm is learnt in practice too."""
    parts = read_bundle(memoryview(bundle), "the model").parts("workload", "default")
    for playback in playbacks(trips, workload=parts, road_table=road_table):
        each = playback.measure()
        p_high = Series.of_events(each.ticks / SECOND, each.p_high, TICK / SECOND)
        known = ~np.isnan(p_high.value)
        high = p_high._replace(value=each.level == "high")
        yield playback.trip.path, Estimates(p_high.where(known), high.where(known))
