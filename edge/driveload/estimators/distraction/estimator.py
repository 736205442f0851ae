"""Whether the driver is busy with something other than driving, once a second."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.loading import Bundle
from driveload.bundle.model import Model
from driveload.estimators.base import Options, Snapshot
from driveload.estimators.components.inputs import SITUATION, NormKeeper, cruising_for
from driveload.estimators.components.model import NORM_FROM
from driveload.estimators.distraction.model import NetworkModel, TreeModel, Verdict

ROLE = "distraction"
DISTRACTED = "distracted"  # the level, and the gate's reason


class DistractionClassifier:
    """A model of either method, from the kernel's values to a verdict. Evaluation runs this too."""

    def __init__(self, parts: Sequence[Model]) -> None:
        self.model = NetworkModel(parts[0]) if parts[0].settings.get("method") == "dbn" else TreeModel(parts)
        self.features = (*SITUATION, *self.model.features)
        self.begin({})

    def begin(self, known: dict[str, Any]) -> None:
        """A drive, by a driver of whom this is known in this vehicle."""
        self._cruising = cruising_for(self.model.features)
        self.model.begin(known)

    @property
    def known(self) -> dict[str, Any]:
        return self.model.known

    @property
    def learnt(self) -> float:
        """From 0 to 1, of the norm that it keeps itself."""
        return self.model.learnt if isinstance(self.model, TreeModel) else 0.0

    def has_norm(self, norm_maturity: float) -> bool:
        """`norm_maturity` is the kernel's, whose norm the network uses."""
        return self.model.maturity(norm_maturity) >= NORM_FROM

    def step(self, values: NDArray[np.int32], moving: bool, norm_maturity: float) -> Verdict | None:
        return self.model.step(self._cruising.step(values, moving), moving, norm_maturity)


class DistractionEstimator(NormKeeper):
    role = ROLE

    def __init__(self, options: Options) -> None:
        self._classifier: DistractionClassifier | None = None
        self._trusted = False
        super().__init__(options)

    def known(self) -> dict[str, Any]:
        return self._classifier.known if self._classifier else {}

    def load(self, bundle: Bundle) -> None:
        model = self.chosen(bundle)
        classifier = DistractionClassifier(bundle.parts(ROLE, model.name)) if model else None
        self.begin_driver(self.saved)
        self._classifier, self._trusted = classifier, model is not None and self.trusts(model)
        self.features = classifier.features if classifier else ()

    def norm_maturity(self) -> float:
        return self._classifier.learnt if self._classifier and self._vehicle is not None else 0.0

    def update(self, snapshot: Snapshot) -> dict[str, Any] | None:
        self.objection, kernel = None, snapshot.kernel
        if not self._classifier:
            return None
        if (known := self.known_at_first(kernel)) is not None:
            self._classifier.begin(known)
        moving, maturity = snapshot.motion in ("moving", None), kernel.norm_maturity()
        verdict, model = self._classifier.step(kernel.values(self.positions), moving, maturity), self._classifier.model
        snapshot.modelled_components = model.components
        snapshot.component_odds = model.odds.of_components() if model.odds else []
        if not verdict:
            if snapshot.motion == "moving" and not self._classifier.has_norm(maturity):
                return {"p": None, "level": "unknown", "kind": None, "sensors": [], "norm_missing": True}
            return None
        if verdict.distracted and self._trusted:
            self.objection = DISTRACTED
        return {
            "p": round(verdict.p, 4),
            "level": level_of(verdict),
            "kind": verdict.kind,
            "sensors": verdict.sensors,
            "norm_missing": not verdict.has_norm,
        }


def level_of(verdict: Verdict) -> str:
    return DISTRACTED if verdict.distracted else "attentive" if verdict.has_norm else "unknown"
