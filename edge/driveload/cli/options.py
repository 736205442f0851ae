"""The options that several commands share."""

import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from driveload.core.errors import UserError
from driveload.sources.recording import Recording, open_recording
from driveload.vehicles.catalog import load_vehicle

log = logging.getLogger(__name__)


def add_recording_options(parser: ArgumentParser) -> None:
    parser.add_argument("--vehicle", metavar="V", help="a built-in profile's name, or a profile's file")
    parser.add_argument(
        "--interface",
        action="append",
        default=[],
        metavar="NAME",
        help="the log's interface or channel for each of the profile's buses, in order (default: found by its ids)",
    )


def recording_from(args: Namespace) -> Recording:
    """Opens `args.input` as the options of `add_recording_options` say."""
    vehicle = load_vehicle(args.vehicle) if args.vehicle else None
    return open_recording(Path(args.input), vehicle, args.interface)


def report_counts(what: str, counts: Mapping[str, int]) -> None:
    if listed := ", ".join(f"{name} {count}" for name, count in counts.items() if count):
        log.warning("%s: %s", what, listed)


@contextmanager
def open_output(path: Path | None, *inputs: Path | str | None) -> Iterator[BinaryIO]:
    """Standard output, or the file of `--out`, which may not be one of `inputs`.

    A failure leaves no new file, and an existing one as it was. Ctrl-C keeps what has been written.
    """
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():  # a device or a pipe
        with path.open("wb") as file:
            yield file
    else:
        if path.exists() and any(_is_same(path, source) for source in inputs if source):
            raise UserError(f"{path}: --out would overwrite an input; choose another name")
        with _replacing(path) as file:
            yield file


def _is_same(path: Path, source: Path | str) -> bool:
    if str(source) == "-":
        return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    return Path(source).exists() and path.samefile(source)


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file is written in place, so that it can be followed as it grows."""
    target = draft = path.resolve()
    if target.exists():
        path.open("ab").close()  # a rename alone would replace even a file that is write-protected
        draft = target.with_name(f"{target.name}.{os.getpid()}.part")
    keep = False
    # Names, positions and body signals stay as private as their trip was.
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), 0o600)
    file = os.fdopen(descriptor, "wb", buffering=1 << 17)  # the usual buffer holds only a few states
    try:
        with file:
            if draft != target:
                draft.chmod(target.stat().st_mode)
            yield file
        keep = True
    except KeyboardInterrupt:
        keep = draft.stat().st_size > 0
        raise
    finally:
        if keep:
            draft.replace(target)
        else:
            draft.unlink()
