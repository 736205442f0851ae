"""A driver's trips through an exported bundle, tick by tick, as in the car.

Only frames, samples and what a guide tells reach it. Labels, presses and other events never do.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.loading import read_bundle
from driveload.bundle.model import Model
from driveload.core.channels import Channels
from driveload.core.features import Feature
from driveload.core.gate import OPEN_REASONS
from driveload.core.labels import Label
from driveload.core.records import SECOND, Event, Floats, Int64s
from driveload.estimators.gate import Gate
from driveload.estimators.workload import WorkloadEstimator
from driveload_native.chain import CERTAIN
from driveload_native.pipeline import MOTIONS, as_tuples
from driveload_tools.families.trees import with_nan
from driveload_tools.study.guides import JUNCTION, SPEED, Guide, junction_s
from driveload_tools.study.labels import labels_of
from driveload_tools.study.walk import Steering, walks


class Decisions(NamedTuple):
    p_high: Floats  # NaN while the level is unknown
    level: NDArray[np.str_]
    gate_open: NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Drive:
    """One trip. Each array has a row for each tick."""

    trip: Path
    ticks: Int64s
    readings: NDArray[np.void]
    speed: NDArray[np.float32]  # km/h, or NaN
    labels: Sequence[Label]
    truth: Sequence[Event]  # the simulator's
    parts: Sequence[Model]
    channels: Channels
    features: Sequence[Feature]
    steering: Mapping[int, Steering]  # by the rows at which it changes
    junction_s: Floats  # until the next junction, or infinite

    def decide(self, odds: float = 1, objections: Mapping[int, str] = MappingProxyType({})) -> Decisions:
        """The car's own level and gate, with the odds of both thresholds multiplied by `odds`.

        `objections` are other estimators', by the second in which each stands.
        """
        first, *rest = self.parts
        chances = first.arrays["thresholds"] / CERTAIN
        moved = np.rint(CERTAIN * chances * odds / (1 + chances * (odds - 1))).astype(np.int32)
        estimator = WorkloadEstimator([first.with_arrays(thresholds=moved), *rest], self.channels, self.features)
        gate, p_highs, levels, gate_open = Gate(), [], [], []
        rows = zip(self.ticks.tolist(), as_tuples(self.readings), self.junction_s.tolist(), strict=True)
        for row, (t, reading, to_junction) in enumerate(rows):
            if row in self.steering:
                estimator.set_context(*self.steering[row])
            p_high, motion_code, seen, fresh, _, informing = reading
            motion = MOTIONS[motion_code]
            workload = estimator.update(t, p_high, seen, informing & fresh, motion)
            p_highs.append(workload["p_high"])
            levels.append(workload["level"])
            reason = gate.update(t, workload["level"], motion, objections.get(t // SECOND), to_junction)
            gate_open.append(reason in OPEN_REASONS)
        return Decisions(np.array(p_highs, float), np.array(levels, str), np.array(gate_open, bool))


def drives(
    trips: Sequence[Path], bundle: bytes, guides: Sequence[Guide], filter_name: str = "default"
) -> Iterator[Drive]:
    parts = read_bundle(memoryview(bundle), "the bundle").parts("workload", filter_name)
    for walk, guide in zip(walks(trips, [SPEED, JUNCTION], parts, events=["truth"]), guides, strict=True):
        trip, kernel, changes = walk.trip, walk.kernel, guide.steering
        ticks, features, readings = walk.measure(steering=changes, commands=guide.commands)
        steps = features[:, 0]
        labels, truth = labels_of(trip), trip.events("truth") if trip.header.origin == "simulated" else []
        speed = (with_nan(steps) * kernel.channels["speed"].step).astype(np.float32)
        steering = dict(zip(np.searchsorted(ticks, list(changes)).tolist(), changes.values(), strict=True))
        told = steering, junction_s(steps, features[:, 1])
        yield Drive(trip.path, ticks, readings, speed, labels, truth, parts, kernel.channels, kernel.features, *told)
