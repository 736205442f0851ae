import re
from importlib.resources import files
from typing import get_args, get_type_hints, is_typeddict

import pytest

from driveload.core.advice import Advice
from driveload.core.assisted import Situation, Style
from driveload.core.gate import HOLD_REASONS, OPEN_REASONS
from driveload.core.labels import Profile
from driveload.core.state import Level, Motion, Road, State

OVERLAY = (files("driveload.board") / "driveload.vspec").read_text()
NODES = {name: dict(re.findall(r"  (\w+): (.*)", body)) for name, body in re.findall(r"(.+):\n((?:  .*\n)+)", OVERLAY)}
# VSS stamps values itself, and has no events. A message's speech belongs to its client, and the detection task to
# a study. The forecast is a list of records, and the advisor's levels only explain it.
WITHOUT_A_NODE = {
    "t",
    "messages.deliver",
    "messages.expired",
    "messages.speech",
    "pdt",
    "driver.low_ratio",
    "forecast",
    "advisor.levels",
}


def fields(shape, prefix=""):
    for name, kind in get_type_hints(shape).items():
        kind = next(filter(is_typeddict, get_args(kind)), kind)
        if prefix + name not in WITHOUT_A_NODE:
            yield from fields(kind, f"{prefix}{name}.") if is_typeddict(kind) else [prefix + name]


def test_every_field_of_the_state_has_a_node_and_every_node_a_field():
    known = set(fields(State))
    sources = [re.match(r"From ([\w.]*\w)", node["comment"])[1] for node in NODES.values() if node["type"] == "sensor"]
    # Where the state leaves a table's keys open, the table stands for them.
    assert {source if source in known else source.rpartition(".")[0] for source in sources} == known


@pytest.mark.parametrize(
    ("node", "kind"),
    [
        ("Workload.Level", Level),
        ("Workload.Motion", Motion),
        ("Workload.Road", Road),
        ("Workload.Profile", Profile),
        ("MessageGate.Advice", Advice),
        ("MessageGate.DueAdvice", Advice),
        ("Assistance.Situation", Situation),
        ("Assistance.RecommendedStyle", Style),
    ],
)
def test_allowed_values_are_the_states(node, kind):
    allowed = re.findall(r"\w+", NODES[f"Vehicle.Driver.{node}"]["allowed"])
    assert allowed == [value.upper() for value in get_args(kind)]


def test_the_reason_lists_those_that_open_and_those_that_hold():
    lists = re.search(r"It is open with (.*?)\..*?It holds with (.*?)\.", OVERLAY, re.DOTALL).groups()
    for listed, reasons in zip(lists, (OPEN_REASONS, HOLD_REASONS), strict=True):
        assert set(re.findall("[A-Z_]+", listed)) == set(map(str.upper, reasons))
