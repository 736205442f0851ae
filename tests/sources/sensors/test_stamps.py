"""Fast sensors on the serial port and the socket, whose samples come in bunches."""

import numpy as np
import pytest

from driveload.api import Client, RefusedError
from driveload.core.records import MISSING, SECOND
from driveload.sources.sensors.stamps import SenderClock
from support.api import runtime, until
from support.sensors import CHANNELS, on_port
from support.study_car import trips_of, virtual_car

MS = SECOND // 1000


@pytest.mark.parametrize("drift", [-0.005, 0, 0.005])
@pytest.mark.parametrize("counted", [False, True])
def test_a_drifting_sender_behind_a_jittery_link_keeps_its_time_and_spacing(drift, counted):
    clock, random = SenderClock(), np.random.default_rng(0)
    own = np.arange(60_000).reshape(-1, 20) / 1000
    true = own * (1 + drift) * SECOND
    arrivals = np.maximum.accumulate(true[:, -1] + random.exponential(8 * MS, len(own))).astype(int).tolist()
    batches = zip(own + 1.7e9, arrivals, strict=True)
    placed = np.array([clock.counted(20, 1000, now) if counted else clock.stamped(each, now) for each, now in batches])
    assert (placed[:, -1] <= arrivals).all()
    assert np.abs(placed - true)[150:].max() < 16 * MS
    assert np.abs(np.diff(placed[150:].ravel()) / MS - 1).max() < 0.15
    beats = np.diff((placed - true)[150::40, 0]) / MS
    print(f"drift {drift}: error of 800 ms intervals, RMS {np.sqrt(np.mean(beats**2)):.2f} ms")
    assert np.abs(beats).max() < 5


@pytest.mark.parametrize("at", [500, 505])
@pytest.mark.parametrize("leap", [-4295, 100])
def test_a_clock_that_wraps_round_or_leaps_is_followed_at_once(at, leap):
    clock, true = SenderClock(), np.arange(1000) * MS
    own = true / SECOND + leap * (np.arange(1000) >= at)
    placed = np.concatenate([clock.stamped(own[i : i + 10], int(true[i + 9])) for i in range(0, 1000, 10)])
    assert np.abs(placed - true).max() <= 6 * MS
    assert (np.diff(placed) >= 0).all()


def test_a_pause_in_counted_samples_stays_a_pause():
    clock = SenderClock()
    clock.counted(10, 100, SECOND)
    assert clock.counted(10, 100, 2 * SECOND) == pytest.approx(np.arange(1910, 2001, 10) * MS, abs=2)


@pytest.mark.parametrize(
    "lines",
    [
        b"t_us=1000 ecg=0.1\nT_us:3000, ecg:0.2\necg=nan t_us=5000\nt_us=7000 ecg=0.4\n",
        b"rate=500 ecg=[0.1,0.2]\nrate=500 ecg=[ nan 0.4, ]\n",
        b"t_ms=3 rate=500 ecg=[0.1, 0.2]\nt_ms=7 rate=500 ecg=[nan,0.4]\n",
    ],
)
def test_lines_with_stamps_or_a_rate(tmp_path, lines):
    with on_port(tmp_path, "serial", "channels = ['ecg']") as (running, port):
        port.send(lines)
        running.until(lambda: len(running.samples) == 4)
    assert running.values("ecg") == [0.1, 0.2, None, 0.4]
    assert np.diff([sample[0] for sample in running.samples]) == pytest.approx(2 * MS, abs=2)


@pytest.mark.parametrize(
    ("line", "problem"),
    [(b"ecg=[1,2]", "a list needs a 'rate'"), (b"rate=0 ecg=1", "'t_ms' and"), (b"t_us=nan ecg=1", "'t_ms' and")],
)
def test_a_line_whose_times_make_no_sense_gives_no_value(tmp_path, line, problem):
    with on_port(tmp_path, "serial", "channels = ['ecg']") as (running, port):
        port.send(line + b"\nrate=500 ecg=[1,,2]\nrate=500 ecg=[1,2\necg=7\n")
        running.until(lambda: running.samples)
    assert running.values("ecg") == [7]
    assert running.health["problem"].startswith(problem)


def recorded(folder, name):
    samples = np.concatenate([span.samples for span in trips_of(folder)[-1].spans])
    return samples[samples["channel"] == CHANNELS.index(name)]


def test_batches_that_bunch_on_the_socket_keep_their_spacing(tmp_path):
    with virtual_car(tmp_path) as car:
        for number in range(10):
            car("samples", values={"ecg": [number] * 100}, rate=1000)
            car("samples", values={"gaze_y": [1, None], "gaze_x": [2, 3]}, t=[number / 10, number / 10 + 0.05])
            if number != 5:
                car.go(0.1 if number != 4 else 0.2)
        car.go(0.1)
    assert np.diff(recorded(tmp_path, "ecg")["t"]) == pytest.approx([MS] * 999, abs=2)
    assert np.diff(recorded(tmp_path, "gaze_x")["t"]) == pytest.approx([50 * MS] * 19, abs=2)
    assert recorded(tmp_path, "gaze_y")["value"].tolist() == [1000, MISSING] * 10


def test_the_client_sends_arrays_and_the_trip_replays(tmp_path, driveload):
    (tmp_path / "car.toml").write_text('vehicle = "none"\ndata = "data"')
    with runtime("run", "--config", tmp_path / "car.toml"), Client() as client:
        for values, timing, message in [
            ({"ecg": [1, 2]}, {}, "need their 'rate'"),
            ({"ecg": [1, 2], "eda": 1}, {"rate": 5}, "same number"),
            ({"ecg": []}, {"rate": 5}, "same number"),
            ({"ecg": [1, 2]}, {"rate": 0}, "'rate' must be"),
            ({"ecg": [1, 2]}, {"t": [2, 1]}, "in order"),
            ({"ecg": [1, 2]}, {"t": [1000, 1004]}, "2 s at most"),
            ({"ecg": [1, 2]}, {"t": ["a", 1]}, "in seconds"),
        ]:
            with pytest.raises(RefusedError, match=message):
                client.samples(values, **timing)
        client.samples({"ecg": np.array([0.5, np.nan, 1], np.float32)}, rate=250, t=np.float64(12))
        until(lambda: any(each["channel"] == "ecg" for each in client.status()["signals"]))
    ecg, trip = recorded(tmp_path, "ecg"), trips_of(tmp_path)[-1]
    assert ecg["value"].tolist() == [5000, MISSING, 10000]
    assert np.diff(ecg["t"]) == pytest.approx(4 * MS, abs=2)
    assert driveload("replay", trip.path, fails=True).stdout == trip.states
