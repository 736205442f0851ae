"""Seeded wild input for each native parser and kernel: `python -m support.wild_inputs FIRST LAST [NAME...]`.

Each case must be refused, or run. The tally is printed as JSON. Buffers are exactly as long as their content,
so that a sanitizer sees a step past the end.
"""

import json
import math
import socket
import sys
import time
from collections import Counter
from dataclasses import replace
from functools import partial
from random import Random

import numpy as np

from driveload.bundle.families import Linear
from driveload.bundle.model import Model
from driveload.core.channels import DRIVING, ROUTE, Channel, Channels
from driveload.core.columns import columns_of
from driveload.core.errors import UserError
from driveload.core.features import RATES, Feature
from driveload.core.records import FRAME, MISSING, NO_SAMPLES, SAMPLE, SECOND, TICK, Event
from driveload.core.span import Span
from driveload.engine.detectors import DETECTORS
from driveload.engine.engine import FILTERS, Engine
from driveload.engine.kernel import Kernel
from driveload.estimators.components.inputs import SITUATION, cruising_for
from driveload.sources.logs.pattern_forms import ANY_CSV, FORMS, SKETCHES, pattern_of_header
from driveload.vehicles.check.declarations import Declarations
from driveload.vehicles.check.physics import LIVE_SECONDS, Watch
from driveload.vehicles.decoding import decoder_for
from driveload.vehicles.model import filters_for
from driveload.vehicles.profile import built_in_names, load_vehicle
from driveload_native import can_logs, chain, chunks, minirocket, reversals, rocket, sample_text, table_cells
from driveload_native.classic_frames import lengthened, shortened
from driveload_native.features import STATISTICS
from driveload_native.json_lines import JsonLines
from driveload_native.roads import SEGMENT, Matcher
from driveload_native.spread_norms import SpreadNorms, presence
from driveload_tools.families.boosting import Boosting, boosted, edges_of
from support import rocket as reference
from support.blf import blf_object
from support.bundles import STARTER
from support.damaged_bundles import EDGES, ODD, watched
from support.pattern_logs import BUILT_IN
from support.vehicles import profile

CHANNELS = Channels()
FARTHEST = 2**61  # of a stamp in a trip
CANDUMP_LINES = [
    b"(1700000000.123456) can0 123#1122334455667788_C R\n",
    b"(0.1) vcan1 1FFFFFFF##3" + b"AB" * 64 + b"\r\n",
    b"(3999999999.999999999) can0 7FF#R4\r",
    b" (2021-09-12 03:15:14.5)  can0  RX B E  123  [12]  " + b"11 " * 12 + b" 'text'\n",
    b"(1.0) can0 123 {C} 1 2\n(2.0) can0 123 [2] remote request\n# remark\n",
]
ASC_LINES = [
    b"base dec timestamps relative\n3999999998.5 1 256x Rx d 2 255 1\n",
    b"base hex\r\nBegin Triggerblock\n",
    b" 1.000000001 2  Name  TxRq d F 11 22 33 44 55 66 77 88  Length = 1 ID = 1x\r",
    b"1.5 CANFD 1 Rx 1FFFFFFFx Name 1 0 f 64 " + b"AB " * 64 + b"0 0\n",
    b"1.5 1 123 Rx r 8\n1.5 1 ErrorFrame\n1.5 CANFD 1 Tx ErrorFrame\n1.5 Li 1 Tx 1 00\n",
]
TRC_LINES = [
    b"1) 3999999999999.999 DT 1 0123 Rx - 2 11 22\r\n",
    b"2 1.5 BI 16 1FFFFFFF Tx - 15 " + b"AB " * 64 + b"\n",
    b"3 1.5 DT 1 00000123 Rx - 70 " + b"AB " * 70 + b"\n",
    b"; remark\n4 1.5 Warng 1 FFFFFFFF\n5 1.5 Rx 1 0123 Rx - 1 RTR\n",
]
CSV_ROWS = {
    "seconds id extended remote error length base64 unused": [
        b"1.5e-05,0x123,0,0,0,2,ESI=\n",
        b'"-3,9E+09" , "1FFFFFFF",TRUE,false,0.0,64,' + b"q6ur" * 21 + b'qw==,"a,""b"\r\n',
    ],
    "microseconds id extended bus length": [
        b"3999999999999999,00000123,false,0,2,11,2,\n",
        b'-1,"123",true,1,64,' + b"AB," * 64 + b"\n,,,\n",
    ],
}
NUMBERS = ["0", "-1.5", "+1,25e-3", "9" * 19, "0." + "0" * 98 + "1", "1e99", "1E+100", "", "é", "1e" + "9" * 30]


