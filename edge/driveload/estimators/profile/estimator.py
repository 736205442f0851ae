"""The average workload profile (AWP): as supplied, or else from the driver's own prompts, or else from their driving.

Each window is classified by a job, and the scores come back as an input. So no tick waits for a network, and a trip
replays as it was live, however long they took.
"""

import zlib
from collections import deque
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from driveload.bundle.loading import Bundle
from driveload.bundle.model import Model
from driveload.bundle.networks import Network, network
from driveload.core.driver import Answers
from driveload.core.errors import UserError
from driveload.core.labels import PROFILES, Profile, profile_of
from driveload.core.records import SECOND, Event
from driveload.estimators.base import JOB_ANSWER, Estimator, Options, Snapshot, are_numbers, notice_once
from driveload.estimators.profile.filter import WHOLE, SequenceFilter
from driveload.estimators.profile.windows import Window, Windows

ENOUGH_PROMPTS = 40  # five minutes of them
PROMPTS_PER_SPELL = 4  # workload comes in spells, so neighbouring prompts say much the same
STEERS_FROM_S = 180  # of windows
LEAST_LEAD = 0.1  # of the best mean score over the next. A classifier that found nothing gives all much the same
MOST_AWAITED = 8

Published = dict[str, Any]


class Classifier:
    def __init__(self, model: Model, shape: tuple[int, int]) -> None:
        self._model = model
        classes = model.settings.get("classes")
        if not (isinstance(classes, list) and len(classes) > 1 and classes == [p for p in PROFILES if p in classes]):
            raise ValueError("its profile model has impossible classes")
        model.array("test_inputs", np.float32, None, *shape)
        model.array("test_outputs", np.float32, None, len(classes))
        self._columns = [PROFILES.index(name) for name in classes]
        self._broken = False

    @cached_property
    def fingerprint(self) -> str:
        """The same wherever a window gets the same scores, whatever else the bundle holds."""
        crc = zlib.crc32(repr((self._columns, [feature.key for feature in self._model.features])).encode())
        for name in sorted(self._model.arrays):
            crc = zlib.crc32(np.ascontiguousarray(self._model.arrays[name]).data, crc)
        return f"{crc:08x}"

    def scores(self, window: Window) -> list[int]:
        """Each profile's, in thousandths."""
        outputs = self._network(window).clip(0, 1)
        if np.isnan(outputs).any():
            raise UserError(f"the profile model '{self._model.name}' gives a score that is not a number")
        shares = np.zeros(len(PROFILES))
        shares[self._columns] = outputs if outputs.any() else 1
        return [round(WHOLE * share) for share in (shares / shares.sum()).tolist()]

    def scores_if_able(self, window: Window) -> list[int] | None:
        """Where it cannot run, the drive goes on without it."""
        if not self._broken:
            try:
                return self.scores(window)
            except UserError as error:
                self._broken = True
                notice_once(f"the profile's classifier is left out, and the rest runs: {error}")
        return None

    @cached_property
    def _network(self) -> Network:
        return network(self._model)


class Parts:
    """A profile model, checked."""

    def __init__(self, model: Model) -> None:
        self.windows = Windows(model.features)
        settings = model.settings
        self.filter = SequenceFilter(self.windows.seconds, settings.get("sequence_filter", ""), settings.get("cost", 0))
        self.classifier = Classifier(model, self.windows.shape)
        self.simulated = model.only_simulated


