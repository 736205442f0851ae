import json

from driveload.bundle.loading import SHIPPED
from driveload.service.config import Config
from driveload.service.replay import open_runtime, play, setup_of, steps_of
from driveload.sinks.lines import StateLines
from driveload.sources.recording import open_recording
from support.driving import Drive, cruising


def test_each_line_is_the_json_of_its_state():
    pairs = []
    with (
        open_recording(SHIPPED / "demo.trip", None) as trip,
        open_runtime(Config(), setup_of(trip, Config())) as runtime,
    ):
        runtime.sinks.append(lambda t, state, line: pairs.append((line.decode(), json.dumps(state) + "\n")))
        runtime.command("submit", {"number": 1})
        play(runtime, steps_of(trip.spans))
    assert len(pairs) > 1000
    assert [pair for pair in pairs if pair[0] != pair[1]] == []


def test_a_line_tells_of_an_unfamiliar_speed():
    state = Drive().play(cruising(5))[-1]
    state |= {"workload": state["workload"] | {"unfamiliar_speed": True}}
    assert StateLines()(state).decode() == json.dumps(state) + "\n"
