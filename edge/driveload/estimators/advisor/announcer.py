"""When advice that is due is given: through the gate, after clients' messages, and without nagging."""

import math

from driveload.core.advice import ADVICE, SAYING_S, Advice
from driveload.core.records import SECOND
from driveload.core.state import AdvisorSummary
from driveload.estimators.messages import GateView, MessageQueue, has_room

REST = 300 * SECOND  # after any advice, in which only graver advice is given
EPISODE_ENDS = 30 * SECOND  # with nothing due. Until then each advice is given just once
# Its sentence is over by then, in the slowest voice. Advice that a manoeuvre cuts off sooner is said again.
HEARD_S = {"speed_up": 3, "slow_down": 2, "brake": 2, "stop": 3}
REPEATS = 2  # at most, since broken sentences soon nag too
# A driver who is speeding on ice, close behind another car, needs the advice more than the silence.
_URGENT_GOES_THROUGH = (None, "pulling_away", "strong_acceleration", "indicator", "short_headway")


class Announcer:
    def __init__(self, queue: MessageQueue) -> None:
        self._queue = queue
        self.saying: Advice | None = None
        self._given = dict.fromkeys(ADVICE, -math.inf)  # when it, or graver advice, last was
        self._hurried = False  # whoever stays slow after one `speed_up` has a reason, such as a trailer
        self._last_due = self._episode_began = -math.inf
        self._urgent = False  # when advice was last due
        self._unheard: Advice | None = None
        self._repeats = 0

    def update(self, t: int, advisor: AdvisorSummary | None, gate: GateView, interrupted: bool) -> Advice | None:
        """After the queue's own update. A client's critical message interrupts."""
        if self.saying and not interrupted and self._must_be_silent(gate):
            self._break_off(t, self.saying)
        if advisor is None or (due := advisor["due"]) is None:
            self.saying = None
            return None
        if t - self._last_due >= EPISODE_ENDS:
            self._episode_began, self._unheard = t, None
        self._last_due, self._urgent = t, advisor["urgent"]
        if saying := self.saying:
            outdated = ADVICE.index(due) < ADVICE.index(saying)
            if interrupted or outdated or t - self._given[saying] >= SAYING_S * SECOND:
                self.saying = None
        elif t % SECOND == 0 and self._is_news(t, due):  # the advisor has seen this very tick
            fits = not self._must_be_silent(gate) and (self._urgent or has_room(gate, "normal", SAYING_S))
            if fits and self._queue.take_turn(t, SAYING_S, self._urgent):
                self._repeats = self._repeats + 1 if self._is_owed(due) else 0
                self.saying, self._unheard = due, None
                self._hurried |= due == "speed_up"
                self._given |= dict.fromkeys(ADVICE[: ADVICE.index(due) + 1], t)
        return self.saying

    def stay_silent(self, t: int, advisor: AdvisorSummary | None) -> None:
        """In place of the updates up to `t`, if nothing is being said and none of them is at a whole second."""
        if advisor and advisor["due"]:
            self._last_due = t

    def _must_be_silent(self, gate: GateView) -> bool:
        return gate.manoeuvre not in _URGENT_GOES_THROUGH if self._urgent else gate.manoeuvre is not None

    def _break_off(self, t: int, saying: Advice) -> None:
        if t - self._given[saying] < HEARD_S[saying] * SECOND and self._repeats < REPEATS:
            self._unheard = saying
        self.saying = None
        self._queue.end_turn(t)

    def _is_owed(self, due: Advice) -> bool:
        """An unheard `brake` is made up for by `slow_down` too, if that is all that is still true."""
        unheard = self._unheard
        return unheard is not None and (due == unheard or 0 < ADVICE.index(due) < ADVICE.index(unheard))

    def _is_news(self, t: int, due: Advice) -> bool:
        if self._is_owed(due):
            return True
        if due == "speed_up" and self._hurried:
            return False
        return self._given[due] < self._episode_began and t - self._given[due] >= REST
