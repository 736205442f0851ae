"""Runs the car's engine on a CAN log, a table, a trip or a study's folder, and writes the state at each tick."""

import logging
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from driveload.bundle.loading import load_bundle
from driveload.cli.engine_options import add_engine_options, check_served_speed, overridden, speed
from driveload.cli.options import add_recording_options, mapping_from
from driveload.core.assisted import ANSWER
from driveload.core.errors import UserError
from driveload.core.records import SECOND
from driveload.core.span import Span
from driveload.core.stopping import stop_signal
from driveload.service.config import Config, DriveSetup, load_config, names_a_car
from driveload.service.replay import (
    Evidence,
    Steps,
    ids_of_recording,
    looped,
    open_runtime,
    open_source,
    play,
    report_losses,
    setup_of,
    steps_of,
    without_replaced,
)
from driveload.service.runtime import Runtime
from driveload.sinks import Feed, FileOutput, Output, file_format, open_outputs, output_suffixes
from driveload.sinks.lines import STATE_LINES, is_state_lines
from driveload.sources.clock import Clock, Wait
from driveload.sources.recording import Recording, is_one_drive
from driveload.storage.outputs import made_from, open_output
from driveload.storage.schema import SUFFIX

if TYPE_CHECKING:
    from driveload.api.server import Listener
    from driveload.sources.logs.all_frames import AllFrames

log = logging.getLogger(__name__)

EACH = "{trip}"
# What a replay takes from a car's configuration. The rest is about the car's own devices, driver and data.
_CONFIG_KEYS = ("vehicle", "model", "filter", "use", "gate", "map", "road", "profile", "rate", "outputs")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help="a CAN log, a table, a trip, or a folder of them")
    add_recording_options(parser)
    add_engine_options(parser)
    parser.add_argument("--speed", type=speed, metavar="X", help="play at X times real time (default: flat out)")
    parser.add_argument("--from", dest="start", type=seconds, default=0, metavar="S", help="begin S seconds in")
    parser.add_argument("--loop", action="store_true", help="at the end, begin again, until stopped")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help=f"write the states here, as its ending says: {', '.join(output_suffixes())}. "
        f"For a folder, {EACH} in the name gives each recording a file",
    )
    parser.add_argument("--config", type=Path, metavar="FILE", help="take the model, gate and outputs of a car's file")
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
    source = Path(args.input)
    is_folder = source.is_dir() and not is_one_drive(source, mapping_from(args))
    _refuse_clashes(args, is_folder)
    config = _config(args)
    with ExitStack() as stack:
        if is_folder:
            return _replay_folder(source, config, args, stack)
        copy = _frames_for(args.out, stack)
        recording = stack.enter_context(open_source(source, config, copy=copy))
        file = _open_file(args.out, source, config, args, stack)
        outputs = {"file" if args.out else "stdout": file} if args.out or not (args.messages or args.serve) else {}
        outputs = open_outputs(config.outputs, recording.vehicle, (), args.speed, stack) | outputs
        return 0 if _replay(source, recording, outputs, config, args, copy) else 1


def _config(args: Namespace) -> Config:
    """The system's file is not read unasked, or a replay could speak for the car."""
    in_file = load_config(args.config) if args.config else Config()
    config = overridden(
        Config(**{key: getattr(in_file, key) for key in _CONFIG_KEYS}, mapping=mapping_from(args)), args
    )
    outputs = {name: settings for name, settings in config.outputs.items() if settings.in_replay}
    if args.speed is None:
        for name in outputs:
            action = "speak" if name == "voice" else f"use [{name}]"
            log.warning("a replay that runs flat out does not %s; add --speed 1", action)
        outputs = {}
    return replace(config, vehicle=config.vehicle if names_a_car(config.vehicle) else None, outputs=outputs)


