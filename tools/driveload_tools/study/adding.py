"""Adding files to a study: all of them or none, and never over one that is there."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from driveload.core.errors import UserError
from driveload.core.stopping import signals_wait
from driveload.storage.files import make_private, scratch_folder, sync_folder


@contextmanager
def adding_to(study: Path) -> Iterator[Path]:
    """A hidden folder, whose files join the study at the end. After a failure the study is as it was."""
    if study.exists() and not study.is_dir():
        raise UserError(f"{study}: is a file; give --out a folder")
    with ExitStack() as unmake:
        for folder in reversed((study, *study.parents)):
            if not folder.exists():
                folder.mkdir(0o700 if folder == study else 0o777)
                unmake.callback(_remove_if_empty, folder)
        with scratch_folder(study) as scratch:
            yield scratch.absolute()
            with signals_wait(), ExitStack() as move_back:
                for path in sorted(scratch.iterdir()):
                    refuse_if_taken(study / path.name)
                    make_private(path)
                    move_back.callback(path.rename(study / path.name).rename, path)
                move_back.pop_all()
        sync_folder(study)
        unmake.pop_all()


def refuse_if_taken(path: Path) -> None:
    if os.path.lexists(path):
        raise UserError(f"{path}: already exists, so nothing was added; move it away, or give --out a new folder")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
