"""Two trials of a card image under emulation: a start on a Pi 3, and power cuts in mid-drive."""

import json
import random
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from driveload.bundle.loading import STARTER, load_bundle
from driveload.core.records import SECOND
from driveload.sinks.can_logs import candump_lines
from driveload.storage.trip import Trip
from driveload_tools.image.link import BoardError
from driveload_tools.image.virtual import VirtualBoard

MOST_LOST_S = 1.0
PATIENCE_S = 180.0
UNSYNCED = "/data/unsynced"
_AS_SERVICE = "setpriv --reuid driveload --regid driveload --init-groups"
# Prints the replies to each of its arguments.
_CLIENT = """
import socket, sys
api = socket.socket(socket.AF_UNIX)
api.connect("/run/driveload/api.sock")
api.sendall("".join('{"request": "%s"}\\n' % name for name in sys.argv[1:]).encode())
for line in api.makefile():
    print(line, end="", flush=True)
"""


class Finding(NamedTuple):
    passed: bool
    text: str


def start_on_a_pi(image: Path) -> Iterator[Finding]:
    with VirtualBoard(image, _boot_files(), "raspi3b") as board:
        board.wait_for_service()
        model = board.read("/proc/device-tree/model").rstrip(b"\0").decode()
        failed = board.run("systemctl --failed --plain --no-legend | cut -d' ' -f1").split()
        yield Finding(not failed, f"{model}: the service is ready; failed units: {', '.join(failed) or 'none'}")
        with _driving(board) as states:
            workload = _first_estimate(states)
        yield Finding(True, f"{model}: frames on can0 give p_high {workload['p_high']}, level {workload['level']}")


def power_cuts(image: Path, count: int) -> Iterator[Finding]:
    """Killing QEMU loses the guest's page cache. Each cut shows that it did, by a file that was never synced."""
    chance, checksum = random.Random(0), load_bundle().checksum
    with VirtualBoard(image, _boot_files()) as board:
        board.wait_for_service()
        board.run(f"{_AS_SERVICE} driveload install --data /var/lib/driveload -", STARTER.read_bytes())
        for number in range(1, count + 1):
            name, reached = _cut_in_mid_drive(board, chance.uniform(2, 8), number)
            board.power_on()
            board.wait_for_service()
            with _replies(board, "status") as replies:
                model = next(replies)["model"]
            whole = (model["checksum"], model["source"], model["problem"]) == (checksum, "installed", None)
            real = not board.run(f"cat {UNSYNCED}-{number} 2>/dev/null; true")
            duration, sound = _inspect(board, name)
            lost = max(reached - duration, 0)
            yield Finding(
                whole and real and sound and lost <= MOST_LOST_S,
                f"cut {number}, {reached:.1f} s into the drive: it boots; "
                f"the model is {'whole' if whole else 'damaged'}; "
                f"the trip is {'sound' if sound else 'damaged'} and lacks {lost:.2f} s; "
                f"an unsynced file was {'lost' if real else 'kept'}",
            )


def _cut_in_mid_drive(board: VirtualBoard, after: float, number: int) -> tuple[str, float]:
    """The trip's file, and the drive's time at the cut."""
    with _driving(board) as states:
        _first_estimate(states)
        name = board.run("ls /var/lib/driveload/trips/*.trip").split()[-1]
        due, began = time.monotonic() + after, float("inf")
        while time.monotonic() < due:
            # The state that came soonest after its tick says best when the drive began.
            t = next(states)["t"]
            began = min(began, time.monotonic() - t)
        board.run(f"echo never synced > {UNSYNCED}-{number}")
        reached = time.monotonic() - began
        board.cut_power()
    return name, reached


def _inspect(board: VirtualBoard, name: str) -> tuple[float, bool]:
    """Its duration, and whether all of it can be read. The service has by now folded in its log."""
    with TemporaryDirectory() as folder:
        copy = Path(folder) / Path(name).name
        board.run(f"while [ -e {name}-wal ]; do sleep 0.2; done")
        copy.write_bytes(board.read(name))
        with Trip(copy) as trip:
            spans, states = list(trip.spans()), list(trip.states())
            in_step = sum(len(span.ticks) for span in spans) == len(states)
            return trip.duration, in_step and any(len(span.frames) for span in spans) and not trip.damaged


def _boot_files() -> dict[str, bytes]:
    """A minute of the demo's simulated drive, as a candump."""
    with Trip(STARTER.with_name("demo.trip")) as trip:
        frames = next(trip.spans()).frames.copy()
    frames["t"] = SECOND + frames["t"].round(-3)  # canplayer takes only microseconds
    return {"driveload.toml": b'vehicle = "simulator"\n', "drive.log": candump_lines(frames)}


@contextmanager
def _replies(board: VirtualBoard, request: str) -> Iterator[Iterator[dict[str, Any]]]:
    def replies() -> Iterator[dict[str, Any]]:
        yield from map(json.loads, lines)
        raise BoardError(f"the service stopped answering; {client.errors.decode(errors='replace')[-300:]}")

    with board.start(f"python3 -IS -c {shlex.quote(_CLIENT)} {request}") as client, client.stream.makefile() as lines:
        client.stream.settimeout(PATIENCE_S)
        yield replies()


@contextmanager
def _driving(board: VirtualBoard) -> Iterator[Iterator[dict[str, Any]]]:
    """The states, while frames are played on can0."""
    with board.start("canplayer -g 10 -l i -I /boot/firmware/drive.log"), _replies(board, "subscribe") as replies:
        yield (reply for reply in replies if reply["type"] == "state")


def _first_estimate(states: Iterator[dict[str, Any]]) -> dict[str, Any]:
    deadline = time.monotonic() + PATIENCE_S
    while (workload := next(states)["workload"])["level"] == "unknown":
        if time.monotonic() > deadline:
            raise BoardError(f"no workload was estimated in {PATIENCE_S:g} s of frames")
    return dict(workload)
