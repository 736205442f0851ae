"""The car's own loop on a virtual clock. `make soak` makes it last 24 hours.

Each period of the first half has a long stop and a change of driver. The second half is one unbroken drive.
"""

import ctypes
import json
import os
import time
from collections import Counter
from contextlib import ExitStack, nullcontext
from types import SimpleNamespace
from unittest.mock import patch

from driveload.api.protocol import NotYetError
from driveload.core.records import SECOND, TICKS_PER_SECOND, Inputs
from driveload.pdt.settings import PdtSettings
from driveload.pdt.task import Pdt
from driveload.service.answering import answer
from driveload.service.config import Config
from driveload.service.live import drive, open_car
from driveload.service.runtime import shifted
from driveload.storage.installed import Installed
from driveload.vehicles.profile import load_vehicle
from support.api import until
from support.bundles import write_bundle
from support.soak import DRIVERS, Vitals, demo_ticks

PERIODS, DRIVING_S, LONG_STOP_S = (24, 3600, 300) if os.environ.get("DRIVELOAD_SOAK") else (8, 240, 15)
RESPONSE = SECOND // 2


class World:
    """The clock, the bus, the light and the button. Time passes only when the loop sleeps."""

    def __init__(self):
        self.switched_on, self.sent, self.prompts = True, 0, 0
        self._now, self._demo, self._position, self._edges = 0, demo_ticks(), 0, []

    def now(self):
        return self._now

    def sleep_until(self, t):
        while (due := min(self.pdt.act() or t, self._edges[0][0] if self._edges else t)) < t:
            self._now = due
            if self._edges and self._edges[0][0] == due:
                self.pdt.edge(*self._edges.pop(0))
        self._now = t

    def poll(self, now):
        if not self.switched_on:
            return Inputs()
        t, inputs = self._demo[self._position % len(self._demo)]
        self._position += 1
        self.sent += len(inputs.frames)
        return shifted(inputs._replace(events=tuple(one for one in inputs.events if one.kind == "context")), now - t)

    def health(self):
        return []

    def open_pdt(self, settings, clock, phase):
        self.pdt = Pdt(settings, clock, self, phase)
        return nullcontext(self.pdt)

    def watch(self, contacts):
        contacts.found(0, {"pressed": False})

    def dim(self, brightness):
        pass

    def light(self, on):
        """One prompt in four is missed."""
        self.prompts += on
        if on and self.prompts % 4:
            self._edges += [(self._now + RESPONSE, "pressed", True), (self._now + 2 * RESPONSE, "pressed", False)]
        return self._now


class Day:
    """What people do. `script` yields after each tick's share of it."""

    def __init__(self, session, world, folder):
        self.vitals, self.submitted, self.outcomes, self.cpu = [], 0, Counter(), []
        self._session, self._world, self._folder = session, world, folder
        self._client = SimpleNamespace(
            owed=set(), send=lambda line: self.outcomes.update([json.loads(line)["outcome"]])
        )

    def script(self):
        for period in range(PERIODS):
            began = time.process_time()
            if period <= PERIODS // 2:
                yield from self._stop()
                yield from self._ask("set_driver", driver=DRIVERS[period % len(DRIVERS)])
                yield from self._ask("pdt", action="start")
            yield from self._drive(DRIVING_S // 2)
            pushed = write_bundle(self._folder / f"push{period}.dlm")
            Installed(self._folder / "data", lambda bundle: None).install(pushed)
            yield from self._ask("reload_model")
            while self._session.runtime.setup.bundle.checksum != pushed.checksum:
                yield time.sleep(0.01)
            yield from self._drive(DRIVING_S // 2)
            self.cpu.append(time.process_time() - began)
            self._session.runtime.store.recorder.run(lambda: None).result()  # all that was saved is on the disk
            # The allocator keeps a few freed bundles' worth, as the threads happen to run. The live soak counts that.
            ctypes.CDLL(None).malloc_trim(0)
            self.vitals.append(Vitals.of(os.getpid()))
        yield from self._stop()

    def _drive(self, seconds):
        for tick in range(seconds * TICKS_PER_SECOND):
            if tick % 200 == 0:
                self.submitted += 1
                yield from self._ask("submit", text="news", duration=2, deadline=LONG_STOP_S)
                yield from self._ask("marker", text="news was due")
                # A disk keeps up with real time, but not with this clock.
                until(lambda: self._session.runtime.store.recorder.health()["waiting_ticks"] < 10)
            yield

    def _stop(self):
        self._world.switched_on = False
        yield from range((LONG_STOP_S + 5) * TICKS_PER_SECOND)
        until(lambda: self._session.status["recording"]() is None)
        self._world.switched_on = True

    def _ask(self, request, **fields):
        while True:
            try:
                return answer(self._session, {"request": request, **fields}, self._client)
            except NotYetError:
                yield time.sleep(0.01)


def drive_a_day(folder):
    """Returns what was counted on the way. The trips are in `folder`."""
    world = World()
    config = Config(data=folder / "data", long_stop_s=LONG_STOP_S, pdt=PdtSettings(seed=1))
    answered = set()

    def publish(t, state, line):
        session.update(t, state)
        answered.update(field for field, value in state.items() if value is not None)

    with ExitStack() as stack:
        stack.enter_context(patch("driveload.service.live.Clock", lambda: world))
        stack.enter_context(patch("driveload.service.devices.open_buses", lambda *_: nullcontext(world)))
        stack.enter_context(patch("driveload.pdt.task.open_pdt", world.open_pdt))
        session, drives, clock = open_car(config, load_vehicle("simulator"), config.assignment, stack)
        session.runtime.sinks.append(publish)
        day = Day(session, world, folder)
        script = day.script()
        drive(drives.tick, clock, lambda: next(script, "ended") == "ended", World.sleep_until)
    return SimpleNamespace(
        hours=world.now() / SECOND / 3600,
        frames=world.sent,
        prompts=world.prompts,
        submitted=day.submitted,
        outcomes=day.outcomes,
        answered=answered,
        lost_ticks=session.runtime.store.recorder.health()["lost_ticks"],
        vitals=day.vitals,
        cpu=day.cpu,
    )
