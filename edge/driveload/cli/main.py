"""The command table. Only the chosen command's module is imported, so the program starts quickly."""

import argparse
import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from driveload.core.errors import UserError, how_to_install, suggest
from driveload.core.stopping import Interrupted, signals_interrupt

# A module has `add_arguments(parser)` and `run(args)`, which may return an exit status.
# One with several commands has `add_NAME_arguments` and `NAME` for each, and is given as "module:NAME".
GROUPS = {
    "Try it, and tune the gate on recordings": {
        "demo": ("driveload.cli.demo", "watch messages wait for a good time on a simulated drive"),
        "replay": ("driveload.cli.replay", "estimate workload from a CAN log, a table or a trip"),
        "gate": ("driveload.cli.gate", "summarise the gate on recordings, for several settings side by side"),
        "decode": ("driveload.cli.decode", "write a recording's samples as CSV"),
        "convert": ("driveload_tools.cli.convert", "write trips or a log as CSV, Parquet or candump"),
        "inspect": ("driveload.cli.inspect", "say what a bundle or a trip holds, and check it"),
    },
    "Set up a car": {
        "vehicle list": ("driveload.cli.vehicle:show", "list the built-in vehicle profiles"),
        "vehicle import": ("driveload_tools.cli.vehicle_import", "propose a vehicle profile from a DBC file"),
        "vehicle discover": ("driveload_tools.cli.vehicle_discover", "find a car's signals in a log, without a DBC"),
        "vehicle check": ("driveload.cli.vehicle:check", "check a profile or a table against physics"),
        "map": ("driveload_tools.cli.map", "turn an OpenStreetMap extract into a road table for the car"),
        "camera setup": ("driveload.cli.camera:setup", "fetch and check the face models"),
        "camera aim": ("driveload.cli.camera:aim", "show the outline of the driver's face, for mounting a camera"),
        "streams": ("driveload.cli.streams", "list the Lab Streaming Layer streams that can be seen"),
    },
    "In the car": {
        "run": ("driveload.cli.run", "estimate workload from a live bus"),
        "status": ("driveload.cli.status", "show how the runtime is"),
        "doctor": ("driveload.cli.doctor", "check the car before a drive, and say what to mend"),
        "install": ("driveload.cli.install:install", "make a bundle this board's model"),
        "rollback": ("driveload.cli.install:rollback", "return to this board's previous model"),
        "forget": ("driveload.cli.forget", "remove all of a driver's data"),
        "board setup": ("driveload.cli.board:setup", "make driveload a service of this system"),
        "board systems": ("driveload.cli.update:systems", "show a card's two systems, and how the last update went"),
    },
    "Record a study": {
        "lab": ("driveload.cli.lab", "run a study with a driving simulator, which sends over UDP"),
        "study": ("driveload.cli.study:control", "name the driver, run the prompts, and put markers in the trip"),
        "trip set": ("driveload.cli.study:correct", "put right a trip's driver, condition or phase"),
        "trip copy": ("driveload.cli.study:copy", "copy trips out of a data folder, each with its model"),
        "simulate": ("driveload_tools.cli.simulate", "write a study of simulated drivers"),
        "simulate live": ("driveload_tools.cli.simulate_live", "send a simulated drive over UDP, as a simulator would"),
    },
    "Analyse a study": {
        "import": ("driveload_tools.cli.importing:public_set", "add a public data set, such as SIM1, to a study"),
        "import table": ("driveload_tools.cli.importing:table", "add other people's recordings to a study"),
        "import drt": ("driveload_tools.cli.import_drt", "add a detection-response device's logs to a study"),
        "import questionnaires": (
            "driveload_tools.cli.importing:questionnaires",
            "add NASA-TLX or other scores to a study",
        ),
        "camera": ("driveload.cli.camera:table", "follow the driver's head and eyes in a video, and write them as CSV"),
        "scene": ("driveload_tools.cli.scene", "map a head-worn tracker's gaze onto a simulator's screens and objects"),
        "microphone": ("driveload.cli.microphone", "measure noise and speech in a WAV file, and write them as CSV"),
        "exclude": ("driveload_tools.cli.exclude", "leave a trip or a span out of a study, with a reason"),
        "measures": ("driveload_tools.cli.measures", "write a study's standard measures, and compare its conditions"),
        "report": ("driveload_tools.cli.report", "write a log, a trip or a study up as one HTML file"),
    },
    "Make a model": {
        "train": ("driveload_tools.cli.models:train", "fit models to a study"),
        "evaluate": ("driveload_tools.cli.models:evaluate", "score the models and the gate on held-out drivers"),
        "export": ("driveload_tools.cli.export", "turn a training run into a bundle for the car"),
        "scene train": ("driveload_tools.cli.scene_train", "train a model of the objects on a simulator's screens"),
    },
    "Test, and look after a fleet": {
        "hil": ("driveload_tools.cli.hil", "play scenarios against the runtime: here, in an emulator or on a bench"),
        "image": ("driveload_tools.cli.image:build", "build a card image for a Raspberry Pi 3, 4 or Zero 2 W"),
        "image wheel": (
            "driveload_tools.cli.image:wheel",
            "build the arm64 wheel and its installer, for any other board",
        ),
        "image check": ("driveload_tools.cli.image:check", "boot an image in an emulator, and cut its power"),
        "push": ("driveload_tools.cli.fleet:push_bundle", "install a bundle on boards, over ssh"),
        "pull": ("driveload_tools.cli.fleet:pull_trips", "copy boards' trips into a study, over ssh"),
        "update": (
            "driveload_tools.cli.fleet:update",
            "put an image's system on boards, over ssh, and keep their data",
        ),
    },
}
# The board's own services call these, and so do `pull` and `update` over ssh.
UNLISTED = {
    "trip send": ("driveload.cli.install:send", "the board's end of `pull`"),
    "board can": ("driveload.cli.board:can", "bring up a CAN interface as the settings say"),
    "board apply": ("driveload.cli.board:apply", "take the settings from a card's boot partition"),
    "board receive": ("driveload.cli.update:receive", "the board's end of `update`"),
    "board switch": ("driveload.cli.update:switch", "try a new system once the car is parked, and judge it"),
}
COMMANDS = {name: command for group in (*GROUPS.values(), UNLISTED) for name, command in group.items()}
USAGE_ERROR = 2
INTERRUPTED = 130
BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # or the interpreter searches every module for cycles as it ends, twice
    _open_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    logging.basicConfig(format="driveload: %(message)s")
    logging.getLogger("driveload").setLevel(logging.INFO)
    logging.getLogger("driveload_tools").setLevel(logging.INFO)
    with signals_interrupt():
        return _status_of(list(sys.argv[1:] if argv is None else argv))


