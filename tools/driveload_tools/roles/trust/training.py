"""Ranks the measures, and fits and chooses among the regressors, all from the examples that it is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from driveload.bundle.model import Model
from driveload.core.records import MISSING, Floats
from driveload.estimators.trust import LEAST, MEASURES, MOST, ROLE, informed
from driveload_tools.evaluation.metrics import beats_guess
from driveload_tools.families import regressors
from driveload_tools.families.regressors import GRIDS, IN_THE_CAR, KINDS, Regressor, Rows, Settings
from driveload_tools.roles.trust.examples import Examples
from driveload_tools.study.folds import seeded_group_folds, splits_of

USUAL_COUNTS = (3, 7)  # of measures: the paper's choice, and the most that it tried
FEWEST_DRIVERS = 3
FOLDS = 5


@dataclass(frozen=True, slots=True)
class Choice:
    """A kind's best settings, and how they did on drivers who were left out of the ranking and the fit."""

    settings: Settings
    rmse: float
    guess_rmse: float
    beats_guess: bool


@dataclass(frozen=True, slots=True)
class Trained:
    columns: list[int]
    correlations: list[float]
    choices: Mapping[str, Choice]
    fitted: Mapping[str, Regressor]

    @property
    def default(self) -> str:
        return min(IN_THE_CAR, key=lambda kind: self.choices[kind].rmse)

    def models(self, trained_on: Mapping[str, Any]) -> list[Model]:
        """The default, and each under its own name."""
        names = [MEASURES[column] for column in self.columns]
        rmse = {kind: round(choice.rmse, 3) for kind, choice in self.choices.items()}
        models = {}
        for kind in IN_THE_CAR:
            choice = self.choices[kind]
            settings = {"correlations": [round(r, 2) for r in self.correlations], **choice.settings}
            scores = {"inner_rmse": rmse | {"guess": round(choice.guess_rmse, 3)}, "beats_guess": choice.beats_guess}
            model = self.fitted[kind].model(ROLE, kind, names, settings)
            models[kind] = replace(model, trained_on=trained_on, scores=scores)
        return [replace(models[self.default], name="default"), *models.values()]


def correlations(examples: Examples) -> Floats:
    """Pearson's, of each measure with trust. NaN for one that never varies, or that over half of the drives lack."""
    found = np.full(len(MEASURES), np.nan)
    for column, values in enumerate(examples.measures.T):
        there = values != MISSING
        if there.sum() >= max(len(there) / 2, 3) and np.ptp(values[there]) and np.ptp(examples.trust[there]):
            found[column] = np.corrcoef(values[there], examples.trust[there])[0, 1]
    return found


def best(examples: Examples, count: int) -> list[int]:
    """The strongest first. Where none has a correlation, any one will do: a model of it gives the mean."""
    strengths = np.abs(correlations(examples))
    ranked = np.argsort(-strengths, kind="stable")[:count].tolist()
    return [column for column in ranked if np.isfinite(strengths[column])] or ranked[:1]


def train(examples: Examples, counts: Sequence[int], seed: int) -> Trained:
    """With that count of measures which serves a model in the car best."""
    tried = {count: _choices(examples, count, seed) for count in counts}
    count = min(tried, key=lambda count: min(tried[count][kind].rmse for kind in IN_THE_CAR))
    choices, columns = tried[count], best(examples, count)
    inputs = examples.measures[:, columns]
    fitted = {kind: regressors.fit(kind, inputs, examples.trust, seed, choices[kind].settings) for kind in KINDS}
    return Trained(columns, np.nan_to_num(correlations(examples)[columns]).tolist(), choices, fitted)


def estimates(fitted: Regressor, inputs: Rows) -> Floats:
    """In floats, and NaN where the car would give nothing."""
    return np.where(informed(inputs), fitted.predict(inputs).clip(LEAST, MOST), np.nan)


def _choices(examples: Examples, count: int, seed: int) -> dict[str, Choice]:
    """The measures are ranked afresh in each fold: the best 3 of 24 correlate well even with noise."""
    candidates = [(kind, settings) for kind in KINDS for settings in ParameterGrid(GRIDS[kind])]
    guess, predicted = np.empty(len(examples.trust)), np.empty((len(candidates), len(examples.trust)))
    for in_training, out in splits_of(seeded_group_folds(examples.driver, FOLDS, seed)):
        training = examples.only(in_training)
        inputs, guess[out] = examples.measures[:, best(training, count)], training.trust.mean()
        for own, (kind, settings) in zip(predicted, candidates, strict=True):
            fitted = regressors.fit(kind, inputs[in_training], training.trust, seed, settings, quick=True)
            own[out] = estimates(fitted, inputs[out])
    errors, trivial = (
        np.square(np.where(np.isnan(predicted), guess, predicted) - examples.trust),
        np.square(guess - examples.trust),
    )
    choices = {}
    for at in np.argsort(errors.mean(axis=1), kind="stable"):
        kind, settings = candidates[at]
        if kind not in choices:
            beats = beats_guess(errors[at], trivial, examples.driver)
            choices[kind] = Choice(settings, float(errors[at].mean() ** 0.5), float(trivial.mean() ** 0.5), beats)
    return {kind: choices[kind] for kind in KINDS}
