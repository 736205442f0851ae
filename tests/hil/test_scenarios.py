import pytest

from driveload.cli.main import main
from driveload.core.errors import UserError
from driveload.core.settings import Section
from driveload.vehicles.profile import load_vehicle
from driveload_tools.hil import traffic
from driveload_tools.hil.scenario import BUILT_IN, expectations_in, find_scenarios, load_scenario

START = '[[step]]\ndo = "start"\n'


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "from 1 to 1000 steps"),
        ('[step]\ndo = "start"', r"under a line \[\[step\]\]"),
        ('[[steps]]\ndo = "start"', "did you mean 'step'"),
        ("[[step]]", "step 1: it does nothing"),
        ('[[step]]\ndo = "strat"', "did you mean 'start'"),
        ('[[step]]\ndo = "stop"', "needs a step that starts"),
        (START * 2, "step 2: 'start' needs a step that stops"),
        (START + '[[step]]\ndo = "link"', "'up' is missing"),
        (START + '[[step]]\ndo = "link"\nup = "no"', "true or false"),
        (START + '[[step]]\ndo = "wait"\nsecond = 1', "did you mean 'seconds'"),
        (START + '[[step]]\ndo = "clock"\nseconds = 1e300', "must be within"),
        (START + '[[step]]\ndo = "push"\ndamage = "bite"', "did you mean 'byte'"),
        (START + '[[step]]\ndo = "push"\nbundle = "none.dlm"', "is not a file"),
        (START + '[[step]]\ndo = "prompt"\npress = true', "needs \"task\" in 'devices'"),
        (START + '[[step]]\ndo = "request"\nname = "marker"\nfields.text = 2025-01-01', "only text, numbers"),
        ('[[step]]\ndo = "play"\nstart = 500', "step 1: .* no frames of 'Simulator' from 500 s"),
        ('vehicle = "none"\n[[step]]\ndo = "play"', "needs a 'vehicle'"),
        ('vehicle = "subaro"\n' + START, "did you mean 'subaru'"),
        ('devices = ["gsp"]\n' + START, "did you mean 'gps'"),
        ('recording = "none.log"\n' + START, "is not a file"),
        ('use.trst = "net"\n' + START, "did you mean 'trust'"),
        (START + "within = 0", "more than 0"),
        (START + 'expect.gate = "open"', "unknown key 'gate'"),
        (START + 'expect.state.workload.levl = "low"', "did you mean 'level'"),
        (START + 'expect.state.pdt.last.outcom = "hit"', "did you mean 'outcome'"),
        (START + "expect.rig.restart = 1", "did you mean 'restarts'"),
        (START + "expect.state.t = { min = 1, mox = 2 }", "did you mean 'max'"),
        (START + "expect.state.t = {}", "must be a value"),
        (START + "expect.state.t = []", "must be a value"),
        (START + "expect.buses" + ".a" * 50 + " = 1", "over 6 parts"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_its_mend(tmp_path, text, said):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(UserError, match=f"own.toml.*{said}"):
        load_scenario(tmp_path / "own.toml")


def test_a_file_from_windows_reads_the_same(tmp_path):
    text = (BUILT_IN / "link.toml").read_text().replace('"link"', '"Link"')
    (tmp_path / "link.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_scenario(tmp_path / "link.toml").steps == load_scenario(BUILT_IN / "link.toml").steps


def test_a_scenarios_patience_is_that_of_its_steps_that_have_none(tmp_path):
    (tmp_path / "own.toml").write_text(f'within = 300\n{START}[[step]]\ndo = "stop"\nwithin = 2')
    assert [step.within for step in load_scenario(tmp_path / "own.toml").steps] == [300, 2]


def test_listing_the_built_in_scenarios_builds_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert main(["hil", "--list"]) == 0
    assert "A whole assisted drive" in capsys.readouterr().out
    assert not (tmp_path / "cache").exists()


def test_scenarios_are_found_by_name_file_or_folder(tmp_path):
    with pytest.raises(UserError, match=r"no \.toml files"):
        list(find_scenarios([str(tmp_path)]))
    with pytest.raises(UserError, match="did you mean 'flood'"):
        list(find_scenarios(["flod"]))
    (tmp_path / "own.toml").touch()
    assert [path.stem for path in find_scenarios(["Full_Disk", str(tmp_path)])] == ["full-disk", "own"]


@pytest.mark.parametrize(
    ("wanted", "good", "bad"),
    [
        ("0", [0, 0.0], [False, None, "0"]),
        ("true", [True], [1, None]),
        ('"null"', [None], [0, ""]),
        ('["low", "high"]', ["high"], ["unknown", None]),
        ("{ min = 1, max = 2 }", [1, 2.0, ["a"]], [[], 0.9, 3, None, True, "1"]),
        ('{ contains = "down" }', [["up", "down"], "it is down"], [["up"], None, 1]),
    ],
)
def test_what_meets_an_expectation(wanted, good, bad):
    (expectation,) = expectations_in(Section.parse(f"model.x = {wanted}", "test"))
    assert [value for value in good + bad if expectation.unmet({"model": {"x": value}}) is None] == good
    assert all(expectation.unmet(view) for view in ({}, {"model": None}, {"model": {}}))


def test_a_long_silence_is_shortened_and_too_many_frames_are_refused(tmp_path, monkeypatch):
    stamps = [1000, 1000.5, 9000, 9000.25]
    (tmp_path / "own.log").write_text("".join(f"({stamp:.6f}) can0 0B0#0102000000000000\n" for stamp in stamps))
    arguments = tmp_path / "own.log", load_vehicle("simulator"), 0, None
    assert traffic.traffic_of(*arguments).times == [0, 0.5, 1.5, 1.75]
    monkeypatch.setattr(traffic, "MAX_FRAMES", 3)
    with pytest.raises(UserError, match="over 3 frames"):
        traffic.traffic_of(*arguments)
