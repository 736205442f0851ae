import json
import os
import shutil
import subprocess
import sys
import sysconfig
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from driveload.bundle.loading import load_bundle
from driveload_native import minirocket
from support import wild_inputs
from support.bundles import of_every_family, write_bundle
from support.damaged_bundles import KINDS, Road, try_cases

ROOT = Path(__file__).parents[2]
NATIVE = Path("native/driveload_native")
WITH_KERNELS = "import sys, driveload_native; driveload_native.__path__.insert(0, sys.argv.pop(1))\n"
FUZZ = "import runpy; runpy.run_module(sys.argv.pop(1), run_name='__main__')"
OVERRUN = """
from numpy.lib.stride_tricks import as_strided
from support.damaged_bundles import *
fence_sections()
model = read_bundle(memoryview(CONTENT), "").parts("workload", "default")[1]
short = container.pack(MANIFEST, {"short": model.arrays["entries"].ravel()[:-1], "next": model.arrays["grids"]})
entries = as_strided(container.unpack(memoryview(short))[1]["short"], (2, 8, 8), (256, 32, 4))
evaluator(model.with_arrays(entries=entries)).sums(model.arrays["test_inputs"])
"""


def check_reach(tally, cases):
    assert tally.total() == cases
    for kind in {damage.__name__ for damage in KINDS}:
        assert tally[f"{kind} refused"], kind
        assert tally[f"{kind} ran"] or kind == "cut", kind
    assert sum(count for outcome, count in tally.items() if outcome.endswith("ran")) > cases / 6


def test_500_damaged_bundles_are_refused_or_run():
    check_reach(try_cases(range(500), Road()), 500)


@pytest.mark.parametrize("content", [b"", b"\xff" * 100_000], ids=["truncated", "overwritten"])
def test_a_bundle_in_use_does_not_change_with_its_file(tmp_path, content):
    path, road = tmp_path / "car.dlm", Road()
    expected = road.drive(write_bundle(path, of_every_family()), "default")
    bundle = load_bundle(path)
    path.write_bytes(content)
    assert road.drive(bundle, "default") == expected


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    """Runs Python code with the kernels built under AddressSanitizer and UBSan."""
    library = shutil.which("gcc") and subprocess.getoutput("gcc -print-file-name=libasan.so")
    if not (library and Path(library).is_absolute()):
        (pytest.fail if os.environ.get("DRIVELOAD_REQUIRE_DATA") else pytest.skip)("needs gcc with libasan")
    folder = tmp_path_factory.mktemp("kernels")

    def build(name):
        flags = ["-shared", "-fPIC", "-O0", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
        flags += [f"-DWITH_AVX2={int(minirocket.CAN_WIDEN)}", *["-mavx2"] * name.endswith("_avx2")]
        flags += ["-I", sysconfig.get_path("include"), "-I", NATIVE]
        gcc = ["gcc", *flags, "build" / NATIVE / f"{name}.c", "-o", folder / f"{name}.so"]
        subprocess.run(gcc, cwd=ROOT, check=True, timeout=300)

    # Whatever it is asked, setup.py first brings the kernels' C up to date.
    subprocess.run([sys.executable, "setup.py", "--name"], cwd=ROOT, check=True, timeout=600)
    names = ["_cyutility", *(source.stem for source in (ROOT / NATIVE).glob("*.pyx"))]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(build, [name for name in names if minirocket.CAN_WIDEN or not name.endswith("_avx2")]))
    environment = os.environ | {
        "LD_PRELOAD": library,
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=32",
        "PYTHONMALLOC": "malloc",
        "PYTHONPATH": str(ROOT / "tests"),
    }

    def run(code, *words):
        command = [sys.executable, "-c", WITH_KERNELS + code, folder, *map(str, words)]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=800)

    return run


@pytest.mark.slow
def test_10000_damaged_bundles_stay_in_bounds_under_a_sanitizer_that_catches_an_overrun(sanitized, data):
    assert "heap-buffer-overflow" in sanitized(OVERRUN).stderr
    log, fuzz = data / "cars" / "subaru" / "drive.log", (FUZZ, "support.damaged_bundles")
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda first: sanitized(*fuzz, first, first + 5000, log, "subaru"), (0, 5000)))
    for result in results:
        assert result.returncode == 0, result.stderr[:5000]
    tally = sum((Counter(json.loads(result.stdout)) for result in results), Counter())
    print(sorted(tally.items()))
    check_reach(tally, 10_000)


@pytest.mark.slow
def test_wild_input_stays_in_bounds_under_the_sanitizer(sanitized):
    result = sanitized(FUZZ, "support.wild_inputs", 0, 200)
    assert result.returncode == 0, result.stderr[:5000]
    tally = Counter(json.loads(result.stdout))
    assert all(tally[f"{fuzzer.__name__} ran"] >= 10 for fuzzer in wild_inputs.FUZZERS), tally
