import errno
import json
import os
import socket
import struct
import sys

import pytest

from driveload.core.errors import UserError
from driveload.core.records import ERROR_FRAME, EXTENDED_ID, REMOTE_FRAME, SECOND, TICK
from driveload.sources.can.live import open_buses
from driveload.sources.clock import Clock
from support.buses import Poller, can_frame, connect, vehicle_wanting

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="SocketCAN needs Linux")

BUS_OFF = can_frame(ERROR_FRAME | 0x40, bytes(8))
RESTARTED = can_frame(ERROR_FRAME | 0x100, bytes(8))
CAR = vehicle_wanting([1, 2])


class SkippingClock(Clock):
    skipped = 0

    def now(self):
        return super().now() + self.skipped


@pytest.fixture
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("bus") / "s"


@pytest.fixture
def live(path):
    clock = SkippingClock()
    with open_buses(CAR, [f"unix:{path}"], clock) as buses, connect(path) as sender:
        poller = Poller(buses, clock)
        poller.poll()
        yield poller, sender


def test_the_clock_sleeps_until_a_drive_time():
    clock = Clock()
    clock.sleep_until(TICK // 10)
    assert clock.now() >= TICK // 10


def test_after_a_stall_each_missed_tick_gets_its_own_frames(live):
    poller, sender = live
    ticks = []
    for count in (3, 0, 50):
        for _ in range(count):
            sender.send(can_frame(1, bytes([count])))
            sender.send(can_frame(9))
        poller.clock.sleep_until(poller.clock.now() + TICK // 10)
        ticks.append(poller.clock.now())
        poller.clock.sleep_until(ticks[-1] + TICK // 10)
    kept = [poller.buses.poll(t).frames for t in ticks]
    assert [frames["data"][:, 0].tolist() for frames in kept] == [[3] * 3, [], [50] * 50]
    assert json.loads(json.dumps(poller.buses.health()))[0]["frames"] == 53


def test_nothing_is_sent_on_the_bus(live):
    poller, sender = live
    for frame in (can_frame(1 | REMOTE_FRAME), BUS_OFF, can_frame(1)):
        sender.send(frame)
    poller.until(lambda: poller.ids == [1])
    with pytest.raises(BlockingIOError):
        sender.recv(100, socket.MSG_DONTWAIT)


def test_unplugging_keeps_the_last_frames_and_recovers(live, path):
    poller, sender = live
    sender.send(can_frame(1))
    sender.close()
    poller.until(lambda: poller.states == ["up", "down"])
    with connect(path) as again:
        again.send(can_frame(2))
        poller.until(lambda: poller.ids == [1, 2])
    assert poller.states == ["up", "down", "up"]
    assert poller.buses.health()[0]["reconnects"] == 1


@pytest.mark.parametrize("recovery", [RESTARTED, can_frame(1)])
def test_bus_off_lasts_until_the_controller_is_back(live, recovery):
    poller, sender = live
    sender.send(BUS_OFF)
    poller.poll()
    poller.poll()
    assert poller.buses.health()[0]["state"] == "bus-off"
    sender.send(recovery)
    poller.poll()
    assert poller.states == ["up", "bus-off", "up"]


def test_a_flapping_bus_is_reported_without_a_flood_and_ends_on_the_truth(live):
    poller, sender = live
    for _ in range(50):
        for packet in (BUS_OFF, RESTARTED, b"garbled"):
            sender.send(packet)
        poller.poll()
        poller.poll()
    assert poller.states == ["up", "bus-off", "dropped", "up", "bus-off", "up"]
    sender.send(BUS_OFF)
    poller.clock.skipped += 5 * SECOND
    poller.poll()
    assert poller.states[6:] == ["bus-off", "dropped"]
    assert "49 (50 in all)" in poller.events[-1].data["detail"]


def test_silence_is_explained_and_ends_with_a_frame(live):
    poller, sender = live
    poller.clock.skipped += 3 * SECOND
    poller.poll()
    assert "gateway" in poller.buses.health()[0]["problem"]
    sender.send(can_frame(2))
    poller.until(lambda: poller.frames)
    assert poller.states == ["up", "silent", "up"]


def test_two_whole_buses_are_merged_in_time_order(path):
    clock, other = Clock(), path.with_name("t")
    interfaces = [f"unix:{path}", f"unix:{other}"]
    with open_buses(vehicle_wanting([1], [1]), interfaces, clock, whole_bus=True) as buses:
        poller = Poller(buses, clock)
        with connect(path) as first, connect(other) as second:
            poller.poll()
            for frame_id, sender in enumerate([second, first, second, first]):
                clock.sleep_until(clock.now() + TICK // 100)
                sender.send(can_frame(frame_id))
            poller.until(lambda: len(poller.frames) == 4)
    assert [(frame["id"], frame["bus"]) for frame in poller.frames] == [(0, 1), (1, 0), (2, 1), (3, 0)]
    assert not path.exists()


def test_an_abandoned_socket_is_replaced_but_a_live_one_or_a_file_is_not(path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as killed:
        killed.bind(str(path))
    notes = path.with_name("notes")
    notes.write_text("mine")
    with open_buses(CAR, [f"unix:{path}"], Clock()):
        for taken in (path, notes):
            with pytest.raises(UserError, match="already in use"), open_buses(CAR, [f"unix:{taken}"], Clock()):
                pass
        assert path.is_socket()
    assert notes.read_text() == "mine"


def test_a_can_interface_that_is_absent_then_down_is_waited_for(monkeypatch):
    """A socket pair plays the kernel's raw socket, so that this runs without CAN support."""
    sender, receiver = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    options, fault = {}, errno.ENODEV

    class RawSocket(socket.socket):
        def __init__(self, *_):
            super().__init__(fileno=os.dup(receiver.fileno()))

        def setsockopt(self, level, name, value):
            options[level, name] = value

        def getsockopt(self, *_):
            return fault

        def bind(self, address):
            if fault == errno.ENODEV:
                raise OSError(fault, os.strerror(fault))

    monkeypatch.setattr(socket, "socket", RawSocket)
    clock = SkippingClock()
    with sender, receiver, open_buses(vehicle_wanting([0x25, 0x25 | EXTENDED_ID]), ["can0"], clock) as buses:
        poller = Poller(buses, clock)
        for next_fault in (errno.ENETDOWN, 0, 0):
            poller.poll()
            fault = next_fault
            clock.skipped += SECOND
        sender.send(can_frame(0x25))
        poller.until(lambda: poller.ids == [0x25])
    assert poller.states == ["down", "down", "up"]
    assert "no such CAN interface" in poller.events[0].data["detail"]
    assert "ip link set can0 up type can bitrate 500000 listen-only on" in poller.events[1].data["detail"]
    filters = options[socket.SOL_CAN_RAW, socket.CAN_RAW_FILTER]
    assert struct.unpack("=4I", filters) == (0x25, 0xC000_07FF, 0x8000_0025, 0xDFFF_FFFF)


@pytest.mark.parametrize(
    ("interfaces", "message"),
    [
        (["slcann:x"], "did you mean 'slcan'"),
        (["pcan:"], "is not an interface"),
        (["dev/ttyACM0"], "slcan:/dev/ttyACM0"),
        ([], r"each of its buses \(main\)"),
    ],
)
def test_a_mistaken_interface_is_explained(interfaces, message):
    with pytest.raises(UserError, match=message), open_buses(CAR, interfaces, Clock()):
        pass
