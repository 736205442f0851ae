import copy
import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest

from driveload.bundle import container
from driveload.bundle.loading import load_bundle, read_bundle
from driveload.bundle.model import flatten
from driveload.core.errors import UserError
from driveload.engine.engine import FILTERS, Engine
from support.bundles import STARTER, WORKLOAD
from support.driving import cruising, span_of

MANIFEST, ARRAYS = flatten(WORKLOAD)
CONTENT = container.pack(MANIFEST, ARRAYS)
SPAN = span_of(cruising(0.3))
ODD_VALUES = [None, True, -1, 0, 1.5, 2**31, 10**400, 1e300, "", "x", [], [[]], {}, {"x": 1}]


def mended(content):
    """With the size and checksum that its header should have, so that only the deeper checks can refuse it."""
    content = bytearray(content)
    struct.pack_into("<Q", content, 16, len(content))
    struct.pack_into("<I", content, 12, zlib.crc32(content[16:]))
    return bytes(content)


def refusal(content):
    """Why it is refused, or None once both filters have run on it. Anything but a UserError fails the test."""
    try:
        bundle = read_bundle(memoryview(content), "x.dlm")
        for name in FILTERS:
            engine = Engine(bundle, filter_name=name)
            for t, inputs in SPAN:
                engine.step(t, inputs)
    except UserError as error:
        message = str(error)
    else:
        return None
    assert message.startswith("x.dlm: ")
    return message


def test_a_bundle_read_and_packed_again_is_the_same_bytes():
    assert container.pack(*flatten(STARTER.models)) == STARTER.content == mended(STARTER.content)
    assert refusal(CONTENT) is None


def test_arrays_of_every_type_and_shape_come_back_aligned_and_in_place():
    arrays = {kind: np.arange(24).astype(kind).reshape(2, 3, 4) for kind in container.TYPES}
    arrays |= {"empty": np.zeros((0, 5), "i4"), "big-endian": np.arange(3, dtype=">i4"), "turned": arrays["i2"].T}
    content = np.frombuffer(container.pack({"note": "Straße"}, arrays), np.uint8)
    manifest, found = container.unpack(content.data)
    assert (manifest, found.keys()) == ({"note": "Straße"}, arrays.keys())
    for name, array in arrays.items():
        np.testing.assert_array_equal(found[name], array.astype(array.dtype.newbyteorder("<")), strict=True)
        assert (found[name].ctypes.data - content.ctypes.data) % 64 == 0 or not array.size


def test_any_flipped_bit_is_refused():
    for place in [*range(64), *range(64, len(CONTENT), 97)]:
        damaged = bytearray(CONTENT)
        damaged[place] ^= 1 << place % 8
        assert refusal(damaged), place


def test_any_truncation_is_refused_even_with_the_header_mended():
    for size in [*range(40), *range(40, len(CONTENT), 499), len(CONTENT) - 1]:
        assert refusal(CONTENT[:size]), size
        assert size < 24 or refusal(mended(CONTENT[:size])), size


@pytest.mark.parametrize(("content", "attempts"), [(CONTENT, 1000), (STARTER.content, 120)], ids=["small", "starter"])
def test_damage_under_a_mended_checksum_is_refused_or_harmless(content, attempts):
    random, refused = np.random.default_rng(0), 0
    structure = bytes(content).rindex(b'"trained_on"')
    for attempt in range(attempts):
        damaged = bytearray(content)
        damaged[random.integers(24, structure if attempt % 4 else len(content))] = random.integers(256)
        refused += refusal(mended(damaged)) is not None
    assert refused > attempts / 2


@pytest.mark.parametrize("part", ["manifest", "model", "feature"])
def test_any_value_anywhere_in_the_manifest_is_refused_or_harmless(part):
    manifest = copy.deepcopy(MANIFEST)
    model = manifest["models"][0]
    holder = {"manifest": manifest, "model": model, "feature": model["features"][2]}[part]
    for key, proper in list(holder.items()):
        refusals = []
        for holder[key] in ODD_VALUES:
            refusals.append(refusal(container.pack(manifest, ARRAYS)))
        assert any(refusals), key
        holder[key] = proper


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("entries", lambda array: array + 1, "self-test"),
        ("entries", lambda array: array[:, :1], "entries"),
        ("entries", lambda array: array.astype("f4"), "'entries'"),
        ("grids", lambda array: array + 29, "impossible grid"),
        ("strengths", lambda array: -1 - array, "strength"),
        ("transitions", lambda array: array * 0, "transitions"),
        ("thresholds", lambda array: array[..., ::-1], "thresholds"),
    ],
)
def test_an_impossible_array_is_named(name, change, cause):
    key = f"workload/{'paper' if name in ('entries', 'grids', 'strengths') else 'default'}/{name}"  # only it has tables
    assert cause in refusal(container.pack(MANIFEST, {**ARRAYS, key: change(ARRAYS[key])}))


def test_a_newer_bundle_asks_for_an_upgrade():
    assert "upgrade" in refusal(CONTENT[:8] + struct.pack("<I", container.VERSION + 1) + CONTENT[12:])
    assert "upgrade" in refusal(container.pack(*flatten([replace(STARTER.models[0], family="oracle")])))


def test_an_empty_file_and_a_folder_are_refused(tmp_path):
    (tmp_path / "empty.dlm").touch()
    with pytest.raises(UserError, match=r"empty\.dlm: not a bundle"):
        load_bundle(tmp_path / "empty.dlm")
    with pytest.raises(UserError, match="driveload export"):
        load_bundle(tmp_path)


def test_a_part_of_a_model_is_neither_offered_nor_taken_for_one():
    with pytest.raises(UserError, match=r"choose from default, dbn$"):
        STARTER.model("distraction", "personal")
    with pytest.raises(UserError, match="has no distraction model"):
        STARTER.model("distraction", "default+cognitive")
