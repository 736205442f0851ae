"""Seeded damage to a bundle of every family: `python -m support.damaged_bundles FIRST LAST [LOG VEHICLE]`.

Each case must be refused with a UserError, or load and drive. The tally is printed as JSON.
"""

import copy
import faulthandler
import json
import struct
import sys
import zlib
from collections import Counter
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from random import Random

import numpy as np

from driveload.bundle import container
from driveload.bundle.families import evaluator
from driveload.bundle.loading import SHIPPED, read_bundle
from driveload.bundle.model import flatten, gather
from driveload.core.errors import UserError
from driveload.core.span import Span
from driveload.engine.engine import FILTERS, Engine
from driveload.sources.recording import open_recording
from driveload.vehicles.profile import load_vehicle
from support.bundles import STARTER, of_every_family

MANIFEST, ARRAYS = flatten(of_every_family())
CONTENT = container.pack(MANIFEST, ARRAYS)
TABLE_END = 32 + 96 * (len(ARRAYS) + 1)
EDGES = [0, 1, -1, 2, 3, 4, 19, 20, 21, 22, 28, 29, 63, 64, 256, 2000, 2**21, 2**28, 2**30, 2**31 - 1, -(2**31)]
DEEP = json.loads("[" * 200 + "]" * 200)
ODD = [None, True, 0.5, 1e-300, 1e300, 10**400, "NaN!", "1e999!", "", "\x1b[2J\n", "x" * 5000, [], {}, DEEP, *EDGES]
WORDS = ["table", "pair_table", "trees", "paper", "default", "default+x", "arrival", "gear", "latitude", "reversals"]
WORDS += ["trend", "roughness", "unrest", "spread", "activity", "magnitude", "mean"]


def mended(content):
    """With the size and checksum that its header should have, so that only the deeper checks can refuse it."""
    content = bytearray(content)
    if len(content) >= 24:
        struct.pack_into("<Q", content, 16, len(content))
        struct.pack_into("<I", content, 12, zlib.crc32(content[16:]))
    return bytes(content)


def cut(random):
    return CONTENT[
        : random.choice([random.randrange(TABLE_END), random.randrange(len(CONTENT)), -random.randint(1, 9)])
    ]


def any_bytes(random):
    content = bytearray(CONTENT)
    for _ in range(random.choice([1, 1, 4, 50])):
        place, length = random.randrange(len(content)), random.choice([1, 1, 4, 512])
        content[place : place + length] = random.choice([random.randbytes(length), bytes(length), b"\xff" * length])
    return bytes(content)


