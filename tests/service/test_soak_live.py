"""A real `run` on a saturated bus, with clients, prompts, pushes and losses. `make soak` makes it last 20 minutes."""

import os
import signal
import socket
import struct
import threading
import time
from contextlib import closing
from itertools import count

import numpy as np
import pytest

from driveload.api import Client
from driveload.core.records import SECOND, TICK
from driveload.storage.trip import Trip
from support.api import Line, fetch, runtime, until
from support.bundles import write_bundle
from support.buses import can_frame
from support.soak import DRIVERS, Vitals, assert_no_growth, demo_ticks
from support.study_car import Participant

ROUNDS, ROUND_S = (40, 30) if os.environ.get("DRIVELOAD_SOAK") else (12, 1)
FRAMES_A_TICK = 400  # 500 kbit/s, in frames of 125 bits
FILLER = 0x7AB
BURSTS_A_TICK = 10
FLOOD = 20_000  # more than the runtime's queue holds
# A Unix socket makes its sender wait. One of UDP drops and counts as a CAN socket does, so it plays can0.
ON_UDP = """
import pathlib, socket, sys
from driveload.cli.main import main
from driveload.sources.can.socketcan import CanLink
port = pathlib.Path(sys.argv.pop(1))
def connect(link):
    bus = socket.socket(type=socket.SOCK_DGRAM)
    bus.bind(("127.0.0.1", 0))
    port.write_text(str(bus.getsockname()[1]))
    return bus
CanLink._connect = connect
sys.exit(main())
"""
CONFIG = """vehicle = "simulator"
interface = "can0"
data = "data"
whole_bus = true
driver = "Ann"
page.address = "0"
[pdt]
board = "unix:pdt"
protocol = "iso"
scoring = { earliest_ms = 0 }
"""


