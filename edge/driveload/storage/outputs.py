"""The rule for every file that a command writes under a name that the user gives.

It replaces only what the command could make again, it is whole or absent, and what it holds of people is private.

A table or a log that driveload wrote can look just like one that was recorded. So each output is stamped, in an
extended attribute, with its size, its time and its source. The stamp also shows when a user has edited the file.
"""

import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple

from driveload.core.errors import UserError
from driveload.storage.files import partial_file, remove_leftovers, sync_folder

log = logging.getLogger(__name__)

_STAMP = "user.driveload.made"
_RESERVED = {".trip": "a trip", ".trip-wal": "a trip", ".dlm": "a bundle", ".tags.csv": "a report's tags"}
_BUFFER = 1 << 17  # the usual one holds only a few states

Test = Callable[[Path], bool]
Input = Path | str | None


def begins(pattern: bytes) -> Test:
    def test(path: Path) -> bool:
        with path.open("rb") as file:
            return re.match(pattern, file.read(1 << 14)) is not None

    return test


class Kind(NamedTuple):
    """What a command writes, and how to know it again."""

    name: str
    is_ours: Test | None = None  # true only of a file that driveload wrote
    may_be_ours: Test | None = None  # true also of users' recordings in the same format
    private: bool = True
    editable: bool = True
    copies_input: bool = False  # made from a pipe, it may be the only copy of a recording