def section_table(random):
    content, entry = bytearray(CONTENT), 32 + 96 * random.randrange(len(ARRAYS) + 1)
    kind, place = random.choice([("I", 24), ("H", entry + 66), ("I", entry + 68), ("I", entry + 72), ("Q", entry + 88)])
    (old,) = struct.unpack_from(kind, content, place)
    new = random.choice([old + 1, old - 1, old + 64, old - 64, old * 2, len(content) // 64 * 64, random.choice(EDGES)])
    struct.pack_into(kind, content, place, new % 256 ** struct.calcsize(kind))
    if random.random() < 0.1:
        content[entry + 64 : entry + 66] = random.choice([*container.TYPES, "O8", "i0"]).encode()
    return bytes(content)


def manifest_values(random):
    manifest = copy.deepcopy(MANIFEST)
    model = random.choice(manifest["models"])
    feature = random.choice(model["features"])
    feature["population"] = list(feature["population"])
    holders = [manifest, manifest["models"], model, model["settings"], model["trained_on"], model["features"]]
    holder = random.choice([*holders, feature["population"], *[feature] * 7])
    key = random.choice(list(holder or ["steps"]) if isinstance(holder, dict) else range(len(holder)))
    holder[key] = random.choice(random.choice([ODD, EDGES, WORDS]))
    if isinstance(holder, list) and random.random() < 0.3:
        holder[key:] = holder[:1] * random.choice([0, 1, 20, 300])
    # `pack` will not write numbers that JSON lacks, so they go in as text of the same length.
    return container.pack(manifest, ARRAYS).replace(b'"NaN!"', b"NaN   ").replace(b'"1e999!"', b"1e999   ")


def array_values(random):
    arrays, model = dict(ARRAYS), random.choice(MANIFEST["models"])
    names = [name for name in ARRAYS if name.startswith(f"workload/{model['name']}/")]
    for name in random.sample(names, random.choice([1, 1, 1, 2])):
        array = arrays[name] = arrays[name].copy()
        for _ in range(random.choice([1, 1, 3])):
            place = random.randrange(array.size)
            array.flat[place] = random.choice([*EDGES, array.flat[place] ^ 1])
        if random.random() < 0.15:
            array.flat[:: random.choice([1, 2])] = random.choice(EDGES)
    return container.pack(MANIFEST, arrays)


def array_shapes(random):
    name = random.choice(list(ARRAYS))
    array = ARRAYS[name]
    shape = [random.choice([size, size, size, 0, 1, 2, size - 1, size + 1]) for size in array.shape]
    changed = random.choice([np.resize(array, shape)] * 5 + [array.T, array[None], array.astype("i8")])
    return container.pack(MANIFEST, {**ARRAYS, name: changed})


def with_self_test_mended(content):
    """So that damage which the validators let through reaches an engine."""
    with suppress(ValueError, RecursionError):
        manifest, arrays = container.unpack(memoryview(content))
        for model in gather(manifest, arrays):
            inputs = np.resize(ARRAYS["workload/default/test_inputs"], (8, len(model.features)))
            prefix = f"{model.role}/{model.name}/test_"
            arrays = {**arrays, f"{prefix}inputs": inputs, f"{prefix}outputs": evaluator(model).sums(inputs)}
        return container.pack(manifest, arrays)
    return content


KINDS = [cut, any_bytes, section_table, manifest_values, manifest_values, array_values, array_values, array_shapes]


def damaged(case):
    random = Random(case)
    damage = random.choice(KINDS)
    content, mending = damage(random), random.random()
    if mending > 0.25 or damage not in (cut, any_bytes, section_table):
        content = mended(content)
    return damage.__name__, with_self_test_mended(content) if mending > 0.4 else content


class Road:
    """A recording's first half minute: most of it in one native call, and the end tick by tick."""

    def __init__(self, path=SHIPPED / "demo.trip", vehicle=None):
        with open_recording(Path(path), vehicle and load_vehicle(vehicle)) as recording:
            steps = list(islice(chain.from_iterable(recording.spans), 300))
        self._vehicle, self._bulk, self._steps = recording.vehicle, Span.of(steps[:-15]), steps[-15:]

    def drive(self, bundle, filter_name):
        engine = Engine(bundle, self._vehicle, filter_name=filter_name)
        engine.kernel.run(self._bulk)
        if bundle.checksum.endswith(("0", "1")):  # one in eight also hands its history on, and takes it back
            for other in STARTER, bundle:
                engine.swap(other)
        return [engine.step(t, inputs) for t, inputs in self._steps]


def outcome(content, road):
    try:
        bundle = read_bundle(memoryview(content), "x.dlm")
        states = [state for name in FILTERS for state in road.drive(bundle, name)]
    except UserError as error:
        message = str(error)
    else:
        json.dumps([states, [model.trained_on for model in bundle.models]], allow_nan=False)
        assert all(0 < (state["workload"]["p_high"] or 0.5) < 1 for state in states)
        return "ran"
    assert message.startswith("x.dlm: "), message
    assert message.isprintable(), ascii(message)
    assert len(message) < 500, message
    return "refused"


def try_cases(cases, road):
    assert road.drive(read_bundle(memoryview(CONTENT), ""), "default")[-1]["workload"]["p_high"]
    tally = Counter()
    for case in cases:
        kind, content = damaged(case)
        try:
            tally[f"{kind} {outcome(content, road)}"] += 1
        except Exception as error:
            error.add_note(f"in case {case}, {kind}")
            raise
    return tally


def fence_sections():
    """Gives each array an allocation of its own, so that a sanitizer sees a step from one into the next."""
    real = container._section

    def fenced(*arguments):
        name, array = real(*arguments)
        return name, array.copy()

    container._section = fenced


def watched(cases):
    for case in cases:
        faulthandler.dump_traceback_later(60, exit=True)  # a kernel that hangs cannot be interrupted
        yield case


if __name__ == "__main__":
    fence_sections()
    print(json.dumps(try_cases(watched(range(int(sys.argv[1]), int(sys.argv[2]))), Road(*sys.argv[3:]))))
