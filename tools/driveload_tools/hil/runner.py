"""Plays a scenario on a rig, leaves the rig as it found it, and says how it went."""

import json
import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from driveload.bundle.loading import Bundle, load_bundle
from driveload.core.errors import UserError
from driveload.service.config import NO_BUS
from driveload_tools.hil.actions import push
from driveload_tools.hil.assisted import with_assisted_models
from driveload_tools.hil.rigs import Rig, RigError
from driveload_tools.hil.scenario import Scenario, Step
from driveload_tools.hil.session import FailedError, Session, Setting

Outcome = Literal["passed", "failed", "skipped", "error"]
_NOT_XML = re.compile("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_TAGS = {"failed": "failure", "skipped": "skipped", "error": "error"}

SEED = 7


class Result(NamedTuple):
    """An `error` is the rig's, and says nothing of the runtime."""

    name: str
    outcome: Outcome
    seconds: float
    reason: str = ""
    log: str = ""

    def row(self, width: int) -> str:
        outcome = self.outcome.upper() if self.outcome in ("failed", "error") else self.outcome
        return f"{self.name:{width}}  {outcome:7}  {self.seconds:7.1f}  {self.reason}".rstrip()


def play(scenario: Scenario, rig: Rig, model: Bundle | None = None) -> Result:
    """`model` is installed first, in place of the starter. A rig that cannot go on raises RigError."""
    if lacking := [rig.lacks[need] for need in scenario.needs if need in rig.lacks]:
        return Result(scenario.name, "skipped", 0, "; ".join(dict.fromkeys(lacking)))
    if not scenario.setting.file:
        model = with_assisted_models(model or load_bundle())
    began, setting, place = time.monotonic(), scenario.setting, "setting up"
    with ExitStack() as stack:
        session = Session(rig, setting, model or load_bundle(), Path(stack.enter_context(TemporaryDirectory())))
        stack.callback(rig.board.tidy)
        stack.callback(rig.car.end)
        if "task" in setting.devices:
            stack.callback(session.driver.leave)
        try:
            rig.board.runtime.prepare(_files(setting, rig))
            if setting.vehicle:
                rig.car.begin(setting.vehicle.buses[0].bitrate, setting.vehicle.buses[0].data_bitrate)
            if model:
                push(session)
            for number, step in enumerate(scenario.steps, 1):
                place = f"step {number} ({step.name})"
                _take(step, session)
            session.look()
        except RigError:
            raise
        except (FailedError, UserError, OSError) as error:
            seconds = time.monotonic() - began
            return Result(scenario.name, "failed", seconds, f"{place}: {error}", rig.board.runtime.log())
    return Result(scenario.name, "passed", time.monotonic() - began)


def heading(width: int) -> str:
    return f"{'scenario':{width}}  result   seconds  why"


def summary(results: Sequence[Result]) -> str:
    return ", ".join(f"{count} {outcome}" for outcome, count in Counter(each.outcome for each in results).items())


def junit(rig: str, results: Sequence[Result]) -> bytes:
    counts = Counter(result.outcome for result in results)
    totals = {"tests": len(results), "failures": counts["failed"], "errors": counts["error"]}
    totals |= {"skipped": counts["skipped"]}
    suites = Element("testsuites")
    suite = SubElement(suites, "testsuite", {key: str(count) for key, count in totals.items()}, name=f"hil.{rig}")
    suite.set("time", f"{sum(result.seconds for result in results):.3f}")
    for result in results:
        name, reason, log = (_NOT_XML.sub("\ufffd", text) for text in (result.name, result.reason, result.log))
        case = SubElement(suite, "testcase", classname=f"hil.{rig}", name=name, time=f"{result.seconds:.3f}")
        if result.outcome in _TAGS:
            SubElement(case, _TAGS[result.outcome], message=reason)
        if log:
            SubElement(case, "system-err").text = log
    indent(suites)
    content: bytes = tostring(suites, encoding="utf-8", xml_declaration=True)
    return content + b"\n"


def _take(step: Step, session: Session) -> None:
    allowed = step.within or session.rig.patience
    if step.action:
        session.deadline = time.monotonic() + allowed
        step.action.do(session, **step.arguments)
    if step.expectations:
        session.deadline = time.monotonic() + allowed
        session.until(lambda view: "; ".join(filter(None, (each.unmet(view) for each in step.expectations))))


def _files(setting: Setting, rig: Rig) -> dict[str, str]:
    devices: dict[str, tuple[str, Mapping[str, object]]] = {
        "task": ("pdt", {**rig.pdt, "seed": SEED}),
        "gps": ("gps", {"port": "{folder}/gps"}),
        "imu": ("imu", {"bus": 0, "forward": "x"}),
    }
    bus = {"vehicle": "vehicle.toml", "interface": rig.interface} if setting.vehicle else {"vehicle": NO_BUS}
    text = _keys({**bus, **setting.options, "data": "data", "socket": "api.sock", "print_states": False})
    text += "".join(f"[{table}]\n{_keys(keys)}" for name, (table, keys) in devices.items() if name in setting.devices)
    for channel in setting.channels():
        text += f"[channels.{json.dumps(channel.name)}]\n{_keys({'unit': channel.unit, 'decimals': channel.decimals})}"
    return {"driveload.toml": text, "vehicle.toml": setting.vehicle.text if setting.vehicle else ""}


def _keys(table: Mapping[str, object]) -> str:
    return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items())
