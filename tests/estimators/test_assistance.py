"""Situations, takeovers and events, through the engine."""

from itertools import groupby

import numpy as np
import pytest

from driveload.core.records import SECOND, Event
from driveload.engine.engine import Engine
from driveload.sources.recording import open_recording
from driveload.vehicles.profile import load_vehicle
from support.driving import STARTER, span_of


def each_second(steps, vehicle=None, events=()):
    engine, said = Engine(STARTER, vehicle), []
    for t, inputs in steps:
        state = engine.step(t, inputs._replace(events=tuple(event for event in events if event.t == t)))
        if t % SECOND == 0:
            said.append(state["assistance"] or {})
    return said


def drive(seconds, events=(), **series):
    """Each series is a function of time, or a constant."""
    t = np.arange(seconds * 10) / 10
    series = {"speed": 50 + 0.3 * np.sin(t)} | series
    arrays = {name: np.zeros(len(t)) + (value(t) if callable(value) else value) for name, value in series.items()}
    return each_second(span_of(arrays), events=[Event(round(at * 10) * SECOND // 10, *rest) for at, *rest in events])


def runs(said, field="situation"):
    return [value for value, _ in groupby(second.get(field) for second in said)]


def during(*spans, value=1):
    return lambda t: value * sum((start <= t) & (t < end) for start, end in spans)


def bends(t):
    return during((10, 25), value=5)(t) - during((35, 40), value=22)(t) + 0.1 * np.sin(3 * t)


@pytest.mark.parametrize(
    "signal",
    [
        {"yaw_rate": bends},
        {"heading": lambda t: (20 - np.cumsum(bends(t)) / 10) % 360},
        {"steering_angle": lambda t: 4 * bends(t)},
    ],
    ids=lambda signal: next(iter(signal)),
)
def test_any_one_signal_tells_curves_from_turns(signal):
    assert runs(drive(50, **signal)) == [None, "straight", "curve", "straight", "turn", "straight"]


def test_nothing_is_said_without_signals_and_a_lane_change_is_no_curve():
    assert runs(drive(20)) == runs(drive(20, speed=0, yaw_rate=0)) == [None]
    swerve = drive(20, speed=110, yaw_rate=lambda t: during((8, 12))(t) * 4 * np.sin(np.pi * (t - 8) / 2))
    assert runs(swerve) == [None, "straight"]


def test_a_descent_is_found_in_noisy_heights_and_flat_noise_is_not_one():
    rng = np.random.default_rng(1)
    noise = np.repeat(np.convolve(rng.normal(0, 1, 329), np.ones(30), "valid") * 0.3 + rng.normal(0, 1, 300), 10)
    said = drive(
        300, yaw_rate=lambda t: 0.1 * np.sin(t), altitude=lambda t: 200 + noise - 0.9 * np.clip(t - 200, 0, 40)
    )
    assert runs(said) == [None, "straight", "downhill", "straight"]
    assert said[225]["situation"] == "downhill"


@pytest.mark.parametrize("at", [5.1, 5.5, 5.9])
@pytest.mark.parametrize("pedal", ["brake", "accelerator"])
def test_a_tap_between_seconds_is_a_takeover_for_two_seconds_more(pedal, at):
    tap = during((at - 0.05, at + 0.05), value=20)
    said = drive(12, automation=lambda t: t < at, **{pedal: tap})
    assert [second for second, one in enumerate(said) if one["takeover"] == pedal] in ([6, 7], [6, 7, 8])
    assert said[-1]["ended"][pedal]
    assert said[-1]["question"]["open"] == ["trust_change", "preference", "trust"]


def test_handing_over_and_driving_by_hand_are_no_takeovers():
    said = drive(20, automation=during((5, 12)), accelerator=during((0, 7), value=20), brake=during((15, 17), value=30))
    assert (runs(said, "takeover"), runs(said, "automation")) == ([None], [False, True, False])


def test_unmarked_events_do_not_pester():
    taps = during((5, 6), (15, 16), (50, 51), value=20)
    said = drive(300, automation=1, brake=taps, yaw_rate=lambda t: 5 * (t % 30 > 15) + 0.1 * np.sin(t))
    ended = list(filter(None, runs(said, "ended")))
    assert [(event["source"], event["start"] // 10) for event in ended] == [
        ("takeover", 0),
        ("takeover", 5),
        ("situation", 22),
    ]
    assert ended[-1]["situation"] == "curve"


def test_marks_take_the_place_of_found_events_and_answers_can_be_mended():
    events = [
        (0, "event", {"type": None}),
        (0, "style", {"style": "less_defensive"}),
        (10.2, "event", {"type": "traffic"}),
        (14.3, "event", {"type": "pedestrian"}),
        (14.6, "event", {"type": None}),
        *((17 + value, "answer", {"question": "trust", "value": value, "event": 2}) for value in (1, 2)),
    ]
    said = drive(21, events, automation=1, brake=during((3, 4), (11, 11.3), value=20))
    _, first, second = runs(said, "ended")
    assert (first["number"], first["start"], first["end"], first["brake"]) == (1, 10.2, 14.3, True)
    assert (second["type"], second["style"], second["brake"]) == ("pedestrian", "less_defensive", False)
    assert said[-1]["question"] == {"event": 2, "open": ["trust_change", "preference"], "answers": {"trust": 2}}


def test_real_cars(data):
    def logged(car):
        vehicle = load_vehicle(car)
        with open_recording(data / f"cars/{car}/drive.log", vehicle) as recording:
            return each_second((step for span in recording.spans for step in span), vehicle)

    subaru, rav4 = logged("subaru"), logged("rav4")
    assert (runs(subaru[:13]), runs(subaru[30:34]), runs(subaru[45:])) == ([None], ["curve"], ["straight"])
    assert (runs(rav4[2:]), runs(rav4[2:], "automation"), runs(rav4, "takeover")) == (
        ["straight"],
        [False, True],
        [None],
    )
