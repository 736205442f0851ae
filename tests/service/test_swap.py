"""Installing and rolling back under a real `run` process."""

import json
from dataclasses import replace

import pytest

from driveload.api import Client
from driveload.storage.installed import Installed
from driveload.storage.trip import Trip
from support.api import runtime, until
from support.bundles import STARTER, of_every_family, self_tested, write_bundle
from support.driving import SIMULATED
from support.study_car import study_car, trips_of, virtual_car


@pytest.fixture
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("car")  # short, as a socket's path must be


def gloomy():
    """Other features, every family, and evidence that is always for high workload."""
    default, paper, pairs, trees = of_every_family()
    pairs = replace(pairs, features=[replace(feature, window=3, rate=5) for feature in pairs.features])
    return [default, paper, pairs, self_tested(trees.with_arrays(values=trees.arrays["values"] + 10**7))]


def test_a_swap_loses_no_frame_prompt_or_message_and_the_trip_replays_exactly(folder, driveload):
    new, config = write_bundle(folder / "new.dlm", gloomy()), ["--config", folder / "car.toml"]
    with study_car(folder, 'whole_bus = true\ndriver = "Ann"') as car:
        client = car.client
        client.pdt("start")
        client.submit("a long one", "critical", duration=600).wait()
        until(lambda: client.status()["recent"])  # it is announced in the background, and the next could overtake it
        ticket = client.submit("held behind it", deadline=600)
        until(lambda: client.status()["held"])
        assert "the runtime has switched" in driveload("install", new.origin, *config).stdout
        model = client.status()["model"]
        assert (model["checksum"], model["source"], model["trained_on"]["name"]) == (new.checksum, "installed", "new")
        until(lambda: (state := client.state) and state["workload"]["p_high"] == 0.9999)
        assert "the runtime has switched" in driveload("rollback", *config).stdout
        assert client.status()["model"]["checksum"] == STARTER.checksum
        driveload("rollback", *config)
        until(lambda: (state := client.state) and state["pdt"]["counts"]["hits"])
        held = until(lambda: client.status()["held"])  # after a stall, the client submits it anew
        assert ([message["text"] for message in held], ticket.outcome) == (["held behind it"], None)
        client.pdt("stop")
        client.set_study("Bob")
        until(lambda: (s := client.state) and s["driver"]["name"] == "Bob" and s["workload"]["level"] != "unknown")
        car.bus.close()
        until(lambda: client.status()["buses"][0]["frames"] == 3 * car.bus.sent)
        until(lambda: (state := client.state) and "speed" in state["stale"])  # so ticks have taken the last frames

    ann, bob = trips = trips_of(folder)
    swaps = [event.data["checksum"] for event in ann.events if event.kind == "bundle"]
    assert swaps == [new.checksum, STARTER.checksum, new.checksum]
    frames = [frame for trip in trips for span in trip.spans for frame in span.frames if frame["id"] == 0x7AB]
    assert [int.from_bytes(frame["data"][:4], "little") for frame in frames] == list(range(car.bus.sent))
    states = [json.loads(line) for line in ann.states.splitlines()]
    assert [round(state["t"] * 10) for state in states] == list(range(len(states)))
    for trip in trips:
        assert driveload("replay", trip.path).stdout == trip.states
    with Trip(bob.path) as trip:
        assert list(trip.bundles()) == [new.checksum]
    fixed = driveload("replay", ann.path, "--model", STARTER.origin)
    assert (fixed.stdout != ann.states, fixed.stderr) == (True, "")
    driveload("replay", ann.path, "--data", folder / "again")
    assert driveload("replay", trips_of(folder / "again")[0].path).stdout == ann.states


def test_the_norm_outlasts_a_swap(folder):
    Installed(folder, bool).install(SIMULATED)
    with virtual_car(folder, driver="Ann") as car:
        runtime = car.session.runtime
        car.go(60, speed=80)
        learnt = runtime.engine.driver
        assert learnt.norms
        Installed(folder, bool).install(new := write_bundle(folder / "new.dlm", gloomy()))
        car("reload_model")
        until(lambda: car.go(0.1) or not car("status")["model"]["loading"])
        assert runtime.setup.bundle.checksum == new.checksum
        assert all(runtime.engine.driver.norms[key].seconds >= norm.seconds for key, norm in learnt.norms.items())


def test_a_swap_between_drives_heads_the_next_trip(folder):
    with virtual_car(folder, long_stop_s=10) as car:
        car.go(3, speed=80)
        car.go(20)
        Installed(folder, bool).install(new := write_bundle(folder / "new.dlm"))
        car("reload_model")
        until(lambda: car.go(0.1) or not car("status")["model"]["loading"])
        car.go(3, speed=80)
    for found, bundle in zip(trips_of(folder), (STARTER, new), strict=True):
        with Trip(found.path) as trip:
            assert list(trip.bundles()) == [bundle.checksum]


def test_a_runtime_falls_back_and_says_so_until_a_good_bundle_comes(folder, driveload):
    a, b, c = (write_bundle(folder / f"{name}.dlm") for name in "abc")
    (folder / "car.toml").write_text('vehicle = "none"\ndata = "data"\n')
    config, installed = ["--config", folder / "car.toml"], Installed(folder / "data", bool)
    for bundle in a, b:
        installed.install(bundle)
    max(installed.folder.iterdir()).write_bytes(b.content[:1000])
    with runtime("run", *config), Client() as client:
        model = client.status()["model"]
        assert (model["checksum"], model["source"]) == (a.checksum, "previous")
        assert "000002.dlm: not a usable bundle" in model["problem"]
        driveload("install", c.origin, *config)
        assert client.status()["model"]["problem"] is None
        (folder / "other.toml").write_text('data = "other"\n')
        stray = driveload("install", a.origin, "--config", folder / "other.toml", fails=True)
        assert "does not take its models from here" in stray.stderr
    (trip,) = trips_of(folder)
    assert [event.data["state"] for event in trip.events if event.data.get("source") == "model"] == ["replaced", "ok"]


def test_install_says_when_the_runtime_was_given_another_model(folder, driveload):
    (folder / "car.toml").write_text('vehicle = "none"\ndata = "data"\n')
    config, new = ["--config", folder / "car.toml"], write_bundle(folder / "new.dlm")
    with runtime("run", *config, "--model", STARTER.origin), Client() as client:
        assert "starter.dlm overrides it" in driveload("install", new.origin, *config, fails=True).stderr
        assert client.status()["model"]["checksum"] == STARTER.checksum
