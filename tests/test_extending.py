"""A sensor, a log format and an output are each added by one file and one line of a table."""

import json
import sys

import pytest

from driveload import sinks
from driveload.core.errors import UserError
from driveload.service.config import load_config
from driveload.sources import formats, logs, sensors
from driveload.sources.sensors import table
from support.driving import cruising, parse_states, write_table
from support.sensors import bench

STRAIN_GAUGE = """
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from driveload.core.settings import within
from driveload.sources.link import UP
from driveload.sources.sensors.device import Device


@dataclass(frozen=True)
class GaugeSettings:
    file: Path
    gain: Annotated[float, within(1, 100)] = 1.0


class Gauge(Device):
    Settings = GaugeSettings
    channels = ("grip",)
    period_s = 0.01

    def __init__(self, settings, context):
        self._settings, self.place = settings, str(settings.file)

    def read(self):
        self.condition = UP
        while True:
            yield [("grip", float(self._settings.file.read_text()) * self._settings.gain)]
"""

ARROW_LOG = """
import numpy as np

from driveload.core.records import FRAME
from driveload.sources.logs.can_log import CanLog


class ArrowLog(CanLog):
    def batches(self):
        self.interfaces = ["can0"]
        rows = [line.split(" -> ") for line in self.stream.lines()][1:]
        frames = np.zeros(len(rows), FRAME)
        for frame, (ms, frame_id, data) in zip(frames, rows):
            payload = list(bytes.fromhex(data))
            frame["t"], frame["id"], frame["length"] = int(ms) * 10**6, int(frame_id, 16), len(payload)
            frame["data"][: len(payload)] = payload
        yield frames
"""
LAMP = """
from dataclasses import dataclass
from pathlib import Path

from driveload.sinks import Output, OutputSettings


@dataclass(frozen=True)
class LampSettings(OutputSettings):
    file: Path

    def open(self, vehicle, interfaces, speed):
        return Lamp(self.file)


class Lamp(Output):
    def __init__(self, file):
        self._file = file.open("w")

    def __call__(self, t, state, line):
        print(state["gate"], file=self._file)

    def close(self):
        self._file.close()
"""
PROFILE = """
name = "Car"
speed = { id = 0x100, bits = "0|8@1+" }
steering_angle = { id = 0x100, bits = "8|8@1-" }
"""


@pytest.fixture
def add_file(tmp_path, monkeypatch):
    """Puts a module in a package without writing to the source tree."""
    added = []

    def add(package, name, text):
        (tmp_path / f"{name}.py").write_text(text)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path)])
        added.append(f"{package.__name__}.{name}")
        return added[-1]

    yield add
    for name in added:
        sys.modules.pop(name, None)


def test_a_sensor(add_file, tmp_path, monkeypatch):
    module = add_file(sensors, "gauge", STRAIN_GAUGE)
    monkeypatch.setitem(table.SENSORS, "gauge", table.Sensor("gauge:Gauge"))
    config, reading = tmp_path / "car.toml", tmp_path / "reading"
    reading.write_text("1.5")

    config.write_text("[imu]")
    load_config(config)
    assert module not in sys.modules

    config.write_text("[gauge]\nfile = 'reading'\ngain = 2")
    assert load_config(config).in_force()["sensors"]["gauge"] == {"file": str(reading), "gain": 2.0}
    with bench(f"[gauge]\nfile = '{reading}'\ngain = 2") as running:
        running.until(lambda: running.values("grip"))
        assert (running.values("grip")[0], running.health["name"], running.health["state"]) == (3, "gauge", "up")

    for text, message in {
        "[guage]": "car.toml: unknown key 'guage'; did you mean 'gauge'",
        "[gauge]": r"car.toml \[gauge\]: 'file' is missing",
        "[gauge]\nfile = 'a'\ngian = 2": "did you mean 'gain'",
        "[gauge]\nfile = 'a'\ngain = 0": "'gain' must be from 1 to 100, not 0",
    }.items():
        config.write_text(text)
        with pytest.raises(UserError, match=message):
            load_config(config)


def test_a_log_format(add_file, tmp_path, monkeypatch, in_process):
    module = add_file(logs, "arrow", ARROW_LOG)
    line = formats.LogFormat("Arrow", ".arrow", "arrow:ArrowLog", rb"\Aarrow log")
    monkeypatch.setattr(formats, "LOG_FORMATS", [*formats.LOG_FORMATS, line])
    frames = [(ms, f"{50 + ms // 1000:02X}{ms // 100 % 3:02X}") for ms in range(0, 5000, 20)]
    folder, candump, car = tmp_path / "logs", tmp_path / "drive.log", tmp_path / "car.toml"
    folder.mkdir()
    car.write_text(PROFILE)
    candump.write_text("".join(f"({ms / 1000:.6f}) can0 100#{data}\n" for ms, data in frames))
    (folder / "drive.arrow").write_text("ARROW LOG\n" + "".join(f"{ms} -> 100 -> {data}\n" for ms, data in frames))

    expected = in_process("replay", candump, "--vehicle", car).stdout
    assert module not in sys.modules
    assert json.loads(expected.splitlines()[-1])["workload"]["level"] != "unknown"
    assert in_process("replay", folder / "drive.arrow", "--vehicle", car).stdout == expected
    assert in_process("gate", folder, "--vehicle", car).stdout
    assert "SavvyCAN CSV, Arrow)" in in_process("replay", car, fails=True).stderr


def test_an_output(add_file, tmp_path, monkeypatch, in_process):
    module = add_file(sinks, "lamp", LAMP)
    monkeypatch.setitem(sinks.OUTPUTS, "[lamp]", "lamp.LampSettings")
    drive, config = write_table(tmp_path / "drive.csv", cruising(4)), tmp_path / "car.toml"
    gates = [state["gate"] for state in parse_states(in_process("replay", drive).stdout)]
    assert set(gates) == {"hold", "open"}
    assert module not in sys.modules

    config.write_text("[lamp]\nfile = 'lamp'")
    in_process("replay", drive, "--config", config, "--speed", 1000)
    assert (tmp_path / "lamp").read_text().split() == gates
    config.write_text("[lamp]\nfil = 'lamp'")
    assert "did you mean 'file'" in in_process("replay", drive, "--config", config, "--speed", 1000, fails=True).stderr