def _open_closed_streams() -> None:
    """After `>&-` there is nothing to print to, and the next file to be opened would take standard output's place."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            stream = os.fdopen(os.open(os.devnull, os.O_RDWR), mode, encoding="utf-8")
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)


def _imported(name: str) -> ModuleType:
    """An import makes many objects and little garbage, so searching for cycles meanwhile is wasted time."""
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.enable()


def _status_of(words: list[str]) -> int:
    try:
        status = _dispatch(words)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except UserError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Interrupted as interruption:
        return 128 + interruption.number
    except KeyboardInterrupt:
        return INTERRUPTED
    return status


def _dispatch(words: list[str]) -> int:
    name = next((name for name in (" ".join(words[:2]), " ".join(words[:1])) if name in COMMANDS), None)
    if name is None:
        return _without_command(words)
    place, summary = COMMANDS[name]
    module_name, _, function = place.partition(":")
    # Sums over threads would make a model depend on the machine, and idle ones spin. --jobs uses more processors.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    if is_desktop := module_name.startswith("driveload_tools."):
        gc.set_threshold(50_000)  # they hold many objects, and make few cycles
    try:
        module = _imported(module_name)
        run = getattr(module, function or "run")
        description = run.__doc__ or module.__doc__ or summary
        parser = _Parser(prog=f"driveload {name}", description=description, allow_abbrev=False)
        getattr(module, f"add_{function}_arguments" if function else "add_arguments")(parser)
        status: int | None = run(parser.parse_args(words[len(name.split()) :]))
    except ModuleNotFoundError as error:  # slow libraries are imported only once the command needs them
        if not is_desktop:
            raise
        mend = how_to_install("tools")
        raise UserError(f"'{name}' needs the desktop tools ({error.name} is missing); {mend}") from None
    return status or 0


def _without_command(words: list[str]) -> int:
    if words == ["--version"]:
        from importlib.metadata import version

        print("driveload", version("driveload"))
        return 0
    typed = " ".join([word for word in words if not word.startswith("-")][:2])
    listed = [name for name in COMMANDS if name not in UNLISTED]
    matching = [name for name in listed if typed in ("", "help", name.split()[0])]
    if not matching:
        attempt = typed if any(name.startswith(f"{words[0]} ") for name in COMMANDS) else typed.split()[0]
        _fail(f"unknown command '{attempt}'; {suggest(attempt, listed)}")
        return USAGE_ERROR
    print("usage: driveload COMMAND [--help]")
    for heading, group in GROUPS.items():
        if rows := [f"  {name:23}{summary}" for name, (_, summary) in group.items() if name in matching]:
            print(f"\n{heading}:", *rows, sep="\n")
    return 0


class _Parser(argparse.ArgumentParser):
    def format_usage(self) -> str:
        """A mistake gets its own line; the full usage is for --help."""
        return ""


def _fail(message: str) -> int:
    print(f"driveload: {message}", file=sys.stderr)
    return 1
