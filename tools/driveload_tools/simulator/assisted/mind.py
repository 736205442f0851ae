"""What a driver feels about the automation, how that shows, and what they say of it."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from driveload.core.assisted import QUESTIONS, STYLES, Style


class Feelings(NamedTuple):
    """Or how far each of them moves a sign, in deviations of that sign's noise."""

    unease: float = 0.0  # 0 to 1: would like a more defensive style
    impatience: float = 0.0  # 0 to 1: would like a more aggressive one
    trust: float = 0.0  # in deviations from the average driver's


PLANTED = {
    "brake_takeover": Feelings(unease=1.5, trust=-0.4),
    "accelerator_takeover": Feelings(impatience=1.8),
    "gaze_on_road": Feelings(unease=0.8),
    "gaze_on_cars": Feelings(unease=0.8),
    "gaze_variety": Feelings(unease=1.0),
    "gaze_on_sky": Feelings(impatience=1.0),
    "gaze_down": Feelings(unease=-0.6, impatience=1.0),
    "pupil_spread": Feelings(impatience=1.0),
    "skin_responses": Feelings(unease=1.0, trust=-0.3),
    "heart_rate": Feelings(unease=0.5, trust=-0.3),
    "grip_spread": Feelings(impatience=-1.0),
    "brake_distance": Feelings(impatience=-1.0),
    "accelerator_distance": Feelings(impatience=-0.6),
    "downhill_speed": Feelings(trust=1.0),
    "curve_slowing": Feelings(trust=-1.0),
    "turn_weaving": Feelings(trust=-1.0),
    "turn_offset": Feelings(trust=0.8),
}
Signs = dict[str, float]

OWN_OFFSET = 0.5  # the deviation between drivers of each sign
USUAL_TRUST, TRUST_SPREAD = 4.0, 0.95  # the distribution that the trust study fitted
# A wish for another style has unit deviation. These cuts give the style study's 22 : 71 : 7.
UNEASY_BELOW, IMPATIENT_ABOVE = -0.7, 1.46


class Nature(NamedTuple):
    """In deviations from the average driver."""

    trust: float
    taste: float  # for an aggressive style


def natures(rng: np.random.Generator, count: int) -> list[Nature]:
    """Spread evenly over the population, so that a small study has the published mix of answers too."""
    quantiles = ndtri((np.arange(count) + 0.5) / count)
    return list(map(Nature, rng.permutation(quantiles).tolist(), rng.permutation(quantiles).tolist()))


class Mind:
    """`effects` scales every link between what is felt and what can be seen. With 0, answers follow from nothing."""

    def __init__(self, rng: np.random.Generator, nature: Nature, effects: float) -> None:
        self._rng = rng
        self._effects = effects
        self._coupling = min(effects, 1.0)
        self._offsets = rng.normal(0, OWN_OFFSET, len(PLANTED))
        self._disposition = self._trust = nature.trust
        self._liking = 1.5 + 0.3 * nature.trust + 0.65 * nature.taste  # a position among STYLES

    @property
    def trust(self) -> float:
        """On the scale of the question."""
        return USUAL_TRUST + TRUST_SPREAD * self._trust

    @property
    def preferred_style(self) -> Style:
        return STYLES[min(max(round(self._liking), 0), len(STYLES) - 1)]

    def signs(self, wish: float | None = None) -> Signs:
        """How one stretch of the drive shows. Only an event raises a wish."""
        felt = Feelings(trust=self._trust)
        if wish is not None:
            felt = Feelings(_past(UNEASY_BELOW - wish), _past(wish - IMPATIENT_ABOVE), self._trust)
        planted = self._effects * np.array(list(PLANTED.values())) @ felt
        shown = planted + self._offsets + self._rng.standard_normal(len(PLANTED))
        return dict(zip(PLANTED, np.clip(shown, -4, 4).tolist(), strict=True))

    def wish(self, style: Style) -> float:
        """For a more aggressive style than this one, in one event."""
        return self._partly(self._liking - STYLES.index(style), 0.65)

    def reflect(self, wish: float) -> dict[str, int]:
        """Moves trust after an event, and gives the answers."""
        change = self._partly(wish, 0.6)
        self._trust += self._coupling * (0.12 * change + 0.04 * (self._disposition - self._trust))
        stated = wish + self._rng.normal(0, 0.3)
        return {
            "trust_change": self._answer("trust_change", 0.7 * change),
            "preference": int(stated > IMPATIENT_ABOVE) - int(stated < UNEASY_BELOW),
            "trust": self.rate_trust(),
        }

    def rate_trust(self) -> int:
        return self._answer("trust", self.trust)

    def _answer(self, question: str, truth: float) -> int:
        scale = QUESTIONS[question]
        return min(max(round(truth + self._rng.normal(0, 0.35)), scale[0]), scale[-1])

    def _partly(self, cause: float, correlation: float) -> float:
        weight = self._coupling * correlation
        return weight * cause + math.sqrt(1 - weight**2) * self._rng.standard_normal()


def _past(margin: float) -> float:
    return 0.5 + 0.5 * math.tanh(margin / 0.5)
