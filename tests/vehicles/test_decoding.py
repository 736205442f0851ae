import math
import random
import struct
from fractions import Fraction

import numpy as np
import pytest

from driveload.core.channels import BUILT_IN, MAX_CHANNELS
from driveload.core.records import ERROR_FRAME, EXTENDED_ID, MISSING, NO_FRAMES, REMOTE_FRAME
from driveload.vehicles.decoding import decoder_for
from support.vehicles import frames_of, profile

SPEED = '[speed]\nid = 1\nbits = "0|16@1+"\n'


def decode(tables, *contents, bus=0):
    decoder = decoder_for(profile(tables))
    values = decoder.decode(frames_of(*contents, bus=bus))["value"].tolist()
    return values, {name: count for name, count in decoder.counts().items() if count}


def test_samples_carry_their_frames_time_and_their_channels_position():
    vehicle = profile(SPEED + '[grip]\nid = 1\nbits = "16|8@1+"\nunit = "N"\ndecimals = 1')
    samples = decoder_for(vehicle).decode(frames_of((2, b"abc"), (1, b"\x05\x00\x07")))
    assert samples.tolist() == [(1, 0, 5000), (1, vehicle.channels.index("grip"), 70)]
    assert len(decoder_for(vehicle).decode(NO_FRAMES)) == 0


def test_short_remote_and_error_frames_give_no_sample():
    frames = (1, b"\x01"), (1, b""), (1 | REMOTE_FRAME, b"\0\0"), (1 | ERROR_FRAME, bytes(8))
    assert decode(SPEED, *frames) == ([], {"short_frames": 2, "remote_frames": 1, "error_frames": 1})


def test_a_short_frame_still_gives_the_fields_that_it_holds():
    assert decode(SPEED + '[brake]\nid = 1\nbits = "16|8@1+"', (1, b"\x02\x00")) == ([2000], {"short_frames": 1})


def test_a_frame_without_its_sign_bit_is_short():
    assert decode(SPEED + "sign_bit = 16", (1, b"\x02\x00"), (1, b"\x02\x00\x01")) == ([-2000], {"short_frames": 1})


def test_ids_differ_by_bus_and_width():
    tables = SPEED + 'extended = true\nbus = "chassis"\n[buses.chassis]'
    frames = (1, b"\1\0"), (1 | EXTENDED_ID, b"\2\0"), (0, b"\3\0")
    assert decode(tables, *frames, bus=1)[0] == [2000]
    assert decode(tables, *frames, bus=0)[0] == []


def test_many_ids_each_find_their_own_channel():
    ids = random.Random(1).sample(range(0x800, 1 << 29), MAX_CHANNELS - len(BUILT_IN))
    tables = "".join(f'[own{n}]\nid = {i}\nbits = "0|8@1+"\nunit = ""\noffset = {n}\n' for n, i in enumerate(ids))
    frames = [(frame_id + miss | EXTENDED_ID, b"\0") for frame_id in ids for miss in (0, 1)]
    assert decode(tables, *frames)[0] == [n * 1000 for n in range(len(ids))]


def test_fault_codes_are_missing_and_the_edge_of_the_range_is_not():
    frames = [(1, struct.pack("<HB", raw, 1)) for raw in (65532, 65533)]
    ranged = SPEED + "scale = 0.01\nrange = [0, 655.32]\n"
    assert decode(ranged, *frames) == ([655320, MISSING], {"out_of_range": 1})
    assert decode(ranged + "sign_bit = 16", *frames)[0] == [-655320, MISSING]


def test_a_second_field_is_added_before_the_range_applies():
    tables = SPEED + 'scale = 1.5\nplus = { bits = "16|4@1-", scale = 0.1 }\nrange = [0, 3.1]'
    frames = (1, b"\2\0\x0f"), (1, b"\2\0\1"), (1, b"\2\0\2"), (1, b"\0\0\x0f")
    assert decode(tables, *frames)[0] == [2900, 3100, MISSING, MISSING]


def test_a_value_beyond_a_sample_is_missing():
    frames = [(1, struct.pack("<q", raw)) for raw in (2**31 - 1, 2**31, 1 - 2**31, -(2**31) - 1, 2**63 - 1)]
    values, _ = decode('[speed]\nid = 1\nbits = "0|64@1-"\nscale = 0.001', *frames)
    assert values == [2**31 - 1, MISSING, 1 - 2**31, MISSING, MISSING]
    assert decode(SPEED + "offset = 1e9", (1, b"\0\0"))[0] == [MISSING]


@pytest.mark.parametrize(("code", "bits"), [("<f", "0|32@1-"), (">d", "7|64@0-")])
def test_floats_that_are_no_number_are_missing(code, bits):
    numbers = [1.25, -1.25, -0.0, 1e-44, math.nan, math.inf, -math.inf, 3e38, -3e38]
    tables = f'[speed]\nid = 1\nbits = "{bits}"\nfloat = true\nscale = -2\noffset = 1'
    values, _ = decode(tables, *((1, struct.pack(code, number)) for number in numbers))
    assert values == [-1500, 3500, 1000, 1000] + [MISSING] * 5


def test_an_unknown_multiplexer_value_is_skipped_and_counted():
    tables = """
        [speed]
        id = 1
        bits = "8|8@1+"
        multiplexer = { bits = "0|4@1+", values = [9, 1, 4] }
        [brake]
        id = 1
        bits = "8|8@1+"
        scale = 2
        multiplexer = [{ bits = "0|4@1+", value = 0 }, { bits = "4|4@1-", value = -1 }]
    """
    frames = [(1, bytes([selector, 7])) for selector in (1, 4, 9, 0xF0, 0x00, 3)]
    counts = {"unknown_multiplexer": 2, "short_frames": 1}
    assert decode(tables, *frames, (1, b"")) == ([7000, 7000, 7000, 14000], counts)


def test_states_and_switches():
    gear = '[gear]\nid = 1\nbits = "0|8@1+"\nstates = { 0 = "Drive", 0x20 = "park", 3 = 3 }'
    frames = [(1, bytes([raw])) for raw in (0, 32, 3, 4)]
    assert decode(gear, *frames) == ([1, -2, 3, MISSING], {"unlisted_state": 1})
    assert decode('[automation]\nid = 1\nbits = "0|8@1-"', *frames) == ([0, 1, 1, 1], {})


@pytest.mark.parametrize("scale", ["0.0005", "-0.0001", "0.0155168902", "0.3"])
def test_every_value_is_rounded_to_the_nearest_step(scale):
    raws = range(-(2**11), 2**11)
    tables = f'[speed]\nid = 1\nbits = "0|16@1-"\nscale = {scale}\noffset = 0.7'
    values, _ = decode(tables, *((1, struct.pack("<h", raw)) for raw in raws))
    assert values == [math.floor((raw * Fraction(scale)) * 1000 + 700 + Fraction(1, 2)) for raw in raws]


def test_other_arrays_are_refused():
    with pytest.raises(TypeError):
        decoder_for(profile(SPEED)).decode(np.zeros(80, np.uint8))


def test_an_indicator_may_have_a_field_for_each_side_anywhere_in_its_frame():
    table = '[turn_signal]\nid = 1\nleft = "19|2@1+"\nright = "1|1@0+"'
    frames = [(1, bytes([right | 0xFD, 0xFF, left << 3])) for left, right in [(0, 0), (1, 0), (2, 0), (0, 2), (3, 2)]]
    assert decode(table, *frames, (1, b"\xff")) == ([0, 2, 2, 3, 4], {"short_frames": 1})
