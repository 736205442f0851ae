"""Runs the car's engine on a CAN log, a table or a trip, and writes a JSON line for each tick."""

import logging
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from driveload.cli.engine_options import add_engine_options, check_served_speed, overridden, speed
from driveload.cli.options import add_recording_options
from driveload.core.assisted import ANSWER
from driveload.core.errors import UserError
from driveload.core.records import SECOND
from driveload.core.stopping import stop_signal
from driveload.service.config import Config, DriveSetup, names_a_car
from driveload.service.replay import (
    Evidence,
    Steps,
    ids_of_recording,
    looped,
    open_runtime,
    open_source,
    play,
    report_losses,
    start_of,
    steps_of,
    without_replaced,
)
from driveload.service.runtime import Runtime
from driveload.sinks.lines import Lines
from driveload.sources.clock import Clock, Wait
from driveload.sources.recording import Recording
from driveload.storage.outputs import Kind, begins, open_output

if TYPE_CHECKING:
    from driveload.api.server import Listener
    from driveload.sinks.voice import Voice

log = logging.getLogger(__name__)

STATES = Kind("a file of states", begins(rb'\{"t": [\d.]+, "workload": \{"p_high": '))


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help="a CAN log, a table or a trip")
    add_recording_options(parser)
    add_engine_options(parser)
    parser.add_argument("--speed", type=speed, metavar="X", help="play at X times real time (default: flat out)")
    parser.add_argument("--from", dest="start", type=seconds, default=0, metavar="S", help="begin S seconds in")
    parser.add_argument("--loop", action="store_true", help="at the end, begin again, until stopped")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write the states here, not to standard output")
    parser.add_argument(
        "--messages", type=Path, metavar="FILE", help="print when each message of this CSV would have been delivered"
    )
    parser.add_argument("--serve", action="store_true", help="serve the API and the page, in real time")
    parser.add_argument("--http", metavar="[HOST:]PORT", help="the page's address (default: 127.0.0.1:8765)")
    parser.add_argument("--token", metavar="T", help="what HTTP clients must show; needed for any host but loopback")


def seconds(text: str) -> int:
    if not 0 <= float(text) < 1e9:
        raise ArgumentTypeError("give the seconds from the start of the recording")
    return round(float(text) * SECOND)


def run(args: Namespace) -> int:
    if args.serve:
        args.speed = args.speed or 1
        check_served_speed(args.speed)
    if not names_a_car(args.vehicle):
        args.vehicle = None
    _refuse_clashes(args)
    config = overridden(Config(), args)
    with ExitStack() as stack:
        recording = stack.enter_context(open_source(Path(args.input), config))
        inputs = args.input, args.vehicle, args.model, args.messages, args.map
        endless = args.serve or args.loop
        out = stack.enter_context(open_output(args.out, STATES, *inputs, endless=endless))
        voice = _voice(config, args.speed, stack)
        start = start_of(recording, config)
        if config.data:
            start = replace(start, drive_ids=ids_of_recording(Path(args.input), config))
        stopped = stop_signal() if endless else bool
        listeners = _open_listeners(config, args, stack) if args.serve else []
        runtime = stack.enter_context(open_runtime(config, start, served=args.serve))
        runtime.sinks += [voice] if voice else []
        if args.out or not (args.messages or args.serve):
            runtime.sinks.append(Lines(out, config.rate, flush=args.speed is not None))
        wait: Wait = Clock.sleep_until
        if args.serve:
            wait = _serve(runtime, listeners, recording, Path(args.input).name, voice, stack)
        steps, evidence = _steps(recording, start, config, args), Evidence(runtime)
        if args.messages:
            _play_with_messages(runtime, steps, args)
        else:
            play(runtime, steps, args.speed, args.start, stopped, wait)
        if args.serve and not stopped():
            log.info("the recording has ended; --loop would play it again")
        report_losses(runtime, config)
        lack = None if endless else evidence.lack()
    if lack:  # not an error, which would withhold the states that show it
        log.error("%s: no tick had evidence of workload, so the gate never opened: %s", args.input, lack)
    return 1 if lack else 0


def _voice(config: Config, pace: float | None, stack: ExitStack) -> "Voice | None":
    if config.voice and pace is None:
        log.warning("a replay that runs flat out does not speak; add --speed 1")
    if not (config.voice and pace):
        return None
    from driveload.sinks.voice import Voice

    return stack.enter_context(closing(Voice(config.voice)))


def _open_listeners(config: Config, args: Namespace, stack: ExitStack) -> list["Listener"]:
    from driveload.api.protocol import Page
    from driveload.service.serving import open_listeners

    return stack.enter_context(
        open_listeners(config.socket, Page.checked(args.http or "", args.token), show_token=True)
    )


def _serve(
    runtime: Runtime,
    listeners: list["Listener"],
    recording: Recording,
    name: str,
    voice: "Voice | None",
    stack: ExitStack,
) -> Wait:
    from driveload.service.serving import serving
    from driveload.service.session import Session

    has_answers = bool(recording.trip and recording.trip.events(ANSWER))
    status = {"voice": voice.health} if voice else {}
    session = Session(runtime, "replay", name, device_status=status, has_answers=has_answers)
    wait = stack.enter_context(serving(session, listeners))
    for listener in listeners:
        log.info("%s", listener.notice)
    return wait


def _refuse_clashes(args: Namespace) -> None:
    if not args.serve and (args.http or args.token or args.socket):
        raise UserError("--http, --token and --socket are for serving; add --serve")
    if args.serve and args.messages:
        raise UserError("with --serve it is clients that submit messages; drop --messages or --serve")
    if args.loop and args.data:
        raise UserError("--loop with --data would teach the driver's norm one drive again and again; drop one")
    if args.loop and not (args.speed and Path(args.input).is_file()):
        raise UserError("--loop needs a file to read again, and a pace: add --serve or --speed")
    if args.messages and (args.loop or args.start):
        raise UserError("--messages plays the whole recording once; drop --loop and --from")


def _steps(recording: Recording, start: DriveSetup, config: Config, args: Namespace) -> Steps:
    def another_lap() -> Steps:
        with open_source(Path(args.input), config) as again:
            yield from steps_of(again.spans)

    steps = steps_of(recording.spans)
    steps = looped(steps, another_lap, args.start) if args.loop else steps
    return without_replaced(steps, start, config, own_messages=bool(args.messages or args.serve))


def _play_with_messages(runtime: Runtime, steps: Steps, args: Namespace) -> None:
    from driveload.service.planned_messages import PlannedMessages, read_messages

    planned = PlannedMessages(runtime, read_messages(args.messages))
    runtime.sinks.append(planned)
    play(runtime, steps, args.speed)
    planned.write(sys.stdout)
