"""A training run: a folder with a bundle's manifest and its arrays still in floats. Nothing is pickled."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

import numpy as np
from numpy.lib.format import read_array
from numpy.typing import NDArray

from driveload.bundle.container import MAX_MANIFEST_BYTES
from driveload.bundle.model import Model, flatten, gather
from driveload.core.errors import UserError
from driveload.storage.files import make_private, partial_files, remove_leftovers, sync_folder, write_atomically

if TYPE_CHECKING:
    from driveload.library.data_frames import DataFrame

MANIFEST = "manifest.json"
ARRAYS = "arrays.npz"
# New arrays wait here. The manifest names them by checksum, so replacing it switches the whole run at once.
NEXT_ARRAYS = "arrays.next.npz"
MAX_BYTES = 2 << 30  # of the arrays, unpacked


class Outcome(NamedTuple):
    status: Literal["trained", "kept", "left out", "dropped"]
    detail: str = ""  # what training chose, or why there was none

    def __str__(self) -> str:
        if self.status == "trained":
            return self.detail
        return f"{self.status} ({self.detail})" if self.detail else self.status


@dataclass(frozen=True, repr=False, eq=False)
class TrainingRun:
    """What `train` made, for `export`. Printing it says what was chosen for each role, and why."""

    folder: Path | None  # where it was written, if anywhere
    models: tuple[Model, ...]
    dropped: frozenset[str]  # the roles that the user does not want in a bundle
    outcomes: Mapping[str, Outcome]  # by role or group

    def to_frame(self) -> "DataFrame":
        """A row for each role and group, with its `status` and `detail`."""
        import pandas as pd

        return pd.DataFrame(list(self.outcomes.values()), pd.Index(list(self.outcomes), name="role"))

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {outcome}" for name, outcome in self.outcomes.items())


def check_destination(folder: Path) -> None:
    """A run replaces only a run. Call it before the work whose result would otherwise be lost."""
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir():
        raise UserError(f"{existing}: is a file; give --out a new folder")
    if not os.access(existing, os.W_OK):
        raise UserError(f"{existing}: cannot be written to; give --out another folder")
    if existing == folder and "models" not in _manifest(folder):
        others = {*folder.iterdir()} - {folder / NEXT_ARRAYS, *partial_files(folder)}
        if others:
            raise UserError(f"{folder}: holds {min(others).name}, and is not a training run; give --out a new folder")


def save_run(folder: Path, models: Iterable[Model], dropped: Iterable[str] = ()) -> None:
    """A cut at any moment leaves the old run or the new one. `dropped` are the roles that the user does not want."""
    check_destination(folder)
    manifest, arrays = flatten(models)
    packed = io.BytesIO()
    np.savez(packed, **cast(dict[str, Any], arrays))
    manifest["arrays_crc"] = zlib.crc32(packed.getvalue())
    manifest["dropped"] = sorted(dropped)
    folder.mkdir(parents=True, exist_ok=True)
    make_private(folder)  # the arrays hold windows of the training data
    remove_leftovers(folder)
    _settle(folder)
    write_atomically(folder / NEXT_ARRAYS, packed.getvalue(), private=True)
    write_atomically(folder / MANIFEST, json.dumps(manifest, indent=1).encode(), private=True)
    _settle(folder)


def load_run(folder: Path) -> tuple[Model, ...]:
    if not (folder / MANIFEST).is_file():
        raise UserError(f"{folder}: not a training run; make one with: driveload train STUDY --out {folder}")
    try:
        return gather(_read_manifest(folder), _read_arrays(folder / (NEXT_ARRAYS if _is_unsettled(folder) else ARRAYS)))
    except (ValueError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{folder}: not a usable training run: {error}") from None


def dropped_from(folder: Path) -> set[str]:
    listed = _manifest(folder).get("dropped")
    return set(map(str, listed)) if isinstance(listed, list) else set()


def _read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"its arrays are larger than {MAX_BYTES >> 30} GB")
        return {name.removesuffix(".npy"): read_array(archive.open(name)) for name in archive.namelist()}


def _read_manifest(folder: Path) -> Any:
    most = 4 * MAX_MANIFEST_BYTES  # it is indented, and a bundle's is not
    if (folder / MANIFEST).stat().st_size > most:
        raise ValueError(f"its manifest is larger than {most >> 20} MB")
    return json.loads((folder / MANIFEST).read_bytes())


def _manifest(folder: Path) -> dict[str, Any]:
    try:
        return {**_read_manifest(folder)}
    except (FileNotFoundError, ValueError, TypeError, RecursionError):
        return {}


def _is_unsettled(folder: Path) -> bool:
    waiting = folder / NEXT_ARRAYS
    return waiting.exists() and zlib.crc32(waiting.read_bytes()) == _manifest(folder).get("arrays_crc")


def _settle(folder: Path) -> None:
    if _is_unsettled(folder):
        (folder / NEXT_ARRAYS).replace(folder / ARRAYS)
        sync_folder(folder)