def mutated(random, content, alphabet):
    content = bytearray(content)
    for _ in range(random.choice([0, 1, 1, 2, 8])):
        place, letter = random.randint(0, len(content)), bytes([random.choice(alphabet)])
        content[place : place + random.choice([0, 1, 1, 5, 999])] = letter * random.choice([0, 1, 1, 1, 20, 70])
    return bytes(content)


def arrays(random):
    return np.random.default_rng(random.getrandbits(32))


def parse_each(random, parser, pieces):
    if random.random() < 0.3:
        parser.keep_only(np.array([[0x123, 2**32 - 1], [2**32 - 1, 2**32 - 1]], np.uint32))
    made = 0
    for piece in pieces:
        content, frames = np.frombuffer(piece, np.uint8).copy(), np.empty(random.choice([1, 3]), FRAME)
        used, count = parser.parse(content.data, frames)
        made += count
        assert 0 <= used <= len(content)
        for frame in frames[:count]:
            assert frame["length"] <= 64
            assert not frame["data"][frame["length"] :].any()
            assert frame["bus"] < len(parser.interfaces)
            assert abs(frame["t"]) <= 4 * 10**18
    if not made:
        raise ValueError("no frame")


def wild_lines(random, lines, alphabet):
    alphabet += b"0019AF.- \t\r\n\0\xff"
    return [mutated(random, random.choice(lines), alphabet) + random.choice([b"\n"] * 9 + [b""]) for _ in range(20)]


def candump_text(random):
    lines = [b"(1.0) c%d 1#\n" % number for number in range(random.choice([0, 70]))]
    parse_each(random, can_logs.CandumpParser(), wild_lines(random, CANDUMP_LINES, b"RTX#[]{}()_:") + lines)


def asc_text(random):
    parse_each(random, can_logs.AscParser(), wild_lines(random, ASC_LINES, b"RTxdr=/"))


def trc_text(random):
    columns = mutated(random, b"NOTBIdRL", b"NOTBIdRLl") if random.random() < 0.3 else b"NOTBIdRL"
    parse_each(random, can_logs.TrcParser(columns), wild_lines(random, TRC_LINES, b"RTDx;)"))


def pattern_text(random):
    form = random.choice([form for form in (*FORMS, *SKETCHES) if form.patterns])
    line = random.choice([BUILT_IN[form.name][1]] * 3 + [line for _, line in BUILT_IN.values()])
    if random.random() < 0.3:
        header, line = BUILT_IN[random.choice(["CANedge CSV", "panda CSV", "CSV of frames"])]
        form = ANY_CSV._replace(patterns=(pattern_of_header([header.strip()])[1],))
    lines = [line(59.5, 0x123, random.randbytes(size)).encode() for size in (0, 3, 8, 64)]
    form = form.filled(time=random.choice(["s", "ms", "clock"]), id="hex", byte=random.choice(["hex", "hex", "dec"]))
    parse_each(random, form.parser(comma=random.random() < 0.7), wild_lines(random, lines, b',;:"xT>e'))


def csv_text(random):
    headings, rows = random.choice(list(CSV_ROWS.items()))
    cells = headings.split() + [cell for cell in can_logs.CELLS if cell.startswith("byte") and "bus" in headings]
    if random.random() < 0.2:
        random.shuffle(cells)
    separator = random.choice([b",", b",", b";", b"\t"])
    lines = [line.replace(b",", separator) for line in wild_lines(random, rows, b',,""eE+=/x')]
    parse_each(random, can_logs.CsvParser(cells, random.choice([0, 8, 13]), ord(separator), 1), lines)


