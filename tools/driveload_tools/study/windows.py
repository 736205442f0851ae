"""The windows of driving that the profile's classifier would be given along a driver's trips."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.core.channels import DRIVING
from driveload.core.features import Feature
from driveload.core.labels import Label
from driveload.core.records import MISSING, SECOND
from driveload.estimators.profile.windows import USUAL_S, Window, Windows, features_for
from driveload.storage.exclusions import without_excluded
from driveload_tools.study.walk import Walk, walks

LEAST_FILLED = 1 / 3  # of the points, by a signal of 4 Hz


class Cuts(NamedTuple):
    """One driver's."""

    windows: NDArray[np.float32]
    ends: list[tuple[Path, int]]  # each one's trip and last tick
    found: int  # before thinning


def cuts_of(trips: Sequence[Path], features: Sequence[Feature], most: int) -> Cuts:
    """The windows that the car would classify, in order, thinned evenly as they come."""
    kept: list[tuple[Path, int, Window]] = []
    stride, count = 1, 0
    cuts = (cut for walk in walks(trips, Windows(features).features) for cut in _cuts(walk, features))
    for count, cut in enumerate(cuts, 1):
        if count % stride == 0:
            kept.append(cut)
        if len(kept) >= 4 * most:
            kept, stride = kept[1::2], 2 * stride
    kept = [kept[position] for position in spread(len(kept), most)]
    windows = np.array([window for *_, window in kept], np.float32).reshape(-1, *Windows(features).shape)
    return Cuts(windows, [(path, end) for path, end, _ in kept], count)


def fast_signals(trips: Sequence[Path]) -> set[str]:
    """Those of the seven that come often enough for a window, in the first trip that has any."""
    features = features_for(DRIVING, USUAL_S)
    found: set[str] = set()
    for walk in walks(trips, features):
        for _ in walk.stops(USUAL_S):
            filled = [(walk.kernel.points(position) != MISSING).mean() for position in walk.positions]
            found |= {name for name, share in zip(DRIVING, filled, strict=True) if share > LEAST_FILLED}
            if len(found) == len(features):
                break
        if found:
            break
    return found


def spread(count: int, most: int) -> NDArray[np.intp]:
    """Up to `most` positions, evenly."""
    return np.asarray(np.linspace(0, count - 1, min(count, most)).round(), np.intp)


def _cuts(walk: Walk, features: Sequence[Feature]) -> list[tuple[Path, int, Window]]:
    """Without those that touch an excluded span."""
    windows, path = Windows(features), walk.trip.path
    ends = (snapshot.t for snapshot in walk.stops(windows.seconds))
    found = {end: window for end in ends if (window := windows.latest(walk.kernel, walk.positions)) is not None}
    moments = [Label(end - windows.seconds * SECOND, end, 0, "prompt") for end in found]
    return [(path, kept.end, found[kept.end]) for kept in without_excluded(moments, path)]