class ProfileEstimator(Estimator):
    role = "profile"
    event_kinds = (JOB_ANSWER,)

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._parts: Parts | None = None
        self._trusted = False
        self._awaited: deque[str] = deque(maxlen=MOST_AWAITED)  # windows, by name
        self._newest = ""
        self._met_at: int | None = None
        self._classified: Published | None = None

    def load(self, bundle: Bundle) -> None:
        model = self.chosen(bundle)
        self._parts = Parts(model) if model else None
        self._trusted = model is not None and self.trusts(model)
        self.features = self._parts.windows.features if self._parts else ()
        self._awaited.clear()
        self._conclude()

    def begin_driver(self, saved: Any) -> None:
        self.saved, self._met_at = saved if _is_sound(saved) else None, None
        self._awaited.clear()
        self._conclude()

    def take(self, event: Event) -> None:
        """Only an answer to what was asked of this driver, in this drive and with this bundle."""
        if self._parts and event.data.get("role") == self.role and event.data["window"] in self._awaited:
            self._awaited.remove(event.data["window"])
            if not _are_scores(event.data["scores"]):
                raise ValueError("impossible scores")
            scores = [*self._scores(self._parts), event.data["scores"]][-self._parts.filter.length :]
            self.saved = {"model": self._parts.classifier.fingerprint, "scores": scores}
            self._conclude()

    def update(self, snapshot: Snapshot) -> Published | None:
        if self._met_at is None:
            self._met_at = snapshot.t
        by_prompts = from_prompts(snapshot.answers)
        if self._parts and not by_prompts and snapshot.t % (self._parts.windows.seconds * SECOND) == 0:
            self._ask(snapshot, self._parts, self._met_at)
        if snapshot.supplied_profile:
            return _published(snapshot.supplied_profile, None, "supplied")
        return by_prompts or self._classified

    def _ask(self, snapshot: Snapshot, parts: Parts, met_at: int) -> None:
        positions = self.positions.tolist()
        window = parts.windows.latest(snapshot.kernel, positions)
        if window is not None and snapshot.t - parts.windows.seconds * SECOND >= met_at:
            # The speeds tell it from the window that ended at the same time in an earlier drive.
            name = f"{snapshot.t // SECOND}:{zlib.crc32(snapshot.kernel.points(positions[0]).data):08x}"
            self._awaited.append(name)
            self._newest = name
            snapshot.jobs.append(partial(self._answer, parts.classifier, window, name))

    def _answer(self, classifier: Classifier, window: Window, name: str) -> dict[str, Any] | None:
        """The job. One whose turn comes after a later window has ended is dropped, so a slow board never lags."""
        scores = classifier.scores_if_able(window) if name == self._newest else None
        return {"role": self.role, "window": name, "scores": scores} if scores else None

    def _scores(self, parts: Parts) -> list[list[int]]:
        """Another model's mean something else. They stay until this one has a score to put in their place."""
        return self.saved["scores"] if self.saved and self.saved["model"] == parts.classifier.fingerprint else []

    def _conclude(self) -> None:
        self._classified = None
        if (parts := self._parts) and (scores := self._scores(parts)):
            windows = np.array(scores)
            shares = parts.filter.combine(windows)
            best = int(parts.filter.decide(shares))
            second, first = sorted(windows.mean(axis=0).tolist())[-2:]
            enough = len(scores) * parts.windows.seconds >= STEERS_FROM_S and first - second >= LEAST_LEAD * WHOLE
            steers = self._trusted and enough
            self._classified = _published(PROFILES[best], float(shares[best]), "classifier", steers, parts.simulated)


@lru_cache(maxsize=1)
def from_prompts(answers: Answers) -> Published | None:
    """Its confidence is the chance that the driver's true low ratio gives this same profile."""
    if sum(answers) < ENOUGH_PROMPTS:
        return None
    profile = profile_of(answers.low / sum(answers))
    low, high = (count / PROMPTS_PER_SPELL for count in answers)
    ratios = (np.arange(200) + 0.5) / 200
    log_density = low * np.log(ratios) + high * np.log1p(-ratios)
    density = np.exp(log_density - log_density.max())
    same = [profile_of(ratio) == profile for ratio in ratios.tolist()]
    return _published(profile, float(density[same].sum() / density.sum()), "prompts")


def _published(
    profile: Profile, confidence: float | None, source: str, steers: bool = True, simulated: bool = False
) -> Published:
    confidence = confidence and round(confidence, 2)
    return {"class": profile, "confidence": confidence, "source": source, "steers": steers, "simulated": simulated}


def _is_sound(saved: Any) -> bool:
    if not (isinstance(saved, dict) and isinstance(saved.get("model"), str) and isinstance(saved.get("scores"), list)):
        return False
    return all(map(_are_scores, saved["scores"]))


def _are_scores(scores: Any) -> bool:
    return are_numbers(scores, len(PROFILES), WHOLE, whole=True) and min(scores) >= 0 and any(scores)
