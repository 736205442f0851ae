import pytest

from driveload import Trip
from driveload_tools import measures
from support.measured import times, write

# Hits at both ends of the window and within it; an early press, a late one and none.
RESPONSES = [100, 2500, 400, 99, 2501, -1]
FORMS = {
    "plain": ("onset_ms,rt_ms", lambda at, ms: f"{at * 1000},{ms}"),
    "a spreadsheet": (
        "DRT\n\nTime (s);Reaction Time [s]",
        lambda at, ms: f"{at},5;{f'{ms / 1000:.4f}'.replace('.', ',') * (ms > 0)}",
    ),
    "wireless": ("", lambda at, ms: f"2019-02-11 16:29:47.3, , rf>11, {at}, {at + 9}000, {ms}, 1, 4000, 11:2:19\r\r"),
}


def log(folder, form="plain"):
    header, line = FORMS[form]
    (folder / "log.csv").write_text("\n".join([header, *(line(4 * at, ms) for at, ms in enumerate(RESPONSES))]))
    return folder / "log.csv"


@pytest.mark.parametrize("form", FORMS)
def test_a_log_is_scored_by_iso_17488_and_joins_its_drivers_row(tmp_path, in_process, form):
    study = tmp_path / "study"
    write(study, times(30), speed=50)
    in_process("import", "drt", log(tmp_path, form), "--out", study, "--driver", "p1", "--condition", "a")
    assert measures(study, only="drt").iloc[:, 2:].to_numpy().tolist() == [pytest.approx([2, 30.1, 6, 0.5, 1000, 400])]
    prompts = Trip(next(study.glob("drt*.trip"))).prompts()
    assert list(prompts["outcome"]) == ["hit", "hit", "hit", "premature", "miss", "miss"]


def test_an_exclusion_takes_prompts(tmp_path, in_process):
    study = tmp_path / "study"
    in_process("import", "drt", log(tmp_path), "--out", study)
    in_process("exclude", study, "drt-log", "--from", 15, "--reason", "the button came off")
    assert list(measures(study, only="drt_prompts,drt_hit").iloc[0, -2:]) == [4, 0.75]


def test_a_table_of_several_people_has_a_trip_for_each_however_they_are_typed(tmp_path, in_process):
    (tmp_path / "t.csv").write_text("Subject,onset,RT\nP1,0,300\np1,4,500\nP2,0,miss\nP2,5,700\nTotal,9,1500\n")
    in_process("import", "drt", tmp_path / "t.csv", "--out", tmp_path / "s")
    found = measures(tmp_path / "s")[["driver", "drt_hit_rate", "drt_response_ms"]]
    assert found.to_numpy().tolist() == [["P1", 1, 400], ["P2", 0.5, 700]]


def test_a_device_is_picked_though_some_rows_name_none(tmp_path, in_process):
    (tmp_path / "t.csv").write_text("device,onset,RT\nA,0,300\nA,4,500\n,0,900\n,4,900\n")
    printed = in_process("import", "drt", tmp_path / "t.csv", "--out", tmp_path / "s", "--device", "a").stdout
    assert "added 1 trip\n" in printed
    assert "mean response 400 ms" in printed


@pytest.mark.parametrize("naming", [("--driver", "P1"), ("--file-name", "{driver}.csv")])
def test_a_named_driver_is_not_made_into_one_for_each_device(tmp_path, in_process, naming):
    (tmp_path / "P1.csv").write_text("device,onset,RT\nA,0,300\nA,4,500\nB,0,900\nB,4,900\n")
    refused = in_process("import", "drt", tmp_path / "P1.csv", "--out", tmp_path / "s", *naming, fails=True)
    assert "several devices ('A', 'B'); say which was the driver's with --device" in refused.stderr
    assert not (tmp_path / "s").exists()


def test_real_logs_keep_their_two_devices_apart(data, tmp_path, in_process):
    logs = sorted((data / "drt").glob("*.txt"))
    in_process("import", "drt", *logs, "--out", tmp_path / "both")
    found = measures(tmp_path / "both", only="drt").set_index("driver")
    # One line under rf>12 is the radio's repeat of one of rf>11's, and two lines are cut short.
    assert list(found.index) == [f"{log.stem[:40]} rf>{device}" for log in logs for device in (11, 12)]
    assert list(found["drt_prompts"]) == [212, 209, 198, 197]
    assert list(found["drt_hit_rate"] * found["drt_prompts"]) == pytest.approx([208, 186, 175, 98])
    printed = in_process("import", "drt", logs[0], "--out", tmp_path / "one", "--driver", "P1", "--device", 12).stdout
    assert "P1: 209 prompts, hit rate 0.890, mean response 542 ms" in printed


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2", "--onset-column"),
        ("onset,rt\n0,300\n4,soon", "line 3"),
        ("onset,rt\n0,300\n4,300\n1,300", "line 4: its onset is not after"),
        ("onset,response\n0,1\n4,0\n8,1", "only says whether"),
        ("time,rt\n0,300\n0.1,\n0.2,", "some seconds apart"),
        ("onset,rt\n", "no prompts"),
    ],
)
def test_a_bad_log_adds_nothing(tmp_path, in_process, text, message):
    (tmp_path / "bad.csv").write_text(text)
    result = in_process("import", "drt", log(tmp_path), tmp_path / "bad.csv", "--out", tmp_path / "s", fails=True)
    assert message in result.stderr
    assert not (tmp_path / "s").exists()
