"""What a rig is, how its board's parts are reached, and the two rigs that need no hardware."""

import shlex
import socket
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, Literal, cast
from zipfile import ZipFile

from driveload.core.errors import UserError
from driveload_tools.hil import onboard
from driveload_tools.hil.onboard.car import Car
from driveload_tools.hil.onboard.devices import Driver
from driveload_tools.hil.onboard.parts import MARK, Parts, from_line, to_line
from driveload_tools.hil.onboard.runtime import COMMAND_S
from driveload_tools.image.virtual import PATIENT, VirtualBoard

# For `python -c`. Its first line of input is the package `onboard`, zipped.
BOOTSTRAP = """
import base64, sys, tempfile
with tempfile.NamedTemporaryFile(suffix=".zip") as code:
    code.write(base64.b64decode(sys.stdin.buffer.readline()))
    code.flush()
    sys.path.insert(0, code.name)
    from driveload_tools.hil.onboard.parts import serve
    serve()
"""

Need = Literal["pins", "i2c", "link", "interface", "queue", "clock", "disk", "watchdog", "board"]


class RigError(UserError):
    """No more scenarios can be played."""


class _Proxy:
    def __init__(self, call: Callable[..., Any], name: str = "") -> None:
        self._call, self._name = call, name

    def __getattr__(self, name: str) -> "_Proxy":
        return _Proxy(self._call, f"{self._name}.{name}".lstrip("."))

    def __call__(self, *arguments: object) -> Any:
        return self._call(self._name, *arguments)


@contextmanager
def remote_parts(
    stream: socket.socket, last_words: Callable[[], str], interface: str, service: bool
) -> Iterator[Parts]:
    """`stream` leads to BOOTSTRAP. Only methods can be used, and only with positional arguments."""
    stream.settimeout(2 * COMMAND_S)
    unanswered = False

    def call(name: str, *arguments: object) -> Any:
        nonlocal unanswered
        line = None
        with suppress(OSError):
            if not unanswered:  # as after Ctrl-C, when the next reply would be to another call
                unanswered = True
                stream.sendall(to_line([name, arguments]))
                line = next((line for line in lines if line.startswith(MARK) and line.endswith(b"\n")), None)
        if line is None:
            raise RigError(f"the board does not answer: {last_words() or 'it said nothing'}")
        unanswered = False
        result, problem = from_line(line)
        if problem:
            raise UserError(problem)
        return result

    with stream.makefile("rb") as lines:
        try:
            with suppress(OSError):
                stream.sendall(_zipped() + b"\n")
            call("open", interface, service)
            yield cast(Parts, _Proxy(call))
            call("close")  # so that a failure to put the board back is heard of
        finally:
            with suppress(OSError):  # the board is put back before its output ends
                stream.shutdown(socket.SHUT_WR)
                lines.read()


def _zipped() -> bytes:
    content = BytesIO()
    with ZipFile(content, "w") as archive:
        for package in "driveload_tools", "driveload_tools/hil":
            archive.writestr(f"{package}/__init__.py", "")
        for path in Path(onboard.__file__).parent.glob("*.py"):
            archive.writestr(f"driveload_tools/hil/onboard/{path.name}", path.read_bytes())
    return b64encode(content.getvalue())


@dataclass(frozen=True, slots=True)
class Rig:
    name: str
    board: Parts
    car: Car
    driver: Driver | None
    interface: str  # as the runtime's configuration has it
    pdt: Mapping[str, object]  # likewise
    lacks: Mapping[Need, str]  # with the reason
    patience: float  # seconds that anything may take


@contextmanager
def local_rig() -> Iterator[Rig]:
    lacks: dict[Need, str] = {
        "i2c": "it has no I2C bus",
        "interface": "it has no CAN interface to remove",
        "queue": "its bus is a socket, which loses nothing",
        "clock": "it would have to set this machine's clock",
        "disk": "it would have to fill this machine's disk",
        "watchdog": "its runtime is not under systemd",
        "board": "it has no second machine to compare",
    }
    with closing(Parts()) as board:
        pdt = {"board": "unix:{folder}/pdt.sock"}
        yield Rig("local", board, board.car, board.driver, "unix:{folder}/bus.sock", pdt, lacks, patience=60)


@contextmanager
def qemu_rig() -> Iterator[Rig]:
    with booted_board() as machine, rig_on(machine) as rig:
        yield rig


@contextmanager
def booted_board() -> Iterator[VirtualBoard]:
    """The hardware watchdog resets nothing here. systemd's own is kept."""
    settings = {"driveload.toml": b'vehicle = "simulator"\n'}
    with VirtualBoard(boot_files=settings, qemu_options=PATIENT) as machine:
        machine.wait_for_service()
        yield machine


@contextmanager
def rig_on(machine: VirtualBoard) -> Iterator[Rig]:
    with machine.start(shlex.join(["python3", "-c", BOOTSTRAP])) as process:

        def last_words() -> str:
            return process.errors.decode(errors="replace")[-1000:] or machine.console()[-1000:]

        with remote_parts(process.stream, last_words, "can0", service=True) as board:
            pdt = {"board": "pi", "changeover_pin": "BOARD31"}
            yield Rig("qemu", board, board.car, board.driver, "can0", pdt, lacks={}, patience=180)
