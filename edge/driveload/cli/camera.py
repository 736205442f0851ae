"""The cabin camera's commands."""

import logging
import math
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from driveload.core.errors import UserError
from driveload.core.settings import Section
from driveload.sources.link import Condition
from driveload.sources.sensors.camera import models
from driveload.sources.sensors.camera.device import CHANNELS, PLACES, Camera, CameraSettings
from driveload.storage.outputs import Kind, begins, open_output
from driveload_native.gatekeeper import EYES_LOST_S

if TYPE_CHECKING:
    from driveload.sources.sensors.camera.networks import Points

log = logging.getLogger(__name__)

HEADING = ",".join(["t", *CHANNELS, "gaze_lost"]).encode() + b"\n"
TABLE = Kind("a table that `camera` wrote", may_be_ours=begins(HEADING))
COLUMNS, ROWS = 48, 18  # of the outline, in characters
DRAWN_EVERY_S = 0.25
NO_FACE = "the driver is not in sight"


def add_setup_arguments(parser: ArgumentParser) -> None:
    _add_models(parser)
    parser.add_argument("--wheel", type=Path, metavar="FILE", help=f"take them from this wheel of {models.RELEASE}")


def setup(args: Namespace) -> None:
    """Fetches Google's face models with pip, checks them, and keeps them in a folder."""
    folder = CameraSettings(models=args.models).models_folder
    if not models.are_in(folder):
        log.info("taking the face models from %s", args.wheel or f"{models.RELEASE} (36 MB)")
        models.obtain(folder, args.wheel)
    print(f"The face models are in {folder}, and are sound. They are Google's, under the Apache License 2.0.")


def add_table_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="VIDEO", help="a recording of the driver's face")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write here instead of to standard output")
    _add_view(parser)


def table(args: Namespace) -> None:
    """Writes the head's pose, the gaze and the eyes' closure in each picture of a video, as a table.

    First get the face models with `driveload camera setup`. `driveload camera aim` helps to mount a camera.
    """
    settings = _settings(args)
    from driveload.sources.sensors.camera.pictures import from_file
    from driveload.sources.sensors.camera.watching import Watcher

    watcher, count, missed, seen = Watcher(settings), 0, Counter[str](), -math.inf
    with open_output(args.out, TABLE, args.input) as out:
        try:
            for count, (t, picture) in enumerate(from_file(args.input), 1):
                values = dict(watcher.see(t, picture))
                # To a table's reader an empty cell is only no news, so the loss is told as the runtime would.
                lost = values["gaze_x"] is None
                seen = seen if lost else t
                cells = ["" if value is None else f"{value:.2f}" for value in values.values()]
                cells.append(str(100 * lost) if t - seen <= EYES_LOST_S else "")
                out.write((HEADING if count == 1 else b"") + f"{t:.3f},{','.join(cells)}\n".encode())
                if watcher.outline is None:
                    missed[_why_missed(watcher.condition)] += 1
        except UserError as error:
            raise UserError(f"{args.input}: {error}") from None
    causes = "".join(f"; in {number}, {why}" for why, number in missed.most_common())
    log.info("the driver was seen in %d of %d pictures%s", count - missed.total(), count, causes)
    if missed[NO_FACE] > count / 2:
        log.warning("the face must fill a fifth of the picture's height, and needs --driver if it is to one side")


def _why_missed(condition: Condition) -> str:
    return f"the picture is {condition.state}" if condition.state in ("dark", "frozen") else NO_FACE


def add_aim_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--device", help="a webcam's number or path, or 'pi' (default: /dev/video0)")
    parser.add_argument("--file", type=Path, metavar="VIDEO", help="a video in place of a camera")
    _add_view(parser)


def aim(args: Namespace) -> None:
    """Draws the outline of the driver's face in the terminal, and nothing else of the picture, until Ctrl-C."""
    settings = _settings(args, "device")
    from driveload.sources.sensors.camera.networks import OUTLINE
    from driveload.sources.sensors.camera.pictures import in_real_time
    from driveload.sources.sensors.camera.watching import Watcher

    watcher, drawn = Watcher(settings), -1.0
    try:
        for t, picture in in_real_time(settings):
            values = dict(watcher.see(t, picture))
            if t - drawn < DRAWN_EVERY_S:
                continue
            drawn, points = t, watcher.outline
            if points is None:
                words = f"{_why_missed(watcher.condition).capitalize()}."
            else:
                words = f"The head is turned {values['head_yaw']:+.0f}° right and {values['head_pitch']:+.0f}° up."
            clear = "\033[H\033[J" if sys.stdout.isatty() else ""
            print(clear + _drawing(None if points is None else points[OUTLINE]), words, sep="\n", flush=True)
    except UserError as error:
        raise UserError(f"{settings.place}: {error}") from None


def _drawing(outline: "Points | None") -> str:
    marked = set() if outline is None else {(int(x * COLUMNS), int(y * ROWS)) for x, y in outline}
    rows = ("".join("o" if (x, y) in marked else " " for x in range(COLUMNS)) for y in range(ROWS))
    edge = f"+{'-' * COLUMNS}+"
    return "\n".join([edge, *(f"|{row}|" for row in rows), edge])


def _add_models(parser: ArgumentParser) -> None:
    usual = "face-models in ~/.local/share/driveload"
    parser.add_argument("--models", type=Path, metavar="FOLDER", help=f"of the face models (default: {usual})")


def _add_view(parser: ArgumentParser) -> None:
    _add_models(parser)
    parser.add_argument("--driver", choices=PLACES, help="where in the picture the driver is (default: middle)")
    parser.add_argument("--mount-yaw", type=float, metavar="DEG", help="how far to the driver's right the camera is")
    parser.add_argument("--mount-pitch", type=float, metavar="DEG", help="how far above their eyes it is")


def _settings(args: Namespace, *more: str) -> CameraSettings:
    given = {key: getattr(args, key) for key in ("driver", "mount_yaw", "mount_pitch", *more)}
    paths = {key: str(path.absolute()) for key in ("models", "file") if (path := getattr(args, key, None))}
    settings = Section(given | paths, "camera").read(CameraSettings)
    Camera.prepare_this_process()
    return settings
