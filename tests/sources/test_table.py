import pytest
from hypothesis import given
from hypothesis import strategies as st

from driveload.core.channels import Channel
from driveload.core.errors import UserError
from driveload.sources.tables.cells import Numbers
from support.driving import parse_states
from support.recordings import samples_in, saved, spans_in

CLEAN = [(0, "speed", 12500), (0, "steering_angle", -1100500), (1.5, "speed", 13000)]


@pytest.mark.parametrize(
    "text",
    [
        "t,speed,steering_angle\n10,12.5,-1100.5\n11.5,13,\n",
        "\ufeffDriver;Ann;Time;14:05\r\n\r\n Time ; SPEED ;Steering Angle;\r\n0;12,5;-1.100,5;\r\n;;;\r\n1,5;13;NA\r\n",
        "speed\tt\tsteeringAngle\r12,5\t0\t-1100,5\r13\t1,5\r",
        '"t","speed","steering_angle"\n"0","12.5","-1,100.5"\n"1.5","13","NaN"\n',
        "Time (ms),Speed [km/h],steering_angle_deg\n1700000000000,1.25e1,-1100.5\n1700000001500,13,\n",
        "time,speed,steering_angle\nms,kph,°\n0,12.5,-1100.5\n1500,13,\n",
        "time,speed,steering_angle\n23:59:59,12.5,-1100.5\n00:00:00.5,13,\n",
        "time,speed,steering_angle\n59:59.0,12.5,-1100.5\n00:00.5,13,\n",
        "time,speed,steering_angle\n1/2/2024 11:59:59 PM,12.5,-1100.5\n1/3/2024 12:00:00.5 AM,13,\n",
        "time,speed,steering_angle\n2024-03-31T01:59:59+01:00,12.5,-1100.5\n2024-03-31T03:00:00.5+02:00,13,\n",
        "time,speed,steering_angle\n09:15:00:100,12.5,-1100.5\n09:15:01:600,13,\n",
        "time,speed,steering_angle\n2024-03-05 09:15:00.1 UTC,12.5,-1100.5\n2024-03-05 09:15:01.6 UTC,13,\n",
        "t,channel,value\n0,speed,12.5\n0,steering_angle,-1100.5\n1.5,speed,13\n",
        "# t,speed,steering_angle\n0,12.5,-1100.5\n1.5,13,\n",
    ],
)
def test_a_table_as_people_save_it(tmp_path, caplog, text):
    assert samples_in(saved(tmp_path, text)) == CLEAN
    assert not caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "t,Speed (mph)\n0,10\n",
        "t,speed_mph\n0,10\n",
        "t,speed\ns,mph\n0,10\n",
        "t,speed\n,-\ns,mph\n0,10\n",
        "t,channel,value,unit\n0,speed,10,mph\n",
    ],
)
def test_units_are_converted(tmp_path, text):
    assert samples_in(saved(tmp_path, text)) == [(0, "speed", 16093)]


@pytest.mark.parametrize(
    ("written", "signed"),
    [
        ("48.0N;11.5 E", "48;11.5"),
        ("33,912s;070,6°W", "-33.912;-70.6"),
        ("S 33.9;E151.207", "-33.9;151.207"),
        ("-33.9°;151.207°", "-33.9;151.207"),
    ],
)
def test_a_coordinate_may_name_its_hemisphere(tmp_path, written, signed):
    ours, clean = (samples_in(saved(tmp_path, f"t;latitude;longitude\n0;{row}\n")) for row in (written, signed))
    assert ours == clean


@pytest.mark.parametrize("row", ["11.5E,48.0N", "-33.9S,18", "N48S,11", "51,00107.038E"])
def test_a_coordinate_that_is_in_doubt_is_refused(tmp_path, row):
    with pytest.raises(UserError, match=r"line 2.* (should have N or S|both a sign and|is not a number)"):
        samples_in(saved(tmp_path, f"t,latitude,longitude\n0,{row}\n"))


@pytest.mark.parametrize(
    "dates", [("28-Feb-2024", "01-Mar-2024"), ("2024/2/28", "2024/3/1"), ("05-out.-2024", "07-out.-2024")]
)
def test_a_logger_may_go_on_in_its_file_days_later(tmp_path, dates):
    text = "time,speed\n{} 23:00:00,1\n{} 08:00:00,2\n".format(*dates)
    assert [t for t, *_ in samples_in(saved(tmp_path, text))] == [0, 33 * 3600]


def test_states_by_name_or_number(tmp_path):
    text = "t,gear,automation\n0,Park,TRUE\n1,R,off\n2,3,1\n"
    assert [value for *_, value in samples_in(saved(tmp_path, text))] == [-2, 1, -1, 0, 3, 1]


