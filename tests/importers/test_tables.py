import csv
import math
import shutil

import pytest

from driveload.storage.trip import Trip
from driveload_tools.study.study import Study
from support.tables import command, contents

CLEAN = """Subject,Run,Clock,Vel (mph),Wheel,Task
Ann,1,10,50,0.5,rest
Ann,1,11,-99,-0.25,rest
Ann,1,12,,0,n-back
Ann,1,13,51.5,0,
Bo,1,0,10,0,n-back
Bo,1,1,10,0,n-back
"""
MAPPING = """
time = "Clock"
driver = "Subject"
drive = "Run"
missing = [-99]
label = { column = "Task", high = ["n-back"], low = ["rest", 0] }
[channels]
speed = "Vel"
steering_angle = { column = "Wheel", unit = "rad", scale = -1 }
"""
ANN = (
    {"speed": {0: 80.467, 1: None, 3: 82.881}, "steering_angle": {0: -28.648, 1: 14.324, 2: 0, 3: 0}},
    [(0, 2, 0), (2, 3, 1)],
)
LINES = CLEAN.splitlines()


@pytest.fixture
def study(tmp_path):
    return tmp_path / "new" / "study"


@pytest.fixture
def bring(tmp_path, study):
    def run(text, *options, mapping=MAPPING, name="lab.csv"):
        (tmp_path / name).write_text(text, newline="")
        (tmp_path / "mapping.toml").write_text(mapping)
        return command(
            "import", "table", tmp_path / name, "--mapping", tmp_path / "mapping.toml", "--out", study, *options
        )

    return run


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        "\ufeffClock,March\r\n\r\n" + CLEAN.replace("\n", "\r\n,,,,,\r\n"),
        LINES[0].upper() + CLEAN.removeprefix(LINES[0]).replace("rest", "Rest ").replace("Ann,1,13", "ANN,01,13"),
        CLEAN.replace(",1,1,", ",1,0:00:01,").replace(",1,0,", ",1,0:00:00,").replace("Ann,1,", "Ann,1,23:59:"),
        "\n".join([LINES[0].replace(" (mph)", ""), ",,s,mph,rad,", *LINES[1:]]),
        "\n".join(LINES[line] for line in (0, 1, 5, 2, 6, 3, 4)),
        CLEAN.replace("Ann,1,12", "Ann,1,11,7,7,n-back\nAnn,1,12") + "Total,6,47,,,\n",
    ],
    ids=["clean", "german", "titled", "other case", "clock", "row of units", "interleaved", "repeated second"],
)
def test_a_file_as_people_save_it_gives_the_same_trips(text, bring, study):
    assert bring(text) == 0
    assert sorted(path.name for path in study.iterdir()) == ["Ann-1.trip", "Bo-1.trip"]
    assert contents(study / "Ann-1.trip") == ANN
    assert contents(study / "Bo-1.trip")[1] == [(0, 2, 1)]


