"""The driving style to recommend: fixed, or moved a step after each event by the driver's answers or by a model.

It is only published. Whether to drive so is for the car to decide.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.families import Regressor
from driveload.bundle.loading import Bundle
from driveload.bundle.model import Model
from driveload.core.assisted import ADAPTATIONS, CONTROLLERS, STYLES, Adaptation, Adapter, AssistedEvent, Style
from driveload.core.channels import Channel
from driveload.core.errors import UserError, suggest
from driveload.core.records import MISSING, Floats
from driveload.estimators.base import OFF, Estimator, Options, Snapshot
from driveload.estimators.style.features import MODALITIES, WHOLE, Observer, Windows, columns, inputs
from driveload.estimators.style.signals import DISTANCES, HISTORIES, HISTORY_S, are_norms

ROLE = "style"
PREFERENCES = ("more_defensive", "same", "more_aggressive")
SAME = PREFERENCES.index("same")
TRUST_STEPS = {"trust_change": ("less", "same", "more"), "trust": ("low", "medium", "high")}

Rows = NDArray[np.int32]

FIRST: Style = "less_defensive"  # where neither the car nor the driver's past tells another
MOVED_BY = {"trust": "trust_change", "preference": "preference"}


def part_names(step: str) -> list[str]:
    """A `trees` model gives one number, so each class has its own. These follow the name of the model."""
    if step in TRUST_STEPS:
        return [f"+{step}_{name}" for name in TRUST_STEPS[step]]
    return ["" if name == PREFERENCES[SAME] else f"+{name}" for name in PREFERENCES]


def inputs_of(step: str) -> tuple[str, ...]:
    return tuple(columns()) if step in TRUST_STEPS else (*columns(), *TRUST_STEPS)


class TwoSteps:
    """Making one checks the models, or raises ValueError. The first of them has the settings."""

    def __init__(self, models: Sequence[Model]) -> None:
        first = models[0]
        parts = {model.name.removeprefix(first.name): model for model in models}
        if first.inputs != inputs_of("preference"):
            raise ValueError(f"its style model '{first.name}' is of other features than this release's; train it again")
        self.windows: Windows = first.settings.get("windows", {})
        if not _are_windows(self.windows):
            raise ValueError(f"its style model '{first.name}' has unusable windows")
        self.simulated, self.beats_guess = first.only_simulated, first.beats_guess
        self._preference = _classes(parts, "preference")
        self._trust = {step: _classes(parts, step) for step in TRUST_STEPS if parts.keys() & part_names(step)}

    def trust(self, rows: Rows) -> Rows:
        """A column of classes for each step. One whose question the study never asked is missing."""
        predicted = np.full((len(rows), len(TRUST_STEPS)), MISSING, np.int32)
        for column, step in zip(predicted.T, TRUST_STEPS, strict=True):
            if step in self._trust:
                column[:] = _scores(self._trust[step], rows).argmax(axis=1)
        return predicted

    def __call__(self, rows: Rows) -> Floats:
        """A score for each preference. They sum to 1, as if the three were equally common."""
        return _scores(self._preference, np.hstack([rows, self.trust(rows)]))


def _classes(parts: Mapping[str, Model], step: str) -> list[Regressor]:
    found = [parts[name] for name in part_names(step) if name in parts]
    if [(model.family, model.inputs) for model in found] != [("trees", inputs_of(step))] * len(PREFERENCES):
        raise ValueError(f"its style model lacks a sound forest for {step}")
    return [Regressor(model) for model in found]


def _scores(classes: Sequence[Regressor], rows: Rows) -> Floats:
    return np.column_stack([score(rows) for score in classes])


def _are_windows(windows: object) -> bool:
    if not (isinstance(windows, dict) and windows.keys() == MODALITIES.keys()):
        return False
    return all(type(seconds) is int and WHOLE <= seconds <= HISTORY_S for seconds in windows.values())


class StyleEstimator(Estimator):
    role = ROLE
    usual_channels = (Channel("grip", "N", 2), *(Channel(name, "mm", 2) for name in DISTANCES))

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._way: Adaptation = "preference"
        self._model: TwoSteps | None = None
        self._observer = Observer()
        self._adapter: Adapter | None = None
        self._before: Adapter | None = None  # as it was when the latest event ended, so that an answer can be mended
        self._simulated = False  # whether a model of simulated people chose the adapter's style
        self._guess: dict[str, Any] | None = None
        self._published: dict[str, Any] | None = None

    def load(self, bundle: Bundle) -> None:
        named = self.options.use.get(ROLE)
        if named is not None and named not in ADAPTATIONS:
            raise UserError(f"style={named}: no such way to choose a style; {suggest(named, [*ADAPTATIONS, OFF])}")
        wanted = named == "implicit" if named else self.chosen(bundle)
        self._model = TwoSteps(bundle.parts(ROLE, "default")) if wanted else None
        way: Adaptation = named or ("implicit" if self._model and self._model.beats_guess else "preference")
        self.features = HISTORIES if self._model else ()
        self._way, self._guess, self._before = way, None, None
        if self._adapter:
            self._adapter.adaptation = way

    def begin_driver(self, saved: Any) -> None:
        self.saved = saved if _is_sound(saved) else None
        self._observer.begin_driver(self.saved["norms"] if self.saved else {})
        self._simulated = bool(self.saved and self.saved["simulated"])
        self._adapter = self._before = self._guess = self._published = None

    def update(self, snapshot: Snapshot) -> dict[str, Any] | None:
        assistance, event = snapshot.published["assistance"], self._observer.newly_ended(snapshot)
        if not assistance or not (self._adapter or assistance["automation"] or assistance["style"] or event):
            return self._published
        if not self._adapter:
            self._adapter = Adapter(self._way, self.saved["style"] if self.saved else assistance["style"] or FIRST)
        if event:
            self._before = self._adapter
            if self._model:
                self._estimate(self._model, snapshot, event, self._adapter)
        if self._way in MOVED_BY and self._before and assistance["question"]:
            self._follow(self._before, assistance["ended"], assistance["question"]["answers"])
        supplied = assistance["style"] if self._way == "fixed" else None
        return self._publish(supplied or self._adapter.style, self._simulated and not supplied)

    def _estimate(self, model: TwoSteps, snapshot: Snapshot, event: AssistedEvent, adapter: Adapter) -> None:
        row = inputs(*self._observer.sensed(snapshot, self, event), model.windows)
        [scores] = model(row[None])
        there = {modality for modality, value in zip(columns().values(), row, strict=True) if value != MISSING}
        self._guess = {
            "event": event["number"],
            "preference": PREFERENCES[scores.argmax()],
            "scores": dict(zip(PREFERENCES, scores.round(3).tolist(), strict=True)),
            "missing": [modality for modality in MODALITIES if modality not in there],
            "beats_guess": model.beats_guess,
        }
        if self._way == "implicit":
            adapter.style, self._simulated = event["style"] or adapter.style, model.simulated
            adapter.estimate(int(scores.argmax()) - SAME)
        self._keep(adapter, self._simulated)

    def _follow(self, before: Adapter, event: AssistedEvent, answers: Mapping[str, int | None]) -> None:
        """An answer is about the style that the car drove with, which need not be the one that was recommended."""
        question = MOVED_BY[self._way]
        if (value := answers.get(question)) is not None:
            self._adapter = adapter = copy(before)
            adapter.style = event["style"] or adapter.style
            adapter.answer(question, value)
            self._keep(adapter, simulated=False)
        elif self._adapter is not before:
            self._adapter = before
            self._keep(before, self._simulated)

    def _keep(self, adapter: Adapter, simulated: bool) -> None:
        self._simulated = simulated
        self.saved = {"style": adapter.style, "simulated": simulated, "norms": self._observer.norms}

    def _publish(self, style: Style, simulated: bool) -> dict[str, Any] | None:
        published = {
            "recommended": style,
            "controller": CONTROLLERS[style]._asdict(),
            "way": self._way,
            "estimate": self._guess,
            "simulated": simulated or bool(self._model and self._model.simulated),
        }
        if published != self._published:
            self._published = published
        return self._published


def _is_sound(saved: Any) -> bool:
    if not (isinstance(saved, dict) and saved.get("style") in STYLES):
        return False
    return isinstance(saved.get("simulated"), bool) and are_norms(saved.get("norms"))
