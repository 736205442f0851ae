"""The rig of a real board: a CAN adapter and GPIO lines on this machine, and the user's ssh."""

import shlex
import socket
import struct
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import can

from driveload.core.adapters import LISTEN_ONLY, check_backend, listening_options, open_adapter
from driveload.core.interfaces import Interface
from driveload.core.records import EXTENDED_ID, FD_BITRATE_SWITCH, ID_MASK, REMOTE_FRAME
from driveload.core.settings import Section, read_text
from driveload.pdt.settings import PdtSettings
from driveload_tools.fleet.ssh import last_words, ssh_command
from driveload_tools.hil.onboard.car import Car
from driveload_tools.hil.onboard.devices import Driver
from driveload_tools.hil.rigs import BOOTSTRAP, Need, Rig, RigError, remote_parts

LISTEN_S = 2.0
SEND_S = 1.0
_CLASSIC_SIZE = 16
_TROUBLE = (can.CanError, OSError, ValueError, ImportError)

PINS = ("light", "button", "changeover")


class AdapterCar(Car):
    def __init__(self, name: str, options: dict[str, Any]) -> None:
        """`options` are further arguments of `can.Bus`."""
        super().__init__()
        self._name, self._interface, self._options = name, Interface.parse(name), options
        self._bus: can.BusABC | None = None
        check_backend(*self._interface)

    def begin(self, bitrate: int, data_bitrate: int | None) -> None:
        """An error frame counts too, since that is how a car at another bitrate sounds."""
        super().begin(bitrate, data_bitrate)
        kind, channel = self._interface
        listening = listening_options(kind, bitrate, data_bitrate)
        sending = {key: value for key, value in listening.items() if key not in LISTEN_ONLY.get(kind, {})}
        try:
            with open_adapter(kind, channel, **self._options | listening) as bus:
                heard = bus.recv(LISTEN_S)
            if heard is not None:
                what = "an error frame" if heard.is_error_frame else f"id 0x{heard.arbitration_id:X}"
                raise RigError(
                    f"{self._name}: something else is sending on this bus ({what}), and it may be a car. "
                    "The bench sends frames, so give it a bus of its own"
                )
            self._bus = open_adapter(kind, channel, **self._options | sending)
        except _TROUBLE as error:
            raise RigError(f"{self._name}: the adapter cannot be used ({error}); check 'adapter'") from None

    def _write(self, packet: bytes) -> bool:
        frame_id, length, flags = struct.unpack_from("=IBB", packet)
        message = can.Message(
            arbitration_id=frame_id & ID_MASK,
            is_extended_id=bool(frame_id & EXTENDED_ID),
            is_remote_frame=bool(frame_id & REMOTE_FRAME),
            is_fd=len(packet) > _CLASSIC_SIZE,
            bitrate_switch=bool(flags & FD_BITRATE_SWITCH),
            data=packet[8 : 8 + length],
        )
        with suppress(*_TROUBLE):
            if self._bus:
                self._bus.send(message, SEND_S)
                return True
        return False

    def _read(self) -> bytes | None:
        """Errors and echoes now come of the rig's own sending."""
        with suppress(*_TROUBLE):
            while self._bus and (message := self._bus.recv(0)) is not None:
                if message.is_rx and not message.is_error_frame:
                    return struct.pack("=IB3x", message.arbitration_id, len(message.data)) + message.data
        return None

    def _send(self, packets: list[bytes]) -> int:
        """It listens before each frame, and gives up at the first that does not go."""
        send = super()._send
        return next((count for count, packet in enumerate(packets) if not send([packet])), len(packets))

    def _hang_up(self) -> None:
        bus, self._bus = self._bus, None
        with suppress(*_TROUBLE):
            if bus:
                bus.shutdown()


class GpioDriver(Driver):
    """An output is high while its contact is closed, as a transistor across that contact needs."""

    def __init__(self, pins: Section, stack: ExitStack) -> None:
        pins.allow(PINS)
        gpiozero = import_module("gpiozero")
        light, *contacts = (pins.require(key, str if type(pins.values.get(key)) is str else int) for key in PINS)
        try:
            self._light = stack.enter_context(gpiozero.InputDevice(light))
            self._button, self._rest = (stack.enter_context(gpiozero.OutputDevice(pin)) for pin in contacts)
        except gpiozero.GPIOZeroError as error:
            raise pins.error(f"this machine's GPIO cannot be used ({error}); mend that, or remove [pins]") from None

    def sees_light(self) -> bool:
        return bool(self._light.value)

    def close_contacts(self, pressed: bool, rest: bool) -> None:
        self._rest.value, self._button.value = rest, pressed

    def leave(self) -> None:
        self.close_contacts(False, False)


@dataclass(frozen=True, slots=True)
class BenchSettings:
    host: str
    adapter: str
    ssh: str = ""
    python: str = ""
    service: bool = False
    interface: str = "can0"
    adapter_options: dict[str, Any] = field(default_factory=dict)
    pins: Section | None = None
    pdt: dict[str, Any] = field(default_factory=dict)


@contextmanager
def bench_rig(path: Path) -> Iterator[Rig]:
    top = Section.parse(read_text(path), str(path))
    bench = top.read(BenchSettings)
    pdt = top.child("pdt", {"changeover_pin": "BOARD31", **bench.pdt})
    pdt.allow(("board", "light_pin", "button_pin", "changeover_pin"))
    if str(bench.pdt.get("board")).startswith("unix:"):
        raise pdt.error("'board' must have GPIO lines")
    pdt.read(PdtSettings)
    with top.locating_errors():
        ssh, python = shlex.split(bench.ssh) or ["ssh"], shlex.split(bench.python) or ["python3"]
        command = ssh_command(ssh, bench.host, [*python, "-c", BOOTSTRAP])
        car = AdapterCar(bench.adapter, bench.adapter_options)
        kind, channel = Interface.parse(bench.interface)

    lacks: dict[Need, str] = {
        "i2c": "it cannot play an I2C chip",
        "interface": "it cannot unplug the board's adapter",
        "disk": "it would have to fill the board's card",
    }
    if not bench.service:
        lacks |= dict.fromkeys(("link", "clock", "watchdog"), f"{path.name} does not say service = true")
    if kind != "socketcan":
        lacks |= dict.fromkeys(("link", "queue"), "the board's interface is not SocketCAN")
    with ExitStack() as stack:
        driver = GpioDriver(bench.pins, stack) if bench.pins else None
        if driver is None:
            lacks["pins"] = f"{path.name} has no [pins]"
        ours, theirs = socket.socketpair()
        errors = stack.enter_context(TemporaryFile())
        with theirs:
            ends = theirs.fileno()
            process = stack.enter_context(subprocess.Popen(command, stdin=ends, stdout=ends, stderr=errors))
        stack.callback(process.kill)
        stack.enter_context(ours)
        board = stack.enter_context(remote_parts(ours, partial(last_words, errors), channel, bench.service))
        yield Rig("bench", board, car, driver, bench.interface, dict(pdt.values), lacks, patience=90)
