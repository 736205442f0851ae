import socket
import time

import numpy as np
import pytest

from driveload.core.records import ERROR_FRAME, EXTENDED_ID, FD_BITRATE_SWITCH, FD_FRAME, FRAME, REMOTE_FRAME, SECOND
from support.buses import can_frame, canfd_frame

Reader = pytest.importorskip("driveload_native.socketcan", reason="SocketCAN needs Linux").Reader

FOR_EVER = 2**62
STAMP_STEP = 1024


@pytest.fixture
def pair():
    sender, receiver = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    with sender, receiver:
        yield sender, receiver


def attached(receiver, wanted=None):
    """A reader whose drive time is the machine's wall time, so that stamps can be compared with it."""
    reader = Reader(1, None if wanted is None else [(id_, 0xFFFF_FFFF) for id_ in wanted])
    reader.attach(receiver.fileno())
    restamp(reader)
    return reader


def restamp(reader, wall_ahead=0):
    now = time.time_ns()
    reader.restamp(now, now + wall_ahead, now)


def drain(reader):
    reader.receive()
    restamp(reader)
    return np.frombuffer(reader.take(time.time_ns()), FRAME)


def send_timed(sender, count):
    """Sends frames, and returns the moments between which each was stamped."""
    spans = []
    for _ in range(count):
        time.sleep(2 * STAMP_STEP / SECOND)  # so that the spans do not overlap
        before = time.time_ns()
        sender.send(can_frame(1))
        spans.append((before - STAMP_STEP, time.time_ns()))
    return np.array(spans).T


def test_classic_fd_and_remote_frames_become_clean_records(pair):
    sender, receiver = pair
    reader = attached(receiver)
    sender.send(can_frame(0x123, b"abc"))
    sender.send(canfd_frame(0x18FF0001 | EXTENDED_ID, bytes(range(1, 49)), FD_BITRATE_SWITCH))
    sender.send(can_frame(0x124 | REMOTE_FRAME, b"12345678"))
    frames = drain(reader)
    assert frames[["id", "length", "flags", "bus", "reserved"]].tolist() == [
        (0x123, 3, 0, 1, 0),
        (0x18FF0001 | EXTENDED_ID, 48, FD_FRAME | FD_BITRATE_SWITCH, 1, 0),
        (0x124 | REMOTE_FRAME, 0, 0, 1, 0),
    ]
    assert [bytes(data).rstrip(b"\0") for data in frames["data"]] == [b"abc", bytes(range(1, 49)), b""]


def test_only_wanted_data_frames_are_kept(pair):
    sender, receiver = pair
    reader = attached(receiver, [0x10, 0x20 | EXTENDED_ID])
    for frame_id in (0x11, 0x10 | EXTENDED_ID, 0x10, 0x10 | REMOTE_FRAME, 0x20, 0x20 | EXTENDED_ID):
        sender.send(can_frame(frame_id))
    assert drain(reader)["id"].tolist() == [0x10, 0x20 | EXTENDED_ID]
    assert reader.dropped == 0


def test_packets_that_are_not_frames_are_counted_as_lost(pair):
    sender, receiver = pair
    reader = attached(receiver)
    overlong = bytearray(can_frame(1))
    overlong[4] = 9
    for packet in (b"short", bytes(200), overlong, can_frame(7)):
        sender.send(packet)
    assert drain(reader)["id"].tolist() == [7]
    assert reader.dropped == 3


def test_a_controller_overflow_is_a_loss_and_not_a_frame(pair):
    sender, receiver = pair
    reader = attached(receiver)
    sender.send(can_frame(ERROR_FRAME | 0x04, b"\0\x01" + bytes(6)))
    sender.send(can_frame(ERROR_FRAME | 0x04, b"\0\x04" + bytes(6)))  # only a warning
    assert (len(drain(reader)), reader.dropped) == (0, 1)


def test_frames_carry_the_kernels_stamps_and_wait_for_their_tick(pair):
    sender, receiver = pair
    reader = attached(receiver)
    before, after = send_timed(sender, 6)
    reader.receive()
    restamp(reader)
    first = np.frombuffer(reader.take(after[1]), FRAME)
    rest = np.frombuffer(reader.take(FOR_EVER), FRAME)
    assert (len(first), len(rest)) == (2, 4)
    stamps = np.concatenate([first["t"], rest["t"]])
    assert np.all((before <= stamps) & (stamps <= after))
    assert not np.any(stamps % STAMP_STEP)


@pytest.mark.parametrize("step", [3600 * SECOND, -3600 * SECOND, 20 * SECOND, -20 * SECOND])
@pytest.mark.parametrize("stamped", ["before the step", "after the step"])
def test_a_step_of_wall_time_leaves_drive_times_right(pair, step, stamped):
    sender, receiver = pair
    reader = attached(receiver)
    # The kernel's clock cannot be stepped here, so it plays the wall clock on one side of the step.
    restamp(reader, wall_ahead=0 if stamped == "before the step" else -step)
    before, after = send_timed(sender, 5)
    reader.receive()
    restamp(reader, wall_ahead=step if stamped == "before the step" else 0)
    stamps = np.frombuffer(reader.take(FOR_EVER), FRAME)["t"]
    assert np.all((before <= stamps) & (stamps <= after))


def test_a_step_between_two_frames_of_one_tick_is_found(pair):
    sender, receiver = pair
    start = time.time_ns()
    reader = attached(receiver)
    early = send_timed(sender, 3)
    # Drive time stands still during the pause, so to the reader the pause is a step forward.
    step = 2 * (time.time_ns() - start) + SECOND // 5
    time.sleep(step / SECOND)
    before, after = np.hstack([early, send_timed(sender, 3) - step])
    reader.receive()
    wall = time.time_ns()
    reader.restamp(wall - step, wall, wall - step)
    stamps = np.frombuffer(reader.take(FOR_EVER), FRAME)["t"]
    assert np.all((before <= stamps) & (stamps <= after))


@pytest.mark.parametrize("excursion", [3600 * SECOND, -3600 * SECOND])
def test_a_step_there_and_back_keeps_frames_in_their_tick(pair, excursion):
    sender, receiver = pair
    reader = attached(receiver)
    restamp(reader, wall_ahead=excursion)
    tick = time.time_ns()
    reader.take(tick)
    send_timed(sender, 3)
    reader.receive()
    restamp(reader, wall_ahead=excursion)
    stamps = np.frombuffer(reader.take(time.time_ns()), FRAME)["t"]
    assert len(stamps) == 3
    assert stamps.min() > tick


def test_a_stall_overflows_a_longer_queue_and_every_loss_is_counted():
    with socket.socket(type=socket.SOCK_DGRAM) as receiver, socket.socket(type=socket.SOCK_DGRAM) as sender:
        receiver.bind(("127.0.0.1", 0))
        sender.connect(receiver.getsockname())
        usual_queue = receiver.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)
        reader = attached(receiver)
        assert receiver.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) > usual_queue
        frame, received = can_frame(1), 0
        for stall in (1, 2):
            for _ in range(20_000):
                sender.send(frame)
            received += len(drain(reader))
            sender.send(frame)  # the count comes with the next frame that fits
            received += len(drain(reader))
            assert reader.dropped > 0
            assert received + reader.dropped == stall * 20_001
