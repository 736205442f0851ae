"""Keeps each step of a build under a digest of its inputs, so that only what has changed is built again."""

import fcntl
import hashlib
import inspect
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

log = logging.getLogger(__name__)

RESULTS_STORED = 3  # results of each step


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "driveload"


def cached(name: str, build: Callable[[Path], None], *inputs: object) -> Path:
    """The folder that `build` filled. The source of its module is one of the inputs."""
    key = hashlib.sha256(repr((Path(inspect.getfile(build)).read_bytes(), inputs)).encode()).hexdigest()[:16]
    with locked(name) as folder:
        result, partial = folder / key, folder / "partial"
        if not result.exists():
            log.info("building the %s", name.replace("-", " "))
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            build(partial)
            partial.rename(result)
        result.touch()
        for old in sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime)[:-RESULTS_STORED]:
            shutil.rmtree(old)
    return result


@contextmanager
def locked(name: str) -> Iterator[Path]:
    """A folder of the cache, held against other builds. What is made meanwhile is readable by a board's users."""
    folder = cache_folder() / name
    folder.mkdir(parents=True, exist_ok=True)
    descriptor, umask = os.open(folder, os.O_RDONLY), os.umask(0o022)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield folder
    finally:
        os.umask(umask)
        os.close(descriptor)


def contents(folder: Path) -> dict[str, bytes]:
    """Each file below `folder` by its relative name, less what Python and the compiler leave there."""
    sources = (path for path in sorted(folder.rglob("*")) if path.parent.name != "__pycache__" and path.suffix != ".so")
    files = filter(Path.is_file, sources)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
