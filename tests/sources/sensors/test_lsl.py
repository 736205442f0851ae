import os
import re
import shutil
import signal
import subprocess
import sys
import time
import tomllib

import numpy as np
import pytest

from driveload.api import Client
from driveload.core.errors import UserError
from driveload.core.records import SECOND
from driveload.sources.sensors import hub
from driveload.sources.sensors.lsl import stream
from support.api import runtime, until
from support.driving import parse_states
from support.lsl import SESSION, confined_pylsl, outlet
from support.sensors import CHANNELS, bench, settings_of
from support.study_car import trips_of

ECG = "[[lsl]]\nname = 'strap'\nchannels.ecg = 0\n"
AWKWARD = "it's \"x\"] or name='\x1b[2J ü\x7f"


@pytest.fixture(autouse=True)
def lsl():
    return confined_pylsl()


def strap(**more):
    return outlet("strap", [("ECG", "microvolts")], **{"rate": 250, "kind": "ECG", **more})


def connected(running, *outlets):
    running.until(lambda: all(each.have_consumers() for each in outlets))


def stamps_of(running, name):
    return np.array([t for t, at, _ in running.samples if at == CHANNELS.index(name)])


def problem(running):
    return running.health["problem"] or ""


def test_an_eye_tracker_with_its_units_lost_codes_and_confidence(lsl):
    tracker = outlet(AWKWARD, [("X", "radians"), ("y", "pixels"), ("conf", ""), ("d", "meters")])
    decoy = outlet("another", [("X", "")])
    text = r"""
        [[lsl]]
        name = "it's \"x\"] or name='\u001b[2J ü\u007f"
        valid = "conf"
        valid_range = [0.7, 1]
        [lsl.channels]
        gaze_y = { from = 1, scale = -0.05, offset = 27 }
        gaze_x = "x"
        pupil_left = { from = "d", lost = [-0.1, 0] }
    """
    rows = [[0.1, 540, 1, 0.004], [0.1, 340, 0.7, -0.1], [0.1, 540, 0.6, 0.004], [np.nan, np.inf, 1, 0]]
    with bench(text) as running:
        connected(running, tracker)
        sent = running.clock.now()
        tracker.push_chunk(rows, lsl.local_clock() - 0.2)
        done = running.clock.now()
        running.until(lambda: len(running.samples) == 12)
    assert running.values("gaze_x") == [5.73, 5.73, None, None]
    assert running.values("gaze_y") == [0, 10, None, None]
    assert running.values("pupil_left") == [4, None, None, None]
    assert [CHANNELS[at].name for _, at, _ in running.samples[:3]] == ["gaze_x", "gaze_y", "pupil_left"]
    stamps = stamps_of(running, "gaze_x")
    assert np.diff(stamps) == pytest.approx(SECOND / 500, abs=10)
    assert sent - SECOND // 1000 <= stamps[-1] + SECOND // 5 <= done + SECOND // 1000
    assert not decoy.have_consumers()


def test_a_stream_that_comes_late_vanishes_and_returns():
    with bench(ECG) as running:
        running.until(lambda: problem(running).startswith("no such stream"))
        for microvolts in (1000, 2000):
            sender = strap(source="same")
            connected(running, sender)
            sender.push_sample([microvolts])
            running.until(lambda: running.health["state"] == "up" and running.values("ecg")[-1:] not in ([], [None]))
            del sender
            running.until(lambda: running.values("ecg")[-1] is None and running.health["state"] == "down")
    assert running.values("ecg") == [1, None, 2, None]
    assert running.health["reconnects"] == 1


def test_neither_of_two_matching_streams_is_taken_and_a_latecomer_does_not_displace_one(monkeypatch):
    monkeypatch.setattr(stream, "PATIENCE", 2 * SECOND)
    first, second = strap(source="rig 1"), strap(source="rig 2")
    with bench(ECG) as running:
        running.until(lambda: problem(running) == "2 streams match; choose by 'source_id' ('rig 1', 'rig 2')")
        assert not first.have_consumers()
        del second
        running.until_state("silent")
        second = strap(source="rig 2")
        running.until(lambda: "another stream matches" in problem(running), lambda: first.push_sample([5]))
        assert not second.have_consumers()