def test_own_channels_and_unknown_columns(tmp_path, caplog):
    path = saved(tmp_path, "t,grip,sped,remarks\n0,1.25,3,fine\n")
    assert samples_in(path, own=[Channel("grip", "N", 2)]) == [(0, "grip", 125)]
    (notice,) = caplog.messages
    assert "'sped' (did you mean 'speed'?), 'remarks'" in notice


@pytest.mark.parametrize("text", ["t,speed,brake\n5,,\n6,NA,\n7,,\n", "t,channel,value\n5,speed,\n7,speed,\n"])
def test_channels_that_gave_nothing_are_unknown_for_the_time_of_their_rows(tmp_path, in_process, caplog, text):
    states = parse_states(in_process("replay", saved(tmp_path, text), fails=True).stdout)
    assert [state["t"] for state in states] == [tick / 10 for tick in range(21)]
    assert {(state["workload"]["level"], state["gate"]) for state in states} == {("unknown", "hold")}
    assert "cells are empty" in caplog.messages[0]


def test_rows_without_a_time_are_counted(tmp_path, caplog):
    assert len(samples_in(saved(tmp_path, "t,speed\n0,1\nt,speed\n1,2\nTotal,3\n"))) == 2
    assert "2 lines that cannot be read; the first is line 3" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,speed (furlongs)\n0,1\n", "line 1: 'furlongs'"),
        ("t (weeks),speed\n0,1\n", "line 1: 'weeks'"),
        ("t,speed,Speed\n0,1,2\n", "two columns"),
        ("t,colour\n0,red\n", "no column is named after a channel"),
        ("t,speed\n", "no samples"),
        ("t,channel,value\n0,colour,1\n", "no samples"),
        ("t;speed\n0;1\n1;1.234\n", "line 3: speed '1.234' could be 1234 or 1,234"),
        ('t,speed\n0.5,"1,234"\n', "line 2: speed '1,234' could be 1234 or 1.234"),
        ("t,speed\n0,12,5\n", "line 2: 3 cells under 2"),
        ('t,note,speed\n0,"a\nb",1\n\n1,,fast\n', "line 5: speed 'fast'"),
        ('t,speed\n0,1\n1,"2\n2,3\n', "line 3: a quotation mark"),
        ("t,speed\n0,inf\n", "line 2: speed 'inf'"),
        ("t,speed\n0,1e9\n", "line 2: speed '1e9' is too large"),
        ("t,gear\n0,1.5\n", "line 2: gear '1.5' is not a state"),
        ("t,speed\n900000000000,1\n", r"t \(ms\)"),
        ("t,speed\n45352.58691,1\n45352.58692,1\n", r"t \(days\)"),
        ("t,speed\n12:30,1\n", "write all three"),
        ("t,speed\n1/2/2024 10:00:00,1\n2/2/2024 10:00:01,1\n", "line 3: .* day or month first"),
        ("t,channel,value\n0,speed,1\n9,speed,1\n0,brake,1\n", "line 4: time steps back"),
    ],
)
def test_mistakes_name_their_place(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        samples_in(saved(tmp_path, text))


def test_a_long_table_keeps_its_values_and_line_numbers(tmp_path):
    text = "t,speed\n" + "".join(f"{1_700_000_000 + n / 100},{n / 1000}\n" for n in range(20_000))
    assert samples_in(saved(tmp_path, text)) == [(n / 100, "speed", n) for n in range(20_000)]
    with pytest.raises(UserError, match="line 20002"):
        samples_in(saved(tmp_path, text + "1700000200,x\n"))


def test_a_row_a_minute(tmp_path):
    spans = spans_in(saved(tmp_path, "t,speed\n0,1\n60,2\n"))
    assert [t // 10**8 for span in spans for t, _ in span] == [*range(151), 600]


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["{!r}", "{:.18e}", "{:+.3f}", "{:G}"]))
def test_numbers_equal_pythons(number, form):
    text = form.format(number)
    if len(text) <= 100:
        assert Numbers(",").read([text])[0] == pytest.approx(float(text), rel=1e-15, abs=0)


@pytest.mark.parametrize(
    ("heading", "cells", "steps"),
    [
        ("Turn Signal", "None LEFT r Both TRUE off", [0, 2, 3, 4, 1, 0]),
        ("ABS", "FALSE on Active inactive", [0, 1, 1, 0]),
        ("road", "Intersection city Rural highway", [0, 1, 2, 3]),
        ("Headway (sec)", "1.5 Inf 0 none", [1500, 0]),
        ("longitudinal_accel [G]", "-0.5", [-4903]),
        ("junction_m (yd)", "100", [914]),
    ],
)
def test_the_usual_spellings_of_manoeuvres_and_the_route(tmp_path, caplog, heading, cells, steps):
    rows = "".join(f"{t},{cell}\n" for t, cell in enumerate(cells.split()))
    assert [value for *_, value in samples_in(saved(tmp_path, f"t,{heading}\n{rows}"))] == steps
    assert not caplog.text
