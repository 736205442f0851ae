"""Forty minutes through gpiozero, the schedule, the engine and a trip file, on a virtual clock."""

import json
from collections import Counter
from random import Random

import numpy as np
import pytest

from driveload.core.driver import Driver
from driveload.core.records import SECOND, Event
from driveload.core.span import Span
from driveload.engine.engine import Engine
from driveload.estimators.pdt.scoring import prompts_of
from driveload.storage.schema import TripHeader
from driveload.storage.trip import Trip
from driveload.storage.writer import TripWriter
from support.detection import BOOT, BUTTON, MS, REST, VirtualClock, fit_chips, ns, virtual_pdt
from support.driving import STARTER, cruising, parked, span_of

PARKED = [(0, 30), (1200, 1290)]
PRACTICE = 5


class Script:
    """A driver and an experimenter who see only the light's line, and note what they mean by each prompt."""

    def __init__(self, clock, board, pdt, protocol):
        self.clock, self.board, self.pdt, self.protocol = clock, board, pdt, protocol
        self.meant, self.commands, self.flashing = [], [], False
        self._random, self._seen = Random(4), 0

    def look(self):
        for stamp, level in self.board.writes[self._seen :]:
            if level and not self.flashing:
                self.meant.append((stamp - BOOT, *self._answer(stamp - BOOT, len(self.meant))))
        self._seen = len(self.board.writes)

    def _answer(self, onset, number):
        clock, random = self.clock, self._random
        if number % 7 == 0:
            clock.at(onset + 120 * MS, clock.step_wall, 3600 if number % 2 else -86_400)
        if number == PRACTICE - 1:
            clock.at(onset + (4510 if self.protocol == "paper" else 2510) * MS, self.pdt.start, None, "main")
        if number < PRACTICE:
            return "practice", None
        if any(0 <= start * SECOND - onset < 2 * SECOND for start, _ in PARKED):
            return "parked", None
        if number % 20 == 0 and (void := self._mishap(onset, number // 20 % 6)):
            return void, None
        if random.random() < 0.3:
            return "high", None
        delay = random.randrange(150 * MS, (4050 if self.protocol == "paper" else 2450) * MS)
        self._press(onset + delay, random.choice([8 * MS, 120 * MS, 400 * MS]))
        return "low", delay

    def _press(self, at, down):
        self.clock.switch(at - 2 * MS, REST, False)
        self.clock.switch(at, BUTTON, True, bounces=5)
        self.clock.switch(at + down, BUTTON, False, bounces=self._random.randrange(4))
        self.clock.switch(at + down + 6 * MS, REST, True, bounces=2)

    def _mishap(self, onset, kind):
        clock, pdt, soon = self.clock, self.pdt, onset + 300 * MS
        if kind == 0:
            clock.switch(soon, REST, False)
            clock.switch(soon + SECOND, REST, True, bounces=3)
            return "button_unplugged"
        if kind == 1:
            self._press(soon, 2200 * MS)
            return "button_held"
        if kind == 2:
            self.commands.append(Driver(f"P{len(self.meant)}").to_json())
            return "driver_changed"
        if kind == 3:
            clock.at(onset + 2100 * MS, setattr, self, "flashing", True)
            clock.at(onset + 2100 * MS, pdt.flash, "sync")
            clock.at(onset + 6700 * MS, setattr, self, "flashing", False)
            return None
        clock.at(soon, pdt.pause if kind == 4 else pdt.stop)
        clock.at(soon + 20 * SECOND, pdt.start)
        return "paused" if kind == 4 else "stopped"


def forty_minutes():
    series = cruising(2400, gear=1, parking_brake=0)
    for start, end in PARKED:
        for name, values in parked(end - start).items():
            series[name][start * 10 : end * 10] = values
    return span_of(series)


@pytest.mark.parametrize(("protocol", "shortest", "longest"), [("paper", 5, 10), ("iso", 3, 5)])
def test_every_prompt_gets_the_label_that_the_script_meant(monkeypatch, tmp_path, protocol, shortest, longest):
    board = fit_chips(monkeypatch, tmp_path, "pinctrl-bcm2711")
    board.levels[REST] = 0
    clock, engine = VirtualClock(monkeypatch), Engine(STARTER, driver=Driver("P01"))
    steps, states, labels = [], [], []
    with virtual_pdt(clock, "changeover_pin = 6\nseed = 1\nscoring.held_ms = 2000") as pdt:
        script = Script(clock, board, pdt, protocol)
        clock.after_acting = script.look
        pdt.start(protocol, "practice")
        for t, inputs in forty_minutes():
            clock.sleep_until(t)
            events = pdt.poll(t).events + ((Event(t, "driver", script.commands.pop()),) if script.commands else ())
            steps.append((t, inputs._replace(events=events)))
            states.append(engine.step(*steps[-1]))
            labels += engine.new_labels
            pdt.observe(states[-1])
    meant = script.meant
    if t - meant[-1][0] < ns(4.8 if protocol == "paper" else 2.8):
        meant[-1] = meant[-1][0], "trip_ended", None

    assert len(Counter(what for _, what, _ in meant)) >= 8
    assert [(label.start + ns(2), label.value) for label in labels] == [
        (onset, what == "high") for onset, what, _ in meant if what in ("low", "high")
    ]
    onsets = np.array([onset for onset, _, _ in meant]) / SECOND
    assert shortest <= np.diff(onsets).min() < np.quantile(np.diff(onsets), 0.9) <= longest
    assert len(onsets) > 2000 / longest
    assert (np.round(onsets, 1) != onsets).all()
    assert not any(start <= onset <= end for onset in onsets for start, end in PARKED)

    with TripWriter(tmp_path / "drive.trip", TripHeader(driver=Driver("P01"))) as writer:
        writer.write(Span.of(steps))
    with Trip(tmp_path / "drive.trip") as trip:
        assert meant == [
            (p.onset, p.void, None) if p.void else (p.onset, "high" if p.label.value else "low", p.response_time)
            for p in prompts_of(trip.events(), end=t)
        ]
        again = Engine(STARTER, driver=trip.header.driver)
        assert [again.step(*step) for span in trip.spans() for step in span] == states
    assert json.loads(json.dumps(states[-1])) == states[-1]


@pytest.mark.parametrize("in_gear", [False, True])
def test_without_a_gear_a_short_wait_gives_labels_and_a_long_stop_or_the_last_gives_none(
    monkeypatch, tmp_path, in_gear
):
    fit_chips(monkeypatch, tmp_path, "pinctrl-bcm2711")
    clock, engine, series = VirtualClock(monkeypatch), Engine(STARTER), cruising(300)
    short, long, last = (20, 60), (100, 220), (270, 300)
    for start, end in short, long, last:
        series["speed"][start * 10 : end * 10] = 0
        series["yaw_rate"][start * 10 : end * 10] = 0
    events, labels = [], []
    with virtual_pdt(clock, "seed = 1") as pdt:
        pdt.start("paper")
        for t, inputs in span_of(series):
            clock.sleep_until(t)
            events += (taken := pdt.poll(t).events)
            pdt.observe(engine.step(t, inputs._replace(events=taken)), in_gear)
            labels += engine.new_labels
    prompts = prompts_of(events, end=t)
    assert labels == [prompt.label for prompt in prompts if prompt.label]
    assert sum(engine.driver.answers) == len(labels)

    def voids(start, end):
        return {prompt.void for prompt in prompts if ns(start) <= prompt.onset <= ns(end)}

    assert voids(0, 97) == voids(223, 267) == {None}
    assert voids(100, 160) == voids(270, 295) == {None if in_gear else "parked"}
    assert voids(161, 220) == ({None} if in_gear else set())