def test_text_as_markers_and_as_states_that_hold():
    events, looks = (outlet(name, [("", "")], 0, "Markers", "string") for name in ("events", "looks"))
    text = """
        [[lsl]]
        name = "LOOKS"
        channels.gaze_object = { from = 0, states = { Road = 0, "left mirror" = 3 } }
        [[lsl]]
        name = "events"
        markers = true
    """
    with bench(text) as running:
        connected(running, events, looks)
        events.push_chunk([["Straße\n\x1b"], [""], *[["x" * 600]] * 60])
        for look, state in ("road", 0), ("Left mirror ", 3), ("sky", None):
            looks.push_sample([look])
            running.until(lambda state=state: running.values("gaze_object").count(state) >= 3)
        running.until(lambda: "'sky' is no state" in problem(running) and running.hub.health()[1]["dropped"] == 12)
    markers = [event.data["text"] for event in running.events if event.kind == "marker"]
    assert markers == ["Straße\\n\\x1b"] + ["x" * 500] * 48


def test_what_does_not_fit_the_stream_is_named():
    sender = outlet("eyes", [("x", "pixels"), ("d", ""), ("d", "")])
    fast = outlet("sound", [("", "")], 44100)
    cases = {
        "gaze_x = 'x'": "'x' is in 'pixels', and 'gaze_x' in deg; give it a 'scale'",
        "gaze_y = 'y'": "it has no channel labelled 'y'; it has 'x', 'd', 'd'",
        "pupil_left = 'd'": "its channels 1, 2 are all 'd'",
        "pupil_right = 3": "it has no channel 3; its positions are 0 to 2",
    }
    text = "".join(f"[[lsl]]\nname = 'eyes'\nchannels.{line}\n" for line in cases)
    with bench(text + "[[lsl]]\nname = 'sound'\nchannels.ecg = 0") as running:
        running.until(lambda: all(each["state"] == "down" for each in running.hub.health()))
    for health, expected in zip(running.hub.health(), [*cases.values(), "a stream may have up to"], strict=True):
        assert health["problem"].startswith(expected)
    assert not sender.have_consumers()
    assert not fast.have_consumers()


def test_stamps_from_another_clock_are_refused_unless_they_are_declared():
    sender = strap()
    with bench(ECG + "[[lsl]]\nname = 'strap'\nstamps = 'own'\nchannels.breathing = 0") as running:
        running.until(
            lambda: running.health["dropped"] and running.values("breathing"),
            lambda: (sender.push_chunk([[1]] * 5, time.time()), time.sleep(0.02)),
        )
        running.until(lambda: 'set stamps = "own"' in problem(running))
    assert running.values("ecg") == []
    assert np.diff(stamps_of(running, "breathing")[:5]) == pytest.approx(SECOND / 250, rel=1e-3)


def test_what_nobody_takes_is_dropped_and_counted(monkeypatch):
    monkeypatch.setattr(hub, "TIMED_QUEUE_LENGTH", 100)
    sender = strap()
    with bench(ECG) as running:
        connected(running, sender)
        sender.push_chunk([[1]] * 250)
        until(lambda: running.health["dropped"])
        running.until(lambda: running.health["dropped"] + len(running.samples) == 250)
    assert len(running.samples) <= 100


