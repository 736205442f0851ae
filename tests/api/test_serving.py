import json
import os
import signal
import socket
import stat
import time

import pytest

from driveload.api import Client, RefusedError, protocol
from driveload.bundle.loading import SHIPPED
from driveload.core.driver import Driver
from driveload.core.errors import UserError
from driveload.estimators.base import JOB_ANSWER
from driveload.service.config import load_config
from driveload.storage.folder import DataFolder
from driveload.storage.trip import Trip
from support.api import PARKED, Line, runtime, serve, until
from support.buses import can_frame
from support.running_car import car

DEMO = SHIPPED / "demo.trip"


def test_a_drive_with_every_request_replays_to_the_same_states(tmp_path, driveload):
    config = tmp_path / "car.toml"
    config.write_text('vehicle = "none"\ndata = "data"\n[channels.grip]\nunit = "N"\ndecimals = 1\n')

    def drives():
        client.samples(PARKED | {"grip": 12.34, "brake": None, "parking_brake": True})
        return client.status()

    grip = {"channel": "grip", "value": 12.3, "unit": "N"}
    with runtime("run", "--config", config) as served, Client() as client, Line(served.path) as line:
        client.set_driver("Ann")
        client.set_context("urban", "high", lasts=1)
        dropped = line("submit", text="never stored")["message"]
        line("submit", text="never stored", priority="low")
        until(lambda: line.state()["messages"]["held"] == 2)
        client.cancel(dropped)
        until(lambda: not drives()["held"])
        until(lambda: grip.items() <= drives()["signals"][-1].items())
    _, path = sorted(tmp_path.glob("data/trips/*"))  # naming the driver began the second
    with Trip(path) as trip:
        live = b"".join(trip.states()).decode()
        assert {event.kind for event in trip.events()} - {JOB_ANSWER, "speaking"} == {"context", "submit", "cancel"}
        assert "never stored" not in repr(trip.events())
    assert '"deliver": [2]' in live
    assert driveload("replay", path).stdout == live

    served = driveload("replay", path, "--serve", "--http", 0, "--speed", 1000, "--out", "-").stdout
    assert {json.dumps(json.loads(line)["messages"]) for line in served.splitlines()} == {
        '{"held": 0, "deliver": [], "expired": [], "speech": null}'
    }


@pytest.mark.parametrize("stored", [False, True])
def test_each_driver_has_their_own_norm(tmp_path, stored):
    def change_to(name, spelt):
        assert client.set_driver(name) == spelt
        state = until(lambda: (state := client.ask()["state"]) and state["driver"]["name"] == spelt and state)
        return state["driver"]["norm_maturity"]

    words = ("--from", 100, "--driver", "Ann", *(("--data", tmp_path) if stored else ()))
    with serve(DEMO, *words), Client() as client:
        anns = change_to("ann", "Ann")
        assert anns > 0.07
        assert change_to("Bob", "Bob") < 0.05
        assert change_to(None, None) < 0.05
        assert change_to(" ANN", "Ann") >= anns
        assert client.status()["drivers"] == ["Ann", "Bob"]
    if stored:
        with serve(DEMO, "--driver", "Cy", "--data", tmp_path), Client() as client:
            assert change_to("ann", "Ann") >= anns
            assert client.status()["drivers"] == ["Ann", "Bob", "Cy"]


def test_a_disk_that_hangs_refuses_the_driver_and_stops_no_tick(tmp_path, tables):
    with DataFolder(tmp_path) as folder:
        folder.save_driver(Driver("Ann"), "table")
    (file,) = tmp_path.glob("drivers/*")
    file.unlink()
    os.mkfifo(file)
    with serve(tables["open"], "--data", tmp_path, "--driver", "Bob") as served, Line(served.path) as line:
        assert "the driver is unchanged" in line("set_driver", driver="Ann")["error"]
        until(lambda: line.state()["t"] > 2)


def test_a_car_that_was_frozen_sends_no_state_of_the_past(tmp_path):
    with runtime("run", "--vehicle", "none", "--data", tmp_path) as served, Line(served.path) as line:
        line("subscribe")
        first = line.read()
        served.process.send_signal(signal.SIGSTOP)
        time.sleep(1.2)
        served.process.send_signal(signal.SIGCONT)
        times = [first["t"], *(line.read().get("t", 0) for _ in range(8))]
    assert times[-1] - times[0] > 1


def test_a_car_that_was_frozen_releases_no_message_in_the_past():
    with car() as running, Line(running.served.path) as line:
        running.frames |= {"speed": can_frame(0x0D1, bytes(4)), "gear": can_frame(0x154, bytes([*bytes(6), 8]))}
        running.ignite()
        until(lambda: running.api.gate == "open")
        line("submit", priority="critical", duration=0)  # so that the next is due in two seconds
        line.read()
        line("submit")
        with pytest.raises(RefusedError, match="one source"):
            running.api.samples({"speed": 50})
        running.served.process.send_signal(signal.SIGSTOP)
        time.sleep(3)
        resumed = time.monotonic()
        running.served.process.send_signal(signal.SIGCONT)
        outcome = line.read()
    assert outcome["outcome"] == "deliver"
    assert outcome["clock"] > resumed - 0.5


def test_the_socket_is_private_and_has_one_owner(tables, driveload, api_socket, tmp_path):
    with serve(tables["open"]) as served:
        assert stat.S_IMODE(api_socket.stat().st_mode) == 0o660
        second = driveload("run", "--vehicle", "none", "--data", tmp_path / "data", fails=True)
        assert "another driveload is serving here" in second.stderr
        assert not (tmp_path / "data").exists()
        with runtime("demo", "--http", served.port) as demo, Client(demo.path) as client:
            assert demo.port != served.port
            assert client.status()["source"]["kind"] == "demo"
        served.process.send_signal(signal.SIGINT)
        assert served.process.wait(30) == 0
    assert not api_socket.exists()


def test_mistakes_in_serving(tables, driveload, api_socket):
    def error(*words):
        return driveload("replay", tables["open"], *words, fails=True).stderr

    assert "add --serve" in error("--http", 0)
    assert "below --speed 0.25" in error("--serve", "--speed", 0.1)
    assert "103 bytes" in error("--serve", "--http", 0, "--socket", api_socket.with_name("x" * 120))
    api_socket.write_text("precious")
    assert "not a socket" in error("--serve", "--http", 0)
    assert api_socket.read_text() == "precious"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another address or port" in error("--serve", "--http", taken.getsockname()[1])


def test_the_default_path(tmp_path, monkeypatch, api_socket):
    folder = api_socket.parent
    monkeypatch.delenv("DRIVELOAD_SOCKET")
    monkeypatch.delenv("XDG_RUNTIME_DIR", raising=False)
    monkeypatch.setattr(protocol, "SYSTEM_FOLDER", folder / "system")
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    private = folder / f"driveload-{os.getuid()}"
    assert protocol.socket_path() == private / "api.sock"
    private.chmod(0o777)
    with pytest.raises(UserError, match="not a private folder"):
        protocol.socket_path()
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(folder))
    assert protocol.socket_path() == folder / "driveload" / "api.sock"
    (folder / "system").mkdir()
    assert protocol.socket_path() == folder / "system" / "api.sock"


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("[channels.grip]", "needs a short 'unit'"),
        ('[channels.speed]\nunit = "mph"', "built in"),
        ('[channels.grip]\nunits = "N"', "did you mean 'unit'"),
    ],
)
def test_mistakes_in_own_channels(tmp_path, table, words):
    (tmp_path / "car.toml").write_text(table)
    with pytest.raises(UserError, match=words):
        load_config(tmp_path / "car.toml")