@pytest.mark.parametrize(
    ("text", "mapping", "cause"),
    [
        (CLEAN.replace("Wheel", "Wheels"), MAPPING, "no column 'Wheel'; did you mean 'wheels'"),
        (CLEAN.replace("Clock", "Clocks"), MAPPING, "no column 'Clock'"),
        (CLEAN.replace("Task", "Wheel"), MAPPING.replace('"Task"', '"Run"'), "2 columns are headed 'Wheel'"),
        (CLEAN.replace("mph", "furlongs"), MAPPING, "'furlongs' is not a known unit of speed"),
        (CLEAN.replace("51.5", "fast"), MAPPING, "line 5: under 'Vel (mph)', 'fast' is not a number"),
        (CLEAN.replace("51.5", "1e12"), MAPPING, "too large"),
        (CLEAN.replace("0,n-back", "0,2"), MAPPING, "line 4: under 'Task', '2' means neither high nor low"),
        (CLEAN.replace("Bo,1,1", ",1,1"), MAPPING, "line 7: the driver is empty"),
        (CLEAN.replace("Bo", "Ann"), MAPPING, "line 6: time steps back"),
        (CLEAN.replace("Ann", "B/o").replace("Bo", "B:o"), MAPPING, "would make B_o-1.trip"),
        (LINES[0], MAPPING, "no rows"),
        ("", MAPPING, "empty"),
        (CLEAN, MAPPING.replace("speed =", "sped ="), "did you mean 'speed'"),
        (CLEAN, MAPPING.replace("scale", "scael"), "did you mean 'scale'"),
        (CLEAN, MAPPING.replace(', low = ["rest", 0]', ""), "give both 'high' and 'low'"),
        (CLEAN, 'file_name = "P{condition}"' + MAPPING, "does not fit the pattern"),
        (CLEAN, 'file_name = "{driver}"' + MAPPING, "given twice"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_trace(text, mapping, cause, bring, study, capsys):
    assert bring(text, mapping=mapping) == 1
    assert cause in capsys.readouterr().err
    assert not study.parent.exists()


def test_it_adds_to_a_study_but_never_overwrites(bring, study, capsys):
    assert bring(CLEAN) == 0
    before = {path: path.read_bytes() for path in study.iterdir()}
    assert bring(CLEAN.replace("Ann", "Cy")) == 1
    assert "Bo-1.trip: already exists" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in study.iterdir()} == before
    assert bring(CLEAN.replace("Ann", "Cy").replace("Bo", "../Di")) == 0
    assert {*Study.open(study).names} == {"Ann", "Bo", "Cy", "../Di"}


def test_options_alone_do_for_a_simple_file(bring, study):
    text = "time (ms),speed_mph,gear,effort\n0,10,D,1\n500,10,D,\n1000,ERR,R,4\n1500,,,\n2000,,,7\n2500,,,\n"
    options = "--file-name", "{driver}_{condition}", "--label", "effort", "--rating", 1, 7, "--missing", "err"
    assert bring(text, *options, mapping="", name="P7_radio.csv") == 0
    samples = {"speed": {0: 16.093, 0.5: 16.093, 1: None}, "gear": {0: 1, 0.5: 1, 1: -1}}
    assert contents(study / "P7_radio.trip") == (samples, [(0, 1, 0), (1, 2, 0.5), (2, 3, 1)])
    with Trip(study / "P7_radio.trip") as trip:
        assert (trip.header.driver.name, trip.header.condition, trip.duration) == ("P7", "radio", 2.5)


def test_a_label_does_not_cross_a_gap_and_a_wrong_unit_is_noticed(bring, study, caplog):
    text = "t,v,on\n" + "".join(f"{t},7000,TRUE\n" for t in (0, 1, 2, 100, 101))
    assert (
        bring(text, "--channel", "speed=v:km/h", "--label", "on", "--high", "true", "--low", "false", mapping="") == 0
    )
    assert contents(study / "lab.trip")[1] == [(0, 3, 1), (100, 102, 1)]
    assert "100 % of 'speed' is impossible" in caplog.text
    assert "name no driver" in caplog.text


def test_public_ratings_become_trips_of_labels(data, study):
    files = sorted((data / "ratings/affectiveroad").glob("*_NM.csv"))
    options = "--file-name", "drive_{drive}_of_{driver}", "--label", "stress", "--rating", 0, 1
    assert command("import", "table", *files, "--out", study, *options) == 0
    assert Study.open(study).names == ("NM",)
    ratings = [float(row["stress"]) for row in csv.DictReader(files[1].read_text().splitlines())]
    _, labels = contents(study / "NM-2.trip")
    assert sum((end - start) * value for start, end, value in labels) == pytest.approx(sum(ratings) / 4)


def test_sim1_follows_its_protocol(data, tmp_path, study, caplog):
    for name in "T006.csv", "T032.csv":
        shutil.copy(data / "sim1" / name, tmp_path)
    assert command("import", "sim1", tmp_path, "--out", study) == 0
    assert "leaving out T032" in caplog.text
    opened = Study.open(study)
    assert (opened.names, opened.settings) == (("T006",), ("driving simulator",))
    assert "Taamneh" in opened.credits[0]
    conditions = [None, None, "none", "cognitive", "emotional", "texting"]
    table = list(csv.DictReader((tmp_path / "T006.csv").read_text().splitlines()))
    expected = {
        "speed": ("Speed", lambda x: x if x >= -0.1 else None),
        "steering_angle": ("Steering", math.degrees),
        "accelerator": ("Acceleration", lambda x: x / 0.9),
        "brake": ("Brake", lambda x: x / 3),
        "lane_offset": ("LaneOffset", float),
        "gaze_x": ("Gaze.X.Pos", lambda x: (x - 640) / 32 if x else None),
        "gaze_y": ("Gaze.Y.Pos", lambda x: (x - 640) / 32 if x else None),
        "pupil_left": ("Lft.Pupil.Diameter", lambda x: x * 1000 or None),
        "pupil_right": ("Rt.Pupil.Diameter", lambda x: x * 1000 or None),
        "heart_rate": ("Heart.Rate", lambda x: x or None),
        "breathing_rate": ("Breathing.Rate", lambda x: x or None),
        "eda": ("Palm.EDA", lambda x: 1000 / x if 28 <= x <= 628 else None),
    }
    seen = set()
    for drive, (path, condition) in enumerate(zip(opened.drivers[0], conditions, strict=True), 2):
        with Trip(path) as trip:
            header, notes = trip.header, trip.header.notes
        assert (header.condition, header.phase) == (condition, "main" if condition else "practice")
        assert (notes["drive"], notes.get("independent", False)) == (drive, drive >= 4)
        rows = {int(row["Time"]) - notes["first_time"]: row for row in table if row["Drive"] == str(drive)}
        samples, labels = contents(path)
        seen |= {*samples}
        for channel, (column, convert) in expected.items():
            wanted = {t: convert(float(row[column])) for t, row in rows.items() if row[column] != "NA"}
            if channel.startswith(("gaze", "pupil")):
                wanted = {t: value for t, value in wanted.items() if value is not None}
            assert samples.get(channel, {}) == pytest.approx(wanted, abs=0.00051), channel
        marks = {t: value for start, end, value in labels for t in range(int(start), int(end))}
        assert marks == ({t: drive > 4 and row["Stimulus"] != "0" for t, row in rows.items()} if condition else {})
    assert seen == {*expected}


def test_a_can_log_is_sent_to_replay(tmp_path, study, in_process):
    (log := tmp_path / "drive.log").write_text("(1.0) can0 0D1#0A1B2C3D4E5F6A7B\n(1.1) can0 0D1#0A1B2C3D4E5F6A7B\n")
    assert "run 'driveload replay' with --data" in in_process("import", "table", log, "--out", study, fails=True).stderr


def test_two_columns_for_one_channel_are_refused(bring, study, capsys):
    assert bring(CLEAN, "--channel", "speed=Vel", "--channel", "Speed=Wheel") == 1
    assert "gives 'speed' 2 columns" in capsys.readouterr().err
    assert not study.exists()


@pytest.mark.parametrize(("heading", "step", "notices"), [("t", 100, 2), ("t (s)", 100, 0), ("t", 1, 0)])
def test_time_that_looks_like_milliseconds_is_noticed(tmp_path, study, caplog, heading, step, notices):
    table = tmp_path / "lab.csv"
    table.write_text(f"{heading},speed\n" + "".join(f"{row * step},50\n" for row in range(5)))
    assert command("import", "table", table, "--out", study) == command("decode", table) == 0
    assert caplog.text.count(f"lab.csv: its rows are {step} s apart") == notices


def test_a_column_in_the_wrong_unit_is_noticed_in_a_replay_as_in_an_import(tmp_path, study, caplog):
    table = tmp_path / "lab.csv"
    table.write_text("t,speed,gaze_x\n" + "".join(f"{t},{50 if t else 9999},640\n" for t in range(30)))
    assert command("import", "table", table, "--out", study) == command("replay", table) == 0
    assert caplog.text.count("100 % of 'gaze_x' is impossible") == caplog.text.count("is impossible") == 2
