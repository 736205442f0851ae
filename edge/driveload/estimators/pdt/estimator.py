"""The detection task as the state shows it: the counts of the block so far, and what needs the experimenter."""

from collections.abc import Iterable

from driveload.core.labels import Label
from driveload.core.records import SECOND, Event
from driveload.core.state import ButtonCondition, PdtSummary, PendingPrompt, PromptSummary
from driveload.estimators.pdt.protocols import MS, RATIO_PROTOCOL
from driveload.estimators.pdt.scoring import Prompt, Scorer

_COUNTS = ("prompts", "hits", "misses", "void", "premature", "repeated", "unrequested")
# These give no label, but do show how the driver performs.
_SCORED = (None, "practice", "premature")


class Tally:
    """ISO 17488's measures. A prompt without a hit is a miss, and a void one is neither."""

    def __init__(self, prompts: Iterable[Prompt] = ()) -> None:
        self.counts = dict.fromkeys(_COUNTS, 0)
        self.misses_in_a_row = 0
        self.last: Prompt | None = None
        self._response_total = 0
        for prompt in prompts:
            self.add(prompt)

    def add(self, prompt: Prompt) -> None:
        counts, self.last = self.counts, prompt
        counts["prompts"] += 1
        counts["premature"] += prompt.premature
        counts["repeated"] += prompt.repeated
        counts["unrequested"] += prompt.unrequested
        if prompt.void not in _SCORED:
            counts["void"] += 1
        elif prompt.response_time is None:
            counts["misses"] += 1
            self.misses_in_a_row += 1
        else:
            counts["hits"] += 1
            self.misses_in_a_row = 0
            self._response_total += prompt.response_time

    @property
    def hit_rate(self) -> float | None:
        scored = self.counts["hits"] + self.counts["misses"]
        return round(self.counts["hits"] / scored, 4) if scored else None

    @property
    def mean_response_ms(self) -> float | None:
        return _in_ms(self._response_total // self.counts["hits"]) if self.counts["hits"] else None


class PdtEstimator:
    def __init__(self, driver: str | None, phase: str) -> None:
        self.summary: PdtSummary | None = None
        self.answers: list[Label] = []  # those of the latest labels that count towards the driver's ratio
        self._scorer = Scorer(driver, phase)
        self._tally = Tally()
        self._block_from = 0
        self._presses_before = 0
        self._changed = False

    def take(self, event: Event) -> None:
        before = self._scorer.task
        self._scorer.take(event)
        task, self._changed = self._scorer.task, True
        restarted = task.status == "running" and (before.status == "stopped" or self.summary is None)
        another_task = restarted or (task.protocol, task.phase) != (before.protocol, before.phase)
        if event.kind == "driver" or (event.kind == "pdt" and another_task):
            self._tally, self._block_from = Tally(), event.data.get("at", event.t)
            self._presses_before = self._scorer.button.count

    def update(self, t: int, parked: bool) -> tuple[Label, ...]:
        """Brings `summary` up to date, and gives the labels that this tick settles."""
        scorer = self._scorer
        scorer.parked.set(t, parked)
        if not scorer.started:
            return ()
        judged = scorer.advance(t)
        button = scorer.button.condition(t, scorer.task.scoring)
        if not (judged or self._changed) and self.summary and self.summary["button"] == button:
            return ()
        for prompt in judged:
            if prompt.onset >= self._block_from:
                self._tally.add(prompt)
        self.summary, self._changed = self._summarise(button), False
        self.answers = [prompt.label for prompt in judged if prompt.label and prompt.protocol == RATIO_PROTOCOL]
        return tuple(prompt.label for prompt in judged if prompt.label)

    def _summarise(self, button: ButtonCondition) -> PdtSummary:
        scorer, tally = self._scorer, self._tally
        return {
            "status": scorer.task.status,
            "protocol": scorer.task.protocol,
            "phase": scorer.task.phase,
            "lit": scorer.lit,
            "counts": {**tally.counts, "presses": scorer.button.count - self._presses_before},
            "pending": _so_far(pending) if (pending := scorer.pending()) else None,
            "last": _result(tally.last) if tally.last else None,
            "hit_rate": tally.hit_rate,
            "mean_response_ms": tally.mean_response_ms,
            "button": button,
            "alert": self._alert(button),
        }

    def _alert(self, button: ButtonCondition) -> str | None:
        if button != "ok":
            return f"button_{button}"
        if self._scorer.light_failed:
            return "light_failed"
        return "many_misses" if self._tally.misses_in_a_row >= self._scorer.task.scoring.alert_after else None


def _so_far(prompt: Prompt) -> PendingPrompt:
    return {"onset": round(prompt.onset / SECOND, 3), "response_ms": _in_ms(prompt.response_time)}


def _result(prompt: Prompt) -> PromptSummary:
    return {
        **_so_far(prompt),
        "outcome": prompt.outcome,
        "void": prompt.void,
        "label": None if prompt.label is None else "high" if prompt.label.value else "low",
    }


def _in_ms(time: int | None) -> float | None:
    return None if time is None else round(time / MS, 1)
