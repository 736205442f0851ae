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
from driveload_tools.study.playback import Playback, playbacks
from driveload_tools.study.rows import evenly_spaced

LEAST_FILLED = 1 / 3  # of the points, by a signal of 4 Hz


class DriverWindows(NamedTuple):
    windows: NDArray[np.float32]
    ends: list[tuple[Path, int]]  # each one's trip and last tick
    found: int  # before thinning


def driver_windows(trips: Sequence[Path], features: Sequence[Feature], most: int) -> DriverWindows:
    """The windows that the car would classify, in order, thinned evenly as they come."""
    chosen: list[tuple[Path, int, Window]] = []
    stride, count = 1, 0
    for playback in playbacks(trips, Windows(features).features, every=SECOND):
        for end, window in _windows_in(playback, features).items():
            count += 1
            if count % stride == 0:
                chosen.append((playback.trip.path, end, window))
            if len(chosen) >= 4 * most:
                chosen, stride = chosen[1::2], 2 * stride
    chosen = [chosen[position] for position in evenly_spaced(len(chosen), most)]
    windows = np.array([window for _, _, window in chosen], np.float32).reshape(-1, *Windows(features).shape)
    return DriverWindows(windows, [(path, end) for path, end, _ in chosen], count)


def fast_signals(trips: Sequence[Path]) -> set[str]:
    """The driving signals that come often enough for a window, in the first trip that has any."""
    features = features_for(DRIVING, USUAL_S)
    found: set[str] = set()
    for playback in playbacks(trips, features, every=SECOND):
        for snapshot in playback.snapshots(USUAL_S):
            filled = [(snapshot.kernel.points(position) != MISSING).mean() for position in playback.positions]
            found |= {name for name, share in zip(DRIVING, filled, strict=True) if share > LEAST_FILLED}
            if len(found) == len(features):
                break
        if found:
            break
    return found


def _windows_in(playback: Playback, features: Sequence[Feature]) -> dict[int, Window]:
    """By their last tick, and without those that touch an excluded span."""
    windows, found = Windows(features), {}
    for snapshot in playback.snapshots(windows.seconds):
        if (window := windows.latest(snapshot.kernel, playback.positions.tolist())) is not None:
            found[snapshot.t] = window
    spans = [Label(end - windows.seconds * SECOND, end, 0, "prompt") for end in found]
    return {span.end: found[span.end] for span in without_excluded(spans, playback.trip.path)}
