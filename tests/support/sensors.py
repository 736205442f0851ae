"""Sensors on a bench: serial ports that can be unplugged, and a hub that is polled as the service polls it."""

import os
import time
from contextlib import contextmanager
from functools import reduce

import pytest

from driveload.core.channels import Channel, Channels
from driveload.core.records import MISSING, SECOND
from driveload.core.settings import Section
from driveload.sources.clock import Clock
from driveload.sources.sensors import hub as reader
from driveload.sources.sensors.hub import open_sensors
from driveload.sources.sensors.table import read_sensors

CHANNELS = Channels([Channel("grip", "N"), Channel("pedal_distance", "mm", 1), Channel("Belt", "V", 4)])


class SkippingClock(Clock):
    """Runs in real time, but a test may add to it."""

    skipped = 0

    def now(self):
        return super().now() + self.skipped


class Port:
    """A pty behind a lasting name, as /dev/serial/by-id gives one."""

    def __init__(self, path):
        self.path, self._ends = path, ()

    def plug(self):
        self._ends = pytest.importorskip("pty").openpty()
        pytest.importorskip("tty").setraw(self._ends[1])
        self.path.symlink_to(os.ttyname(self._ends[1]))
        return self

    def unplug(self):
        self.path.unlink(missing_ok=True)
        for end in self._ends:
            os.close(end)
        self._ends = ()

    def send(self, data):
        while data:
            data = data[os.write(self._ends[0], data) :]


class Bench:
    def __init__(self, hub, clock):
        self.hub, self.clock = hub, clock
        self.samples, self.events = [], []

    @property
    def health(self):
        return self.hub.health()[0]

    def values(self, name):
        position, channel = CHANNELS.index(name), CHANNELS[name]
        steps = [value for _, at, value in self.samples if at == position]
        return [None if value == MISSING else round(value * channel.step, channel.decimals) for value in steps]

    def poll(self):
        inputs = self.hub.poll(self.clock.now())
        self.samples += inputs.samples.tolist()
        self.events += inputs.events

    def until(self, condition, meanwhile=lambda: None):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, self.hub.health()
            meanwhile()
            time.sleep(0.003)
            self.poll()

    def until_state(self, state, meanwhile=lambda: None):
        self.until(lambda: self.health["state"] == state, meanwhile)

    def hurry(self):
        self.clock.skipped += SECOND // 10

    def until_listening(self):
        """What is sent before a port is open is lost."""
        self.until(lambda: all(each["state"] == "silent" for each in self.hub.health()), self.hurry)


def settings_of(text):
    return read_sensors(Section.parse(text, "car.toml"))


@contextmanager
def bench(text, vehicle=None):
    clock = SkippingClock()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "RETRY_AFTER", SECOND // 50)
        with open_sensors(settings_of(text), CHANNELS, vehicle, clock) as hub:
            yield Bench(hub, clock)


@contextmanager
def on_port(folder, table, keys="", vehicle=None):
    port = Port(folder / "tty").plug()
    try:
        with bench(f"[{table}]\nport = '{port.path}'\n{keys}", vehicle) as running:
            running.until_listening()
            yield running, port
    finally:
        port.unplug()


def sentence(body):
    return f"${body}*{reduce(int.__xor__, body.encode()):02X}\r\n".encode()
