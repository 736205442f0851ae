"""Writing a file so that a power cut leaves either the old one or the new one."""

import os
from contextlib import suppress
from pathlib import Path

_PARTIAL = ".driveload-{}.partial"


def write_atomically(path: Path, content: bytes, private: bool = False) -> None:
    """Replaces `path`, durably. A private file can be read by its owner alone."""
    partial = partial_beside(path)
    mode = 0o600 if private else 0o666
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # the name that the user knows
    finally:
        with suppress(OSError):
            partial.unlink()
    sync_folder(path.parent)


def partial_beside(path: Path) -> Path:
    """A hidden name under which to make a file that will become `path`."""
    return path.with_name(_PARTIAL.format(os.urandom(8).hex()))


def partial_files(folder: Path) -> list[Path]:
    """What power cuts left of `write_atomically`, in a folder that nobody is writing to."""
    return list(folder.glob(_PARTIAL.format("*")))


def sync_folder(folder: Path) -> None:
    """Makes the names in a folder durable, where the system can: Windows and some network shares cannot."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
