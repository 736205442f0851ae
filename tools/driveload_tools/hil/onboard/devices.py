"""The devices that a rig stands in for: a GPS receiver, an IMU, body sensors, and the PDT's light and button."""

import json
import os
import shutil
import socket
import struct
import threading
import time
import tty
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import reduce
from operator import xor
from pathlib import Path
from random import Random

from driveload_tools.hil.onboard.car import UnixCar

KNOT = 1.852
GRAVITY = 9.80665


class Gps:
    """It stays at 52.2 N, 0.1 E, and heads east."""

    def __init__(self, port: Path, user: str | None) -> None:
        self._port, self._user = port, user
        self._speed = 0.0
        self._plugged = ExitStack()

    def serve(self, speed: float) -> None:
        self._speed = speed
        if self._port.is_symlink():
            return
        ours, theirs = os.openpty()
        for end in ours, theirs:
            self._plugged.callback(os.close, end)
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        if self._user:
            shutil.chown(os.ttyname(theirs), self._user)
        self._port.symlink_to(os.ttyname(theirs))
        self._plugged.callback(self._port.unlink)
        _repeat(lambda: self._tell(ours), 0.2, self._plugged)

    def unplug(self) -> None:
        self._plugged.close()

    def _tell(self, port: int) -> None:
        clock = f"1200{time.monotonic() % 59:05.2f}"
        body = f"GPRMC,{clock},A,5212.0000,N,00006.0000,E,{self._speed / KNOT:.3f},90.0,010125,,,A"
        with suppress(BlockingIOError):  # nobody reads it yet
            os.write(port, f"${body}*{reduce(xor, body.encode()):02X}\r\n".encode())


class Imu:
    """It lies flat with x ahead, and is taken to be set to ±4 g and ±250 deg/s."""

    _ADDRESS, _IDENTITY, _OUTPUTS = 0x68, 0x75, 0x3B
    _BIAS = 1.5  # deg/s, for the runtime to learn

    def __init__(self) -> None:
        self._motion: tuple[float, float] | None = None
        self._noise = Random(0)
        self._plugged = ExitStack()

    def serve(self, yaw_rate: float, lateral_accel: float) -> None:
        from smbus2 import SMBus

        was_served, self._motion = self._motion is not None, (yaw_rate, lateral_accel)
        if not was_served:
            bus = self._plugged.enter_context(SMBus(0))
            bus.write_byte_data(self._ADDRESS, self._IDENTITY, self._ADDRESS)
            self._plugged.callback(bus.write_byte_data, self._ADDRESS, self._IDENTITY, 0)
            _repeat(lambda: bus.write_i2c_block_data(self._ADDRESS, self._OUTPUTS, self._read()), 0.1, self._plugged)

    def unplug(self) -> None:
        self._plugged.close()
        self._motion = None

    def _read(self) -> list[int]:
        """With noise, since readings that never change are a stuck chip's."""
        assert self._motion
        yaw_rate, lateral_accel = self._motion
        shares = (0, lateral_accel / GRAVITY / 4, 1 / 4, 0, 0, (yaw_rate + self._BIAS) / 250)
        counts = (round(min(max(share, -0.999), 0.999) * 32768) + self._noise.randint(-4, 4) for share in shares)
        return list(struct.pack(">3h2x3h", *counts))


class Supplier(UnixCar):
    """It is played as the car is. Its packets are lines of requests."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._unread = b""
        self._refusal: str | None = None

    def refusal(self) -> str | None:
        """The first, since the scenario began."""
        return self._refusal

    def end(self) -> None:
        super().end()
        self._refusal = None

    def _new_socket(self) -> socket.socket:
        self._unread = b""
        wire = socket.socket(socket.AF_UNIX)
        wire.setblocking(False)  # a hung runtime must not hang the rig
        return wire

    def _write(self, packet: bytes) -> bool:
        return not packet or super()._write(packet)

    def _read(self) -> None:
        with suppress(OSError):
            if self._socket:
                *replies, self._unread = (self._unread + self._socket.recv(1 << 16)).split(b"\n")
                for reply in replies:
                    self._refusal = self._refusal or json.loads(reply).get("error")


class Driver(ABC):
    """Sees the light, and works a button with a changeover contact."""

    @abstractmethod
    def sees_light(self) -> bool: ...

    @abstractmethod
    def close_contacts(self, pressed: bool, rest: bool) -> None: ...

    @abstractmethod
    def leave(self) -> None: ...


class UnixDriver(Driver):
    def __init__(self, path: Path) -> None:
        self._path, self._lit, self._unread = path, False, b""
        self._socket: socket.socket | None = None

    def sees_light(self) -> bool:
        with suppress(OSError):
            if self._socket:
                *lines, self._unread = (self._unread + self._socket.recv(1 << 16, socket.MSG_DONTWAIT)).split(b"\n")
                self._lit = lines[-1].startswith(b"light 1") if lines else self._lit
        return self._lit

    def close_contacts(self, pressed: bool, rest: bool) -> None:
        if self._socket is None:
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.connect(str(self._path))
        self._socket.sendall(f"rest {rest:d}\nbutton {pressed:d}\n".encode())

    def leave(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self._lit, self._unread = None, False, b""


class SimulatedGpioDriver(Driver):
    """The far side of gpio-sim's lines: those of a Pi's header pins 33, 29 and 31."""

    _LIGHT, _BUTTON, _REST = (Path(f"/run/gpio-sim/sim_gpio{line}") for line in (13, 5, 6))

    def sees_light(self) -> bool:
        return (self._LIGHT / "value").read_text().strip() == "1"

    def close_contacts(self, pressed: bool, rest: bool) -> None:
        for line, closed in (self._REST, rest), (self._BUTTON, pressed):
            (line / "pull").write_text("pull-down" if closed else "pull-up")

    def leave(self) -> None:
        self.close_contacts(False, False)


def _repeat(work: Callable[[], object], period: float, until: ExitStack) -> None:
    stopped = threading.Event()

    def loop() -> None:
        while not stopped.wait(period):
            work()

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    until.callback(thread.join)
    until.callback(stopped.set)