def test_the_offset_of_an_outlet_whose_clock_differs():
    """It says when it stamped each sample, by the wall clock, which a time namespace leaves alone."""
    shifted = ["unshare", "--user", "--map-root-user", "--time", "--monotonic", "5000", "--fork", "--kill-child"]
    if not shutil.which("unshare") or subprocess.run([*shifted, "true"], capture_output=True).returncode:
        pytest.skip("no time namespaces here")
    began = time.time()
    code = f"""if True:
        import pylsl, time
        sender = pylsl.StreamOutlet(pylsl.StreamInfo("strap", "ECG", 1, 100, "double64", "far"))
        print(pylsl.local_clock(), flush=True)
        while not time.sleep(0.01):
            stamp = pylsl.local_clock()
            sender.push_sample([time.time() - {began}], stamp - 0.3)
    """
    with subprocess.Popen([*shifted, sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        try:
            assert float(process.stdout.readline()) - time.monotonic() > 4900
            with bench(ECG) as running:
                zero = min(-running.clock.now() / SECOND + time.time() for _ in range(5)) - began
                running.until(lambda: len(running.samples) >= 50)
        finally:
            process.kill()
    errors = stamps_of(running, "ecg") / SECOND + zero - running.values("ecg") + 0.3
    print(f"median error {np.median(errors) * 1000:.3f} ms")
    assert abs(np.median(errors)) < 0.02


def test_the_listed_table_runs_and_its_trip_replays_to_the_same_states(tmp_path, driveload, lsl):
    columns = [("Gaze X", "degrees"), ("gaze_y", "deg"), ("speed", "m/s"), ("pupil_left", "pixels"), ("a\n[b]", "\n")]
    tracker, events = outlet(AWKWARD, columns, source="T1"), outlet("events", [("", "")], 0, "Markers", "string")
    listed = driveload("streams").stdout
    assert all(line.isprintable() for line in listed.splitlines())
    assert tomllib.loads(listed)["lsl"] == [
        {"name": "events", "markers": True, "channels": {}},
        {"name": AWKWARD, "source_id": "T1", "channels": {"gaze_x": "Gaze X", "gaze_y": "gaze_y", "speed": "speed"}},
    ]
    (tmp_path / "car.toml").write_text(f'vehicle = "none"\ndata = "data"\n{listed}', encoding="utf-8")
    with runtime("run", "--config", tmp_path / "car.toml"), Client() as client:
        until(lambda: tracker.have_consumers() and events.have_consumers())
        client.set_driver("Ann")  # so the first samples are stamped before their trip begins
        start = lsl.local_clock() - 0.4
        for part in range(10):
            time.sleep(max(start + (part + 1) / 10 - lsl.local_clock(), 0))
            tracker.push_chunk([[part, 1, 10, 0, 0]] * 50, start + (part + 1) / 10)
        events.push_sample(["overtake"])
        until(lambda: client.status()["study"]["markers"] and client.status()["sensors"][1]["samples"] == 1500)
    trip = trips_of(tmp_path)[-1]
    samples = np.concatenate([span.samples for span in trip.spans])
    gaze = samples[samples["channel"] == CHANNELS.index("gaze_x")][:500]
    assert gaze["value"].tolist() == [1000 * part for part in range(10) for _ in range(50)]
    assert np.diff(gaze["t"]) == pytest.approx(SECOND / 500, abs=60_000)
    assert [event.data["text"] for event in trip.events if event.kind == "marker"] == ["overtake"]
    assert '"moving"' in trip.states
    is_too_short = not re.search('"level": "(low|high)"', trip.states)
    assert driveload("replay", trip.path, fails=is_too_short).stdout == trip.states
    assert len(re.findall(r",gaze_y,1\b", driveload("decode", trip.path).stdout)) == 500


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_without_a_wider_scope_nothing_is_sent_beyond_this_machine(tmp_path):
    sender = strap()
    (tmp_path / "car.toml").write_text(f"[lsl_discovery]\nsession = '{SESSION}'")
    command = ["strace", "-f", "-e", "trace=sendto,sendmsg,connect", "-o", "calls", sys.executable, "-m", "driveload"]
    listed = subprocess.check_output([*command, "streams", "--config", "car.toml"], cwd=tmp_path, text=True, timeout=60)
    assert 'ecg = "ECG"' in listed
    assert set(re.findall(r'inet_(?:addr|pton)\(.*?"(.*?)"', (tmp_path / "calls").read_text())) == {"127.0.0.1"}
    del sender


@pytest.mark.parametrize(
    ("fault", "message"), [("ImportError", "pip install '.[lsl]'"), ("RuntimeError", "set PYLSL_LIB")]
)
def test_without_pylsl_or_liblsl_the_mend_is_named(tmp_path, driveload, fault, message):
    (tmp_path / "pylsl.py").write_text(f"raise {fault}")
    (tmp_path / "car.toml").write_text(f"data = 'data'\n{ECG}")
    without = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert message in driveload("run", "--config", tmp_path / "car.toml", fails=True, env=without).stderr


def test_a_lab_file_that_is_not_there_does_not_widen_the_search(tmp_path, driveload):
    (tmp_path / "pylsl.py").write_text("raise SystemExit('imported')")
    lost = os.environ | {"LSLAPICFG": str(tmp_path / "none.cfg"), "PYTHONPATH": str(tmp_path)}
    assert "none.cfg, which cannot be read" in driveload("streams", fails=True, env=lost).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[lsl]\nmarkers = true", "say which stream"),
        ("[lsl]\nname = 'a'", "nothing is taken"),
        ("[lsl]\nsourceid = 'a'", "did you mean 'source_id'"),
        (ECG + "channels.eda = -1", r"\[lsl.channels.eda\]: 'from' must be"),
        (ECG + "channels.eda = { from = 1, unit = 'nS', scale = 2 }", "either"),
        (ECG + "valid_range = [0, 1]", "'valid_range' is"),
        (ECG + "lost = ['none']", "'lost' must be a number"),
        (ECG + "channels.gaze_object = { from = 1, states = { road = 'a' } }", "'road' must be a whole number"),
        ("[lsl_discovery]\nscope = 'global'", "'scope' cannot be"),
        ("[lsl_discovery]\nhosts = ['a}, b']", "'hosts' must list"),
        ('[lsl_discovery]\nsession = "a\\nb"', "'session' may have only"),
    ],
)
def test_a_mistake_names_the_file_and_the_mend(text, message):
    with pytest.raises(UserError, match=f"^car.toml.*{message}"):
        settings_of(text)


