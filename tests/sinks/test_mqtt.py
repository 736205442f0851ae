"""Against a real Mosquitto on loopback."""

import getpass
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.resources import files

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from driveload.core.errors import UserError
from driveload.core.records import SECOND
from driveload.core.settings import Section
from driveload.sinks import Feed, mqtt
from driveload.sinks.mqtt import MqttSettings
from driveload.sinks.vss import GATE, NODES, vss_values
from driveload.storage.trip import Trip
from support.api import until
from support.driving import cruising, parse_states, write_table
from support.running_car import car

MOSQUITTO = shutil.which("mosquitto", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
IS_OPEN, REASON = "Vehicle/Driver/MessageGate/IsOpen", "Vehicle/Driver/MessageGate/Reason"
OPEN = {"gate": "open", "workload": {"p_high": 0.0712, "level": "low"}, "why": {"reason": "low_workload"}}
PASSWORD = "s3cret-Zq7"


class Broker:
    """`port` is open to all. `guarded` is for a listener that a test adds."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            self.port, self.guarded = one.getsockname()[1], other.getsockname()[1]

    def start(self, more=""):
        (settings := self.folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\n"
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\n{more}"
        )
        self.process = self._stack.enter_context(
            subprocess.Popen([MOSQUITTO, "-c", settings], stderr=subprocess.DEVNULL)
        )
        self._stack.callback(self.process.kill)
        until(self._answers)
        return self

    def start_guarded(self):
        """With TLS and a password; and the user may write only under `car`."""
        key, certificate, users, rules = (self.folder / name for name in ("key.pem", "ca.pem", "users", "rules"))
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=broker"
        names = "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate
        subprocess.run([*request.split(), *names], check=True, capture_output=True)
        subprocess.run(["mosquitto_passwd", "-c", "-b", users, "ann", PASSWORD], check=True)
        rules.write_text("user ann\ntopic write car/#\n")
        return self.start(
            f"listener {self.guarded} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}\n"
            f"password_file {users}\nacl_file {rules}\n"
        )

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def subscribe(self):
        """Returns a list that grows by (topic, value, retained)."""
        heard, subscribed = [], []
        client = Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, message: heard.append(
            (message.topic, json.loads(message.payload), message.retain)
        )
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", 1)
        client.loop_start()
        self._stack.callback(client.loop_stop)
        self._stack.callback(client.disconnect)
        until(lambda: subscribed)
        client.publish("marker", "0")  # which comes after all that is retained
        until(lambda: latest(heard, "marker") == 0)
        return heard

    def retained(self):
        return {topic: value for topic, value, retained in self.subscribe() if retained}

    @property
    def table(self):
        return f'[mqtt]\nhost = "127.0.0.1"\nport = {self.port}\n'


@pytest.fixture
def broker(tmp_path, monkeypatch):
    if not MOSQUITTO:
        pytest.skip("needs mosquitto")
    monkeypatch.setattr(mqtt, "RETRY_AFTER_S", 0.05)
    with ExitStack() as stack:
        yield Broker(tmp_path, stack)


def values(heard, topic=IS_OPEN):
    return [value for each, value, _ in list(heard) if each == topic]


def latest(heard, topic=IS_OPEN):
    return (values(heard, topic) or [None])[-1]


def publisher(port, **settings):
    return closing(MqttSettings("127.0.0.1", port, **settings).open(None, (), 1))


def tick_until(output, condition):
    until(lambda: output(0, dict(OPEN), b"") or condition())


@contextmanager
def replaying(broker):
    table = write_table(broker.folder / "drive.csv", cruising(600))
    (config := broker.folder / "car.toml").write_text(broker.table)
    command = [sys.executable, "-m", "driveload", "replay", table, "--config", config, "--speed", "1", "--from", "30"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_nodes_and_their_fields_are_the_overlays():
    overlay = (files("driveload.board") / "driveload.vspec").read_text()
    sources = dict(re.findall(r"(?m)^(\S+):\n  type: sensor\n(?:  .*\n)*?  comment: From ([\w.]*\w)", overlay))
    assert set(sources) == {GATE, *NODES}
    assert {node for node, (field, _) in NODES.items() if field != sources[node]} == {
        "Vehicle.Driver.Workload.IsSpeedUnfamiliar"
    }
    found = vss_values(OPEN | {"motion": "reversing", "distraction": {"p": 0.25}, "stale": [], "advice": "slow_down"})
    assert {node.rpartition(".")[2]: value for node, value in found.items() if value is not None} == {
        "IsOpen": True,
        "Reason": "LOW_WORKLOAD",
        "Level": "LOW",
        "HighProbability": 7.12,
        "Advice": "SLOW_DOWN",
        "IsMoving": True,
        "Motion": "REVERSING",
        "AttentiveProbability": 75,
        "StaleSignals": [],
        "IsSpeedUnfamiliar": False,
    }


def test_a_paced_replay_publishes_its_states_and_ends_with_hold(broker, in_process, tmp_path, caplog):
    heard = broker.start().subscribe()
    table = write_table(tmp_path / "drive.csv", cruising(20))
    (config := tmp_path / "car.toml").write_text(f'data = "data"\n{broker.table}[can_out]\ninterface = "virtual:x"')
    in_process("replay", table, "--config", config)
    assert "add --speed 1" in caplog.text
    assert values(heard) == []
    states = parse_states(in_process("replay", table, "--config", config, "--speed", 10).stdout)
    until(lambda: True in values(heard) and latest(heard, REASON) == "NO_EVIDENCE")
    assert latest(heard) is False
    published = set(values(heard, "Vehicle/Driver/Workload/HighProbability")) - {None}
    assert published
    assert published <= {round(100 * (state["workload"]["p_high"] or 0), 2) for state in states}
    assert broker.retained() == {IS_OPEN: False}
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    "number", [signal.SIGKILL, signal.SIGTERM, pytest.param(signal.SIGSTOP, marks=pytest.mark.slow)]
)
def test_an_end_of_any_kind_gives_a_hold(broker, number):
    heard = broker.start().subscribe()
    with replaying(broker) as process:
        until(lambda: latest(heard) is True)
        assert broker.retained() == {IS_OPEN: False}  # even while the gate is open
        until(lambda: latest(heard) is True)
        process.send_signal(number)
        until(lambda: latest(heard) is False)
        assert broker.retained() == {IS_OPEN: False}


def test_an_engine_that_hangs_gives_a_hold_and_so_do_the_ticks_that_it_makes_up(broker):
    heard = broker.start().subscribe()
    with publisher(broker.port) as output:
        tick_until(output, lambda: latest(heard) is True)
        until(lambda: latest(heard) is False and latest(heard, REASON) == "NO_EVIDENCE")
        output.begin(Feed(None, lateness=lambda: SECOND))
        heard.clear()
        ends = time.monotonic() + 0.3
        tick_until(output, lambda: time.monotonic() > ends)
        assert True not in values(heard)
        output.begin(Feed(None))
        tick_until(output, lambda: latest(heard) is True)


def test_a_link_that_stalls_gathers_no_open_gates(broker):
    heard = broker.start().subscribe()
    with publisher(broker.port) as output:
        tick_until(output, lambda: latest(heard) is True)
        broker.process.send_signal(signal.SIGSTOP)
        os.waitpid(broker.process.pid, os.WUNTRACED)
        before = output.health()["states"]
        tick_until(output, lambda: output.health()["state"] == "down")
        assert output.health()["states"] <= before + 2
        time.sleep(mqtt.STALE_S)
        heard.clear()
        broker.process.send_signal(signal.SIGCONT)
        until(lambda: output.health()["state"] == "up" and latest(heard) is False)
        assert values(heard).count(True) <= 1


def test_it_waits_for_a_broker_and_comes_back_to_one(broker):
    with publisher(broker.port) as output:
        for reconnects in 0, 1:
            tick_until(output, lambda: output.health()["state"] == "down")
            heard = broker.start().subscribe()
            tick_until(output, lambda: latest(heard) is True and latest(heard, REASON) == "LOW_WORKLOAD")  # noqa: B023
            assert output.health()["reconnects"] == reconnects
            broker.process.kill()
            broker.process.wait()


def test_run_logs_in_over_tls_and_keeps_the_password_to_itself(broker, in_process, tmp_path):
    heard = broker.start_guarded().subscribe()
    table = f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.guarded}\nprefix = "car/"\nca_file = "{tmp_path}/ca.pem"\n'
    with car(f'{table}username = "ann"\npassword = "{PASSWORD}"', data=tmp_path / "data") as driven:
        driven.ignite()
        until(lambda: latest(heard, f"car/{IS_OPEN}") is True)
        shown = in_process("status", "--socket", driven.served.path).stdout
        assert re.search(rf"output +mqtt to 127.0.0.1:{broker.guarded}: up, states \d", shown)
        shown += json.dumps(driven.api.status()) + driven.served.said
        broker.process.kill()
        until(lambda: driven.api.status()["outputs"]["mqtt"]["state"] == "down")
        shown += in_process("doctor", "--socket", driven.served.path, "--wait", 0, fails=True).stdout
        assert re.search(r"FAIL +mqtt .* is down", shown)
    with Trip(next((tmp_path / "data").rglob("*.trip"))) as trip:
        assert trip.header.settings["mqtt"]["prefix"] == "car/"
        assert PASSWORD not in shown + json.dumps(trip.header.to_json())


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"password": "wrong"}, "check `username` and `password`"),
        ({"ca_file": None, "tls": True}, "certificate is not trusted"),
        ({"ca_file": None}, "`tls`, which is off"),
        ({"prefix": "bus"}, "check its access rules"),
    ],
)
def test_a_refusal_names_its_cause(broker, caplog, changes, words):
    good = {
        "prefix": "car",
        "username": "ann",
        "password": PASSWORD,
        "ca_file": broker.start_guarded().folder / "ca.pem",
    }
    assert MqttSettings("127.0.0.1", broker.guarded, **good).trial() is None
    with publisher(broker.guarded, **good | changes) as output:
        assert words in until(lambda: output.health()["problem"])
    assert words in caplog.text
    assert PASSWORD not in caplog.text
    assert broker.retained() == {}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('host = "mqtt://ann:1234@broker"', "keys of their own"),
        ('host = "localhost:1883"', "keys of their own"),
        ('username = "ann"\npassword = 1234', "must be text in quotes"),
        ('password = "1234"', "needs a 'username'"),
        ('prefix = "cars/#"', "start of a topic"),
        ('ca_file = "absent.pem"', "absent.pem. cannot be read: No such file"),
        (f'cert_file = "{__file__}"', "must be PEM"),
    ],
)
def test_mistaken_settings(text, words):
    with pytest.raises(UserError, match=words) as refusal:
        Section.parse(text, "car.toml").read(MqttSettings).open(None, (), 1)
    assert "1234" not in str(refusal.value)


def test_credentials_leave_this_machine_only_over_tls_unless_the_user_says():
    assert MqttSettings("broker.example", username="ann").address[1] == 8883
    assert not MqttSettings("broker.example", username="ann", tls=False).uses_tls
    assert MqttSettings(username="ann").address == ("localhost", 1883)


def test_the_missing_library_is_named_by_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "paho", None)
    assert "'.[mqtt]'" in MqttSettings().trial()
