import os
import random
from itertools import pairwise

import can
import pytest

from driveload.core.records import ERROR_FRAME, EXTENDED_ID, FD_BITRATE_SWITCH, FD_FRAME, REMOTE_FRAME, SECOND
from driveload.sources.can import adapter
from driveload.sources.can.adapter import to_frames
from driveload.sources.can.live import open_buses
from driveload.sources.clock import Clock
from support.buses import Poller, hurry_slcan, vehicle_wanting

MS = SECOND // 1000
CAR = vehicle_wanting([0x123, 0x456 | EXTENDED_ID])


@pytest.fixture(autouse=True)
def quick_adapters(monkeypatch):
    monkeypatch.setattr(adapter, "RETRY_AFTER", 20 * MS)
    hurry_slcan(monkeypatch)


def message(**fields):
    return can.Message(**{"arbitration_id": 0x123, "is_extended_id": False, "data": b"\1", **fields})


def test_messages_become_frames():
    messages = [
        message(data=b"a\0", dlc=8),
        message(is_extended_id=True, is_fd=True, bitrate_switch=True, data=bytes(range(64))),
        message(is_remote_frame=True, dlc=8),
        message(is_error_frame=True),
    ]
    frames = to_frames(messages, [5, 6, 7, 8], [0, 1, 0, 0])
    assert frames[["t", "id", "length", "flags", "bus"]].tolist() == [
        (5, 0x123, 2, 0, 0),
        (6, 0x123 | EXTENDED_ID, 64, FD_FRAME | FD_BITRATE_SWITCH, 1),
        (7, 0x123 | REMOTE_FRAME, 0, 0, 0),
        (8, 0x123 | ERROR_FRAME, 1, 0, 0),
    ]
    assert [bytes(data) for data in frames["data"][:2]] == [b"a".ljust(64, b"\0"), bytes(range(64))]


def test_slcan_listens_only_and_survives_absence_noise_and_unplugging(tmp_path):
    pty = pytest.importorskip("pty")
    device, clock = tmp_path / "ttyACM0", Clock()

    def plug_in():
        far_end, port = pty.openpty()
        (tmp_path / "new").symlink_to(os.ttyname(port))
        (tmp_path / "new").replace(device)
        poller.until(lambda: buses.health()[0]["state"] == "up")
        return far_end, port

    with open_buses(CAR, [f"slcan:{device}"], clock) as buses:
        poller = Poller(buses, clock)
        poller.until(lambda: poller.states == ["down"])
        far_end, port = plug_in()
        os.write(far_end, b"t1232ABCD\rt7771FF\rr1232\rt12\rT000004561EE\r")
        poller.until(lambda: len(poller.frames) == 2)
        assert poller.ids == [0x123, 0x456 | EXTENDED_ID]
        assert bytes(poller.frames[0]["data"][:3]) == b"\xab\xcd\0"
        assert buses.health()[0]["dropped"] == 1
        device.unlink()
        os.close(far_end)
        os.close(port)
        poller.until(lambda: buses.health()[0]["state"] == "down")
        far_end, port = plug_in()
        os.write(far_end, b"t123101\r")
        poller.until(lambda: len(poller.frames) == 3)
        assert buses.health()[0]["reconnects"] == 1
    written = b""
    while not written.endswith(b"L\rC\r"):
        written += os.read(far_end, 1000)
    os.close(far_end)
    os.close(port)
    # Close, 500 kbit/s and listen: neither O, which opens it to acknowledge, nor any frame.
    assert set(written.split()) == {b"C", b"S6", b"L"}


def test_stamps_from_the_adapters_boot_become_drive_time_and_overflow_is_counted(monkeypatch):
    monkeypatch.setattr(adapter, "QUEUE_LENGTH", 10)
    clock = Clock()
    with open_buses(CAR, ["virtual:boot"], clock) as buses, can.Bus("boot", "virtual", preserve_timestamps=True) as car:
        poller = Poller(buses, clock)
        poller.until(lambda: poller.states == ["up"])
        start = clock.now()
        for i in range(25):
            car.send(message(timestamp=86_400 + i / 1e6))
        while buses.health()[0]["dropped"] < 15:
            clock.sleep_until(clock.now() + MS)
        poller.poll()
        assert car.recv(0) is None
    stamps = [start, *(frame["t"] for frame in poller.frames), clock.now()]
    assert len(poller.frames) == 10
    assert stamps == sorted(stamps)
    assert poller.states == ["up", "dropped"]


def test_an_adapter_that_only_falls_silent_is_reopened(monkeypatch):
    opened, real = [], can.Bus
    monkeypatch.setattr(adapter, "REOPEN_AFTER_SILENCE", MS)
    monkeypatch.setattr(can, "Bus", lambda *words, **options: opened.append(words) or real(*words, **options))
    clock = Clock()
    with open_buses(CAR, ["virtual:quiet"], clock) as buses:
        poller = Poller(buses, clock)
        poller.until(lambda: len(opened) >= 2)
    assert "down" not in poller.states


@pytest.mark.parametrize(
    "stamp_at",
    [
        pytest.param(lambda t: 5000 + t, id="from its boot"),
        pytest.param(lambda t: 1 + t * 1.0003, id="fast"),
        pytest.param(lambda t: 1 + t * 0.9997, id="slow"),
        pytest.param(lambda t: 0.5 + t % 60, id="wrapping"),
        pytest.param(lambda t: 1.8e9 + t + 3600 * (t > 50) - 7200 * (t > 90), id="stepping wall time"),
        pytest.param(lambda t: 0.0, id="none"),
    ],
)
def test_adapter_stamps_map_to_within_the_latency(stamp_at):
    time, rng = adapter.AdapterTime(), random.Random(1)
    for t in range(0, 120 * SECOND, 10 * MS):
        assert abs(time.convert(stamp_at(t / SECOND), t + rng.randrange(4 * MS)) - t) <= 4 * MS


def test_a_backlog_keeps_its_spacing_but_a_clock_that_lost_time_is_caught_up():
    time = adapter.AdapterTime()
    time.convert(100.0, 0)
    backlog = [time.convert(100 + i / 100, 2 * SECOND + i) for i in range(1, 200)]
    assert all(abs(later - earlier - 10 * MS) < MS for earlier, later in pairwise(backlog))
    lagging = [time.convert(102 + i / 100, 9 * SECOND + i * 10 * MS) for i in range(100)]
    assert abs(lagging[-1] - 9990 * MS) < MS


def test_an_adapter_without_listen_only_gets_a_notice(tmp_path, caplog):
    with open_buses(CAR, [f"serial:{tmp_path / 'absent'}"], Clock()):
        assert "will acknowledge frames" in caplog.text
