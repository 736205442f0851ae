import numpy as np
import pytest

from driveload.core.channels import Channel, Channels
from driveload.core.driver import Driver
from driveload.core.errors import UserError
from driveload.core.labels import Label
from driveload.core.records import SECOND
from driveload.storage.schema import TripHeader
from driveload.storage.writer import TripWriter
from driveload_tools.roles.workload.features import of_any_channel, with_derived
from driveload_tools.roles.workload.training import train_group
from driveload_tools.study.study import Study
from driveload_tools.training_run import load_run
from support.body import ecg_of
from support.driving import cruising, p_highs, parse_states, span_of
from support.tables import command

RATE, SECONDS = 125, 360


def write_drive(path, seed, resting_rate, lead_until=SECONDS):
    """A task in every other minute, which the wheel hides and the heart gives away."""
    random, times = np.random.default_rng(seed), np.arange(RATE * SECONDS) / RATE
    task = times // 60 % 2
    beats = times[np.flatnonzero(np.diff(np.cumsum(resting_rate + 15 * task) // (60 * RATE)))]
    lead = np.where(times < lead_until, ecg_of(beats, times), 0)
    speed, wheel = random.normal(size=(2, SECONDS)).repeat(RATE, axis=1)
    table = np.column_stack([times, 80 + speed, 2 * wheel, lead, task])
    np.savetxt(path, table, "%.3f", ",", header="time,speed,steering_angle,ecg,task", comments="")
    return path


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hearts")
    for seed, resting_rate in enumerate((66, 70, 74)):
        table = write_drive(folder / f"P{seed}.csv", seed, resting_rate)
        options = "--driver", f"P{seed}", "--label", "task", "--rating", 0, 1
        assert command("import", "table", table, "--out", folder / "study", *options) == 0
    options = "--evidence", "tables", "--group", "heart=ecg", "--only", "workload", "--only", "heart"
    assert command("train", folder / "study", "--out", folder / "run", *options) == 0
    assert command("export", folder / "run", "--out", folder / "run.dlm") == 0
    return folder / "run"


def test_a_group_of_a_raw_lead_is_of_its_measures_relative_to_the_norm(run):
    heart = load_run(run)[-1]
    assert heart.settings["group"] == ["ecg"]
    assert {feature.channel for feature in heart.features} == {"heart_rate", "beat_interval"}
    assert all(feature.relative for feature in heart.features)


def test_the_heart_informs_the_filter_until_its_lead_goes_flat(run, tmp_path, capsys):
    table = write_drive(tmp_path / "new.csv", 9, 68, lead_until=220)
    capsys.readouterr()
    assert command("replay", table, "--model", run.with_suffix(".dlm"), "--rate", 1) == 0
    p_high = np.array(p_highs(parse_states(capsys.readouterr().out)), float)
    assert p_high[155:180].max() < 0.2 < 0.8 < p_high[205:220].min()
    assert p_high[320:].mean() == pytest.approx(0.5, abs=0.25)


@pytest.mark.parametrize(
    ("named", "used", "unused"),
    [
        ("gaze_x gaze_y", "gaze_x off_road gaze_region", "pupil"),
        ("pupil_right", "pupil", "pupil_right"),
        ("eda", "skin_level skin_response skin_response_rate", "eda"),
        ("beat_interval", "beat_interval heart_rate", "ecg"),
        ("breathing", "breathing_rate", "breathing"),
        ("skin_level speed", "skin_level speed", "skin_response off_road"),
    ],
)
def test_which_measures_a_group_gets(named, used, unused):
    channels = with_derived([Channels()[name] for name in named.split()])
    found = {feature.channel for channel in channels for feature in of_any_channel(channel)}
    assert found >= {*used.split()}
    assert found.isdisjoint(unused.split())


def test_a_channel_too_large_for_its_decimals_is_refused(tmp_path):
    channels = Channels([Channel("engine_speed", "rpm")])
    with TripWriter(tmp_path / "a.trip", TripHeader(channels=channels, driver=Driver("P01"))) as writer:
        writer.write(span_of(cruising(60) | {"engine_speed": np.linspace(800, 4000, 600)}, channels=channels))
        writer.add_labels([Label(0, 30 * SECOND, 0, "task"), Label(30 * SECOND, 60 * SECOND, 1, "task")])
    with pytest.raises(UserError, match=r"'engine_speed' has values of over .* fewer `decimals`"):
        train_group(Study.open(tmp_path), [], "engine", [channels["engine_speed"]])
