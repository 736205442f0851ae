"""The demo drive in real time: how late states are made and arrive, alone and among the API tests' fifty clients."""

import multiprocessing
import sys
import tempfile
import time
from contextlib import nullcontext
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
from measure import Figure, require

from driveload.api.protocol import Page
from driveload.bundle.loading import SHIPPED
from driveload.core.records import SECOND, TICK
from driveload.service.config import Config
from driveload.service.replay import open_runtime, play, setup_of, steps_of
from driveload.service.serving import open_listeners, serving
from driveload.service.session import Session
from driveload.sources.recording import open_recording

sys.path.append(str(Path(__file__).parents[1]))
from support.api import crowd

TICKS = 200
SPARE_TICKS = 15
TICK_S = TICK / SECOND


def figures():
    late, cpu, _ = _play(clients=False)
    yield Figure("no client: CPU a tick", "ms", cpu, "a tick", TICK_S, at_most=0.01)
    yield from _spread("no client: tick late", late, 0.2)
    late, _, arrivals = _play(clients=True)
    yield from _spread("50 clients: tick late", late, 0.2)
    yield from _spread("50 clients: state read", arrivals, 1)


def _spread(name, seconds, at_most):
    yield Figure(f"{name}, median", "ms", np.median(seconds), "a tick", TICK_S, at_most=at_most)
    yield Figure(f"{name}, p99", "ms", np.percentile(seconds, 99), "a tick", TICK_S, at_most=at_most)
    yield Figure(f"{name}, worst", "ms", max(seconds), "a tick", TICK_S, at_most=1)


def _play(clients):
    late = []
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.Pool(1) if clients else nullcontext() as pool,
        open_listeners(Path(folder) / "api.sock", Page(port=0)) as listeners,
        open_recording(SHIPPED / "demo.trip", None) as recording,
        open_runtime(Config(), setup_of(recording, Config())) as runtime,
        serving(session := Session(runtime, "demo", ""), listeners) as wait,
    ):
        runtime.sinks.insert(0, lambda *_: late.append(time.monotonic() - session.due))
        arrivals = clients and pool.apply_async(_arrivals, [Path(folder) / "api.sock"])
        cpu = time.process_time()
        play(runtime, islice(steps_of(recording.spans), TICKS + SPARE_TICKS), speed=1, wait=wait)
        cpu = (time.process_time() - cpu) / len(late)
        seconds, whole = arrivals.get(10) if arrivals else ([], True)
        require(whole, "a good client missed a state")
        return late[1:], cpu, seconds


def _arrivals(path):
    """From when each state was due until the last of ten good clients has it."""
    seconds, times = [], []
    with crowd(path) as good:
        for client in good:
            client("subscribe")
        latest = [client.read() for client in good]
        for _ in range(TICKS):
            t = max(state["t"] for state in latest)
            for position, client in enumerate(good):
                while latest[position]["t"] <= t:
                    latest[position] = client.read()
            seconds.append(time.monotonic() - latest[0]["clock"])
            times.append(latest[0]["t"])
    return seconds, all(round(later - earlier, 1) == TICK_S for earlier, later in pairwise(times))