def _frames_for(out: Path | None, stack: ExitStack) -> "AllFrames | None":
    if not file_format(out).copies_frames:
        return None
    from driveload.sources.logs.all_frames import AllFrames

    return stack.enter_context(closing(AllFrames()))


def _open_file(path: Path | None, source: Path, config: Config, args: Namespace, stack: ExitStack) -> Output:
    form = file_format(path)
    if path and path.suffix.lower() not in (*output_suffixes(), "", ".json", ".ndjson", ".txt"):
        log.warning("%s gets JSON lines, since its ending is none of %s", path, ", ".join(output_suffixes()))
    # Earlier releases wrote JSON lines under any name.
    kind = STATE_LINES if path and path.is_file() and is_state_lines(path) else form.kind
    inputs = source, config.vehicle, config.model, args.messages, config.map, args.config, args.mapping_file
    file = stack.enter_context(open_output(path, kind, *inputs, endless=args.serve or args.loop))
    return stack.enter_context(closing(form(file, config.rate, paced=args.speed is not None)))


def _replay(
    source: Path,
    recording: Recording,
    outputs: Mapping[str, Output],
    config: Config,
    args: Namespace,
    copy: "AllFrames | None",
    name: str | None = None,
) -> bool:
    """Whether it gave any estimate. It has a `name` if it is one of a folder's."""
    endless = args.serve or args.loop
    start = setup_of(recording, config)
    if config.data:
        start = replace(start, drive_ids=ids_of_recording(source, config))
    trip = {"trip": name, "condition": start.condition, "phase": start.phase} if name else None
    stopped = stop_signal() if endless else bool
    with ExitStack() as stack:
        listeners = _open_listeners(config, args, stack) if args.serve else []
        runtime = stack.enter_context(open_runtime(config, start, served=args.serve))
        feed = Feed(lambda: runtime.engine, started=recording.started, frames=copy, trip=trip)
        spans = without_replaced(recording.spans, start, config, own_messages=bool(args.messages or args.serve))
        evidence = Evidence(runtime)
        if file := _taking_spans(outputs, args):
            file.begin(feed)
            for span in spans:
                file.take(runtime.play(span))
        else:
            runtime.add_outputs(outputs, feed)
            wait = _serve(runtime, listeners, recording, source.name, stack) if args.serve else Clock.sleep_until
            steps = _looped(spans, source, start, config, args) if args.loop else steps_of(spans)
            if args.messages:
                _play_with_messages(runtime, steps, args)
            else:
                play(runtime, steps, args.speed, args.start, stopped, wait)
        if args.serve and not stopped():
            log.info("the recording has ended; --loop would play it again")
        report_losses(runtime, config)
        lack = None if endless else evidence.lack()
    if lack:  # not an error, which would withhold the states that show it
        log.error("%s: no tick had evidence of workload, so the gate never opened: %s", source, lack)
    return not lack


def _replay_folder(folder: Path, config: Config, args: Namespace, stack: ExitStack) -> int:
    """Each recording begins afresh, as if it were replayed alone."""
    each_has_a_file = EACH in str(args.out)
    if file_format(args.out).copies_frames and not each_has_a_file:
        raise UserError(f"a CAN log holds one recording; for one each, give: --out 'logs/{EACH}{args.out.suffix}'")
    config.load_vehicle()  # a wrong profile or bundle is no fault of a recording's
    load_bundle(config.model)
    recordings = _named_recordings(folder)
    shared = {} if each_has_a_file else {"file": _open_file(args.out, folder, config, args, stack)}
    shared |= open_outputs(config.outputs, None, (), args.speed, stack)
    estimated = []
    for name, path in recordings.items():
        with ExitStack() as own:
            copy = _frames_for(args.out, own)
            try:
                recording = own.enter_context(open_source(path, config, copy=copy))
            except UserError as error:
                log.warning("leaving out %s", error)
                continue
            outputs = dict(shared)
            if each_has_a_file:
                out = Path(str(args.out).replace(EACH, name))
                out.parent.mkdir(0o700, parents=True, exist_ok=True)
                outputs["file"] = _open_file(out, path, config, args, own)
            estimated.append(_replay(path, recording, outputs, config, args, copy, name))
    if not estimated:
        raise UserError(f"{folder}: none of its files could be read as a recording")
    return 0 if any(estimated) else 1


