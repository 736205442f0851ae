"""The instantaneous workload level (IWL): the native filter's posterior, and a level that does not flicker."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from driveload.bundle.families import evaluator
from driveload.bundle.model import Model
from driveload.core.channels import DRIVING, PATH_SOURCES, ROUTE, Channels
from driveload.core.features import Feature
from driveload.core.labels import PROFILES, Profile
from driveload.core.records import SECOND
from driveload.core.state import ROADS, Road, Workload
from driveload.estimators.base import are_numbers
from driveload_native.chain import CERTAIN
from driveload_native.filter import Filter
from driveload_native.level import Level

# The first row and column of a model's transitions are for an unknown road and profile.
ROAD_ROWS = (None, *ROADS)
PROFILE_COLUMNS = (None, *PROFILES)

CALM_S = 2  # under the lower threshold, before high gives way to low, unless the model has a `calm_s`
WEIGHTIEST = 3
TREES_EVERY = 5  # ticks: a forest costs as much as several whole ticks
MOST_ESTIMATED = 0.5  # the weight of a classified profile, however sure its classifier is
FAMILIAR_WITHIN_KMH = 25  # of the speeds that a model has learnt from
_CONTEXT = {*ROUTE, "automation"}  # these add to the evidence, but are not enough for a level
_WHOLE = CERTAIN + 1


def profile_and_weight(published: Mapping[str, Any] | None) -> tuple[Profile | None, float]:
    """The state's profile and its weight. A classifier's is its confidence beyond chance, so a guess has none."""
    if not (published and published["steers"]):
        return None, 1.0
    if published["source"] != "classifier":
        return published["class"], 1.0
    beyond_chance = (published["confidence"] * len(PROFILES) - 1) / (len(PROFILES) - 1)
    return published["class"], min(max(beyond_chance, 0.0), MOST_ESTIMATED)


class WorkloadEstimator:
    def __init__(self, parts: Sequence[Model], channels: Channels, features: Sequence[Feature]) -> None:
        """The first part has the chain, and all have evidence. `features` are the engine's, in its order."""
        model = parts[0]
        self._transitions = model.array("transitions", np.int32, len(ROAD_ROWS), len(PROFILE_COLUMNS), 2)
        by_context = np.ndim(model.arrays.get("thresholds", ())) > 1  # or else one pair serves them all
        thresholds = model.array("thresholds", np.int32, *(self._transitions.shape if by_context else [2]))
        self._thresholds = np.broadcast_to(thresholds, self._transitions.shape)
        in_order = (thresholds[..., 0] <= thresholds[..., 1]).all()
        if not (0 < self._transitions.min() <= self._transitions.max() < CERTAIN and in_order):
            raise ValueError("its workload model has impossible transitions or thresholds")
        self._per_arrival = model.settings.get("steps") == "arrival"
        rise, fall = self._transitions[0, 0].tolist()
        places = {feature: place for place, feature in enumerate(features)}
        self.filter = Filter(
            [
                (
                    evaluator(part),
                    [(places[feature], channels.index(feature.channel)) for feature in part.features],
                    TREES_EVERY if part.family == "trees" else 1,
                )
                for part in parts
            ],
            per_arrival=self._per_arrival,
            parked_evidence=model.array("parked_evidence", np.int32, 1).item(),
            rise=rise,
            fall=fall,
        )
        self._names = channels.names

        def mask(names: Iterable[str]) -> int:
            return sum({1 << channels.index(name) for name in names})

        own = {feature.channel for feature in model.features}
        of_path = mask(own & PATH_SOURCES.keys() - {"junction_s"})
        path_sources = mask(name for each in own for name in PATH_SOURCES.get(each, ()) if name in DRIVING)
        learnt: Any = model.trained_on.get("speeds_kmh")
        self._learnt_kmh = learnt if are_numbers(learnt, 2, 1000) else (-math.inf, math.inf)
        self._unfamiliar = False
        read = {feature.channel for part in parts for feature in part.features}
        self._of_channel = {channels.index(name): PATH_SOURCES.get(name, (name,)) for name in read}
        self._sources: dict[int, str] = {}  # the car's own signal behind each channel
        self._sources_of: int | None = None  # the channels that were fresh then
        calm_s = model.settings.get("calm_s", CALM_S)
        if not (are_numbers([calm_s], 1, 60) and calm_s >= 0):
            raise ValueError("its workload model has an impossible 'calm_s'")
        self.level = Level(round(calm_s * SECOND), mask(own - _CONTEXT) | path_sources, of_path, path_sources)
        self._set_thresholds(*self._thresholds[0, 0].tolist())

    def set_context(self, road: Road | None, profile: Profile | None, weight: float = 1.0) -> None:
        """A profile that is only estimated counts by its `weight`, except that the paper takes a matrix whole."""
        row, column = ROAD_ROWS.index(road), PROFILE_COLUMNS.index(profile)
        transitions, thresholds = self._transitions[row].tolist(), self._thresholds[row].tolist()
        chosen, pair = transitions[column], thresholds[column]
        if weight < 1 and not self._per_arrival:
            chosen = _mixed_transitions(transitions[0], chosen, weight)
            pair = list(map(round, _mixed(thresholds[0], pair, weight)))
        self.filter.set_transitions(*chosen)
        self._set_thresholds(*pair)

    def published(self) -> Workload:
        """As of the latest tick."""
        workload: Workload = self.level.published()
        if self._unfamiliar and workload["p_high"]:
            workload["unfamiliar_speed"] = True
        return workload

    def note_speed(self, kmh: float | None) -> bool:
        """So that it can say when it is far outside the speeds that it has learnt from. True if that has changed."""
        (slowest, fastest), before = self._learnt_kmh, self._unfamiliar
        self._unfamiliar = kmh is not None and not slowest - FAMILIAR_WITHIN_KMH <= kmh <= fastest + FAMILIAR_WITHIN_KMH
        return self._unfamiliar != before

    def thresholds(self, times: float) -> tuple[float, float] | None:
        """The lower and the upper value of `p_high`, at so many times the model's own odds."""
        lower, upper = times * self.level.lower_odds, times * self.level.upper_odds
        return lower / (1 + lower), upper / (1 + upper)

    def weightiest(self, high: bool, fresh: int) -> list[str]:
        """The signals that speak most strongly for high workload, or for low. `fresh` is a bit mask of channels."""
        if fresh != self._sources_of:
            self._find_sources(fresh)
        evidence = self.filter.evidence_by_channel(self._sources)
        ranked = sorted(evidence, key=evidence.__getitem__, reverse=high)[:WEIGHTIEST]
        return [name for name in ranked if (evidence[name] > 0) == high]

    def _find_sources(self, fresh: int) -> None:
        self._sources_of = fresh
        for channel, sources in self._of_channel.items():
            present = (each for each in sources[:-1] if fresh >> self._names.index(each) & 1)
            self._sources[channel] = next(present, sources[-1])

    def _set_thresholds(self, low_below: int, high_from: int) -> None:
        bounded = (min(max(threshold, 1), CERTAIN) for threshold in (low_below, high_from))
        self.level.lower_odds, self.level.upper_odds = (threshold / (_WHOLE - threshold) for threshold in bounded)


class NoWorkload:
    """Stands in for the estimator in an engine that has no filter, as when a first one is being trained."""

    filter = level = None

    def set_context(self, road: Road | None, profile: Profile | None, weight: float = 1.0) -> None:
        pass

    def published(self) -> Workload:
        return {"p_high": None, "level": "unknown"}

    def note_speed(self, kmh: float | None) -> bool:
        return False

    def thresholds(self, times: float) -> None:
        return None

    def weightiest(self, high: bool, fresh: int) -> list[str]:
        return []


def _mixed(unknown: Sequence[float], known: Sequence[float], weight: float) -> list[float]:
    return [start + weight * (end - start) for start, end in zip(unknown, known, strict=True)]


def _mixed_transitions(unknown: Sequence[int], known: Sequence[int], weight: float) -> list[int]:
    """What is mixed is where the chain rests, which keeps it calibrated, and how fast it forgets."""
    start, end = ((rise / (rise + fall), rise + fall) for rise, fall in (unknown, known))
    rest, pace = _mixed(start, end, weight)
    return [min(max(round(share * pace), 1), CERTAIN - 1) for share in (rest, 1 - rest)]
