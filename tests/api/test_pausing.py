"""Pausable messages over the socket and HTTP, and in the Python client. The tests give the cue for each swerve."""

import signal
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path
from queue import SimpleQueue

import pytest

from driveload.api import Client, ticket
from support.api import Line, until
from support.gates import serve_swerving_on_cue

EXAMPLE = Path(__file__).parents[2] / "examples/pause_and_resume.py"


@pytest.fixture
def cue(tmp_path):
    return tmp_path / "swerve"


@pytest.fixture
def served(cue, tables):
    with serve_swerving_on_cue(cue, tables["open"], "--http", 0, "--loop", "--speed", 5) as served:
        yield served


class Listener:
    def __init__(self):
        self._told = SimpleQueue()
        self.callbacks = {
            f"on_{what}": partial(self._told.put, what) for what in ("deliver", "pause", "resume", "drop")
        }

    def next(self):
        return self._told.get(timeout=30)

    def heard_no_more(self):
        return self._told.empty()


def test_the_lines_of_a_pausable_message(served, cue):
    with Line(served.path) as line, Line(served.path) as other:
        number = line("submit", text="News", duration=15, pausable=True)["message"]
        assert line.read()["outcome"] == "deliver"
        other("submit", priority="high", duration=0)
        cue.touch()
        paused = line.read()
        assert (paused["type"], paused["message"], paused["outcome"]) == ("message", number, "pause")
        status = line("status")
        assert status["speech"] == {
            "message": number,
            "text": "News",
            "status": "paused",
            "remaining": paused["remaining"],
        }
        assert [held["priority"] for held in status["held"]] == ["high"]
        cue.unlink()
        resumed, finished, behind = line.read(), line.read(), other.read()
    assert (resumed["outcome"], resumed["remaining"]) == ("resume", paused["remaining"])
    assert (finished["outcome"], finished["remaining"]) == ("finished", 0)
    assert behind["clock"] > finished["clock"]
    assert behind.keys() == {"type", "message", "outcome", "waited", "clock"}


def test_the_pause_comes_before_the_critical_message_and_leaving_frees_the_queue(served):
    with Line(served.path) as other:
        with Line(served.path) as line:
            line("submit", duration=600, pausable=True)
            line.read()
            line("submit", priority="critical", duration=0, pausable=True)
            assert [line.read()["outcome"] for _ in range(3)] == ["pause", "deliver", "resume"]
            other("submit")
        assert other.read()["outcome"] == "deliver"


@pytest.mark.parametrize("over_http", [False, True])
def test_a_client_that_speaks_in_its_callback_is_paused_and_may_finish_early(served, cue, over_http):
    listener, said = Listener(), threading.Event()

    def speak():
        listener.callbacks["on_deliver"]()
        said.wait(60)

    with Client(f"http://127.0.0.1:{served.port}" if over_http else served.path) as client:
        news = client.submit("News", duration=600, **listener.callbacks | {"on_deliver": speak})
        behind = client.submit("Mail")
        assert (listener.next(), news.outcome, news.speech) == ("deliver", "deliver", "speaking")
        for _ in range(2):
            cue.touch()
            assert (listener.next(), news.speech) == ("pause", "paused")
            cue.unlink()
            assert (listener.next(), news.speech) == ("resume", "speaking")
        said.set()
        assert behind.outcome is None
        news.finish()
        assert behind.wait(30)
    assert (news.speech, behind.speech, listener.heard_no_more()) == ("finished", None, True)


def test_a_message_that_is_cancelled_or_stays_paused_is_dropped(cue, tables):
    listener = Listener()
    with serve_swerving_on_cue(cue, tables["open"], "--http", 0, "--loop", "--speed", 20), Client() as client:
        client.submit(duration=600, **listener.callbacks)
        assert listener.next() == "deliver"
        client.cancel(client.status()["speech"]["message"])
        assert (listener.next(), listener.next()) == ("pause", "drop")
        news = client.submit(duration=600, **listener.callbacks)
        assert listener.next() == "deliver"
        cue.touch()
        assert (listener.next(), listener.next(), news.speech) == ("pause", "drop", "dropped")
        assert client.status()["recent"][-1]["outcome"] == "dropped"


def test_a_turn_that_nobody_took_is_given_back(served):
    listener = Listener()
    with Client() as client:
        late = client.submit("late", duration=600, on_pause=listener.callbacks["on_pause"])
        assert client.submit("next", duration=0).wait(30)
        assert (late.outcome, late.speech) == (None, None)
        assert late.wait(30)
        assert client.status()["speech"]["text"] == "late"
        assert listener.heard_no_more()


@pytest.mark.parametrize("swerving", [False, True], ids=["in mid-message", "in mid-pause"])
def test_it_is_paused_while_the_runtime_is_lost_and_resumes_with_the_next(cue, tables, swerving):
    listener = Listener()
    with Client() as client:
        with serve_swerving_on_cue(cue, tables["open"], "--http", 0) as served:
            news = client.submit("News", "low", duration=100, **listener.callbacks)
            assert listener.next() == "deliver"
            until(lambda: client.status()["speech"]["remaining"] < 99.5)
            if swerving:
                cue.touch()
                until(lambda: news.speech == "paused")
            served.process.kill()
            served.process.wait()
        assert listener.next() == "pause"
        cue.unlink(missing_ok=True)
        with serve_swerving_on_cue(cue, tables["open"], "--http", 0):
            assert listener.next() == "resume"
            assert 50 < client.status()["speech"]["remaining"] < 99.7
            cue.touch()
            assert listener.next() == "pause"


def test_it_is_dropped_if_the_runtime_stays_hung(served, monkeypatch):
    monkeypatch.setattr(ticket, "LONGEST_PAUSE_S", 0.3)
    listener = Listener()
    with Client() as client:
        news = client.submit(duration=600, **listener.callbacks)
        assert listener.next() == "deliver"
        served.process.send_signal(signal.SIGSTOP)
        assert (listener.next(), listener.next(), news.speech) == ("pause", "drop", "dropped")


def test_the_example(cue, tables):
    with (
        serve_swerving_on_cue(cue, tables["open"], "--http", 0),
        subprocess.Popen([sys.executable, EXAMPLE], stdout=subprocess.PIPE, text=True) as example,
    ):
        said = [example.stdout.readline().strip()]
        cue.touch()
        while said[-1] not in ("(paused)", ""):
            said.append(example.stdout.readline().strip())
        cue.unlink()
        rest = example.stdout.read().split()
    assert (example.returncode, said.pop()) == (0, "(paused)")
    assert rest
    assert f'"{" ".join(said + rest)}"' in EXAMPLE.read_text()
