import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from queue import SimpleQueue

import pytest

from driveload.api import Client, LostError, RefusedError
from driveload.api.exchange import reply_to
from driveload.api.protocol import HELD_PER_CLIENT, LATE_S
from support.api import runtime, serve, until

EXAMPLES = Path(__file__).parents[2] / "examples"


def held(client):
    return [message["text"] for message in client.status()["held"]]


def example(*command, **environment):
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, env=os.environ | environment)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_it_needs_no_numpy():
    assert example(sys.executable, "-c", "import sys, driveload.api; print('numpy' in sys.modules)") == ["False"]


def test_without_a_runtime():
    with Client() as client:
        assert (client.gate, client.state, client.ask()["gate"]) == ("hold", None, "hold")
        assert client.submit("brake", "critical").wait(0)
        assert [client.ask(priority)["gate"] for priority in ("high", "critical")] == ["hold", "open"]
        ticket = client.submit("news", deadline=0.1)
        assert (ticket.wait(), ticket.outcome) == (False, "expired")
        with pytest.raises(LostError, match="is it running"):
            client.status()
        tickets = [client.submit() for _ in range(HELD_PER_CLIENT)]
        with pytest.raises(RefusedError, match="32 messages"):
            client.submit()
    assert [(ticket.wait(), ticket.outcome) for ticket in tickets] == [(False, "cancelled")] * HELD_PER_CLIENT


@pytest.mark.parametrize("over_http", [False, True])
def test_tickets_and_callbacks(holding, over_http):
    told = SimpleQueue()
    with Client(f"http://localhost:{holding.port}" if over_http else holding.path) as client:
        until(lambda: not held(client))
        first, second, _ = (client.submit(text, on_drop=lambda: told.put("dropped")) for text in "abc")
        until(lambda: held(client) == ["a", "b", "c"])
        assert (first.wait(0), first.outcome) == (False, None)
        first.cancel()
        client.cancel(client.status()["held"][-2]["message"])
        assert (second.wait(), second.outcome) == (False, "cancelled")
        assert [told.get(timeout=30) for _ in range(2)] == ["dropped"] * 2
        until(lambda: held(client) == ["c"])
        client.submit("brake", "critical", on_deliver=lambda: told.put("said"))
        assert told.get(timeout=30) == "said"
        until(lambda: "brake" in [message["text"] for message in client.status()["recent"]])
        assert client.history()
        with pytest.raises(RefusedError, match="did you mean 'speed'"):
            client.samples({"sped": 1})


def test_a_moment_that_was_missed_is_not_used_later(opened):
    def releases():
        return sum(message["text"] == "late" for message in client.status()["recent"])

    with Client(opened.path) as client:
        ticket = client.submit("late", duration=0)
        until(releases)
        time.sleep(LATE_S + 0.1)
        assert ticket.wait(30)
        assert releases() >= 2


@pytest.mark.parametrize("blow", [signal.SIGSTOP, signal.SIGKILL])
def test_losing_the_runtime_holds_within_a_second_and_it_recovers(tables, blow):
    with (
        serve(tables["open"], "--from", 5) as served,
        Client() as local,
        Client(f"http://127.0.0.1:{served.port}") as remote,
    ):
        until(lambda: local.gate == remote.gate == "open")
        states = local.states()
        assert next(states)["gate"] == "open"
        served.process.send_signal(blow)
        time.sleep(1)
        assert local.gate == remote.gate == "hold"
        assert next(states)["why"]["reason"] == "runtime_lost"
        assert local.submit("brake", "critical", duration=0).wait(0)
        said = threading.Event()
        remote.submit("news", duration=0, on_deliver=said.set)
        assert not said.wait(0.1)
        if blow == signal.SIGSTOP:
            served.process.send_signal(signal.SIGCONT)
            assert said.wait(30)
            until(lambda: local.gate == "open")
        else:
            served.process.wait()
            with serve(tables["open"], "--from", 5, "--http", served.port):
                assert said.wait(30)
                until(lambda: local.gate == "open")


def test_a_held_message_outlives_a_restart(tables):
    with Client() as client:
        with serve(tables["hold"]):
            ticket = client.submit("news")
            until(lambda: held(client))
        with serve(tables["open"], "--from", 5):
            assert ticket.wait(30)


def test_the_ten_line_example(tables):
    script = EXAMPLES / "hold_messages.py"
    assert len(script.read_text().splitlines()) <= 10
    with runtime("demo", "--speed", 100, "--loop", "--http", 0):
        assert example(sys.executable, script) == ["say: Ice ahead", "say: Fuel is low", "say: Ann sent a photo"]


def test_the_head_unit_example(opened):
    assert example(EXAMPLES / "head_unit.sh", f"http://127.0.0.1:{opened.port}") == ["say: Service is due"]


def test_the_samples_example(tmp_path):
    with runtime("run", "--vehicle", "none", "--data", tmp_path) as served:
        assert served.port is None
        assert example(sys.executable, EXAMPLES / "supply_samples.py") == ["open: low_workload"]


def test_a_message_does_not_overtake_a_critical_one_that_is_slow_to_reach_the_runtime(tables, monkeypatch):
    def slowly(*given):
        time.sleep(0.3)
        return reply_to(*given)

    monkeypatch.setattr("driveload.api.ticket.reply_to", slowly)
    with serve(tables["open"], "--from", 5), Client() as client:
        until(lambda: client.gate == "open")
        assert client.submit("brake", "critical", duration=9).wait(0)
        said = threading.Event()
        client.submit("news", on_deliver=said.set)
        until(lambda: "brake" in [message["text"] for message in client.status()["recent"]])
        until(lambda: said.is_set() or held(client) == ["news"])
        assert not said.is_set()