def blf_objects(random):
    def wild_object():
        body = bytes(random.choices([0, 0, 0, 1, 8, 64, 65, 72, 0xFF], k=random.choice([0, 7, 8, 16, 40, 84, 104])))
        stamp = random.choice([0, 1, 4 * 10**14, 2**63, 2**64 - 1])
        whole = blf_object(random.choice([1, 86, 100, 101, 73]), body, stamp, *random.choices([1, 2], k=2))
        return mutated(random, whole + bytes(random.choice([0, 0, 3])), b"\0\1\x10\x20\xffL")

    parse_each(random, can_logs.BlfParser(1 << 24), [wild_object() + wild_object() for _ in range(20)])


def decimal_cells(random):
    cells = [mutated(random, random.choice(NUMBERS).encode(), b"0019.,eE+- \0").decode("latin-1") for _ in range(20)]
    mark = random.choice(".,")
    values, others = table_cells.Texts(cells).numbers(ord(mark))
    for place, cell in enumerate(cells):
        if cell and place not in others:
            true = float(cell.replace(",", "."))
            assert abs(values[place] - true) <= abs(true) / 10**15, cell
    row = mutated(random, b'1.5,"a ""b""",14:05:09.25, -2e3\n', b'019.,:;" \t\r\n\0')
    text = row * random.choice([1, 3]) + b"\n"
    columns, lines, _, size, _ = table_cells.split(text, random.choice(b",: \t"), random.choice([1, 4, 9]), 5, True)
    assert size <= len(text)
    for column in columns:
        column.decimal_mark(), column.without_digits(), column.rows_with("1.5"), column.numbers(ord(mark))
        texts, which = column.distinct()
        assert [texts[at] for at in which] == list(column)
        assert len(column.minutes()[1]) == len(lines)


def wild_frames(random, count):
    frames = np.frombuffer(bytearray(random.randbytes(count * FRAME.itemsize)), FRAME).copy()
    frames["t"] >>= 3
    frames["length"] %= 65
    return frames