def check_place(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise UserError(f"{path}: is a folder or a device; give the name of a file")
    if not path.parent.is_dir():
        raise UserError(f"{path}: there is no folder {path.parent}; make it first")
    # A rename would replace even a file that is write-protected.
    if not os.access(path.resolve().parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise UserError(f"{path}: cannot be written to; choose another name or folder")


def check_output(path: Path, kind: Kind, *inputs: Input) -> UserError | None:
    """Refuses a name that must not be written. Call it before long work.

    Where only the new content can tell, it returns the error that applies unless that repeats all of the old.
    """
    check_place(path)
    if path.exists() and any(_is_same(path, source) for source in inputs if source):
        raise UserError(f"{path}: that would overwrite an input; choose another name")
    doubt = _check_replaceable(path, kind) if path.exists() and path.stat().st_size else None
    for suffix, owner in _RESERVED.items():
        if path.name.lower().endswith(suffix) and owner != kind.name:
            raise UserError(f"{path}: a name that ends in {suffix} is for {owner}; choose another")
    return doubt


def _check_replaceable(path: Path, kind: Kind) -> UserError | None:
    def refusal(why: str) -> UserError:
        return UserError(f"{path}: {why}, so it is not overwritten; choose another name, or remove it first")

    is_ours = kind.is_ours and kind.is_ours(path)
    if not (is_ours or (kind.may_be_ours and kind.may_be_ours(path))):
        raise refusal(f"exists and is not {kind.name}")
    stamp = _read_stamp(path) if kind.editable else None
    if stamp and stamp[:2] != _size_and_time(path):
        return refusal("has been changed since driveload wrote it")
    if is_ours:
        return None
    if not stamp or (kind.copies_input and not stamp[2]):
        return refusal("exists, and may be a recording of your own")
    if stamp[2] and not Path(str(stamp[2])).exists():
        return refusal(f"was made from {stamp[2]}, which is no longer there")
    return None


def write_output(path: Path, kind: Kind, content: bytes, *inputs: Input) -> None:
    with _replacing(path, kind, inputs, endless=False) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    sync_folder(path.resolve().parent)


@contextmanager
def open_output(path: Path | None, kind: Kind, *inputs: Input, endless: bool = False) -> Iterator[BinaryIO]:
    """Standard output, a device, or a file that takes its name once it is whole. The first input is its source.

    An output is endless if a signal is the way to end it, as with input from a pipe. What it has by then is kept.
    """
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
    elif path.exists() and not (path.is_file() or path.is_dir()):
        with path.open("wb") as file:
            yield file
    else:
        with _replacing(path, kind, inputs, endless or any(map(_is_pipe, inputs[:1]))) as file:
            yield file


@contextmanager
def _replacing(path: Path, kind: Kind, inputs: Sequence[Input], endless: bool) -> Iterator[BinaryIO]:
    if (doubt := check_output(path, kind, *inputs)) and endless:
        raise doubt  # to refuse at the end would lose what came meanwhile
    target = path.resolve()
    source = next(
        (str(Path(each).resolve()) for each in inputs[:1] if each and Path(each).exists() and not _is_pipe(each)), None
    )
    remove_leftovers(target.parent)
    if endless and not target.exists():
        with _growing(target, source) as file:
            yield file
        return
    with partial_file(target.parent, kind.private) as partial:
        try:
            with partial.open("wb", _BUFFER) as file:
                yield file
        except KeyboardInterrupt:
            if endless and partial.stat().st_size:
                _keep_interrupted(partial, target, source)
            raise
        # Again, since a file may have come or changed during the work.
        if (doubt := check_output(path, kind)) and not _repeats(partial, target):
            raise doubt
        _write_stamp(partial, source)
        partial.replace(target)


@contextmanager
def _growing(path: Path, source: str | None) -> Iterator[BinaryIO]:
    """Written in place, so that it can be followed, and so that even SIGKILL does not lose what came live."""
    path.touch(0o600, exist_ok=False)
    try:
        with path.open("wb", _BUFFER) as file:
            yield file
    except BaseException as error:
        if not (isinstance(error, KeyboardInterrupt) and path.stat().st_size):
            path.unlink()
        raise
    finally:
        _write_stamp(path, source)


def _keep_interrupted(partial: Path, target: Path, source: str | None) -> None:
    if target.exists() and not _repeats(partial, target):
        names = (target.with_stem(f"{target.stem}-{number}") for number in count(2))
        earlier, target = target, next(name for name in names if not os.path.lexists(name))
        log.warning("%s is as it was; what came until now is in %s", earlier, target.name)
    _write_stamp(partial, source)
    partial.replace(target)


def _repeats(new: Path, old: Path) -> bool:
    """Whether `new` begins with all of `old`, so that nothing is lost."""
    with new.open("rb") as ours, old.open("rb") as theirs:
        return all(ours.read(len(block)) == block for block in iter(lambda: theirs.read(_BUFFER), b""))


def _is_pipe(source: Input) -> bool:
    if str(source) == "-":
        return not sys.stdin.seekable()
    return source is not None and (Path(source).is_fifo() or Path(source).is_char_device())


def _is_same(path: Path, source: Path | str) -> bool:
    if str(source) == "-":
        return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    return Path(source).exists() and path.samefile(source)


class Source(NamedTuple):
    path: Path
    drive: str | None  # its id, if it is a trip
    is_unchanged: bool  # the output, since driveload wrote it


def made_from(path: Path) -> Source | None:
    if not (stamp := _read_stamp(path)) or not stamp[2]:
        return None
    return Source(Path(str(stamp[2])), str(stamp[3]) if stamp[3] else None, stamp[:2] == _size_and_time(path))


def pass_stamp_on(old: Path, new: Path) -> None:
    """To a file that takes an output's place, with less in it."""
    if stamp := _read_stamp(old):
        _set_stamp(new, [*_size_and_time(new), *stamp[2:]] if stamp[:2] == _size_and_time(old) else stamp)


def _size_and_time(path: Path) -> list[object]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _write_stamp(path: Path, source: str | None) -> None:
    drive = None
    if source and source.endswith(".trip"):  # which may be renamed
        from driveload.storage.copies import readable

        drive = next((copy.ids[0] for copy in readable([Path(source)])), None)
    _set_stamp(path, [*_size_and_time(path), source, drive])


def _set_stamp(path: Path, stamp: list[object]) -> None:
    if sys.platform == "linux":
        with suppress(OSError):  # not every file system has extended attributes
            os.setxattr(path, _STAMP, json.dumps(stamp).encode())


def _read_stamp(path: Path) -> list[object] | None:
    if sys.platform == "linux":
        with suppress(OSError, ValueError, TypeError):
            size, time, source, *drive = json.loads(os.getxattr(path, _STAMP))
            return [size, time, source, next(iter(drive), None)]
    return None
