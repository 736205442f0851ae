"""Plays scenarios against the runtime from outside: on this machine, on a virtual arm64 board, or on a real one."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from driveload.bundle.loading import Bundle, load_bundle
from driveload.core.errors import UserError
from driveload.storage.outputs import Kind, begins, open_output
from driveload_tools.hil.rigs import Rig, local_rig, qemu_rig
from driveload_tools.hil.runner import Result, heading, junit, play, summary
from driveload_tools.hil.scenario import Scenario, find_scenarios, load_scenario

log = logging.getLogger(__name__)

BENCH_FILE = Path("bench.toml")
JUNIT = Kind("a report of `hil`", begins(rb'<\?xml.*\n<testsuites>\s*<testsuite .*name="hil\.'), private=False)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", help="a built-in name, a file or a folder (default: all built in)")
    add("--rig", type=str.lower, choices=("local", "qemu", "bench"), default="local", help="(default: local)")
    add("--bench", type=Path, metavar="FILE", help=f"how the bench is wired (default: {BENCH_FILE})")
    add("--model", type=Path, metavar="BUNDLE", help="play with this bundle (default: the starter)")
    add("--junit", type=Path, metavar="FILE", help="write the results here too, as JUnit XML")
    add("--list", action="store_true", help="check the scenarios and say what they are; play nothing")


def run(args: Namespace) -> int:
    wiring = args.bench or BENCH_FILE
    if args.bench and args.rig != "bench":
        raise UserError("--bench describes a real board; add --rig bench")
    if args.rig == "bench" and not (args.list or wiring.exists()):
        raise UserError(
            f"{wiring}: no such file; it gives the board's `host` and this machine's `adapter` "
            "(see docs/reference/bench.md)"
        )
    paths = list(find_scenarios(args.scenarios))
    scenarios = [load_scenario(path) for path in paths]
    width = max(len("scenario"), *(len(scenario.name) for scenario in scenarios))
    if args.list:
        for scenario in scenarios:
            needs = f" (needs: {', '.join(scenario.needs)})" if scenario.needs else ""
            print(f"{scenario.name:{width}}  {scenario.about}{needs}")
        return 0
    model = load_bundle(args.model) if args.model else None
    results: list[Result] = []
    with open_output(args.junit, JUNIT, args.model, wiring, *paths) as report:
        print(heading(width), flush=True)
        for result in _results(_rig(args.rig, wiring), scenarios, model):
            results.append(result)
            print(result.row(width), flush=True)
            if result.log:
                log.info("the runtime's log of %s ends:\n%s", result.name, result.log)
        print(summary(results), flush=True)
        if args.junit:
            report.write(junit(args.rig, results))
    outcomes = {result.outcome for result in results}
    return 0 if outcomes - {"skipped"} == {"passed"} else 1


def _rig(name: str, wiring: Path) -> AbstractContextManager[Rig]:
    if sys.platform != "linux":
        raise UserError("the rigs need Linux")
    if name != "bench":
        return local_rig() if name == "local" else qemu_rig()
    from driveload_tools.hil.bench import bench_rig

    return bench_rig(wiring)


def _results(opening: AbstractContextManager[Rig], scenarios: list[Scenario], model: Bundle | None) -> Iterator[Result]:
    """If the rig fails, the report still has a row for each scenario, and an older report does not stay."""
    waiting = list(scenarios)
    try:
        with opening as rig:
            while waiting:
                yield play(waiting[0], rig, model)
                del waiting[0]
    except (UserError, OSError) as error:
        reason = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        for number, name in enumerate([scenario.name for scenario in waiting] or ["closing"]):
            yield Result(name, "error", 0, "not played" if number else reason)