class SaturatedBus:
    """The demo's frames over and over. Those that fill the bus carry their number and when they were sent."""

    def __init__(self, port):
        self.sent = self.fillers = 0
        self._ticks = [
            [can_frame(int(frame["id"]), frame["data"][: frame["length"]].tobytes()) for frame in inputs.frames]
            for _, inputs in demo_ticks()[100:]  # once it is under way
        ]
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.connect(("127.0.0.1", port))
        self._silent, self._turn = threading.Event(), threading.Lock()
        self._began = time.monotonic()
        self._thread = threading.Thread(target=self._keep_sending)
        self._thread.start()

    def fall_silent(self):
        self._silent.set()
        self._thread.join()

    def close(self):
        self.fall_silent()
        self._socket.close()

    def send(self, fillers, real=()):
        with self._turn:
            for packet in real:
                self._socket.send(packet)
            for _ in range(fillers):
                microseconds = round((time.monotonic() - self._began) * 1e6)
                self._socket.send(can_frame(FILLER, struct.pack("<II", self.fillers, microseconds)))
                self.fillers += 1
            self.sent += len(real) + fillers

    def _keep_sending(self):
        for burst in count():
            if self._silent.wait(self._began + burst * TICK / SECOND / BURSTS_A_TICK - time.monotonic()):
                break
            tick, part = divmod(burst, BURSTS_A_TICK)
            real = self._ticks[tick % len(self._ticks)]
            real = real[part * len(real) // BURSTS_A_TICK : (part + 1) * len(real) // BURSTS_A_TICK]
            self.send(FRAMES_A_TICK // BURSTS_A_TICK - len(real), real)
        self.seconds = time.monotonic() - self._began


def overflow(process, bus):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    bus.send(FLOOD)
    process.send_signal(signal.SIGCONT)


def settle(client, bus):
    """The runtime's status once it has a last frame, with which the kernel tells of any loss before it."""
    bus.fall_silent()
    until(lambda: client.status()["buses"][0]["state"] == "silent")
    before = client.status()["buses"][0]["frames"]
    bus.send(1)
    until(lambda: client.status()["buses"][0]["frames"] > before)
    return client.status()


def visit(served):
    """Clients of each kind come and go. Gives how late a state was, in seconds."""
    with Client() as client, Line(served.path) as deaf, Line(served.path) as rude, Line(served.path) as prompt:
        deaf.send("subscribe")
        rude.send("submit", text="never collected", deadline=600)
        rude.socket.sendall(b'{"request": "sta')
        client.submit("now", "critical", duration=0.1).wait()
        client.submit("left behind", deadline=600)
        client.marker("a visit")
        client.history()
        assert fetch(served.port, None, method="GET", path="/").status == 200
        with Client(f"http://127.0.0.1:{served.port}") as browser:
            until(lambda: browser.state)
        prompt("subscribe")
        return min(-prompt.read()["clock"] + time.monotonic() for _ in range(3))


def recorded(folder):
    """Of all trips: their frames, their labels, and the fillers' numbers and delays in the time that ticks count."""
    frames = labels = began = 0
    numbers, delays = [], []
    for path in sorted(folder.rglob("*.trip")):
        with Trip(path) as trip:
            for span in trip.spans():
                frames += len(span.frames)
                fillers = span.frames[span.frames["id"] == FILLER]
                number, microseconds = fillers["data"][:, :8].copy().view("<u4").T
                numbers.append(number)
                delays.append((began + fillers["t"]) / SECOND - microseconds / 1e6)
            labels += len(trip.labels())
            began += (sum(1 for _ in trip.states()) - 1) * TICK
    return frames, labels, np.concatenate(numbers), np.concatenate(delays)


@pytest.mark.slow
def test_a_saturated_bus_with_clients_prompts_and_pushes(tmp_path_factory, driveload):
    folder = tmp_path_factory.mktemp("car")
    config = folder / "car.toml"
    config.write_text(CONFIG)
    vitals, lateness = [], []
    with runtime("run", "--config", config, program=("-c", ON_UDP, folder / "port")) as served, Client() as client:
        port = int(until(lambda: (folder / "port").exists() and (folder / "port").read_text()))
        with closing(Participant(folder / "pdt")), closing(SaturatedBus(port)) as bus:
            overflow(served.process, bus)
            began = time.monotonic()
            client.pdt("start")
            for number in range(ROUNDS):
                if number % 2 == 0:
                    pushed = write_bundle(folder / f"push{number}.dlm")
                    assert "the runtime has switched" in driveload("install", pushed.origin, "--config", config).stdout
                if number % 10 == 9:
                    overflow(served.process, bus)
                    client.set_driver(DRIVERS[(number // 10 + 1) % len(DRIVERS)])
                while True:
                    lateness.append(visit(served))
                    if (left := began + (number + 1) * ROUND_S - time.monotonic()) < 3:
                        break
                    time.sleep(1)
                time.sleep(max(left, 0.2))
                vitals.append(Vitals.of(served.process.pid))
            status = settle(client, bus)

    frames, labels, numbers, delays = recorded(folder)
    tenth = len(delays) // 10
    drift = delays[-tenth:].min() - delays[:tenth].min()
    dropped, gaps = status["buses"][0]["dropped"], np.count_nonzero(np.diff(numbers) > 1)
    print(f"\n{bus.sent} frames in {bus.seconds:.0f} s, {frames} recorded, {dropped} dropped in {gaps} gaps")
    print(f"{len(lateness)} visits, {labels} labels, drift {drift * 1e3:.3f} ms")
    print("ms late, by quarter:", *(f"{np.median(part) * 1e3:.1f}" for part in np.array_split(lateness, 4)))
    assert_no_growth(vitals, megabytes=3)
    assert (frames + dropped, status["recording"]["lost_ticks"]) == (bus.sent, 0)
    assert 0 < bus.fillers - len(numbers) <= dropped
    assert (numbers[1:] > numbers[:-1]).all()
    assert abs(drift) < TICK / SECOND / 2
    assert labels
    assert not status["held"]