def trip_chunks(random):
    samples = np.array(
        [(random.choice([0, FARTHEST, -FARTHEST]), n % 3, random.choice(EDGES)) for n in range(6)], SAMPLE
    )
    ticks, ends = np.array([0, TICK, FARTHEST // TICK * TICK]), np.array([1, 1, 6])
    packed = chunks.pack(ticks, wild_frames(random, 6), ends, samples, ends, 3)
    content = mutated(random, packed, [0, 1, 2, 0x7F, 0x80, 0xFF])
    found = chunks.unpack(
        [content] * random.choice([1, 1, 1, 2]), random.choice([b"\0\1\2"] * 9 + [b"", b"\xff" * 3]), -1
    )
    sample_text.rows(np.frombuffer(found[3], SAMPLE), [b"a", b"", b"long" * 20], [0, 9, 18])


def wild_bits(random):
    length = random.choice([1, 2, 8, 12, 31, 33, 57, 63, *[32, 64] * 4])
    start = random.choice([0, 7, 512 - length, 455, random.randrange(512)])
    return f'bits = "{start}|{length}@{random.choice(["0+", "0-", "1+", "1-"])}"'


def profile_and_frames(random):
    number = partial(random.choice, [1, -1, 0.1, 1e-3, 1e-9, -1e-20, 1e-300, 1e6, 1e15, -1e300, 1 / 3])
    keys = [
        f"scale = {number()}",
        f"offset = {number()}",
        "float = true",
        f"sign_bit = {random.randrange(512)}",
        f"range = {sorted([number(), number()])}",
        f"plus = {{ {wild_bits(random)}, scale = {number()} }}",
        f"multiplexer = {{ {wild_bits(random)}, values = [0, 1] }}",
    ]
    table = random.choice([["[speed]", *random.sample(keys, random.randint(0, 3))]] * 5 + [["[parking_brake]"]])
    decoder, frames = decoder_for(profile("\n".join([*table, "id = 1", wild_bits(random)]))), wild_frames(random, 200)
    frames["id"][20:], frames["bus"][10:], frames["length"][60:] = 1, 0, 64
    frames["data"][100:] = arrays(random).choice([0, 0, 1, 0x7F, 0x80, 0xF0, 0xFF, 0xFF], (100, 64))
    frames["data"][-2:] = [[0], [0xFF]]
    assert len(decoder.decode(frames)) <= len(frames)


def linear_arrays(random):
    inputs, sizes = random.choice([0, 1, 50, 2048, 2049]), [0, 1, -1, 1e-38, 3e38, -3e38]
    pick = arrays(random).choice
    given = {"weights": pick(EDGES, (inputs, 2)).astype("i4"), "output_scaling": pick(sizes, (2, 2)).astype("f4")}
    linear = Linear(Model("any", "any", "linear", (), given | {"input_scaling": pick(sizes, (2, inputs)).astype("f4")}))
    assert np.isfinite(linear(pick(sizes, (3, inputs)))).all()


def minirocket_arrays(random):
    channels, length = random.choice([1, 2, 12]), random.choice([9, 10, 16, 17, 31, 33, 64, 65, 129])
    dilations = np.array([random.choice([1, (length - 1) // 8]) for _ in range(random.choice([1, 2]))])
    each, numbers = np.array([random.choice([1, 2, 3, 5, 9]) for _ in dilations]), arrays(random)
    summed = numbers.integers(channels, size=(len(each), 84, 9))
    summed[:, :, random.randint(1, 9) :] = -1
    if random.random() < 0.5:
        array = random.choice([dilations, each, summed])
        array.flat[random.randrange(array.size)] = random.choice([*EDGES, 2**32 + 1])
    transform = random.choice([minirocket.Transform, rocket.Transform])(channels, length, dilations, each, summed)
    windows = numbers.choice([-32768, 32767, 0, 5], (1, channels, length)).astype("i2")
    biases = numbers.integers(-32768, 32768, transform.features, np.int16)
    clipped = windows.clip(-transform.largest, transform.largest)
    assert (transform.counts(windows, biases) == reference.counts(clipped, dilations, each, summed, biases)[0]).all()
    transform.outputs(windows, np.zeros(84 * len(each), int))


def road_segments(random):
    count, numbers = random.choice([1, 2, 5, 300]), arrays(random)
    segments = np.frombuffer(bytearray(random.randbytes(count * SEGMENT.itemsize)), SEGMENT).copy()
    north, east = (random.choice([0, 1, -1, random.uniform(-1, 1)]) * edge for edge in (900_000_000, 1_800_000_000))
    spread = random.choice([1, 3000, 300_000])
    plausible = {
        "latitude": north + numbers.integers(-spread, spread, count),
        "longitude": east + np.sort(numbers.integers(-spread, spread, count)),
        "next": numbers.integers(2 * count + 1, size=(count, 2)),
        "east": numbers.choice([0, 1, 999, -32768], count),
        "north": numbers.choice([0, 1, 999, -32768], count),
        "length": numbers.choice([0, 0, 1, 500], count),
        "road": numbers.integers(4, size=count),
    }
    for field, values in plausible.items():
        if random.random() < 0.85:
            segments[field] = values
    content = segments.tobytes()
    matcher, found = Matcher(lambda offset, size: content[offset : offset + size], count, 8000, 64), False
    for _ in range(30):
        segment = segments[random.randrange(count)]
        place = np.clip([segment["latitude"], segment["longitude"]], [-9e8, -18e8], [9e8, 18e8]).astype(int).tolist()
        heading = random.choice([(0, 0), (1024, 0), (0, -1024), (724, 724)])
        found |= bool(matcher.locate(*place, random.choice([0, 1, 512, 1024]), *heading))
    if not found:
        raise ValueError("off the map")


def wild_stamps(random, count):
    numbers, step = arrays(random), random.choice([0, 1, 250_000, 10**6, *[4 * 10**6] * 4, 16 * 10**6, TICK, SECOND])
    stamps = np.cumsum(
        numbers.choice(random.choice([[step], [step, step, 0], [step] * 99 + [-step, 3 * SECOND]]), count)
    )
    if random.random() < 0.4:
        stamps[numbers.integers(count, size=random.choice([1, 2, 99]))] += random.choice([SECOND, 2**33, 2**45, 2**59])
    if random.random() < 0.4:
        start = random.randrange(count)
        stamps[start : start + random.choice([1, 50, count])] = random.choice([0, -1, FARTHEST, -FARTHEST])
    return stamps, step


def wild_values(random, name, count, step):
    """Within the channel's limits but for a few, and with a rhythm that a detector may take for beats or breaths."""
    channel, numbers = CHANNELS[name], arrays(random)
    low, high = map(channel.to_steps, channel.limits) if channel.limits else (MISSING + 1, -MISSING - 1)
    held = np.arange(count) // random.choice([1, 3, 40, 300])
    wave = (1 + np.sin(np.arange(count) * step / SECOND * 2 * np.pi / random.choice([0.25, 0.8, 0.8, 4, 12]))) / 2
    shape = random.choice([held % 2, numbers.random(count)[held], wave, wave, wave**200, wave**200, wave > 0.5])
    size = random.choice([1, 1, 0.1, 1e-3, 1e-5])
    values = ((low + high) / 2 + (shape - 0.5) * (high - low) * size).astype(np.int64)
    values[numbers.integers(count, size=random.choice([0, 0, 3, 300]))] = random.choice([MISSING, *EDGES])
    return values


def samples_and_stamps(random):
    ports, count = random.choice(list(DETECTORS.values())), random.choice([50, 3000, 8000])
    given = [*ports.inputs.split(), "speed", *random.sample(CHANNELS.names[:11], 2), random.choice(CHANNELS.names)]
    features = [Feature(name) for name in ports.outputs.split()]
    for name in [*given, *ports.outputs.split()] * 2:
        shape = random.choice([1, 2, 30, 100]), random.choice(RATES), random.choice([1e-9, 1e-3, 1.0])
        features.append(Feature(name, random.choice(STATISTICS), *shape, relative=random.random() < 0.5))
    kernel, (stamps, step) = Kernel(None, CHANNELS, features[::2], features[1::2]), wild_stamps(random, count)
    samples = np.zeros((count, len(given)), SAMPLE)
    for column, name in enumerate(given):
        own = samples[:, column]
        own["t"], own["channel"], own["value"] = stamps, CHANNELS.index(name), wild_values(random, name, count, step)
    ticks = np.arange(1, min(max(count * step // TICK, 3), 400) + 1) * max(step // TICK, 1) * TICK
    ends = np.minimum(ticks // max(step, 1), count) * len(given)
    if random.random() < 0.3:  # a silence, or a drive that begins late
        silence = random.choice([200, 2**31, FARTHEST // TICK // 2]) * TICK
        place = random.randrange(len(ticks))
        ticks[place:] += silence
        after = samples.ravel()[ends[place - 1] if place else 0 :]
        after["t"] = np.minimum(after["t"] + silence, FARTHEST)
    kernel.run(Span(ticks, np.zeros(0, FRAME), ends * 0, samples.ravel(), ends))


def frames_of_a_car(random):
    """Each built-in profile's own ids, which reach J1939, OBD-II, multiplexers and the manoeuvres' detectors."""
    vehicle, numbers = load_vehicle(random.choice([*built_in_names(), *["obd", "j1939"] * 8])), arrays(random)
    frames = wild_frames(random, 3000)
    filters = np.array(filters_for(vehicle.buses[0].wanted), np.uint32)
    ids, masks = filters[numbers.integers(len(filters), size=len(frames))].T
    frames["id"][10:], frames["bus"][5:] = (ids | frames["id"] & ~masks)[10:], 0
    frames["t"], frames["length"][200:] = wild_stamps(random, len(frames))[0], random.choice([8, 8, 64])
    if any(signal.obd_pids for signal in vehicle.signals):
        frames["id"][10:] = numbers.choice(frames["id"][10 : random.choice([11, 30])], len(frames) - 10)
        frames["data"] = numbers.choice([0, 9, 0x0D, 0x11, 0x41, 0x41, 0x41, 0x49, 0x63, 0x64, 0xFF], (len(frames), 64))
        frames["data"][:, 0] = np.resize([3, 7, 15, 0x10, 0x21, 0x10, *range(0x21, 0x2B)], len(frames))
        frames["data"][frames["data"][:, 0] == 0x10, 1] = random.choice([0, 9, 64, 65])
    watch = Watch(vehicle, Declarations(vehicle), LIVE_SECONDS)
    watch.add(frames, NO_SAMPLES)
    engine = Engine(STARTER, vehicle, filter_name=random.choice(FILTERS))
    engine.kernel.run(Span.by_stamp(np.arange(300) * TICK, frames))
    classic = frames[frames["length"] <= 8]
    assert len(lengthened(shortened(classic), FRAME)) == len(classic)


def drive_with_a_route(random):
    """Through the whole engine, with channels of the user's own that follow built-in ones, to lines and columns."""
    own = Channel("junction_m", random.choice(["m", "km", "ft"]), random.choice([0, 3, 9])).renamed()
    (engine, in_bulk), count = (Engine(STARTER, None, Channels([own])) for _ in range(2)), 600
    given = random.sample([*DRIVING, "longitudinal_accel", "gear", "turn_signal", "headway", "heading", "abs"], 7)
    given += [*random.sample(ROUTE, 1), "gaze_x", "gaze_y", "pupil_left", "head_yaw", "speaking"]
    samples = np.zeros((count, len(given) + 1), SAMPLE)
    samples["t"] = np.arange(count)[:, None] * TICK // 2
    samples["channel"] = [*map(engine.channels.index, [*given, own.name])]
    for column, name in enumerate([*given, "junction_m"]):
        samples["value"][:, column] = wild_values(random, name, count, TICK // 2) * (random.random() < 0.8)
    route = {"junction_m": random.choice([0, 30, 10**6]), "road": "urban", "speed_limit": 250, "lasts": 5}
    span = Span.by_stamp(np.arange(count // 2) * TICK, samples=samples.ravel())
    span = replace(span, events={t: (Event(t, "context", route),) for t in (0, 20 * SECOND)})
    states, lines = [engine.step(t, inputs) for t, inputs in span], JsonLines()
    assert [lines.line_of(state).decode() for state in states[::7]] == [json.dumps(each) + "\n" for each in states[::7]]
    assert columns_of(states)["t"] == [state["t"] for state in states]
    played = in_bulk.play(span, in_bulk.step, bool, [0, -1, 127, 128], [(in_bulk.gates[0], "low")])
    written = lines.lines_of(played.states, played.lengths, played.ticks, played.p_high, TICK, b"}\n")
    assert written == b"".join(map(lines.line_of, states))


def boosted_trees(random):
    rows, columns = random.choice([1, 2, 300]), random.randint(1, 20)
    values = arrays(random).choice(EDGES, (rows, columns)).astype(np.int32)
    weights, truth = arrays(random).choice([1e-30, 1, 1e9], rows), values[:, 0] > random.choice([0, 2**31])
    edges = [edges_of(column, weights, random.choice([2, 255])) for column in values.T]
    settings = Boosting(3, random.choice([0.1, 1]), random.random(), random.choice([1, 9]), random.choice([0, 10]))
    boosted(values, edges, truth, settings, 0, weights, random.choices([-1, 0, 1], k=columns))


def wild_json(random, depth=0):
    if depth < 4 and random.random() < 0.5:
        values = [wild_json(random, depth + 1) for _ in range(random.randrange(5))]
        return values if random.random() < 0.5 else {"k" * place: value for place, value in enumerate(values)}
    rounded = round(random.uniform(-1, 1) * 10 ** random.randint(-5, 17), random.randrange(6))
    return random.choice([*[rounded] * len(ODD), *ODD, math.nan, -math.inf, -0.0, "é\\", "\U0001f697"])


def state_lines(random):
    lines, state = JsonLines(), {}
    for _ in range(20):
        state = dict(list(state.items())[random.random() < 0.2 :]) | {random.choice("abcdef"): wild_json(random)}
        assert lines.line_of(state).decode() == json.dumps(state) + "\n"


def stored_norms(random):
    sizes = [0, 1, 15, 14_400, 14_401, 2**22 * 14_400, -(2**22) * 14_400, 2**44 * 14_400, 2**63 - 1]
    sums = [[random.choice(sizes[:5]), random.choice(sizes), random.choice(sizes)] for _ in range(8)]
    norms = SpreadNorms([random.choice([1, 1, 99, 2**22]) for _ in sums], sums)
    cruising = cruising_for(SITUATION)
    for values in arrays(random).choice(EDGES, (30, len(sums))).astype(np.int32):
        norms.step(values, random.random() < 0.9)
        cruising.step(values, random.random() < 0.9)
    norms.steps(values[None], [True]), presence(values, random.randint(0, 9))
    norms.sums(), norms.most_seconds()


def whole_series(random):
    count, numbers = random.choice([0, 1, 2, 3, 100]), arrays(random)
    angles = numbers.choice([0, 0, 1, -1, 1e308, -1e308, np.nan], count)
    reversals.reversal_ends(angles, random.choice([0, 1, np.nan]))
    chain.levels(angles, angles[::-1], angles, random.choice([0, 5]))
    evidence, transitions = numbers.choice([*EDGES, 2**43, -(2**43)], count), numbers.choice([1, 99, 2**30 - 1], (2, 2))
    chain.forward(evidence, *transitions[0])
    chain.forward_steered(evidence, numbers.integers(random.choice([2, 2, 3]), size=count), transitions, 3)
    reversals.low_pass(angles, random.choice([1e-9, 0.1, 0.499]))


def table_columns(random):
    count, numbers = random.choice([0, 1, 50]), arrays(random)
    columns = [numbers.choice([0, -1.5, 3e9, -1e300, np.inf, np.nan], count) for _ in range(random.choice([1, 3]))]
    samples = np.empty(max(count * len(columns) - (random.random() < 0.2), 0), SAMPLE)
    assert table_cells.interleave(np.arange(count), [*range(len(columns))], columns, samples) <= len(samples)
    table_cells.Texts(NUMBERS).take(numbers.integers(random.choice([0, 0, -1]), len(NUMBERS), count))


def bus_packets(random):
    from driveload_native.socketcan import Reader  # only on Linux

    sender, receiver = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with sender, receiver:
        reader = Reader(0, random.choice([None, [(0, 1)]]))
        reader.attach(receiver.fileno())
        for _ in range(3):
            for size in random.choices([1, 15, 16, 16, 16, 72, 72, 73, 999], k=50):
                sender.send(bytes(random.choices([0, 0, 1, 8, 9, 0x20, 0x40, 64, 65, 0xFF], k=size)))
            reader.receive()
            reader.restamp(0, random.choice([0, time.time_ns()]), SECOND)
            assert (np.frombuffer(reader.take(random.choice([0, SECOND])), FRAME)["length"] <= 64).all()


FUZZERS = [candump_text, asc_text, trc_text, csv_text, blf_objects, decimal_cells, trip_chunks, profile_and_frames]
FUZZERS += [pattern_text, linear_arrays, minirocket_arrays, road_segments, samples_and_stamps]
FUZZERS += [frames_of_a_car, drive_with_a_route, state_lines, stored_norms, whole_series, table_columns, boosted_trees]
FUZZERS += [bus_packets] * (sys.platform == "linux")


def try_cases(cases, fuzzers=FUZZERS):
    tally = Counter()
    for case in cases:
        for fuzzer in fuzzers:
            try:
                fuzzer(Random(case))
                tally[f"{fuzzer.__name__} ran"] += 1
            except (ValueError, UserError):
                tally[f"{fuzzer.__name__} refused"] += 1
            except Exception as error:
                error.add_note(f"in case {case}, {fuzzer.__name__}")
                raise
    return tally


if __name__ == "__main__":
    chosen = [fuzzer for fuzzer in FUZZERS if fuzzer.__name__ in sys.argv[3:]] or FUZZERS
    print(json.dumps(try_cases(watched(range(int(sys.argv[1]), int(sys.argv[2]))), chosen)))