def _named_recordings(folder: Path) -> dict[str, Path]:
    """A study's trips; or, in a folder that has none, the logs and tables, except what was made from them."""
    from driveload.service.gate_trials import recordings_in
    from driveload.storage.names import trip_name, visible_trips

    paths = list(recordings_in(folder))
    if not visible_trips(folder):
        sources = {path.resolve() for path in [folder, *paths]}
        originals = [path for path in paths if not ((made := made_from(path)) and made.path in sources)]
        return {path.relative_to(folder).as_posix(): path for path in originals}
    if not (trips := [path for path in paths if path.name.endswith(SUFFIX)]):
        raise UserError(f"{folder}: all of its trips are excluded or forgotten")
    return {trip_name(path, folder): path for path in trips}


def _open_listeners(config: Config, args: Namespace, stack: ExitStack) -> list["Listener"]:
    from driveload.api.protocol import Page
    from driveload.service.serving import open_listeners

    return stack.enter_context(
        open_listeners(config.socket, Page.checked(args.http or "", args.token), show_token=True)
    )


def _serve(runtime: Runtime, listeners: list["Listener"], recording: Recording, name: str, stack: ExitStack) -> Wait:
    from driveload.service.serving import serving
    from driveload.service.session import Session

    has_answers = bool(recording.trip and recording.trip.events(ANSWER))
    session = Session(runtime, "replay", name, has_answers=has_answers)
    wait = stack.enter_context(serving(session, listeners))
    for listener in listeners:
        log.info("%s", listener.notice)
    return wait


def _refuse_clashes(args: Namespace, is_folder: bool) -> None:
    if not args.serve and (args.http or args.token or args.socket):
        raise UserError("--http, --token and --socket are for serving; add --serve")
    if args.serve and args.messages:
        raise UserError("with --serve it is clients that submit messages; drop --messages or --serve")
    if args.loop and args.data:
        raise UserError("--loop with --data would learn the driver's habits from one drive again and again; drop one")
    if args.loop and not (args.speed and Path(args.input).is_file()):
        raise UserError("--loop needs a file to read again, and a pace: add --serve or --speed")
    if args.messages and (args.loop or args.start):
        raise UserError("--messages plays the whole recording once; drop --loop and --from")
    if args.loop and file_format(args.out).copies_frames:
        raise UserError("a CAN log holds the recording once; drop --loop")
    if is_folder and (args.serve or args.loop or args.messages or args.start):
        raise UserError("--serve, --loop, --messages and --from are for one recording, not a folder")


def _taking_spans(outputs: Mapping[str, Output], args: Namespace) -> FileOutput | None:
    """The one output of a plain replay, if it need not be called at each tick."""
    if args.speed or args.start or args.messages:
        return None
    [file] = outputs.values()
    return file if isinstance(file, FileOutput) and not file.follows_engine else None


def _looped(spans: Iterable[Span], source: Path, start: DriveSetup, config: Config, args: Namespace) -> Steps:
    def another_lap() -> Steps:
        with open_source(source, config) as again:
            yield from steps_of(without_replaced(again.spans, start, config, own_messages=args.serve))

    return looped(steps_of(spans), another_lap, args.start)


def _play_with_messages(runtime: Runtime, steps: Steps, args: Namespace) -> None:
    from driveload.service.planned_messages import PlannedMessages, read_messages

    planned = PlannedMessages(runtime, read_messages(args.messages))
    runtime.sinks.append(planned)
    play(runtime, planned.submitting(steps), args.speed)
    planned.write(sys.stdout)
