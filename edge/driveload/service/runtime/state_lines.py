"""A state as a line of JSON."""

import json

from driveload.core.state import State

_encode = json.JSONEncoder(check_circular=False).encode
_EACH_TICK = 2  # the fields that a state begins with: the time and the workload


class StateLines:
    """The other fields stay the same for many ticks, so the text of each is kept.

    It relies on a published value being replaced, and never changed in place.
    """

    def __init__(self) -> None:
        self._values: list[object] = []
        self._texts: list[str] = []
        self._rest = ""

    def __call__(self, state: State) -> bytes:
        values = [*state.values()][_EACH_TICK:]
        if values != self._values:
            self._renew([*state][_EACH_TICK:], values)
        workload = state["workload"]
        p_high = "null" if workload["p_high"] is None else workload["p_high"]
        more = ', "unfamiliar_speed": true' if "unfamiliar_speed" in workload else ""
        # By hand, since setting the encoder up takes longer than the kernel's whole tick.
        head = f'"t": {state["t"]}, "workload": {{"p_high": {p_high}, "level": "{workload["level"]}"{more}}}'
        return f"{{{head}, {self._rest}}}\n".encode()

    def _renew(self, names: list[str], values: list[object]) -> None:
        if not self._values:
            self._values, self._texts = [object()] * len(values), [""] * len(values)
        for place, value in enumerate(values):
            if value != self._values[place]:
                self._texts[place] = f'"{names[place]}": {_encode(value)}'
        self._values, self._rest = values, ", ".join(self._texts)
