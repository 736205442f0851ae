"""All that a rig has on a board, and serving it to the desktop as JSON lines."""

import json
import os
import subprocess
import sys
import time
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import ExitStack, closing
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from driveload.core.errors import UserError
from driveload_tools.hil.onboard.car import Car, UnixCar, VirtualCanCar
from driveload_tools.hil.onboard.devices import Driver, Gps, Imu, SimulatedGpioDriver, Supplier, UnixDriver
from driveload_tools.hil.onboard.runtime import Child, Runtime, Service, call

MARK = b"hil "  # a login may print lines of its own


class Faults:
    def __init__(self, folder: Path, interface: str, plug: Callable[[bool], None] | None) -> None:
        """`plug` stands in for the link where there is no interface."""
        self._ballast, self._interface, self._plug = folder / "ballast", interface, plug
        self._down = self._removed = False
        self._stepped = 0.0

    def set_link(self, up: bool) -> None:
        if self._plug:
            self._plug(up)
        else:
            call("ip", "link", "set", "dev", self._interface, "up" if up else "down")
        self._down = not up

    def set_interface(self, present: bool) -> None:
        words = ("add", self._interface, "up", "type", "vcan") if present else ("delete", self._interface)
        call("ip", "link", *words)
        self._removed, self._down = not present, False

    def step_clock(self, seconds: float) -> None:
        time.clock_settime(time.CLOCK_REALTIME, time.time() + seconds)
        self._stepped += seconds

    def fill_disk(self) -> None:
        with self._ballast.open("ab") as ballast:
            size = 1 << 30
            while size >= 1 << 10:
                try:
                    os.posix_fallocate(ballast.fileno(), os.fstat(ballast.fileno()).st_size, size)
                except OSError:
                    size //= 2

    def free_disk(self) -> None:
        self._ballast.unlink(missing_ok=True)

    def mend(self) -> None:
        self.free_disk()
        if self._removed:
            self.set_interface(True)
        if self._down:
            self.set_link(True)
        if self._stepped:
            self.step_clock(-self._stepped)


def posteriors(bundle: bytes, profile: str, recording: bytes, context: dict[str, str]) -> dict[str, list[int]]:
    """Each filter's own integers at each tick, before a state rounds them. The board and the desktop each run this."""
    from driveload.bundle.loading import read_bundle
    from driveload.core.records import Event, Inputs
    from driveload.engine.engine import FILTERS, Engine
    from driveload.sources.recording import open_recording
    from driveload.vehicles.profile import parse_vehicle

    models, vehicle = read_bundle(memoryview(bundle), "the bundle"), parse_vehicle(profile, "the profile")
    with TemporaryDirectory() as folder:
        path = Path(folder) / "recording"
        path.write_bytes(recording)
        with open_recording(path, vehicle) as source:
            engines = {name: Engine(models, vehicle, source.channels, filter_name=name) for name in FILTERS}
            found: dict[str, list[int]] = {name: [] for name in engines}
            for engine in engines.values():
                engine.step(0, Inputs(events=(Event(0, "context", context),)))
            for t, inputs in (step for span in source.spans for step in span if step[0]):
                for name, engine in engines.items():
                    engine.kernel.pipeline.step(t, inputs.frames, inputs.samples)
                    found[name].append(engine.kernel.pipeline.latest[0])
    return found


class Parts:
    """Without an `interface`, the bus, the light and the button are sockets. A bench has its own car and driver."""

    posteriors = staticmethod(posteriors)

    def __init__(self, interface: str = "", service: bool = False) -> None:
        self.runtime: Runtime = Service() if service else Child()
        folder = self.runtime.folder
        unix = None if interface else UnixCar(folder / "bus.sock")
        self.car: Car = unix or VirtualCanCar(interface)
        self.driver: Driver = UnixDriver(folder / "pdt.sock") if unix else SimulatedGpioDriver()
        self.gps, self.imu = Gps(folder / "gps", self.runtime.user), Imu()
        self.supplier = Supplier(folder / "api.sock")
        self.faults = Faults(folder, interface, unix.plug if unix else None)
        self._open = ExitStack()
        self._open.callback(self.runtime.close)
        self._open.callback(self.tidy)

    def tidy(self) -> None:
        with ExitStack() as stack:
            for undo in self.runtime.stop, self.gps.unplug, self.imu.unplug, self.supplier.end, self.faults.mend:
                stack.callback(undo)

    def close(self) -> None:
        self._open.close()


def to_line(message: object) -> bytes:
    text = json.dumps(message, default=lambda content: {"bytes": b64encode(content).decode()})
    return MARK + b64encode(zlib.compress(text.encode(), 1)) + b"\n"


def from_line(line: bytes) -> Any:
    def restore(table: dict[str, Any]) -> object:
        return b64decode(table["bytes"]) if list(table) == ["bytes"] else table

    return json.loads(zlib.decompress(b64decode(line.removeprefix(MARK))), object_hook=restore)


def serve() -> None:
    """The first call makes the parts. They are closed when the input ends, as it does if the desktop is lost."""
    with ExitStack() as stack:
        parts = None
        reply: list[object]
        for name, arguments in map(from_line, sys.stdin.buffer):
            try:
                if parts is None:
                    parts, reply = stack.enter_context(closing(Parts(*arguments))), [None, None]
                else:
                    reply = [attrgetter(name)(parts)(*arguments), None]
            except (UserError, OSError, subprocess.SubprocessError) as error:
                reply = [None, str(error)]
            sys.stdout.buffer.write(b"\n" + to_line(reply))
            sys.stdout.buffer.flush()
