"""Drives for the advisor, with other estimators' verdicts dictated, and stand-ins for the speaker."""

import os
import sys

import numpy as np

from driveload.bundle.model import Model
from driveload.core.records import TICK, Event
from driveload.engine.engine import Engine
from driveload.estimators.advisor.rules import CASES
from driveload.estimators.distraction.estimator import DistractionEstimator
from driveload.estimators.trust import TrustEstimator
from driveload_tools.families import linear
from driveload_tools.families.quantising import quantise
from support.driving import STARTER, cruising, span_of

FINE_DAY = {"wipers": 0, "outside_temperature": 15}
MOTORWAY = {"road": "motorway", "speed_limit": 130}


def answering(name, groups):
    """A model with these answers to the 81 cases."""
    arrays = linear.arrays_of(np.zeros((len(CASES), 1)) + np.c_[groups], np.zeros(1), np.eye(len(CASES)))
    return quantise(Model("advice", name, "linear", (), arrays))


class Journey:
    def __init__(self, monkeypatch, bundle=STARTER, **options):
        self.distraction, self.trust, self.t = "attentive", None, 0
        monkeypatch.setattr(DistractionEstimator, "update", self._judge_distraction())
        monkeypatch.setattr(TrustEstimator, "update", lambda *_: self.trust)
        self.engine, self._events, self.states = Engine(bundle, **options), [], []

    def _judge_distraction(self):
        def update(estimator, snapshot):
            estimator.objection = "distracted" if self.distraction == "distracted" else None
            return self.distraction and {"p": 0.5, "level": self.distraction}

        return update

    def set_loaded(self, loaded):
        """Under thresholds this low, any driving is high workload."""
        level = self.engine.kernel.pipeline.level
        factor = 1e-6 if loaded else 1e6
        level.lower_odds, level.upper_odds = level.lower_odds * factor, level.upper_odds * factor

    def command(self, kind, **data):
        self._events.append(Event(self.t, kind, data))
        return self

    def on(self, **context):
        return self.command("context", **context)

    def drive(self, seconds, speed, **held):
        """Returns the states."""
        series = cruising(seconds, **held)
        series["speed"] += speed - 105
        states = []
        for t, inputs in span_of(series, start=self.t):
            states.append(self.engine.step(t, inputs._replace(events=tuple(self._events))))
            self._events, self.t = [], t + TICK
        self.states += states
        return states

    @property
    def given(self):
        return list(given(self.states))

    @property
    def levels(self):
        return self.states[-1]["advisor"]["levels"]


def given(states):
    """Each advice as it begins, with its time."""
    last = None
    for state in states:
        if state["advice"] not in (None, last):
            yield state["t"], state["advice"]
        last = state["advice"]


def hung_speaker(folder, monkeypatch):
    """An espeak-ng that notes its process and its sentence in the file that is returned, and never ends."""
    notes, program = folder / "spoken", folder / "espeak-ng"
    program.write_text(
        f"#!{sys.executable} -S\nimport os, sys, time\n"
        f"if '-a' not in sys.argv:\n    print(os.getpid(), sys.argv[-1], file=open({str(notes)!r}, 'a'), flush=True)\n"
        "    time.sleep(60)\n"
    )
    program.chmod(0o755)
    notes.touch()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return notes
