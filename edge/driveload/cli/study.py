"""The experimenter's commands, which go to a running `driveload run`."""

from argparse import ArgumentParser, Namespace
from typing import Any

from driveload.api import Client
from driveload.cli.options import add_study_options, wanted_study
from driveload.cli.status import add_runtime_options, client_of, study_in_words
from driveload.core.errors import UserError
from driveload.core.text import for_terminal
from driveload.estimators.pdt.protocols import PROTOCOLS


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, summary: str) -> ArgumentParser:
        its = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        add_runtime_options(its)
        return its

    study = action("set", "say who drives, in which condition and phase; a change begins a new trip")
    add_study_options(study)
    study.add_argument("--previous", action="store_true", help="take up the study from before the stop")
    start = action("start", "start the prompts, or go on after a pause")
    start.add_argument("--protocol", type=str.lower, choices=PROTOCOLS)
    start.add_argument("--brightness", type=float, metavar="B", help="from 0.01 to 1")
    action("pause", "pause the prompts, keeping the place in their sequence")
    action("stop", "stop the prompts")
    action("flash", "flash the light, to line up video")
    action("mark", "put a marker in the trip").add_argument("text", nargs="+", metavar="TEXT")


def run(args: Namespace) -> None:
    with client_of(args) as car:
        print(for_terminal(_done(car, args)))


def _done(car: Client, args: Namespace) -> str:
    if args.action == "set":
        return study_in_words(car.set_study(**_wanted(car, args)))
    if args.action == "mark":
        return f"marked at {car.marker(' '.join(args.text))} s"
    if args.action == "flash":
        car.flash()
        return "the light flashes as soon as no prompt is open"
    task = car.pdt("start", args.protocol, args.brightness) if args.action == "start" else car.pdt(args.action)
    said = f"prompts: {task['status']}; protocol: {task['protocol']}; phase: {task['phase']}; so far: {task['prompts']}"
    if task["status"] == "running" and task["parked"]:
        said += "; none comes while the car is parked"
    return said if task["button"] == "ok" else f"{said}; the button is {task['button']}"


def _wanted(car: Client, args: Namespace) -> dict[str, Any]:
    previous = car.status()["study"]["previous"] if args.previous else {}
    if previous is None:
        raise UserError("no earlier study is waiting; name one with --driver, --condition and --phase")
    return wanted_study(args, previous)
