"""A car for a study: a real `run` with its bus, light and button on sockets; or its parts on virtual ticks."""

import socket
import struct
import threading
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

from driveload.api import Client
from driveload.api.protocol import NotYetError
from driveload.core.records import TICK
from driveload.service.answering import answer
from driveload.service.config import Config
from driveload.service.live import open_car
from driveload.storage.trip import Trip
from support.api import runtime, until
from support.buses import can_frame, connect

# With this seed the first prompt comes after just over 3 s.
STUDY = """vehicle = "subaru"
interface = "unix:{folder}/bus"
data = "data"
{more}
[pdt]
board = "unix:pdt"
protocol = "iso"
seed = 5
scoring = {{ earliest_ms = 0, latest_ms = 900 }}
"""
MOVING, WAITING, PARKED = {"speed": 50, "gear": "drive"}, {"speed": 0, "gear": "drive"}, {"speed": 0, "gear": "park"}
ANN = {"driver": "Ann", "condition": "radio", "phase": "practice"}


class Bus:
    """A Subaru at 100 km/h. Each round also has a frame that the profile does not read, with its number."""

    def __init__(self, path):
        self.sent, self._silent = 0, threading.Event()
        self._thread = threading.Thread(target=self._send, args=[connect(path)])
        self._thread.start()

    def close(self):
        self._silent.set()
        self._thread.join()

    def _send(self, sender):
        with sender, suppress(OSError):
            while not self._silent.wait(0.02):
                sender.send(can_frame(0x0D0, bytes(8)))
                sender.send(can_frame(0x0D1, struct.pack("<HH", 1790, 0)))
                sender.send(can_frame(0x7AB, struct.pack("<I", self.sent)))
                self.sent += 1


class Participant:
    """Presses whenever the light comes on."""

    def __init__(self, path):
        self.lights = []
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(str(path))
        self._thread = threading.Thread(target=self._watch)
        self._thread.start()

    def press(self):
        self._socket.sendall(b"button 1\nbutton 0\n")

    def close(self):
        with self._socket:
            self._socket.shutdown(socket.SHUT_RDWR)
            self._thread.join()

    def _watch(self):
        with suppress(OSError), self._socket.makefile() as lines:
            for line in lines:
                self.lights.append(line.split()[1] == "1")
                if self.lights[-1]:
                    self.press()


@contextmanager
def study_car(folder, more=""):
    (folder / "car.toml").write_text(STUDY.format(folder=folder, more=more))
    with runtime("run", "--config", folder / "car.toml") as served, ExitStack() as stack:
        bus, participant = Bus(folder / "bus"), Participant(folder / "pdt")
        stack.callback(bus.close)
        stack.callback(participant.close)
        client = stack.enter_context(Client())
        until(lambda: (state := client.state) and state["motion"] == "moving")
        yield SimpleNamespace(process=served.process, bus=bus, participant=participant, client=client)


def trips_of(folder):
    found = []
    for path in sorted(folder.rglob("*.trip")):
        with Trip(path) as trip:
            header = trip.header
            found.append(
                SimpleNamespace(
                    path=path,
                    header=header,
                    study=(header.driver.name, header.condition, header.phase),
                    states=b"".join(trip.states()).decode(),
                    spans=list(trip.spans()),
                    events=trip.events(),
                    labels=trip.labels(),
                    duration=trip.duration,
                    complete=trip.complete,
                )
            )
    return found


class VirtualCar:
    """It has no bus: the test supplies the samples, as a client would."""

    def __init__(self, stack, folder, usual=None, **settings):
        config = Config(data=folder, **{"vehicle": "none"} | settings)
        self.session, self._drives, _ = open_car(config, None, usual or config.assignment, stack)
        self.session.runtime.sinks.append(lambda t, state, line: self.session.update(t, state))
        self.told = []
        self._client = SimpleNamespace(owed=set(), send=self.told.append)
        self._now = -TICK
        self.go(0.1)

    def __call__(self, request, **fields):
        def reply():
            try:
                return [answer(self.session, {"request": request, **fields}, self._client)]
            except NotYetError:
                self.go(0.1)

        return until(reply)[0]

    @property
    def study(self):
        return self("status")["study"]

    def go(self, seconds, **values):
        for _ in range(round(seconds * 10)):
            if values:
                self("samples", values={"steering_angle": 0, **values})
            self._now += TICK
            self._drives.tick(self._now)


@contextmanager
def virtual_car(folder, **settings):
    with ExitStack() as stack:
        yield VirtualCar(stack, folder, **settings)