def test_an_outlet_that_stops_answering_without_closing_is_given_up_and_found_again():
    """As when a cable is pulled."""
    code = """if True:
        import pylsl, time
        sender = pylsl.StreamOutlet(pylsl.StreamInfo("strap", "ECG", 1, 50, "int16", ""))
        while not time.sleep(0.02):
            sender.push_sample([3])
    """
    with subprocess.Popen([sys.executable, "-c", code]) as process, bench(ECG) as running:
        try:
            running.until(lambda: running.values("ecg"))
            process.send_signal(signal.SIGSTOP)
            running.until(lambda: running.health["state"] == "down" and running.values("ecg")[-1] is None)
            process.send_signal(signal.SIGCONT)
            running.until(lambda: running.values("ecg")[-1] == 3)
        finally:
            process.kill()
    assert "stalled" not in [event.data["state"] for event in running.events]


@pytest.mark.slow
def test_a_strap_that_sends_a_second_at_a_time_keeps_its_heart_rate(tmp_path, lsl):
    sender, beat = strap(), 1000 * np.exp(-((np.arange(250) - 125) ** 2) / 12)[:, None]
    (tmp_path / "car.toml").write_text(f'vehicle = "none"\ndata = "data"\n{ECG}')
    with runtime("run", "--config", tmp_path / "car.toml"), Client() as client:
        until(sender.have_consumers)
        client.set_driver("Ann")
        start = lsl.local_clock()
        for second in range(12):
            time.sleep(max(start + second - lsl.local_clock(), 0))
            sender.push_chunk(beat.tolist(), start + second)
    states = parse_states(trips_of(tmp_path)[-1].states)[-10:]
    assert {name for state in states for name in state["stale"]} == set()
    assert [state["distraction"]["sensors"] for state in states] == [["heart"]] * 10
