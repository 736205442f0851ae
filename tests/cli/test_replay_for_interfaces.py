"""What an interface's engineer uses of `replay`: --messages, --from and --loop."""

import json
import subprocess
import sys

import pytest

from support.api import write_table
from support.driving import parse_states


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """The gate holds until the car has been parked at 10.3 s, and has settled."""
    return write_table(tmp_path_factory.mktemp("table") / "drive.csv", ["reverse"] * 10 + ["park"] * 9 + ["drive"])


def test_messages_get_the_moment_at_which_they_would_have_been_given(driveload, table, tmp_path):
    messages = tmp_path / "messages.csv"
    messages.write_text(
        "t,text,priority,duration,deadline\n"
        "1,=Mail,low,,\n2,Fuel,Normal,2,\n3,Door,critical,,\n4,Offer,,,5\n5,Tip,low,,\n99,Late,,,\n"
    )
    opens = next(state["t"] for state in parse_states(driveload("replay", table).stdout) if state["gate"] == "open")
    assert driveload("replay", table, "--messages", messages).stdout.splitlines() == [
        "t,text,priority,outcome,at,delay",
        f"1.0,'=Mail,low,delivered,{opens + 4:.1f},{opens + 3:.1f}",
        f"2.0,Fuel,normal,delivered,{opens},{opens - 2:.1f}",
        "3.0,Door,critical,delivered,3.0,0.0",
        "4.0,Offer,normal,expired,9.0,5.0",
        "5.0,Tip,low,held,,",
        "99.0,Late,normal,after_end,,",
    ]


def test_a_deadline_runs_on_through_a_gap_in_the_recording(in_process, tmp_path):
    table, messages = tmp_path / "drive.csv", tmp_path / "messages.csv"
    table.write_text("t,speed,gear\n" + "".join(f"{tick / 10},0,park\n" for tick in [*range(100), *range(2000, 2200)]))
    messages.write_text("t,text,priority,deadline\n20,Before,,60\n100,Short,,30\n100,Door,critical,\n100,Long,,120\n")
    _, *rows, long = in_process("replay", table, "--messages", messages).stdout.splitlines()
    assert rows == [
        "20.0,Before,normal,expired,80.0,60.0",
        "100.0,Short,normal,expired,130.0,30.0",
        "100.0,Door,critical,delivered,100.0,0.0",
    ]
    assert long.startswith("100.0,Long,normal,delivered,20")


def test_pausable_messages_get_more_columns(in_process, tmp_path):
    table, messages = write_table(tmp_path / "drive.csv", ["park"] * 40), tmp_path / "messages.csv"
    messages.write_text(
        "t,text,priority,duration,Pausable\n5,News,,6,TRUE\n7,Door,critical,1,yes\n8,Fuel,,1,\n30,Story,,60,Yes\n"
    )
    assert in_process("replay", table, "--messages", messages).stdout.splitlines() == [
        "t,text,priority,outcome,at,delay,pauses,paused_for,ending,ended_at",
        "5.0,News,normal,delivered,5.0,0.0,1,3.0,finished,14.0",
        "7.0,Door,critical,delivered,7.0,0.0,,,,",
        "8.0,Fuel,normal,delivered,16.0,8.0,,,,",
        "30.0,Story,normal,delivered,30.0,0.0,0,0.0,speaking,",
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("t,text,pausable\n1,Fuel,maybe\n", "line 2: 'pausable' must be yes or no"),
        ("t,text,priority\n1,Fuel,urgent\n", "line 2: 'priority' must be one of"),
        ("t,text\n-1,Fuel\n", "line 2: 't' must be"),
        ("when,what\n1,Fuel\n", "header with t and text"),
    ],
)
def test_a_mistake_in_the_messages_is_placed(in_process, table, tmp_path, text, words):
    (tmp_path / "messages.csv").write_text(text)
    assert words in in_process("replay", table, "--messages", tmp_path / "messages.csv", fails=True).stderr


def test_from_gives_the_end_of_a_whole_replay(in_process, table):
    whole = parse_states(in_process("replay", table).stdout)
    assert parse_states(in_process("replay", table, "--from", 11).stdout) == whole[110:]
    assert "ends at 19.9 s" in in_process("replay", table, "--from", 30, fails=True).stderr


def test_loop_goes_back_to_from_while_time_runs_on(table):
    command = [sys.executable, "-m", "driveload", "replay", table, "--from", "15", "--loop", "--speed", "100"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        states = [json.loads(process.stdout.readline()) for _ in range(150)]
        process.kill()
    assert [state["t"] for state in states] == [tick / 10 for tick in range(150, 300)]
    assert [state["motion"] for state in states] == (["parked"] * 43 + ["standing"] * 7) * 3
