"""A study through a real `run` process."""

import json
import resource
import stat

import pytest

from driveload.api import Client, RefusedError
from driveload.storage.folder import DataFolder
from support.api import TOKEN, runtime, until
from support.sensors import Port, sentence
from support.study_car import study_car, trips_of


@pytest.fixture
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("car")  # short, as a socket's path must be


def hits(client):
    state = client.state
    return state and state["pdt"] and state["pdt"]["counts"]["hits"]


def test_a_participants_day(folder, driveload):
    more = f'whole_bus = true\ndriver = "Ann"\nphase = "practice"\n[page]\naddress = "0"\ntoken = "{TOKEN}"'
    with study_car(folder, more) as car:
        client = car.client
        assert "prompts: running; protocol: iso; phase: practice" in driveload("study", "start").stdout
        until(lambda: hits(client))
        assert client.set_study("Bob", "radio", "main") == {"driver": "Bob", "condition": "radio", "phase": "main"}
        t = client.marker("=roundabout")
        until(lambda: (state := client.state) and state["driver"]["name"] == "Bob" and hits(client))
        client.pdt("stop")
        prompts = sum(car.participant.lights)  # two, unless a busy machine has spoilt one
        client.flash()
        until(lambda: len(car.participant.lights) >= 2 * (prompts + 3))
        status = client.status()
        car.bus.close()
        until(lambda: client.status()["buses"][0]["frames"] == 3 * car.bus.sent)
    assert car.participant.lights == [True, False] * (prompts + 3)

    ann, bob = trips = trips_of(folder)
    assert [trip.study for trip in trips] == [("Ann", None, "practice"), ("Bob", "radio", "main")]
    hit = bob.labels[-1]
    assert (ann.labels, hit.value, hit.source) == ([], 0, "prompt")
    onsets = [event.data["at"] for event in bob.events if event.kind == "light" and event.data["on"]]
    assert 3e9 <= onsets[0] < 5e9
    assert hit.start + 2e9 in onsets
    assert status["study"]["trip"] == bob.path.name
    assert status["study"]["markers"] == [{"t": t, "text": "=roundabout"}]
    assert status["storage"]["folder"] == str(folder / "data")
    assert status["storage"]["free_mb"] > 0
    assert (status["pdt"]["status"], status["sensors"], len(status["decoder"]) > 0) == ("stopped", [], True)

    frames = [frame for trip in trips for span in trip.spans for frame in span.frames if frame["id"] == 0x7AB]
    assert [int.from_bytes(frame["data"][:4], "little") for frame in frames] == list(range(car.bus.sent))
    assert min(frame["t"] for frame in frames) >= 0
    for trip in trips:
        assert json.loads(trip.states.partition("\n")[0])["t"] == 0
        assert driveload("replay", trip.path).stdout == trip.states
        assert trip.header.settings["pdt"]["protocol"] == "iso"
        assert TOKEN not in repr(trip.header)
    assert "Ann" not in repr(bob.header)
    kept = DataFolder(folder / "data", visitor=True)
    assert ("Bob" in kept.driver_names(), kept.load_driver("Bob", "Subaru").answers) == (True, (0, 0))  # iso gives none
    assert {stat.S_IMODE(path.stat().st_mode) for path in (folder / "data").rglob("*")} == {0o600, 0o700}

    driveload("replay", bob.path, "--data", folder / "again")
    (again,) = trips_of(folder / "again")
    assert (again.study, again.labels, again.events, again.states) == (bob.study, bob.labels, bob.events, bob.states)


def test_a_killed_runtime_resumes_its_study_and_then_forgets_the_driver(folder, driveload):
    def saved_task():
        resume = DataFolder(folder / "data", visitor=True).load_resume()
        return resume and resume.study["task"] and resume.study["task"]["prompts"]

    with study_car(folder) as car:
        car.client.set_study("Ann", "radio")
        car.client.pdt("start", brightness=0.5)
        until(saved_task)
        before = car.client.status()["pdt"]
        car.process.kill()
        car.process.wait()

    with study_car(folder) as car:
        status = car.client.status()
        assert {"driver": "Ann", "condition": "radio", "previous": None}.items() <= status["study"].items()
        kept = "status", "protocol", "seed", "prompts", "brightness"
        assert [status["pdt"][key] for key in kept] == [before[key] for key in kept]

        with pytest.raises(RefusedError, match="did you mean 'Ann'"):
            car.client.forget("Anne")
        listed = driveload("forget", "ann", "--config", folder / "car.toml", "--yes").stdout
        assert listed.count(".trip\n") == 2
        status = car.client.status()
        assert (status["driver"], status["drivers"]) == (None, [])
    assert [trip.study[0] for trip in trips_of(folder)] == [None, None]
    assert not any(b'"Ann"' in path.read_bytes() for path in (folder / "data").rglob("*") if path.is_file())


def test_a_gps_needs_no_vehicle_and_a_disk_that_takes_nothing_stops_no_state(folder):
    port = Port(folder / "tty").plug()
    (folder / "car.toml").write_text(f'vehicle = ""\ndata = "data"\n[gps]\nport = "{port.path}"\n')
    fixes = (f"GPRMC,12{n:04},A,5212.00,N,00007.00,E,50.0,90.0,010126,,,A" for n in range(9999))

    def drives():
        port.send(sentence(next(fixes)))
        return (state := client.state) and state["workload"]["level"] != "unknown"

    with runtime("run", "--config", folder / "car.toml") as served, Client() as client:
        until(lambda: client.status()["recording"]["bytes"])
        room = resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        until(lambda: client.status()["recording"]["state"] == "failing")
        until(drives)
        status = client.status()
        with pytest.raises(RefusedError, match=r"\[pdt\]"):
            client.flash()
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, room)
        until(lambda: client.status()["recording"]["state"] == "recording")
    port.unplug()
    assert (status["recording"]["state"], status["sensors"][0]["state"], status["decoder"]) == ("failing", "up", None)
    assert {"channel": "speed", "value": 92.6}.items() <= status["signals"][0].items()
    (trip,) = trips_of(folder)
    assert trip.states.count("\n") == round(trip.duration * 10) + 1
    assert '"motion": "moving"' in trip.states


def test_the_can_output_is_among_the_buses_and_never_the_vehicles_own(folder, driveload):
    with study_car(folder, '[can_out]\ninterface = "virtual:out"') as car:
        until(lambda: car.client.status()["buses"][1]["state"] == "up")
        sent = car.client.status()["buses"][1]["frames"]
        car.client.set_study(condition="radio")
        until(lambda: car.client.status()["buses"][1]["frames"] > sent + 5)
    (folder / "car.toml").write_text('vehicle = "none"\ndata = "data"\n[can_out]\ninterface = "virtual:out"')
    assert "needs a 'vehicle'" in driveload("run", "--config", folder / "car.toml", fails=True).stderr
